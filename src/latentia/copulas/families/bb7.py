"""BB7, with generator ((1 − (1 − t)^θ)^(−δ) − 1)/δ: Clayton's at θ = 1, and Joe's as δ → 0."""

import math
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import digamma, exprel, zeta

from latentia._numerics.special import LINEAR, gauss_legendre, log1m_exp, log1p_exp, log_expm1
from latentia._numerics.unit import Unit, from_log
from latentia.copulas.archimedean import Archimedean
from latentia.copulas.base import Extra
from latentia.copulas.families.joe import joe_tau
from latentia.params import Axis


class CopulaBB7(Archimedean):
    """τ is monotone in δ but not in θ, so θ is the extra."""

    name = "BB7"
    # δ stops where τ can still tell it from 0, so that every fit satisfies the strict constraint.
    axes = {"delta7": Axis(1e-9, 1e12, "asinh"), "theta7": Axis(1, 10, "log")}
    extras = {"theta7": Extra(1.0, 1, loose=1)}
    constraint = "|tau| above that of Joe's copula at theta7"
    delta7: float
    theta7: float

    @cached_property
    def theta(self) -> float:  # type: ignore[override]
        return self.theta7

    @classmethod
    def _admits(cls, tau: float, extras: dict[str, float]) -> bool:
        return extras["theta7"] == 1 or tau > joe_tau(extras["theta7"])

    @classmethod
    def _start(cls, tau: float) -> dict[str, float]:
        return {"theta7": 1 + tau + tau * tau}

    def _tau(self) -> float:
        # The beta function's form is 0/0 at θ = 2 and at δ = 0. The mean of the trigamma function
        # at 2 + x + y, over x up to 2/θ − 1 and y up to δ, is not.
        (nodes, weights), shift, delta = gauss_legendre(12), 2 / self.theta7 - 1, self.delta7
        x = 2 + shift * nodes
        if delta < 0.1:
            mean = weights @ zeta(2, x[:, None] + delta * nodes) @ weights
        else:
            mean = weights @ (digamma(x + delta) - digamma(x)) / delta
        return float(1 - 2 / self.theta7 * mean * exprel(-mean * shift * delta))

    def _invert_tau(self, tau: float) -> float:
        return max(2 * tau / (1 - tau), 1e-20) if self.theta7 == 1 else super()._invert_tau(tau)

    def _generator(self, t: Unit) -> tuple[Any, Any]:
        theta, delta, power = self.theta7, self.delta7, self.theta7 * t.log_q
        joe = -log1m_exp(np.maximum(power, LINEAR))
        s = log_expm1(delta * joe) - math.log(delta) + np.minimum(power - LINEAR, 0.0)
        return s, math.log(theta) + (theta - 1) * t.log_q + (delta + 1) * joe

    def _unwind(self, s: Any) -> tuple[Any, Any]:
        """Joe's generator at ψ, and θ ln(1 − ψ)."""
        joe = log1p_exp(np.maximum(s, LINEAR) + math.log(self.delta7)) / self.delta7
        return joe, log1m_exp(-joe) + np.minimum(s - LINEAR, 0.0)

    def _inverse(self, s: Any) -> Unit:
        return from_log(self._unwind(s)[1] / self.theta7).flipped

    def _inverse_slopes(self, s: Any) -> tuple[Any, Any]:
        (joe, power), delta, excess = self._unwind(s), self.delta7, 1 - 1 / self.theta7
        log_slope = -(excess * power + (delta + 1) * joe + math.log(self.theta7))
        return log_slope, np.expm1(-delta * joe) / -delta * (delta + 1 + excess / np.expm1(joe))

    def tail_dependence(self) -> tuple[float, float]:
        return 2 ** (-1 / self.delta7), 2 - 2 ** (1 / self.theta7)
