"""Priors, M-steps, `EMModel`, and the comparison of models."""

import pickle

import numpy as np
import pytest
from scipy import special, stats

from latentia import cognitive, hier
from latentia.exceptions import InputError
from tests.oracles import groups


@pytest.mark.parametrize(
    ("prior", "law", "variance"),
    [
        (hier.GaussianPrior([1, 1], 4), stats.norm(1, 2), 4),
        (hier.UniformPrior([-2, -2], 4), stats.uniform(-2, 6), 3),
        (hier.LaplacePrior([1, 1], 2), stats.laplace(1, 2), 8),
        (hier.StudentTPrior([1, 1], 2, 4), stats.t(4, 1, 2), 8),
        (hier.CauchyPrior([1, 1], 2), stats.cauchy(1, 2), 400),
        (hier.IndependentPrior([hier.LaplacePrior(1, 2)] * 2), stats.laplace(1, 2), 8),
    ],
)
def test_priors(prior, law, variance):
    for x in ([0.3, 2], [5, 0]):
        assert prior.logpdf(x) == pytest.approx(law.logpdf(x).sum())
    assert np.array(prior.init_moments()) == pytest.approx(np.array([[1, 1], [variance] * 2]))


@pytest.mark.parametrize(
    "make",
    [
        lambda: hier.GaussianPrior(0, -1),
        lambda: hier.GaussianPrior([0, 0], [1, 1, 1]),
        lambda: hier.UniformPrior(1, 1),
        lambda: hier.StudentTPrior(np.nan, 1, 1),
        lambda: hier.IndependentPrior([]),
        lambda: hier.make_group("normal"),
    ],
)
def test_bad_values(make):
    with pytest.raises(InputError):
        make()


def test_helpers():
    assert hier.beta2norm(hier.norm2beta(0.3, 5), 5) == pytest.approx(0.3)
    assert hier.alpha2norm(hier.norm2alpha(-2)) == pytest.approx(-2)
    assert hier.softmax([1000, 1001], 2) == pytest.approx(special.expit([-2, 2]))
    assert hier.pseudo_r2_from_nll([1, 2, 9], 4, 2) == pytest.approx(1 - 0.5 / np.log(2))


@pytest.mark.parametrize(
    ("name", "law"),
    [
        ("gaussian", stats.norm),
        ("laplace", stats.laplace),
        ("student_t", stats.t(8)),
        ("cauchy", stats.cauchy),
    ],
)
def test_an_m_step_on_exact_values_is_maximum_likelihood(name, law, rng):
    values, group = rng.standard_t(4, 51), hier.make_group(name)
    hyper = group.update(values[None], np.full((1, 1, 51), 1e-16))
    best = groups.maximum(
        lambda v: law.logpdf((values - v[0]) / np.exp(v[1])).sum() - 51 * v[1], [0, 0]
    )[1]
    assert sum(map(group.make_prior(hyper).logpdf, values)) == pytest.approx(best, abs=1e-3)
    wider = group.update(values[None], np.ones((1, 1, 51)))
    assert group.moments(wider)[1] > group.moments(hyper)[1]
    assert not group.moments({key: 0 * value for key, value in hyper.items()})[2]


def test_a_bad_hessian_makes_the_total_unavailable():
    each, total, good = hier.calc_LME(np.array([[[2.0, -1.0]]]), [3, 4])
    assert each[0] == pytest.approx(-3 + np.log(4 * np.pi) / 2)
    assert np.isnan(total)
    assert good.tolist() == [True, False]


def _simulate(params, ntrials=20):
    x = np.random.standard_normal((len(params), ntrials, 1))  # noqa: NPY002
    return {"x": x, "y": x[..., 0] * params + np.random.standard_normal(x.shape[:2])}  # noqa: NPY002


