import numpy as np
import pandas as pd
import pytest

from latentia.exceptions import InputError
from latentia.io import Sequences, future_index, is_newest_first


def dates(freq, n=60, start="2031-01-01", **options):
    return pd.DatetimeIndex(pd.date_range(start, periods=n, freq=freq, **options), freq=None)


def regular(index):
    frame = pd.DataFrame({"y": np.arange(len(index), dtype=float)}, index=pd.Index(index))
    return Sequences(frame, grouped=False, regular=True)


FULL = {
    "seconds": dates("s"),
    "ten minutes": dates("10min"),
    "hours over a clock change": dates("h", start="2031-03-29 12:00", tz="Europe/Paris"),
    "days over a clock change": dates("D", start="2031-03-10", tz="Europe/Paris"),
    "weeks": dates("W"),
    "four weeks": dates("28D"),
    "months": dates("MS"),
    "mid-months": dates("MS") + pd.Timedelta(days=14, hours=6),
    "month ends": dates("ME"),
    "last working days": dates("BME"),
    "first working days": dates("BMS"),
    "quarters": dates("QE"),
    "years": dates("YS"),
    "working days": dates("B"),
    "Sunday to Thursday": dates(pd.offsets.CustomBusinessDay(weekmask="Sun Mon Tue Wed Thu")),
    "office hours": dates("bh", 160),
    "newest first": dates("D")[::-1],
    "working days, newest first": dates("B")[::-1],
    "integers": pd.Index(np.arange(60) * 5 + 3),
    "nanoseconds": pd.Index(17 * 10**17 + np.arange(60)),
    "tenths": pd.Index(np.arange(60) / 10),
    "halves": pd.Index(np.arange(60) + 0.5),
    "days as digits": dates("D").strftime("%Y%m%d").astype(int),
    "months as digits": dates("MS").strftime("%Y%m").astype(int),
    "periods": pd.period_range("1959Q1", periods=60, freq="Q"),
    "text quarters": pd.period_range("1959Q1", periods=60, freq="Q").astype(str),
    "hyphenated quarters": pd.period_range("1959Q1", periods=60, freq="Q").strftime("%Y-Q%q"),
    "text days": dates("B").astype(str),
    "date objects": pd.Index(dates("D").date),
    "durations": pd.to_timedelta(np.arange(60), "min"),
}


@pytest.mark.parametrize("full", FULL.values(), ids=FULL)
class TestRegularSeries:
    def test_absent_rows_return(self, full):
        absent = [20, 21, 22, 40, 41, 42, 43]
        sequences = regular(full.delete(absent))
        assert list(sequences.data.index) == list(full)
        assert np.flatnonzero(sequences.data.y.isna()).tolist() == absent
        assert np.flatnonzero(sequences.inserted).tolist() == absent
        assert "Inserted 7 absent rows" in sequences.notes[0]
        assert "(row 19)" in sequences.notes[0]

    def test_a_complete_series_gains_nothing(self, full):
        assert not regular(full).inserted.any()

    def test_the_future(self, full):
        future = future_index(full[:-15].delete([7, 8, 9]).rename("t"), 15)
        assert list(future) == list(full[-15:])
        assert future.name == "t"


def test_nothing_is_inserted_unless_asked():
    frame = pd.DataFrame({"y": 1.0}, index=dates("D").delete(5))
    sequences = Sequences(frame, grouped=False)
    assert sequences.data is frame
    assert sequences.notes == []


def test_jitter():
    full = dates("min", 500)
    shaken = full - pd.to_timedelta(np.random.default_rng(0).integers(0, 2, 500), "s")
    assert regular(shaken).notes == []
    assert np.flatnonzero(regular(shaken.delete([9, 70, 71])).inserted).tolist() == [9, 70, 71]
    assert future_index(shaken, 30)[-1] - shaken[-1] == pd.Timedelta(minutes=30)


def test_rounded_stamps_keep_their_true_step():
    full = pd.Index((np.arange(3000) / 60).round(3))
    index = regular(full.delete(range(1000, 1600))).data.index
    np.testing.assert_allclose(index, full, atol=0.011)


def test_holidays_are_not_gaps():
    sequences = regular(dates("B", 250).delete([13, 77, 78, 200]))
    assert not sequences.inserted.any()
    assert "3 breaks" in sequences.notes[0]


def test_one_weekend_shows_working_days():
    days = dates("B", 12, "2031-01-06")
    assert not regular(days[:8]).inserted.any()
    assert list(future_index(days[:8], 4)) == list(days[8:])


@pytest.mark.parametrize(("freq", "n"), [("h", 72), ("10min", 2016), ("D", 100)])
def test_chance_gaps_are_not_opening_hours(freq, n):
    for seed in range(20):
        kept = np.random.default_rng(seed).random(n) > 0.15
        kept[[0, -1]] = True
        assert (regular(dates(freq, n)[kept]).inserted == ~kept).all()


def test_irregular_series():
    index = pd.Index(np.random.default_rng(1).exponential(size=200).cumsum())
    sequences = regular(index)
    assert not sequences.inserted.any()
    assert "irregular" in sequences.notes[0]
    pd.testing.assert_index_equal(future_index(index, 2), pd.RangeIndex(1, 3, name="step"))


