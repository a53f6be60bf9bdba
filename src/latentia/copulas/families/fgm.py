"""The Farlie–Gumbel–Morgenstern copula, uv[1 + θ(1 − u)(1 − v)]."""

from typing import Any

import numpy as np

from latentia._numerics.special import positive_root
from latentia._numerics.unit import Unit
from latentia.copulas.base import CopulaVirt, in_ratio
from latentia.params import Axis


class CopulaFGM(CopulaVirt):
    name = "FGM"
    stackable = True
    tau_range = (-2 / 9, 2 / 9)
    axes = {"theta": Axis(-1, 1)}

    def _tau(self) -> float:
        return 2 * self.theta / 9

    def _invert_tau(self, tau: float) -> float:
        return self.axes["theta"].clip(4.5 * tau)

    def _ends(self, u: Unit) -> tuple[Any, Any]:
        """c(u, 0) and c(u, 1), between which the density is linear."""
        same, opposite = 1 + self.theta, 1 - self.theta
        return same * u.q + opposite * u.p, same * u.p + opposite * u.q

    def _log_pdf(self, u: Unit, v: Unit) -> Any:
        bottom, top = self._ends(u)
        return np.log(bottom * v.q + top * v.p)

    def _cdf(self, u: Unit, v: Unit) -> Any:
        return u.p * v.p * (1 + self.theta - self.theta * (u.p + u.q * v.p))

    def _h(self, v: Unit, u: Unit) -> Unit:
        bottom, top = self._ends(u)
        return Unit(v.p * (v.p + bottom * v.q), v.q * (v.q + top * v.p))

    def _inv_h(self, w: Unit, u: Unit) -> Unit:
        bottom, top = self._ends(u)
        below, above = positive_root(w.q, w.q * bottom - w.p * top, w.p)
        return in_ratio(below, above)
