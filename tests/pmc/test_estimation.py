"""ICE, SEM and direct maximisation."""

import copy

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, special, stats

from latentia import pmc
from latentia.exceptions import IncompatibleObservationError, InputError
from latentia.pmc import PMCModel, ice, mle, sem
from tests.oracles.chains import Chain, log_likelihood, stationary
from tests.oracles.models import (
    INDEPENDENT,
    JOINT,
    KINDS,
    STICKY,
    example,
    mvn,
    norm,
    plain,
    tables,
    two_levels,
)
from tests.oracles.paths import by_recursion

build = PMCModel.from_dict
ESTIMATORS = pytest.mark.parametrize("estimator", [ice, sem, mle])
FREE = {"fit_margins": True}
EVEN = [[0.6, 0.4], [0.4, 0.6]]


def draw(raw, n, seed=0):
    return pmc.simulate(build(raw), n, seed)[1]


def score(model, y):
    return pmc.forward(model, y)[1]


def values(model, key):
    return np.array([margin.params[key] for margin in model.margins])


def rough(**others):
    """A poor start for `two_levels`."""
    return build(plain((1.0, 2.0), (2.0, 2.0), EVEN, **others))


def linked(first=("Clayton", 0.6), second=("GH", 0.5), across=INDEPENDENT, means=(0.0, 3.0)):
    return tables("HMC-DN", STICKY, [norm(m) for m in means], [first, across, across, second])


def gauss(*taus):
    return [("Gauss", tau) for tau in taus]


def shifted(law, by):
    dist, params = law
    key = "mean" if "mean" in params else "loc"
    return dist, {**params, key: np.add(params[key], by).tolist()}


RECOVERIES = {
    "HMC-IN": (STICKY, [("t", {"df": 5.0, "loc": 0.0, "scale": 1.0}), norm(3, 0.6)], ()),
    "HMC-IN2": (STICKY, [mvn([0, 0], [[1, 0.6], [0.6, 1]]), mvn([2, 1], [[1, 0], [0, 0.5]])], ()),
    "HMC-DN": (STICKY, [norm(0), norm(3)], [("Clayton", 0.5), *gauss(0.3, -0.3), ("GH90", -0.4)]),
    "PMC-IN": (JOINT, [norm(0), norm(1, 0.7), norm(3, 0.7), norm(4)], ()),
    "PMC": (JOINT, [norm(0), norm(1, 0.7), norm(3, 0.7), norm(4)], gauss(0.5, 0.2, 0.2, -0.3)),
}


