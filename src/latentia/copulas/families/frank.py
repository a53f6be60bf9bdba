"""Frank's copula, with generator −ln((e^(−θt) − 1)/(e^(−θ) − 1))."""

import math
from typing import Any

import numpy as np
from scipy.special import spence

from latentia._numerics.special import where
from latentia._numerics.unit import Unit
from latentia.copulas.base import CopulaVirt, in_ratio
from latentia.params import Axis


class CopulaFrank(CopulaVirt):
    """The formulas are written for θ > 0; a negative θ reflects u."""

    name = "Frank"
    stackable = True
    tau_range = (-1.0, 1.0)
    axes = {"theta": Axis(-700, 700, "asinh")}

    @property
    def _strength(self) -> Any:
        return np.maximum(abs(self.theta), 1e-20)

    def _tau(self) -> float:
        t = abs(self.theta)
        if t < 0.25:
            tau = t / 9 - t**3 / 900 + t**5 / 52920 - t**7 / 2721600 + t**9 / 131725440
        else:
            rest = -math.expm1(-t)
            tau = 1 - 4 / t + 4 / t**2 * (math.pi**2 / 6 + t * math.log(rest) - spence(rest))
        return math.copysign(tau, self.theta)

    def _terms(self, u: Unit, v: Unit) -> tuple[Any, Any]:
        """Two positive terms whose ratio is h/(1 − h)."""
        t = self._strength
        tilt = np.exp(0.5 * t * (v.p - where(self.theta < 0, u.q, u.p)))
        return -np.expm1(-t * v.p) * tilt, -np.expm1(-t * v.q) / tilt

    def _log_pdf(self, u: Unit, v: Unit) -> Any:
        below, above = self._terms(u, v)
        return np.log(-self._strength * np.expm1(-self._strength)) - 2 * np.log(below + above)

    def _cdf(self, u: Unit, v: Unit) -> Any:
        t = np.copysign(self._strength, self.theta)
        ratio = np.expm1(-t * u.p) * (np.expm1(-t * v.p) / np.expm1(-t))
        strong = np.log(sum(self._terms(u, v)) / -np.expm1(-t)) - 0.5 * t * (u.p + v.p)
        mass = -where(ratio > -0.5, np.log1p(ratio), strong) / t
        return np.minimum(mass, np.minimum(u.p, v.p))

    def _h(self, v: Unit, u: Unit) -> Unit:
        below, above = self._terms(u, v)
        return in_ratio(below, above)

    def _lower_inverse(self, w: Any, w_complement: Any, u: Any) -> Any:
        t = self._strength
        return np.log1p(-w * math.expm1(-t) / (w_complement * np.exp(-t * u) + w * np.exp(-t))) / t

    def _inv_h(self, w: Unit, u: Unit) -> Unit:
        p, q = (u.q, u.p) if self.theta < 0 else (u.p, u.q)
        return Unit(self._lower_inverse(w.p, w.q, p), self._lower_inverse(w.q, w.p, q))
