"""Standard errors against closed forms, refits and the spread of seeded estimates."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

from latentia import copulas
from latentia._numerics import hac
from latentia.copulas import CopulaBB1, CopulaClayton, CopulaGaussian, CopulaStudent
from latentia.copulas.influence import free_influence
from latentia.copulas.observations import Observations
from latentia.exceptions import InputError


def test_gaussian_closed_forms():
    truth, n = CopulaGaussian(0.5), 40_000
    uv, rho = truth.sample(n, 0), truth.theta
    on_ranks = CopulaGaussian.fit(uv, "mle").standard_errors()
    known = truth.standard_errors(uv, ranks=False)
    by_tau = copulas.standard_errors(truth, uv, method="tau")
    root_n = math.sqrt(n)
    assert on_ranks.se["theta"] * root_n == pytest.approx(1 - rho**2, rel=0.03)
    assert known.se["theta"] * root_n == pytest.approx((1 - rho**2) / math.hypot(1, rho), rel=0.03)
    variance = 4 * (1 / 9 - (2 / math.pi * math.asin(rho / 2)) ** 2)
    assert by_tau.se["tau_k"] * root_n == pytest.approx(math.sqrt(variance), rel=0.03)


@pytest.mark.parametrize("method", ["tau", "mle"])
def test_every_influence_predicts_a_refit(member, method, rng):
    """Reweighting the rows, and ranking them again, moves an estimate by the mean influence."""
    family, data = type(member), member.sample(3000, 2)
    fit = family.fit(data, method)
    errors = fit.standard_errors()
    assert errors.names[: len(member.params)] == tuple(member.params)
    assert (errors.boundary, errors.identified) == ((), True)
    if not family.n_params:
        return
    terms = free_influence(fit.copula, Observations.of(data, None, False), method)
    terms -= terms.mean(axis=0)
    for tilt in rng.choice([-0.1, 0.1], (4, 3000)):
        up, down = (family.fit(data, method, weights=1 + t).copula.free for t in (tilt, -tilt))
        spread = 0.1 * terms.std(axis=0) / math.sqrt(3000)
        assert_allclose((up - down) / 2 / spread, tilt @ terms / 3000 / spread, atol=0.25)


@pytest.mark.parametrize("method", ["tau", "mle"])
def test_coverage_with_extras(method):
    truth = CopulaBB1(0.5, delta=1.4)
    runs = [CopulaBB1.fit(truth.sample(600, seed), method).standard_errors() for seed in range(200)]
    for name in ("tau_k", "delta", "theta"):
        ends = np.array([run.ci(0.9, name) for run in runs]) - getattr(truth, name)
        assert 0.84 <= np.mean(ends.prod(axis=1) < 0) <= 0.96


@pytest.mark.parametrize("method", ["tau", "mle"])
def test_serial_rows(method, persistent):
    fits = [CopulaClayton.fit(persistent(CopulaClayton(0.4), 2000, k), method) for k in range(100)]
    spread = np.std([fit.tau_k for fit in fits])
    for bandwidth, share in ((0, 0.5), ("auto", 1)):
        errors = [fit.standard_errors(bandwidth=bandwidth).se["tau_k"] for fit in fits]
        assert np.mean(errors) / spread == pytest.approx(share, rel=0.2)


def test_hac_against_its_definition(rng):
    z = np.cumsum(rng.normal(size=(60, 2)), axis=0)
    gaps = np.abs(np.subtract.outer(range(60), range(60)))
    for lags in (0, 1, 7, 59):
        assert_allclose(hac.long_run(z, lags), z.T @ np.maximum(1 - gaps / (lags + 1), 0) @ z)
    x = z[:, 0]
    level, slope = x @ (gaps <= 3) @ x, x @ (gaps * (gaps <= 3)) @ x
    assert hac.newey_west_lags(x) == int(1.1447 * (slope / level) ** (2 / 3) * 60 ** (1 / 3))
    assert hac.newey_west_lags(0 * x) == 0


def test_lags_count_rows_of_zero_weight(persistent):
    data = persistent(CopulaClayton(0.4), 200, 0).repeat(2, axis=0)
    fit = CopulaClayton.fit(data, weights=np.arange(400) % 2)
    assert fit.standard_errors(bandwidth=1).se == pytest.approx(fit.standard_errors().se)


def test_boundaries_are_named(ranked):
    errors = CopulaClayton.fit(ranked(CopulaGaussian(-0.3), 200), "mle").standard_errors()
    assert errors.boundary == ("tau_k is at the end of its range, 0",)
    assert np.isnan([*errors.se.values(), *errors.ci()]).all()
    errors = CopulaStudent.fit(ranked(copulas.CopulaFGM(0.2), 2000)).standard_errors()
    assert errors.names == ("tau_k", "df", "rho")
    assert errors.boundary == ("df is at its upper limit, 100",)
    errors = CopulaClayton.fit(ranked(CopulaGaussian(-0.3), 200), "tau").standard_errors()
    assert errors.se["tau_k"] > 0
    assert np.isnan(errors.ci()).all()


def test_a_point_that_is_no_peak_has_no_errors(ranked):
    errors = CopulaGaussian(0.0).standard_errors(0.5 + 0.1 * (ranked(CopulaClayton(0.1), 50) - 0.5))
    assert not errors.identified
    assert math.isnan(errors.se["tau_k"])


def test_diagnostics_against_differences_in_the_constructor(ranked):
    uv = ranked(CopulaBB1(0.5, delta=1.4), 500)
    report = CopulaBB1.fit(uv, "tau").diagnostics
    steps = 1e-4 * np.eye(2)

    def log_lik(x):
        return CopulaBB1(x[0], delta=x[1]).logpdf_array(uv).sum()

    def slope(function):
        return lambda x: np.array([function(x + h) - function(x - h) for h in steps]) / 2e-4

    assert_allclose(report.gradient, slope(log_lik)(report.estimate), atol=1e-3)
    assert_allclose(report.hessian, slope(slope(log_lik))(report.estimate), rtol=1e-4)
    best = CopulaBB1.fit(uv, "mle")
    gain = best.log_likelihood - log_lik(report.estimate)
    assert report.newton_decrement == pytest.approx(gain, rel=0.1)
    assert best.diagnostics.newton_decrement < 1e-6


def test_every_fit_is_a_peak(member):
    report = type(member).fit(member.sample(1500, 2), "mle").diagnostics
    assert report.negative_definite
    assert "(a peak)" in report.summary()


def test_refusals(ranked):
    uv = ranked(CopulaClayton(0.3), 50)
    fit = CopulaClayton.fit(uv)
    for call, message in [
        (lambda: copulas.standard_errors(CopulaClayton, uv), "parameters set"),
        (lambda: fit.standard_errors(bandwidth=-1), "bandwidth"),
        (lambda: fit.standard_errors().ci(95), "level"),
        (lambda: fit.standard_errors().ci(name="df"), "'tau_k', 'theta'"),
    ]:
        with pytest.raises(InputError, match=message):
            call()
