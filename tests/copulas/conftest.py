import numpy as np
import pytest
from scipy.stats import rankdata

from latentia.copulas import CopulaEnum


@pytest.fixture(params=[row.klass for row in CopulaEnum], ids=lambda family: family.name)
def member(request):
    """Each family, well inside its range."""
    family = request.param
    return family.near(0.45 * (family.tau_range[1] if family.tau_range[1] > 0 else -1))


@pytest.fixture
def ranked():
    """Pseudo-observations of a seeded sample."""
    return lambda copula, n, seed=0: rankdata(copula.sample(n, seed), axis=0) / (n + 1)


@pytest.fixture
def persistent():
    """Serial rows: independent pairs, each repeated four times with a little noise."""

    def draw(copula, n, seed):
        noise = np.random.default_rng(seed).normal(scale=1e-3, size=(n, 2))
        return copula.sample(n // 4, seed).repeat(4, axis=0) + noise

    return draw
