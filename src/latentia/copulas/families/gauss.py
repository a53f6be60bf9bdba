"""The Gaussian copula, with correlation θ = sin(πτ/2)."""

import math
from typing import Any

import numpy as np

from latentia._numerics import Array
from latentia._numerics.special import gauss_legendre
from latentia._numerics.unit import Unit, from_scores
from latentia.copulas.elliptical import CORRELATION, Elliptical


class CopulaGaussian(Elliptical):
    name = "Gauss"
    stackable = True
    axes = {"theta": CORRELATION}

    def _quantile(self, u: Unit) -> Any:
        return u.z

    def _log_beyond(self, square: Array) -> Array:
        return -0.5 * square

    def _horizon(self, square: Array) -> tuple[Any, float]:
        return 70.0, 1.0

    def _log_pdf(self, u: Unit, v: Unit) -> Any:
        surprise = v.z - self.theta * u.z
        return 0.5 * (v.z * v.z - surprise * surprise / self._residual - np.log(self._residual))

    def _coarse_cdf(self, u: Unit, v: Unit) -> Any:
        """uv + ∫ ∂C/∂θ, where ∂C/∂θ is the normal density (Plackett), on panels in atanh θ."""
        squares = np.stack([(u.z + v.z) ** 2, (u.z - v.z) ** 2], axis=-2)
        reach, (nodes, weights) = np.arctanh(self.theta), gauss_legendre(12)
        mass = u.p * v.p
        for start in range(math.ceil(np.abs(reach).max())):
            length = np.clip(np.abs(reach) - start, 0, 1)
            t = np.copysign(start + length * nodes, reach)
            exponents = (np.stack([np.exp(-2 * t), np.exp(2 * t)], axis=-1) + 1) / -8 @ squares
            shares = np.copysign(length, reach) * weights / (math.tau * np.cosh(t))
            mass += (shares[..., None, :] @ np.exp(exponents, out=exponents))[..., 0, :]
        return mass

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
