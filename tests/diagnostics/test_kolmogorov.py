import math

import numpy as np
import pytest
from scipy import stats

from latentia._numerics import quadrants
from latentia.diagnostics import mks_1samp, mks_2samp, mks_test
from latentia.exceptions import InputError
from tests.oracles.diagnostics import corners_of, ecdf


@pytest.mark.parametrize("d", [1, 2, 3, 4])
@pytest.mark.parametrize("comparisons", [0, 200], ids=["by halves", "by comparison"])
def test_orthant_totals_with_ties(d, comparisons, monkeypatch):
    monkeypatch.setattr(quadrants, "_COMPARISONS", comparisons)
    rng = np.random.default_rng(d)
    points, corners = rng.integers(6, size=(40, d)) * 1.0, rng.integers(-1, 8, size=(70, d)) * 1.0
    for width in (1, 5, 16):
        weights = rng.normal(size=(40, width))
        expected = (points[None] <= corners[:, None]).all(axis=2) @ weights
        found = quadrants.orthant_totals(points, corners)(weights)
        np.testing.assert_allclose(found, expected, atol=1e-12)


@pytest.mark.parametrize("shift", [-0.4, 0.4])
def test_one_dimension_is_kolmogorovs_and_smirnovs(shift):
    a, b = np.random.default_rng(0).normal([[shift], [0]], size=(2, 80))
    assert mks_1samp(a, stats.norm.cdf).statistic == pytest.approx(stats.kstest(a, "norm")[0])
    assert mks_2samp(a, b[:50]).statistic == pytest.approx(stats.ks_2samp(a, b[:50])[0])


@pytest.mark.parametrize("d", [2, 3])
@pytest.mark.parametrize("digits", [0, 9])
def test_two_samples_are_compared_at_the_corners_of_both(d, digits):
    a, b = np.split(np.random.default_rng(d).normal(size=(70, d)).round(digits), [30])
    corners = np.concatenate([corners_of(a), corners_of(b)])
    expected = np.abs(ecdf(a, corners) - ecdf(b, corners)).max()
    assert mks_2samp(a, b).statistic == pytest.approx(expected)
    assert mks_test(b[::-1], a).statistic == pytest.approx(expected)


def test_a_law_with_atoms_is_not_charged_for_its_jumps():
    result = mks_1samp(np.repeat([0, 1], [70, 30]), stats.bernoulli(0.3).cdf, B=99)
    assert result.statistic == pytest.approx(0)
    assert not result.reject


def test_the_bounds_say_that_they_are_conservative():
    a, b = np.random.default_rng(0).random((2, 100, 2))
    finite, limiting = (mks_test(a, cdf=np.prod, asymptotic=flag) for flag in (False, True))
    assert finite.critical_value == pytest.approx(math.sqrt(math.log(4 * 101 / 0.05) / 200))
    assert limiting.critical_value == pytest.approx(math.sqrt(math.log(4 / 0.05) / 200))
    result = mks_2samp(a, b + 0.3, asymptotic=True)
    assert result.critical_value == pytest.approx(2 * math.sqrt(math.log(8 / 0.05) / 200))
    assert result.conservative
    at_its_level = mks_2samp(a, b + 0.3, alpha=result.p_value, asymptotic=True)
    assert at_its_level.critical_value == pytest.approx(result.statistic)


def test_replicates_give_the_exact_law_and_find_what_the_bound_misses():
    a, b = np.random.default_rng(1).normal([[0.3], [0]], size=(2, 150))
    one, two = mks_1samp(a, stats.norm.cdf, B=999), mks_2samp(a, b, B=999)
    assert one.critical_value == pytest.approx(stats.kstwo(150).isf(0.05), rel=0.06)
    assert two.p_value == pytest.approx(stats.ks_2samp(a, b).pvalue, abs=0.015)
    assert [one.reject, two.reject, two.conservative] == [True, True, False]
    assert not mks_2samp(a, b).reject


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: mks_test([1, 2]), "exactly one"),
        (lambda: mks_2samp([1, np.nan], [1, 2]), "row 1"),
        (lambda: mks_2samp(np.ones((3, 2)), [1, 2]), "2 and 1 columns"),
        (lambda: mks_2samp([], [1]), "shape"),
        (lambda: mks_2samp([1], [1], alpha=5), "alpha"),
        (lambda: mks_2samp([1], [1], B=9, asymptotic=True), "not both"),
        (lambda: mks_1samp([1, 2], lambda x: 3 * x), "between 0 and 1"),
        (lambda: mks_1samp(np.eye(2), stats.norm.cdf), "shape"),
        (lambda: mks_1samp([1, 2], "norm"), "function"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(InputError, match=message):
        call()
