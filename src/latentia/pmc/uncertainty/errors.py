"""Standard errors and intervals, by named parameter."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from pydantic import BaseModel, model_validator
from scipy.special import ndtri

from latentia._numerics import Array
from latentia._numerics.bootstrap import checked_level, percentile_interval, replicates, valid
from latentia._numerics.parallel import numerical_work
from latentia._validation import one_of, whole_number
from latentia.exceptions import InputError, PMCError
from latentia.pmc.model import PMCModel
from latentia.pmc.observations import Observations
from latentia.pmc.observing import observe
from latentia.pmc.tables import frame
from latentia.pmc.uncertainty.information import Information
from latentia.pmc.uncertainty.parameters import named_parameters
from latentia.pmc.uncertainty.replicas import replica_of

MAX_PARAMETERS = 2000
FIXED, BOUNDARY, UNIDENTIFIED, OFF_PEAK = "fixed", "boundary", "not identified", "not at a maximum"


class Estimate(BaseModel):
    """One parameter. `note` says why a figure is absent, or needs care."""

    parameter: str
    estimate: float
    se: float | None = None
    lower: float | None = None
    upper: float | None = None
    note: str = ""

    @model_validator(mode="after")
    def _both_ends(self) -> Estimate:
        if (self.lower is None) != (self.upper is None):
            raise ValueError("lower and upper go together")
        return self


def _rows(names: Sequence[str], figures: Sequence[Array], notes: Sequence[str]) -> list[Estimate]:
    keys, rows = ("estimate", "se", "lower", "upper"), []
    for name, values, note in zip(names, np.transpose(figures), notes, strict=True):
        known = {key: value for key, value in zip(keys, values, strict=True) if np.isfinite(value)}
        rows.append(Estimate(parameter=name, note=str(note), **known))
    return rows


def _from_information(
    model: PMCModel, data: Observations, columns: Sequence[str], level: float
) -> list[Estimate]:
    """The delta method gives the errors. An interval is the image of the longest axis, for that
    parameter, of the likelihood's ellipsoid in the free coordinates. So it is as lopsided as those
    make it, and cannot leave the range.
    """
    shape, z = Information(model, data), float(ndtri((1 + level) / 2))
    names, *numbers = zip(*named_parameters(model, columns), strict=True)
    estimate, low, high = np.array(numbers, dtype=float)

    def values(x: Array) -> Array:
        moved = shape.likelihood.model_at(np.clip(x, *shape.box))
        return np.array([parameter.value for parameter in named_parameters(moved, columns)])

    slopes = shape.slopes(values)
    loadings = slopes @ shape.root
    se = np.linalg.norm(loadings, axis=1)
    # What one coordinate at a time can do. At a boundary slopes vanish, and this is the interval.
    moved = [values(shape.x + move) for move in np.diag(shape.reach(z))]
    lower, upper = np.min([estimate, *moved], axis=0), np.max([estimate, *moved], axis=0)
    width, room = upper - lower, np.minimum(estimate - low, high - estimate)
    flat = np.linalg.norm(slopes @ shape.flat, axis=1) > se
    at_end = (room <= 1e-3 * width) & (~flat | (room <= 1e-3) & np.isfinite(high - low))
    cases = {
        FIXED: (width == 0) & ~slopes.any(axis=1),
        BOUNDARY: at_end | (~flat & (se <= 1e-6 * width)) | shape.stuck(slopes),
        UNIDENTIFIED: flat,
        OFF_PEAK: np.abs(loadings @ (shape.gradient @ shape.root)) > 0.5 * se,
    }
    notes = np.select(list(cases.values()), list(cases), "")
    for n in np.flatnonzero(notes == ""):
        axis = shape.root @ loadings[n] * (z / se[n])
        lower[n], nearly_lower, nearly_upper, upper[n] = (
            values(shape.x + share * axis)[n] for share in (-1, -0.999, 0.999, 1)
        )
        # A path that turns back has passed through the end of the range.
        if lower[n] > nearly_lower:
            lower[n] = low[n] if np.isfinite(low[n]) else estimate[n] - z * se[n]
        if upper[n] < nearly_upper:
            upper[n] = high[n] if np.isfinite(high[n]) else estimate[n] + z * se[n]
    on_low = (notes == BOUNDARY) & at_end & (estimate - low < high - estimate)
    lower, upper = np.where(on_low, low, lower), np.where(at_end & ~on_low, high, upper)
    unknown = np.where((notes == "") | ((notes == BOUNDARY) & (width > 0)), 0.0, np.nan)
    se = np.where(notes == "", se, np.nan)
    return _rows(names, [estimate, se, lower + unknown, upper + unknown], notes.tolist())


def _replicate(
    model: PMCModel, data: Observations, columns: Sequence[str], rng: np.random.Generator
) -> list[float]:
    names = [parameter.name for parameter in named_parameters(model, columns)]
    try:
        fitted = replica_of(model, data, rng)
    except PMCError:  # counted as a replicate that failed
        return [np.nan] * len(names)
    found = {parameter.name: parameter.value for parameter in named_parameters(fitted, columns)}
    return [found.get(name, np.nan) for name in names]


@numerical_work()
def estimates(
    model: PMCModel,
    data: Observations,
    columns: Sequence[str],
    method: str = "information",
    level: float = 0.95,
    B: int = 500,
    seed: Any = 0,
    n_jobs: int | None = None,
) -> list[Estimate]:
    """The rows of `standard_errors`."""
    one_of("method", method, ("information", "bootstrap"))
    level, B = checked_level("level", level), whole_number("B", B, 10, 100_000)
    if model.n_params > MAX_PARAMETERS:
        raise InputError(
            f"the model has {model.n_params:,} parameters; standard errors take {MAX_PARAMETERS:,}"
        )
    data.require_variation(columns)
    rows = _from_information(model, data, columns, level)
    if method == "information":
        return rows
    drawn = replicates(partial(_replicate, model, data, columns), B, seed, n_jobs)
    notes = [row.note * (row.note != OFF_PEAK) for row in rows]  # refits need no maximum here
    figures = np.array([valid(drawn).std(axis=0, ddof=1), *percentile_interval(drawn, 1 - level)])
    figures[:, np.isin(notes, [FIXED, UNIDENTIFIED])] = np.nan
    estimate = np.array([row.estimate for row in rows])
    return _rows([row.parameter for row in rows], [estimate, *figures], notes)


def as_frame(rows: Sequence[Estimate]) -> Any:
    columns = {key: [getattr(row, key) for row in rows] for key in Estimate.model_fields}
    table = frame(columns, None).set_index("parameter")
    return table.astype(dict.fromkeys(("se", "lower", "upper"), float))


def standard_errors(
    model: PMCModel,
    Y: Any,
    method: str = "information",
    *,
    level: float = 0.95,
    B: int = 500,
    seed: Any = 0,
    n_jobs: int | None = None,
) -> Any:
    """A table of `estimate`, `se`, `lower`, `upper` and `note`, by parameter.

    "information" takes the curvature of the exact likelihood, of which `model` must be a maximum,
    as `mle` returns. "bootstrap" refits B series drawn from `model`, with the same gaps as Y.
    """
    data = observe(model, Y)
    columns = [str(n) for n in range(model.d)]
    return as_frame(estimates(model, data, columns, method, level, B, seed, n_jobs))
