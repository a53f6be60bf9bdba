"""Whatever a table holds, reading it gives its values or a `LatentiaError`."""

import contextlib
import csv
import functools
import io
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from latentia.exceptions import LatentiaError
from latentia.io import LineReader, future_index, read_series, read_source, read_table, write_table

# Each example overwrites the one scratch file.
FUZZ = functools.partial(settings, suppress_health_check=list(HealthCheck))
NAMES = ["flow", "Débit (m³/s)", "a, b", 'the "level"', "rate;day", "CO2", "x|y"]
NUMBERS = st.floats(allow_nan=False, allow_infinity=False) | st.integers(-5000, 5000).map(
    lambda n: n / 1000
)


@st.composite
def frames(draw):
    """Columns of floats with gaps, by date. The last row has no gap, since it could be padding."""
    n, names = draw(st.integers(2, 9)), draw(st.permutations(NAMES))[: draw(st.integers(1, 3))]
    cells = st.lists(NUMBERS | st.just(np.nan), min_size=n - 1, max_size=n - 1)
    index = pd.date_range("2024-01-13", periods=n, name="when")
    return pd.DataFrame({name: [*draw(cells), draw(NUMBERS)] for name in names}, index)


@st.composite
def dialects(draw):
    choices = {
        "sep": [",", ";", "\t", "|"],
        "decimal": [".", ","],
        "gap": ["", "NA", "nan", "#N/A"],
        "newline": ["\n", "\r\n", "\r"],
        "quoting": [csv.QUOTE_MINIMAL, csv.QUOTE_ALL],
        "encoding": ["utf-8", "utf-8-sig", "utf-16", "cp1252"],
        "dates": [None, "%Y-%m-%d", "%d.%m.%Y", "%m/%d/%Y %H:%M", "%d %b %Y"],
        "titles": [[], [["Station 12"], []], [["# exported today"]]],
        "padding": [[], [""]],
    }
    return {key: draw(st.sampled_from(options)) for key, options in choices.items()}


def spelled(frame, *, sep, decimal, gap, newline, quoting, encoding, dates, titles, padding):
    rows = [[*frame]] + [
        [repr(x).replace(".", decimal) if x == x else gap for x in row]
        for row in frame.to_numpy().tolist()
    ]
    if dates:
        stamps = ["when", *frame.index.strftime(dates)]
        rows = [[stamp, *row] for stamp, row in zip(stamps, rows, strict=True)]
    writer = csv.writer(
        out := io.StringIO(), delimiter=sep, lineterminator=newline, quoting=quoting
    )
    writer.writerows(titles + [row + padding for row in rows])
    return out.getvalue().encode(encoding)


def packed(frame, kind):
    (frame.to_parquet if kind == "parquet" else frame.to_excel)(out := io.BytesIO())
    return out.getvalue()


def assert_same(found, frame, dated=True):
    assert list(found) == list(frame)
    np.testing.assert_array_equal(found, frame)
    assert not dated or list(found.index) == list(frame.index)


@FUZZ(max_examples=120)
@given(frames(), dialects())
def test_a_table_survives_any_dialect(monkeypatch, saved, frame, dialect):
    content, dated = spelled(frame, **dialect), bool(dialect["dates"])
    options = {"encoding": dialect["encoding"], "time": "when" if dated else None}
    with contextlib.suppress(LatentiaError):  # what is left to be found may be ambiguous
        assert_same(read_table(saved(content), list(frame), **options), frame, dated)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
    options |= {"sep": dialect["sep"], "decimal": dialect["decimal"]}
    assert_same(read_table("-", list(frame), **options), frame, dated)


@FUZZ(max_examples=10)
@given(frames(), st.sampled_from(["parquet", "xlsx"]))
def test_a_table_survives_parquet_and_xlsx(monkeypatch, frame, kind):
    if kind == "xlsx":  # whose writer keeps 16 digits
        frame = frame.clip(-1e300, 1e300).map(lambda x: float(f"{x:.15g}"))
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(packed(frame, kind))))
    assert_same(read_table("-", list(frame), time="when"), frame)


PIECES = [*',;\t| \n\n\n\r"#.-:/', "1", "0", "2.5", "1,5", "1e999", "9" * 25, "y", "t", "NA", "inf"]
PIECES += ["TRUE", "Total", "2024-01-02", "13/01/2024", "10:30", "Z", "+01:00", "é", "٣", "\x1f"]
SOUP = st.lists(st.sampled_from(PIECES), max_size=30).map("".join)


