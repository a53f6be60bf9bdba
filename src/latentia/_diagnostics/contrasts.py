"""Vuong's and Clarke's tests on weighted log-densities in time order."""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy.special import bdtr, ndtr

from latentia._diagnostics.overlap import overlap_test
from latentia._diagnostics.verdicts import ComparisonResult, Tournament
from latentia._numerics import Array
from latentia._numerics.bootstrap import checked_level
from latentia._numerics.hac import chosen_lags, long_run
from latentia._validation import generator, one_of, whole_number
from latentia.copulas.comparison import CORRECTIONS
from latentia.exceptions import InputError

# The correlations between the pairs' statistics are read from at most this many runs of rows.
_RUNS = 250


class Entrant(NamedTuple):
    name: str
    log_pdf: Array
    n_params: float


@dataclass
class Rules:
    """The options of a comparison. `B` and `seed` give the normal draws of a confidence set."""

    test: str = "vuong"
    correction: str = "none"
    alpha: float = 0.05
    bandwidth: int | str = "auto"
    n_eff: str = "sum"
    method: str = "auto"
    pretest_omega2: bool = False
    B: int | None = None
    seed: Any = 0

    def __post_init__(self) -> None:
        one_of("test", self.test, ("vuong", "clarke"))
        one_of("correction", self.correction, CORRECTIONS)
        one_of("n_eff", self.n_eff, ("sum", "kish"))
        one_of("method", self.method, ("auto", "normal", *["exact"] * (self.test == "clarke")))
        self.alpha = checked_level("alpha", self.alpha)
        if self.pretest_omega2 and self.test != "vuong":
            raise InputError("pretest_omega2 belongs to Vuong's test")

    def size(self, weights: Array) -> float:
        total = float(weights.sum())
        return total**2 / float(weights @ weights) if self.n_eff == "kish" and total else total

    def charge(self, weights: Array) -> float:
        """For each parameter."""
        return CORRECTIONS[self.correction](self.size(weights))

    def is_exact(self, weights: Array) -> bool:
        possible = self.bandwidth == 0 and self.n_eff == "sum" and not (weights % 1).any()
        if self.method == "exact" and not possible:
            raise InputError('the exact test needs whole weights, bandwidth=0 and n_eff="sum"')
        return possible and self.test == "clarke" and self.method != "normal"


def gated(result: ComparisonResult, omega2: Any) -> ComparisonResult:
    """Families that cannot be told apart are tied, whatever the statistic."""
    tied = not omega2.reject and result.method == "normal"
    return replace(result, omega2=omega2, method="omega2_pretest" if tied else result.method)


def contrast(
    a: Entrant,
    b: Entrant,
    weights: Array,
    rules: Rules,
    by_ranks: Array | None = None,
    by_fit: Array | None = None,
) -> tuple[ComparisonResult, Array]:
    """The test, and each row's part in the error of its estimate.

    `by_ranks` is added to the differences in their variance alone. `by_fit` is each row's effect
    on the estimate through fitted parameters; with it, weights are random and not frequencies.
    """
    size, total, counted = rules.size(weights), float(weights.sum()), weights > 0
    penalty = rules.charge(weights) * (a.n_params - b.n_params)
    gaps = np.where(counted, a.log_pdf - b.log_pdf, 0.0)
    z = np.zeros(len(gaps))
    result = ComparisonResult(
        *(
            rules.test,
            (a.name, b.name),
            0.0,
            1.0,
            rules.alpha,
            math.nan,
            penalty,
            math.nan,
            size,
            0,
        ),
        *(rules.correction, "degenerate", total, rules.n_eff),
        ranks=by_ranks is not None,
        estimated=by_fit is not None,
    )
    mean, exact = float(weights @ gaps) / total, rules.is_exact(weights) and by_fit is None
    if math.isnan(mean):
        return replace(result, statistic=mean, p_value=mean, method="undetermined"), z
    if math.isinf(mean):
        return replace(result, statistic=mean, p_value=0.0, estimate=mean, method="infinite"), z
    power = 0.5 if rules.n_eff == "sum" and by_fit is None else 1
    if rules.test == "vuong":
        terms = gaps if by_ranks is None else gaps + by_ranks
        result, lead = replace(result, estimate=mean), mean - penalty / size
        z = centred = weights**power * (terms - weights @ terms / total) / total
        floor = 1e-12 * np.abs([a.log_pdf[counted], b.log_pdf[counted]]).max(initial=1)
    else:
        weights, wins = weights * (gaps != penalty / size), gaps > penalty / size
        size, total, count = rules.size(weights), float(weights.sum()), float(weights @ wins)
        result = replace(result, n_eff=size, count=count, n_trials=total)
        if not total:
            return result, z
        result, lead, floor = replace(result, estimate=count / total), count / total - 0.5, 0.0
        z, centred = (weights**power * (wins - share) / total for share in (0.5, count / total))
    if by_fit is not None:
        z = centred = centred + by_fit
    lags = chosen_lags(centred, rules.bandwidth)
    variance = float(long_run(z, lags))
    if by_fit is not None and rules.test == "vuong":  # the noise that remains where fits coincide
        variance += (a.n_params + b.n_params) / (2 * total**2)
    result = replace(result, sd=math.sqrt(variance * size), bandwidth=lags)
    if result.sd > floor:
        statistic = lead / math.sqrt(variance)
        tail = bdtr(min(count, total - count), int(total), 0.5) if exact else ndtr(-abs(statistic))
        method = "exact" if exact else "normal"
        result = replace(
            result, statistic=statistic, p_value=min(2 * float(tail), 1), method=method
        )
    if rules.pretest_omega2:
        n_params = a.n_params + b.n_params
        result = gated(result, overlap_test(gaps, weights, n_params, rules.alpha, rules.bandwidth))
    return result, z


def tournament(
    entrants: Sequence[Entrant],
    weights: Array,
    rules: Rules,
    by_fit: Callable[[int, int], Array] | None = None,
    draws: bool = True,
) -> Tournament:
    """Test every pair. `by_fit(a, b)` is as for `contrast`; only a confidence set needs `draws`."""
    n, m = len(weights), len(entrants)
    results: dict[tuple[str, str], ComparisonResult] = {}
    starts = np.arange(0, n, max(-(-n // _RUNS), round(n ** (1 / 3))))
    runs = np.zeros((len(starts), m, m))
    for a, b in itertools.combinations(range(m), 2):
        result, z = contrast(
            entrants[a], entrants[b], weights, rules, None, by_fit and by_fit(a, b)
        )
        results |= {result.names: result, result.names[::-1]: result.swapped()}
        runs[:, a, b] = np.add.reduceat(z - z.mean(), starts)
    runs -= runs.transpose(0, 2, 1)
    runs /= np.maximum(np.sqrt((runs**2).sum(axis=0)), 1e-300)
    B = whole_number("B", 2000 if rules.B is None else rules.B, 2) * draws
    noise = np.tensordot(generator(rules.seed).standard_normal((B, len(starts))), runs, 1)
    counted, charge = weights > 0, rules.charge(weights)
    scores = {
        name: float(weights[counted] @ log_pdf[counted]) - charge * k
        for name, log_pdf, k in entrants
    }
    return Tournament(scores, results, noise, rules.test, rules.alpha, rules.correction)
