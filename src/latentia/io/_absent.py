"""Checking stamps: which rows of a regular series are absent, and what else is amiss."""

from collections import Counter
from collections.abc import Callable

import numpy as np
import pandas as pd

from latentia._numerics import Indices
from latentia._timescale import scale_of
from latentia.exceptions import InputError
from latentia.io._cadence import Cadence, cadence_of

_MOST_PER_ROW = 10  # inserted rows for each of the user's
_ALWAYS_ALLOWED = 1000

_NOTES = {
    "absent": "Inserted {count} absent row{s} as missing values, {first}after {place}.",
    "holiday": "Took {count} break{s} of one or two working days for holidays, not gaps, "
    "{first}after {place}.",
    "closed": "Took the hours or weekdays that never have rows for closed, not for gaps, "
    "in {count} series, {first}starting at {place}.",
    "repeated": "Kept {count} row{s} with the stamp of an earlier row, {first}at {place}.",
    "disordered": "Kept {count} row{s} out of time order, {first}at {place}.",
    "backward": "Time runs backwards in {count} series, {first}starting at {place}; "
    "rows stay in file order.",
    "irregular": "The steps are irregular in {count} series, {first}starting at {place}; "
    "no rows were inserted there, and each row counts as one step.",
    "unstamped": "Kept {count} row{s} without a stamp, {first}at {place}.",
}


class Audit:
    """The stamps of sequences that lie end to end, split at `ends`.

    `before` gives the row that precedes each absent row, and `stamps` its label. `describe` names
    a row in `notes` and in errors.
    """

    def __init__(self, index: pd.Index, ends: Indices, describe: Callable[[int], str]) -> None:
        self._describe = describe
        self._counts: Counter[str] = Counter()
        self._places: dict[str, str] = {}
        self.before, self.stamps = np.zeros(0, np.int64), index[:0]
        known = np.flatnonzero(index.notna())
        if (scale := scale_of(index[known])) is None:
            self.notes = ["The times are not dates or numbers, so absent rows cannot be found."]
            return
        self._note("unstamped", np.flatnonzero(index.isna()))
        cuts = np.searchsorted(known, ends[:-1])
        parts = zip(np.split(known, cuts), np.split(scale.ticks, cuts), strict=True)
        found = [new for rows, ticks in parts if (new := self._check(rows, ticks, scale.day))]
        if found:
            self.before, ticks = map(np.concatenate, zip(*found, strict=True))
            self.stamps = scale.labels(ticks).rename(index.name)
        self._note("absent", self.before)
        self.notes = [self._sentence(kind) for kind in _NOTES if kind in self._counts]

    def _note(self, kind: str, rows: Indices) -> None:
        if len(rows):
            if kind not in self._counts:
                self._places[kind] = self._describe(rows.min())
            self._counts[kind] += len(rows)

    def _sentence(self, kind: str) -> str:
        count, place = self._counts[kind], self._places[kind]
        s, first = ("s", "the first ") if count > 1 else ("", "")
        return _NOTES[kind].format(count=f"{count:,}", s=s, first=first, place=place)

    def _check(self, rows: Indices, ticks: Indices, day: int) -> tuple[Indices, Indices] | None:
        """Take notes on one sequence; return the rows before its absent ones, and their ticks."""
        steps = np.diff(ticks)
        if not len(steps) or steps.min() == steps.max() > 0:
            return None
        sign = -1 if np.sign(steps).sum() < 0 else 1
        order = np.argsort(sign * ticks, kind="stable")
        self._note("backward", rows[: int(sign < 0)])
        self._note("disordered", rows[1:][sign * steps < 0])
        rows, ordered = rows[order], ticks[order]
        self._note("repeated", rows[1:][np.diff(ordered) == 0])
        if (cadence := cadence_of(ticks, day)) is None:
            self._note("irregular", rows.min(keepdims=True))
            return None
        counts = self._count_absent(rows, ordered, cadence)
        gaps = np.repeat(np.arange(len(counts)), counts)
        onward = np.arange(len(gaps)) - (np.cumsum(counts) - counts)[gaps] + 1
        return (rows[gaps], cadence.after(ordered[gaps], onward)) if len(gaps) else None

    def _count_absent(self, rows: Indices, ticks: Indices, cadence: Cadence) -> Indices:
        """How many rows to insert after each but the last. They are given in time order."""
        counts = _net_of_crowding(cadence.steps(ticks[:-1], ticks[1:]) - 1)
        # A long way to a lone first or last stamp is more suspect than an outage.
        excess = max(counts.sum() / _MOST_PER_ROW, counts[0], counts[-1]) > len(rows)
        if excess and counts.sum() > _ALWAYS_ALLOWED:
            at = counts.argmax()
            raise InputError(
                f"the time jumps from {self._describe(rows[at])} to {self._describe(rows[at + 1])}"
                f", and filling such jumps would add {counts.sum():,} rows to {len(rows):,}; "
                "correct the stamp, split the series, or leave out the time option"
            )
        counts[np.diff(rows) != 1] = 0  # rows that are apart in the file have no place between them
        if cadence.week:
            is_holiday = cadence.week.is_holiday(counts)
            self._note("closed", rows.min(keepdims=True))
            self._note("holiday", rows[:-1][is_holiday])
            counts[is_holiday] = 0
        return counts


def _net_of_crowding(skipped: Indices) -> Indices:
    """Set rows that come too soon (−1) against the jumps beside them, as after a clock change."""
    runs = np.cumsum(skipped == 0)  # numbers each run of unusual steps
    absent = np.maximum(skipped, 0)
    spare = np.bincount(runs, skipped < 0).astype(np.int64)[runs]
    total = np.cumsum(absent)
    so_far = total - np.maximum.accumulate(np.where(skipped == 0, total, 0))
    return np.clip(so_far - spare, 0, absent)
