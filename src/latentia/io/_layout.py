"""Finding a table's separator, header and decimal mark from its first lines."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from statistics import fmean, mode

from latentia.exceptions import CSVLoadError, InputError
from latentia.io._cells import fold, possible_marks, proven_marks

WHITESPACE = " "
UNSPLIT = "\x1f"  # the separator of a one-column file: a character that text does not hold
_SEPARATOR_NAMES = {"tab": "\t", r"\t": "\t", "space": WHITESPACE, "whitespace": WHITESPACE}
_HEAD = re.compile(r"(?:\s*.*){0,400}")
_NUMBER_OR_TIME = re.compile(r"[-+−]?(?:[.,]?\d[-+\d\s.,:/'’eETZ]*(?<!,)|(?i:inf))")
_CENSORED = re.compile(r"[<>≤≥] ?[-+−]?[.,\d]+")

Row = tuple[int, list[str]]  # a line number, from 1, and the cells of the row that starts there


@dataclass(frozen=True)
class Layout:
    """One way to split a table's first lines."""

    sep: str
    header: list[str]  # empty if there is none
    first_line: int  # of the data
    rows: list[list[str]]  # the first data rows
    fits: bool  # whether the header and the typical row agree in width
    split_share: float  # of rows that have the typical width
    value_share: float  # of cells that hold no text

    @cached_property
    def names(self) -> list[str]:
        """A name for every column: `column3` where there is none, `flow@3` where one repeats."""
        width = max(map(len, [self.header, *self.rows]))
        cells = self.header + [""] * (width - len(self.header))
        names = [cell or f"column{position}" for position, cell in enumerate(cells, 1)]
        counts = Counter(names)
        return [f"{name}@{at}" if counts[name] > 1 else name for at, name in enumerate(names, 1)]

    def splits_header_and_a_row(self) -> bool:
        return len(self.header) > 1 and any(len(cells) > 1 for cells in self.rows)

    def likely_decimal(self) -> str | None:
        """Return the mark that is taken as decimal even in 1.234 or 1,234, if there is one."""
        marks = proven_marks(cell for row in self.rows for cell in row)
        if self.sep == "," or (not marks and self.sep != ";"):
            return "."
        return marks[0] if len(marks) == 1 else None


def checked_marks(sep: str | None, decimal: str | None) -> str | None:
    """Check both options, and return the separator as one character."""
    if sep is not None:
        sep = _SEPARATOR_NAMES.get(sep, sep)
        if len(sep) != 1 or not sep.isascii() or sep.isalnum() or sep in '"\r\n\0':
            raise InputError(f"the sep option takes one symbol, 'tab' or 'space', not {sep!r}")
    if decimal not in (None, ".", ","):
        raise InputError(f"the decimal option takes '.' or ',', not {decimal!r}")
    return sep


def split_rows(text: str, sep: str, first_line: int = 1, blanks: bool = False) -> Iterator[Row]:
    """Yield rows of trimmed cells. This is the slow reader, for the head and for faults."""
    lines = (raw := match[0] for match in re.finditer(r".*\n|.+", text))
    if sep == WHITESPACE:
        lines = (line.replace("\t", " ").strip(" \n") + "\n" for line in lines)
    reader = csv.reader(lines, delimiter=sep, skipinitialspace=True)
    line = first_line
    try:
        for cells in reader:
            if blanks or len(cells) > 1 or raw.strip(" \t\n"):
                yield line, [cell.strip() for cell in cells]
            line = first_line + reader.line_num
    except csv.Error:
        raise CSVLoadError(f"line {line} has an unclosed quote or an overlong cell") from None


def filled_width(cells: list[str]) -> int:
    """Count the cells up to the last that is not empty."""
    return max((position for position, cell in enumerate(cells, 1) if cell), default=0)


def headed_layout(text: str) -> Layout:
    """The layout of comma-separated text whose first row is its header."""
    header, *rows = [cells for _, cells in islice(split_rows(text, ","), 400)] or [[]]
    return Layout(",", header, 2 + "".join(header).count("\n"), rows, True, 1.0, 1.0)


