"""Intervals of probability: where a count, a rounded value or an atom lies in its margin."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np

from latentia._numerics.unit import FLOOR, Unit


def between(low: Unit, high: Unit) -> Any:
    """high − low, from whichever tail keeps its digits."""
    return np.maximum(np.where(low.p < 0.5, high.p - low.p, low.q - high.q), FLOOR)


class Span(Unit):
    """Intervals from `low` to `high`. Those that are not `wide` are points.

    As a `Unit` it is their midpoints, which serve for a first guess.
    """

    def __init__(self, low: Unit, high: Unit, wide: Any = True) -> None:
        self.low, self.high = low, high
        self.wide = np.full(np.shape(low.p), wide) if isinstance(wide, bool) else np.asarray(wide)

    @cached_property
    def p(self) -> Any:
        return (self.low.p + self.high.p) / 2

    @cached_property
    def q(self) -> Any:
        return (self.low.q + self.high.q) / 2

    @cached_property
    def mass(self) -> Any:
        return between(self.low, self.high)

    def __getitem__(self, rows: Any) -> Span:
        return Span(self.low[rows], self.high[rows], self.wide[rows])


def ends_of(u: Unit) -> tuple[Unit, ...]:
    """A span's two ends, or the points themselves."""
    return (u.low, u.high) if isinstance(u, Span) else (u,)


def as_span(u: Unit) -> Span:
    return u if isinstance(u, Span) else Span(u, u, False)
