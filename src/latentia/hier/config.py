"""The settings of a fit."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from numbers import Real
from typing import Any

import numpy as np

from latentia._numerics import Array
from latentia._validation import generator, one_of, suggestion, whole_number
from latentia.exceptions import InputError

FAMILIES = ("gaussian", "laplace", "student_t", "cauchy")
_OF_OPTIM = {"optim_method": "method", "optim_options": "options", "max_restarts": "max_restarts"}


@dataclass
class OptimConfig:
    """The first search for each subject's mode. Newton steps refine whatever `method` finds."""

    method: str = "BFGS"
    options: dict[str, Any] | None = None
    max_restarts: int = 2
    x_scale: float = 0.1


@dataclass
class EMConfig:
    """The stopping rule watches the subjects' log evidences, reduced by `convergence_method`."""

    mstep_maxit: int = 200
    convergence_method: str = "sum"
    convergence_custom: str | None = None
    convergence_crit: float = 1e-3
    convergence_precision: int = 6
    njobs: int = -1
    optim: OptimConfig = field(default_factory=OptimConfig)
    seed: int | None = None
    mstep: str = "gaussian"
    log_ml_error: float = 0.1  # the error of integration to aim at, for up to 100 subjects
    integration: str = "nodes"  # or "cubature", for likelihoods that are dear and have gradients

    def with_options(self, options: Mapping[str, Any]) -> "EMConfig":
        """A checked copy, with some fields replaced."""
        own = [item.name for item in fields(self)]
        for name in options.keys() - {*own, *_OF_OPTIM}:
            raise InputError(f"unknown option {name!r}{suggestion(name, [*own, *_OF_OPTIM])}")
        new = replace(self, **{name: options[name] for name in own if name in options})
        of_optim = {key: options[name] for name, key in _OF_OPTIM.items() if name in options}
        new.optim = replace(new.optim, **of_optim)
        whole_number("mstep_maxit", new.mstep_maxit, 1)
        whole_number("convergence_precision", new.convergence_precision, 0)
        whole_number("max_restarts", new.optim.max_restarts, 0)
        one_of("convergence_method", new.convergence_method, ("sum", "mean", "median"))
        one_of("mstep", new.mstep, FAMILIES)
        one_of("integration", new.integration, ("nodes", "cubature"))
        if new.convergence_custom is not None:
            rules = ("relative_npl", "running_average")
            one_of("convergence_custom", new.convergence_custom, rules)
        for name in ("convergence_crit", "log_ml_error"):
            if not (isinstance(value := getattr(new, name), Real) and float(value) > 0):
                raise InputError(f"{name} must be positive, not {value!r}")
        if new.njobs is not None and not whole_number("njobs", new.njobs, -1024):
            raise InputError("njobs cannot be 0")
        generator(new.seed)
        return new

    def is_settled(self, history: list[Array], forecast: Array, ease: float) -> bool:
        """Whether the next step, whose log evidences are `forecast`, is too small to matter."""
        reduce = getattr(np, self.convergence_method)
        *past, new = (
            reduce(values.round(self.convergence_precision)) for values in [*history[-5:], forecast]
        )
        change = abs(new - past[-1])
        if self.convergence_custom == "relative_npl":
            change = change / abs(new) if len(history) > 1 else np.inf
        elif self.convergence_custom == "running_average":
            change = abs(new - np.mean(past)) if len(history) > 5 else np.inf
        return bool(change < ease * self.convergence_crit)
