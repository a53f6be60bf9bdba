"""The bootstrap loop, and what is built on it."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from latentia._numerics import bootstrap
from latentia.copulas import CopulaClayton, CopulaGH
from latentia.exceptions import InputError


def test_each_replicate_has_its_own_stream():
    few, many = (bootstrap.replicates(lambda rng: rng.random(2), B, 7) for B in (3, 50))
    assert_array_equal(few, many[:3])
    assert len(np.unique(many)) == 100


def test_workers_change_nothing(ranked):
    fit = CopulaGH.fit(ranked(CopulaGH(0.4), 60), "mle")
    alone, shared = (fit.gof_test(40, 1, n_jobs=n_jobs) for n_jobs in (None, 2))
    assert_array_equal(alone.bootstrap_stats, shared.bootstrap_stats)
    assert fit.bootstrap_ci(40, seed=1) == fit.bootstrap_ci(40, seed=1, n_jobs=2)


def test_p_values_count_ties_and_skip_failures():
    assert bootstrap.monte_carlo_p(0.1 + 0.2, np.array([0.1, 0.3, 0.5, np.nan])) == 3 / 4
    assert np.isnan(bootstrap.monte_carlo_p(1.0, np.array([np.nan])))


def test_every_family_is_tested(member, ranked):
    uv = ranked(member, 120)
    fit = type(member).fit(uv, "mle")
    empirical = (uv[:, None] >= uv).all(axis=2).mean(axis=1)
    result = fit.gof_test(B=4, seed=0)
    assert result.statistic == pytest.approx(((empirical - fit.copula.cdf_array(uv)) ** 2).sum())
    assert result.n_valid_bootstrap == 4


@pytest.mark.parametrize("levels", [10**9, 12], ids=["distinct", "ties"])
def test_gof_holds_its_level(levels):
    samples = (np.floor(levels * CopulaClayton(0.4).sample(100, seed)) for seed in range(200))
    p = [CopulaClayton.fit(data).gof_test(19, seed).p_value for seed, data in enumerate(samples)]
    assert 0.05 <= np.mean(np.array(p) <= 0.1) <= 0.15


def test_gof_rejects_the_wrong_tail(ranked):
    assert CopulaGH.fit(ranked(CopulaClayton(0.5), 300)).gof_test(99, 0).p_value == 0.01


def test_intervals_match_the_standard_errors(ranked, persistent):
    fit = CopulaGH.fit(ranked(CopulaGH(0.4), 800), "mle")
    assert fit.bootstrap_ci(400, seed=0) == pytest.approx(fit.standard_errors().ci(), abs=0.01)
    fit = CopulaGH.fit(persistent(CopulaGH(0.4), 1600, 0))
    expected = fit.standard_errors(bandwidth=19).ci()
    assert fit.bootstrap_ci(400, seed=0, block=20) == pytest.approx(expected, abs=0.01)


def test_lost_resamples_are_reported():
    fit = CopulaGH.fit([[0, 0], [0, 1], [1, 2], [1, 3]])
    with pytest.warns(UserWarning, match="resamples had a constant column"):
        fit.bootstrap_ci(100, seed=0)


def test_leave_one_out(ranked):
    uv = ranked(CopulaGH(0.4), 25)
    fits = (CopulaGH.fit(np.delete(uv, k, axis=0), "mle", pseudo_obs=True) for k in range(25))
    total = sum(np.log(fit.copula.pdf(point)) for fit, point in zip(fits, uv, strict=True))
    assert CopulaGH.fit(uv, "mle").cv_loglik(K=25) == pytest.approx(total)


@pytest.mark.parametrize(
    ("method", "options"),
    [
        ("gof_test", {"B": 0}),
        ("gof_test", {"seed": -1}),
        ("gof_test", {"n_jobs": 0}),
        ("bootstrap_ci", {"alpha": 5}),
        ("bootstrap_ci", {"block": 30}),
        ("cv_loglik", {"K": 1}),
    ],
)
def test_refusals(method, options, ranked):
    with pytest.raises(InputError, match=next(iter(options))):
        getattr(CopulaGH.fit(ranked(CopulaGH(0.4), 30)), method)(**options)
