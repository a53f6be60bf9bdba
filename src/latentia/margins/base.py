"""What a chain asks of the law of one observation."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from latentia._numerics import Array
from latentia._numerics.span import ends_of
from latentia._numerics.unit import Unit

STEP = 1e-5  # of central differences
# A law on both sides of a step, and how fast each of some free coordinates makes that step.
Move = tuple["Margin", "Margin", Array]
Layer = TypeVar("Layer")


class Margin(ABC):
    """An immutable law. Its free coordinates measure moves away from it, without units."""

    dist_name: ClassVar[str]
    is_multivariate: ClassVar[bool] = False
    params: dict[str, Any]
    d: int = 1
    support: ClassVar[tuple[float, float]] = (-math.inf, math.inf)  # of the standard form
    ordered = True  # whether values have ranks, which a copula needs
    has_atoms = False  # whether single values have a probability; `uniform` then gives a `Span`
    lattice = 0.0  # the spacing of the values, if all the probability is on atoms
    x: Array | None = None  # the covariates of the rows, once bound by `at`

    def at(self, x: Array | None) -> Self:
        """The law of rows with these covariates."""
        return self

    @property
    def layers(self) -> tuple[Margin, ...]:
        """This law and those that it wraps, outermost first."""
        return (self,)

    @property
    def core(self) -> Margin:
        return self.layers[-1]

    def layer(self, kind: type[Layer]) -> Layer | None:
        return next((law for law in self.layers if isinstance(law, kind)), None)

    @property
    def channels(self) -> tuple[Margin, ...]:
        """The laws that it joins; or itself."""
        return (self,)

    @classmethod
    def from_params(cls, params: Mapping[str, Any]) -> Self:
        """Validate `scipy.stats` keyword arguments."""
        raise NotImplementedError(f"{cls.__name__} is made from other laws")

    @classmethod
    def guess(cls, y: Array, weights: Array, floor: Any) -> Self:
        """A rough fit, from which to start. `floor` is the least scale allowed."""
        raise NotImplementedError(f"{cls.__name__} is made from other laws")

    @abstractmethod
    def fit(self, y: Array, weights: Array, floor: Any) -> Self:
        """The member of highest weighted likelihood, searched from this one."""

    @abstractmethod
    def log_density(self, y: Any) -> Any: ...

    def uniform(self, y: Any) -> Unit:
        """The CDF at y, with both tails."""
        raise NotImplementedError(f"{self.dist_name} has no CDF")

    def quantile(self, u: Unit) -> Any:
        raise NotImplementedError(f"{self.dist_name} has no quantile function")

    @abstractmethod
    def rvs(self, size: int, rng: np.random.Generator | int | None = None) -> Array: ...

    def complete(self, y: Array, rng: np.random.Generator) -> Array:
        """Rows with holes, whose missing cells are drawn given the measured ones."""
        return self.rvs(len(y), rng)

    @property
    def moments(self) -> tuple[Any, Any]:
        """The mean, or the median where there is none; and the sd, which may be infinite."""
        return self.centre, self.spread

    @property
    @abstractmethod
    def centre(self) -> Any:
        """The mean, or the median where there is none."""

    @property
    @abstractmethod
    def spread(self) -> Any:
        """The standard deviation, or IQR/1.349 where it is infinite."""

    @property
    @abstractmethod
    def free(self) -> Array: ...

    @abstractmethod
    def with_free(self, x: Array) -> Self: ...

    @abstractmethod
    def free_of(self, other: Self) -> Array:
        """The coordinates at which `with_free` gives `other`."""

    @abstractmethod
    def box(self, floor: Any) -> Array:
        """The (2, P) bounds of the free coordinates."""

    def moves(self, origin: Self) -> Iterator[Move]:
        """Steps along the free coordinates of `origin`, for slopes by differences."""
        x = origin.free_of(self)
        for move in STEP * np.eye(len(x)):
            yield origin.with_free(x + move), origin.with_free(x - move), np.ones(1)

    @abstractmethod
    def density_slopes(self, y: Array, origin: Self) -> Array:
        """(P, T) derivatives of the log-density in the free coordinates of `origin`."""

    def score_slopes(self, y: Array, log_density: Array, u: Unit, origin: Self) -> Array:
        """The same for the normal score of `u = uniform(y)`; (2, P, T) for a span's ends."""
        raise NotImplementedError(f"{self.dist_name} has no CDF")

    def logpdf(self, y: ArrayLike) -> Any:
        with np.errstate(all="ignore"):
            return np.asarray(self.log_density(np.asarray(y, dtype=float)))[()]

    def pdf(self, y: ArrayLike) -> Any:
        return np.exp(self.logpdf(y))

    def cdf(self, y: ArrayLike) -> Any:
        with np.errstate(all="ignore"):
            p = ends_of(self.uniform(np.asarray(y, dtype=float)))[-1].p
        return np.where(p <= 1e-300, 0.0, p)[()]

    def ppf(self, q: ArrayLike) -> Any:
        p = np.asarray(q, dtype=float)
        with np.errstate(all="ignore"):
            return np.asarray(self.quantile(Unit(p, 1 - p)))[()]

    def pdf_vec(self, y: ArrayLike) -> Any:
        return self.pdf(y)

    def cdf_vec(self, y: ArrayLike) -> Any:
        return self.cdf(y)

    def __repr__(self) -> str:
        return f"{self.dist_name}({', '.join(f'{k}={v}' for k, v in self.params.items())})"
