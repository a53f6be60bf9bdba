"""Seasonal imputation: the smoother against dense algebra, and when it gets a share."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import lfilter

import latentia
from latentia import pmc
from latentia.pmc.observations import Observations
from latentia.regimes import blend
from latentia.regimes.smoother import Smoother

ROWS = np.arange(1500)
ANGLES = 2 * np.pi * ROWS / 24
HOLES = (ROWS % 170 > 145) | (ROWS % 37 == 5)
FORM = {"season": 24, "effects": "location", "copulas": "Gauss"}


def autoregression(rng, phi):
    return lfilter([np.sqrt(1 - phi**2)], [1, -phi], rng.standard_normal(len(ROWS)))


def drifting(seed=0):
    """A cycle whose height changes over weeks."""
    rng = np.random.default_rng(seed)
    return (2 + 1.5 * autoregression(rng, 0.997)) * np.cos(ANGLES) + 0.4 * autoregression(rng, 0.5)


def fitted(y, margins="norm", states=1):
    return latentia.fit(np.where(HOLES, np.nan, y), states, margins=margins, **FORM)


def rmse(laws, y):
    return np.sqrt(np.mean((laws.mean - y[HOLES]) ** 2))


def test_the_smoother_is_the_conditional_normal_law(rng):
    y = np.where(rng.random(40) < 0.4, np.nan, rng.standard_normal(40))
    data = Observations(y, [25, 15])
    data.clock, data.x = np.arange(40) + 3.0, rng.standard_normal((40, 1))
    variances, decays = np.array([1, 2, 0.5, 0.5]), np.array([0.5, 0.95, 0.9, 0.9])
    laws = Smoother(1.0, 0.3, 2.0, np.array([1 / 7]), variances, decays, 0.2).laws(data)
    lag, same = np.abs(np.subtract.outer(*[ROWS[:40]] * 2)), np.equal.outer(*[ROWS[:40] < 25] * 2)
    cov = same * (0.5**lag + 2 * 0.95**lag + 0.5 * 0.9**lag * np.cos(2 * np.pi * lag / 7))
    cov = 4 * (cov + 0.2 * np.eye(40) + 100 * (1 + data.x @ data.x.T))
    out, seen = data.missing, ~data.missing
    gain = np.linalg.solve(cov[seen][:, seen], cov[seen][:, out]).T
    assert_allclose(laws.means, 0.3 + gain @ (y[seen] - 0.3), atol=1e-8)
    assert_allclose(laws.sds**2, np.diag(cov[out][:, out] - gain @ cov[seen][:, out]), rtol=1e-8)


def test_a_drifting_cycle_is_read_from_its_neighbours():
    result = fitted(y := drifting())
    laws, chain = result.impute(n_samples=400, rng=0), result.impute(blend=False)
    assert rmse(laws, y) < 0.75 * rmse(chain, y)
    assert_allclose(sum(laws.weights.values()), 1)
    assert_array_equal(laws.Y_mean[HOLES], laws.mean)
    assert np.abs((laws.y_samples.mean(axis=0) - laws.mean) / laws.sd).max() < 0.25
    assert np.mean(laws.y_samples < laws.quantile_values[:, 0]) == pytest.approx(0.05, abs=0.01)
    assert_array_equal(chain.mean, pmc.impute(result.model, result.dataset.observations).mean)


def test_intervals_cover():
    series = [drifting(seed) for seed in range(6)]
    below = [
        y[HOLES, None] < fitted(y).impute(quantiles=[0.05, 0.95]).quantile_values for y in series
    ]
    assert_allclose(np.mean(below, axis=(0, 1)), [0.05, 0.95], atol=0.025)


def test_a_true_chain_keeps_its_answer(rng):
    y = 4 * (np.cumsum(rng.random(len(ROWS)) < 0.03) % 2) + autoregression(rng, 0.6)
    result = fitted(y := y + np.cos(ANGLES), states=2)
    assert rmse(result.impute(), y) < 1.01 * rmse(result.impute(blend=False), y)


def test_sizes_stay_positive_in_any_units_and_after_saving(tmp_path):
    result = fitted(y := np.exp(drifting() / 2), "lognorm")
    laws = result.impute(quantiles=[1e-6, 0.5])
    assert laws.weights["log smoother"].max() > 0.5
    assert laws.quantile_values.min() > 0
    assert_allclose(fitted(1e6 * y, "lognorm").impute().mean, 1e6 * laws.mean, rtol=2e-3)
    again = latentia.load(result.save(tmp_path / "fit.toml"), np.where(HOLES, np.nan, y))
    assert_allclose(again.impute().mean, laws.mean, rtol=1e-6)


def test_a_root_near_zero_stays_positive():
    y = np.where(HOLES, np.nan, (drifting() + 2.5) ** 2 + 0.01)
    laws = latentia.fit(y, 1, season=24, margins="gamma", copulas=None).impute(quantiles=[1e-6])
    assert laws.weights["root smoother"].max() > 0.9
    assert laws.quantile_values.min() > 0.004


def test_counts_stay_whole(rng):
    y = rng.poisson(20 * np.exp(drifting() / 3))
    result = latentia.fit(np.where(HOLES, np.nan, y), 1, season=24, margins="nbinom", copulas=None)
    laws = result.impute()
    assert rmse(laws, y) < 0.8 * rmse(result.impute(blend=False), y)
    assert_array_equal(laws.quantile_values, np.abs(laws.quantile_values).round())
    assert (np.diff(laws.quantile_values) >= 0).all()


def test_long_data_in_pieces_learn_on_a_window(monkeypatch):
    monkeypatch.setattr(blend, "_ROWS", 900)
    pieces = np.split(np.where(HOLES, np.nan, y := drifting()), [720])
    result = latentia.fit(pieces, 1, margins="norm", **FORM)
    laws = result.impute(quantiles=[])
    assert rmse(laws, y) < 0.8 * rmse(result.impute(blend=False), y)
    assert [len(piece) for piece in laws.Y_mean] == [720, 780]


def test_short_data_are_left_to_the_chain():
    result = latentia.fit(np.where(HOLES, np.nan, drifting())[:180], 1, **FORM)
    assert not result.impute().weights
