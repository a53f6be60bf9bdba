"""Gradients, estimators and missingness mechanisms, with gaps under dependence."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special, stats

from latentia import pmc
from latentia._numerics.parallel import numerical_work
from latentia.exceptions import InputError
from latentia.pmc.estimation.gradient import Likelihood
from latentia.pmc.observations import Observations
from latentia.pmc.steps import filter_chain
from tests.gaps.cases import SHORT, gauss, holed, single, switching
from tests.oracles.chains import log_likelihood
from tests.oracles.gaps import kalman
from tests.oracles.models import STICKY, example, norm, plain, tables

build, nan = pmc.PMCModel.from_dict, np.nan
RATES = {"mechanism": "state", "rates": [0.05, 0.3]}
BURSTS = {"mechanism": "state-markov", "onset": [0.03, 0.2], "persistence": [0.4, 0.7]}


def linked(taus=(0.6, 0.4), means=(0.0, 3.0), **others):
    copulas = [("Clayton", taus[0]), ("Gauss", 0.1), ("Gauss", 0.1), ("Gauss", taus[1])]
    return tables("HMC-DN", STICKY, list(map(norm, means)), copulas, **others)


def masked(raw, mechanism, n, seed=0):
    """A series whose rows go missing by a two-state mechanism."""
    states, y = pmc.simulate(build(raw), n, seed)
    chances = [mechanism.get(key, mechanism.get("rates")) for key in ("onset", "persistence")]
    gone = False
    for row, uniform in enumerate(np.random.default_rng([seed, 1]).random(n)):
        if gone := bool(uniform < chances[gone][states[row]]):
            y[row] = nan
    return y


class TestGradient:
    @staticmethod
    @numerical_work()
    def check(raw, y):
        model, data = build(raw), Observations.of(y, 1)
        grid = filter_chain(model, data).steps.crossing.lattice.grid
        likelihood = Likelihood(model, data, True, True, grid)
        x = likelihood.start
        x = x + np.random.default_rng(0).uniform(-0.02, 0.02, len(x))
        moves = 1e-5 * np.eye(len(x))
        differences = [(likelihood(x + move)[0] - likelihood(x - move)[0]) / 2e-5 for move in moves]
        assert_allclose(likelihood(x)[1]().gradient, differences, rtol=1e-4, atol=1e-3)

    @pytest.mark.parametrize("kind", ["HMC-DN", "PMC", "PMC-IN-pair", "PMC-pair"])
    @pytest.mark.parametrize("mechanism", [{"mechanism": "ignorable"}, RATES, BURSTS])
    def test_on_several_sequences(self, kind, mechanism):
        raw = example(kind, missingness=mechanism)
        self.check(raw, [holed(raw, SHORT), np.full(3, nan), holed(raw, [0, 4, 1, 1], 1)])

    @pytest.mark.parametrize("kind", ["HMC-DN", "PMC-pair"])
    def test_with_gaps_of_one_row(self, kind):
        self.check(raw := example(kind), holed(raw, [1, 2] * 8 + [1]))

    @pytest.mark.parametrize("kind", ["HMC-DN", "PMC-pair"])
    def test_with_forbidden_transitions(self, kind):
        self.check(raw := example(kind, matrix=[[3, 1], [1, 0]]), holed(raw, SHORT))

    def test_under_strong_dependence(self):
        self.check(raw := linked((0.9, 0.97)), holed(raw, SHORT))

    def test_with_wide_steps_interpolated_from_hubs(self):
        y = holed(raw := switching(0.9995, 0.5, -0.3, 0.999), SHORT)
        assert pmc.gap_posterior(build(raw), y).grid.hubs
        self.check(raw, y)

    def test_across_blocks_and_batches(self):
        self.check(raw := linked((0.3, 0.3)), masked(raw, BURSTS, 12_000))


class TestEstimators:
    def test_mle_finds_the_maximum_of_the_kalman_likelihood(self):
        y = 2 + 3 * holed(single(gauss(0.97)), [3, *[6, 4] * 40])

        def cost(x):
            seen = np.isfinite(y).sum()
            return seen * x[1] - kalman(np.tanh(x[2]), (y - x[0]) / np.exp(x[1])).log_lik

        best = optimize.minimize(cost, [2, 1, 2])
        fitted, trace = pmc.mle(build(single(gauss(0.3))), y)
        assert trace.converged
        assert trace.log_liks[-1] == pytest.approx(-best.fun, abs=2e-3)
        assert fitted.copula(0, 0).tau_k == pytest.approx(gauss(np.tanh(best.x[2]))[1], abs=3e-3)

    @pytest.mark.parametrize(
        ("estimator", "settings"),
        [
            (pmc.ice, {"missing_strategy": "available"}),
            (pmc.ice, {"missing_strategy": "impute", "missing_draws": 3}),
            (pmc.sem, {}),
            (pmc.mle, None),
        ],
    )
    @pytest.mark.parametrize("mechanism", [RATES, BURSTS])
    def test_the_chain_and_its_mechanism_are_recovered(self, estimator, settings, mechanism):
        y = masked(linked(), mechanism, 4000)
        common = {"fit_margins": True, "missingness": mechanism["mechanism"]}
        if settings is not None:
            common |= {"candidates": ["Gauss", "Clayton"], "max_iter": 16, **settings}
        fitted = estimator(build(linked((0.3, 0.2), (0.4, 2.5))), y, common)[0]
        assert [fitted.copula(i, i).name for i in (0, 1)] == ["Clayton", "Gauss"]
        assert_allclose([fitted.copula(i, i).tau_k for i in (0, 1)], [0.6, 0.4], atol=0.06)
        assert_allclose([law.moments for law in fitted.margins], [[0, 1], [3, 1]], atol=0.15)
        states = pmc.simulate(build(linked()), 4000, 0)[0]
        moves = np.bincount(2 * states[:-1] + states[1:]).reshape(2, 2)
        assert_allclose(fitted.prior.transition, moves / moves.sum(axis=1)[:, None], atol=0.02)
        for key, rates in vars(fitted.missingness).items():
            assert_allclose(rates, mechanism[key], atol=0.12 if key == "persistence" else 0.04)

    @pytest.mark.parametrize("estimator", [pmc.ice, pmc.sem, pmc.mle])
    @pytest.mark.parametrize("kind", ["PMC", "PMC-IN-pair", "PMC-pair"])
    def test_the_trace_holds_the_likelihood_of_what_was_observed(self, estimator, kind):
        raw = example(kind)
        y = [masked(raw, BURSTS, 300), np.full(4, nan), holed(raw, SHORT)]
        fitted, trace = estimator(build(raw), y, {"max_iter": 3, "fit_margins": False})
        assert trace.log_liks[0] == pytest.approx(pmc.forward(build(raw), y)[1], abs=1e-3)
        assert pmc.forward(fitted, y)[1] > trace.log_liks[0] - (10 if estimator is pmc.sem else 0)


class TestLikelihoodRatio:
    @pytest.mark.parametrize(
        ("alternative", "null", "df"),
        [("state", "common", 1), ("state-markov", "common", 2), ("state-markov", "state", 2)],
    )
    def test_both_fits_are_suprema(self, alternative, null, df):
        y = masked(plain(), BURSTS, 250)
        test = pmc.missingness_lr_test(build(plain()), y, alternative=alternative, null=null)

        def supremum(kind, shared):
            keys = ["rates"] if kind == "state" else ["onset", "persistence"]

            def cost(x):
                (a, b), rates = special.expit(x[:2]), special.expit(x[2:]).reshape(len(keys), -1)
                table = dict(zip(keys, rates * np.ones(2), strict=True))
                return -log_likelihood(plain(matrix=[[1 - a, a], [b, 1 - b]], missingness=table), y)

            return -optimize.minimize(cost, -np.ones(2 + len(keys) * (2 - shared)), tol=1e-3).fun

        low = supremum(alternative if null == "common" else null, null == "common")
        high = supremum(alternative, False)
        assert (test.sup_log_lik_null, test.sup_log_lik_alt) == pytest.approx((low, high), abs=2e-3)
        assert test.df == df
        assert test.p_value == pytest.approx(stats.chi2.sf(2 * (high - low), df), rel=0.01)
        assert test.profile_log_liks["null_at_alt_theta"] < low + 2e-3
        assert low - 2e-3 < test.profile_log_liks["alt_at_null_theta"] < high + 2e-3
        assert f"{test.statistic:.3f}" in test.summary()

    def test_under_copulas_each_fit_has_its_stated_likelihood(self):
        y, settings = masked(linked(), RATES, 600), {"fit_margins": True, "max_iter": 5}
        test = pmc.missingness_lr_test(build(linked()), y, ice_cfg=settings)
        assert test.p_value < 1e-4
        assert pmc.forward(test.null_model, y)[1] == pytest.approx(test.log_lik_null, abs=2e-3)
        assert pmc.forward(test.alt_model, y)[1] == pytest.approx(test.log_lik_alt, abs=2e-3)
        again = pmc.mle(test.alt_model, y, {"missingness": "state"})[1]
        assert again.log_liks[-1] < test.log_lik_alt + 0.01

    @pytest.mark.parametrize("alternative", ["state", "state-markov"])
    def test_null_p_values_are_uniform(self, alternative):
        series = (masked(plain(), {"rates": [0.2, 0.2]}, 800, seed) for seed in range(40))
        tests = (
            pmc.missingness_lr_test(build(plain()), y, alternative=alternative) for y in series
        )
        p_values = np.array([test.p_value for test in tests])
        assert stats.kstest(p_values, "uniform").pvalue > 0.01
        assert (p_values < 0.05).sum() <= 6

    @pytest.mark.parametrize("alternative", ["state", "state-markov"])
    def test_the_bootstrap_draws_from_the_null(self, alternative):
        y = np.split(masked(plain(), RATES, 600), 2)
        test, again = (
            pmc.missingness_lr_test(build(plain()), y, alternative=alternative, n_bootstrap=n)
            for n in (30, 3)
        )
        assert (test.n_bootstrap_valid, test.p_value_bootstrap) == (30, 1 / 31)
        assert stats.kstest(test.bootstrap_statistics, "chi2", (test.df,)).pvalue > 0.01
        assert again.bootstrap_statistics == test.bootstrap_statistics[:3]

    def test_what_cannot_be_tested(self):
        model, y = build(plain()), masked(plain(), RATES, 50)
        with pytest.raises(InputError, match="both missing and observed"):
            pmc.missingness_lr_test(model, np.nan_to_num(y))
        with pytest.raises(InputError, match="cannot test"):
            pmc.missingness_lr_test(model, y, null="state")
