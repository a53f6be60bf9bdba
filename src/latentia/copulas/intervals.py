"""A copula's mean density over rectangles, for values that are known only as intervals.

A rectangle's probability is the integral, along its first side, of the difference of h across its
second. Unlike four corners of the CDF, that keeps its digits far from the diagonal.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from latentia._numerics import Array, Indices
from latentia._numerics.span import Span, as_span, between, ends_of
from latentia._numerics.special import LOG_ROOT_2PI, gauss_legendre
from latentia._numerics.unit import NUDGE, Unit, from_scores

if TYPE_CHECKING:
    from latentia.copulas.base import CopulaVirt

# Gauss-Legendre rules, and the most conditional sds that each resolves to about 1e-8.
_NODES = (3, 6, 12, 24, 64, 256)
_WIDTHS = (0.3, 1.5, 5, 12, 35)
_BLOCK = 20_000


def _across(copula: CopulaVirt, v: Span, u: Unit) -> Array:
    """The mean density across the intervals v, at the points u."""
    return between(copula._h(v.low, u), copula._h(v.high, u)) / v.mass


def _points(u: Unit, rows: Indices) -> Unit:
    """These rows as plain points, which they are."""
    return Unit(u.p[rows], u.q[rows]) if isinstance(u, Span) else u[rows]


def _flat(u: Unit, shape: tuple[int, ...]) -> Span:
    if len(shape) > 1:
        u = u[tuple(np.broadcast_to(axis, shape).ravel() for axis in np.indices(np.shape(u.p)))]
    return as_span(u)


class _Rectangles:
    """Rectangles, segments and points. The nodes suit `copula`, and serve its neighbours too."""

    def __init__(self, copula: CopulaVirt, u: Unit, v: Unit) -> None:
        self.shape = np.broadcast_shapes(np.shape(u.p), np.shape(v.p))
        self.u, self.v = _flat(u, self.shape), _flat(v, self.shape)
        kinds = 2 * self.u.wide + self.v.wide
        self.kinds = [(kinds == n).nonzero()[0] for n in range(4)]
        self.rules = list(self._rules(copula, self.kinds[3])) if len(self.kinds[3]) else []

    def _rules(self, copula: CopulaVirt, rows: Indices) -> Iterator[tuple[Indices, Unit, Array]]:
        low, high = self.u.low.z[rows], self.u.high.z[rows]
        low = np.maximum(low, -np.sqrt(np.minimum(high, 0) ** 2 + 42))
        width = np.minimum(high, np.sqrt(np.maximum(low, 0) ** 2 + 42)) - low
        step = math.cos(math.pi / 2 * copula.tau_k) / (1 if copula.name == "Gauss" else 2.5)
        tiers = np.searchsorted(_WIDTHS, width / step)
        for tier in np.bincount(tiers).nonzero()[0]:
            chosen, size = (tiers == tier).nonzero()[0], _NODES[tier]
            for start in range(0, len(chosen), length := _BLOCK // size):
                part, (nodes, weights) = chosen[start : start + length], gauss_legendre(size)
                squares = (z := low[part] + nodes[:, None] * width[part]) ** 2
                shares = weights[:, None] * np.exp((squares.min(axis=0) - squares) / 2)
                yield rows[part], from_scores(z), shares / shares.sum(axis=0)

    def log_density(self, copula: CopulaVirt) -> Array:
        u, v, values = self.u, self.v, np.empty(len(self.u.wide))
        points, upright, level, _ = self.kinds
        if len(points):
            values[points] = copula._log_pdf(_points(u, points), _points(v, points))
        if len(upright):
            values[upright] = np.log(_across(copula, v[upright], _points(u, upright)))
        if len(level):
            values[level] = np.log(_across(copula.transposed(), u[level], _points(v, level)))
        for rows, nodes, shares in self.rules:
            values[rows] = np.log((shares * _across(copula, v[rows], nodes)).sum(axis=0))
        return values.reshape(self.shape)


def _prepared(copula: CopulaVirt, u: Unit, v: Unit) -> Callable[[CopulaVirt], Array]:
    """`log_link` at these places, for `copula` and its neighbours. Pure cases need no sorting."""
    if not isinstance(u, Span):
        if not isinstance(v, Span):
            return lambda copula: copula._log_pdf(u, v)
        if v.wide.all():
            return lambda copula: np.log(_across(copula, v, u))
    elif not isinstance(v, Span) and u.wide.all():
        return lambda copula: np.log(_across(copula.transposed(), u, v))
    return _Rectangles(copula, u, v).log_density


def log_link(copula: CopulaVirt, u: Unit, v: Unit) -> Array:
    """ln c(u, v); where either is a `Span`, the log of the mean of c over it."""
    return _prepared(copula, u, v)(copula)


def _side_slopes(link: Any, side: Unit, log_c: Array) -> list[Array]:
    """Moving an end adds or removes a sliver, whose density differs from the mean."""
    if not isinstance(side, Span):
        return [(link(side.nudged) - log_c) / NUDGE]
    slivers = (
        (sign * np.exp(-0.5 * end.z**2 - LOG_ROOT_2PI) / side.mass, end)
        for sign, end in ((-1, side.low), (1, side.high))
    )
    return [sliver * np.expm1(link(end) - log_c) for sliver, end in slivers]


def _pure_slopes(copula: CopulaVirt, u: Unit, v: Unit, log_c: Array) -> Array:
    """`link_slopes`, where each side is all points or all intervals."""
    if not (isinstance(u, Span) or isinstance(v, Span)):
        return np.array(copula._slopes(u, v, log_c))
    link, x = _prepared(copula, u, v), copula.free
    steps = np.where(x + NUDGE > copula.box()[1], -NUDGE, NUDGE)
    slopes = _side_slopes(lambda end: log_link(copula, end, v), u, log_c)
    slopes += _side_slopes(lambda end: log_link(copula, u, end), v, log_c)
    slopes += [(link(copula.with_free(x + move)) - log_c) / move.sum() for move in np.diag(steps)]
    return np.array(slopes)


def link_slopes(copula: CopulaVirt, u: Unit, v: Unit, log_c: Array) -> Array:
    """Derivatives of `log_c`, which is `log_link` of one-dimensional u and v.

    The rows are in the normal scores of u's one or two ends, then v's, then the free parameters.
    A point among intervals has half its slope on each end.
    """
    if all(not isinstance(side, Span) or side.wide.all() for side in (u, v)):
        return _pure_slopes(copula, u, v, log_c)
    sizes, kinds = [len(ends_of(u)), len(ends_of(v))], 2 * as_span(u).wide + as_span(v).wide
    slopes = np.empty((sum(sizes) + copula.n_params, len(log_c)))
    for kind in np.bincount(kinds).nonzero()[0]:
        rows, wide = (kinds == kind).nonzero()[0], divmod(kind, 2)
        first, second = (
            side[rows] if own else _points(side, rows)
            for side, own in zip((u, v), wide, strict=True)
        )
        pure = _pure_slopes(copula, first, second, log_c[rows])
        copies = [
            n for own, size in zip(wide, sizes, strict=True) for n in ([1, 1] if own else [size])
        ]
        copies += [1] * copula.n_params
        slopes[:, rows] = np.repeat(pure / np.array(copies)[:, None], copies, axis=0)
    return slopes


def mean_h(copula: CopulaVirt, v: Unit, u: Unit) -> Unit:
    """P(V ≤ v | U ∈ u) for the points v, with its complement."""
    if not isinstance(u, Span):
        return copula._h(v, u)
    rectangles = _Rectangles(copula, u, Span(v, v))
    u, v = rectangles.u, rectangles.v.low
    h = copula._h(v, u)
    p, q = np.array(h.p), np.array(h.q)
    for rows, nodes, shares in rectangles.rules:
        h = copula._h(v[rows], nodes)
        p[rows], q[rows] = (shares * h.p).sum(axis=0), (shares * h.q).sum(axis=0)
    return Unit(p.reshape(rectangles.shape), q.reshape(rectangles.shape))
