"""Likelihoods whose subjects lie in batches, on whichever workers hold those."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np

from latentia._numerics import Array, Indices
from latentia._numerics.resident import Resident

_MOST_BATCHES = 1000


def by_batch(
    batches: Resident, counts: Any, work: Callable[..., Array], subjects: Indices, theta: Array
) -> Array:
    """The rows of `work(batch, places, theta)`. Subjects lie in order, `counts` in each batch."""
    firsts = np.cumsum(counts) - counts
    owners = firsts.searchsorted(subjects, side="right") - 1
    order = owners.argsort(kind="stable")
    runs = np.split(order, np.flatnonzero(np.diff(owners[order])) + 1)
    numbers = [int(owners[run[0]]) if len(run) else 0 for run in runs]
    jobs = [
        (n, subjects[run] - firsts[n], theta[run]) for n, run in zip(numbers, runs, strict=True)
    ]
    return np.concatenate(batches.map(work, jobs))[order.argsort()]


def _values(part: Any, subjects: Indices, theta: Array) -> Array:
    return part.log_lik(subjects, theta)


def _with_gradients(part: Any, subjects: Indices, theta: Array) -> Array:
    return np.dstack(part.gradient(subjects, theta))


class RemoteLikelihoods:
    """Likelihoods that have a method `part(slice)`, spread over the cluster in use."""

    def __init__(self, whole: Any, workers: int) -> None:
        self.names = whole.names
        ends = np.unique(
            np.linspace(0, len(self.names), min(4 * workers, _MOST_BATCHES) + 1, dtype=int)
        )
        self.batches = Resident([whole.part(slice(*pair)) for pair in pairwise(ends)], 1)
        self._counts = np.diff(ends)
        if hasattr(whole, "gradient"):
            self.gradient = self._gradient

    def log_lik(self, subjects: Indices, theta: Array) -> Array:
        return by_batch(self.batches, self._counts, _values, subjects, theta)

    def _gradient(self, subjects: Indices, theta: Array) -> tuple[Array, Array]:
        both = by_batch(self.batches, self._counts, _with_gradients, subjects, theta)
        return both[..., 0], both[..., 1:]
