"""Guessing the pond from the colours of its fish (Fiore and Gu 2022)."""

import functools
from typing import Any

import numpy as np

from latentia._numerics.lanes import log
from latentia._validation import generator, whole_number
from latentia.cognitive.arrays import FitFunction, Grid, described, grid_of
from latentia.cognitive.columns import Column
from latentia.cognitive.mechanism import Mechanism, log_softmax, numbers
from latentia.cognitive.model import Model
from latentia.cognitive.ranges import UNIT
from latentia.cognitive.replay import simulate, task_shape


def _step(p: Any, s: Any, t: Any) -> float:
    trust = min(max(p.lambda1, 1e-300), 1 - 1e-16)
    s.log_odds[t.colour] += log(trust * (len(s.log_odds) - 1) / (1 - trust))
    return log_softmax(s.log_odds, 1.0, t.choice)


@functools.cache
def _model(n: int) -> Model:
    trial = np.dtype([("choice", "i8"), ("colour", "i8")])
    mechanism = Mechanism(_step, numbers("lambda1"), trial, {"log_odds": np.zeros(n)})
    columns = {"choices": Column(n, response=True), "observations": Column(n)}
    return Model("bayes", mechanism, {"lambda1": UNIT}, ["lambda1"], columns)


def _build(n_params: int | None, n_fish: int = 3) -> Model:
    return _model(whole_number("n_fish", n_fish, 2, 1000))


def _report(grid: Grid) -> dict[str, Any]:
    odds = grid.path("log_odds")
    odds = np.exp(odds - odds.max(axis=-1, keepdims=True))
    return {"probabilities": odds / odds.sum(axis=-1, keepdims=True)}


def bayes_sim(
    params: Any, nblocks: int = 10, ntrials: int = 15, n_fish: int = 3, seed: Any = None
) -> dict[str, Any]:
    """A pond yields its own colour with probability 0.8, and the others equally often."""
    model, shape, rng = _build(1, n_fish), task_shape(nblocks, ntrials), generator(seed)
    size = (len(natural := model.checked(params)), *shape)
    ponds = (rng.random(size[:2]).argsort() % n_fish)[..., None].repeat(ntrials, axis=2)
    colours = (ponds + (rng.random(size) > 0.8) * rng.integers(1, n_fish, size)) % n_fish
    records = simulate(model, natural, shape, {"observations": colours}, {}, rng)
    data = {"choices": records["choices"], "observations": colours, "ponds": ponds}
    return {"params": natural, **data, **_report(grid_of(model, natural, records))}


bayes_fit = FitFunction(_build, ["choices", "observations"], _report, echo=False)
bayes_model = described("Bayesian belief updating without feedback.", bayes_sim, bayes_fit)
