"""The joint law that a copula makes of two `scipy.stats` margins, and its conditional laws."""

from __future__ import annotations

import math
import secrets
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from latentia._files import PathLike
from latentia._numerics import Array
from latentia._numerics.unit import Unit
from latentia._validation import generator, numbers, one_of, whole_number
from latentia.copulas.base import CopulaVirt
from latentia.copulas.bivariate_fit import BivariateFitResult, continuous, fit_laws
from latentia.copulas.catalogue import as_copula, as_family
from latentia.copulas.figure_files import write_png
from latentia.copulas.points import as_unit, columns_of
from latentia.exceptions import InputError

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class _Side:
    """One margin. Both tails of its probabilities are kept, so far-out values stay apart."""

    def __init__(self, margin: Any) -> None:
        if not isinstance(margin, tuple | list) or not margin:
            raise InputError(
                f"a margin is a tuple such as (scipy.stats.norm, 0, 1), not {margin!r}"
            )
        self.law, self.params = continuous(margin[0]), numbers("a margin's parameters", margin[1:])
        needed = self.law.numargs
        if self.params.ndim != 1 or not needed <= len(self.params) <= needed + 2:
            raise InputError(f"{self.law.name} takes {needed} shapes, then loc and scale if wanted")
        if not np.isfinite(self.params).all() or np.isnan(self.law.support(*self.params)[0]):
            raise InputError(f"{self.params.tolist()} are not parameters of {self.law.name}")

    def log_pdf(self, x: ArrayLike) -> Array:
        return self.law.logpdf(x, *self.params)

    def uniform(self, x: ArrayLike) -> Unit:
        return Unit(self.law.cdf(x, *self.params), self.law.sf(x, *self.params))

    def quantile(self, t: Unit) -> Array:
        x, upper = np.empty(t.p.shape), t.p > 0.5
        x[~upper] = self.law.ppf(t.p[~upper], *self.params)
        x[upper] = self.law.isf(t.q[upper], *self.params)
        return x


def _joined(log_margins: Array, log_copula: Array) -> Any:
    """Outside the support the density is zero, whatever the copula makes of its edge."""
    return np.where(log_margins == -math.inf, -math.inf, log_margins + log_copula)[()]


