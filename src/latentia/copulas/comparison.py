"""Is one fitted family better than another? Vuong's and Clarke's tests, and confidence sets."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy.special import ndtri, stdtr

from latentia._numerics import Array
from latentia._numerics.bootstrap import checked_level, monte_carlo_p, valid
from latentia._numerics.hac import chosen_lags, lags_for, long_run, sampling_law
from latentia._numerics.parallel import numerical_work
from latentia._validation import generator, one_of, whole_number
from latentia.copulas.estimators import estimate
from latentia.copulas.fitting import FitResult
from latentia.copulas.influence import likelihood_influence
from latentia.copulas.intervals import log_link
from latentia.copulas.likelihood import PENALTIES
from latentia.copulas.observations import Observations
from latentia.copulas.resampling import resampled
from latentia.exceptions import InputError

CORRECTIONS = {"none": PENALTIES["mle"], "akaike": PENALTIES["aic"], "schwarz": PENALTIES["bic"]}
_TINY = 1e-12  # differences that never vary are measured against rounding error


@dataclass(frozen=True)
class ComparisonResult:
    """Family A against family B. A positive statistic favours A; the p-value is two-sided.

    `estimate` is the mean difference of log-densities (Vuong) or the share of rows that A wins
    (Clarke), and `sd` is √n_eff times its standard error. `penalty` is what A is charged beyond B.
    """

    test: str
    names: tuple[str, str]
    statistic: float
    p_value: float
    alpha: float
    estimate: float
    penalty: float
    sd: float
    n_eff: float
    bandwidth: int
    correction: str

    @property
    def tie(self) -> bool:
        return self.p_value > self.alpha

    @property
    def decision(self) -> str:
        """One of "A", "B" and "tie"."""
        return "tie" if self.tie else "AB"[self.statistic < 0]

    @property
    def preferred(self) -> str | None:
        return None if self.tie else self.names[self.statistic < 0]

    def swapped(self) -> ComparisonResult:
        """B against A."""
        return replace(
            self,
            names=(self.names[1], self.names[0]),
            statistic=-self.statistic,
            estimate=(self.test == "clarke") - self.estimate,
            penalty=-self.penalty,
        )


@dataclass(frozen=True, eq=False)
class ComparisonMatrix:
    """Every pair's test, without allowance for their number. Row a is `names[a]` as family A."""

    names: list[str]
    statistic: Array
    p_value: Array
    results: dict[tuple[str, str], ComparisonResult] = field(repr=False)
    test: str
    alpha: float
    correction: str

    def result(self, a: str, b: str) -> ComparisonResult:
        return self.results[a, b]

    @property
    def decision(self) -> list[list[str]]:
        """The preferred family's name or "tie", with "—" on the diagonal."""
        return [
            ["—" if a == b else self.results[a, b].preferred or "tie" for b in self.names]
            for a in self.names
        ]

    def ties(self) -> list[tuple[str, str]]:
        return [pair for pair in itertools.combinations(self.names, 2) if self.results[pair].tie]


@dataclass(frozen=True)
class ConfidenceSet:
    """Hansen, Lunde and Nason's model confidence set, by decreasing corrected log-likelihood.

    A family is a member if its `p_adjusted` exceeds `alpha`. `comparisons` test `best` against
    each other family alone.
    """

    best: str
    members: list[str]
    excluded: list[str]
    scores: dict[str, float] = field(repr=False)
    comparisons: dict[str, ComparisonResult] = field(repr=False)
    p_adjusted: dict[str, float] = field(repr=False)
    alpha: float
    test: str
    correction: str

    @property
    def is_tie(self) -> bool:
        return len(self.members) > 1


def elimination_p_values(statistic: Array, noise: Array) -> Array:
    """The confidence set's p-value for each model, by the range statistic.

    `statistic` is (M, M), positive where the row beats the column, and `noise` holds (B, M, M)
    draws of it for equally good models.
    """
    left, p_values, level = np.arange(len(statistic)), np.ones(len(statistic)), 0.0
    while len(left) > 1:
        defeats = statistic[np.ix_(left, left)].max(axis=0)
        widest = noise[:, left[:, None], left].max(axis=(1, 2))
        level = max(level, monte_carlo_p(defeats.max(), widest))
        worst = len(left) - 1 - np.argmax(defeats[::-1])
        p_values[left[worst]], left = level, np.delete(left, worst)
    return p_values


def _against(values: Array) -> Array:
    """Differences between all pairs along the last axis."""
    return values[..., :, None] - values[..., None, :]


def _wins(log_pdfs: Array, charges: Array) -> Array:
    """(M, M) shares of the rows at which one fit beats another. Fits that coincide get half."""
    shares = np.empty((len(charges), len(charges)))
    for a, row in enumerate(log_pdfs):
        gaps = row - log_pdfs
        signs = np.sign(gaps - (charges[a] - charges)[:, None] / len(row))
        shares[a] = (1 + signs.mean(axis=1) * (np.abs(gaps).max(axis=1) > 1e-3)) / 2
    return shares


