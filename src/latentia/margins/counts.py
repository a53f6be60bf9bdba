"""Laws of whole numbers, with the names and parameters of `scipy.stats`."""

import math
from collections.abc import Callable, Mapping
from typing import Any, Self

import numpy as np
from scipy.special import betainc, expit, gammainc, gammaincc, gammaln, logit, xlog1py, xlogy

from latentia._numerics import Array
from latentia._numerics.span import Span
from latentia._numerics.unit import Unit, from_scores
from latentia.exceptions import InputError
from latentia.margins.differenced import OnAxes
from latentia.margins.univariate import checked_numbers, weighted_moments
from latentia.params import Axis

_CHANCE = Axis(1e-12, 1 - 1e-12, "logit")


def _reaches(tails: Unit, u: Unit) -> Any:
    return np.where(u.p < 0.5, tails.p >= u.p, tails.q <= u.q) | np.isnan(u.p)


def _first(up_to: Callable[[Array], Unit], u: Unit, low: Any, high: Any) -> Any:
    """The least whole number above `low` whose CDF reaches u, as that of `high` does."""
    while np.any(high - low > np.maximum(1, 1e-15 * high)):
        enough = _reaches(up_to(middle := np.floor((low + high) / 2)), u)
        low, high = np.where(enough, low, middle), np.where(enough, middle, high)
    return high


class Count(OnAxes):
    """Parameters may be arrays, one value for each row, once covariates have `shifted` them."""

    lattice, has_atoms = 1.0, True
    support = (0, math.inf)
    keys: tuple[str, ...]
    most: Any = math.inf

    def __init__(self, **params: Any) -> None:
        self.params = {key: params[key] for key in self.keys}
        vars(self).update(self.params)

    @classmethod
    def from_params(cls, params: Mapping[str, Any]) -> Self:
        law = cls(**checked_numbers(cls.dist_name, params, cls.keys, cls.keys))
        if min(law.params.values()) < 0 or law.params.get("p", 0) > 1 or not law._admissible():
            raise InputError(f"{law!r} is outside the family's domain")
        return law

    def _admissible(self) -> bool:
        return True

    def _with_params(self, params: Mapping[str, Any]) -> Self:
        return type(self)(**params)

    def shifted(self, shift: Any) -> Self:
        """The law with this added to the log of its mean, or to the logit of its chance."""
        raise NotImplementedError

    def _log_pmf(self, k: Any) -> Any:
        raise NotImplementedError

    def _tails(self, k: Any) -> tuple[Any, Any]:
        """P(Y ≤ k) and P(Y > k), for k from 0 to `most` − 1."""
        raise NotImplementedError

    def _up_to(self, k: Any) -> Unit:
        p, q = self._tails(np.clip(k, 0, self.most - 1))
        below, above = k < 0, k >= self.most
        return Unit(np.where(below | above, above, p), np.where(below | above, below, q))

    def _log_density(self, y: Any) -> Any:
        possible = (y >= 0) & (y <= self.most) & (y == np.floor(y))
        return np.where(possible, self._log_pmf(np.where(possible, y, 0)), -np.inf)

    def _uniform(self, y: Any) -> Unit:
        return Span(self._up_to(np.ceil(y) - 1), self._up_to(np.floor(y)))

    def quantile(self, u: Unit) -> Any:
        """Where many levels share each law, its tails are tabulated once, between the extremes."""
        shape, size = np.shape(self.moments[0]), np.size(u.p)
        if size > 20 * math.prod(shape) and np.isfinite(u.z).all():
            low, high = (self._searched(from_scores(z)) for z in (u.z.min(), u.z.max()))
            low, width = low - 2, np.max(high - low) + 4
            if width * math.prod(shape) < 3 * size:
                table = self._up_to(np.add.outer(np.arange(width + 1), low))
                cells = np.indices(shape, sparse=True)
                return low + _first(lambda k: table[(k.astype(int), *cells)], u, 0.0, width)
        return self._searched(u)

    def _searched(self, u: Unit) -> Any:
        mean, sd = self.moments
        guess, margin = np.floor(mean + sd * u.z), np.ceil(2 + u.z**2 / 2)
        passed = _reaches(self._up_to(guess - margin), u)
        low = np.where(passed, -1.0, np.maximum(guess - margin, -1))
        high = np.maximum(guess + margin, 0)
        while not (enough := _reaches(self._up_to(high), u)).all():
            low, high = np.where(enough, low, high), np.where(enough, high, 2 * high + 1)
        return _first(self._up_to, u, low, high)