class BivariateLaw:
    """The density f₁(x) f₂(y) c(F₁(x), F₂(y)). A margin is `(scipy_distribution, *params)`.

    Points are pairs or (M, 2) arrays. `which` names the observed side, "left" or "right".
    `quantile_range` only frames the plots.
    """

    ndim = 2

    def __init__(
        self,
        copula: CopulaVirt,
        left_margin: tuple,
        right_margin: tuple,
        quantile_range: tuple[float, float] = (0.05, 0.95),
    ) -> None:
        self.copula, self._sides = as_copula(copula), (_Side(left_margin), _Side(right_margin))
        self.left_margin, self.right_margin = tuple(left_margin), tuple(right_margin)
        levels = numbers("quantile_range", quantile_range)
        if levels.shape != (2,) or not 0 < levels[0] < levels[1] < 1:
            raise InputError(f"quantile_range must rise within (0, 1), not {quantile_range!r}")
        self.quantile_range = quantile_range
        self.new_seed()

    def __repr__(self) -> str:
        sides = (f"{s.law.name}({', '.join(f'{x:.4g}' for x in s.params)})" for s in self._sides)
        return f"BivariateLaw({self.copula!r}, {', '.join(sides)})"

    def set_seed(self, key: int) -> None:
        """Restart the stream that all of this law's draws come from."""
        self._rng, self.seed = generator(key), key

    def new_seed(self) -> int:
        self.set_seed(secrets.randbits(32))
        return self.seed

    def log_pdf(self, xy: ArrayLike) -> Any:
        (left, right), (x, y) = self._sides, columns_of(xy)
        with np.errstate(all="ignore"):
            log_copula = self.copula._log_pdf(left.uniform(x), right.uniform(y))
            return _joined(left.log_pdf(x) + right.log_pdf(y), log_copula)

    def pdf(self, xy: ArrayLike) -> Any:
        return np.exp(self.log_pdf(xy))

    def cdf(self, xy: ArrayLike) -> Any:
        (left, right), (x, y) = self._sides, columns_of(xy)
        return self.copula.cdf_array(np.stack([left.uniform(x).p, right.uniform(y).p], axis=-1))

    def sample(self, n: int = 1, seed: Any = None) -> Array:
        """(n, 2) draws, from the law's own stream unless a seed is given."""
        uv = self.copula.sample(n, self._stream(seed))
        return np.column_stack([self._sides[k].quantile(as_unit(uv[:, k])) for k in (0, 1)])

    def _stream(self, seed: Any) -> np.random.Generator:
        return self._rng if seed is None else generator(seed)

    def conditional_law(self, y_obs: float, which: str = "left") -> ConditionalLaw:
        """The law of the other side, given that the side `which` is `y_obs`."""
        return ConditionalLaw(self, y_obs, which)

    def conditional_log_pdf(self, y_cond: ArrayLike, y_obs: float, which: str = "left") -> Any:
        return self.conditional_law(y_obs, which).log_pdf(y_cond)

    def conditional_pdf(self, y_cond: ArrayLike, y_obs: float, which: str = "left") -> Any:
        return self.conditional_law(y_obs, which).pdf(y_cond)

    def conditional_cdf(self, y_cond: ArrayLike, y_obs: float, which: str = "left") -> Any:
        return self.conditional_law(y_obs, which).cdf(y_cond)

    def sample_conditional(self, y_obs: float, which: str = "left", n: int = 1) -> Array:
        return self.conditional_law(y_obs, which).sample(n)

    @classmethod
    def fit(
        cls,
        data: ArrayLike,
        copula_class: Any,
        left_family: Any,
        right_family: Any,
        copula_method: str = "tau",
        quantile_range: tuple[float, float] = (0.05, 0.95),
    ) -> BivariateFitResult:
        """Fit each margin by maximum likelihood, and the copula on the ranks."""
        copula_fit = as_family(copula_class).fit(data, copula_method)
        return fit_laws(cls, data, [copula_fit], (left_family, right_family), quantile_range)[0]

    @classmethod
    def fit_best(
        cls,
        data: ArrayLike,
        left_family: Any,
        right_family: Any,
        copula_families: Iterable[Any] | None = None,
        copula_method: str = "tau",
        quantile_range: tuple[float, float] = (0.05, 0.95),
    ) -> list[BivariateFitResult]:
        """`fit` with each copula family, by increasing AIC. It warns of any that fail."""
        fits = CopulaVirt.fit_best(data, copula_families, copula_method)
        for name, reason in fits.failures:
            warnings.warn(f"{name} is left out: {reason}", stacklevel=2)
        return fit_laws(cls, data, fits, (left_family, right_family), quantile_range)

    def plot(
        self, path: PathLike | None = None, *, margins: bool = True, title: str = ""
    ) -> Figure:
        """Contours of the density, with the margins alongside. Saved if a path is given."""
        from latentia.plots import copulas

        return copulas.saved(copulas.joint_density(self, margins, title), path)

    def plot_pdf(self, plot_dir: PathLike, prefix: str = "") -> Path:
        name = f"{prefix}joint_pdf_{self.copula.name}"
        return write_png(partial(self.plot, margins=False), plot_dir, name)

    def plot_pdf_with_margins(self, plot_dir: PathLike, title: str = "", prefix: str = "") -> Path:
        name = f"{prefix}joint_pdf_with_margins_{self.copula.name}"
        return write_png(partial(self.plot, title=title), plot_dir, name)


@dataclass(frozen=True)
class ConditionalLaw:
    """One side of a `BivariateLaw`, given that the other, `which`, is `y_obs`."""

    parent: BivariateLaw
    y_obs: float
    which: str

    def __post_init__(self) -> None:
        seen = self._parts[1]
        (low, high), y = seen.law.support(*seen.params), numbers("y_obs", self.y_obs)
        if y.ndim or not (low <= y <= high and np.isfinite(y)):
            raise InputError(
                f"y_obs must be a number in the {self.which} margin's support, not {y}"
            )

    @property
    def _parts(self) -> tuple[CopulaVirt, _Side, _Side]:
        """The copula of the observed side and the other, then those two."""
        left, right = self.parent._sides
        if one_of("which", self.which, ("left", "right")) == "left":
            return self.parent.copula, left, right
        return self.parent.copula.transposed(), right, left

    def log_pdf(self, y: ArrayLike) -> Any:
        copula, seen, other = self._parts
        with np.errstate(all="ignore"):
            log_copula = copula._log_pdf(seen.uniform(self.y_obs), other.uniform(y))
            return _joined(other.log_pdf(y), log_copula)

    def pdf(self, y: ArrayLike) -> Any:
        return np.exp(self.log_pdf(y))

    def cdf(self, y: ArrayLike) -> Any:
        copula, seen, other = self._parts
        with np.errstate(all="ignore"):
            return copula._h(other.uniform(y), seen.uniform(self.y_obs)).p[()]

    def ppf(self, q: ArrayLike) -> Any:
        copula, seen, other = self._parts
        levels = numbers("q", q)
        if not ((levels > 0) & (levels < 1)).all():
            raise InputError("q must lie strictly between 0 and 1")
        with np.errstate(all="ignore"):
            v = copula._inv_h(
                as_unit(levels.ravel()), seen.uniform(np.full(levels.size, self.y_obs))
            )
        return other.quantile(v).reshape(levels.shape)[()]

    def sample(self, n: int = 1, seed: Any = None) -> Array:
        """n draws, from the parent's stream unless a seed is given."""
        return self.ppf(as_unit(self.parent._stream(seed).random(whole_number("n", n, 0))).p)
