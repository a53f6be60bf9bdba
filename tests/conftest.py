import os

import numpy as np
import pytest
from hypothesis import settings

# The same examples on every run, and no deadline: a first call may have to compile.
settings.register_profile(
    "repeatable", derandomize=True, deadline=None, database=None, max_examples=40
)
settings.load_profile("repeatable")
# The tests fill the cores already, so work spreads only where a test asks for processes.
os.environ["LOKY_MAX_CPU_COUNT"] = "1"


@pytest.fixture
def rng():
    return np.random.default_rng(0)
