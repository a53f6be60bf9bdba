"""Is one copula family significantly better than another?

Each function takes pointwise log-densities, or the fits themselves. Only fits let a test allow for
the ranks and for the estimation of the parameters.
"""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from latentia._diagnostics.contrasts import Entrant, Rules, contrast, gated, tournament
from latentia._diagnostics.inputs import finite, vector
from latentia._diagnostics.overlap import Omega2Test, overlap_test
from latentia._diagnostics.verdicts import (
    ComparisonMatrix,
    ComparisonResult,
    ConfidenceSet,
    Tournament,
)
from latentia._numerics import Array
from latentia._numerics.bootstrap import checked_level
from latentia._numerics.parallel import numerical_work
from latentia._numerics.ranks import cumulative_weight
from latentia._numerics.unit import from_logit
from latentia._validation import suggestion
from latentia.copulas import CopulaVirt, FitResult, validate_weights
from latentia.copulas.catalogue import as_copula
from latentia.copulas.comparison import Contest
from latentia.copulas.observations import checked_pairs
from latentia.copulas.points import as_unit
from latentia.exceptions import InputError

Evidence = ArrayLike | FitResult
Candidates = Mapping[str, Evidence] | Sequence[FitResult]


def checked_rules(options: Mapping[str, Any], others: Sequence[str] = ()) -> Rules:
    known = [field.name for field in fields(Rules)]
    if unknown := [key for key in options if key not in (*known, *others)]:
        raise InputError(f"unknown option {unknown[0]!r}{suggestion(unknown[0], known)}")
    return Rules(**{key: options[key] for key in known if key in options})


def _fits(evidence: Sequence[Any], weights: Any) -> list[FitResult] | None:
    """The fits, on one sample; None if these are log-densities."""
    if not any(isinstance(item, FitResult) for item in evidence):
        return None
    if not all(isinstance(item, FitResult) for item in evidence) or weights is not None:
        raise InputError("give only fits, which hold their own weights, or only log-densities")
    first = evidence[0]._sample
    for fit in evidence:
        if not all(
            np.array_equal(getattr(fit._sample, key), getattr(first, key))
            for key in ("uv", "weights", "kept")
        ):
            raise InputError("the families must be fitted to the same data, with the same weights")
    return [replace(fit, _sample=first) for fit in evidence]


def _entrants(
    names: Sequence[str], evidence: Sequence[Any], n_params: Sequence[float], weights: Any
) -> tuple[list[Entrant], Array]:
    entrants: list[Entrant] = []
    for name, values, k in zip(names, evidence, n_params, strict=True):
        if not (isinstance(k, Real) and 0 <= float(k) < np.inf):
            raise InputError(f"{name} needs a number of parameters from 0 up, not {k!r}")
        n = len(entrants[0].log_pdf) if entrants else None
        entrants.append(Entrant(name, vector(f"{name}'s log-densities", values, n, check=False), k))
    if (n := len(entrants[0].log_pdf)) < 2:
        raise InputError(f"at least 2 log-densities are needed, not {n}")
    return entrants, np.ones(n) if weights is None else validate_weights(weights, n)


def _overlap(fits: list[FitResult], rules: Rules, ranks: bool) -> Omega2Test:
    sample, (a, b) = fits[0]._sample, fits
    gaps, weights = np.zeros((2, len(sample.kept)))
    gaps[sample.kept] = a.copula.logpdf_array(a.uv) - b.copula.logpdf_array(b.uv)
    weights[sample.kept], n_params = sample.weights, a.n_params + b.n_params
    options = rules.alpha, rules.bandwidth, fits, ranks, rules.seed
    return overlap_test(gaps, weights, n_params, *options)


def _fitted_tournament(
    names: Sequence[str], fits: list[FitResult], rules: Rules, ranks: Any, n_jobs: int | None
) -> Tournament:
    if rules.n_eff != "sum" or rules.method == "exact":
        raise InputError('n_eff="kish" and method="exact" are for log-densities, not for fits')
    shared = {key: getattr(rules, key) for key in ("correction", "alpha", "bandwidth", "B", "seed")}
    ranks = ranks is None or bool(ranks)
    results: dict[tuple[str, str], ComparisonResult] = {}
    contest = Contest(fits, rules.test, ranks=ranks, n_jobs=n_jobs, **shared)
    for a, b in itertools.combinations(range(len(fits)), 2):
        values: dict[str, Any] = vars(contest.result(a, b)) | {"names": (names[a], names[b])}
        size = values["n_eff"]
        if rules.test == "clarke":
            values |= {"count": values["estimate"] * size, "n_trials": size}
        result = ComparisonResult(**values, sum_weights=size, ranks=ranks, estimated=True)
        if rules.pretest_omega2:
            result = gated(result, _overlap([fits[a], fits[b]], rules, ranks))
        results |= {result.names[::-1]: result.swapped(), result.names: result}
    scores = dict(zip(names, contest.scores.tolist(), strict=True))
    return Tournament(scores, results, contest.noise, rules.test, rules.alpha, rules.correction)


