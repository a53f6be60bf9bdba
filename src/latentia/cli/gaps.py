"""`latentia impute`, `forecast` and `outliers`: from a data file alone, or with a model."""

import logging
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

import latentia
from latentia._files import check_outputs
from latentia.cli.options import UsageError
from latentia.cli.output import unused_path
from latentia.cli.search import DEFAULT_FIT, FitOptions
from latentia.cli.series import DEFAULT_SERIES, DataFile, Model, SeriesOptions, Study, given_model
from latentia.exceptions import InputError

logger = logging.getLogger("latentia")

Output = Annotated[
    Path | None, Parameter(alias="-o", help="The CSV to write; by default, named after FILE.")
]
Level = Annotated[float, Parameter(help="The probability of the interval.")]
_SHOWN = 20  # lines of a table on the screen


def _result(study: Study, search: FitOptions) -> Any:
    result = study.result(search)
    with suppress(BrokenPipeError):  # a closed pipe must not cost the output file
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
    import pandas as pd

    out, quantiles = out or unused_path(file, "filled"), _quantiles(level)
    study = table.read(latentia.io.read_source, file, given_model(file, out, model, search), search)
    rows, names = pd.concat(study.pieces), study.sequences.channels
    holes, worded = rows.isna().to_numpy(), (rows.dtypes == "category").to_numpy()
    laws = columns = None
    if holes.any():
        result = _result(study, search)
        if len(result.columns) != len(names):
            raise InputError(f"the model fills {result.columns}, not {names}")
        laws, columns = result.impute(quantiles=quantiles), result.dataset.columns
        if laws.weights:
            share = 100 * (1 - laws.weights["chain"].mean())
            print(f"Seasonal smoothers did better on held-out gaps, and weigh {share:.0f} %.")
    completed = latentia.io.imputed_table(
        study.source, study.sequences, laws, columns, mean=fill == "mean"
    )
    latentia.io.write_table(study.as_read(completed), out)
    how = "the likeliest categories" if worded.all() else f"{100 * level:g} % intervals"
    print(f"Filled {holes.sum():,} cells, with {how}.\nWrote {out}")


def _closing_rows(study: Study) -> list[Any]:
    """The covariates of each sequence's last rows that have no data. The study loses those rows."""
    futures = []
    for n, piece in enumerate(study.pieces):
        past = len(piece) - int(piece.notna().any(axis=1).to_numpy()[::-1].argmax())
        futures.append(study.sides["covariates"][n].iloc[past:])
        for pieces in (study.pieces, *study.sides.values()):
            pieces[n] = pieces[n].iloc[:past]
    return futures


def _future_rows(path: Path, study: Study, table: SeriesOptions) -> list[Any]:
    """Each sequence's covariates in a file of their own, which has the group column if they do."""
    options, past = table.for_model(study.model), study.sides["covariates"][0]
    wanted = options["beside"][: past.shape[1]]
    text = [name for name, kind in zip(wanted, past.dtypes, strict=True) if kind == "category"]
    options |= {"columns": wanted, "beside": None, "text": text + options["text"]}
    options["sheet"] = None  # it is FILE's
    source = latentia.io.read_source(path, **options | {"time": None})
    frame, headings = source.frame, {heading.casefold() for heading in source.headings}
    if options["time"] and {name.casefold() for name in options["time"]} <= headings:
        frame = latentia.io.read_series(path, **options)
        frame = frame[::-1] if latentia.io.is_newest_first(frame, bool(options["by"])) else frame
    rows = frame.iloc[:, : len(wanted)].set_axis(past.columns, axis=1)
    if not study.sequences.grouped:
        return [rows]
    return [rows[frame.iloc[:, -1] == key] for key in study.sequences.frame.iloc[:, -1].unique()]


def _horizons(futures: list[Any], horizon: int | None, study: Study) -> list[int]:
    groups = study.sequences.frame.iloc[:, -1].unique() if study.sequences.grouped else [None]
    for group, rows in zip(groups, futures, strict=True):
        if len(rows) < (horizon or 1):
            raise InputError(
                f"the forecast{f' of {group}' * (group is not None)} needs {', '.join(rows)} on "
                f"{horizon or 'its'} future rows, and has {len(rows)}: end the file with rows "
                "whose data cells are blank, or give --future"
            )
    return [horizon or len(rows) for rows in futures]


