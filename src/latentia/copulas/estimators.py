"""The two estimators of a family's parameters: Kendall's τ, and maximum likelihood."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from latentia._numerics import Array
from latentia._numerics.optimize import Maximum
from latentia._validation import one_of
from latentia.copulas.catalogue import Family
from latentia.copulas.climbing import climb, climb_interval
from latentia.copulas.observations import Observations

if TYPE_CHECKING:
    from latentia.copulas.base import CopulaVirt


class Estimate(NamedTuple):
    copula: CopulaVirt
    search: Maximum | None = None


def by_likelihood(family: Family, sample: Observations) -> Estimate:
    start = family.near(sample.rough_tau).free
    best = climb(lambda x: sample.log_lik(family.with_free(x)), start, family.box(), 2e-3)
    return Estimate(family.with_free(best.x), best)


def _last_admitted(family: Family, tau: float, key: str, inside: float, end: float) -> float:
    """How far one extra can go from `inside` to `end` at this τ, if the others give way."""
    rest = {k: e.default if e.loose is None else e.loose for k, e in family.extras.items()}
    if family._admits(tau, rest | {key: end}):
        return end
    for _ in range(30):
        middle = (inside + end) / 2
        inside, end = (
            (middle, end) if family._admits(tau, rest | {key: middle}) else (inside, middle)
        )
    return inside


class _AtTau:
    """A family's members at one τ, each found by the secant method from the one before.

    That takes one to three values of τ where the constructor, which starts afresh, takes a dozen.
    """

    def __init__(self, start: CopulaVirt, tau: float) -> None:
        self.family, self.tau = type(start), tau
        self.low, self.high = start.box()[:, 0].tolist()
        self.x, *self.rest = start.free.tolist()
        # The slopes of τ in the first free coordinate, and of that coordinate in the others.
        self.slope, self.tangent = 0.3, [0.0] * len(self.rest)
        self.found: dict[tuple[float, ...], CopulaVirt] = {}

    def _solved(self, x: float, rest: list[float], stride: float) -> CopulaVirt | None:
        """From a guess x; `stride` bounds the relative error of the slope that is known."""
        slope, step, missed = self.slope, 0.0, 0.0
        for _ in range(10):
            miss = self.family.with_free([x, *rest]).tau_k - self.tau
            if abs(step) > 1e-11:
                slope = (miss - missed) / step
            if not (slope and self.low < x - miss / slope < self.high):
                break
            error, step, missed = abs(miss / slope * (step or stride)), -miss / slope, miss
            x += step
            if error < 1e-10:
                self.slope, copula = slope, self.family.with_free([x, *rest])
                copula.tau_k = self.tau
                return copula
        return None

    def __call__(self, extras: dict[str, float]) -> CopulaVirt:
        (first, axis), *others = self.family.axes.items()
        rest = [other.to_free(extras[key]) for key, other in others]
        if copula := self.found.get(key := tuple(rest)):
            return copula
        moves = [new - old for new, old in zip(rest, self.rest, strict=True)]
        length = math.hypot(*moves)
        guess = self.x + sum(map(operator.mul, self.tangent, moves))
        guess = guess if self.low < guess < self.high else self.x
        copula = self._solved(guess, rest, 0.01 if 0 < length < 1e-3 else 1)
        self.found[key] = copula = copula or self.family(self.tau, **extras)
        self.x, self.rest = axis.to_free(getattr(copula, first)), rest
        if length > 1e-8:  # Broyden's update
            pull = (self.x - guess) / length**2
            self.tangent = [t + pull * move for t, move in zip(self.tangent, moves, strict=True)]
        return copula


def within_reach(family: Family, tau: float) -> float:
    low, high = family.tau_range
    margin = 1e-4 * (high - low)
    return min(max(tau, low, margin - 1), high, 1 - margin)


def by_tau(family: Family, sample: Observations) -> Estimate:
    """Kendall's τ, clipped to what can be built; the extras maximise the likelihood at that τ.

    With ties it is the τ at which the copula, rounded like the data, is as concordant as they are.
    """
    found = _with_tau(family, sample, tau := within_reach(family, sample.tau))
    if not (family.n_params and (table := sample.table)):
        return found
    slope, miss = table.most, table.excess(found.copula)
    for _ in range(30):  # secants, with slopes that the noise of the extras' search cannot upset
        step = within_reach(family, tau - miss / slope) - tau
        if not abs(step) > (1e-4 if family.extras else 1e-9):
            break
        found = _with_tau(family, sample, tau := tau + step)
        before, miss = miss, table.excess(found.copula)
        slope = min(max((miss - before) / step, table.most / 50), 3 * table.most)
    return found


def _with_tau(family: Family, sample: Observations, tau: float) -> Estimate:
    if not family.extras or (tau == 0 and family.independent_at_zero):
        return Estimate(family(tau))
    near = family.near(tau)
    guess, at_tau = family.constructible_params(near.params | {"tau_k": tau}), _AtTau(near, tau)
    axes = {key: family.axes[key] for key in family.extras}

    def span(key: str) -> list[float]:
        ends = guess[key], axes[key].low, axes[key].high
        return [
            axes[key].to_free(_last_admitted(family, tau, key, guess[key], end)) for end in ends
        ]

    # Each extra runs from 0 to 1 over what this τ admits, which may be a sliver of its axis.
    start, first, last = np.array([span(key) for key in axes]).T
    width = last - first

    def member(x: Array) -> CopulaVirt | None:
        free = (first + x * width).tolist()
        extras = {key: axes[key].from_free(value) for key, value in zip(axes, free, strict=True)}
        return at_tau(extras) if family._admits(tau, extras) else None

    def log_lik(x: Array) -> float:
        return -math.inf if (copula := member(x)) is None else sample.log_lik(copula)

    shares = (start - first) / (width + 1e-300)
    if len(axes) == 1:
        best = climb_interval(log_lik, shares[0])
    else:
        best = climb(log_lik, shares, np.outer([0.0, 1.0], np.ones(len(axes))), 1e-2)
    return Estimate(member(best.x) or family(**guess), best)


METHODS: dict[str, Callable[[Family, Observations], Estimate]] = {
    "tau": by_tau,
    "mle": by_likelihood,
}


def checked_method(method: str | None, family: Family) -> str:
    if method is None:
        return "mle" if family.extras else "tau"
    return one_of("method", method, METHODS)


def estimate(family: Family, sample: Observations, method: str) -> Estimate:
    with np.errstate(all="ignore"):
        return METHODS[method](family, sample)
