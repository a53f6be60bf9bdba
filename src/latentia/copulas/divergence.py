"""Fits that resist outliers, by density power divergence (Basu, Harris, Hjort and Jones 1998).

They minimise H = ∬c^(1+α) − (1 + 1/α) mean(c^α). At α = 0 that is maximum likelihood.
"""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from latentia._numerics import Array
from latentia._numerics.optimize import curvature, newton
from latentia._numerics.unit import Unit, from_logit
from latentia.copulas.base import CopulaVirt
from latentia.copulas.catalogue import Family, as_copula, one_parameter
from latentia.copulas.estimators import by_likelihood
from latentia.copulas.influence import boundaries, scores, tau_slopes, with_ranks
from latentia.copulas.observations import Observations
from latentia.copulas.uncertainty import native_name
from latentia.exceptions import InputError

DPD_ALPHAS = (0.0, 0.05, 0.1, 0.25, 0.5, 0.75)


@functools.cache
def _nodes(refined: bool) -> tuple[Unit, Unit, Array]:
    """Points (u, w), whose logits spread out as sinh, and their weights with a row for each u."""
    step, axes = 0.06 if refined else 0.1, []
    for reach in (225 if refined else 180, 40):
        count = int(math.asinh(reach / 1.5) / step)
        t = step * np.arange(-count, count + 1)
        points = from_logit(1.5 * np.sinh(t))
        axes.append((points, 1.5 * step * np.cosh(t) * points.p * points.q))
    (u, along), (w, across) = axes
    rows, columns = np.indices((len(along), len(across))).reshape(2, -1)
    return Unit(u.p[rows], u.q[rows]), Unit(w.p[columns], w.q[columns]), np.outer(along, across)


class _Expectation:
    """Means under a copula, taken over u and w = h(v|u): the nodes follow any ridge it has."""

    def __init__(self, copula: CopulaVirt, refined: bool = False) -> None:
        self.u, w, self.weights = _nodes(refined)
        self.v = copula._inv_h(w, self.u)
        self.log_pdf = copula._log_pdf(self.u, self.v)

    def __call__(self, power: float, factor: Any = 1.0) -> float:
        """The mean of factor·c^power; infinite if it does not die away in the corners."""
        terms = np.exp(power * self.log_pdf + np.log(self.weights.ravel())) * factor
        rows = terms.reshape(self.weights.shape)
        sizes = np.abs(rows).sum(axis=1)
        if sizes[0] + sizes[-1] > max(sizes[1] + sizes[-2], 1e-12 * sizes.sum()):
            return math.inf
        return float(rows.sum())


def _checked_alpha(alpha: Any) -> float:
    if not isinstance(alpha, Real) or not 0 <= float(alpha) <= 1:
        raise InputError(f"alpha must be a number from 0 to 1, not {alpha!r}")
    return float(alpha)


def integral_c_power(
    copula: CopulaVirt, alpha: float, *, refined: bool = False, closed_form: bool = True
) -> float:
    """∬c^(1+α), which is infinite at α = 1 under tail dependence.

    `refined` takes more nodes. `closed_form=False` ignores any formula that the family has.
    """
    copula, alpha = as_copula(copula), _checked_alpha(alpha)
    if alpha == 0:
        return 1.0
    if closed_form and (exact := copula._power_integral(alpha)) is not None:
        return exact
    with np.errstate(all="ignore"):
        return _Expectation(copula, refined)(alpha)


def _points(uv: ArrayLike, weights: ArrayLike | None) -> Observations:
    """The divergence compares densities at points, so it leaves tied values where they are."""
    sample = Observations.of(uv, weights, pseudo_obs=True)
    sample.ties = None
    return sample


def _objective(copula: CopulaVirt, sample: Observations, alpha: float) -> float:
    """H + 1/α, which keeps its digits as α falls to 0."""
    if alpha == 0:
        return -sample.log_lik(copula) / sample.size
    excess = sample.mean(np.expm1(alpha * copula._log_pdf(sample.u, sample.v)))
    return integral_c_power(copula, alpha) - 1 - (1 + 1 / alpha) * float(excess)


def _unshifted(value: float, alpha: float) -> float:
    return value - 1 / alpha if alpha else value


def dpd_objective(
    copula: CopulaVirt, uv: ArrayLike, alpha: float, weights: ArrayLike | None = None
) -> float:
    """H on pseudo-observations; at α = 0, minus the mean log-density."""
    sample, alpha = _points(uv, weights), _checked_alpha(alpha)
    with np.errstate(all="ignore"):
        return _unshifted(_objective(as_copula(copula), sample, alpha), alpha)


@dataclass(frozen=True)
class DPDFit:
    """`variance` is that of τ̂ times `n_eff`, and `se_hint` the standard error that it implies.

    Both are NaN at a boundary, and where no variance exists: from α = 0.5 under tail dependence.
    """

    family: str
    alpha: float
    copula: CopulaVirt
    tau_k: float
    theta: float
    objective: float
    integral: float
    integral_rel_error: float
    variance: float
    se_hint: float
    converged: bool
    n_obs: int
    n_eff: float


