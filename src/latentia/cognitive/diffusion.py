"""Drift diffusion: choices and their times, with a drift in proportion to a difference in value."""

import functools
import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from latentia._numerics import Array
from latentia._numerics.lanes import exp, log, sin_pi
from latentia._numerics.special import gauss_legendre
from latentia._validation import generator, whole_number
from latentia.cognitive.arrays import FitFunction, Grid, described
from latentia.cognitive.columns import Column
from latentia.cognitive.mechanism import Mechanism, numbers
from latentia.cognitive.model import Model
from latentia.cognitive.ranges import FREE, POSITIVE, UNIT, Range
from latentia.cognitive.replay import Fields, simulate, task_shape
from latentia.cognitive.wiener import lower_passage, unit_passage, walk
from latentia.exceptions import InputError
from latentia.hier import ModelSpec

a_xform = t0_xform = POSITIVE
_FOUR = {"v_coef": FREE, "a": a_xform, "t0": t0_xform, "z": UNIT}
_SEVEN = _FOUR | {"sv": Range(0, 2.5), "st": Range(0, 0.4), "sz": Range(0, 0.9)}
_DERIVED = dict.fromkeys(["_pace", "_span", "_sine", "_c"], 0.0)
_TRIAL = np.dtype(
    [("rt", "f8"), ("choice", "i8"), ("upper", "f8"), ("lower", "f8"), ("turn", "i8")]
)


def _prepare(p: Any) -> None:
    p._pace, p._span = 1 / max(p.a, 1e-100) ** 2, 2 * p.a * p.a
    p._sine, p._c = math.pi * sin_pi(min(p.z, 1 - p.z)), 2 * sin_pi(0.5 - p.z)


def _step(p: Any, s: Any, t: Any) -> tuple[float, float]:
    s.v = p.v_coef * (t.upper - t.lower)
    if t.rt <= p.t0:
        return -math.inf, 1.0
    v, z, c = (-s.v, 1 - p.z, -p._c) if t.choice else (s.v, p.z, p._c)
    time = t.rt - p.t0
    exponent, series, square = unit_passage(time * p._pace, p._span / time, z, p._sine, c)
    return exponent - v * (p.a * z + v * time / 2), series * (p._pace * math.sqrt(square))


def _varying_step(p: Any, s: Any, t: Any) -> float:
    s.v = p.v_coef * (t.upper - t.lower)
    v, z = (-s.v, 1 - p.z) if t.choice else (s.v, p.z)
    st, sz = max(min(p.st, 2 * p.t0), 1e-12), min(p.sz, 2 * z, 2 - 2 * z)
    i, j, longest = t.turn // p.starts.shape[1], t.turn % p.starts.shape[1], t.rt - p.t0 + st / 2
    span = max(min(st, longest), 0.0)  # of the non-decision times that leave any time to decide
    time, start = max(longest - span * p.times[0, i], 1e-9), z + sz * (p.starts[0, j] - 0.5)
    exponent, factor = lower_passage(time, v, p.a, start, p.sv)
    term = p.times[1, i] * p.starts[1, j] * max(factor, 0.0)
    # The sum is kept as `_total` times the exponential of the largest exponent so far.
    top, total = (s._top, s._total) if t.turn else (exponent, 0.0)
    ratio = exp(-abs(exponent - top))
    s._top = max(top, exponent)
    s._total = total * ratio + term if exponent > top else total + term * ratio
    if t.turn < p.times.shape[1] * p.starts.shape[1] - 1:
        return 0.0
    return s._top + log(s._total * span / st)


def _conditions(p: Any, drift: Array, rng: np.random.Generator) -> tuple[Array, Array, Array]:
    """Each trial's drift, non-decision time and start."""
    t0, z = np.array(p.t0), np.array(p.z)
    if not hasattr(p, "sv"):
        return np.array(drift), t0, z
    st, sz = np.minimum(p.st, 2 * t0), np.minimum(p.sz, 1 - np.abs(1 - 2 * z))
    shifts = rng.uniform(-0.5, 0.5, (2, len(z)))
    return rng.normal(drift, p.sv), t0 + st * shifts[0], z + sz * shifts[1]


