"""What is learnt by refitting: goodness of fit, bootstrap intervals and cross-validation."""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from latentia._numerics import Array, Indices
from latentia._numerics.bootstrap import (
    checked_level,
    monte_carlo_p,
    percentile_interval,
    replicates,
    resampled_rows,
    valid,
)
from latentia._numerics.parallel import numerical_work
from latentia._numerics.ranks import dominated_weight
from latentia._validation import generator, whole_number
from latentia.copulas.catalogue import Family
from latentia.copulas.estimators import estimate
from latentia.copulas.observations import Observations
from latentia.copulas.pairings import Pairings
from latentia.exceptions import InputError

if TYPE_CHECKING:
    from latentia.copulas.base import CopulaVirt


@dataclass(frozen=True, eq=False)
class GoFResult:
    """A Cramér–von Mises statistic, and its p-value from refitted simulations."""

    statistic: float
    p_value: float
    B: int
    n_valid_bootstrap: int
    bootstrap_stats: Array = field(repr=False)

    @classmethod
    def of(cls, statistic: float, values: Array) -> Self:
        kept = valid(values)
        return cls(statistic, monte_carlo_p(statistic, values), len(values), len(kept), kept)


def cramer_von_mises(x: Array, y: Array, cdf: Array) -> float:
    """Σ (F_n − F)² over the points (x, y), at which F is `cdf`."""
    gaps = dominated_weight(x, y) / len(x) - cdf
    return float(gaps @ gaps)


def simulated(
    statistic: Callable[[Observations], float],
    null: CopulaVirt,
    sample: Observations,
    B: int,
    seed: Any,
    n_jobs: int | None,
) -> Array:
    """`statistic` of B samples from `null`, each with the sample's own values."""
    pairings = Pairings(sample)
    return pairings.simulated(
        lambda partners: [statistic(pairings.sample(row)) for row in partners],
        null,
        B,
        seed,
        n_jobs,
    )


@numerical_work()
def gof_test(
    family: Family, method: str, sample: Observations, B: int, seed: Any, n_jobs: int | None
) -> GoFResult:
    ranked = Observations.of(sample.uv, None, pseudo_obs=False)
    null, pairings = estimate(family, ranked, method).copula, Pairings(ranked)
    distances = partial(pairings.distances, family, method)
    with numerical_work():
        # Refitted as the replicates are, so that one with the same ranks ties with it exactly.
        observed = float(distances(pairings.observed[None])[0])
        statistic = cramer_von_mises(ranked.u.p, ranked.v.p, null._coarse_cdf(ranked.u, ranked.v))
    result = GoFResult.of(observed, pairings.simulated(distances, null, B, seed, n_jobs))
    return result if ranked.ties else replace(result, statistic=statistic)


def resampled(
    statistic: Callable[[Array], Any],
    data: Array,
    shape: tuple[int, ...],
    B: int,
    seed: Any,
    n_jobs: int | None,
    block: int,
) -> Array:
    """`statistic` of B resamples of the rows; NaN for one that it refuses, such as a constant."""
    block = whole_number("block", block, 1, len(data) // 2)

    def replicate(rng: np.random.Generator) -> Any:
        try:
            return statistic(data[resampled_rows(rng, len(data), block)])
        except InputError:
            return np.full(shape, math.nan)

    return replicates(replicate, B, seed, n_jobs)


def tau_interval(
    family: Family,
    method: str,
    sample: Observations,
    B: int,
    alpha: float,
    seed: Any,
    n_jobs: int | None,
    block: int,
) -> tuple[float, float]:
    def tau(rows: Array) -> float:
        return estimate(family, Observations.of(rows, None, False), method).copula.tau_k

    checked_level("alpha", alpha)
    values = resampled(tau, sample.uv, (), B, seed, n_jobs, block)
    low, high = percentile_interval(values, alpha)
    if lost := B - len(valid(values)):
        warnings.warn(f"{lost} of {B} resamples had a constant column", stacklevel=3)
    return float(low), float(high)


def cross_validated(score: Callable[[Indices, Indices], float], n: int, K: int, seed: Any) -> float:
    """The sum of `score(training rows, held-out rows)` over K random folds."""
    folds = np.array_split(generator(seed).permutation(n), whole_number("K", K, 2, n))
    if (least := n - len(folds[0])) < 4:
        raise InputError(f"with K = {K}, a fold leaves {least} rows to fit, and 4 are needed")
    return sum(score(np.delete(np.arange(n), fold), fold) for fold in folds)
