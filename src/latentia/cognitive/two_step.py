"""The two-step task (Daw et al. 2011): model-free and model-based learners, and their mixture."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from latentia._numerics import Array
from latentia._validation import generator
from latentia.cognitive.arrays import FitFunction, Grid, described, grid_of
from latentia.cognitive.columns import Column
from latentia.cognitive.mechanism import Mechanism, log_bernoulli, numbers
from latentia.cognitive.model import Model
from latentia.cognitive.ranges import FREE, TO_20, UNIT
from latentia.cognitive.replay import simulate, task_shape
from latentia.hier import ModelSpec

_COMMON = 0.7
_RANGES = {"beta1": TO_20, "beta2": TO_20, "alpha1": UNIT, "alpha2": UNIT, "lambda": UNIT}
_RANGES |= {"omega": UNIT, "r": FREE}
_CHOICE = Column(2, response=True, missed=(-1,))
_COLUMNS = {"choices1": _CHOICE, "states2": Column(2), "choices2": _CHOICE, "rewards": Column()}


def _step(p: Any, s: Any, t: Any) -> float:
    common = p.common if p.common >= 0 else 0.5 + (_COMMON - 0.5) * np.sign(s._tally)
    planned = (2 * common - 1) * (max(s.Q2[1, 0], s.Q2[1, 1]) - max(s.Q2[0, 0], s.Q2[0, 1]))
    first = p.omega * planned + (1 - p.omega) * (s.Q1[1] - s.Q1[0]) + p.r * s._previous
    second = s.Q2[t.state, 1] - s.Q2[t.state, 0]
    error1 = s.Q2[t.state, t.second] - s.Q1[t.first]
    error2 = t.reward - s.Q2[t.state, t.second]
    s.Q1[t.first] += p.alpha1 * (error1 + p.trace * error2)
    s.Q2[t.state, t.second] += p.alpha2 * error2
    s.PE1, s.PE2, s._previous = error1, error2, 2.0 * t.first - 1
    s._tally += 1 if t.state == t.first else -1
    return log_bernoulli(p.beta1 * first, t.first) + log_bernoulli(p.beta2 * second, t.second)


_MECHANISM = Mechanism(
    _step,
    numbers("beta1 beta2 alpha1 alpha2 trace omega r common"),
    np.dtype([("first", "i8"), ("state", "i8"), ("second", "i8"), ("reward", "f8")]),
    {"Q1": np.zeros(2), "Q2": np.zeros((2, 2)), "_tally": 0.0, "_previous": 0.0},
    {"PE1": 0.0, "PE2": 0.0},
)


def _build(
    name: str, fixed: dict[str, float], n_params: int | None, transition: float | None = None
) -> Model:
    """`transition` is the known chance that action a leads to state a; by default it is learnt."""
    if transition is not None:
        UNIT.check("transition", transition)
    slots: list[Any] = [fixed.get(parameter, parameter) for parameter in _RANGES]
    free = {parameter: bounds for parameter, bounds in _RANGES.items() if parameter not in fixed}
    slots.append(-1.0 if transition is None else transition)
    return Model(name, _MECHANISM, free, slots, _COLUMNS, lambda _: {"beta1": 4.0, "beta2": 4.0})


def _report(grid: Grid) -> dict[str, Array]:
    joint, first = grid.chances.reshape(*grid.shape, 2, 2), grid["choices1"][..., None]
    second = np.where(first == 1, joint[..., 1, :], joint[..., 0, :])
    total = np.maximum(second.sum(axis=-1, keepdims=True), 1e-300)
    return {"ch_prob1": joint.sum(axis=-1), "ch_prob2": second / total}


def _simulator(fit: FitFunction) -> Callable[..., dict[str, Any]]:
    def sim(
        params: Any, ntrials: int = 200, seed: Any = None, transition: float | None = None
    ) -> dict[str, Any]:
        """Four chances of reward drift between 0.25 and 0.75; 70 % of transitions are common."""
        model, shape, rng = (
            fit.model(transition=transition),
            task_shape(1, ntrials),
            generator(seed),
        )
        n = len(natural := model.checked(params))
        steps = rng.normal(0, 0.025, (n, ntrials, 4))
        steps[:, 0] = rng.uniform(0, 0.5, (n, 4))
        chances = 0.75 - np.abs(steps.cumsum(axis=1) % 1 - 0.5)  # a walk, folded at both limits
        states = np.array([0, 0, 1, 1]) ^ (rng.random((n, ntrials, 1)) > _COMMON)
        paid = rng.random((n, ntrials, 1)) < np.take_along_axis(
            chances, 2 * states + [0, 1, 0, 1], 2
        )
        outcomes = {"states2": states[:, None], "rewards": paid[:, None]}
        records = simulate(model, natural, shape, {}, outcomes, rng)[:, 0]
        data = {name: records[name] for name in _COLUMNS} | _report(
            grid_of(model, natural, records)
        )
        return {"params": natural, **data, "rewprob": chances.mT.reshape(n, 2, 2, ntrials)}

    return sim


def _learner(name: str, desc: str, fixed: dict[str, float]) -> tuple[Any, FitFunction, ModelSpec]:
    fit = FitFunction(functools.partial(_build, name, fixed), list(_COLUMNS), _report)
    sim = _simulator(fit)
    return sim, fit, described(desc, sim, fit)


sarsa_lambda_sim, sarsa_lambda_fit, sarsa_lambda_model = _learner(
    "sarsa_lambda", "Model-free learning in the two-step task.", {"omega": 0.0}
)
model_based_sim, model_based_fit, model_based_model = _learner(
    "model_based", "Planning in the two-step task.", {"alpha1": 0.0, "lambda": 0.0, "omega": 1.0}
)
hybrid_mbmf_sim, hybrid_mbmf_fit, hybrid_mbmf_model = _learner(
    "hybrid_mbmf", "A mixture of planning and model-free learning in the two-step task.", {}
)
