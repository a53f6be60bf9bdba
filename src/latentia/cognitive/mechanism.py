"""Compiling a model's step into loops over trials.

A step is `step(p, s, t)`, on three records: the parameters, the state and the trial. It returns
the log probability of the trial's response, and updates the state.
"""

import functools
import hashlib
import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from types import CellType, FunctionType
from typing import Any

import numba
import numpy as np
from numba.core import errors

from latentia._numerics import Array, Indices, Mask
from latentia.exceptions import InputError

_OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"contract", "nsz", "arcp"}}
inlined = numba.njit(inline="always", **_OPTIONS)


@inlined
def log_sigmoid(x: float) -> float:
    """ln(1 / (1 + e⁻ˣ)), without overflow."""
    return min(x, 0.0) - math.log(1.0 + math.exp(-abs(x)))


@inlined
def log_bernoulli(log_odds: float, choice: int) -> float:
    """The log probability of a choice of 0 or 1, where 1 has the given log odds."""
    return log_sigmoid(log_odds if choice else -log_odds)


@inlined
def log_softmax(values: Array, beta: float, choice: int) -> float:
    """The log probability of option `choice`, where each is in proportion to exp(β·value)."""
    if len(values) == 2:
        return log_sigmoid(beta * (values[choice] - values[1 - choice]))
    top, total = -math.inf, 0.0
    for n in range(len(values)):
        top = max(top, beta * values[n])
    for n in range(len(values)):
        total += math.exp(beta * values[n] - top)
    return beta * values[choice] - top - math.log(total)


@inlined
def log_normal(x: float, mean: float, sd: float) -> float:
    """The log density of a normal response."""
    return -0.5 * ((x - mean) / sd) ** 2 - math.log(sd * math.sqrt(2 * math.pi))


def numbers(names: str) -> np.dtype[Any]:
    """A record of single numbers."""
    return np.dtype([(name, "f8") for name in names.split()])


def step(p: Any, s: Any, t: Any) -> float:
    """Stands for the model's step in the two loops below."""
    raise NotImplementedError


def _score(
    parameters: Array,
    initial: Array,
    states: Array,
    trials: Array,
    fresh: Mask,
    cells: Indices,
    spans: Indices,
    out: Array,
) -> None:
    # The parameter vectors are innermost: they are independent, so their work overlaps.
    for n in range(len(spans)):
        totals = out[n]
        for i in range(spans[n, 0], spans[n, 1]):
            if fresh[i]:
                for k in range(len(states)):
                    states[k] = initial[0]
            trial, row = trials[i], parameters[n, cells[i]]
            for k in range(len(states)):
                totals[k] += step(row[k], states[k], trial)


def _trace(parameters: Array, states: Array, trials: Array, fresh: Mask, out: Array) -> None:
    for i in range(len(trials)):
        if not fresh[i]:
            states[i] = states[i - 1]
        out[i] = step(parameters[i], states[i], trials[i])


