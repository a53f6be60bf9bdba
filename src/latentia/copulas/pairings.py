"""Simulated samples of ranks, drawn and refitted many at a time.

Each pairs a sample's own values afresh, so it has their ties, and their logarithms and normal
scores are computed once. A pairing is a row of `partners`: for each second value in order, the
place of its first value. No row's result depends on the rows that come with it.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from latentia._numerics import Array, Indices
from latentia._numerics.bootstrap import replicates
from latentia._numerics.compiled import kernel
from latentia._numerics.interpolation import polynomial_at, polynomials
from latentia._numerics.parallel import numerical_work
from latentia._numerics.ranks import Repairings
from latentia._validation import whole_number
from latentia.copulas.catalogue import Family
from latentia.copulas.climbing import EDGE
from latentia.copulas.estimators import estimate, within_reach
from latentia.copulas.observations import Observations
from latentia.copulas.points import BLOCK, as_unit

if TYPE_CHECKING:
    from latentia.copulas.base import CopulaVirt

# The most points whose draws are held at once, at 32 bytes each.
_HELD = 4_000_000
_PANEL = 1 / 16


def _free_at(family: Family, tau: float) -> float:
    return family(within_reach(family, tau)).free[0]


@functools.cache
def _tau_panel(family: Any, number: int) -> Array:
    return polynomials(np.vectorize(functools.partial(_free_at, family)), number, 1, _PANEL)


@kernel
def _read(panel: Array, positions: Array) -> Array:
    return np.array([polynomial_at(panel, position) for position in positions])


def _matching(family: Any, taus: Array) -> Array:
    """The free coordinate at each τ, from a table wherever one resolves it."""
    x, panels = np.empty(len(taus)), np.floor(taus / _PANEL)
    for number in set(panels.tolist()):
        rows = panels == number
        x[rows] = _read(_tau_panel(family, int(number)), taus[rows] / _PANEL - number)
    for row in np.flatnonzero(np.isnan(x)):
        x[row] = _free_at(family, taus[row])
    return x


class Pairings:
    def __init__(self, sample: Observations) -> None:
        self.first, self.second = as_unit(np.sort(sample.u.p)), as_unit(np.sort(sample.v.p))
        self.weights = sample.weights
        self.observed = np.argsort(np.argsort(sample.u.p))[np.argsort(sample.v.p)]
        self._ranked = Repairings(self.first.p, self.second.p)

    def sample(self, partners: Indices) -> Observations:
        """One pairing."""
        return Observations(self.first[partners], self.second, self.weights)

    def simulated(
        self,
        statistics: Callable[[Indices], ArrayLike],
        null: CopulaVirt,
        B: int,
        seed: Any,
        n_jobs: int | None,
    ) -> Array:
        """`statistics` of B pairings from `null`, to which short ones are handed in blocks."""
        n = len(self.weights)

        def draw(rng: np.random.Generator) -> Array:
            return rng.random((2, n))

        def of_draws(draws: Array) -> Array:
            v = null._inv_h(as_unit(draws[:, 1].ravel()), as_unit(np.sort(draws[:, 0]).ravel()))
            return np.asarray(statistics(np.argsort(v.p.reshape(-1, n))), dtype=float)

        size = BLOCK // n
        if size < 2 or n_jobs not in (None, 1) or whole_number("B", B, 1) * n > _HELD:
            return replicates(lambda rng: of_draws(draw(rng)[None])[0], B, seed, n_jobs)
        draws = replicates(draw, B, seed, n_jobs)
        with numerical_work():
            return np.concatenate([of_draws(draws[k : k + size]) for k in range(0, B, size)])

    def _likeliest(self, family: Family, partners: Indices, x: Array) -> Array:
        """Newton's steps from x for all rows at once. A row that stays unsettled climbs alone."""
        (low, high), h = family.box()[:, 0], 1e-4
        rows, settled = np.arange(len(x)), np.zeros(len(x), bool)
        for _ in range(5):
            rows = rows[~settled[rows] & (x[rows] > low + EDGE) & (x[rows] < high - EDGE)]
            if not len(rows):
                break
            first = self.first[partners[rows]]
            below, here, above = (
                family._stacked(x[rows] + move)._log_pdf(first, self.second).sum(axis=1)
                for move in (-h, 0, h)
            )
            bend = 2 * here - below - above
            step = h * (above - below) / (2 * bend)
            step[~((bend > 0) & (np.abs(step) < 1))] = math.nan
            x[rows] += step
            settled[rows] = np.abs(step) < 2e-3
        for row in np.flatnonzero(~settled):
            x[row] = estimate(family, self.sample(partners[row]), "mle").copula.free[0]
        return x

    def distances(self, family: Family, method: str, partners: Indices) -> Array:
        """Σ (C_n − C_θ)² for each pairing, with θ fitted to it."""
        counts, taus = self._ranked(partners)
        if family.stackable:
            x = _matching(family, taus)
            x = self._likeliest(family, partners, x) if method == "mle" else x
            fitted = family._stacked(x)._coarse_cdf(self.first[partners], self.second)
        else:
            fitted = np.empty(partners.shape)
            for row, points in enumerate(map(self.sample, partners)):
                points.tau = float(taus[row])
                fitted[row] = estimate(family, points, method).copula._cdf(points.u, points.v)
        return np.square(counts / len(self.weights) - fitted).sum(axis=1)
