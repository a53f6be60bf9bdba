"""Fitting one family to pairs, and everything that can be asked of the result."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from latentia._files import PathLike
from latentia._numerics import Array, Indices
from latentia.copulas import resampling
from latentia.copulas.catalogue import Family
from latentia.copulas.estimators import estimate
from latentia.copulas.figure_files import write_png
from latentia.copulas.influence import boundaries
from latentia.copulas.intervals import log_link
from latentia.copulas.observations import Observations
from latentia.copulas.resampling import GoFResult
from latentia.copulas.uncertainty import FitDiagnostics, StandardErrors, errors_of, local_shape

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from latentia.copulas.base import CopulaVirt


class Criteria:
    """Information criteria. The lowest is the best."""

    log_likelihood: float
    n_params: int
    n_eff: float

    @property
    def aic(self) -> float:
        return 2 * self.n_params - 2 * self.log_likelihood

    @property
    def bic(self) -> float:
        return self.n_params * math.log(self.n_eff) - 2 * self.log_likelihood

    @property
    def aicc(self) -> float:
        """Infinite where there are too few observations for the correction."""
        k, spare = self.n_params, self.n_eff - self.n_params - 1
        return self.aic + 2 * k * (k + 1) / spare if spare > 0 else math.inf

    @property
    def hqc(self) -> float:
        charge = math.log(math.log(self.n_eff)) if self.n_eff > 1 else math.nan
        return 2 * self.n_params * charge - 2 * self.log_likelihood


@dataclass(frozen=True, eq=False)
class FitResult(Criteria):
    """A fitted copula. `log_likelihood` is the total Σ w ln c, and `n_eff` is Σw."""

    copula: CopulaVirt
    method: str
    tau_k: float
    log_likelihood: float
    n_params: int
    n_obs: int
    n_eff: float
    converged: bool
    message: str
    n_iter: int
    n_eval: int
    _sample: Observations

    def __repr__(self) -> str:
        return (
            f"FitResult({self.copula!r}, method={self.method!r}, n={self.n_eff:g}, "
            f"log_likelihood={self.log_likelihood:.2f}, aic={self.aic:.2f}"
            f"{'' if self.converged else ', ' + self.message})"
        )

    @property
    def uv(self) -> Array:
        """The pseudo-observations of the `n_obs` rows of positive weight."""
        return self._sample.uv

    @property
    def weighted(self) -> bool:
        return self._sample.weighted

    @property
    def weights(self) -> Array | None:
        """The weights of the rows of `uv`; None if they are all 1."""
        return self._sample.weights.copy() if self.weighted else None

    @property
    def failed(self) -> bool:
        return not math.isfinite(self.log_likelihood)

    def standard_errors(self, *, ranks: bool = True, bandwidth: int | str = 0) -> StandardErrors:
        """See `latentia.copulas.standard_errors`."""
        return errors_of(self.copula, self._sample, self.method, ranks, bandwidth)

    @cached_property
    def diagnostics(self) -> FitDiagnostics:
        params = self.copula.params if self.n_params else {}
        return FitDiagnostics(
            tuple(params),
            np.array(list(params.values())),
            *local_shape(self.copula, self._sample),
            boundaries(self.copula),
            self.converged,
            self.message,
            self.n_iter,
            self.n_eval,
        )

    def gof_test(self, B: int = 100, seed: Any = None, *, n_jobs: int | None = None) -> GoFResult:
        """Test the family by Σ(C_n − C_θ)² on the ranks, against B refitted simulations."""
        self._sample.refuse_weights("gof_test")
        return resampling.gof_test(type(self.copula), self.method, self._sample, B, seed, n_jobs)

    def bootstrap_ci(
        self,
        B: int = 500,
        alpha: float = 0.05,
        seed: Any = None,
        *,
        n_jobs: int | None = None,
        block: int = 1,
    ) -> tuple[float, float]:
        """A percentile interval for τ. Serial rows are resampled in runs of `block`."""
        self._sample.refuse_weights("bootstrap_ci")
        return resampling.tau_interval(
            type(self.copula), self.method, self._sample, B, alpha, seed, n_jobs, block
        )

    def cv_loglik(self, K: int = 5, seed: Any = None) -> float:
        """The held-out log-likelihood of the rows of `uv`, summed over K random folds."""
        self._sample.refuse_weights("cv_loglik")
        uv, (u, v) = self.uv, self._sample.cells

        def score(train: Indices, test: Indices) -> float:
            fitted = estimate(
                type(self.copula), Observations.of(uv[train], None, True), self.method
            )
            with np.errstate(all="ignore"):
                return float(log_link(fitted.copula, u[test], v[test]).sum())

        return resampling.cross_validated(score, self.n_obs, K, seed)

    def plot(self, path: PathLike | None = None) -> Figure:
        """The data against the fit: density, CDF, residuals and both tails. Saved if asked."""
        self._sample.refuse_weights("the diagnostic plot")
        from latentia.plots import copulas

        return copulas.saved(copulas.fit_diagnostics(self.copula, self.uv), path)

    def plot_diagnostics(self, plot_dir: PathLike, prefix: str = "") -> Path:
        return write_png(self.plot, plot_dir, f"{prefix}diagnostics_{self.copula.name}")


def _out_of_reach(copula: CopulaVirt, sample: Observations) -> bool:
    if table := sample.table:
        return abs(table.excess(copula)) > 1e-3 * table.most
    return abs(copula.tau_k - sample.tau) > 1e-9


def fit_sample(family: Family, sample: Observations, method: str) -> FitResult:
    copula, search = estimate(family, sample, method)
    with np.errstate(all="ignore"):
        log_likelihood = search.value if search else sample.log_lik(copula)
    converged, message = search is None or bool(search.converged), "converged"
    if not math.isfinite(log_likelihood):
        converged, message = False, "the density is zero or undefined at some rows"
    elif not converged:
        message = "the search stopped short of a maximum"
    elif method == "tau" and _out_of_reach(copula, sample):
        message = f"the sample's tau, {sample.tau:.4g}, is out of the family's reach"
    return FitResult(
        copula=copula,
        method=method,
        tau_k=copula.tau_k,
        log_likelihood=log_likelihood,
        n_params=family.n_params,
        n_obs=len(sample.weights),
        n_eff=sample.size,
        converged=converged,
        message=message,
        n_iter=search.n_iter if search else 0,
        n_eval=search.n_eval if search else 1,
        _sample=sample,
    )
