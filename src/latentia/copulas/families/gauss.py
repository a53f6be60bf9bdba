"""The Gaussian copula, with correlation θ = sin(πτ/2)."""

import math
from typing import Any

import numpy as np

from latentia._numerics import Array
from latentia._numerics.unit import Unit, from_scores
from latentia.copulas.elliptical import CORRELATION, Elliptical


class CopulaGaussian(Elliptical):
    name = "Gauss"
    axes = {"theta": CORRELATION}

    def _quantile(self, u: Unit) -> Any:
        return u.z

    def _log_beyond(self, square: Array) -> Array:
        return -0.5 * square

    def _horizon(self, square: Array) -> tuple[Any, float]:
        return 70.0, 1.0

    def _log_pdf(self, u: Unit, v: Unit) -> Any:
        surprise = v.z - self.theta * u.z
        return 0.5 * (v.z * v.z - surprise * surprise / self._residual - math.log(self._residual))

    def _h(self, v: Unit, u: Unit) -> Unit:
        return from_scores((v.z - self.theta * u.z) / np.sqrt(self._residual))

    def _inv_h(self, w: Unit, u: Unit) -> Unit:
        return from_scores(self.theta * u.z + np.sqrt(self._residual) * w.z)

    def _slopes(self, u: Unit, v: Unit, log_pdf: Array) -> list[Array]:
        surprise = v.z - self.theta * u.z
        pull = surprise / self._residual
        along_u = self.theta * pull
        return [along_u, v.z - pull, self.theta + surprise * (u.z - along_u)]

    def _power_integral(self, alpha: float) -> float:
        return self._residual ** (-alpha / 2) / math.sqrt(1 - (alpha * self.theta) ** 2)
