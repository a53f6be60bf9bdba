import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import latentia
from latentia import cognitive, hier
from latentia.exceptions import InputError
from tests.oracles import groups

COLUMNS = {"choices": "key", "rewards": "won", "block": "pair"}
HELP = {"subject": "id", "columns": COLUMNS, "codes": {"choices": ["left", "right"]}}


@pytest.fixture(scope="module")
def study():
    choices, rewards = groups.learning_study(0, 30)
    who, pair, trial = np.indices(choices.shape).reshape(3, -1)
    table = pd.DataFrame(
        {"id": [f"s{n}" for n in who], "pair": pair, "trial": trial, "age": who + 20}
    )
    table = table.assign(key=np.where(choices.ravel(), "right", "left"), won=rewards.ravel())
    return table, groups.LearningGrid(choices, rewards)


@pytest.fixture(scope="module")
def result(study):
    return latentia.fit_subjects(study[0], "rw1a1b", **HELP)


def test_the_tables_agree_with_quadrature(study, result):
    grid, group = study[1], result.group
    assert result.log_ml == pytest.approx(grid.best(), abs=0.05)
    assert group["estimate"].to_numpy() == pytest.approx(special.expit(group["mean"]) * [20, 1])
    laws = [stats.norm(*row).pdf for row in group[["mean", "sd"]].to_numpy()]
    assert result.log_evidence.to_numpy() == pytest.approx(grid.evidence(laws), abs=0.01)
    shares = (grid.lik @ laws[1](grid.axes[1]) * laws[0](grid.axes[0])).cumsum(axis=1)
    ends = [np.interp([0.025, 0.975], s / s[-1], grid.axes[0] + 0.05) for s in shares]
    found = special.logit(result.subjects[["beta_lower", "beta_upper"]].to_numpy() / 20)
    assert np.abs(found - ends).mean() < 0.06
    assert (
        1 < np.diff(found).mean() / np.diff(ends).mean() < 1.15
    )  # the law's own error widens them
    step = np.array([0.05, 0])
    values = [grid.log_ml(group["mean"] + k * step, group["sd"] ** 2) for k in (-1, 0, 1)]
    information = np.linalg.inv(result.fit.law_covariance)[0, 0]
    assert information == pytest.approx(-np.diff(values, 2)[0] / 0.05**2, rel=0.03)


def test_interleaved_shuffled_and_missed_rows_change_nothing(study, result):
    table = study[0]
    missed = table.iloc[::9].assign(key="none", won=np.nan, trial=lambda t: t["trial"] + 0.5)
    mixed = pd.concat([table, missed], ignore_index=True).sample(frac=1, random_state=0)
    again = latentia.fit_subjects(mixed, "rw1a1b", **HELP, order="trial", missed="none")
    assert again.log_ml == pytest.approx(result.log_ml, abs=0.05)
    assert again.n_missed == len(missed)
    trials = again.trials.sort_index()
    assert trials.iloc[len(table) :].isna().all(axis=None)
    assert trials.iloc[: len(table)].to_numpy() == pytest.approx(result.trials.to_numpy(), abs=0.03)


def test_trial_wise_values_are_the_fit_functions(study, result):
    rows = study[0].query("id == 's3'")
    data = [
        (rows["key"] == "right").to_numpy().reshape(3, 24),
        rows["won"].to_numpy().reshape(3, 24),
    ]
    out, trials = (
        cognitive.rw1a1b_fit(result.fit.means[3], *data, output="all"),
        result.trials.loc[rows.index],
    )
    assert trials["log_lik"].sum() == pytest.approx(-out["nll"])
    assert trials[["EV_0", "EV_1"]].to_numpy() == pytest.approx(out["EV"][:, :-1].reshape(-1, 2))


