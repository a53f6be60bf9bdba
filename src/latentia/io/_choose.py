"""Choosing the data column when the user names none."""

import re

import pandas as pd

from latentia.exceptions import CSVLoadError
from latentia.io._cells import fold
from latentia.io._table import Table, quoted

_IDENTIFIER = re.compile(r"(.*[ _.])?(id|index)|row[ _.]?(names?)?|unnamed: \d+")
# These may also name measurements (T, a reaction time), so they count only if they never fall.
_TIME = re.compile(
    r"[nt]|(time(stamp)?|date(time)?|epoch|year|month|week|day|hour|step|trial)([ _.(\[].*)?"
)


def only_data_column(
    table: Table, taken: list[str], by: str | None = None, words: bool = False
) -> str:
    """Return the one plausible data column outside `taken`, or raise with the choices.

    With `words`, a column of categories will do where there is none of numbers.
    """
    free = [name for name in table.names if name not in taken]
    if len(free) == 1:
        return free[0]
    groups = None if by is None else table.groups(by)
    choices = [name for name in free if _is_plausible(table, name, groups)]
    if words and not choices:
        choices = [
            name for name in free if table.holds_words(name) and table.text(name).nunique() > 1
        ]
    if len(choices) == 1:
        return choices[0]
    problem = "several columns may hold the data" if choices else "no column looks like data"
    raise CSVLoadError(f"{problem}; name a column among {quoted(choices or table.names)}")


def _is_plausible(table: Table, name: str, groups: pd.Series | None) -> bool:
    if _IDENTIFIER.fullmatch(fold(name)) or table.number_share(name) < 0.25:
        return False
    values = table.typed(name).dropna()
    if values.dtype.kind not in "iuf":
        return True  # numbers spoiled by text: passing over them could pick the wrong column
    values = values.astype(float)
    if values.empty or values.min() == values.max():
        return False
    steps = (values if groups is None else values.groupby(groups)).diff().dropna()
    is_time = _TIME.fullmatch(fold(name)) and (steps >= 0).all()
    return not (is_time or (steps == 1).all())
