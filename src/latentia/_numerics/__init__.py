"""Numerical tools that know no model."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]  # of float64; NumPy's stubs lose track of that through most operations
Indices = NDArray[Any]  # of integers
Mask = NDArray[np.bool_]
