"""Fits against SciPy's optimisers, weights against repeated rows, and refusals."""

import math
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats

from latentia import copulas
from latentia.copulas import CopulaBB1, CopulaBB8, CopulaClayton, CopulaGaussian, CopulaGH
from latentia.exceptions import InputError


def search(family, uv, start, keys):
    """The highest likelihood that Nelder–Mead finds, through the public constructor alone."""

    def loss(values):
        try:
            return -family(**start | dict(zip(keys, values, strict=True))).logpdf_array(uv).sum()
        except InputError:
            return 1e9

    ends = {key: (axis.low, axis.high) for key, axis in family.axes.items()}
    bounds = [ends.get(key, family.tau_range) for key in keys]
    options = {"xatol": 1e-4, "fatol": 1e-7}
    x = [start[key] for key in keys]
    return -optimize.minimize(loss, x, method="Nelder-Mead", bounds=bounds, options=options).fun


def test_likelihood_is_maximised(member, ranked):
    family, uv = type(member), ranked(member, 400)
    fit = family.fit(uv, "mle")
    assert fit.converged
    assert fit.log_likelihood == pytest.approx(fit.copula.logpdf_array(uv).sum(), abs=1e-8)
    if family.n_params:
        assert fit.log_likelihood > search(family, uv, member.params, list(member.params)) - 1e-5


def test_tau_is_matched_and_extras_are_likeliest(member, ranked):
    family, uv = type(member), ranked(member, 400)
    fit = family.fit(uv, "tau")
    assert fit.converged
    assert fit.tau_k == pytest.approx(np.clip(stats.kendalltau(*uv.T)[0], *family.tau_range))
    rebuilt = family(**fit.copula.params)
    assert fit.log_likelihood == pytest.approx(rebuilt.logpdf_array(uv).sum(), abs=1e-7)
    assert family.fit(uv).method == ("mle" if family.extras else "tau")
    if family.extras:
        start = family.near(fit.tau_k).params
        assert fit.log_likelihood > search(family, uv, start, list(family.extras)) - 1e-5


def test_a_ridge_is_followed_to_its_bound(ranked):
    uv = ranked(copulas.CopulaFrank(0.6), 400, 8)
    fit = CopulaBB8.fit(uv)
    assert fit.converged
    assert (
        fit.log_likelihood > search(CopulaBB8, uv, {"tau_k": 0.6, "delta8": 0.01}, ["tau_k"]) - 1e-5
    )


def test_a_peak_beside_a_bound_is_not_jumped_over(ranked):
    uv = ranked(CopulaGH(0.5), 500, 2)
    fit = CopulaBB8.fit(uv, "tau")
    grid = (CopulaBB8(fit.tau_k, delta8=delta) for delta in np.linspace(0.8, 1, 41))
    assert fit.log_likelihood >= max(copula.logpdf_array(uv).sum() for copula in grid)


@pytest.mark.parametrize("seed", range(8))
def test_the_sharp_peak_near_independence(ranked, seed):
    uv = ranked(CopulaGH(0.003), 3000, seed)
    highest = max(CopulaGH(tau).logpdf_array(uv).sum() for tau in np.geomspace(1e-6, 0.05, 150))
    assert CopulaGH.fit(uv, "mle").log_likelihood > highest - 1e-5


@pytest.mark.parametrize("method", ["tau", "mle"])
@pytest.mark.parametrize("sign", [1, -1])
def test_every_family_survives_perfect_dependence(method, sign):
    fits = copulas.fit_best(np.arange(30.0)[:, None] * [1, sign], method=method)
    assert len(fits) == 40
    assert sign * fits[0].tau_k > 0.99


def test_a_tau_out_of_reach_is_reported(ranked):
    fit = CopulaClayton.fit(ranked(CopulaGaussian(-0.4), 100))
    assert fit.tau_k == 0
    assert "out of the family's reach" in fit.message


@pytest.mark.parametrize("method", ["tau", "mle"])
def test_weights_are_frequencies(method, rng):
    data, counts = CopulaBB1(0.5).sample(150, 1).round(2), rng.integers(0, 4, 150)
    repeated = CopulaBB1.fit(data.repeat(counts, axis=0), method)
    data[counts == 0] = np.nan
    fit = CopulaBB1.fit(data, method, weights=counts)
    assert fit.copula.params == pytest.approx(repeated.copula.params, rel=1e-6)
    assert fit.bic == pytest.approx(repeated.bic)
    assert (fit.n_obs, fit.n_eff) == (np.count_nonzero(counts), counts.sum())
    assert fit.standard_errors().se == pytest.approx(repeated.standard_errors().se, rel=1e-4)
    for refused in (fit.gof_test, fit.bootstrap_ci, fit.cv_loglik, fit.plot):
        with pytest.raises(InputError, match="without weights"):
            refused()


