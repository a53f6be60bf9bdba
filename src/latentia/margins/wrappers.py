"""Laws made from another: with parameters held, with rounded values, or with point masses."""

import copy
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Self

import numpy as np

from latentia._numerics import Array
from latentia._numerics.span import Span, as_span, between
from latentia._numerics.unit import Unit
from latentia.exceptions import InputError
from latentia.margins.base import STEP, Margin, Move
from latentia.margins.differenced import Differenced, OnAxes
from latentia.params import Axis, Shares

# An interval that holds less than this share of its tail is a point: its ends agree too closely.
_NARROW = 1e-4


class Wrapper(Differenced):
    """Passes everything on to `base`. They nest as Inflated(Rounded(Regressed(Held(law))))."""

    def __init__(self, base: Margin) -> None:
        self._take(base)

    def _take(self, base: Margin) -> None:
        self.base, self.params = base, base.params
        vars(self).update(dist_name=base.dist_name, ordered=base.ordered)
        self.lattice, self.has_atoms, self.x = base.lattice, base.has_atoms, base.x

    def around(self, base: Margin) -> Self:
        """The same wrapping of another law."""
        other = copy.copy(self)
        other._take(base)
        return other

    @property
    def layers(self) -> tuple[Margin, ...]:
        return (self, *self.base.layers)

    def at(self, x: Array | None) -> Self:
        return self if (base := self.base.at(x)) is self.base else self.around(base)

    def _log_density(self, y: Any) -> Any:
        return self.base.log_density(y)

    def _uniform(self, y: Any) -> Unit:
        return self.base.uniform(y)

    def quantile(self, u: Unit) -> Any:
        return self.base.quantile(u)

    @property
    def moments(self) -> tuple[Any, Any]:
        return self.base.moments

    @property
    def free(self) -> Array:
        return self.base.free

    def with_free(self, x: Array) -> Self:
        return self.around(self.base.with_free(x))

    def free_of(self, other: Self) -> Array:
        return self.base.free_of(other.base)

    def box(self, floor: Any) -> Array:
        return self.base.box(floor)

    def moves(self, origin: Self) -> Iterator[Move]:
        for up, down, rates in self.base.moves(origin.base):
            yield self.around(up), self.around(down), rates


class Held(OnAxes, Wrapper):
    """A law whose parameters `names` are not fitted."""

    def __init__(self, base: Margin, names: Sequence[str]) -> None:
        super().__init__(base)
        self.names = tuple(names)
        if unknown := [name for name in names if name not in self._all_axes()]:
            known = ", ".join(self._all_axes()) or "none"
            raise InputError(
                f"{self.dist_name} cannot hold {unknown[0]} fixed; it can hold {known}"
            )

    def _all_axes(self) -> dict[str, Axis]:
        axes = {"loc": Axis(-math.inf, math.inf), "scale": Axis(1e-300, 1e300, "log")}
        axes |= getattr(self.base, "shapes", {}) | getattr(self.base, "axes", {})
        return {key: axes[key] for key in self.params if key in axes}

    def _fitted_axes(self) -> dict[str, Axis]:
        return {key: axis for key, axis in self._all_axes().items() if key not in self.names}

    def _with_params(self, params: Mapping[str, Any]) -> Self:
        return self.around(type(self.base)(**params))

    def moves(self, origin: Self) -> Iterator[Move]:
        return Margin.moves(self, origin)


class Rounded(Wrapper):
    """Each value stands for the interval of width `resolution` around it.

    Values that it draws are `offset` plus a multiple of `resolution`.
    """

    def __init__(self, base: Margin, resolution: float, offset: float = 0.0) -> None:
        self.resolution, self.offset = resolution, offset
        super().__init__(base)

    def _take(self, base: Margin) -> None:
        super()._take(base)
        self.lattice, self.has_atoms = self.resolution, True

    def _uniform(self, y: Any) -> Span:
        low, high = (self.base.uniform(y + side * self.resolution) for side in (-0.5, 0.5))
        mass = between(low, high)
        return Span(low, high, (mass > _NARROW * np.minimum(high.p, low.q)) & (mass > 1e-280))

    def _log_density(self, y: Any) -> Any:
        span = self._uniform(y)
        if span.wide.all():
            return np.log(span.mass)
        narrow = self.base.log_density(y) + math.log(self.resolution)
        return np.where(span.wide, np.log(span.mass), narrow)

    def quantile(self, u: Unit) -> Any:
        steps = np.round((self.base.quantile(u) - self.offset) / self.resolution)
        return self.offset + steps * self.resolution

    @property
    def moments(self) -> tuple[Any, Any]:
        """With Sheppard's correction."""
        mean, sd = self.base.moments
        return mean, np.hypot(sd, self.resolution / math.sqrt(12))

    def box(self, floor: Any) -> Array:
        """A law far narrower than the resolution has all its mass on one value already."""
        return self.base.box(max(floor, self.resolution / 20))


