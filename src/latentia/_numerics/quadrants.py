"""The weight of the points at or below given corners, for many sets of weights at once."""

from collections.abc import Callable
from functools import partial

import numpy as np

from latentia._numerics import Array, Indices
from latentia._numerics.bootstrap import GROUP
from latentia._numerics.compiled import kernel, summing_kernel
from latentia._numerics.registers import add_row, scratch

GROUP_LANES = (0,) * GROUP
_COMPARISONS = 200


@kernel
def _totals(
    lanes: tuple[int, ...], rows: Indices, slots: Indices, cells: Indices, weights: Array
) -> Array:
    """Let the points in by `rows`, at their `slots` of a Fenwick tree that has several lanes.

    The length of `lanes` is known when this is compiled, so that the lanes run in SIMD.
    """
    n, m, width = len(rows), cells.shape[1], len(lanes)
    first, following = np.full(n + 1, -1), np.empty(m, np.int64)
    for corner in range(m):  # chain together the corners that have seen the same points
        following[corner], first[cells[0, corner]] = first[cells[0, corner]], corner
    tree, totals, held = np.zeros((n + 1, width)), np.empty((m, width)), scratch(lanes, width)
    for seen in range(n + 1):
        if seen:
            node = slots[rows[seen - 1]] + 1
            held[:] = 0
            add_row(lanes, held, 0, 1.0, weights, rows[seen - 1])
            while node <= n:
                add_row(lanes, tree, node, 1.0, held, 0)
                node += node & -node
        corner = first[seen]
        while corner >= 0:
            node = cells[1, corner]
            held[:] = 0
            while node:
                add_row(lanes, held, 0, 1.0, tree, node)
                node &= node - 1
            for lane in range(width):
                totals[corner, lane] = held[lane]
            corner = following[corner]
    return totals


def places(order: Indices) -> Indices:
    """Where each row stands in `order`."""
    ranks = np.empty_like(order)
    ranks[order] = np.arange(len(order))
    return ranks


class Quadrants:
    """n points of the plane. Each of m corners costs log n."""

    def __init__(self, x: Array, y: Array) -> None:
        self.points, self.orders = (x, y), (np.argsort(x), np.argsort(y))
        self.slots = places(self.orders[1])

    def cells(self, x: Array, y: Array) -> Indices:
        """(2, m): for each corner, how many points are at or below it in either coordinate."""
        axes = zip(self.points, self.orders, (x, y), strict=True)
        return np.array([_at_or_below(values[order], at) for values, order, at in axes])

    def totals(self, cells: Indices, weights: Array | None = None) -> Array:
        """(m,) counts; or (m, B) totals of (n, B) weights, where B is at most `GROUP`."""
        given = np.ones((len(self.slots), 1)) if weights is None else weights
        width = 1 if given.shape[1] == 1 else GROUP
        if given.shape[1] < width:
            given = np.pad(given, [(0, 0), (0, width - given.shape[1])])
        given = np.ascontiguousarray(given, dtype=float)
        totals = _totals((0,) * width, self.orders[0], self.slots, cells, given)
        return totals[:, 0] if weights is None else totals[:, : weights.shape[1]]

    def margins(self, weights: Array) -> Array:
        """(2, n + 1, GROUP) totals of the first 0 to n points along either coordinate."""
        return _running(GROUP_LANES, self.orders, np.ascontiguousarray(weights, dtype=float))


@kernel
def _running(lanes: tuple[int, ...], orders: tuple[Indices, Indices], weights: Array) -> Array:
    totals, held = np.empty((2, len(weights) + 1, len(lanes))), scratch(lanes, len(lanes))
    for axis in range(2):
        held[:], totals[axis, 0], order = 0, 0, orders[axis]
        for k in range(len(order)):
            add_row(lanes, held, 0, 1.0, weights, order[k])
            for lane in range(len(lanes)):
                totals[axis, k + 1, lane] = held[lane]
    return totals


def _at_or_below(ordered: Array, at: Array) -> Indices:
    """A search in order is several times faster than one that jumps about."""
    order, counts = np.argsort(at), np.empty(len(at), np.intp)
    counts[order] = np.searchsorted(ordered, at[order], side="right")
    return counts


def orthant_totals(points: Array, corners: Array) -> Callable[[Array], Array]:
    """In d dimensions, the map from the (n, B) weights of points to (m, B) totals at corners."""
    n, d = points.shape
    if d <= 2:
        plane = Quadrants(points[:, 0], points[:, -1])
        return partial(plane.totals, plane.cells(corners[:, 0], corners[:, -1]))
    # Each axis beyond two multiplies a sweep's cost by log n, and each of its steps costs about
    # as much as `_COMPARISONS` comparisons of a point with a corner.
    if n < _COMPARISONS * n.bit_length() ** (d - 2):
        return partial(_compared, np.ascontiguousarray(points.T), np.ascontiguousarray(corners))
    orders = np.argsort(points.T)
    ranks = np.transpose([places(order) for order in orders])
    axes = zip(points.T, orders, corners.T, strict=True)
    reach = np.transpose([_at_or_below(values[order], at) for values, order, at in axes])

    def by_halves(weights: Array) -> Array:
        """A rank is below a reach if, at the first bit where they differ, the reach has the 1.

        Groups that share the higher bits are laid along an antidiagonal, where none sees another.
        """
        totals = np.zeros((len(corners), weights.shape[1]))
        for bit in range(n.bit_length()):
            low, high = ranks[:, 0] >> bit & 1 == 0, reach[:, 0] >> bit & 1 == 1
            apart = np.r_[n + 1.0, -n - 1.0, np.zeros(d - 3)]
            inner, outer = (
                rows[:, 1:] + (rows[:, :1] >> bit + 1) * apart for rows in (ranks[low], reach[high])
            )
            totals[high] += orthant_totals(inner, outer - 0.5)(weights[low])
        return totals

    return by_halves


@summing_kernel
def _compared(axes: Array, corners: Array, weights: Array) -> Array:
    totals, columns = np.zeros((len(corners), weights.shape[1])), weights.T.copy()
    inside = np.empty(axes.shape[1])
    for m in range(len(corners)):
        inside[:] = 1
        for axis in range(len(axes)):
            values, limit = axes[axis], corners[m, axis]
            for k in range(len(values)):
                inside[k] = inside[k] if values[k] <= limit else 0.0
        for lane in range(len(columns)):
            total, column = 0.0, columns[lane]
            for k in range(len(inside)):
                total += inside[k] * column[k]
            totals[m, lane] = total
    return totals
