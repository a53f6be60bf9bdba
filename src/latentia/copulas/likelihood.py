"""Weighted maximum likelihood on prepared points, and the choice of a family."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from latentia._numerics import Array
from latentia._numerics.optimize import Maximum
from latentia._numerics.unit import Unit
from latentia.copulas.climbing import EDGE, climb
from latentia.copulas.intervals import log_link
from latentia.copulas.points import BLOCK

if TYPE_CHECKING:
    from latentia.copulas.base import CopulaVirt


class PairSample:
    """Points (u, v) with frequency weights. Rows that cannot matter are left out."""

    def __init__(self, u: Unit, v: Unit, weights: Array, negligible: float = 0.0) -> None:
        kept = np.flatnonzero(weights > negligible)
        if len(kept) < len(weights):
            u, v, weights = u[kept], v[kept], weights[kept]
        self.u, self.v, self.weights = u, v, weights
        self.size = float(weights.sum())

    @cached_property
    def _blocks(self) -> list[tuple[Unit, Unit, Array]]:
        n = len(self.weights)
        if n < 2 * BLOCK:
            return [(self.u, self.v, self.weights)]
        parts = [slice(start, start + BLOCK) for start in range(0, n, BLOCK)]
        return [(self.u[rows], self.v[rows], self.weights[rows]) for rows in parts]

    def log_lik(self, copula: CopulaVirt) -> float:
        """Σ w ln c; −∞ if that is not finite."""
        total = sum(float(np.vecdot(w, log_link(copula, u, v))) for u, v, w in self._blocks)
        return total if math.isfinite(total) else -math.inf

    @cached_property
    def rough_tau(self) -> float:
        """τ from the correlation of the normal scores: cheap, and near enough to start from."""
        x, y = self.u.z * self.weights, self.v.z * self.weights
        spread = float(np.vecdot(x, self.u.z) + np.vecdot(y, self.v.z)) / 2
        return 2 / math.pi * math.asin(np.clip(np.vecdot(x, self.v.z) / (spread + 1e-300), -1, 1))


def maximise(
    start: CopulaVirt, sample: PairSample, tolerance: float = 1e-4, rival: float = -math.inf
) -> tuple[CopulaVirt, Maximum]:
    """The likeliest member of `start`'s family. See `newton` for `tolerance` and `rival`."""

    def log_lik(x: Array) -> float:
        return sample.log_lik(start.with_free(x))

    with np.errstate(all="ignore"):
        best = climb(log_lik, start.free, start.box(), tolerance, rival, measured=False)
    return start.with_free(best.x), best


def start_for(
    family: type[CopulaVirt], sample: PairSample, earlier: Mapping[str, CopulaVirt]
) -> CopulaVirt:
    """The family's earlier fit, unless that ended at independence on the edge of its range.

    There the likelihood is flat in the extras or infinitely bent, and a search may never leave.
    """
    start = earlier.get(family.name)
    if start is None or (family.n_params and 0 in family.tau_range and abs(start.tau_k) < 2 * EDGE):
        return family.near(sample.rough_tau)
    return start


# What each criterion charges for one parameter, in nats, on a sample of the given size.
PENALTIES: dict[str, Callable[[float], float]] = {
    "mle": lambda size: 0.0,
    "aic": lambda size: 1.0,
    "bic": lambda size: 0.5 * math.log(max(size, 1.0)),
}


class Selection(NamedTuple):
    best: CopulaVirt | None  # None if no candidate has a finite score
    fits: dict[str, CopulaVirt]  # by family, to start the next search from


def select(
    families: Sequence[type[CopulaVirt]],
    sample: PairSample,
    penalty: float,
    starts: Mapping[str, CopulaVirt],
    tolerance: float = 1e-2,
) -> Selection:
    """The family of highest log-likelihood less `penalty` per parameter; the first wins ties.

    `starts` are earlier fits, the likeliest winner first: it spares the others most of their work.
    """
    rank = {name: place for place, name in enumerate(starts)}
    fits: dict[str, CopulaVirt] = {}
    scores: dict[str, float] = {}
    for family in sorted(families, key=lambda family: rank.get(family.name, len(rank))):
        start = start_for(family, sample, starts)
        cost = penalty * family.n_params
        rival = max(scores.values(), default=-math.inf) + cost
        fits[family.name], best = maximise(start, sample, tolerance, rival)
        scores[family.name] = best.value - cost
    top = max(scores.values())
    winner = next(family.name for family in families if scores[family.name] >= top - 1e-9)
    return Selection(fits[winner] if top > -math.inf else None, {winner: fits[winner], **fits})
