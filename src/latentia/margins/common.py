"""The common laws, written out so that they are fast on arrays and can be compiled."""

import math
from collections.abc import Mapping
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.special import betaincinv, gamma

from latentia._numerics import Array
from latentia._numerics.special import LOG_ROOT_2PI, anywhere, log1p_exp, where
from latentia._numerics.tabulated_laws import BetaPrimeScore, GammaLaw, StudentLaw
from latentia._numerics.unit import Unit, from_log, from_logit, from_scores, from_tail
from latentia.margins.univariate import Univariate, weighted_moments
from latentia.params import Axis

COMMON_LAWS: dict[str, type[Univariate]] = {}


class _Common(Univariate):
    native: tuple[str, ...]

    def __init_subclass__(cls) -> None:
        cls.native = (*cls.shapes, "loc", "scale", *["law"] * hasattr(cls, "law"))
        if "dist_name" in vars(cls):
            COMMON_LAWS[cls.dist_name] = cls

    @classmethod
    def _guess(cls, x: Array, weights: Array, anchored: bool) -> dict[str, float]:
        return {**dict.fromkeys(cls.shapes, 6.0), "loc": 0.0, "scale": 0.8}


class Normal(_Common):
    dist_name = "norm"

    def __init__(self, loc: float = 0.0, scale: float = 1.0) -> None:
        super().__init__(loc=loc, scale=scale)

    def log_density(self, y: Any) -> Any:
        x = y - self.loc
        x *= x
        x *= -0.5 / self.scale / self.scale
        x -= LOG_ROOT_2PI + math.log(self.scale)
        return x

    def _slope(self, x: Array) -> Array:
        return -x

    def _cdf(self, x: Any) -> Unit:
        return from_scores(x)

    def _ppf(self, u: Unit) -> Any:
        return u.z

    def _moments(self) -> tuple[float, float]:
        return 0.0, 1.0

    def rvs(self, size: int, rng: np.random.Generator | int | None = None) -> Array:
        return np.random.default_rng(rng).normal(self.loc, self.scale, size)

    def fit(self, y: Array, weights: Array, floor: Any, rival: float = -math.inf) -> Self:
        mean, sd = weighted_moments(y, weights)
        return type(self)(mean, max(sd, float(floor)))

    def score_slopes(self, y: Array, log_density: Array, u: Unit, origin: Self) -> Array:
        return self._stacked(None, u.z, 1.0, 0.0, origin)


class Student(_Common):
    dist_name = "t"
    shapes = {"df": Axis(1, 1000, "reciprocal")}
    df: float

    @cached_property
    def law(self) -> StudentLaw:
        return StudentLaw(self.df)

    def _log_pdf(self, x: Any) -> Any:
        half = self.df / 2
        constant = math.lgamma(half + 0.5) - math.lgamma(half) - 0.5 * math.log(math.pi * self.df)
        return constant - (half + 0.5) * np.log1p(x * x / self.df)

    def _slope(self, x: Array) -> Array:
        return -(self.df + 1) * x / (self.df + x * x)

    def _cdf(self, x: Any) -> Unit:
        return self.law.cdf(x)

    def _ppf(self, u: Unit) -> Any:
        return self.law.ppf(u)

    def _moments(self) -> tuple[float, float]:
        return 0.0 if self.df > 1 else math.nan, self.df / (
            self.df - 2
        ) if self.df > 2 else math.inf


class Logistic(_Common):
    dist_name = "logistic"

    def _log_pdf(self, x: Any) -> Any:
        return x - 2 * log1p_exp(x)

    def _cdf(self, x: Any) -> Unit:
        return from_logit(x)

    def _ppf(self, u: Unit) -> Any:
        return np.log(u.p / u.q)

    def _moments(self) -> tuple[float, float]:
        return 0.0, math.pi**2 / 3


class Laplace(_Common):
    dist_name = "laplace"

    def _log_pdf(self, x: Any) -> Any:
        return -np.abs(x) - math.log(2.0)

    def _cdf(self, x: Any) -> Unit:
        return from_tail(0.5 * np.exp(-np.abs(x)), x)

    def _ppf(self, u: Unit) -> Any:
        return np.copysign(np.log(2 * np.minimum(u.p, u.q)), u.p - u.q)

    def _moments(self) -> tuple[float, float]:
        return 0.0, 2.0


