"""Archimedean copulas, φ(C) = φ(u) + φ(v), derived from the generator φ and its inverse ψ."""

from typing import Any

import numpy as np

from latentia._numerics.special import log1p_exp, log_add_exp, tanh_sinh, where
from latentia._numerics.unit import FLOOR, Unit, from_log
from latentia.copulas.base import CopulaVirt


class Archimedean(CopulaVirt):
    """A family writes `_generator`, `_inverse` and `_inverse_slopes`.

    All three work with s = ln φ, since φ itself overflows under strong dependence.
    """

    tau_range = (0.0, 1.0)

    def _generator(self, t: Unit) -> tuple[Any, Any]:
        """ln φ(t) and ln −φ′(t)."""
        raise NotImplementedError

    def _inverse(self, s: Any) -> Unit:
        """ψ(x) at x = eˢ."""
        raise NotImplementedError

    def _inverse_slopes(self, s: Any) -> tuple[Any, Any]:
        """ln −ψ′(x) and the elasticity −x ψ″(x)/ψ′(x), at x = eˢ."""
        raise NotImplementedError

    def _tau(self) -> float:
        p, q, weights = tanh_sinh(129)
        with np.errstate(over="ignore"):
            s, log_slope = self._generator(Unit(p, q))
        return 1 - 4 * float(weights @ np.exp(s - log_slope))

    def _cdf(self, u: Unit, v: Unit) -> Any:
        return self._inverse(log_add_exp(self._generator(u)[0], self._generator(v)[0])).p

    def _log_pdf(self, u: Unit, v: Unit) -> Any:
        (a, slope_u), (b, slope_v) = self._generator(u), self._generator(v)
        s = log_add_exp(a, b)
        log_slope, elasticity = self._inverse_slopes(s)
        return (log_slope + slope_u) + (slope_v - s) + np.log(elasticity)

    def _surprise(self, x: Any, given: Any) -> tuple[Any, Any]:
        """Here x is ln φ(v) − ln φ(u), given `_generator(u)`."""
        gap = log1p_exp(x)
        # Over a short gap the midpoint rule keeps the digits of 1 − h that a difference loses.
        short = gap < 1e-4
        log_slope, elasticity = self._inverse_slopes(given[0] + where(short, 0.5 * gap, gap))
        surprise = where(short, elasticity * gap, -(log_slope + given[1]))
        return np.maximum(surprise, FLOOR), elasticity * -np.expm1(-gap)

    def _h(self, v: Unit, u: Unit) -> Unit:
        given = self._generator(u)
        return from_log(-self._surprise(self._generator(v)[0] - given[0], given)[0])

    def _inv_h(self, w: Unit, u: Unit) -> Unit:
        given = self._generator(u)
        start = w.loglog_p - np.log(self._inverse_slopes(given[0])[1])
        return self._inverse(given[0] + self._solve(w, given, start, (-1e300, 1e300)))