def _draw(
    p: Any, s: Any, t: Any, rng: np.random.Generator, dt: float = np.inf, max_time: float = 100.0
) -> None:
    v, t0, z = _conditions(p, s.v, rng)
    steps = np.minimum(dt, 1e-3 * np.maximum(p.a, 1e-3) ** 2)  # narrow boundaries need finer ones
    counts = np.ceil(max_time / steps).astype(np.int64)
    times, t.choice = walk(v, np.array(p.a), z, steps, counts, rng, np.empty((0, 0)))
    t.rt = t0 + times


@functools.cache
def _mechanism(*nodes: int) -> Mechanism:
    if not nodes:
        slots = numbers(" ".join(_FOUR | _DERIVED))
        return Mechanism(
            _step, slots, _TRIAL, {}, {"v": 0.0}, _draw, factored=True, prepare=_prepare
        )
    rules = [("times", "f8", (2, nodes[0])), ("starts", "f8", (2, nodes[1]))]
    parameters, outputs = np.dtype(numbers(" ".join(_SEVEN)).descr + rules), ["v", "_top", "_total"]
    return Mechanism(
        _varying_step,
        parameters,
        _TRIAL,
        {},
        dict.fromkeys(outputs, 0.0),
        _draw,
        turns=math.prod(nodes),
    )


def _guess(records: Array) -> dict[str, Any]:
    trials = records.view(_TRIAL)
    # Not from the fastest response: one stray would start everyone near 0, where t0 has no slope.
    t0, difference = 0.6 * np.quantile(trials["rt"], 0.02), trials["upper"] - trials["lower"]
    a, move = 2 * np.sqrt(np.median(records["rt"]) - t0), 1 / np.sqrt((difference**2).mean())
    return {
        "v_coef": (0, move if move < np.inf else 1),
        "a": a,
        "t0": t0,
        "sv": 0.5,
        "st": 0.1,
        "sz": 0.2,
    }


def _build(name: str, values: list[str], *nodes: int) -> Model:
    ranges, rules = (
        _SEVEN if nodes else _FOUR,
        [x for n in nodes for x in np.ravel(gauss_legendre(n))] or _DERIVED.values(),
    )
    columns = {"rt": Column(response=True, low=0), "choice": Column(2, response=True)}
    columns |= {values[0]: Column(default=1.0), values[1]: Column(default=0.0)}
    columns["_turn"] = Column(2, default=0)
    return Model(
        name, _mechanism(*nodes), ranges, [*ranges, *rules], columns, _guess,
        lambda records: records["rt"] <= 0, "rt must be positive; mark the trial as missed",
    )  # fmt: skip


def _report(grid: Grid) -> dict[str, Array]:
    return {"v": grid["v"], "logdens": -grid.nll}


def _values(lottery: bool, size: tuple[int, ...], rng: np.random.Generator) -> tuple[Array, Array]:
    if lottery:
        risky = rng.uniform(0.1, 0.9, size) * rng.uniform(1, 4, size)
        return risky, rng.uniform(np.maximum(risky - 1.2, 0.01), risky + 1.2)
    low = rng.uniform(1, 3, size)
    return low + rng.uniform(0.1, 1.5, size), low


def _admissible(params: Array) -> Array:
    """The two ranges narrowed, as the likelihood narrows them, so that t0 ≥ 0 and 0 ≤ z ≤ 1."""
    params = params.copy()
    params[:, 5] = np.minimum(params[:, 5], 2 * params[:, 2])
    params[:, 6] = np.minimum(params[:, 6], 1 - np.abs(1 - 2 * params[:, 3]))
    return params


def _checked(model: Model, params: Any, dt: float, max_time: float) -> Array:
    natural = model.checked(params)
    if not 0 < dt < max_time < 1e8 * dt:
        raise InputError(f"dt must be positive and under max_time, not {dt!r} and {max_time!r}")
    if natural.shape[1] > 4 and not np.allclose(natural, _admissible(natural)):
        raise InputError("z ± sz/2 must stay between 0 and 1, and t0 − st/2 above 0")
    return natural


