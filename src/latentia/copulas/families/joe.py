"""Joe's copula, with generator −ln(1 − (1 − t)^θ)."""

from typing import Any

import numpy as np
from scipy.special import digamma, polygamma

from latentia._numerics.special import anywhere, log1m_exp, log1p_exp, log_expm1, where
from latentia._numerics.unit import Unit, from_log
from latentia.copulas.base import CopulaVirt
from latentia.params import Axis


def joe_tau(theta: float) -> float:
    if theta == 1:
        return 0.0
    shift = 2 / theta - 1
    if abs(shift) < 1e-4:  # the quotient below is 0/0 at θ = 2
        slope = polygamma(1, 2 + shift / 2) + polygamma(3, 2) * shift**2 / 24
    else:
        slope = (digamma(2 + shift) - digamma(2)) / shift
    return float(1 - 2 / theta * slope)


class JoeForm(CopulaVirt):
    """Joe's formulas in a = θ ln(1 − u) and b = θ ln(1 − v). BB8 has them with other a and b."""

    tau_range = (0.0, 1.0)

    def _log_sum(self, a: Any, b: Any) -> Any:
        """ln(eᵃ + eᵇ − eᵃeᵇ)."""
        low, high = np.minimum(a, b), np.maximum(a, b)
        return high + np.log1p(-np.exp(low - high) * np.expm1(high))

    def _precise_log_sum(self, a: Any, b: Any) -> Any:
        """The same, with relative precision near zero."""
        product = np.expm1(a) * np.expm1(b)
        return where(product < 0.5, np.log1p(-product), self._log_sum(a, b))

    def _bend(self, a: Any, b: Any) -> Any:
        """The part of ln c that does not split between u and v."""
        log_sum = self._log_sum(a, b)
        return (1 / self.theta - 2) * log_sum + np.log(self.theta - 1 + np.exp(log_sum))

    def _h_of_powers(self, b: Any, a: Any) -> Unit:
        return from_log(log1m_exp(b) - (1 - 1 / self.theta) * log1p_exp(b + log_expm1(-a)))

    def _inverse_logit(self, w: Unit, a: Any) -> Any:
        """t = logit eᵇ at h = w. There −ln h is a convex mixture of ln(1 + eᵗ) and its shift."""
        share, target = 1 / self.theta, -w.log_p
        t = np.minimum(log_expm1(target), a + log_expm1(target / (1 - share)))
        for _ in range(50):
            first, second = log1p_exp(t), log1p_exp(t - a)
            slope = share * np.exp(t - first) + (1 - share) * np.exp(t - a - second)
            step = (share * first + (1 - share) * second - target) / slope
            t = t - step
            if not anywhere(step > 1e-7):
                break
        return t


class CopulaJoe(JoeForm):
    name = "Joe"
    stackable = True
    axes = {"theta": Axis(1, 2e4, "log")}

    def _tau(self) -> float:
        return joe_tau(self.theta)

    def _log_pdf(self, u: Unit, v: Unit) -> Any:
        a, b = self.theta * u.log_q, self.theta * v.log_q
        return (1 - 1 / self.theta) * (a + b) + self._bend(a, b)

    def _cdf(self, u: Unit, v: Unit) -> Any:
        log_sum = self._precise_log_sum(self.theta * u.log_q, self.theta * v.log_q)
        return -np.expm1(log_sum / self.theta)

    def _h(self, v: Unit, u: Unit) -> Unit:
        return self._h_of_powers(self.theta * v.log_q, self.theta * u.log_q)

    def _inv_h(self, w: Unit, u: Unit) -> Unit:
        t = self._inverse_logit(w, self.theta * u.log_q)
        return from_log(-log1p_exp(-t) / self.theta).flipped

    def tail_dependence(self) -> tuple[float, float]:
        return 0.0, 2 - 2 ** (1 / self.theta)
