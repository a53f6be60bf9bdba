import numpy as np
import pytest
from scipy import special, stats

from latentia import diagnostics as d
from latentia import pmc
from latentia.exceptions import InputError


def chain(copula="Clayton", pair=False):
    cells = [{"i": i, "j": j} for i, j in np.ndindex(2, 2)]
    margins = [
        key | {"dist": "norm", "params": {"loc": 3 * key["i"] + key.get("j", 0) / 2, "scale": 1}}
        for key in (cells if pair else [{"i": 0}, {"i": 1}])
    ]
    tables = {"model": {"variant": "PMC" if copula else "PMC-IN", "K": 2}, "margins": margins}
    tables["prior"] = {"p": [[0.45, 0.05], [0.05, 0.45]]}
    if copula:
        tables["copulas"] = [key | {"name": copula, "tau": 0.5} for key in cells]
    return pmc.PMCModel.from_dict(tables)


MODEL, PLAIN = chain(), chain(None)
X, Y = pmc.simulate(MODEL, 600, 0)


def mean(model, y, rng):
    return {"mean": np.mean(y)}


def test_neyman_components_are_legendre_sums():
    y = np.random.default_rng(0).normal(0, 1.5, 200)
    x = 2 * stats.norm.cdf(y) - 1
    expected = [((2 * j + 1) / 200) ** 0.5 * special.eval_legendre(j, x).sum() for j in range(1, 5)]
    result = d.neyman_components(y, stats.norm.cdf)
    np.testing.assert_allclose(result.components, expected)
    assert (result.component, result.index) == ("dispersion", 2)
    assert d.neyman_test([0.3, np.nan, 0.02]) == pytest.approx((0.06, 3))
    assert d.neyman_test([np.nan])[1] == 0


def test_without_refits_the_null_law_is_the_models():
    def first(model, y, rng):
        return {"first": y[0]}

    result = d.parametric_bootstrap(MODEL, [2.5, 0, 1], first, B=1000, refit=False)["first"]
    assert result.p_value == pytest.approx(stats.norm([0, 3]).sf(2.5).mean(), abs=0.045)
    assert (result.observed, result.n_valid, result.n_series) == (2.5, 1000, 3)


def test_by_default_the_data_and_each_replicate_are_refitted():
    def gain(model, y, rng):
        gains.append(np.ptp(pmc.mle(model, y)[1].log_liks))
        return {"loc": model.margin(0).loc}

    gains, y = [], pmc.simulate(PLAIN, 300, 0)[1]
    assert d.parametric_bootstrap(PLAIN, y, gain, B=4)["loc"].refitted
    assert len(gains) == 5
    assert max(gains) < 0.02
    best = pmc.mle(PLAIN, y)[0]
    assert d.parametric_bootstrap(best, y, gain, B=1)["loc"].observed == best.margin(0).loc


def test_replicates_have_the_datas_sequences_and_gaps():
    def holes(model, y, rng):
        seen.append([np.isnan(part).tolist() for part in y])
        return {}

    seen, parts = [], [np.r_[Y[:5], np.nan], np.r_[np.nan, Y[5:20]], Y[20:]]
    d.parametric_bootstrap(MODEL, parts, holes, B=3, max_len=10, refit=False)
    assert seen == [[[False] * 5 + [True], [True] + [False] * 3]] * 4


def test_other_models_estimators_and_failures():
    def draw(model, N, seed):
        return None, np.random.default_rng(seed).normal(model, size=N)

    def picky(model, y, rng):
        d.neyman_components(stats.norm.cdf(y[y > model]))  # refuses fewer than 8 rows
        return {"level": model}

    calls = []
    options = {"simulate_fn": draw, "progress_cb": lambda *call: calls.append(call), "B": 20}
    found = d.parametric_bootstrap(0.0, range(16), picky, refit=lambda _, y: y.mean(), **options)
    assert found["level"].observed == 7.5
    assert 0 < found["level"].n_valid < 20
    assert calls == [(done, 20, 0.0, "bootstrap") for done in range(20)]


