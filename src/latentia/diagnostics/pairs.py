"""Was the copula family of each pair of states a significant choice?"""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from latentia._diagnostics.comparison import checked_rules
from latentia._diagnostics.contrasts import Entrant, Rules, tournament
from latentia._diagnostics.verdicts import (
    ComparisonMatrix,
    ComparisonResult,
    ConfidenceSet,
    Tournament,
    checked_adjustment,
)
from latentia._numerics import Array
from latentia._numerics.parallel import numerical_work
from latentia._numerics.unit import Unit
from latentia._validation import numbers, validated
from latentia.copulas import CopulaVirt, family_named, validate_weights
from latentia.copulas.criteria import SCORES
from latentia.copulas.influence import free_influence
from latentia.copulas.intervals import log_link
from latentia.copulas.likelihood import PENALTIES, PairSample, maximise
from latentia.copulas.observations import Observations as Points
from latentia.diagnostics.bootstrap import settled
from latentia.exceptions import IncompatibleObservationError, InputError
from latentia.pmc.estimation.posterior import Posterior
from latentia.pmc.estimation.settings import IceSettings
from latentia.pmc.model import PMCModel
from latentia.pmc.observations import Observations
from latentia.pmc.observing import observe
from latentia.pmc.steps import filter_chain
from latentia.pmc.uncertainty.information import Information

Pair = tuple[int, int]
Summary = Callable[[Array, Array], Any]

# In standard errors. A median is rough, and its slope shows only over a long step.
_STRIDES = {"vuong": 0.25, "clarke": 1.0}
_EMPTY = 1e-12


@dataclass(frozen=True, eq=False)
class PairComparison:
    """The candidates for one pair of states, refitted to its weighted steps.

    `selected` has the highest of the criterion's `scores`. `failed` lists the families that have no
    finite score. `log_densities` and `weights` run over the N − 1 steps.
    """

    pair: Pair
    model_family: str
    selected: str
    runner_up: str | None
    criterion: str
    scores: dict[str, float]
    log_likelihood: dict[str, float] = field(repr=False)
    params: dict[str, dict] = field(repr=False)
    n_params: dict[str, int] = field(repr=False)
    sum_weights: float
    matrix: ComparisonMatrix | None = field(repr=False)
    vs_runner_up: ComparisonResult | None = field(repr=False)
    confidence_set: ConfidenceSet | None
    failed: list[str] = field(default_factory=list)
    log_densities: dict[str, Array] = field(default_factory=dict, repr=False)
    weights: Array | None = field(default=None, repr=False)

    @property
    def tied_with_runner_up(self) -> bool:
        """Whether there is a runner-up, and the selected family is not significantly better."""
        won = self.vs_runner_up is not None and self.vs_runner_up.decision == "A"
        return self.runner_up is not None and not won


@dataclass
class _Steps:
    """One pair's points and weights at all N − 1 steps."""

    u: Unit
    v: Unit
    weights: Array

    def __post_init__(self) -> None:
        self.sample = PairSample(self.u, self.v, self.weights)

    def refitted(self, fits: Sequence[CopulaVirt]) -> list[CopulaVirt]:
        return [maximise(fit, self.sample, 1e-2)[0] for fit in fits]

    def tournament(
        self, fits: Sequence[CopulaVirt], rules: Rules, by_fit: Any = None
    ) -> Tournament | None:
        entrants = [Entrant(fit.name, log_link(fit, self.u, self.v), fit.n_params) for fit in fits]
        return tournament(entrants, self.weights, rules, by_fit) if len(fits) > 1 else None


def _steps(model: PMCModel, posterior: Posterior, pair: Pair, xi: Array | None) -> _Steps:
    (i, j), data = pair, posterior.data
    u, v = (model.margin(*key).at(data.x).uniform(data.filled) for key in (pair, (j, i)))
    weights = posterior.pair(i, j) if xi is None else xi[:, i, j]
    return _Steps(u[:-1], v[1:], weights * data.intact[1:])


def _quantiles(gaps: Array, shares: Array, levels: Any) -> Any:
    order = np.argsort(gaps)
    return np.interp(levels, np.cumsum(shares[order]) - shares[order] / 2, gaps[order])


def _median(gaps: Array, shares: Array) -> float:
    return _quantiles(gaps, shares, 0.5)


def _density(gaps: Array, shares: Array) -> float:
    """Of the gaps, on average between their median and zero."""
    lead = shares @ (gaps > 0) - 0.5
    lead = math.copysign(max(abs(lead), math.sqrt(shares @ shares)), lead)
    return abs(lead) / max(np.ptp(_quantiles(gaps, shares, [0.5, 0.5 - lead])), 1e-100)


