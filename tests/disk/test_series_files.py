"""The files that are read in chunks, and those that are written."""

import numpy as np
import pandas as pd
import pytest

from latentia import disk, pmc
from latentia.disk.series import Series
from latentia.exceptions import InputError
from tests.oracles import models

VALUES = np.arange(30.0).reshape(10, 3)


@pytest.mark.parametrize("array", [VALUES, np.asfortranarray(VALUES), VALUES.astype(">i2")])
def test_arrays(array, tmp_path):
    np.save(path := tmp_path / "y.npy", array)
    np.testing.assert_array_equal(Series(path).read(2, 5), VALUES[2:5])
    np.testing.assert_array_equal(Series(path, 1, missing=4).read(0, 3), [1, np.nan, 7])


def test_tables(tmp_path):
    frame = pd.DataFrame(
        {"Flow": pd.array([1, None, 3], "Int64"), "b": np.float32([0.5, -99.9, 2]), "s": [*"xyz"]}
    )
    frame.to_parquet(path := tmp_path / "t.parquet", row_group_size=2)
    series = Series(path, ["b", "flow"], missing="-99.9")
    assert series.names == ["b", "Flow"]
    np.testing.assert_array_equal(series.read(0, 9), [[0.5, 1], [np.nan, np.nan], [2, 3]])
    np.save(records := tmp_path / "t.npy", frame[["b"]].to_records(index=False))
    np.testing.assert_array_equal(Series(records, missing=-99.9).read(0, 3), [0.5, np.nan, 2])
    for column, message in [(None, "among 'Flow', 'b'"), ("s", "numbers"), ("c", "no column 'c'")]:
        with pytest.raises(InputError, match=message):
            Series(path, column)


@pytest.mark.parametrize("mode", ["r+", "c"])
def test_a_maps_unsaved_changes_survive(tmp_path, mode):
    np.save(path := tmp_path / "y.npy", VALUES)
    (mapped := np.load(path, mmap_mode=mode))[3] = -1
    series = Series(mapped[1:, 2])
    assert series.read(2, 3) == series.read(2, 3) == mapped[3, 2] == -1


def test_unusable_files(tmp_path):
    path, model = tmp_path / "y.npy", pmc.PMCModel.from_dict(models.plain())
    for array, message in [
        (np.array([1, None]), "not a whole array of numbers"),
        (np.array(["a"]), "real numbers"),
        (VALUES.T, "rows must be the time steps"),
        (VALUES, "the model has 1 channel"),
        (np.array([0, np.inf]), "row 1 .* holds inf"),
        (np.array([np.nan]), "every value"),
    ]:
        np.save(path, array)
        with pytest.raises(InputError, match=message):
            disk.score(model, path)
    for source in (path, np.load(path, mmap_mode="r")[:1]):
        with pytest.raises(InputError, match="also an input"):
            disk.classify(model, source, path)
    for content, message in [
        (path.read_bytes()[:-3], "not a whole array"),
        (b"PAR1\0\0", "damaged"),
        (b"y\n1\n", "only .npy and Parquet"),
    ]:
        (other := tmp_path / "other").write_bytes(content)
        with pytest.raises(InputError, match=message):
            disk.score(model, other)


@pytest.mark.parametrize("suffix", [".parquet", ".csv", ".npy"])
def test_outputs(tmp_path, suffix):
    model = pmc.PMCModel.from_dict(models.plain()).replace(names=("dry", "wet"))
    y, out = pmc.simulate(model, 50, 0)[1], tmp_path / f"out{suffix}"
    disk.classify(model, y, out, chunk_rows=3)
    table = {".parquet": pd.read_parquet, ".csv": pd.read_csv, ".npy": np.load}[suffix](out)
    states, probs, _ = pmc.classify(model, y)
    assert list(table["state"]) == [k if suffix == ".npy" else model.names[k] for k in states]
    np.testing.assert_allclose(table["prob_wet"], probs[:, 1], atol=1e-8)
