"""Parquet files and workbooks as the CSV that they stand for, so that one reader serves all."""

import csv
import datetime
import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow as pa

from latentia.exceptions import CSVLoadError
from latentia.io._printing import printed

PARQUET_MARK, ZIP_MARK = b"PAR1", b"PK\x03\x04"
MAX_CELLS = 200_000_000  # about 4 GiB as text
MAX_WORKBOOK_BYTES = 2**30  # unpacked


@contextmanager
def parquet_faults() -> Iterator[None]:
    try:
        yield
    except (CSVLoadError, MemoryError):
        raise
    except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
        raise CSVLoadError(f"the Parquet file is damaged: {str(error).strip()}") from None


def parquet_text(data: bytearray) -> str:
    """A header and a line for each row. A pandas index comes first."""
    from pyarrow.csv import write_csv
    from pyarrow.parquet import ParquetFile

    with parquet_faults():
        file = ParquetFile(pa.BufferReader(data), page_checksum_verification=True)
        if file.metadata.num_rows * file.metadata.num_columns > MAX_CELLS:
            raise CSVLoadError(
                f"the table is over the limit of {MAX_CELLS:,} cells; "
                "latentia fit-large reads a series of any length"
            )
        table = file.read()
        index = (table.schema.pandas_metadata or {}).get("index_columns", [])
        named = sorted(
            zip(table.column_names, table.columns, strict=True), key=lambda it: it[0] not in index
        )
        names = [re.sub(r"^__index_level_\d+__$", "index", name) for name, _ in named]
        columns = [_printable(column) for _, column in named]
        write_csv(pa.table(columns, names), out := io.BytesIO())
    text = out.getvalue().decode()
    if table.num_rows and not any(column[-1].is_valid for column in columns):
        text = text[:-1] + "NA\n"  # empty rows at the end are gaps here, not padding
    return text


def _printable(column: Any) -> Any:
    if pa.types.is_integer(column.type):  # pandas would make floats of them beside a null
        return column
    values = column.to_pandas()
    if column.type in (pa.binary(), pa.large_binary()):  # text from old writers, or a geometry
        values = values.str.decode("utf-8", "replace").str.replace("\0", "\ufffd")
    return printed(values)


def workbook_text(data: bytearray, sheet: str | None, decimal: str | None) -> str:
    """A line for each row of one sheet, with the values that its formulas last had."""
    import openpyxl

    try:
        if sum(it.file_size for it in zipfile.ZipFile(io.BytesIO(data)).infolist()) > (
            MAX_WORKBOOK_BYTES
        ):
            raise CSVLoadError("the workbook unpacks to over 1 GiB; save the sheet as CSV")
        with warnings.catch_warnings(action="ignore"):  # of styles that it does not know
            book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
            rows = _chosen(book.worksheets, sheet)
    except (CSVLoadError, MemoryError):
        raise
    except Exception as error:  # openpyxl passes on whatever its zip and XML readers raise
        raise CSVLoadError(f"the file is not a sound xlsx workbook: {error}") from None
    cells = [[_cell(value, decimal or ".") for value in row] for row in rows]
    used = sorted({n for row in cells for n, cell in enumerate(row) if cell})
    lines = ([row[n] if n < len(row) else "" for n in used] for row in cells)
    csv.writer(out := io.StringIO(), lineterminator="\n").writerows(lines)
    return out.getvalue()


def _chosen(sheets: list[Any], name: str | None) -> list[tuple[Any, ...]]:
    """The rows of the named sheet, or of the only one that is more than a few notes."""
    found = {}
    for sheet in sheets:
        if sheet.title.casefold() == name.casefold() if name else sheet.sheet_state == "visible":
            sheet.reset_dimensions()  # some programs state them wrongly, which would lose rows
            found[sheet.title] = list(sheet.values)
    if not found:
        raise CSVLoadError(f"there is no sheet {name!r}; they are {[it.title for it in sheets]}")
    sizes = {title: sum(any(v is not None for v in row) for row in found[title]) for title in found}
    longest = max(sizes, key=sizes.__getitem__)
    tables = [
        title
        for title, rows in found.items()
        if title == longest
        or sizes[title] > sizes[longest] / 2
        or any(isinstance(value, int | float) for row in rows for value in row)
    ]
    if len(tables) > 1:
        raise CSVLoadError(f"several sheets hold data; set the sheet option to one of {tables}")
    return found[longest]


def _cell(value: Any, decimal: str) -> str:
    if isinstance(value, float):  # in the form of any numbers that were typed as text
        return str(value).replace(".", decimal)
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    return "" if value is None else " ".join(str(value).splitlines())
