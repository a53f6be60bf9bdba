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
from types import CellType, FunctionType, ModuleType
from typing import Any

import numba
import numpy as np
from numba.core import errors

from latentia._numerics import Array, Indices, Mask, lanes
from latentia._numerics.compiled import can_cache
from latentia._numerics.lanes import (
    LANES,
    OPTIONS,
    exp,
    for_lanes,
    held,
    inlined,
    lane_buffer,
    lane_reader,
    log,
    log_sum_exp,
    split_log,
)
from latentia.exceptions import InputError

_FAST_MATH = ModuleType("latentia_math")  # stands for `math` in users' steps
vars(_FAST_MATH).update({n: v for n, v in vars(math).items() if n[0] != "_"}, exp=exp, log=log)


@inlined
def log_sigmoid(x: float) -> float:
    """ln(1 / (1 + e⁻ˣ)), without overflow."""
    return min(x, 0.0) - log(1.0 + exp(-abs(x)))


@inlined
def log_bernoulli(log_odds: float, choice: int) -> float:
    """The log probability of a choice of 0 or 1, where 1 has the given log odds."""
    return log_sigmoid(log_odds if choice else -log_odds)


@inlined
def log_softmax(values: Array, beta: float, choice: int) -> float:
    """The log probability of option `choice`, where each is in proportion to exp(β·value)."""
    if len(values) == 2:
        return log_sigmoid(beta * (values[choice] - values[1 - choice]))
    return beta * values[choice] - log_sum_exp(values, beta)


@inlined
def log_normal(x: float, mean: float, sd: float) -> float:
    """The log density of a normal response."""
    return -0.5 * ((x - mean) / sd) ** 2 - log(sd * math.sqrt(2 * math.pi))


def numbers(names: str) -> np.dtype[Any]:
    """A record of single numbers."""
    return np.dtype([(name, "f8") for name in names.split()])


# Each mechanism compiles the two loops below with its own values for these names.
step: Any = None
add = add_step = add_trial = parameters_in = state_in = new_states = new_totals = logged = step
prepare = prepare_lane = step
TURNS, BY_TRIAL = 1, False


# A lane's `totals` are a sum of logarithms, a count of errors, and a product that awaits its own.
def _add_term(totals: Array, k: int, value: float) -> None:
    totals[0, k] += value


def _add_factored(totals: Array, k: int, value: tuple[float, float]) -> None:
    whole, totals[2, k] = split_log(totals[2, k] * value[1])
    totals[0, k] += value[0] + whole


def _prepare_lane(k: int, parameters: Array) -> None:
    prepare(parameters_in(parameters, k))


def _add_step(k: int, parameters: Array, states: Array, trial: Any, totals: Array) -> None:
    add(totals, k, step(parameters_in(parameters, k), state_in(states, k), trial))


def _add_trial(k: int, record: Any, states: Array, trials: Array, totals: Array) -> None:
    add(totals, k, step(record, state_in(states, k), trials[k]))


