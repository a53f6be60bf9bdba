"""The front door's options for studies, on made data whose answers are known."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import latentia
from latentia import pmc
from latentia.exceptions import InputError
from tests.oracles.models import two_levels
from tests.studies.cases import sample, tables

STATES, B = two_levels()
PLAIN = {"margins": "norm", "copulas": None}
X = np.cumsum(np.random.default_rng(1).random(1200) < 0.04) % 2


def within(errors, name, truth):
    row = errors.loc[name]
    return abs(row.estimate - truth) < 3.5 * row.se


def test_effects_are_found_where_they_are_and_in_their_own_units(rng):
    given = pd.DataFrame(
        {"heat": rng.normal(300, 20, len(X)), "shift": rng.choice(["day", "night"], len(X))}
    )
    y = 4 * X + 0.05 * given.heat - (given["shift"] == "night") + rng.standard_normal(len(X))
    result = latentia.fit(y, 2, covariates=given, **PLAIN)
    assert result.to_dict()["effects"] == {
        "location": ["heat", "shift=night"],
        "scale": [],
        "transitions": [],
    }
    errors = result.standard_errors()
    assert within(errors, "margin.location[heat]", 0.05)
    assert within(errors, "margin.location[shift=night]", -1)
    rescaled = latentia.fit(y, 2, covariates=given.assign(heat=given.heat / 1e6), **PLAIN)
    assert rescaled.log_lik == pytest.approx(result.log_lik, abs=1e-6)
    ahead = (
        result.forecast(1, covariates={"heat": [h], "shift": ["day"]}).mean[0] for h in (400, 300)
    )
    assert np.subtract(*ahead) == pytest.approx(100 * errors.estimate["margin.location[heat]"])
    with pytest.raises(InputError, match="needs the covariates"):
        result.forecast(1)


def test_effects_that_differ_by_state_are_not_shared(rng):
    x = rng.standard_normal(len(X))
    result = latentia.fit(
        5 * X + (2 * X - 1) * x + rng.standard_normal(len(X)), 2, covariates=x, **PLAIN
    )
    assert all(
        within(result.standard_errors(), f"margin[{i}].location[x0]", 2 * i - 1) for i in (0, 1)
    )


def test_a_covariate_of_the_transitions_is_found_there():
    raw = tables("norm", "transitions")
    raw["prior"]["effects"].pop("cos1@7.5")
    _, _, y, given = sample(raw, 3000)
    result = latentia.fit(y, 2, covariates={"heat": given["heat"]}, **PLAIN)
    assert result.to_dict()["effects"] == {"location": [], "scale": [], "transitions": ["heat"]}
    assert within(result.standard_errors(), "transition[0,1].log_odds[heat]", 0.4)


def test_seasons_get_their_harmonics_and_keep_time(rng, tmp_path):
    hours = np.arange(len(X))
    waves = (
        np.sin(2 * np.pi * hours / 24)
        + 0.6 * np.cos(6 * np.pi * hours / 24)
        + np.cos(2 * np.pi * hours / 168)
    )
    y = pd.Series(
        waves + 0.3 * rng.standard_normal(len(X)),
        pd.date_range("2024-01-01", periods=len(X), freq="h"),
    )
    result = latentia.fit(y[:1000], 1, season=[24, 168], **PLAIN)
    assert [season.harmonics for season in result.model.design.seasons] == [3, 1]
    assert_allclose(result.forecast(200).mean, waves[1000:], atol=0.15)
    later = latentia.load(result.save(tmp_path / "fit.toml")).score(y[1013:])
    assert later == pytest.approx(result.score(y[1013:].to_numpy(), start=1013))
    assert later / 187 > stats.norm(scale=0.3).entropy() * -1 - 0.15
    assert_allclose(result.stream(resume=True).forecast(3).mean, result.forecast(3).mean)


def test_labels_name_the_states_and_are_obeyed(tmp_path):
    names = np.array(["work", "rest"], dtype=object)[STATES]
    labels = pd.Series(names).where(np.arange(200) % 20 == 0)
    result = latentia.fit(pd.Series(B), labels=labels, **PLAIN)
    assert list(result.smoothed_probs) == ["rest", "work"]
    assert (result.states == names).mean() > 0.97
    assert_allclose(result.smoothed_probs.max(axis=1)[labels.notna()], 1)
    assert "to rest" in result.summary()
    assert (latentia.load(result.save(tmp_path / "fit.toml")).predict(B) == names).mean() > 0.97


def test_a_supervised_fit_is_the_plain_averages():
    result = latentia.fit(B, labels=STATES, **PLAIN)
    assert [m.centre for m in result.model.margins] == pytest.approx(
        [B[STATES == i].mean() for i in (0, 1)]
    )
    assert np.array_equal(result.states, STATES)


def test_fixed_parameters_stay_and_are_not_counted():
    fixed = {"margin[0].loc": 3.0, "scale": 1.0, "transition[1,0]": 0.05, "copula[0,0].tau": 0.1}
    result = latentia.fit(B, 2, margins="norm", copulas="Gauss", fixed=fixed)
    model, notes = result.model, result.standard_errors().note
    assert (model.margin(0).params, model.margin(1).spread) == ({"loc": 3, "scale": 1}, 1)
    assert (model.transition_A[1, 0], model.copula(0, 0).tau_k) == pytest.approx((0.05, 0.1))
    assert result.n_params == 10 - 5
    assert (notes[["margin[0].loc", "transition[1,0]", "copula[0,0].tau"]] == "fixed").all()
    assert np.mean(result.states != STATES) > 0.97


def test_a_chain_that_cannot_go_back(rng):
    stages = np.repeat([0, 1, 2], [40, 70, 50])
    runs = [np.array([2.0, 0.0, 4.0])[stages] + rng.standard_normal(160) for _ in range(3)]
    result = latentia.fit(runs, 3, forbidden=[(1, 0), (2, 0), (2, 1), (0, 2)], **PLAIN)
    assert not np.tril(result.model.transition_A, -1).any()
    assert all(np.mean(path == stages) > 0.97 for path in result.path)


@pytest.mark.parametrize(
    ("name", "draw"),
    [
        ("poisson", lambda rng: rng.poisson(1 + 6 * X)),
        ("poisson", lambda rng: rng.poisson(30 + 30 * X)),
        ("nbinom", lambda rng: rng.negative_binomial(1.5, np.where(X, 0.1, 0.7))),
        ("bernoulli", lambda rng: rng.random(len(X)) < 0.05 + 0.85 * X),
        (
            "categorical",
            lambda rng: np.where(
                rng.random(len(X)) < 0.1 + 0.8 * X, "wet", rng.choice(["dry", "fog"], len(X))
            ),
        ),
    ],
)
def test_the_kind_of_data_is_recognised(name, draw, rng):
    result = latentia.fit(draw(rng), 2, copulas=None)
    assert {margin.dist_name for margin in result.model.margins} == {name}
    assert pmc.error_rate(X, result.states) < 0.06
    assert result.summary()


def test_missing_categories_are_filled_with_names(rng):
    words = pd.Series(np.where(rng.random(len(X)) < 0.03 + 0.94 * X, "wet", "dry"))
    laws = latentia.fit(words.mask(words.index % 10 == 3), 2, copulas=None).impute()
    assert (laws.Y_mean[3::10] == words[3::10]).mean() > 0.88
    assert laws.to_frame().category.equals(
        laws.Y_mean[3::10].astype(laws.to_frame().category.dtype)
    )


def test_excess_zeros_among_counts(rng):
    y = rng.poisson(4 + 8 * X) * (rng.random(len(X)) > 0.25)
    errors = latentia.fit(y, 2, margins="poisson", copulas=None).standard_errors()
    assert within(errors, "margin[1].atom[0]", 0.25)
    assert within(errors, "margin[1].mu", 12)


def test_angles_across_the_cut(rng):
    angles = rng.vonmises(np.pi * X, 4)
    angles[np.flatnonzero(X)[50]] = np.nan
    result = latentia.fit(angles, 2, margins="vonmises")
    assert pmc.error_rate(X, result.states) < 0.02
    assert abs(result.impute().mean[0]) == pytest.approx(np.pi, abs=0.15)


def test_rounding_does_not_bias_dependence_or_depend_on_units():
    raw = tables("norm", dependent=True)
    raw["copulas"] = [{**block, "name": "Gauss", "tau": 0.8} for block in raw["copulas"]]
    raw["margins"] = [{**block, "resolution": 1.0} for block in raw["margins"]]
    y = sample(raw, 800)[2]
    result = latentia.fit(y, 2, margins="norm", copulas="Gauss")
    assert within(result.standard_errors(), "copula[0,0].tau", 0.8)
    other = latentia.fit(32.5 + 0.18 * y, 2, margins="norm", copulas="Gauss")
    assert other.log_lik == pytest.approx(result.log_lik, abs=1e-3)


def test_channels_get_their_own_laws_and_follow_the_row_before():
    raw = tables("joined-zero", dependent=True)
    raw["copulas"][1] = {"i": 0, "j": 1, "name": "Prod"}
    model, states, y, _ = sample(raw, 1200)
    frame = pd.DataFrame(y, columns=["rain", "heat"])
    result = latentia.fit(frame, 2)
    assert [law.dist_name for law in result.model.margin(0).channels][1] == "norm"
    assert (result.model.copula(1, 1).name, result.exact) == ("VAR", False)
    assert within(result.standard_errors(), "margin[0].rain.atom[0]", 0.4)
    assert (
        pmc.error_rate(states, result.states)
        < pmc.error_rate(states, pmc.classify(model, y)[0]) + 0.02
    )
    assert "(approximate)" in result.summary()
    assert result.forecast(3).quantile_values[..., 0].min() >= 0


def test_regular_stays_get_phases_and_geometric_ones_do_not():
    raw = tables("norm", "phases")
    raw["prior"]["phases"] = [6, 1]
    result = latentia.fit(sample(raw, 4000)[2], 2, durations="auto", **PLAIN)
    assert result.model.phases[0] >= 3
    assert result.model.phases[1] == 1
    assert result.smoothed_probs.shape == (4000, 2)


def test_a_check_carries_over_to_counts(rng):
    right, wrong = (
        rng.poisson(2 + 6 * X[:500]),
        rng.negative_binomial(2, np.where(X[:500], 0.15, 0.5)),
    )
    verdicts = [
        latentia.fit(y, 2, margins="poisson", copulas=None, atoms=None).check(B=19)
        for y in (right, wrong)
    ]
    assert [verdict.fits for verdict in verdicts] == [True, False]


WORDS = np.array(["a", "b", "c"])[np.arange(200) % 3]
RAMP = np.arange(200.0)


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (B, {"covariates": RAMP[:50]}, "50 rows, and the data 200"),
        (B, {"covariates": {"a": RAMP, "b": 2 * RAMP}}, "determine each other"),
        (B, {"covariates": {"a": np.where(RAMP == 7, np.nan, RAMP)}}, "'a' is missing.*row 7"),
        (B, {"covariates": {"a": 0 * RAMP}}, "never varies"),
        (pd.Series(B), {"covariates": pd.Series(RAMP, RAMP + 1)}, "another index"),
        (B, {"season": 1}, "period from 2"),
        (B, {"season": 10, "effects": "slope"}, "effects must be one of"),
        (B, {"effects": "scale"}, "none are given"),
        (
            B,
            {"season": 10, "effects": "transitions", "durations": 2},
            "cannot act on the transitions",
        ),
        (B, {"season": 10, "pair_margins": True}, "pair margins take"),
        (B, {"labels": [None] * 200}, "from 1 to"),
        (B, {"labels": WORDS}, "3 states, more than the 2"),
        (B, {"fixed": {"margin[2].loc": 0}}, "not among the states"),
        (B, {"fixed": {"mean": 0}}, "cannot fix mean"),
        (B, {"fixed": {"copula[0,0].tau": 0.2}, "copulas": None}, "fixing tau"),
        (B, {"forbidden": [(0, 0), (0, 1)]}, "cannot sum to 1"),
        (B, {"forbidden": [(0, 1)], "states": "auto"}, "one number of states"),
        (B, {"margins": "poisson"}, "row 138"),
        (B, {"resolution": -1}, "positive number"),
        (B, {"durations": "long"}, "durations must be"),
        (100 * B, {"margins": "vonmises"}, "radians"),
        (B / 3, {"margins": "vonmises", "copulas": "Gauss"}, "ranks"),
        (WORDS, {"copulas": "Gauss"}, "ranks"),
        (WORDS, {"margins": "norm"}, "holds categories"),
        (WORDS, {"season": 10, "effects": "location"}, "cannot act on the location"),
        (np.column_stack([B, RAMP]), {"copulas": "Clayton"}, "VAR"),
        (np.column_stack([B, RAMP]), {"fixed": {"loc": 0}}, "one channel"),
        (np.column_stack([B, RAMP]), {"margins": {"z": "t"}}, "not a channel"),
    ],
)
def test_what_cannot_be_done_is_refused_with_its_cause(data, options, message):
    with pytest.raises(InputError, match=message):
        latentia.fit(data, **{"states": 2, **options})


def test_seasons_follow_an_index_of_numbers_in_its_own_steps(rng):
    y = pd.Series(
        3 * np.sin(2 * np.pi * RAMP / 12) + rng.standard_normal(200), 1000 + 5 * np.arange(200)
    )
    result = latentia.fit(y[:150], 1, season=12, **PLAIN)
    assert result.score(y[157:]) == pytest.approx(result.score(y[157:].to_numpy(), start=157))
    assert not result.model.design.dated


def test_spells_under_driven_transitions_last_as_long_as_they_do_in_the_data(rng):
    states = np.tile(np.repeat([0, 1], 12), 30)
    y = 4.0 * states + rng.standard_normal(len(states))
    options = {"margins": "norm", "copulas": None, "season": {24: 1}, "effects": "transitions"}
    found = latentia.fit(y, 2, **options).to_dict()["states"]
    assert [state["duration"] for state in found] == pytest.approx([12, 12], rel=0.1)