class TestMaximumLikelihood:
    @pytest.mark.parametrize("variant", RECOVERIES)
    def test_the_truth_is_recovered_from_a_wrong_start(self, variant):
        matrix, margins, copulas = RECOVERIES[variant]
        raw = tables(variant, matrix, margins, copulas)
        truth, y = build(raw), draw(raw, 10_000)
        flat = np.divide(EVEN, 1 if variant.startswith("HMC") else 2)
        weak = [(name, tau / 4) for name, tau in copulas]
        start = build(tables(variant, flat, [shifted(law, 0.5) for law in margins], weak))
        assert score(start, y) < score(truth, y) - 1000
        fitted, trace = mle(start, y)
        assert trace.converged
        assert (np.diff(trace.log_liks) > 0).all()
        assert 0 < 2 * (score(fitted, y) - score(truth, y)) < stats.chi2.isf(1e-4, truth.n_params)
        assert_allclose(fitted.transition_A, truth.transition_A, atol=0.03)
        for found, true in zip(fitted.margins, truth.margins, strict=True):
            assert_allclose([found.centre, found.spread], [true.centre, true.spread], atol=0.12)
        for found, true in zip(fitted.copulas, truth.copulas, strict=True):
            assert (found.name, found.tau_k) == (true.name, pytest.approx(true.tau_k, abs=0.1))

    @pytest.mark.parametrize("dependent", [False, True])
    def test_an_independent_optimiser_finds_the_same_maximum(self, dependent):
        def raw(x):
            a, b = special.expit(x[:2])
            margins = [norm(x[2], np.exp(x[3])), norm(x[4], np.exp(x[5]))]
            if not dependent:
                return tables("HMC-IN", [[a, 1 - a], [1 - b, b]], margins)
            copulas = [("Clayton", special.expit(x[6])), INDEPENDENT, INDEPENDENT]
            copulas.append(("GH", special.expit(x[7])))
            return tables("HMC-DN", [[a, 1 - a], [1 - b, b]], margins, copulas)

        x = np.array([2, 1.5, 0, 0, 3, 0, 0, 0][: 8 if dependent else 6])
        y = [draw(raw(x), 90), draw(raw(x), 30, seed=1)]
        best = optimize.minimize(lambda x: -log_likelihood(raw(x), y), x, method="SLSQP", tol=1e-7)
        fitted, trace = mle(build(raw(x + 0.4)), y)
        assert trace.log_liks[-1] == pytest.approx(-best.fun, abs=1e-4)
        assert_allclose(values(fitted, "loc"), best.x[[2, 4]], atol=2e-3)

    @pytest.mark.parametrize("kind", KINDS)
    def test_every_kind_of_chain_ends_above_the_truth_and_above_ice(self, kind):
        raw = example(kind)
        model, y = build(raw), draw(raw, 1500)
        fitted, trace = mle(model, y)
        assert trace.converged
        assert trace.log_liks[-1] == pytest.approx(log_likelihood(fitted.raw, y), abs=1e-7)
        assert trace.log_liks[-1] > score(model, y)
        rough_fit = ice(model, y, {**FREE, "max_iter": 3})[0]
        assert score(mle(rough_fit, y)[0], y) > score(rough_fit, y)

    def test_known_figures_for_two_levels(self):
        fitted, trace = mle(rough(), two_levels()[1])
        assert trace.log_liks[-1] == pytest.approx(-287.47, abs=0.005)
        assert_allclose(values(fitted, "loc"), [0.03, 2.91], atol=0.005)

    def test_one_state_is_a_plain_fit(self, rng):
        y = rng.gamma(3, 2, 500)
        fitted = mle(build(tables("HMC-IN", [[1]], [("gamma", {"a": 1, "scale": 1})])), y)[0]
        a, _, scale = stats.gamma.fit(y, floc=0)
        assert fitted.margin(0).params == pytest.approx({"a": a, "scale": scale}, rel=1e-3)

    def test_fixed_margins_do_not_move(self):
        start = build(linked(means=(0.2, 2.8)))
        fitted = mle(start, draw(linked(), 300), {"fit_margins": False})[0]
        assert fitted.margin_blocks() == start.margin_blocks()
        assert fitted.copula_blocks() != start.copula_blocks()


