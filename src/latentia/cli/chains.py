"""Commands that start from a model file: `simulate`, `classify` and `estimate`."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

import latentia
from latentia._files import check_outputs
from latentia._progress import progress_bar
from latentia.cli.options import DEFAULT_TABLE, ModelFile, Output, TableOptions, names
from latentia.cli.series import SeriesOptions, Study, one_chain
from latentia.exceptions import InputError

logger = logging.getLogger("latentia")

DataFile = Annotated[
    Path,
    Parameter(alias="-d", allow_leading_hyphen=True, help="A table with Y, or Y0, Y1 and so on."),
]
Reference = Annotated[str, Parameter(help='A column of true states to score against; "" for none.')]


@Parameter(name="*", group="Estimator (each overrides the model file)")
@dataclass(frozen=True, kw_only=True)
class EstimatorOptions:
    algorithm: Literal["ice", "sem", "mle"] = "ice"
    """Iterative conditional estimation, stochastic EM, or direct maximum likelihood."""
    max_iter: int | None = None
    """Iterations from each start."""
    candidates: str | None = None
    """Copula families to choose among, separated by commas."""
    fit_margins: Annotated[bool | None, Parameter(negative="--no-fit-margins")] = None
    """Estimate the margins too."""
    sem_seed: int | None = None
    """Fixes SEM's draws."""
    best_iterate: bool | None = None
    """Return the likeliest iterate instead of the last."""

    def run(self, model: Any, data: Any, **more: Any) -> tuple[Any, Any]:
        """The fitted model and its trace, which is also printed."""
        if self.algorithm == "mle" and (self.candidates or self.best_iterate or self.sem_seed):
            raise InputError("--candidates, --best-iterate and --sem-seed do not apply to mle")
        given = {**vars(self), **more, "candidates": self.candidates and names(self.candidates)}
        given["return_best_iterate"] = given.pop("best_iterate")
        estimator = getattr(latentia.pmc, given.pop("algorithm"))
        settings = {key: value for key, value in given.items() if value is not None}
        with progress_bar(None) as report:

            def progress(iteration: int, most: int, log_lik: float, tag: str) -> None:
                logger.debug("%s iteration %d: log-likelihood %.4f", tag, iteration, log_lik)
                report(f"{tag} iteration {iteration + 1} of {most}")

            fitted, trace = estimator(model, data, settings, progress)
        history = [f"{value:.2f}" for value in trace.log_liks]
        history = history if len(history) < 9 else [*history[:4], "...", *history[-3:]]
        print(f"{self.algorithm.upper()}: {len(trace)} iterations; {trace.reason}")
        print(f"Log-likelihood history: {', '.join(history)}")
        print(f"Returned iterate: {trace.returned_iter}")
        print(f"Degenerate parts: {'; '.join(map(str, trace.degenerate)) or 'none'}")
        return fitted, trace


DEFAULT_ESTIMATOR = EstimatorOptions()


class _Data:
    """A file's observations. A model saved by `fit` brings its columns, codes and groups."""

    def __init__(self, model: Any, path: Path, ref: str, table: TableOptions) -> None:
        options = SeriesOptions(**vars(table)).for_model(model)
        options |= {"columns": table.column, "preferred": model.table("fit").get("columns")}
        if not model.design.seasons:  # which alone need the times
            options["time"] = None
        by = options["by"]
        frame, self.truth = latentia.io.read_with_states(
            path, ref if ref != "X" or not by else "", named_states=bool(model.names), **options
        )
        self.sequences = latentia.io.Sequences(frame, bool(by), True, len(options["beside"]))
        parts = Study(self.sequences, model, False, not options["time"]).arguments()
        self.y = latentia.pmc.observe(model, parts.pop("data"), **parts)
        if self.truth is None and ref not in ("", "X"):
            raise InputError(f"{path} has no column {ref!r} to compare the states with")
        if holes := int((self.y.y != self.y.y).sum()):
            logger.warning("%s: %d values are missing.", path, holes)

    def classify(self, model: Any) -> tuple[Any, Any]:
        """The states and their probabilities, in the file's order; also prints how they did."""
        *found, log_lik = latentia.pmc.classify(model, self.y)
        states, probs = map(self.sequences.in_file_order, found)
        states = _named(states, model.names)
        if model.names and self.truth is not None and {*map(str, self.truth)} <= {*model.names}:
            report_classification(states, log_lik, None)
            print(f"Error rate: {(self.truth.astype(str) != states).mean():.2%}")
        else:
            report_classification(states, log_lik, self.truth)
        return states, probs


def _named(codes: Any, labels: Sequence[str]) -> Any:
    import numpy as np

    return np.array(labels, dtype=object)[codes.astype(int)] if labels else codes


def report_classification(states: Any, log_lik: float, truth: Any) -> None:
    print(f"N = {states.size}\nLog-likelihood: {log_lik:.4f}")
    if truth is not None:
        print(f"Error rate: {latentia.pmc.error_rate(truth, states):.2%}")


def _write(columns: dict[str, Any], path: Path, float_format: str | None = None) -> None:
    import pandas as pd

    frame = pd.DataFrame(columns)
    frame.index = pd.RangeIndex(1, len(frame) + 1, name="n")
    latentia.io.write_table(frame, path, float_format=float_format)
    print(f"Wrote {path}")


