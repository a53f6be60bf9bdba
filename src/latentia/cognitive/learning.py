"""Rescorla–Wagner learners: a softmax between two options, and a delta rule for the chosen one."""

import functools
import itertools
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from latentia._numerics import Array
from latentia._validation import generator, whole_number
from latentia.cognitive.arrays import FitFunction, Grid, as_array, described, grid_of
from latentia.cognitive.columns import Column
from latentia.cognitive.mechanism import Mechanism, log_sigmoid
from latentia.cognitive.model import Model
from latentia.cognitive.ranges import TO_20, UNIT
from latentia.cognitive.replay import fitted_to, simulate, task_shape
from latentia.exceptions import InputError

LETTERS = np.array(list("ABCD"))
_RECIPIENTS = ("self", "other", "noone")
_REWARDS = [f"rewards_{who}" for who in _RECIPIENTS]
_CHOICES = Column(2, ("AB",), response=True)
_RECIPIENT = Column(3, (_RECIPIENTS,), default=-1, per_block=True)


def _step(p: Any, s: Any, t: Any) -> float:
    value, change = s.EV[t.choice], 0.0
    if t.choice != t.offered[0] and t.choice != t.offered[1]:
        return -np.inf
    lead = value - s.EV[t.offered[0] + t.offered[1] - t.choice]
    for n in range(len(s.PE)):
        error = t.outcomes[n] - value if t.recipient < 0 or t.recipient == n else 0.0
        change += p.rates[n, 0] * max(error, 0.0) + p.rates[n, 1] * min(error, 0.0)
        s.PE[n] = error
    s.EV[t.choice] = value + change
    return log_sigmoid(p.beta * lead)


@functools.cache
def _mechanism(n_options: int, n_outcomes: int, first_value: float) -> Mechanism:
    trial = [("choice", "i8"), ("offered", "i8", 2), ("outcomes", "f8", (n_outcomes,))]
    return Mechanism(
        _step,
        np.dtype([("beta", "f8"), ("rates", "f8", (n_outcomes, 2))]),
        np.dtype([*trial, ("recipient", "i8")]),
        {"EV": np.full(n_options, first_value)},
        {"PE": np.zeros(n_outcomes)},
    )


def _learner(name: str, rates: list[str], outcomes: list[str], **columns: Column) -> Model:
    """`rates` has a name for gains and then one for losses, for each of the `outcomes`."""
    choices = columns.pop("choices", _CHOICES)
    offered = columns.pop("option_pairs", None)
    return Model(
        name,
        _mechanism(choices.n_codes, len(outcomes), 0.5 if len(outcomes) == 1 else 0.0),
        {"beta": TO_20} | dict.fromkeys(rates, UNIT),
        ["beta", *rates],
        {"choices": choices}
        | (
            {"option_pairs": offered}
            if offered
            else {"_pair": Column(2, shape=(2,), default=(0, 1))}
        )
        | dict.fromkeys(outcomes, Column())
        | (columns or {"_recipient": _RECIPIENT}),
        lambda records: {"beta": 4.0, **dict.fromkeys(rates, 0.6 / (1 + len(outcomes)))},
    )


def _not_offered(records: Array) -> Any:
    return (records["option_pairs"] == records["choices"][:, None]).sum(axis=1) != 1


_RW1 = _learner("rw1a1b", ["alpha", "alpha"], ["rewards"])
_RW2 = _learner("rw2a1b", ["alpha_pos", "alpha_neg"], ["rewards"])
_RW3 = _learner(
    "rw3a1b", [f"alpha_{who}" for who in _RECIPIENTS for _ in "+-"], _REWARDS, recipient=_RECIPIENT
)
_RW4 = replace(
    _learner(
        "rw4a1b",
        [f"alpha_{who}_{sign}" for who in _RECIPIENTS[:2] for sign in ("pos", "neg")],
        ["outcomes_self", "outcomes_other"],
        choices=Column(4, ("ABCD",), response=True),
        option_pairs=Column(4, ("ABCD",), shape=(2,)),
    ),
    fault=_not_offered,
    rule="the choice must be one of two different options on offer",
)


def _report(grid: Grid) -> dict[str, Array]:
    outputs, errors = (
        {"EV": grid.path("EV"), "ch_prob": grid.chances},
        np.moveaxis(grid["PE"], -1, 0),
    )
    if len(errors) == 2:
        for who, error in zip(_RECIPIENTS, errors, strict=False):
            outputs[f"pe_{who}"], outputs[f"pe_{who}_pos"] = error, np.maximum(error, 0)
            outputs[f"pe_{who}_neg"] = np.minimum(error, 0)
        return outputs
    names = ["PE"] if len(errors) == 1 else [f"PE_{who}" for who in _RECIPIENTS]
    return outputs | dict(zip(names, errors, strict=True)) | {"choices_A": 1 - grid["choices"]}


def _played(model: Model, natural: Array, records: Array) -> dict[str, Any]:
    grid = grid_of(model, natural, records)
    data = {name: records[name] for name in model.columns if name[0] != "_"}
    data["choices"] = LETTERS[records["choices"]]
    return {"params": natural, **data, **_report(grid), "nll": grid.nll}


