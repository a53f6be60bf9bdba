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
    assert_allclose(ranks.concordance(u, v, w)[0], (s * t) @ w, atol=1e-11)
    tau = w @ (s * t) @ w / np.sqrt((w @ s**2 @ w) * (w @ t**2 @ w))
    assert ranks.kendall_tau(u, v, w) == pytest.approx(tau, abs=1e-13)
    assert ranks.kendall_tau(u, v, 1e-200 * w) == pytest.approx(tau, abs=1e-13)
    assert ranks.kendall_tau(u, v, np.ones(150)) == pytest.approx(stats.kendalltau(u, v)[0])
    assert np.isnan(ranks.kendall_tau(u, 0 * v, w))


def test_whole_weights_rank_as_repeated_rows(points, rng):
    u, counts = points[0], rng.integers(1, 4, 150)
    assert_allclose(ranks.mid_ranks(u), stats.rankdata(u))
    assert_allclose(ranks.mid_ranks(u, counts).repeat(counts), stats.rankdata(u.repeat(counts)))


def test_no_points():
    assert ranks.dominated_weight(*np.empty((3, 0))).shape == (0,)
