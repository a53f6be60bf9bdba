"""Columns as text, by Arrow, which prints numbers exactly and far faster than Python."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc


def printed(column: pd.Series) -> pa.Array:
    """Return a column's cells, null where missing. A float is its shortest decimal."""
    if column.dtype.kind in "iuf":
        column = column.astype("float32") if column.dtype == "float16" else column
        cells = _joined(pa.array(column, from_pandas=True).cast("string"))
        return _with_points(cells) if column.dtype.kind == "f" else cells
    if isinstance(column.dtype, np.dtype) and column.dtype.kind == "M":
        stamps = column.dropna().to_numpy()
        for unit in ("M8[D]", "M8[s]"):  # as pandas does, leave out a clock that is always zero
            if (stamps.astype(unit) == stamps).all():
                return pa.array(column.to_numpy().astype(unit), from_pandas=True).cast("string")
    texts = column.astype(str).mask(column.isna())
    return _joined(pa.array(texts, pa.string(), from_pandas=True).cast("string"))


def _joined(cells: pa.Array | pa.ChunkedArray) -> pa.Array:
    return cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells


def _with_points(cells: pa.Array) -> pa.Array:
    """Write 1.0 for 1, so that a column of whole floats is read back as floats."""
    is_whole = pc.ascii_is_decimal(pc.ascii_ltrim(cells, "-"))
    return pc.if_else(is_whole, pc.binary_join_element_wise(cells, ".0", ""), cells)
