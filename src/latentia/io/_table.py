"""A parsed table, whose columns are typed on request and whose faults name their line."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from latentia.exceptions import CSVLoadError
from latentia.io._body import Body
from latentia.io._cells import (
    COMMENT,
    fold,
    is_word,
    plain,
    possible_marks,
    proven_marks,
    split_codes,
    to_number,
)
from latentia.io._layout import find_layout, headed_layout
from latentia.io._times import parse_dates
from latentia.margins.categorical import MAX_CATEGORIES

Missing = str | float | Iterable[str | float]

_SUMMARY = re.compile(r"(grand )?totals?:?|sum:?|mean:?|average:?", re.IGNORECASE)
# These may also be names, so they count only below numbers or dates.
_STATISTIC = re.compile(
    r"(median|m(in|ax)(imum)?|s[de]|st\W*d\W*(d?ev\w*)?|count|n)\W?", re.IGNORECASE
)


class Table:
    """The cells of a text. `wanted` names help to find the header; `times` and `by` are labels."""

    def __init__(
        self,
        text: str,
        wanted: list[str],
        times: list[str],
        by: list[str],
        missing: Missing,
        sep: str | None,
        decimal: str | None,
        headed: bool = False,
    ) -> None:
        missing = list(missing) if isinstance(missing, Iterator) else missing
        self._words, self._codes = split_codes(missing)
        self._no_names = split_codes(missing, among_names=True)[0]
        known = set(map(fold, wanted + times + by))
        layout = (
            headed_layout(text) if headed else find_layout(text, sep, decimal, known, self._words)
        )
        self._decimal, self._likely_decimal = decimal, decimal or layout.likely_decimal()
        self._body = Body(text, layout)
        self.names = layout.names
        self._headings = dict(zip(self.names, layout.header, strict=False))
        self.labels = labels = [self.require(label) for label in times + by]
        time = labels[0] if len(times) == 1 else None
        self._cells = self._body.parse(labels, self._words, self._likely_decimal, time)
        self._check_ending()
        if "\n#" in text and not headed:
            self._check_comments()
        if labels:  # an empty row has no time and belongs to no sequence
            self._cells = self._cells[self._cells.notna().any(axis=1)]
        self.names = [n for n in self.names if self._headings.get(n) or self._cells[n].count()]

    def _check_ending(self) -> None:
        for name, cell in self._cells.iloc[-1].dropna().iloc[:1].items():
            column, word = self._cells[name], str(cell).strip()
            is_statistic = _STATISTIC.fullmatch(word) and str(column.iloc[0])[:1].isdigit()
            if (is_statistic or _SUMMARY.fullmatch(word)) and (column == cell).sum() == 1:
                raise self.fault(name, len(column) - 1, "starts a summary row; delete it")

    def _check_comments(self) -> None:
        """A row that was commented out may be a gap or no step at all, so it is not skipped."""
        if (cells := self._cells.iloc[:, 0].dropna()).dtype.kind not in "iufM":
            marked = cells.str.match(COMMENT.pattern) & ~cells.str.casefold().isin(self._words)
            if marked.any() and not marked.all():
                problem = "starts a comment; delete the line, or the # if the row is data"
                raise self.fault(self.names[0], marked.idxmax(), problem)

    def find(self, name: str) -> str | None:
        """Return the column that a name means, regardless of case if that is unambiguous."""
        if name.strip() in self.names:
            return name.strip()
        alike = [n for n in self.names if fold(name) in (fold(n), fold(re.sub(r"@\d+$", "", n)))]
        if len(alike) > 1:
            raise CSVLoadError(f"several columns are called {name!r}; name one of {quoted(alike)}")
        return alike[0] if alike else None

    def require(self, name: str) -> str:
        """Like `find`, for a column that must exist."""
        if (found := self.find(name)) is None:
            raise CSVLoadError(f"there is no column {name!r}; the columns are {quoted(self.names)}")
        return found

    def fault(self, name: str, row: int, problem: str) -> CSVLoadError:
        """Make the error for one cell, with its line and its text as written."""
        line, cells = next(islice(self._body.rows(), row, None))
        cell = "".join(cells[self._cells.columns.get_loc(name) :][:1])
        return CSVLoadError(f"line {line}, column {name!r}: {cell[:60]!r} {problem}")

    def text(self, name: str) -> pd.Series:
        """Return a text column, trimmed, with NaN for empty cells."""
        cells = self._cells[name].str.strip()
        return cells.mask(cells == "")

    def number_share(self, name: str) -> float:
        """Estimate the share of a column's present cells that are numbers."""
        cells = self._cells[name].dropna()
        if cells.dtype.kind in "iuf":
            return 1.0
        sample = [cell.strip() for cell in cells.iloc[:: len(cells) // 1000 + 1]]
        present = [cell for cell in sample if fold(cell) not in self._words]
        return sum(bool(possible_marks(cell)) for cell in present) / max(len(present), 1)

    def typed(self, name: str) -> pd.Series:
        """Return a column as numbers if all its present cells are, and otherwise as text."""
        if self.number_share(name) == 1:
            numbers, is_text = self._to_numbers(name)
            if not is_text.any():
                return numbers
        cells = self.text(name)
        return cells.mask(cells.str.casefold().isin(self._words))

    def numbers(self, name: str) -> pd.Series:
        """Return a column of data: floats that are finite or missing, and not all missing."""
        numbers, is_text = self._to_numbers(name)
        if is_text.any():
            row = is_text.idxmax()
            hint = "if it marks a gap, give it to the missing option"
            if row == 0:
                hint += "; if it is the column's name, ask for it; if it is a unit, delete its line"
            raise self.fault(name, row, f"is not a number; {hint}")
        if (infinite := np.isinf(numbers)).any():
            problem = "is infinite; if it marks a gap, give inf or -inf to the missing option"
            raise self.fault(name, infinite.idxmax(), problem)
        if not numbers.count():
            raise CSVLoadError(f"every value of column {name!r} is missing")
        return numbers.astype(float)

    def holds_words(self, name: str) -> bool:
        """Whether a column is mostly words that repeat, as opposed to numbers with stray text."""
        if self._cells[name].dtype.kind in "iufM":
            return False
        counts = self.text(name).value_counts()
        counts = counts[~counts.index.str.casefold().isin(self._words)]
        if len(counts) > min(MAX_CATEGORIES, max(2, len(self._cells) / 3)):
            return False
        return (
            2 * counts[[*map(is_word, counts.index)]].sum() > counts.sum() if len(counts) else False
        )

    def categories(self, name: str) -> pd.Series:
        """Return a column of names as a Categorical; or as numbers, if that is all it holds."""
        if (cells := self.typed(name)).dtype.kind in "iuf":
            return cells.astype(float)
        if cells.hasnans:  # the parser may have taken a name for a gap
            cells = self._body.parse([name], self._words, None)[name][cells.index].str.strip()
        codes, distinct = pd.factorize(cells)
        names: list[Any] = [
            None if fold(cell) in self._no_names or to_number(cell, ".") in self._codes else cell
            for cell in distinct.str.normalize("NFC")
        ]
        self._check_spellings(name, names, codes)
        column = pd.Categorical([*names, None]).take(codes)
        return pd.Series(column, index=cells.index)

    def _check_spellings(self, name: str, names: Iterable[Any], codes: Any) -> None:
        """Refuse `names` that would quietly count as two. `codes` has each row's place in them."""
        spellings: dict[str, str] = {}
        for code, spelling in enumerate(names):
            key = unicodedata.normalize("NFKC", spelling or "").casefold().rstrip(". ")
            # Short codes may differ by case alone, as the genotypes AA and Aa do.
            if (len(key) > 2 or key in ("no", "on")) and spellings.setdefault(
                key, spelling
            ) != spelling:
                problem = f"is also spelled {spellings[key]!r}; make them alike, or more different"
                raise self.fault(name, self._cells.index[np.argmax(codes == code)], problem)

    def groups(self, name: str) -> pd.Series:
        """Return a column of labels, none of them empty."""
        codes, distinct = pd.factorize(cells := self.text(name))
        if cells.hasnans:
            raise self.fault(name, cells.isna().idxmax(), "is empty, but each row needs a label")
        self._check_spellings(name, labels := distinct.str.normalize("NFC"), codes)
        return pd.Series(labels[codes], index=cells.index)

    def times(self, names: list[str], dayfirst: bool | None) -> pd.Index:
        """Return the joined columns as datetimes, numbers or text labels."""
        if self._cells[names[0]].dtype.kind == "M":
            stamps = self._cells[names[0]]
        elif len(names) == 1 and self.number_share(names[0]) == 1:
            stamps = self.text(names[0])
            is_whole = not stamps.hasnans and stamps.str.fullmatch(r"-?[0-9]{1,19}").all()
            stamps = pd.to_numeric(stamps) if is_whole else self.typed(names[0])
        else:
            stamps = self.text(names[0])
            for name in names[1:]:
                stamps = stamps + " " + self.text(name)
            stamps = parse_dates(stamps, dayfirst, partial(self.fault, names[0]))
        return pd.Index(stamps, name=" ".join(names))

    def headings(self) -> list[str]:
        """Return the columns' names as the header has them."""
        return [self._headings.get(name, name) for name in self.names]

    def as_written(self, data: list[str], verbatim: list[str]) -> pd.DataFrame:
        """Return every column as text.

        Numbers lose their decimal commas and grouping in the `data` columns, and in a
        decimal-comma file also in the others that are not `verbatim`.
        """
        cells = self._body.parse(list(self._cells), self._words, None)
        cells = cells.loc[self._cells.index, self.names].fillna("")
        has_commas = self._likely_decimal != "."
        for name in data + [name for name in self.names if name not in data + verbatim]:
            is_plain = self._cells[name].dtype.kind in "iuf" and self._likely_decimal != ","
            if is_plain or not (has_commas or name in data):
                continue
            codes, distinct = pd.factorize(cells[name])
            marks = [self._decimal, *proven_marks(distinct.str.strip()), self._likely_decimal]
            mark = next(filter(None, marks), ".")
            if name in data or (mark == "," and self.number_share(name) >= 0.5):
                has_commas |= mark == ","
                cells[name] = np.array([plain(cell, mark) for cell in distinct], object)[codes]
        return cells

    def _to_numbers(self, name: str) -> tuple[pd.Series, pd.Series]:
        """Return a column's numbers, and which of its cells hold other text."""
        numbers = self._cells[name]
        is_text = pd.Series(False, index=numbers.index)
        if numbers.dtype.kind not in "iuf":
            cells = self.text(name)
            distinct = [cell for cell in cells.dropna().unique() if fold(cell) not in self._words]
            decimal = self._decimal or self._settle_decimal(name, cells, distinct)
            numbers = cells.map({cell: to_number(cell, decimal) for cell in distinct}).astype(float)
            is_text = numbers.isna() & cells.isin(distinct)
        return numbers.mask(numbers.isin(self._codes)), is_text

    def _settle_decimal(self, name: str, cells: pd.Series, distinct: list[str]) -> str:
        if marks := proven_marks(distinct):
            return marks[0]
        doubtful = set(".,") - {self._likely_decimal}
        for cell in distinct:
            if doubtful.intersection(cell) and possible_marks(cell):
                problem = "may hold a decimal or a thousands mark; set the decimal option to . or ,"
                raise self.fault(name, (cells == cell).idxmax(), problem)
        return self._likely_decimal or "."


def quoted(names: list[str]) -> str:
    """Return column names for a message."""
    return ", ".join(map(repr, names[:30])) + (", …" if len(names) > 30 else "")
