"""Simulated chains against their law. Each draw, put through its true CDF, must be uniform."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import stats

from latentia.exceptions import InputError
from latentia.pmc import PMCModel, simulate
from tests.oracles.chains import Chain
from tests.oracles.models import JOINT, KINDS, STICKY, example, mvn, norm, tables

LEVEL = 1e-4  # a few hundred tests are made


def assert_uniform(values):
    assert stats.kstest(values, "uniform").pvalue > LEVEL


def assert_unrelated(a, b):
    assert stats.spearmanr(a, b).pvalue > LEVEL


def check_steps(raw, n):
    chain, (x, y) = Chain(raw), simulate(PMCModel.from_dict(raw), n, seed=1)
    assert x.shape == (n,)
    assert y.shape == ((n, raw["model"]["d"]) if "d" in raw["model"] else (n,))
    moves = np.exp(chain.log_moves(y))[np.arange(n - 1), x[:-1]]
    for i, j in np.ndindex(chain.k, chain.k):
        # The move into j is as frequent as it should be, both where it is likely and where not.
        chance, taken = moves[x[:-1] == i, j], x[1:][x[:-1] == i] == j
        for part in (chance > np.median(chance), chance <= np.median(chance)):
            sd = np.sqrt(np.sum(chance[part] * (1 - chance[part])))
            assert abs(taken[part].sum() - chance[part].sum()) <= 4 * sd + 1e-9
        rows = np.flatnonzero((x[:-1] == i) & (x[1:] == j))
        if not len(rows):
            continue
        if y.ndim == 1:
            channels = [chain.link(i, j, y[rows], y[rows + 1])[1]]
        else:
            params = chain.margin(j, i)[1]
            root = np.linalg.cholesky(params["cov"])
            channels = stats.norm.cdf(np.linalg.solve(root, (y[rows + 1] - params["mean"]).T))
            assert_unrelated(*channels[:2])
        for levels in channels:
            assert_uniform(levels)
            assert_unrelated(levels, y[rows].reshape(len(rows), -1)[:, 0])


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("k", [1, 2])
def test_each_step_follows_its_law(kind, k):
    check_steps(example(kind, k), 30_000)


@pytest.mark.parametrize("kind", ["HMC-IN", "HMC-DN", "PMC-IN-pair-vector"])
def test_three_states_with_forbidden_moves(kind):
    check_steps(example(kind, 3, matrix=[[3, 1, 0], [1, 0, 2], [0, 2, 4]]), 30_000)


@pytest.mark.parametrize("variant", ["PMC-IN", "PMC"])
def test_pair_margins_of_any_scipy_law(variant):
    margins = [norm(-1), ("gumbel_r", {"loc": 0.5}), norm(1), ("uniform", {"scale": 3.0})]
    copulas = [("Gauss", 0.5), ("Clayton", 0.4)] * 2 if variant == "PMC" else ()
    check_steps(tables(variant, JOINT, margins, copulas), 2000)


@pytest.mark.parametrize("kind", ["HMC-IN", "HMC-DN", "PMC-pair"])
def test_the_first_row_is_stationary(kind, rng):
    raw = example(kind, matrix=[[6, 2], [2, 1]])
    model, chain = PMCModel.from_dict(raw), Chain(raw)
    x, y = np.array([simulate(model, 1, rng) for _ in range(600)])[..., 0].T
    assert stats.binomtest(int(x.sum()), len(x), chain.joint[1].sum()).pvalue > LEVEL
    for i in range(2):
        assert_uniform(chain.transition[i] @ [chain.tails(i, j, y[x == i])[0] for j in range(2)])


def test_a_cycle_turns_one_way():
    raw = tables("HMC-IN", np.roll(np.eye(3), 1, axis=1), [norm()] * 3)
    assert (np.diff(simulate(PMCModel.from_dict(raw), 100, 0)[0]) % 3 == 1).all()


@pytest.mark.parametrize("name", ["Gauss", "Clayton", "GH90"])
def test_near_perfect_dependence(name):
    tau = -0.99 if name == "GH90" else 0.99
    check_steps(tables("HMC-DN", STICKY, [norm(0), norm(2, 3)], [(name, tau)] * 4), 5000)


def test_a_singular_covariance_stays_on_its_line():
    model = PMCModel.from_dict(tables("HMC-IN", [[1]], [mvn([0, 1], [[1, 2], [2, 4]])]))
    y = simulate(model, 2000, 0)[1]
    assert np.abs(y[:, 1] - 1 - 2 * y[:, 0]).max() < 1e-6
    assert_uniform(stats.norm.cdf(y[:, 0]))


@pytest.mark.parametrize("kind", KINDS)
def test_a_seed_fixes_the_draw(kind):
    model = PMCModel.from_dict(example(kind))
    first, again, other = (simulate(model, 50, seed)[1] for seed in (4, 4, 5))
    assert_array_equal(first, again)
    assert (first != other).all()


def test_the_default_length_is_the_models():
    raw = example("HMC-IN")
    raw["model"]["N_default"] = 17
    assert len(simulate(PMCModel.from_dict(raw))[0]) == 17


@pytest.mark.parametrize("n", [0, -3, 2.5, True, "10", 10**12])
def test_a_bad_length_is_refused(n):
    with pytest.raises(InputError, match="N must be a whole number"):
        simulate(PMCModel.from_dict(example("HMC-IN")), n)
