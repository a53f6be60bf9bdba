"""The individuals' likelihoods and gradients, from wherever their data lie."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from latentia._numerics import Array, Indices
from latentia._numerics.resident import Resident
from latentia.exceptions import InputError
from latentia.hier.remote import by_batch
from latentia.pmc.estimation.gradient import Likelihood
from latentia.pmc.observations import Observations
from latentia.population.coordinates import Coordinates


def _evaluate(
    bare: Likelihood, slopes: bool, batch: Sequence[Observations], members: Indices, free: Array
) -> Array:
    """(n, K, 1 + P) log-likelihoods and gradients; (n, K, 1) without `slopes`."""
    out = np.full((*free.shape[:2], 1 + free.shape[2] * slopes), np.nan)
    for member, points, rows in zip(members, free, out, strict=True):
        likelihood = bare.on(batch[member])
        for x, row in zip(points, rows, strict=True):
            try:
                row[0], slope = likelihood(x)
            except (InputError, ArithmeticError):  # too far out for a law or a grid: step back
                continue
            if slopes and np.isfinite(row[0]):
                row[1:] = slope().gradient
    return out


class ChainLikelihoods:
    """For `hier`. The individuals lie in the `batches` in order, `counts` in each."""

    picklable = True

    def __init__(
        self, coordinates: Coordinates, batches: Resident, counts: Any, names: Sequence[Any]
    ) -> None:
        self.coordinates, self.batches, self.names = coordinates, batches, names
        self._counts = counts

    def _evaluate(self, subjects: Indices, free: Array, slopes: bool) -> Array:
        work = partial(_evaluate, self.coordinates.likelihood, slopes)
        return by_batch(self.batches, self._counts, work, subjects, free)

    def log_lik(self, subjects: Indices, theta: Array) -> Array:
        return self._evaluate(subjects, self.coordinates.free_at(theta)[0], False)[..., 0]

    def gradient(self, subjects: Indices, theta: Array) -> tuple[Array, Array]:
        free, rates = self.coordinates.free_at(theta)
        both = self._evaluate(subjects, free, True)
        return both[..., 0], both[..., 1 + self.coordinates.moving] * rates
