"""The gradient from the posteriors, against differences of the likelihood."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from latentia._numerics.parallel import numerical_work
from latentia.copulas import FAMILIES
from latentia.pmc import PMCModel
from latentia.pmc.estimation.gradient import Likelihood
from latentia.pmc.observations import Observations
from tests.oracles.chains import log_likelihood
from tests.oracles.models import GAP_KINDS, KINDS, STICKY, example, noise, norm, tables


@numerical_work()
def check(raw, y, fit_margins=True):
    model = PMCModel.from_dict(raw)
    likelihood = Likelihood(model, Observations.of(y, model.d), fit_margins)
    # Away from the origin of the coordinates, where a wrong chain rule would still be right.
    x = likelihood.start
    x = x + np.random.default_rng(0).uniform(-0.02, 0.02, len(x))
    value, slope = likelihood(x)
    assert value == pytest.approx(log_likelihood(likelihood.model_at(x).raw, y), rel=1e-10)
    moves = 1e-5 * np.eye(len(x))
    differences = [(likelihood(x + move)[0] - likelihood(x - move)[0]) / 2e-5 for move in moves]
    assert_allclose(slope().gradient, differences, rtol=2e-5, atol=1e-4)
    if not np.isnan(likelihood.data.y).any():
        sums = likelihood.row_scores().sum(axis=1)
        gradient = likelihood(likelihood.start)[1]().gradient
        assert_allclose(sums, gradient[len(x) - len(sums) :], atol=1e-8)
    return len(x)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("k", [1, 2, 3])
def test_every_kind_of_chain_on_several_sequences(kind, k):
    raw = example(kind, k)
    size = check(raw, [noise(kind, n, seed=n) for n in (30, 1, 12)])
    assert size == PMCModel.from_dict(raw).n_params


@pytest.mark.parametrize("name", FAMILIES)
def test_every_copula_family(name):
    params = dict(FAMILIES[name].near(0.5 * max(FAMILIES[name].tau_range, key=abs)).params)
    copula = (name, params.pop("tau_k"), params)
    check(tables("HMC-DN", STICKY, [norm(0, 1.2), norm(1, 1.5)], [copula] * 4), noise("PMC", 30))


@pytest.mark.parametrize("kind", ["HMC-IN", "HMC-DN", "PMC-pair"])
def test_fixed_margins_and_forbidden_transitions(kind):
    raw = example(kind, 3, matrix=[[3, 1, 0], [1, 1, 2], [0, 2, 4]])
    check(raw, noise(kind, 40), fit_margins=False)


@pytest.mark.parametrize("kind", GAP_KINDS)
def test_gaps_and_their_evidence(kind):
    y = noise(kind, 40)
    y[[0, 7, 8, 39]] = np.nan
    y.flat[4::9] = np.nan
    check(example(kind, missingness={"mechanism": "state", "rates": [0.1, 0.4]}), y)


@pytest.mark.parametrize("kind", ["HMC-IN", "HMC-DN", "PMC-pair"])
def test_values_outside_the_support_of_one_margin(kind):
    raw = example(kind)
    raw["margins"][0].update(dist="gamma", params={"a": 2.0, "scale": 0.7})
    check(raw, noise(kind, 40))


@pytest.mark.parametrize("variant", ["HMC-IN", "HMC-DN"])
def test_a_series_of_several_blocks(variant):
    copulas = [("Gauss", 0.2)] * 4 if variant == "HMC-DN" else ()
    check(tables(variant, STICKY, [norm(0), norm(1, 2)], copulas), noise(variant, 10_500))
