"""Checks of the arrays that users hand to a test."""

import numpy as np
from numpy.typing import ArrayLike

from latentia._numerics import Array
from latentia._validation import numbers
from latentia.exceptions import InputError


def finite(name: str, values: Array) -> Array:
    if not np.isfinite(values).all():
        row = np.argwhere(~np.isfinite(values))[0, 0]
        raise InputError(f"{name}: row {row} (counting from 0) is missing or infinite")
    return values


def vector(name: str, values: ArrayLike, n: int | None = None, *, check: bool = True) -> Array:
    """(n,) floats, which are finite if `check` is set. One column of a table will do."""
    array = numbers(name, values)
    array = array[:, 0] if array.shape[1:] == (1,) else array
    if array.ndim != 1 or n not in (None, len(array)):
        raise InputError(f"{name} must have shape ({'n' if n is None else n},), not {array.shape}")
    return finite(name, array) if check else array


def probabilities(name: str, values: ArrayLike, n: int | None = None) -> Array:
    array = vector(name, values, n)
    if len(outside := np.flatnonzero(np.abs(array - 0.5) > 0.5 + 1e-9)):
        row = outside[0]
        raise InputError(f"{name} must lie between 0 and 1, and row {row} holds {array[row]:g}")
    return array
