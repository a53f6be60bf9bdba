"""The weight of the points at or below given corners, for many sets of weights at once."""

from collections.abc import Callable
from functools import partial

import numpy as np

from latentia._numerics import Array, Indices
from latentia._numerics.bootstrap import GROUP
from latentia._numerics.compiled import kernel, summing_kernel
from latentia._numerics.ranks import Ranking
from latentia._numerics.registers import add_row, scratch
from latentia._numerics.sweeps import sweep

GROUP_LANES = (0,) * GROUP
_COMPARISONS = 200


@kernel
def _ascending(seen: Indices, n: int) -> Indices:
    """A counting sort's order of numbers from 0 to n."""
    starts, order = np.zeros(n + 2, np.int32), np.empty(len(seen), np.int32)
    for count in seen:
        starts[count + 1] += 1
    for count in range(n):
        starts[count + 1] += starts[count]
    for corner, count in enumerate(seen):
        order[starts[count]] = corner
        starts[count] += 1
    return order


@kernel
def _totals(
    lanes: tuple[int, ...], rows: Indices, keys: Indices, cells: Indices, weights: Array
) -> Array:
    """`sweep` with several lanes of weights, which take the SIMD: so the tree is Fenwick's."""
    n, width, entered = len(rows), len(lanes), 0
    tree, totals = np.zeros((n + 1, width)), np.empty((cells.shape[1], width))
    held = scratch(lanes, width)
    for corner in _ascending(cells[0], n):
        while entered < cells[0, corner]:
            node = keys[entered] + 1
            held[:] = 0
            add_row(lanes, held, 0, 1.0, weights, rows[entered])
            while node <= n:
                add_row(lanes, tree, node, 1.0, held, 0)
                node += node & -node
            entered += 1
        node = np.intp(cells[1, corner])
        held[:] = 0
        while node:
            add_row(lanes, held, 0, 1.0, tree, node)
            node &= node - 1
        for lane in range(width):
            totals[corner, lane] = held[lane]
    return totals


class Quadrants:
    """n points of the plane. Each of m corners costs log n."""

    def __init__(self, x: Array, y: Array) -> None:
        self._axes = Ranking(x), Ranking(y)
        self.orders = self._axes[0].order, self._axes[1].order
        self._keys = self._axes[1].keys[self.orders[0]]

    def cells(self, x: Array, y: Array) -> Indices:
        """(2, m): for each corner, how many points are at or below it in either coordinate."""
        return np.array([self._axes[0].at_or_below(x), self._axes[1].at_or_below(y)])

    def totals(self, cells: Indices, weights: Array | None = None) -> Array:
        """(m,) counts; or (m, B) totals of (n, B) weights, where B is at most `GROUP`."""
        if weights is not None and (width := weights.shape[1]) > 1:
            given = weights if width == GROUP else np.pad(weights, [(0, 0), (0, GROUP - width)])
            given = np.ascontiguousarray(given, dtype=float)
            return _totals(GROUP_LANES, self.orders[0], self._keys, cells, given)[:, :width]
        order, totals = _ascending(cells[0], len(self._keys)), np.empty(cells.shape[1])
        masses = None if weights is None else weights[self.orders[0], 0]
        totals[order] = sweep(self._keys, masses, cells[0, order], cells[1, order])
        return totals if weights is None else totals[:, None]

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
    axes = [Ranking(column) for column in points.T]
    ranks = np.transpose([axis.keys for axis in axes])
    reach = np.transpose([axis.at_or_below(at) for axis, at in zip(axes, corners.T, strict=True)])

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
