"""BB6, with generator (−ln(1 − (1 − t)^θ))^δ: Joe's at δ = 1, and Gumbel's at θ = 1."""

import math
from typing import Any

import numpy as np

from latentia._numerics.special import LINEAR, log1m_exp
from latentia._numerics.unit import Unit, from_log
from latentia.copulas.archimedean import Archimedean
from latentia.copulas.base import Extra
from latentia.copulas.families.joe import joe_tau
from latentia.copulas.points import EPS
from latentia.params import Axis


class CopulaBB6(Archimedean):
    name = "BB6"
    axes = {"theta": Axis(1, 2e4, "log"), "delta6": Axis(1, 10, "log")}
    extras = {"delta6": Extra(1.0, 1, loose=1)}
    constraint = "delta6 ≤ 1/(1 − |tau|)"
    delta6: float

    @classmethod
    def _admits(cls, tau: float, extras: dict[str, float]) -> bool:
        return tau >= 1 - 1 / extras["delta6"] - 2 * EPS  # equality, however it was rounded

    @classmethod
    def _start(cls, tau: float) -> dict[str, float]:
        return {"delta6": min((1 - tau) ** -0.6, 8)}

    def _tau(self) -> float:
        return 1 - (1 - joe_tau(self.theta)) / self.delta6

    def _generator(self, t: Unit) -> tuple[Any, Any]:
        power = self.theta * t.log_q
        joe = -log1m_exp(np.maximum(power, LINEAR))
        inner = np.log(joe) + np.minimum(power - LINEAR, 0.0)
        slope = (self.delta6 - 1) * inner + (self.theta - 1) * t.log_q + joe
        return self.delta6 * inner, math.log(self.theta * self.delta6) + slope

    def _unwind(self, s: Any) -> tuple[Any, Any]:
        """Joe's generator at ψ, and θ ln(1 − ψ)."""
        inner = s / self.delta6
        joe = np.exp(np.maximum(inner, LINEAR))
        return joe, log1m_exp(-joe) + np.minimum(inner - LINEAR, 0.0)

    def _inverse(self, s: Any) -> Unit:
        return from_log(self._unwind(s)[1] / self.theta).flipped

    def _inverse_slopes(self, s: Any) -> tuple[Any, Any]:
        joe, power = self._unwind(s)
        first, second = 1 - 1 / self.theta, 1 - 1 / self.delta6
        log_slope = -(second * s + first * power + joe + math.log(self.theta * self.delta6))
        return log_slope, second + (joe + first * (joe / np.expm1(joe))) / self.delta6

    def tail_dependence(self) -> tuple[float, float]:
        return 0.0, 2 - 2 ** (1 / (self.theta * self.delta6))