def test_a_plain_model_with_unequal_subjects():
    x, y = groups.linear_study(0, 1, n=6)
    data = [(x[s, : 10 + s], y[s, : 10 + s]) for s in range(6)]
    model = hier.EMModel(data, groups.linear_fit, ["b"], [np.exp], _simulate)
    with pytest.raises(InputError, match="not been fitted"):
        hier.compare_models([model])
    fit = model.fit(prior_mu=[1], prior_sigma=[2])
    assert model.subject_params() == pytest.approx(np.exp(fit.m.T))
    assert model.get_param_transform("b") is model.get_param_transform(0) is np.exp
    assert [len(r) for r in model.outfit["residuals"]] == list(range(10, 16))
    assert model.outfit["nll"] == pytest.approx(fit.NLL)
    assert model.compute_lme()[1] == pytest.approx(fit.log_ml - np.log(6))
    assert model.compute_integrated_bic(njobs=1) == pytest.approx(-2 * fit.log_ml + 2 * np.log(75))
    alone = [np.linalg.lstsq(*subject)[0][0] for subject in data]
    assert model.scipy_minimize()["m"][0] == pytest.approx(alone, abs=1e-5)
    found = model.recover(np.linspace(-2, 2, 9)[:, None], ["x", "y"], ntrials=200)
    assert found["recovery_model"].out["m"][0] == pytest.approx(np.linspace(-2, 2, 9), abs=0.5)
    assert model.all_data is data
    assert len(model.plot_recovery(found, show=False).axes) == 1
    rows = hier.compare_models(
        [("bad", {**model.scipy_minimize(), "NPL": [np.nan] * 6}, None, None), model]
    )
    assert [(row.name, row.LME is None) for row in rows] == [("Model_2", False), ("bad", True)]
    study = hier.ModelComparison([model])
    assert study.identify(["x", "y"], 1, 4, seed=3).equals(study.identify(["x", "y"], 1, 4, seed=3))


def test_a_compiled_model_keeps_its_own_transforms():
    with pytest.warns(UserWarning, match="dprime"):
        model = hier.EMModel(
            None, cognitive.sdt_fit, ["dprime", "c"], [hier.norm2beta, lambda x: x]
        )
    assert model.get_param_transform("dprime")(-1.5) == -1.5


def test_a_fitted_model_can_be_pickled():
    model = hier.EMModel([*zip(*groups.learning_study(0, 5), strict=True)], cognitive.rw1a1b_model)
    model.fit()
    again = pickle.loads(pickle.dumps(model))
    assert (again.fit_func, again.simulate_func) == (cognitive.rw1a1b_fit, cognitive.rw1a1b_sim)
    assert hier.compare_models([again]) == hier.compare_models([model])


def test_an_identifiability_study_finds_the_simulating_model():
    specs = cognitive.rw1a1b_model, cognitive.rw2a1b_model
    study = hier.ModelComparison([hier.EMModel(None, spec) for spec in specs], ["one", "two"])
    table = study.identify(
        ["choices", "rewards"], 2, 30, seed=0, r2_kwargs={"ntrials_total": 72, "noptions": 2}
    )
    assert table["Simulated"].tolist() == ["one", "one", "two", "two"]
    assert table["bestlme"].tolist() == table["bestbic"].tolist() == [2, 0, 0, 2]
    assert (study.plot_identifiability().axes[0].images[0].get_array() == np.eye(2)).all()
    data = [*zip(*groups.learning_study(0, 30), strict=True)]
    fitted = hier.ModelComparison([model.with_data(data) for model in study.models], ["one", "two"])
    for model in fitted.models:
        model.fit()
    assert fitted.compare().index.tolist() == ["one", "two"]
    assert fitted.select().models["frequency"].idxmax() == "one"


def test_the_regressions_can_be_identified_too():
    models = [
        hier.EMModel(None, m, ["b0", "b1", "x"])
        for m in (cognitive.glm_ar_model, cognitive.glm_decay_model)
    ]
    table = hier.ModelComparison(models).identify(["X", "Y"], 1, 10, seed=0)
    assert table["bestlme"].tolist() == [1, 0, 0, 1]


def test_selection_with_certain_subjects_is_a_dirichlet_posterior(rng):
    found = hier.select_models(100 * np.eye(3)[[0] * 7 + [1] * 4 + [2]])
    assert found.models["alpha"].tolist() == pytest.approx([8, 5, 2])
    wins = np.bincount(rng.dirichlet([8, 5, 2], 400_000).argmax(axis=1)) / 400_000
    assert found.models["exceedance"].to_numpy() == pytest.approx(wins, abs=0.003)
    free = special.factorial([7, 4, 1]).prod() * 2 / special.factorial(14)
    risk = 3.0**-12 / (3.0**-12 + free)
    assert found.omnibus_risk == pytest.approx(risk)
    assert found.models["protected_exceedance"].to_numpy() == pytest.approx(
        (1 - risk) * wins + risk / 3, abs=0.003
    )


def test_selection_resists_one_extreme_subject():
    found = hier.select_models([[3, 0]] * 19 + [[0, 500]])
    exact = stats.beta(*found.models["alpha"]).sf(0.5)
    assert found.models.loc[0, "exceedance"] == pytest.approx(exact, abs=1e-9)
    assert exact > 0.99
    assert found.subjects.iloc[-1].tolist() == pytest.approx([0, 1])
    assert hier.select_models(np.zeros((20, 2))).omnibus_risk > 0.5
