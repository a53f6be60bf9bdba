"""Cumulative prospect theory (Tversky and Kahneman 1992), for a gamble against a sure amount."""

from typing import Any

import numpy as np

from latentia._numerics import Array
from latentia._numerics.lanes import lane_formula, power
from latentia._numerics.special import where
from latentia._validation import generator
from latentia.cognitive.arrays import FitFunction, Grid, described, grid_of
from latentia.cognitive.columns import Column
from latentia.cognitive.mechanism import Mechanism, log_bernoulli, numbers
from latentia.cognitive.model import Model
from latentia.cognitive.ranges import TO_20, UNIT, Range
from latentia.cognitive.replay import simulate, task_shape

_LEAST_GAMMA = 0.28  # below this the weights do not rise with the probability


@lane_formula
def _value(x: Any, alpha: Any, beta: Any, lam: Any) -> Any:
    return where(x < 0, -lam, np.sign(x)) * power(np.abs(x), where(x < 0, beta, alpha))


@lane_formula
def _weight(p: Any, gamma: Any) -> Any:
    return power(p, gamma) / power(power(p, gamma) + power(1 - p, gamma), 1 / gamma)


def pt_value(x: Any, alpha: float, beta: float, lam: float) -> Any:
    """x^α for gains, and −λ|x|^β for losses."""
    return _value(np.asarray(x, dtype=float), alpha, beta, lam)[()]


def pt_weight(p: Any, gamma: float) -> Any:
    """The decision weight of a probability, with γ raised to at least 0.01."""
    return _weight(np.asarray(p, dtype=float), max(gamma, 0.01))


def _step(p: Any, s: Any, t: Any) -> float:
    larger = int(abs(t.gamble[1]) > abs(t.gamble[0]))
    either = t.probs[0] + t.probs[1]
    # Of two outcomes of one sign, the lesser gets the weight that the larger leaves.
    same_sign = t.gamble[0] * t.gamble[1] > 0
    share = (1.0 if either > 1 - 1e-9 else either) if same_sign else t.probs[1 - larger]
    first = _weight(t.probs[larger], p.gamma)
    second = _weight(share, p.gamma) - same_sign * first
    s.Vg = first * _value(t.gamble[larger], p.alpha, p.beta, p.lam)
    s.Vg += second * _value(t.gamble[1 - larger], p.alpha, p.beta, p.lam)
    s.Vc = _value(t.certain, p.alpha, p.beta, p.lam)
    return log_bernoulli(p.mu * (s.Vg - s.Vc), t.choice)


def _guess(records: Array) -> dict[str, float]:
    stakes = np.abs(records["gamble"]).mean()
    return {"alpha": 0.8, "beta": 0.8, "lambda": 1.5, "gamma": 0.8, "mu": min(5 / stakes**0.8, 10)}


_RANGES = {
    "alpha": UNIT,
    "beta": UNIT,
    "lambda": TO_20,
    "gamma": Range(_LEAST_GAMMA, 1),
    "mu": TO_20,
}
_COLUMNS = {
    "gamble": Column(shape=(2,)),
    "probs": Column(shape=(2,), low=0, high=1, default=(0.5, 0.5)),
    "certain": Column(),
    "choice": Column(2, response=True),
}
_MECHANISM = Mechanism(
    _step,
    numbers("alpha beta lam gamma mu"),
    np.dtype([(name, *column.dtype) for name, column in _COLUMNS.items()]),
    outputs={"Vg": 0.0, "Vc": 0.0},
)
_MODEL = Model(
    "pt", _MECHANISM, _RANGES, list(_RANGES), _COLUMNS, _guess,
    lambda records: records["probs"].sum(axis=1) > 1 + 1e-6, "probs add up to more than 1",
)  # fmt: skip


def _report(grid: Grid) -> dict[str, Array]:
    return {"Vg": grid["Vg"], "Vc": grid["Vc"], "ch_prob": grid.chances[..., 1]}


def pt_sim(params: Any, ntrials: int = 150, seed: Any = None) -> dict[str, Any]:
    """A fifth of the gambles are gains, a fifth losses, and the rest mixed."""
    natural, shape, rng = _MODEL.checked(params), task_shape(1, ntrials), generator(seed)
    size, fifth = (len(natural), *shape), round(ntrials / 5)
    kind = np.digitize(rng.random(size).argsort(), [fifth, 2 * fifth])
    gamble = rng.uniform(5, 50, (*size, 2)) * np.array([[1, 1], [-1, -1], [1, -1]])[kind]
    gamble[(kind < 2) & (rng.random(size) < 0.5), 1] = 0
    even = (kind == 2) & (rng.random(size) < 0.7)
    first = np.where(even, 0.5, rng.choice([0.1, 0.3, 0.5, 0.7, 0.9], size))
    probs, shift = np.stack([first, 1 - first], axis=-1), rng.uniform(-1, 1, size)
    fair = np.vecdot(gamble, probs) + 0.4 * shift * np.abs(gamble).max(axis=-1)
    given = {"gamble": gamble, "probs": probs, "certain": np.where(even, 3 * shift, fair)}
    records = simulate(_MODEL, natural, shape, given, {}, rng)[:, 0]
    data = {name: records[name] for name in _COLUMNS}
    return {"params": natural, **data, **_report(grid_of(_MODEL, natural, records))}


pt_fit = FitFunction(_MODEL.itself, list(_COLUMNS), _report)
pt_model = described("Prospect theory, for a gamble against a sure amount.", pt_sim, pt_fit)
