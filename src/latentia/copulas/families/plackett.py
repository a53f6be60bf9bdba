"""Plackett's copula, whose odds ratio is θ at every cut of the square."""

import math
from typing import Any

import numpy as np

from latentia._numerics.special import positive_root, tanh_sinh, where
from latentia._numerics.unit import Unit, from_tail
from latentia.copulas.base import CopulaVirt, in_ratio
from latentia.params import Axis


class CopulaPlackett(CopulaVirt):
    name = "Plackett"
    stackable = True
    tau_range = (-1.0, 1.0)
    axes = {"theta": Axis(1e-6, 1e6, "log")}

    def _tau(self) -> float:
        """1 − 4∬ ∂C/∂u ∂C/∂v: in closed form along the diagonal, by quadrature in d = u − v."""
        if self.theta == 1:
            return 0.0
        theta, (d, length, weights) = max(self.theta, 1 / self.theta), tanh_sinh(129)
        scale = theta * (1 + (theta - 1) * d * d)
        square = (theta - 1) * length * length / scale
        x = np.sqrt(square)
        series = 1 / 3 + square * (1 / 5 + square * (1 / 7 + square * (1 / 9 + square / 11)))
        rest = np.where(x < 0.05, series, (np.arctanh(x) / x - 1) / square)
        inner = length / scale * ((theta * d) ** 2 * (1 + square * rest) - length * length * rest)
        return math.copysign(2 * float(weights @ inner), self.theta - 1)

    def _terms(self, u: Unit, v: Unit) -> tuple[Any, Any]:
        """m and r, where h = (1 + m/r)/2."""
        lean = v.p * (u.p + self.theta * u.q) - v.q * (u.q + self.theta * u.p)
        return lean, np.sqrt(lean * lean + 4 * self.theta * v.p * v.q)

    def _log_pdf(self, u: Unit, v: Unit) -> Any:
        root = self._terms(u, v)[1]
        mixed = v.p * (u.p + self.theta * u.q) + v.q * (u.q + self.theta * u.p)
        return np.log(self.theta * mixed / (root * root * root))

    def _cdf(self, u: Unit, v: Unit) -> Any:
        total, root = u.q - v.p + self.theta * (u.p + v.p), self._terms(u, v)[1]
        beyond = (total - root) / (2 * (self.theta - 1))
        return where(total > 0, 2 * self.theta * u.p * v.p / (total + root), beyond)

    def _h(self, v: Unit, u: Unit) -> Unit:
        lean, root = self._terms(u, v)
        return from_tail(2 * self.theta * v.p * v.q / (root * (root + np.abs(lean))), lean)

    def _inv_h(self, w: Unit, u: Unit) -> Unit:
        spread = np.sqrt(w.p * w.q / self.theta)  # the equation is quadratic in √(v/(1 − v))
        below, above = positive_root(
            spread * (u.p + self.theta * u.q), w.q - w.p, spread * (u.q + self.theta * u.p)
        )
        return in_ratio(below * below, above * above)
