"""Stacks of small matrices, one for each subject, on which a LAPACK call is mostly overhead."""

import math

import numpy as np

from latentia._numerics import Array, Mask
from latentia._numerics.compiled import kernel


@kernel
def _invert(matrix: Array, inverse: Array, exchange: bool) -> float:
    """Gauss–Jordan elimination, which spoils `matrix` and returns ln |det|.

    Without the `exchange` of rows, that is not finite unless a symmetric matrix is definite.
    """
    d, log_det = len(matrix), 0.0
    for i in range(d):
        for j in range(d):
            inverse[i, j] = i == j
    for k in range(d):
        best = k
        for i in range(k + 1, d if exchange else 0):
            best = i if abs(matrix[i, k]) > abs(matrix[best, k]) else best
        pivot = matrix[best, k]
        log_det += math.log(abs(pivot) if exchange else pivot)
        for j in range(d):
            matrix[best, j], matrix[k, j] = matrix[k, j], matrix[best, j] / pivot
            inverse[best, j], inverse[k, j] = inverse[k, j], inverse[best, j] / pivot
        for i in range(d):
            share = matrix[i, k]
            for j in range(d if i != k else 0):
                matrix[i, j] -= share * matrix[k, j]
                inverse[i, j] -= share * inverse[k, j]
    return log_det


@kernel
def definite_inverses(matrices: Array) -> tuple[Array, Mask]:
    """The inverses of symmetric matrices, and whether each is safely positive definite."""
    n, d, _ = matrices.shape
    inverses, definite, work = np.empty((n, d, d)), np.empty(n, np.bool_), np.empty((d, d))
    for s in range(n):
        for i in range(d):
            for j in range(d):
                work[i, j] = matrices[s, max(i, j), min(i, j)]
        definite[s] = math.isfinite(_invert(work, inverses[s], False))
        for i in range(d):
            definite[s] &= inverses[s, i, i] * matrices[s, i, i] < 1e8
    return inverses, definite


@kernel
def moved(
    shift: Array, growth: Array, slope: Array, curvature: Array, excess: Array
) -> tuple[Array, Array, Array, Array]:
    """`Evidence.under` a law whose means and covariance are larger by `shift` and `growth`.

    Returns the rise in the log evidence, a, B and the gradient in Σ.
    """
    n, d = shift.shape
    rises, a, b, by_covariance = np.zeros(n), np.zeros((n, d)), -excess, np.zeros((d, d))
    spread, inverse, rest, extra = np.empty((d, d)), np.empty((d, d)), np.empty(d), np.empty(d)
    for s in range(n):
        for i in range(d):
            rest[i], extra[i] = slope[s, i], 0.0
            for j in range(d):
                rest[i] -= curvature[s, i, j] * shift[s, j]
                extra[i] += excess[s, i, j] * shift[s, j]
                spread[i, j] = i == j
                for k in range(d):
                    spread[i, j] += curvature[s, i, k] * growth[k, j]
        twice = -_invert(spread, inverse, True)
        for i in range(d):
            for j in range(d):
                a[s, i] += inverse[i, j] * rest[j]
                for k in range(d):
                    b[s, i, k] += inverse[i, j] * curvature[s, j, k]
        for i in range(d):
            twice += shift[s, i] * (slope[s, i] + rest[i] + extra[i])
            for j in range(d):
                twice += growth[i, j] * (rest[i] * a[s, j] + excess[s, i, j])
                by_covariance[i, j] += (a[s, i] * a[s, j] - b[s, i, j]) / 2
        rises[s] = twice / 2
        for i in range(d):
            a[s, i] += extra[i]
    return rises, a, b, by_covariance
