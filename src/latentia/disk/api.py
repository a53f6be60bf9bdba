"""`fit`, `score` and `classify`."""

import inspect
import os
from collections.abc import Iterable
from typing import Any

import numpy as np

from latentia import regimes
from latentia._files import PathLike, check_outputs
from latentia._numerics.parallel import numerical_work
from latentia._progress import progress_bar
from latentia._validation import suggestion, whole_number
from latentia.disk.checkpoint import Checkpoint
from latentia.disk.chunks import Chunks
from latentia.disk.fitting import Fitting
from latentia.disk.result import DiskResult
from latentia.disk.series import Series
from latentia.disk.sweep import Sweep
from latentia.disk.writing import check_format, write_states
from latentia.exceptions import InputError
from latentia.pmc.model import PMCModel, checked_model
from latentia.regimes.record import Record

_OF_WORK = ("n_jobs", "client", "progress")  # options that do not change the result


def _search_options(given: dict[str, Any]) -> dict[str, Any]:
    """Those of `latentia.fit` that a series on disk takes, with their defaults."""
    known = {key: own.default for key, own in inspect.signature(regimes.fit).parameters.items()}
    for key in ("data", "covariates", "labels", "checkpoint"):
        known.pop(key, None)
        if given.pop(key, None) is not None:
            raise InputError(f"a series on disk takes no {key}")
    for key in given.keys() - known.keys():
        raise InputError(f"there is no option {key!r}{suggestion(key, known)}")
    given["n_jobs"] = given.get("n_jobs") or 1  # each worker would add its own memory
    return known | {k: list(v) if hasattr(v, "__next__") else v for k, v in given.items()}


@numerical_work()
def fit(
    source: Any,
    states: int | Iterable[int] | str = "auto",
    *,
    column: Any = None,
    missing: Any = (),
    out: PathLike | None = None,
    checkpoint: PathLike | None = None,
    excerpt: int = 100_000,
    max_passes: int = 100,
    chunk_rows: int | None = None,
    progress: bool = True,
    **options: Any,
) -> DiskResult:
    """Find the regimes of a series that is too long for memory.

    The model is chosen on an excerpt, and its likelihood is then maximised on all rows. Ctrl-C
    gives the best fit so far, with `converged` false and the `reason` "interrupted".

    Args:
        source: A .npy or Parquet file, or an array such as an `np.memmap`.
        states: As in `latentia.fit`, whose `options` apply too, but for covariates and labels.
        column: A name, or several; in an array, a number. By default, all of an array's columns,
            or a table's only column of numbers.
        missing: Codes that stand for a gap, as NaN and null do.
        out: A .parquet, .npy or .csv file for each row's state and its probabilities.
        checkpoint: A model file that is rewritten after each pass. If it exists, the fit resumes.
        excerpt: The number of rows on which the model is chosen.
        max_passes: The most evaluations of the likelihood of all rows.
        chunk_rows: The rows held at a time. The result does not depend on it.
    """
    options = _search_options(options | {"states": states, "progress": progress})
    excerpt, max_passes = (
        whole_number("excerpt", excerpt, 100),
        whole_number("max_passes", max_passes, 1),
    )
    chunk_rows = None if chunk_rows is None else whole_number("chunk_rows", chunk_rows, 2)
    series = _opened(source, column, missing, None, [out, checkpoint])
    decisive = {key: own for key, own in options.items() if key not in _OF_WORK}
    kept = (
        None
        if checkpoint is None
        else Checkpoint(checkpoint, series, decisive | {"excerpt": excerpt})
    )
    return Fitting(series, options, excerpt, chunk_rows, kept).result(max_passes, out)


def _model_of(model: Any) -> tuple[PMCModel, Record | None]:
    model = regimes.load(model) if isinstance(model, str | os.PathLike) else model
    if isinstance(model, regimes.FitResult):
        return model.model, model.record
    return checked_model(model), None


def _file_of(source: Any) -> PathLike | None:
    """The file that a source is, or that an array is a view of."""
    if isinstance(source, str | os.PathLike):
        if os.path.isdir(source):
            raise InputError(f"{source} is a folder; give one .npy or Parquet file")
        return source
    while source is not None and not getattr(source, "filename", None):
        source = getattr(source, "base", None)
    return None if source is None else source.filename


def _opened(
    source: Any, column: Any, missing: Any, record: Record | None, outputs: list[PathLike | None]
) -> Series:
    """A fit supplies the columns and the codes for gaps, unless they are given."""
    check_format(outputs[0])
    check_outputs(outputs, [_file_of(source)])
    missing = missing if np.size(missing) or not record else record.reading.get("missing", ())
    series = Series(source, column, missing, record.columns if record else ())
    if not series.n_observed:
        raise InputError("every value of the series is missing")
    return series


@numerical_work()
def score(
    model: Any,
    source: Any,
    *,
    column: Any = None,
    missing: Any = (),
    start: float | None = None,
    chunk_rows: int | None = None,
) -> float:
    """The log-likelihood of a series on disk, in one pass. The arguments are `classify`'s."""
    model, record = _model_of(model)
    series = _opened(source, column, missing, record, [None])
    return Sweep(model, Chunks(series, model, chunk_rows, start)).log_lik


@numerical_work()
def classify(
    model: Any,
    source: Any,
    out: PathLike,
    *,
    column: Any = None,
    missing: Any = (),
    start: float | None = None,
    chunk_rows: int | None = None,
    progress: bool = True,
) -> DiskResult:
    """Write each row's most probable state, and P(state | all rows), to `out`.

    `model` is a fit, a `PMCModel` or a model file. `start` is the first row's number, for seasons.
    The other arguments are as in `fit`.
    """
    model, record = _model_of(model)
    check_outputs([out], [model.path])
    series = _opened(source, column, missing, record, [out])
    with progress_bar(None, progress) as show:
        chunks = Chunks(series, model, chunk_rows, start)
        chunks.report = lambda share: show(f"classifying, at {share:.0%} of the rows")
        sweep = Sweep(model, chunks)
        record = (record or Record(columns=series.names)).model_copy(update=sweep.measured())
        write_states(sweep.probs(), len(series), model.state_names, out)
    return DiskResult(model, record)
