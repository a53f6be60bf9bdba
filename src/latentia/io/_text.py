"""The text of a file or of standard input."""

import os
import sys
from contextlib import nullcontext

from latentia._files import PathLike
from latentia.exceptions import CSVLoadError, InputError

MAX_BYTES = 4 * 2**30
_ENCODING_HINT = "save it as UTF-8 CSV, or set the encoding option (such as cp1252 or utf-16)"


def read_text(source: PathLike, encoding: str) -> str:
    """Return the decoded text, with every line ending as a line feed."""
    data = _read_bytes(source)
    try:
        text = data.decode(encoding)
    except LookupError:
        raise InputError(f"the encoding option names no text encoding: {encoding!r}") from None
    except UnicodeError as error:
        line = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise CSVLoadError(f"line {line} is not {encoding} text; {_ENCODING_HINT}") from None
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
