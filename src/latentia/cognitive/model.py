"""A model: named parameters and columns, laid onto a compiled mechanism."""

import functools
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, fields, replace
from typing import Any

import cloudpickle
import numpy as np
from joblib import effective_n_jobs

from latentia._numerics import Array, Indices, Mask
from latentia._numerics.special import LOG_ROOT_2PI
from latentia.cognitive.columns import Column, Place
from latentia.cognitive.mechanism import Mechanism
from latentia.cognitive.ranges import Range
from latentia.exceptions import InputError

_LEAST_NOISE = 1e-8


def without_strays(records: Array) -> Array:
    """For first guesses: with wild values drawn in, since one would set everyone's scale."""
    records = records.copy()
    for name in records.dtype.names or ():
        if records[name].dtype.kind == "f":
            for place in np.ndindex(records[name].shape[1:]):
                column = records[name][:, *place]
                sizes = np.abs(column[column != 0])
                if len(sizes) and sizes.max() > (most := 10 * np.quantile(sizes, 0.9)):
                    column.clip(-most, most, out=column)
    return records


@dataclass(frozen=True, eq=False)
class Trials:
    """The answered trials, by subject and then by block. `rows` says where each came from."""

    records: Array
    rows: Indices
    subject: Indices
    fresh: Mask  # the first of its block
    cell: Indices  # its condition, which picks the parameters
    names: Sequence[Any]

    @functools.cached_property
    def spans(self) -> Indices:
        ends = np.searchsorted(self.subject, np.arange(len(self.names) + 1))
        return np.column_stack([ends[:-1], ends[1:]])

    @property
    def counts(self) -> Indices:
        return self.spans[:, 1] - self.spans[:, 0]


@dataclass(frozen=True, eq=False)
class Model:
    """`slots` fills the mechanism's parameter record in order, with names, constants or functions
    of the natural values (…, P). `columns` fills its trial record in order.

    `guess(records)` gives natural starting values, or pairs of a value and a plausible move for
    unbounded parameters. `fault(records)` marks trials that break a `rule`.
    """

    name: str
    mechanism: Mechanism
    parameters: Mapping[str, Range]
    slots: Sequence[str | float | Callable[[Array], Array]]
    columns: dict[str, Column]
    guess: Callable[[Array], Mapping[str, Any]] = lambda records: {}
    fault: Callable[[Array], Mask] | None = None
    rule: str = ""

    def __reduce__(self) -> Any:
        """Guesses and users' steps have no importable names, so they are pickled by value."""
        return _unpickled, (cloudpickle.dumps([getattr(self, f.name) for f in fields(self)]),)

    def itself(self, n_params: int | None) -> "Model":
        """The builder of a model that has no options."""
        return self

    def renamed(self, names: Mapping[Any, str]) -> "Model":
        parameters = {names.get(old, old): bounds for old, bounds in self.parameters.items()}
        if len(parameters) < len(self.parameters):
            raise InputError(
                f"the parameters of {self.name} need different names: {[*names.values()]}"
            )
        return replace(
            self,
            parameters=parameters,
            slots=[names.get(slot, slot) for slot in self.slots],
            guess=lambda records: {names.get(k, k): v for k, v in self.guess(records).items()},
        )

    @functools.cached_property
    def responses(self) -> list[str]:
        return [name for name, column in self.columns.items() if column.response]

    def trials(
        self,
        records: Array,
        answered: Mask,
        subject: Indices,
        block: Indices,
        names: Sequence[Any],
        place: Place = str,
        order: Indices | None = None,
    ) -> Trials:
        """The answered rows, which come in `order`, or else as they stand."""
        if self.fault and (bad := self.fault(records) & answered).any():
            raise InputError(f"{place(int(bad.argmax()))}: {self.rule}")
        rows = np.flatnonzero(answered) if order is None else order[answered[order]]
        block = block if self.mechanism.state else 0 * block
        rows = rows[np.lexsort((block[rows], subject[rows]))]
        fresh = (np.diff(subject[rows], prepend=-1) != 0) | (np.diff(block[rows], prepend=-1) != 0)
        return Trials(records[rows], rows, subject[rows], fresh, np.zeros_like(rows), names)

    def filled(self, natural: Array) -> Array:
        """The slots for natural values (…, P)."""
        names, slots = list(self.parameters), np.empty((len(self.slots), *natural.shape[:-1]))
        for n, value in enumerate(self.slots):
            if isinstance(value, str):
                slots[n] = natural[..., names.index(value)]
            else:
                slots[n] = value(natural) if callable(value) else value
        return slots.transpose(*range(1, slots.ndim), 0)

    def checked(self, params: Any) -> Array:
        """A simulator's (S, P) natural values."""
        natural = np.array(params, dtype=float, ndmin=2)
        if natural.ndim != 2 or natural.shape[1] != len(self.parameters) or not len(natural):
            wanted = ", ".join(self.parameters)
            raise InputError(
                f"{self.name} takes a row of {wanted} for each subject, not {natural.shape}"
            )
        for (name, bounds), values in zip(self.parameters.items(), natural.T, strict=True):
            bounds.check(name, values)
        return natural


