"""The Hüsler–Reiss copula, with ℓ_w = Φ(1/θ + (θ/2) ln(w/z)). Dependence grows with θ."""

import math
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import erfcinv, erfinv, log_ndtr

from latentia._numerics.special import LOG_ROOT_2PI
from latentia.copulas.extreme_value import TailOdds, plain
from latentia.params import Axis


class CopulaHuslerReiss(TailOdds):
    name = "HuslerReiss"
    stackable = True
    axes = {"odds": Axis(1e-20, 1 / math.erf(1e-6 / math.sqrt(2)) - 1, "asinh")}
    native = ("theta",)

    @cached_property
    def theta(self) -> float:  # type: ignore[override]
        rest = 1 / (1 + self.odds)  # 1 − λ_U
        return plain(math.sqrt(0.5) / np.where(rest < 0.5, erfinv(rest), erfcinv(self.odds * rest)))

    def _log_partials(self, x: Any) -> tuple[Any, Any, Any]:
        score = 1 / self.theta + 0.5 * self.theta * x
        bend = np.log(0.5 * self.theta) - LOG_ROOT_2PI - 0.5 * score * score
        return log_ndtr(score), log_ndtr(2 / self.theta - score), bend
