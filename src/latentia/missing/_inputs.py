"""Checking the arrays and shares that patterns and metrics take."""

from numbers import Real
from typing import Any

import numpy as np

from latentia._numerics import Array, Indices, Mask
from latentia._validation import numbers
from latentia.exceptions import InputError


def series(Y: Any) -> Array:
    values = numbers("Y", Y)
    if values.ndim not in (1, 2) or not values.size:
        raise InputError(
            f"Y must have shape (N,) or (N, d) and not be empty; it has {values.shape}"
        )
    return values


def flags(mask: Any) -> Mask:
    values = numbers("mask", mask)
    if not ((values == 0) | (values == 1)).all():
        raise InputError("mask must hold only True and False, or 1 and 0")
    return values == 1


def labels(name: str, states: Any, n_rows: int) -> Indices:
    values = numbers(name, states)
    if values.shape != (n_rows,):
        raise InputError(f"{name} must have shape ({n_rows},), not {values.shape}")
    if not ((values >= 0) & (values < 2**53) & (values == np.floor(values))).all():
        raise InputError(f"{name} must hold whole numbers from 0 up")
    return values.astype(np.int64)


def real(name: str, value: Any, high: float = np.inf, zero: bool = False) -> float:
    """A finite number above 0, or from 0 if `zero`, up to `high`."""
    number = float(value) if isinstance(value, Real) and not isinstance(value, bool) else np.nan
    if not (np.isfinite(number) and 0 <= number <= high and (zero or number)):
        limits = f"{'[' if zero else '('}0, {high:g}{']' if high < np.inf else ')'}"
        raise InputError(f"{name} must be a number in {limits}, not {value!r}")
    return number
