"""Tawn's asymmetric copulas, with ℓ = (1 − ψ_u)w + (1 − ψ_v)z + ((ψ_u w)^θ + (ψ_v z)^θ)^(1/θ)."""

import math
from typing import Any

import numpy as np

from latentia.copulas.base import CopulaVirt, Extra
from latentia.copulas.extreme_value import ExtremeValue
from latentia.copulas.points import EPS
from latentia.params import Axis

_THETA, _WEIGHT = Axis(1, 1e6, "log"), Axis(0.01, 1)
_PSI = Extra(1.0, EPS, 1, loose=1)


class Tawn(ExtremeValue):
    exchangeable = False
    weakest_start = 0.02

    @property
    def _weights(self) -> tuple[float, float]:
        """ψ_u and ψ_v."""
        raise NotImplementedError

    @classmethod
    def _admits(cls, tau: float, extras: dict[str, float]) -> bool:
        return tau < 1 / (1 + sum(1 / psi - 1 for psi in extras.values()))

    @classmethod
    def _start(cls, tau: float) -> dict[str, float]:
        return dict.fromkeys(cls.extras, 1 - 0.2 * (1 - tau))

    def _ridge(self) -> tuple[float, float]:
        psi_u, psi_v = self._weights
        return math.log(psi_v / psi_u), 1 / self.theta

    def _diluted(self, depth: Any, psi: float) -> Any:
        """ln(1 − ψ + ψ exp(−depth))."""
        if psi == 1:
            return -depth
        return -np.log1p(-psi * np.expm1(-depth) / (1 - psi + psi * np.exp(-depth)))

    def _log_partials(self, x: Any) -> tuple[Any, Any, Any]:
        psi_u, psi_v = self._weights
        tilt, excess = self.theta * (x - self._ridge()[0]), 1 - 1 / self.theta
        shared = np.log1p(np.exp(-np.abs(tilt)))  # by ln(1 + exp(∓tilt))
        first, second = excess * (shared - np.minimum(tilt, 0.0)), shared + np.maximum(tilt, 0.0)
        bend = np.log(psi_u * (self.theta - 1)) - first - second
        return self._diluted(first, psi_u), self._diluted(excess * second, psi_v), bend

    def _mirrored(self, family: type["Tawn"], **weights: float) -> CopulaVirt:
        copula = family.__new__(family)
        vars(copula).update(weights, theta=self.theta, tau_k=self.tau_k)
        return copula


class _OneWeight(Tawn):
    axes = {"theta": _THETA, "psi": _WEIGHT}
    extras = {"psi": _PSI}
    constraint = "|tau| < psi"
    psi: float


class CopulaTawn1(_OneWeight):
    name = "Tawn1"

    @property
    def _weights(self) -> tuple[float, float]:
        return 1.0, self.psi

    def transposed(self) -> CopulaVirt:
        return self._mirrored(CopulaTawn2, psi=self.psi)


class CopulaTawn2(_OneWeight):
    name = "Tawn2"

    @property
    def _weights(self) -> tuple[float, float]:
        return self.psi, 1.0

    def transposed(self) -> CopulaVirt:
        return self._mirrored(CopulaTawn1, psi=self.psi)


class CopulaTawn3(Tawn):
    name = "Tawn3"
    axes = {"theta": _THETA, "psi_u": _WEIGHT, "psi_v": _WEIGHT}
    extras = {"psi_u": _PSI, "psi_v": _PSI}
    constraint = "|tau| < 1/(1/psi_u + 1/psi_v − 1)"
    psi_u: float
    psi_v: float

    @property
    def _weights(self) -> tuple[float, float]:
        return self.psi_u, self.psi_v

    def transposed(self) -> CopulaVirt:
        return self._mirrored(CopulaTawn3, psi_u=self.psi_v, psi_v=self.psi_u)