def test_workers_change_nothing():
    alone, shared = (
        d.parametric_bootstrap(PLAIN, Y, lambda m, y, rng: {0: rng.random() + y[0]}, B=8, n_jobs=n)
        for n in (None, 2)
    )
    assert alone == shared


@pytest.mark.parametrize("pair", [False, True])
def test_pseudo_observations_along_the_true_path(pair):
    model = chain(pair=pair)
    x, y = pmc.simulate(model, 4000, 1)
    F, xi = d.margin_cdfs(model, y), np.eye(4)[2 * x[:-1] + x[1:]].reshape(-1, 2, 2)
    np.testing.assert_allclose(F[:, 1, 0], stats.norm.cdf(y - 3).clip(1e-12, 1 - 1e-12))
    uv, w = d.copula_pseudo_obs(F, xi, 0, 1)
    assert stats.kendalltau(*uv[w > 0].T)[0] == pytest.approx(0.5, abs=0.1)
    u, w = d.margin_pit_dual(F, xi, 0, 1)
    np.testing.assert_allclose(u[w > 0], model.margin(0, 1).cdf_vec(d.margin_sample(y, x, (0, 1))))
    assert [d.margin_of(model, key) for key in d.margin_keys(model)] == list(model.margins)
    assert d.margin_cdfs(model, y, broadcast=True).flags.writeable == pair


def test_missing_rows_weigh_nothing():
    y = np.r_[Y[:3], np.nan, Y[4:6]]
    F, xi = d.margin_cdfs(MODEL, y, clip=(0.1, 0.8)), np.ones((5, 2, 2))
    assert 0.1 <= np.nanmin(F) < np.nanmax(F) <= 0.8
    assert d.copula_pseudo_obs(F, xi, 0, 0, sel=[1, 2, 3, 4])[1].tolist() == [1, 0, 0, 1]
    assert d.margin_pit_dual(F, xi, 0, 0)[1].sum() == 8
    assert len(d.margin_sample(y, np.zeros(6), 0)) == 5


@pytest.mark.parametrize("test", ["vuong", "clarke"])
def test_each_pair_is_compared_on_its_weighted_steps(test):
    options = {"candidates": ["GH", "Clayton", "Prod"], "criterion": "aic", "test": test}
    known = d.ice_pair_comparisons(MODEL, Y, estimated=False, **options)[1, 1]
    weights, logs = known.weights, known.log_densities
    assert (known.selected, known.runner_up, known.model_family) == ("Clayton", "GH", "Clayton")
    assert known.params["Clayton"]["tau_k"] == pytest.approx(0.5, abs=0.07)
    assert known.scores["GH"] == pytest.approx(2 * weights @ logs["GH"] - 2)
    by_hand = getattr(d, f"{test}_test")(logs["Clayton"], logs["GH"], weights)
    assert known.vs_runner_up.statistic == pytest.approx(by_hand.statistic)
    fitted = d.ice_pair_comparisons(pmc.mle(MODEL, Y)[0], Y, **options)[1, 1]
    assert fitted.vs_runner_up.estimated
    assert not fitted.tied_with_runner_up
    assert fitted.confidence_set.members == ["Clayton"]


@pytest.mark.parametrize("test", ["vuong", "clarke"])
def test_equally_good_families_get_a_standard_statistic(test):
    truth, values = chain("Frank"), []
    options = {"candidates": ["Clayton", "SClayton"], "pairs": [(0, 0)], "test": test}
    for seed in range(25):
        y = pmc.simulate(truth, 600, seed)[1]
        found = d.ice_pair_comparisons(pmc.mle(truth, y)[0], y, **options)
        values.append(found[0, 0].matrix.statistic[0, 1])
    assert 0.65 < np.sqrt(np.mean(np.square(values))) < 1.4


