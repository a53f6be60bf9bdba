"""The searches that chains use reach the maximum from wherever an earlier one ended."""

import numpy as np
import pytest
from scipy.optimize import minimize

from latentia import copulas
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
