"""The front door on small series whose answers are known."""

import json
import re

import numpy as np
import pandas as pd
import pytest

import latentia
from latentia import pmc
from latentia.exceptions import InputError
from tests.oracles import chains, models, paths

STATES, B = models.two_levels()
PLAIN = {"margins": "norm", "copulas": None}


@pytest.fixture(scope="module")
def fitted():
    return latentia.fit(B)


def test_defaults_find_two_plain_normal_states(fitted):
    assert (fitted.n_states, fitted.model.variant.value, fitted.n_params) == (2, "HMC-IN", 6)
    assert [m.centre for m in fitted.model.margins] == pytest.approx([0.03, 2.91], abs=0.005)
    assert fitted.log_lik == pytest.approx(-287.47, abs=0.005)
    assert fitted.log_lik == pytest.approx(chains.log_likelihood(fitted.model.raw, B), abs=1e-9)
    assert fitted.bic == pytest.approx(6 * np.log(200) + 2 * 287.47, abs=0.02)
    assert fitted.converged
    assert not fitted.findings
    truth = paths.by_recursion(*chains.Chain(fitted.model.raw).logs(B))
    assert np.array_equal(fitted.states, truth.smoothed.argmax(axis=1))
    assert np.array_equal(fitted.path, truth.path)


def test_candidates_are_ranked_by_bic(fitted):
    table = fitted.candidates[~fitted.candidates.degenerate]
    assert table.bic.is_monotonic_increasing
    assert table.bic.iloc[0] == pytest.approx(fitted.bic)
    assert {1, 2, 3} <= set(table.states)


def test_every_way_of_marking_a_gap_gives_one_fit():
    gap = np.arange(200) % 10 == 0
    forms = [
        np.where(gap, np.nan, B),
        np.ma.array(np.where(gap, np.inf, B), mask=gap),
        [None if hole else value for hole, value in zip(gap, B, strict=True)],
        [pd.NA if hole else value for hole, value in zip(gap, B, strict=True)],
        pd.Series(B, dtype="Float64").mask(gap),
    ]
    fits = [latentia.fit(form, 2, **PLAIN) for form in forms]
    assert {(fit.log_lik, fit.n_obs, fit.n_missing) for fit in fits} == {(fits[0].log_lik, 180, 20)}
    assert fits[0].log_lik == pytest.approx(chains.log_likelihood(fits[0].model.raw, forms[0]))


@pytest.mark.parametrize("options", [PLAIN, {}])
def test_a_state_on_one_point_is_named(options):
    result = latentia.fit(np.append(B[:-1], 1000), 3, **options)
    assert re.search(r"tate \d rests on one point, 1000", " ".join(result.findings))
    assert pmc.PMCModel.from_dict(result.model.raw).K == 3


def test_a_collapsed_fit_does_not_win_the_choice_of_states():
    result = latentia.fit(np.round(B, 0), **PLAIN)
    assert result.n_states == 2
    assert min(m.spread for m in result.model.margins) > 0.8


def test_narrow_but_real_states_are_not_set_aside(rng):
    result = latentia.fit(1000 * STATES + 0.1 * rng.standard_normal(200), **PLAIN)
    assert [m.spread for m in result.model.margins] == pytest.approx([0.1, 0.1], rel=0.25)


def test_a_missing_value_code_is_pointed_out():
    result = latentia.fit(np.where(np.arange(200) % 17 == 0, -200, B), 2, **PLAIN)
    assert any("--missing -200" in finding for finding in result.findings)


@pytest.mark.parametrize("factor", [1e-6, 1e6])
def test_units_do_not_matter(fitted, factor):
    scaled = latentia.fit(B * factor)
    assert np.array_equal(scaled.states, fitted.states)
    assert scaled.log_lik - fitted.log_lik == pytest.approx(-200 * np.log(factor), abs=1e-6)


def test_one_iteration_is_reported_as_such():
    result = latentia.fit(B, 2, max_iter=1, **PLAIN)
    assert not result.converged
    assert "max_iter = 1" in result.reason
    assert result.log_lik == pytest.approx(result.candidates.log_lik.max())


def test_seeds_and_workers_agree(fitted):
    for seed in range(6):
        result = latentia.fit(B, 2, seed=seed, **PLAIN)
        assert result.log_lik == pytest.approx(fitted.log_lik, abs=1e-4)
        assert np.array_equal(result.states, fitted.states)
    assert latentia.fit(B, 2, seed=5, n_jobs=2, **PLAIN).model.raw == result.model.raw