class Contest:
    """Fits of several families to one sample, and the noise in their differences.

    `correction` charges for parameters: "none", "akaike" or "schwarz". `bandwidth` is the number
    of lags of serial dependence allowed for. `ranks=False` takes the margins as known. `B` counts
    Vuong's normal draws (2,000) or Clarke's refitted resamples (200).
    """

    def __init__(
        self,
        fits: Sequence[FitResult],
        test: str,
        *,
        correction: str = "akaike",
        alpha: float = 0.05,
        bandwidth: int | str = "auto",
        ranks: bool = True,
        B: int | None = None,
        seed: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        if not fits or any(fit._sample is not fits[0]._sample for fit in fits):
            raise InputError("a comparison needs fits from one call of fit_best")
        self.test = one_of("test", test, ("vuong", "clarke"))
        self.correction = one_of("correction", correction, CORRECTIONS)
        self.alpha, self.fits, self.sample = checked_level("alpha", alpha), fits, fits[0]._sample
        self.names = [fit.copula.name for fit in fits]
        self.n_params = np.array([fit.n_params for fit in fits])
        self.charges = CORRECTIONS[correction](self.sample.size) * self.n_params
        self.scores = np.array([fit.log_likelihood for fit in fits]) - self.charges
        B = whole_number("B", (2000 if test == "vuong" else 200) if B is None else B, 2)
        with numerical_work():
            terms = [likelihood_influence(f.copula, self.sample, f.method, ranks) for f in fits]
            z = self.sample.series(np.column_stack(terms) - terms[0][:, None])
            self.lags = chosen_lags(z[:, 1:], lags_for(self.sample.uv, bandwidth))
            if test == "vuong":
                self.estimate, lead, self.se, self.noise = self._vuong(z, B, seed)
            else:
                self.estimate, lead, self.se, self.noise = self._clarke(ranks, B, seed, n_jobs)
        self.statistic = lead / np.maximum(self.se, _TINY)
        # A variance over many lags is itself uncertain, so the statistics follow Student's law.
        shrinkage, degrees = sampling_law(len(z), self.lags)
        self.p_value = 2 * stdtr(degrees, -np.abs(self.statistic) * shrinkage**0.5)
        doubts = generator(seed).spawn(1)[0].chisquare(degrees, (len(self.noise), 1, 1))
        self.noise /= np.sqrt(shrinkage * doubts / degrees)

    def _vuong(self, z: Array, B: int, seed: Any) -> tuple[Array, Array, Array, Array]:
        """For all pairs: the estimate, its corrected lead, its error, and standardised noise."""
        # Fitting k parameters adds about χ²_k/2 to a likelihood. Where two families overlap, that
        # is all the noise there is, and without it a correction alone would decide between them.
        size = self.sample.size
        cov = (long_run(z, self.lags) + np.diag(self.n_params / 2)) / size**2
        se = np.sqrt(np.abs(np.add.outer(cov.diagonal(), cov.diagonal()) - 2 * cov))
        values, vectors = np.linalg.eigh(cov)
        root = vectors * np.sqrt(np.abs(values)) @ vectors.T
        noise = _against(generator(seed).standard_normal((B, len(cov))) @ root)
        noise /= np.maximum(se, _TINY)
        return _against(self.scores + self.charges) / size, _against(self.scores) / size, se, noise

    def _clarke(
        self, ranks: bool, B: int, seed: Any, n_jobs: int | None
    ) -> tuple[Array, Array, Array, Array]:
        self.sample.refuse_weights("Clarke's test")
        recipes, charges = [(type(fit.copula), fit.method) for fit in self.fits], self.charges

        def refitted(rows: Array) -> Array:
            at = Observations.of(rows, None, pseudo_obs=not ranks)
            copulas = (estimate(family, at, method).copula for family, method in recipes)
            return _wins(np.array([log_link(copula, *at.cells) for copula in copulas]), charges)

        uv, cells = self.sample.uv, self.sample.cells
        shares = _wins(np.array([log_link(fit.copula, *cells) for fit in self.fits]), charges)
        block = min(self.lags + 1, len(uv) // 2)
        draws = valid(resampled(refitted, uv, shares.shape, B, seed, n_jobs, block))
        if len(draws) < max(2, B / 2):
            raise InputError(f"only {len(draws)} of {B} resamples of these data can be fitted")
        # A share levels off away from ½, so its spread is read on the side that faces ½.
        draws -= draws.mean(axis=0)
        low, high = np.abs(np.quantile(draws, [0.025, 0.975], axis=0)) / ndtri(0.975)
        se = np.where(shares > 0.5, low, high)
        return shares, shares - 0.5, se, draws / np.maximum(draws.std(axis=0), _TINY)

    def result(self, a: int, b: int) -> ComparisonResult:
        return ComparisonResult(
            test=self.test,
            names=(self.names[a], self.names[b]),
            statistic=float(self.statistic[a, b]),
            p_value=float(self.p_value[a, b]),
            alpha=self.alpha,
            estimate=float(self.estimate[a, b]),
            penalty=float(self.charges[a] - self.charges[b]),
            sd=float(self.se[a, b]) * math.sqrt(self.sample.size),
            n_eff=self.sample.size,
            bandwidth=self.lags,
            correction=self.correction,
        )

    def matrix(self) -> ComparisonMatrix:
        tests = itertools.starmap(self.result, itertools.permutations(range(len(self.names)), 2))
        results = {result.names: result for result in tests}
        settings = self.test, self.alpha, self.correction
        return ComparisonMatrix(self.names, self.statistic, self.p_value, results, *settings)

    def confidence_set(self) -> ConfidenceSet:
        levels = elimination_p_values(self.statistic, self.noise)
        order = np.argsort(-self.scores, kind="stable")
        best = next(k for k in order if levels[k] > self.alpha)
        p_values = {self.names[k]: float(levels[k]) for k in order}
        return ConfidenceSet(
            best=self.names[best],
            members=[name for name, p in p_values.items() if p > self.alpha],
            excluded=[name for name, p in p_values.items() if p <= self.alpha],
            scores={self.names[k]: float(self.scores[k]) for k in order},
            comparisons={self.names[k]: self.result(best, k) for k in order if k != best},
            p_adjusted=p_values,
            alpha=self.alpha,
            test=self.test,
            correction=self.correction,
        )
