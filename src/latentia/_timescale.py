"""The labels of a time index as whole numbers, and back."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from latentia._numerics import Array, Indices

_PERIODS_A_DAY = {"D": 1, "h": 24, "min": 1440, "s": 86400}
_DIGIT_DATES = {n: "%Y%m%d%H%M%S"[: n - 2] for n in (6, 8, 10, 12, 14)}  # such as 20240131
_QUARTERS = ["%Y-Q%q", "%Yq%q", "%qQ%Y", "%Y Q%q"]


@dataclass(frozen=True)
class Scale:
    """Stamps on a line where equal steps, even of months, have equal lengths."""

    ticks: Indices
    labels: Callable[[Indices], pd.Index]  # of any ticks, in the index's own kind
    day: int = 0  # ticks in a day, where they count from the midnight that starts 1970
    dates: pd.DatetimeIndex | None = None  # that the labels stand for, unless they are bare numbers

    def then(self, convert: Callable[[pd.Index], pd.Index]) -> "Scale":
        return replace(self, labels=lambda ticks: convert(self.labels(ticks)))


def scale_of(index: pd.Index) -> Scale | None:
    """Return the scale of an index without missing labels, or None if they are not times."""
    if index.empty:
        return None
    if isinstance(index, pd.DatetimeIndex):
        return _dates(index)
    if isinstance(index, pd.PeriodIndex):
        day = _PERIODS_A_DAY.get(index.freqstr, 0)
        return Scale(index.asi8, lambda ticks: index.from_ordinals(ticks, freq=index.freq), day)
    if isinstance(index, pd.TimedeltaIndex):
        return Scale(index.asi8, lambda ticks: pd.Index(ticks.astype(index.dtype)))
    if index.dtype.kind in "iu":
        return _integers(index.to_numpy(dtype=np.int64))
    if index.dtype.kind == "f":
        return _fractions(index.to_numpy(dtype=float))
    if index.inferred_type == "date":
        return _dates(pd.DatetimeIndex(index)).then(lambda dates: pd.Index(dates.date))
    return _text(index) if index.inferred_type == "string" else None


def _dates(index: pd.DatetimeIndex) -> Scale:
    day = int(np.timedelta64(1, "D") / np.timedelta64(1, index.unit))
    if zone := index.tz:
        # Days and longer steps follow the wall clock; shorter ones ignore its changes.
        if (np.abs(np.diff(index.asi8)) < 0.9 * day).any():
            return _dates(index.tz_convert(None)).then(
                lambda dates: dates.tz_localize("UTC").tz_convert(zone)
            )
        return _dates(index.tz_localize(None)).then(
            lambda dates: dates.tz_localize(zone, np.ones(len(dates), bool), "shift_forward")
        )
    plain = Scale(index.asi8, lambda ticks: pd.Index(ticks.astype(index.dtype)), day)
    return replace(_months(index.to_numpy()) or plain, dates=index)


def _months(stamps: Array) -> Scale | None:
    """Count in months, if the stamps keep to one day of the month."""
    days, months = stamps.astype("M8[D]"), stamps.astype("M8[D]").astype("M8[M]")
    if ((months[1:] == months[:-1]) & (stamps[1:] != stamps[:-1])).any():
        return None
    usual = int(np.bincount((days - months).astype(int)).argmax()) + 1
    rules = [(31, ""), (usual, ""), (31, "backward"), (1, "forward")]
    shares = [np.mean(_day_of(months, *rule) == days) for rule in rules]
    if max(shares) < 0.75:
        return None
    rule, clock = rules[np.argmax(shares)], stamps[-1] - days[-1]
    return Scale(
        months.astype(np.int64),
        lambda ticks: pd.Index(_day_of(ticks.astype("M8[M]"), *rule) + clock),
    )


def _day_of(months: Array, number: int, roll: str) -> Array:
    """That day of each month, or its last; `roll` moves it off a weekend."""
    days = np.minimum(months.astype("M8[D]") + number - 1, (months + 1).astype("M8[D]") - 1)
    return np.busday_offset(days, 0, roll) if roll else days  # type: ignore[call-overload]


def _integers(values: Indices) -> Scale:
    low, high = str(values.min()), str(values.max())
    form = _DIGIT_DATES.get(len(low)) if len(low) == len(high) else None
    if form and "19" <= low <= high < "21":
        for part in (values[:100], values):  # a counter fails early
            dates = pd.to_datetime(part.astype(str), format=form, errors="coerce")
            if dates.hasnans:
                break
        else:
            return _dates(dates).then(lambda dates: dates.strftime(form).astype(np.int64))
    return Scale(values, pd.Index)


def _fractions(values: Array) -> Scale | None:
    """Count in the last decimal place that the stamps use, so that 0.2 is followed by 0.3."""
    size = np.abs(values).max()
    if not (size == 0 or 1e-290 < size < 2**62):
        return None
    if (values == values.round()).all():
        return _integers(values.astype(np.int64)).then(lambda whole: whole.astype(float))
    unit = 1.0
    while size * unit < 1e14 and abs(values - np.rint(values * unit) / unit).max() > 1e-14 * size:
        unit *= 10
    ticks = (values * unit).round().astype(np.int64)
    years, months = np.divmod(ticks, 100)
    is_monthly = 1000 < years.min() < years.max() < 2200 and 1 <= months.min() <= months.max() <= 12
    if unit == 100 and is_monthly:  # such as 2023.12, 2024.01
        dates = (12 * (years - 1970) + months - 1).astype("M8[M]").astype("M8[s]")
        return _dates(pd.DatetimeIndex(dates)).then(lambda own: (100 * own.year + own.month) / 100)
    return Scale(ticks, lambda ticks: pd.Index(ticks / unit))


def _text(index: pd.Index) -> Scale | None:
    if not re.search(r"\d{4}", index[0]):  # pandas would make up a year for 10:00 or May
        return None
    try:
        first = pd.Period(index[0])
        dates = pd.PeriodIndex(index, freq=first.freq).to_timestamp()
    except ValueError:
        return None
    if dates.hasnans:
        return None
    form = next((form for form in _QUARTERS if first.strftime(form) == index[0]), None)
    return _dates(dates).then(lambda dates: dates.to_period(first.freq).strftime(form))
