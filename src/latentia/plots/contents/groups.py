"""What a report says of many subjects or individuals."""

from typing import Any

import pandas as pd

from latentia.plots.contents.blocks import (
    Contents,
    Note,
    Sections,
    Table,
    Variable,
    formatted,
    intervals,
    prose,
    views_named,
)
from latentia.plots.contents.chains import fit_options
from latentia.population import PopulationResult
from latentia.subjects import SubjectsComparison, SubjectsResult

_MOST_INDIVIDUALS = 200


def _effects(result: SubjectsResult | PopulationResult) -> list[Any]:
    if not len(table := result.effects):
        return []
    columns = intervals(table) | formatted(table, p_value=("p", ".2g"))
    return [
        *views_named("group_effects", result),
        Table("Effects, on the unconstrained scale", columns, ("term",)),
    ]


def _each(table: pd.DataFrame, who: str) -> list[Any]:
    shown, columns = table[:_MOST_INDIVIDUALS], {}
    for name in (name for name in table if f"{name}_lower" in table):
        ends = shown[[name, f"{name}_lower", f"{name}_upper"]].to_numpy()
        columns[str(name)] = [
            f"{x:.3g}" + f" ({low:.3g} to {high:.3g})" * bool(low <= high) for x, low, high in ends
        ]
    which = f"The first {len(shown)} {who}s" if len(shown) < len(table) else f"Each {who}"
    return [
        Table(
            f"{which}, with 95 % intervals",
            {f"{who} ": [*map(str, shown.index)]} | columns,
            folded=True,
        )
    ]


def of_subjects(result: SubjectsResult) -> Contents:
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
        intervals(result.group, who="subjects"),
    )

    def later(_: Any) -> Sections:
        table = result.predictive_check()
        missed = [
            f"{statistic} ({response})"
            for response, statistic in table.index[table["p_value"] <= 0.05]
        ]
        verdict = f"The fit predicts {len(table) - len(missed)} of {len(table)} statistics well."
        columns = intervals(table, "predicted") | formatted(
            table, observed=("observed", ".3g"), p_value=("p", ".2g")
        )
        return {
            "Effects": _effects(result),
            "Subjects": _each(result.subjects, "subject"),
            "Checks": [
                Note(verdict + f" It misses: {'; '.join(missed)}." * bool(missed), not missed),
                *views_named("predictive_check", result),
                Table("Real responses against those drawn from the fit", columns, ("statistic",)),
            ],
        }

    title = f"The model {result.name}, fitted to {facts['subjects']} subjects."
    headings = result.group.index.names[0], "estimate", "95 % of subjects"
    words = " ".join(
        f"The typical subject's {name} is {value if spread else 'not identified'}"
        + (f", and 95 % of subjects lie from {spread}." if " to " in spread else ".")
        for name, value, spread in zip(*(group.columns[str(key)] for key in headings), strict=True)
    )
    found = [words, *views_named("estimates", result), group, *map(Note, result.findings)]
    return Contents(
        title, facts, found, "fit_subjects", ["table", repr(result.name)], result.options, later
    )


def of_comparison(result: SubjectsComparison) -> Contents:
    best, table, names = of_subjects(result.best), result.table.reset_index(), list(result.results)
    columns = formatted(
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
        *views_named("selection", result),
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


def of_population(result: PopulationResult) -> Contents:
    facts = {
        "individuals": f"{len(result.names):,}",
        "states": str(result.n_states),
        "rows observed": f"{result.n_obs:,}",
    }
    facts |= {"log marginal likelihood": f"{result.log_ml:,.1f}", "BIC": f"{result.bic:,.1f}"}
    columns = intervals(result.group, who="individuals")
    found = [
        *prose(result.summary()),
        Table("The typical individual, and their spread", columns),
    ]
    found += [*views_named("shrinkage", result), *map(Note, result.findings)]
    evidence = formatted(
        result.evidence.reset_index(),
        model=("parameters", ""),
        log_lik=("log-likelihood", ",.1f"),
        n_params=("count", ""),
        bic=("BIC", ",.1f"),
    )

    def later(_: Any) -> Sections:
        chains, name = result.individuals, result.names[0]
        first = views_named(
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

    options = result.options | fit_options(result.pooled)
    for key in ("max_iter", "pair_margins"):  # which are the pooled fit's alone
        options.pop(key, None)
    if "covariates" in options:
        options["row_covariates"] = options.pop("covariates")
    options |= {"covariates": Variable("covariates")} if len(result.effects) else {}
    options |= (
        {"by": result.names.name, "columns": result.columns}
        if result.names.name not in (None, "individual")
        else {}
    )
    return Contents(
        result.headline(), facts, found, "fit_population", ["sequences"], options, later
    )
