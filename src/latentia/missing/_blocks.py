"""Patterns that remove one block from a series. Values already missing in it stay uncounted."""

from collections.abc import Iterable
from typing import Any

from latentia._validation import generator
from latentia.exceptions import InputError
from latentia.missing._canvas import Canvas, Masked
from latentia.missing._inputs import real


def _cut(canvas: Canvas, starts: Iterable[int], end: int) -> Masked:
    for column, start in enumerate(starts):
        canvas.removed[start : min(start + canvas.width, end), column] = True
    return canvas.result()


def aligned(
    Y: Any, rate_series: float, *, rate_dataset: float = 1.0, offset: float = 0.1
) -> Masked:
    """Remove the same block, right after the offset, from the first series."""
    canvas = Canvas(Y, rate_series, offset, rate_dataset)
    return _cut(canvas, [canvas.start] * canvas.n_chosen, canvas.n_rows)


def blackout(Y: Any, rate_series: float, *, offset: float = 0.1) -> Masked:
    """Remove the same block, right after the offset, from every series."""
    return aligned(Y, rate_series, offset=offset)


def scattered(
    Y: Any, rate_series: float, *, rate_dataset: float = 1.0, offset: float = 0.1, seed: Any = None
) -> Masked:
    """Remove a block from each of the first series, each at a random place of its own."""
    canvas = Canvas(Y, rate_series, offset, rate_dataset)
    last = canvas.n_rows - canvas.width
    starts = generator(seed).integers(canvas.start, last + 1, canvas.n_chosen)
    return _cut(canvas, starts, canvas.n_rows)


def disjoint(Y: Any, rate_series: float, *, limit: float = 1.0, offset: float = 0.1) -> Masked:
    """Remove a block from each series in turn, end to end, up to the share `limit` of the rows."""
    return overlap(Y, rate_series, shift=0, limit=limit, offset=offset)


def overlap(
    Y: Any, rate_series: float, *, shift: float = 0.05, limit: float = 1.0, offset: float = 0.1
) -> Masked:
    """Like `disjoint`, but each block shares ⌊N·shift⌋ rows with the one before."""
    canvas = Canvas(Y, rate_series, offset)
    shared = canvas.rows_in(real("shift", shift, 1, zero=True))
    end = canvas.rows_in(real("limit", limit, 1))
    if shared >= canvas.width:
        raise InputError(f"a shift of {shared} rows must be less than a block's {canvas.width}")
    if end < canvas.start + canvas.width:
        raise InputError(f"limit={limit} ends at row {end}, before the first block does")
    # A block is the last once it reaches the end: the next would start at `end - shared` or later.
    starts = range(canvas.start, end - shared, canvas.width - shared)
    return _cut(canvas, starts[: canvas.n_series], end)
