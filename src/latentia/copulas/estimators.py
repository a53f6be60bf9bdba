"""The two estimators of a family's parameters: Kendall's τ, and maximum likelihood."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from latentia._numerics import Array
from latentia._numerics.optimize import Maximum, newton
from latentia.copulas.base import CopulaVirt
from latentia.copulas.likelihood import maximise
from latentia.copulas.observations import Observations, one_of
from latentia.copulas.registry import family_named
from latentia.errors import InputError

Family = type[CopulaVirt]

# Newton's last step, in free coordinates. The answer is good to about its square.
_TOLERANCE = 2e-3


class Estimate(NamedTuple):
    copula: CopulaVirt
    search: Maximum | None = None


def as_family(family: Any) -> Family:
    """A family's class, from itself, its short name or its row of `CopulaEnum`."""
    family = family_named(family) if isinstance(family, str) else getattr(family, "klass", family)
    if not (
        isinstance(family, type) and issubclass(family, CopulaVirt) and hasattr(family, "axes")
    ):
        raise InputError(f"expected a copula family's class or short name, not {family!r}")
    return family


def one_parameter(family: Any, what: str) -> Family:
    if (family := as_family(family)).n_params != 1:
        raise InputError(
            f"{what} needs a one-parameter family; {family.name} has {family.n_params}"
        )
    return family


def by_likelihood(family: Family, sample: Observations) -> Estimate:
    return Estimate(*maximise(family.near(sample.rough_tau), sample, _TOLERANCE))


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


def by_tau(family: Family, sample: Observations) -> Estimate:
    """Kendall's τ, clipped to what can be built; the extras maximise the likelihood at that τ."""
    low, high = family.tau_range
    margin = 1e-4 * (high - low)
    tau = min(max(sample.tau, low, margin - 1), high, 1 - margin)
    if not family.extras or (tau == 0 and family.independent_at_zero):
        return Estimate(family(tau))
    guess = family.constructible_params(family.near(tau).params | {"tau_k": tau})
    axes = {key: family.axes[key] for key in family.extras}
    # Each extra runs from 0 to 1 over what this τ admits, which may be a sliver of its axis.
    start, first, last = np.array(
        [
            [
                axis.to_free(_last_admitted(family, tau, key, guess[key], end))
                for end in (guess[key], axis.low, axis.high)
            ]
            for key, axis in axes.items()
        ]
    ).T

    def member(x: Array) -> CopulaVirt | None:
        free = first + x * (last - first)
        extras = {key: axes[key].from_free(value) for key, value in zip(axes, free, strict=True)}
        return family(tau, **extras) if family._admits(tau, extras) else None

    def log_lik(x: Array) -> float:
        return -math.inf if (copula := member(x)) is None else sample.log_lik(copula)

    box = np.outer([0.0, 1.0], np.ones(len(axes)))
    best = newton(log_lik, (start - first) / (last - first + 1e-300), box, tolerance=_TOLERANCE)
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
