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