class TestIce:
    def test_one_step_on_a_plain_chain_is_an_exact_em_step(self):
        start, y = rough(), two_levels()[1]
        y[::10] = np.nan
        truth, seen = by_recursion(*Chain(start.raw).logs(y)), ~np.isnan(y)
        fitted = ice(start, y, {**FREE, "max_iter": 1})[0]
        for margin, weights in zip(fitted.margins, truth.smoothed[seen].T, strict=True):
            mean = np.average(y[seen], weights=weights)
            sd = np.sqrt(np.average((y[seen] - mean) ** 2, weights=weights))
            assert margin.params == pytest.approx({"loc": mean, "scale": sd}, rel=1e-10)

        def loss(stay):
            matrix = np.array([[stay[0], 1 - stay[0]], [1 - stay[1], stay[1]]])
            first = truth.smoothed[0] @ np.log(stationary(matrix))
            return -first - np.sum(truth.pairs * np.log(matrix))

        best = optimize.minimize(loss, [0.5, 0.5], bounds=[(0.01, 0.99)] * 2)
        assert loss(fitted.transition_A.diagonal()) == pytest.approx(best.fun, abs=1e-3)

    def test_one_step_with_pair_margins_sees_each_margin_from_both_sides(self):
        raw = tables("PMC-IN", JOINT, [norm(0), norm(1), norm(2), norm(3)])
        y = draw(raw, 200)
        pairs = by_recursion(*Chain(raw).logs(y)).pairs
        fitted = ice(build(raw), y, {**FREE, "max_iter": 1})[0]
        assert_allclose(fitted.prior_p, (pairs.mean(0) + pairs.mean(0).T) / 2, rtol=1e-10)
        for i, j in np.ndindex(2, 2):
            mean = np.average(np.r_[y[:-1], y[1:]], weights=np.r_[pairs[:, i, j], pairs[:, j, i]])
            assert fitted.margin(i, j).centre == pytest.approx(mean, rel=1e-10)

    def test_one_step_fits_each_copula_by_weighted_likelihood(self):
        raw = tables("HMC-DN", STICKY, [norm(0), norm(2)], [("Clayton", 0.3)] * 4)
        y = draw(raw, 300)
        pairs = by_recursion(*Chain(raw).logs(y)).pairs
        fitted = ice(build(raw), y, {**FREE, "max_iter": 1, "candidates": ["Clayton"]})[0]

        def loss(tau, i, j):
            chain = Chain({**raw, "copulas": [{"i": i, "j": j, "name": "Clayton", "tau": tau}]})
            return -pairs[:, i, j] @ chain.link(i, j, y[:-1], y[1:])[0]

        for pair in np.ndindex(2, 2):
            best = optimize.minimize_scalar(loss, bounds=(0.01, 0.9), args=pair)
            assert fitted.copula(*pair).tau_k == pytest.approx(best.x, abs=1e-3)

    @pytest.mark.parametrize("kind", ["HMC-IN", "HMC-IN-vector"])
    @pytest.mark.parametrize("lengths", [[300], [6] * 40], ids=["one", "many"])
    def test_on_a_plain_chain_the_likelihood_never_falls(self, kind, lengths):
        raw = example(kind, 3)
        y = [draw(raw, n, seed) for seed, n in enumerate(lengths)]
        y[0].flat[3::7] = np.nan
        start = build(example(kind, 3, matrix=np.ones((3, 3))))
        log_liks = ice(start, y, {**FREE, "tol": 0, "max_iter": 25})[1].log_liks
        assert len(log_liks) == 25
        assert np.diff(log_liks).min() > -1e-9

    def test_on_a_plain_chain_it_ends_at_the_maximum(self):
        y = np.split(two_levels()[1], [120, 199])
        log_liks = ice(rough(), y, {**FREE, "tol": 1e-8})[1].log_liks
        assert log_liks[-1] == pytest.approx(mle(rough(), y)[1].log_liks[-1], abs=1e-3)

    @pytest.mark.parametrize("estimator", [ice, sem])
    def test_families_are_found_and_margins_stay_by_default(self, estimator):
        start = build(linked(*gauss(0.1, 0.1)))
        fitted = estimator(start, draw(linked(second=("Frank", 0.5)), 3000))[0]
        assert [fitted.copula(i, i).name for i in (0, 1)] == ["Clayton", "Frank"]
        assert_allclose([fitted.copula(i, i).tau_k for i in (0, 1)], [0.6, 0.5], atol=0.04)
        assert fitted.margin_blocks() == start.margin_blocks()

    @pytest.mark.parametrize(
        ("gain", "winners"),
        [
            (0.5, {"mle": "Gauss", "aic": "Prod", "bic": "Prod"}),
            (2.0, {"mle": "Gauss", "aic": "Gauss", "bic": "Prod"}),
            (4.0, {"mle": "Gauss", "aic": "Gauss", "bic": "Gauss"}),
        ],
    )
    def test_each_criterion_charges_its_price(self, gain, winners, rng):
        """Of 400 steps: a parameter costs 0, 1 and 3.0 nats."""
        noise = rng.standard_normal(402)

        def series(memory):
            return (noise[1:] + memory * noise[:-1]) / np.hypot(1, memory)

        def best_gain(y):
            def loss(tau):
                chain = Chain(tables("HMC-DN", [[1]], [norm()], gauss(tau)))
                return -chain.link(0, 0, y[:-1], y[1:])[0].sum()

            return -optimize.minimize_scalar(loss, bounds=(0, 0.5)).fun

        y = series(optimize.brentq(lambda m: best_gain(series(m)) - gain, -0.1, 0.5, xtol=1e-3))
        start = build(tables("HMC-DN", [[1]], [norm()], [INDEPENDENT]))
        for criterion, winner in winners.items():
            settings = {"candidates": ["Gauss", "Prod"], "selection_criterion": criterion}
            assert ice(start, y, settings)[0].copula(0, 0).name == winner

    def test_it_stops_at_the_first_small_change_per_row(self):
        fitted, trace = ice(rough(), y := two_levels()[1], {**FREE, "tol": 1e-3})
        changes = np.abs(np.diff(trace.log_liks)) / len(y)
        assert (trace.converged, trace.reason) == (True, "converged")
        assert changes[-1] < 1e-3 <= changes[:-1].min()
        assert trace.returned_iter == len(trace) - 1
        assert score(fitted, y) == trace.log_liks[-1]

    def test_it_gives_up_when_the_likelihood_keeps_falling(self):
        y = draw(linked(), 1000)
        settings = {"candidates": ["Clayton90"], "patience": 1}
        trace = ice(build(linked()), y, settings)[1]
        assert (trace.converged, len(trace), trace.best_iter) == (False, 2, 0)
        assert "fell" in trace.reason
        fitted, trace = ice(build(linked()), y, {**settings, "return_best_iterate": True})
        assert (fitted.raw, trace.returned_iter) == (build(linked()).raw, 0)


