"""`fit_subjects`."""

import inspect
import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd

from latentia._checkpoints import Checkpoint, best_so_far
from latentia._files import PathLike
from latentia._numerics.parallel import on_cluster
from latentia._validation import listed, one_of, suggestion
from latentia.cognitive import MODELS
from latentia.cognitive.arrays import FitFunction
from latentia.cognitive.model import Model
from latentia.cognitive.ranges import Range
from latentia.exceptions import InputError
from latentia.hier import EMConfig
from latentia.hier.api import fit_with_progress
from latentia.io import read_table
from latentia.subjects.comparison import SubjectsComparison
from latentia.subjects.layout import Structure, lay_out
from latentia.subjects.result import SubjectsResult
from latentia.subjects.study import Study


def _fit_function(model: Any) -> FitFunction:
    if isinstance(model, str):
        if model not in MODELS:
            hint = suggestion(model, MODELS)
            raise InputError(f"there is no model {model!r}{hint}; choose from {', '.join(MODELS)}")
        return MODELS[model].fit
    if not isinstance(fit := getattr(model, "fit", model), FitFunction):
        raise InputError(
            "a model is the name of a built-in one, or comes from latentia.cognitive.trial_model;"
            " give a plain fit function to latentia.hier.EMfit"
        )
    return fit


def _options_of(fit: FitFunction) -> list[str]:
    return list(inspect.signature(fit.build).parameters)[1:]


def built_model(fit: FitFunction, columns: Mapping[str, Any], options: Mapping[str, Any]) -> Model:
    # Without a temperature, the unit of the payouts would set how noisy the choices are.
    options = {n: v for n, v in {"temperature": True, **options}.items() if n in _options_of(fit)}
    model = fit.model(**options)
    if model.mechanism.is_own and "X" in model.columns and "X" in columns:
        terms = [term if isinstance(term, str) else "intercept" for term in listed(columns["X"])]
        copies = sum(name.startswith("b0") for name in model.parameters)  # one for each state
        model = fit.model(len(model.parameters) + copies * (len(terms) - 1), **options)
        return model.renamed({f"b{k}": term for k, term in enumerate(terms)})
    return model


def _check_names(option: str, given: Collection[str], known: Collection[str]) -> None:
    for name in given:
        if name not in known:
            choices = f"choose from {', '.join(known)}" if known else "the model has none"
            raise InputError(f"{option} names {name!r}{suggestion(name, known)}; {choices}")


def _mapping(option: str, value: Any) -> dict[str, Any]:
    if not isinstance(value, Mapping | None):
        raise InputError(f"{option} must be a dict, not {value!r}")
    return dict(value or {})


