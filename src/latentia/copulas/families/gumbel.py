"""The Gumbel–Hougaard copula, with generator (−ln t)^θ."""

from typing import Any

import numpy as np

from latentia._numerics.special import anywhere, log1p_exp, log_add_exp, log_expm1
from latentia._numerics.unit import Unit, from_log
from latentia.copulas.base import CopulaVirt
from latentia.params import Axis


class CopulaGH(CopulaVirt):
    name = "GH"
    stackable = True
    tau_range = (0.0, 1.0)
    axes = {"theta": Axis(1, 1e4, "log")}

    def _tau(self) -> float:
        return 1 - 1 / self.theta

    def _invert_tau(self, tau: float) -> float:
        return 1 / (1 - tau)

    def _loglog_cdf(self, u: Unit, v: Unit) -> Any:
        return log_add_exp(self.theta * u.loglog_p, self.theta * v.loglog_p) / self.theta

    def _log_pdf(self, u: Unit, v: Unit) -> Any:
        log_depth, excess = self._loglog_cdf(u, v), self.theta - 1
        depth = np.exp(log_depth)
        ridge = excess * (u.loglog_p + v.loglog_p - 2 * log_depth)
        return ridge + np.log1p(excess / depth) - (depth + u.log_p + v.log_p)

    def _cdf(self, u: Unit, v: Unit) -> Any:
        return np.exp(-np.exp(self._loglog_cdf(u, v)))

    def _h(self, v: Unit, u: Unit) -> Unit:
        gap = log1p_exp(self.theta * (v.loglog_p - u.loglog_p)) / self.theta  # ln(ln C / ln u)
        return from_log(u.log_p * np.expm1(gap) - (self.theta - 1) * gap)

    def _inv_h(self, w: Unit, u: Unit) -> Unit:
        # −ln h is convex in the gap, so Newton's method descends from any upper bound.
        depth, target, excess = -u.log_p, -w.log_p, self.theta - 1
        gap = np.minimum(target / (depth + excess), np.log1p(target / depth))
        for _ in range(50):
            growth = depth * np.expm1(gap)
            step = (growth + excess * gap - target) / (growth + depth + excess)
            gap = gap - step
            if not anywhere(step > 1e-8 * gap):
                break
        return from_log(-depth * np.exp(log_expm1(self.theta * gap) / self.theta))

    def tail_dependence(self) -> tuple[float, float]:
        return 0.0, 2 - 2 ** (1 / self.theta)
