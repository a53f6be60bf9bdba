"""The stationary law of a transition matrix, and its derivative."""

import numpy as np

from latentia._numerics import Array
from latentia._numerics.compiled import kernel


@kernel
def stationary_law(transition: Array) -> Array:
    """The long-run law from a uniform start.

    Squaring the lazy chain never subtracts, so tiny probabilities keep their digits, and it is
    indifferent to cycles and to states that do not communicate.
    """
    k = len(transition)
    power, squared, law = np.empty((k, k)), np.empty((k, k)), np.zeros(k)
    for i in range(k):
        for j in range(k):
            squared[i, j] = transition[i, j] + (i == j)
    for _ in range(200):
        settled = True
        for i in range(k):
            total = 0.0
            for j in range(k):
                total += squared[i, j]
            for j in range(k):
                power[i, j], squared[i, j] = squared[i, j] / total, 0.0
                settled &= abs(power[i, j] - power[0, j]) <= 1e-14 * power[0, j]
        if settled:
            break
        for i in range(k):
            for m in range(k):
                for j in range(k):
                    squared[i, j] += power[i, m] * power[m, j]
    for i in range(k):
        for j in range(k):
            law[j] += power[i, j] / k
    return law


def stationary_slopes(transition: Array, law: Array, weights: Array) -> Array:
    """∂ Σ weights·ln law / ∂ ln transition, along changes that keep the rows' sums."""
    pull = np.divide(weights, law, out=np.zeros(len(law)), where=law > 0)
    moves = transition - np.diag(transition.diagonal())
    generator = np.diag(moves.sum(axis=1)) - moves  # I − A, without the subtraction
    potential = np.linalg.lstsq(generator, pull - weights.sum(), rcond=1e-15)[0]
    return law[:, None] * transition * (potential - (transition @ potential)[:, None])