def forecast(
    file: DataFile,
    /,
    *,
    horizon: int | None = None,
    future: Path | None = None,
    model: Model = None,
    out: Output = None,
    level: Level = 0.9,
    table: SeriesOptions = DEFAULT_SERIES,
    search: FitOptions = DEFAULT_FIT,
) -> None:
    """Forecast the next rows, with intervals.

    Args:
        horizon: The number of rows; of each group, with --by. Future covariates may imply it.
        future: A table of the future rows' covariates. By default they are in FILE, on closing
            rows whose data cells are blank.
    """
    import pandas as pd

    from latentia._validation import whole_number
    from latentia.pmc.imputation import MAX_HORIZON

    out, quantiles = out or unused_path(file, "forecast"), _quantiles(level)
    check_outputs([out], [future])
    chain = given_model(file, out, model, search)
    driven = bool(chain.design.covariates if chain else table.covariate)
    if horizon is None and not driven:
        raise UsageError("--horizon is required, unless future covariates imply it.")
    if horizon is not None:
        whole_number("--horizon", horizon, 1, MAX_HORIZON)
    if future and not driven:
        raise InputError("--future gives covariates, but the model has none; see --covariate")
    study = table.read(latentia.io.read_series, file, chain, search)
    sequences, plans = study.sequences, [{"h": horizon}] * len(study.pieces)
    if driven:
        futures = _future_rows(future, study, table) if future else _closing_rows(study)
        horizons = zip(_horizons(futures, horizon, study), futures, strict=True)
        plans = [  # closing rows may skip a holiday, and lend the forecast their own times
            {"h": h, "covariates": rows.iloc[:h] if future else rows.iloc[:h].set_axis(range(h))}
            for h, rows in horizons
        ]
    result = _result(study, search)
    frames = [
        result.forecast(sequence=n, quantiles=quantiles, **plan).to_frame()
        for n, plan in enumerate(plans)
    ]
    if driven and not future:  # the closing rows have their own times
        for frame, h, rows in zip(frames, _horizons(futures, horizon, study), futures, strict=True):
            frame.index = rows.index[:h].repeat(len(frame) // h)
    if sequences.grouped:
        labels = sequences.frame.iloc[:, -1]
        if timed := [frame.index.name for frame in frames if frame.index.name != "step"]:
            for frame in frames:  # a group too short to show its rhythm gets no times
                if frame.index.name == "step":
                    frame.index = pd.Index([None] * len(frame), name=timed[0])
        frame = pd.concat(frames, keys=labels.unique(), names=[labels.name])
    else:
        frame = frames[0]
    if "category" in frame:  # which has no mean and no quantiles
        frame = frame.dropna(axis=1, how="all")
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
    chain = given_model(file, out, model, search)
    study = table.read(latentia.io.read_source, file, chain, search)
    source, sequences = study.source, study.sequences
    if chain and not refit:
        flags = study.result(search).outliers(alpha, refit=False)
        if chain.stationary_pi.min() < RARE_SHARE:
            logger.warning(
                "A rare state of the model may make outliers look ordinary; see --refit."
            )
    else:
        options = study.arguments() | search.keywords(sequences.channels)
        flags = latentia.find_outliers(alpha=alpha, model=chain, **options)
    columns = {"pvalue": flags.pvalue, "z": flags.z, "outlier": flags.flagged.astype(int)}
    latentia.io.write_table(study.as_read(_beside(source, sequences, columns)), out)
    if len(flags.index):
        frame = study.as_read(sequences.table_with(columns))
        _show(frame[frame["outlier"] == 1].drop(columns="outlier"))
    rate = f"at a false discovery rate of {100 * alpha:g} %"
    print(f"{len(flags.index):,} of {flags.n_tests:,} rows flagged, {rate}.\nWrote {out}")
