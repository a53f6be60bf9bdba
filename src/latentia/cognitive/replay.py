"""Running a model's step along trials: to follow real responses, or to make new ones.

A simulator needs no second copy of the rule. It offers the step every response that the trial
allows, and draws one by the probabilities that come back.
"""

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from latentia._numerics import Array, Indices
from latentia._validation import whole_number
from latentia.cognitive.model import Model, Trials, noise_scales, normal_log_lik
from latentia.exceptions import InputError


class Fields:
    """An array of records, whose fields are attributes. NumPy's own would hide `mean`."""

    def __init__(self, records: Array) -> None:
        vars(self).update({name: records[name] for name in records.dtype.names or ()})

    def __setattr__(self, name: str, values: Any) -> None:
        getattr(self, name)[...] = values


def alternatives(model: Model, records: Array) -> Array:
    """(N, A) copies of the trials, one for each combination of their choices."""
    sizes = [model.columns[name].n_codes for name in model.responses]
    options = records[:, None].repeat(np.prod(sizes), axis=1)
    for name, codes in zip(model.responses, np.indices(sizes), strict=True):
        options[name] = codes.ravel()
    return options


def _chances(model: Model, slots: Array, states: Array, options: Array) -> Array:
    n, a = options.shape
    log_p = model.mechanism.trace(slots.repeat(a, axis=0), states.repeat(a), options.ravel())
    return np.exp(log_p).reshape(n, a)


def _pick(chances: Array, rng: np.random.Generator) -> Indices:
    bounds = chances.cumsum(axis=1)
    return (bounds < rng.random((len(bounds), 1)) * bounds[:, -1:]).sum(axis=1)


def _drawn(
    model: Model, slots: Array, states: Array, records: Array, rng: Any, draw: Any = None
) -> Array:
    """Continuous responses, from what the step writes before it looks at them."""
    mechanism, records, states = model.mechanism, records.copy(), states.copy()
    if mechanism.draw is None:
        raise InputError(f"{model.name} has continuous responses, so it needs a `draw` to simulate")
    mechanism.trace(slots, states, records)
    arrays = mechanism.records(slots), states, records.view(mechanism.trial)
    (draw or mechanism.draw)(*map(Fields, arrays), rng)
    return records


def is_discrete(model: Model) -> bool:
    return all(model.columns[name].n_codes for name in model.responses)


@dataclass(frozen=True, eq=False)
class Replay:
    """A model followed along real trials, with `natural` values (N, P) for each."""

    model: Model
    trials: Trials
    natural: Array

    @functools.cached_property
    def _slots(self) -> Array:
        return self.model.filled(self.natural)

    @functools.cached_property
    def _traced(self) -> tuple[Array, Array]:
        mechanism, trials = self.model.mechanism, self.trials
        states = mechanism.initial.repeat(len(trials.records))
        return mechanism.trace(self._slots, states, trials.records, trials.fresh), states

    @property
    def after(self) -> Array:
        """The state after each trial, with its outputs."""
        return self._traced[1]

    @functools.cached_property
    def before(self) -> Array:
        states = np.roll(self.after, 1)
        states[self.trials.fresh] = self.model.mechanism.initial
        return states

    @functools.cached_property
    def _noise(self) -> Array:
        subject, counts = self.trials.subject, self.trials.counts
        return noise_scales(np.bincount(subject, -self._traced[0], len(counts)), counts)[subject]

    @property
    def log_lik(self) -> Array:
        values = self._traced[0]
        return normal_log_lik(-values, 1, self._noise) if self.model.mechanism.profiled else values

    @functools.cached_property
    def chances(self) -> Array:
        """(N, A) probabilities of each combination of choices."""
        options = alternatives(self.model, self.trials.records)
        return _chances(self.model, self._slots, self.before, options)

    def replicate(self, rng: np.random.Generator) -> Array:
        """The trials with new responses, each drawn given the real trials before it."""
        records = self.trials.records
        if is_discrete(self.model):
            return alternatives(self.model, records)[
                np.arange(len(records)), _pick(self.chances, rng)
            ]
        if self.model.mechanism.profiled:
            records = records.copy()
            records["_noise"] = self._noise
        return _drawn(self.model, self._slots, self.before, records, rng)

    def check(self) -> None:
        """Catch the usual slips in a user's step, which would otherwise give a wrong fit."""
        mechanism, name = self.model.mechanism, self.model.name
        slots, records = self._slots.copy(), self.trials.records.copy()
        mechanism.trace(slots, mechanism.initial.repeat(len(records)), records, self.trials.fresh)
        if not np.array_equal(slots, self._slots) or (records != self.trials.records).any():
            raise InputError(
                f"{name} changes its parameters or its trial; it may change only the state"
            )
        if is_discrete(self.model):
            _check_sums(name, self.chances[np.isfinite(self.chances).all(axis=1)])


def _check_sums(name: str, chances: Array) -> None:
    totals = chances.sum(axis=1)
    if not (right := np.abs(totals - 1) < 1e-4).all():
        raise InputError(
            f"the probabilities of {name}'s choices add up to {totals[~right][0]:.4g}, not 1."
            " Its step must return the logarithm of the choice's probability, before it learns"
        )


def task_shape(nblocks: int, ntrials: int) -> tuple[int, int]:
    return whole_number("nblocks", nblocks, 1), whole_number("ntrials", ntrials, 1)


def fitted_to(name: str, values: Any, shape: tuple[int, ...]) -> Array:
    """A simulator's argument as finite numbers of that shape."""
    array = np.asarray(values, dtype=float)
    if array.shape != shape or not np.isfinite(array).all():
        raise InputError(
            f"{name} must be finite, with the shape {shape}; its shape is {array.shape}"
        )
    return array


def simulate(
    model: Model,
    natural: Array,
    shape: tuple[int, ...],
    given: Mapping[str, Any],
    by_choice: Mapping[str, Any],
    rng: np.random.Generator,
    draw: Any = None,
) -> Array:
    """(S, B, T) trials of subjects with `natural` values (S, P), in blocks of `shape` (B, T).

    `given` columns broadcast to that shape. Those in `by_choice` have a further axis, for the
    value that each combination of choices would bring.
    """
    mechanism, size = model.mechanism, (len(natural), *shape)
    records = np.zeros(size, [(name, *column.dtype) for name, column in model.columns.items()])
    for name, column in model.columns.items():
        value = given.get(name, column.default)
        records[name] = 0 if value is None else value
    options = alternatives(model, records.ravel()) if is_discrete(model) else records.reshape(-1, 1)
    for name, value in by_choice.items():
        options.reshape(*size, -1)[name] = value
    # Without a state, every trial can be played at once.
    options = options.reshape(-1, shape[-1] if mechanism.state else 1, options.shape[1])
    slots = model.filled(natural).repeat(len(options) // len(natural), axis=0)
    states, played = mechanism.initial.repeat(len(options)), []
    for offered in options.swapaxes(0, 1):
        if is_discrete(model):
            _check_sums(model.name, chances := _chances(model, slots, states, offered))
            played.append(offered[np.arange(len(offered)), _pick(chances, rng)])
        else:
            played.append(_drawn(model, slots, states, offered[:, 0], rng, draw))
        if mechanism.state:
            mechanism.trace(slots, states, played[-1])
    return np.stack(played, axis=1).reshape(size)
