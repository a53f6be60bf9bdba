"""Reading a table a line at a time, with no later line to look at."""

import re
import unicodedata
from collections.abc import Container, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any, NamedTuple

import pandas as pd

from latentia.exceptions import CSVLoadError
from latentia.io._cells import (
    COMMENT,
    fold,
    is_word,
    possible_marks,
    proven_marks,
    split_codes,
    to_number,
)
from latentia.io._layout import UNSPLIT, WHITESPACE, checked_marks, filled_width, split_rows
from latentia.io._table import Missing, quoted
from latentia.io._times import parse_dates

_MOST_TITLES = 50
_Y = re.compile(r"y_?(\d*)")


class Line(NamedTuple):
    """A data row. If it has a `fault`, its values are all None."""

    number: int
    values: list[Any]  # floats, names, or None where missing
    stamp: str = ""  # the time, as written
    group: str = ""
    fault: str = ""
    date: Any = None  # the stamp, if the reader is `dated`


class LineReader:
    """Takes lines and gives rows. The first lines settle the separator, and if there is a header.

    `columns` are found in the header; a None among them is a channel whose name is unknown.
    Without a header a line holds just those, perhaps after `time`. `categories` maps places in
    `columns` to the names that they hold. `time` and `by` are read only if they are there.
    """

    def __init__(
        self,
        columns: Sequence[str | None],
        categories: dict[int, Container[str]] | None = None,
        *,
        time: Sequence[str] = (),
        by: str | None = None,
        missing: Missing = (),
        sep: str | None = None,
        decimal: str | None = None,
        dayfirst: bool | None = None,
        dated: bool = False,
    ) -> None:
        self._columns, self._categories = list(columns), categories or {}
        self._time, self._by, self._dayfirst = list(time), by, dayfirst
        self._sep, self._decimal = checked_marks(sep, decimal), decimal
        self._proven, self._dated = decimal, dated
        self._words, self._codes = split_codes(missing)
        self._no_names = split_codes(missing, among_names=True)[0]
        self._number = 0
        self._titles: list[str] = []
        self._row_names = False  # a quoted header may be R's, which has no cell for the row names
        self._places: list[int] = []
        self._time_places: list[int] = []
        self._by_places: list[int] = []
        self._fewest = self._most = 0

    @property
    def settled(self) -> bool:
        return bool(self._places)

    @property
    def timed(self) -> bool:
        return bool(self._time_places)

    @property
    def grouped(self) -> bool:
        return bool(self._by_places)

    @property
    def _starts_with_name(self) -> bool:
        return 0 in [*self._by_places, *(self._places[n] for n in self._categories)]

    def _split(self, text: str, sep: str) -> list[str]:
        if sep != WHITESPACE and '"' not in text:  # the usual line, far quicker
            return [cell.strip() for cell in text.split(sep)]
        rows = split_rows(text, sep, self._number, blanks=True)
        return next(rows, (0, []))[1] or [""]

    def _is_value(self, cell: str) -> bool:
        known = any(cell in names for names in self._categories.values())
        return known or not is_word(cell) or fold(cell) in self._words

    def _in_header(self, cells: list[str]) -> list[int] | None:
        """Where the columns are, if these cells name them all."""
        names = [*map(fold, cells)]
        named = [fold(name) for name in self._columns if name is not None]
        if not set(named) <= set(names) or not (named or any(map(is_word, filter(None, cells)))):
            return None
        if repeated := [name for name in named if names.count(name) > 1]:
            raise CSVLoadError(f"line {self._number}: several columns are called {repeated[0]!r}")
        places, unknown = [*map(names.index, named)], len(self._columns) - len(named)
        if not unknown:
            return places
        taken = {"", *named, *map(fold, [*self._time, self._by or ""])}
        free = [n for n, name in enumerate(names) if name not in taken]
        ys = sorted((int(y[1] or 0), n) for n in free if (y := _Y.fullmatch(names[n])))
        free = [n for _, n in ys] or free
        if len(free) != unknown or any(self._is_value(cells[n]) for n in free):
            return None
        return free + places

    def _settle(self, text: str) -> bool:
        """Learn what a first line shows, and return whether it is data."""
        marks = [mark for mark in "\t;|," if mark in text]
        marks = [
            m for m in marks if not m == "," == self._decimal or not possible_marks(text.strip())
        ]
        plain = (
            [UNSPLIT, WHITESPACE]
            if any(self._columns) or self._categories
            else [WHITESPACE, UNSPLIT]
        )
        ways = {
            sep: self._split(text, sep) for sep in ([self._sep] if self._sep else marks or plain)
        }
        if marks and not self._sep and any(self._columns):  # a lone name may hold a separator
            ways[UNSPLIT] = self._split(text, UNSPLIT)
        for sep, cells in ways.items():
            if places := self._in_header(cells):
                names = [*map(fold, cells)]
                self._time_places, self._by_places = (
                    [names.index(fold(name)) for name in own]
                    if {*map(fold, own)} <= {*names}
                    else []
                    for own in (self._time, [self._by] if self._by else [])
                )
                self._sep, self._places = sep, places
                self._fewest, self._most = filled_width(cells), len(cells)
                self._row_names = text.startswith('"')
                return False
        if text.startswith(("#", "sep=")):
            return False
        n = len(self._columns)
        for sep, cells in ways.items():
            lead, split = len(cells) - n, sep != UNSPLIT or not marks
            fits = lead in (0, len(self._time)) and all(map(self._is_value, cells[lead:]))
            if fits and split and not self._titles and not (sep == UNSPLIT and self._spaced(text)):
                self._sep, self._places = sep, list(range(lead, lead + n))
                self._time_places, self._fewest, self._most = list(range(lead)), lead + n, lead + n
                return True
        cells = next(iter(ways.values())) + text.split()[:1]
        wanted = quoted([name or "a channel" for name in self._columns])
        if not any(map(possible_marks, cells)) and len(self._titles) < _MOST_TITLES:
            self._titles.append(text.strip()[:200])
            return False
        self.close()
        raise CSVLoadError(
            f"line {self._number}: {text.strip()[:60]!r} is neither a header with {wanted} nor "
            f"just {n} value(s); add a header, or set the column, sep or decimal option"
        )

    def _spaced(self, text: str) -> bool:
        return len(text.split()) > 1 and not self._categories

    def _fault(self, place: int, cell: str, problem: str) -> CSVLoadError:
        column = f", column {name!r}" if (name := self._columns[place]) else ""
        return CSVLoadError(f"line {self._number}{column}: {cell[:60]!r} {problem}")

    def _value(self, place: int, cell: str) -> Any:
        if (names := self._categories.get(place)) is not None:
            name, number = unicodedata.normalize("NFC", cell), to_number(cell, ".")
            name = f"{number:.15g}" if number is not None and name not in names else name
            if name in names:
                return name
            if fold(cell) in self._no_names or number in self._codes:
                return None
            raise self._fault(place, cell, "is not one of the model's categories")
        if fold(cell) in self._words:
            return None
        usual = "." if self._sep == "," or (self._sep != ";" and "," not in cell) else None
        marks = possible_marks(cell)
        mark = self._decimal or (marks if len(marks) == 1 else self._proven or usual)
        if marks and not mark and not {*".,"}.isdisjoint(cell):
            problem = "may hold a decimal or a thousands mark; set the decimal option to . or ,"
            raise self._fault(place, cell, problem)
        if (number := to_number(cell, mark or ".")) in self._codes:
            return None
        if number is None or abs(number) == float("inf"):
            problem = "is not a number; if it marks a gap, give it to the missing option"
            raise self._fault(place, cell, problem)
        return number

    def read(self, text: str) -> Line | None:
        """The row in the next line; None for a header, a title, a comment or a line with no cells.

        `CSVLoadError` is raised only where the lines' form cannot be told.
        """
        self._number += 1
        text = text.rstrip("\r\n")
        if not self.settled and not (text.strip(' \t,;|"') and self._settle(text)):
            return None
        labelled = self.timed or self.grouped
        if COMMENT.match(text) and not (self._starts_with_name or fold(text) in self._words):
            return None
        if not text.strip(' \t,;|"' if labelled else " ") and self._most > 1:
            return None
        stamp = group = fault = ""
        try:
            single = self._most == 1 and self._sep in (UNSPLIT, WHITESPACE)
            cells = self._split(text, UNSPLIT if single else str(self._sep))
            if self._row_names and len(cells) == self._most + 1 and text.startswith('"'):
                del cells[0]
            if (len(cells) < self._fewest and any(cells)) or any(cells[self._most :]):
                raise CSVLoadError(
                    f"line {self._number} has {len(cells)} field(s) in place of {self._most}"
                )
            cells += [""] * (self._most - len(cells))
            stamp = " ".join([cells[n] for n in self._time_places]).strip()
            group = cells[self._by_places[0]] if self._by_places else ""
            self._proven = self._proven or next(
                iter(proven_marks(cells[n] for n in self._places)), None
            )
            values = [self._value(n, cells[place]) for n, place in enumerate(self._places)]
        except CSVLoadError as error:
            values, fault = [None] * len(self._places), str(error)
        line = Line(self._number, values, stamp, group, fault)
        return self._with_date(line) if self._dated and stamp else line

    def _date(self, stamp: str, dayfirst: bool | None) -> pd.Timestamp:
        def fault(_: int, problem: str) -> CSVLoadError:
            return CSVLoadError(f"line {self._number}: {stamp[:60]!r} {problem}")

        with suppress(ValueError):  # ISO 8601 is the usual form, and far quicker
            date = pd.Timestamp(datetime.fromisoformat(stamp))
            return date.tz_convert("UTC") if date.tz else date
        if not isinstance(
            date := parse_dates(pd.Series([stamp]), dayfirst, fault)[0], pd.Timestamp
        ):
            raise fault(0, "is not a date")
        return date

    def _with_date(self, line: Line) -> Line:
        """The first stamp that shows the order of day and month settles it."""
        try:
            date = self._date(line.stamp, self._dayfirst)
        except CSVLoadError as error:
            try:
                self._date(line.stamp, self._dayfirst is not False)
            except CSVLoadError:
                return line._replace(values=[None] * len(line.values), fault=str(error))
            raise  # it is ambiguous, and so will the next be
        if (
            self._dayfirst is None
            and date.day > 12
            and (lead := re.match(r"(\d\d?)\W\d", line.stamp))
        ):
            self._dayfirst = int(lead[1]) == date.day
        return line._replace(date=date)

    def close(self) -> None:
        """Raise if there has been text, but no header."""
        if self._titles and not self.settled:
            wanted = quoted([name or "a channel" for name in self._columns])
            raise CSVLoadError(
                f"the header {self._titles[-1]!r} does not show {wanted}; set the column option"
            )
