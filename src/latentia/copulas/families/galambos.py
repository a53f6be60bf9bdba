"""Galambos's copula, with ℓ = w + z − (w^(−θ) + z^(−θ))^(−1/θ)."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from latentia._numerics.special import LINEAR, log1m_exp, log1p_exp
from latentia.copulas.extreme_value import TailOdds, plain
from latentia.params import Axis


class CopulaGalambos(TailOdds):
    name = "Galambos"
    stackable = True
    axes = {"odds": Axis(1e-20, 1 / math.expm1(math.log(2) / 1e6), "asinh")}
    native = ("theta",)

    @cached_property
    def theta(self) -> float:  # type: ignore[override]
        return plain(math.log(2) / np.log1p(1 / self.odds))

    def _log_partial(self, tilt: Any) -> Any:
        """ln ℓ_w at θx = tilt."""
        depth = (1 + 1 / self.theta) * log1p_exp(np.maximum(tilt, LINEAR))
        return log1m_exp(-depth) + np.minimum(tilt - LINEAR, 0.0)

    def _log_partials(self, x: Any) -> tuple[Any, Any, Any]:
        tilt = self.theta * x
        bend = np.log1p(self.theta) + tilt - (2 + 1 / self.theta) * log1p_exp(tilt)
        return self._log_partial(tilt), self._log_partial(-tilt), bend
