"""A law whose location and scale depend on covariates."""

import copy
import math
from collections.abc import Iterator
from functools import cached_property
from typing import Any, Self

import numpy as np

from latentia._numerics import Array
from latentia._numerics.special import gauss_hermite
from latentia._numerics.unit import Unit, from_scores
from latentia.exceptions import InputError
from latentia.margins.base import STEP, Margin, Move
from latentia.margins.circular import VonMises
from latentia.margins.common import LogNormal, Normal
from latentia.margins.counts import Count
from latentia.margins.wrappers import Wrapper
from latentia.params import Effects


def takes_effects(family: type[Margin]) -> tuple[str, ...]:
    """What covariates can change in a law."""
    if issubclass(family, Count | VonMises):
        return ("location",)
    unbounded = family.support[1] == math.inf and not family.has_atoms
    return ("location", "scale") * unbounded


class Regressed(Wrapper):
    """`base` is the law where all covariates are 0; `at(x)` is the law of given rows.

    `location` shifts the law and `scale` is the log of its stretch about the median. For a law of
    sizes both act on the logarithm, so values stay positive; for counts, see `Count.shifted`.
    """

    x: Array | None = None
    _nudges = (0.0, 0.0)

    def __init__(self, base: Margin, location: Effects, scale: Effects) -> None:
        self.location, self.scale = location, scale
        super().__init__(base)
        for name, effects in (("location", location), ("scale", scale)):
            if effects.columns and name not in takes_effects(type(self.core)):
                raise InputError(f"covariates cannot act on the {name} of a {self.dist_name} law")

    def _take(self, base: Margin) -> None:
        x = self.x
        super()._take(base)
        self.x = x
        self._logged = self.core.support[0] == 0 and "loc" not in self.params
        for name in ("_pivot", "unit"):
            vars(self).pop(name, None)

    def _changed(self, **fields: Any) -> Self:
        other = copy.copy(self)
        vars(other).update(fields)
        if fields.keys() != {"_nudges"}:
            vars(other).pop("_sums", None)
        return other

    def at(self, x: Array | None) -> Self:
        return self._changed(x=x)

    @cached_property
    def _sums(self) -> tuple[Any, Any]:
        return self.location.of(self.x), self.scale.of(self.x)

    @property
    def _shift(self) -> Any:
        return self._sums[0] + self._nudges[0]

    @property
    def _log_stretch(self) -> Any:
        return self._sums[1] + self._nudges[1]

    def _linked(self, y: Any) -> Any:
        return np.log(np.maximum(y, 1e-300)) if self._logged else y

    @cached_property
    def _pivot(self) -> float:
        return float(self._linked(self.core.ppf(0.5))) if self.scale.columns else 0.0

    @cached_property
    def unit(self) -> float:
        """A natural size for a shift."""
        if self.lattice:
            return 1.0
        return float(np.ptp(self._linked(self.core.ppf([0.16, 0.84])))) / 2

    @property
    def _counts(self) -> Margin | None:
        return self.core.shifted(self._shift) if isinstance(self.core, Count) else None

    def _reduced(self, y: Any) -> tuple[Any, Any]:
        """The value of the same rank under `base`, and the log of its slope in y."""
        t = self._linked(y)
        reduced = self._pivot + (t - self._shift - self._pivot) * np.exp(-self._log_stretch)
        if not self._logged:
            return reduced, -self._log_stretch
        return np.where(y > 0, np.exp(reduced), y), reduced - t - self._log_stretch

    def _log_density(self, y: Any) -> Any:
        if counts := self._counts:
            return counts._log_density(y)  # type: ignore[attr-defined]
        reduced, log_slope = self._reduced(y)
        return self.base.log_density(reduced) + log_slope

    def _uniform(self, y: Any) -> Unit:
        if counts := self._counts:
            return counts._uniform(y)  # type: ignore[attr-defined]
        return self.base.uniform(self._reduced(y)[0])

    def quantile(self, u: Unit) -> Any:
        if counts := self._counts:
            return counts.quantile(u)
        t = (self._linked(self.base.quantile(u)) - self._pivot) * np.exp(self._log_stretch)
        t = t + self._pivot + self._shift
        return np.exp(t) if self._logged else t

    @property
    def moments(self) -> tuple[Any, Any]:
        if counts := self._counts:
            return counts.moments
        (mean, sd), stretch = self.base.moments, np.exp(self._log_stretch)
        if not self._logged:
            return self._pivot + (mean - self._pivot) * stretch + self._shift, sd * stretch
        if self.x is None or not self.scale.columns:
            return mean * np.exp(self._shift), sd * np.exp(self._shift)
        nodes, weights = gauss_hermite(48)
        values = self.quantile(from_scores(nodes[:, None]))
        return (mean := weights @ values), np.sqrt(weights @ (values - mean) ** 2)

    def fit(self, y: Array, weights: Array, floor: Any, rival: float = -math.inf) -> Self:
        """For a normal law, or a normal logarithm, with a fixed scale, it is least squares."""
        base: Any = self.base
        if (
            self.x is None
            or self.scale.columns
            or type(base) is not (LogNormal if self._logged else Normal)
        ):
            return super().fit(y, weights, floor, rival)
        x, linked = (
            np.column_stack([np.ones(len(y)), self.x[:, self.location.columns]]),
            self._linked(y),
        )
        moments = (x.T * weights) @ x
        moments[1:, 1:] += 1e-9 * moments[0, 0] * np.eye(len(moments) - 1)
        slopes = np.linalg.solve(moments, (weights * linked) @ x)[1:]
        fitted = self._changed(location=Effects(self.location.columns, slopes))
        return fitted.around(base.fit(fitted._reduced(y)[0], weights, floor))

    # The free coordinates are the base's, then moves of the effects.

    @property
    def free(self) -> Array:
        return np.r_[self.base.free, 0 * self.location.values, 0 * self.scale.values]

    def with_free(self, x: Array) -> Self:
        last = len(x) - len(self.scale.columns)
        first = last - len(self.location.columns)
        return self.around(self.base.with_free(x[:first]))._changed(
            location=self.location.moved(self.unit * x[first:last]),
            scale=self.scale.moved(x[last:]),
        )

    def free_of(self, other: Self) -> Array:
        shifts = (other.location.values - self.location.values) / self.unit
        return np.r_[self.base.free_of(other.base), shifts, other.scale.values - self.scale.values]

    def box(self, floor: Any) -> Array:
        # A stretch without bound could shrink the law onto a single row.
        reach = np.r_[[math.inf] * len(self.location.columns), [5.0] * len(self.scale.columns)]
        now = np.r_[self.location.values, self.scale.values]
        box = [np.minimum(-reach - now, 0), np.maximum(reach - now, 0)]
        return np.hstack([self.base.box(floor), box])

    def moves(self, origin: Self) -> Iterator[Move]:
        """All the effects on one feature share a move, at the rates of their covariates."""
        assert self.x is not None, "slopes need the rows' covariates"
        self._sums  # noqa: B018 - so that the copies below share them
        yield from super().moves(origin)
        for effects, nudge in ((self.location, [origin.unit, 0]), (self.scale, [0, 1])):
            if effects.columns:
                up, down = (self._changed(_nudges=s * STEP * np.array(nudge)) for s in (1, -1))
                yield up, down, self.x[:, effects.columns].T
