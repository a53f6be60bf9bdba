import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.special import logsumexp, roots_hermitenorm

import latentia
from latentia import pmc, population
from latentia.exceptions import InputError
from latentia.population import fit_population
from tests.oracles import populations

NORMAL = {"states": 2, "margins": "norm"}
LOCS, STAYS = ["margin[0].loc", "margin[1].loc"], ["transition[0,0]", "transition[1,1]"]


@pytest.fixture(scope="module")
def study():
    return populations.simulated(50, 400, seed=0)


@pytest.fixture(scope="module")
def result(study):
    return fit_population(list(study.y[:, :200]), **NORMAL)


@pytest.fixture(scope="module")
def small():
    return populations.simulated(12, 120, seed=1, mean_sd=0.5)


def as_table(y):
    ids = np.repeat([f"p{n:02}" for n in range(len(y))], y.shape[1])
    return pd.DataFrame({"id": ids, "y": y.ravel()})


def test_shrinkage_beats_pooled_and_separate_fits(study, result):
    seen, unseen = study.y[:, :200], study.y[:, 200:]
    rivals = [[result.pooled] * 50, [latentia.fit(y, **NORMAL, copulas=None) for y in seen]]

    def losses(chains):
        means = [[law.loc for law in chain.model.margins] for chain in chains]
        stays = [chain.model.transition_A.diagonal() for chain in chains]
        states = [chain.predict(y) for chain, y in zip(chains, seen, strict=True)]
        errors = [
            np.sqrt(np.mean((a - b) ** 2)) for a, b in ((means, study.means), (stays, study.stays))
        ]
        held_out = sum(chain.score(y) for chain, y in zip(chains, unseen, strict=True))
        return np.array([*errors, np.mean(states != study.states[:, :200]), -held_out])

    ours = losses(result.individuals)
    for theirs in map(losses, rivals):
        assert (ours < theirs * [0.8, 0.8, 1, 1]).all()


def test_the_group_and_the_individuals_are_recovered(study, result):
    group = result.group.loc[LOCS + STAYS]
    assert (abs(group["mean"] - [0, 2, 2.2, 2.2]) < 3 * group["mean_se"]).all()
    assert (abs(group["sd"] - [0.3, 0.3, 0.5, 0.5]) < 3 * group["sd_se"]).all()
    assert list(group["scale"]) == ["linear", "linear", "logit", "logit"]
    truth = np.hstack([study.means, study.stays])
    lower, upper = (
        result.parameters[[n + end for n in LOCS + STAYS]] for end in ("_lower", "_upper")
    )
    assert 0.9 < np.mean((lower.to_numpy() < truth) & (truth < upper.to_numpy())) < 0.99
    assert (result.unshrunk[LOCS + STAYS].std() > result.parameters[LOCS + STAYS].std()).all()
    assert result.converged
    assert result.log_bayes_factor > 50
    assert "decisively favour parameters that vary" in result.summary()


def test_an_individuals_errors_are_those_of_its_posterior(study, result):
    tables = [chain.standard_errors().loc[LOCS + STAYS] for chain in result.individuals]
    misses = np.hstack([study.means, study.stays]) - [own["estimate"] for own in tables]
    assert 0.8 < np.std(misses / [own["se"] for own in tables]) < 1.2
    uppers = result.parameters.loc[3, [name + "_upper" for name in LOCS + STAYS]]
    assert tables[3]["upper"].to_numpy() == pytest.approx(uppers.to_numpy(float))
    with pytest.raises(InputError, match="fit it with the population"):
        result.adapt(study.y[0]).standard_errors()


def test_a_covariate_of_one_category_is_refused(small):
    with pytest.raises(InputError, match="sex"):
        fit_population(list(small.y), **NORMAL, covariates={"sex": pd.Categorical(["f"] * 12)})


def test_a_stuck_individual_is_named(small):
    tracks = dict(enumerate(small.y)) | {"dead": np.r_[np.nan, np.ones(60)]}
    with pytest.raises(InputError, match="is 1 for individual dead"):
        fit_population(tracks, **NORMAL)