def test_sequences_share_parameters_and_no_transition():
    pieces = [B[:120], B[120:199], B[199:]]
    result = latentia.fit(pieces, 2, **PLAIN)
    assert [len(states) for states in result.states] == [120, 79, 1]
    total = sum(chains.log_likelihood(result.model.raw, piece) for piece in pieces)
    assert result.log_lik == pytest.approx(total, abs=1e-9)


def test_a_cycle_is_learnt():
    rng = np.random.default_rng(0)
    states = np.append(0, np.cumsum(rng.random(1999) < 0.8) % 3)
    result = latentia.fit(2 * states + rng.standard_normal(2000), **PLAIN)
    assert result.n_states == 3
    assert np.mean(result.states != states) <= 0.07


def test_regimes_of_dependence_are_found_and_explained():
    copulas = [("Gauss", 0.1), ("Gauss", 0.5), ("Gauss", 0.5), ("Gauss", 0.85)]
    tables = models.tables("HMC-DN", [[0.98, 0.02], [0.02, 0.98]], [models.norm()] * 2, copulas)
    states, y = pmc.simulate(pmc.PMCModel.from_dict(tables), 1500, seed=0)
    result = latentia.fit(y, 2, margins="norm", copulas="Gauss")
    assert pmc.error_rate(states, result.states) < 0.06
    assert result.log_lik > chains.log_likelihood(tables, y)
    assert "mostly in dependence" in result.summary()
    assert "copulas=None" in result.summary()


def test_the_summary_tells_level_from_spread(fitted, rng):
    assert "mostly in level" in fitted.summary()
    y = (1 + 3 * STATES) * rng.standard_normal(200)
    assert "mostly in spread" in latentia.fit(y, 2, **PLAIN).summary()


def test_positive_data_get_positive_margins():
    result = latentia.fit(np.exp(B), 2, copulas=None)
    assert [m.ppf(0) for m in result.model.margins] == [0, 0]
    assert result.log_lik >= -287.48 - B.sum()


def test_a_long_series_is_explored_on_an_excerpt_and_fitted_whole():
    truth = pmc.PMCModel.from_dict(models.plain())
    y = pmc.simulate(truth, 30_000, seed=0)[1]
    result = latentia.fit(y, range(1, 4), **PLAIN)
    assert (result.n_states, result.n_obs) == (2, 30_000)
    assert result.log_lik == pytest.approx(pmc.mle(truth, y)[1].log_liks[-1], abs=1e-3)


def test_pair_margins_do_at_least_as_well(fitted):
    result = latentia.fit(B, 2, pair_margins=True, **PLAIN)
    assert result.model.margin_structure == "pair"
    assert result.log_lik > fitted.log_lik - 0.01


def test_pandas_in_pandas_out(rng):
    index = pd.date_range("2024-01-01", periods=200, name="day")
    frame = pd.DataFrame({"flow": B, "heat": rng.normal(-2 * STATES)}, index)
    result = latentia.fit(frame, 2)
    assert result.states.index.equals(index)
    assert result.filtered_probs.shape == result.smoothed_probs.shape == (200, 2)
    assert (result.states != STATES).mean() <= 0.01
    assert "heat mean ± sd" in result.summary()
    assert json.loads(json.dumps(result.to_dict()))["columns"] == ["flow", "heat"]


def test_a_saved_fit_comes_back_whole(fitted, tmp_path):
    path = fitted.save(tmp_path / "fit.toml")
    restored = latentia.load(path)
    assert restored.to_dict() == fitted.to_dict()
    assert restored.summary() == fitted.summary()
    with pytest.raises(InputError, match="holds no data"):
        _ = restored.states
    assert np.array_equal(latentia.load(path, B).states, fitted.states)
    assert np.array_equal(latentia.load(path, B[:70]).filtered_probs, fitted.filtered_probs[:70])
    assert np.isfinite(latentia.load(path, np.append(45, B[1:])).log_lik)


