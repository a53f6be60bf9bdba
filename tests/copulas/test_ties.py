"""Tied values are intervals."""

import numpy as np
import pytest
from scipy import optimize, stats

from latentia import copulas
from latentia.copulas import CopulaClayton, CopulaFrank, CopulaGaussian, CopulaStudent
from tests.oracles.models import two_levels

TIES = {
    "rounded": np.round,
    "binary": lambda z: 1.0 * (z > 0.3),
    "zeros": lambda z: np.maximum(z, 0),
    "one side": lambda z: np.c_[np.round(z[:, 0]), z[:, 1]],
}


def tied(copula, kind, n, seed=0):
    return TIES[kind](stats.norm.ppf(copula.sample(n, seed=seed)))


@pytest.mark.parametrize("method", ["tau", "mle"])
@pytest.mark.parametrize("kind", TIES)
@pytest.mark.parametrize("truth", [CopulaGaussian(0.6), CopulaClayton(0.5), CopulaFrank(-0.4)])
def test_tau_is_recovered(truth, kind, method):
    fit = type(truth).fit(tied(truth, kind, 20_000), method)
    assert fit.message == "converged"
    assert fit.tau_k == pytest.approx(truth.tau_k, abs=0.018)  # three sds; τ-b is off by 0.05


def test_the_likelihood_is_that_of_the_rectangles():
    data = tied(CopulaClayton(0.5), "rounded", 300)
    low, high = (
        (stats.rankdata(data, end, axis=0) + h) / 301 for end, h in (("min", -0.5), ("max", 0.5))
    )
    lone = (high - low) < 1.5 / 301  # a point, which a narrow interval stands for
    low, high = low + lone * 0.499 / 301, high - lone * 0.499 / 301

    def log_lik(tau):
        def cdf(a, b, t=2 * tau / (1 - tau)):
            return (a[:, 0] ** -t + b[:, 1] ** -t - 1) ** (-1 / t)

        mass = cdf(high, high) - cdf(low, high) - cdf(high, low) + cdf(low, low)
        return np.log(mass / (high - low).prod(axis=1)).sum()

    best = optimize.minimize_scalar(lambda tau: -log_lik(tau), bounds=(0.2, 0.7))
    fit = CopulaClayton.fit(data, "mle")
    assert (fit.tau_k, fit.log_likelihood) == pytest.approx((best.x, -best.fun), abs=1e-3)


@pytest.mark.parametrize("method", ["tau", "mle"])
@pytest.mark.parametrize("kind", ["rounded", "zeros"])
def test_standard_errors_match_the_jackknife(kind, method):
    data = tied(CopulaGaussian(0.5), kind, 200)
    taus = [CopulaGaussian.fit(np.delete(data, n, 0), method).tau_k for n in range(200)]
    se = CopulaGaussian.fit(data, method).standard_errors().se["tau_k"]
    assert se == pytest.approx(np.std(taus) * 199**0.5, rel=0.12)


@pytest.mark.parametrize("method", ["tau", "mle"])
def test_counts_and_pseudo_observations_give_the_fit_of_the_rows(method):
    data = tied(CopulaStudent(0.5, df=4), "rounded", 5000)
    fit, (cells, counts) = (
        CopulaStudent.fit(data, method),
        np.unique(data, axis=0, return_counts=True),
    )
    assert (fit.tau_k, fit.copula.df) == (pytest.approx(0.5, abs=0.025), pytest.approx(4, abs=1.5))
    for same in (
        CopulaStudent.fit(cells, method, weights=counts),
        CopulaStudent.fit(fit.uv, method, pseudo_obs=True),
    ):
        assert same.copula.params == pytest.approx(fit.copula.params, rel=1e-4)


@pytest.mark.parametrize("method", ["tau", "mle"])
def test_no_family_wins_by_a_spike_on_the_ties(method):
    y = two_levels()[1]
    exact, rounded = (copulas.fit_best(np.c_[x[:-1], x[1:]], method=method) for x in (y, y.round()))
    assert not rounded.failures
    assert rounded[0].log_likelihood < exact[0].log_likelihood + 5
    taus = {fit.copula.name: fit.tau_k for fit in exact}
    assert all(abs(fit.tau_k - taus[fit.copula.name]) < 0.06 for fit in rounded[:15])


def test_resampling_keeps_to_the_intervals():
    fit = CopulaGaussian.fit(tied(CopulaGaussian(0.6), "rounded", 1000))
    low, high = fit.bootstrap_ci(B=60, seed=0)
    assert (low, high) == pytest.approx(fit.standard_errors().ci(), abs=0.015)
    assert fit.cv_loglik(seed=0) == pytest.approx(fit.log_likelihood - 1, abs=3)
    assert fit.gof_test(B=39, seed=0).p_value > 0.05
    assert copulas.mle_tau_discrepancy_test("Gauss", fit.uv).p_value > 0.01
