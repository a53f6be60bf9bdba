"""Independence: C = uv."""

from typing import Any

from latentia._numerics.unit import Unit
from latentia.copulas.base import CopulaVirt


class CopulaProduct(CopulaVirt):
    name = "Prod"
    tau_range = (0.0, 0.0)
    axes = {}
    native = ("theta",)
    theta = 0.0

    def _tau(self) -> float:
        return 0.0

    def _log_pdf(self, u: Unit, v: Unit) -> Any:
        return 0.0 * u.z * v.z

    def _cdf(self, u: Unit, v: Unit) -> Any:
        return u.p * v.p

    def _h(self, v: Unit, u: Unit) -> Unit:
        return v

    def _inv_h(self, w: Unit, u: Unit) -> Unit:
        return w
