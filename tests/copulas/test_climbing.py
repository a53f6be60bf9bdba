"""The searches that chains use reach the maximum from wherever an earlier one ended."""

import numpy as np
import pytest
from scipy.optimize import minimize

from latentia import copulas
from latentia.copulas.climbing import climb_interval
from latentia.copulas.criteria import choose
from latentia.copulas.likelihood import PairSample
from latentia.copulas.points import as_unit


def weighted(truth, seed):
    u, v = truth.sample(600, seed).T
    return PairSample(as_unit(u), as_unit(v), np.random.default_rng(seed).random(600))


def shortfall(fit, sample):
    """How much more Nelder and Mead's method finds, from a start of its own."""
    start, bounds = fit.near(0.3).free, fit.box().T
    with np.errstate(all="ignore"):
        best = minimize(
            lambda x: -sample.log_lik(fit.with_free(x)), start, bounds=bounds, method="Nelder-Mead"
        )
        return -best.fun - sample.log_lik(fit)


@pytest.mark.parametrize("criterion", ["mle", "cvm"])
@pytest.mark.parametrize(
    "name", ["BB8", "Tawn1", "Tawn2", "Tawn3", "tEV", "BB6", "BB7", "Galambos", "HuslerReiss"]
)
def test_a_fit_that_ended_at_independence_leaves_it(name, criterion):
    families = [copulas.FAMILIES[name], copulas.CopulaProduct]
    with np.errstate(all="ignore"):
        earlier = choose(families, weighted(copulas.CopulaGaussian(-0.3), 1), criterion, {}).fits
        assert earlier[name].tau_k < 1e-6
        for truth in (copulas.CopulaGaussian(0.7), copulas.CopulaJoe(0.1)):
            sample = weighted(truth, 5)
            fit = choose(families, sample, criterion, earlier).fits[name]
            assert shortfall(fit, sample) < 0.01


def test_bb8_follows_its_ridge_to_the_top():
    sample = weighted(copulas.CopulaGH(0.4), 4)
    assert shortfall(choose([copulas.CopulaBB8], sample, "mle", {}).best, sample) < 0.01


@pytest.mark.parametrize("start", [0.0, 0.3, 0.97, 1.0])
@pytest.mark.parametrize(
    ("function", "peak"),
    [
        (lambda x: -200 * (x - 0.4) ** 2, 0.4),
        (lambda x: 30 * x, 1.0),
        (lambda x: -30 * np.sqrt(x), 0.0),
        (lambda x: 999 * np.log(x + 1e-300) + np.log(1 - x + 1e-300), 0.999),
        (lambda x: 5 * np.log(x - 0.2) - 50 * x if x > 0.2 else -np.inf, 0.3),
    ],
)
def test_the_search_on_an_interval(function, peak, start):
    best = climb_interval(lambda x: function(x[0]), start)
    assert best.converged
    assert best.value == function(best.x[0]) > function(peak) - 2e-5


@pytest.mark.parametrize("level", [0.0, -np.inf])
def test_the_search_on_an_interval_ends_without_a_peak(level):
    best = climb_interval(lambda x: level, 0.5)
    assert (best.value, best.converged) == (level, level == 0)
