"""Streams, imputations, forecasts, PITs and estimators on every kind of model."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from latentia import pmc
from latentia._numerics.parallel import numerical_work
from latentia.pmc.steps import filter_chain
from tests.oracles import studies
from tests.studies.cases import COMBINATIONS, covariates, sample, tables

SOME = COMBINATIONS[::3]


def row_of(given, n):
    return given and {name: column[n] for name, column in given.items()}


def with_gaps(y):
    y = y.copy()
    y[[0, 9, 15, 16, 17, -1]] = np.nan
    y.flat[5::13] = np.nan
    return y


@pytest.mark.parametrize(("margin", "feature", "dependent"), COMBINATIONS)
def test_a_stream_is_the_batch_filter(margin, feature, dependent, tmp_path):
    model, _, y, given = sample(tables(margin, feature, dependent), 24)
    data = pmc.observe(model, y := with_gaps(y), covariates=given)
    probs, log_lik = pmc.forward(model, data, gap_nodes=60)
    crossing = numerical_work()(filter_chain)(model, data, 60).steps.crossing
    stream, readings = pmc.Stream(model, gap_nodes=crossing and crossing.lattice.grid), []
    for n, value in enumerate(y):
        readings.append(stream.update(value, row_of(given, n)))
        if n == 16:  # in the middle of a gap
            stream.save(tmp_path / "stream.toml")
            stream = pmc.Stream.load(tmp_path / "stream.toml")
    assert_allclose([reading.state_probs for reading in readings], probs, rtol=0, atol=1e-12)
    assert stream.log_lik == pytest.approx(log_lik, abs=1e-10)
    if y.ndim == 1:
        p_values = pmc.predictive_pit(model, data, gap_nodes=60).pvalue
        assert_allclose([reading.p_value for reading in readings], p_values, atol=1e-10)
    future = covariates(model.raw, 3, seed=1)
    whole = pmc.forecast(model, data, 3, covariates=future, gap_nodes=60)
    assert_allclose(stream.forecast(3, covariates=future).mean, whole.mean, atol=1e-9)


@pytest.mark.parametrize(("margin", "feature", "dependent"), SOME)
def test_imputations_agree_with_their_own_draws(margin, feature, dependent):
    model, _, y, given = sample(tables(margin, feature, dependent), 24)
    data = pmc.observe(model, with_gaps(y), covariates=given)
    laws = pmc.impute(model, data, n_samples=(count := 1500 if y.ndim == 1 else 300), rng=0)
    holes, draws = np.isnan(data.y[laws.index]), laws.y_samples
    if margin == "vonmises":
        draws = (draws - laws.mean + np.pi) % (2 * np.pi) - np.pi + laws.mean
    slack = 4.5 / np.sqrt(count) + 0.15 * (y.ndim > 1 and dependent)
    assert (np.abs(draws.mean(axis=0) - laws.mean) <= slack * laws.sd + 0.01).all()
    middle = laws.quantile_values[:, 1]
    slack += 0.12 * (laws.method == "grid")  # draws fall on the nodes
    assert ((draws < middle).mean(axis=0)[holes] < 0.5 + slack / 2).all()
    assert ((draws <= middle).mean(axis=0)[holes] > 0.5 - slack / 2).all()


@pytest.mark.parametrize("feature", ["plain", "margins", "transitions", "phases"])
@pytest.mark.parametrize("dependent", [False, True])
def test_a_forecast_of_counts_is_a_ratio_of_likelihoods(feature, dependent):
    raw = tables("binom", feature, dependent)
    model, _, y, given = sample(raw, 4)
    chances = np.exp([studies.posterior(raw, np.r_[y[:3], k], given)[0] for k in range(7)])
    chances /= chances.sum()
    past, future = (given and {k: v[rows] for k, v in given.items()} for rows in np.s_[:3, 3:])
    laws = pmc.forecast(model, pmc.observe(model, y[:3], covariates=past), 1, covariates=future)
    assert laws.mean[0] == pytest.approx(chances @ np.arange(7), abs=0.03 if dependent else 1e-9)
    assert_allclose(laws.quantile_values[0], np.searchsorted(chances.cumsum(), laws.quantiles))


@pytest.mark.parametrize("feature", ["margins", "transitions", "phases"])
def test_a_copula_gap_is_the_integral_over_its_value(feature):
    raw = tables("norm", feature, dependent=True)
    model, _, y, given = sample(raw, 5)

    def log_lik(values):
        return pmc.classify(model, pmc.observe(model, values, covariates=given))[2]

    values, step = np.linspace(-8, 12, 161, retstep=True)
    density = np.exp([log_lik(np.r_[y[:1], value, np.nan, y[3:]]) for value in values])
    y[1:3] = np.nan
    assert log_lik(y) == pytest.approx(np.log(density.sum() * step), abs=1e-3)
    laws = pmc.impute(model, pmc.observe(model, y, covariates=given))
    assert laws.mean[0] == pytest.approx(density @ values / density.sum(), abs=2e-3)
    below = np.interp(laws.quantile_values[0], values + step / 2, density.cumsum() / density.sum())
    assert_allclose(below, laws.quantiles, atol=4e-3)


@pytest.mark.parametrize(
    ("margin", "feature", "dependent"), [c for c in SOME if "joined" not in c[0]]
)
def test_simulated_rows_have_uniform_pits(margin, feature, dependent):
    model, _, y, given = sample(tables(margin, feature, dependent), 3000, seed=1)
    pits = pmc.predictive_pit(model, pmc.observe(model, y, covariates=given))
    assert stats.kstest(pits.pit, "uniform").pvalue > 1e-3
    assert abs(np.corrcoef(pits.z[1:], pits.z[:-1])[0, 1]) < 0.07
    assert np.mean(pits.pvalue < 0.05) < 0.065


@pytest.mark.parametrize(("margin", "feature", "dependent"), COMBINATIONS[::4])
def test_known_parameters_are_recovered(margin, feature, dependent):
    model, _, y, given = sample(tables(margin, feature, dependent), 2500, seed=3)
    data = pmc.observe(model, y, covariates=given)
    start = pmc.mle(model, data.taken(slice(300), [300]), {"max_iter": 2})[0]
    fitted, trace = pmc.mle(start, data)
    assert trace.converged
    # Twice the gain over the truth is χ² with as many degrees as there are parameters.
    assert (
        0
        < 2 * (trace.log_liks[-1] - pmc.classify(model, data)[2])
        < stats.chi2.isf(1e-3, model.n_params)
    )
    errors = pmc.standard_errors(fitted, data).dropna(subset="se")
    truth = {p.name: p.value for p in pmc.uncertainty.parameters.named_parameters(model, "01")}
    assert len(errors) > 0.7 * model.n_params
    assert (np.abs(errors.estimate - errors.index.map(truth)) < 4.5 * errors.se).all()


@pytest.mark.parametrize("estimator", [pmc.ice, pmc.sem])
@pytest.mark.parametrize(("margin", "feature", "dependent"), COMBINATIONS[1::9])
def test_ice_and_sem_stay_near_the_truth(estimator, margin, feature, dependent):
    model, _, y, given = sample(tables(margin, feature, dependent), 1500)
    data = pmc.observe(model, with_gaps(y), covariates=given)
    settings = {"fit_margins": True, "max_iter": 4, "candidates": ["Clayton", "Clayton90"]}
    fitted = estimator(model, data, settings)[0]
    assert 0 < abs(pmc.classify(fitted, data)[2] - pmc.classify(model, data)[2]) < 25
