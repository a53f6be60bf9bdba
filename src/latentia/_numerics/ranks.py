"""Ranks, Kendall's τ and empirical distribution functions of weighted points, in n log n."""

import math

import numpy as np

from latentia._numerics import Array, Indices
from latentia._numerics.compiled import kernel


@kernel
def _levels(x: Array, order: Indices) -> Indices:
    levels, level = np.empty(len(x), np.int64), 0
    for k in range(len(x)):
        level += k > 0 and x[order[k]] != x[order[k - 1]]
        levels[order[k]] = level
    return levels


def _sorted(x: Array) -> tuple[Indices, Indices]:
    """The order of the points, and for each the number of distinct values below it."""
    x = np.ascontiguousarray(x, dtype=float)
    order = np.argsort(x)
    return order, _levels(x, order)


def cumulative_weight(x: Array, weights: Array) -> Array:
    """For each point, the total weight of the points at or below it."""
    levels = _sorted(x)[1]
    return np.cumsum(np.bincount(levels, weights))[levels]


def mid_ranks(x: Array, weights: Array | None = None) -> Array:
    """Ranks from 1. Tied points share their mean rank, and a weight counts as that many ties."""
    levels = _sorted(x)[1]
    masses = np.bincount(levels, weights)
    return (np.cumsum(masses) - (masses - np.minimum(masses, 1)) / 2)[levels]


@kernel
def _sweep(order: Indices, first: Indices, second: Indices, weights: Array) -> Array:
    """Sweep along the first coordinate, with a Fenwick tree of weights over the second."""
    n = len(order)
    tree, totals, start = np.zeros(n + 1), np.empty(n), 0
    for stop in range(1, n + 1):
        node = second[order[stop - 1]] + 1
        while node <= n:
            tree[node] += weights[order[stop - 1]]
            node += node & -node
        if stop == n or first[order[stop]] != first[order[start]]:
            for k in range(start, stop):
                node, total = second[order[k]] + 1, 0.0
                while node:
                    total += tree[node]
                    node &= node - 1
                totals[order[k]] = total
            start = stop
    return totals


def dominated_weight(u: Array, v: Array, weights: Array) -> Array:
    """For each point, the total weight of the points with u_k ≤ u and v_k ≤ v.

    To ask at other places too, add them as points of weight zero.
    """
    return _sweep(*_sorted(u), _sorted(v)[1], np.ascontiguousarray(weights, dtype=float))


def concordance(u: Array, v: Array, weights: Array) -> tuple[Array, float]:
    """For each point Σ_k w_k sign(u − u_k) sign(v − v_k); and τ-b's bound on their weighted sum."""
    (order, a), b = _sorted(u), _sorted(v)[1]
    weights = np.ascontiguousarray(weights, dtype=float)
    masses = np.bincount(a, weights), np.bincount(b, weights)
    signs = _sweep(order, a, b, weights)
    if len(masses[0]) == len(masses[1]) == len(a):  # without ties, one quadrant gives the others
        below = np.cumsum(masses[0])[a] + np.cumsum(masses[1])[b]
        signs = 4 * signs - 2 * below + weights.sum() - weights
    else:
        back, down = order[::-1].copy(), b.max() - b
        signs += _sweep(back, a, down, weights)
        signs -= _sweep(order, a, down, weights) + _sweep(back, a, b, weights)
    return signs, 2 * math.prod(math.sqrt(m[1:] @ np.cumsum(m[:-1])) for m in masses)


def kendall_tau(u: Array, v: Array, weights: Array) -> float:
    """Kendall's τ-b; NaN if a coordinate is constant."""
    weights = weights / weights.max()
    signs, most = concordance(u, v, weights)
    return min(max(float(weights @ signs) / most, -1.0), 1.0) if most else math.nan


@kernel
def _count_pairings(first: Indices, second: Indices, partners: Indices) -> tuple[Array, Array]:
    """Each point's dominated count, and each pairing's number of pairs tied in both coordinates.

    The tree has sixteen running counts in a node, so a level takes one SIMD addition and no branch.
    """
    (rows, n), four, digits = partners.shape, np.uintp(4), np.uintp(15)
    depth = 1
    while 16**depth <= n:
        depth += 1
    counts, both = np.empty((rows, n)), np.zeros(rows)
    tree, seen = np.empty((depth, n // 16 + 1, 16), np.int32), np.zeros(n, np.int64)
    for row in range(rows):
        tree[:], start = 0, 0
        for stop in range(1, n + 1):
            key = np.uintp(first[partners[row, stop - 1]])
            both[row] += seen[key]
            seen[key] += 1
            for level in range(depth):
                digit, key = np.int32(key & digits), key >> four
                for slot in range(16):
                    tree[level, key, slot] += slot > digit
            if stop == n or second[stop] != second[start]:
                for k in range(start, stop):
                    key, total = np.uintp(first[partners[row, k]]), 0
                    seen[key], key = 0, key + np.uintp(1)
                    for level in range(depth):
                        total += tree[level, key >> four, key & digits]
                        key >>= four
                    counts[row, k] = total
                start = stop
    return counts, both


class Repairings:
    """Rank statistics of many samples that pair the same two sets of values, given in order."""

    def __init__(self, first: Array, second: Array) -> None:
        self._levels = _sorted(first)[1], _sorted(second)[1]
        self._pairs = math.comb(len(first), 2)
        self._tied = [int(m @ (m - 1)) // 2 for m in map(np.bincount, self._levels)]

    def __call__(self, partners: Indices) -> tuple[Array, Array]:
        """`dominated_weight` and `kendall_tau` of each (first[row], second), without weights."""
        counts, both = _count_pairings(*self._levels, partners)
        signs = 2 * (counts.sum(axis=1) - counts.shape[1]) - both - sum(self._tied) - self._pairs
        return counts, signs / math.sqrt(math.prod(self._pairs - tied for tied in self._tied))
