"""Writing CSV and Parquet files."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pandas as pd

from latentia._files import PathLike, atomic_path
from latentia.exceptions import InputError
from latentia.io._cells import to_number

Columns = list[tuple[str, pd.Series]]

PARQUET_SUFFIXES = (".parquet", ".pq")
# Not 007, nor more digits than a float holds.
_PLAIN_NUMBER = r"-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?([eE][-+]?[0-9]+)?"
_BLOCK_CELLS = 200_000
_FORMULA_STARTS = tuple("=+-@\t\r")
_NEEDS_QUOTES = re.compile(r'[,;"\t\r\n]')


def write_table(frame: pd.DataFrame, path: PathLike, *, float_format: str | None = None) -> None:
    """Write CSV, or Parquet if the name says so, atomically, with the index only if it is named.

    In CSV, floats keep every digit unless `float_format`, such as "%.8f", is given. Text that
    a spreadsheet would run as a formula gets a leading apostrophe.
    """
    if float_format is not None and not re.fullmatch(r"%[+]?\d*(\.\d+)?[eEfgG]", float_format):
        raise InputError(f"float_format takes a format such as '%.8f', not {float_format!r}")
    write_pieces([frame], path, float_format)


def write_pieces(
    frames: Iterable[pd.DataFrame], path: PathLike, float_format: str | None = None
) -> None:
    """Like `write_table`, for a table whose rows come a frame at a time."""
    with atomic_path(path) as scratch, open(scratch, "wb") as file:
        if Path(path).suffix.lower() in PARQUET_SUFFIXES:
            _write_parquet(map(_named, frames), file)
            return
        for n, named in enumerate(map(_named, frames)):
            header = [",".join(text_cell(name) for name, _ in named) + "\n"] * (n == 0)
            file.writelines(map(str.encode, chain(header, _lines(named, float_format))))


def _named(frame: pd.DataFrame) -> Columns:
    levels = [(name, i) for i, name in enumerate(frame.index.names) if name is not None]
    named = [(name, frame.index.get_level_values(i)) for name, i in levels] + list(frame.items())
    return [(str(name), pd.Series(values)) for name, values in named]


def _lines(named: Columns, float_format: str | None) -> Iterator[str]:
    columns = [_prepare(values) for _, values in named]
    step = _BLOCK_CELLS // (len(columns) + 1) + 1
    # A lone empty cell is written in quotes, so that no reader takes it for a blank line.
    empty = '""' if len(columns) == 1 else ""
    for start in range(0, max(map(len, columns), default=0), step):
        cells = [_cells(column[start : start + step], float_format) for column in columns]
        lines = map(",".join, zip(*cells, strict=True))
        yield "\n".join(line or empty for line in lines) + "\n"


def _write_parquet(pieces: Iterator[Columns], file: BinaryIO) -> None:
    import pyarrow as pa
    import pyarrow.parquet

    def table_of(named: Columns) -> pa.Table:
        names = [name for name, _ in named]
        names = [
            f"{name}@{n}" if names.count(name) > 1 else name for n, name in enumerate(names, 1)
        ]
        return pa.table([pa.array(_typed(values), from_pandas=True) for _, values in named], names)

    first = table_of(next(pieces))
    repeating = [field.name for field in first.schema if not pa.types.is_floating(field.type)]
    options = {"use_dictionary": repeating, "write_page_checksum": True}
    with pa.parquet.ParquetWriter(file, first.schema, **options) as writer:
        for table in chain([first], map(table_of, pieces)):
            writer.write_table(table)


def _typed(column: pd.Series) -> pd.Series:
    """A column of one type. Cells that were kept as text become numbers if nothing is lost."""
    if column.dtype.kind in "fiubmM" or column.dtype == "category":
        return column
    texts = column.astype(str).mask(column.isna())
    present = (texts := texts.mask(texts == "")).dropna()
    if len(present) and present.str.fullmatch(_PLAIN_NUMBER).all():
        numbers = texts.astype(float)
        if numbers.nunique() == present.nunique():  # as labels, 1.1 and 1.10 differ
            return numbers if present.str.contains("[.eE]").any() else numbers.astype("Int64")
    return texts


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
