"""The normal law's tails and quantiles on arrays, several times faster than SciPy's.

Each is one polynomial over its whole range. With no branch and no table, the loops run in SIMD.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.polynomial import chebyshev
from scipy import special

from latentia._numerics import Array
from latentia._numerics.compiled import kernel
from latentia._numerics.lanes import exp, inlined, log, polynomial

_FURTHEST = 37.5  # a score beyond which the tail is under 1e-307
_DEEPEST = 35.0  # −ln 4pq, where p is the machine's epsilon
_TAIL_KNEE, _QUANTILE_KNEE = 4.0, 8.0


@inlined
def _folded(x: float, knee: float, end: float) -> float:
    """From [0, end] onto [−1, 1], with most of the room for x under `knee`."""
    return (x * (1 + 2 * knee / end) - knee) / (x + knee)


def _powers(function: Callable[[Array], Array], knee: float, end: float, terms: int) -> Any:
    """The coefficients of `function` in powers of `_folded`."""
    n, odd = 4 * terms, np.arange(1, 8 * terms, 2)
    # NumPy's `chebinterpolate` makes these cosines by a recurrence, which loses a digit.
    waves = np.cos(np.pi / (2 * n) * (np.outer(range(terms), odd) % (4 * n)))
    values = function(knee * (1 + waves[1]) / (1 + 2 * knee / end - waves[1]))
    series = (waves * (values - values.mean())).mean(axis=1) * 2
    return tuple(chebyshev.cheb2poly([values.mean(), *series[1:]]).tolist())


def _mills(z: Array) -> Array:
    return special.erfcx(z / np.sqrt(2)) / 2 * (z + _TAIL_KNEE)


def _stretch(depth: Array) -> Array:
    """Φ⁻¹(p)/(p − q), from −ln 4pq (Giles 2010)."""
    lead = np.sqrt(-np.expm1(-depth))
    far = -special.ndtri(np.exp(-depth) / (2 + 2 * lead))
    return np.where(lead < 0.5, np.sqrt(2) * special.erfinv(lead), far) / lead


_MILLS = _powers(_mills, _TAIL_KNEE, _FURTHEST, 24)
_STRETCH = _powers(_stretch, _QUANTILE_KNEE, _DEEPEST, 38)


@kernel
def tails(z: Array, floor: float) -> Array:
    """Φ(z) and Φ(−z), each to full relative precision down to `floor`."""
    both = np.empty((2, len(z)))
    for n in range(len(z)):
        size = _FURTHEST if abs(z[n]) > _FURTHEST else abs(z[n])
        ratio = polynomial(_folded(size, _TAIL_KNEE, _FURTHEST), _MILLS) / (size + _TAIL_KNEE)
        tail = exp(-0.5 * size * size) * ratio
        tail = floor if tail < floor else tail
        both[0, n], both[1, n] = (tail, 1 - tail) if z[n] < 0 else (1 - tail, tail)
    return both


@kernel
def _quantiles(p: Array) -> Array:
    z = np.empty(len(p))
    for n in range(len(p)):  # in one loop, the two chains of dependent operations would be too long
        z[n] = _folded(-log(4 * p[n] * (1 - p[n])), _QUANTILE_KNEE, _DEEPEST)
    for n in range(len(p)):
        z[n] = (2 * p[n] - 1) * polynomial(z[n], _STRETCH)
    return z


def quantiles(p: Any) -> Any:
    """Φ⁻¹ on [ε, 1 − ε]."""
    return special.ndtri(p) if np.size(p) < 600 else _quantiles(p.ravel()).reshape(p.shape)
