"""The GLM-HMM: a logistic regression whose weights switch between hidden strategies."""

import functools
from typing import Any

import numpy as np
from scipy import special

from latentia._numerics import Array
from latentia._validation import generator, one_of, whole_number
from latentia.cognitive import strategies
from latentia.cognitive.arrays import FitFunction, Grid, described
from latentia.cognitive.columns import Column
from latentia.cognitive.ranges import FREE, UNIT
from latentia.cognitive.regression import guess_weights
from latentia.cognitive.replay import fitted_to, task_shape
from latentia.cognitive.switching import Strategies, SwitchingModel
from latentia.exceptions import InputError

MAX_STATES = 6


@functools.cache
def _mechanism(k: int, m: int) -> Strategies:
    return Strategies(
        strategies.follow,
        np.dtype([("b", "f8", (k, m)), ("stay", "f8", (k,)), ("log_odds", "f8", (k, k))]),
        np.dtype([("X", "f8", (m,)), ("Y", "i8"), ("skipped", "f8")]),
        {"_belief": np.zeros(k)},
        {"state": 0.0, "state_prob": np.zeros(k), "filtered_prob": np.zeros(k)},
    )


def _guess(k: int, records: Array) -> dict[str, Any]:
    pooled = guess_weights(records).items()
    return {f"{name}_{i}": (b, move / 4) for name, (b, move) in pooled for i in range(k)}


def _build(n_params: int | None, states: int = 2, switches: str = "even") -> SwitchingModel:
    k = whole_number("states", states, 2, MAX_STATES)
    free = one_of("switches", switches, ("even", "free")) == "free"
    # A state's first destination is the reference for its others.
    odds = [
        f"to{j}_{i}" if free and j not in (i, int(i == 0)) else 0.0 for i, j in np.ndindex(k, k)
    ]
    stays = [f"p_stay_{i}" for i in range(k)]
    chain = dict.fromkeys(stays, UNIT) | {name: FREE for name in odds if isinstance(name, str)}
    m, spare = (1, 0) if n_params is None else divmod(n_params - len(chain), k)
    if m < 1 or spare:
        raise InputError(
            f"glmhmm with {k} states has {k} weights for each regressor, then {', '.join(chain)};"
            f" {n_params} parameters do not fit that"
        )
    weights = [f"b{n}_{i}" for i, n in np.ndindex(k, m)]
    return SwitchingModel(
        "glmhmm",
        _mechanism(k, m),
        dict.fromkeys(weights, FREE) | chain,
        [*weights, *stays, *odds],
        {"X": Column(shape=(m,)), "Y": Column(2, response=True), "_skipped": Column(default=0.0)},
        functools.partial(_guess, k),
    )


def _report(grid: Grid) -> dict[str, Array]:
    outputs = {name: grid[name] for name in grid.replay.model.mechanism.outputs}
    return outputs | {"predicted_p": grid.chances[..., 1]}


def glmhmm_sim(
    params: Any, ntrials: int = 500, seed: Any = None, X: Any = None, **options: Any
) -> dict[str, Array]:
    """`Y` and the true `state` (S, T), for regressors `X` (S, T, M).

    By default these are a column of ones, and standard normals. The options are the fit's.
    """
    model, rng = glmhmm_fit.model(np.shape(params)[-1], **options), generator(seed)
    natural, (k, m) = model.checked(params), model.mechanism.parameters["b"].shape
    n, records = len(natural), model.mechanism.records(model.filled(natural))
    if X is None:
        X = rng.standard_normal((n, task_shape(1, ntrials)[1], m))
        X[..., 0] = 1
    x = fitted_to("X", X, (n, np.shape(X)[1] if np.ndim(X) > 1 else ntrials, m))
    (transitions, law), everyone = strategies.chains(records, k), np.arange(n)
    path = np.empty(x.shape[:2], int)
    for t in range(x.shape[1]):
        path[:, t] = (law.cumsum(axis=1)[:, :-1] < rng.random((n, 1))).sum(axis=1)
        law = transitions[everyone, path[:, t]]
    chances = special.expit(np.vecdot(x, records["b"][everyone[:, None], path]))
    return {"params": natural, "X": x, "Y": 1 * (rng.random(path.shape) < chances), "state": path}


glmhmm_fit = FitFunction(_build, ["X", "Y"], _report, echo=False)
glmhmm_model = described(
    "Logistic regression whose weights switch between strategies.", glmhmm_sim, glmhmm_fit
)
