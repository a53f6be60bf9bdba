"""Clayton's copula, with generator t^(−θ) − 1."""

from typing import Any

import numpy as np

from latentia._numerics.special import anywhere, log1p_exp, log_expm1
from latentia._numerics.unit import Unit, from_log
from latentia.copulas.base import CopulaVirt
from latentia.params import Axis

# Up to this −θ ln u, terms that cancel lose no more than two digits.
_MODERATE = 100.0


class CopulaClayton(CopulaVirt):
    name = "Clayton"
    stackable = True
    tau_range = (0.0, 1.0)
    # The formulas divide by θ; at 1e-20 they equal independence to rounding error.
    axes = {"theta": Axis(1e-20, 19998, "asinh")}

    def _tau(self) -> float:
        return self.theta / (self.theta + 2)

    def _invert_tau(self, tau: float) -> float:
        return max(2 * tau / (1 - tau), self.axes["theta"].low)

    def _excess(self, lead: Any, high: Any) -> Any:
        """θ ln(min(u, v)/C), from θ ln(min/max) and ln max."""
        share = np.expm1(self.theta * high)
        share *= np.exp(lead)
        return np.log1p(-share)

    def _log_pdf(self, u: Unit, v: Unit) -> Any:
        if np.shape(u.log_p) != np.shape(v.log_p):  # on a grid, one logarithm joins the two sides
            a, b = -self.theta * u.log_p, -self.theta * v.log_p
            if not (anywhere(a > _MODERATE) or anywhere(b > _MODERATE)):
                value = np.log1p(np.expm1(a) + np.expm1(b))
                value *= -(2 + 1 / self.theta)
                value += np.log1p(self.theta) + a - u.log_p
                value += b - v.log_p
                return value
        high = np.maximum(u.log_p, v.log_p)
        lead = self.theta * (np.minimum(u.log_p, v.log_p) - high)
        value = self._excess(lead, high)
        value *= -(2 + 1 / self.theta)
        value += lead
        value -= high
        value += np.log1p(self.theta)
        return value

    def _cdf(self, u: Unit, v: Unit) -> Any:
        low, high = np.minimum(u.log_p, v.log_p), np.maximum(u.log_p, v.log_p)
        return np.exp(low - self._excess(self.theta * (low - high), high) / self.theta)

    def _h(self, v: Unit, u: Unit) -> Unit:
        log_ratio = self.theta * u.log_p + log_expm1(-self.theta * v.log_p)
        return from_log(-(1 + 1 / self.theta) * log1p_exp(log_ratio))

    def _inv_h(self, w: Unit, u: Unit) -> Unit:
        log_ratio = log_expm1(-self.theta / (1 + self.theta) * w.log_p)
        return from_log(-log1p_exp(log_ratio - self.theta * u.log_p) / self.theta)

    def tail_dependence(self) -> tuple[float, float]:
        return 2 ** (-1 / self.theta), 0.0
