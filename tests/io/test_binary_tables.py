"""Parquet files and workbooks give what the clean CSV gives."""

import numpy as np
import openpyxl
import pandas as pd
import pytest

from latentia.exceptions import CSVLoadError
from latentia.io import _binary, read_series, read_source, read_table, write_table


@pytest.fixture
def frame():
    values = np.random.default_rng(0).normal(size=12).round(12)
    values[[0, 5]] = np.nan
    return pd.DataFrame(
        {
            "when": pd.date_range("2024-01-30", periods=12, freq="6h"),
            "flow": values,
            "count": np.arange(12) % 5,
            "site": ['a, "b"', "007", "é"] * 4,
            "open": [True, False] * 6,
        }
    )


def saved(frame, path):
    writer = {".csv": frame.to_csv, ".parquet": frame.to_parquet, ".xlsx": frame.to_excel}
    writer[path.suffix](path, index=False)
    return path


@pytest.mark.parametrize("suffix", [".parquet", ".xlsx"])
@pytest.mark.parametrize(
    "options",
    [{"time": "when"}, {"columns": "FLOW", "by": "site"}, {"columns": "count", "missing": 4}],
)
def test_same_as_csv(frame, tmp_path, suffix, options):
    expected = read_table(saved(frame, tmp_path / "t.csv"), **options)
    found = read_table(saved(frame, tmp_path / f"t{suffix}"), **options)
    pd.testing.assert_frame_equal(found, expected, check_exact=True)


@pytest.mark.parametrize("suffix", [".parquet", ".xlsx"])
def test_one_column_keeps_its_gaps(frame, tmp_path, suffix):
    found = read_series(saved(frame[["flow"]], tmp_path / f"t{suffix}"), decimal=",")
    np.testing.assert_array_equal(found["flow"], frame["flow"])


@pytest.mark.parametrize("width", [1, 2])
def test_parquet_keeps_numeric_names_every_digit_and_last_gaps(tmp_path, width):
    values = np.random.default_rng(1).normal(size=(9, width)) * 1e-7
    values[[0, 7, 8]] = np.nan
    names = ["2020", "2021"][:width]
    found = read_table(saved(pd.DataFrame(values, columns=names), tmp_path / "t.parquet"))
    assert list(found) == names
    np.testing.assert_array_equal(found, values)


def test_a_workbooks_numbers_typed_as_text(tmp_path):
    path = saved(pd.DataFrame({"y": [1.125, "2,250", 3]}), tmp_path / "t.xlsx")
    assert read_series(path, decimal=",")["y"].tolist() == [1.125, 2.25, 3]


def test_parquet_index_and_time_zone(frame, tmp_path):
    frame = frame.set_index("when").tz_localize("Europe/Paris").rename_axis(None)
    frame[["flow"]].to_parquet(path := tmp_path / "t.parquet")
    assert list(read_table(path)) == ["index", "flow"]
    assert (read_series(path, time="index").index == frame.index).all()


def test_titles_sheets_and_the_row_of_a_fault(tmp_path):
    book = openpyxl.Workbook()
    for row in (["Station 4"], [], [None, "t", "y"], *([None, n, n * n / 4] for n in range(8))):
        book.active.append(row)
    book.create_sheet("blank")
    book.save(path := tmp_path / "t.xlsx")
    assert read_series(path)["y"].tolist() == [n * n / 4 for n in range(8)]
    book["blank"].append(["calibrated in May"])
    book.save(path)
    assert len(read_series(path)) == 8
    book.create_sheet("notes").append(["offset", 0.3])
    book.active["C9"] = "#DIV/0!"
    book.save(path)
    with pytest.raises(CSVLoadError, match=r"sheet option to one of \['Sheet', 'notes'"):
        read_series(path)
    with pytest.raises(CSVLoadError, match="line 9, column 'y'"):
        read_series(path, "y", sheet="sheet")


@pytest.mark.parametrize("suffix", [".parquet", ".xlsx"])
def test_damaged_empty_and_huge_files(frame, tmp_path, monkeypatch, suffix):
    path = saved(frame, tmp_path / f"t{suffix}")
    path.write_bytes(path.read_bytes()[:-200])
    with pytest.raises(CSVLoadError, match=r"damaged|not a sound"):
        read_table(path)
    with pytest.raises(CSVLoadError, match="no data rows"):
        read_table(saved(frame[:0], path))
    monkeypatch.setattr(_binary, "MAX_CELLS", 10)
    monkeypatch.setattr(_binary, "MAX_WORKBOOK_BYTES", 10)
    with pytest.raises(CSVLoadError, match="over"):
        read_table(saved(frame, path))


def test_writing_parquet(frame, tmp_path):
    write_table(frame.set_index("when"), path := tmp_path / "out.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet(path), frame, check_dtype=False, check_exact=True)
    write_table(read_source(saved(frame, tmp_path / "t.csv"), "flow").cells, path)
    found = pd.read_parquet(path)
    np.testing.assert_array_equal(found["flow"], frame["flow"])
    assert (found["count"].dtype.kind, found["site"][1]) == ("i", "007")