def test_the_plot_shows_every_row_in_its_state_colour(fitted):
    from matplotlib import pyplot

    figure = fitted.plot()
    dots = figure.axes[0].collections[0]
    assert np.array_equal(dots.get_offsets()[:, 1], B)
    assert np.array_equal(dots.get_facecolors(), latentia.plots.state_colours(2)[fitted.states])
    pyplot.close(figure)


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ([5] * 40 + [4] + [5] * 40, {"states": 3}, "2 distinct values cannot support 3"),
        ([], {}, "shape"),
        ([2.0] * 9, {}, "nothing to fit"),
        ([np.nan] * 9, {}, "missing"),
        ([1, 2, np.inf, 4], {}, "row 2"),
        ([1, 2, "three"], {}, "row 2"),
        (B, {"states": 0}, "states"),
        (B, {"states": "two"}, "states"),
        (B, {"margins": "geom"}, "discrete"),
        (B, {"margins": "nrom"}, "unknown margin"),
        (B, {"copulas": "Gumble"}, "unknown copula"),
        (np.column_stack([B, 2 * B + 1]), {}, "determine each other"),
        (np.column_stack([B, B[::-1]]).tolist(), {}, "rows or sequences"),
        (np.column_stack([B, B[::-1]]).T, {}, "rows are time steps"),
    ],
)
def test_bad_input_is_refused_with_its_cause(data, options, message):
    with pytest.raises(InputError, match=message):
        latentia.fit(data, **options)


@pytest.mark.parametrize("options", [{}, PLAIN, {"states": 2}])
@pytest.mark.parametrize(("shift", "wild"), [(0, -999), (0, 1e6), (20, 0.01)])
def test_one_wild_value_does_not_erase_the_regimes(options, shift, wild):
    y = B + shift
    y[70] = wild
    assert pmc.error_rate(STATES, latentia.fit(y, **options).states) < 0.05


def test_a_channel_that_is_absent_throughout_a_regime(rng):
    y = rng.standard_normal((200, 3)) + 3 * STATES[:, None]
    y[STATES == 1, 0] = np.nan
    result = latentia.fit(y)
    assert pmc.error_rate(STATES, result.states) < 0.02


def test_the_summary_describes_the_rows_and_not_the_margins(rng):
    y = np.cumsum(rng.standard_normal(400) * np.repeat([0.1, 1], 200))
    result = latentia.fit(y, 2, margins="norm", copulas="Gauss")
    expected = [np.average(y, weights=probs) for probs in result.smoothed_probs.T]
    assert [state["mean"][0] for state in result.to_dict()["states"]] == pytest.approx(expected)
    assert expected[0] < expected[1]


def test_contrasts_on_sizes_and_on_correlated_channels(rng):
    sizes = np.exp(4 * STATES + rng.standard_normal(200))
    assert "mostly in level" in latentia.fit(sizes, 2, copulas=None).summary()
    partner = (2 * STATES - 1) * (first := rng.standard_normal(200)) + 0.4 * rng.normal(size=200)
    assert "mostly in correlation" in latentia.fit(np.column_stack([first, partner]), 2).summary()


def test_proportions_keep_the_support_of_a_beta_law(rng):
    y = rng.beta(np.where(STATES, 8, 2), np.where(STATES, 2, 8))
    result = latentia.fit(y, 2, margins="beta", copulas=None)
    assert result.model.margin(0).params == pytest.approx({"a": 2, "b": 8}, rel=0.4)
    assert result.converged


def test_results_do_not_follow_later_edits_of_the_data(fitted):
    y = B.copy()
    result = latentia.fit(y, 2, **PLAIN)
    y[:] = 0
    assert np.array_equal(result.states, fitted.states)


def test_new_data_are_matched_by_column_name(rng, tmp_path):
    frame = pd.DataFrame({"a": B, "b": 100 * rng.standard_normal(200)})
    result = latentia.fit(frame, 2)
    path = result.save(tmp_path / "fit.toml")
    assert latentia.load(path, [frame[["b", "a"]]]).log_lik == pytest.approx(result.log_lik)
    with pytest.raises(InputError, match="fitted to the columns"):
        latentia.load(path, frame.rename(columns={"a": "c"}))


def test_estimating_again_drops_the_old_summary(fitted, tmp_path):
    start = pmc.PMCModel(fitted.save(tmp_path / "old.toml"))
    again = latentia.load(pmc.mle(start, 2 * B[:120])[0].save(tmp_path / "new.toml"))
    assert (again.columns, again.n_obs) == (["y"], 0)
    assert "Log-likelihood" not in again.summary()


def test_a_wrong_copula_family_is_escaped():
    copulas = [("Gauss", 0.7), ("Gauss", 0.4), ("Gauss", 0.4), ("Clayton", 0.7)]
    margins = [models.norm(0), models.norm(1.5)]
    tables = models.tables("HMC-DN", [[0.9, 0.1], [0.1, 0.9]], margins, copulas)
    y = pmc.simulate(pmc.PMCModel.from_dict(tables), 2000, seed=0)[1]
    model = latentia.fit(y, 2, margins="norm").model
    assert (model.copula(0, 0).name, model.copula(1, 1).name) == ("Gauss", "Clayton")
