"""The rows of a .npy file, a Parquet file or an array, read without keeping them resident."""

import hashlib
import mmap
import os
import tempfile
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from latentia._numerics import Array, Indices
from latentia._validation import listed
from latentia.exceptions import CSVLoadError, InputError
from latentia.io import _binary
from latentia.io._cells import fold, split_codes
from latentia.io._table import quoted
from latentia.pmc.observations import LARGEST
from latentia.regimes.choices import MAX_CHANNELS
from latentia.regimes.dataset import default_names

_BLOCK_CELLS = 2**20
_TALLY_ROWS = 250


class Survey(NamedTuple):
    digest: str  # of the values, whatever their file's format
    observed: Indices  # how many rows are observed, up to the end of each run of `_TALLY_ROWS`


class Series:
    """`preferred` columns are taken if none are named and the source has them."""

    def __init__(
        self, source: Any, columns: Any = None, missing: Any = (), preferred: Sequence[str] = ()
    ) -> None:
        self.path = source if isinstance(source, str | os.PathLike) else None
        self._wanted = [] if columns is None else [str(name) for name in listed(columns)]
        self._preferred, self.codes = list(preferred), split_codes(missing)[1]
        try:
            self._array, self.names, self._keys = self._opened(source)
        except (InputError, CSVLoadError) as error:
            raise InputError(f"{self.path}: {error}" if self.path else str(error)) from None
        self.d = len(self.names)

    def _opened(self, source: Any) -> tuple[Any, list[str], list[Any]]:
        """An array, the chosen columns' names, and the index of each in the array."""
        if self.path is not None:
            with open(source, "rb") as file:
                mark = file.read(6)
            if mark.startswith(_binary.PARQUET_MARK):
                array, names = self._unpacked(source)
                return array, names, [np.s_[:, c] for c in range(len(names))]
            if mark != np.lib.format.MAGIC_PREFIX:
                raise InputError(
                    "only .npy and Parquet files are read in chunks; convert it, or use "
                    "latentia fit if it fits in memory"
                )
            try:
                source = np.load(source, mmap_mode="r")
            except (ValueError, EOFError) as error:
                raise InputError(f"it is not a whole array of numbers: {error}") from None
        if not isinstance(source, np.ndarray) or np.ma.isMaskedArray(source):
            raise InputError(f"a series is a path or an array, not {type(source).__name__}")
        fields = source.dtype.names
        if source.ndim not in ((1,) if fields else (1, 2)) or not source.size:
            raise InputError(f"the array must have shape (N,) or (N, d), not {source.shape}")
        if fields:
            keys: dict[str, Any] = {name: name for name in fields}
            names = self._chosen({name: source.dtype[name].kind in "fiub" for name in fields})
        else:
            source = source[:, None] if source.ndim == 1 else source
            if source.dtype.kind not in "fiub":
                raise InputError(f"the data must be real numbers, not {source.dtype}")
            if source.shape[1] > min(MAX_CHANNELS, len(source)) and not self._wanted:
                raise InputError(f"the shape is {source.shape}, but rows must be the time steps")
            own = default_names(source.shape[1])
            keys = {name: np.s_[:, c] for c, name in enumerate(own)}
            numbers = {str(c): name for c, name in enumerate(own)}
            self._wanted = [numbers.get(name, name) for name in self._wanted]
            names = self._chosen(dict.fromkeys(own, True), otherwise=own)
        return source, names, [keys[name] for name in names]

    def _chosen(self, is_numeric: dict[str, bool], otherwise: Sequence[str] = ()) -> list[str]:
        spelled = {fold(name): name for name in is_numeric} | {name: name for name in is_numeric}
        numeric = [name for name, is_so in is_numeric.items() if is_so]
        names = [spelled.get(name, spelled.get(fold(name), name)) for name in self._wanted]
        names = names or self._preferred * ({*self._preferred} <= {*numeric}) or list(otherwise)
        if not (names or len(numeric) == 1):
            raise InputError(f"name a column of numbers among {quoted(numeric or [*is_numeric])}")
        for name in names:
            if name not in is_numeric:
                raise InputError(f"there is no column {name!r}; they are {quoted([*is_numeric])}")
            if not is_numeric[name]:
                raise InputError(f"column {name!r} does not hold numbers, as a large series must")
            if names.count(name) > 1:
                raise InputError(f"column {name!r} is named more than once")
        return names or numeric

    def _unpacked(self, path: Any) -> tuple[Array, list[str]]:
        """Parquet can be read only forwards, so its columns go once to a temporary file."""
        from pyarrow.parquet import ParquetFile

        kinds = (
            pa.types.is_floating,
            pa.types.is_integer,
            pa.types.is_boolean,
            pa.types.is_decimal,
        )
        with _binary.parquet_faults():
            file = ParquetFile(
                path, buffer_size=2**20, pre_buffer=False, page_checksum_verification=True
            )
            schema, rows = file.schema_arrow, file.metadata.num_rows
            index = (schema.pandas_metadata or {}).get("index_columns", [])
        names = self._chosen(
            {it.name: any(is_(it.type) for is_ in kinds) for it in schema if it.name not in index}
        )
        if not rows:
            raise InputError("there are no data rows")
        if repeated := [name for name in names if schema.names.count(name) > 1]:
            raise InputError(f"several columns are called {repeated[0]!r}")

        def blocks() -> Iterator[Array]:
            with _binary.parquet_faults(), file:
                for batch in file.iter_batches(2**16, columns=names, use_threads=False):
                    columns = [batch[name].cast("float64", safe=False) for name in names]
                    yield np.column_stack([c.to_numpy(zero_copy_only=False) for c in columns])

        # A code is compared in the precision of the column that holds it.
        if any(schema.field(name).type == "float32" for name in names):
            self.codes += np.array(self.codes, np.float32).tolist()
        with tempfile.TemporaryFile() as spool:
            try:
                spool.writelines(block.data for block in blocks())
                spool.flush()
            except CSVLoadError:
                raise
            except OSError as error:
                raise InputError(
                    f"cannot unpack it in {tempfile.gettempdir()}: {error.strerror}; "
                    "set TMPDIR to another folder"
                ) from None
            return np.memmap(spool, float, "r", shape=(rows, len(names))), names

    def __len__(self) -> int:
        return len(self._array)

    def read(self, start: int, stop: int) -> Array:
        """A copy of these rows: (n,) for one channel and (n, d) for more, with NaN in gaps."""
        rows = self._array[start:stop]
        values = np.empty((len(rows), self.d))
        step = max(1, 32 * _BLOCK_CELLS // max(abs(rows.strides[0]), 1))
        for first in range(0, len(rows), step):  # a wide table maps far more than is read
            part = slice(first, first + step)
            for c, key in enumerate(self._keys):
                values[part, c] = cells = rows[part][key]
                for code in self.codes:
                    values[part, c][cells == code] = np.nan
            self._release()
        return values[:, 0] if self.d == 1 else values

    def _release(self) -> None:
        """Give the mapped pages back, unless they may hold changes that the file does not."""
        owner, shared = self._array, False
        while isinstance(owner, np.ndarray):
            shared, owner = getattr(owner, "mode", None) in ("r", "r+", "w+"), owner.base
        if shared and isinstance(owner, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED"):
            owner.madvise(mmap.MADV_DONTNEED)

    @cached_property
    def survey(self) -> Survey:
        """One reading of all rows, which also refuses infinite values."""
        digest, counts = hashlib.sha256(str(self.d).encode()), []
        step = _TALLY_ROWS * max(1, _BLOCK_CELLS // self.d // _TALLY_ROWS)
        for start in range(0, len(self), step):
            values = self.read(start, start + step).reshape(-1, self.d)
            if (wild := np.abs(values) > LARGEST).any():
                row, c = np.argwhere(wild)[0]
                raise InputError(
                    f"row {start + row} (counting from 0) of {self.names[c]!r} holds "
                    f"{values[row, c]:g}; if it marks a gap, give it to the missing option"
                )
            values[holes := np.isnan(values)] = np.nan  # of the many kinds
            digest.update(values.data)
            edges = np.arange(0, len(values), _TALLY_ROWS)
            counts.append(np.add.reduceat(~holes.all(axis=1), edges, dtype=np.int64))
        return Survey(digest.hexdigest(), np.cumsum(np.concatenate(counts)))

    @property
    def n_observed(self) -> int:
        return int(self.survey.observed[-1])

    def count_observed(self, windows: Sequence[range]) -> float:
        """About how many of these windows' rows are observed."""
        totals = np.append(0, self.survey.observed)
        edges = np.minimum(np.arange(len(totals)) * _TALLY_ROWS, len(self))
        return float(np.diff(np.interp([(w.start, w.stop) for w in windows], edges, totals)).sum())

    def windows(self, rows: int, count: int, seed: int = 0) -> list[range]:
        """About `rows` rows in `count` windows, each from its own share of the observed rows.

        Their places are random, so that they cannot fall in step with a season.
        """
        if rows >= len(self):
            return [range(len(self))]
        length, observed = max(rows // count, 1), self.survey.observed
        shares = (np.arange(count) + np.random.default_rng(seed).random(count)) / count
        starts = _TALLY_ROWS * np.searchsorted(observed, shares * observed[-1], side="right")
        return self.merged([range(start, start + length) for start in starts.tolist()])

    def merged(self, windows: Sequence[range]) -> list[range]:
        """In order, inside the series, and joined where they meet."""
        found: list[range] = []
        for window in sorted(windows, key=lambda window: window.start):
            start, stop = max(window.start, 0), min(window.stop, len(self))
            if found and start <= found[-1].stop:
                start, stop = found[-1].start, max(stop, found.pop().stop)
            found += [range(start, stop)] * (start < stop)
        return found
