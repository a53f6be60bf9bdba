import pandas as pd
import pytest

from latentia.exceptions import CSVLoadError
from latentia.io import read_table


@pytest.fixture
def index_of(saved):
    def read(stamps, **options):
        text = "t;y\n" + "".join(f"{stamp};1\n" for stamp in stamps)
        return read_table(saved(text), "y", time="t", **options).index

    return read


@pytest.mark.parametrize(
    "stamps",
    [
        ["2031-02-13 18:30", "2031-02-01"],
        ["2031/02/13 18:30:00", "2031/02/01 00:00:00"],
        ["13/02/2031 18:30", "01/02/2031"],
        ["2/13/31 6:30 PM", "2/1/31 12:00 AM"],
        ["13.02.2031 18.30.00", "01.02.2031 00.00.00"],
        ["13 Feb 2031 18:30", "1 Feb 2031 00:00"],
    ],
)
def test_dates_stay_in_file_order(index_of, stamps):
    assert list(index_of(stamps)) == [pd.Timestamp(2031, 2, 13, 18, 30), pd.Timestamp(2031, 2, 1)]


def test_one_late_date_settles_the_order(index_of):
    assert index_of(["01/02/2031"] * 999 + ["01/13/2031"])[0] == pd.Timestamp(2031, 1, 2)


def test_ambiguous_dates_need_the_option(index_of):
    stamps = ["01/01/2031", "01/02/2031"]
    with pytest.raises(CSVLoadError, match=r"line 3.*'01/02/2031'.*dayfirst"):
        index_of(stamps)
    assert index_of(stamps, dayfirst=True)[1] == pd.Timestamp(2031, 2, 1)
    assert index_of(stamps, dayfirst=False)[1] == pd.Timestamp(2031, 1, 2)


def test_bad_dates(index_of):
    with pytest.raises(CSVLoadError, match=r"line 3.*not a date"):
        index_of(["2031-02-27", "2031-02-30", "2031-03-01"])
    with pytest.raises(CSVLoadError, match=r"line 2.*dayfirst"):
        index_of(["13/02/2031"], dayfirst=False)


def test_offsets_become_utc(index_of):
    index = index_of(["2031-03-30T01:00+01:00", "2031-03-30T03:00+02:00"])
    assert list(index) == [pd.Timestamp(2031, 3, 30, hour, tz="UTC") for hour in (0, 1)]


@pytest.mark.parametrize(
    ("stamps", "expected"),
    [
        (["1959Q2", "1959Q3"], ["1959Q2", "1959Q3"]),
        (["10:00", "10:05"], ["10:00", "10:05"]),
        (["1990", "1991"], [1990, 1991]),
        (["0,5", "1"], [0.5, 1]),
        (["1700000000000000001", "1700000000000000002"], [17 * 10**17 + 1, 17 * 10**17 + 2]),
    ],
)
def test_numbers_and_labels(index_of, stamps, expected):
    assert index_of(stamps).tolist() == expected


def test_joined_columns(saved):
    frame = read_table(saved("Day;Clock;y\n25/12/2031;07.15.00;1,5\n"), time=["day", "clock"])
    assert frame.index.name == "Day Clock"
    assert frame.to_dict() == {"y": {pd.Timestamp(2031, 12, 25, 7, 15): 1.5}}


def test_a_late_change_in_a_long_iso_column(index_of):
    stamps = ["2031-01-02 03:04:05"] * 500
    assert index_of([*stamps, ""])[-1] is pd.NaT
    assert index_of([*stamps, "2031/01/03 "])[-1] == pd.Timestamp(2031, 1, 3)
    zoned = index_of([stamp + "Z" for stamp in stamps] + ["2031-01-03 01:00+01:00"])
    assert zoned[-1] == pd.Timestamp(2031, 1, 3, tz="UTC")
    for cell in ("NaT", "17", "soon"):
        with pytest.raises(CSVLoadError, match=r"line 502.*not a date"):
            index_of([*stamps, cell])


@pytest.mark.parametrize(
    ("stamps", "message"),
    [
        (["2031-01-01", "2031-01-02", "now"], "line 4.*not a date"),
        (["2031-01-01 01:00+02:00", "2031-01-01 02:00"], "line 3.*no UTC offset"),
        (["24/01/13", "24/01/14", "24/01/15"], "line 2.*year first"),
        (["24.01.30 10:00", "24.01.31 10:00", "24.02.01 10:00"], "line 2.*year first"),
    ],
)
def test_stamps_that_pandas_would_misread(index_of, stamps, message):
    with pytest.raises(CSVLoadError, match=message):
        index_of(stamps)


def test_short_years_come_last_where_that_is_likelier_or_stated(index_of):
    assert index_of(["13/01/24", "14/01/24", "15/01/24"])[-1] == pd.Timestamp(2024, 1, 15)
    assert index_of(["31/12/20", "31/12/21"], dayfirst=True)[-1] == pd.Timestamp(2021, 12, 31)
