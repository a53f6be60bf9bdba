"""The GLM-HMM against a sum over all paths, and its recovery from simulated subjects."""

import itertools
import pickle
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, logit

from latentia.cognitive import glmhmm_fit, glmhmm_model, glmhmm_sim
from latentia.cognitive.arrays import compiled_likelihoods
from latentia.cognitive.ranges import Range
from latentia.cognitive.replay import Replay
from latentia.exceptions import InputError
from latentia.hier import EMModel

nan = np.nan


def enumerated(weights, moves, x, y):
    """The likelihood and the (T, K) smoothed probabilities. Each trial has its own parameters."""
    first = 1 / (1 - moves[0].diagonal())
    probs = np.zeros((len(y), len(first)))
    for path in itertools.product(range(len(first)), repeat=len(y)):
        chance = first[path[0]] / first.sum()
        for t, state in enumerate(path):
            chance *= moves[t][path[t - 1], state] if t else 1
            if not np.isnan(y[t]):
                chance *= expit((2 * y[t] - 1) * weights[t][state] @ x[t])
        probs[range(len(y)), path] += chance
    return probs[0].sum(), probs / probs[0].sum()


def matrix(stays, odds=()):
    k, odds = len(stays), np.reshape(odds, (len(stays), -1))
    rows = np.exp(np.column_stack([np.zeros(k), odds])) if odds.size else np.ones((k, k - 1))
    rows *= ((1 - stays) / rows.sum(axis=1))[:, None]
    return np.array([np.insert(row, i, stays[i]) for i, row in enumerate(rows)])


@pytest.mark.parametrize(("k", "switches"), [(2, "even"), (3, "even"), (3, "free")])
def test_blocks_with_missed_trials_against_all_paths(rng, k, switches):
    theta = rng.normal(0.5, 1, 3 * k + k * (k - 2) * (switches == "free"))
    weights, moves = (
        theta[: 2 * k].reshape(k, 2),
        matrix(expit(theta[2 * k : 3 * k]), theta[3 * k :]),
    )
    x, y = rng.standard_normal((2, 6, 2)), np.array([[1, 0, nan, nan, 1, 1], [0, nan, 1, 0, 0, 1]])
    likelihoods, probs = zip(
        *(enumerated([weights] * 6, [moves] * 6, *block) for block in zip(x, y, strict=True)),
        strict=True,
    )
    found = glmhmm_fit(theta, x, y, output="all", states=k, switches=switches)
    assert found["nll"] == pytest.approx(-np.log(likelihoods).sum(), abs=1e-12)
    assert_allclose(found["state_prob"], np.array(probs) + 0 * y[..., None], atol=1e-12)
    assert_allclose(found["state"], np.argmax(probs, axis=2) + 0 * y)
    so_far = enumerated([weights] * 5, [moves] * 5, x[0, :5], y[0, :5])[1]
    assert_allclose(found["filtered_prob"][0, 4], so_far[-1])
    made = np.where(y == 1, found["predicted_p"], 1 - found["predicted_p"])
    assert np.nansum(np.log(made)) == pytest.approx(-found["nll"])


def test_conditions_and_the_gradient(rng):
    """One weight and one stay differ by condition, one weight is fixed, and one is bounded."""
    x, y = rng.standard_normal((7, 1)), np.array([1, 0, 1, nan, 1, 0, 0])
    whole = glmhmm_fit.likelihoods(
        [(x, y), ([x[:3], x[3:]], [y[:3], y[3:]])], 9, 1, states=3, switches="free"
    )
    model, cells = whole.model, np.array([0, 0, 1, 0, 0, 1, 1])
    trials = replace(whole.trials, cell=np.tile(cells[~np.isnan(y)], 2))
    ranges = [*model.parameters.items(), ("b0_0", Range(0, np.inf)), ("p_stay_1", Range(0, 1))]
    sources = np.array([[0, 1, 11, 3, 4, 5, 6, 7, 8], [9, 1, 11, 3, 10, 5, 6, 7, 8]])
    likelihoods = compiled_likelihoods(model, trials, 1, ranges, sources, [0.7])
    theta, both = rng.standard_normal(11), np.arange(2)
    natural = likelihoods.natural(theta)
    moves = [matrix(p[3:6], p[6:]) for p in natural[cells]]
    truth = np.log(enumerated(natural[cells, :3, None], moves, x, y)[0])
    values, slopes = likelihoods.gradient(both, np.tile(theta, (2, 1, 1)))
    assert values[0, 0] == pytest.approx(truth, abs=1e-12)
    replayed = Replay(model, trials, natural[trials.cell]).log_lik
    assert_allclose(np.bincount(trials.subject, replayed), values[:, 0])
    steps = np.tile(1e-5 * np.eye(11), (2, 1, 1))
    rises = likelihoods.log_lik(both, theta + steps) - likelihoods.log_lik(both, theta - steps)
    assert_allclose(slopes[:, 0], rises / 2e-5, atol=1e-8)


def test_long_runs_of_unlikely_choices_do_not_underflow():
    x, y = np.ones((5000, 1)), np.zeros(5000)
    assert glmhmm_fit([150, 150, 40, -40], x, y, output="nll") == pytest.approx(150 * 5000)


def test_every_subject_has_the_same_strategies(rng):
    """The simulated order is the reverse of the stated one."""
    centre = np.array([1.5, 0.3, 0, 3, logit(0.93), logit(0.96)])
    theta = rng.normal(centre, 0.4, (40, 6))
    sim = glmhmm_sim(np.column_stack([theta[:, :4], expit(theta[:, 4:])]), seed=0)
    names = list(glmhmm_fit.transforms(6))
    model = EMModel(list(zip(sim["X"], sim["Y"], strict=True)), glmhmm_model, names)
    group, theta = model.fit(verbose=0, njobs=1).group, theta[:, [2, 3, 0, 1, 5, 4]]
    assert group.converged
    assert_allclose(group.law.means[0], theta.mean(axis=0), atol=0.25)
    assert (group.means[:, 1] > group.means[:, 3]).all()
    assert np.corrcoef(group.means[:, 0], theta[:, 0])[0, 1] > 0.75
    assert np.mean(model.outfit["state"] == 1 - sim["state"]) > 0.85
    copy = pickle.loads(pickle.dumps(group))
    assert_allclose(copy.draws(64), group.draws(64))


def test_the_simulator_follows_the_chain_and_given_regressors():
    x = np.ones((200, 100, 1))
    sim = glmhmm_sim(
        [[-50, 50, 50, 0.9, 0.8, 0.6, 1, 0, -1]] * 200, X=x, seed=0, states=3, switches="free"
    )
    assert (sim["Y"] == (sim["state"] > 0)).all()
    counts = np.zeros((3, 3))
    np.add.at(counts, (sim["state"][:, :-1], sim["state"][:, 1:]), 1)
    expected = matrix(np.array([0.9, 0.8, 0.6]), [1, 0, -1])
    assert_allclose(counts / counts.sum(axis=1, keepdims=True), expected, atol=0.03)


@pytest.mark.parametrize(
    ("count", "options", "words"),
    [(5, {}, "5 parameters"), (4, {"states": 1}, "states"), (4, {"switches": "any"}, "switches")],
)
def test_bad_sizes_are_named(count, options, words):
    with pytest.raises(InputError, match=words):
        glmhmm_fit(np.zeros(count), np.ones((3, 1)), [0, 1, 1], **options)
