"""Evaluating a costly smooth function at many points, to rounding error, from a few."""

from collections.abc import Callable, Hashable
from functools import cached_property
from typing import Any

import numba
import numpy as np

from latentia._numerics import Array
from latentia._numerics.compiled import formula, kernel, pointer_to, when_compiled

_TERMS = 10
_NODES = np.cos(np.pi * (np.arange(_TERMS) + 0.5) / _TERMS)
_TO_CHEBYSHEV = np.linalg.inv(np.polynomial.chebyshev.chebvander(_NODES, _TERMS - 1)).T
_TO_POWERS = np.array(
    [np.pad(np.polynomial.chebyshev.cheb2poly(row), (0, _TERMS))[:_TERMS] for row in np.eye(_TERMS)]
)
# On the last two Chebyshev terms. The error, which is the next, is some 1,000 times smaller.
_TOLERANCE = 3e-10
# A table spans at most this many panels on each side of the points' median.
_REACH = 24
_recent: dict[Hashable, tuple[int, Array]] = {}


def polynomials(function: Callable[[Array], Array], first: int, count: int, width: float) -> Array:
    """Coefficients on `count` panels from the one numbered `first`; NaN where they fall short."""
    values = function((first + np.arange(count)[:, None] + (_NODES + 1) / 2) * width)
    # Not BLAS, whose rounding of a row depends on how many there are.
    series = np.einsum("pn,nt->pt", values, _TO_CHEBYSHEV)
    series[~(np.abs(series[:, -2:]).max(axis=1) < _TOLERANCE)] = np.nan
    return np.einsum("pt,tk->pk", series, _TO_POWERS)


def tabulated(
    function: Callable[[Array], Array], x: Array, width: float, key: Hashable = None
) -> Array:
    """`function(x)`, through polynomials on panels of the given width when that is cheaper.

    Points that no polynomial resolves are computed directly. A `key` that identifies the function
    and its width lets the next blocks of a long series use the same table.
    """
    x = np.asarray(x, dtype=float)
    if x.size < 600:
        return function(x)
    flat = x.ravel()
    middle = np.sort(flat[:: len(flat) // 15])[7] / width
    if not abs(middle) < 1e9:
        return function(x)
    first = int(max(np.floor(np.fmin.reduce(flat) / width), middle - _REACH))
    last = int(min(np.floor(np.fmax.reduce(flat) / width), middle + _REACH))
    begins, powers = _recent.get(key, (0, np.empty(0)))
    if not begins <= first <= last < begins + len(powers):
        begins, powers = first - 1, polynomials(function, first - 1, last - first + 3, width)
        if len(_recent) > 64:
            _recent.clear()
        if key is not None:
            _recent[key] = begins, powers
    values = _evaluate(powers[first - begins : last + 1 - begins], flat, width, first)
    if len(unresolved := np.flatnonzero(np.isnan(values))):
        values[unresolved] = function(flat[unresolved])
    return values.reshape(x.shape)


@formula
def polynomial_at(powers: Array, position: float) -> float:
    """The value at a position within the table, counted in panels."""
    panel = np.uintp(position)
    local, value = 2 * (position - panel) - 1, 0.0
    for k in range(_TERMS - 1, -1, -1):
        value = value * local + powers[panel, k]
    return value


@kernel
def _evaluate(powers: Array, x: Array, width: float, first: int) -> Array:
    values = np.empty(len(x))
    for n in range(len(x)):
        position = x[n] * (1 / width) - first
        values[n] = polynomial_at(powers, position) if 0 <= position < len(powers) else np.nan
    return values


class Tabulated:
    """A costly function with one parameter, which a subclass writes as the formula `direct`.

    Arrays get a table that spans them. Compiled code reads a fixed one, which begins at the panel
    numbered `first`.
    """

    native: tuple[str, ...] = ("parameter", "width", "first", "address")

    def __init__(self, parameter: float, width: float = 0.25, first: int = 0) -> None:
        self.parameter, self.width, self.first = parameter, width, first

    def direct(self, x: Any) -> Any:
        raise NotImplementedError

    def at(self, x: Any) -> Any:
        return _look_up(self, x)

    @cached_property
    def _powers(self) -> Array:
        return np.ascontiguousarray(polynomials(self.direct, self.first, 2 * _REACH, self.width))

    @property
    def address(self) -> int:
        return self._powers.ctypes.data


def _look_up(function: Tabulated, x: Any) -> Any:
    key = function.direct.__qualname__, *(getattr(function, name) for name in function.native[:-1])
    return tabulated(function.direct, x, function.width, key)


@when_compiled(_look_up)
def _look_up_scalar(function: Tabulated, x: Any) -> Any:
    powers = numba.carray(pointer_to(np.intp(function.address)), (2 * _REACH, _TERMS))
    position = x / function.width - function.first
    value = polynomial_at(powers, position) if 0 <= position < 2 * _REACH else np.nan
    return function.direct(x) if np.isnan(value) else value
