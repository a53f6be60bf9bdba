"""The unbounded coordinates in which individuals are normal around the group."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import expit

from latentia._numerics import Array, Indices, Mask
from latentia._numerics.differences import jacobian
from latentia._validation import listed, suggestion
from latentia.exceptions import InputError
from latentia.params import Axis
from latentia.pmc.estimation.findings import few_rows, flat_channels
from latentia.pmc.estimation.gradient import Likelihood
from latentia.pmc.estimation.posterior import Posterior
from latentia.pmc.model import PMCModel
from latentia.pmc.observations import Observations
from latentia.pmc.uncertainty.parameters import Parameter, named_parameters

KINDS = ("transitions", "margins", "dependence", "tails", "effects")
_CUSHION = 0.1  # the width over which a coordinate slows down before its limit
_STRIDE = 100  # times the usual step of differences, which a large level would round away
_TINY = 1e-300  # stands for 0 under a logarithm
_LEAST_INFORMATION = 0.1  # in all the data, for a parameter to be fitted again


def _kind(name: str) -> str:
    if re.search(r"\.(location|log_scale|log_odds)\[", name):
        return "effects"
    if name.startswith("transition"):
        return "transitions"
    if name.startswith("copula"):
        return "dependence" if re.search(r"\.(tau$|lag\[)", name) else "tails"
    return "dependence" if ".corr[" in name else "tails" if name.endswith(".df") else "margins"


def link_of(parameter: Parameter) -> Axis:
    """The scale on which a parameter's spread between individuals is reported."""
    low, high = parameter.low, parameter.high
    if low >= 0:
        return Axis(_TINY, 1 - 1e-16, "logit") if high <= 1 else Axis(_TINY, 1e300, "log")
    return Axis(-1 + 1e-16, 1 - 1e-16, "atanh") if -1 <= low < high <= 1 else Axis(-np.inf, np.inf)


