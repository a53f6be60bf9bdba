"""Derivatives of array-valued functions, by differences that stay inside a box."""

from collections.abc import Callable
from typing import Any

import numpy as np

from latentia._numerics import Array

STEP = 1e-4


def jacobian(function: Callable[[Array], Any], x: Array, box: Array) -> Array:
    """Second-order differences along each coordinate of x, stacked on a new last axis."""
    slopes = []
    for k, move in enumerate(STEP * np.eye(len(x))):
        side = int(x[k] - STEP < box[0, k]) - int(x[k] + STEP > box[1, k])
        if side:
            at, near, far = (function(x + side * reach * move) for reach in range(3))
            slopes.append(side * (4 * near - 3 * at - far))
        else:
            slopes.append(function(x + move) - function(x - move))
    return np.stack(slopes, axis=-1) / (2 * STEP)