def test_a_stuck_sensor_has_no_errors_of_its_own(result, tmp_path):
    stuck = result.pooled.apply(np.ones(30))
    with pytest.raises(InputError, match="every value of 'y' is 1"):
        stuck.standard_errors()
    assert "No standard errors" in stuck.report(tmp_path / "r.html", check=False).read_text()


@pytest.mark.parametrize("integration", ["cubature", "nodes"])
def test_the_marginal_likelihood_and_its_maximum_match_quadrature(small, integration):
    y = small.y[:5, :60].copy()
    y[:, 20:25] = np.nan
    found = fit_population(list(y), **NORMAL, vary="loc", integration=integration)
    nodes, weights = roots_hermitenorm(31)
    grid, shares = np.stack(np.meshgrid(nodes, nodes), -1), np.outer(weights, weights) / (2 * np.pi)
    sds = np.array([law.scale for law in found.model.margins])

    def log_ml(x):
        means, scales = x[:2] + x[2:4] * grid, sds * x[4:]
        each = (populations.log_liks(own, found.model.transition_A, means, scales) for own in y)
        return sum(logsumexp(values, b=shares) for values in each)

    at = np.r_[found.group.loc[LOCS, "mean"], found.group.loc[LOCS, "sd"], 1, 1]
    assert found.log_ml == pytest.approx(top := log_ml(at), abs=0.05)
    assert all(log_ml(at + move) < top + 0.01 for move in 0.06 * np.r_[np.eye(6), -np.eye(6)])


def test_differences_between_individuals_do_not_become_states(study, result, tmp_path):
    data, options = list(study.y[:, :200]), {"states": range(1, 5), "margins": "norm"}
    assert latentia.fit(data, **options, copulas=None).n_states > 2
    for _ in range(2):  # the second time, from the checkpoint
        found = fit_population(data, **options, checkpoint=tmp_path / "kept.json")
        assert found.n_states == 2
        assert found.bic == pytest.approx(result.bic, abs=0.2)


def test_a_state_too_many_does_not_run_away_along_its_ridge(study, result):
    found = fit_population(list(study.y[:, :200]), 3, margins="norm")
    assert found.converged
    assert result.log_ml - 1 < found.log_ml < result.log_ml + 10


def test_one_state_is_passed_over_if_it_has_nothing_to_vary(small):
    assert fit_population(list(small.y), [1, 2], margins="norm", vary="transitions").n_states == 2


def test_alike_individuals_favour_the_pooled_chain():
    found = fit_population(list(populations.simulated(20, 150, 2, 0, 0).y), **NORMAL)
    assert found.log_bayes_factor < 0
    assert found.log_ml > found.pooled.log_lik - 0.1


def test_series_named_after_individuals_do_not_name_the_channel(small):
    data = {f"p{n}": pd.Series(y, name=f"p{n}") for n, y in enumerate(small.y[:4])}
    assert list(fit_population(data, **NORMAL, vary="loc").pooled.columns) == ["y"]


def test_individuals_are_whole_chain_results(small):
    days = pd.date_range("2024-01-01", periods=120)
    data = {f"p{n}": pd.Series(y, days, name="level") for n, y in enumerate(small.y.copy())}
    data["p3"].iloc[40:44], data["p3"].iloc[70] = np.nan, 14.0
    data["p4"] = [data["p4"][:50], data["p4"][60:]]
    data["p5"][:] = np.nan
    found = fit_population(data, **NORMAL, vary="loc")
    own = found.individuals["p3"]
    assert own.states.index.equals(days)
    assert own.impute().Y_mean.notna().all()
    assert own.forecast(3).to_frame().index[0] == days[-1] + pd.Timedelta(days=1)
    assert own.outliers().flagged[70]
    assert [len(piece) for piece in found.individuals["p4"].states] == [50, 60]
    np.testing.assert_allclose(
        found.parameters.loc["p5", LOCS], found.group.loc[LOCS, "estimate"], atol=1e-6
    )


