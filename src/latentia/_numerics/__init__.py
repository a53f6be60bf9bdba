"""Numerical tools that know no model."""

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Indices = NDArray[np.integer]
Mask = NDArray[np.bool_]
