import math
from functools import partial

import numpy as np
import pytest
from scipy import signal, stats

from latentia import diagnostics as d
from latentia._diagnostics.multipliers import keyed_normals
from latentia._diagnostics.symmetry import _on_ranks, _ranked_again
from latentia.copulas import CopulaClayton, CopulaGaussian, CopulaTawn1
from latentia.exceptions import InputError
from tests.oracles.diagnostics import ecdf, symmetry

GAUSSIAN_FIT = partial(d.rosenblatt_gof_test, family_cls="Gauss")
TESTS = [d.radial_symmetry_test, d.exchangeability_test, GAUSSIAN_FIT]
IDS = ["radial", "exchangeable", "Rosenblatt"]


def ranked(xy):
    return stats.rankdata(xy, axis=0) / (len(xy) + 1)


def autoregression(seed, n=400, coefficients=(0.7,)):
    shocks = np.random.default_rng([seed, 1]).normal(size=n + 50)
    y = signal.lfilter([1], [1, *-np.array(coefficients)], shocks)[50:]
    return y[:-1], y[1:]


@pytest.mark.parametrize("digits", [1, 9])
def test_statistics_follow_their_definitions(digits):
    uv = CopulaClayton(0.4).sample(90, 0).round(digits)
    assert d.radial_symmetry_statistic(*uv.T) == pytest.approx(symmetry(uv, True), abs=1e-12)
    assert d.exchangeability_statistic(*uv.T) == pytest.approx(symmetry(uv, False), abs=1e-12)
    expected = ((ecdf(uv, uv) - uv.prod(axis=1)) ** 2).sum()
    assert d.rosenblatt_statistic(*uv.T) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("radial", [True, False])
@pytest.mark.parametrize("n", [4, 63, 64, 65, 1100])
def test_a_replicate_is_the_statistic_of_the_mirrored_points_ranked_again(n, radial, rng):
    points = np.array([np.arange(n), rng.permutation(n)])
    mirrored, coins = rng.random(n) < 0.5, rng.random((2, n)) < 0.5
    images = n - 1 - points if radial else points[::-1]
    moved = np.where(mirrored, images, points)
    moved = moved + (mirrored != np.take_along_axis(coins, moved, axis=1)) / 2
    owners = np.argsort([points, images]).swapaxes(0, 1).copy()
    heights = np.array([points[1, owners[0, 0]], images[1, owners[0, 1]]])
    partners = _ranked_again(owners, heights, np.packbits(mirrored), np.packbits(coins, axis=1))
    assert _on_ranks(partners, radial) == pytest.approx(symmetry(ranked(moved.T), radial))


def test_the_tests_rank_their_data():
    xy = stats.norm(5, 3).ppf(CopulaClayton(0.4).sample(90, 0))
    uv, tau = ranked(xy), stats.kendalltau(*xy.T)[0]
    for test, radial in zip(TESTS, (True, False), strict=False):
        result = test(*xy.T, B=1)
        assert (result.statistic, result.tau_hat) == pytest.approx((symmetry(uv, radial), tau))
    rho, (x, y) = math.sin(math.pi * tau / 2), stats.norm.ppf(uv.T)
    levels = stats.norm.cdf((y - rho * x) / math.sqrt(1 - rho**2))
    np.testing.assert_allclose(d.rosenblatt_transform(*uv.T, CopulaGaussian(tau))[1], levels)
    expected = d.rosenblatt_statistic(uv[:, 0], levels)
    assert GAUSSIAN_FIT(*xy.T, B=1).statistic == pytest.approx(expected)


@pytest.mark.parametrize("test", TESTS, ids=IDS)
@pytest.mark.parametrize("bootstrap", ["auto", "parametric", "multiplier", "dependent-multiplier"])
def test_p_values_are_uniform_under_the_null_and_small_away_from_it(test, bootstrap):
    def draw(seed):
        if bootstrap in ("parametric", "multiplier"):
            return CopulaGaussian(0.5).sample(200, [seed, 1]).T
        return autoregression(seed)

    levels = [test(*draw(seed), bootstrap=bootstrap, B=19, seed=seed).p_value for seed in range(80)]
    assert np.mean(levels) == pytest.approx(0.525, abs=0.1)
    assert np.mean(np.less_equal(levels, 0.1)) < 0.2
    lopsided = CopulaTawn1(0.4, psi=0.5).sample(1000, 0).T
    assert test(*lopsided, bootstrap=bootstrap, B=39, multiplier="rademacher").reject


@pytest.mark.parametrize("test", TESTS, ids=IDS)
def test_rounding_is_not_taken_for_misfit(test):
    samples = (np.ceil(8 * CopulaGaussian(0.4).sample(300, [seed, 1]).T) for seed in range(30))
    assert np.mean([test(*xy, B=19, seed=n).p_value for n, xy in enumerate(samples)]) > 0.35