class Poisson(Count):
    dist_name, keys = "poisson", ("mu",)
    axes = {"mu": Axis(1e-12, 1e15, "log")}
    mu: Any

    def shifted(self, shift: Any) -> Self:
        return type(self)(mu=self.mu * np.exp(shift))

    def _log_pmf(self, k: Any) -> Any:
        return xlogy(k, self.mu) - self.mu - gammaln(k + 1)

    def _tails(self, k: Any) -> tuple[Any, Any]:
        return gammaincc(k + 1, self.mu), gammainc(k + 1, self.mu)

    @property
    def moments(self) -> tuple[Any, Any]:
        return self.mu, np.sqrt(self.mu)

    @classmethod
    def guess(cls, y: Array, weights: Array, floor: Any) -> Self:
        return cls(mu=cls.axes["mu"].clip(float(weights @ y / weights.sum())))

    def fit(self, y: Array, weights: Array, floor: Any, rival: float = -math.inf) -> Self:
        return self.guess(y, weights, floor)

    def density_slopes(self, y: Array, origin: Self) -> Array:
        return (y - self.mu)[None]

    def rvs(self, size: int, rng: np.random.Generator | int | None = None) -> Array:
        return np.random.default_rng(rng).poisson(self.mu, size).astype(float)


class NegativeBinomial(Count):
    """The failures before the n-th success; n need not be whole."""

    dist_name, keys = "nbinom", ("n", "p")
    axes = {"n": Axis(1e-4, 1e6, "log"), "p": _CHANCE}
    n: float
    p: Any

    def _admissible(self) -> bool:
        return self.n > 0 and self.p > 0

    def shifted(self, shift: Any) -> Self:
        return type(self)(n=self.n, p=expit(logit(self.p) - shift))

    def _log_pmf(self, k: Any) -> Any:
        ways = gammaln(k + self.n) - gammaln(self.n) - gammaln(k + 1)
        return ways + self.n * np.log(self.p) + xlog1py(k, -self.p)

    def _tails(self, k: Any) -> tuple[Any, Any]:
        return betainc(self.n, k + 1, self.p), betainc(k + 1, self.n, 1 - self.p)

    @property
    def moments(self) -> tuple[Any, Any]:
        mean = self.n * (1 - self.p) / self.p
        return mean, np.sqrt(mean / self.p)

    @classmethod
    def guess(cls, y: Array, weights: Array, floor: Any) -> Self:
        mean, sd = np.maximum(weighted_moments(y, weights), 1e-6).tolist()
        n = cls.axes["n"].clip(mean * mean / max(sd * sd - mean, 0.05 * mean))
        return cls(n=n, p=_CHANCE.clip(n / (n + mean)))


class Binomial(Count):
    """The number of trials n is not fitted: a guess takes the largest count."""

    dist_name = "binom"
    keys: tuple[str, ...] = ("n", "p")
    axes = {"p": _CHANCE}
    n: float
    p: Any

    @property
    def most(self) -> float:
        return self.n

    def _admissible(self) -> bool:
        return self.n >= 1 and self.n == int(self.n)

    def shifted(self, shift: Any) -> Self:
        return type(self)(n=self.n, p=expit(logit(self.p) + shift))

    def _log_pmf(self, k: Any) -> Any:
        ways = gammaln(self.n + 1) - gammaln(k + 1) - gammaln(self.n - k + 1)
        return ways + xlogy(k, self.p) + xlog1py(self.n - k, -self.p)

    def _tails(self, k: Any) -> tuple[Any, Any]:
        return betainc(self.n - k, k + 1, 1 - self.p), betainc(k + 1, self.n - k, self.p)

    @property
    def moments(self) -> tuple[Any, Any]:
        return self.n * self.p, np.sqrt(self.n * self.p * (1 - self.p))

    @classmethod
    def guess(cls, y: Array, weights: Array, floor: Any) -> Self:
        return cls(n=float(max(y.max(), 1)), p=0.5).fit(y, weights, floor)

    def fit(self, y: Array, weights: Array, floor: Any, rival: float = -math.inf) -> Self:
        return type(self)(n=self.n, p=_CHANCE.clip(float(weights @ y / weights.sum()) / self.n))

    def rvs(self, size: int, rng: np.random.Generator | int | None = None) -> Array:
        return np.random.default_rng(rng).binomial(int(self.n), self.p, size).astype(float)


class Bernoulli(Binomial):
    dist_name, keys = "bernoulli", ("p",)
    n = 1.0


COUNT_LAWS = {law.dist_name: law for law in (Poisson, NegativeBinomial, Binomial, Bernoulli)}