def margin_correction_derivatives(
    copula_a: CopulaVirt, copula_b: CopulaVirt, uv: ArrayLike, h: float = 1e-4
) -> tuple[Array, Array]:
    """∂m/∂u and ∂m/∂v of m = ln c_A − ln c_B, by central differences of step h in the logits."""
    a, b, step = as_copula(copula_a), as_copula(copula_b), checked_level("h", h)
    u, v = map(as_unit, checked_pairs(uv, least=1)[0])
    slopes = []
    for t in (u, v):
        moved = [from_logit(t.log_p - t.log_q + shift) for shift in (step, -step)]
        points = [(at, v) if t is u else (u, at) for at in moved]
        up, down = (a._log_pdf(*point) - b._log_pdf(*point) for point in points)
        slopes.append((up - down) / (2 * step * t.p * t.q))
    return slopes[0], slopes[1]


def _rank_terms(uv: Any, slopes: dict[str, Any], weights: Array) -> Array:
    """W₁(u) + W₂(v), where W₁(x) is the mean of ∂m/∂u · 1{u ≥ x}."""
    if uv is None or any(slope is None for slope in slopes.values()):
        raise InputError(
            "allowing for ranks takes the two fits, or else uv with dm_du and dm_dv from "
            "margin_correction_derivatives"
        )
    (columns, mass, kept), terms = checked_pairs(uv, weights, least=1), np.zeros(len(weights))
    for column, (name, slope) in zip(columns, slopes.items(), strict=True):
        pulls = finite(name, np.where(kept, vector(name, slope, len(weights), check=False), 0))
        terms[kept] += cumulative_weight(-column, pulls[kept] * mass / mass.sum())
    return terms


@numerical_work()
def _duel(
    evidence: list[Any],
    weights: Any,
    n_params: tuple[float, float],
    names: Sequence[str] | None,
    rules: Rules,
    ranks: bool | None,
    n_jobs: int | None = None,
    uv: Any = None,
    **slopes: Any,
) -> ComparisonResult:
    fits = _fits(evidence, weights)
    names = names or ([fit.copula.name for fit in fits] if fits else ["A", "B"])
    if len(names) != 2:
        raise InputError(f"names must be a pair, not {names!r}")
    if fits:
        return _fitted_tournament(names, fits, rules, ranks, n_jobs).results[names[0], names[1]]
    (a, b), mass = _entrants(names, evidence, n_params, weights)
    ranked = any(part is not None for part in (uv, *slopes.values())) if ranks is None else ranks
    return contrast(a, b, mass, rules, _rank_terms(uv, slopes, mass) if ranked else None)[0]


def vuong_test(
    logc_a: Evidence,
    logc_b: Evidence,
    weights: ArrayLike | None = None,
    *,
    k_a: float = 1,
    k_b: float = 1,
    correction: str = "none",
    alpha: float = 0.05,
    bandwidth: int | str = "auto",
    n_eff: str = "sum",
    names: tuple[str, str] | None = None,
    ranks: bool | None = None,
    uv: ArrayLike | None = None,
    dm_du: ArrayLike | None = None,
    dm_dv: ArrayLike | None = None,
    pretest_omega2: bool = False,
) -> ComparisonResult:
    """Vuong's (1989) test that two families have the same expected log-likelihood.

    Args:
        logc_a, logc_b: Two results of `fit`, or two arrays of log-densities in time order.
        weights, k_a, k_b: With arrays, the rows' weights and the numbers of parameters.
        correction: The charge for parameters: "none", "akaike" or "schwarz".
        bandwidth: The lags of serial dependence allowed for.
        n_eff: "sum" takes weights as frequencies, and "kish" as fixed multipliers.
        ranks: Whether the margins are ranks (Chen and Fan 2006). By default they are for fits, and
            for arrays that come with `uv` and the `margin_correction_derivatives`.
        pretest_omega2: Call a tie unless `omega2_test` tells the families apart.
    """
    rules = Rules("vuong", correction, alpha, bandwidth, n_eff, pretest_omega2=pretest_omega2)
    given = [logc_a, logc_b], weights, (k_a, k_b), names
    return _duel(*given, rules, ranks, uv=uv, dm_du=dm_du, dm_dv=dm_dv)


