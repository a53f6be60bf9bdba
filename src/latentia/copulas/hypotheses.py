"""Tests of independence, of a smaller family within a larger, and of a family's two estimates."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr

from latentia._numerics.bootstrap import monte_carlo_p
from latentia._numerics.hac import chosen_lags, long_run
from latentia.copulas.catalogue import Family, as_family, one_parameter
from latentia.copulas.fitting import FitResult, fit_sample
from latentia.copulas.influence import boundaries, free_influence, tau_influence, tau_slopes
from latentia.copulas.observations import Observations
from latentia.copulas.resampling import simulated
from latentia.copulas.rotation import Rotated
from latentia.copulas.uncertainty import native_name
from latentia.exceptions import InputError

# A family, a smaller one on its boundary, and where. Rotations inherit these.
NESTINGS = {
    ("BB1", "Clayton"): "delta = 1",
    ("BB1", "GH"): "theta → 0",
    ("Student", "Gauss"): "df → ∞",
    ("BB6", "Joe"): "delta6 = 1",
    ("BB6", "GH"): "theta = 1",
    ("BB7", "Clayton"): "theta7 = 1",
    ("BB7", "Joe"): "delta7 → 0",
    ("BB8", "Joe"): "delta8 = 1",
    ("Tawn1", "GH"): "psi = 1",
    ("Tawn2", "GH"): "psi = 1",
    ("Tawn3", "Tawn1"): "psi_u = 1",
    ("Tawn3", "Tawn2"): "psi_v = 1",
}


@dataclass(frozen=True)
class _Test:
    family: str
    statistic: float
    p_value: float


@dataclass(frozen=True)
class IndependenceLRTest(_Test):
    """`boundary` says that τ = 0 is an end of the family's range."""

    null_distribution: str
    boundary: bool
    tau_k: float
    log_likelihood: float
    n_obs: int
    n_eff: float


@dataclass(frozen=True)
class SubmodelLRTest(_Test):
    """`boundary_note` says where the smaller family lies in the larger."""

    null_distribution: str
    boundary: bool
    submodel: str
    boundary_note: str
    full_params: dict[str, float]
    sub_params: dict[str, float]
    log_likelihood_full: float
    log_likelihood_sub: float
    n_obs: int
    n_eff: float


@dataclass(frozen=True)
class MleTauDiscrepancyTest(_Test):
    """`difference` is `tau_mle` − `tau_tau`, and `correlation` is that of the two estimates."""

    difference: float
    se_difference: float
    tau_mle: float
    tau_tau: float
    theta_mle: float
    theta_tau: float
    se_tau_mle: float
    se_tau_tau: float
    correlation: float
    at_boundary: bool
    boundary: tuple[str, ...]
    n_obs: int
    n_eff: float


def _likelihood_ratio(gain: float, boundary: bool) -> tuple[float, float, str, bool]:
    """The statistic, its p-value and its law. A gain within the search's precision is none."""
    statistic = 0.0 if gain < 1e-6 else 2 * gain
    p_value = (1 if boundary else 2) * float(ndtr(-math.sqrt(statistic))) if statistic else 1.0
    return statistic, p_value, "0.5*chi2(0) + 0.5*chi2(1)" if boundary else "chi2(1)", boundary


def independence_lr_test(
    family: Any, uv: ArrayLike, weights: ArrayLike | None = None
) -> IndependenceLRTest:
    """Test independence within a one-parameter family, on pseudo-observations."""
    family = one_parameter(family, "the independence test")
    low, high = family.tau_range
    if not (low <= 0 <= high and family.independent_at_zero):
        raise InputError(f"the {family.name} family does not contain independence")
    fit = fit_sample(family, Observations.of(uv, weights, pseudo_obs=True), "mle")
    verdict = _likelihood_ratio(fit.log_likelihood, 0 in (low, high))
    return IndependenceLRTest(
        family.__name__, *verdict, fit.tau_k, fit.log_likelihood, fit.n_obs, fit.n_eff
    )