def test_fixed_and_shared_parameters_against_quadrature(study):
    table, grid = study

    def log_ml(v, column):
        return np.log(grid.lik[..., column] @ stats.norm.pdf(grid.axes[0], *v) * 0.1).sum()

    profile = [groups.maximum(lambda v, c=c: log_ml(v, c), [-1, 0.5])[1] for c in range(38, 43)]
    fixed = latentia.fit_subjects(table, "rw1a1b", **HELP, fixed={"alpha": 0.5})
    assert fixed.log_ml == pytest.approx(profile[2], abs=0.01)
    shared = latentia.fit_subjects(table, "rw1a1b", **HELP, shared="alpha")
    curve = np.polynomial.Polynomial.fit(grid.axes[1][38:43], profile, 4)
    mean, se = shared.group.loc["alpha", ["mean", "mean_se"]]
    assert shared.log_ml == pytest.approx(curve.linspace(200)[1].max(), abs=0.01)
    assert se == pytest.approx((-curve.deriv(2)(mean)) ** -0.5, rel=0.06)
    assert shared.subjects["alpha"].to_numpy() == pytest.approx(special.expit(mean))
    pooled = latentia.fit_subjects(table, "rw1a1b", **HELP, shared=["alpha", "beta"])
    assert 0 <= pooled.log_ml - np.log(grid.lik).sum(axis=0).max() < 1


def test_conditions_covariates_and_correlations_are_recovered(rng):
    n, age = 120, rng.uniform(20, 60, 120)
    own = rng.multivariate_normal([1.5, 0], [[0.25, 0.09], [0.09, 0.09]], n)
    tables = []
    for dose, gain in (("low", 0), ("high", 0.5)):
        sim = cognitive.sdt_sim(own + np.outer(age - 40, [0, 0.02]) + [gain, 0], seed=rng)
        columns = {key: sim[key].ravel() for key in ("is_old", "resp_old")}
        tables.append(pd.DataFrame(columns | {"subject": np.arange(n).repeat(200), "dose": dose}))
    table = pd.concat(tables).assign(age=lambda t: age[t["subject"]])
    found = latentia.fit_subjects(
        table, "sdt", by={"dprime": "dose"}, covariates={"criterion": "age"}, covariance="full"
    )
    effects = found.effects
    assert effects.index.tolist() == [("dprime", "dose=low vs dose=high"), ("criterion", "age")]
    assert (np.abs(effects["estimate"] - [-0.5, 0.02]) < 3 * effects["se"]).all()
    assert effects["se"].iloc[0] < 0.035  # as for paired data; unpaired, it would be 0.07
    assert found.correlations.iloc[0].tolist() == pytest.approx([1, 1, 0.6], abs=0.15)
    assert "dose=low vs dose=high" in found.summary()


def test_regression_tables_do_not_depend_on_units(rng):
    x, y = cognitive.glm_sim(rng.normal(1, 0.5, (12, 2)), ntrials=30, seed=0)
    table = pd.DataFrame(
        {"subject": np.arange(12).repeat(30), "dose": x[..., 1].ravel(), "Y": y.ravel()}
    )
    plain, scaled = (
        latentia.fit_subjects(t, "glm", columns={"X": [1, "dose"]})
        for t in (table, table * [1, 1e-4, 1e3])
    )
    assert plain.group.index.tolist() == ["intercept", "dose"]
    assert scaled.group["upper"].to_numpy() == pytest.approx(
        plain.group["upper"] * [1e3, 1e7], rel=1e-3
    )
    assert (scaled.predictive_check(50)["p_value"] > 0.02).all()


def test_the_predictive_check_passes_the_true_model_and_fails_a_wrong_one(study, result):
    assert result.predictive_check()["p_value"].min() > 0.02
    wrong = latentia.fit_subjects(study[0], "rw1a1b", **HELP, fixed={"alpha": 0.01})
    assert wrong.predictive_check().loc[("choices", "repeats the last choice"), "p_value"] < 0.02
    assert len(result.plot().axes) == 3


