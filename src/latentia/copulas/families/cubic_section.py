"""The copula with cubic sections, uv[1 + 2θ(1 − u)(1 − v)(1 + u + v − 2uv)]."""

import math
from typing import Any

import numpy as np

from latentia._numerics.unit import Unit
from latentia.copulas.base import CopulaVirt
from latentia.params import Axis


class CopulaCubSec(CopulaVirt):
    name = "CubSec"
    stackable = True
    tau_range = (0.0, 0.165)
    axes = {"theta": Axis(0, 0.25)}

    def _tau(self) -> float:
        return 2 * self.theta / 3 - 2 * self.theta**2 / 75

    def _invert_tau(self, tau: float) -> float:
        return min(3 * tau / (1 + math.sqrt(1 - 6 * tau / 25)), 0.25)

    def _bernstein(self, u: Unit) -> tuple[Any, Any, Any]:
        """The coefficients of c(u, ·) on (1 − v)², 2v(1 − v) and v²; none is negative."""
        base, gain = 1 - 4 * self.theta, 6 * self.theta
        middle = base + gain * (u.p * u.p + u.q * u.q)
        return base + gain * u.q * (1 + u.p), middle, base + gain * u.p * (1 + u.q)

    def _log_pdf(self, u: Unit, v: Unit) -> Any:
        bottom, middle, top = self._bernstein(u)
        return np.log(v.q * (bottom * v.q + 2 * middle * v.p) + top * v.p * v.p)

    def _cdf(self, u: Unit, v: Unit) -> Any:
        return u.p * v.p * (1 + 2 * self.theta * u.q * v.q * (1 + u.p * v.q + u.q * v.p))

    def _h(self, v: Unit, u: Unit) -> Unit:
        bottom, middle, top = self._bernstein(u)
        shared = middle * v.p * v.q
        return Unit(
            v.p * (bottom * v.q + shared + v.p * v.p), v.q * (top * v.p + shared + v.q * v.q)
        )