@dataclass(frozen=True, eq=False)
class Coordinates:
    """θ holds the `moving` ones among the free coordinates of the pooled model `origin`.

    A transition's is its log odds against the likeliest move from its state. The others are the
    estimators' own, which have no units, eased into their `box`.
    """

    origin: PMCModel
    columns: Sequence[str]
    box: Array
    moving: Indices

    @classmethod
    def around(cls, model: PMCModel, data: Observations, columns: Sequence[str]) -> "Coordinates":
        """What the pooled data cannot fix, such as a move that is never made, stays as it is."""
        likelihood = Likelihood(model, data)
        likelihood.restrain_switches()
        x, (low, high) = likelihood.start, likelihood.box
        every = cls(model, columns, likelihood.box, np.arange(len(x)))
        informed = likelihood(x)[1]().information().diagonal() - 0.5 > _LEAST_INFORMATION
        roots = x[: len(model.prior.free)]
        leaving = model.prior.stationary[model.prior.moving_cells[0]] * len(data)
        informed[: len(roots)] = leaving * roots**2 > 0.5
        thin = few_rows(Posterior.under(model, data))
        for state, law in enumerate(model.margins):
            if thin[state] or all(flat_channels(law, data)):  # it would shrink onto a stray value
                informed[likelihood.of_margin(state)] = False
        return replace(
            every, moving=np.flatnonzero(informed & (low + 1e-4 < x) & (x < high - 1e-4))
        )

    @staticmethod
    def bare(model: PMCModel) -> Likelihood:
        """A likelihood that is yet to be put `on` data."""
        rows = np.arange(2.0) if model.d == 1 else np.outer([0.0, 1.0], np.ones(model.d))
        return Likelihood(model, Observations(rows, [2])).on(None)

    @cached_property
    def likelihood(self) -> Likelihood:
        return self.bare(self.origin)

    @cached_property
    def _are_odds(self) -> Mask:
        return self.moving < len(self.origin.prior.free)

    def free_at(self, theta: Array) -> tuple[Array, Array]:
        """All the free coordinates for (…, D) values, and the slopes of the moving ones."""
        low, high = self.box[:, self.moving]
        under, over = (low - theta) / _CUSHION, (theta - high) / _CUSHION
        eased = theta + _CUSHION * (np.logaddexp(0, under) - np.logaddexp(0, over))
        x = np.tile(self.likelihood.start, (*theta.shape[:-1], 1))
        roots = np.exp(np.clip(theta, -60, 60) / 2)  # the prior's coordinates are square roots
        x[..., self.moving] = np.where(self._are_odds, roots, eased)
        return x, np.where(self._are_odds, roots / 2, expit(-under) - expit(over))

    @cached_property
    def start(self) -> Array:
        """The θ of the pooled model."""
        target = self.likelihood.start[self.moving]
        theta = np.where(self._are_odds, 2 * np.log(np.abs(target) + 1e-300), target)
        for _ in range(30):
            x, slopes = self.free_at(theta)
            theta = theta + (target - x[self.moving]) / slopes
        return theta

    def model_at(self, theta: Array) -> PMCModel:
        return self.likelihood.model_at(self.free_at(theta)[0])

    @cached_property
    def parameters(self) -> list[Parameter]:
        return named_parameters(self.origin, self.columns)

    @cached_property
    def links(self) -> list[Axis]:
        return [link_of(parameter) for parameter in self.parameters]

    def linked(self, theta: Array) -> Array:
        """Every named parameter, on the scale of its link."""
        found = named_parameters(self.model_at(theta), self.columns)
        return np.array([axis.to_free(p.value) for axis, p in zip(self.links, found, strict=True)])

    def natural(self, linked: Array) -> Array:
        """From (…, parameters) values on those scales."""
        inverses = {"linear": np.positive, "log": np.exp, "logit": expit, "atanh": np.tanh}
        values = [inverses[axis.scale](linked[..., n]) for n, axis in enumerate(self.links)]
        every = np.stack(values, axis=-1)
        every[np.abs(every) < 2 * _TINY] = 0.0
        return np.clip(every, *np.transpose([p[2:] for p in self.parameters]))

    def slopes(self, theta: Array) -> Array:
        """(parameters, D) derivatives of `linked`."""
        box = np.outer([-np.inf, np.inf], np.ones(len(theta)))
        slopes = jacobian(lambda move: self.linked(theta + _STRIDE * move), 0 * theta, box)
        if not slopes.any(axis=0).all():
            raise InputError("the values differ only in their last digits; subtract their level")
        slopes /= _STRIDE
        return slopes * (np.abs(slopes) > 1e-8 * np.abs(slopes).max(axis=1, keepdims=True))

    @cached_property
    def names(self) -> list[str]:
        """For each coordinate, the first parameter without a coordinate that rises with it."""
        names: list[str] = []
        for slopes in self.slopes(self.start).T:
            order = [*np.flatnonzero(slopes > 0), *np.flatnonzero(slopes < 0)]
            own = [self.parameters[n].name for n in order]
            names.append(next((name for name in own if name not in names), own[0]))
        return names

    def chosen(self, option: str, words: Any) -> Mask:
        """The coordinates of these kinds, parameters, or endings of parameters such as "loc"."""
        mask, endings = np.zeros(len(self.names), bool), [n.split(".")[-1] for n in self.names]
        kinds, every = [*map(_kind, self.names)], [p.name for p in self.parameters]
        for word in listed(words):
            own = np.array(
                [word in triple for triple in zip(self.names, kinds, endings, strict=True)]
            )
            if not own.any() and word in every:  # it follows from others, as staying does
                own = self.slopes(self.start)[every.index(word)] != 0
            elif not own.any() and word not in KINDS:
                known = list(dict.fromkeys([*kinds, *endings, *self.names]))
                raise InputError(
                    f"{option} names {word!r}{suggestion(word, known)}; choose from "
                    + ", ".join(known[:40])
                )
            mask |= own
        return mask
