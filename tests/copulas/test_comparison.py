"""Tests between families. On radially symmetric data, a family ties with its survival form."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from latentia import copulas
from latentia.copulas import CopulaClayton, CopulaGaussian, fit_best
from latentia.copulas.comparison import elimination_p_values
from latentia.exceptions import InputError

TWINS = ["Clayton", "SClayton"]


def test_vuong_against_its_definition():
    uv = CopulaGaussian(0.4).sample(300, 0)
    fits = fit_best(uv, ["Student", "GH"], "mle", pseudo_obs=True)
    m = fits[0].copula.logpdf_array(uv) - fits[1].copula.logpdf_array(uv)
    matrix = fits.compare(ranks=False, bandwidth=0)
    result = matrix.result("Student", "GH")
    assert result.statistic == pytest.approx((m.sum() - 1) / np.sqrt(300 * m.var() + 1.5))
    assert result.estimate == pytest.approx(m.mean())
    assert result.swapped() == matrix.result("GH", "Student")


@pytest.mark.parametrize("method", ["tau", "mle"])
def test_vuong_is_standard_normal_between_equals(method, persistent):
    samples = (persistent(CopulaGaussian(0.4), 1600, seed) for seed in range(150))
    tests = [fit_best(data, TWINS, method).compare(B=2).result(*TWINS) for data in samples]
    assert np.std([test.statistic for test in tests]) == pytest.approx(1, abs=0.2)


def test_clarke_holds_its_level(ranked):
    runs = (fit_best(ranked(CopulaGaussian(0.4), 200, seed), TWINS) for seed in range(100))
    tests = [fits.compare("clarke", B=60, bandwidth=0).result(*TWINS) for fits in runs]
    assert np.mean([test.tie for test in tests]) >= 0.89


@pytest.mark.parametrize("test", ["vuong", "clarke"])
def test_clear_differences_are_found(test, ranked):
    fits = fit_best(ranked(CopulaClayton(0.5), 600), ["Gauss", "GH", "Clayton"], "mle")
    matrix, kept = fits.compare(test), fits.confidence_set(test)
    assert_allclose(matrix.statistic, -matrix.statistic.T, atol=1e-9)
    assert matrix.decision[0] == ["—", "Clayton", "Clayton"]
    assert (kept.best, kept.members, kept.excluded) == ("Clayton", ["Clayton"], ["Gauss", "GH"])


@pytest.mark.parametrize("test", ["vuong", "clarke"])
def test_a_correction_alone_does_not_separate_equal_fits(test, ranked):
    # Without an upper tail, BB1's best member is Clayton's.
    fits = fit_best(ranked(copulas.SurvivalJoe(0.3), 400), ["Clayton", "BB1"], "mle")
    assert fits[1].copula.delta == 1
    assert fits.compare(test, B=30).ties() == [("Clayton", "BB1")]


@pytest.mark.parametrize("method", ["tau", "mle"])
def test_the_set_over_all_families(method, ranked):
    kept = fit_best(ranked(CopulaClayton(0.5), 600), method=method).confidence_set()
    assert {"Clayton", "BB1", "BB7"} <= set(kept.members)
    assert {"Gauss", "GH", "Frank", "Clayton90"} <= set(kept.excluded)


def test_the_set_keeps_equal_models_at_its_level(rng):
    draws = rng.normal(size=(1400, 6))
    pairs = (draws[:, :, None] - draws[:, None, :]) / np.sqrt(2)
    lost = [elimination_p_values(pair, pairs[400:]).min() <= 0.1 for pair in pairs[:400]]
    assert np.mean(lost) == pytest.approx(0.1, abs=0.04)


def test_one_family_is_its_own_set(ranked):
    assert fit_best(ranked(CopulaClayton(0.5), 50), ["GH"]).confidence_set().members == ["GH"]


def test_refusals(ranked):
    uv = ranked(CopulaClayton(0.5), 50)
    for options in ({"test": "wald"}, {"correction": "aic"}, {"alpha": 0.0}, {"bandwidth": 50}):
        with pytest.raises(InputError, match=next(iter(options))):
            fit_best(uv, TWINS).compare(**options)
    with pytest.raises(InputError, match="one call"):
        copulas.FitBestResults().compare()
    with pytest.raises(InputError, match="without weights"):
        fit_best(uv, TWINS, weights=np.full(50, 2)).compare("clarke")