def test_rival_models_are_compared(study, result):
    found = latentia.fit_subjects(study[0], ["rw2a1b", "rw1a1b"], **HELP)
    assert found.table.index.tolist() == ["rw1a1b", "rw2a1b"]
    assert found["rw1a1b"].group.equals(result.group)
    assert found.subjects.sum(axis=1).to_numpy() == pytest.approx(1)
    assert isinstance(found.selection, hier.ModelSelection)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({}, {"model": "rw1a"}, "did you mean 'rw1a1b'"),
        ({}, {"model": groups.linear_fit}, "trial_model"),
        ({}, {"subject": "who"}, "no column 'who'"),
        ({}, {"columns": COLUMNS | {"reward": "won"}}, "did you mean 'rewards'"),
        ({}, {"codes": {}}, r"row 0 \(subject s0\): choices is '\w+'"),
        ({}, {"codes": {"choices": ["left"]}}, "2 different codes"),
        ({}, {"fixed": {"alpha": 2}}, r"\(0, 1\)"),
        ({}, {"fixed": {"alpha": 0.2}, "shared": "alpha"}, "cannot also"),
        ({}, {"shared": "gamma"}, "beta, alpha"),
        ({}, {"by": {"beta": "trial"}}, "2 to 20 levels"),
        ({}, {"covariates": "pair"}, "one value for subject s0"),
        ({}, {"ranges": {"beta": (3, 1)}}, "pair"),
        ({}, {"options": {"decay": 1}}, "the model has none"),
        ({"months": lambda t: 12 * t["age"]}, {"covariates": ["age", "months"]}, "tell apart"),
        ({"pair": lambda t: np.where(t["pair"], "ab", "AB")}, {}, "both 'AB' and 'ab'"),
        ({"id": "s1"}, {}, "two or more subjects"),
        ({"key": None}, {}, "only 0 of"),
        ({"won": "x"}, {}, "rewards is 'x', but must be a finite number"),
        (
            {"is_old": 1, "resp_old": 0},
            {"model": ["rw1a1b", "sdt"]},
            "same responses",
        ),
    ],
)
def test_bad_input_is_named(study, change, options, message):
    with pytest.raises(InputError, match=message):
        latentia.fit_subjects(study[0].assign(**change), **{"model": "rw1a1b", **HELP, **options})


def test_trial_numbers_as_text_order_like_numbers(study, result):
    table = study[0].assign(trial=study[0]["trial"].astype(str))
    again = latentia.fit_subjects(table, "rw1a1b", order="trial", **HELP)
    assert again.log_ml == result.log_ml
    with pytest.raises(InputError, match="cannot order the trials"):
        latentia.fit_subjects(table.assign(t="t" + table["trial"]), "rw1a1b", order="t", **HELP)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fixed": {"alpha": [0.2, 0.3]}}, "one number"),
        ({"fixed": {"alpha": 0.2}, "covariates": {"alpha": "age"}}, "alpha is fixed"),
    ],
)
def test_a_fixed_parameter_is_one_plain_number(study, options, message):
    with pytest.raises(InputError, match=message):
        latentia.fit_subjects(study[0], "rw1a1b", **HELP, **options)


def test_a_pickled_result_can_still_make_its_tables(study):
    @cognitive.trial_model(parameters={"bias": (None, None)}, responses={"choices": 2})
    def biased(p, s, t):
        return cognitive.log_bernoulli(p.bias, t.choices)

    found = latentia.fit_subjects(study[0], ["rw1a1b", biased], **HELP)
    again = pickle.loads(pickle.dumps(found))
    pd.testing.assert_frame_equal(again.estimates(), found.estimates())
    pd.testing.assert_frame_equal(again["biased"].trials, found["biased"].trials)


