"""Users' points of the unit square, in the form that formulas take."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from latentia._numerics import Array, normal
from latentia._numerics.unit import Unit
from latentia.exceptions import InputError

EPS = float(np.finfo(float).eps)
# Formulas make many temporaries; at this size they stay in the processor's cache.
BLOCK = 8200


class _Clipped(Unit):
    """Points far enough from the edges that `p` says everything."""

    def __init__(self, p: Array) -> None:
        self.p = p

    @cached_property
    def q(self) -> Any:
        return 1 - self.p

    @cached_property
    def z(self) -> Any:
        return normal.quantiles(self.p)


def as_unit(values: ArrayLike) -> Unit:
    """Users' probabilities, kept inside [ε, 1 − ε]."""
    return _Clipped(np.asarray(values, dtype=float).clip(EPS, 1 - EPS))


def columns_of(uv: ArrayLike) -> tuple[Array, Array]:
    points = np.asarray(uv, dtype=float)
    if points.shape[-1:] != (2,):
        raise InputError(f"expected points (u, v) in an (M, 2) array, not shape {points.shape}")
    return points[..., 0], points[..., 1]