class _Sensitivity:
    """How the estimates of all pairwise tests move with the fitted parameters.

    Each independent direction of their errors has `slopes` (M, M), and a series that holds each
    step's part in that error. Clarke's share levels off away from ½, so its slopes are those of
    the median gap, which does not, times the gaps' density.
    """

    def __init__(self, steps: _Steps, fits: list[CopulaVirt], rules: Rules) -> None:
        self.fits, self.test, self.stride = fits, rules.test, _STRIDES[rules.test]
        charges = rules.charge(steps.weights) * np.array([fit.n_params for fit in fits])
        self.charges = charges[:, None] / rules.size(steps.weights)
        self.slopes: list[Array] = []
        self.series: list[Array] = []
        self.scales = np.ones((len(fits), len(fits)))
        if self.test == "clarke":  # at its maximum, a likelihood does not move with its parameters
            self.scales = self._of_gaps(_density, steps, fits)
            for place in range(len(fits)):
                self._add_own(steps, place)

    def _of_gaps(self, summary: Summary, steps: _Steps, copulas: Sequence[CopulaVirt]) -> Array:
        """(M, M), above the diagonal: a summary of each pair's corrected differences."""
        sample, table = steps.sample, np.zeros((len(copulas), len(copulas)))
        values = (
            np.array([log_link(copula, sample.u, sample.v) for copula in copulas]) - self.charges
        )
        for a, b in itertools.combinations(range(len(copulas)), 2):
            table[a, b] = summary(values[a] - values[b], sample.weights / sample.size)
        return table

    def _estimates(self, steps: _Steps, copulas: Sequence[CopulaVirt]) -> Array:
        return self.scales * self._of_gaps(
            np.dot if self.test == "vuong" else _median, steps, copulas
        )

    def _add(self, up: Array, down: Array, series: Array) -> None:
        self.slopes.append(np.nan_to_num((up - down) / (2 * self.stride), posinf=0, neginf=0))
        self.series.append(series)

    def _add_own(self, steps: _Steps, place: int) -> None:
        if not (fit := self.fits[place]).n_params:
            return
        points = Points(steps.u, steps.v, steps.weights, steps.weights > 0)
        parts = np.zeros((len(steps.weights), fit.n_params))
        parts[points.kept] = np.nan_to_num(free_influence(fit, points, "mle", ranks=False))
        series, spreads, axes = np.linalg.svd(parts * (steps.weights / points.size)[:, None], False)
        for column, move in zip(series.T, self.stride * spreads[:, None] * axes, strict=True):
            moved = (fit.with_free(np.clip(fit.free + m, *fit.box())) for m in (move, -move))
            up, down = ([*self.fits[:place], at, *self.fits[place + 1 :]] for at in moved)
            self._add(self._estimates(steps, up), self._estimates(steps, down), column)

    def add_chain(self, ends: Sequence[_Steps], series: Array) -> None:
        if all(steps.sample.size > _EMPTY for steps in ends):
            up, down = (
                self._estimates(
                    steps, steps.refitted(self.fits) if self.test == "clarke" else self.fits
                )
                for steps in ends
            )
            self._add(up, down, series)

    def __call__(self, a: int, b: int) -> Any:
        return sum(
            slopes[a, b] * part for slopes, part in zip(self.slopes, self.series, strict=True)
        )


def _moves(
    model: PMCModel, data: Observations, stride: float
) -> Iterator[tuple[list[tuple[PMCModel, Posterior]], Array]]:
    """The chain moved either way along each axis of its errors, with the steps' scores on it."""
    shape = Information(model, data)
    for move in stride * shape.root.T:
        models = [
            shape.likelihood.model_at(np.clip(shape.x + m, *shape.box)) for m in (move, -move)
        ]
        try:
            runs = [filter_chain(m, data, shape.likelihood.grid, by_row=True) for m in models]
        except IncompatibleObservationError:  # a row holds the end of a margin's support in place
            continue
        scores = (runs[0].log_liks - runs[1].log_liks)[1:] / (2 * stride)
        yield list(zip(models, map(Posterior.after, runs), strict=True)), scores - scores.mean()


def _at_maximum(
    model: PMCModel,
    data: Observations,
    xi: Array | None,
    fitted: dict[Pair, list[CopulaVirt]],
    rules: Rules,
) -> dict[Pair, Tournament | None]:
    """The tests at the chain's maximum likelihood, whose errors are known. ICE's are larger."""
    posterior = Posterior.under(model := settled(model, data), data)
    steps = {pair: _steps(model, posterior, pair, xi) for pair in fitted}
    effects = {
        pair: _Sensitivity(own, own.refitted(fitted[pair]), rules)
        for pair, own in steps.items()
        if own.sample.size > _EMPTY
    }
    for ends, series in _moves(model, data, _STRIDES[rules.test]):
        for pair, effect in effects.items():
            effect.add_chain([_steps(*end, pair, xi) for end in ends], series)
    return {pair: steps[pair].tournament(by.fits, rules, by) for pair, by in effects.items()}


