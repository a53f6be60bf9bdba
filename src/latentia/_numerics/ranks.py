"""Weighted empirical distribution functions, in n log n."""

import numpy as np

from latentia._numerics import Array


def cumulative_weight(x: Array, weights: Array) -> Array:
    """For each point, the total weight of the points at or below it."""
    codes = np.unique(x, return_inverse=True)[1]
    return np.cumsum(np.bincount(codes, weights))[codes]


def dominated_weight(u: Array, v: Array, weights: Array) -> Array:
    """The same in two dimensions."""
    return np.array([weights[(u <= a) & (v <= b)].sum() for a, b in zip(u, v, strict=True)])
