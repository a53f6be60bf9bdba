"""What every margin must do, judged by `scipy.stats`."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, stats

from latentia._numerics.parallel import numerical_work
from latentia._numerics.unit import Unit
from latentia.exceptions import InputError
from latentia.margins import make_margin, margin_family
from latentia.margins.common import COMMON_LAWS

CASES = [
    ("norm", {"loc": 1.5, "scale": 0.4}),
    ("t", {"df": 4.5, "loc": -1.0, "scale": 2.0}),
    ("t", {"df": 1.5, "loc": 0.0, "scale": 1.0}),
    ("logistic", {"loc": 2.0, "scale": 3.0}),
    ("laplace", {"loc": -2.0, "scale": 0.5}),
    ("expon", {"scale": 2.5}),
    ("lognorm", {"s": 0.7, "scale": 3.0}),
    ("lognorm", {"s": 0.4, "loc": -2.0, "scale": 3.0}),
    ("gamma", {"a": 0.6, "scale": 2.0}),
    ("gamma", {"a": 6.0, "loc": 1.0, "scale": 0.5}),
    ("gamma", {"a": 400.0, "scale": 0.01}),
    ("weibull_min", {"c": 1.7, "scale": 2.0}),
    ("weibull_min", {"c": 0.7, "scale": 0.1}),
    ("fisk", {"c": 3.5, "scale": 2.0}),
    ("fisk", {"c": 0.9, "scale": 1.0}),
    ("invgamma", {"a": 4.0, "scale": 3.0}),
    ("betaprime", {"a": 3.0, "b": 6.0, "scale": 2.0}),
    # Laws without formulas of latentia's own.
    ("gumbel_r", {"loc": 1.0, "scale": 2.0}),
    ("beta", {"a": 2.0, "b": 5.0}),
    ("johnsonsu", {"a": -1.0, "b": 1.5, "loc": 0.5, "scale": 2.0}),
    ("cauchy", {"loc": 1.0, "scale": 0.3}),
]
LEVELS = np.array([1e-6, 1e-3, 0.1, 0.37, 0.5, 0.8, 0.9995, 1 - 1e-6])


@pytest.fixture(params=CASES, ids=lambda case: "-".join(map(str, [case[0], *case[1].values()])))
def case(request):
    return request.param


@pytest.fixture
def margin(case):
    return make_margin(*case)


@pytest.fixture
def law(case):
    return getattr(stats, case[0])(**case[1])


def test_no_common_law_escapes():
    assert {name for name, _ in CASES} > COMMON_LAWS.keys()


@pytest.mark.parametrize("size", [1, 3000], ids=["direct", "tabulated"])
def test_density_cdf_and_quantiles(margin, law, size, rng):
    levels = np.r_[LEVELS, rng.random(size)]
    y = law.ppf(levels)
    assert_allclose(margin.logpdf(y), law.logpdf(y), rtol=1e-11, atol=1e-11)
    assert_allclose(margin.pdf_vec(y), law.pdf(y), rtol=1e-10)
    assert_allclose(margin.cdf_vec(y), law.cdf(y), rtol=1e-10)
    assert_allclose(margin.ppf(levels), y, rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("beta", {"a": 0.7, "b": 5.0}),
        ("triang", {"c": 0.3}),
        ("weibull_max", {"c": 2.0}),
        ("genpareto", {"c": -0.3}),
        ("chi", {"df": 3.0}),
        ("betaprime", {"a": 0.02, "b": 3.0, "scale": 1e16}),
        ("nct", {"df": 5.0, "nc": 1.0}),
    ],
)
def test_a_long_array_gets_scipys_cdf_from_a_table(name, params):
    y = np.r_[np.linspace(-4, 4, 12_001), np.nan]
    expected = getattr(stats, name).cdf(y, **params)
    assert_allclose(make_margin(name, params).cdf(y), expected, rtol=1e-9, atol=1e-15)


def test_numbers_give_numbers(margin, law):
    y = float(law.ppf(0.3))
    found = margin.pdf(y), margin.logpdf(y), margin.cdf(y), margin.ppf(0.3)
    assert all(isinstance(value, float) for value in found)
    assert found == pytest.approx((law.pdf(y), law.logpdf(y), 0.3, y))


def test_there_is_no_density_outside_the_support(margin, law):
    y = np.array([-100, -2.5, -1e-9, 1.001])
    assert_array_equal(margin.logpdf(y) == -np.inf, law.logpdf(y) == -np.inf)


@pytest.mark.parametrize(
    ("name", "shape", "density"),
    [("expon", {}, 0.5), ("lognorm", {"s": 1}, 0)]
    + [
        (name, {key: value}, density)
        for name, key in (("gamma", "a"), ("weibull_min", "c"), ("fisk", "c"))
        for value, density in ((0.5, np.inf), (1, 0.5), (2, 0))
    ],
)
def test_the_density_at_zero_is_its_limit(name, shape, density):
    assert make_margin(name, {**shape, "scale": 2}).pdf(0) == pytest.approx(density)


@numerical_work()
def test_both_far_tails_keep_their_digits(case, margin, law):
    tails = np.array([1e-9, 1e-14, 1e-25, 1e-40])
    low, high = law.support()
    if low in (0, -np.inf):  # elsewhere a bound leaves y itself too few digits
        y = law.ppf(tails)
        assert_allclose(margin.uniform(y).p, tails, rtol=1e-9)
        assert_allclose(margin.quantile(Unit(tails, 1 - tails)), y, rtol=1e-9)
        assert_allclose(margin.logpdf(y), law.logpdf(y), rtol=1e-10)
    if high == np.inf:
        # SciPy's log-logistic law loses its upper tail, which is the lower one of the reciprocal.
        y = law.median() ** 2 / law.ppf(tails) if case[0] == "fisk" else law.isf(tails)
        if case[0] == "betaprime":  # and so does this one
            y = case[1]["scale"] / stats.betaprime(case[1]["b"], case[1]["a"]).ppf(tails)
        assert_allclose(margin.uniform(y).q, tails, rtol=1e-9)
        assert_allclose(margin.quantile(Unit(1 - tails, tails)), y, rtol=1e-9)
        assert_allclose(margin.logpdf(y), law.logpdf(y), rtol=1e-10)


def test_centre_and_spread(margin, law):
    mean, sd = law.mean(), law.std()
    assert margin.centre == pytest.approx(mean if np.isfinite(mean) else law.median())
    quartiles = np.ptp(law.ppf([0.25, 0.75]))
    assert margin.spread == pytest.approx(sd if np.isfinite(sd) else quartiles / 1.349)


def test_draws_follow_the_law(margin, law, rng):
    assert stats.kstest(margin.rvs(5000, rng), law.cdf).pvalue > 1e-3


@numerical_work()
def test_a_weighted_fit_reaches_the_maximum(case, margin, law, rng):
    name, params = case
    y, weights = law.rvs(400, random_state=rng), rng.random(400) ** 2

    def loss(values):
        return -weights @ getattr(stats, name).logpdf(y, **dict(zip(params, values, strict=True)))

    options = {"xatol": 1e-4, "fatol": 1e-6, "maxfev": 3000}
    best = optimize.minimize(loss, list(params.values()), method="Nelder-Mead", options=options)
    start = make_margin(name, {k: v if k == "loc" else 1.4 * v for k, v in params.items()})
    assert loss(start.params.values()) > best.fun + 1
    # A row of no weight counts for nothing, even outside the support.
    fitted = start.fit(np.r_[y, -1e3], np.r_[weights, 0], 1e-9)
    assert fitted.params.keys() == params.keys()
    assert loss(fitted.params.values()) == pytest.approx(best.fun, abs=1e-3)


@numerical_work()
def test_a_guess_covers_the_data_in_any_units(case, law, rng):
    y, weights, family = law.rvs(300, random_state=rng), rng.random(300), margin_family(case[0])
    anchor = case[0] != "beta"  # data within (0, 1) are taken for proportions, which have no units
    log_f = family.guess(y, weights, 1e-9, anchor).logpdf(y)
    assert np.isfinite(log_f).all()
    small = family.guess(y * 2.0**-20, weights, 1e-9 * 2.0**-20, anchor).logpdf(y * 2.0**-20)
    assert_allclose(small - 20 * np.log(2), log_f, atol=1e-6)


@numerical_work()
def test_no_scale_is_fitted_below_the_floor():
    for name in ("norm", "logistic", "gumbel_r"):
        fitted = make_margin(name, {"loc": 2.5, "scale": 1}).fit(np.full(9, 2.0), np.ones(9), 0.01)
        assert fitted.params["scale"] == pytest.approx(0.01)


@numerical_work()
def test_slopes_against_differences(margin, law, rng):
    y = law.ppf([0.01, 0.2, 0.6, 0.99])
    x = margin.free + rng.uniform(-0.01, 0.01, len(margin.free))
    moved, moves = margin.with_free(x), 1e-6 * np.eye(len(x))

    def differences(of):
        return [(of(margin.with_free(x + h)) - of(margin.with_free(x - h))) / 2e-6 for h in moves]

    expected = differences(lambda m: m.logpdf(y))
    assert_allclose(moved.density_slopes(y, margin), expected, rtol=1e-5, atol=1e-5)
    slopes = moved.score_slopes(y, moved.logpdf(y), moved.uniform(y), margin)
    assert_allclose(slopes, differences(lambda m: stats.norm.ppf(m.cdf(y))), rtol=1e-5, atol=1e-5)


def _evaluate(margin, io):
    u = margin.uniform(io[0])
    io[3] = margin.quantile(Unit(io[1], io[2]))
    io[0], io[1], io[2] = margin.log_density(io[0]), u.p, u.q


@numerical_work()
def test_the_compiled_path_equals_the_array_path(margin, law, compiled):
    levels = LEVELS[LEVELS != 0.5]  # a median of 0 has no relative error
    p, q = np.r_[1e-30, levels, 1], np.r_[1, 1 - levels, 1e-30]
    y = np.r_[law.ppf(levels), 0.0, -3.0]
    u = margin.uniform(y)
    *found, quantiles = compiled(margin, _evaluate, [y, p, q, y])
    assert_allclose(found, [margin.log_density(y), u.p, u.q], rtol=1e-11, atol=1e-300)
    assert_allclose(quantiles, margin.quantile(Unit(p, q)), rtol=1e-11)


def test_a_margin_survives_pickling(margin, law):
    y = law.ppf(0.4)
    assert pickle.loads(pickle.dumps(margin)).pdf(y) == margin.pdf(y)


def test_parameters_outside_the_domain_are_refused(case):
    name, params = case
    signed = {"loc", "a"} if name == "johnsonsu" else {"loc"}
    for key in {"scale", *params} - signed:
        with pytest.raises(InputError, match=name):
            make_margin(name, {**params, key: -1.0})


class TestMultivariateNormal:
    MEAN = np.array([1.0, -2.0, 0.5])
    COV = np.array([[2.0, 0.6, -0.4], [0.6, 1.0, 0.3], [-0.4, 0.3, 1.5]])

    @pytest.fixture
    def margin(self):
        return make_margin("multivariate_normal", {"mean": self.MEAN, "cov": self.COV})

    @pytest.mark.parametrize("units", [[1, 1, 1], [1e-8, 1, 1e8]])
    def test_density_in_any_units(self, units, rng):
        y, units = rng.normal(size=(20, 3)), np.array(units)
        params = {"mean": self.MEAN * units, "cov": self.COV * np.outer(units, units)}
        margin = make_margin("multivariate_normal", params)
        expected = stats.multivariate_normal(self.MEAN, self.COV).logpdf(y)
        assert_allclose(margin.logpdf(y * units), expected, rtol=1e-12)
        assert margin.logpdf(y[0] * units) == pytest.approx(expected[0])

    @pytest.mark.parametrize("d", [16, 17, 40])
    def test_density_of_many_channels_with_missing_cells(self, d, rng):
        root, y, units = rng.normal(size=(d, 2 * d)), rng.normal(size=(6, d)), np.logspace(-6, 6, d)
        y[3:, :2] = y[5, 7] = np.nan
        cov = root @ root.T
        params = {"mean": units, "cov": cov * np.outer(units, units)}
        found = make_margin("multivariate_normal", params).logpdf(y * units)
        for value, row, seen in zip(found, y, ~np.isnan(y), strict=True):
            expected = stats.multivariate_normal(cov=cov[seen][:, seen]).logpdf(row[seen] - 1)
            assert value == pytest.approx(expected - np.log(units[seen]).sum(), rel=1e-10)

    @pytest.mark.parametrize("units", [[1, 1, 1], [1e-8, 1, 1e8]])
    def test_a_singular_law_has_a_density_on_its_plane(self, units, rng):
        sides = np.array([[1.0, 0.5], [-0.3, 2.0], [0.7, 0.4]]) * np.array(units)[:, None]
        margin = make_margin("multivariate_normal", {"mean": np.zeros(3), "cov": sides @ sides.T})
        z, area = rng.normal(size=(5, 2)), np.linalg.norm(np.cross(*sides.T))
        assert_allclose(margin.logpdf(z @ sides.T), stats.norm.logpdf(z).sum(axis=1) - np.log(area))
        assert margin.logpdf(sides[:, 0] * [2, 1, 1]) == -np.inf

    def test_it_has_no_cdf(self, margin):
        for method in (margin.cdf, margin.ppf):
            with pytest.raises(NotImplementedError):
                method(0.5)

    def test_a_fit_gives_the_weighted_moments(self, margin, rng):
        y, weights = rng.normal(size=(50, 3)), rng.random(50)
        fitted = margin.fit(y, weights, np.full(3, 1e-9))
        assert_allclose(fitted.centre, np.average(y, axis=0, weights=weights), atol=1e-12)
        assert_allclose(fitted.params["cov"], np.cov(y.T, aweights=weights, ddof=0), atol=1e-10)

    def test_fits_with_missing_cells_converge_to_the_regression_estimate(self, margin, rng):
        y = margin.rvs(200, rng)
        y[y[:, 0] > 1.5, 2] = np.nan
        for _ in range(150):
            margin = margin.fit(y, np.ones(200), np.full(3, 1e-9))
        design, seen = np.c_[np.ones(200), y[:, :2]], ~np.isnan(y[:, 2])
        filled = design @ np.linalg.lstsq(design[seen], y[seen, 2])[0]
        assert_allclose(margin.centre, [*y[:, :2].mean(axis=0), filled.mean()], atol=1e-6)