def find_layout(
    text: str, sep: str | None, decimal: str | None, wanted: set[str], missing: frozenset[str]
) -> Layout:
    """Choose the layout. A row with one of the folded names `wanted` is preferred as header."""
    head = text[: next(_HEAD.finditer(text)).end()]
    if not re.search(r'[^\s,;|"]', head):
        raise CSVLoadError("the table is empty")
    if sep:
        return _layout_for(head, sep, wanted, missing)
    single = _layout_for(head, UNSPLIT, wanted, missing)
    numeric = [bool(possible_marks(row[0])) or fold(row[0]) in missing for row in single.rows]
    one_number_a_line = bool(numeric) and fmean(numeric) > 0.5
    marks = "\t;|" if one_number_a_line and decimal == "," else "\t;|,"
    layouts = [_layout_for(head, mark, wanted, missing) for mark in marks if mark in head]
    layouts = [it for it in layouts if it.split_share or it.splits_header_and_a_row()]
    best = max(layouts, key=lambda it: (it.fits, it.split_share, it.value_share), default=single)
    if best is not single and best.fits:
        if best.sep == "," and not best.header and not decimal and all(numeric):
            raise CSVLoadError(
                f"line {best.first_line}: {','.join(best.rows[0])!r} may be one number or two; "
                "set the decimal option to ',' for one, or the sep option to ',' for two"
            )
        return best
    spaced = _layout_for(head, WHITESPACE, wanted, missing)
    if spaced.fits and min(spaced.split_share, 2 * spaced.value_share) > 0.5:
        return spaced
    is_ragged = best.splits_header_and_a_row() and best.first_line == single.first_line
    return best if is_ragged or (best.split_share >= 0.5 and not one_number_a_line) else single


def _layout_for(head: str, sep: str, wanted: set[str], missing: frozenset[str]) -> Layout:
    def is_text(cell: str) -> bool:
        return not _NUMBER_OR_TIME.fullmatch(cell) and fold(cell) not in missing

    lines = head.split("\n")
    if sep == WHITESPACE:
        head = re.sub(r"(?m)^#", "", head)  # NumPy writes its header as a comment
    rows = [row for row in split_rows(head, sep) if any(row[1])] or [(1, [""])]
    sample = [cells for _, cells in rows[len(rows) // 2 :]]  # safely below any titles
    width = mode([len(cells) for cells in reversed(sample) if len(cells) > 1] or [1])
    typical = [cells for cells in sample if len(cells) == width]
    text_shares = [fmean(map(is_text, column)) for column in zip(*typical, strict=True)]
    valued = [position for position, share in enumerate(text_shares) if share <= 0.5]

    # The header is the best row above the first that looks like the sample.
    full = [index for index, (_, cells) in enumerate(rows) if len(cells) >= width]
    alike = [i for i in full if not any(is_text(rows[i][1][j]) for j in valued)]
    # A spreadsheet pads a title with empty cells, so that it looks like a row of gaps.
    measured = next((i for i in alike if any(rows[i][1][j] for j in valued)), 0)
    worded = max((i for i in full if i < measured and i not in alike), default=-1)
    start = next((i for i in alike if i > worded), full[0])
    first = rows[start][1]
    if not valued or wanted & set(map(fold, first)) or _is_numbering(first, typical):
        start += 1

    def rank(row: Row) -> tuple[bool, int, bool, int]:
        line, cells = row
        is_comment = lines[line - 1].startswith(("#", "sep="))
        paragraph = sum(not above.strip(sep + ' "') for above in lines[:line])
        misfit = abs(sum(map(is_text, cells)) - width)
        named = bool(wanted & set(map(fold, cells)))
        return named, -misfit, not is_comment, line if is_comment else paragraph

    line, header = max(rows[:start], key=rank, default=(0, []))
    if header and len(header) != width and lines[line - 1].startswith("#"):
        line, header = rows[start - 1][0], []  # comments above a table without a header
    if _CENSORED.fullmatch(" ".join(filter(is_text, header))):
        line, header, start = line - 1, [], start - 1  # a reading such as <0.1 is no name
    first_line = line + 1 + sum(cell.count("\n") for cell in header)
    if not header and width > 1:
        first_line = rows[start][0]
    data = [row for row in rows if row[0] >= first_line]
    used = max(map(filled_width, typical))
    if header and used == len(header) + 1 and _has_row_names(data, lines, sep):
        header = ["", *header]
    fits = not header or (filled_width(header) <= width and used <= len(header))
    split_share = len(typical) / len(sample) if width > 1 else 0
    body = [cells for _, cells in data]
    return Layout(sep, header, first_line, body, fits, split_share, 1 - fmean(text_shares))


def _is_numbering(cells: list[str], typical: list[list[str]]) -> bool:
    """Whether a row is pandas' header for unnamed columns: `,0,1`, or `0,1` over fractions."""
    names = cells if cells[0] else cells[1:]
    numbered = len(cells) > 1 and names == [str(position) for position in range(len(names))]
    return numbered and (not cells[0] or all("." in "".join(row[:2]) for row in typical))


def _has_row_names(rows: list[Row], lines: list[str], sep: str) -> bool:
    """Whether rows start with R's row names, and are not just split at a decimal comma."""
    names = [cells[0] for _, cells in rows]
    quoted = all(lines[line - 1].startswith('"') for line, _ in rows)
    counted = sep != "," and names == [str(count + 1) for count in range(len(rows))]
    return counted or (quoted and len(set(names)) == len(names))
