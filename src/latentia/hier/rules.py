"""Integration rules for functions that resemble a standard normal density."""

import functools
from typing import NamedTuple

import numpy as np
from scipy import special

from latentia._numerics import Array
from latentia._numerics.special import LOG_ROOT_2PI

_TAIL_DF = 5.0
# Points a side of the Gauss–Hermite grids, by dimension, from the coarsest level to the finest.
_SIDES = {1: (7, 15, 31, 63), 2: (5, 7, 11, 21), 3: (4, 6, 9, 15)}
FINEST = 3


class Rule(NamedTuple):
    """∫ f ≈ Σ exp(log_weights) f(nodes), exactly so for a standard normal times any cubic."""

    nodes: Array
    log_weights: Array


def _rule(nodes: Array, shares: Array) -> Rule:
    shares = shares / shares.sum()
    nodes = np.linalg.solve(np.linalg.cholesky(shares * nodes.T @ nodes), nodes.T).T
    return Rule(nodes, np.log(shares) + (nodes**2 / 2 + LOG_ROOT_2PI).sum(axis=1))


@functools.cache
def _hermite(dimension: int, side: int) -> Rule:
    points, weights = special.roots_hermitenorm(side)
    grid = np.indices([side] * dimension).reshape(dimension, side**dimension).T
    return _rule(points[grid], weights[grid].prod(axis=1))


@functools.lru_cache(maxsize=32)
def sobol(dimension: int, count: int) -> Rule:
    """At least `count` quasi-random nodes, in mirrored pairs, with the tails of a Student law."""
    from scipy.stats import qmc  # slow to import

    if not dimension:
        return _hermite(0, 1)
    power = int(np.ceil(np.log2(max(count, 8 * dimension) / 2)))
    cube = qmc.Sobol(dimension + 1, rng=count).random_base2(power) + 2.0**-31
    nodes = special.ndtri(cube[:, 1:]) * np.sqrt(_TAIL_DF / special.chdtri(_TAIL_DF, cube[:, :1]))
    nodes = np.concatenate([nodes, -nodes])
    squares = (nodes**2).sum(axis=1)
    log_shares = (_TAIL_DF + dimension) / 2 * np.log1p(squares / _TAIL_DF) - squares / 2
    return _rule(nodes, np.exp(np.maximum(log_shares - log_shares.max(), -600)))


def rule_at(dimension: int, level: int, smooth: bool = True) -> Rule:
    """Each level has two to four times the nodes of the one before."""
    if smooth and dimension in _SIDES:
        return _hermite(dimension, _SIDES[dimension][level])
    return sobol(dimension, 16 * max(dimension, 2) * 4**level)
