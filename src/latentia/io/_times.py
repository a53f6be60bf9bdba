"""Reading a column of dates."""

import re
from collections.abc import Callable

import pandas as pd

from latentia.errors import CSVLoadError

_YEAR_FIRST = r"\d{4}(?:-\d\d$|[-/. ]\d\d?[-/. ]\d|\d{4}[T ]\d)"
_DOTTED_CLOCK = r" (\d\d?)\.(\d\d)(?:\.(\d\d))?$"
_OFFSET = r":\d\d(?:\.\d+)? ?(?:Z|[-+]\d\d:?(?:\d\d)?)$"
_CLOCKS = ["", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p", " %H"]
_NAMED = ["%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%d-%b-%y", "%b %d, %Y", "%B %d, %Y", "%b %Y"]
_DAY_FIRST = ["%d/%m/%Y", "%d.%m.%Y", "%d-%m-%Y", "%d %m %Y", "%d/%m/%y", "%d.%m.%y"]
_MONTH_FIRST = [f"%m{date[2]}%d{date[5:]}" for date in _DAY_FIRST]


def parse_dates(
    cells: pd.Series, dayfirst: bool | None, fault: Callable[[int, str], CSVLoadError]
) -> pd.Series:
    """Return text cells as datetimes, or unchanged if most of them are not dates.

    `fault(row, problem)` makes the error for one cell.
    """
    stamps = cells.dropna()
    if stamps.empty:
        return cells
    if re.search(_DOTTED_CLOCK, stamps.iloc[0]):
        stamps = stamps.str.replace(_DOTTED_CLOCK, _with_colons, regex=True)
    sample = stamps.iloc[:: len(stamps) // 200 + 1]
    if sample.str.match(_YEAR_FIRST).mean() >= 0.5:
        orders = [["ISO8601", *_with_clocks(["%Y-%m-%d", "%Y/%m/%d"])]]
    else:
        orders = [_with_clocks(dates + _NAMED) for dates in (_DAY_FIRST, _MONTH_FIRST)]
    counts = [_parse(sample, formats).count() for formats in orders]
    if 2 * max(counts) < len(sample):
        return cells
    if dayfirst is not None:
        orders = [orders[0 if dayfirst else -1]]
    else:
        orders = [order for order, n in zip(orders, counts, strict=True) if n == max(counts)]

    readings = [_parse(stamps, formats) for formats in orders]
    dates = max(readings, key=pd.Series.count)
    if dates.hasnans:
        hint = "" if dayfirst is None else " and in the order that the dayfirst option sets"
        raise fault(dates.isna().idxmax(), f"is not a date like the others{hint}")
    for other in readings:
        if not other.hasnans and (differs := other != dates).any():
            problem = "may have the day or the month first; set the dayfirst option on or off"
            raise fault(differs.idxmax(), problem)
    if not sample.str.contains(_OFFSET).any():
        dates = dates.dt.tz_localize(None)
    return dates.reindex(cells.index)


def _with_colons(clock: re.Match[str]) -> str:
    return clock[0].replace(".", ":")


def _with_clocks(dates: list[str]) -> list[str]:
    return [date + clock for date in dates for clock in _CLOCKS]


def _parse(stamps: pd.Series, formats: list[str]) -> pd.Series:
    """Apply each format that suits a stamp still unread: spreadsheets omit a midnight clock."""
    parts = []
    rest = stamps
    for form in formats:
        probe = rest.to_numpy()[:: len(rest) // 50 + 1]
        if pd.to_datetime(probe, format=form, errors="coerce", utc=True).notna().any():
            parsed = pd.to_datetime(rest, format=form, errors="coerce", utc=True)
            parts.append(parsed.dropna())
            if (rest := rest[parsed.isna()]).empty:
                break
    return (pd.concat(parts) if parts else stamps.iloc[:0]).reindex(stamps.index)
