"""A model's parameters as users name them, with the range of each."""

import itertools
import math
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from latentia.copulas import CopulaVirt
from latentia.margins import Categorical, Inflated, Joined, Margin, Regressed
from latentia.params import Axis
from latentia.pmc.channels.lag import Lag
from latentia.pmc.design import Design
from latentia.pmc.drivers import Drivers
from latentia.pmc.model import PMCModel
from latentia.pmc.observing import name_of
from latentia.pmc.prior import Prior


class Parameter(NamedTuple):
    name: str
    value: float
    low: float = -math.inf
    high: float = math.inf


def _of_prior(prior: Prior, states: Sequence[str]) -> Iterator[Parameter]:
    k = len(prior.matrix)
    for i, j in np.ndindex(k, k * (k > 1)):
        yield Parameter(f"transition[{states[i]},{states[j]}]", float(prior.transition[i, j]), 0, 1)
    for i, j in itertools.combinations_with_replacement(range(k * (prior.tied and k > 1)), 2):
        yield Parameter(
            f"joint[{states[i]},{states[j]}]", prior.joint[i, j], 0, 1 if i == j else 0.5
        )


def _of_effects(kind: str, effects: dict[str, Any]) -> Iterator[Parameter]:
    return (Parameter(f"{kind}[{name}]", value) for name, value in effects.items())


def _of_channels(margin: Any, columns: Sequence[str], design: Design) -> Iterator[Parameter]:
    if isinstance(margin, Joined):
        for name, law in zip(columns, margin.laws, strict=True):
            yield from (Parameter(f"{name}.{p.name}", *p[1:]) for p in _of_margin(law, (), design))
        columns, correlation = [columns[c] for c in margin.linked], margin.correlation
    else:
        correlation = margin.cov / np.outer(margin.spread, margin.spread)
        for name, mean, sd in zip(columns, margin.mean, margin.spread, strict=True):
            yield from (Parameter(f"mean[{name}]", mean), Parameter(f"sd[{name}]", sd, 0))
    for (a, first), (b, second) in itertools.combinations(enumerate(columns), 2):
        yield Parameter(f"corr[{first},{second}]", correlation[a, b], -1, 1)


def _of_margin(margin: Margin, columns: Sequence[str], design: Design) -> Iterator[Parameter]:
    core, params = margin.core, margin.params
    if margin.is_multivariate:
        yield from _of_channels(margin, columns, design)
    elif isinstance(core, Categorical):
        for value, p in zip(params["values"], params["probs"], strict=True):
            yield Parameter(f"prob[{name_of(value)}]", p, 0, 1)
    else:
        axes = (
            {"scale": Axis(0, math.inf)} | getattr(core, "shapes", {}) | getattr(core, "axes", {})
        )
        for key, value in params.items():
            yield Parameter(key, value, *((axes[key].low, axes[key].high) if key in axes else ()))
    if regressed := margin.layer(Regressed):
        yield from _of_effects("location", design.table_of(regressed.location))
        yield from _of_effects("log_scale", design.table_of(regressed.scale))
    if inflated := margin.layer(Inflated):
        for value, p in zip(inflated.atoms, inflated.shares.probs, strict=False):
            yield Parameter(f"atom[{value:g}]", p, 0, 1)


def _of_drivers(drivers: Drivers, design: Design, states: Sequence[str]) -> Iterator[Parameter]:
    table = design.table_of(drivers.effects)
    for i, j in np.argwhere(drivers.moving):
        own = {name: matrix[i][j] for name, matrix in table.items()}
        yield from _of_effects(f"transition[{states[i]},{states[j]}].log_odds", own)


def _of_copula(copula: CopulaVirt) -> Iterator[Parameter]:
    if isinstance(copula, Lag):
        yield from (
            Parameter(f"lag[{a},{b}]", v, -1, 1) for (a, b), v in np.ndenumerate(copula.matrix)
        )
    elif copula.n_params:
        yield Parameter("tau", copula.tau_k, *copula.tau_range)
    for key, extra in copula.extras.items():
        limits = copula.axes.get(key, extra)
        yield Parameter(key, copula.params[key], limits.low, limits.high)


def named_parameters(model: PMCModel, columns: Sequence[str]) -> list[Parameter]:
    """Every parameter, in an order and under names that depend only on its families and states."""
    parts, states = {}, model.state_names
    for key, margin in zip(model.margin_keys, model.margins, strict=True):
        parts[f"margin[{','.join(states[i] for i in key.values())}]"] = _of_margin(
            margin, columns, model.design
        )
    for pair, copula in enumerate(model.copulas):
        parts[f"copula[{states[pair // model.K]},{states[pair % model.K]}]"] = _of_copula(copula)
    found = list(_of_prior(model.prior, states))
    found += _of_drivers(model.drivers, model.design, states) if model.drivers else ()
    found += [Parameter(f"{part}.{p.name}", *p[1:]) for part, own in parts.items() for p in own]
    if model.shared_effects:  # once, as margin.location[…]
        effect = re.compile(r"margin\[.*?\](\.(.*\.)?(location|log_scale)\[.*)", re.DOTALL)
        renamed = (
            p._replace(name=f"margin{m[1]}") if (m := effect.fullmatch(p.name)) else p
            for p in found
        )
        found = list({p.name: p for p in renamed}.values())
    for kind, rates in vars(model.missingness).items() if model.missingness else ():
        found += [
            Parameter(f"missing[{states[i]}].{kind}", rate, 0, 1) for i, rate in enumerate(rates)
        ]
    return found