class _Positive(_Common):
    """A law on (0, ∞), written in terms of s = ln x."""

    support = (0, math.inf)

    def _log_pdf_of_log(self, s: Any) -> Any:
        """The log-density of s."""
        raise NotImplementedError

    def _cdf_of_log(self, s: Any) -> Unit:
        raise NotImplementedError

    @classmethod
    def _shapes_for(cls, log_spread: float) -> dict[str, float]:
        """Shapes at which s has about this standard deviation."""
        return {}

    def _log_pdf(self, x: Any) -> Any:
        s = np.log(np.maximum(x, 1e-300))
        value = self._log_pdf_of_log(s) - s
        if anywhere(x <= 0):  # the density at 0 is a limit: 0, 1 or ∞
            limit = where(np.abs(value) < 1e-9, 0.0, value * np.inf)
            value = where(x < 0, -np.inf, where(x == 0, limit, value))
        return value

    def _cdf(self, x: Any) -> Unit:
        return self._cdf_of_log(np.log(np.maximum(x, 1e-300)))

    @classmethod
    def _guess(cls, x: Array, weights: Array, anchored: bool) -> dict[str, float]:
        origin = {} if anchored else {"loc": float(x.min()) - 0.5}
        mean, sd = weighted_moments(np.log(x - origin.get("loc", 0.0)), weights)
        shapes = cls._shapes_for(max(sd, 1e-3))
        return {**shapes, **origin, "scale": math.exp(mean) / float(cls(**shapes).ppf(0.5))}


class Exponential(_Positive):
    dist_name = "expon"

    def _log_pdf_of_log(self, s: Any) -> Any:
        return s - np.exp(s)

    def _cdf_of_log(self, s: Any) -> Unit:
        return from_log(-np.exp(s)).flipped

    def _ppf(self, u: Unit) -> Any:
        return -u.log_q

    def _moments(self) -> tuple[float, float]:
        return 1.0, 1.0


class LogNormal(_Positive):
    dist_name = "lognorm"
    shapes = {"s": Axis(1e-8, 25, "log")}
    s: float

    def _log_pdf_of_log(self, s: Any) -> Any:
        return -0.5 / self.s**2 * s * s - (math.log(self.s) + LOG_ROOT_2PI)

    def _slope(self, x: Array) -> Array:
        return -(np.log(x) / self.s**2 + 1) / x

    def _cdf_of_log(self, s: Any) -> Unit:
        return from_scores(s / self.s)

    def _ppf(self, u: Unit) -> Any:
        return np.exp(self.s * u.z)

    def _moments(self) -> tuple[float, float]:
        growth = math.exp(min(self.s**2, 700))
        return math.sqrt(growth), growth * math.expm1(min(self.s**2, 700))

    @classmethod
    def _shapes_for(cls, log_spread: float) -> dict[str, float]:
        return {"s": log_spread}

    @staticmethod
    def _frame(shapes: Mapping[str, float]) -> tuple[float, float]:
        return 1.0, shapes["s"]

    def fit(self, y: Array, weights: Array, floor: Any, rival: float = -math.inf) -> Self:
        if self.params.keys() != {"s", "scale"}:
            return super().fit(y, weights, floor, rival)
        mean, sd = weighted_moments(np.log(np.maximum(y, 1e-300)), weights)
        return type(self)(s=self.shapes["s"].clip(sd), scale=math.exp(mean))


class Gamma(_Positive):
    dist_name = "gamma"
    shapes = {"a": Axis(1e-3, 1e7, "log")}
    a: float

    @cached_property
    def law(self) -> GammaLaw:
        return GammaLaw(self.a)

    def _log_pdf_of_log(self, s: Any) -> Any:
        return self.a * s - np.exp(s) - math.lgamma(self.a)

    def _slope(self, x: Array) -> Array:
        return (self.a - 1) / x - 1

    def _cdf_of_log(self, s: Any) -> Unit:
        return self.law.cdf_of_log(s)

    def _ppf(self, u: Unit) -> Any:
        return self.law.ppf(u)

    def _moments(self) -> tuple[float, float]:
        return self.a, self.a

    @classmethod
    def _shapes_for(cls, log_spread: float) -> dict[str, float]:
        return {"a": max(1 / log_spread**2, 1 / log_spread)}

    @staticmethod
    def _frame(shapes: Mapping[str, float]) -> tuple[float, float]:
        return shapes["a"], math.sqrt(shapes["a"])


