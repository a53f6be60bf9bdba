"""Vuong's pre-test: can two fitted families be told apart at all?"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import chdtrc

from latentia._numerics import Array
from latentia._numerics.bootstrap import monte_carlo_p
from latentia._numerics.hac import chosen_lags, lags_for, long_run, sampling_law
from latentia._validation import generator
from latentia.copulas import FitResult
from latentia.copulas.hypotheses import NESTINGS, unrotated
from latentia.copulas.influence import free_influence, scores

_DRAWS = 10_000


@dataclass(frozen=True)
class Omega2Test:
    """A test that the variance ω² of the difference between two log-densities is zero.

    `omega2` estimates it, `sd` is its root, and `statistic` is `omega2` over its standard error.
    Near zero that ratio is not normal, so the p-value compares `n_eff · omega2` with a sum of χ²
    variables. It is an upper bound if the test is `conservative`.
    """

    statistic: float
    p_value: float
    alpha: float
    reject: bool
    omega2: float
    sd: float
    n_eff: float
    bandwidth: int
    conservative: bool = True


def _nested(a: FitResult, b: FitResult) -> bool:
    (first, *turn), (second, *other_turn) = (unrotated(type(fit.copula)) for fit in (a, b))
    return turn == other_turn and ((first, second) in NESTINGS or (second, first) in NESTINGS)


def _from_fits(
    omega2: float, fits: list[FitResult], ranks: bool, bandwidth: int | str, seed: Any
) -> float:
    """Where two families coincide, their fits differ by the scores times the estimates' errors."""
    sample, gradients, influences = fits[0]._sample, [], []
    for sign, fit in zip((1, -1), fits, strict=True):
        if fit.n_params:
            gradients.append(sign * scores(fit.copula, sample.u, sample.v))
            influences.append(free_influence(fit.copula, sample, fit.method, ranks))
    z, spread = (sample.series(np.hstack(each)) for each in (influences, gradients))
    if not np.isfinite(z).all():
        return math.nan
    lags, rng = chosen_lags(z, lags_for(sample.uv, bandwidth)), generator(seed)
    errors = long_run(z, lags) / sample.size**2
    weights = np.abs(np.linalg.eigvals(errors @ spread.T @ spread / sample.size))
    shrinkage, degrees = sampling_law(len(z), lags)
    # A score for the tails is itself heavy-tailed, so that its variance rests on few rows.
    degrees = 1 / (1 / degrees + ((z**4).sum(axis=0) / (z**2).sum(axis=0) ** 2).max() / 2)
    draws = rng.standard_t(degrees, (_DRAWS, len(weights))) ** 2 @ weights / shrinkage
    # Half of the estimates of a parameter on its boundary stay there.
    return monte_carlo_p(omega2, draws) / (1 + _nested(*fits))


def overlap_test(
    gaps: Array,
    weights: Array,
    n_params: float,
    alpha: float,
    bandwidth: int | str,
    fits: list[FitResult] | None = None,
    ranks: bool = True,
    seed: Any = 0,
) -> Omega2Test:
    """Without the fits, or without a curvature at them, χ² on `n_params` degrees is the bound."""
    size = float(weights.sum())
    squares = (gaps - weights @ gaps / size) ** 2
    omega2 = float(weights @ squares / size)
    z = np.sqrt(weights) * (squares - omega2)
    lags = chosen_lags(z, bandwidth) if math.isfinite(omega2) else 0
    sd, error = math.sqrt(omega2), math.sqrt(long_run(z, lags)) / size
    p_value = _from_fits(omega2, fits, ranks, bandwidth, seed) if fits and sd > 0 else math.nan
    if conservative := math.isnan(p_value):
        p_value = float(chdtrc(max(n_params, 1e-9), size * omega2)) if omega2 else 1.0
    statistic = omega2 / error if error else 0.0
    return Omega2Test(
        statistic, p_value, alpha, p_value <= alpha, omega2, sd, size, lags, conservative
    )
