"""The Gaussian copula, with correlation θ = sin(πτ/2)."""

import math
from typing import Any

import numpy as np

from latentia._numerics import Array
from latentia._numerics.unit import Unit, from_scores
from latentia.copulas.base import EPS, CopulaVirt
from latentia.params import Axis

CORRELATION = Axis(-math.sin(0.4999 * math.pi), math.sin(0.4999 * math.pi), "atanh")


class Elliptical(CopulaVirt):
    tau_range = (-1.0, 1.0)

    def _tau(self) -> float:
        return 2 / math.pi * math.asin(self.theta)

    def _invert_tau(self, tau: float) -> float:
        return min(max(math.sin(math.pi / 2 * tau), EPS - 1), 1 - EPS)

    @property
    def _residual(self) -> float:
        """1 − θ²."""
        return (1 - self.theta) * (1 + self.theta)


class CopulaGaussian(Elliptical):
    name = "Gauss"
    axes = {"theta": CORRELATION}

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
