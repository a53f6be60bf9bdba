"""The likelihood of many sequences, summed over batches that may lie on other workers."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from latentia._numerics import Array
from latentia._numerics.optimize import Objective, Slope
from latentia._numerics.resident import Resident, runs_of
from latentia.pmc.estimation.gradient import Likelihood
from latentia.pmc.observations import Observations

_BATCH_ROWS, _LEAST_BATCHES = 50_000, 4


def batches_of(data: Observations) -> Resident | None:
    """The sequences in batches, if there are enough of them to share."""
    if (
        len(data) < _BATCH_ROWS * _LEAST_BATCHES
        or len(runs := runs_of(data.lengths, _BATCH_ROWS)) < _LEAST_BATCHES
    ):
        return None
    firsts = [*(data.first_rows[run[0]] for run in runs), len(data)]
    rows = map(slice, firsts, firsts[1:])
    return Resident(
        [[data.taken(own, data.lengths[run])] for own, run in zip(rows, runs, strict=True)], None
    )


def _totals(batch: Sequence[Observations], likelihood: Likelihood, x: Array) -> tuple[Any, ...]:
    total, gradient, information = 0.0, np.zeros(len(x)), np.zeros((len(x), len(x)))
    for data in batch:
        value, slope_there = likelihood.on(data)(x)
        if not np.isfinite(total := total + value):
            break
        slope = slope_there()
        gradient += slope.gradient
        information += slope.information()
    return total, gradient, information


def summed(likelihood: Likelihood, batches: Resident) -> Objective:
    """`likelihood` on all the `batches`, each of which is a list of `Observations`."""
    bare = likelihood.on(None)

    def objective(x: Array) -> tuple[float, Callable[[], Slope]]:
        parts = zip(*batches.map_all(_totals, bare, x), strict=True)
        value, gradient, information = (np.sum(part, axis=0) for part in parts)
        return value, lambda: Slope(gradient, lambda: information)

    return objective
