"""Users' data in one form: rows end to end, with NaN for what is missing."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from latentia._numerics import Array, Indices, Mask
from latentia.exceptions import InputError

# No fitted scale falls below this share of the data's spread.
_SCALE_FLOOR = 1e-6
LARGEST = 1e150  # squares must not overflow


def as_floats(values: Any) -> Array:
    """NaN, None, `pandas.NA` and masked entries all become NaN."""
    if isinstance(values, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(values), np.nan, as_floats(values.filled(0)))
    try:
        array = np.asarray(values)
    except ValueError:
        raise InputError("the data's rows do not all have the same length") from None
    if array.dtype.kind in "fiub":
        return array.astype(float, copy=False)
    if array.dtype.kind not in "OUST":
        raise InputError(f"the data must be real numbers, not {array.dtype}")
    floats, pandas = np.full(array.shape, np.nan), sys.modules.get("pandas")
    for index, cell in np.ndenumerate(array):
        if not (cell is None or cell is np.ma.masked or (pandas and cell is pandas.NA)):
            try:
                floats[index] = float(cell)
            except (TypeError, ValueError):
                row = f"row {index[0]} (counting from 0)" if index else "the data"
                raise InputError(f"{row} holds {str(cell)!r:.40}, which is not a number") from None
    return floats


def _is_sequence(item: Any) -> bool:
    return isinstance(item, list | tuple) or getattr(item, "ndim", 0) > 0


def holds_sequences(data: Any, d: int | None) -> bool:
    """Whether `data` is a list of sequences, as opposed to one sequence."""
    if not (isinstance(data, list | tuple) and data and _is_sequence(data[0])):
        return False
    first = data[0]
    if len(first) and _is_sequence(first[0]) if isinstance(first, list | tuple) else first.ndim > 1:
        return True
    if d is not None and d > 1:
        return False
    plain = all(isinstance(item, list | tuple) and len(item) == len(first) for item in data)
    if plain and len(data) > len(first) and (d is None or len(first) == 1):
        raise InputError(
            f"{len(data)} lists of {len(first)} values could be rows or sequences: "
            "pass one array for rows, or a list of arrays for sequences"
        )
    return True


class Gaps(NamedTuple):
    """The runs of missing rows."""

    rows: Indices  # all of them
    offsets: Indices  # where each run begins in `rows`, and their number at the end
    firsts: Indices
    lengths: Indices
    leading: Mask  # whether it begins its sequence
    trailing: Mask  # whether it ends its sequence
    closings: Indices  # the observed row after it; its own last row if it is trailing


@dataclass(frozen=True)
class Opening:
    """The filter at a row, from which a later piece of the same sequence goes on."""

    log_probs: Array
    masses: Array | None = None  # on a grid's nodes, if the row is missing
    means: Array | None = None  # by state, of the normal scores of joined channels
    covs: Array | None = None


class Observations:
    """One or several sequences. `y` is (N,) for one channel and (N, d) for more."""

    x: Any = None  # the (N, C) design matrix, if the model has one
    clock: Any = None  # with it, each row's time for the seasons
    labels: Any = None  # each row's known state, or −1
    opening: Opening | None = None  # if row 0 was filtered already
    closing: Array | None = None  # if more rows follow, the last state's law given them all
    last_plan: Any = None  # the latest grid across the gaps; to check one costs two more passes
    offset = 0  # the number of row 0, in a longer series

    def __init__(self, y: Array, lengths: Sequence[int] | Indices, many: bool = False) -> None:
        self.y, self.lengths, self.many = y, np.asarray(lengths), many
        self.d = 1 if y.ndim == 1 else y.shape[1]
        self.first_rows = np.cumsum(self.lengths) - self.lengths
        self.starts: Mask = np.zeros(len(y), dtype=bool)
        self.starts[self.first_rows] = True
        self.missing: Any = np.isnan(y if y.ndim == 1 else y[:, 0])
        if y.ndim > 1:
            self.missing[self.missing] = np.isnan(y[self.missing]).all(axis=1)
        self.n_missing = int(np.count_nonzero(self.missing))
        self.n_observed = len(y) - self.n_missing
        # What a missingness mechanism sees, on the rows `known`, when values are hidden or filled.
        self.mask, self.known = self.missing, len(y)
        self._steps: dict[tuple[int, int], Any] = {}

    @classmethod
    def of(cls, data: Any, d: int | None = None) -> Observations:
        """Check and convert what a user passed; `d` is the number of channels expected."""
        if isinstance(data, Observations):
            return data
        many = holds_sequences(data, d)
        pieces = [as_floats(piece) for piece in (data if many else [data])]
        pieces = [piece[:, 0] if piece.shape[1:] == (1,) else piece for piece in pieces]
        for number, piece in enumerate(pieces):
            which = f"sequence {number}" if many else "the data"
            if piece.ndim not in (1, 2) or not piece.size:
                raise InputError(f"{which} must have shape (N,) or (N, d), not {piece.shape}")
            channels = 1 if piece.ndim == 1 else piece.shape[1]
            d = d or channels
            if channels != d:
                raise InputError(f"expected {d} channel(s), but {which} has {channels}")
        y = np.concatenate(pieces) if many else pieces[0]
        observations = cls(y, [len(piece) for piece in pieces], many)
        if max(np.fmax.reduce(y, axis=None), -np.fmin.reduce(y, axis=None)) > LARGEST:
            place = tuple(np.argwhere(np.abs(y) > LARGEST)[0])
            raise InputError(
                f"{observations.locate(place[0])} holds {y[place]:g}; "
                f"values must lie within ±{LARGEST:g}, and NaN marks a missing one"
            )
        return observations

    def __len__(self) -> int:
        return len(self.y)

    def locate(self, row: int) -> str:
        """A row's place, in words."""
        number = int(np.searchsorted(self.first_rows, row, side="right")) - 1
        sequence = f" of sequence {number}" if self.many else ""
        return f"row {self.offset + row - self.first_rows[number]}{sequence} (counting from 0)"

    def split(self, rows: Any) -> Any:
        """Per-row results in the shape of the input: one array, or one for each sequence."""
        return np.split(rows, self.first_rows[1:]) if self.many else rows

    def with_values(self, y: Array) -> Observations:
        """Other values in the same rows, some perhaps hidden or filled in, under the same mask."""
        other = self.taken(slice(None), self.lengths, y)
        other.mask, other.known = self.mask, self.known
        return other

    def taken(self, rows: Any, lengths: Any, y: Array | None = None) -> Observations:
        """These rows, cut into sequences, with their covariates and labels; perhaps new values."""
        other = Observations(
            self.y[rows] if y is None else y, lengths, self.many or len(lengths) > 1
        )
        for name in ("x", "clock", "labels"):
            if (values := getattr(self, name)) is not None:
                setattr(other, name, values[rows])
        return other

    def excerpted(self, rows: Indices) -> Observations:
        """These increasing rows. A new sequence begins wherever some were left out."""
        cuts = np.flatnonzero(self.starts[rows] | (np.diff(rows, prepend=-2) > 1))
        part = self.taken(rows, np.diff(cuts, append=len(rows)))
        part.floor, part.sd = self.floor, self.sd
        return part

    def x_at(self, rows: Any) -> Array | None:
        return None if self.x is None else self.x[rows]

    def log_evidence(self, mechanism: Any) -> Array:
        """(K, N) logs of the mask's probability in each state."""
        logs = mechanism.log_evidence(self.mask, self.starts).T
        logs[:, self.known :] = 0
        return logs

    def mask_counts(self, probs: Array) -> Array:
        """(3, 2, K) expected rows: after an observed row, after a missing one, and first in their
        sequence; observed or missing; by state."""
        cases = 2 * np.where(self.starts, 2, np.roll(self.mask, 1)) + self.mask
        return np.transpose([np.bincount(cases, weights, 6) for weights in probs]).reshape(3, 2, -1)

    @cached_property
    def filled(self) -> Array:
        """`y` with some ordinary value in the missing rows of one channel, to be computed with."""
        if not self.n_missing or self.d > 1:
            return self.y
        some = self.y[self.observed][:: 1 + self.n_observed // 100]
        return np.where(self.missing, np.sort(some)[len(some) // 2] if len(some) else 1.0, self.y)

    @cached_property
    def gaps(self) -> Gaps:
        rows = np.flatnonzero(self.missing)
        offsets = np.flatnonzero(self.starts[rows] | (np.diff(rows, prepend=-2) > 1))
        firsts, offsets = rows[offsets], np.append(offsets, len(rows))
        ends = firsts + np.diff(offsets)
        trailing = np.append(self.starts, True)[ends]
        return Gaps(
            rows, offsets, firsts, ends - firsts, self.starts[firsts], trailing, ends - trailing
        )

    @cached_property
    def incomplete(self) -> Indices:
        """The rows with any cell missing."""
        rows = np.flatnonzero(np.isnan(self.y)) // self.d
        return rows[np.diff(rows, prepend=-1) > 0]

    @cached_property
    def intact(self) -> Mask:
        """The rows that are observed and follow an observed row of their sequence."""
        return ~(self.starts | self.missing | np.roll(self.missing, 1))

    @cached_property
    def observed(self) -> Any:
        """An index of the rows that are not missing."""
        return np.flatnonzero(~self.missing) if self.n_missing else slice(None)

    @cached_property
    def sd(self) -> Any:
        """By channel."""
        return (np.nanstd if len(self.incomplete) else np.std)(np.asfortranarray(self.y), axis=0)

    @cached_property
    def floor(self) -> Any:
        """The least scale that a fit may give a margin. A wild value does not raise it."""
        thinned = self.y[self.observed][:: 1 + self.n_observed // 10_000].reshape(-1, self.d)
        spreads = []
        for channel, sd in zip(thinned.T, np.atleast_1d(self.sd), strict=True):
            values = channel[~np.isnan(channel)]
            quartiles = float(np.ptp(np.quantile(values, [0.25, 0.75]))) if len(values) else 0.0
            # A replicate of rare events may be constant.
            spreads.append(min(sd, quartiles or sd) or float(np.abs(values).max(initial=0)) or 1.0)
        return _SCALE_FLOOR * (np.array(spreads) if self.d > 1 else spreads[0])

    @cached_property
    def distinct(self) -> list[tuple[Array, Indices]]:
        """By channel, the distinct values (NaN last) and each row's index among them."""
        channels = self.y.reshape(len(self), -1).T
        return [np.unique(channel, return_inverse=True) for channel in channels]

    def distinct_steps(self, rows: slice) -> tuple[Indices, Indices]:
        """Among the steps into `rows`, one for each pair of values; and each one's place there."""
        if (key := (rows.start, rows.stop)) not in self._steps:
            values, codes = self.distinct[0]
            before = codes[np.maximum(np.arange(rows.start, rows.stop) - 1, 0)]
            steps = before * len(values) + codes[rows]
            self._steps[key] = np.unique(steps, return_index=True, return_inverse=True)[1:]
        return self._steps[key]

    def most_states(self, enough: int) -> int:
        """How many continuous states the distinct rows can support, counted up to `enough`."""
        for rows in (self.y[self.observed][: 20 * enough + 100], self.y[self.observed]):
            if (count := len(np.unique(np.nan_to_num(rows), axis=0))) > enough:
                break
        return min(count - 1, enough)

    def require_support(self, k: int) -> None:
        if (most := self.most_states(k)) < k:
            raise InputError(f"{most + 1} distinct values cannot support {k} continuous states")

    def require_variation(self, names: Sequence[str] | None = None, stuck_ok: bool = False) -> None:
        """Refuse data from which no continuous law can be estimated; or just an empty channel."""
        y = np.asfortranarray(self.y)  # NumPy is slow down the columns of a narrow C array
        low, high = np.fmin.reduce(y, axis=0), np.fmax.reduce(y, axis=0)
        for n, (least, most) in enumerate(zip(*np.atleast_1d(low, high), strict=True)):
            what = repr(names[n]) if names else f"channel {n}" if self.d > 1 else "the series"
            if np.isnan(least):
                raise InputError(f"every value of {what} is missing")
            if stuck_ok:
                continue
            if most == least:
                raise InputError(f"every value of {what} is {least:g}: there is nothing to fit")
            if most - least < 1 / LARGEST:
                raise InputError(f"the values of {what} span under {1 / LARGEST:g}; rescale them")
