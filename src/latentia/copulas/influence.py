"""What each row contributes, to first order, to an estimate: its influence.

The variance of an estimate is that of the mean influence, for independent and serial rows alike.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from latentia._numerics import Array, Mask
from latentia._numerics.differences import STEP, jacobian
from latentia._numerics.ranks import concordance, cumulative_weight
from latentia._numerics.unit import Unit, from_logit
from latentia.copulas.observations import Observations

if TYPE_CHECKING:
    from latentia.copulas.base import CopulaVirt

Pointwise = Callable[[Unit, Unit], Array]


def slopes(copula: CopulaVirt, of: Callable[[CopulaVirt], Any]) -> Array:
    """Derivatives of `of(copula)` in the free coordinates, on a new last axis."""
    return jacobian(lambda x: of(copula.with_free(x)), copula.free, copula.box())


def scores(copula: CopulaVirt, u: Unit, v: Unit) -> Array:
    return slopes(copula, lambda member: member._log_pdf(u, v))


def tau_slopes(copula: CopulaVirt) -> Array:
    return slopes(copula, lambda member: member.tau_k)


def with_ranks(function: Pointwise, sample: Observations, ranks: bool = True) -> Array:
    """f + W₁(u) + W₂(v), (n, P): the influence on the mean of f, if the margins are ranks.

    W₁(x) is the mean of ∂f/∂u over the rows with u ≥ x, and zero for the others.
    """
    n, points = len(sample.weights), (sample.u, sample.v)
    terms = np.array(function(*points)).reshape(n, -1)
    for k, t in enumerate(points if ranks else ()):
        moved = (from_logit(t.log_p - t.log_q + step) for step in (STEP, -STEP))
        up, down = (function(sample.u, at) if k else function(at, sample.v) for at in moved)
        pulls = (up - down).reshape(n, -1).T * (
            sample.weights / (2 * STEP * sample.size * t.p * t.q)
        )
        terms += np.column_stack([cumulative_weight(-t.p, pull) for pull in pulls])
    return terms


def tau_influence(sample: Observations) -> Array:
    """On Kendall's τ: 4(2C_n − u − v) up to a constant, with ties counted for half."""
    signs, most = concordance(sample.u.p, sample.v.p, sample.weights / sample.size)
    return 2 * signs / most


def free_influence(
    copula: CopulaVirt, sample: Observations, method: str, ranks: bool = True
) -> Array:
    """(n, P), on the free coordinates. NaN if the likelihood does not curve down around them."""
    terms, equations = np.empty((len(sample.weights), 0)), np.empty((0, copula.n_params))
    fitted = np.eye(copula.n_params)  # the directions in which the likelihood was maximised
    if method == "tau":
        terms, equations = tau_influence(sample)[:, None], tau_slopes(copula)[None]
        fitted = np.linalg.svd(equations)[2][1:]
    if len(fitted):
        bend = -slopes(copula, lambda member: sample.mean(scores(member, sample.u, sample.v)))
        within = fitted @ bend @ fitted.T
        if not (np.isfinite(bend).all() and np.linalg.eigvalsh(within).min() > 1e-7):
            return np.full((len(terms), copula.n_params), np.nan)
        pulls = with_ranks(lambda u, v: scores(copula, u, v), sample, ranks)
        terms, equations = np.c_[terms, pulls @ fitted.T], np.r_[equations, fitted @ bend]
    return np.linalg.solve(equations, terms.T).T


def _at_limits(copula: CopulaVirt) -> Mask:
    """(2, P): whether each free coordinate is at its lower or its upper bound, or past it."""
    return np.array([[1], [-1]]) * (copula.free - copula.box()) < 1e-6


def _tau_end(copula: CopulaVirt) -> float | None:
    low, high = copula.tau_range
    return next((e for e in (low, high) if abs(copula.tau_k - e) < 2e-4 * (high - low)), None)


def boundaries(copula: CopulaVirt) -> tuple[str, ...]:
    """The parameters that are at a limit, where an estimate is not normally distributed."""
    if (end := _tau_end(copula)) is not None:
        return (f"tau_k is at the end of its range, {end:g}",)
    keys = list(copula.axes)
    return tuple(
        f"{keys[k]} is at its {('lower', 'upper')[side]} limit, {getattr(copula, keys[k]):g}"
        for side, k in np.argwhere(_at_limits(copula))
    )


def likelihood_influence(
    copula: CopulaVirt, sample: Observations, method: str, ranks: bool
) -> Array:
    """On the mean log-likelihood. A fit by τ is not at the maximum, so τ's own noise counts."""
    terms = with_ranks(copula._log_pdf, sample, ranks)[:, 0]
    inside = ~_at_limits(copula).any(axis=0)
    if method == "tau" and inside.any() and _tau_end(copula) is None:
        rise, run = sample.mean(scores(copula, sample.u, sample.v)), tau_slopes(copula) * inside
        terms += rise @ run / (run @ run) * tau_influence(sample)
    return terms
