import io
import sys

import numpy as np
import pandas as pd
import pytest

from latentia.exceptions import InputError
from latentia.io import Sequences, filled_table, read_source, write_table


@pytest.fixture
def refill(saved, tmp_path):
    """Fill every hole with 9.5, and return the lines written."""

    def run(text, columns="y", extra=None, **options):
        source = read_source("-" if text is None else saved(text), columns, **options)
        sequences = Sequences(source.frame, "by" in options, regular=True)
        filled = np.full((len(sequences.inserted), np.size(columns)), 9.5)
        more = {name: {ending: sequences.inserted * 1} for name, ending in (extra or {}).items()}
        write_table(filled_table(source, sequences, filled, more), tmp_path / "out.csv")
        return (tmp_path / "out.csv").read_text().splitlines()

    return run


def test_other_cells_keep_their_text(refill):
    lines = ["id,y,flag,x,note", '007,1.50,TRUE,1e3,"1,2"', "008,NA,NA,-200,", "009,-200,,0.10,3"]
    expected = [*lines[:2], "008,9.5,NA,-200,", "009,9.5,,0.10,3"]
    assert refill("\n".join(lines), missing=-200) == expected


def test_a_european_file(refill):
    text = "Date;Time;y;x;code;;\n" + "".join(
        f"13/03/2031;{hour}.00.00;{y};{x};007;;\n"
        for hour, y, x in [(18, "2,6", "1.234,5"), (19, -200, "<1"), (20, 2, "0,50"), (22, 3, 1)]
    )
    assert refill(text + ";;;;;;\n", time=["Date", "Time"], missing=-200, extra={"y": "new"}) == [
        "Date,Time,y,y_new,x,code",
        "13/03/2031,18.00.00,2.6,0,1234.5,007",
        "13/03/2031,19.00.00,9.5,0,<1,007",
        "13/03/2031,20.00.00,2,0,0.50,007",
        "13/03/2031,21.00.00,9.5,1,,",
        "13/03/2031,22.00.00,3,0,1,007",
    ]


@pytest.mark.parametrize(
    ("freq", "form"),
    [
        ("h", "%Y-%m-%d %H:%M:%S"),
        ("h", "%Y-%m-%dT%H:%M:%SZ"),
        ("h", "%Y-%m-%dT%H:%M+05:30"),
        ("h", "%Y-%m-%d,%H:%M:%S-0800"),
        ("h", "%m/%d/%y,%I:%M %p"),
        ("250ms", "%Y-%m-%d %H:%M:%S.%f"),
        ("D", "%d.%m.%Y"),
        ("D", "%d %b %Y"),
        ("D", "%Y%m%d"),
        ("D", "%Y,%m,%d"),
        ("MS", "%Y-%m"),
        ("MS", "%b %Y"),
        ("YS", "%Y"),
    ],
)
def test_inserted_times_are_written_like_the_others(refill, freq, form):
    names = list("abc"[: form.count(",") + 1])
    stamps = pd.date_range("2031-01-25 20:00", periods=20, freq=freq).strftime(form)
    lines = [",".join([*names, "y"]), *(stamps + ",9.5")]
    assert refill("\n".join(lines[:5] + lines[7:]), time=names) == lines


@pytest.mark.parametrize(
    "stamps",
    [["1959Q1", "1959Q2", "1959Q3", "1959Q4", "1960Q1"], ["0.1", "0.2", "0.3", "0.4", "0.5"]],
)
def test_inserted_numbers_and_labels(refill, stamps):
    lines = ["t,y", *(f"{stamp},9.5" for stamp in stamps)]
    assert refill("\n".join(lines[:3] + lines[4:]), time="t") == lines


def test_groups_and_channels(refill):
    text = "id,t,y,z\n01,1,1,\n01,2,2,2\n01,3,3,3\n01,5,,5\n02,1,6,6\n"
    lines = refill(text, ["z", "y"], time="t", by="id")
    assert lines[1:] == [
        "01,1,1,9.5",
        "01,2,2,2",
        "01,3,3,3",
        "01,4,9.5,9.5",
        "01,5,9.5,5",
        "02,1,6,6",
    ]


def test_the_users_names_survive(refill):
    lines = refill(",y,y_low,x,x\n0,,a,1,2\n1,2,b,3,4\n", extra={"y": "low"})
    assert lines[:2] == [",y,y_low_2,y_low,x,x", "0,9.5,0,a,1,2"]


def test_one_column_from_standard_input(refill, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"y\n1\n\n3\n")))
    assert refill(None) == ["y", "1", "9.5", "3"]


def test_values_must_fit(saved):
    source = read_source(saved("y\n1\nNA\n"))
    sequences = Sequences(source.frame, grouped=False)
    with pytest.raises(InputError, match="2 columns"):
        filled_table(source, sequences, np.zeros((2, 2)))
    with pytest.raises(InputError, match="no column 'z'"):
        filled_table(source, sequences, np.zeros(2), {"z": {}})