class TestSem:
    def test_each_iterate_is_fitted_to_the_path_drawn_before_it(self):
        y = two_levels()[1]
        fitted, trace = sem(rough(), y, {**FREE, "max_iter": 6, "burn_in": 5})
        assert trace.sampled_X_history.shape == (6, 200)
        later = [*trace.margin_history[1:], fitted.margin_blocks()]
        for path, blocks in zip(trace.sampled_X_history, later, strict=True):
            for state, block in enumerate(blocks):
                rows = y[path == state]
                assert block["params"] == pytest.approx({"loc": rows.mean(), "scale": rows.std()})

    def test_it_runs_to_the_end_and_its_seed_fixes_the_run(self):
        y = two_levels()[1]
        first, again, other = (sem(rough(), y, {**FREE, "sem_seed": s})[1] for s in (3, 3, 4))
        assert len(first) == 30
        assert first.log_liks == again.log_liks != other.log_liks
        assert first.log_liks[-1] > -290


class TestEveryEstimator:
    @ESTIMATORS
    def test_a_cycle_is_learnt(self, estimator, rng):
        states = np.r_[0, np.cumsum(rng.random(1999) < 0.8)] % 3
        y = 2 * states + rng.standard_normal(2000)
        start = build(plain((0.5, 2, 3.5), (1, 1, 1), np.full((3, 3), 1 / 3)))
        fitted = estimator(start, y, FREE)[0]
        cycle = 0.2 * np.eye(3) + 0.8 * np.roll(np.eye(3), 1, axis=1)
        assert_allclose(fitted.transition_A, cycle, atol=0.05)
        assert pmc.error_rate(states, pmc.classify(fitted, y)[0]) <= 0.07

    @ESTIMATORS
    @pytest.mark.parametrize("kind", ["HMC-IN", "PMC-pair"])
    def test_forbidden_transitions_stay_forbidden(self, estimator, kind):
        matrix = np.array([[3, 1, 0], [1, 1, 2], [0, 2, 4]])
        y = draw(example("HMC-IN", 3), 200)
        settings = {"fit_margins": False, "max_iter": 3, "n_starts": 2, "init": "kmeans"}
        fitted = estimator(build(example(kind, 3, matrix)), y, settings)[0]
        assert_array_equal(fitted.prior_p > 0, matrix > 0)

    @ESTIMATORS
    @pytest.mark.parametrize("unit", [1e-6, 1e6])
    @pytest.mark.parametrize("kind", ["HMC-IN", "HMC-DN", "HMC-IN-vector"])
    def test_units_change_nothing(self, estimator, unit, kind):
        raw = example(kind)
        scaled, y = copy.deepcopy(raw), draw(raw, 400)
        for params in (block["params"] for block in scaled["margins"]):
            for key in params.keys() - {"df"}:
                params[key] = np.multiply(params[key], unit ** (2 if key == "cov" else 1)).tolist()
        settings = {**FREE, "max_iter": 4} if estimator is sem else FREE
        fitted, trace = estimator(build(raw), y, settings)
        other, other_trace = estimator(build(scaled), y * unit, settings)
        assert len(other_trace) == len(trace)
        assert_allclose(other_trace.log_liks + y.size * np.log(unit), trace.log_liks, 0, 1e-4)
        assert_allclose(pmc.classify(other, y * unit)[1], pmc.classify(fitted, y)[1], atol=1e-4)
        assert [f.cause for f in other_trace.degenerate] == [f.cause for f in trace.degenerate]

    @ESTIMATORS
    def test_one_iteration_is_not_convergence(self, estimator):
        y = two_levels()[1]
        fitted, trace = estimator(build(plain((-1, 2), (2, 2), EVEN)), y, {**FREE, "max_iter": 1})
        assert not trace.converged
        assert "max_iter = 1" in trace.reason
        assert score(fitted, y) >= max(trace.log_liks) - 1e-9

    @ESTIMATORS
    def test_each_entry_of_the_trace_describes_one_model(self, estimator):
        start, y, calls = build(linked(*gauss(0.2, 0.2))), draw(linked(), 300), []
        settings = {**FREE, "max_iter": 3}
        fitted, trace = estimator(start, y, settings, lambda *call: calls.append(call))
        assert calls == [(t, 3, value, "") for t, value in enumerate(trace.log_liks)]
        assert trace.tau_history.shape == trace.p_history.shape == (trace.n_iters, 2, 2)
        assert trace.margin_history[0] == start.margin_blocks()
        assert trace.best_iter == np.argmax(trace.log_liks)
        assert trace.returned_iter == 3  # for ICE and SEM, one past the last that was evaluated
        assert trace.multistart_runs == []
        for t, log_lik in enumerate(trace.log_liks):
            copulas = zip(np.ravel(trace.family_history[t]), trace.tau_history[t].flat, strict=True)
            margins = [(block["dist"], block["params"]) for block in trace.margin_history[t]]
            raw = tables("PMC", trace.p_history[t], margins, list(copulas))
            assert score(build(raw), y) == pytest.approx(log_lik, abs=1e-8)
        assert start.raw == build(linked(*gauss(0.2, 0.2))).raw != fitted.raw

    @pytest.mark.parametrize("estimator", [ice, sem])
    def test_the_best_iterate_is_returned_on_request(self, estimator):
        y = two_levels()[1]
        settings = {**FREE, "max_iter": 4, "return_best_iterate": True}
        fitted, trace = estimator(rough(), y, settings)
        assert len(trace) == 5
        assert trace.returned_iter == trace.best_iter
        assert score(fitted, y) == max(trace.log_liks)
        assert np.isnan(trace.tau_history).all()

    @ESTIMATORS
    def test_a_state_of_no_weight_does_no_harm(self, estimator):
        matrix = [[0.45, 0.05, 0], [0.05, 0.45, 0], [0, 0, 0]]
        start = build(tables("PMC-IN", matrix, [norm(0), norm(3), norm(9)]))
        fitted, trace = estimator(start, y := two_levels()[1], FREE)
        assert score(build(fitted.raw), y) > -290
        assert [(f.cause, f.i) for f in trace.degenerate] == [("state_weight", 2)]

    @ESTIMATORS
    @pytest.mark.parametrize(
        ("y", "message"),
        [([5.0] * 9, "every value .* is 5"), ([np.nan] * 9, "is missing")],
    )
    def test_data_without_variation_are_refused(self, estimator, y, message):
        with pytest.raises(InputError, match=message):
            estimator(rough(), y)

    @ESTIMATORS
    @pytest.mark.parametrize("n_starts", [1, 3])
    def test_a_start_that_excludes_a_value_is_an_error(self, estimator, n_starts):
        start = build(tables("HMC-IN", STICKY, [("expon", {"scale": s}) for s in (1, 2)]))
        with pytest.raises(IncompatibleObservationError, match="row 1 "):
            estimator(start, [1.0, -1.0, 2.0], {"n_starts": n_starts})