def _simulators(fit: FitFunction) -> tuple[Callable[..., Any], Callable[..., Any]]:
    names = fit.arguments[2:]

    def sim(
        params: Any,
        ntrials: int = 150,
        dt: float = 1e-3,
        max_time: float = 8.0,
        rng: Any = None,
        seed: Any = None,
    ) -> dict[str, Any]:
        """A trial that is undecided at `max_time` is a `timeout`, with NaN for rt and choice."""
        model, shape = fit.model(), task_shape(1, ntrials)
        rng = generator(seed if rng is None else rng)
        natural = _checked(model, params, dt, max_time)
        values = _values("safe" in names, (len(natural), *shape), rng)
        draw = functools.partial(_draw, dt=dt, max_time=max_time)
        given = dict(zip(names, values, strict=True))
        records = simulate(model, natural, shape, given, {}, rng, draw)[:, 0]
        data, timeout = {name: records[name] for name in fit.arguments}, np.isnan(records["rt"])
        data["choice"] = np.where(timeout, np.nan, data["choice"])
        drift = natural[:, :1] * (values[0] - values[1])[:, 0]
        return {"params": natural, **data, "v": drift, "timeout": timeout}

    def sim_paths(
        params: Any,
        ntrials: int = 25,
        dt: float = 1e-3,
        max_time: float = 4.0,
        rng: Any = None,
        seed: Any = None,
    ) -> dict[str, Any]:
        """One subject's trials, with the times `t` and positions `x` of each path, for plots."""
        model, rng = fit.model(), generator(seed if rng is None else rng)
        natural, n = _checked(model, params, dt, max_time), whole_number("ntrials", ntrials, 1)
        if len(natural) > 1:
            raise InputError(f"paths are drawn for one subject, not {len(natural)}")
        p: Any = Fields(model.mechanism.records(model.filled(natural.repeat(n, axis=0))))
        values, count = _values("safe" in names, (n,), rng), math.ceil(max_time / dt)
        drift, a, paths = (
            p.v_coef * (values[0] - values[1]),
            np.array(p.a),
            np.full((n, count), np.nan),
        )
        v, t0, z = _conditions(p, drift, rng)
        times, top = walk(v, a, z, np.full(n, dt), np.full(n, count), rng, paths)
        crossed, x, t = ~np.isnan(times), [], []
        for k, path in enumerate(paths):
            path, end = path[~np.isnan(path)], slice(int(crossed[k]))
            x.append(np.append(path, [a[k] * top[k]][end]))
            t.append(t0[k] + np.append(dt * np.arange(len(path)), [times[k]][end]))
        data = {"rt": t0 + times, "choice": np.where(crossed, top, np.nan), "v": drift}
        drawn = {"crossed": crossed, "v_draw": v, "t0_draw": t0, "z_draw": z, "t": t, "x": x}
        return {"params": natural[0], **data, **dict(zip(names, values, strict=True)), **drawn}

    return sim, sim_paths


def _diffusion(name: str, desc: str) -> tuple[Any, Any, FitFunction, ModelSpec]:
    values = ["ev_risky", "safe"] if name.endswith("lotto") else ["value_high", "value_low"]

    def varying(n_params: int | None, n_st: int = 11, n_sz: int = 5) -> Model:
        return _build(
            name, values, whole_number("n_st", n_st, 1, 99), whole_number("n_sz", n_sz, 1, 99)
        )

    fit = FitFunction(_build(name, values).itself, ["rt", "choice", *values], _report)
    if "7" in name:
        fit = replace(fit, build=varying, admissible=_admissible)
    sim, sim_paths = _simulators(fit)
    return sim, sim_paths, fit, described(desc, sim, fit)


ddm4_sim, ddm4_sim_paths, ddm4_fit, ddm4_model = _diffusion(
    "ddm4", "Drift diffusion between a better and a worse option."
)
ddm4_lotto_sim, ddm4_lotto_sim_paths, ddm4_lotto_fit, ddm4_lotto_model = _diffusion(
    "ddm4_lotto", "Drift diffusion between a lottery and a safe amount."
)
ddm7_sim, ddm7_sim_paths, ddm7_fit, ddm7_model = _diffusion(
    "ddm7", "Drift diffusion whose drift, start and non-decision time vary by trial."
)
ddm7_lotto_sim, ddm7_lotto_sim_paths, ddm7_lotto_fit, ddm7_lotto_model = _diffusion(
    "ddm7_lotto", "The same variation by trial, between a lottery and a safe amount."
)
