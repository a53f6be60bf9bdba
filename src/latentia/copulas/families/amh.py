"""The Ali–Mikhail–Haq copula, uv/(1 − θ(1 − u)(1 − v)), in sums of positive terms."""

import math
from typing import Any

import numpy as np

from latentia._numerics.special import positive_root
from latentia._numerics.unit import Unit
from latentia.copulas.base import CopulaVirt, in_ratio
from latentia.params import Axis


class CopulaAMH(CopulaVirt):
    name = "AMH"
    stackable = True
    tau_range = ((5 - 8 * math.log(2)) / 3, 1 / 3)
    axes = {"theta": Axis(-1, 1 - 1e-12)}

    def _tau(self) -> float:
        t = self.theta
        if abs(t) < 0.1:
            return 4 / 3 * sum(t**k / (k * (k + 1) * (k + 2)) for k in range(1, 15))
        return 1 - 2 * (t + (1 - t) ** 2 * math.log1p(-t)) / (3 * t * t)

    def _damped(self, p: Any) -> Any:
        """1 − θ(1 − p)."""
        return 1 - self.theta + self.theta * p

    def _top(self, u: Unit) -> Any:
        """c(u, 1)."""
        return (1 - self.theta) * u.q + (1 + self.theta) * u.p

    def _log_pdf(self, u: Unit, v: Unit) -> Any:
        scale = self._damped(u.p + u.q * v.p)
        bottom = (1 - self.theta) * self._damped(u.p)
        return np.log((bottom * v.q + self._top(u) * v.p) / (scale * scale * scale))

    def _cdf(self, u: Unit, v: Unit) -> Any:
        return u.p * v.p / self._damped(u.p + u.q * v.p)

    def _h(self, v: Unit, u: Unit) -> Unit:
        above = v.q * (self._damped(u.p) ** 2 * v.q + self._top(u) * v.p)
        return in_ratio(v.p * self._damped(v.p), above)

    def _inv_h(self, w: Unit, u: Unit) -> Unit:
        linear = w.q * (1 - self.theta) - w.p * self._top(u)
        below, above = positive_root(w.q, linear, w.p * self._damped(u.p) ** 2)
        return in_ratio(below, above)