class TestStarts:
    @pytest.mark.parametrize("order", [(0, 1, 2), (1, 2, 0), (2, 0, 1), (2, 1, 0)])
    @pytest.mark.parametrize("seed", [0, 1])
    def test_clusters_take_the_numbers_of_the_declared_states(self, order, seed):
        means, matrix = 5.0 * np.array(order), 0.7 * np.eye(3) + 0.1
        y = draw(plain(means, (1, 1, 1), matrix), 400)
        y[::9] = np.nan
        settings = {**FREE, "init": "kmeans", "kmeans_seed": seed, "max_iter": 1}
        trace = ice(build(plain(means + 1.5, (3, 3, 3), matrix)), y, settings)[1]
        assert_allclose([b["params"]["loc"] for b in trace.margin_history[0]], means, atol=0.3)

    def test_clusters_are_aligned_with_pair_margins_too(self):
        raw = tables("PMC-IN", JOINT, [norm(6), norm(5), norm(1), norm(0)])
        fitted = ice(build(raw), draw(raw, 1500), {**FREE, "init": "kmeans"})[0]
        assert_allclose(values(fitted, "loc"), [6, 5, 1, 0], atol=0.3)

    def test_k_means_parts_identical_states(self):
        start, (states, y) = build(plain((1, 1), (2, 2), EVEN)), two_levels()
        fitted = ice(start, y, {**FREE, "init": "kmeans"})[0]
        assert pmc.error_rate(states, pmc.classify(fitted, y)[0]) < 0.02

    @ESTIMATORS
    def test_the_likeliest_start_wins_and_the_others_are_kept(self, estimator):
        y = two_levels()[1]
        settings = {**FREE, "max_iter": 2, "multistart_jitter": 0.3}
        fitted, trace = estimator(rough(), y, {**settings, "n_starts": 4})
        runs = {run.run_tag: run for run in (trace, *trace.multistart_runs)}
        assert sorted(runs) == ["perturbed-1", "perturbed-2", "perturbed-3", "unperturbed"]
        assert len({run.log_liks[0] for run in runs.values()}) == 4
        alone, alone_trace = estimator(rough(), y, settings)
        assert runs["unperturbed"].log_liks == alone_trace.log_liks
        assert score(fitted, y) >= max(score(alone, y), *(r.log_liks[-1] for r in runs.values()))

    def test_jitter_leaves_fixed_margins_alone(self):
        start = build(linked())
        trace = ice(start, draw(linked(), 200), {"n_starts": 3, "max_iter": 2})[1]
        for run in (trace, *trace.multistart_runs):
            assert run.margin_history[-1] == start.margin_blocks()

    def test_workers_do_not_change_the_result(self):
        raw = linked(second=("GH90", -0.3))
        raw["margins"][1].update(dist="gumbel_r")
        y, settings = draw(raw, 200), {**FREE, "n_starts": 3, "max_iter": 3}
        (one, trace), (two, other) = (
            sem(build(raw), y, {**settings, "multistart_workers": n}) for n in (1, 2)
        )
        assert one.raw == two.raw
        assert (trace.run_tag, trace.log_liks) == (other.run_tag, other.log_liks)

    @pytest.mark.parametrize("estimator", [ice, mle])
    def test_a_collapsed_start_cannot_win(self, estimator):
        y = two_levels()[1]
        y[10:30] = 1.5
        start = build(plain((1.5, 1.5), (0.1, 2.0)))
        collapsed, alone = estimator(start, y, FREE)
        assert "margin_sd" in [finding.cause for finding in alone.degenerate]
        fitted, trace = estimator(start, y, {**FREE, "n_starts": 12, "multistart_jitter": 2.0})
        assert score(fitted, y) < score(collapsed, y)
        assert values(fitted, "scale").min() > 0.1
        assert trace.run_tag != "unperturbed"


