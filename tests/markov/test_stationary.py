import numpy as np
import pytest
from numpy.testing import assert_allclose

from latentia.markov import stationary_law, stationary_slopes
from tests.oracles.chains import stationary


@pytest.mark.parametrize("k", [1, 2, 5, 30])
def test_the_law_solves_the_balance_equations(k, rng):
    transition = rng.dirichlet(np.full(k, 0.5), k)
    assert_allclose(stationary_law(transition), stationary(transition), rtol=1e-11)


@pytest.mark.parametrize(
    ("transition", "law"),
    [
        pytest.param(np.roll(np.eye(3), 1, axis=1), [1 / 3] * 3, id="cycle"),
        pytest.param(np.eye(2), [0.5, 0.5], id="no moves"),
        pytest.param([[1, 0], [0.3, 0.7]], [1, 0], id="absorbing"),
        pytest.param([[1, 0, 0], [0.1, 0.6, 0.3], [0, 0, 1]], [5 / 12, 0, 7 / 12], id="two ends"),
        pytest.param([[1, 1e-20], [3e-20, 1]], [0.75, 0.25], id="rare moves"),
        pytest.param([[1, 1e-40], [0.5, 0.5]], [1, 2e-40], id="rare state"),
    ],
)
def test_awkward_chains(transition, law):
    assert_allclose(stationary_law(np.array(transition, float)), law, rtol=1e-12)


def test_slopes_against_differences(rng):
    transition, weights = rng.dirichlet(np.ones(4), 4), rng.uniform(0, 3, 4)
    move = rng.normal(size=(4, 4))
    move -= move.mean(axis=1, keepdims=True)
    up, down = (weights @ np.log(stationary(transition + h * move)) for h in (1e-6, -1e-6))
    slopes = stationary_slopes(transition, stationary(transition), weights)
    assert np.sum(slopes * move / transition) == pytest.approx((up - down) / 2e-6, rel=1e-7)
