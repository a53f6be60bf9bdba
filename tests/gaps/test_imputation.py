"""Quantiles, densities, draws and forecasts."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from latentia import pmc
from latentia.exceptions import InputError
from tests.gaps.cases import CASES, SHORT, TINY, gauss, holed, single, switching
from tests.oracles.chains import Chain
from tests.oracles.gaps import Mixture
from tests.oracles.models import KINDS, STICKY, example, noise, plain, tables
from tests.oracles.paths import by_enumeration

build, nan = pmc.PMCModel.from_dict, np.nan
LEVELS = (0.001, 0.05, 0.3, 0.5, 0.95, 0.999)
RATES = {"mechanism": "state", "rates": [0.1, 0.5]}
RHOS = pytest.mark.parametrize(
    "rhos", [(0.8, 0.2, -0.4, 0.6), (0.999, 0.0, 0.3, 0.5), (0.0, 0.0, 0.0, 0.0)]
)


@RHOS
def test_quantiles_and_densities(rhos):
    y = holed(raw := switching(*rhos), TINY)
    truth, found = Mixture(raw, y), pmc.impute(build(raw), y, quantiles=LEVELS)
    assert_allclose(truth.law("cdf", found.quantile_values), [LEVELS] * 5, atol=1e-3)
    density = truth.law("pdf", found.nodes)
    assert (np.abs(found.density - density).T < 0.01 * density.max(axis=1)).all()
    assert_allclose((found.grid_mass * found.grid_nodes).sum(axis=1), found.mean, atol=1e-12)
    assert_array_equal(found.Y_mean[~np.isnan(y)], y[~np.isnan(y)])
    assert_array_equal(found.Y_mean[found.index], found.mean)


@pytest.mark.parametrize("rho", [0.3, 0.9, -0.99, 0.9999])
def test_the_quantiles_of_an_autoregression_are_within_a_hundredth_of_an_sd(rho):
    found = pmc.forecast(build(single(gauss(rho))), [0.2, 1.3], 50, quantiles=LEVELS)
    powers = rho ** np.arange(1.0, 51)[:, None]
    scores = (found.quantile_values - 1.3 * powers) / np.sqrt(1 - powers**2)
    assert_allclose(scores, [stats.norm.ppf(LEVELS)] * 50, atol=0.01)


@pytest.mark.parametrize("name", ["positive margins", "margins on (0, 1)"])
def test_bounded_margins_bound_the_quantiles(name):
    raw = CASES[name].raw
    model, levels = build(raw), (1e-6, *LEVELS, 1 - 1e-6)
    values = pmc.impute(model, holed(raw, SHORT), quantiles=levels).quantile_values
    assert (np.diff(values) > 0).all()
    assert 0 < values.min() < values.max() < (1 if "(0, 1)" in name else np.inf)
    unseen = pmc.impute(model, np.full(3, nan), quantiles=LEVELS).quantile_values
    below = np.tensordot([2 / 3, 1 / 3], [law.cdf(unseen) for law in model.margins], 1)
    assert_allclose(below, [LEVELS] * 3, atol=1e-3)


@RHOS
@pytest.mark.parametrize("mechanism", [{"mechanism": "ignorable"}, RATES])
def test_joint_draws(rhos, mechanism):
    y, count = holed(raw := switching(*rhos, missingness=mechanism), TINY), 6000
    truth, found = Mixture(raw, y), pmc.impute(build(raw), y, n_samples=count, rng=0)
    sd, paths = truth.truth.sd, np.eye(2)[found.x_samples]
    assert_allclose((found.y_samples.mean(axis=0) - truth.truth.mean) / sd, 0, atol=0.05)
    assert_allclose((np.cov(found.y_samples.T) - truth.cov) / np.outer(sd, sd), 0, atol=0.1)
    pairs = np.einsum("sni,snj->nij", paths[:, :-1], paths[:, 1:]) / count
    assert_allclose(pairs, truth.xi, atol=0.025)


def test_draws_follow_steps_that_are_interpolated_from_hubs():
    y = holed(raw := switching(0.9995, 0.5, -0.3, 0.999), TINY)
    truth, found = Mixture(raw, y).truth, pmc.impute(build(raw), y, n_samples=1000, rng=0)
    assert pmc.gap_posterior(build(raw), y).grid.hubs
    assert_allclose((found.mean - truth.mean) / truth.sd, 0, atol=1e-3)
    assert_allclose((found.y_samples.mean(axis=0) - truth.mean) / truth.sd, 0, atol=0.12)


@RHOS
def test_every_posterior_of_the_states(rhos):
    y = holed(raw := switching(*rhos, missingness=RATES), TINY)
    model, truth = build(raw), Mixture(raw, y)
    found = pmc.gap_posterior(model, y)
    filtered = [Mixture(raw, y[: n + 1]).truth.gamma[-1] for n in range(len(y))]
    assert_allclose(found.alpha_hat, filtered, atol=1e-6)
    assert_allclose(found.gamma, truth.truth.gamma, atol=1e-6)
    assert_allclose(found.xi, truth.xi, atol=1e-6)
    assert_allclose(found.node_post.sum(axis=2), found.gamma[found.index], atol=1e-12)
    assert_allclose((found.node_post.sum(axis=1) * found.nodes).sum(1), truth.truth.mean, atol=1e-5)
    both = pmc.smooth(pmc.forward(model, y)[0], pmc.backward(model, y))
    assert_allclose([both, pmc.classify(model, y)[1]], [found.gamma] * 2, atol=1e-10)
    assert found.quad_error < 1e-3


@pytest.mark.parametrize("seed", range(5))
def test_viterbi_is_the_best_path_through_the_observed_rows(seed):
    y = holed(raw := switching(0.8, 0.2, -0.4, 0.6), [1, 2, 2, 1, 1, 1], seed)
    truth, seen, path = Mixture(raw, y), ~np.isnan(y), pmc.viterbi(build(raw), y)
    ends, which = np.unique(truth.paths[:, seen], axis=0, return_inverse=True)
    best = np.bincount(which, truth.probs).argmax()
    assert_array_equal(path[seen], ends[best])
    given = truth.probs * (which == best)
    assert_array_equal(path, given @ truth.paths > given.sum() / 2)


@pytest.mark.parametrize("kind", KINDS)
def test_complete_data_leave_nothing_to_impute(kind):
    model, y = build(example(kind)), noise(kind, 9)
    found = pmc.impute(model, y, n_samples=2, rng=0)
    assert found.index.size == found.mean.size == found.y_samples.size == 0
    assert found.quantile_values.shape[:2] == (0, 3)
    assert found.density is None or found.density.shape == (0, len(found.nodes))
    assert_array_equal(found.Y_mean, y)
    _, probs, log_lik = pmc.classify(model, y)
    posterior = pmc.gap_posterior(model, y)
    assert (found.log_lik, posterior.log_lik) == pytest.approx((log_lik, log_lik))
    assert_allclose(posterior.gamma, probs, atol=1e-12)


@pytest.mark.parametrize("quantiles", [[0.0], [0.5, 1.0], [nan], "median"])
def test_bad_quantiles(quantiles):
    with pytest.raises(InputError, match="quantiles"):
        pmc.impute(build(plain()), [0.0, nan], quantiles=quantiles)


class TestWithoutAGrid:
    def test_a_missing_value_is_a_mixture_of_the_margins(self):
        y = holed(raw := example("HMC-IN", 3), TINY)
        chain, found = Chain(raw), pmc.impute(build(raw), y, quantiles=LEVELS)
        probs = by_enumeration(*chain.logs(y)).smoothed[found.index]
        laws = [law(**params) for law, params in map(chain.margin, range(3), range(3))]
        assert found.method == "exact"
        assert_allclose(found.mean, probs @ [law.mean() for law in laws])
        assert_allclose(found.sd**2 + found.mean**2, probs @ [law.moment(2) for law in laws])
        below = np.einsum("mk,kmq->mq", probs, [law.cdf(found.quantile_values) for law in laws])
        assert_allclose(below, [LEVELS] * 5, atol=1e-9)
        assert_allclose(found.density, probs @ [law.pdf(found.nodes) for law in laws])

    def test_a_state_without_a_mean_counts_only_where_it_is_possible(self):
        margins = [("norm", {"loc": 2.0, "scale": 1.0}), ("cauchy", {"loc": 0.0, "scale": 1.0})]
        mechanism = {"mechanism": "state", "rates": [0.5, 0.0]}
        found = pmc.impute(
            build(tables("HMC-IN", STICKY, margins, missingness=mechanism)), [0, nan]
        )
        assert_allclose([found.mean, found.sd, found.quantile_values[:, 1]], [[2], [1], [2]])

    def test_measured_cells_inform_the_missing_ones_and_are_kept(self):
        raw, y = example("HMC-IN-vector"), noise("HMC-IN-vector", 6)
        y[0, 1] = y[2, :2] = y[3] = y[5, 2] = nan
        found = pmc.impute(build(raw), y, quantiles=[0.2], n_samples=4000, rng=0)
        probs = by_enumeration(*Chain(raw).logs(y)).smoothed
        assert_array_equal(found.index, [0, 2, 3, 5])
        assert_array_equal(found.Y_mean[~np.isnan(y)], y[~np.isnan(y)])
        for m, row in enumerate(found.index):
            gone, seen, parts = np.isnan(y[row]), ~np.isnan(y[row]), []
            for params in (block["params"] for block in raw["margins"]):
                mean, cov = np.array(params["mean"]), np.array(params["cov"])
                gain = cov[gone][:, seen] @ np.linalg.inv(cov[seen][:, seen])
                var = np.diag(cov[gone][:, gone] - gain @ cov[seen][:, gone])
                parts.append((mean[gone] + gain @ (y[row] - mean)[seen], np.sqrt(var)))
            means, sds = np.swapaxes(parts, 0, 1)
            assert_allclose(found.mean[m, gone], mean := probs[row] @ means)
            assert_allclose(found.sd[m, gone] ** 2, probs[row] @ (sds**2 + (means - mean) ** 2))
            below = stats.norm.cdf(found.quantile_values[m, 0, gone], means, sds)
            assert_allclose(probs[row] @ below, 0.2)
            assert_allclose(found.y_samples[:, m, gone].mean(axis=0), mean, atol=0.1)
            for kept in (found.mean[m], found.quantile_values[m], found.y_samples[:, m]):
                assert (kept[..., seen] == y[row, seen]).all()
            assert not found.sd[m, seen].any()


class TestForecast:
    @RHOS
    @pytest.mark.parametrize("past", [[0.3, nan, 1.0], [0.3, 1.0, nan]])
    def test_it_is_a_trailing_gap(self, rhos, past):
        raw = switching(*rhos)
        truth = Mixture(raw, np.array([*past, nan, nan, nan])).truth
        found = pmc.forecast(build(raw), past, 3, check_nodes=True)
        assert_allclose([found.mean, found.sd], [truth.mean[1:], truth.sd[1:]], atol=1e-5)
        assert_allclose(found.state_probs, truth.gamma[3:], atol=1e-6)
        assert_allclose((found.grid_mass * found.grid_nodes).sum(axis=1), found.mean, atol=1e-12)
        assert found.log_lik == pytest.approx(truth.log_lik, abs=1e-5)
        assert found.node_check.converged
        assert found.node_check.gap_nodes_ref == 2 * found.node_check.gap_nodes

    @pytest.mark.parametrize("kind", ["HMC-IN", "HMC-DN", "HMC-IN-vector"])
    @pytest.mark.parametrize("last", [0.5, nan])
    def test_future_rows_are_no_evidence_of_missingness(self, kind, last):
        model, y = build(example(kind, missingness=RATES)), noise(kind, 5)
        y[-1] = last
        probs, log_lik = pmc.forward(model, y)
        found = pmc.forecast(model, y, 2)
        ahead = probs[-1] @ model.prior.transition
        assert_allclose(found.state_probs, [ahead, ahead @ model.prior.transition], atol=1e-6)
        assert found.log_lik == pytest.approx(log_lik, abs=1e-6)

    def test_it_continues_the_last_sequence(self):
        model, last = build(example("PMC-pair")), np.array([0.2, 1.0])
        found = pmc.forecast(model, [np.array([2.0, nan]), last], 4)
        assert_allclose(found.mean, pmc.forecast(model, last, 4).mean, atol=1e-6)

    def test_the_node_check_catches_too_few_nodes(self, caplog):
        found = pmc.forecast(build(single(gauss(0.998))), [0.4], 5, gap_nodes=30, check_nodes=400)
        assert (found.node_check.gap_nodes, found.node_check.gap_nodes_ref) == (30, 400)
        assert not found.node_check.converged
        assert "not stable" in caplog.text
        assert pmc.forecast(build(plain()), [0.4], 5, check_nodes=True).node_check.converged

    @pytest.mark.parametrize("h", [0, -1, 1.5, None])
    def test_bad_horizons(self, h):
        with pytest.raises(InputError, match="h must"):
            pmc.forecast(build(plain()), [0.0], h)


@pytest.mark.parametrize(
    "raw",
    [example("HMC-IN"), example("PMC-pair"), CASES["positive margins"].raw],
    ids=["plain", "pair", "positive"],
)
def test_ninety_percent_intervals_cover(raw, rng):
    model = build(raw)
    y = pmc.simulate(model, 24_000, 1)[1]
    holes = np.repeat(rng.random(len(y) // 3) < 0.25, 3)
    # A trailing gap is a forecast: these are 2,000 of them, three rows ahead.
    ahead = np.arange(len(y)) % 12 >= 9
    for gone, pieces in [(holes, 1), (ahead, 2000)]:
        found = pmc.impute(model, np.split(np.where(gone, nan, y), pieces), quantiles=[0.05, 0.95])
        low, high = found.quantile_values.T
        assert 0.88 < np.mean((low < y[gone]) & (y[gone] < high)) < 0.92
    last = pmc.forecast(model, y[-12:-3], 3, quantiles=[0.05, 0.95])
    assert_allclose(last.quantile_values, found.quantile_values[-3:], atol=0.01)