def test_pairs_across_gaps_and_sequences():
    parts = [np.where(np.arange(300) % 50 == 7, np.nan, Y[:300]), Y[300:]]
    found = d.ice_pair_comparisons(MODEL, parts, criterion="cvm", pairs=[(0, 0)])[0, 0]
    assert found.weights[[6, 7, 299]].tolist() == [0, 0, 0]
    assert found.selected == "Clayton"
    alone = d.ice_pair_comparisons(MODEL, Y, candidates=["GH"])[0, 1]
    assert (alone.runner_up, alone.matrix, alone.tied_with_runner_up) == (None, None, False)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: d.neyman_components([0.5] * 7), "at least 8"),
        (lambda: d.neyman_components(Y), "between 0 and 1"),
        (lambda: d.parametric_bootstrap("model.toml", Y, mean), "PMCModel"),
        (lambda: d.parametric_bootstrap(PLAIN, Y, lambda *_: 1.0), "dict of numbers"),
        (lambda: d.parametric_bootstrap(PLAIN, Y, mean, refit="yes"), "refit"),
        (lambda: d.margin_cdfs(MODEL, Y, clip=0.7), "clip"),
        (lambda: d.margin_sample(Y, X[1:], 0), "do not match"),
        (lambda: d.copula_pseudo_obs(np.ones((5, 2, 2)), np.ones((5, 2, 2)), 0, 0), "shapes"),
        (lambda: d.ice_pair_comparisons(PLAIN, Y), "no copulas"),
        (lambda: d.ice_pair_comparisons(MODEL, Y, np.ones((600, 2, 2))), "xi must"),
        (lambda: d.ice_pair_comparisons(MODEL, Y, pairs=[(0, 2)]), "numbered 0 to 1"),
        (lambda: d.ice_pair_comparisons(MODEL, Y, candidates=["Nope"]), "Nope"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_without_a_finite_replicate_there_is_no_p_value():
    found = d.parametric_bootstrap(PLAIN, Y, lambda *_: {0: np.inf}, B=2, refit=False)[0]
    assert found.n_valid == 0
    assert np.isnan(found.p_value)


def test_counts_are_compared_by_the_likelihood_of_their_intervals():
    laws = [{"i": i, "dist": "poisson", "params": {"mu": mu}} for i, mu in enumerate((1.0, 6.0))]
    model = pmc.PMCModel.from_dict(MODEL.raw | {"margins": laws})
    y = pmc.simulate(model, 300, 0)[1]
    found = d.ice_pair_comparisons(model, y, candidates=["Clayton", "Frank"], estimated=False)[0, 0]
    gap = found.log_likelihood[found.selected] - found.log_likelihood[found.runner_up]
    assert found.vs_runner_up.estimate * found.sum_weights == pytest.approx(gap)


def test_covariates_are_taken_out_of_the_margins_and_kept_in_replicates():
    rain = np.random.default_rng(1).normal(size=len(Y))
    tables = MODEL.raw | {"design": {"covariates": [{"name": "rain"}]}}
    tables["margins"] = [law | {"location_effects": {"rain": 2.0}} for law in tables["margins"]]
    model = pmc.PMCModel.from_dict(tables)
    wet = pmc.observe(model, Y + 2 * rain, covariates={"rain": rain})
    np.testing.assert_allclose(d.margin_cdfs(model, wet), d.margin_cdfs(MODEL, Y), atol=1e-12)
    options = {"candidates": ["Clayton", "Gauss"], "pairs": [(0, 0)], "estimated": False}
    shifted, plain = (
        d.ice_pair_comparisons(*each, **options)[0, 0].scores for each in ((model, wet), (MODEL, Y))
    )
    assert shifted == pytest.approx(plain)

    def slope(model, data, rng):
        return {"slope": -np.cov(d.margin_sample(data, np.zeros(300), 0), rain[:300])[0, 1]}

    found = d.parametric_bootstrap(model, wet, slope, B=19, max_len=300)["slope"]
    assert (found.n_valid, 0.05 < found.p_value < 1) == (19, True)