def test_a_measured_response_that_never_varies_is_refused(rng):
    table = pd.DataFrame({"subject": np.arange(40) // 10, "X": rng.random(40), "Y": 3.3})
    with pytest.raises(InputError, match=r"every value of Y is 3\.3"):
        latentia.fit_subjects(table, "glm")


def test_a_regressor_of_zeros_leaves_the_other_intervals_alone(rng):
    x = 3 * np.tile(np.repeat([0, 1], 20), 6) + rng.standard_normal(240)
    y = x + rng.standard_normal(240)
    table = pd.DataFrame({"subject": np.arange(240) // 40, "x": x, "z": 0.0, "Y": y})
    alone, both = (
        latentia.fit_subjects(table, "glm", columns={"X": names}).group.loc["x", "mean_se"]
        for names in (["x"], ["x", "z"])
    )
    assert both == pytest.approx(alone, rel=0.05)


@pytest.mark.parametrize(("share", "flat"), [(0, ["z"]), (2, ["x", "z"])])
def test_a_flat_parameter_is_named_and_spoils_no_other(share, flat, tmp_path):
    rng, who = np.random.default_rng(0), np.arange(20).repeat(80)
    x = rng.standard_normal(len(who))
    chances = special.expit(x * rng.normal(1, 0.5, 20)[who] + rng.normal(0, 0.7, 20)[who])
    table = pd.DataFrame({"subject": who, "x": x, "z": share * x, "Y": rng.binomial(1, chances)})
    plain, spare = (
        latentia.fit_subjects(table, "logit", columns={"X": [1, *more]}) for more in ("x", "xz")
    )
    assert list(spare.group.index[spare.group["lower"].isna()]) == flat
    assert spare.subjects["z_upper"].isna().all()
    assert f"Not identified by these data: {', '.join(flat)}." in spare.summary()
    assert "z is not identified" in spare.report(tmp_path / "page.html").read_text("utf-8")
    ends = [
        name + end
        for name in plain.group.index.drop("x" * bool(share), errors="ignore")
        for end in ("_lower", "_upper")
    ]
    assert (spare.subjects[ends] - plain.subjects[ends]).abs().mean(axis=None) < 0.04


def test_codes_in_a_dict_are_refused_rather_than_read_by_their_order(study):
    codes = {"choices": {"right": 1, "left": 0}}
    with pytest.raises(InputError, match="codes of choices are a list"):
        latentia.fit_subjects(study[0], "rw1a1b", **HELP | {"codes": codes})


def test_a_large_group_s_errors_match_quadrature():
    choices, rewards = groups.learning_study(1, 250)
    who, block, _ = np.indices(choices.shape).reshape(3, -1)
    table = {"subject": who, "block": block, "choices": choices.ravel(), "rewards": rewards.ravel()}
    fit = latentia.fit_subjects(pd.DataFrame(table), "rw1a1b").fit
    grid, mean, variance = (
        groups.LearningGrid(choices, rewards),
        fit.law.means[0],
        fit.law.covariance.diagonal(),
    )
    for k, step in enumerate(0.05 * np.eye(2)):
        values = [grid.log_ml(mean + side * step, variance) for side in (-1, 0, 1)]
        information = np.linalg.inv(fit.law_covariance)[k, k]
        assert information == pytest.approx(-np.diff(values, 2)[0] / 0.05**2, rel=0.03)


def test_one_stray_response_costs_only_its_own_subject_their_t0():
    truth = np.tile([1.0, 1.5, 0.4, 0.5], (8, 1))
    trials = cognitive.ddm4_sim(truth, ntrials=50, seed=0)
    table = pd.DataFrame({key: np.ravel(trials[key]) for key in ("rt", "choice")})
    table["subject"] = np.arange(8).repeat(50)
    table.loc[[5, 55], "rt"] = 0.001
    result = latentia.fit_subjects(table, "ddm4", subject="subject")
    assert result.subjects["t0"].to_numpy()[2:] == pytest.approx(0.4, abs=0.06)
    assert "Far from the other subjects" in result.findings[-1]
    assert all(f"{n} (in t0)" in result.findings[-1] for n in (0, 1))


def test_one_wild_predictor_does_not_set_everyone_s_scale():
    x, y = cognitive.logit_sim(np.tile([0.5, 1.2], (20, 1)), seed=1)
    table = pd.DataFrame({"subject": np.arange(20).repeat(100), "x": x[..., 1].ravel()})
    table["Y"], columns = y.ravel(), {"X": [1, "x"]}
    row = table["Y"].idxmax()  # which the wild value predicts for sure, as if it were not there
    without = latentia.fit_subjects(table.drop(row), "logit", columns=columns)
    table.loc[row, "x"] = 999_999
    result = latentia.fit_subjects(table, "logit", columns=columns)
    assert result.log_ml == pytest.approx(without.log_ml, abs=0.05)
    assert result.findings == without.findings