def test_a_clock_change_hides_no_rows():
    minutes = [*range(1, 117, 5), *[180] * 12, *range(181, 400, 5), *range(406, 600, 5)]
    sequences = regular(pd.Timestamp(2031, 3, 9) + pd.to_timedelta(minutes, "min"))
    assert list(sequences.data.index[sequences.inserted]) == [pd.Timestamp("2031-03-09 06:41")]
    assert "11 rows with the stamp of an earlier row" in sequences.notes[1]
    assert "03:00:00 (row 25)" in sequences.notes[1]


@pytest.mark.parametrize(
    ("middle", "note"),
    [
        ([22, 21, 20], "2 rows out of time order, the first at 21 (row 21)"),
        ([20, 90, 22], "1 row out of time order, at 22 (row 22)"),
        ([20, 20, 22], "1 row with the stamp of an earlier row, at 20 (row 21)"),
        ([20, np.nan, 22], "1 row without a stamp, at row 21"),
    ],
)
def test_misplaced_stamps_are_reported_and_left(middle, note):
    sequences = regular([*range(20), *middle, *range(23, 50)])
    assert sequences.data.y.tolist() == list(range(50))
    assert [note in line for line in sequences.notes] == [True]


@pytest.mark.parametrize("row", [0, 30, 59])
@pytest.mark.parametrize("year", [2013, 2032])
def test_a_mistyped_year(row, year):
    stamps = list(dates("s", start="2031-05-05 10:00"))
    stamps[row] = stamps[row].replace(year=year)
    with pytest.raises(InputError, match=rf"{stamps[row]} \(row {row}\)"):
        regular(stamps)


def test_labels_that_are_not_times():
    assert "not dates or numbers" in regular(["a", "b", "d"]).notes[0]


def test_groups_interleaved_by_time():
    rows = [(t, g) for t in range(8) for g in "ab" if (t, g) not in [(3, "a"), (5, "b")]]
    frame = pd.DataFrame(rows, columns=["t", "id"]).set_index("t")
    frame.insert(0, "y", np.arange(14.0))
    sequences = Sequences(frame, grouped=True, regular=True)
    assert [list(part.index) for part in sequences.data] == [list(range(8))] * 2
    assert "(row 4, group a)" in sequences.notes[0]
    values = [part.y.to_numpy() for part in sequences.data]
    assert sequences.in_file_order(values).tolist() == list(range(14))
    pd.testing.assert_frame_equal(sequences.table_with({"z": values}), frame.assign(z=frame.y))
    table = sequences.table_with({"new": sequences.inserted}, inserted=True)
    assert table.index.tolist() == sorted([*range(8)] * 2)
    assert table[table.new].id.to_dict() == {3: "a", 5: "b"}
    with pytest.raises(InputError, match="14 values were given for 16 rows"):
        sequences.in_file_order(np.zeros(14))


def test_each_group_has_its_own_step():
    times = [0, 1, 2, 4, 5, 6, 0, 10, 20, 30, 50, 7]
    frame = pd.DataFrame({"y": 1.0, "id": [*"aaaaaabbbbbc"]}, index=times)
    table = Sequences(frame, grouped=True, regular=True).table_with({}, inserted=True)
    assert table.index.tolist() == [*range(7), *range(0, 60, 10), 7]
    assert "".join(table.id) == "aaaaaaabbbbbbc"


def test_row_numbers_are_not_times():
    frame = pd.DataFrame({"y": 1.0, "id": [*"aaaaabaaaaa"]})
    assert not Sequences(frame, grouped=True, regular=True).inserted.any()


@pytest.mark.parametrize(
    ("index", "expected"),
    [
        (pd.RangeIndex(0, 9, 2), [10, 12]),
        (pd.date_range("2031-01-03", periods=1, freq="B"), dates("B", 2, "2031-01-06")),
        (pd.period_range("2031-12", periods=1, freq="M"), pd.period_range("2032", None, 2, "M")),
        (pd.Index(["1959Q3", "1959Q4"]), ["1960Q1", "1960Q2"]),
        (pd.Index(["10:00", "10:05"]), [1, 2]),
        (pd.Index(["run 1001", "run 1002"]), [1, 2]),
        (pd.Index([5.0, 6.0, np.nan]), [1, 2]),
        (pd.Index([5.0, 6.0, np.inf]), [1, 2]),
        (pd.Index([7]), [1, 2]),
        (pd.Index([]), [1, 2]),
        (pd.MultiIndex.from_tuples([(1, 1), (1, 2)]), [1, 2]),
    ],
)
def test_other_futures(index, expected):
    assert list(future_index(index, 2)) == list(expected)


def test_a_bad_horizon():
    with pytest.raises(InputError, match="h must be"):
        future_index(pd.RangeIndex(3), 0)


def test_months_after_a_decimal_point():
    assert regular([2023.1, 2023.11, 2023.12, 2024.01, 2024.03]).data.index[4] == 2024.02
    assert list(future_index(pd.Index([2023.12, *(2024 + np.arange(1, 13) / 100)]), 1)) == [2025.01]


@pytest.mark.parametrize(
    ("name", "stamps", "expected"),
    [
        ("t", dates("D", 3)[::-1], True),
        ("t", [20240103, 20240102, 20240101], True),
        ("t", ["2024Q2", None, "2024Q1", "2023Q4"], True),
        ("Year", [2024, 2023, 2022], True),
        ("Year", [2022, 2023, 2024], False),
        ("depth", [2024, 2023, 2022], False),
        ("t", ["c", "b", "a"], False),
    ],
)
def test_newest_first(name, stamps, expected):
    frame = pd.DataFrame({"y": 1.0}, index=pd.Index(stamps, name=name))
    assert is_newest_first(frame, grouped=False) is expected
