import math
import re
from pathlib import Path

import numba
import numpy as np
import pytest
from scipy import special, stats

from latentia import hier
from latentia._numerics import lanes
from latentia.cognitive import log_bernoulli, log_normal, log_softmax, trial_model
from latentia.exceptions import InputError


def test_the_documented_model_is_short_and_recovers():
    page = (Path(__file__).parents[2] / "docs" / "own-models.md").read_text(encoding="utf-8")
    definition, *uses = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    assert len(definition.splitlines()) < 20
    scope = {"__name__": "page"}
    exec(definition + uses[0], scope)
    assert (scope["recovery"]["correlation"] > 0.6).all()


def _shrunk(value, rate):
    return value * math.exp(-rate)


@trial_model(
    parameters={"beta": (0, None), "rate": (0, 1)},
    responses={"arm": 3},
    inputs={"room": ["red", "blue"]},
    outcomes=["reward"],
    state={"Q": np.zeros((2, 3))},
)
def rooms(p, s, t):
    log_p = log_softmax(s.Q[t.room], p.beta, t.arm)
    for arm in range(3):
        s.Q[t.room, arm] = _shrunk(s.Q[t.room, arm], p.rate)
    s.Q[t.room, t.arm] += t.reward - s.Q.max() / 4
    return log_p


def test_arrays_and_helpers_work_in_every_lane(rng):
    room, payoffs = rng.choice(["red", "blue"], 30), rng.random((30, 3))
    sim = rooms.sim([2, 0.3], ntrials=30, room=room, reward=payoffs, seed=0)
    data = [sim[key][0, 0] for key in ("arm", "room", "reward")]
    assert data[2] == pytest.approx(payoffs[np.arange(30), data[0]])
    points, expected = rng.normal(size=(70, 2)), []
    for beta, rate in zip(np.exp(points[:, 0]), special.expit(points[:, 1]), strict=True):
        values, total = np.zeros((2, 3)), 0
        for arm, where, reward in zip(*data, strict=True):
            total += special.log_softmax(beta * values[where])[arm]
            values[where] *= np.exp(-rate)
            values[where, arm] += reward - values.max() / 4
        expected.append(total)
    found = rooms.fit.likelihoods([data], 2, 1).log_lik(np.zeros(1, int), points[None])
    assert found[0] == pytest.approx(expected, rel=1e-11)


def test_a_continuous_response_is_drawn_and_recovered(rng):
    def draw(p, s, t, rng):
        t.y = rng.normal(s.mean, p.sd)

    @trial_model(
        parameters={"slope": (None, None), "sd": (0, None)},
        responses=["y"], inputs=["x"], outputs=["mean"], draw=draw,
    )  # fmt: skip
    def line(p, s, t):
        s.mean = p.slope * t.x
        return log_normal(t.y, s.mean, p.sd)

    true = np.column_stack([rng.normal(size=20), rng.uniform(0.5, 2, 20)])
    found = hier.EMModel(None, line).recover(true, ["y", "x"], x=rng.normal(size=100), seed=0)
    assert (found["correlation"] > 0.9).all()
    y, x = (found["sim"][key][0] for key in "yx")
    assert line.fit([1, 0], y, x) == pytest.approx(-stats.norm.logpdf(y, x).sum())


def uses_scipy(p, s, t):
    return stats.bernoulli.logpmf(t.choice, p.bias)


def misspells(p, s, t):
    return log_bernoulli(p.bais, t.choice)


def forgets_the_log(p, s, t):
    return p.bias if t.choice else 1 - p.bias


def overruns(p, s, t):
    return s.Q[t.choice + 1]


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (uses_scipy, r"uses_scipy cannot be compiled: .*bernoulli.*test_own_models.py, line \d+"),
        (misspells, "bais.*p has bias; s has Q; t has choice"),
        (forgets_the_log, "add up to .* logarithm"),
        (overruns, "beyond the end"),
        (lambda p, s, t: None, "does not return a number"),
        (lambda p, t: 0.0, "three arguments"),
    ],
)
def test_a_faulty_step_gets_a_clear_message(step, message):
    wrap = trial_model(parameters={"bias": (0, 1)}, responses={"choice": 2}, state={"Q": [0, 0]})
    with pytest.raises(InputError, match=message) as caught:
        hier.EMfit([[[0, 1]], [[1, 1]]], wrap(step).fit, ["bias"])
    assert len(str(caught.value)) < 500


def test_an_index_that_overruns_later_in_the_fit_is_caught():
    @trial_model(parameters={"x": (None, None)}, responses=["y"], state={"Q": [0, 0]})
    def binned(p, s, t):
        s.Q[int(abs(p.x))] += 1
        return log_normal(t.y, p.x, 1)

    with pytest.raises(InputError, match="beyond the end"):
        hier.EMfit([[[5.0, 6.0]], [[7.0]]], binned.fit, ["x"])


def test_the_elementary_functions_are_good_to_rounding(rng):
    each = numba.njit(lambda xs, ys: ([lanes.exp(x) for x in xs], [lanes.log(y) for y in ys]))
    x = np.append(rng.uniform(-700, 700, 2000), rng.normal(size=2000))
    exps, logs = each(
        np.append(x, [-np.inf, np.inf, np.nan]), np.append(np.exp(x), [0, np.inf, np.nan])
    )
    np.testing.assert_allclose(exps, np.exp([*x, -np.inf, np.inf, np.nan]), rtol=1e-15)
    np.testing.assert_allclose(logs, [*np.log(np.exp(x)), -np.inf, np.inf, np.nan], rtol=2e-15)
