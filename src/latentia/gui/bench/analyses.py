"""What can be asked of a fitted chain."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from latentia._progress import progress_bar
from latentia.exceptions import InputError
from latentia.gui.bench import files
from latentia.gui.bench.script import Script, call, literal

_SHOWN_ROWS, _REPLICATES = 16, 200
_TESTS = {
    "gof": ("copula_gof", "Fit of the copulas"),
    "taus": ("tau_intervals", "Intervals of τ"),
    "adequacy": ("margin_adequacy", "Fit of the margins"),
}


def _text(frame: Any, rows: int | None = _SHOWN_ROWS) -> str:
    return frame.to_string(max_rows=rows, min_rows=rows, float_format="{:.4g}".format)


def _say(script: Script, title: str, text: str) -> None:
    """An individual's cards bear its name, so that they stay when another is analysed."""
    script.say(files.of_individual(script, title), text)


def _quantiles(level: float) -> tuple[float, float, float]:
    if not 0 < (level or 0) < 100:
        raise InputError("The interval must hold between 0 and 100 %.")
    return round(0.5 - level / 200, 12), 0.5, round(0.5 + level / 200, 12)


def _mark(script: Script, name: str, rows: Any, values: Any) -> None:
    """Put marks on the chart. An individual's rows follow those of the ones before."""
    if "names" in script:
        before = script["chains"][: list(script["names"]).index(script["_individual"])]
        rows = rows + sum(len(chain.probs) for chain in before)
    files.show_series(script, {name: (rows, values)})


def _impute(script: Script, level: float) -> None:
    if not script["chain"].dataset.observations.incomplete.size:
        raise InputError("These data have no gaps.")
    script.run("imputation = " + call("chain.impute", quantiles=_quantiles(level)))
    laws = script["imputation"]
    holes = np.isnan(script["chain"].dataset.observations.y[laws.index]).reshape(
        len(laws.index), -1
    )
    medians = laws.quantile_values[:, 1].reshape(holes.shape)
    _mark(script, "filled", laws.index, np.where(holes, medians, np.nan))
    _say(script, "Filled gaps", f"{holes.sum():,} cells were filled.\n\n{_text(laws.to_frame())}")


def _forecast(script: Script, rows: int, level: float, sequence: int | None, future: str) -> None:
    known = []
    if script["chain"].model.design.covariates:
        if not future:
            raise InputError("Open a table with the covariates of the future rows.")
        wanted = [each.name for each in script["chain"].model.design.covariates]
        script.run(
            "future = "
            + call("latentia.io.read_series", literal(future), literal(wanted), words=True)
        )
        known = [f"covariates=future.iloc[:{literal(rows)}]"]
    sequence = None if "names" in script else sequence
    options = {"sequence": sequence, "quantiles": _quantiles(level)}
    script.run("forecast = " + call("chain.forecast", literal(rows), *known, **options))
    _say(script, "Forecast", _text(script["forecast"].to_frame()))


def _outliers(script: Script, rate: float) -> None:
    if not 0 < (rate or 0) < 100:
        raise InputError("The share of false flags must lie between 0 and 100 %.")
    script.run("flags = " + call("chain.outliers", alpha=rate / 100))
    flags, y = script["flags"], script["chain"].dataset.observations.y
    _mark(script, "outlier", flags.index, y[flags.index, None])
    found = f"{len(flags.index):,} of {flags.n_tests:,} rows flagged, "
    found += f"at a false discovery rate of {rate:g} %."
    frame = flags.to_frame()[flags.flagged].drop(columns="flagged")
    _say(script, "Outliers", found + f"\n\n{_text(frame)}" * bool(len(frame)))


def _check(script: Script) -> None:
    script.run("verdict = chain.check()")
    _say(script, "Check of the fit", script["verdict"].summary())


def _own_intervals(script: Script) -> None:
    """A shrunk estimate is no maximum of the individual's likelihood, so that gives no errors."""
    script.run(
        f"own = parameters.loc[{literal(script['_individual'])}]",
        "ends = {'estimate': '', 'lower': '_lower', 'upper': '_upper'}",
        "errors = pd.DataFrame(\n"
        "    {end: {name: own[name + ends[end]] for name in unshrunk} for end in ends}\n)",
    )
    text = "The parameters that differ between individuals, with 95 % intervals given the group:"
    text += f"\n\n{_text(script['errors'], None)}"
    _say(script, "Intervals", text if len(script["errors"]) else "All parameters are the group's.")


def _errors(script: Script) -> None:
    if "names" in script:
        return _own_intervals(script)
    script.run("errors = chain.standard_errors()")
    _say(script, "Standard errors", f"With 95 % intervals:\n\n{_text(script['errors'], None)}")


def _one_more_state(script: Script) -> None:
    script.run("states_test = chain.test_states()")
    _say(script, "One more state", script["states_test"].summary())


def _missingness(script: Script) -> None:
    test = "latentia.pmc.missingness_lr_test(chain.model, chain.dataset.observations)"
    with progress_bar(None) as report:
        script.run(
            f"missingness = {test}", progress_cb=lambda *_: report("fitting both mechanisms")
        )
    _say(script, "Do the gaps depend on the state?", script["missingness"].summary())


def _test(script: Script, name: str) -> None:
    function, title = _TESTS[name]
    arguments = "chain.model, chain.dataset.observations"
    if "image" in script:
        arguments = f"{'fitted' if 'fitted' in script else 'model'}, y"
    with progress_bar(_REPLICATES) as report:
        script.run(
            f"from latentia.diagnostics.adequacy import {function}",
            f"{name} = {function}({arguments}, B={_REPLICATES})",
            progress_cb=lambda *_: report("replicates"),
        )
    _say(script, title, f"At the maximum of the likelihood:\n\n{script[name].summary()}")


def _predictive_check(script: Script) -> None:
    script.run(f"predictive_check = {script.best}.predictive_check()")
    script.say("Predictive check", _text(script["predictive_check"], None))


_OF_CHAINS: dict[str, Callable[..., None]] = {
    "imputation": _impute,
    "forecast": _forecast,
    "flags": _outliers,
    "verdict": _check,
    "errors": _errors,
    "states_test": _one_more_state,
    "missingness": _missingness,
    **{name: partial(_test, name=name) for name in _TESTS},
}


def analyse(script: Script, name: str, individual: Any, options: dict[str, Any]) -> None:
    """Set the variable `name`. In a population it concerns one individual."""
    if name == "predictive_check":
        return _predictive_check(script)
    if "image" in script and "y" in script:
        return _test(script, name)
    if "chains" not in script:
        raise InputError("Fit or classify the data first.")
    if "names" not in script:
        if "chain" not in script:
            script.run("chain = result")
    elif individual != script["_individual"]:
        script.drop(_OF_CHAINS)
        script.run(f"chain = chains[names.get_loc({literal(individual)})]")
        script.show(individual=individual, series=None)
        files.show_series(script)
    _OF_CHAINS[name](script, **options)
