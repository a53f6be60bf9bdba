"""Users' own models, from a function that handles one trial."""

import math
from collections.abc import Callable, Mapping, Sequence
from types import FunctionType
from typing import Any

import numpy as np

from latentia._numerics import Array
from latentia._validation import generator, suggestion, whole_number
from latentia.cognitive.arrays import FitFunction, Grid, described, grid_of
from latentia.cognitive.columns import Column, encode
from latentia.cognitive.mechanism import Mechanism
from latentia.cognitive.model import Model
from latentia.cognitive.ranges import Range
from latentia.cognitive.replay import is_discrete, simulate, task_shape
from latentia.exceptions import InputError
from latentia.hier import ModelSpec

Kinds = Mapping[str, Any] | Sequence[str]
_RESERVED = {"block", "params", "prior", "output", "seed", "nblocks", "ntrials", "nll", "ch_prob"}


def _columns(kinds: Kinds, response: bool = False) -> dict[str, Column]:
    if not isinstance(kinds, Mapping):
        kinds = dict.fromkeys([kinds] if isinstance(kinds, str) else kinds, float)
    columns = {}
    for name, kind in kinds.items():
        labels = (list(kind),) if isinstance(kind, list | tuple) else ()
        count = len(kind) if labels else kind
        n_codes = 0 if kind is float else whole_number(f"the options of {name}", count, 2, 10_000)
        columns[name] = Column(n_codes, labels, response)
    return columns


def _report(grid: Grid) -> dict[str, Array]:
    model = grid.replay.model
    outputs = {name: grid.path(name) for name in model.mechanism.state}
    outputs |= {name: grid[name] for name in model.mechanism.outputs}
    return outputs | ({"ch_prob": grid.chances} if is_discrete(model) else {})


def _simulator(model: Model, outcomes: Sequence[str], task: Any) -> Callable[..., dict[str, Any]]:
    wanted = [name for name in model.columns if name not in model.responses]
    n_options = math.prod([model.columns[name].n_codes for name in model.responses])

    def sim(
        params: Any, nblocks: int = 1, ntrials: int = 100, seed: Any = None, **given: Any
    ) -> dict[str, Any]:
        """Each input broadcasts to (subjects, blocks, trials). An outcome has a further axis, with
        what each choice would bring. Those that are not given come from the model's `task`."""
        natural, shape, rng = model.checked(params), task_shape(nblocks, ntrials), generator(seed)
        size = (len(natural), *shape)
        given = (task(rng, size) if task else {}) | given
        for name in given.keys() ^ set(wanted):
            problem = "needs values for" if name in wanted else "has no input"
            hint = suggestion(name, set(wanted) - {name})
            raise InputError(f"the simulator of {model.name} {problem} {name!r}{hint}")
        for name, values in given.items():
            full = (*size, n_options) if name in outcomes else size
            try:
                flat = np.broadcast_to(values, full).ravel()
            except ValueError:
                raise InputError(
                    f"{name} has the shape {np.shape(values)}, but the trials need {full};"
                    " set nblocks and ntrials"
                ) from None
            records = encode({name: model.columns[name]}, {name: flat}, "value {}".format)[0]
            given[name] = records[name].reshape(full)
        by_choice = {name: given.pop(name) for name in outcomes}
        records = simulate(model, natural, shape, given, by_choice, rng)
        grid = grid_of(model, natural, records)
        data = {name: records[name] for name in model.columns}
        return {"params": natural, **data, **_report(grid), "nll": grid.nll}

    return sim


def trial_model(
    *,
    parameters: Mapping[str, Any],
    responses: Kinds,
    inputs: Kinds = (),
    outcomes: Kinds = (),
    state: Mapping[str, Any] | None = None,
    outputs: Sequence[str] = (),
    start: Mapping[str, float] | None = None,
    task: Callable[[np.random.Generator, tuple[int, ...]], dict[str, Any]] | None = None,
    draw: Callable[..., None] | None = None,
) -> Callable[[Callable[[Any, Any, Any], float]], ModelSpec]:
    """Compile `step(p, s, t)`, which returns the log probability of a trial's response.

    `p` has the `parameters`, each with its range (low, high), where None is no bound. `s` has the
    `state`, which the step updates and each block starts afresh, and `outputs`, numbers that it
    only reports. `t` has the trial's `responses`, its `inputs`, and its `outcomes`, which depend on
    the choice. Each of those maps a name to a count of options, a list of labels, or `float`; a
    plain list of names means numbers. `start` holds natural starting values.

    For simulation, `task(rng, shape)` may give the inputs and outcomes, and continuous responses
    need `draw(p, s, t, rng)`, which sets them for arrays of trials from the step's outputs.
    """
    ranges = {name: Range.of(name, bounds) for name, bounds in parameters.items()}
    groups = _columns(responses, response=True), _columns(inputs), _columns(outcomes)
    columns = groups[0] | groups[1] | groups[2]
    if not ranges or not groups[0]:
        raise InputError("a model needs at least one parameter and one response")
    names = [*(name for group in groups for name in group), *(state or ()), *outputs]
    for name in names:
        if name in _RESERVED or names.count(name) > 1 or not name.isidentifier():
            raise InputError(f"the name {name!r} is reserved, repeated or not a Python name")
    if groups[2] and not all(column.n_codes for column in groups[0].values()):
        raise InputError("outcomes need responses that are all choices; list them as inputs")
    for name, value in (start or {}).items():
        if name not in ranges:
            raise InputError(f"start names no parameter {name!r}{suggestion(name, ranges)}")
        ranges[name].check(name, value)

    def compiled(step: Callable[[Any, Any, Any], float]) -> ModelSpec:
        step = getattr(step, "py_func", step)
        if not isinstance(step, FunctionType) or step.__code__.co_argcount != 3:
            raise InputError("a step must be a plain function of three arguments: p, s and t")
        mechanism = Mechanism(
            step,
            np.dtype([(name, "f8") for name in ranges]),
            np.dtype([(name, *column.dtype) for name, column in columns.items()]),
            {name: np.array(value, dtype=float) for name, value in (state or {}).items()},
            dict.fromkeys(outputs, 0.0),
            draw,
        )
        model = Model(step.__name__, mechanism, ranges, [*ranges], columns, lambda _: start or {})
        fit = FitFunction(model.itself, list(columns), _report)
        return described(step.__doc__ or "", _simulator(model, list(groups[2]), task), fit)

    return compiled
