"""Splitting a table's data lines into cells with pandas' C parser, and refusing ragged rows."""

import io
import re
from collections.abc import Iterator
from itertools import pairwise

import pandas as pd

from latentia.exceptions import CSVLoadError
from latentia.io._cells import possible_marks
from latentia.io._layout import WHITESPACE, Layout, Row, filled_width, split_rows
from latentia.io._times import PRESENT_WORDS

_NO_MARK = "\x1e"  # as the parser's decimal mark, it leaves every fraction as text
# From 3.1 pandas always rounds correctly, and warns about this argument.
_OLD_PANDAS = tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1)
_EXACT_FLOATS = {"float_precision": "round_trip"} if _OLD_PANDAS else {}
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:[\d:.]+Z?)?")


class Body:
    """The lines from the first data row to the last that holds anything."""

    def __init__(self, text: str, layout: Layout) -> None:
        self._layout = layout
        self._is_single = max(map(filled_width, [layout.header, *layout.rows])) == 1
        start = 0
        for _ in range(layout.first_line - 1):
            start = text.find("\n", start) + 1 or len(text)
        end = len(text.rstrip(" \t\n" + layout.sep + ("" if self._is_single else '"')))
        if end <= start or not (layout.header or layout.rows):
            raise CSVLoadError("there are no data rows")
        self._text = text[start : text.find("\n", end) + 1 or None]
        model = layout.header or layout.rows[0]
        self._fewest, self._most = filled_width(model), len(model)

    def rows(self) -> Iterator[Row]:
        """Yield the rows that `parse` returns, slowly, with their line numbers."""
        return split_rows(self._text, self._layout.sep, self._layout.first_line, self._is_single)

    def parse(
        self, labels: list[str], missing: frozenset[str], mark: str | None, time: str | None = None
    ) -> pd.DataFrame:
        """Return columns of plain numbers as numbers, and `labels` and all others as text.

        The label `time` is returned as datetimes if it holds nothing but ISO dates.
        """
        sep, names = self._layout.sep, self._layout.names
        dates = [time] if time and self._starts_with_dates(time) else []
        cases = (str.lower, str.upper, str.title)
        words = ["NaN", *(case(word) for word in missing for case in cases)]
        try:
            cells = pd.read_csv(
                io.BytesIO(self._text.encode()),
                sep=r"\s+" if sep == WHITESPACE else sep,
                decimal=_NO_MARK if mark in (None, sep) else mark,
                header=None,
                names=names,
                dtype={name: str for name in labels if name not in dates},
                parse_dates=dates,
                date_format="ISO8601",
                na_values={name: [""] if name in labels else words for name in names},
                keep_default_na=False,
                skipinitialspace=True,
                skip_blank_lines=not self._is_single,
                low_memory=False,
                **_EXACT_FLOATS,
            )
        except pd.errors.ParserError as error:
            line = self._check_rows()
            raise CSVLoadError(f"line {line} opens a quote that is never closed") from error
        if any(cells[name].dtype.kind != "M" or cells[name].hasnans for name in dates):
            return self.parse(labels, missing, mark)
        # pandas makes TRUE a boolean, and 20 digits a Python integer: read those again as text.
        if altered := [name for name in names if name not in labels and _is_altered(cells[name])]:
            return self.parse(labels + altered, missing, mark, time)
        if self._may_be_ragged(cells):
            self._check_rows()
        if '"' in self._text and self._text.count("\n", 0, -1) >= len(cells):
            self._check_quotes(cells)
        return cells

    def _check_quotes(self, cells: pd.DataFrame) -> None:
        """Two stray quotes, such as ditto marks, would make one cell of the rows between them."""
        sep = None if self._layout.sep == WHITESPACE else self._layout.sep

        def is_row(line: str) -> bool:
            parts = line.split(sep)
            has_number = any(possible_marks(part.strip()) for part in parts)
            return has_number and self._fewest <= len(parts) <= self._most

        if not any(own.str.contains("\n").any() for _, own in _texts(cells).items()):
            return
        lines = self._text.split("\n")
        starts = [line - self._layout.first_line for line, _ in self.rows()]
        for start, end in pairwise([*starts, len(lines)]):
            own = list(filter(str.strip, lines[start:end]))
            if len(own) > 1 and all(map(is_row, own)):
                raise CSVLoadError(
                    f"line {start + self._layout.first_line} opens a quote that takes in the next "
                    f"{len(own) - 1:,} row(s); delete the stray quotes"
                )

    def _starts_with_dates(self, name: str) -> bool:
        """Whether the parser should try for dates: from 3.1 it needs no strings for them."""
        at = self._layout.names.index(name)
        cells = ("".join(row[at : at + 1]) for row in self._layout.rows)
        if _OLD_PANDAS or not all(map(_ISO_DATE.fullmatch, cells)):
            return False
        return not any(word in self._text for word in PRESENT_WORDS)

    def _may_be_ragged(self, cells: pd.DataFrame) -> bool:
        """pandas pads short rows. Counting separators usually shows that there were none."""
        sep = self._layout.sep
        if cells.iloc[:, self._most :].count().any():
            return True
        if self._is_single or not cells.iloc[:, self._fewest - 1].hasnans:
            return False
        texts = _texts(cells) if '"' in self._text else ()
        count = self._text.count(sep) - sum(cells[name].str.cat().count(sep) for name in texts)
        return sep == WHITESPACE or count != len(cells) * (cells.shape[1] - 1)

    def _check_rows(self) -> int:
        """Raise at the first ragged row; otherwise return the line of the last row."""
        line, width = 0, len(self._layout.names)
        for line, cells in self.rows():
            is_short = len(cells) < self._fewest and any(cells)
            if is_short or len(cells) > width or any(cells[self._most :]):
                model = "header" if self._layout.header else "first row"
                raise CSVLoadError(
                    f"line {line} has {len(cells)} field(s) where the {model} has {self._most}; "
                    "look for a lost cell, a note, a stray quote or an unquoted separator, "
                    f"or set the sep option if it is not {self._layout.sep!r}"
                )
        return line


def _texts(cells: pd.DataFrame) -> pd.DataFrame:
    return cells.select_dtypes(exclude=["number", "datetime", "datetimetz"])


def _is_altered(column: pd.Series) -> bool:
    return column.dtype.kind in "bO" and pd.api.types.infer_dtype(column) != "string"