def simulate(
    *,
    model: ModelFile,
    n: Annotated[int | None, Parameter(name=["--N", "-n"])] = None,
    seed: int | None = None,
    covariates: Path | None = None,
    out: Output = Path("simulation.csv"),
) -> None:
    """Draw a series and its states from a model.

    Args:
        n: The number of rows. By default, the model's N_default, or all those of --covariates.
        seed: Fixes the draws.
        covariates: A table with the model's covariates, a row for each row to draw.
    """
    check_outputs([out], [model, covariates])
    chain = latentia.pmc.PMCModel(model)
    given = _covariates(chain, covariates, n)
    states, y = latentia.pmc.simulate(chain, n, seed, covariates=given or None)
    channels = {"Y": y} if y.ndim == 1 else {f"Y{c}": values for c, values in enumerate(y.T)}
    visited = [chain.state_names[i] for i in sorted(set(states.tolist()))]
    print(f"N = {len(y)}\nStates visited: {', '.join(visited)}")
    for (name, values), categories in zip(list(channels.items()), chain.categories, strict=True):
        channels[name] = _named(values, categories)
        if not categories:
            print(f"{name}: mean {values.mean():.6g}, sd {values.std():.6g}")
    columns = {"X": _named(states, chain.names), **channels}
    if clashes := given.keys() & {"n", *columns}:
        raise InputError(f"the covariate {min(clashes)!r} has the name of a column of the output")
    _write({**_times(chain, len(y)), **columns, **given}, out)


def _covariates(model: Any, path: Path | None, n: int | None) -> dict[str, Any]:
    options = SeriesOptions().for_model(model)
    if bool(wanted := options["beside"]) != bool(path):
        needed = f"needs --covariates FILE with {', '.join(wanted)}"
        raise InputError(f"the model {needed if wanted else 'takes no covariates'}")
    if not path:
        return {}
    frame = latentia.io.read_series(path, wanted, missing=options["missing"], text=options["text"])
    if n and n > len(frame):
        raise InputError(f"{path} has covariates for {len(frame):,} rows, not {n:,}")
    return {name: own.array[:n] for name, (_, own) in zip(wanted, frame.items(), strict=True)}


def _times(model: Any, n: int) -> dict[str, Any]:
    """The stamps that the seasons follow, in the columns from which a saved fit reads them."""
    import pandas as pd

    design, columns = model.design, SeriesOptions().for_model(model)["time"]
    if not (design.seasons and columns) or len(columns) > 2:
        return {}
    if design.origin is None:
        return dict.fromkeys(columns, range(n))
    times = design.origin + design.seconds * pd.RangeIndex(n)
    if not design.dated:
        return dict.fromkeys(columns, times)
    stamps = pd.to_datetime(times, unit="s").round("ms")
    return dict(
        zip(columns, [stamps] if len(columns) == 1 else [stamps.date, stamps.time], strict=True)
    )


def classify(
    *,
    model: ModelFile,
    data: DataFile,
    out: Output = Path("classification.csv"),
    ref: Reference = "X",
    table: TableOptions = DEFAULT_TABLE,
) -> None:
    """Find each row's state under a known model."""
    check_outputs([out], [model, data])
    chain = one_chain(model)
    states, probs = _Data(chain, data, ref, table).classify(chain)
    columns = {f"gamma_{name}": p for name, p in zip(chain.state_names, probs.T, strict=True)}
    _write({"X_hat": states, **columns}, out, "%.8f")


def estimate(
    *,
    model: ModelFile,
    data: DataFile,
    out: Output = Path("fitted.toml"),
    ref: Reference = "X",
    missingness: Literal["model", "ignorable", "state", "state-markov"] | None = None,
    estimator: EstimatorOptions = DEFAULT_ESTIMATOR,
    table: TableOptions = DEFAULT_TABLE,
) -> None:
    """Estimate a model's parameters, starting from its file.

    Args:
        missingness: What to do about the law of the missing rows.
    """
    check_outputs([out], [model, data])
    chain = latentia.pmc.PMCModel(model)
    series = _Data(chain, data, ref, table)
    fitted, _ = estimator.run(chain, series.y, missingness=missingness)
    print(f"Missingness: {fitted.missingness.to_table() if fitted.missingness else 'ignorable'}")
    series.classify(fitted)
    print(f"Wrote {fitted.save(out)}")


def missingness_lr_test(
    *,
    model: ModelFile,
    data: DataFile,
    alternative: Literal["state", "state-markov"] = "state",
    null: Literal["common", "state"] = "common",
    bootstrap: int = 0,
    seed: int = 0,
    table: TableOptions = DEFAULT_TABLE,
) -> None:
    """Test whether the gaps depend on the hidden state.

    Args:
        alternative: The mechanism under test.
        null: The same mechanism common to all states; or state, against state-markov.
        bootstrap: Replicates for a bootstrap p-value.
        seed: Fixes the replicates.
    """
    chain = latentia.pmc.PMCModel(model)
    y = _Data(chain, data, "", table).y
    hypotheses: dict[str, Any] = {"alternative": alternative, "null": null}
    with progress_bar(bootstrap or None) as report:
        test = latentia.pmc.missingness_lr_test(
            chain,
            y,
            n_bootstrap=bootstrap,
            seed=seed,
            progress_cb=lambda *_: report("bootstrap"),
            **hypotheses,
        )
    print(test.summary())
