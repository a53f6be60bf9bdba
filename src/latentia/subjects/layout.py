"""Which parameters vary between subjects, are shared or fixed, or follow conditions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from latentia._numerics import Array
from latentia.cognitive.arrays import compiled_likelihoods, vetted
from latentia.cognitive.model import CompiledLikelihoods, Model, Trials
from latentia.exceptions import InputError
from latentia.hier import NormalLaw
from latentia.subjects.study import Study

_MOST_COORDINATES = 60


@dataclass(frozen=True)
class Structure:
    """What the user said of the parameters. `covariates` lists columns by parameter."""

    fixed: Mapping[str, float]
    shared: Sequence[str]
    by: Mapping[str, str]
    covariates: Mapping[str, Sequence[str]]
    full: bool


@dataclass(frozen=True, eq=False)
class Layout:
    """A coordinate for each free parameter, or for each of its conditions."""

    likelihoods: CompiledLikelihoods
    labels: list[str]
    owners: list[str]  # the parameter of each coordinate
    terms: list[str]  # the covariates, which the design holds centred
    start: NormalLaw


def _design(
    study: Study, structure: Structure, owners: list[str]
) -> tuple[list[str], Array, Array]:
    """The covariates' names, their centred values (S, C), and what each acts on (C, D)."""
    values, effects = {}, []
    for name in dict.fromkeys(n for owner in owners for n in structure.covariates.get(owner, ())):
        for term, column in study.covariate(name).items():
            values[term] = column - column.mean()
            effects.append([name in structure.covariates.get(owner, ()) for owner in owners])
    design = np.reshape([*values.values()], (len(values), len(study.names))).T
    acts = np.array(effects, bool).reshape(len(values), len(owners))
    for used in (design[:, terms] for terms in acts.T if terms.any()):
        if np.linalg.matrix_rank(used / used.std(axis=0)) < used.shape[1] or used.shape[
            1
        ] + 2 > len(used):
            raise InputError(f"the subjects cannot tell apart the effects of {', '.join(values)}")
    return list(values), design, acts


def lay_out(
    study: Study, model: Model, trials: Trials, structure: Structure, n_jobs: int | None
) -> Layout:
    labels, owners = list[str](), list[str]()
    fixed = [name for name in model.parameters if name in structure.fixed]
    picks = np.empty((len(trials.rows), len(model.parameters)), int)
    for k, (name, bounds) in enumerate(model.parameters.items()):
        if name in fixed:
            if name in {*structure.shared, *structure.by} or structure.covariates.get(name):
                raise InputError(f"{name} is fixed, so it cannot also be shared or follow a column")
            if np.ndim(value := structure.fixed[name]):
                raise InputError(f"{name} must be fixed at one number, not {value!r}")
            bounds.check(name, value)
            picks[:, k] = fixed.index(name) - len(fixed)  # the constants come last
            continue
        codes, levels = (
            study.conditions(structure.by[name], trials.rows) if name in structure.by else (0, [])
        )
        picks[:, k] = len(labels) + codes
        labels += [f"{name}[{level}]" for level in levels] or [name]
        owners += [name] * max(len(levels), 1)
    if not 0 < len(labels) <= _MOST_COORDINATES:
        raise InputError(f"1 to {_MOST_COORDINATES} parameters can be fitted, not {len(labels)}")
    sources = picks[:1]
    if len(labels) + len(fixed) > len(model.parameters):
        sources, cell = np.unique(picks, axis=0, return_inverse=True)
        trials = replace(trials, cell=cell.ravel())
    coordinates = [(name, model.parameters[name]) for name in owners]
    constants = [structure.fixed[name] for name in fixed]
    likelihoods = vetted(
        compiled_likelihoods(model, trials, n_jobs, coordinates, sources, constants)
    )
    terms, design, effects = _design(study, structure, owners)
    centre, moves = likelihoods.start
    start = NormalLaw.start(
        len(study.names), centre, moves, covariates=design, effects=effects,
        # One person's values in several conditions go together, whatever else does.
        correlated=structure.full | np.equal.outer(owners, owners),
        shared=np.isin(owners, list(structure.shared)),
    )  # fmt: skip
    return Layout(likelihoods, labels, owners, terms, start)
