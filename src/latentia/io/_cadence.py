"""The step of a regular series, the times at which it rests, and the stamps that come next."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from latentia._numerics import Indices, Mask
from latentia._timescale import scale_of
from latentia._validation import whole_number

_MAJORITY = 0.6  # a regular series has more than this share of usual steps
_JITTER = 0.1  # a usual step is within this share of the median
_WEEKEND = np.isin(np.arange(7), [2, 3])  # 1970 began on a Thursday


@dataclass(frozen=True)
class Week:
    """The slots of a week, each one step long, in which a series has rows."""

    is_open: Mask
    width: int  # of a slot, in ticks
    origin: int  # the tick at which slot 0 begins

    def slots(self, ticks: Indices) -> Indices:
        return (ticks - self.origin) // self.width

    def ranks(self, ticks: Indices) -> Indices:
        """Number the open slots. A closed one shares the number of the last that was open."""
        weeks, slots = np.divmod(self.slots(ticks), len(self.is_open))
        return weeks * self.is_open.sum() + np.cumsum(self.is_open)[slots] - 1

    def after(self, ticks: Indices, counts: Indices) -> Indices:
        weeks, ranks = np.divmod(self.ranks(ticks) + counts, self.is_open.sum())
        slots = weeks * len(self.is_open) + np.flatnonzero(self.is_open)[ranks]
        return ticks + (slots - self.slots(ticks)) * self.width

    def is_holiday(self, counts: Indices) -> Mask:
        """Whether so many skipped slots are one or two whole days of a week that has days off."""
        days = self.is_open.reshape(7, -1).sum(axis=1)
        return np.isin(counts, [days.max(), 2 * days.max()]) & (days.min() == 0)


@dataclass(frozen=True)
class Cadence:
    """How the ticks of a regular series advance."""

    step: float
    grain: int  # every difference of ticks is a multiple of this
    week: Week | None

    def steps(self, starts: Indices, ends: Indices) -> Indices:
        """How many steps lead from each start to its end."""
        steps = np.floor((ends - starts) / self.step + 0.25).astype(np.int64)
        if self.week is None:
            return steps
        worked = np.abs(self.week.ranks(ends) - self.week.ranks(starts))
        return np.minimum(steps, np.maximum(worked, 1))

    def after(self, ticks: Indices, counts: Indices) -> Indices:
        """The ticks that lie so many steps on."""
        if self.week:
            return self.week.after(ticks, counts if self.step > 0 else -counts)
        return ticks + np.rint(counts * self.step / self.grain).astype(np.int64) * self.grain


def cadence_of(ticks: Indices, day: int) -> Cadence | None:
    """Return the cadence of a series, or None if it is irregular. `day` is its scale's."""
    steps = np.diff(ticks)
    if not len(steps) or not (median := int(np.sort(steps)[len(steps) // 2])):
        return None
    usual = steps[np.abs(steps - median) <= _JITTER * abs(median)]
    if len(usual) <= _MAJORITY * len(steps):
        return None
    # Rounded stamps (33, 33, 34 ms) have a step that no single difference shows.
    is_rounded = abs(usual.mean() - median) > 3 * usual.std() / np.sqrt(len(usual))
    step = usual.mean() if is_rounded else median
    may_rest = day and len(usual) < len(steps) and day % step == 0 and day <= 86400 * abs(step)
    week = _week(ticks, abs(median), day) if may_rest else None
    return Cadence(step, int(np.gcd.reduce(np.abs(steps))), week)


def _week(ticks: Indices, width: int, day: int) -> Week | None:
    """Find the hours and the weekdays that a series keeps skipping."""
    # Slots are centred on the stamps, so that jitter moves no stamp out of its own.
    origin = int(np.sort(ticks % width)[len(ticks) // 2]) - width // 2
    slots, per_day = np.unique((ticks - origin) // width), day // width
    nights = _always_skipped(slots, per_day, 3)
    closed = np.tile(nights, 7) | _always_skipped(slots, 7 * per_day, 2)
    if per_day == 1 or nights.any():  # then a single weekend is evidence enough
        days = slots // per_day
        if days[-1] - days[0] >= 3 and not _WEEKEND[days % 7].any():
            closed |= np.repeat(_WEEKEND, per_day)
    return Week(~closed, width, origin) if closed.any() else None


def _always_skipped(slots: Indices, cycle: int, times: int) -> Mask:
    """The slots of a cycle that are skipped so many `times` or more, and hardly ever filled."""
    lengths = np.diff(slots) - 1
    is_pause = (lengths > 0) & (lengths < cycle - 1)
    starts = (slots[:-1][is_pause] + 1) % cycle
    if len(starts) < times:
        return np.zeros(cycle, bool)
    opened, ended = (
        np.bincount(at, None, 2 * cycle) for at in (starts, starts + lengths[is_pause])
    )
    skipped = np.cumsum(opened - ended).reshape(2, cycle).sum(axis=0)
    closed = (skipped >= times) & (10 * np.bincount(slots % cycle, None, cycle) <= skipped)
    return closed & (2 * skipped[closed].sum() > skipped.sum())  # otherwise it is chance


def future_index(index: pd.Index, h: int) -> pd.Index:
    """Return the next `h` labels of a regular index, or else 1 to `h`, named "step"."""
    counts = np.arange(1, whole_number("h", h, 1) + 1)
    if isinstance(index, pd.RangeIndex):
        start = index.start + len(index) * index.step
        return pd.RangeIndex(start, start + h * index.step, index.step, name=index.name)
    if len(index) and not isinstance(index, pd.MultiIndex) and pd.notna(index[-1]):
        if isinstance(index, pd.DatetimeIndex) and index.freq:
            dates = pd.date_range(index[-1], periods=h + 1, freq=index.freq, unit=index.unit)
            return dates[1:].rename(index.name)
        known = index.dropna()
        scale = scale_of(
            known[-5000:] if known.inferred_type == "string" else known
        )  # text is slow
        if scale and (cadence := cadence_of(scale.ticks, scale.day)):
            return scale.labels(cadence.after(scale.ticks[-1:], counts)).rename(index.name)
        if isinstance(index, pd.PeriodIndex):
            return index[-1:].repeat(h) + counts
    return pd.RangeIndex(1, h + 1, name="step")
