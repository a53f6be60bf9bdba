"""The array interface of a model: `X_fit(params, *data)`, and what `X_sim` returns."""

import inspect
import pkgutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from latentia._numerics import Array, Indices
from latentia._validation import one_of, suggestion
from latentia.cognitive.columns import Column, encode
from latentia.cognitive.model import CompiledLikelihoods, Model, Trials
from latentia.cognitive.ranges import Range
from latentia.cognitive.replay import Replay
from latentia.cognitive.switching import SwitchingLikelihoods, SwitchingModel
from latentia.exceptions import InputError
from latentia.hier import ModelSpec, calc_fval
from latentia.hier.likelihoods import arguments_of


def as_array(values: Any) -> Array:
    """An array in which None and NaN do not turn into text beside labels."""
    if isinstance(values, np.ma.MaskedArray):
        return np.ma.filled(values.astype(object), np.nan)
    array = np.asarray(values)
    return np.array(values, object) if array.dtype.kind == "U" and array is not values else array


def _is_ragged(values: Any) -> bool:
    listed = isinstance(values, list | tuple) or getattr(values, "dtype", None) == np.dtype(object)
    if not (listed and len(values) and np.ndim(next(iter(values)))):
        return False
    return len({len(block) for block in values}) > 1 or getattr(values, "ndim", 0) == 1


def spread(name: str, values: Any, column: Column, lengths: Sequence[int]) -> Array:
    """A value for each trial, from one for each trial, position in the block, block or subject."""
    if _is_ragged(values):
        if [len(block) for block in values] == list(lengths):
            return np.concatenate([as_array(block) for block in values if len(block)])
        raise InputError(f"the blocks of {name} must have the lengths {list(lengths)}")
    array, b, t = as_array(values), len(lengths), max(lengths)
    if b == 1 and array.shape == (t, *column.shape):
        return array
    outer = array.shape[: array.ndim - len(column.shape)]
    if array.shape == (*outer, *column.shape):
        if column.per_block and outer == (b,):
            return array.repeat(lengths, axis=0)
        if outer in ((), (t,), (1, t), (b, t)):
            grid = np.broadcast_to(array, (b, t, *column.shape))
            return grid[np.arange(t) < np.array(lengths)[:, None]]
    wanted = (b, t, *column.shape)[b == 1 :]
    raise InputError(f"{name} has the shape {array.shape}, but the trials need {wanted}")


@dataclass(frozen=True, eq=False)
class Grid:
    """A replay, with its arrays shaped as (S, B, T, …), or (S, T, …). Missed trials hold NaN."""

    replay: Replay
    shape: tuple[int, ...]
    places: Indices  # of the trials, in that shape laid flat

    def of(self, values: Array) -> Array:
        grid = np.full((np.prod(self.shape), *values.shape[1:]), np.nan)
        grid[self.places] = values
        return grid.reshape(*self.shape, *values.shape[1:])

    def __getitem__(self, name: str) -> Array:
        """An output or a column."""
        after = self.replay.after
        return self.of(
            (after if name in (after.dtype.names or ()) else self.replay.trials.records)[name]
        )

    @property
    def chances(self) -> Array:
        return self.of(self.replay.chances)

    @property
    def nll(self) -> Array:
        return -self.of(self.replay.log_lik)

    def path(self, name: str) -> Array:
        """A part of the state before each trial, and after the last."""
        before, axis = self.replay.before[name], len(self.shape) - 1
        first = self.replay.model.mechanism.initial[name]
        values = np.concatenate([first, self.replay.after[name]])
        latest = np.maximum.accumulate(np.nan_to_num(self.of(np.arange(len(before)) + 1.0)), axis)
        path = values[np.insert(latest, 0, 0, axis).astype(int)]
        known = ~np.isnan(self.of(np.zeros(len(before))))
        np.moveaxis(np.moveaxis(path, axis, 0)[:-1], 0, axis)[known] = self.of(before)[known]
        return path