@FUZZ(max_examples=200)
@given(
    st.sampled_from(["", "y\n", "t,y\n", "t;y\n1;2\n", "t,y\n2024-01-01,1\n"]), SOUP, st.binary()
)
def test_any_bytes_give_a_table_or_an_error(saved, head, text, noise):
    path = saved((head + text).encode() + noise * (len(noise) > 8))
    for read in (read_table, read_source, functools.partial(read_series, time="t", words=True)):
        with contextlib.suppress(LatentiaError):
            found = read(path)
            assert isinstance(getattr(found, "frame", found), pd.DataFrame)
    with contextlib.suppress(LatentiaError):
        lines = LineReader(["y"], {}, time=["t"])
        for line in filter(None, map(lines.read, io.StringIO(head + text, newline=None))):
            assert line.fault or len(line.values) == 1


SOUND = pd.DataFrame(
    {"flow": np.arange(12) / 4}, pd.date_range("2024-01-13", periods=12, name="when")
)
PACKED = {kind: packed(SOUND, kind) for kind in ("parquet", "xlsx")}
DAMAGE = st.tuples(st.integers(0, 9999), st.integers(0, 3), st.binary(max_size=3))


def damaged(content, place, length, patch):
    at = place * 7919 % len(content)
    return content[:at] + patch + content[at + length :]


@pytest.mark.parametrize("kind", PACKED)
def test_a_file_that_was_cut_short_is_refused(saved, kind):
    for size in range(4, len(PACKED[kind]), 211):
        with pytest.raises(LatentiaError):
            read_table(saved(PACKED[kind][:size]))


@FUZZ(max_examples=30)
@given(DAMAGE)
def test_a_damaged_workbook_is_right_or_refused(saved, damage):
    with contextlib.suppress(LatentiaError):
        assert_same(read_series(saved(damaged(PACKED["xlsx"], *damage)), time="when"), SOUND)


@FUZZ(max_examples=60)
@given(st.integers(0, 9999), st.binary(min_size=1, max_size=2))
@example(985, b"\0")  # in pandas' metadata
def test_damaged_parquet_is_a_table_or_refused(saved, place, patch):
    """Its pages have no checksums as a rule, so a changed value cannot be noticed."""
    with contextlib.suppress(LatentiaError):
        assert len(read_table(saved(damaged(PACKED["parquet"], place, len(patch), patch)))) <= 12


@FUZZ(max_examples=20)
@given(DAMAGE)
def test_a_sheet_of_faulty_xml_is_a_table_or_refused(saved, damage):
    with (
        zipfile.ZipFile(io.BytesIO(PACKED["xlsx"])) as book,
        zipfile.ZipFile(out := io.BytesIO(), "w") as copy,
    ):
        for name in book.namelist():
            part = book.read(name)
            copy.writestr(name, damaged(part, *damage) if "worksheets" in name else part)
    with contextlib.suppress(LatentiaError):
        assert len(read_table(saved(out.getvalue()))) <= 12


def test_damage_to_our_own_parquet_is_noticed(tmp_path):
    write_table(pd.DataFrame({"y": [np.pi, np.e]}), path := tmp_path / "own.parquet")
    path.write_bytes(path.read_bytes().replace(np.float64(np.pi).tobytes(), bytes(8)))
    with pytest.raises(LatentiaError, match="damaged"):
        read_table(path)


def test_a_column_of_bytes_does_not_spoil_the_others(saved):
    frame = pd.DataFrame({"shape": [b"\x01\xff\0\n", None], "site": [b"a", b"b"], "y": [1.5, 2.5]})
    found = read_table(saved(packed(frame, "parquet")), "y", by="site")
    assert found.to_dict("list") == {"y": [1.5, 2.5], "site": ["a", "b"]}


def test_times_too_small_to_count_are_irregular():
    assert future_index(pd.Index([1e-320, 2e-320, 3e-320]), 2).name == "step"


def test_parquet_that_is_too_large_is_not_called_damaged(saved, monkeypatch):
    monkeypatch.setattr("latentia.io._binary.MAX_CELLS", 20)
    with pytest.raises(LatentiaError, match="csv: the table is over the limit"):
        read_table(saved(PACKED["parquet"]))
