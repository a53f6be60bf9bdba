"""Writing CSV files."""

import re

import numpy as np
import pandas as pd

from latentia._files import PathLike, atomic_path
from latentia.exceptions import InputError
from latentia.io._cells import to_number

_BLOCK_CELLS = 200_000
_FORMULA_STARTS = tuple("=+-@\t\r")
_NEEDS_QUOTES = re.compile(r'[,;"\t\r\n]')


def write_table(frame: pd.DataFrame, path: PathLike, *, float_format: str | None = None) -> None:
    """Write a CSV file atomically, with the index only if it is named.

    Floats keep every digit unless `float_format`, such as "%.8f", is given. Text that a
    spreadsheet would run as a formula gets a leading apostrophe.
    """
    if float_format is not None and not re.fullmatch(r"%[+]?\d*(\.\d+)?[eEfgG]", float_format):
        raise InputError(f"float_format takes a format such as '%.8f', not {float_format!r}")
    levels = [(name, i) for i, name in enumerate(frame.index.names) if name is not None]
    named = [(name, frame.index.get_level_values(i)) for name, i in levels] + list(frame.items())
    columns = [_prepare(pd.Series(values)) for _, values in named]
    step = _BLOCK_CELLS // (len(columns) + 1) + 1
    # A lone empty cell is written in quotes, so that no reader takes it for a blank line.
    empty = '""' if len(columns) == 1 else ""
    with atomic_path(path) as scratch, open(scratch, "w", encoding="utf-8", newline="") as file:
        file.write(",".join(text_cell(name) for name, _ in named) + "\n")
        for start in range(0, len(frame), step):
            cells = [_cells(column[start : start + step], float_format) for column in columns]
            lines = map(",".join, zip(*cells, strict=True))
            file.write("\n".join(line or empty for line in lines) + "\n")


def _prepare(column: pd.Series) -> np.ndarray:
    """Return plain numbers as they are, and anything else as finished cells."""
    if column.dtype.kind == "f":
        return column.to_numpy(dtype=float, na_value=np.nan)
    if column.dtype.kind in "iu" and not column.hasnans:
        return column.to_numpy()
    texts = column.astype(str).mask(column.isna(), "")
    if column.dtype.kind == "M":
        return texts.to_numpy(dtype=object)
    codes, distinct = pd.factorize(texts)
    return np.array([text_cell(text) for text in distinct], dtype=object)[codes]


def _cells(values: np.ndarray, float_format: str | None) -> list[str]:
    if values.dtype.kind != "f":
        return list(map(str, values.tolist()))
    cells = list(map(float_format.__mod__ if float_format else repr, values.tolist()))
    for row in np.flatnonzero(np.isnan(values)):
        cells[row] = ""
    return cells


def text_cell(value: object) -> str:
    """Return text as a cell of a CSV file, which a spreadsheet will not run."""
    text = str(value)
    is_formula = text.lstrip(" ").startswith(_FORMULA_STARTS)
    if is_formula and (to_number(text, ".") is None or text[-1].isalpha()):  # -inf is a formula
        text = "'" + text
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text
