"""Rank tools against sums over all pairs."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from latentia._numerics import ranks


@pytest.fixture(params=[1, 9], ids=["ties", "distinct"])
def points(request, rng):
    u, v = rng.normal(size=(2, 150))
    return u.round(request.param), (u + v).round(request.param), rng.exponential(size=150)


def test_distribution_functions(points):
    u, v, w = points
    left, below = u <= u[:, None], v <= v[:, None]
    assert_allclose(ranks.cumulative_weight(u, w), left @ w)
    assert_allclose(ranks.dominated_weight(u, v, w), (left & below) @ w)


def test_concordance(points):
    u, v, w = points
    s, t = np.sign(u - u[:, None]), np.sign(v - v[:, None])
    pair = ranks.Ranking(u), ranks.Ranking(v)
    assert_allclose(ranks.concordance(*pair, w)[0], (s * t) @ w, atol=1e-11)
    tau = w @ (s * t) @ w / np.sqrt((w @ s**2 @ w) * (w @ t**2 @ w))
    assert ranks.kendall_tau(*pair, w) == pytest.approx(tau, abs=1e-13)
    assert ranks.kendall_tau(*pair, 1e-200 * w) == pytest.approx(tau, abs=1e-13)
    assert ranks.kendall_tau(*pair) == pytest.approx(stats.kendalltau(u, v)[0])
    assert np.isnan(ranks.kendall_tau(pair[0], ranks.Ranking(0 * v), w))


def test_one_heavy_row_does_not_drown_the_light_ones(points):
    u, v, w = points
    w = np.append(1, 1e-30 * w[1:])
    s, t = np.sign(u - u[0]), np.sign(v - v[0])
    tau = w @ (s * t) / np.sqrt((w @ s**2) * (w @ t**2))
    assert ranks.kendall_tau(ranks.Ranking(u), ranks.Ranking(v), w) == pytest.approx(tau)


@pytest.mark.parametrize("n", [1, 15, 16, 17, 255, 256, 257, 4096])
def test_counts_where_the_tree_gains_a_level(n, rng):
    u, v = rng.normal(size=(2, n))
    expected = ((u <= u[:, None]) & (v <= v[:, None])).sum(axis=1)
    assert (ranks.dominated_weight(u, v) == expected).all()


def test_whole_weights_rank_as_repeated_rows(points, rng):
    u, counts = points[0], rng.integers(1, 4, 150)
    assert_allclose(ranks.mid_ranks(u), stats.rankdata(u))
    assert_allclose(ranks.mid_ranks(u, counts).repeat(counts), stats.rankdata(u.repeat(counts)))


def test_no_points():
    assert ranks.dominated_weight(*np.empty((3, 0))).shape == (0,)


def test_values_that_differ_in_their_last_bits_or_only_in_sign(rng):
    crowd = 1 + rng.integers(300, size=500) * 2.0**-52
    x = rng.permutation([*crowd, *-crowd, 0.0, -0.0, 5e-324, -5e-324, np.inf, -np.inf, 2.0])
    assert (ranks.mid_ranks(x) == stats.rankdata(x)).all()