def test_a_mask_is_a_subset(rng):
    data, mask = CopulaGH(0.4).sample(100, 1), rng.random(100) < 0.7
    masked, subset = CopulaGH.fit(data, weights=mask), CopulaGH.fit(data[mask])
    assert masked.weights is None
    assert masked.gof_test(5, 0).statistic == subset.gof_test(5, 0).statistic


def test_units_and_containers_do_not_matter():
    data = CopulaGH(0.4).sample(100, 1)
    fit = CopulaGH.fit(data, "mle")
    for same in (1e-200 * data, np.exp(40 * data), pd.DataFrame(data), data.tolist()):
        assert CopulaGH.fit(same, "mle").tau_k == fit.tau_k
    assert pickle.loads(pickle.dumps(fit)).standard_errors().se == fit.standard_errors().se
    assert_allclose(CopulaGH.fit(data, pseudo_obs=True).uv, data)


def test_criteria(ranked):
    fit = CopulaBB1.fit(ranked(CopulaBB1(0.5), 50))
    charges = np.array([fit.aic, fit.bic, fit.aicc, fit.hqc]) + 2 * fit.log_likelihood
    assert_allclose(charges, [4, 2 * math.log(50), 4 + 12 / 47, 4 * math.log(math.log(50))])


@pytest.mark.parametrize("criterion", ["aic", "bic", "loglik"])
def test_fit_best_sorts(criterion, ranked):
    fits = copulas.fit_best(ranked(copulas.CopulaJoe90(-0.5), 500), criterion=criterion)
    keys = [-f.log_likelihood if criterion == "loglik" else getattr(f, criterion) for f in fits]
    assert keys == sorted(keys)
    assert (len(fits), fits.failures) == (40, [])
    assert fits[0].copula.name == "Joe90"
    assert str(fits).splitlines()[1].startswith("Joe90")


def test_fit_best_lists_failures(ranked):
    class Nowhere(CopulaClayton):
        def _log_pdf(self, u, v):
            return np.log(0 * u.p)

    families = [Nowhere, "GH", copulas.CopulaEnum.FRANK]
    fits = copulas.fit_best(ranked(CopulaGH(0.4), 200), families, "mle")
    assert [fit.copula.name for fit in fits] == ["GH", "Frank"]
    assert fits.failures == [("Nowhere", "the density is zero or undefined at some rows")]


def test_weight_helpers():
    data, weights = np.array([[1, 4], [1, 3], [2, 2], [3, 1.0]]), [2, 3, 0, 6]
    expected = np.array([[5, 11], [5, 9], [5, 6], [11, 6]]) / 12
    assert_allclose(copulas.weighted_pseudo_obs(data, weights), expected)
    tau = stats.kendalltau(*data.repeat(weights, axis=0).T)[0]
    assert copulas.weighted_kendall_tau(*data.T, weights) == pytest.approx(tau)
    with pytest.warns(UserWarning, match="frequencies"):
        copulas.weighted_pseudo_obs(data, [0.25] * 4)
    with pytest.warns(UserWarning, match="frequencies"):
        CopulaGH.fit(data, weights=[0.25] * 4)


GOOD = CopulaGH(0.3).sample(20, 0)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"data": GOOD.T}, r"shape \(n, 2\)"),
        ({"data": GOOD[:3]}, "at least 4"),
        ({"data": [["a", "b"]] * 5}, "real numbers"),
        ({"data": GOOD + 1j}, "complex"),
        ({"data": np.r_[GOOD, [[np.inf, 0]]]}, "row 20"),
        ({"data": np.ma.masked_equal(GOOD, GOOD[7, 0])}, "row 7"),
        ({"data": GOOD * [1, 0]}, "column 1 is constant"),
        ({"data": GOOD + 1, "pseudo_obs": True}, "strictly between"),
        ({"weights": np.ones(19)}, "20 rows"),
        ({"weights": -np.ones(20)}, "not negative"),
        ({"weights": np.zeros(20)}, "all zero"),
        ({"method": "ml"}, "'tau', 'mle'"),
        ({"criterion": "dic"}, "criterion"),
        ({"families": []}, "empty"),
        ({"families": "GH"}, "a list"),
        ({"families": ["Gumbel"]}, "unknown copula"),
        ({"families": [CopulaGH(0.3)]}, "class or short name"),
    ],
)
def test_refusals(arguments, message):
    with pytest.raises(InputError, match=message):
        copulas.fit_best(**{"data": GOOD} | arguments)


def test_the_import_is_light():
    heavy = "{'scipy.stats', 'scipy.optimize', 'pandas', 'matplotlib'}"
    code = f"import sys, latentia.copulas; assert not {heavy} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