def fit_subjects(
    table: pd.DataFrame | str | os.PathLike[str],
    model: Any,
    *,
    subject: str = "subject",
    columns: Mapping[str, Any] | None = None,
    codes: Mapping[str, Sequence[Any]] | None = None,
    missed: Any = (),
    order: str | Sequence[str] | None = None,
    fixed: Mapping[str, float] | None = None,
    shared: str | Sequence[str] = (),
    by: Mapping[str, str] | None = None,
    covariates: str | Sequence[str] | Mapping[str, Any] = (),
    covariance: str = "diagonal",
    ranges: Mapping[str, Any] | None = None,
    options: Mapping[str, Any] | None = None,
    max_iter: int = 200,
    seed: int = 0,
    n_jobs: int | None = -1,
    client: Any = None,
    checkpoint: PathLike | None = None,
    progress: bool = True,
) -> Any:
    """Fit a behavioural model to a table with a row for each trial.

    Args:
        table: A DataFrame, or the path of a delimited text file.
        model: A built-in model's name, or a `trial_model`; this gives a `SubjectsResult`. A list
            of them, or a dict by label, gives a `SubjectsComparison`.
        subject: The column that names the subject.
        columns: The table's column for each that the model reads, where the names differ. A
            number stands for itself on every trial. The state starts afresh in each "block".
        codes: For a column of options, how the table writes option 0, 1, ….
        missed: Codes that mark a missed response, besides an empty cell.
        order: The column or columns that order a subject's trials; by default, the rows do.
        fixed: Natural values of parameters that are not fitted.
        shared: Parameters with one value for all subjects.
        by: For a parameter that differs by condition, the column of conditions.
        covariates: Subject-level columns on which all group means depend; or such, by parameter.
        covariance: "diagonal", or "full" to fit the correlations between parameters.
        ranges: Other bounds (low, high) for parameters.
        options: The model's own options.
        client: A Dask client, on whose cluster the subjects are worked on.
        checkpoint: A file that keeps the fit's progress, and from which it resumes.
    """
    if isinstance(table, str | os.PathLike):
        table = read_table(table, by=subject)
    if not isinstance(table, pd.DataFrame):
        raise InputError(f"the table must be a DataFrame or a path, not {type(table).__name__}")
    named = {"columns": columns, "codes": codes, "fixed": fixed, "by": by, "ranges": ranges}
    columns, codes, fixed, by, ranges = (_mapping(*item) for item in named.items())
    config = EMConfig().with_options({"mstep_maxit": max_iter, "seed": seed, "njobs": n_jobs})
    options, several = _mapping("options", options), isinstance(model, Mapping | list | tuple)
    fits = [
        _fit_function(m) for m in (model.values() if isinstance(model, Mapping) else listed(model))
    ]
    models = [built_model(fit, columns, options) for fit in fits]
    labels = list(model) if isinstance(model, Mapping) else [m.name for m in models]
    if not labels or len(set(labels)) < len(labels):
        raise InputError("give one or more models, each once; a dict can label twins")

    parameters = list(dict.fromkeys(name for m in models for name in m.parameters))
    roles = list(dict.fromkeys(name for m in models for name in m.columns if name[0] != "_"))
    if not isinstance(covariates, Mapping):
        covariates = {name: covariates for name in parameters if name not in fixed}
    full = one_of("covariance", covariance, ("diagonal", "full")) == "full"
    structure = Structure(
        fixed, listed(shared), by, {p: listed(c) for p, c in covariates.items()}, full
    )
    _check_names("options", options, [name for fit in fits for name in _options_of(fit)])
    _check_names("columns", columns, [*roles, "block"])
    _check_names("codes", codes, roles)
    for option in ("fixed", "shared", "by", "covariates"):
        _check_names(option, getattr(structure, option), parameters)
    _check_names("ranges", ranges, parameters)

    study, layouts = Study(table, subject, order), []
    for one in models:
        bounds = {
            name: Range.of(name, ranges.get(name, own)) for name, own in one.parameters.items()
        }
        one = replace(one, parameters=bounds)
        trials = study.trials(one, columns, codes, listed(missed))
        layouts.append(lay_out(study, one, trials, structure, n_jobs))
    scored = {
        (
            frozenset(
                study.column(listed(columns.get(role, role))[0], role).name
                for role in layout.likelihoods.model.responses
            ),
            frozenset(layout.likelihoods.trials.rows.tolist() if several else ()),
        )
        for layout in layouts
    }
    if len(scored) > 1:
        raise InputError(
            "these models do not explain the same responses, so they cannot be compared"
        )
    job = [
        (one.labels, one.likelihoods.trials.records.view("u1"), one.start.design) for one in layouts
    ]
    given: dict[str, Any] = {
        "columns": columns,
        "codes": codes,
        "missed": listed(missed),
        "order": order,
    }
    given |= {"fixed": fixed, "shared": structure.shared, "by": by, "covariance": covariance}
    given |= {"covariates": {name: own for name, own in structure.covariates.items() if own}}
    given |= {"ranges": ranges, "options": options}
    kept, results = Checkpoint(checkpoint, labels, job, structure, ranges, options, seed), {}
    for label, layout in zip(labels, layouts, strict=True):
        fitting = partial(
            fit_with_progress,
            layout.likelihoods,
            layout.start,
            config,
            progress,
            checkpoint=kept.part(label),
        )
        with on_cluster(client):  # an unfinished fit would mislead a comparison
            group = fitting() if several else best_so_far(fitting)
        results[label] = SubjectsResult(label, study, layout, group, seed)
        results[label].options |= {name: value for name, value in given.items() if value}
    return SubjectsComparison(results) if several else results[labels[0]]
