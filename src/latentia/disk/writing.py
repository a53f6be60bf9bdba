"""Each row's state and its probabilities, written as they come."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from latentia._files import PathLike, atomic_path
from latentia._numerics import Array
from latentia.exceptions import InputError
from latentia.io._write import PARQUET_SUFFIXES, write_pieces
from latentia.markov.kernels import most_probable
from latentia.pmc.observing import typed


def check_format(path: PathLike | None) -> None:
    if path is not None and Path(path).suffix.lower() not in (*PARQUET_SUFFIXES, ".npy", ".csv"):
        raise InputError(f"cannot write {path}: its name must end in .parquet, .npy or .csv")


def write_states(pieces: Iterable[Array], rows: int, names: Sequence[str], path: PathLike) -> None:
    """From (K, n) probabilities. A .npy file holds records, with the states' numbers."""
    suffix = Path(path).suffix.lower()
    fields = np.dtype([("state", "<i2"), *((f"prob_{name}", "<f8") for name in names)])

    def tables() -> Iterator[pd.DataFrame]:
        for probs in pieces:
            states = np.empty(probs.shape[1], np.int64)
            most_probable(np.ascontiguousarray(probs), 0, states)
            probs = probs.round(8) if suffix == ".csv" else probs
            table = pd.DataFrame(probs.T, columns=fields.names[1:], copy=False)  # type: ignore[index]
            named = suffix != ".npy" and list(names) != list(map(str, range(len(names))))
            codes = states.astype(np.int16)
            table.insert(
                0, "state", pd.Categorical.from_codes(codes, typed(names)) if named else codes
            )
            yield table

    if suffix != ".npy":
        return write_pieces(tables(), path)
    with atomic_path(path) as scratch, open(scratch, "wb") as file:
        # The header of an array that takes no memory.
        blank = np.broadcast_to(np.zeros((), fields), rows)
        np.lib.format.write_array_header_2_0(file, np.lib.format.header_data_from_array_1_0(blank))
        for table in tables():
            file.write(np.rec.fromarrays([column for _, column in table.items()], fields).tobytes())