def test_the_default_follows_the_data():
    independent = CopulaGaussian(0.5).sample(400, 1).T
    cases = independent, autoregression(0), autoregression(0, 2000, (0.4, 0.45))
    chosen = [GAUSSIAN_FIT(*xy, B=1).bootstrap for xy in cases]
    assert chosen == ["parametric", "markov", "dependent-multiplier"]
    assert [d.radial_symmetry_test(*xy, B=1).block_length > 5 for xy in cases] == [0, 1, 1]
    assert d.radial_symmetry_test(*independent[:, np.argsort(independent[0])]).block_length == 1


def test_a_markov_series_is_known_across_gaps_and_backwards():
    x, y = autoregression(0)
    kept = np.arange(len(x)) % 20 > 1
    assert GAUSSIAN_FIT(x[kept], y[kept], B=1).bootstrap == "markov"
    assert GAUSSIAN_FIT(y, x, B=1).bootstrap == "markov"
    mostly_zero = CopulaGaussian(0.3).sample(400, 1).T > 0.9
    assert GAUSSIAN_FIT(*mostly_zero * 1.0, B=1).bootstrap != "markov"


def test_workers_change_nothing_and_short_blocks_are_independent_multipliers():
    xy = autoregression(3, 100)
    for bootstrap in ("auto", "dependent-multiplier"):
        run = partial(GAUSSIAN_FIT, *xy, B=40, bootstrap=bootstrap, block_kernel="parzen")
        assert run(n_jobs=2) == run()
    plain = d.exchangeability_test(*xy, bootstrap="multiplier")
    short = d.exchangeability_test(*xy, bootstrap="dependent-multiplier", block_length=1)
    assert plain.p_value == short.p_value


@pytest.mark.parametrize("test", TESTS, ids=IDS)
def test_too_few_pairs_have_no_verdict(test):
    result = test([1, 2, 3], [3, 1, 2])
    assert np.isnan([result.statistic, result.p_value]).all()
    assert (result.reject, result.n_valid) == (False, 0)
    assert 0 < test([1, 2, 3, 4], [3, 1, 2, 4], B=9).p_value <= 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weights": np.ones(9)}, "no weights"),
        ({"x": np.ones(9)}, "constant"),
        ({"x": [np.nan] * 9}, "x: row 0"),
        ({"y": np.arange(5)}, r"shape \(9,\)"),
        ({"bootstrap": "wild"}, "bootstrap"),
        ({"bootstrap": "markov"}, "markov"),
        ({"block_length": 0}, "block_length"),
        ({"block_length": 5}, "1 to 4"),
        ({"B": 0}, "B must"),
    ],
)
def test_refusals(options, message):
    for test in TESTS:
        with pytest.raises(InputError, match=message):
            test(**{"x": np.arange(9), "y": np.arange(9) % 4} | options)


@pytest.mark.parametrize("kernel", d.MULTIPLIER_KERNELS)
@pytest.mark.parametrize("law", d.MULTIPLIER_LAWS)
def test_multipliers_have_their_stated_correlations(kernel, law):
    z = d.draw_multipliers(10, 20_000, np.random.default_rng(0), law, block_length=4, kernel=kernel)
    stated = d.multiplier_autocorrelation(4, kernel)
    np.testing.assert_allclose(z @ z[0] / 20_000, np.pad(stated, (0, 10 - len(stated))), atol=0.03)


def test_keyed_normals_are_normal_and_independent():
    keys = np.random.default_rng(0).bit_generator.random_raw(16)
    z = keyed_normals(keys, 20_001)
    assert z.shape == (20_001, 16)
    np.testing.assert_array_equal(keyed_normals(keys[3:4], 20_001), z[:, 3:4])
    assert stats.kstest(z.ravel(), "norm").pvalue > 0.01
    assert np.mean(z**4) == pytest.approx(3, abs=0.07)
    # Each draw against other columns, the next row, and the draw that shares its word.
    trios = np.hstack([z[:10_000], z[1:10_001], z[10_001:]])
    assert np.abs(np.corrcoef(np.hstack([trios, trios**2]).T) - np.eye(96)).max() < 0.06


def test_multiplier_weights():
    np.testing.assert_allclose(d.multiplier_autocorrelation(4), [1, 0.75, 0.5, 0.25])
    np.testing.assert_allclose(d.multiplier_weights(2, "parzen") * 18**0.5, [1, 4, 1])


def test_independent_rows_seldom_get_a_block():
    lengths = [d.auto_block_length(*CopulaClayton(0.5).sample(300, s).T) for s in range(100)]
    assert lengths.count(1) > 85
    assert d.auto_block_length(*ranked(np.transpose(autoregression(0))).T, max_block=3) == 3


def test_a_gaussian_null_keeps_its_level_on_ties():
    z = np.random.default_rng(0).normal(size=(200, 3, 150))
    pairs = np.round(z[:, :1] + 0.4 * z[:, 1:])
    options = {"B": 19, "bootstrap": "parametric", "n_jobs": 1}
    found = [d.exchangeability_test(*xy, seed=n, **options).p_value for n, xy in enumerate(pairs)]
    assert np.mean(found) == pytest.approx(0.525, abs=0.06)
