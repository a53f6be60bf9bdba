"""The text of a file or of standard input."""

import os
import sys
from contextlib import nullcontext
from typing import NamedTuple

from latentia._files import PathLike
from latentia.exceptions import CSVLoadError, InputError
from latentia.io import _binary

MAX_BYTES = 4 * 2**30
_ENCODING_HINT = "save it as UTF-8 CSV, or set the encoding option (such as cp1252 or utf-16)"
_NOT_READ = {
    b"\xd0\xcf\x11\xe0": "xls files and encrypted workbooks are not read; save it as xlsx or CSV",
    b"\x1f\x8b": "the file is compressed with gzip; unpack it, or export its table as CSV",
    b"\x93NUMPY": "this is a NumPy array and not a table; latentia fit-large reads those",
}


class Text(NamedTuple):
    """Lines that end in line feeds, and what the file's format settles about them."""

    text: str
    sep: str | None = None
    headed: bool = False  # whether the first line is known to be the header


def read_text(source: PathLike, encoding: str, sheet: str | None, decimal: str | None) -> Text:
    """Return the file as delimited text. Its first bytes tell its format."""
    data = _read_bytes(source)
    if data.startswith(_binary.ZIP_MARK):
        return Text(_checked(_binary.workbook_text(data, sheet, decimal)), ",")
    for mark, reason in _NOT_READ.items():
        if data.startswith(mark):
            raise CSVLoadError(reason)
    if sheet is not None:
        raise CSVLoadError("the sheet option is for xlsx workbooks, and this is not one")
    if data.startswith(_binary.PARQUET_MARK) and b"\0" in data:  # PAR1 could head a column
        return Text(_checked(_binary.parquet_text(data)), ",", headed=True)
    try:
        return Text(_checked(data.decode(encoding)))
    except LookupError:
        raise InputError(f"the encoding option names no text encoding: {encoding!r}") from None
    except UnicodeError as error:
        line = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise CSVLoadError(f"line {line} is not {encoding} text; {_ENCODING_HINT}") from None


def _checked(text: str) -> str:
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise CSVLoadError(f"line {line} holds a NUL character; {_ENCODING_HINT}")
    return text.removeprefix("\ufeff")


def _read_bytes(source: PathLike) -> bytearray:
    data = bytearray()
    try:
        size = 0 if source == "-" else os.path.getsize(source)
        with nullcontext(sys.stdin.buffer) if source == "-" else open(source, "rb") as stream:
            while max(size, len(data)) <= MAX_BYTES:
                if not (block := stream.read(2**22)):
                    return data
                data += block
    except OSError as error:
        raise CSVLoadError(error.strerror) from error
    raise CSVLoadError(f"the table is over the size limit of {MAX_BYTES / 2**30:g} GiB")
