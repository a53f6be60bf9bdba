"""Writing CSV and Parquet files."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from latentia._files import PathLike, atomic_path
from latentia.exceptions import InputError
from latentia.io._cells import to_number
from latentia.io._printing import printed

Columns = list[tuple[str, pd.Series]]

PARQUET_SUFFIXES = (".parquet", ".pq")
# Not 007, nor more digits than a float holds.
_PLAIN_NUMBER = r"-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?([eE][-+]?[0-9]+)?"
_BLOCK_CELLS = 1_000_000
_FORMULA_STARTS = tuple("=+-@\t\r")
_NEEDS_QUOTES = re.compile(r'[,;"\t\r\n]')
_MAY_CHANGE = rf"^ *[-=+@]|{_NEEDS_QUOTES.pattern}"  # in `text_cell`, but for numbers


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
            if n == 0:
                file.write((",".join(text_cell(name) for name, _ in named) + "\n").encode())
            file.writelines(_lines(named, float_format))


def _named(frame: pd.DataFrame) -> Columns:
    levels = [(name, i) for i, name in enumerate(frame.index.names) if name is not None]
    named = [(name, frame.index.get_level_values(i)) for name, i in levels] + list(frame.items())
    return [(str(name), pd.Series(values)) for name, values in named]


def _lines(named: Columns, float_format: str | None) -> Iterator[bytes]:
    step = _BLOCK_CELLS // (len(named) + 1) + 1
    # Dates are printed whole, since all of them together settle their form.
    dates = {n: printed(own) for n, (_, own) in enumerate(named) if own.dtype.kind == "M"}
    for start in range(0, len(named[0][1]) if named else 0, step):
        rows = slice(start, start + step)
        cells = [
            (dates[n][rows] if n in dates else _cells(own.iloc[rows], float_format)).fill_null("")
            for n, (_, own) in enumerate(named)
        ]
        lines = pc.binary_join_element_wise(*cells, ",")
        if len(cells) == 1:  # in quotes, so that no reader takes an empty cell for a blank line
            lines = pc.if_else(pc.equal(lines, ""), '""', lines)
        block = pa.ListArray.from_arrays([0, len(lines)], lines)
        yield pc.binary_join(block, "\n")[0].as_buffer().to_pybytes() + b"\n"


def _write_parquet(pieces: Iterator[Columns], file: BinaryIO) -> None:
    from pyarrow.parquet import ParquetWriter

    def table_of(named: Columns) -> pa.Table:
        names = [name for name, _ in named]
        names = [
            f"{name}@{n}" if names.count(name) > 1 else name for n, name in enumerate(names, 1)
        ]
        return pa.table([pa.array(_typed(values), from_pandas=True) for _, values in named], names)

    first = table_of(next(pieces))
    repeating = [field.name for field in first.schema if not pa.types.is_floating(field.type)]
    options = {"use_dictionary": repeating, "write_page_checksum": True}
    with ParquetWriter(file, first.schema, **options) as writer:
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


def _cells(column: pd.Series, float_format: str | None) -> pa.Array:
    if column.dtype.kind == "f":
        values = column.to_numpy(dtype=float, na_value=np.nan)
        if float_format:
            return pa.array([*map(float_format.__mod__, values.tolist())], mask=np.isnan(values))
        return printed(pd.Series(values))
    cells = printed(column)
    if column.dtype.kind in "iu":
        return cells
    is_number = pc.match_substring_regex(cells, r"^-[0-9]+\.?[0-9]*$")
    is_odd = pc.and_not(pc.match_substring_regex(cells, _MAY_CHANGE), is_number).fill_null(False)
    odd = cells.filter(is_odd).dictionary_encode()
    safe = pa.array([*map(text_cell, odd.dictionary.to_pylist())], pa.string())
    return pc.replace_with_mask(cells, is_odd, safe.take(odd.indices))


def text_cell(value: object) -> str:
    """Return text as a cell of a CSV file, which a spreadsheet will not run."""
    text = str(value)
    is_formula = text.lstrip(" ").startswith(_FORMULA_STARTS)
    if is_formula and (to_number(text, ".") is None or text[-1].isalpha()):  # -inf is a formula
        text = "'" + text
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text
