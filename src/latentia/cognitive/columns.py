"""What a model reads on each trial, and the checks that those values face."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from latentia._numerics import Array, Mask
from latentia.exceptions import InputError

Place = Callable[[int], str]  # names a row, for a message


def _key(value: Any) -> Any:
    """A number, or text without case and outer spaces; None for an empty cell."""
    try:
        number = float(value)
    except (TypeError, ValueError):
        return None if pd.isna(value) else str(value).strip().casefold() or None
    return None if np.isnan(number) else number


@dataclass(frozen=True)
class Column:
    """Numbers in [`low`, `high`], or one of `n_codes` options, counted from 0.

    A trial on which a `response` is empty, or is among `missed`, was missed. `labels` lists other
    ways to write the options. A column with a `default` may be left out.
    """

    n_codes: int = 0
    labels: tuple[Sequence[Any], ...] = ()
    response: bool = False
    shape: tuple[int, ...] = ()
    low: float = -np.inf
    high: float = np.inf
    default: Any = None
    missed: tuple[Any, ...] = ()
    per_block: bool = False  # as an array, it may have one value for each block

    @property
    def dtype(self) -> tuple[str, tuple[int, ...]]:
        return "i8" if self.n_codes else "f8", self.shape

    def read(
        self, values: Array, codes: Sequence[Any] | None = None, missed: Sequence[Any] = ()
    ) -> tuple[Array, Mask]:
        """The values as numbers, with NaN for the unusable; and which cells are empty."""
        gaps = [_key(code) for code in (*self.missed, *(missed if self.response else ()))]
        gaps = [gap for gap in gaps if gap not in map(_key, codes or ())]
        if values.dtype.kind in "fiub" and codes is None:
            numbers = values.astype(float)
            empty = np.isnan(numbers)
            for gap in gaps:
                empty |= numbers == gap
            return np.where(self._allows(numbers), numbers, np.nan), empty
        spellings = [range(self.n_codes), *self.labels] if codes is None else [codes]
        known: dict[Any, float] = {
            _key(label): n for labels in spellings for n, label in enumerate(labels)
        }
        positions, distinct = pd.factorize(values.ravel())
        keys = [*map(_key, distinct), None]
        if not self.n_codes:
            known = {key: key for key in keys if isinstance(key, float) and self._allows(key)}
        numbers = np.array([known.get(key, np.nan) for key in keys], dtype=float)
        empty = np.array([key is None or key in gaps for key in keys])
        return numbers[positions].reshape(values.shape), empty[positions].reshape(values.shape)

    def _allows(self, numbers: Any) -> Any:
        if self.n_codes:
            return (numbers >= 0) & (numbers < self.n_codes) & (numbers == np.floor(numbers))
        return np.isfinite(numbers) & (numbers >= self.low) & (numbers <= self.high)

    def expectation(self, codes: Sequence[Any] | None) -> str:
        if self.n_codes:
            spellings = [range(self.n_codes), *self.labels] if codes is None else [codes]
            listed = " or ".join("/".join(map(str, labels)) for labels in spellings)
            advice = " and mark missed trials as such" * self.response
            return f"one of {listed}; give the codes{advice}"
        if self.high < np.inf:
            return f"a number from {self.low:g} to {self.high:g}"
        return "a finite number" + f" of at least {self.low:g}" * bool(self.low > -np.inf)


def encode(
    columns: dict[str, Column],
    values: dict[str, Array],
    place: Place,
    codes: dict[str, Sequence[Any]] | None = None,
    missed: Sequence[Any] = (),
) -> tuple[Array, Mask]:
    """A record for each row, and which rows were answered. Only those rows are checked."""
    codes, n = codes or {}, len(next(iter(values.values())))
    read = {name: columns[name].read(values[name], codes.get(name), missed) for name in values}
    gaps = [read[name][1] for name in read if columns[name].response]
    answered = ~np.any([np.zeros(n, bool), *gaps], axis=0)
    records = np.zeros(n, [(name, *column.dtype) for name, column in columns.items()])
    for name, column in columns.items():
        if name not in read:
            records[name] = column.default
            continue
        numbers, empty = read[name]
        bad = np.isnan(numbers) & (
            ~empty if column.response else answered.reshape(-1, *[1] * len(column.shape))
        )
        if bad.any():
            at = tuple(np.argwhere(bad)[0])
            value = np.asarray(values[name][at]).item()
            problem = "empty on a trial that was answered"
            if not empty[at]:
                problem = f"{value!r}, but must be {column.expectation(codes.get(name))}"
            raise InputError(f"{place(int(at[0]))}: {name} is {problem}")
        records[name] = np.where(np.isnan(numbers), 0, numbers)
    return records, answered
