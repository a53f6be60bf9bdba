"""Evaluating a costly smooth function at many points, to rounding error, from a few."""

from collections.abc import Callable

import numpy as np

from latentia._numerics import Array
from latentia._numerics.compiled import kernel

_TERMS = 10
_NODES = np.cos(np.pi * (np.arange(_TERMS) + 0.5) / _TERMS)
_TO_CHEBYSHEV = np.linalg.inv(np.polynomial.chebyshev.chebvander(_NODES, _TERMS - 1)).T
_TO_POWERS = np.array(
    [np.pad(np.polynomial.chebyshev.cheb2poly(row), (0, _TERMS))[:_TERMS] for row in np.eye(_TERMS)]
)
# On the last two Chebyshev terms. The error itself is the next term, about a thousand times smaller.
_TOLERANCE = 3e-10


def tabulated(function: Callable[[Array], Array], x: Array, width: float) -> Array:
    """`function(x)`, through polynomials on panels of the given width when that is cheaper.

    Points in a panel that the polynomial does not resolve are computed directly.
    """
    x = np.asarray(x, dtype=float)
    if x.size < 256:
        return function(x)
    first = np.floor(x.min() / width)
    n_panels = np.floor(x.max() / width) - first + 1
    if not n_panels * _TERMS < x.size / 2:
        return function(x)
    nodes = (first + np.arange(n_panels)[:, None] + (_NODES + 1) / 2) * width
    series = function(nodes) @ _TO_CHEBYSHEV
    series[~(np.abs(series[:, -2:]).max(axis=1) < _TOLERANCE)] = np.nan
    values = _evaluate(series @ _TO_POWERS, x.ravel(), width, first).reshape(x.shape)
    unresolved = np.isnan(values)
    if unresolved.any():
        values[unresolved] = function(x[unresolved])
    return values


@kernel
def _evaluate(powers: Array, x: Array, width: float, first: float) -> Array:
    values = np.empty(len(x))
    for n in range(len(x)):
        position = x[n] / width - first
        panel = max(0, min(int(position), len(powers) - 1))
        local = 2 * (position - panel) - 1
        value = 0.0
        for k in range(_TERMS - 1, -1, -1):
            value = value * local + powers[panel, k]
        values[n] = value
    return values