def test_covariates_of_individuals_are_recovered():
    age, sick = np.linspace(20, 60, 40), np.arange(40) % 2
    shifts = np.column_stack([0.02 * (age - 40), 0.6 * sick])
    study = populations.simulated(40, 150, 3, mean_sd=0.15, shifts=shifts)
    table = as_table(study.y).assign(
        age=age.repeat(150), ward=np.where(sick, "sick", "home").repeat(150)
    )
    found = fit_population(
        table, **NORMAL, by="id", covariates=["age", "ward"], covariates_on="loc"
    )
    truth = pd.Series(
        {
            (LOCS[0], "age"): 0.02,
            (LOCS[1], "age"): 0,
            (LOCS[0], "ward=sick"): 0,
            (LOCS[1], "ward=sick"): 0.6,
        }
    )
    assert list(found.effects.index) == list(truth.index)
    assert (abs(found.effects["estimate"] - truth) < 3 * found.effects["se"]).all()
    blank = [found.adapt(np.full(3, np.nan), {"age": a, "ward": "sick"}) for a in (30, 50)]
    rise = blank[1].model.margins[0].loc - blank[0].model.margins[0].loc
    assert rise == pytest.approx(20 * found.effects["estimate"].iloc[0], rel=1e-3)
    with pytest.raises(InputError, match="needs the individual's covariate 'ward'"):
        found.adapt(study.y[0], {"age": 30})


def test_dependence_varies_across_gaps():
    rng, taus = np.random.default_rng(4), np.linspace(0.2, 0.7, 10)
    y = rng.standard_normal((10, 200))
    for t, rho in enumerate([np.sin(np.pi / 2 * taus)] * 199, 1):
        y[:, t] = rho * y[:, t - 1] + np.sqrt(1 - rho**2) * y[:, t]
    y[:3, 50:53] = np.nan
    found = fit_population(list(y), 1, margins="norm", copulas="Gauss", vary="dependence")
    assert np.sqrt(np.mean((found.parameters["copula[0,0].tau"] - taus) ** 2)) < 0.05
    assert list(found.group["role"]) == ["shared", "shared", "varies"]


def test_counts_and_channels(small, rng):
    rates = np.exp(small.means + 0.5)
    counts = rng.poisson(np.take_along_axis(rates, small.states, axis=1))
    found = fit_population(list(counts), 2, margins="poisson", vary="margins")
    np.testing.assert_allclose(found.parameters["margin[1].mu"], rates[:, 1], rtol=0.25)
    pairs = np.stack([small.y, small.y + rng.standard_normal(small.y.shape)], axis=-1)
    found = fit_population(list(pairs), **NORMAL, vary="margins")
    column = next(name for name in found.parameters if name.startswith("margin[1]"))
    assert np.corrcoef(found.parameters[column], small.means[:, 1])[0, 1] > 0.8


def test_units_change_nothing(small):
    plain, scaled = (fit_population(list(y), **NORMAL) for y in (small.y, 1e4 * small.y + 3e6))
    np.testing.assert_allclose(1e4 * plain.parameters[LOCS] + 3e6, scaled.parameters[LOCS], atol=1)
    np.testing.assert_allclose(
        plain.group.loc[STAYS, "sd"], scaled.group.loc[STAYS, "sd"], atol=1e-3
    )


def test_a_large_level_changes_next_to_nothing(small):
    plain, raised = (fit_population(list(small.y + level), **NORMAL) for level in (0, 1e11))
    np.testing.assert_allclose(plain.group["sd"], raised.group["sd"], atol=0.01)


def test_a_saved_population_adapts_to_a_newcomer(study, result, tmp_path):
    loaded = population.load(result.save(tmp_path / "group.toml"))
    again = loaded.adapt(study.y[7, :200])
    assert again.log_lik == pytest.approx(result.individuals[7].log_lik, abs=0.05)
    assert loaded.score(study.y[7, :200]) == pytest.approx(result.fit.log_evidence[7], abs=0.05)
    assert (
        latentia.load(tmp_path / "group.toml").model.margins[1].loc == result.model.margins[1].loc
    )
    with pytest.raises(InputError, match="not a population"):
        population.load(result.pooled.save(tmp_path / "one.toml"))
    raw = pmc.PMCModel(tmp_path / "group.toml").raw
    raw["population"]["root"].pop()
    with pytest.raises(InputError, match="root must have the shape"):
        population.load(pmc.PMCModel.from_dict(raw).save(tmp_path / "cut.toml"))


