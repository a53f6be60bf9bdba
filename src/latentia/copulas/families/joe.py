"""Joe's copula, with generator −ln(1 − (1 − t)^θ)."""

from typing import Any

import numpy as np
from scipy.special import digamma, polygamma

from latentia._numerics.special import anywhere, log1m_exp, log1p_exp, log_expm1, where
from latentia._numerics.unit import Unit, from_log
from latentia.copulas.base import CopulaVirt
from latentia.params import Axis


def joe_tau(theta: float) -> float:
    shift = 2 / theta - 1
    if abs(shift) < 1e-4:  # the quotient below is 0/0 at θ = 2
        slope = polygamma(1, 2 + shift / 2) + polygamma(3, 2) * shift**2 / 24
    else:
        slope = (digamma(2 + shift) - digamma(2)) / shift
    return float(1 - 2 / theta * slope)


class CopulaJoe(CopulaVirt):
    name = "Joe"
    tau_range = (0.0, 1.0)
    axes = {"theta": Axis(1, 2e4, "log")}

    def _tau(self) -> float:
        return joe_tau(self.theta)

    def _log_sum(self, u: Unit, v: Unit) -> Any:
        """θ ln(1 − C)."""
        low, high = np.minimum(u.log_q, v.log_q), self.theta * np.maximum(u.log_q, v.log_q)
        return high + np.log1p(-np.exp(self.theta * low - high) * np.expm1(high))

    def _log_pdf(self, u: Unit, v: Unit) -> Any:
        log_sum, excess = self._log_sum(u, v), self.theta - 1
        ridge = excess * (u.log_q + v.log_q) + (1 / self.theta - 2) * log_sum
        return ridge + np.log(excess + np.exp(log_sum))

    def _cdf(self, u: Unit, v: Unit) -> Any:
        product = np.expm1(self.theta * u.log_q) * np.expm1(self.theta * v.log_q)
        log_sum = where(product < 0.5, np.log1p(-product), self._log_sum(u, v))
        return -np.expm1(log_sum / self.theta)

    def _h(self, v: Unit, u: Unit) -> Unit:
        log_ratio = log1p_exp(self.theta * v.log_q + log_expm1(-self.theta * u.log_q))
        return from_log(log1m_exp(self.theta * v.log_q) - (1 - 1 / self.theta) * log_ratio)

    def _inv_h(self, w: Unit, u: Unit) -> Unit:
        # With t = logit (1 − v)^θ, −ln h is a convex mixture of ln(1 + eᵗ) and a shift of it.
        share, shift, target = 1 / self.theta, self.theta * u.log_q, -w.log_p
        t = np.minimum(log_expm1(target), shift + log_expm1(target / (1 - share)))
        for _ in range(50):
            first, second = log1p_exp(t), log1p_exp(t - shift)
            slope = share * np.exp(t - first) + (1 - share) * np.exp(t - shift - second)
            step = (share * first + (1 - share) * second - target) / slope
            t = t - step
            if not anywhere(step > 1e-7):
                break
        return from_log(-share * log1p_exp(-t)).flipped

    def tail_dependence(self) -> tuple[float, float]:
        return 0.0, 2 - 2 ** (1 / self.theta)
