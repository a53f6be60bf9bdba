"""The public readers."""

import os
import re
from collections.abc import Callable, Container, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from latentia._files import PathLike
from latentia.exceptions import CSVLoadError, InputError
from latentia.io._choose import only_data_column
from latentia.io._layout import checked_marks
from latentia.io._source import Source
from latentia.io._table import Missing, Table
from latentia.io._text import read_text

Names = str | Iterable[str] | None


def read_table(
    source: PathLike,
    columns: Names = None,
    *,
    time: Names = None,
    by: str | None = None,
    missing: Missing = (),
    sep: str | None = None,
    decimal: str | None = None,
    dayfirst: bool | None = None,
    encoding: str = "utf-8-sig",
    sheet: str | None = None,
) -> pd.DataFrame:
    """Read delimited text, Parquet or xlsx, or standard input for "-", with rows in file order.

    Returns the named `columns` as floats, or else every column as numbers or text. `time` names
    the column or columns that make the index, and `by` a column of labels, returned last.
    `missing` adds codes for a gap. `sep`, `decimal` and `dayfirst` are found from the file
    unless given, and `sheet` names one of a workbook's. A table that is faulty or ambiguous
    raises `CSVLoadError`.
    """
    names, times = _as_list(columns), _as_list(time)
    options = (missing, sep, decimal, encoding, sheet)
    with _open(source, names, times, _as_list(by), *options) as table:
        return _frame(table, names, times, by, dayfirst)


def read_series(source: PathLike, columns: Names = None, **options: Any) -> pd.DataFrame:
    """Like `read_table`, but without `columns` take the only plausible data column.

    `beside` names more columns, such as covariates, which follow the data. With `words`, a column
    of words is returned as categories; those in `text` may hold any names, and may be empty.
    """
    with _series(source, columns, **options) as (_, frame, _):
        return frame


def read_source(source: PathLike, columns: Names = None, **options: Any) -> Source:
    """Like `read_series`, whose result is the `frame`, but keep every cell for `filled_table`."""
    with _series(source, columns, **options) as (table, frame, times):
        data = [name for name in frame.select_dtypes("number") if name not in table.labels]
        verbatim = table.labels[1:] if times and frame.index.dtype.kind in "iuf" else table.labels
        cells = table.as_written(data, [*verbatim, *frame.select_dtypes("category")])
        return Source(frame, cells, table.headings(), table.labels[: len(times)])


def read_observations(
    source: PathLike, ref: str | None = "X", **options: Any
) -> tuple[NDArray[np.float64], NDArray[np.int64] | None]:
    """Read observations, (N,) or (N, d), and the reference states in column `ref` if it exists.

    The observations are `columns`, else `preferred` if the file has them, else `Y`, else
    `Y0, Y1, …` in order of their numbers, else the only plausible column. The options are
    `missing`, `sep`, `decimal`, `encoding` and `sheet`.
    """
    frame, states = read_with_states(source, ref, **options)
    observations = (frame.iloc[:, 0] if frame.shape[1] == 1 else frame).to_numpy()
    return np.array(observations, order="C"), states


def read_with_states(
    source: PathLike,
    ref: str | None = "X",
    *,
    columns: Names = None,
    preferred: Names = None,
    named_states: bool = False,
    beside: Names = None,
    **options: Any,
) -> tuple[pd.DataFrame, Any]:
    """Like `read_observations`, but with the options and the frame of `read_series`."""
    names, preferred, beside = _as_list(columns), _as_list(preferred), _as_list(beside)
    reference = None

    def choose(table: Table, taken: list[str]) -> list[str]:
        nonlocal reference
        reference = table.find(ref) if ref else None
        found = names or (preferred if all(map(table.find, preferred)) else []) or _y_columns(table)
        return found or [
            only_data_column(table, taken + _as_list(reference), None, options.get("words", False))
        ]

    wanted = names or preferred or ["Y"]
    with _series(source, wanted, beside=beside, choose=choose, **options) as (table, frame, _):
        if reference is None or reference in frame:
            return frame, None
        return frame, _states(table, reference, named_states)


def _as_list(names: Names) -> list[str]:
    if names is None:
        return []
    listed = [names] if isinstance(names, str) or not isinstance(names, Iterable) else list(names)
    if not all(isinstance(name, str) for name in listed):
        raise InputError(f"columns are given by name, not as {names!r}")
    return listed


