"""`latentia impute`, `forecast` and `outliers`: from a data file alone, or with a model."""

import logging
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

import latentia
from latentia._files import check_outputs
from latentia.cli.series import (
    DEFAULT_FIT,
    DEFAULT_SERIES,
    DataFile,
    FitOptions,
    SeriesOptions,
    as_read,
    unused_path,
)
from latentia.exceptions import InputError

logger = logging.getLogger("latentia")

Model = Annotated[
    Path | None, Parameter(alias="-m", help="A model file to use instead of fitting.")
]
Output = Annotated[
    Path | None, Parameter(alias="-o", help="The CSV to write; by default, named after FILE.")
]
Level = Annotated[float, Parameter(help="The probability of the interval.")]
_SHOWN = 20  # lines of a table on the screen


def _begin(file: Path, out: Path, model: Path | None, search: FitOptions) -> Any:
    """Check what can be checked before the work, and return the model if there is one."""
    check_outputs([out], [file, model])
    if model and search != DEFAULT_FIT:
        raise InputError("--model gives the model, so the options for finding one do not apply")
    search.keywords()
    return model and latentia.pmc.PMCModel(model)


def _result(data: Any, model: Path | None, search: FitOptions) -> Any:
    result = latentia.load(model, data) if model else latentia.fit(data, **search.keywords())
    print(result.summary(), end="\n\n")
    return result


def _quantiles(level: float) -> tuple[float, float, float]:
    if not 0 < level < 1:
        raise InputError(f"--level must lie strictly between 0 and 1, not {level:g}")
    return round((1 - level) / 2, 12), 0.5, round((1 + level) / 2, 12)


def _show(frame: Any) -> None:
    print(frame.to_string(max_rows=_SHOWN, float_format="{:.4g}".format), end="\n\n")


def _beside(source: Any, sequences: Any, columns: dict[str, Any]) -> Any:
    """The user's table, then `columns`. A heading of theirs that clashes gains `_input`."""
    table, taken = source.cells.reset_index(drop=True), {*source.headings, *columns}
    headings = list(source.headings)
    for n, heading in enumerate(source.headings):
        while heading in columns and headings[n] in taken:
            headings[n] += "_input"
    added = {name: sequences.in_file_order(values) for name, values in columns.items()}
    return table.set_axis(headings, axis=1).assign(**added)


def impute(
    file: DataFile,
    /,
    *,
    model: Model = None,
    out: Output = None,
    level: Level = 0.9,
    fill: Literal["median", "mean"] = "median",
    table: SeriesOptions = DEFAULT_SERIES,
    search: FitOptions = DEFAULT_FIT,
) -> None:
    """Write the table back with its holes filled, and an interval for each.

    Args:
        fill: Which summary of a missing value's law goes into its cell.
    """
    import numpy as np

    out, quantiles = out or unused_path(file, "filled"), _quantiles(level)
    source, sequences = table.read(latentia.io.read_source, file, _begin(file, out, model, search))
    pieces = sequences.data if sequences.grouped else [sequences.data]
    y = np.concatenate(pieces)
    filled, lower, upper = y.copy(), *np.full((2, *y.shape), np.nan)
    if (holes := np.isnan(y)).any():
        result = _result(sequences.data, model, search)
        if len(result.columns) != y.shape[1]:
            raise InputError(f"the model fills {result.columns}, not {list(pieces[0])}")
        laws = result.impute(quantiles=quantiles)
        values = laws.quantile_values.reshape(len(laws.index), 3, -1)
        centre = values[:, 1] if fill == "median" else laws.mean.reshape(len(values), -1)
        order = [list(pieces[0]).index(name) for name in result.dataset.columns]
        cells = np.ix_(laws.index, order)
        lower[cells], filled[cells], upper[cells] = values[:, 0], centre, values[:, 2]
        lower[~holes] = upper[~holes] = np.nan
    extra = {
        name: {"lower": lower[:, n], "upper": upper[:, n], "filled": holes[:, n].astype(int)}
        for n, name in enumerate(pieces[0])
    }
    completed = latentia.io.filled_table(source, sequences, filled, extra)
    latentia.io.write_table(as_read(sequences, completed), out)
    print(f"Filled {holes.sum():,} cells, with {100 * level:g} % intervals.\nWrote {out}")


def forecast(
    file: DataFile,
    /,
    *,
    horizon: int,
    model: Model = None,
    out: Output = None,
    level: Level = 0.9,
    table: SeriesOptions = DEFAULT_SERIES,
    search: FitOptions = DEFAULT_FIT,
) -> None:
    """Forecast the next rows, with intervals.

    Args:
        horizon: The number of rows; of each group, with --by.
    """
    import pandas as pd

    out, quantiles = out or unused_path(file, "forecast"), _quantiles(level)
    if horizon < 1:
        raise InputError(f"--horizon must be at least 1, not {horizon}")
    _, sequences = table.read(latentia.io.read_series, file, _begin(file, out, model, search))
    result = _result(sequences.data, model, search)
    if sequences.grouped:
        labels = sequences.frame.iloc[:, -1]
        frames = [
            result.forecast(horizon, n, quantiles=quantiles).to_frame()
            for n in range(len(sequences.data))
        ]
        if timed := [frame.index.name for frame in frames if frame.index.name != "step"]:
            for frame in frames:  # a group too short to show its rhythm gets no times
                if frame.index.name == "step":
                    frame.index = pd.Index([None] * len(frame), name=timed[0])
        frame = pd.concat(frames, keys=labels.unique(), names=[labels.name])
    else:
        frame = result.forecast(horizon, quantiles=quantiles).to_frame()
    latentia.io.write_table(frame, out)
    _show(frame)
    print(f"Wrote {out}")


def outliers(
    file: DataFile,
    /,
    *,
    model: Model = None,
    out: Output = None,
    alpha: float = 0.01,
    refit: bool = False,
    table: SeriesOptions = DEFAULT_SERIES,
    search: FitOptions = DEFAULT_FIT,
) -> None:
    """Write the table back, flagging the rows that are too surprising given those before them.

    Args:
        alpha: The expected share of false flags among all flags.
        refit: Refit a --model without the outliers, instead of using it as it is.
    """
    from latentia.regimes.outliers import RARE_SHARE

    out = out or unused_path(file, "outliers")
    chain = _begin(file, out, model, search)
    source, sequences = table.read(latentia.io.read_source, file, chain)
    if chain and not refit:
        flags = latentia.load(str(model), sequences.data).outliers(alpha, refit=False)
        if chain.stationary_pi.min() < RARE_SHARE:
            logger.warning(
                "A rare state of the model may make outliers look ordinary; see --refit."
            )
    else:
        flags = latentia.find_outliers(sequences.data, alpha, model=chain, **search.keywords())
    columns = {"pvalue": flags.pvalue, "z": flags.z, "outlier": flags.flagged.astype(int)}
    latentia.io.write_table(as_read(sequences, _beside(source, sequences, columns)), out)
    if len(flags.index):
        frame = as_read(sequences, sequences.table_with(columns))
        _show(frame[frame["outlier"] == 1].drop(columns="outlier"))
    rate = f"at a false discovery rate of {100 * alpha:g} %"
    print(f"{len(flags.index):,} of {flags.n_tests:,} rows flagged, {rate}.\nWrote {out}")
