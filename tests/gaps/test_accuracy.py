"""The integral across gaps, against oracles that share no code with it."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from latentia import pmc
from latentia._numerics.parallel import numerical_work
from latentia.copulas import FAMILIES
from latentia.exceptions import IncompatibleObservationError, InputError
from latentia.pmc.estimation.posterior import Posterior
from latentia.pmc.gaps.grid import Planner
from latentia.pmc.observations import Observations
from latentia.pmc.steps import filter_chain
from tests.gaps.cases import CASES, SHORT, TINY, gauss, holed, single, switching
from tests.oracles.gaps import Mixture, dense, errors, even, kalman
from tests.oracles.models import JOINT, STICKY, example, noise, norm, tables

build, nan = pmc.PMCModel.from_dict, np.nan


@pytest.fixture(autouse=True)
def no_warning(caplog):
    yield
    assert not caplog.get_records("call")


def check(raw, y, truth):
    found = pmc.impute(build(raw), y)
    log_lik, mean, sd = errors(found, truth)
    assert log_lik < 1e-3
    assert max(mean, sd) < 0.01
    assert_allclose(found.gamma, truth.gamma[found.index], atol=1e-4)


def check_by_paths(raw, y):
    check(raw, y := np.array(y), Mixture(raw, y).truth)


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if not case.slow])
def test_default_settings_are_accurate(name):
    raw, runs, oracle, _ = CASES[name]
    check(raw, y := holed(raw, runs), oracle(raw, y))


def test_the_oracles_agree_with_each_other():
    raw = switching(0.8, 0.2, -0.4, 0.6, missingness={"mechanism": "state", "rates": [0.1, 0.5]})
    y = holed(raw, TINY)
    assert max(errors(dense(raw, y, even(-11, 13, 150)), Mixture(raw, y).truth)) < 1e-9
    assert max(errors(Mixture(single(gauss(0.9)), y).truth, kalman(0.9, y))) < 1e-9


@pytest.mark.parametrize(
    ("rho", "before", "length", "after"),
    [
        (0.9, 8, 3, 8),
        (0.9, 30, 5, 0),
        (0.9, -8, 1, 8),
        (0.9, -8, 30, 8),
        (0.1, 0, 2, 30),
        (0.99, -3, 2, 3),
        (0.99, -4, 2, 4),
        (0.9999, 0, 3, 1),
        (0.9999, 0, 100, 3),
        (0.998, 4.4, 50, 4.4),
    ],
)
def test_extreme_neighbours_and_huge_jumps(rho, before, length, after):
    y = np.array([before, *[nan] * length, after])
    check(single(gauss(rho)), y, kalman(rho, y))


@pytest.mark.parametrize("rhos", [(0.9999, 0, 0, 0.9999), (0.99, 0.5, 0.5, 0.9)])
@pytest.mark.parametrize("y", [[-3, -3, nan, nan, nan, 4, 4], [15, nan, nan, 0]])
def test_a_switch_explains_a_jump(rhos, y):
    check_by_paths(switching(*rhos), y)


def test_an_extreme_score_is_handed_on_to_another_margin():
    check_by_paths(switching(*[0.999] * 4), [nan, nan, 12, 12, nan])


@pytest.mark.parametrize("runs", [[0, 60, 2, 60, 2], [2, 60]])
def test_a_lasting_state_far_in_its_own_tail(runs):
    """No single value speaks for the narrow state, but a smooth run of them does."""
    copulas = list(map(gauss, [0.99, 0.0, 0.0, 0.5]))
    raw = tables("HMC-DN", STICKY, [norm(0, 0.1), norm(0, 1)], copulas)
    y = 0.9 + 0 * holed(raw, runs)
    check(raw, y, dense(raw, y, even(-6, 6, 1000)))


@pytest.mark.parametrize("matrix", [[[0.9, 0.1], [1, 0]], [[0, 1], [1, 0]], [[1, 0], [0.5, 0.5]]])
def test_forbidden_transitions(matrix):
    check_by_paths(switching(0.9, 0.5, 0.5, 0.9, matrix=matrix), [nan, 0, nan, nan, 1, 1, nan])


@pytest.mark.parametrize("matrix", [[[3, 1, 0], [1, 1, 2], [0, 2, 0]], np.diag([3, 1, 0])])
def test_forbidden_pairs_with_margins_of_their_own(matrix):
    raw = example("PMC-pair", 3, matrix)
    raw["copulas"] = [{**block, "name": "Frank", "tau": 0.4} for block in raw["copulas"]]
    raw["copulas"][2].pop("df")
    check(raw, y := holed(raw, SHORT), dense(raw, y, even(-25, 25, 400)))


def test_pair_margins_whose_densities_jump():
    margins = [("uniform", {"loc": loc, "scale": 2.0}) for loc in (0.0, 0.5, 0.75, 1.0)]
    raw = tables("PMC", JOINT, margins, [("Frank", 0.4)] * 4)
    y = holed(raw, TINY)
    log_lik, mean, sd = errors(pmc.impute(build(raw), y), dense(raw, y, even(0, 3, 600)))
    assert log_lik < 1e-3
    assert max(mean, sd) < 0.01


@pytest.mark.parametrize("rates", [[0, 0.5], [1, 0.5], [0, 1], [0.1, 0.4]])
def test_a_mechanism_may_rule_states_out(rates):
    raw = switching(0.9, 0.5, 0.5, 0.9, missingness={"mechanism": "state", "rates": rates})
    check_by_paths(raw, [nan, 0, nan, nan, 1, 1, nan])


@pytest.mark.parametrize("name", FAMILIES)
def test_every_family_keeps_its_margin_and_converges(name):
    params = dict(FAMILIES[name].near(0.7 * max(FAMILIES[name].tau_range, key=abs)).params)
    raw = single((name, params.pop("tau_k"), params))
    model, y = build(raw), holed(raw, SHORT)
    found = pmc.impute(model, y)
    assert max(errors(found, pmc.impute(model, y, gap_nodes=2 * len(found.nodes)))) < 1e-3
    unseen = pmc.impute(model, np.full(20, nan))
    assert_allclose([unseen.mean, unseen.sd - 1], 0, atol=1e-3)


@pytest.mark.parametrize("unit", [1e-9, 1e9])
@pytest.mark.parametrize("kind", ["HMC-IN", "HMC-DN", "PMC-pair"])
def test_units_change_nothing(kind, unit):
    raw, scaled = example(kind), example(kind)
    for params in (block["params"] for block in scaled["margins"]):
        params.update(loc=(params["loc"] + 5) * unit, scale=params["scale"] * unit)
    y = holed(raw, SHORT)
    found, other = pmc.impute(build(raw), y), pmc.impute(build(scaled), (y + 5) * unit)
    assert other.log_lik + np.isfinite(y).sum() * np.log(unit) == pytest.approx(found.log_lik)
    assert_allclose(other.mean / unit - 5, found.mean, atol=1e-7)
    assert_allclose(other.sd / unit, found.sd, atol=1e-7)
    assert_allclose(other.quantile_values / unit - 5, found.quantile_values, atol=1e-6)
    assert_allclose(other.gamma, found.gamma, atol=1e-7)


@pytest.mark.parametrize("name", ["Gauss", "Clayton", "Frank"])
@pytest.mark.parametrize("nodes", [14, 20])
@numerical_work()
def test_a_coarse_grid_knows_of_its_own_error(name, nodes):
    raw = tables("HMC-DN", STICKY, [norm(), norm(2.0)], [(name, 0.6)] * 4)
    model, y = build(raw), holed(raw, [0, *[3, 1, 2, 2] * 10, 1])
    data, grid = Observations.of(y, 1), Planner(model).grid(0, nodes)
    run, smoothed = filter_chain(model, data, grid), Posterior.under(model, data, grid).probs
    error = abs(run.log_lik - dense(raw, y, even(-7, 9, 250)).log_lik)
    assert 1e-5 < error < 2 * run.steps.crossing.error(run.probs, smoothed)


class TestLayout:
    def test_gaps_across_blocks_and_batches(self, rng):
        """Both states are the same AR(1), so the Kalman smoother applies at any length."""
        raw = tables("HMC-DN", STICKY, [norm()] * 2, [gauss(0.9)] * 4)
        y = pmc.simulate(build(raw), 40_000, 0)[1]
        y[rng.random(len(y)) < 0.8] = y[7000:12_000] = nan
        truth = kalman(0.9, y)
        check(raw, y, truth._replace(gamma=np.tile([2 / 3, 1 / 3], (len(y), 1))))

    @pytest.mark.parametrize("kind", ["HMC-IN", "HMC-DN", "PMC-pair"])
    def test_sequences_are_independent(self, kind):
        mechanism = {"mechanism": "state-markov", "onset": [0.1, 0.3], "persistence": [0.4, 0.7]}
        model = build(example(kind, missingness=mechanism))
        pieces = [[0.3, nan], [nan, nan, 2.0], [nan], [1.0], [nan] * 4, [nan, 0.1, nan, 1.0, nan]]
        alone = [pmc.impute(model, np.array(piece)) for piece in pieces]
        found = pmc.impute(model, [np.array(piece) for piece in pieces] * 100)
        assert found.log_lik == pytest.approx(100 * sum(one.log_lik for one in alone), abs=1e-3)
        for field in ("mean", "sd", "gamma"):
            expected = np.concatenate([getattr(one, field) for one in alone] * 100)
            assert_allclose(getattr(found, field), expected, atol=1e-4)
        assert [len(piece) for piece in found.Y_mean[:6]] == list(map(len, pieces))

    @pytest.mark.parametrize("kind", ["HMC-DN", "PMC", "PMC-IN-pair", "PMC-pair"])
    def test_a_wholly_missing_series_tells_nothing(self, kind):
        model = build(example(kind))
        _, probs, log_lik = pmc.classify(model, np.full(6, nan))
        assert log_lik == pytest.approx(0, abs=1e-12)
        assert_allclose(probs, [model.prior.initial] * 6, atol=1e-5)


class TestLimits:
    @pytest.fixture(autouse=True)
    def no_warning(self):
        """These do warn."""

    @pytest.mark.parametrize("matrix", [STICKY, [[0.9, 0.1], [1, 0]]])
    def test_a_jump_that_underflows_is_reported(self, matrix, caplog):
        model = build(switching(*[0.999] * 4, matrix=matrix))
        found = pmc.gap_posterior(model, [-3, -3, nan, 5, 5])
        assert found.quad_error == np.inf
        assert "may be off" in caplog.text
        assert_allclose(found.gamma.sum(axis=1), 1)

    def test_dependence_that_no_grid_resolves_is_reported(self, caplog):
        pmc.forecast(build(single(("Gauss", 0.9999))), [0.3], 2)
        assert "may be off" in caplog.text

    def test_fixed_nodes_are_kept_and_their_error_is_estimated(self, caplog):
        y = holed(raw := single(gauss(0.998)), SHORT)
        found = pmc.gap_posterior(build(raw), y, gap_nodes=40)
        assert found.grid.G == 40
        assert found.quad_error > abs(found.log_lik - kalman(0.998, y).log_lik) / 2 > 0.05
        assert "may be off" in caplog.text

    @pytest.mark.parametrize("nodes", [1, 2.5, "many", 10**6])
    def test_bad_node_counts(self, nodes):
        with pytest.raises(InputError, match="gap_nodes"):
            pmc.classify(build(example("HMC-DN")), [0.0, nan], gap_nodes=nodes)

    def test_a_gap_too_long_to_hold(self, monkeypatch):
        monkeypatch.setattr("latentia.pmc.gaps.crossing._MOST", 10_000)
        with pytest.raises(InputError, match="too many to hold"):
            pmc.forecast(build(single(("Prod", 0.0))), [0.0], 1000)

    def test_an_impossible_value_after_a_gap_is_named(self):
        raw = tables("PMC", JOINT, [("expon", {"scale": 1.0})] * 2, [gauss(0.5)] * 4)
        with pytest.raises(IncompatibleObservationError, match="row 2"):
            pmc.classify(build(raw), [1.0, nan, -1.0])

    @pytest.mark.parametrize("cells", [np.s_[2], np.s_[2, 0]])
    def test_pair_margins_on_several_channels_refuse_holes(self, cells):
        y = noise("PMC-IN-pair-vector", 5)
        y[cells] = nan
        with pytest.raises(InputError, match=r"no cell may be missing.*row 2"):
            pmc.classify(build(example("PMC-IN-pair-vector")), y)
