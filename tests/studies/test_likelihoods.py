"""Every kind of margin with every other feature, against the enumeration of paths."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from latentia import pmc
from latentia._numerics.parallel import numerical_work
from latentia.pmc.estimation.gradient import Likelihood
from tests.oracles import studies
from tests.studies.cases import COMBINATIONS, sample, tables


@pytest.mark.parametrize(("margin", "feature", "dependent"), COMBINATIONS)
def test_likelihood_and_posteriors(margin, feature, dependent):
    raw = tables(margin, feature, dependent)
    model, _, y, covariates = sample(raw, 5, seed=2)
    if not dependent:
        y.flat[2] = np.nan
    elif margin == "joined-zero":  # an interval is exact only if nothing follows it
        y[:, 0] = [0.4, 2.0, 3.1, 0.7, 0.0]
    labels = [None, 1, None, None, None]
    _, probs, log_lik = pmc.classify(
        model, pmc.observe(model, y, covariates=covariates, labels=labels)
    )
    truth = studies.posterior(raw, y, covariates, labels)
    # Rectangles come from a quadrature, and the oracle's densities from differences.
    tolerance = 2e-7 if dependent and y.ndim == 1 else 1e-10
    assert log_lik == pytest.approx(truth[0], abs=tolerance)
    assert_allclose(probs, truth[1], atol=tolerance)


@numerical_work()
def check_gradient(model, data):
    likelihood = Likelihood(
        model,
        data,
        grid=getattr(pmc.steps.filter_chain(model, data).steps, "sufficient_grid", None),
    )
    rng = np.random.default_rng(0)
    x = likelihood.start + rng.uniform(-0.02, 0.02, len(likelihood.start))
    gradient = likelihood(x)[1]().gradient
    for move in rng.standard_normal((3, len(x))):
        difference = (likelihood(x + 1e-5 * move)[0] - likelihood(x - 1e-5 * move)[0]) / 2e-5
        assert gradient @ move == pytest.approx(difference, rel=1e-4, abs=2e-3)


@pytest.mark.parametrize(("margin", "feature", "dependent"), COMBINATIONS)
def test_gradient_with_gaps_labels_and_sequences(margin, feature, dependent):
    model, states, y, covariates = sample(tables(margin, feature, dependent), 130)
    y[[0, 20, 21, 22, 79, 80]] = np.nan
    y.flat[7::17] = np.nan
    labels = np.where(np.arange(130) % 11, np.nan, states)
    check_gradient(
        model, pmc.observe(model, [y[:80], y[80:]], covariates=covariates, labels=labels)
    )


@pytest.mark.parametrize(("margin", "feature", "dependent"), COMBINATIONS[::3])
def test_files_keep_every_feature(margin, feature, dependent, tmp_path):
    model, _, y, covariates = sample(tables(margin, feature, dependent), 30)
    restored = pmc.PMCModel(model.save(tmp_path / "model.toml"))
    before, after = (
        pmc.classify(m, pmc.observe(m, y, covariates=covariates))[2] for m in (model, restored)
    )
    assert after == pytest.approx(before, abs=1e-11)
    assert restored.n_params == model.n_params


@pytest.mark.parametrize("seed", range(4))
def test_joined_channels_across_missing_cells_are_close_to_enumeration(seed):
    raw = tables("joined", dependent=True)
    model, _, y, _ = sample(raw, 7, seed)
    y[2] = y[3, 0] = y[5, 1] = np.nan
    (_, probs, log_lik), truth = pmc.classify(model, y), studies.posterior(raw, y)
    assert log_lik == pytest.approx(truth[0], abs=0.05)
    assert_allclose(probs, truth[1], atol=0.05)


def test_one_state_of_joined_channels_is_the_kalman_smoother():
    raw = tables("joined", dependent=True)
    raw["model"]["K"], raw["prior"]["A"] = 1, [[1.0]]
    raw["margins"], raw["copulas"] = raw["margins"][:1], raw["copulas"][:1]
    raw["margins"][0]["channels"][1] = raw["margins"][0]["channels"][0]  # both standard normal
    model, _, y, _ = sample(raw, 9)
    y[[0, 4, 5]] = y[2, 0] = y[8, 1] = np.nan
    cov, holes = studies.scores_cov(raw, [0] * 9), np.isnan(y).ravel()
    gain = np.linalg.solve(cov[np.ix_(~holes, ~holes)], cov[np.ix_(~holes, holes)]).T
    laws, cells = pmc.impute(model, y), np.isnan(y[np.isnan(y).any(axis=1)])
    assert laws.log_lik == pytest.approx(studies.posterior(raw, y)[0], abs=1e-10)
    assert_allclose(laws.mean[cells], gain @ y.ravel()[~holes], atol=1e-10)
    variances = (cov[np.ix_(holes, holes)] - gain @ cov[np.ix_(~holes, holes)]).diagonal()
    assert_allclose(laws.sd[cells] ** 2, variances, atol=1e-10)


def test_shared_effects_have_their_gradient_and_count_once():
    raw = tables("zero-gamma", "margins", dependent=True)
    apart = pmc.PMCModel.from_dict(raw).n_params
    raw["model"]["shared_effects"] = True
    raw["margins"][1]["location_effects"] = raw["margins"][0]["location_effects"]
    model, _, y, covariates = sample(raw, 130)
    check_gradient(model, data := pmc.observe(model, y, covariates=covariates))
    assert model.n_params == apart - 4
    pmc.PMCModel.from_dict(pmc.mle(model, data, {"max_iter": 5})[0].raw)  # they are still shared