def _score(
    slots: Array,
    initial: Array,
    trials: Array,
    fresh: Mask,
    cells: Indices,
    spans: Indices,
    out: Array,
) -> None:
    # The parameter vectors are innermost. They are independent, so they run in SIMD.
    n_slots, _, n_vectors, n_cells = slots.shape
    parameters, states, totals = np.zeros((n_cells, n_slots, LANES)), new_states(), new_totals()
    for n in range(len(spans)):
        if BY_TRIAL and n_vectors == n_cells == 1:  # one vector, so the trials fill the lanes
            parameters[0, :, 0], record = slots[:, n, 0, 0], parameters_in(parameters[0], 0)
            totals[:2], totals[2] = 0.0, 1.0
            states[:] = initial[:, None]
            prepare(record)
            for i in range(spans[n, 0], spans[n, 1], LANES):
                width = min(LANES, spans[n, 1] - i)
                for_lanes(add_trial, width, (record, states, trials[i:], totals), totals[1])
            if totals[1].any():
                raise IndexError
            out[n, 0] = totals[0].sum() + log(totals[2].prod())
            continue
        for first in range(0, n_vectors, LANES):
            count = min(LANES, n_vectors - first)
            width = count if count < 3 else (count + 7) // 8 * 8
            for k in range(width):
                totals[0, k], totals[1, k], totals[2, k] = 0.0, 0.0, 1.0
                for cell in range(n_cells):
                    for slot in range(n_slots):
                        parameters[cell, slot, k] = slots[slot, n, first + min(k, count - 1), cell]
            for cell in range(n_cells):
                for_lanes(prepare_lane, width, (parameters[cell],), totals[1])
            for i in range(spans[n, 0], spans[n, 1]):
                if fresh[i]:
                    for part in range(len(initial)):
                        for k in range(width):
                            states[part, k] = initial[part]
                trial, row = held(trials[i]), parameters[cells[i]]
                for turn in range(TURNS):
                    if TURNS > 1:
                        trial.turn = turn
                    for_lanes(add_step, width, (row, states, trial, totals), totals[1])
            for k in range(count):
                if totals[1, k]:
                    raise IndexError
                out[n, first + k] = totals[0, k] + log(totals[2, k])


def _trace(parameters: Array, states: Array, trials: Array, fresh: Mask, out: Array) -> None:
    for i in range(len(trials)):
        if not fresh[i]:
            states[i] = states[i - 1]
        prepare(parameters[i])
        for turn in range(TURNS):
            if TURNS > 1:
                trials[i].turn = turn
            out[i] = logged(step(parameters[i], states[i], trials[i]))


@functools.cache
def _sources_digest() -> bytes:
    files = [*sorted(Path(__file__).parent.glob("*.py")), Path(lanes.__file__)]
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).digest()


def _with_helpers(function: Any, done: dict[Any, Any]) -> Any:
    """A user's function, compiled with bounds checks, as are the plain functions that it calls."""
    for slow, fast in ((math, _FAST_MATH), (math.exp, exp), (math.log, log)):
        if function is slow:
            return fast
    if not isinstance(function, FunctionType) or function.__module__ != done.setdefault(
        "module", function.__module__
    ):
        return function
    if function not in done:
        scope, cells = dict(function.__globals__), [CellType() for _ in function.__closure__ or ()]
        twin = FunctionType(function.__code__, scope, None, function.__defaults__, tuple(cells))
        done[function] = numba.njit(boundscheck=True, forceinline=True, _nrt=True, **OPTIONS)(twin)
        for name in scope.keys() & set(function.__code__.co_names):
            scope[name] = _with_helpers(scope[name], done)
        for cell, old in zip(cells, function.__closure__ or (), strict=True):
            cell.cell_contents = _with_helpers(old.cell_contents, done)
    return done[function]


def _fields(layout: Any) -> str:
    return ", ".join(name for name in layout.names if name[0] != "_") or "nothing"


def _reason(error: Exception) -> str:
    """The cause and the place, out of Numba's long report."""
    text = re.sub(r"\x1b\[[\d;]*m", "", str(error))
    text = re.sub(r"(unaligned )?Record\(.*?;(False|True)\)", "record", text)
    lines = [
        line for line in text.splitlines() if line.strip() and not line.startswith("Failed in")
    ]
    where = re.search(r'File "(.*?)", line (\d+):', text)
    if where and Path(where[1]).resolve() == Path(__file__).resolve():  # the step itself compiled
        return "it does not return a number on every path"
    place = f" ({Path(where[1]).name}, line {where[2]})" if where else ""
    return f"{lines[0].strip() if lines else type(error).__name__}{place}"