def test_a_folder_of_parquet_files_gives_the_table_s_answer(small, tmp_path):
    table = as_table(small.y)
    table.to_parquet(tmp_path / "whole", partition_cols=["id"])
    stored, held = (fit_population(data, **NORMAL, by="id") for data in (tmp_path / "whole", table))
    np.testing.assert_allclose(stored.parameters, held.parameters, atol=1e-8)
    assert stored.log_bayes_factor == pytest.approx(held.log_bayes_factor, abs=1e-3)
    np.testing.assert_array_equal(stored.individuals["p07"].states, held.individuals["p07"].states)
    table.assign(half=np.arange(len(table)) % 2).to_parquet(
        tmp_path / "cut", partition_cols=["half"]
    )
    with pytest.raises(InputError, match="id p00 lies in several files"):
        fit_population(tmp_path / "cut", 2, by="id", columns="y")


def test_a_result_survives_pickling(small):
    found = fit_population(dict(enumerate(small.y)), **NORMAL)
    fresh = pickle.loads(pickle.dumps(found))
    assert fresh.summary() == found.summary()
    used = pickle.loads(pickle.dumps(found))
    pd.testing.assert_frame_equal(used.unshrunk, found.unshrunk)
    np.testing.assert_array_equal(used.individuals[3].states, found.individuals[3].states)


def test_seasons_start_with_each_individual_of_a_table(small):
    y, options = small.y + 2 * np.sin(np.arange(120) * 2 * np.pi / 17), {"season": {17: 1}}
    listed = fit_population(list(y), **NORMAL, **options)
    tabled = fit_population(as_table(y), **NORMAL, **options, by="id")
    assert tabled.log_ml == pytest.approx(listed.log_ml, abs=1e-6)


def test_labels_follow_their_rows_in_every_form(small):
    known = np.where(np.arange(120) % 9, None, np.array(["low", "high"])[small.states])
    expected = fit_population(list(small.y), **NORMAL, labels=list(known)).log_ml
    mixed = as_table(small.y).assign(known=known.ravel(), t=np.tile(range(120), 12))
    mixed = mixed.sort_values("t", kind="stable")
    for labels in ("known", mixed["known"], mixed["known"].to_numpy()):
        found = fit_population(mixed, **NORMAL, by="id", columns="y", labels=labels)
        assert found.log_ml == pytest.approx(expected, abs=1e-6)
    backwards = dict([*enumerate(known)][::-1])
    found = fit_population(dict(enumerate(small.y)), **NORMAL, labels=backwards)
    assert found.log_ml == pytest.approx(expected, abs=1e-6)


def test_covariates_find_their_individuals(small):
    ages, names = np.arange(12.0) ** 2, [*range(12)][::-1]
    expected = fit_population(list(small.y), **NORMAL, covariates={"age": ages}).log_ml
    named = pd.DataFrame({"age": ages}, pd.Index(names, name="id")).sort_index()
    for covariates in ({"age": ages}, named):
        data = dict(zip(names, small.y, strict=True))
        found = fit_population(data, **NORMAL, covariates=covariates)
        assert found.log_ml == pytest.approx(expected, abs=1e-6)


def test_a_wide_table_s_names_are_not_the_channel_s(small):
    wide = pd.DataFrame(small.y.T, columns=pd.date_range("2024-01-25", periods=12))
    found = fit_population(dict(wide.items()), **NORMAL)
    assert found.columns == ["y"]
    assert "2024-01-26" in found.individuals
    assert "2024-01" not in found.individuals


def test_a_short_visit_to_a_known_state_is_no_outlier(rng):
    states = np.tile(np.repeat([0, 1, 0, 1], 50), (10, 1))
    states[0] = abs(np.arange(200) - 101.5) < 2
    y = 6 * states + rng.normal(0, 0.3, (10, 1)) + rng.standard_normal(states.shape)
    found = fit_population(list(y), **NORMAL)
    assert not found.individuals[0].outliers().flagged.any()
    y[1, [20, 30]] = 1000, -7
    assert list(np.flatnonzero(found.adapt(y[1]).outliers().flagged)) == [20, 30]