@functools.cache
def _sources_digest() -> bytes:
    files = sorted(Path(__file__).parent.glob("*.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).digest()


def _with_helpers(function: Any, done: dict[Any, Any]) -> Any:
    """A user's function, compiled with bounds checks, as are the plain functions that it calls."""
    if not isinstance(function, FunctionType) or function.__module__ != done.setdefault(
        "module", function.__module__
    ):
        return function
    if function not in done:
        scope, cells = dict(function.__globals__), [CellType() for _ in function.__closure__ or ()]
        twin = FunctionType(function.__code__, scope, None, function.__defaults__, tuple(cells))
        done[function] = numba.njit(boundscheck=True, forceinline=True, **_OPTIONS)(twin)
        for name in scope.keys() & set(function.__code__.co_names):
            scope[name] = _with_helpers(scope[name], done)
        for cell, old in zip(cells, function.__closure__ or (), strict=True):
            cell.cell_contents = _with_helpers(old.cell_contents, done)
    return done[function]


def _reason(error: Exception) -> str:
    """The cause and the place, out of Numba's long report."""
    text = re.sub(r"\x1b\[[\d;]*m", "", str(error))
    text = re.sub(r"(unaligned )?Record\(.*?;(False|True)\)", "record", text)
    lines = [
        line for line in text.splitlines() if line.strip() and not line.startswith("Failed in")
    ]
    where = re.search(r'File "(.*?)", line (\d+):', text)
    place = f" ({Path(where[1]).name}, line {where[2]})" if where else ""
    return f"{lines[0].strip() if lines else type(error).__name__}{place}"


@dataclass(frozen=True, eq=False)
class Mechanism:
    """A step, and the layouts of its records.

    `state` holds what is carried from trial to trial, with its values at the start of a block.
    `outputs` are further fields of the state that the step only writes. Continuous responses need
    `draw(p, s, t, rng)`, which fills them in for arrays of records, given the step's outputs.
    A `profiled` step returns minus a squared residual, and the noise scale is their root mean.
    """

    step: Callable[..., float]
    parameters: Any
    trial: Any
    state: Mapping[str, Any] = field(default_factory=dict)
    outputs: Mapping[str, Any] = field(default_factory=dict)
    draw: Callable[..., None] | None = None
    profiled: bool = False

    @functools.cached_property
    def initial(self) -> Array:
        values = {name: np.asarray(value) for name, value in {**self.state, **self.outputs}.items()}
        values = values or {"_nothing": np.asarray(0.0)}
        record = np.zeros(1, [(name, value.dtype, value.shape) for name, value in values.items()])
        for name, value in values.items():
            record[name] = value
        return record

    @property
    def is_own(self) -> bool:
        return self.step.__module__.startswith("latentia.")

    def _compiled(self, loop: Any) -> Any:
        layouts = repr([self.parameters, self.trial, self.initial.dtype, self.step.__qualname__])
        digest = hashlib.sha256(_sources_digest() + layouts.encode()).hexdigest()[:12]
        inner = inlined(self.step) if self.is_own else _with_helpers(self.step, {})
        twin = FunctionType(
            loop.__code__, {"__name__": __name__ if self.is_own else "user", "step": inner}
        )
        twin.__qualname__ = (
            f"{loop.__name__}_{digest}"  # Numba's cache would miss a callee's change
        )
        return numba.njit(cache=self.is_own, nogil=True, **_OPTIONS)(twin)

    @functools.cached_property
    def _loops(self) -> tuple[Any, Any]:
        return self._compiled(_score), self._compiled(_trace)

    def _run(self, loop: Any, *arguments: Any) -> None:
        name = self.step.__name__
        try:
            loop(*arguments)
        except (errors.NumbaError, errors.UnsupportedBytecodeError, KeyError) as error:
            known = "; ".join(
                f"{record} has {', '.join(n for n in np.dtype(layout).names or () if n[0] != '_') or 'nothing'}"
                for record, layout in (
                    ("p", self.parameters),
                    ("s", self.initial.dtype),
                    ("t", self.trial),
                )
            )
            raise InputError(
                f"{name} cannot be compiled: {_reason(error)}. A step may use numbers, arrays, loops,"
                f" `math` and most of NumPy, and must return one number. Here {known}."
            ) from error
        except IndexError as error:
            raise InputError(f"{name} uses an index beyond the end of an array") from error

    def records(self, slots: Array) -> Array:
        """Rows of numbers as parameter records."""
        return np.ascontiguousarray(slots).view(self.parameters)[..., 0]

    def score(
        self, slots: Array, trials: Array, fresh: Mask, cells: Indices, spans: Indices
    ) -> Array:
        """(n, K) sums over the spans (n, 2) of trials, at parameters (n, cells, K, slots)."""
        out, states = np.zeros((len(spans), slots.shape[2])), self.initial.repeat(slots.shape[2])
        data = trials.view(self.trial), fresh, cells, spans
        self._run(self._loops[0], self.records(slots), self.initial, states, *data, out)
        return out

    def trace(self, slots: Array, states: Array, trials: Array, fresh: Mask | None = None) -> Array:
        """Each trial's log probability. `states` become those after the trials; a trial that is not
        `fresh` starts from the one before."""
        out = np.empty(len(trials))
        fresh = np.ones(len(trials), bool) if fresh is None else fresh
        self._run(self._loops[1], self.records(slots), states, trials.view(self.trial), fresh, out)
        return out
