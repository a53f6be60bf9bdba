"""The files that can be downloaded."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import latentia
from latentia.gui.bench import files
from latentia.gui.bench.script import Script, literal


class Export(NamedTuple):
    title: str
    is_ready: Callable[[Script], object]
    write: Callable[..., object]


def _table(expression: str) -> Callable[[Script, str], None]:
    return lambda script, path: script.run(
        f"latentia.io.write_table({expression}, {literal(path)})"
    )


def _by_id(name: str) -> Callable[[Script, str], None]:
    """A writer of an analysis's table, in which sequences go by their IDs, not their numbers."""

    def write(script: Script, path: str) -> None:
        script.run(f"rows = {name}.to_frame()")
        if (by := script["_choice"]["by"]) and "sequence" in script["rows"].index.names:
            ids = f"dict(enumerate(frame[{literal(by)}].unique()))"
            script.run(f"rows = rows.rename(index={ids}, level='sequence')")
        _table("rows")(script, path)

    return write


def _has(*names: str) -> Callable[[Script], bool]:
    return lambda script: all(name in script for name in names)


def _offers(member: str) -> Callable[[Script], bool]:
    return lambda script: hasattr(type(script["result"]), member)


def _as_read(script: Script, table: str) -> str:
    """A table of results, in the direction of the user's file."""
    return table + "[::-1]" * bool(script["_reversed"])


def _report(script: Script, path: str, command: str) -> None:
    checked = ", check=verdict" * ("verdict" in script and "names" not in script)
    script.run(f"result.report({literal(path)}{checked})", command=command)


def _model(script: Script, path: str) -> None:
    holder = "result" if "names" in script else "result.record"
    reading = literal(files.remembered(script))
    script.run(f"{holder}.reading = {reading}", f"result.save({literal(path)})")


def _states(script: Script, path: str) -> None:
    script.run(
        "probs = np.concatenate([own.probs for own in chains]).round(8)",
        "columns = {'state': chains[0].state_names[states]}",
        "columns |= {f'prob_{name}': p for name, p in zip(chains[0].state_names, probs.T)}",
    )
    _table(_as_read(script, "sequences.table_with(columns)"))(script, path)


def _filled(script: Script, path: str) -> None:
    """The user's own table, with medians or the likeliest categories in its holes."""
    script.run(
        "source = " + files.reader(script, "read_source", script["_choice"]),
        "source = source.reversed()" * bool(script["_reversed"]),
    )
    table = "latentia.io.imputed_table(source, sequences, imputation)"
    _table(_as_read(script, table))(script, path)


def _iterations(script: Script, path: str) -> None:
    rows = []
    for run, trace in enumerate([script["trace"], *script["trace"].multistart_runs]):
        for t, log_lik in enumerate(trace.log_liks):
            row = {"run": trace.run_tag or run, "iteration": t, "log_lik": log_lik}
            for i, j in np.ndindex(trace.p_history.shape[1:]):
                row[f"tau_{i}_{j}"] = trace.tau_history[t, i, j]
                row[f"p_{i}_{j}"] = trace.p_history[t, i, j]
                row[f"family_{i}_{j}"] = trace.family_history[t][i][j]
            for block in trace.margin_history[t]:
                at = "_".join(str(block[key]) for key in "ij" if key in block)
                values = {"dist": block["dist"], **block["params"]}
                row |= {f"{key}_{at}": value for key, value in values.items()}
            rows.append(row)
    latentia.io.write_table(pd.DataFrame(rows), path)


def _results(script: Script, path: str) -> None:
    result, trace, found = script["result"], script["trace"], {}
    if model := getattr(result, "model", None) or script["fitted"] or script["model"]:
        found["model"] = model.raw
    if hasattr(result, "to_dict"):
        found["result"] = result.to_dict()
    if trace:
        keys = ("log_liks", "converged", "reason", "returned_iter")
        found["estimation"] = {key: getattr(trace, key) for key in keys}
    if "states" in script:
        counts = np.bincount(script["states"].ravel()).tolist()
        found["classification"] = {"counts": counts, "error_rate": script["error_rate"]}
    if "_individual" in script:  # whom the tests below concern
        found["individual"] = script["_individual"]
    for name in ("verdict", "states_test"):
        if name in script:
            found[name] = script[name].to_dict()
    for name in ("gof", "taus", "adequacy"):
        if name in script:
            found[name] = script[name].to_frame().reset_index().to_dict("records")
    found["text"] = {title: text for title, (text, _) in script["_cards"].items()}
    plain = json.loads(json.dumps(found, default=_plain), parse_constant=lambda _: None)
    Path(path).write_text(json.dumps(plain, indent=2) + "\n")


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else str(value)


def _subjects(script: Script, path: str) -> None:
    _table("result.estimates()" if _offers("estimates")(script) else "result.subjects")(
        script, path
    )


def _of_best(table: str) -> Callable[[Script, str], None]:
    return lambda script, path: _table(table.format(script.best))(script, path)


def _segmentation(script: Script, path: str) -> None:
    k = "result.n_states" if "result" in script else "model.K"
    script.run(f"latentia.images.save_segmentation({literal(path)}, states, {k})")


_EXPORTS = {
    "report.html": Export("Report", _offers("report"), _report),
    "states.csv": Export("Each row's state", _has("states", "data"), _states),
    "states.png": Export("Each pixel's state", _has("states", "image"), _segmentation),
    "filled.csv": Export(
        "The table with its gaps filled",
        lambda script: "imputation" in script and "names" not in script,
        _filled,
    ),
    "gaps.csv": Export("The filled values alone", _has("imputation"), _by_id("imputation")),
    "forecast.csv": Export("Forecast", _has("forecast"), _by_id("forecast")),
    "outliers.csv": Export("Outliers", _has("flags"), _by_id("flags")),
    "individuals.csv": Export(
        "Each individual's parameters", _has("names"), _table("result.parameters")
    ),
    "subjects.csv": Export("Each subject's estimates", _has("trials"), _subjects),
    "group.csv": Export(
        "The group's estimates", lambda s: "trials" in s or "names" in s, _of_best("{}.group")
    ),
    "trials.csv": Export(
        "Each trial's values",
        _has("trials"),
        _of_best("trials.join({}.trials, rsuffix='_model').reset_index(drop=True)"),
    ),
    "fit.toml": Export("The fitted model", lambda s: "data" in s and _offers("save")(s), _model),
    "results.json": Export("All results", _has("_result"), _results),
    "iterations.csv": Export("The estimator's iterations", _has("trace"), _iterations),
    "data.csv": Export("The table", _has("table"), _table("table.reset_index(drop=True)")),
}
_OF_ANALYSES = ("gaps.csv", "forecast.csv", "outliers.csv")


def available(script: Script) -> dict[str, str]:
    """Titles, by the endings of the files' names."""
    return {
        name: files.of_individual(script, each.title) if name in _OF_ANALYSES else each.title
        for name, each in _EXPORTS.items()
        if each.is_ready(script)
    }


def export(script: Script, name: str, path: str, command: str) -> None:
    """Write a file. A report quotes the `command` that repeats the work."""
    write = _EXPORTS[name].write
    write(script, path, *[command] * (write is _report))
