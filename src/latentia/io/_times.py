"""Reading a column of dates, and writing more dates like them."""

import re
from collections.abc import Callable
from datetime import datetime

import numpy as np
import pandas as pd

from latentia._numerics import Indices
from latentia.exceptions import CSVLoadError, InputError

PRESENT_WORDS = ("now", "today")  # pandas reads these as dates, whatever the format
_SHORT_DATE = r"^(\d\d[/.]\d\d[/.]\d\d)\b"
_YEAR_FIRST = r"\d{4}(?:-\d\d$|[-/. ]\d\d?[-/. ]\d|\d{4}[T ]\d)"
_DOTTED_CLOCK = r" (\d\d?)\.(\d\d)(?:\.(\d\d))?$"
_ZONE = r" ?(?:Z|[-+]\d\d:?(?:\d\d)?)$"
_OFFSET = r":\d\d(?:\.\d+)?" + _ZONE
_CLOCKS = ["", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p", " %H"]
_NAMED = ["%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%d-%b-%y", "%b %d, %Y", "%B %d, %Y", "%b %Y"]
_DAY_FIRST = ["%d/%m/%Y", "%d.%m.%Y", "%d-%m-%Y", "%d %m %Y", "%d/%m/%y", "%d.%m.%y"]
_MONTH_FIRST = [f"%m{date[2]}%d{date[5:]}" for date in _DAY_FIRST]
_ISO_DATES = ["%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y %m %d", "%Y%m%d", "%Y-%m"]
_FIELDS = ["%Y", "%m", "%d", "%b", "%B", "%M", "%S"]  # each in a column of its own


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
    if dayfirst is None and _suits_year_first(sample, dates[sample.index]):
        problem = "may have the year first; write it in full, or else set the dayfirst option"
        raise fault(stamps.index[0], problem)
    if not (zoned := stamps.str.contains(_OFFSET)).any():
        dates = dates.dt.tz_localize(None)
    elif not zoned.all():
        raise fault(zoned.idxmin(), "has no UTC offset, though other stamps have one")
    return dates.reindex(cells.index)


def _suits_year_first(stamps: pd.Series, dates: pd.Series) -> bool:
    """Whether stamps like 24/01/31 are in order, and closer than `dates`, if read year first."""
    days = stamps.str.extract(_SHORT_DATE, expand=False).fillna("").str.replace(".", "/")
    other = pd.to_datetime(days, format="%y/%m/%d", errors="coerce")
    in_order = other.is_monotonic_increasing or other.is_monotonic_decreasing
    span = other.max() - other.min()
    return in_order and span > pd.Timedelta(0) and 2 * span < dates.max() - dates.min()


def _with_colons(clock: re.Match[str]) -> str:
    return clock[0].replace(".", ":")


def _with_clocks(dates: list[str]) -> list[str]:
    return [date + clock for date in dates for clock in _CLOCKS]


def _parse(stamps: pd.Series, formats: list[str]) -> pd.Series:
    """Apply each format that suits a stamp still unread: spreadsheets omit a midnight clock."""
    parts = []
    rest = stamps[~stamps.isin(PRESENT_WORDS)]
    for form in formats:
        probe = rest.to_numpy()[:: len(rest) // 50 + 1]
        if pd.to_datetime(probe, format=form, errors="coerce", utc=True).notna().any():
            parsed = pd.to_datetime(rest, format=form, errors="coerce", utc=True)
            parts.append(parsed.dropna())
            if (rest := rest[parsed.isna()]).empty:
                break
    return (pd.concat(parts) if parts else stamps.iloc[:0]).reindex(stamps.index)


def written_like(
    cells: pd.DataFrame, index: pd.Index, stamps: pd.Index, neighbours: Indices
) -> list[pd.Index]:
    """Return new stamps as text for each of the columns `cells`, from which `index` was read.

    A stamp takes the UTC offset of its row in `neighbours`.
    """
    if not isinstance(index, pd.DatetimeIndex):
        whole = stamps.dtype.kind == "f" and (index.dropna() % 1 == 0).all()
        texts = (stamps.astype(np.int64) if whole else stamps).astype(str)
        if cells.shape[1] == 1:
            return [texts]
        words = texts.str.split(" ")
        if (words.str.len() != cells.shape[1]).any():
            raise InputError(f"cannot split the time {texts[0]!r} into its columns")
        return [words.str[at] for at in range(cells.shape[1])]
    known = np.flatnonzero(index > index.normalize())  # spreadsheets omit a midnight clock
    known = known if len(known) else np.flatnonzero(index.notna())
    sample = known[np.linspace(0, len(known) - 1, 24).astype(int)]
    rows, stamps = np.append(sample, neighbours), index[sample].append(stamps)
    columns = [column.iloc[rows].str.strip() for _, column in cells.items()]
    zones = pd.Index([""] * len(rows))
    if index.tz:
        zones = pd.Index(columns[-1].str.extract(f"({_ZONE})")[0].fillna(""))
        shifts = {
            zone: pd.Timestamp(f"2000-01-01 00:00{zone or 'Z'}").utcoffset() for zone in {*zones}
        }
        stamps = stamps.tz_convert(None) + pd.to_timedelta(zones.map(shifts))
        columns[-1] = columns[-1].str.replace(_ZONE, "", regex=True)
    n = len(sample)
    parts = [stamps[n:].strftime(_format_of(column.iloc[:n], stamps[:n])) for column in columns]
    return [*parts[:-1], parts[-1] + zones[n:]]


def _format_of(cells: pd.Series, stamps: pd.DatetimeIndex) -> str:
    """The format in which most of these stamps were written."""
    clocks = [*_CLOCKS, " %H.%M", " %H.%M.%S", " %H%M", " %H%M%S"]
    forms = [
        date + clock for date in _ISO_DATES + _DAY_FIRST + _MONTH_FIRST + _NAMED for clock in clocks
    ]
    forms += [date + "T" + clock[1:] for date in _ISO_DATES for clock in clocks[1:]]
    forms += [clock[1:] for clock in clocks[1:]] + _FIELDS
    texts = [re.sub(r"(\.\d{6})\d+$", r"\1", cell) for cell in cells]  # strptime stops at µs

    def fits(text: str, stamp: pd.Timestamp, form: str) -> bool:
        try:
            return datetime.strptime(text, form).strftime(form) == stamp.strftime(form)
        except ValueError:
            return False

    pairs = list(zip(texts, stamps, strict=True))
    counts = [sum(fits(*pair, form) for pair in pairs) for form in forms]
    if not max(counts):
        raise InputError(f"cannot write the times of absent rows in the form of {texts[0]!r}")
    return forms[np.argmax(counts)]