def unrotated(family: Family) -> tuple[str, bool, bool]:
    """The name of the family beneath any rotations, and whether u and v are reflected."""
    if not issubclass(family, Rotated):
        return family.name, False, False
    name, flip_u, flip_v = unrotated(family.family)
    return name, flip_u != family.flip_u, flip_v != family.flip_v


def submodel_lr_test(
    full_family: Any,
    sub_family: Any,
    uv: ArrayLike,
    weights: ArrayLike | None = None,
    *,
    B: int | None = None,
    seed: Any = None,
    n_jobs: int | None = None,
) -> SubmodelLRTest:
    """Test a smaller family against a larger one that has it on its boundary.

    The limiting law ignores that the margins are ranks. With `B`, the p-value comes from that
    many refitted simulations of the smaller family instead.
    """
    families = as_family(full_family), as_family(sub_family)
    (outer, *outer_turn), (inner, *inner_turn) = map(unrotated, families)
    if (outer, inner) not in NESTINGS or outer_turn != inner_turn:
        known = ", ".join(f"{sub} in {full}" for full, sub in NESTINGS)
        raise InputError(
            f"{families[1].name} is not nested in {families[0].name}. "
            f"The nestings are {known}, and the same with both rotated alike"
        )
    sample = Observations.of(uv, weights, pseudo_obs=True)

    def tested(points: Observations) -> tuple[tuple[float, float, str, bool], FitResult, FitResult]:
        full, sub = (fit_sample(family, points, "mle") for family in families)
        return _likelihood_ratio(full.log_likelihood - sub.log_likelihood, True), full, sub

    verdict, full, sub = tested(sample)
    if B is not None:
        sample.refuse_weights("a simulated p-value")
        draws = simulated(lambda points: tested(points)[0][0], sub.copula, sample, B, seed, n_jobs)
        verdict = verdict[0], monte_carlo_p(verdict[0], draws), f"{B} simulations", True
    return SubmodelLRTest(
        families[0].__name__,
        *verdict,
        submodel=families[1].__name__,
        boundary_note=NESTINGS[outer, inner],
        full_params=full.copula.params,
        sub_params=sub.copula.params,
        log_likelihood_full=full.log_likelihood,
        log_likelihood_sub=sub.log_likelihood,
        n_obs=full.n_obs,
        n_eff=full.n_eff,
    )


def mle_tau_discrepancy_test(
    family: Any, uv: ArrayLike, weights: ArrayLike | None = None, *, bandwidth: int | str = 0
) -> MleTauDiscrepancyTest:
    """Test a one-parameter family by the gap between its two estimates of τ; NaN at a boundary.

    `bandwidth` is as in `standard_errors`.
    """
    family = one_parameter(family, "the discrepancy test")
    sample = Observations.of(uv, weights, pseudo_obs=True)
    likeliest, matched = (fit_sample(family, sample, method).copula for method in ("mle", "tau"))
    boundary = boundaries(likeliest) or boundaries(matched)
    with np.errstate(all="ignore"):
        a, b = (
            free_influence(likeliest, sample, "mle") @ tau_slopes(likeliest),
            tau_influence(matched, sample),
        )
        z = sample.series(np.column_stack([a - b, a, b]) * (math.nan if boundary else 1))
        cov = long_run(z, chosen_lags(z[:, 0], bandwidth)) / sample.size**2
        se, difference = np.sqrt(cov.diagonal()), likeliest.tau_k - matched.tau_k
        statistic, correlation = float(difference / se[0]), float(cov[1, 2] / se[1] / se[2])
    native = native_name(matched)
    return MleTauDiscrepancyTest(
        family=family.__name__,
        statistic=statistic,
        p_value=2 * float(ndtr(-abs(statistic))),
        difference=difference,
        se_difference=float(se[0]),
        tau_mle=likeliest.tau_k,
        tau_tau=matched.tau_k,
        theta_mle=getattr(likeliest, native),
        theta_tau=getattr(matched, native),
        se_tau_mle=float(se[1]),
        se_tau_tau=float(se[2]),
        correlation=correlation,
        at_boundary=bool(boundary),
        boundary=boundary,
        n_obs=len(sample.weights),
        n_eff=sample.size,
    )
