"""From a table to sequences, and from per-row results back to the table."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd


class Sequences:
    """The series in a frame from `read_series`. If it is `grouped`, its last column labels them."""

    def __init__(self, frame: pd.DataFrame, grouped: bool) -> None:
        self.frame = frame
        self.data: Any = frame
        self._places: Any = slice(None)
        if grouped:
            codes = pd.factorize(frame.iloc[:, -1])[0]
            order = np.argsort(codes, kind="stable")
            values, ends = frame.iloc[order, :-1], np.cumsum(np.bincount(codes))
            self.data = [values.iloc[a:b] for a, b in zip([0, *ends[:-1]], ends, strict=True)]
            self._places = np.argsort(order)

    def in_file_order(self, values: Any) -> Any:
        """Per-row values, given by sequence or end to end."""
        return (np.concatenate(values) if isinstance(values, list) else values)[self._places]

    def table_with(self, columns: Mapping[str, Any]) -> pd.DataFrame:
        """The frame with more columns, whose values are given for the sequences end to end.

        A column of the user's that has one of their names is kept, with `_input` added to its own.
        """
        added = {name: self.in_file_order(values) for name, values in columns.items()}
        taken = {*added, *self.frame.columns, *self.frame.index.names}

        def kept(name: str) -> str:
            while name in taken:
                name += "_input"
            return name

        table = self.frame.rename(columns={n: kept(n) for n in added if n in self.frame})
        if table.index.name in {*added, *table.columns}:
            table = table.rename_axis(kept(str(table.index.name)))
        return table.assign(**added)
