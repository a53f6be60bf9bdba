"""The outcomes of comparing families: one pair, every pair, and the set that holds the best."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from operator import attrgetter

import numpy as np

from latentia import copulas
from latentia._diagnostics.overlap import Omega2Test
from latentia._numerics import Array
from latentia._validation import one_of
from latentia.copulas.comparison import elimination_p_values
from latentia.exceptions import InputError


@dataclass(frozen=True)
class ComparisonResult(copulas.ComparisonResult):
    """Family A against family B. A positive statistic favours A; the p-value is two-sided.

    `method` is "normal", "exact", "infinite" (one likelihood is zero), "degenerate" (nothing
    varies), "omega2_pretest" or "undetermined". `count` of Clarke's `n_trials` favour A.
    `estimated` says whether the error allows for the fitting of the parameters.
    """

    method: str = "normal"
    sum_weights: float = math.nan
    n_eff_kind: str = "sum"
    count: float = math.nan
    n_trials: float = math.nan
    ranks: bool = False
    omega2: Omega2Test | None = None
    estimated: bool = False

    @property
    def tie(self) -> bool:
        return self.p_value > self.alpha or self.method == "omega2_pretest"

    @property
    def decision(self) -> str:
        """One of "A", "B", "tie" and "undetermined"."""
        return "undetermined" if math.isnan(self.p_value) else super().decision

    @property
    def preferred(self) -> str | None:
        return None if math.isnan(self.p_value) else super().preferred

    def swapped(self) -> ComparisonResult:
        return replace(replace(self, **vars(super().swapped())), count=self.n_trials - self.count)

    def __str__(self) -> str:
        verdict = f"{self.preferred} is preferred" if self.preferred else self.decision
        return (
            f"{self.test.title()}'s test of {self.names[0]} against {self.names[1]}: "
            f"Z = {self.statistic:+.2f}, p = {self.p_value:.3g}; {verdict} at {self.alpha:g}"
        )


class ComparisonMatrix(copulas.ComparisonMatrix):
    """Every pair's test, without allowance for their number. Row a is `names[a]` as family A."""

    @property
    def decision(self) -> list[list[str]]:
        """The preferred family's name, "tie" or "undetermined", with "—" on the diagonal."""
        words = {pair: test.preferred or test.decision for pair, test in self.results.items()}
        return [[words.get((a, b), "—") for b in self.names] for a in self.names]


@dataclass(frozen=True)
class ConfidenceSet(copulas.ConfidenceSet):
    """The families not shown to be worse, `best` first. `comparisons` test it against each."""

    adjust: str | None = "mcs"


def checked_adjustment(adjust: str | None) -> str | None:
    known = "mcs", "holm", "bonferroni"
    return None if adjust is None else one_of("adjust, unless it is None,", adjust, known)


def _adjusted(p_values: Array, adjust: str | None) -> Array:
    order, m = np.argsort(p_values), len(p_values)
    factors = {"holm": m - np.arange(m), "bonferroni": m, None: 1}[adjust]
    return np.maximum.accumulate(np.minimum(p_values[order] * factors, 1))[np.argsort(order)]


def _lead(result: ComparisonResult) -> float:
    return 0.0 if result.method == "omega2_pretest" else result.statistic


@dataclass
class Tournament:
    """The tests of all ordered pairs. `noise` holds (B, M, M) statistics of equally good fits."""

    scores: dict[str, float]
    results: dict[tuple[str, str], ComparisonResult]
    noise: Array
    test: str
    alpha: float
    correction: str

    def _table(self, entry: Callable[[ComparisonResult], float], diagonal: float) -> Array:
        cells = {pair: entry(result) for pair, result in self.results.items()}
        return np.array([[cells.get((a, b), diagonal) for b in self.scores] for a in self.scores])

    def matrix(self) -> ComparisonMatrix:
        z, p = self._table(attrgetter("statistic"), 0.0), self._table(attrgetter("p_value"), 1.0)
        settings = self.test, self.alpha, self.correction
        return ComparisonMatrix(list(self.scores), z, p, dict(self.results), *settings)

    def confidence_set(
        self, best: str | None, scores: Mapping[str, float] | None, adjust: str | None
    ) -> ConfidenceSet:
        if lacking := [name for name in self.scores if name not in (scores or self.scores)]:
            raise InputError(f"scores has no entry for {lacking[0]!r}")
        merit = {name: float((scores or self.scores)[name]) for name in self.scores}
        order = sorted(merit, key=lambda name: (math.isnan(merit[name]), -merit[name]))
        best = order[0] if best is None else one_of("best", best, merit)
        tests = {name: self.results[best, name] for name in order if name != best}
        if checked_adjustment(adjust) == "mcs":
            statistic = np.nan_to_num(self._table(_lead, 0.0))
            levels = dict(zip(merit, elimination_p_values(statistic, self.noise), strict=True))
            worse = set(tests)
        else:
            raw = np.array([test.p_value for test in tests.values()])
            levels = dict(zip(tests, _adjusted(raw, adjust), strict=True))
            worse = {name for name, test in tests.items() if test.decision == "A"}
        excluded = [name for name in tests if name in worse and levels[name] <= self.alpha]
        return ConfidenceSet(
            best=best,
            members=[best, *(name for name in tests if name not in excluded)],
            excluded=excluded,
            scores=merit,
            comparisons=dict(tests),
            p_adjusted={name: float(levels[name]) for name in tests},
            alpha=self.alpha,
            test=self.test,
            correction=self.correction,
            adjust=adjust,
        )
