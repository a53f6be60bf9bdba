"""Density power divergence, against closed forms and adaptive quadrature."""

import math

import numpy as np
import pytest
from scipy import integrate, optimize

from latentia import copulas
from latentia.copulas import CopulaClayton, CopulaFrank, CopulaGaussian, dpd_fit, integral_c_power
from latentia.exceptions import InputError


@pytest.mark.parametrize(("tau", "alpha"), [(0.3, 1.0), (-0.6, 0.1), (0.85, 0.5), (0.99, 0.75)])
def test_gaussian_integral(tau, alpha):
    rho = CopulaGaussian(tau).theta
    exact = (1 - rho**2) ** (-alpha / 2) / math.sqrt(1 - (alpha * rho) ** 2)
    found = integral_c_power(CopulaGaussian(tau), alpha, closed_form=False)
    assert found == pytest.approx(exact, rel=1e-8)


def test_a_sharp_ridge():
    copula = CopulaClayton(0.85)

    def across(t):  # in t = ln u and d = ln(u/v), on one side of the diagonal
        def height(d):
            return copula.pdf([math.exp(t), math.exp(t - d)]) ** 1.5 * math.exp(2 * t - d)

        return integrate.quad(height, 0, 2, epsrel=1e-7)[0]

    expected = 2 * integrate.quad(across, -32, 0, epsrel=1e-6, points=[-3, -0.3])[0]
    assert integral_c_power(copula, 0.5) == pytest.approx(expected, rel=1e-5)


def test_every_family_is_integrated(member):
    densities = member.pdf_array(member.sample(4000, 0)) ** 0.2
    error = 4 * densities.std() / math.sqrt(4000) + 1e-9
    assert integral_c_power(member, 0.2) == pytest.approx(densities.mean(), abs=error)
    if max(member.tail_dependence()) > 0:
        assert integral_c_power(member, 1) == math.inf


def test_every_family_is_fitted_or_refused(member, ranked):
    uv = ranked(member, 500)
    if member.n_params != 1:
        with pytest.raises(InputError, match="one-parameter"):
            dpd_fit(type(member), uv, 0.25)
        return
    fit = dpd_fit(type(member), uv, 0.25)
    assert fit.converged
    assert fit.integral_rel_error < 1e-6
    assert abs(fit.tau_k - member.tau_k) < 4 * fit.se_hint


@pytest.fixture
def spoiled():
    """Clayton's at τ = 0.6, with 8 % of the rows in the wrong corner."""
    wrong = [0.8, 0] + 0.2 * np.random.default_rng(1).random((64, 2))
    return np.r_[CopulaClayton(0.6).sample(736, 0), wrong]


def test_outliers_are_resisted(spoiled):
    plain, robust = (dpd_fit(CopulaClayton, spoiled, alpha) for alpha in (0, 0.25))
    assert plain.tau_k == pytest.approx(CopulaClayton.fit(spoiled, "mle", pseudo_obs=True).tau_k)
    assert plain.tau_k < robust.tau_k < dpd_fit(CopulaClayton, spoiled, 0.5).tau_k < 0.6
    assert 0.6 - robust.tau_k < (0.6 - plain.tau_k) / 2
    best = optimize.minimize_scalar(
        lambda tau: copulas.dpd_objective(CopulaClayton(tau), spoiled, 0.25), bounds=(0.1, 0.9)
    )
    assert (robust.tau_k, robust.objective) == pytest.approx((best.x, best.fun), abs=1e-5)
    mean = np.mean(robust.copula.pdf_array(spoiled) ** 0.25)
    assert robust.objective == pytest.approx(robust.integral - 5 * mean)


def test_alpha_is_chosen(spoiled):
    choice = copulas.select_alpha(CopulaClayton, spoiled)
    assert choice.alpha in (0.1, 0.25)
    assert np.isnan(choice.variance).tolist() == [alpha >= 0.5 for alpha in copulas.DPD_ALPHAS]


@pytest.mark.parametrize("ranks", [True, False])
def test_the_variance_is_that_of_the_estimates(ranks, ranked):
    truth = CopulaFrank(0.5)
    samples = (ranked(truth, 400, k) if ranks else truth.sample(400, k) for k in range(100))
    fits = [dpd_fit(CopulaFrank, uv, 0.5, ranks=ranks) for uv in samples]
    spread = np.std([fit.tau_k for fit in fits])
    assert np.mean([fit.se_hint for fit in fits]) == pytest.approx(spread, rel=0.2)


def test_refusals(spoiled):
    with pytest.raises(InputError, match="alpha"):
        dpd_fit(CopulaClayton, spoiled, 1.5)
    with pytest.raises(InputError, match="no integral"):
        dpd_fit(CopulaClayton, spoiled, 1)