def _scored(
    settings: IceSettings, sample: PairSample
) -> tuple[dict[str, CopulaVirt], dict[str, float]]:
    """Each candidate's fit and score, if that is finite."""
    families, criterion = list(map(family_named, settings.candidates)), settings.selection_criterion

    def penalised(fit: CopulaVirt) -> float:
        value = sample.log_lik(fit) - PENALTIES[criterion](sample.size) * fit.n_params
        return value if criterion == "mle" else 2 * value

    score = penalised if criterion in PENALTIES else SCORES[criterion](families, sample)
    fits = [maximise(family.near(sample.rough_tau), sample, 1e-6)[0] for family in families]
    scores = {fit.name: score(fit) for fit in fits if math.isfinite(sample.log_lik(fit))}
    scores = {name: value for name, value in scores.items() if math.isfinite(value)}
    return {fit.name: fit for fit in fits if fit.name in scores}, scores


def _checked_xi(xi: ArrayLike | None, n: int, k: int) -> Array | None:
    if xi is None:
        return None
    if (values := numbers("xi", xi)).shape != (n - 1, k, k):
        raise InputError(f"xi must have shape {(n - 1, k, k)}, not {values.shape}")
    validate_weights(values.ravel())
    return values


@numerical_work()
def ice_pair_comparisons(
    model: PMCModel,
    Y: Any,
    xi: ArrayLike | None = None,
    *,
    candidates: Sequence[str] | None = None,
    criterion: str | None = None,
    correction: str | None = None,
    adjust: str | None = "mcs",
    pairs: Sequence[Pair] | None = None,
    estimated: bool = True,
    **options: Any,
) -> dict[Pair, PairComparison]:
    """Refit the candidate families to each pair of states, as ICE does, and compare them.

    Args:
        xi: (N − 1, K, K) weights of the steps; by default their posteriors under `model`.
        candidates, criterion: By default those of the model's `[ice]` table.
        correction: By default the one that goes with the criterion.
        pairs: By default all that have any weight.
        estimated: Allow for the fitting of the margins, the posteriors and the candidates to Y.
            The tests are then made at the nearest maximum of the chain's likelihood. False takes
            them all as known, which is right only if none was fitted to Y.
        options: Those of `confidence_set`, such as `test`, `alpha` and `bandwidth`.
    """
    data = observe(model, Y)
    if not model.copulas:
        raise InputError(f"{model.variant.value} has no copulas to compare")
    if model.d > 1:
        raise InputError("a chain of several channels has no copula families to compare")
    given: Mapping[str, Any] = {"candidates": candidates, "selection_criterion": criterion}
    given = model.ice_config() | {key: value for key, value in given.items() if value is not None}
    settings, adjust = validated(IceSettings, given, "ICE settings"), checked_adjustment(adjust)
    usual = {"aic": "akaike", "bic": "schwarz"}.get(settings.selection_criterion, "none")
    rules = checked_rules(options | {"correction": correction or usual})
    weights, posterior = _checked_xi(xi, len(data), model.K), Posterior.under(model, data)
    wanted = np.ndindex(model.K, model.K) if pairs is None else pairs
    steps = {(i, j): _steps(model, posterior, (i, j), weights) for i, j in wanted}
    steps = {pair: own for pair, own in steps.items() if own.sample.size > _EMPTY}
    scored = {pair: _scored(settings, own.sample) for pair, own in steps.items()}
    if hopeless := [pair for pair, (fits, _) in scored.items() if not fits]:
        raise InputError(f"no candidate can be fitted to the pair {hopeless[0]}")
    fitted = {pair: list(fits.values()) for pair, (fits, _) in scored.items()}
    if estimated and len(settings.candidates) > 1:
        tested = _at_maximum(model, data, weights, fitted, rules)
    else:
        tested = {pair: steps[pair].tournament(fits, rules) for pair, fits in fitted.items()}

    def compared(pair: Pair) -> PairComparison:
        own, (fits, scores), outcomes = steps[pair], scored[pair], tested.get(pair)
        best, *others = sorted(scores, key=lambda name: -scores[name])
        return PairComparison(
            pair=pair,
            model_family=model.copula(*pair).name,
            selected=best,
            runner_up=others[0] if others else None,
            criterion=settings.selection_criterion,
            scores=scores,
            log_likelihood={name: own.sample.log_lik(fit) for name, fit in fits.items()},
            params={name: fit.params for name, fit in fits.items()},
            n_params={name: fit.n_params for name, fit in fits.items()},
            sum_weights=own.sample.size,
            matrix=outcomes.matrix() if outcomes else None,
            vs_runner_up=outcomes.results[best, others[0]] if outcomes else None,
            confidence_set=outcomes.confidence_set(best, scores, adjust) if outcomes else None,
            failed=[name for name in settings.candidates if name not in fits],
            log_densities={name: log_link(fit, own.u, own.v) for name, fit in fits.items()},
            weights=own.weights,
        )

    return {pair: compared(pair) for pair in steps}
