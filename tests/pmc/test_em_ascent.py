"""On a plain chain ICE is EM, even where sequences rarely or never leave their first state."""

import numpy as np
import pytest

from latentia.pmc import PMCModel, ice, mle, simulate
from tests.oracles.models import plain


def persistent(k, gap=3.0):
    return PMCModel.from_dict(plain(gap * np.arange(k), np.ones(k), 0.9 * np.eye(k) + 0.1 / k))


@pytest.mark.parametrize(("k", "length", "count"), [(2, 200, 1), (2, 5, 5), (3, 10, 3), (4, 50, 2)])
def test_the_likelihood_never_falls(k, length, count):
    model = persistent(k)
    for seed in range(12):
        y = [simulate(model, length, 100 * seed + n)[1] for n in range(count)]
        for start in (model, mle(model, y, {"fit_margins": False, "tol": 1e-7})[0]):
            assert np.diff(ice(start, y, {"tol": 0, "max_iter": 12})[1].log_liks).min() > -1e-9


@pytest.mark.parametrize("estimator", [ice, mle])
def test_one_sequence_in_each_state(estimator):
    noise = 0.1 * np.sin(np.arange(10))
    y = [6 * state + noise for state in range(3)]
    trace = estimator(persistent(3, gap=6.0), y, {"fit_margins": False})[1]
    best = 3 * (np.log(1 / 3) - 0.5 * np.sum(noise**2 + np.log(2 * np.pi)))
    assert trace.converged
    assert np.diff(trace.log_liks).min() > -1e-9
    assert trace.log_liks[-1] == pytest.approx(best, abs=1e-3)