@dataclass(frozen=True, eq=False)
class Mechanism:
    """A step, and the layouts of its records.

    `state` holds what is carried from trial to trial, with its values at the start of a block.
    `outputs` are further fields of the state that the step only writes. Continuous responses need
    `draw(p, s, t, rng)`, which fills them in for arrays of records, given the step's outputs.
    A `profiled` step returns minus a squared residual, and the noise scale is their root mean.
    A step that integrates is called for several `turns`, counted in `t.turn`, and returns 0 until
    the last: a loop of its own would keep it from running in SIMD. A `factored` step returns (e, f)
    for e + ln f, so that all of a subject's trials share one logarithm. `prepare(p)` works out
    the parameters that follow from the others, once for all trials.
    """

    step: Callable[..., Any]
    parameters: Any
    trial: Any
    state: Mapping[str, Any] = field(default_factory=dict)
    outputs: Mapping[str, Any] = field(default_factory=dict)
    draw: Callable[..., None] | None = None
    profiled: bool = False
    turns: int = 1
    factored: bool = False
    prepare: Callable[[Any], None] | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_loops"}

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
        scope = globals() | {
            "__name__": __name__ if self.is_own else "user",
            "step": inlined(self.step) if self.is_own else _with_helpers(self.step, {}),
            "parameters_in": lane_reader(self.parameters),
            "state_in": lane_reader(self.initial.dtype),
            "new_states": lane_buffer(self.initial.itemsize // 8),
            "new_totals": lane_buffer(3),
            "prepare": inlined(self.prepare or (lambda p: None)),
            "TURNS": self.turns,
            "BY_TRIAL": self.factored and not self.state and self.turns == 1,
            "logged": inlined((lambda x: x[0] + log(x[1])) if self.factored else lambda x: x),
        }
        # Counting references to the buffers would rule out SIMD.
        uncounted = numba.njit(forceinline=True, _nrt=False, **OPTIONS)
        scope["add"] = uncounted(_add_factored if self.factored else _add_term)
        for body in (_prepare_lane, _add_step, _add_trial):
            scope[body.__name__[1:]] = uncounted(FunctionType(body.__code__, scope))
        twin = FunctionType(loop.__code__, scope)
        twin.__qualname__ = (
            f"{loop.__name__}_{digest}"  # Numba's cache would miss a callee's change
        )
        return numba.njit(cache=self.is_own and can_cache(), nogil=True, **OPTIONS)(twin)

    @functools.cached_property
    def _loops(self) -> tuple[Any, Any]:
        return self._compiled(_score), self._compiled(_trace)

    def _run(self, loop: Any, *arguments: Any) -> None:
        name = self.step.__name__
        try:
            loop(*arguments)
        except (errors.NumbaError, errors.UnsupportedBytecodeError, KeyError) as error:
            layouts = {"p": self.parameters, "s": self.initial.dtype, "t": self.trial}
            known = "; ".join(f"{key} has {_fields(layout)}" for key, layout in layouts.items())
            raise InputError(
                f"{name} cannot be compiled: {_reason(error)}. A step may use numbers, arrays,"
                f" loops, `math` and most of NumPy, and must return one number. Here {known}."
            ) from error
        except IndexError as error:
            raise InputError(
                f"{name} uses an index beyond the end of an array, or raises an error"
            ) from error

    def records(self, slots: Array) -> Array:
        """Rows of numbers as parameter records."""
        return np.ascontiguousarray(slots).view(self.parameters)[..., 0]

    def score(
        self, slots: Array, trials: Array, fresh: Mask, cells: Indices, spans: Indices
    ) -> Array:
        """(n, K) sums over the spans (n, 2) of trials, at parameters (n, K, cells, slots)."""
        out, data = np.empty(slots.shape[:2]), (trials.view(self.trial), fresh, cells)
        by_slot = np.ascontiguousarray(slots.transpose(3, 0, 1, 2))  # as `Model.filled` stores them
        self._run(self._loops[0], by_slot, self.initial.view(float), *data, spans, out)
        return out

    def trace(self, slots: Array, states: Array, trials: Array, fresh: Mask | None = None) -> Array:
        """Each trial's log probability. `states` become those after the trials; a trial that is not
        `fresh` starts from the one before."""
        out = np.empty(len(trials))
        fresh = np.ones(len(trials), bool) if fresh is None else fresh
        self._run(self._loops[1], self.records(slots), states, trials.view(self.trial), fresh, out)
        return out
