"""The Student copula, with correlation θ = sin(πτ/2) and `df` degrees of freedom."""

import math
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import stdtr

from latentia._numerics import Array
from latentia._numerics.tabulated_laws import StudentLaw
from latentia._numerics.unit import Unit
from latentia.copulas.base import Extra
from latentia.copulas.elliptical import CORRELATION, Elliptical
from latentia.params import Axis


class CopulaStudent(Elliptical):
    name = "Student"
    axes = {"theta": CORRELATION, "df": Axis(2.001, 100, "reciprocal")}
    extras = {"df": Extra(4.0, math.nextafter(2, 3))}
    independent_at_zero = False
    native = ("theta", "df", "law", "step_law")
    df: float

    @cached_property
    def law(self) -> StudentLaw:
        return StudentLaw(self.df)

    @cached_property
    def step_law(self) -> StudentLaw:
        """Of y given x, once centred and scaled."""
        return StudentLaw(self.df + 1)

    def _quantile(self, u: Unit) -> Any:
        return self.law.ppf(u)

    def _log_beyond(self, square: Array) -> Array:
        return -0.5 * self.df * np.log1p(square * (1 / self.df))

    def _horizon(self, square: Array) -> tuple[Any, float]:
        growth = 35 / (self.df + 1)
        return (self.df + square) * math.expm1(2 * growth), 1 + growth

    def _log_pdf(self, u: Unit, v: Unit) -> Any:
        df, x, y = self.df, self._quantile(u), self._quantile(v)
        distance = x * x + (y - self.theta * x) ** 2 / self._residual
        constant = math.log(df / 2) + 2 * (math.lgamma(df / 2) - math.lgamma((df + 1) / 2))
        margins = (df + 1) / 2 * (np.log1p(x * x / df) + np.log1p(y * y / df))
        joint = (df + 2) / 2 * np.log1p(distance / df)
        return constant - 0.5 * math.log(self._residual) + margins - joint

    def _spread(self, x: Any) -> Any:
        """The scale of y given x."""
        return np.sqrt((self.df + x * x) * self._residual / (self.df + 1))

    def _h(self, v: Unit, u: Unit) -> Unit:
        x, y = self._quantile(u), self._quantile(v)
        return self.step_law.cdf((y - self.theta * x) / self._spread(x))

    def _inv_h(self, w: Unit, u: Unit) -> Unit:
        x = self._quantile(u)
        return self.law.cdf(self.theta * x + self._spread(x) * self.step_law.ppf(w))

    def tail_dependence(self) -> tuple[float, float]:
        reach = math.sqrt((self.df + 1) * (1 - self.theta) / (1 + self.theta))
        both = 2 * float(stdtr(self.df + 1, -reach))
        return both, both
