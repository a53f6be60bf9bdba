"""Integration rules for functions that resemble a standard normal density."""

import functools
from typing import NamedTuple

import numpy as np
from scipy import special

from latentia._numerics import Array
from latentia._numerics.special import LOG_ROOT_2PI

_TAIL_DF = 5.0
# Points a side of the Gauss–Hermite grids, by dimension, from the coarsest level to the finest.
_SIDES = {1: (7, 15, 31, 63, 127), 2: (5, 7, 11, 21, 41), 3: (4, 5, 8, 12, 19)}
FINEST = 4
VERSIONS = 16


class Rule(NamedTuple):
    """∫ f ≈ Σ exp(log_weights[m]) f(nodes[m]), exactly so for a standard normal times any cubic.

    Subjects take turns at the M versions of a quasi-random rule, so that its errors do not add up.
    """

    nodes: Array  # (M, K, P)
    log_weights: Array  # (M, K)


def _rule(nodes: Array, log_shares: Array) -> Rule:
    """From nodes and weights that stand for the standard normal law, made exact in two moments."""
    log_shares = log_shares - special.logsumexp(log_shares, axis=1, keepdims=True)
    shares, size = np.exp(log_shares)[..., None], nodes.shape[2]
    # Only central nodes are moved: far out, a small move would change a weight enormously.
    mobility = np.exp(-np.vecdot(nodes, nodes) / (2 * size + 4))[..., None]
    for _ in range(500):
        flaw = (shares * nodes).mT @ nodes - np.eye(size)
        if np.abs(flaw).max(initial=0) < 1e-10:
            break
        nodes = nodes - 0.8 * mobility * (nodes @ flaw)
    return Rule(nodes, log_shares + (nodes**2 / 2 + LOG_ROOT_2PI).sum(axis=2))


@functools.cache
def _hermite(dimension: int, side: int) -> Rule:
    points, weights = special.roots_hermitenorm(side)
    grid = np.indices([side] * dimension).reshape(1, dimension, side**dimension).mT
    return _rule(points[grid], np.log(weights[grid]).sum(axis=2))


@functools.lru_cache(maxsize=32)
def sobol(dimension: int, count: int, variant: int = 0) -> Rule:
    """At least `count` quasi-random nodes, in mirrored pairs, with the tails of a Student law."""
    from scipy.stats import qmc  # slow to import

    if not dimension:
        return _hermite(0, 1)
    power = int(np.ceil(np.log2(max(count, 8 * dimension) / 2)))
    seeds = np.random.default_rng([power, variant]).spawn(VERSIONS)
    cube = np.array([qmc.Sobol(dimension + 1, rng=seed).random_base2(power) for seed in seeds])
    cube += 2.0**-31
    stretch = np.sqrt(_TAIL_DF / special.chdtri(_TAIL_DF, cube[..., :1]))
    nodes = special.ndtri(cube[..., 1:]) * stretch
    squares = np.vecdot(nodes, nodes)
    half = _rule(nodes, (_TAIL_DF + dimension) / 2 * np.log1p(squares / _TAIL_DF) - squares / 2)
    return Rule(np.hstack([half.nodes, -half.nodes]), np.tile(half.log_weights - np.log(2), 2))


def rule_of(dimension: int, count: int, smooth: bool, variant: int = 0) -> Rule:
    """About `count` nodes. A smooth function of few variables gets a Gauss–Hermite grid."""
    if smooth and 0 < dimension <= 3:
        side = int(np.clip(count ** (1 / dimension), 4, 100))
        return _hermite(dimension, side + variant)
    return sobol(dimension, count, variant)


def rule_at(dimension: int, level: int, smooth: bool = True) -> Rule:
    """Each level has two to four times the nodes of the one before; past `FINEST`, as many."""
    level, variant = min(level, FINEST), int(level > FINEST)
    if smooth and dimension in _SIDES:
        return _hermite(dimension, _SIDES[dimension][level] + variant)
    return sobol(dimension, 4 * max(dimension, 2) * 4**level, variant)


def sampling_error(differences: Array) -> float:
    """The root mean square of the sum of subjects' errors, which are alike under one version."""
    return float(np.linalg.norm(np.bincount(np.arange(len(differences)) % VERSIONS, differences)))
