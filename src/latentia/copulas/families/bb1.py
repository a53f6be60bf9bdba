"""The generator (t^(−a) − 1)^b: BB1, and the two curves through it that are A12 and A14."""

from typing import Any

import numpy as np

from latentia._numerics.special import log1p_exp, log_expm1
from latentia._numerics.unit import Unit, from_log
from latentia.copulas.archimedean import Archimedean
from latentia.copulas.base import Extra
from latentia.params import Axis


class PowerClayton(Archimedean):
    """The generator is divided by a^b, which keeps the limit a → 0 free of cancellation."""

    @property
    def _powers(self) -> tuple[float, float]:
        """a and b."""
        raise NotImplementedError

    def _generator(self, t: Unit) -> tuple[Any, Any]:
        a, b = self._powers
        inner = log_expm1(-a * t.log_p) - np.log(a)
        return b * inner, np.log(b) + (b - 1) * inner - (a + 1) * t.log_p

    def _inverse(self, s: Any) -> Unit:
        a, b = self._powers
        return from_log(-log1p_exp(s / b + np.log(a)) / a)

    def _inverse_slopes(self, s: Any) -> tuple[Any, Any]:
        a, b = self._powers
        depth = log1p_exp(s * (1 / b) + np.log(a))
        log_slope = (1 / b - 1) * s - (1 + 1 / a) * depth - np.log(b)
        return log_slope, 1 - 1 / b - (1 + 1 / a) / b * np.expm1(-depth)

    def _tau(self) -> float:
        a, b = self._powers
        return (a + 2 * (1 - 1 / b)) / (a + 2)

    def tail_dependence(self) -> tuple[float, float]:
        a, b = self._powers
        return 2 ** (-1 / (a * b)), 2 - 2 ** (1 / b)


class CopulaBB1(PowerClayton):
    name = "BB1"
    # θ stops where τ can still tell it from 0, so that every fit satisfies the strict constraint.
    axes = {"theta": Axis(1e-10, 19998, "asinh"), "delta": Axis(1, 10, "log")}
    extras = {"delta": Extra(1.5, 1, loose=1)}
    constraint = "delta < 1/(1 − |tau|)"
    delta: float

    @property
    def _powers(self) -> tuple[float, float]:
        return self.theta, self.delta

    @classmethod
    def _admits(cls, tau: float, extras: dict[str, float]) -> bool:
        return extras["delta"] == 1 or tau > 1 - 1 / extras["delta"]

    @classmethod
    def _start(cls, tau: float) -> dict[str, float]:
        return {"delta": min((1 - tau) ** -0.4, 8)}

    def _invert_tau(self, tau: float) -> float:
        return max(2 * (tau - (1 - 1 / self.delta)) / (1 - tau), 1e-20)


class CopulaA12(PowerClayton):
    name = "A12"
    stackable = True
    tau_range = (1 / 3, 1.0)
    axes = {"theta": Axis(1, 1e4, "log")}

    @property
    def _powers(self) -> tuple[float, float]:
        return 1.0, self.theta

    def _invert_tau(self, tau: float) -> float:
        return max(2 / (3 - 3 * tau), 1.0)


class CopulaA14(PowerClayton):
    name = "A14"
    stackable = True
    tau_range = (1 / 3, 1.0)
    axes = {"theta": Axis(1, 1.5e4, "log")}

    @property
    def _powers(self) -> tuple[float, float]:
        return 1 / self.theta, self.theta

    def _invert_tau(self, tau: float) -> float:
        return max(1 / (1 - tau) - 0.5, 1.0)
