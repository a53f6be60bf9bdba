"""From a table to sequences, and from per-row results back to the table."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from latentia._numerics import Indices
from latentia._timescale import scale_of
from latentia.exceptions import InputError
from latentia.io._absent import Audit


def is_newest_first(frame: pd.DataFrame, grouped: bool) -> bool:
    """Whether over nine in ten steps go back in time; within the groups of the last column."""
    known = frame[frame.index.notna()]
    if isinstance(frame.index, pd.RangeIndex) or not (scale := scale_of(known.index)):
        return False
    if scale.dates is None and str(frame.index.name).casefold() != "year":
        return False
    ticks = pd.Series(scale.ticks)
    steps = (ticks.groupby(known.iloc[:, -1].to_numpy()) if grouped else ticks).diff()
    return bool((steps < 0).sum() > 9 * (steps > 0).sum())


class Sequences:
    """The series in a frame from `read_series`. If it is `grouped`, its last column labels them.

    `data` is a frame, or a list of one per group. With `regular`, it has a row of NaN for each row
    that is absent from a regular time index, and `notes` reports on the stamps. `inserted` marks
    those rows, for the sequences end to end. The `beside` columns after the data are kept apart, in
    `sides`, which has the form of `data`.
    """

    def __init__(
        self, frame: pd.DataFrame, grouped: bool, regular: bool = False, beside: int = 0
    ) -> None:
        self.frame, self.grouped = frame, grouped
        self.channels = list(frame.columns[: frame.shape[1] - grouped - beside])
        self.notes: list[str] = []
        # The user's rows, then the inserted ones; and for each, the user's row that it follows.
        self._rows, self._anchors = frame, np.arange(len(frame))
        codes = pd.factorize(frame.iloc[:, -1])[0] if grouped else np.zeros(len(frame), np.int64)
        if regular and not isinstance(frame.index, pd.RangeIndex):
            self._add_absent(codes)
        codes = codes[self._anchors]
        order = np.lexsort((self._anchors, codes))
        self.inserted = order >= len(frame)
        self._places = np.argsort(order, kind="stable")
        rows = self._rows.iloc[order] if grouped or self._rows is not frame else frame
        d, ends = len(self.channels), np.cumsum(np.bincount(codes))

        def split(part: pd.DataFrame) -> Any:
            limits = zip([0, *ends[:-1]], ends, strict=True)
            return [part.iloc[a:b] for a, b in limits] if grouped else part

        self.data = split(rows.iloc[:, :d] if d < rows.shape[1] else rows)
        self.sides = split(rows.iloc[:, d : d + beside]) if beside else None

    def _add_absent(self, codes: Indices) -> None:
        frame, order = self.frame, np.argsort(codes, kind="stable")

        def describe(place: int) -> str:
            row = order[place]
            where = f"row {row}" + (f", group {frame.iloc[row, -1]}" if self.grouped else "")
            stamp = frame.index[row]
            return where if pd.isna(stamp) else f"{str(stamp).removesuffix(' 00:00:00')} ({where})"

        audit = Audit(frame.index[order], np.cumsum(np.bincount(codes)), describe)
        self.notes = audit.notes
        if len(audit.before):
            self._anchors = np.append(self._anchors, order[audit.before])
            self._rows = frame.reset_index(drop=True).reindex(range(len(self._anchors)))
            self._rows.index = frame.index.append(audit.stamps)
            if self.grouped:
                self._rows[frame.columns[-1]] = frame.iloc[:, -1].array[self._anchors]

    def layout(self) -> tuple[Indices, pd.Index]:
        """For the table with its inserted rows: the user's row at or before each, and the stamps.

        An inserted row follows its neighbour in its group, or goes by time if the file does.
        """
        shown = self._shown(inserted=True)
        return self._anchors[shown], self._rows.index[shown]

    def _shown(self, inserted: bool) -> Any:
        if not inserted or self._rows is self.frame:
            return slice(len(self.frame))
        index = self.frame.index
        by_time = index.dtype.kind in "Miuf" and index.is_monotonic_increasing
        return (self._rows.index if by_time else self._anchors).argsort(kind="stable")

    def in_file_order(self, values: Any, inserted: bool = False) -> Any:
        """Values for the rows of `data`, given by sequence or end to end, for the user's rows.

        With `inserted`, the inserted rows are among them.
        """
        by_sequence = isinstance(values, list) and len(values) and np.ndim(values[0])
        values = np.concatenate(values) if by_sequence else np.asarray(values)
        if len(values) != len(self._places):
            raise InputError(f"{len(values)} values were given for {len(self._places)} rows")
        return values[self._places[self._shown(inserted)]]

    def table_with(self, columns: Mapping[str, Any], inserted: bool = False) -> pd.DataFrame:
        """The frame with more columns, whose values are given as for `in_file_order`.

        A column of the user's that has one of their names is kept, with `_input` added to its own.
        """
        added = {name: self.in_file_order(values, inserted) for name, values in columns.items()}
        taken = {*added, *self.frame.columns, *self.frame.index.names}

        def kept(name: str) -> str:
            while name in taken:
                name += "_input"
            return name

        table = self._rows.iloc[self._shown(inserted)] if inserted else self.frame
        table = table.rename(columns={n: kept(n) for n in added if n in table})
        if table.index.name in {*added, *table.columns}:
            table = table.rename_axis(kept(str(table.index.name)))
        return table.assign(**added)
