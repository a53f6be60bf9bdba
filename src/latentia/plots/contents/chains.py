"""What a report says of one chain, or of an image's regions."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from latentia.exceptions import InputError
from latentia.plots.contents.blocks import (
    Contents,
    Note,
    Sections,
    Table,
    Variable,
    formatted,
    intervals,
    moments,
    prose,
    views_named,
)
from latentia.pmc.uncertainty.errors import MAX_PARAMETERS, as_frame
from latentia.regimes import FitResult
from latentia.regimes.checks.trial import LEAST_ROWS
from latentia.regimes.checks.verdict import Verdict
from latentia.regimes.summary import render
from latentia.segmentation import Segmentation

_CHECKED_WORK = 5e6  # parameters × states × cells, up to which a report runs `check` unasked
_NO_MODEL_DATA = "A model file holds no data, so there is nothing to draw or check."


def _states(fit: Mapping[str, Any]) -> list[Any]:
    states = pd.DataFrame(fit["states"])
    columns = formatted(states, name=("state", ""), share=("share of rows", ".1%"))
    if "duration" in states:
        columns["lasts, on average"] = [
            f"{n:,.1f} rows" if n and n < 1e9 else "for ever" for n in states["duration"]
        ]
    means, sds = np.array([*states["mean"]]), np.array([*states["sd"]])
    for c, name in enumerate(fit["columns"]):
        if not fit["named_channels"][c]:
            columns[f"{name}: mean ± sd"] = moments(means[:, c], sds[:, c])
    if len(fit["columns"]) == 1:
        columns["margin"] = [laws[0] for laws in states["laws"]]
    if "tau" in states:
        columns["dependence"] = [*map("{}, τ = {:.2f}".format, states["copula"], states["tau"])]
    return [Table("The states", columns, ("margin", "dependence"), states=True)]


def _in_words(fit: Mapping[str, Any]) -> str:
    """Each state's share and duration, and its values in the first channel."""
    states, sentences = fit["states"], []
    values = moments(*([state[key][0] for state in states] for key in ("mean", "sd")))
    for state, value in zip(states, values, strict=True):
        share = f"{state['share']:.0%}" if state["share"] >= 0.01 else "under 1%"
        n = state.get("duration") or math.inf
        spells = f", in spells of about {n:,.{int(n < 10)}f}" * (n < 1e9)
        level = f"; there, {fit['columns'][0]} is {value}" * (not fit["named_channels"][0])
        sentences.append(f"State {state['name']} holds {share} of the rows{spells}{level}.")
    return " ".join(sentences)


def _transitions(fit: Mapping[str, Any]) -> list[Any]:
    names = [state["name"] for state in fit["states"]]
    where = ", at average covariates" * bool(fit["effects"].get("transitions"))
    into = zip(names, np.transpose(fit["transitions"]), strict=True)
    columns = {"from": names} | {
        f"to {name}": [f"{p:.3f}" for p in chances] for name, chances in into
    }
    return [Table("The chance of each state on the next row" + where, columns, states=True)] * (
        len(names) > 1
    )


def _errors(result: FitResult) -> list[Any]:
    if not result.record.errors and (result._dataset is None or result.n_params > MAX_PARAMETERS):
        return ["No standard errors were computed."]
    try:
        table = as_frame(result.record.errors) if result.record.errors else result.standard_errors()
    except InputError as error:
        return [f"No standard errors were computed: {error}."]
    columns = intervals(table) | {
        "standard error": ["" if math.isnan(se) else f"{se:.2g}" for se in table["se"]]
    }
    columns |= {"note": [*table["note"]]} if table["note"].any() else {}
    return [Table("Estimates, given the number of states and the families", columns, ("note",))]


def _verdict(result: FitResult, check: Any) -> list[Any]:
    data = result.dataset.observations
    if not (check is None or isinstance(check, bool | Verdict)):
        raise InputError(f"check must be True, False or the result of check(), not {check!r:.40}")
    if check is None and data.n_observed < LEAST_ROWS:
        return [f"The model was not tested: that takes {LEAST_ROWS} observed rows."]
    if check is None:
        dear = 30 if result.model.joined and result.model.copulas else 1
        check = result.n_params * result.n_states * data.y.size * dear <= _CHECKED_WORK
    if check is False:
        return ["The model was not tested here; result.check(), or latentia check, does that."]
    try:
        verdict = result.check(seed=result.options.get("seed", 0)) if check is True else check
    except InputError as error:
        return [Note(f"The model could not be tested: {error}.")]
    headline, *_, method = verdict.summary().split("\n\n")
    return [
        Note(headline, verdict.fits),
        *verdict.findings[:4],
        *views_named("verdict", verdict=verdict),
        method,
    ]


def of_chain(result: FitResult) -> Contents:
    fit = result._described(result.record)
    facts = {"states": str(result.n_states), "parameters": str(result.n_params)}
    if result.n_obs:
        facts |= {"rows observed": f"{result.n_obs:,}", "missing": f"{result.n_missing:,}"}
        facts |= {"log-likelihood": f"{result.log_lik:,.1f}", "BIC": f"{result.bic:,.1f}"}
    words = prose(render(fit | {"options": {}, "n_obs": 0}))
    found: list[Any] = [_in_words(fit)] if 1 < result.n_states <= 4 else []
    found += [
        *views_named("classification", result),
        *_states(fit),
        *words,
        *map(Note, result.findings),
    ]

    def later(check: Any) -> Sections:
        drawn = result._dataset is not None
        return {
            "The model": [
                *views_named("margins effects pseudo_observations", result),
                *_transitions(fit),
                *views_named("candidates", result),
            ],
            "Parameters": _errors(result),
            "Gaps": _gaps(result) if drawn and len(result.dataset.observations.incomplete) else [],
            "Checks": [*_verdict(result, check), *views_named("calibration pp_qq", result)]
            if drawn
            else [_NO_MODEL_DATA],
        }

    return Contents(result.headline(), facts, found, "fit", ["data"], fit_options(result), later)


def _gaps(result: FitResult) -> list[Any]:
    try:
        return views_named("imputation", result, imputation=result.impute())
    except InputError as error:
        return [Note(f"The gaps could not be filled: {error}.")]


def fit_options(result: FitResult) -> dict[str, Any]:
    options = {
        key: None if value == "none" and key != "effects" else value
        for key, value in result.options.items()
    }
    if isinstance(season := options.get("season"), dict):  # a model file's keys are text
        options["season"] = {float(period): count for period, count in season.items()}
    labelled = result._dataset is not None and result.dataset.observations.labels is not None
    sides = {"covariates": result.model.design.covariates, "labels": labelled}
    return options | {key: Variable(key) for key, used in sides.items() if used and options}


def of_regions(result: Segmentation) -> Contents:
    columns = {
        "state": [*map(str, range(result.n_states))],
        "share of pixels": [f"{p:.1%}" for p in result.shares],
    }
    for c, pair in enumerate(zip(result.means.T, result.sds.T, strict=True)):
        columns[f"channel {c}: " * (result.means.shape[1] > 1) + "mean ± sd"] = moments(*pair)
    found = [
        *views_named("segmentation", result),
        Table("The states, from dark to bright", columns, states=True),
    ]
    found += [*prose(result.summary()), *map(Note, result.findings)]
    facts = {
        "states": str(result.n_states),
        "pixels": f"{result.missing.size:,}",
        "missing": f"{result.missing.sum():,}",
    }
    options = {"states": result.n_states} | result.options
    return Contents(
        f"{result._headline()}.",
        facts,
        found,
        "segment",
        ["image"],
        options,
        lambda _: {"Values": views_named("image", result)},
    )
