"""Priors with independent coordinates. `sigma` is always a variance."""

from collections.abc import Sequence
from typing import Any, Protocol, runtime_checkable

import numpy as np
from scipy import special

from latentia._numerics import Array
from latentia._numerics.special import LOG_ROOT_2PI
from latentia._validation import generator
from latentia.exceptions import InputError

_WIDEST = 100.0  # the variance reported for heavy tails, in squared scales


@runtime_checkable
class Prior(Protocol):
    def logpdf(self, x: Any) -> float: ...


def _vectors(positive: Sequence[str], **named: Any) -> list[Array]:
    """Finite vectors of one length, to which single numbers are stretched."""
    try:
        vectors = np.broadcast_arrays(*(np.ravel(v).astype(float) for v in named.values()))
    except (TypeError, ValueError):
        raise InputError(f"{' and '.join(named)} must be numbers, equally many of each") from None
    for name, vector in zip(named, vectors, strict=True):
        if not (len(vector) and np.isfinite(vector).all()) or (
            name in positive and min(vector) <= 0
        ):
            kind = "positive and finite" if name in positive else "finite"
            raise InputError(f"{name} must be {kind}, not {named[name]!r}")
    return [vector.copy() for vector in vectors]


def standard_student(u: Any, df: Any) -> Any:
    """The log density of Student's law."""
    return -(df + 1) / 2 * np.log1p(u**2 / df) - special.betaln(df / 2, 0.5) - np.log(df) / 2


class GaussianPrior:
    def __init__(self, mu: Any, sigma: Any) -> None:
        self.mu, self.sigma = _vectors(["sigma"], mu=mu, sigma=sigma)

    @property
    def variance(self) -> Array:
        return self.sigma

    def logpdf(self, x: Any) -> float:
        squares = (np.ravel(x) - self.mu) ** 2 / self.sigma
        return float(-((squares + np.log(self.sigma)) / 2 + LOG_ROOT_2PI).sum())

    def init_moments(self) -> tuple[Array, Array]:
        return self.mu.copy(), self.sigma.copy()


def default_prior(nparams: int, seed: int | None = None) -> GaussianPrior:
    """A variance of 100, around means near 0."""
    return GaussianPrior(0.1 * generator(seed).standard_normal(nparams), 100.0)


class UniformPrior:
    def __init__(self, lo: Any, hi: Any) -> None:
        self.lo, self.hi = _vectors([], lo=lo, hi=hi)
        if (self.hi <= self.lo).any():
            raise InputError(f"hi must exceed lo, but they are {hi!r} and {lo!r}")

    def logpdf(self, x: Any) -> float:
        inside = (self.lo <= np.ravel(x)) & (np.ravel(x) <= self.hi)
        return float(np.where(inside, -np.log(self.hi - self.lo), -np.inf).sum())

    def init_moments(self) -> tuple[Array, Array]:
        return (self.lo + self.hi) / 2, (self.hi - self.lo) ** 2 / 12


class LaplacePrior:
    def __init__(self, loc: Any, scale: Any) -> None:
        self.loc, self.scale = _vectors(["scale"], loc=loc, scale=scale)

    def logpdf(self, x: Any) -> float:
        return float(-(np.abs(np.ravel(x) - self.loc) / self.scale + np.log(2 * self.scale)).sum())

    def init_moments(self) -> tuple[Array, Array]:
        return self.loc.copy(), 2 * self.scale**2


class StudentTPrior:
    def __init__(self, loc: Any, scale: Any, df: Any) -> None:
        self.loc, self.scale, self.df = _vectors(["scale", "df"], loc=loc, scale=scale, df=df)

    def logpdf(self, x: Any) -> float:
        u = (np.ravel(x) - self.loc) / self.scale
        return float((standard_student(u, self.df) - np.log(self.scale)).sum())

    def init_moments(self) -> tuple[Array, Array]:
        """The variance is capped at 100 squared scales."""
        return self.loc.copy(), self.scale**2 * self.df / np.maximum(self.df - 2, self.df / _WIDEST)


class CauchyPrior(StudentTPrior):
    def __init__(self, loc: Any, scale: Any) -> None:
        super().__init__(loc, scale, 1.0)


class IndependentPrior:
    """One one-dimensional prior for each coordinate."""

    def __init__(self, priors: Sequence[Any]) -> None:
        self.priors = list(priors)
        if not self.priors or not all(isinstance(prior, Prior) for prior in self.priors):
            raise InputError("priors must list one or more objects with a method logpdf")

    def logpdf(self, x: Any) -> float:
        if np.size(x) != len(self.priors):
            raise InputError(f"{np.size(x)} values were given to {len(self.priors)} priors")
        return sum(p.logpdf(v) for p, v in zip(self.priors, np.reshape(x, (-1, 1)), strict=True))

    def init_moments(self) -> tuple[Array, Array]:
        means, variances = zip(*(prior.init_moments() for prior in self.priors), strict=True)
        return np.hstack(means), np.hstack(variances)
