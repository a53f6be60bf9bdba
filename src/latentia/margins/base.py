"""What a chain asks of the law of one observation."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from latentia._numerics import Array
from latentia._numerics.unit import Unit


class Margin(ABC):
    """An immutable law. Its free coordinates measure moves away from it, without units."""

    dist_name: ClassVar[str]
    is_multivariate: ClassVar[bool] = False
    params: dict[str, Any]
    d: int = 1

    @classmethod
    @abstractmethod
    def from_params(cls, params: Mapping[str, Any]) -> Self:
        """Validate `scipy.stats` keyword arguments."""

    @classmethod
    @abstractmethod
    def guess(cls, y: Array, weights: Array, floor: Any) -> Self:
        """A rough fit, from which to start. `floor` is the least scale allowed."""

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

    @abstractmethod
    def density_slopes(self, y: Array, origin: Self) -> Array:
        """(P, T) derivatives of the log-density in the free coordinates of `origin`."""

    def score_slopes(self, y: Array, log_density: Array, u: Unit, origin: Self) -> Array:
        """The same for the normal score of `u = uniform(y)`."""
        raise NotImplementedError(f"{self.dist_name} has no CDF")

    def logpdf(self, y: ArrayLike) -> Any:
        with np.errstate(all="ignore"):
            return np.asarray(self.log_density(np.asarray(y, dtype=float)))[()]

    def pdf(self, y: ArrayLike) -> Any:
        return np.exp(self.logpdf(y))

    def cdf(self, y: ArrayLike) -> Any:
        with np.errstate(all="ignore"):
            p = self.uniform(np.asarray(y, dtype=float)).p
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
