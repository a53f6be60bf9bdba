"""Models that differ from a fitted one in a family, and what each promises once it is refitted.

The posterior cannot judge them: margins and states have arranged themselves to suit the present
families, and so confirm them. The likelihood's value and slope at the new model can.
"""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from latentia.copulas import CopulaVirt
from latentia.copulas.families.product import CopulaProduct
from latentia.copulas.likelihood import PairSample, select
from latentia.pmc.estimation.posterior import Posterior
from latentia.pmc.estimation.update import weighted_pairs
from latentia.pmc.model import PMCModel
from latentia.pmc.observations import Observations
from latentia.regimes.candidate import Candidate, promise, sound_score
from latentia.regimes.recipe import Forms, Recipe

_ROUNDS = 5
_WEAK = 0.15  # a τ below which the posterior hardly depends on the family
_CLOSE = 12.0  # nats behind on an excerpt, which more rows may overturn
_CLOSEST = 2  # rivals for each part that more rows get to judge


class Swap(NamedTuple):
    part: int | str  # a pair's place, "copulas" for all of them, or "margins"
    family: Any
    copulas: Mapping[int, CopulaVirt]
    forms: Forms = None
    luck: float = 0.0  # what the best of so many rivals gains by chance


def _suits(family: type[CopulaVirt], tau: float) -> bool:
    low, high = family.tau_range
    return low - 0.1 <= tau <= high + 0.1 or low == high


