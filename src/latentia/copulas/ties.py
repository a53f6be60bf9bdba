"""Tied values as intervals of their margin, and Kendall's concordance on the table that they make.

Rows that are equal in both columns are repeats, as from weights or resampling, and show no tie.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from latentia._numerics import Array, Indices
from latentia._numerics.span import Span
from latentia._numerics.unit import Unit
from latentia.copulas.likelihood import PairSample
from latentia.copulas.points import as_unit

if TYPE_CHECKING:
    from latentia.copulas.base import CopulaVirt

# Shares of the pairs of rows that are tied: under the first, ties change no likelihood that
# matters; under the second, they move τ-b by less than itself times that share.
_LEAST_SHARE, _LEAST_FOR_TAU = 1e-4, 2e-3
_BINS = 48


def _distinct(x: Array) -> int:
    x = np.sort(x)
    return 1 + int(np.count_nonzero(x[1:] != x[:-1]))


def plainly_untied(ranks: Array) -> bool:
    """From (2, n) mid-ranks, with no sort: a tie of t rows takes (t³ − t)/12 off their squares."""
    n = ranks.shape[1]
    return n * (n + 1) * (2 * n + 1) / 6 - np.vecdot(ranks, ranks).min() < _LEAST_SHARE * n * n / 5


def _spans(levels: Indices, weights: Array) -> Span:
    """Each value's share of the ranks, centred on its mid-rank. A lone value stays a point."""
    masses = np.bincount(levels, weights)
    wide = (masses > 1) | (np.bincount(levels) > 1)
    middles, total = np.cumsum(masses) - (masses - 1) / 2, masses.sum() + 1
    low, high = (
        as_unit(((middles + side * wide * masses) / total)[levels]) for side in (-0.5, 0.5)
    )
    return Span(low, high, wide[levels])


def _corners(table: Array) -> Array:
    return table[1:, 1:] + table[:-1, 1:] + table[1:, :-1] + table[:-1, :-1]


def _cells(cdf: Array) -> Array:
    return np.diff(np.diff(cdf, axis=0), axis=1)


class Table:
    """The rows in at most about 48 × 48 bins that split no tie.

    Concordance is P(concordant) − P(discordant) of two rows. The table's is compared with that
    of a copula cut into the same bins, so neither ties nor bins bias the comparison.
    """

    def __init__(self, levels: list[Indices], weights: Array) -> None:
        shares, self.bins, self.cuts = weights / weights.sum(), [], []
        for own in levels:
            masses = np.bincount(own, shares)
            slots = np.floor((np.cumsum(masses) - masses / 2) * _BINS)
            bins = (
                np.arange(len(masses))
                if len(masses) <= _BINS
                else np.unique(slots, return_inverse=True)[1]
            )
            self.bins.append(bins[own])
            self.cuts.append(np.cumsum(np.bincount(bins, masses))[:-1])
        table = np.zeros([len(cuts) + 2 for cuts in self.cuts])
        np.add.at(table, (self.bins[0] + 1, self.bins[1] + 1), shares)
        self._cdf = table.cumsum(axis=0).cumsum(axis=1)
        self._u, self._v = (as_unit(x.ravel()) for x in np.meshgrid(*self.cuts, indexing="ij"))
        untied = (1 - np.square(np.diff(np.r_[0, cuts, 1])).sum() for cuts in self.cuts)
        self.most = math.sqrt(math.prod(untied))  # τ-b's bound on the concordance
        self._shape = len(self.cuts[0]), len(self.cuts[1])

    def _cdf_of(self, copula: CopulaVirt) -> Array:
        cdf = self._cdf.copy()  # whose borders are the margins
        with np.errstate(all="ignore"):
            cdf[1:-1, 1:-1] = np.reshape(copula._cdf(self._u, self._v), self._shape)
        return cdf

    def excess(self, copula: CopulaVirt) -> float:
        """The copula's concordance less the table's."""
        ours, theirs = ((_cells(c) * _corners(c)).sum() for c in (self._cdf_of(copula), self._cdf))
        return float(ours - theirs)

    def influence(self, copula: CopulaVirt) -> Array:
        """Each row's, on minus `excess`: through the table, and through the cuts between bins."""
        cdf = self._cdf_of(copula)
        slopes = _cells(np.pad(_corners(cdf), 1)) + _corners(np.pad(_cells(cdf), 1))
        above = [np.r_[cuts, 1] + np.r_[0, cuts] for cuts in self.cuts]
        terms = 2 * (_corners(self._cdf) - np.add.outer(*above))[*self.bins]
        along_u = np.reshape(copula._h(self._v, self._u).p, self._shape)
        along_v = np.reshape(copula.transposed()._h(self._u, self._v).p, self._shape).T
        for bins, own, h in zip(self.bins, (slopes, slopes.T), (along_u, along_v), strict=True):
            pulls = (own[1:-1, 1:-1] * h).sum(axis=1) + own[1:-1, -1]
            terms -= np.r_[np.cumsum(pulls[::-1])[::-1], 0][bins]
        return terms


class Ties:
    """`cells` has each row's two sides; `distinct` has each cell once, with its total weight."""

    def __init__(self, cells: tuple[Unit, Unit], distinct: PairSample, table: Table | None) -> None:
        self.cells, self.distinct, self.table = cells, distinct, table

    @classmethod
    def among(cls, u: Unit, v: Unit, weights: Array) -> Ties | None:
        """None if there are too few to matter. There is a `table` if they matter to τ as well."""
        fewest = min(_distinct(u.p), _distinct(v.p))
        if fewest == len(weights) or fewest == _distinct(u.p + math.pi * v.p):
            return None
        levels = [np.unique(x.p, return_inverse=True)[1] for x in (u, v)]
        keys = levels[0] * len(weights) + levels[1]
        _, rows, places = np.unique(keys, return_index=True, return_inverse=True)
        *tied, repeated = (
            np.square(np.bincount(x, weights / weights.sum())).sum() for x in (*levels, places)
        )
        shares = np.array(tied) - repeated
        if shares.max() < _LEAST_SHARE:
            return None
        first, second = (
            _spans(own, weights) if share >= _LEAST_SHARE else points
            for own, share, points in zip(levels, shares, (u, v), strict=True)
        )
        distinct = PairSample(first[rows], second[rows], np.bincount(places, weights))
        table = Table(levels, weights) if shares.max() >= _LEAST_FOR_TAU else None
        return cls((first, second), distinct, table)
