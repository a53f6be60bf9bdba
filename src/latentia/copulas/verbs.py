"""The methods by which a copula hands over to the modules that fit, test and draw it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike

from latentia._files import PathLike
from latentia._validation import one_of
from latentia.copulas.catalogue import as_family
from latentia.copulas.estimators import checked_method
from latentia.copulas.figure_files import write_png
from latentia.copulas.fitting import FitResult, fit_sample
from latentia.copulas.observations import Observations
from latentia.copulas.ranking import FitBestResults, fit_all
from latentia.copulas.uncertainty import StandardErrors, standard_errors

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Verbs:
    """A base of every family."""

    @classmethod
    def fit(
        cls,
        data: ArrayLike,
        method: str | None = None,
        *,
        weights: ArrayLike | None = None,
        pseudo_obs: bool = False,
    ) -> FitResult:
        """Fit this family to the ranks of (n, 2) data, or with `pseudo_obs` to the values.

        `method` is "tau" (match Kendall's τ; extras then maximise the likelihood) or "mle". By
        default it is "mle" only for families with extras. Weights are frequencies.
        """
        family = as_family(cls)
        sample = Observations.of(data, weights, pseudo_obs)
        return fit_sample(family, sample, checked_method(method, family))

    @staticmethod
    def fit_best(
        data: ArrayLike,
        families: Iterable[Any] | None = None,
        method: str = "tau",
        *,
        weights: ArrayLike | None = None,
        criterion: str = "aic",
        pseudo_obs: bool = False,
    ) -> FitBestResults:
        """`fit` each family (classes or short names), and sort by "aic", "bic" or "loglik"."""
        sample = Observations.of(data, weights, pseudo_obs)
        return fit_all(sample, families, method, criterion)

    def standard_errors(
        self: Any,
        uv: ArrayLike,
        weights: ArrayLike | None = None,
        method: str = "mle",
        *,
        ranks: bool = True,
        bandwidth: int | str = 0,
    ) -> StandardErrors:
        """See `latentia.copulas.standard_errors`."""
        return standard_errors(self, uv, weights, method, ranks=ranks, bandwidth=bandwidth)

    def _power_integral(self, alpha: float) -> float | None:
        """∬c^(1+α), if the family has it in closed form."""
        return None

    def plot(
        self, path: PathLike | None = None, *, kind: str = "overview", **options: Any
    ) -> Figure:
        """The figure that the method `plot_<kind>` writes. It is saved if a path is given."""
        from latentia.plots import copulas

        draw = copulas.KINDS[one_of("kind", kind, copulas.KINDS)]
        return copulas.saved(draw(self, **options), path)

    def _write(self: Any, kind: str, folder: PathLike, prefix: str, **options: Any) -> Path:
        name = f"{prefix}{kind}_{self.name}"
        return write_png(lambda path: self.plot(path, kind=kind, **options), folder, name)

    def plot_pdf(self, plot_dir: PathLike, prefix: str = "") -> Path:
        return self._write("pdf", plot_dir, prefix)

    def plot_cdf(self, plot_dir: PathLike, prefix: str = "") -> Path:
        return self._write("cdf", plot_dir, prefix)

    def plot_h_function(self, plot_dir: PathLike, prefix: str = "") -> Path:
        return self._write("h_function", plot_dir, prefix)

    def plot_samples(
        self, plot_dir: PathLike, prefix: str = "", n: int = 5000, seed: Any = 42
    ) -> Path:
        return self._write("samples", plot_dir, prefix, n=n, seed=seed)

    def plot_overview(
        self, plot_dir: PathLike, prefix: str = "", n_samples: int = 2000, seed: Any = 42
    ) -> Path:
        return self._write("overview", plot_dir, prefix, n_samples=n_samples, seed=seed)

    def plot_multi_tau(
        self,
        plot_dir: PathLike,
        prefix: str = "",
        tau_values: Sequence[float] | None = None,
        ncols: int = 3,
    ) -> Path:
        return self._write("multi_tau", plot_dir, prefix, tau_values=tau_values, ncols=ncols)
