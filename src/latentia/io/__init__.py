"""Tables: reading delimited text as people save it, and writing CSV."""

from latentia.io._read import read_observations, read_series, read_table
from latentia.io._sequences import Sequences
from latentia.io._write import write_table

__all__ = ["Sequences", "read_observations", "read_series", "read_table", "write_table"]
