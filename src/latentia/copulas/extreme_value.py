"""Extreme-value copulas, C = exp(−ℓ(w, z)) with w = −ln u and z = −ln v."""

import math
from functools import cache
from typing import Any

import numpy as np

from latentia._numerics import Array
from latentia._numerics.special import log_add_exp
from latentia._numerics.unit import FLOOR, Unit, from_log, from_logit
from latentia.copulas.base import CopulaVirt


@cache
def _spreading(count: int, folded: bool) -> tuple[Array, Array]:
    """Nodes sinh s and their weights; `folded`, only those that an even function needs."""
    s = np.arange(0 if folded else -count, count + 1) / 12
    return np.sinh(s), np.cosh(s) / 12 * (1 + folded * (s > 0))


class ExtremeValue(CopulaVirt):
    """A family writes `_pickands`, or else `_log_partials`, which keeps more of the tails."""

    tau_range = (0.0, 1.0)
    _even = False  # whether A(t) = A(1 − t) is certain, which halves the work of τ

    def _pickands(self, t: Unit) -> tuple[Any, Any, Any]:
        """A(t) = ℓ(t, 1 − t) and its first two derivatives; t is the share of u."""
        raise NotImplementedError

    def _log_partials(self, x: Any) -> tuple[Any, Any, Any]:
        """The logarithms of ℓ_w, ℓ_z and dℓ_w/dx, at x = ln(w/z)."""
        t = from_logit(x)
        value, slope, bend = self._pickands(t)
        along_w, along_z = value + t.q * slope, value - t.p * slope
        return (
            np.log(np.maximum(along_w, FLOOR)),
            np.log(np.maximum(along_z, FLOOR)),
            np.log(bend) + t.log_p + 2 * t.log_q,
        )

    def _ridge(self) -> tuple[float, float]:
        """The x around which A bends most, and the width of that bend."""
        return 0.0, max(1 - self.tail_dependence()[1], 1e-12)

    def _tau(self) -> float:
        """∫ t(1 − t) A″/A dt, by the trapezoid rule on nodes that spread out from the ridge."""
        centre, width = self._ridge()
        nodes, weights = _spreading(int(12 * math.asinh(80 / width)), self._even)
        x = centre + width * nodes
        with np.errstate(all="ignore"):
            along_w, along_z, bend = self._log_partials(x)
        return width * float(weights @ np.exp(bend - log_add_exp(along_w, along_z - x)))

    def _cdf(self, u: Unit, v: Unit) -> Any:
        along_w, along_z, _ = self._log_partials(u.loglog_p - v.loglog_p)
        return np.exp(u.log_p * np.exp(along_w) + v.log_p * np.exp(along_z))

    def _log_pdf(self, u: Unit, v: Unit) -> Any:
        along_w, along_z, bend = self._log_partials(u.loglog_p - v.loglog_p)
        lift = u.log_p * np.expm1(along_w) + v.log_p * np.expm1(along_z)  # ln(C/uv)
        return lift + log_add_exp(along_w + along_z, bend - v.loglog_p)

    def _surprise(self, x: Any, given: Any) -> tuple[Any, Any]:
        along_w, along_z, bend = self._log_partials(given.loglog_p - x)
        share = np.exp(x + along_z)
        surprise = share - given.log_p * np.expm1(along_w) - along_w
        return np.maximum(surprise, FLOOR), share + np.exp(bend - along_w)

    def _h(self, v: Unit, u: Unit) -> Unit:
        return from_log(-self._surprise(v.loglog_p, u)[0])

    def tail_dependence(self) -> tuple[float, float]:
        with np.errstate(all="ignore"):
            along_w, along_z, _ = self._log_partials(np.float64(0))
        return 0.0, max(-math.expm1(along_w) - math.expm1(along_z), 0.0)


def plain(value: Any) -> Any:
    """A parameter as Python's float, unless it is the column of a stack."""
    return value if value.ndim else float(value)


class TailOdds(ExtremeValue):
    """Symmetric families fitted in `odds` = λ_U/(1 − λ_U).

    Their own parameter flattens the likelihood near independence, where a fit would stall.
    """

    odds: float
    _even = True

    def _bracket(self, tau: float) -> tuple[float, float]:
        # With room to spare around λ_U/(2 − λ_U) ≤ τ ≤ λ_U.
        return 0.9 * tau / (1 - tau), 2.2 * tau / (1 - tau)

    def tail_dependence(self) -> tuple[float, float]:
        return 0.0, self.odds / (1 + self.odds)