class InverseGamma(_Positive):
    dist_name = "invgamma"
    shapes = Gamma.shapes
    a: float

    @cached_property
    def law(self) -> GammaLaw:
        return GammaLaw(self.a)

    def _log_pdf_of_log(self, s: Any) -> Any:
        return -self.a * s - np.exp(-s) - math.lgamma(self.a)

    def _slope(self, x: Array) -> Array:
        return (1 / x - self.a - 1) / x

    def _cdf_of_log(self, s: Any) -> Unit:
        return self.law.cdf_of_log(-s).flipped

    def _ppf(self, u: Unit) -> Any:
        return 1 / self.law.ppf(u.flipped)

    def _moments(self) -> tuple[float, float]:
        mean = 1 / (self.a - 1) if self.a > 1 else math.inf
        return mean, mean * mean / (self.a - 2) if self.a > 2 else math.inf

    @classmethod
    def _shapes_for(cls, log_spread: float) -> dict[str, float]:
        return Gamma._shapes_for(log_spread)

    @staticmethod
    def _frame(shapes: Mapping[str, float]) -> tuple[float, float]:
        return 1 / shapes["a"], shapes["a"] ** -1.5


class BetaPrime(_Positive):
    dist_name = "betaprime"
    shapes = {"a": Axis(1e-2, 1e5, "log"), "b": Axis(1e-2, 1e5, "log")}
    a: float
    b: float

    @cached_property
    def law(self) -> BetaPrimeScore:
        return BetaPrimeScore(self.a, self.b)

    def _log_pdf_of_log(self, s: Any) -> Any:
        log_beta = math.lgamma(self.a) + math.lgamma(self.b) - math.lgamma(self.a + self.b)
        return self.a * s - (self.a + self.b) * np.log1p(np.exp(s)) - log_beta

    def _slope(self, x: Array) -> Array:
        return (self.a - 1) / x - (self.a + self.b) / (1 + x)

    def _cdf_of_log(self, s: Any) -> Unit:
        return from_scores(self.law.at(s))

    def _ppf(self, u: Unit) -> Any:
        lower, upper = betaincinv(self.a, self.b, u.p), betaincinv(self.b, self.a, u.q)
        return where(u.p < 0.5, lower / (1 - lower), (1 - upper) / upper)

    def _moments(self) -> tuple[float, float]:
        mean = self.a / (self.b - 1) if self.b > 1 else math.inf
        return mean, mean * (mean + 1) / (self.b - 2) if self.b > 2 else math.inf

    @classmethod
    def _shapes_for(cls, log_spread: float) -> dict[str, float]:
        return dict.fromkeys("ab", min(2 * Gamma._shapes_for(log_spread)["a"], 1e5))

    @staticmethod
    def _frame(shapes: Mapping[str, float]) -> tuple[float, float]:
        a, b = shapes["a"], shapes["b"]
        return a / b, a / b * math.sqrt(1 / a + 1 / b)


class Weibull(_Positive):
    dist_name = "weibull_min"
    shapes = {"c": Axis(0.02, 1e6, "log")}
    c: float

    def _log_pdf_of_log(self, s: Any) -> Any:
        return math.log(self.c) + self.c * s - np.exp(self.c * s)

    def _slope(self, x: Array) -> Array:
        return (self.c - 1 - self.c * x**self.c) / x

    def _cdf_of_log(self, s: Any) -> Unit:
        return from_log(-np.exp(self.c * s)).flipped

    def _ppf(self, u: Unit) -> Any:
        return np.exp(np.log(-u.log_q) / self.c)

    def _moments(self) -> tuple[float, float]:
        mean = float(gamma(1 + 1 / self.c))
        return mean, float(gamma(1 + 2 / self.c)) - mean * mean

    @classmethod
    def _shapes_for(cls, log_spread: float) -> dict[str, float]:
        return {"c": 1.0 / log_spread}

    @staticmethod
    def _frame(shapes: Mapping[str, float]) -> tuple[float, float]:
        return 1.0, 1 / shapes["c"]


class LogLogistic(_Positive):
    dist_name = "fisk"
    shapes = {"c": Axis(0.02, 1e6, "log")}
    c: float

    def _log_pdf_of_log(self, s: Any) -> Any:
        return math.log(self.c) + self.c * s - 2 * log1p_exp(self.c * s)

    def _slope(self, x: Array) -> Array:
        return -(1 + self.c * np.tanh(0.5 * self.c * np.log(x))) / x

    def _cdf_of_log(self, s: Any) -> Unit:
        return from_logit(self.c * s)

    def _ppf(self, u: Unit) -> Any:
        return np.exp(np.log(u.p / u.q) / self.c)

    def _moments(self) -> tuple[float, float]:
        first, second = (1 / np.sinc(k / self.c) if self.c > k else math.nan for k in (1, 2))
        return float(first), float(second - first * first)

    @classmethod
    def _shapes_for(cls, log_spread: float) -> dict[str, float]:
        return {"c": 1.81 / log_spread}

    @staticmethod
    def _frame(shapes: Mapping[str, float]) -> tuple[float, float]:
        return 1.0, 1 / shapes["c"]
