"""What a report says of each kind of result. Blocks are paragraphs, notes, tables and views."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.colors import to_hex

from latentia.exceptions import InputError
from latentia.plots.catalogue import views
from latentia.plots.style import state_colours
from latentia.pmc.uncertainty.errors import MAX_PARAMETERS, as_frame
from latentia.population import PopulationResult
from latentia.regimes import FitResult
from latentia.regimes.checks.trial import LEAST_ROWS
from latentia.regimes.checks.verdict import Verdict
from latentia.regimes.summary import number, render
from latentia.segmentation import Segmentation
from latentia.subjects import SubjectsComparison, SubjectsResult

Sections = dict[str, list[Any]]

_CHECKED_WORK = 2e7  # parameters × states × cells, up to which a report runs `check` unasked
_MOST_INDIVIDUALS = 200
_NO_MODEL_DATA = "A model file holds no data, so there is nothing to draw or check."


@dataclass
class Table:
    """Columns of text by heading. With `states`, each row has its state's colour."""

    caption: str
    columns: Mapping[str, Sequence[str]]
    left: Sequence[str] = ()  # the columns of words, besides the first
    states: bool = False
    folded: bool = False

    @property
    def rows(self) -> list[tuple[str, list[str]]]:
        rows = list(map(list, zip(*self.columns.values(), strict=True)))
        colours = [to_hex(c) for c in state_colours(len(rows))] if self.states else [""] * len(rows)
        return list(zip(colours, rows, strict=True))


@dataclass
class Note:
    """Something that the reader should not miss."""

    note: str
    good: bool | None = None  # the outcome, if it is of a test


@dataclass
class Contents:
    """`found` is quick to make, and is all that a notebook shows."""

    title: str
    facts: dict[str, str]
    found: list[Any]
    function: str
    arguments: list[str]
    options: dict[str, Any]
    later: Any = field(repr=False)  # makes the other sections, given the `check` option

    def sections(self, check: Any) -> Sections:
        return {"What was found": self.found, **self.later(check)}

    @property
    def call(self) -> str:
        given = [*self.arguments, *(f"{key}={value!r}" for key, value in self.options.items())]
        unrecorded = self.function == "fit_subjects" and "columns" not in self.options
        given += ["**other_options"] * unrecorded
        return f"latentia.{self.function}({', '.join(given)})"


def _views(names: str, *result: Any, **objects: Any) -> list[Any]:
    found = {view.name: view for view in views(*result, **objects)}
    return [found[name] for name in names.split() if name in found]


def _prose(summary: str) -> list[str]:
    """The paragraphs of a text summary after its headline, less its tables and lists."""
    return [
        part for part in summary.split("\n\n")[1:] if "\n  " not in part and part[0] not in " -"
    ]


def _between(low: float, high: float, scale: float) -> str:
    return f"{number(low, scale)} to {number(high, scale)}" if low < high else ""


def _intervals(table: pd.DataFrame, value: str = "estimate", who: str = "") -> dict[str, list[str]]:
    """The index, the values and their intervals, to the digits that those justify.

    `who` names the members of a group, whose range the table also has.
    """
    widths, sizes = (2.5 * (table["upper"] - table["lower"])).fillna(0), table[value].abs()
    scales = [
        min(w, max(size, w / 10)) or size or 1.0 for w, size in zip(widths, sizes, strict=True)
    ]
    columns = {
        str(name): [*map(str, table.index.get_level_values(name))] for name in table.index.names
    }
    columns[value] = [*map(number, table[value], scales)]
    columns["95 % interval"] = [*map(_between, table["lower"], table["upper"], scales)]
    if who:
        ends = zip(table[f"{who}_lower"], table[f"{who}_upper"], scales, strict=True)
        columns[f"95 % of {who}"] = [
            "shared"
            if low == high
            else "no spread seen"
            if high - low < scale / 50
            else _between(low, high, scale)
            for low, high, scale in ends
        ]
    return columns


def _formatted(table: pd.DataFrame, **formats: tuple[str, str]) -> dict[str, list[str]]:
    """Columns under their (heading, format)."""
    return {
        heading: [format(value, spec) for value in table[name]]
        for name, (heading, spec) in formats.items()
    }


def _moments(means: Any, sds: Any) -> list[str]:
    scale = max(np.nanmedian(np.nan_to_num(sds)), np.ptp(np.nan_to_num(means)) / 100) or 1.0
    return [f"{number(m, scale)} ± {number(s, scale)}" for m, s in zip(means, sds, strict=True)]