def _unpickled(parts: bytes) -> Model:
    return Model(*cloudpickle.loads(parts))


def noise_scales(squares: Array, counts: Array) -> Array:
    return np.maximum(np.sqrt(squares / np.maximum(counts, 1)), _LEAST_NOISE)


def normal_log_lik(squares: Array, counts: Any, scales: Array) -> Array:
    return -squares / (2 * scales**2) - counts * (np.log(scales) + LOG_ROOT_2PI)


class CompiledLikelihoods:
    """A model's likelihoods for `latentia.hier`.

    Each of the D coordinates is a parameter, in `coordinates`, with its range. `sources`
    (conditions, P) picks each parameter from the coordinates followed by the `constants`.
    """

    picklable = True
    _worth_threads = 1_000_000  # steps in one call

    def __init__(
        self,
        model: Model,
        trials: Trials,
        n_jobs: int | None = 1,
        coordinates: Sequence[tuple[str, Range]] | None = None,
        sources: Indices | None = None,
        constants: Sequence[float] = (),
    ) -> None:
        self.model, self.trials, self.names = model, trials, trials.names
        self.coordinates = list(model.parameters.items()) if coordinates is None else coordinates
        self._sources = np.arange(len(model.parameters))[None] if sources is None else sources
        self._constants, self._n_jobs = constants, effective_n_jobs(n_jobs)
        self.n_trials = trials.counts

    def part(self, subjects: slice) -> "CompiledLikelihoods":
        """Some of the subjects, for one worker of a cluster."""
        whole = self.trials
        own = slice(*whole.subject.searchsorted([subjects.start, subjects.stop]))
        by_trial = {
            name: getattr(whole, name)[own] for name in ("records", "rows", "fresh", "cell")
        }
        trials = Trials(
            **by_trial, subject=whole.subject[own] - subjects.start, names=self.names[subjects]
        )
        return type(self)(self.model, trials, 1, self.coordinates, self._sources, self._constants)

    @property
    def start(self) -> tuple[Array, Array]:
        """A centre and a plausible move for each coordinate."""
        if not len(self.trials.records):
            raise InputError("every trial was missed")
        with np.errstate(all="ignore"):
            guesses = self.model.guess(without_strays(self.trials.records))
            pairs = [np.append(guesses.get(name, np.nan), 1)[:2] for name, _ in self.coordinates]
            values, moves = np.transpose(pairs)
            centre = np.array(
                [c[1].inverse(v) for c, v in zip(self.coordinates, values, strict=True)]
            )
        return np.where(np.isfinite(centre), centre, 0), np.where(moves > 0, moves, 1)

    def natural(self, theta: Array) -> Array:
        """(…, conditions, P) natural values for coordinates (…, D)."""
        values = np.empty((theta.shape[-1] + len(self._constants), *theta.shape[:-1]))
        for k, (_, bounds) in enumerate(self.coordinates):
            values[k] = bounds(theta[..., k])
        for k, constant in enumerate(self._constants, theta.shape[-1]):
            values[k] = constant
        return values[self._sources].transpose(*range(2, theta.ndim + 1), 0, 1)

    def _in_threads(self, score: Callable[[slice], Array], n: int, steps: int) -> Array:
        """`score` of all n subjects, in parts if there are enough `steps` to share."""
        if self._n_jobs == 1 or steps <= self._worth_threads:
            return score(slice(None))
        cuts = np.linspace(0, n, self._n_jobs + 1).astype(int)
        with ThreadPoolExecutor(self._n_jobs) as pool:
            return np.vstack([*pool.map(score, map(slice, cuts, cuts[1:]))])

    def log_lik(self, subjects: Indices, theta: Array) -> Array:
        trials, mechanism = self.trials, self.model.mechanism
        slots = self.model.filled(self.natural(theta))
        spans, counts = trials.spans[subjects], self.n_trials[subjects, None]

        def score(part: slice) -> Array:
            return mechanism.score(
                slots[part], trials.records, trials.fresh, trials.cell, spans[part]
            )

        sums = self._in_threads(score, len(spans), counts.sum() * theta.shape[1])
        return (
            normal_log_lik(-sums, counts, noise_scales(-sums, counts))
            if mechanism.profiled
            else sums
        )
