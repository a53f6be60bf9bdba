"""BB8, with generator −ln((1 − (1 − δt)^θ)/η), where η = 1 − (1 − δ)^θ. It is Joe's at δ = 1."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from latentia._numerics.special import log1m_exp, log1p_exp, log_add_exp, tanh_sinh
from latentia._numerics.unit import FLOOR, Unit
from latentia.copulas.base import Extra
from latentia.copulas.families.joe import JoeForm
from latentia.copulas.points import EPS
from latentia.params import Axis


class CopulaBB8(JoeForm):
    """Joe's formulas hold with a = θ ln(1 − δu), and with b the like for v, rescaled by η."""

    name = "BB8"
    axes = {"theta": Axis(1, 1e7, "log"), "delta8": Axis(0.01, 1, "log")}
    extras = {"delta8": Extra(1.0, EPS, 1)}
    native = ("theta", "delta8", "floor")
    weakest_start = 0.02
    delta8: float

    @classmethod
    def _start(cls, tau: float) -> dict[str, float]:
        return {"delta8": 0.8}

    @cached_property
    def floor(self) -> float:
        """ln(1 − η)."""
        return self.theta * math.log1p(-self.delta8) if self.delta8 < 1 else -math.inf

    def _power(self, t: Unit) -> Any:
        """θ ln(1 − δt)."""
        return -self.theta * np.log1p(self.delta8 * t.p / (1 - self.delta8 + self.delta8 * t.q))

    def _headroom(self, t: Unit) -> Any:
        """1 − (1 − η)/(1 − δt)^θ."""
        return -np.expm1(-self.theta * np.log1p(self.delta8 * t.q / (1 - self.delta8)))

    def _rescaled(self, t: Unit, power: Any) -> Any:
        """ln(1 − (1 − (1 − δt)^θ)/η)."""
        return -log1p_exp(np.log(-np.expm1(power) / self._headroom(t)) - power)

    def _tau(self) -> float:
        p, q, weights = tanh_sinh(257)
        with np.errstate(divide="ignore"):
            power, headroom = self._power(Unit(p, q)), self._headroom(Unit(p, q))
        odds = np.maximum(headroom * np.exp(power) / -np.expm1(power), FLOOR)
        ratio = np.exp(power / self.theta) * headroom * np.log1p(odds) / odds  # −θδ φ/φ′
        return 1 - 4 * float(weights @ ratio) / (self.theta * self.delta8)

    def _log_pdf(self, u: Unit, v: Unit) -> Any:
        a, power = self._power(u), self._power(v)
        ridge = math.log(self.delta8 / -math.expm1(self.floor)) + (1 - 1 / self.theta) * (a + power)
        return ridge + self._bend(a, self._rescaled(v, power))

    def _cdf(self, u: Unit, v: Unit) -> Any:
        log_sum = self._precise_log_sum(self._power(u), self._rescaled(v, self._power(v)))
        return -np.expm1(log_sum / self.theta) / self.delta8

    def _h(self, v: Unit, u: Unit) -> Unit:
        return self._h_of_powers(self._rescaled(v, self._power(v)), self._power(u))

    def _inv_h(self, w: Unit, u: Unit) -> Unit:
        t, log_eta = self._inverse_logit(w, self._power(u)), log1m_exp(self.floor)
        # (1 − δv)^θ has the odds (1 − η + eᵗ)/η.
        power = -log1p_exp(log_eta - log_add_exp(t, self.floor)) / self.theta
        rise = log1p_exp(log_eta - log1p_exp(-t) - self.floor) / self.theta
        return Unit(-np.expm1(power) / self.delta8, np.exp(power) * -np.expm1(-rise) / self.delta8)

    def tail_dependence(self) -> tuple[float, float]:
        return 0.0, 2 - 2 ** (1 / self.theta) if self.delta8 == 1 else 0.0