def clarke_test(
    logc_a: Evidence,
    logc_b: Evidence,
    weights: ArrayLike | None = None,
    *,
    k_a: float = 1,
    k_b: float = 1,
    correction: str = "none",
    alpha: float = 0.05,
    bandwidth: int | str = "auto",
    n_eff: str = "sum",
    method: str = "auto",
    names: tuple[str, str] | None = None,
    ranks: bool | None = None,
    B: int = 200,
    seed: Any = 0,
    n_jobs: int | None = None,
) -> ComparisonResult:
    """Clarke's (2007) test that each family wins half of the rows. See `vuong_test` for options.

    Pass the fits, which are then refitted on B resamples. Arrays are right only for parameters
    that were not fitted to these rows; otherwise the test rejects far too often. For arrays,
    `method` is "normal", or "exact" (binomial), which "auto" picks with `bandwidth=0`.
    """
    rules = Rules("clarke", correction, alpha, bandwidth, n_eff, method, B=B, seed=seed)
    return _duel([logc_a, logc_b], weights, (k_a, k_b), names, rules, ranks, n_jobs)


@numerical_work()
def omega2_test(
    logc_a: Evidence,
    logc_b: Evidence,
    weights: ArrayLike | None = None,
    *,
    k_a: float = 1,
    k_b: float = 1,
    alpha: float = 0.05,
    bandwidth: int | str = "auto",
    ranks: bool = True,
) -> Omega2Test:
    """Test that two fitted families coincide, in which case Vuong's statistic is not normal.

    Fits give Vuong's weighted sum of χ² variables. Arrays give its bound χ²(k_a + k_b), which is
    conservative for maximum-likelihood fits to independent rows.
    """
    rules = Rules(alpha=alpha, bandwidth=bandwidth)
    if fits := _fits([logc_a, logc_b], weights):
        return _overlap(fits, rules, ranks)
    (a, b), mass = _entrants("AB", [logc_a, logc_b], (k_a, k_b), weights)
    gaps = np.where(mass > 0, a.log_pdf - b.log_pdf, 0.0)
    return overlap_test(gaps, mass, k_a + k_b, rules.alpha, bandwidth)


@numerical_work()
def _all_pairs(
    candidates: Any, weights: Any, n_params: Any, options: dict[str, Any], draws: bool
) -> Tournament:
    if isinstance(candidates, list | tuple) and all(isinstance(c, FitResult) for c in candidates):
        candidates = {fit.copula.name: fit for fit in candidates}
    if not (isinstance(candidates, Mapping) and candidates):
        raise InputError("give a dict of log-densities or fits by name, or a list of fits")
    names, evidence = list(candidates), list(candidates.values())
    if fits := _fits(evidence, weights):
        rules = checked_rules(options, ("ranks", "n_jobs"))
        return _fitted_tournament(names, fits, rules, options.get("ranks"), options.get("n_jobs"))
    counts = [1 if n_params is None else n_params.get(name) for name in names]
    entrants, mass = _entrants(names, evidence, counts, weights)
    return tournament(entrants, mass, checked_rules(options), draws=draws)


def comparison_matrix(
    log_densities: Candidates,
    weights: ArrayLike | None = None,
    *,
    n_params: Mapping[str, float] | None = None,
    **options: Any,
) -> ComparisonMatrix:
    """Test every pair of a dict of log-densities or fits, or of the list that `fit_best` returns.

    The options are `test`, "vuong" or "clarke", and that test's own.
    """
    return _all_pairs(log_densities, weights, n_params, options, draws=False).matrix()


def confidence_set(
    log_densities: Candidates,
    weights: ArrayLike | None = None,
    *,
    n_params: Mapping[str, float] | None = None,
    best: str | None = None,
    scores: Mapping[str, float] | None = None,
    adjust: str | None = "mcs",
    **options: Any,
) -> ConfidenceSet:
    """The families that include the best one with confidence 1 − `alpha`.

    This is the model confidence set of Hansen, Lunde and Nason (2011). With `adjust` set to "holm",
    "bonferroni" or None, each family is instead tested against `best` alone. That is by default the
    one with the highest of `scores`, or of the corrected log-likelihoods, and is always a member.
    Other options are those of `comparison_matrix`.
    """
    outcomes = _all_pairs(log_densities, weights, n_params, options, draws=adjust == "mcs")
    return outcomes.confidence_set(best, scores, adjust)
