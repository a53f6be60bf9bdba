"""Ranks, Kendall's τ and empirical distribution functions of weighted points, in n log n.

Work is done in the order of the first coordinate, and counts take 32 bits, so that few arrays are
read at random and these stay in the cache.
"""

import math
from functools import cached_property

import numpy as np

from latentia._numerics import Array, Indices, Mask
from latentia._numerics.compiled import kernel
from latentia._numerics.sweeps import sweep, sweep_pairings


@kernel
def _pack(x: Array, bits: int, words: Indices) -> None:
    """Integers in the order of x, whose last bits give way to the row's number."""
    patterns = x.view(np.int64)
    for row in range(len(x)):
        size = patterns[row] & (2**63 - 1)
        words[row] = (-size if x[row] < 0 else size) >> bits << bits | row


@kernel
def _unpack(words: Indices, bits: int) -> Mask:
    """Leave the rows' numbers, and mark the words whose other bits are a neighbour's too."""
    close = np.zeros(len(words), np.bool_)
    for k in range(len(words)):
        if k + 1 < len(words) and words[k] >> bits == words[k + 1] >> bits:
            close[k] = close[k + 1] = True
        words[k] &= (1 << bits) - 1
    return close


def _order(x: Array) -> tuple[Indices, Mask]:
    """`argsort`, by a plain sort, which is thrice as fast; and where in it there may be ties."""
    order, bits = np.empty(len(x), np.int64), len(x).bit_length()
    _pack(x, bits, order)
    order.sort()
    close = _unpack(order, bits)
    if len(rows := order[close]):
        order[close] = rows[np.argsort(x[rows])]
    return order, close


@kernel
def _find_ties(x: Array, order: Indices, close: Mask, below: Indices, reach: Indices) -> None:
    start = 0
    for stop in range(1, len(x) + 1):
        if stop == len(x) or not close[stop] or x[order[stop]] != x[order[start]]:
            for k in range(start, stop):
                below[k], reach[k] = start, stop
            start = stop


@kernel
def _rank(order: Indices, reach: Indices, weights: Array, share: float, ranks: Array) -> None:
    start, total, mass = 0, 0.0, 0.0
    for stop in range(1, len(order) + 1):
        mass += weights[order[stop - 1]] if len(weights) else 1.0
        if stop == reach[stop - 1]:
            total += mass
            for k in range(start, stop):
                ranks[order[k]] = total - share * max(mass - 1, 0)
            start, mass = stop, 0.0


def places(order: Indices) -> Indices:
    """Where each row stands in `order`."""
    ranks = np.empty(len(order), np.int32)
    ranks[order] = np.arange(len(order), dtype=np.int32)
    return ranks


class Ranking:
    """One coordinate. In its `order`, a point has `below` points under it, `reach` at or under."""

    def __init__(self, x: Array) -> None:
        self._x = np.ascontiguousarray(x, dtype=float)
        self.order, close = _order(self._x)
        self.below, self.reach = np.empty((2, len(x)), np.int32)
        _find_ties(self._x, self.order, close, self.below, self.reach)

    def by_row(self, in_order: Array) -> Array:
        rows = np.empty_like(in_order)
        rows[self.order] = in_order
        return rows

    @cached_property
    def keys(self) -> Indices:
        """`below`, by row."""
        return self.by_row(self.below)

    def ranks(self, weights: Array | None, share: float = 0.5, out: Array | None = None) -> Array:
        """The weight at or below each row, less `share` of what its tie weighs beyond 1."""
        masses = np.empty(0) if weights is None else np.ascontiguousarray(weights, dtype=float)
        out = np.empty(len(self._x)) if out is None else out
        _rank(self.order, self.reach, masses, share, out)
        return out

    def at_or_below(self, values: Array) -> Indices:
        """A search in order is several times faster than one that jumps about."""
        order, counts = Ranking(values).order, np.empty(len(values), np.int32)
        counts[order] = np.searchsorted(self._x[self.order], values[order], side="right")
        return counts

    def untied_pairs(self, weights: Array | None) -> float:
        """Σ w_i w_j over the pairs in which x_i < x_j."""
        if weights is None:
            return float(self.below.sum(dtype=np.int64))
        masses = weights[self.order]
        return float(masses @ np.append(0, np.cumsum(masses))[self.below])


def cumulative_weight(x: Array, weights: Array) -> Array:
    """For each point, the total weight of the points at or below it."""
    return Ranking(x).ranks(weights, 0.0)


def mid_ranks(x: Array, weights: Array | None = None) -> Array:
    """Ranks from 1. Tied points share their mean rank, and a weight counts as that many ties."""
    return Ranking(x).ranks(weights)


def dominated_weight(u: Array, v: Array, weights: Array | None = None) -> Array:
    """For each point, the total weight of the points with u_k ≤ u and v_k ≤ v."""
    first = Ranking(u)
    keys, masses = Ranking(v).keys[first.order], None if weights is None else weights[first.order]
    return first.by_row(sweep(keys, masses, first.reach, keys + 1))


def _most(first: Ranking, second: Ranking, weights: Array | None) -> float:
    """The geometric mean of the untied pairs: exact if they are as many, so that τ can be 1."""
    a, b = first.untied_pairs(weights), second.untied_pairs(weights)
    return a * math.sqrt(b / a) if a else 0.0


def concordance(first: Ranking, second: Ranking, weights: Array) -> tuple[Array, float]:
    """For each point Σ_k w_k sign(u − u_k) sign(v − v_k); and τ-b's bound on their weighted sum."""
    keys, masses = second.keys[first.order], weights[first.order]
    earlier = sweep(keys, masses, first.below, keys, signed=True)
    keys, above = keys[::-1].copy(), len(keys) - first.reach[::-1]
    later = sweep(keys, masses[::-1], above, keys, signed=True)[::-1]
    return first.by_row(earlier - later), 2 * _most(first, second, weights)


def kendall_tau(first: Ranking, second: Ranking, weights: Array | None = None) -> float:
    """Kendall's τ-b; NaN if a coordinate is constant."""
    weights = None if weights is None or not np.ptp(weights) else weights / weights.max()
    keys, masses = second.keys[first.order], None if weights is None else weights[first.order]
    signs = sweep(keys, masses, first.below, keys, signed=True)
    total = float(signs.sum(dtype=np.int64) if masses is None else masses @ signs)
    most = _most(first, second, weights)
    return min(max(total / most, -1.0), 1.0) if most else math.nan


class Repairings:
    """Rank statistics of many samples that pair the same two sets of values, given in order."""

    def __init__(self, first: Array, second: Array) -> None:
        sides = Ranking(first), Ranking(second)
        self._keys, self._seen, self._most = sides[0].keys, sides[1].reach, _most(*sides, None)
        pairs = math.comb(len(first), 2)
        self._offset = 3 * pairs - sum(side.untied_pairs(None) for side in sides)

    def __call__(self, partners: Indices) -> tuple[Array, Array]:
        """`dominated_weight` and `kendall_tau` of each (first[row], second), without weights."""
        counts, both = sweep_pairings(self._keys, self._seen, partners)
        signs = 2 * (counts.sum(axis=1) - counts.shape[1]) - both - self._offset
        return counts, signs / self._most
