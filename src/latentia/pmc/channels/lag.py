"""How a row's normal scores follow those of the row before."""

import math
from functools import cached_property
from typing import Any, Self

import numpy as np

from latentia._numerics import Array
from latentia.margins.joined import matrix_power

_REACH = 8.0  # of the free coordinates


def _by_singular_values(function: Any, matrices: Array) -> Array:
    left, values, right = np.linalg.svd(matrices)
    return left * function(values)[..., None, :] @ right


def lag_matrices(x: Array) -> Array:
    """The matrices at these (…, d²) coordinates: tanh, applied to singular values."""
    d = math.isqrt(x.shape[-1])
    squares = x.reshape(*x.shape[:-1], d, d)
    return _by_singular_values(lambda values: np.tanh(np.minimum(values, 1.5 * _REACH)), squares)


def dynamics(before: Array, after: Array, lag: Array) -> tuple[Array, Array]:
    """F and Q in z′ = F z + N(0, Q), between rows of these correlations."""
    root = matrix_power(after, 0.5)
    carried = root @ lag
    return carried @ matrix_power(before, -0.5), after - carried @ carried.swapaxes(-1, -2)


class Lag:
    """It stands where a chain of one channel has a copula.

    With w = R^(−1/2) z the whitened scores, w′ = `matrix` w + noise. Singular values under 1 leave
    room for the noise that keeps each row's law the margin itself.
    """

    name = "VAR"
    tau_range = (-1.0, 1.0)
    extras: dict[str, Any] = {}

    def __init__(self, matrix: Array) -> None:
        self.matrix, self.n_params = matrix, matrix.size

    @cached_property
    def tau_k(self) -> float:
        """Kendall's τ along the most persistent combination of the channels."""
        largest = float(np.linalg.norm(self.matrix, 2))
        return math.copysign(2 / math.pi * math.asin(min(largest, 1)), self.matrix.trace())

    def near(self, tau: float) -> Self:
        return type(self)(math.sin(math.pi / 2 * tau) * np.eye(len(self.matrix)))

    @property
    def free(self) -> Array:
        limit = math.tanh(_REACH)
        return _by_singular_values(lambda s: np.arctanh(np.minimum(s, limit)), self.matrix).ravel()

    @classmethod
    def with_free(cls, x: Array) -> Self:
        return cls(lag_matrices(x))

    def box(self) -> Array:
        return np.outer([-1, 1], np.full(self.n_params, _REACH))

    @classmethod
    def fitted(cls, before: Array, after: Array, weights: Array) -> Self:
        """From (T, d) whitened scores of successive rows; a missing one counts for nothing."""
        both = np.hstack([before, after])
        weights, both, d = (
            weights * ~np.isnan(both).any(axis=1),
            np.nan_to_num(both),
            after.shape[1],
        )
        moments = (both.T * weights) @ both + 0.01 * np.eye(2 * d)
        first, second = matrix_power(moments[:d, :d], -0.5), matrix_power(moments[d:, d:], -0.5)
        return cls(second @ moments[d:, :d] @ first)

    def __repr__(self) -> str:
        return f"Lag({self.matrix.round(4).tolist()})"