@contextmanager
def _open(
    source: PathLike,
    wanted: list[str],
    times: list[str],
    by: list[str],
    /,
    missing: Missing = (),
    sep: str | None = None,
    decimal: str | None = None,
    encoding: str = "utf-8-sig",
    sheet: str | None = None,
) -> Iterator[Table]:
    """Check the options and yield the table. Errors from the block gain the source's name."""
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"a table is given by its path, not as {type(source).__name__}")
    sep = checked_marks(sep, decimal)
    try:
        text, own_sep, headed = read_text(
            source, encoding, None if sheet is None else str(sheet), decimal
        )
        decimal = "." if headed and decimal else decimal  # Parquet's numbers have no other
        yield Table(text, wanted, times, by, missing, own_sep or sep, decimal, headed)
    except CSVLoadError as error:
        error.args = (f"{'standard input' if source == '-' else source}: {error}",)
        raise


@contextmanager
def _series(
    source: PathLike,
    columns: Names,
    *,
    time: Names = None,
    by: str | None = None,
    dayfirst: bool | None = None,
    beside: Names = None,
    words: bool = False,
    text: Names = None,
    choose: Callable[[Table, list[str]], list[str]] | None = None,
    **options: Any,
) -> Iterator[tuple[Table, pd.DataFrame, list[str]]]:
    names, times, beside = _as_list(columns), _as_list(time), _as_list(beside)
    with _open(source, names + beside, times, _as_list(by), **options) as table:
        taken = [*map(table.require, beside), *table.labels]
        data = choose(table, taken) if choose else names
        data = data or [only_data_column(table, taken, taken[-1] if by else None, words)]
        named = {table.find(name) for name in _as_list(text)}
        named |= {
            name for name in map(table.require, data + beside) if words and table.holds_words(name)
        }
        frame = _frame(table, data + beside, times, by, dayfirst, named)
        if not names and data[0] in named and frame[data[0]].eq(data[0]).any():
            raise CSVLoadError(
                f"{data[0]!r} is both the heading and a value; if it is the column's name, "
                "ask for it, and otherwise add a header"
            )
        yield table, frame, times


def _frame(
    table: Table,
    names: list[str],
    times: list[str],
    by: str | None,
    dayfirst: bool | None,
    named: Container[str | None] = (),
) -> pd.DataFrame:
    if dayfirst not in (None, True, False):
        raise InputError(f"the dayfirst option takes True or False, not {dayfirst!r}")
    names, times, groups = ([*map(table.require, part)] for part in (names, times, _as_list(by)))
    used = names + times + groups
    for name in used:
        if used.count(name) > 1:
            raise InputError(f"column {name!r} is named more than once")
    if names:
        data = {
            name: (table.categories if name in named else table.numbers)(name) for name in names
        }
    else:
        data = {name: table.typed(name) for name in table.names if name not in used}
    frame = pd.DataFrame(data | {name: table.groups(name) for name in groups})
    frame.index = table.times(times, dayfirst) if times else pd.RangeIndex(len(frame), name="row")
    return frame


def _y_columns(table: Table) -> list[str]:
    if name := table.find("Y"):
        return [name]
    matches = (re.fullmatch(r"[Yy]_?(\d+)(@\d+)?", name) for name in table.names)
    channels = sorted((int(match[1]), match[0]) for match in matches if match)
    if len(dict(channels)) < len(channels):
        raise CSVLoadError("several Y columns have the same number; name the columns to use")
    return [name for _, name in channels]


def _states(table: Table, name: str, named: bool) -> NDArray[Any]:
    if named and table.typed(name).dtype.kind not in "iuf":
        if (names := table.categories(name)).hasnans:
            raise table.fault(name, names.isna().idxmax(), "names no state")
        return names.to_numpy(dtype=object)
    values = pd.to_numeric(table.typed(name), errors="coerce")
    if not (is_whole := (values.round() == values) & (values.abs() < 2**53)).all():
        problem = "is not an integer state; set the ref option to another column, or to ''"
        raise table.fault(name, is_whole.idxmin(), problem)
    return values.to_numpy(dtype=np.int64, copy=True)
