"""Tables: reading them as people save them, following their time axis, and writing them."""

from latentia.io._cadence import future_index
from latentia.io._lines import Line, LineReader
from latentia.io._read import (
    read_observations,
    read_series,
    read_source,
    read_table,
    read_with_states,
)
from latentia.io._sequences import Sequences, is_newest_first
from latentia.io._source import Source, filled_table, imputed_table
from latentia.io._write import text_cell, write_table

__all__ = [
    "Line", "LineReader", "Sequences", "Source", "filled_table", "future_index",
    "imputed_table", "is_newest_first", "read_observations", "read_series", "read_source",
    "read_table", "read_with_states", "text_cell", "write_table",
]  # fmt: skip
