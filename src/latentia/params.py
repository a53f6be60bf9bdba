"""Constraints on parameters, and the free coordinates in which optimisers move them."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol, Self

import numpy as np

from latentia._numerics import Array

Scale = Literal["linear", "log", "asinh", "atanh", "reciprocal"]

_MAPS: dict[Scale, tuple[Callable[[float], float], Callable[[float], float]]] = {
    "linear": (float, float),
    "log": (math.log, math.exp),
    "asinh": (math.asinh, math.sinh),  # linear near 0, logarithmic far from it
    "atanh": (math.atanh, math.tanh),
    "reciprocal": (lambda value: -1 / value, lambda x: -1 / x),
}


@dataclass(frozen=True)
class Axis:
    """The interval in which a parameter is fitted, and the scale on which it is well behaved."""

    low: float
    high: float
    scale: Scale = "linear"

    def clip(self, value: float) -> float:
        return min(max(value, self.low), self.high)

    def to_free(self, value: float) -> float:
        return _MAPS[self.scale][0](self.clip(value))

    def from_free(self, x: float) -> float:
        return self.clip(_MAPS[self.scale][1](x))


def box_of(axes: Iterable[Axis]) -> Array:
    """The (2, P) lower and upper bounds of the free coordinates."""
    bounds = [(axis.to_free(axis.low), axis.to_free(axis.high)) for axis in axes]
    return np.array(bounds, dtype=float).reshape(-1, 2).T


class Adjustable(Protocol):
    """Anything with parameters to fit: a prior, a margin, a copula."""

    @property
    def free(self) -> Array:
        """Its free coordinates."""

    def with_free(self, x: Array) -> Self:
        """The same kind of object at other coordinates."""


class Packing:
    """The one mapping between several adjustable parts and a flat vector."""

    def __init__(self, parts: Sequence[Adjustable]) -> None:
        self.parts = parts
        pieces = [part.free for part in parts]
        self.start = np.concatenate(pieces)
        ends = np.cumsum([len(piece) for piece in pieces])
        self.slices = [slice(end - len(p), end) for p, end in zip(pieces, ends, strict=True)]

    def unpack(self, x: Array) -> list[Any]:
        return [part.with_free(x[s]) for part, s in zip(self.parts, self.slices, strict=True)]
