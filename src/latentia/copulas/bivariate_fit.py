"""A joint law fitted to pairs, and the checks that refit its margins along with its copula."""

from __future__ import annotations

import math
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from latentia._files import PathLike
from latentia._numerics import Array, Indices
from latentia._numerics.bootstrap import checked_level, percentile_interval, replicates, valid
from latentia.copulas.figure_files import write_png
from latentia.copulas.fitting import Criteria, FitResult
from latentia.copulas.observations import checked_pairs
from latentia.copulas.resampling import GoFResult, cramer_von_mises, cross_validated, resampled
from latentia.exceptions import InputError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from latentia.copulas.bivariate import BivariateLaw

Interval = tuple[float, float]


@dataclass(frozen=True)
class BivariateBootstrapCI:
    """Percentile intervals for τ and for each parameter of the two margins."""

    tau_k: Interval
    left_params: list[Interval]
    right_params: list[Interval]
    alpha: float
    B: int
    n_valid: int


@dataclass(frozen=True, eq=False)
class BivariateFitResult(Criteria):
    """`log_likelihood` is the joint law's, and `n_params` counts the margins' parameters too."""

    bivariate: BivariateLaw
    copula_fit: FitResult = field(repr=False)
    left_params: tuple[float, ...] = field(repr=False)
    right_params: tuple[float, ...] = field(repr=False)
    log_likelihood: float
    n_params: int
    n_obs: int
    n_eff: float = field(repr=False)
    data: Array = field(repr=False)

    def _refit(self, data: Array) -> BivariateFitResult:
        law = self.bivariate
        families = type(law.copula), law.left_margin[0], law.right_margin[0]
        return law.fit(data, *families, self.copula_fit.method)

    def _distance(self) -> float:
        return cramer_von_mises(self.data[:, 0], self.data[:, 1], self.bivariate.cdf(self.data))

    def gof_test(self, B: int = 100, seed: Any = None, *, n_jobs: int | None = None) -> GoFResult:
        """Test margins and copula together by Σ(F_n − F)², against B refitted simulations."""

        def replicate(rng: np.random.Generator) -> float:
            try:
                return self._refit(self.bivariate.sample(self.n_obs, rng))._distance()
            except InputError:  # counted in `n_valid_bootstrap`
                return math.nan

        return GoFResult.of(self._distance(), replicates(replicate, B, seed, n_jobs))

    def bootstrap_ci(
        self,
        B: int = 500,
        alpha: float = 0.05,
        seed: Any = None,
        *,
        n_jobs: int | None = None,
        block: int = 1,
    ) -> BivariateBootstrapCI:
        """Intervals from resampled rows. Serial rows are resampled in runs of `block`."""

        def parameters(rows: Array) -> list[float]:
            fit = self._refit(rows)
            return [fit.copula_fit.tau_k, *fit.left_params, *fit.right_params]

        checked_level("alpha", alpha)
        split = 1 + len(self.left_params)
        shape = (split + len(self.right_params),)
        values = resampled(parameters, self.data, shape, B, seed, n_jobs, block)
        ends = [(low, high) for low, high in percentile_interval(values, alpha).T.tolist()]
        return BivariateBootstrapCI(
            ends[0], ends[1:split], ends[split:], alpha, B, len(valid(values))
        )

    def cv_loglik(self, K: int = 5, seed: Any = None) -> float:
        """The held-out joint log-likelihood, summed over K random folds."""

        def score(train: Indices, test: Indices) -> float:
            return float(self._refit(self.data[train]).bivariate.log_pdf(self.data[test]).sum())

        return cross_validated(score, self.n_obs, K, seed)

    def plot(self, path: PathLike | None = None) -> Figure:
        """The data against the joint law, each margin and the copula. Saved if asked."""
        from latentia.plots import copulas

        return copulas.saved(copulas.law_diagnostics(self.bivariate, self.data), path)

    def plot_diagnostics(self, plot_dir: PathLike, prefix: str = "") -> Path:
        name = f"{prefix}joint_diagnostics_{self.bivariate.copula.name}"
        return write_png(self.plot, plot_dir, name)


def continuous(law: Any) -> Any:
    from scipy.stats import rv_continuous  # slow to import, but whoever holds a law has done so

    if not isinstance(law, rv_continuous):
        raise InputError(f"a margin must be a continuous law such as scipy.stats.norm, not {law!r}")
    return law


def _fit_margin(law: Any, x: Array) -> tuple[float, ...]:
    """SciPy's estimates, on standardised values: its starts and tolerances have units."""
    centre = np.median(x)
    unit = np.abs(x - centre).mean()
    # Its search passes through impossible parameters; the likelihood below judges where it ends.
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        try:
            *shapes, loc, scale = continuous(law).fit((x - centre) / unit)
        except RuntimeError as error:
            raise InputError(f"cannot fit {law.name} to these data: {error}") from error
        # A support that ends on an extreme value may lose it to rounding on the way back.
        for slack in (0, 4 * np.spacing(np.abs(x).max())):
            params = *shapes, centre + unit * loc - slack, unit * scale + 2 * slack
            if np.isfinite(law.logpdf(x, *params)).all():
                return tuple(map(float, params))
    raise InputError(f"cannot fit {law.name} to these data: its likelihood is not finite")


def fit_laws(
    kind: type[BivariateLaw],
    data: ArrayLike,
    copula_fits: Iterable[FitResult],
    laws: Sequence[Any],
    quantile_range: Interval,
) -> list[BivariateFitResult]:
    """Join each fitted copula to the same two fitted margins; by increasing AIC."""
    table = checked_pairs(data)[0].T
    left, right = map(_fit_margin, laws, table.T)
    results, n = [], len(table)
    for fit in copula_fits:
        law = kind(fit.copula, (laws[0], *left), (laws[1], *right), quantile_range)
        total, count = float(law.log_pdf(table).sum()), fit.n_params + len(left) + len(right)
        total = total if math.isfinite(total) else -math.inf
        results.append(BivariateFitResult(law, fit, left, right, total, count, n, n, table))
    return sorted(results, key=lambda result: result.aic)
