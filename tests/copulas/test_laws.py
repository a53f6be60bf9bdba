"""The empirical beta copula and joint laws, against SciPy's distributions."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, stats

from latentia.copulas import (
    BivariateLaw,
    CopulaClayton,
    CopulaGaussian,
    CopulaGH,
    EmpiricalBetaCopula,
)
from latentia.exceptions import InputError


@pytest.mark.parametrize("digits", [1, 9], ids=["ties", "distinct"])
@pytest.mark.parametrize("n", [2, 700])
def test_beta_copula_against_its_definition(n, digits, rng):
    data, uv = CopulaGH(0.5).sample(n, 0).round(digits), rng.random((200, 2))
    uv[0] = 1e-9, 1 - 1e-9
    ranks, copula = stats.rankdata(data, axis=0), EmpiricalBetaCopula(data)
    laws = stats.beta(ranks, n + 1 - ranks)
    cdf, pdf = laws.cdf(uv[:, None]), laws.pdf(uv[:, None])
    for name, a, b in (("cdf", cdf, cdf), ("pdf", pdf, pdf), ("h1", pdf, cdf), ("h2", cdf, pdf)):
        expected = (a[..., 0] * b[..., 1]).mean(axis=1)
        assert_allclose(getattr(copula, f"{name}_array")(uv), expected, rtol=1e-9, atol=1e-200)
        assert getattr(copula, name)(*uv[1]) == pytest.approx(expected[1])
    assert math.isfinite(copula.logpdf(*uv[0]))


def test_beta_copula_draws():
    copula = EmpiricalBetaCopula(CopulaGH(0.5).sample(40, 0))
    assert copula.cdf(0.3, 1) == pytest.approx(0.3)
    share = (copula.sample(40_000, 0) <= [0.3, 0.6]).all(axis=1).mean()
    assert share == pytest.approx(copula.cdf(0.3, 0.6), abs=0.01)


def test_the_bivariate_normal_even_far_out():
    law = BivariateLaw(CopulaGaussian(1 / 3), (stats.norm, 1, 2), (stats.norm, -3, 0.5))
    normal = stats.multivariate_normal([1, -3], [[4, 0.5], [0.5, 0.25]])
    points = np.array([[0, -3.2], [2.5, -2], [41, 2]])
    assert_allclose(law.log_pdf(points), normal.logpdf(points))
    assert law.cdf(points[0]) == pytest.approx(normal.cdf(points[0]), abs=1e-4)
    given_left = stats.norm(-3 + 0.125 * 2, 0.5 * math.sqrt(0.75))
    assert law.conditional_pdf(-2.5, 3.0) == pytest.approx(given_left.pdf(-2.5))
    given_right = stats.norm(1 + 2 * 1, 2 * math.sqrt(0.75))
    assert law.conditional_cdf(2.0, -2.0, "right") == pytest.approx(given_right.cdf(2))
    assert law.conditional_law(-2.0, "right").ppf(0.9) == pytest.approx(given_right.ppf(0.9))


@pytest.mark.parametrize("which", ["left", "right"])
def test_conditionals_of_every_family(member, which):
    law = BivariateLaw(member, (stats.gamma, 3), (stats.expon, 0, 2))
    given, y = law.conditional_law(1.5, which), np.linspace(0.5, 3, 401)
    points = np.column_stack([1.5 + 0 * y, y])[:, :: 1 if which == "left" else -1]
    seen = stats.gamma(3) if which == "left" else stats.expon(0, 2)
    assert_allclose(given.pdf(y), law.pdf(points) / seen.pdf(1.5))
    assert integrate.simpson(given.pdf(y), x=y) == pytest.approx(given.cdf(3) - given.cdf(0.5))
    assert stats.kstest(given.sample(300, seed=0), given.cdf).pvalue > 0.01
    assert (given.pdf(-1), law.pdf([-1, 1])) == (0, 0)
    assert given.cdf([-1, math.inf]) == pytest.approx([0, 1], abs=1e-12)


@pytest.fixture
def law():
    return BivariateLaw(CopulaClayton(0.5), (stats.gamma, 4, 0, 2), (stats.norm, 10, 3))


def test_seeds(law):
    draws = []
    for _ in range(2):
        law.set_seed(3)
        draws.append([*law.sample(2).ravel(), *law.sample_conditional(5.0, n=2)])
    assert_array_equal(*draws)
    assert len(set(draws[0])) == 6


def test_fits_do_not_depend_on_units(law):
    data = law.sample(500, seed=0)
    fit, tiny = (
        BivariateLaw.fit(x, "Clayton", stats.gamma, stats.norm) for x in (data, data / 1e9)
    )
    assert fit.right_params == pytest.approx((data[:, 1].mean(), data[:, 1].std()))
    assert np.multiply(tiny.left_params, [1, 1e9, 1e9]) == pytest.approx(fit.left_params, rel=1e-6)
    assert fit.copula_fit.tau_k == pytest.approx(stats.kendalltau(*data.T)[0])
    assert fit.aic == pytest.approx(12 - 2 * fit.bivariate.log_pdf(data).sum())


@pytest.mark.parametrize("seed", range(10))
def test_supports_that_end_on_the_data(seed):
    data = 0.1 + 3.7 * CopulaGH(0.3).sample(30, seed)
    fit = BivariateLaw.fit(data, "GH", stats.uniform, stats.expon)
    assert math.isfinite(fit.log_likelihood)


def test_checks_of_the_whole_law(law):
    data = law.sample(400, seed=0)
    fits = BivariateLaw.fit_best(data, stats.gamma, stats.norm, ["GH", "Clayton", "Gauss"])
    assert [fit.bivariate.copula.name for fit in fits] == ["Clayton", "Gauss", "GH"]
    assert fits[0].log_likelihood > fits[0].cv_loglik(seed=0) > fits[2].log_likelihood
    assert fits[0].gof_test(19, 0).p_value > 0.05
    wrong = BivariateLaw.fit(data, "Clayton", stats.expon, stats.norm)
    assert wrong.gof_test(19, 0).p_value == 0.05
    low, high = wrong.bootstrap_ci(200, seed=0).right_params[0]
    assert high - low == pytest.approx(2 * 1.96 * 3 / 20, rel=0.2)


def test_refusals(law):
    copula, normal = law.copula, (stats.norm,)
    for call, message in [
        (lambda: BivariateLaw(copula, stats.norm(), normal), "is a tuple"),
        (lambda: BivariateLaw(copula, (stats.poisson, 2), normal), "continuous"),
        (lambda: BivariateLaw(copula, (stats.gamma,), normal), "1 shapes"),
        (lambda: BivariateLaw(copula, (stats.norm, 0, -1), normal), "not parameters"),
        (lambda: BivariateLaw(copula, normal, normal, (0.9, 0.1)), "quantile_range"),
        (lambda: law.conditional_law(-1.0), "support"),
        (lambda: law.conditional_law(1.0, "top"), "which"),
        (lambda: EmpiricalBetaCopula([[1, 2]]), "at least 2"),
    ]:
        with pytest.raises(InputError, match=message):
            call()