def _bandit(model: Model) -> Callable[..., dict[str, Any]]:
    def sim(
        params: Any, nblocks: int = 3, ntrials: int = 24, outcomes: Any = None, seed: Any = None
    ) -> dict[str, Any]:
        """A pays 1 with probability 0.8 and B with 0.2, unless `outcomes` (B, T, 2) are given."""
        natural, shape, rng = model.checked(params), task_shape(nblocks, ntrials), generator(seed)
        if outcomes is None:
            payoffs = rng.random((len(natural), *shape, 2)) < [0.8, 0.2]
        else:
            payoffs = fitted_to("outcomes", outcomes, (*shape, 2))
        return _played(
            model, natural, simulate(model, natural, shape, {}, {"rewards": payoffs}, rng)
        )

    return sim


def rw3a1b_sim(
    params: Any,
    nblocks: int = 9,
    ntrials: int = 16,
    outcomes: Any = None,
    seed: Any = None,
    recipient: Any = None,
) -> dict[str, Any]:
    """Payoffs are fair draws of 0 or 1, or `outcomes` (B, T, 2, 3), the same for all subjects.

    `recipient` gives 0, 1 or 2 for each block, in which only that recipient's outcome teaches.
    """
    natural, shape, rng = _RW3.checked(params), task_shape(nblocks, ntrials), generator(seed)
    outcomes = rng.integers(2, size=(*shape, 2, 3)) if outcomes is None else outcomes
    payoffs = np.moveaxis(fitted_to("outcomes", outcomes, (*shape, 2, 3)), -1, 0)
    rewards, given = dict(zip(_REWARDS, payoffs, strict=True)), {}
    if recipient is not None:
        codes = _RECIPIENT.read(as_array(recipient))[0]
        given["recipient"] = fitted_to("recipient (0, 1 or 2)", codes, shape[:1])[:, None]
    played = _played(_RW3, natural, simulate(_RW3, natural, shape, given, rewards, rng))
    if recipient is None:
        del played["recipient"]
    return played | rewards | {"rewards": [dict(rewards) for _ in natural]}


def _at_the_choice(data: dict[str, Any]) -> dict[str, Any]:
    """Read the three arrays of both options' rewards at the chosen option."""
    rewards = data.pop("rewards")
    arrays = [rewards.get(n) for n in _REWARDS] if isinstance(rewards, Mapping) else list(rewards)

    def chosen(choices: Any, both: Any) -> Any:
        if np.ndim(next(iter(choices), 0)) and both is not None and len(both) == len(choices):
            return [*map(chosen, choices, both)]
        codes = _CHOICES.read(as_array(choices))[0]
        if len(arrays) != 3 or np.shape(both) != (*codes.shape, 2):
            raise InputError(f"rewards must hold {', '.join(_REWARDS)}, each (blocks, trials, 2)")
        return np.where(codes == 1, *np.transpose(both)[::-1])

    return data | {n: chosen(data["choices"], a) for n, a in zip(_REWARDS, arrays, strict=False)}


def rw4a1b_sim(
    params: Any, nblocks: int = 12, ntrials: int = 20, seed: Any = None
) -> dict[str, Any]:
    """Each block offers a pair of four options: good for both, for self, for other, for neither."""
    natural, shape, rng = _RW4.checked(params), task_shape(nblocks, ntrials), generator(seed)
    if whole_number("nblocks", nblocks, 6) % 6:
        raise InputError(f"nblocks must be a multiple of 6, not {nblocks}")
    order = rng.random((len(natural), nblocks // 6, 6)).argsort().reshape(-1, nblocks, 1)
    pairs = np.array([*itertools.combinations(range(4), 2)])[order]
    good = np.repeat([1.0, 0.0, -1.0], [15, 3, 2])
    good = good if ntrials == len(good) else rng.choice(good, ntrials)
    lists = rng.permuted(np.broadcast_to(good[:, None], (2, len(natural), *shape, 4)), axis=3)
    outcomes = {
        "outcomes_self": lists[0] * [1, 1, -1, -1],
        "outcomes_other": lists[1] * [1, -1, 1, -1],
    }
    records = simulate(_RW4, natural, shape, {"option_pairs": pairs}, outcomes, rng)
    return _played(_RW4, natural, records) | {"option_pairs": LETTERS[records["option_pairs"]]}


rw1a1b_sim, rw2a1b_sim = _bandit(_RW1), _bandit(_RW2)
rw1a1b_fit = FitFunction(_RW1.itself, ["choices", "rewards"], _report)
rw2a1b_fit = FitFunction(_RW2.itself, ["choices", "rewards"], _report)
rw3a1b_fit = FitFunction(
    _RW3.itself, ["choices", "rewards"], _report, _at_the_choice, ["recipient"]
)
rw4a1b_fit = FitFunction(
    _RW4.itself, ["choices", "outcomes_self", "outcomes_other", "option_pairs"], _report
)
rw1a1b_model = described("Rescorla–Wagner learning with one rate.", rw1a1b_sim, rw1a1b_fit)
rw2a1b_model = described(
    "Learning with a rate for gains and one for losses.", rw2a1b_sim, rw2a1b_fit
)
rw3a1b_model = described("Learning for self, other and no one.", rw3a1b_sim, rw3a1b_fit)
rw4a1b_model = described(
    "Learning from gains and losses for self and other.", rw4a1b_sim, rw4a1b_fit
)