class TestSettings:
    @ESTIMATORS
    @pytest.mark.parametrize(
        ("settings", "message"),
        [
            ({"fit_margin": True}, "'fit_margin'.*did you mean 'fit_margins'"),
            ({"max_iter": 0}, "max_iter"),
            ({"tol": -1}, "tol"),
            ({"tol": np.nan}, "tol"),
            ({"n_starts": 1.5}, "n_starts"),
            ({"init": "random"}, "init.*kmeans"),
            ({"selection_criterion": "best"}, "selection_criterion"),
            ({"candidates": []}, "candidates"),
            ({"candidates": ["Gumbel"]}, "candidates"),
        ],
    )
    def test_bad_settings_are_named(self, estimator, settings, message):
        with pytest.raises(InputError, match=message):
            estimator(rough(), [0.0, 1.0, 3.0], settings)

    def test_a_slip_in_the_model_file_is_named_too(self):
        with pytest.raises(InputError, match="did you mean 'fit_margins'"):
            ice(rough(ice={"fit_margin": True}), [0.0, 1.0, 3.0])

    def test_later_sources_win(self):
        y, short = two_levels()[1], {"max_iter": 2, "tol": 0}
        assert len(ice(rough(ice=short, sem={"max_iter": 3}), y)[1]) == 2
        assert len(ice(rough(ice=short), y, {"max_iter": 4})[1]) == 4
        assert len(sem(rough(ice=short), y)[1]) == 2
        assert len(sem(rough(ice=short, sem={"max_iter": 3}), y)[1]) == 3
        assert len(sem(rough(ice=short, sem={"max_iter": 3}), y, {"max_iter": 4})[1]) == 4

    def test_defaults(self):
        families = ["Gauss", "GH", "Clayton", "Frank", "Joe"]
        shared = {"fit_margins": False, "candidates": families, "init": "model", "n_starts": 1}
        own = {"max_iter": 50, "tol": 1e-4, "patience": 3, "selection_criterion": "mle"}
        assert pmc.ice_estim_defaults().items() >= (shared | own).items()
        assert pmc.sem_estim_defaults().items() >= (shared | {"max_iter": 30}).items()

    def test_a_mechanism_is_carried_unless_declared_ignorable(self):
        table, y = {"mechanism": "state", "rates": [0.1, 0.3]}, two_levels()[1]
        assert ice(rough(missingness=table), y)[0].raw["missingness"] == table
        fitted, trace = ice(rough(missingness=table), y, {"missingness": "ignorable"})
        assert fitted.missingness is None
        assert trace.log_liks == ice(rough(), y)[1].log_liks