class Inflated(Wrapper):
    """A mixture of point masses at the increasing values `atoms`, and of `base`."""

    def __init__(self, base: Margin, atoms: Sequence[float], probs: Sequence[float]) -> None:
        super().__init__(base)
        self.atoms, self.shares = np.array(atoms, float), Shares(np.r_[probs, 1 - np.sum(probs)])

    def _take(self, base: Margin) -> None:
        super()._take(base)
        self.has_atoms = True

    def _with_shares(self, base: Margin, shares: Shares) -> Self:
        other = self.around(base)
        other.shares = shares
        return other

    def _mass(self, holds: Any) -> Any:
        return holds @ self.shares.probs[:-1]

    def _log_density(self, y: Any) -> Any:
        others = self.base.log_density(y) + np.log(self.shares.probs[-1])
        hits = np.equal.outer(y, self.atoms)
        mass = self._mass(hits) + (np.exp(others) if self.lattice else 0.0)
        return np.where(hits.any(axis=-1), np.log(mass), others)

    def _uniform(self, y: Any) -> Unit:
        inner, rest = as_span(self.base.uniform(y)), self.shares.probs[-1]
        passed = np.greater.outer(y, self.atoms), np.greater_equal.outer(y, self.atoms)
        low, high = (
            Unit(rest * end.p + self._mass(below), rest * end.q + self._mass(~below))
            for end, below in zip((inner.low, inner.high), passed, strict=True)
        )
        return Span(low, high, inner.wide | (passed[0] != passed[1]).any(axis=-1))

    def quantile(self, u: Unit) -> Any:
        spans = [as_span(self._uniform(atom)) for atom in self.atoms]
        passed = np.stack([u.p > span.high.p for span in spans], axis=-1)
        tails = np.array([u.p - self._mass(passed), u.q - self._mass(~passed)])
        values = self.base.quantile(Unit(*np.clip(tails / self.shares.probs[-1], 1e-17, 1)))
        for atom, span in zip(self.atoms, spans, strict=True):
            values = np.where((span.low.p <= u.p) & (u.p <= span.high.p), atom, values)
        return values

    @property
    def moments(self) -> tuple[Any, Any]:
        (mean, sd), rest = self.base.moments, self.shares.probs[-1]
        whole = rest * mean + self._mass(self.atoms)
        squares = self._mass(np.subtract.outer(whole, self.atoms) ** 2)
        return whole, np.sqrt(squares + rest * (sd**2 + (mean - whole) ** 2))

    def fit(self, y: Array, weights: Array, floor: Any, rival: float = -math.inf) -> Self:
        """One EM step, which is the maximum unless the base has mass on the atoms too."""
        hits = np.equal.outer(y, self.atoms)
        owed = np.where(hits.any(axis=1), self._mass(hits) / np.exp(self.log_density(y)), 0)
        others = weights * np.where(owed > 1 - 1e-12, 0, 1 - owed)
        base = self.base.fit(y, others, floor) if others.sum() > 1e-6 else self.base
        return self._with_shares(
            base, self.shares.fitted(np.r_[weights * owed @ hits, others.sum()])
        )

    @property
    def free(self) -> Array:
        return np.append(self.base.free, self.shares.free)

    def with_free(self, x: Array) -> Self:
        own = len(x) - len(self.atoms)
        return self._with_shares(self.base.with_free(x[:own]), self.shares.with_free(x[own:]))

    def free_of(self, other: Self) -> Array:
        return np.append(self.base.free_of(other.base), self.shares.free_of(other.shares))

    def box(self, floor: Any) -> Array:
        return np.hstack([self.base.box(floor), self.shares.box()])

    def moves(self, origin: Self) -> Iterator[Move]:
        yield from super().moves(origin)
        x = origin.shares.free_of(self.shares)
        for move in STEP * np.eye(len(x)):
            up, down = (origin.shares.with_free(x + sign * move) for sign in (1, -1))
            yield self._with_shares(self.base, up), self._with_shares(self.base, down), np.ones(1)
