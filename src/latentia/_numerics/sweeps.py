"""Sums over the points that come earlier along one axis and are lower along another.

The points enter a tree in which a node has sixteen running sums, one for each value of a digit of
their keys. A level then takes one SIMD addition and no branch, so waits for memory overlap.
"""

from typing import Any

import numpy as np

from latentia._numerics import Array, Indices
from latentia._numerics.compiled import kernel, subroutine
from latentia._numerics.registers import add_around, count_bits

Tree = tuple[Array, Indices]  # the nodes, and where each level's begin
Marks = tuple[Indices, Tree]  # words of 64 bits, and a tree of their counts


@kernel
def _tree(largest: int, like: Array) -> Tree:
    starts, depth = np.zeros(9, np.uintp), 0
    while not depth or largest >> 4 * depth:
        depth += 1
        starts[depth] = starts[depth - 1] + np.uintp((largest >> 4 * depth) + 1)
    return np.zeros((np.intp(starts[depth]), 16), like.dtype), starts[:depth]


@subroutine
def _enter(tree: Tree, key: Any, higher: Any, lower: Any) -> None:
    """Add `higher` to the sum of every higher key, and `lower` to that of every lower one."""
    (nodes, starts), node = tree, np.uintp(key)
    for level in range(len(starts)):
        digit, node = np.int32(node & np.uintp(15)), node >> np.uintp(4)
        add_around(nodes, np.intp(starts[level] + node), digit, higher, lower)


@subroutine
def _sum_at(tree: Tree, key: Any) -> Any:
    (nodes, starts), node, total = tree, np.uintp(key), tree[0].dtype.type(0)
    for level in range(len(starts)):
        total += nodes[starts[level] + (node >> np.uintp(4)), node & np.uintp(15)]
        node >>= np.uintp(4)
    return total


@kernel
def new_marks(largest: int) -> Marks:
    """An empty set of distinct keys: a bit for each, so that a million stay in the cache."""
    return np.zeros(largest // 64 + 1, np.int64), _tree(largest // 64, np.empty(0, np.int32))


@subroutine
def mark(marks: Marks, key: int) -> None:
    marks[0][np.uintp(key >> 6)] |= 1 << (key & 63)
    _enter(marks[1], key >> 6, np.int32(1), np.int32(0))


@subroutine
def marks_below(marks: Marks, key: int) -> int:
    word = marks[0][np.uintp(key >> 6)]
    return count_bits(word & ~(-1 << (key & 63))) + _sum_at(marks[1], key >> 6)


@kernel
def _sweep(keys: Indices, weights: Array, seen: Indices, asked: Indices, signed: bool) -> Array:
    tree, totals, entered = _tree(len(keys), weights), np.empty(len(seen), weights.dtype), 0
    for question in range(len(seen)):
        while entered < seen[question]:
            weight = weights[entered]
            _enter(tree, keys[entered], weight, weights.dtype.type(-weight if signed else 0))
            entered += 1
        totals[question] = _sum_at(tree, asked[question])
    return totals


def sweep(
    keys: Indices, weights: Array | None, seen: Indices, asked: Indices, signed: bool = False
) -> Array:
    """For each q, the weight of those of the first `seen[q]` points whose key is under `asked[q]`.

    If `signed`, that of those over it is taken off. `seen` ascends, and keys run from 0 to n.
    Without weights the points are counted, in half the memory.
    """
    keys, seen, asked = (np.ascontiguousarray(x, np.int32) for x in (keys, seen, asked))
    masses = np.ones_like(keys) if weights is None else np.ascontiguousarray(weights, float)
    return _sweep(keys, masses, seen, asked, signed)


@kernel
def sweep_pairings(keys: Indices, seen: Indices, partners: Indices) -> tuple[Array, Array]:
    """For each row of partners, the points' dominated counts, and how many pairs are identical.

    Point k has the key `keys[row[k]]`, and `seen[k]` points are at or before it.
    """
    rows, n = partners.shape
    counts, both, alike = np.empty((rows, n)), np.zeros(rows), np.zeros(n, np.int64)
    tree = _tree(n, keys)
    for row in range(rows):
        tree[0][:], start = 0, 0
        for stop in range(1, n + 1):
            key = np.uintp(keys[partners[row, stop - 1]])
            both[row] += alike[key]
            alike[key] += 1
            _enter(tree, key, np.int32(1), np.int32(0))
            if stop == seen[start]:
                for k in range(start, stop):
                    key = np.uintp(keys[partners[row, k]])
                    alike[key], counts[row, k] = 0, _sum_at(tree, key + np.uintp(1))
                start = stop
    return counts, both
