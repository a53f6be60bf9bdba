"""A model with hidden strategies, as `latentia.hier` and the replays see it."""

import functools
import itertools
import math
from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Any

import numpy as np

from latentia._numerics import Array, Indices, Mask
from latentia._numerics.parallel import numerical_work
from latentia.cognitive import strategies
from latentia.cognitive.mechanism import Mechanism
from latentia.cognitive.model import CompiledLikelihoods, Model, Trials, without_strays
from latentia.cognitive.ranges import FREE, UNIT

_STARTS, _START_TRIALS = 12, 30_000
_STAYS = 0.5, 4.0  # the pooled fit's logits; beyond them its states would be kinds of subject


class Strategies(Mechanism):
    """Its `step` takes all trials at once, since it also looks back over them."""

    def trace(self, slots: Array, states: Array, trials: Array, fresh: Mask | None = None) -> Array:
        fresh = np.ones(len(trials), bool) if fresh is None else fresh
        return np.asarray(self.step(self.records(slots), states, trials.view(self.trial), fresh))


class SwitchingModel(Model):
    """Its parameters are each state's weights, state by state; then those of the chain."""

    def __reduce__(self) -> Any:
        return _switching, (Model(*(getattr(self, field.name) for field in fields(self))),)

    @property
    def size(self) -> tuple[int, int]:
        """The numbers of states and of regressors."""
        return self.mechanism.parameters["b"].shape

    def renamed(self, names: Mapping[Any, str]) -> Model:
        states = range(self.size[0])
        return super().renamed({f"{a}_{k}": f"{b}_{k}" for a, b in names.items() for k in states})

    def trials(
        self,
        records: Array,
        answered: Mask,
        subject: Indices,
        block: Indices,
        names: Any,
        place: Any = str,
        order: Indices | None = None,
    ) -> Trials:
        """The strategy may change on a missed trial, so each trial counts those just before it."""
        found = super().trials(records, answered, subject, block, names, place, order)
        rows = np.arange(len(records)) if order is None else order
        positions = np.argsort(rows[np.lexsort((block[rows], subject[rows]))])[found.rows]
        found.records["_skipped"] = np.where(found.fresh, 0, np.diff(positions, prepend=0) - 1)
        return found


def _switching(model: Model) -> SwitchingModel:
    return SwitchingModel(**vars(model))


