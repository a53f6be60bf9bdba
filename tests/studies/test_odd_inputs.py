"""Inputs that are easy to misread, and options that must not be ignored."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import latentia
from latentia.exceptions import InputError

PLAIN = {"margins": "norm", "copulas": None}
RNG = np.random.default_rng(0)
ROWS = np.arange(240)
STATES = ROWS // 20 % 2
Y = RNG.normal(4 * STATES)
KEPT = np.sort(RNG.choice(300, 240, replace=False))
HOURS = pd.date_range("2024-01-01", periods=1000, freq="h")
DAYTIME = np.flatnonzero(HOURS.hour < 12)[:240]


@pytest.mark.parametrize(
    ("index", "ticks", "period"),
    [
        (ROWS * 10 + 3, ROWS, 24),
        (KEPT, KEPT, 24),
        (HOURS[KEPT], KEPT, 24),
        (HOURS[DAYTIME], DAYTIME, 24),
        (HOURS[DAYTIME], ROWS, 12),
        (DAYTIME, ROWS, 7),
        (pd.bdate_range("2024-01-01", periods=240), ROWS, 5),
    ],
)
def test_seasons_keep_their_phase_where_the_index_skips(index, ticks, period, tmp_path):
    y = pd.Series(Y - 4 * STATES + 5 * np.sin(2 * np.pi * ticks / period), index)
    result = latentia.fit(y, 1, season=period, **PLAIN)
    assert result.model.margins[0].params["scale"] < 1.1
    if index is not DAYTIME:
        loaded = latentia.load(result.save(tmp_path / "m.toml"))
        parts = loaded.score(y.iloc[:127]) + loaded.score(y.iloc[127:])
        assert parts == pytest.approx(result.log_lik)


def test_a_working_week_keeps_its_phase_on_later_data(tmp_path):
    days = pd.bdate_range("2024-01-03", periods=400)
    wave = pd.Series(5 * np.cos(2 * np.pi * days.day_of_week / 5), days)
    result = latentia.fit(wave.iloc[:240] + Y - 4 * STATES, 1, season=5, **PLAIN)
    later = latentia.load(result.save(tmp_path / "m.toml"), wave.iloc[333:391])
    assert later.forecast(5).mean == pytest.approx(wave.iloc[391:396].to_numpy(), abs=0.5)


def test_a_slice_keeps_its_phase_after_a_holiday_and_among_sequences():
    days = pd.bdate_range("2024-01-03", periods=242).delete([30, 101])
    y = pd.Series(Y - 4 * STATES + 5 * np.cos(2 * np.pi * ROWS / 5), days)
    for data in (y, [y.iloc[:133], y.iloc[133:]]):
        result = latentia.fit(data, 1, season=5, **PLAIN)
        assert result.model.margins[0].params["scale"] < 1.1
        for first in (3, 52, 111, 207):
            part = y.iloc[first : first + 25]
            assert result.score(part) == result.score(part, start=first)


def test_row_numbers_are_not_taken_for_times():
    result = latentia.fit(pd.Series(Y, HOURS[:240]), 1, season=24, **PLAIN)
    with pytest.raises(InputError, match="follow the clock"):
        result.score(pd.Series(Y))


def test_a_parameter_has_one_name_whatever_the_labels():
    result = latentia.fit(Y, labels=STATES + 1, fixed=pd.Series({"margin[1].loc": 0.5}), **PLAIN)
    errors = result.standard_errors()
    assert errors.loc["margin[1].loc", ["estimate", "note"]].tolist() == [0.5, "fixed"]
    assert errors.estimate["margin[2].loc"] == pytest.approx(Y[STATES == 1].mean())
    drawn = result.standard_errors("bootstrap", B=10, n_jobs=1)
    assert 0.03 < drawn.se["margin[2].loc"] < 0.2


def test_checks_and_findings_name_the_states_too():
    result = latentia.fit(np.exp(Y), labels=STATES + 1, **PLAIN)
    verdict = result.check(B=19, n_jobs=1)
    assert {"margin[1]", "margin[2]"} <= {*verdict.tests.index}
    assert "state 2" in " ".join(verdict.findings)
    assert "State other 1 rests" in latentia.fit(Y, 2, labels=["A"] * 240, **PLAIN).findings[0]


def test_one_label_throughout_is_one_state_and_a_few_coin_tosses_are_bernoulli():
    model = latentia.fit([0, 1, 1, 0, 1, 0], labels=["A"] * 6).model
    assert (model.K, model.margins[0].dist_name) == (1, "bernoulli")


def test_blank_labels_are_unknown_and_further_states_get_new_names():
    labels = np.where(ROWS == 0, "other 1", "")
    result = latentia.fit(Y, labels=labels, fixed={"margin[other 2].loc": 4}, **PLAIN)
    assert result.state_names.tolist() == ["other 1", "other 2"]


def test_angles_are_summarised_across_the_cut():
    angles = RNG.vonmises(3 * STATES + 0.1, 8) % (2 * np.pi)
    record = latentia.fit(angles, 2, margins="vonmises").record
    assert_allclose(np.ravel(record.means), [0.1, 3.1], atol=0.1)
    assert_allclose(record.sds, 8**-0.5, atol=0.07)


@pytest.mark.parametrize(("values", "dtype"), [(STATES + 3, "category"), (STATES > 0, "boolean")])
def test_imputing_keeps_the_values_that_were_there(values, dtype):
    result = latentia.fit(pd.Series(values, dtype=dtype).mask(ROWS == 10), 2, copulas=None)
    assert_allclose(result.impute().Y_mean, values, atol=0.05)


def test_a_plot_names_the_categories():
    figure = latentia.fit(np.array(["dry", "wet"])[STATES], 2, copulas=None).plot()
    assert [tick.get_text() for tick in figure.axes[0].get_yticklabels()] == ["dry", "wet"]


def test_a_stream_takes_rows_as_they_come():
    table = pd.DataFrame(np.c_[Y, RNG.normal(size=240)])
    for data in (table, table.to_numpy()):
        stream = (result := latentia.fit(data, 2, **PLAIN)).stream()
        assert_allclose(
            stream.update(table.iloc[0]).state_probs, np.array(result.filtered_probs)[0]
        )
        assert np.isnan(stream.update(None).p_value)
        for row, message in [({"a": 1}, "has no"), (["x", 1], "row 2 "), (([1, 2], 3), "map")]:
            with pytest.raises(InputError, match=message):
                stream.update(*row if isinstance(row, tuple) else [row])
    with pytest.raises(InputError, match="start"):
        result.stream(start="noon")


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (Y, {"labels": STATES + 1, "forbidden": [(1, 0)]}, "'0' is not among"),
        (Y, {"labels": STATES, "forbidden": [(1, 0)]}, "from '1' to '0' in row 40 "),
        (Y, {"forbidden": 3}, "pairs"),
        (Y, {"season": {24, 12}, "effects": None}, "effects must be"),
        (Y, {"covariates": Y * 1e-200}, "never varies"),
        ([pd.Series(Y)[n::2] for n in (0, 1)], {"covariates": pd.Series(ROWS)}, "align"),
        (["a"] * 50, {}, "is 'a'"),
        (Y.round(1) % 6, {"margins": "vonmises", "resolution": 0.1}, "no resolution"),
        (ROWS % 30, {"margins": "poisson", "resolution": 5}, "no resolution"),
    ],
)
def test_what_would_be_misread_is_refused(data, options, message):
    with pytest.raises(InputError, match=message):
        latentia.fit(data, 2, **options)
