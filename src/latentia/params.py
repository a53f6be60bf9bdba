"""Constraints on parameters, and the free coordinates in which optimisers move them."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol, Self

import numpy as np

from latentia._numerics import Array

Scale = Literal["linear", "log", "asinh", "atanh", "logit", "reciprocal"]

_MAPS: dict[Scale, tuple[Callable[[float], float], Callable[[float], float]]] = {
    "linear": (float, float),
    "log": (math.log, math.exp),
    "asinh": (math.asinh, math.sinh),  # linear near 0, logarithmic far from it
    "atanh": (math.atanh, math.tanh),
    "logit": (lambda p: math.log(p / (1 - p)), lambda x: 1 / (1 + math.exp(min(-x, 700)))),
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


class Shares:
    """Probabilities that sum to 1. The free coordinates are logs of ratios to the largest."""

    _LEAST = 1e-13

    def __init__(self, probs: Array) -> None:
        self.probs, self._largest = probs, int(probs.argmax())
        self.moving = np.flatnonzero(np.arange(len(probs)) != self._largest)

    @property
    def free(self) -> Array:
        return self.free_of(self)

    def free_of(self, other: Self) -> Array:
        logs = np.log(np.maximum(other.probs, self._LEAST))
        return logs[self.moving] - logs[self._largest]

    def with_free(self, x: Array) -> Self:
        ratios = np.ones(len(self.probs))
        ratios[self.moving] = np.exp(x)
        return type(self)(ratios / ratios.sum())

    def box(self) -> Array:
        return np.outer([1, -1], np.full(len(self.moving), math.log(self._LEAST)))

    def fitted(self, counts: Array) -> Self:
        probs = np.maximum(counts / counts.sum(), self._LEAST)
        return type(self)(probs / probs.sum())


@dataclass(frozen=True, eq=False)
class Effects:
    """Coefficients, along the last axis of `values`, on some columns of a design matrix."""

    columns: list[int]
    values: Array

    @classmethod
    def zero(cls, columns: Iterable[int] = (), shape: tuple[int, ...] = ()) -> Self:
        return cls(columns := list(columns), np.zeros((*shape, len(columns))))

    def of(self, x: Array | None) -> Any:
        """Their sums on each row of x; 0 without rows."""
        return self.values @ x[:, self.columns].T if x is not None and self.columns else 0.0

    def moved(self, moves: Array) -> Self:
        return type(self)(self.columns, self.values + moves)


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
