"""What all patterns share: the sizes of a request, and the result."""

import math
from typing import Any

import numpy as np

from latentia._numerics import Array, Indices, Mask
from latentia._validation import numbers
from latentia.exceptions import InputError
from latentia.missing._inputs import real, series

Masked = tuple[Array, Mask]

_SLACK = 1e-9  # 100 × 0.29 is just under 29


def mask_from_nan(Y: Any) -> Mask:
    """True for each entry of `Y` that is NaN."""
    return np.isnan(numbers("Y", Y))


def without(values: Array, removed: Mask) -> Masked:
    """A copy with NaN where `removed`, (N, 1) or (N, d), says; and where that was news."""
    mask = (removed & ~np.isnan(values).reshape(len(values), -1)).reshape(values.shape)
    return np.where(mask, np.nan, values), mask


class Canvas:
    """Series in columns, of which the first `n_chosen` are to lose `width` rows from `start` on."""

    def __init__(self, Y: Any, rate_series: float, offset: float, rate_dataset: float = 1) -> None:
        self._values = series(Y)
        self.columns = self._values.reshape(len(self._values), -1)
        self.n_rows, self.n_series = self.columns.shape
        self.removed = np.zeros(self.columns.shape, bool)
        share = real("rate_dataset", rate_dataset, 1)
        self.n_chosen = max(math.ceil(self.n_series * share - _SLACK), 1)
        self.width = self.rows_in(real("rate_series", rate_series, 1))
        offset = real("offset", offset, zero=True)
        if offset >= 1 and offset % 1:
            raise InputError(f"an offset from 1 up counts rows, and must be whole; not {offset}")
        self.start = math.ceil(self.n_rows * offset - _SLACK) if offset < 1 else int(offset)
        if self.width < 1:
            raise InputError(f"rate_series={rate_series} removes none of {self.n_rows} rows")
        if self.start + self.width > self.n_rows:
            raise InputError(
                f"{self.width} rows to remove and {self.start} protected ones exceed the "
                f"{self.n_rows} of Y; lower rate_series or offset"
            )

    def rows_in(self, share: float) -> int:
        return math.floor(self.n_rows * share + _SLACK)

    def observed(self, column: int, needed: int) -> Indices:
        """The unprotected rows at which a series has values."""
        rows = self.start + np.flatnonzero(~np.isnan(self.columns[self.start :, column]))
        if len(rows) < needed:
            raise InputError(
                f"series {column} has {len(rows)} values after the offset, and cannot lose {needed}"
            )
        return rows

    def result(self) -> Masked:
        return without(self._values, self.removed)
