"""The extreme-value limit of the Student copula, with correlation θ and `nu` degrees of freedom."""

import math
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import betainccinv, betaincinv, betaln

from latentia._numerics.compiled import when_compiled
from latentia._numerics.tabulated_laws import StudentLaw
from latentia.copulas.base import Extra
from latentia.copulas.extreme_value import TailOdds
from latentia.params import Axis


def _log_cdfs(law: StudentLaw, first: Any, second: Any) -> Any:
    """In one call, so that short arrays together are worth a table."""
    return law.cdf(np.array([first, second])).log_p


@when_compiled(_log_cdfs)
def _scalar_log_cdfs(law: StudentLaw, first: Any, second: Any) -> Any:
    return law.cdf(first).log_p, law.cdf(second).log_p


class CopulaTEV(TailOdds):
    """ℓ_w = T_{ν+1}(k((w/z)^(1/ν) − θ)), with k = √((ν + 1)/(1 − θ²))."""

    name = "tEV"
    axes = {"odds": Axis(1e-20, 1e6, "asinh"), "nu": Axis(0.5, 100, "log")}
    extras = {"nu": Extra(4.0, 0.05, 1000)}
    native = ("nu", "gap", "steepness", "log_peak", "law")
    weakest_start = 0.02
    nu: float

    @cached_property
    def _halves(self) -> tuple[float, float]:
        """(1 − θ)/2 and (1 + θ)/2. λ_U is the regularised beta function of the second."""
        shape, rest = (self.nu + 1) / 2, 1 / (1 + self.odds)
        if rest < 0.5:
            return float(betaincinv(0.5, shape, rest)), float(betainccinv(shape, 0.5, rest))
        tail = self.odds * rest
        return float(betainccinv(0.5, shape, tail)), float(betaincinv(shape, 0.5, tail))

    @cached_property
    def theta(self) -> float:  # type: ignore[override]
        return self._halves[1] - self._halves[0]

    @cached_property
    def gap(self) -> float:
        return 2 * self._halves[0]

    @cached_property
    def steepness(self) -> float:
        return math.sqrt((self.nu + 1) / (4 * math.prod(self._halves)))

    @cached_property
    def log_peak(self) -> float:
        """ln(k/ν), plus the logarithm of T_{ν+1}'s density at 0."""
        scale = self.steepness / (self.nu * math.sqrt(self.nu + 1))
        return math.log(scale) - float(betaln(0.5, (self.nu + 1) / 2))

    @cached_property
    def law(self) -> StudentLaw:
        return StudentLaw(self.nu + 1)

    def _ridge(self) -> tuple[float, float]:
        return 0.0, min(self.nu, 1) / (1 + self.odds)

    def _score(self, tilt: Any) -> Any:
        return self.steepness * (np.expm1(np.minimum(tilt, 300.0)) + self.gap)

    def _log_partials(self, x: Any) -> tuple[Any, Any, Any]:
        tilt, df = x / self.nu, self.nu + 1
        score = self._score(tilt)
        # Past the cap on the score, the density falls as a pure power.
        decay = 0.5 * np.log1p(score * score / df) + np.maximum(tilt - 300.0, 0.0)
        bend = self.log_peak + tilt - (df + 1) * decay
        along_w, along_z = _log_cdfs(self.law, score, self._score(-tilt))
        return along_w, along_z, bend
