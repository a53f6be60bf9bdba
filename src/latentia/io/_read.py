"""The public readers."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from latentia._files import PathLike
from latentia.exceptions import CSVLoadError, InputError
from latentia.io._choose import only_data_column
from latentia.io._layout import WHITESPACE
from latentia.io._source import Source
from latentia.io._table import Missing, Table
from latentia.io._text import read_text

Names = str | Iterable[str] | None

_SEPARATOR_NAMES = {"tab": "\t", r"\t": "\t", "space": WHITESPACE, "whitespace": WHITESPACE}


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
) -> pd.DataFrame:
    """Read a delimited text file, or standard input for "-", with its rows in file order.

    Returns the named `columns` as floats, or else every column as numbers or text. `time` names
    the column or columns that make the index, and `by` a column of labels, returned last.
    `missing` adds codes for a gap. `sep`, `decimal` and `dayfirst` are found from the file
    unless given. A table that is faulty or ambiguous raises `CSVLoadError`.
    """
    names, times = _as_list(columns), _as_list(time)
    with _open(source, names, times, _as_list(by), missing, sep, decimal, encoding) as table:
        return _frame(table, names, times, by, dayfirst)


def read_series(
    source: PathLike,
    columns: Names = None,
    *,
    time: Names = None,
    by: str | None = None,
    dayfirst: bool | None = None,
    **options: Any,
) -> pd.DataFrame:
    """Like `read_table`, but without `columns` take the only plausible data column."""
    names, times = _as_list(columns), _as_list(time)
    with _open(source, names, times, _as_list(by), **options) as table:
        return _series(table, names, times, by, dayfirst)


def read_source(
    source: PathLike,
    columns: Names = None,
    *,
    time: Names = None,
    by: str | None = None,
    dayfirst: bool | None = None,
    **options: Any,
) -> Source:
    """Like `read_series`, whose result is the `frame`, but keep every cell for `filled_table`."""
    names, times = _as_list(columns), _as_list(time)
    with _open(source, names, times, _as_list(by), **options) as table:
        frame = _series(table, names, times, by, dayfirst)
        data = [name for name in frame if name not in table.labels]
        verbatim = table.labels[1:] if times and frame.index.dtype.kind in "iuf" else table.labels
        cells = table.as_written(data, verbatim)
        return Source(frame, cells, table.headings(), table.labels[: len(times)])


def read_observations(
    source: PathLike,
    ref: str | None = "X",
    *,
    columns: Names = None,
    preferred: Names = None,
    **options: Any,
) -> tuple[NDArray[np.float64], NDArray[np.int64] | None]:
    """Read observations, (N,) or (N, d), and the reference states in column `ref` if it exists.

    The observations are `columns`, else `preferred` if the file has them, else `Y`, else
    `Y0, Y1, …` in order of their numbers, else the only plausible column. The options are
    `missing`, `sep`, `decimal` and `encoding`.
    """
    names = _as_list(columns)
    with _open(source, names or _as_list(preferred) or ["Y"], [], [], **options) as table:
        if not names and all(map(table.find, _as_list(preferred))):
            names = _as_list(preferred)
        reference = table.find(ref) if ref else None
        names = names or _y_columns(table) or [only_data_column(table, _as_list(reference))]
        frame = _frame(table, names, [], None, None)
        observations = (frame.iloc[:, 0] if len(names) == 1 else frame).to_numpy()
        states = None if reference is None or reference in frame else _states(table, reference)
        return np.array(observations, order="C"), states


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
) -> Iterator[Table]:
    """Check the options and yield the table. Errors from the block gain the source's name."""
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"a table is given by its path, not as {type(source).__name__}")
    if sep is not None:
        sep = _SEPARATOR_NAMES.get(sep, sep)
        if len(sep) != 1 or not sep.isascii() or sep.isalnum() or sep in '"\r\n\0':
            raise InputError(f"the sep option takes one symbol, 'tab' or 'space', not {sep!r}")
    if decimal not in (None, ".", ","):
        raise InputError(f"the decimal option takes '.' or ',', not {decimal!r}")
    try:
        yield Table(read_text(source, encoding), wanted, times, by, missing, sep, decimal)
    except CSVLoadError as error:
        error.args = (f"{'standard input' if source == '-' else source}: {error}",)
        raise


def _series(
    table: Table, names: list[str], times: list[str], by: str | None, dayfirst: bool | None
) -> pd.DataFrame:
    names = names or [only_data_column(table, table.labels, table.labels[-1] if by else None)]
    return _frame(table, names, times, by, dayfirst)


def _frame(
    table: Table, names: list[str], times: list[str], by: str | None, dayfirst: bool | None
) -> pd.DataFrame:
    if dayfirst not in (None, True, False):
        raise InputError(f"the dayfirst option takes True or False, not {dayfirst!r}")
    names, times, groups = ([*map(table.require, part)] for part in (names, times, _as_list(by)))
    used = names + times + groups
    for name in used:
        if used.count(name) > 1:
            raise InputError(f"column {name!r} is named more than once")
    if names:
        data = {name: table.numbers(name) for name in names}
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


def _states(table: Table, name: str) -> NDArray[np.int64]:
    values = pd.to_numeric(table.typed(name), errors="coerce")
    if not (is_whole := (values.round() == values) & (values.abs() < 2**53)).all():
        problem = "is not an integer state; set the ref option to another column, or to ''"
        raise table.fault(name, is_whole.idxmin(), problem)
    return values.to_numpy(dtype=np.int64, copy=True)
