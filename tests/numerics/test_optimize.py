import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import rosen, rosen_der

from latentia._numerics.optimize import QuasiNewton, Slope, newton
from latentia._numerics.parallel import parallel_map
from latentia.params import Axis

OPEN = np.array([[-np.inf] * 2, [np.inf] * 2])


def by_newton(function, gradient, start, box):
    best = newton(function, start, box, tolerance=1e-6)
    return best.x, best.value, best.converged


def by_bfgs(function, gradient, start, box):
    def objective(x):
        return function(x), lambda: Slope(gradient(x), lambda: np.eye(len(x)))

    ascent = QuasiNewton(objective, start, box, tolerance=1e-10)
    values = [ascent.value]
    while ascent.step():
        values.append(ascent.value)
    assert (np.diff(values) > 0).all()
    return ascent.x, ascent.value, ascent.converged


def test_a_step_that_overflows_is_not_tried():
    def objective(x):
        assert np.isfinite(x).all()
        return 0.0, lambda: Slope(np.array([1.0, -1.7e308]), lambda: 1e-3 * np.eye(2))

    with np.errstate(all="ignore"):
        assert not QuasiNewton(objective, np.zeros(2), OPEN, tolerance=1e-3).step()


@pytest.mark.parametrize("maximise", [by_newton, by_bfgs])
class TestMaximisers:
    def test_a_curved_valley(self, maximise):
        x, value, converged = maximise(
            lambda x: -rosen(x), lambda x: -rosen_der(x), np.array([-1.2, 1]), OPEN
        )
        assert converged
        assert_allclose([*x, value], [1, 1, 0], atol=1e-4)

    def test_a_maximum_on_the_edge_is_found_from_inside_the_box(self, maximise):
        def function(x):
            assert -2 <= x[0] <= 0.5
            return -rosen(x)

        box = np.array([[-2, -2], [0.5, 2]])
        x, _, converged = maximise(function, lambda x: -rosen_der(x), np.array([-3.0, 1]), box)
        assert converged
        assert_allclose(x, [0.5, 0.25], atol=1e-5)

    def test_it_steps_back_from_zero_likelihood(self, maximise):
        def function(x):
            return np.sum(np.log(x) - 20 * x) if (x > 0).all() else -np.inf

        x, _, converged = maximise(function, lambda x: 1 / x - 20, np.array([1.0, 0.3]), OPEN)
        assert converged
        assert_allclose(x, 0.05, atol=1e-5)

    def test_an_impossible_start_is_not_a_maximum(self, maximise):
        assert maximise(lambda x: -np.inf, None, np.zeros(2), OPEN)[1:] == (-np.inf, False)


@given(st.sampled_from(["linear", "log", "asinh", "atanh", "reciprocal"]), st.floats(-5, 5))
def test_an_axis_maps_there_and_back_within_its_interval(scale, value):
    axis = Axis(0.1, 0.9, scale)
    assert axis.from_free(axis.to_free(value)) == pytest.approx(np.clip(value, 0.1, 0.9))
    assert axis.to_free(0.1) <= axis.to_free(value) <= axis.to_free(0.9)


@pytest.mark.parametrize("n_jobs", [None, 1, 2])
def test_a_parallel_map_keeps_order_and_is_quiet_about_log_zero(n_jobs):
    assert parallel_map(np.log2, iter([8, 0, 1, 4]), n_jobs) == [3, -np.inf, 0, 2]
