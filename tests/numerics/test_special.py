"""Log-space helpers and two-tailed probabilities, against arbitrary precision."""

import mpmath as mp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from latentia._numerics import normal, special, unit
from latentia._numerics.interpolation import tabulated
from latentia._numerics.tabulated_laws import StudentLaw

SIZES = np.array([1e-200, 1e-12, 0.3, 1, 20, 40, 600])


def exactly(function, *columns):
    with mp.workdps(400):
        return [float(function(*map(mp.mpf, row))) for row in zip(*columns, strict=True)]


@pytest.mark.parametrize(
    ("function", "formula", "x"),
    [
        (special.log1p_exp, lambda x: mp.log(1 + mp.exp(x)), np.r_[-SIZES, 0, SIZES, 1e5]),
        (special.log1m_exp, lambda x: mp.log(1 - mp.exp(x)), -SIZES),
        (special.log_expm1, lambda x: mp.log(mp.exp(x) - 1), np.r_[SIZES, 1e5]),
    ],
)
def test_logs_neither_overflow_nor_cancel(function, formula, x):
    assert_allclose(function(x), exactly(formula, x), rtol=1e-14)


def test_sums_of_exponentials():
    terms = np.array([[-2000, -2001], [900, 900], [-np.inf, 3], [-np.inf, -np.inf]])
    expected = np.logaddexp(*terms.T)
    assert_allclose(special.log_add_exp(*terms[:3].T), expected[:3], rtol=1e-15)
    with np.errstate(divide="ignore"):
        assert_allclose(special.log_sum_exp(terms, axis=1), expected, rtol=1e-15)


def test_gauss_legendre_integrates_polynomials():
    nodes, weights = special.gauss_legendre(6)
    assert_allclose([weights @ nodes**n for n in range(12)], 1 / np.arange(1, 13))


@pytest.mark.parametrize(
    ("make", "formula", "x"),
    [
        (unit.from_log, mp.exp, -SIZES),
        (unit.from_logit, lambda x: 1 / (1 + mp.exp(-x)), np.r_[-SIZES, SIZES]),
        (unit.from_scores, mp.ncdf, np.array([-35, -9, -0.4, 0, 2, 9, 35.0])),
    ],
)
def test_every_coordinate_of_a_point_keeps_both_tails(make, formula, x):
    points = make(x)
    coordinates = {
        "p": lambda p: p,
        "q": lambda p: 1 - p,
        "log_p": mp.log,
        "log_q": lambda p: mp.log(1 - p),
        "loglog_p": lambda p: mp.log(-mp.log(p)),
    }
    for name, of in coordinates.items():
        expected = exactly(lambda x, of=of: of(formula(x)), x)
        assert_allclose(getattr(points, name), expected, 1e-12, 1e-15 * (name == "loglog_p"))
        assert_allclose(getattr(make(x)[1:], name), getattr(points, name)[1:], rtol=0)
    assert_allclose(stats.norm.cdf([points.z, points.flipped.z]), [points.p, points.q], rtol=1e-11)


@pytest.mark.parametrize("df", [1.0, 2.001, 7.5, 100.0])
@pytest.mark.parametrize("size", [9, 4001], ids=["direct", "tabulated"])
def test_student_quantiles_and_their_inverse(df, size):
    z = np.linspace(-12, 12, size)
    x = StudentLaw(df).ppf(unit.from_scores(z))
    assert_allclose(stats.t.sf(np.abs(x), df), stats.norm.sf(np.abs(z)), rtol=1e-9)
    assert_allclose(StudentLaw(df).cdf(x).z, z, atol=1e-10)


def test_tabulation_is_exact_to_rounding_from_few_evaluations(rng):
    x, sizes = rng.uniform(-5, 5, (100, 200)), []
    values = tabulated(lambda x: sizes.append(x.size) or np.sin(x), x, 0.25)
    assert_allclose(values, np.sin(x), rtol=0, atol=1e-13)
    assert sum(sizes) < x.size / 10


@pytest.mark.parametrize("odd", [0.1, np.nan, np.inf, 1e300])
def test_tabulation_falls_back_at_a_kink_or_a_wild_point(odd, rng):
    def kinked(x):
        return np.sqrt(np.abs(x - 0.1))

    x = np.r_[odd, rng.uniform(-2, 2, 5000)]
    assert_allclose(tabulated(kinked, x, 0.25), kinked(x), rtol=0, atol=1e-11)


def test_normal_tails_and_quantiles_keep_their_digits():
    z = np.r_[np.linspace(-37, 0, 50), np.linspace(-3, 3, 50)]
    for tail, side in zip(normal.tails(z, 1e-300), (z, -z), strict=True):
        errors = np.abs(tail / exactly(mp.ncdf, side) - 1)
        assert (errors < 1e-15 * (1 + z * z)).all()  # the rounding of z² costs that much
    edges = normal.tails(np.array([np.nan, -np.inf]), 1e-300)
    assert_allclose(edges, [[np.nan, 1e-300], [np.nan, 1]])
    p = np.r_[np.geomspace(2.0**-52, 0.5, 400), 1 - np.geomspace(2.0**-52, 0.499999, 400), np.nan]
    assert_allclose(normal.quantiles(p), stats.norm.ppf(p), rtol=4e-15)