def _states(fit: Mapping[str, Any]) -> list[Any]:
    states = pd.DataFrame(fit["states"])
    columns = _formatted(states, name=("state", ""), share=("share of rows", ".1%"))
    if "duration" in states:
        columns["lasts, on average"] = [
            f"{n:,.1f} rows" if n and n < 1e9 else "for ever" for n in states["duration"]
        ]
    means, sds = np.array([*states["mean"]]), np.array([*states["sd"]])
    for c, name in enumerate(fit["columns"]):
        if not fit["named_channels"][c]:
            columns[f"{name}: mean ± sd"] = _moments(means[:, c], sds[:, c])
    if len(fit["columns"]) == 1:
        columns["margin"] = [laws[0] for laws in states["laws"]]
    if "tau" in states:
        columns["dependence"] = [*map("{}, τ = {:.2f}".format, states["copula"], states["tau"])]
    return [Table("The states", columns, ("margin", "dependence"), states=True)]


def _in_words(fit: Mapping[str, Any]) -> str:
    """Each state's share and duration, and its values in the first channel."""
    states, sentences = fit["states"], []
    values = _moments(*([state[key][0] for state in states] for key in ("mean", "sd")))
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
    table = as_frame(result.record.errors) if result.record.errors else result.standard_errors()
    columns = _intervals(table) | {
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
        *_views("verdict", verdict=verdict),
        method,
    ]


def _chain(result: FitResult) -> Contents:
    fit = result._described(result.record)
    facts = {"states": str(result.n_states), "parameters": str(result.n_params)}
    if result.n_obs:
        facts |= {"rows observed": f"{result.n_obs:,}", "missing": f"{result.n_missing:,}"}
        facts |= {"log-likelihood": f"{result.log_lik:,.1f}", "BIC": f"{result.bic:,.1f}"}
    words = _prose(render(fit | {"options": {}, "n_obs": 0}))
    found: list[Any] = [_in_words(fit)] if 1 < result.n_states <= 4 else []
    found += [*_views("classification", result), *_states(fit), *words, *map(Note, result.findings)]

    def later(check: Any) -> Sections:
        drawn = result._dataset is not None
        return {
            "The model": [
                *_views("margins effects pseudo_observations", result),
                *_transitions(fit),
                *_views("candidates", result),
            ],
            "Parameters": _errors(result),
            "Gaps": _gaps(result) if drawn and len(result.dataset.observations.incomplete) else [],
            "Checks": [*_verdict(result, check), *_views("calibration pp_qq", result)]
            if drawn
            else [_NO_MODEL_DATA],
        }

    return Contents(result.headline(), facts, found, "fit", ["data"], _fit_options(result), later)


def _gaps(result: FitResult) -> list[Any]:
    try:
        return _views("imputation", result, imputation=result.impute())
    except InputError as error:
        return [Note(f"The gaps could not be filled: {error}.")]


class _Variable(str):
    """Stands in a call for data that a report does not hold."""

    def __repr__(self) -> str:
        return str(self)


def _fit_options(result: FitResult) -> dict[str, Any]:
    options = {
        key: None if value == "none" and key != "effects" else value
        for key, value in result.options.items()
    }
    if isinstance(season := options.get("season"), dict):  # a model file's keys are text
        options["season"] = {float(period): count for period, count in season.items()}
    labelled = result._dataset is not None and result.dataset.observations.labels is not None
    sides = {"covariates": result.model.design.covariates, "labels": labelled}
    return options | {key: _Variable(key) for key, used in sides.items() if used and options}


def _regions(result: Segmentation) -> Contents:
    columns = {
        "state": [*map(str, range(result.n_states))],
        "share of pixels": [f"{p:.1%}" for p in result.shares],
    }
    for c, moments in enumerate(zip(result.means.T, result.sds.T, strict=True)):
        columns[f"channel {c}: " * (result.means.shape[1] > 1) + "mean ± sd"] = _moments(*moments)
    found = [
        *_views("segmentation", result),
        Table("The states, from dark to bright", columns, states=True),
    ]
    found += [*_prose(result.summary()), *map(Note, result.findings)]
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
        lambda _: {"Values": _views("image", result)},
    )


def _effects(result: SubjectsResult | PopulationResult) -> list[Any]:
    if not len(table := result.effects):
        return []
    columns = _intervals(table) | _formatted(table, p_value=("p", ".2g"))
    return [
        *_views("group_effects", result),
        Table("Effects, on the unconstrained scale", columns, ("term",)),
    ]


def _each(table: pd.DataFrame, who: str) -> list[Any]:
    shown, columns = table[:_MOST_INDIVIDUALS], {}
    for name in (name for name in table if f"{name}_lower" in table):
        ends = shown[[name, f"{name}_lower", f"{name}_upper"]].to_numpy()
        columns[str(name)] = ["{:.3g} ({:.3g} to {:.3g})".format(*row) for row in ends]
    which = f"The first {len(shown)} {who}s" if len(shown) < len(table) else f"Each {who}"
    return [
        Table(
            f"{which}, with 95 % intervals",
            {f"{who} ": [*map(str, shown.index)]} | columns,
            folded=True,
        )
    ]