class SwitchingLikelihoods(CompiledLikelihoods):
    model: SwitchingModel
    _worth_threads = 300_000

    @functools.cached_property
    def _laid_out(self) -> tuple[Array, Mask, Indices, Mask, Indices]:
        """The data of `strategies.score`. A missed trial is one without regressors: a coin toss."""
        trials, records = self.trials, self.trials.records
        repeats = records["_skipped"].astype(int) + 1
        bounds = np.append(0, repeats.cumsum())
        signed = np.zeros((self.model.size[1], bounds[-1]))
        signed[:, bounds[1:] - 1] = records["X"].T * (2 * records["Y"] - 1)
        cells, spans = trials.cell.repeat(repeats), bounds[trials.spans]
        of_chain = self._sources[:, math.prod(self.model.size) :]
        kinds = np.unique(of_chain, axis=0, return_inverse=True)[1].ravel()[cells]
        turns = (
            np.diff(kinds, prepend=-1) | np.diff(trials.subject.repeat(repeats), prepend=-1)
        ) != 0
        return signed, trials.fresh.repeat(repeats), cells, turns, spans

    def _scored(self, subjects: Indices, theta: Array, sloped: bool) -> tuple[Array, Array]:
        signed, starts, cells, turns, spans = self._laid_out
        mechanism, spans, size = self.model.mechanism, spans[subjects], (0,) * self.model.size[0]
        records = mechanism.records(self.model.filled(self.natural(theta)))
        slopes = np.zeros(records.shape if sloped else (0, 0, 0), records.dtype)

        def score(part: slice) -> Array:
            return strategies.score(
                size, records[part], signed, starts, cells, turns, spans[part], slopes[part]
            )

        lengths = spans[:, 1] - spans[:, 0]
        values = self._in_threads(score, len(spans), lengths.sum() * theta.shape[1])
        return values + math.log(2) * (lengths - self.n_trials[subjects])[:, None], slopes

    def log_lik(self, subjects: Indices, theta: Array) -> Array:
        return self._scored(subjects, theta, False)[0]

    @functools.cached_property
    def _feeds(self) -> Array:
        """(cells × slots, D): 1 where a coordinate fills a slot."""
        names, d = list(self.model.parameters), len(self.coordinates)
        named = [isinstance(slot, str) for slot in self.model.slots]
        picks = [names.index(slot) if isinstance(slot, str) else 0 for slot in self.model.slots]
        return 1.0 * np.equal.outer(np.where(named, self._sources[:, picks], -1).ravel(), range(d))

    def gradient(self, subjects: Indices, theta: Array) -> tuple[Array, Array]:
        values, slopes = self._scored(subjects, theta, True)
        slopes = slopes.view(float).reshape(*values.shape, len(self._feeds)) @ self._feeds
        for k, (_, bounds) in enumerate(self.coordinates):
            slopes[..., k] *= bounds.slope(theta[..., k])
        return values, slopes

    @functools.cached_property
    def start(self) -> tuple[Array, Array]:
        """Everyone starts from one fit to all, so that a state means the same for each."""
        moves = super().start[1]
        with numerical_work():
            natural = _pooled(self.model, self.trials)
            k = self.model.size[0]
            # The stated order comes first, and wins unless fixed values tell the states apart.
            orders = itertools.permutations(range(k)) if len(self._constants) else [range(k)]
            centres = np.array([self._centre(natural, list(order)) for order in orders])
            some = _sample(self.trials)
            totals = self.log_lik(some, np.tile(centres, (len(some), 1, 1))).sum(axis=0)
        return centres[np.round(totals - totals.max(), 6).argmax()], moves

    def _centre(self, natural: Array, order: list[int]) -> Array:
        k, m = self.model.size
        values = np.append(natural[: k * m].reshape(k, m)[order], natural[k * m :][order])
        known = dict(zip(self.model.parameters, values, strict=False))
        with np.errstate(all="ignore"):
            centre = [bounds.inverse(known.get(name, np.nan)) for name, bounds in self.coordinates]
        return np.nan_to_num(centre, posinf=0, neginf=0)


def _sample(trials: Trials) -> Indices:
    """Evenly spaced subjects, with enough trials between them for a start."""
    active = np.flatnonzero(trials.counts)
    return active[:: -(-len(trials.records) // _START_TRIALS)]


def _pooled(model: SwitchingModel, trials: Trials) -> Array:
    """The natural weights and stays of one chain for all, from several starts.

    The states are sorted by how much the regressors move their log odds, most first.
    """
    from scipy.optimize import minimize  # slow to import

    (k, m), some, rng = model.size, _sample(trials), np.random.default_rng(0)
    d, count = k * m + k, len(model.parameters)
    names = list(model.parameters)[: k * m]
    plain = SwitchingLikelihoods(
        model,
        replace(trials, cell=0 * trials.cell),
        coordinates=[(name, FREE) for name in names] + [("", UNIT)] * k,
        sources=np.minimum(np.arange(count), d)[None],
        constants=[0.0],
    )
    guesses = model.guess(without_strays(trials.records))
    centre, unit = np.transpose([guesses[name] for name in names] + [(2.5, 1)] * k)
    weights = np.arange(d) < k * m

    def cost(z: Array) -> tuple[float, Array]:
        values, slopes = plain.gradient(some, np.tile(z * unit, (len(some), 1, 1)))
        pull = weights * (z - centre / unit) / 25  # keeps perfectly predictable choices finite
        return 12.5 * pull @ pull - values.sum(), pull - slopes.sum(axis=(0, 1)) * unit

    def climbed(z: Array, steps: int) -> Any:
        box = [(None, None)] * (k * m) + [_STAYS] * k
        return minimize(
            cost, z, jac=True, method="L-BFGS-B", bounds=box, options={"maxiter": steps}
        )

    starts = centre / unit + weights * rng.standard_normal((_STARTS, d))
    field = sorted((climbed(z, 25) for z in starts), key=lambda run: run.fun)
    best = min((climbed(run.x, 300) for run in field[:3]), key=lambda run: run.fun)
    b, stays = np.split(plain.natural(best.x * unit)[0, :d], [k * m])
    b = b.reshape(k, m)
    log_odds = trials.records["X"] @ b.T
    order = np.lexsort([log_odds.mean(axis=0), -log_odds.std(axis=0).round(9)])
    return np.append(b[order], stays[order])
