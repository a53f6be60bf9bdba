"""Imputation, forecasts and outliers from a fit's result."""

import numpy as np
import pandas as pd
import pytest

import latentia
from latentia import pmc
from latentia.exceptions import InputError
from tests.oracles import models

TRUTH = pmc.PMCModel.from_dict(
    models.tables("HMC-DN", models.STICKY, [models.norm(0), models.norm(3)], [("Gauss", 0.6)] * 4)
)
Y = pmc.simulate(TRUTH, 1200, seed=0)[1]
FORM = {"margins": "norm", "copulas": "Gauss"}


@pytest.mark.parametrize("gap", [np.arange(1200) % 40 < 5, np.arange(1200) % 2 == 1])
def test_the_fit_across_gaps_is_the_maximum(gap):
    y = np.where(gap, np.nan, Y)[: 1200 if gap.mean() < 0.5 else 300]
    result = latentia.fit(y, 2, **FORM)
    assert result.log_lik > pmc.mle(TRUTH, y)[1].log_liks[-1] - 0.05
    assert result.log_lik == pytest.approx(pmc.classify(result.model, y)[2])


def test_records_keep_the_pandas_index():
    days = pd.date_range("2024-01-01", periods=1200, name="day")
    series = pd.Series(Y, days, name="flow").mask(np.arange(1200) % 100 == 7)
    result = latentia.fit(series, 2, **FORM)
    laws = result.impute()
    assert laws.to_frame().index.equals(days[7::100])
    assert list(laws.to_frame()) == ["mean", "sd", "q5", "q50", "q95"]
    assert laws.Y_mean[series.notna()].equals(series.dropna())
    assert result.forecast(2).to_frame().index.equals(days[-1] + pd.to_timedelta([1, 2], "D"))
    assert result.outliers(refit=False).to_frame().index.equals(days)


def test_spikes_that_own_a_state_are_still_flagged(rng):
    y, spikes = (
        pmc.simulate(pmc.PMCModel.from_dict(models.plain()), 1500, 0)[1],
        np.arange(20, 1500, 50),
    )
    y[spikes] = rng.normal(25, 2, len(spikes))
    result = latentia.fit(y, margins="norm", copulas=None)
    assert result.n_states == 3
    assert len(result.outliers(refit=False).index) < 3
    assert set(spikes) <= set(found := result.outliers().index)
    assert len(found) <= len(spikes) + 2


def test_mostly_zeros_do_not_get_a_copula_that_feeds_on_ties(rng):
    rain = np.where(rng.random(400) < 0.7, 0, rng.gamma(1, 3, 400)).round(1)
    rain[[5, 50]] = np.nan
    result = latentia.fit(rain, 2)
    assert not result.model.copulas
    assert result.forecast(1).quantile_values[0, 1] == pytest.approx(0, abs=0.01)


def test_an_empty_channel_is_refused_by_name():
    for door in (pmc.degenerate_states, lambda model, y: latentia.find_outliers(y, model=model)):
        with pytest.raises(InputError, match="is missing"):
            door(TRUTH, np.full(50, np.nan))
    result = latentia.fit(Y.reshape(2, -1).T, 1, margins="norm", copulas=None)
    with pytest.raises(InputError, match="every value of 'y1' is missing"):
        result.apply(np.c_[Y, Y * np.nan]).check()


@pytest.mark.parametrize(
    "times",
    [
        pd.date_range("2024-01-01", periods=60),
        quarters := pd.period_range("1959Q1", periods=60, freq="Q"),
        quarters.astype(str).rename("quarter"),
        pd.Index(np.arange(1950, 2010), name="year"),
        pd.Index(np.arange(60) / 8, name="seconds"),
    ],
)
def test_future_covariates_must_have_the_forecast_s_times(times):
    x = pd.Series(Y[-60:], times)
    y = x[:50] + Y[:50]
    result = latentia.fit(y, 1, margins="norm", copulas=None, covariates={"x": x[:50]})
    assert result.forecast(5, covariates={"x": x[50:55]}).to_frame().index.equals(x.index[50:55])
    with pytest.raises(InputError, match=f"where the forecast has {times[50]}"):
        result.forecast(5, covariates={"x": x[51:56]})
    with pytest.raises(InputError, match="10 rows, and the forecast 5"):
        result.forecast(5, covariates={"x": x[50:]})