def test_each_parquet_file_keeps_its_own_columns(small, tmp_path):
    table = as_table(10 * small.y)
    first, second = table[:600].astype({"y": int}), table[600:]
    first.to_parquet(tmp_path / "0.parquet")
    second.to_parquet(tmp_path / "1.parquet")
    options = {**NORMAL, "by": "id", "columns": "y"}
    whole = fit_population(pd.concat([first, second]), **options)
    assert fit_population(tmp_path, **options).log_ml == pytest.approx(whole.log_ml, abs=1e-8)
    second.rename(columns={"y": "Y"}).to_parquet(tmp_path / "1.parquet")
    with pytest.raises(InputError, match=r"1\.parquet: there is no column 'y'"):
        fit_population(tmp_path, **options)


def test_an_individual_far_from_the_rest_is_named(study, result):
    data = dict(enumerate(study.y[:20, :120])) | {"offset": study.y[20, :120] + 2.5}
    assert "Far from the other individuals: offset" in " ".join(fit_population(data, 2).findings)
    assert not any("Far from" in finding for finding in result.findings)


def test_a_move_that_is_never_made_gets_no_interval(rng):
    y = 5 * np.repeat([0, 1, 2, 0], 20) + rng.normal(0, 0.4, (8, 1)) + rng.standard_normal((8, 80))
    group = fit_population(list(y), 3, margins="norm", forbidden=[(1, 0)]).group
    assert list(group["role"][:4]) == ["varies", "varies", "held", "held"]
    assert group.loc["transition[1,0]", "estimate"] == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"vary": "transition"}, "did you mean 'transitions'"),
        ({"vary": "dependence"}, "no dependence to vary"),
        ({"margin": "t"}, "unknown option 'margin'"),
        ({"covariates": {"age": [1, 2]}}, "a row for each of the 12 individuals"),
        ({"covariates": {"age": [np.nan, *range(11)]}}, "individual 0 has no age"),
        ({"covariates": {"wind": np.arange(1440.0)}}, "as row_covariates"),
        ({"covariates": pd.DataFrame({"age": range(12)})[::-1]}, "by their order or by their"),
        ({"by": ["id", "day"]}, "the one column of individuals"),
        ({"covariates_on": "loc"}, "needs covariates"),
        ({"by": "id"}, "column of individuals in a table"),
        ({"client": "localhost"}, "dask.distributed.Client"),
    ],
)
def test_bad_options_are_named(small, options, message):
    with pytest.raises(InputError, match=message):
        fit_population(list(small.y), **NORMAL, **options)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ([], "two or more"),
        ([np.ones(9)], "two or more"),
        ([1.0, 2.0], "needs a sequence"),
        (np.ones((3, 9)), "a list or a dict"),
    ],
)
def test_bad_data_are_named(data, message):
    with pytest.raises(InputError, match=message):
        fit_population(data, 2)


def test_a_folder_keeps_its_stored_times(small, tmp_path):
    table = as_table(small.y[:3]).set_axis(pd.date_range("2024", periods=360, freq="h"))
    table.to_parquet(tmp_path / "dated", partition_cols=["id"])
    found = fit_population(tmp_path / "dated", **NORMAL, by="id", columns="y")
    assert found.individuals["p01"].states.index.equals(table.index[120:240])


def test_a_population_saved_again_remembers_how_its_file_was_read(result, tmp_path):
    first = population.load(result.save(tmp_path / "first.toml"))
    first.reading = {"missing": ["-999"]}
    assert population.load(first.save(tmp_path / "second.toml")).reading == first.reading


def test_a_state_on_one_stray_value_is_held(small):
    y = small.y.copy()
    y[0, 40] = -999
    found = fit_population(list(y), 3, margins="norm")
    assert (found.group.loc[["margin[0].loc", "margin[0].scale"], "role"] == "held").all()
    assert "Pooled fit: State 0 rests on one point, -999." in found.findings
    clean = fit_population(list(small.y), **NORMAL).model.margins
    assert [law.loc for law in found.model.margins[1:]] == pytest.approx(
        [law.loc for law in clean], abs=0.05
    )
