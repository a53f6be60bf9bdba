"""A model's parameters as users name them, with the range of each."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from latentia.copulas import CopulaVirt
from latentia.margins import Margin, MultivariateNormal
from latentia.pmc.model import PMCModel
from latentia.pmc.prior import Prior


class Parameter(NamedTuple):
    name: str
    value: float
    low: float = -math.inf
    high: float = math.inf


def _of_prior(prior: Prior) -> Iterator[Parameter]:
    k = len(prior.matrix)
    for i, j in np.ndindex(k, k * (k > 1)):
        yield Parameter(f"transition[{i},{j}]", float(prior.transition[i, j]), 0, 1)
    for i, j in itertools.combinations_with_replacement(range(k * (prior.tied and k > 1)), 2):
        yield Parameter(f"joint[{i},{j}]", prior.joint[i, j], 0, 1 if i == j else 0.5)


def _of_margin(margin: Margin, columns: Sequence[str]) -> Iterator[Parameter]:
    if isinstance(margin, MultivariateNormal):
        sds = margin.spread
        for name, mean, sd in zip(columns, margin.mean, sds, strict=True):
            yield from (Parameter(f"mean[{name}]", mean), Parameter(f"sd[{name}]", sd, 0))
        for (a, first), (b, second) in itertools.combinations(enumerate(columns), 2):
            yield Parameter(f"corr[{first},{second}]", margin.cov[a, b] / sds[a] / sds[b], -1, 1)
        return
    for key, value in margin.params.items():
        if axis := getattr(margin, "shapes", {}).get(key):
            yield Parameter(key, value, axis.low, axis.high)
        else:
            yield Parameter(key, value, 0 if key == "scale" else -math.inf)


def _of_copula(copula: CopulaVirt) -> Iterator[Parameter]:
    if copula.n_params:
        yield Parameter("tau", copula.tau_k, *copula.tau_range)
    for key, extra in copula.extras.items():
        limits = copula.axes.get(key, extra)
        yield Parameter(key, copula.params[key], limits.low, limits.high)


def named_parameters(model: PMCModel, columns: Sequence[str]) -> list[Parameter]:
    """Every parameter, in an order and under names that depend only on the model's families."""
    parts = {}
    for key, margin in zip(model.margin_keys, model.margins, strict=True):
        parts[f"margin[{','.join(map(str, key.values()))}]"] = _of_margin(margin, columns)
    for pair, copula in enumerate(model.copulas):
        parts[f"copula[{pair // model.K},{pair % model.K}]"] = _of_copula(copula)
    found = list(_of_prior(model.prior))
    found += [Parameter(f"{part}.{p.name}", *p[1:]) for part, own in parts.items() for p in own]
    for kind, rates in vars(model.missingness).items() if model.missingness else ():
        found += [Parameter(f"missing[{i}].{kind}", rate, 0, 1) for i, rate in enumerate(rates)]
    return found
