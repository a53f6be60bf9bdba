"""A user's data with their pandas labels, and per-row results in the same form."""

from __future__ import annotations

import sys
from dataclasses import dataclass
from typing import Any

from latentia.exceptions import InputError
from latentia.pmc.observations import Observations


@dataclass
class Dataset:
    """Observations with the labels that pandas gave them."""

    observations: Observations
    columns: list[str] | None
    indexes: list[Any]  # by sequence; None where it had no index

    @classmethod
    def of(cls, data: Any, d: int | None = None) -> Dataset:
        if isinstance(data, Dataset):
            return data
        pandas = sys.modules.get("pandas")
        kinds = (pandas.Series, pandas.DataFrame) if pandas else ()
        pieces = data if isinstance(data, list | tuple) else [data]
        labelled = pieces and isinstance(pieces[0], kinds)
        headers = (
            [_header(piece) for piece in pieces if isinstance(piece, kinds)] if labelled else []
        )
        if len({tuple(header) for header in headers if header and len(header) > 1}) > 1:
            raise InputError("the sequences do not all have the same columns, in the same order")
        observations = Observations.of(data, d)
        observations.y = (
            observations.y.copy()
        )  # results are lazy, and the caller may reuse its array
        pieces = pieces if observations.many else [data]
        indexes = [piece.index if isinstance(piece, kinds) else None for piece in pieces]
        return cls(observations, headers[0] if headers else None, indexes)

    @property
    def index(self) -> Any:
        """The index of all rows, under the sequence's number if there are several; or None."""
        if any(index is None for index in self.indexes):
            return None
        if not self.observations.many:
            return self.indexes[0]
        pandas: Any = sys.modules["pandas"]
        pieces = dict(enumerate(pandas.Series(0, index) for index in self.indexes))
        return pandas.concat(pieces, names=["sequence"]).index

    def like_input(self, values: Any) -> Any:
        """Values of the data's own shape, with its index and column names."""
        pandas: Any = sys.modules.get("pandas")
        pieces = list(values) if self.observations.many else [values]
        for n, index in enumerate(self.indexes):
            if index is not None and pieces[n].ndim == 1:
                pieces[n] = pandas.Series(pieces[n], index, name=self.columns and self.columns[0])
            elif index is not None:
                pieces[n] = pandas.DataFrame(pieces[n], index, self.columns)
        return pieces if self.observations.many else pieces[0]

    def labelled(self, rows: Any, name: str) -> Any:
        """Per-row values in the form of the input: on its index, and split into its sequences."""
        pieces = self.observations.split(rows) if self.observations.many else [rows]
        pandas: Any = sys.modules.get("pandas")
        for n, (piece, index) in enumerate(zip(pieces, self.indexes, strict=True)):
            if index is not None and piece.ndim == 1:
                pieces[n] = pandas.Series(piece, index, name=name)
            elif index is not None:
                pieces[n] = pandas.DataFrame(piece, index).rename_axis(columns=name)
        return pieces if self.observations.many else pieces[0]


def _header(piece: Any) -> list[str] | None:
    if piece.ndim == 1:
        return None if piece.name is None else [str(piece.name)]
    for name, dtype in piece.dtypes.items():
        if dtype.kind in "mM" or str(dtype) in ("str", "string"):
            raise InputError(f"the column {name!r} is not numeric; leave it out or index by it")
    return [str(name) for name in piece.columns]
