"""What one cell means: a name, a missing value, or a number under either decimal mark."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable

MISSING_WORDS = frozenset(
    ["", "nan", "-nan", "na", "n/a", "n.a.", "#n/a", "#na", "<na>", "null", "none"]
)
# How a comment starts, and a spreadsheet's #N/A, #DIV/0! or ##### does not.
COMMENT = re.compile(r"#(?!###|(?i:N/?[AVD])\b|[A-Z/0]+[!?])")
_GROUPERS = " '’\u00a0\u2009\u202f"


def _number_pattern(decimal: str, grouper: str) -> re.Pattern[str]:
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{grouper}{_GROUPERS}]\d{{3}})+)"
    digits = rf"(?:{whole}(?:[{decimal}]\d*)?|[{decimal}]\d+)"
    return re.compile(rf"[-+−]?(?:{digits}(?:[eE][-+]?\d+)?|(?ai:inf|infinity))")


_NUMBER = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}
_TO_PLAIN = {".": str.maketrans("−", "-", "," + _GROUPERS)}
_TO_PLAIN[","] = str.maketrans("−,", "-.", "." + _GROUPERS)
# A number, perhaps spoiled by a unit, a sign of currency or a mark: 12 mm, $5, <0.1, 7%.
_QUANTITY = re.compile(
    r"\W{0,3}\d[\d\s.,'’]*(?:[eE][-+]?\d+)?(?:[^-–\d][^\d]*\d?)?|[-+−]?(?ai:inf)"
)


def fold(text: str) -> str:
    """Return the form in which names and words are compared."""
    return unicodedata.normalize("NFC", text.strip()).casefold()


def plain(cell: str, decimal: str) -> str:
    """Return a number's text with a decimal point and no grouping, and other text as it is."""
    number = cell.strip()
    return number.translate(_TO_PLAIN[decimal]) if _NUMBER[decimal].fullmatch(number) else cell


def to_number(cell: str, decimal: str) -> float | None:
    """Return the number in a trimmed cell, or None if it holds none under this decimal mark."""
    return float(cell.translate(_TO_PLAIN[decimal])) if _NUMBER[decimal].fullmatch(cell) else None


def possible_marks(cell: str) -> str:
    """Return the decimal marks under which a trimmed cell is a number: none, one or both."""
    return "".join(mark for mark, pattern in _NUMBER.items() if pattern.fullmatch(cell))


def is_word(cell: str) -> bool:
    """Whether a trimmed cell could name a category, and is no mere spoiled number."""
    return not _QUANTITY.fullmatch(cell)


def proven_marks(cells: Iterable[str]) -> list[str]:
    """Return the decimal marks that some cell requires, commonest first. 1,234 requires none."""
    counts = Counter(possible_marks(cell) for cell in cells if "," in cell or "." in cell)
    return [marks for marks, _ in counts.most_common() if len(marks) == 1]


def split_codes(
    missing: str | float | Iterable[str | float], among_names: bool = False
) -> tuple[frozenset[str], list[float]]:
    """Return all words that mean a missing value, and the numbers that do.

    `among_names`, "none" is a name like any other, as in none, light and heavy.
    """
    codes = [missing] if isinstance(missing, str) or not isinstance(missing, Iterable) else missing
    words = [fold(str(code)) for code in codes]
    numbers = [to_number(word, marks[0]) for word in words if (marks := possible_marks(word))]
    texts = {word for word in words if not possible_marks(word)}
    usual = MISSING_WORDS - {"none"} if among_names else MISSING_WORDS
    return usual | texts, [number for number in numbers if number is not None]