def _subjects(result: SubjectsResult) -> Contents:
    facts = {
        "subjects": f"{len(result.log_evidence):,}",
        "trials": f"{result.n_trials:,}",
        "missed": f"{result.n_missed:,}",
    }
    facts |= {
        "log marginal likelihood": f"{result.log_ml:,.1f}",
        "integrated BIC": f"{result.bic:,.1f}",
    }
    group = Table(
        "The typical subject, and the spread of subjects",
        _intervals(result.group, who="subjects"),
    )

    def later(_: Any) -> Sections:
        table = result.predictive_check()
        missed = [
            f"{statistic} ({response})"
            for response, statistic in table.index[table["p_value"] <= 0.05]
        ]
        verdict = f"The fit predicts {len(table) - len(missed)} of {len(table)} statistics well."
        columns = _intervals(table, "predicted") | _formatted(
            table, observed=("observed", ".3g"), p_value=("p", ".2g")
        )
        return {
            "Effects": _effects(result),
            "Subjects": _each(result.subjects, "subject"),
            "Checks": [
                Note(verdict + f" It misses: {'; '.join(missed)}." * bool(missed), not missed),
                *_views("predictive_check", result),
                Table("Real responses against those drawn from the fit", columns, ("statistic",)),
            ],
        }

    title = f"The model {result.name}, fitted to {facts['subjects']} subjects."
    headings = result.group.index.names[0], "estimate", "95 % of subjects"
    words = " ".join(
        f"The typical subject's {name} is {value}"
        + (f", and 95 % of subjects lie from {spread}." if " to " in spread else ".")
        for name, value, spread in zip(*(group.columns[str(key)] for key in headings), strict=True)
    )
    found = [words, *_views("estimates", result), group, *map(Note, result.findings)]
    return Contents(
        title, facts, found, "fit_subjects", ["table", repr(result.name)], result.options, later
    )


def _comparison(result: SubjectsComparison) -> Contents:
    best, table, names = _subjects(result.best), result.table.reset_index(), list(result.results)
    columns = _formatted(
        table,
        model=("model", ""),
        n_params=("group parameters", ""),
        lme=("log evidence", ",.1f"),
        bic=("integrated BIC", ",.1f"),
        frequency=("share of subjects", ".0%"),
        protected_exceedance=("chance that it is the commonest", ".2f"),
    )
    risk = f"The chance that all models are equally common is {result.selection.omnibus_risk:.2g}."
    found = [
        *_views("selection", result),
        Table("The models, best first", columns, states=True),
        risk,
    ]
    return Contents(
        f"Of {len(names)} models, {names[0]} explains the subjects best.",
        best.facts,
        found,
        "fit_subjects",
        ["table", repr(names)],
        best.options,
        lambda check: {f"The best model, {names[0]}": best.found, **best.later(check)},
    )


def _population(result: PopulationResult) -> Contents:
    facts = {
        "individuals": f"{len(result.names):,}",
        "states": str(result.n_states),
        "rows observed": f"{result.n_obs:,}",
    }
    facts |= {"log marginal likelihood": f"{result.log_ml:,.1f}", "BIC": f"{result.bic:,.1f}"}
    columns = _intervals(result.group, who="individuals")
    found = [
        *_prose(result.summary()),
        Table("The typical individual, and their spread", columns),
    ]
    found += [*_views("shrinkage", result), *map(Note, result.findings)]
    evidence = _formatted(
        result.evidence.reset_index(),
        model=("parameters", ""),
        log_lik=("log-likelihood", ",.1f"),
        n_params=("count", ""),
        bic=("BIC", ",.1f"),
    )

    def later(_: Any) -> Sections:
        chains, name = result.individuals, result.names[0]
        first = _views(
            "classification margins calibration", chains[0 if isinstance(chains, list) else name]
        )
        return {
            "Effects": _effects(result),
            "Individuals": [
                *_each(result.parameters, "individual"),
                f"The figures below are of the first individual, {name}.",
                *first[:2],
            ],
            "Checks": [
                Table("One chain for all, against parameters that vary", evidence),
                f"The forecasts are those of the first individual, {name}.",
                *first[2:],
            ],
        }

    options = result.options | _fit_options(result.pooled)
    for key in ("max_iter", "pair_margins"):  # which are the pooled fit's alone
        options.pop(key, None)
    if "covariates" in options:
        options["row_covariates"] = options.pop("covariates")
    options |= {"covariates": _Variable("covariates")} if len(result.effects) else {}
    options |= (
        {"by": result.names.name, "columns": result.columns}
        if result.names.name not in (None, "individual")
        else {}
    )
    return Contents(
        result.headline(), facts, found, "fit_population", ["sequences"], options, later
    )


def contents_of(result: Any) -> Contents:
    kinds: dict[type, Any] = {FitResult: _chain, Segmentation: _regions, SubjectsResult: _subjects}
    kinds |= {SubjectsComparison: _comparison, PopulationResult: _population}
    return next(make for kind, make in kinds.items() if isinstance(result, kind))(result)
