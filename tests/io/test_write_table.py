import csv

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from latentia.exceptions import InputError
from latentia.io import read_table, write_table


def test_cells_and_index(tmp_path):
    path = tmp_path / "out.csv"
    frame = pd.DataFrame({"p": [1 / 3, np.nan], "k": [-1, 2], "g": pd.Categorical(["a,b", None])})
    write_table(frame, path)
    assert path.read_text() == 'p,k,g\n0.3333333333333333,-1,"a,b"\n,2,\n'
    frame.index = pd.to_datetime(["2031-01-02", None]).rename("day")
    write_table(frame, path, float_format="%.2f")
    assert path.read_text() == 'day,p,k,g\n2031-01-02,0.33,-1,"a,b"\n,,2,\n'
    with pytest.raises(InputError, match="float_format"):
        write_table(frame, path, float_format="{:.2f}")


def test_text_stays_text_in_a_spreadsheet(tmp_path):
    risky = ["=A1", "+x", "-2+3", "@b", "\tc", "\rd", "-inf"]
    safe = ["-2.5", "+1e3", 'say "hi"', "a;=b"]
    write_table(pd.DataFrame({"=h": risky + safe}), tmp_path / "out.csv")
    with open(tmp_path / "out.csv", newline="") as file:
        cells = [cell for (cell,) in csv.reader(file)]
    assert cells == ["'" + text for text in ["=h", *risky]] + safe


def test_long_table_round_trips(tmp_path):
    frame = pd.DataFrame({"y": np.random.default_rng(0).normal(size=510_000)})
    frame.iloc[[0, -1]] = np.nan
    write_table(frame, tmp_path / "out.csv")
    assert_array_equal(read_table(tmp_path / "out.csv"), frame)


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(
    rows=st.lists(st.tuples(*[st.floats(allow_infinity=False)] * 3), max_size=6),
    width=st.integers(1, 3),
    marks=st.sampled_from([",.", ";,", ";.", "\t,", "|."]),
    newline=st.sampled_from(["\n", "\r\n"]),
)
def test_floats_round_trip_in_any_dialect(tmp_path_factory, rows, width, marks, newline):
    path = tmp_path_factory.getbasetemp() / "dialect.csv"
    frame = pd.DataFrame([*rows, (0.5, 0.5, 0.5)], columns=["a", "b", "c"]).iloc[:, :width]
    write_table(frame, path)
    path.write_text(path.read_text().translate(str.maketrans(",.", marks)), newline=newline)
    assert_array_equal(read_table(path, list(frame)), frame)


def test_every_kind_of_column(tmp_path):
    stamps = pd.to_datetime(["1969-12-31 23:59:59", None, "2031-01-02 00:00:00"])
    columns = {
        "whole": ([-2.0, np.nan, 1e22], ["-2.0", "", "1e+22"]),
        "counts": (pd.array([2**62 + 1, None, -1]), ["4611686018427387905", "", "-1"]),
        "flags": ([True, False, True], ["True", "False", "True"]),
        "mixed": ([-1.5, None, "-"], ["-1.5", "", "'-"]),
        "nothing": ([None] * 3, [""] * 3),
        "seconds": (stamps, ["1969-12-31 23:59:59", "", "2031-01-02 00:00:00"]),
        "finer": (
            stamps + pd.Timedelta("5ms"),
            ["1969-12-31 23:59:59.005", "", "2031-01-02 00:00:00.005"],
        ),
        "zoned": (
            stamps.tz_localize("UTC"),
            ["1969-12-31 23:59:59+00:00", "", "2031-01-02 00:00:00+00:00"],
        ),
    }
    write_table(pd.DataFrame({k: v[0] for k, v in columns.items()}), tmp_path / "out.csv")
    with open(tmp_path / "out.csv", newline="") as file:
        found = {name: cells for name, *cells in zip(*csv.reader(file), strict=True)}
    assert found == {k: v[1] for k, v in columns.items()}
