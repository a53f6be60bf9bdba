"""What each row contributes, to first order, to an estimate: its influence.

The variance of an estimate is that of the mean influence, for independent and serial rows alike.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from latentia._numerics import Array, Mask
from latentia._numerics.differences import STEP, jacobian
from latentia._numerics.ranks import concordance, cumulative_weight
from latentia._numerics.span import Span
from latentia._numerics.unit import Unit, from_logit
from latentia.copulas.intervals import log_link
from latentia.copulas.observations import Observations

if TYPE_CHECKING:
    from latentia.copulas.base import CopulaVirt

Pointwise = Callable[[Unit, Unit], Array]


def slopes(copula: CopulaVirt, of: Callable[[CopulaVirt], Any]) -> Array:
    """Derivatives of `of(copula)` in the free coordinates, on a new last axis."""
    return jacobian(lambda x: of(copula.with_free(x)), copula.free, copula.box())


def scores(copula: CopulaVirt, u: Unit, v: Unit) -> Array:
    return slopes(copula, lambda member: log_link(member, u, v))


def tau_slopes(copula: CopulaVirt) -> Array:
    return slopes(copula, lambda member: member.tau_k)


def _pulls(function: Pointwise, sample: Observations, k: int) -> Array:
    """(n, P): the influence on the mean of f through the ranks of column k."""
    cells = sample.cells
    t, n = cells[k], len(sample.weights)

    def slope(end: Unit, side: Callable[[Unit], Unit], step: Any) -> Array:
        moved = (side(from_logit(end.log_p - end.log_q + move)) for move in (step, -step))
        up, down = (function(cells[0], at) if k else function(at, cells[1]) for at in moved)
        scale = sample.weights / (2 * step * sample.size * end.p * end.q)
        return (up - down).reshape(n, -1).T * scale

    if not isinstance(t, Span):
        return np.column_stack([cumulative_weight(-t.p, x) for x in slope(t, lambda at: at, STEP)])
    # A row counts in the upper ends of its own value and of those above, and in the lower ends of
    # those above alone. A point has both ends in one.
    step = np.where(t.wide, np.minimum(STEP, t.mass), STEP)

    def raised(high: Unit) -> Span:
        low = Unit(np.where(t.wide, t.low.p, high.p), np.where(t.wide, t.low.q, high.q))
        return Span(low, high, t.wide)

    highs = slope(t.high, raised, step)
    lows = slope(t.low, lambda low: Span(low, t.high, t.wide), step) * t.wide
    pairs = zip(highs, lows, strict=True)
    return np.column_stack(
        [cumulative_weight(-t.p, a) + b.sum() - cumulative_weight(t.p, b) for a, b in pairs]
    )


def with_ranks(function: Pointwise, sample: Observations, ranks: bool = True) -> Array:
    """f + W₁(u) + W₂(v), (n, P): the influence on the mean of f, if the margins are ranks.

    W₁(x) is the mean of ∂f/∂u over the rows with u ≥ x, and zero for the others.
    """
    terms = np.array(function(*sample.cells)).reshape(len(sample.weights), -1)
    return terms + sum(_pulls(function, sample, k) for k in range(2 * ranks))


def _matched(copula: CopulaVirt, sample: Observations) -> tuple[Array, Array]:
    """What a fit by τ matches: each row's influence on it, and its slopes in the copula.

    Without ties that is τ, whose influence is 4(2C_n − u − v) up to a constant.
    """
    if table := sample.table:
        return table.influence(copula), slopes(copula, table.excess)
    signs, most = concordance(*sample.rankings, sample.weights / sample.size)
    return 2 * signs / most, tau_slopes(copula)


def tau_influence(copula: CopulaVirt, sample: Observations) -> Array:
    """On the τ of a fit by τ."""
    terms, run = _matched(copula, sample)
    if not sample.table:
        return terms
    own = tau_slopes(copula)
    return terms * (own @ own) / (run @ own)


def free_influence(
    copula: CopulaVirt, sample: Observations, method: str, ranks: bool = True
) -> Array:
    """(n, P), on the free coordinates. NaN if the likelihood does not curve down around them."""
    terms, equations = np.empty((len(sample.weights), 0)), np.empty((0, copula.n_params))
    fitted = np.eye(copula.n_params)  # the directions in which the likelihood was maximised
    if method == "tau":
        terms, equations = _matched(copula, sample)
        terms, equations = terms[:, None], equations[None]
        fitted = np.linalg.svd(tau_slopes(copula)[None] if sample.table else equations)[2][1:]
    if len(fitted):
        bend = -slopes(copula, lambda member: sample.mean(scores(member, *sample.cells)))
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
    terms = with_ranks(partial(log_link, copula), sample, ranks)[:, 0]
    inside = ~_at_limits(copula).any(axis=0)
    if method == "tau" and inside.any() and _tau_end(copula) is None:
        rise, run = sample.mean(scores(copula, *sample.cells)), tau_slopes(copula) * inside
        terms += rise @ run / (run @ run) * tau_influence(copula, sample)
    return terms
