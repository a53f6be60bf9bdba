"""Probabilities that keep both of their tails: what margins produce and copulas consume."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from latentia._numerics import normal
from latentia._numerics.compiled import compiled_pair, formula, when_compiled
from latentia._numerics.special import LOG_ROOT_2PI, where

FLOOR = 1e-300
# The step of forward differences, in normal scores and in free parameters.
NUDGE = 1e-7


class Unit:
    """Points of (0, 1), held as `p` and its complement `q`, each to full relative precision.

    Every other coordinate is computed on first use and kept, so a likelihood that is evaluated
    again and again prepares its data once.
    """

    native = ("p", "q")

    def __init__(self, p: Any, q: Any) -> None:
        self.p = np.maximum(p, FLOOR)
        self.q = np.maximum(q, FLOOR)

    def __getitem__(self, rows: Any) -> Unit:
        return _Rows(self, rows)

    @cached_property
    def log_p(self) -> Any:
        return -np.log1p(self.q / self.p)

    @cached_property
    def log_q(self) -> Any:
        return -np.log1p(self.p / self.q)

    @cached_property
    def loglog_p(self) -> Any:
        """ln(−ln p)."""
        return np.log(-self.log_p)

    @cached_property
    def z(self) -> Any:
        """The normal score Φ⁻¹(p)."""
        return np.copysign(ndtri(np.minimum(self.p, self.q)), self.p - self.q)

    @cached_property
    def flipped(self) -> Unit:
        """1 − p."""
        return Unit(self.q, self.p)

    @cached_property
    def nudged(self) -> Unit:
        """The points whose normal score is larger by `NUDGE`."""
        middle = self.z + NUDGE / 2
        mass = NUDGE * np.exp(-0.5 * middle * middle - LOG_ROOT_2PI)
        moved = Unit(self.p + mass, self.q - mass)
        moved.z = self.z + NUDGE
        return moved


class _Scores(Unit):
    """Points given by their normal scores, which is all that a Gaussian copula asks for."""

    def __init__(self, z: Any) -> None:
        self.z = z

    def __getattr__(self, name: str) -> Any:
        if name not in Unit.native:
            raise AttributeError(name)
        tails = normal.tails(np.ascontiguousarray(self.z, dtype=float).ravel(), FLOOR)
        self.p, self.q = tails.reshape(2, *np.shape(self.z))
        return self.__dict__[name]


class _Rows(Unit):
    """Some of a parent's points. Coordinates come from the parent, which computes each once."""

    def __init__(self, parent: Unit, rows: Any) -> None:
        self.parent, self.rows = parent, rows


def _from_parent(name: str) -> cached_property:
    attribute = cached_property(lambda self: getattr(self.parent, name)[self.rows])
    attribute.__set_name__(_Rows, name)
    return attribute


for _name in ("p", "q", *(k for k, v in vars(Unit).items() if isinstance(v, cached_property))):
    setattr(_Rows, _name, _from_parent(_name))

_build_unit = compiled_pair(Unit)


@when_compiled(Unit)
def _scalar_unit(p: Any, q: Any) -> Any:
    return _build_unit(np.maximum(p, FLOOR), np.maximum(q, FLOOR))


@formula
def from_log(log_p: Any) -> Unit:
    """The points with ln p given."""
    return Unit(np.exp(log_p), -np.expm1(log_p))


@formula
def from_logit(logit: Any) -> Unit:
    """The points with ln(p/q) given."""
    return Unit(1.0 / (1.0 + np.exp(-logit)), 1.0 / (1.0 + np.exp(logit)))


@formula
def from_tail(tail: Any, side: Any) -> Unit:
    """The points whose smaller tail is given: the lower one where `side` is negative."""
    return Unit(where(side < 0, tail, 1.0 - tail), where(side < 0, 1.0 - tail, tail))


def from_scores(z: Any) -> Unit:
    """The points Φ(z)."""
    return _Scores(z)


@when_compiled(from_scores)
def _scalar_from_scores(z: Any) -> Unit:
    return from_tail(ndtr(-np.abs(z)), z)
