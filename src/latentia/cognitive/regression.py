"""Normal and logistic regression, with decaying predictors or an autoregressive term."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special

from latentia._numerics import Array
from latentia._numerics.lanes import inlined
from latentia._validation import generator, one_of, whole_number
from latentia.cognitive.arrays import FitFunction, Grid, described
from latentia.cognitive.columns import Column
from latentia.cognitive.mechanism import Mechanism, log_bernoulli
from latentia.cognitive.model import Model
from latentia.cognitive.ranges import FREE, UNIT, Range
from latentia.cognitive.replay import simulate, task_shape
from latentia.hier import ModelSpec

_EXTRAS = {"gamma": UNIT, "phi": Range(-1, 1)}


@inlined
def _predict(p: Any, s: Any, t: Any) -> float:
    now = 0.0
    for k in range(len(t.X)):
        now += t.X[k] * p.b[k]
    s.predicted = now + p.gamma * (s._lag1 + p.second_lag * p.gamma * s._lag2) + p.phi * s._last
    s._lag1, s._lag2, s._last = now, s._lag1, t.Y
    return s.predicted


def _normal_step(p: Any, s: Any, t: Any) -> float:
    return -((t.Y - _predict(p, s, t)) ** 2)


def _logistic_step(p: Any, s: Any, t: Any) -> float:
    return log_bernoulli(_predict(p, s, t), t.Y)


def _draw(p: Any, s: Any, t: Any, rng: np.random.Generator) -> None:
    t.Y = rng.normal(s.predicted, t.noise)


@functools.cache
def _mechanism(k: int, logistic: bool) -> Mechanism:
    return Mechanism(
        _logistic_step if logistic else _normal_step,
        np.dtype([("b", "f8", (k,)), ("gamma", "f8"), ("phi", "f8"), ("second_lag", "f8")]),
        np.dtype([("X", "f8", (k,)), ("Y", "i8" if logistic else "f8"), ("noise", "f8")]),
        dict.fromkeys(["_lag1", "_lag2", "_last"], 0.0),
        {"predicted": 0.0},
        _draw,
        profiled=not logistic,
    )


def guess_weights(records: Array) -> dict[str, Any]:
    """Pooled least squares; a move of a weight shifts the prediction by the spread of Y."""
    x, y = records["X"], records["Y"]
    y = 4 * (y - 0.5) if y.dtype.kind == "i" else y
    sizes = np.maximum(np.sqrt((x**2).mean(axis=0)), 1e-150)
    weights = np.linalg.lstsq(x / sizes, y, rcond=None)[0] / sizes
    moves = np.where(sizes > 1e-150, y.std() / sizes, 1)
    return {f"b{k}": pair for k, pair in enumerate(zip(weights, moves, strict=True))}


def _build(name: str, extra: str, n_params: int | None, decay: str = "twostep") -> Model:
    k = whole_number("the number of weights", 1 if n_params is None else n_params - bool(extra), 1)
    logistic, weights = name.startswith("logit"), [f"b{n}" for n in range(k)]
    second_lag = float(one_of("decay", decay, ("twostep", "onestep")) == "twostep")
    columns = {"X": Column(shape=(k,)), "Y": Column(2 * logistic, response=True)}
    return Model(
        name,
        _mechanism(k, logistic),
        dict.fromkeys(weights, FREE) | ({extra: _EXTRAS[extra]} if extra else {}),
        [*weights, *(slot if slot == extra else 0.0 for slot in _EXTRAS), second_lag],
        columns | {"_noise": Column(default=1.0)},
        guess_weights,
    )


def _report(grid: Grid) -> dict[str, Array]:
    model = grid.replay.model
    if model.mechanism.profiled:
        return {"predicted_y": grid["predicted"]}
    extra = {"gamma": grid.replay.natural[:1, -1]} if "gamma" in model.parameters else {}
    return {"predicted_p": special.expit(grid["predicted"]), **extra}


def _simulator(fit: FitFunction) -> Callable[..., tuple[Array, Array]]:
    def sim(
        params: Any, ntrials: int = 100, seed: Any = None, **options: Any
    ) -> tuple[Array, Array]:
        """X (S, T, K), a column of ones and standard normals; and Y (S, T), with unit noise."""
        model, shape = fit.model(np.shape(params)[-1], **options), task_shape(1, ntrials)
        natural, rng = model.checked(params), generator(2021 if seed is None else seed)
        x = rng.standard_normal((len(natural), *shape, *model.columns["X"].shape))
        x[..., 0] = 1
        return x[:, 0], simulate(model, natural, shape, {"X": x}, {}, rng)["Y"][:, 0]

    return sim


def _regression(name: str, extra: str, desc: str) -> tuple[Any, FitFunction, ModelSpec]:
    def without_decay(n_params: int | None) -> Model:
        return _build(name, extra, n_params)

    build = functools.partial(_build, name, extra) if extra == "gamma" else without_decay
    fit = FitFunction(build, ["X", "Y"], _report, echo=False)
    sim = _simulator(fit)
    return sim, fit, described(desc, sim, fit)


glm_sim, glm_fit, glm_model = _regression("glm", "", "Linear regression.")
logit_sim, logit_fit, logit_model = _regression("logit", "", "Logistic regression.")
glm_decay_sim, glm_decay_fit, glm_decay_model = _regression(
    "glm_decay", "gamma", "Linear regression on predictors that linger."
)
logit_decay_sim, logit_decay_fit, logit_decay_model = _regression(
    "logit_decay", "gamma", "Logistic regression on predictors that linger."
)
glm_ar_sim, glm_ar_fit, glm_ar_model = _regression(
    "glm_ar", "phi", "Linear regression with the previous response as a predictor."
)