def _variance(copula: CopulaVirt, sample: Observations, alpha: float, ranks: bool) -> float:
    """K/J²: from the rows, with the ranks' terms; or, for known margins, from the model."""
    mean = _Expectation(copula)
    score = scores(copula, mean.u, mean.v)[:, 0]
    spread, bend = mean(2 * alpha, score**2) - mean(alpha, score) ** 2, mean(alpha, score**2)
    if boundaries(copula) or not math.isfinite(spread):
        return math.nan
    if ranks:
        terms = with_ranks(
            lambda u, v: np.exp(alpha * copula._log_pdf(u, v)) * scores(copula, u, v)[:, 0], sample
        )
        spread = (sample.series(terms) ** 2).sum() / sample.size
        bend = curvature(
            lambda x: -_objective(copula.with_free(x), sample, alpha), copula.free, copula.box()
        ).item() / (1 + alpha)
    return float(spread * (tau_slopes(copula)[0] / bend) ** 2)


def _fit(family: Family, sample: Observations, alpha: float, ranks: bool) -> DPDFit:
    def gain(x: Array) -> float:
        value = -sample.size * _objective(family.with_free(x), sample, alpha)
        return -math.inf if math.isnan(value) else value

    with np.errstate(all="ignore"):
        # Outliers mislead the likelihood, and may give H a second valley.
        others = [family.near(tau).free for tau in np.linspace(*family.tau_range, 11)[1:-1]]
        if not math.isfinite(max(map(gain, others))):
            raise InputError(f"{family.name}'s density to the power 1 + {alpha:g} has no integral")
        start = max([by_likelihood(family, sample).copula.free, *others], key=gain)
        best = newton(gain, start, family.box())
        copula = family.with_free(best.x)
        variance = _variance(copula, sample, alpha, ranks)
        objective = _unshifted(_objective(copula, sample, alpha), alpha)
    integral = integral_c_power(copula, alpha)
    return DPDFit(
        family=family.__name__,
        alpha=alpha,
        copula=copula,
        tau_k=copula.tau_k,
        theta=getattr(copula, native_name(copula)),
        objective=objective,
        integral=integral,
        integral_rel_error=abs(integral / integral_c_power(copula, alpha, refined=True) - 1),
        variance=variance,
        se_hint=math.sqrt(variance / sample.size),
        converged=bool(best.converged),
        n_obs=len(sample.weights),
        n_eff=sample.size,
    )


def dpd_fit(
    family: Any,
    uv: ArrayLike,
    alpha: float,
    weights: ArrayLike | None = None,
    *,
    ranks: bool = True,
) -> DPDFit:
    """Fit a one-parameter family to pseudo-observations. A larger α resists outliers more.

    `ranks=False` gives the variance for known margins and a correct family.
    """
    sample = _points(uv, weights)
    return _fit(one_parameter(family, "dpd_fit"), sample, _checked_alpha(alpha), ranks)


@dataclass(frozen=True)
class DPDAlphaSelection:
    """The chosen `alpha` and its `fit`. The tuples run over `alphas`."""

    family: str
    alpha: float
    fit: DPDFit
    alphas: tuple[float, ...]
    tau_k: tuple[float, ...]
    variance: tuple[float, ...]
    criterion: tuple[float, ...]
    pilot_alpha: float
    pilot_tau: float
    fits: tuple[DPDFit, ...] = field(repr=False)
    n_obs: int
    n_eff: float


def select_alpha(
    family: Any,
    uv: ArrayLike,
    weights: ArrayLike | None = None,
    *,
    alphas: Sequence[float] = DPD_ALPHAS,
    pilot_alpha: float = 0.5,
    ranks: bool = True,
) -> DPDAlphaSelection:
    """The α of least estimated squared error, (τ̂_α − τ̂_pilot)² + variance/Σw.

    An α without a variance is passed over. If none has one, the gap to the pilot alone decides.
    """
    family, sample = one_parameter(family, "select_alpha"), _points(uv, weights)
    if not (grid := tuple(map(_checked_alpha, alphas))):
        raise InputError("the list of alphas is empty")
    fit_at = functools.cache(lambda alpha: _fit(family, sample, alpha, ranks))
    pilot, fits = fit_at(_checked_alpha(pilot_alpha)), tuple(map(fit_at, grid))
    taus, variances = np.array([(fit.tau_k, fit.variance) for fit in fits]).T
    errors = (taus - pilot.tau_k) ** 2 + (
        0 if np.isnan(variances).all() else variances / sample.size
    )
    best = fits[np.nanargmin(errors)]
    return DPDAlphaSelection(
        family=family.__name__,
        alpha=best.alpha,
        fit=best,
        alphas=grid,
        tau_k=tuple(taus.tolist()),
        variance=tuple(variances.tolist()),
        criterion=tuple(errors.tolist()),
        pilot_alpha=pilot.alpha,
        pilot_tau=pilot.tau_k,
        fits=fits,
        n_obs=best.n_obs,
        n_eff=best.n_eff,
    )