def _throughout(model: PMCModel, family: type[CopulaVirt]) -> dict[int, CopulaVirt]:
    """One family for every pair. A switch is as dependent as its two states are on average."""
    k, taus = model.K, [copula.tau_k for copula in model.copulas[:: model.K + 1]]
    return {pair: family.near((taus[pair // k] + taus[pair % k]) / 2) for pair in range(k * k)}


def with_copulas(model: PMCModel, copulas: Mapping[int, CopulaVirt]) -> PMCModel:
    return model.replace(copulas=tuple(copulas.get(n, c) for n, c in enumerate(model.copulas)))


def strongest_tau(model: PMCModel) -> float:
    """Of the copulas within states."""
    return max((copula.tau_k for copula in model.copulas[:: model.K + 1]), key=abs, default=0.0)


def threaded_pairs(model: PMCModel, n: int) -> list[int]:
    """The pairs of two states whose copula only threads a switch or two among n rows."""
    tight, counts = max(abs(strongest_tau(model)), 0.95), model.prior_p.ravel() * n
    return [
        pair
        for pair, copula in enumerate(model.copulas)
        if pair % (model.K + 1) and counts[pair] < 5 and abs(copula.tau_k) > tight
    ]


def _lean(copula: CopulaVirt) -> float:
    """How much denser the copula is in its low corner than in the opposite one."""
    corner = np.array([0.02 if copula.tau_k > 0 else 0.98, 0.02])
    return float(np.subtract(*copula.logpdf_array([corner, 1 - corner])))


def reshaped(
    bases: Sequence[PMCModel], families: Iterable[type[CopulaVirt]], tau: float
) -> list[PMCModel]:
    """Each base under each family that suits τ. Two states may also lean opposite ways."""
    suitable = [family for family in families if family.n_params and _suits(family, tau)]
    starts = [with_copulas(base, _throughout(base, f)) for base in bases for f in suitable]
    leaning = {np.sign(round(_lean(f.near(tau)), 6)): f for f in reversed(suitable)}
    for base, side in itertools.product(bases, (-1, 1)):
        if base.K == 2 and {-1, 1} <= leaning.keys():
            low, high = (_throughout(base, leaning[way]) for way in (side, -side))
            starts.append(with_copulas(base, {0: low[0], 3: high[3]}))
    return starts


class Swaps:
    """Those of `model`. With `few`, each pair gets only the rival that its posterior prefers."""

    def __init__(self, model: PMCModel, recipe: Recipe, few: bool) -> None:
        self.model, self.recipe, self.few = model, recipe, few
        self.families: Sequence[type[CopulaVirt]] = recipe.choices.copulas
        self.own = {type(copula) for copula in model.copulas[:: model.K + 1]}

    def applied(self, swaps: Iterable[Swap]) -> PMCModel:
        model = self.model
        for swap in swaps:
            model = with_copulas(model, swap.copulas)
            model = self.recipe.recast(model, swap.forms) if swap.forms else model
        return self.recipe.imposed(model)

    def _of_pair(self, pair: int, sample: PairSample) -> Iterator[Swap]:
        current, within = self.model.copulas[pair], pair % (self.model.K + 1) == 0
        families = [f for f in self.families if _suits(f, sample.rough_tau)] or self.families
        penalty = math.log(self.recipe.data.n_observed) / 2
        fits = select(families, sample, penalty, {current.name: current}).fits
        rivals = [c for c in fits.values() if c.n_params and c.name != current.name]
        rivals.sort(key=lambda c: round(penalty * c.n_params - sample.log_lik(c), 6))
        for place, rival in enumerate(rivals):
            familiar = not within and type(rival) in self.own
            if not place or (
                not self.few and (within or familiar) and abs(sample.rough_tau) > _WEAK
            ):
                luck = math.log(len(families)) * (rival.n_params >= current.n_params)
                yield Swap(pair, type(rival), {pair: rival}, luck=luck / (1 + familiar))
        if current.n_params and CopulaProduct in self.families:
            familiar = not within and type(current) in self.own
            luck = -math.log(len(families)) / (1 + familiar)  # which `current` has had
            yield Swap(pair, CopulaProduct, {pair: CopulaProduct()}, luck=luck)

    def _of_all_pairs(self) -> Iterator[Swap]:
        """Copulas between different states rest on few steps: they may be noise, or all alike."""
        model, k = self.model, self.model.K
        if CopulaProduct in self.families:
            switches = {n: CopulaProduct() for n in range(k * k) if n % (k + 1)}
            yield Swap("copulas", CopulaProduct, switches)
        tau = strongest_tau(model)
        for family in self.families:
            if (
                family.n_params
                and _suits(family, tau)
                and (family in self.own or not (self.few or abs(tau) < _WEAK))
            ):
                yield Swap("copulas", family, _throughout(model, family))

    def __iter__(self) -> Iterator[Swap]:
        model, recipe = self.model, self.recipe
        samples = weighted_pairs(model, Posterior.under(model, recipe.data))
        swaps = [
            swap for pair, sample in enumerate(samples) for swap in self._of_pair(pair, sample)
        ]
        for swap in [*swaps, *(self._of_all_pairs() if model.K > 1 else ())]:
            if any(model.copulas[pair].name != c.name for pair, c in swap.copulas.items()):
                yield swap
        for forms in () if self.few else recipe.families(None):
            if forms != recipe.forms_of(model):
                yield Swap("margins", forms and forms[0], {}, forms)

    def _gains(self, swaps: Iterable[Swap], data: Observations, n: int) -> list[tuple[float, Swap]]:
        """What each promises on `data`, less luck and BIC's charge at n rows. The best is first."""

        def score(model: PMCModel) -> float:
            return promise(model, data) - model.n_params * math.log(n) / 2 * len(data) / n

        now = score(self.model)
        gains = [(round(score(self.applied([s])) - now - s.luck, 6), s) for s in swaps]
        return sorted(gains, key=lambda each: -each[0])

    def promising(self, data: Observations, spent: set[Any]) -> list[Swap]:
        """Those not yet `spent` that may raise the score on `data`, best first."""
        swaps = [swap for swap in self if swap[:2] not in spent]
        if data is not self.recipe.data:
            close = [
                s for gain, s in self._gains(swaps, self.recipe.data, len(data)) if gain > -_CLOSE
            ]
            parts = [swap.part for swap in close]
            swaps = [s for n, s in enumerate(close) if parts[:n].count(s.part) < _CLOSEST]
        return [swap for gain, swap in self._gains(swaps, data, len(data)) if gain > 0]


def _trials(promising: Sequence[Swap]) -> list[list[Swap]]:
    """The best swaps of all the single pairs at once; then the best three, each alone."""
    together = {swap.part: swap for swap in reversed(promising) if isinstance(swap.part, int)}
    return [[*together.values()]] * (len(together) > 1) + [[swap] for swap in promising[:3]]


def settled(
    best: Candidate,
    recipe: Recipe,
    data: Observations,
    few: bool,
    refit: Callable[..., Candidate | None],
) -> Candidate:
    """Swap families for as long as that raises the score on `data` by more than luck would."""
    given, spent = best, set[Any]()
    for _ in range(_ROUNDS):
        swaps, start, bar = Swaps(best.model, recipe, few), best, best.score + 0.1
        for trial in _trials(swaps.promising(data, spent)):
            luck = sum(swap.luck for swap in trial)
            other = refit(swaps.applied(trial), rival=bar + luck)
            score = sound_score(filter(None, [other])) - luck
            if other and score > bar:
                best, bar = other, score + 0.1
            elif len(trial) == 1 and score < start.score:
                spent.add(trial[0][:2])
        if recipe.choices.plain and not any(c.n_params for c in best.model.copulas):
            return given  # plain chains have a track of their own
        if best is start:
            break
        if best.score > start.score + 10:  # so much has changed that all get another turn
            spent.clear()
    return best
