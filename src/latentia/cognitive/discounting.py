"""Discounting by social distance, delay, risk or effort: one mechanism, in several shapes."""

import inspect
from dataclasses import dataclass
from typing import Any

import numpy as np

from latentia._numerics import Array
from latentia._numerics.lanes import inlined
from latentia._validation import generator
from latentia.cognitive.arrays import FitFunction, Grid, as_array, described, grid_of, spread
from latentia.cognitive.columns import Column, encode
from latentia.cognitive.mechanism import Mechanism, log_bernoulli, numbers
from latentia.cognitive.model import Model
from latentia.cognitive.ranges import POSITIVE, TO_20
from latentia.cognitive.replay import simulate
from latentia.exceptions import InputError
from latentia.hier import ModelSpec


@inlined
def _discounted(p: Any, t: Any, amount: float) -> float:
    level = (1 - t.level) / t.level if p.odds else t.level**2 if p.squared else t.level
    cost = level * (p.k_other if t.beneficiary else p.k_self)
    return p.weight * amount / (1 + cost) if p.hyperbolic else amount - cost


def _step(p: Any, s: Any, t: Any) -> float:
    s.V[0], s.V[1] = t.payouts[0], _discounted(p, t, t.payouts[1])
    return log_bernoulli(p.beta * (s.V[1] - s.V[0]), t.choice)


def _social_step(p: Any, s: Any, t: Any) -> float:
    for n in range(2):
        gift = t.payouts[n, 1]
        s.V[n] = t.payouts[n, 0] + (_discounted(p, t, gift) if p.hyperbolic or gift > 0 else 0.0)
    return log_bernoulli(p.beta * (s.V[1] - s.V[0]), t.choice)


def _mechanism(step: Any, shape: tuple[int, ...]) -> Mechanism:
    trial = [("choice", "i8"), ("payouts", "f8", shape), ("level", "f8"), ("beneficiary", "i8")]
    slots = numbers("weight k_self k_other beta hyperbolic squared odds")
    return Mechanism(step, slots, np.dtype(trial), outputs={"V": np.zeros(2)})


_OWN, _SOCIAL = _mechanism(_step, (2,)), _mechanism(_social_step, (2, 2))
_BENEFICIARY = Column(2, (["self", "other"],), per_block=True, default=0)


@dataclass(frozen=True)
class _Task:
    level: str
    labels: str  # the ways to write the two options
    keys: str  # the two options, as the outputs name them
    levels: tuple[float, ...]


_STEPS, _EFFORTS = (1, 2, 5, 10, 20, 50, 100), (1, 2, 3, 4, 5, 6, 7)
_WORK = "effort_levels", "low_effort/high_effort low/high rest/work", "low/high"
_TASKS = {
    "sd": _Task("social_dists", "selfish/prosocial self/other s/p", "selfish/prosocial", _STEPS),
    "td": _Task("delays", "sooner/later ss/ll immediate/delayed", "sooner/later", _STEPS),
    "prd": _Task(
        "probs",
        "certain/risky safe/gamble",
        "certain/risky",
        (0.95, 0.9, 0.75, 0.5, 0.25, 0.1, 0.05),
    ),
    "ed": _Task(*_WORK, _EFFORTS),
    "ped": _Task(*_WORK, 2 * _EFFORTS),
}


