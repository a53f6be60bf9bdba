"""Writing a user's table back, with its holes filled."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from latentia.exceptions import InputError
from latentia.io._sequences import Sequences
from latentia.io._times import written_like


@dataclass(frozen=True)
class Source:
    """A series together with the whole table that it came from."""

    frame: pd.DataFrame  # as from `read_series`
    cells: pd.DataFrame  # every column as text, row for row, with decimal points
    headings: list[str]  # of those columns, as in the file: they may repeat or be empty
    time: list[str]  # the columns that make the index

    def reversed(self) -> "Source":
        """The same table from the bottom up."""
        return replace(self, frame=self.frame[::-1], cells=self.cells[::-1])


def filled_table(
    source: Source,
    sequences: Sequences,
    filled: Any,
    extra: Mapping[str, Mapping[str, Any]] | None = None,
) -> pd.DataFrame:
    """Return the user's table for `write_table`, with inserted rows, and `filled` in the holes.

    `filled` is (N,) or (N, d), for the rows of `sequences.data`; only the holes are read from it.
    `extra={"y": {"lower": values}}` puts a column `y_lower` after `y`, or `y_lower_2` if the user
    has one of that name.
    """
    frame, extra = source.frame, extra or {}
    chosen, group = sequences.channels, frame.columns[-1] if sequences.grouped else None
    values = sequences.in_file_order(filled, inserted=True)
    values = values.reshape(len(values), -1)
    if values.shape[1] != len(chosen):
        raise InputError(f"{values.shape[1]} columns of values were given for {len(chosen)}")
    if unknown := [name for name in extra if name not in source.cells]:
        raise InputError(f"there is no column {unknown[0]!r} to put extra columns after")

    rows, stamps = sequences.layout()
    is_new = sequences.in_file_order(sequences.inserted, inserted=True)
    cells = {name: column.to_numpy(dtype=object)[rows] for name, column in source.cells.items()}
    for name, column in cells.items():
        if name in chosen:
            holes = is_new | frame[name].isna().to_numpy()[rows]
            found = values[holes, chosen.index(name)]
            found = found if found.dtype == object else found.astype(float)
            column[holes] = np.where(pd.isna(found), "", found.astype(str))
        elif name != group:  # an inserted row keeps only its group
            column[is_new] = ""
    if is_new.any():
        texts = written_like(source.cells[source.time], frame.index, stamps[is_new], rows[is_new])
        for name, text in zip(source.time, texts, strict=True):
            cells[name][is_new] = text

    headings, columns = [], []
    for heading, (name, column) in zip(source.headings, cells.items(), strict=True):
        headings.append(heading)
        columns.append(column)
        for ending, more in extra.get(name, {}).items():
            headings.append(_unused(f"{name}_{ending}", [*source.headings, *headings]))
            columns.append(sequences.in_file_order(more, inserted=True))
    return pd.DataFrame(dict(enumerate(columns))).set_axis(headings, axis=1)


def imputed_table(
    source: Source,
    sequences: Sequences,
    laws: Any,
    columns: Sequence[str] | None = None,
    mean: bool = False,
) -> pd.DataFrame:
    """`filled_table` with the medians, or means, of an imputation, and how sure each one is.

    `laws` has three quantiles (lower, median, upper), or is None if there is no hole. `columns`
    names its channels, if their order is not that of `sequences`.
    """
    rows = pd.concat(sequences.data) if sequences.grouped else sequences.data
    names, holes = sequences.channels, rows.isna().to_numpy()
    worded = (rows.dtypes == "category").tolist()
    filled, lower, upper = np.full((3, *rows.shape), np.nan)
    if laws is not None:
        values = laws.quantile_values.reshape(len(laws.index), 3, -1)
        centre = laws.mean.reshape(len(values), -1) if mean else values[:, 1]
        order = [names.index(name) for name in (names if columns is None else columns)]
        cells = np.ix_(laws.index, order)
        lower[cells], filled[cells], upper[cells] = values[:, 0], centre, values[:, 2]
        for channel, probs in laws.category_probs.items():
            if categories := laws.categories[channel]:  # `lower` takes the likeliest's probability
                n, filled = order[channel], filled.astype(object, copy=False)
                filled[laws.index, n] = np.array(categories, dtype=object)[probs.argmax(axis=1)]
                lower[laws.index, n], worded[n] = probs.max(axis=1), True
        lower[~holes] = upper[~holes] = np.nan
    extra = {}
    for n, name in enumerate(names):
        interval = {"lower": lower[:, n], "upper": upper[:, n]}
        extra[name] = {"probability": lower[:, n]} if worded[n] else interval
        extra[name]["filled"] = holes[:, n].astype(int)
    return filled_table(source, sequences, filled, extra)


def _unused(name: str, taken: list[str]) -> str:
    names = (f"{name}_{number}" if number > 1 else name for number in range(1, len(taken) + 2))
    return next(name for name in names if name not in taken)