@dataclass(frozen=True, eq=False)
class FitFunction:
    """`fit(params, *data, prior=None, output="npl")`: one subject's score at unconstrained values.

    `output` is "npl", "nll" or "all". Data are (trials) or (blocks, trials) arrays, or lists of
    unequal blocks, or one DataFrame. `block=` labels the trials of interleaved blocks.
    """

    build: Callable[..., Model]  # from the number of parameters, or None, and the options
    arguments: Sequence[str]
    report: Callable[[Grid], dict[str, Array]]
    # From the arguments to the columns, where the two differ.
    unpack: Callable[[dict[str, Any]], dict[str, Any]] = dict
    extras: Sequence[str] = ()  # columns that may be given by keyword
    echo: bool = True
    admissible: Callable[[Array], Array] | None = None

    @property
    def __signature__(self) -> inspect.Signature:
        own = [*inspect.signature(self.build).parameters.values()][1:]
        kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
        defaults = {"prior": None, "output": "npl", **{p.name: p.default for p in own}}
        defaults |= dict.fromkeys([*self.extras, "block"])
        listed = [inspect.Parameter(name, kind) for name in ("params", *self.arguments)]
        listed += [inspect.Parameter(name, kind, default=v) for name, v in defaults.items()]
        return inspect.Signature(listed)

    def __reduce_ex__(self, protocol: Any) -> Any:
        """A built-in model is pickled by name, as a function would be."""
        if (model := self.model()).mechanism.is_own:
            return pkgutil.resolve_name, (f"latentia.cognitive:{model.name}_fit",)
        return super().__reduce_ex__(protocol)

    def model(self, n_params: int | None = None, **options: Any) -> Model:
        known = list(inspect.signature(self.build).parameters)[1:]
        for name in options.keys() - set(known):
            raise InputError(f"this model has no option {name!r}{suggestion(name, known)}")
        model = self.build(n_params, **options)
        if n_params not in (None, len(model.parameters)):
            wanted = ", ".join(model.parameters)
            raise InputError(f"{model.name} has the parameters {wanted}, but {n_params} were given")
        return model

    def _split(self, keywords: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
        """Keywords that hold data, and the model's options."""
        names = (*self.arguments, *self.extras, "block")
        data = {name: value for name, value in keywords.items() if name in names}
        return data, {name: value for name, value in keywords.items() if name not in names}

    def transforms(self, n_params: int | None = None, **keywords: Any) -> Mapping[str, Range]:
        """Each parameter's map to the natural scale."""
        return self.model(n_params, **self._split(keywords)[1]).parameters

    def _columns(self, model: Model, args: Sequence[Any], more: dict[str, Any]) -> dict[str, Any]:
        if len(args) == 1 and isinstance(args[0], pd.DataFrame):
            named = {name: args[0][name] for name in (*model.columns, "block") if name in args[0]}
        else:
            names = [name for name in self.arguments if name not in more]
            if not len(names) <= len(args) <= len(names) + len(self.extras):
                raise InputError(f"{model.name} takes the data {', '.join(self.arguments)}")
            named = self.unpack(dict(zip([*names, *self.extras], args, strict=False)) | more)
        named = {name: value for name, value in (more | named).items() if value is not None}
        for name, column in model.columns.items():
            if column.default is None and name not in named:
                raise InputError(f"{model.name} needs the column {name!r}")
        return named

    def _read(
        self, model: Model, subjects: Sequence[Sequence[Any]], more: dict[str, Any]
    ) -> tuple[Trials, list[Any]]:
        """All subjects' trials, and each one's block lengths or number of trials."""
        parts, layouts, blocks = [], [], []
        for index, args in enumerate(subjects):
            try:
                named = self._columns(model, args, more)
                lead = named[model.responses[0]]
                is_flat = not (len(lead) and np.ndim(next(iter(lead))))
                lengths = [len(lead)] if is_flat else [len(block) for block in lead]
                labels = named.get("block")
                if labels is None:
                    blocks.append(np.arange(len(lengths)).repeat(lengths))
                else:
                    blocks.append(pd.factorize(spread("block", labels, Column(), lengths))[0])
                given = {name: c for name, c in model.columns.items() if name in named}
                parts.append({n: spread(n, named[n], c, lengths) for n, c in given.items()})
                if not sum(lengths) or parts[-1].keys() != parts[0].keys() or blocks[-1].min() < 0:
                    raise InputError("there are no trials, or a column or a block label is absent")
            except InputError as error:
                raise InputError(f"subject {index}: " * (len(subjects) > 1) + str(error)) from None
            layouts.append(len(lead) if is_flat else lengths)
        subject = np.arange(len(parts)).repeat([len(block) for block in blocks])

        def place(row: int) -> str:
            trial = row - np.searchsorted(subject, subject[row])
            return f"subject {subject[row]}, " * (len(parts) > 1) + f"trial {trial}"

        values = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        encoded = encode(model.columns, values, place)
        return model.trials(
            *encoded, subject, np.concatenate(blocks), range(len(parts)), place
        ), layouts

    def likelihoods(
        self, all_data: Sequence[Any], n_params: int, n_jobs: int, **keywords: Any
    ) -> CompiledLikelihoods:
        """The compiled path, which `latentia.hier` takes by itself."""
        more, options = self._split(keywords)
        model = self.model(n_params, **options)
        trials = self._read(model, [arguments_of(subject) for subject in all_data], more)[0]
        return vetted(compiled_likelihoods(model, trials, n_jobs))

    def __call__(self, params: Any, *args: Any, **keywords: Any) -> Any:
        n_data = 1 if args and isinstance(args[0], pd.DataFrame) else len(self.arguments)
        if len(args) > n_data and not (args[n_data] is None or hasattr(args[n_data], "logpdf")):
            n_data = len(args)
        keywords |= zip(("prior", "output"), args[n_data:], strict=False)
        prior, output = keywords.pop("prior", None), keywords.pop("output", "npl")
        x, (more, options) = np.ravel(params).astype(float), self._split(keywords)
        one_of("output", output, ("npl", "nll", "all"))
        if not np.isfinite(x).all():
            raise InputError(f"params must be finite, not {x.tolist()}")
        model = self.model(len(x), **options)
        trials, (layout,) = self._read(model, [args[:n_data]], more)
        likelihoods = compiled_likelihoods(model, trials)
        with np.errstate(over="ignore"):
            nll = 0.0 - float(likelihoods.log_lik(np.zeros(1, int), x[None, None])[0, 0])
        if output != "all":
            return calc_fval(nll, x, prior, output)
        natural, lengths = likelihoods.natural(x)[0], np.atleast_1d(layout)
        places = np.flatnonzero(np.arange(lengths.max()) < lengths[:, None])[trials.rows]
        shape = (1, *[len(lengths)] * np.ndim(layout), lengths.max())
        replay = Replay(model, trials, np.tile(natural, (len(places), 1)))
        outputs = {key: value[0] for key, value in self.report(Grid(replay, shape, places)).items()}
        n_free = len(x) + model.mechanism.profiled
        echoed = dict(zip(self.arguments, args[:n_data], strict=False)) | more if self.echo else {}
        bic = 2 * nll + n_free * np.log(max(len(places), 1))
        return echoed | outputs | {"params": natural, "nll": nll, "BIC": float(bic)}


def compiled_likelihoods(model: Model, *arguments: Any) -> CompiledLikelihoods:
    """Of the kind that suits the model."""
    kind = SwitchingLikelihoods if isinstance(model, SwitchingModel) else CompiledLikelihoods
    return kind(model, *arguments)


def vetted(likelihoods: CompiledLikelihoods) -> CompiledLikelihoods:
    """The same likelihoods, once a user's step has passed a trial run."""
    model, trials = likelihoods.model, likelihoods.trials
    if not model.mechanism.is_own:
        few = slice(2000)
        some = replace(trials, records=trials.records[few], fresh=trials.fresh[few])
        with np.errstate(all="ignore"):
            natural = likelihoods.natural(likelihoods.start[0])[trials.cell[few]]
            Replay(model, some, natural).check()
    return likelihoods


def grid_of(model: Model, natural: Array, records: Array) -> Grid:
    """Simulated trials (S, B, T) or (S, T), replayed for their outputs."""
    every = np.arange(records.size)
    subject, block = every // records[0].size, every // records.shape[-1]
    trials = model.trials(records.ravel(), every >= 0, subject, block, range(len(natural)))
    return Grid(Replay(model, trials, natural[subject]), records.shape, every)


def described(desc: str, sim: Any, fit: FitFunction) -> ModelSpec:
    model = fit.model()
    sim.__name__ = sim.__qualname__ = f"{model.name}_sim"
    return ModelSpec(
        model.name, {model.name: {"parameters": [*model.parameters]}}, desc, None, sim, fit
    )