class _Discounter:
    """A model named as task_shape_parameters. One parameter more is an inverse temperature."""

    def __init__(self, name: str) -> None:
        self.name, (self.kind, self.shape, letters) = name, name.split("_")
        self.task, self.social = _TASKS[self.kind], self.kind == "sd"
        self.rates = ["k_self", "k_other"] if letters == "2k" else ["k", "k"]
        self.weight = {"w_other": TO_20} if letters == "wk" else {}
        self.arguments = ["choices", "payouts", self.task.level] + ["beneficiary"] * (
            self.kind == "ped"
        )

    def build(self, n_params: int | None, temperature: bool = False) -> Model:
        ranges, risky = self.weight | dict.fromkeys(self.rates, POSITIVE), self.kind == "prd"
        if temperature or n_params == len(ranges) + 1:
            ranges["beta"] = POSITIVE
        labels = tuple(pair.split("/") for pair in self.task.labels.split())
        columns = {
            "choices": Column(2, labels, response=True),
            "payouts": Column(shape=(2, 2) if self.social else (2,)),
            self.task.level: Column(low=0, high=1 if risky else np.inf, per_block=True),
        }
        if self.rates[0] == self.rates[1]:
            columns["beneficiary" if self.kind == "ped" else "_beneficiary"] = _BENEFICIARY
        else:
            columns["beneficiary"] = Column(2, _BENEFICIARY.labels, per_block=True)
        slots: list[Any] = [s if s in ranges else 1.0 for s in ("w_other", *self.rates, "beta")]
        slots += [float(flag) for flag in (self.shape == "hyp", self.shape == "par", risky)]
        return Model(
            self.name, _SOCIAL if self.social else _OWN, ranges, slots, columns, self.guess
        )

    def guess(self, records: Array) -> dict[str, float]:
        """A rate that halves a typical amount at a typical level."""
        levels, stake = records[self.task.level], np.abs(records["payouts"]).mean()
        cost = np.mean(levels ** (1 + (self.shape == "par"))) if self.kind != "prd" else 1
        rate = (1 if self.shape == "hyp" else stake / 2) / cost
        return {"w_other": 1.0, "beta": 5 / stake, **dict.fromkeys(self.rates, rate)}

    def report(self, grid: Grid) -> dict[str, Array]:
        values, payouts, choice, chances = grid["V"], grid["payouts"], grid["choices"], grid.chances
        first, second = self.task.keys.split("/")
        chosen = np.where(choice == 1, values[..., 1], values[..., 0])
        outputs = {"delta_V": values[..., 1] - values[..., 0], "EV": chosen, "ch_prob": chances}
        outputs |= {f"p_{second}": chances[..., 1], f"choices_{second}": choice}
        if self.social:
            paid = np.where(choice[..., None] == 1, payouts[..., 1, :], payouts[..., 0, :])
            outputs |= {"U_self": paid[..., 0], "U_other": chosen - paid[..., 0]}
        else:
            paid = np.where(choice == 1, payouts[..., 1], payouts[..., 0])
            outputs |= {f"V_{first}": values[..., 0], f"V_{second}": values[..., 1]}
        return outputs | {"outcomes": paid, "nll_trialwise": grid.nll}

    def _design(
        self, model: Model, given: dict[str, Any]
    ) -> tuple[tuple[int, int], dict[str, Array]]:
        """The blocks and trials, with every column that is left out at its default."""
        own, level = np.arange(9.0), self.task.level
        default = np.column_stack([145 - 15 * own, 155 + 0 * own])
        if self.social:
            default = np.stack(
                [np.column_stack([155 - 10 * own, 0 * own]), np.full((9, 2), 75.0)], 1
            )
        given = {"payouts": default, level: self.task.levels, **given}
        b, inner = len(np.atleast_1d(given[level])), len(model.columns["payouts"].shape)
        if np.ndim(given["payouts"]) <= inner:
            raise InputError(f"payouts must have the shape (trials, {', '.join('2' * inner)})")
        t = np.shape(given["payouts"])[-1 - inner]
        if self.kind == "ped":
            given.setdefault("beneficiary", np.arange(b) >= b / 2)
        flat = {n: spread(n, as_array(v), model.columns[n], [t] * b) for n, v in given.items()}
        records = encode(model.columns, flat | {"choices": np.zeros(b * t)}, "trial {}".format)[0]
        return (b, t), {name: records.reshape(b, t)[name] for name in given}

    def simulator(self) -> Any:
        kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
        optional = [inspect.Parameter(n, kind, default=None) for n in (*self.arguments[1:], "seed")]
        signature = inspect.Signature([inspect.Parameter("params", kind), *optional])

        def sim(*args: Any, **keywords: Any) -> dict[str, Any]:
            """Choices at each level (block) between the options in `payouts`."""
            given = {
                n: v
                for n, v in signature.bind(*args, **keywords).arguments.items()
                if v is not None
            }
            params, rng = given.pop("params"), generator(given.pop("seed", None))
            model = self.build(np.shape(params)[-1])
            natural, (shape, design) = model.checked(params), self._design(model, given)
            records = simulate(model, natural, shape, design, {}, rng)
            outputs = self.report(grid_of(model, natural, records))
            data = {name: records[name] for name in design}
            for name in design.keys() - {"payouts"}:
                if (data[name] == data[name][..., :1]).all():
                    data[name] = data[name][..., 0]
            data["choices"] = np.array(model.columns["choices"].labels[0])[records["choices"]]
            nll = outputs.pop("nll_trialwise")
            return {
                "params": natural,
                **data,
                **outputs,
                "nll": nll,
                "nll_total": nll.sum(axis=(1, 2)),
            }

        sim.__signature__ = signature  # type: ignore[attr-defined]
        return sim


def _discounter(name: str, desc: str) -> tuple[Any, FitFunction, ModelSpec]:
    discounter = _Discounter(name)
    fit, sim = (
        FitFunction(discounter.build, discounter.arguments, discounter.report),
        discounter.simulator(),
    )
    return sim, fit, described(desc, sim, fit)


sd_hyp_wk_sim, sd_hyp_wk_fit, sd_hyp_wk_model = _discounter(
    "sd_hyp_wk", "Hyperbolic social discounting, with a weight on the other's amount."
)
sd_hyp_k_sim, sd_hyp_k_fit, sd_hyp_k_model = _discounter(
    "sd_hyp_k", "Hyperbolic social discounting."
)
sd_par_k_sim, sd_par_k_fit, sd_par_k_model = _discounter(
    "sd_par_k", "Parabolic social discounting."
)
sd_lin_k_sim, sd_lin_k_fit, sd_lin_k_model = _discounter("sd_lin_k", "Linear social discounting.")
td_hyp_k_sim, td_hyp_k_fit, td_hyp_k_model = _discounter(
    "td_hyp_k", "Hyperbolic delay discounting."
)
prd_hyp_k_sim, prd_hyp_k_fit, prd_hyp_k_model = _discounter(
    "prd_hyp_k", "Hyperbolic discounting by the odds against."
)
ed_par_k_sim, ed_par_k_fit, ed_par_k_model = _discounter(
    "ed_par_k", "Parabolic effort discounting."
)
ped_par_k_sim, ped_par_k_fit, ped_par_k_model = _discounter(
    "ped_par_k", "Effort for self and other, at one rate."
)
ped_par_2k_sim, ped_par_2k_fit, ped_par_2k_model = _discounter(
    "ped_par_2k", "Effort for self and other, at a rate for each."
)
