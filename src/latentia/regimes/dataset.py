"""A user's data with their pandas labels, and per-row results in the same form."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from latentia.exceptions import InputError
from latentia.margins.categorical import MAX_CATEGORIES
from latentia.pmc.model import PMCModel
from latentia.pmc.observations import Observations, holds_sequences
from latentia.pmc.observing import columns_of, encoded, indexes_of, names_in, observe, typed


def _is_number(text: str) -> bool:
    try:
        float(text.replace(",", "."))
    except ValueError:
        return False
    return True


def categories_of(column: Any) -> list[str]:
    """The names in a pandas Categorical, or in a column of words that repeat; else none."""
    declared = (kind := str(getattr(column, "dtype", ""))) == "category"
    if not declared and (kind == "boolean" or np.asarray(column).dtype.kind not in "OUST"):
        return []
    names, codes = names_in(column)
    words = np.isin(
        codes, [n for n, name in enumerate(names[:MAX_CATEGORIES]) if not _is_number(name)]
    )
    repeated = len(names) <= min(MAX_CATEGORIES, max(2, len(codes) / 3))
    return names if declared or (repeated and 2 * words.sum() > np.sum(codes >= 0)) else []


def _categories(data: Any) -> list[list[str]]:
    """By channel, over all sequences; or nothing if the data are plainly numbers."""
    pieces = data if holds_sequences(data, None) else [data]
    try:
        arrays = [np.asarray(piece) for piece in pieces]
    except ValueError:  # ragged rows, which `Observations` reports
        return []
    declared = any(
        "categor" in str(getattr(piece, "dtypes", getattr(piece, "dtype", ""))) for piece in pieces
    )
    if not (declared or any(a.dtype.kind in "OUST" for a in arrays)) or not all(
        a.ndim and a.size for a in arrays
    ):
        return []
    import pandas as pd

    channels = zip(*(columns_of(piece).values() for piece in pieces), strict=False)
    return [categories_of(pd.concat(map(pd.Series, parts))) for parts in channels]


@dataclass
class Dataset:
    """Observations with the labels that pandas gave them."""

    observations: Observations
    columns: list[str] | None
    indexes: list[Any]  # by sequence; None where it had no index
    categories: Sequence[Sequence[str]]  # by channel, the names that its codes stand for

    @classmethod
    def of(cls, data: Any, model: PMCModel | None = None, **sides: Any) -> Dataset:
        """As `model` reads them, with the `sides` that `observe` takes; or for a model to come."""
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
        categories = model.categories if model else _categories(data)
        found = (
            observe(model, data, **sides) if model else Observations.of(encoded(data, categories))
        )
        # Results are lazy, and the caller may reuse its array.
        observations = found.with_values(found.y.copy())
        indexes = indexes_of(data, observations)
        return cls(
            observations, headers[0] if headers else None, indexes, categories or [()] * found.d
        )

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

    @property
    def step(self) -> float:
        """The usual seconds between rows, or 0 if no dates show it."""
        index = self.indexes[self.observations.lengths.argmax()]
        if index is None or index.dtype.kind != "M" or len(index := index[:1000].dropna()) < 10:
            return 0.0
        return abs((index[1:] - index[:-1]).median().total_seconds())

    def decoded(self, values: Any) -> Any:
        """With names in place of the codes of categories."""
        cells = values.astype(object).reshape(len(values), -1) if any(self.categories) else values
        for c, names in enumerate(self.categories):
            if names:
                cells[:, c] = typed(names).astype(object)[cells[:, c].astype(int)]
        return cells.reshape(values.shape)

    def like_input(self, values: Any) -> Any:
        """Values of the data's own shape, with its index and column names."""
        pandas: Any = sys.modules.get("pandas")
        pieces = list(map(self.decoded, values if self.observations.many else [values]))
        for n, index in enumerate(self.indexes):
            if index is not None and pieces[n].ndim == 1:
                pieces[n] = pandas.Series(
                    pieces[n], index, name=self.columns and self.columns[0]
                ).infer_objects()
            elif index is not None:
                pieces[n] = pandas.DataFrame(pieces[n], index, self.columns).infer_objects()
        return pieces if self.observations.many else pieces[0]

    def labelled(self, rows: Any, name: str, columns: Any = None) -> Any:
        """Per-row values in the form of the input: on its index, and split into its sequences."""
        pieces = self.observations.split(rows) if self.observations.many else [rows]
        pandas: Any = sys.modules.get("pandas")
        for n, (piece, index) in enumerate(zip(pieces, self.indexes, strict=True)):
            if index is not None and piece.ndim == 1:
                pieces[n] = pandas.Series(piece, index, name=name)
            elif index is not None:
                pieces[n] = pandas.DataFrame(piece, index, columns).rename_axis(columns=name)
        return pieces if self.observations.many else pieces[0]


def _header(piece: Any) -> list[str] | None:
    if piece.ndim == 1:
        return None if piece.name is None else [str(piece.name)]
    for name, dtype in piece.dtypes.items():
        if dtype.kind in "mM":
            raise InputError(f"the column {name!r} is not numeric; leave it out or index by it")
    return [str(name) for name in piece.columns]


def default_names(d: int) -> list[str]:
    return [f"y{n}" for n in range(d)] if d > 1 else ["y"]


def by_name(piece: Any, columns: list[str]) -> Any:
    """A DataFrame's columns in the order in which they were fitted."""
    present = {str(name): name for name in getattr(piece, "columns", ())}
    if set(columns) <= present.keys():
        return piece[[present[name] for name in columns]]
    if len(present) > 1 and columns != default_names(len(columns)):
        raise InputError(f"the model was fitted to the columns {columns}, not {list(present)}")
    return piece
