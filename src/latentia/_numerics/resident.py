"""Pieces of data that stay where they are worked on, while only parameters and results travel."""

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import numpy as np

from latentia._numerics import Indices
from latentia._numerics.parallel import cluster, gathered, parallel_map, run_task

T = TypeVar("T")


def runs_of(sizes: Any, limit: float) -> list[Indices]:
    """Consecutive items, in runs whose sizes add up to about `limit`."""
    runs = (np.cumsum(sizes) - sizes) // limit
    return np.split(np.arange(len(runs)), np.flatnonzero(np.diff(runs)) + 1)


def _on_piece(function: Callable[..., T], job: tuple[Any, ...]) -> T:
    return function(*job)


def _itself(piece: T) -> T:
    return piece


class Resident:
    """The pieces must not depend on the number of workers; then neither does any result.

    On a cluster each is the result of a task, so Dask makes it again if its worker is lost.
    """

    def __init__(self, pieces: Sequence[Any], n_jobs: int | None) -> None:
        self.pieces, self._n_jobs, self._client = pieces, n_jobs, cluster()
        if self._client:
            self._futures = [self._client.submit(_itself, each, pure=False) for each in pieces]

    def map(self, function: Callable[..., T], jobs: Iterable[tuple[Any, ...]]) -> list[T]:
        """`function(piece, *arguments)` for each job: a piece's number, then the arguments."""
        if client := self._client:
            submit = functools.partial(client.submit, run_task, function, pure=False)
            return list(gathered(client, [submit(self._futures[n], *rest) for n, *rest in jobs]))
        work = [(self.pieces[n], *rest) for n, *rest in jobs]
        return parallel_map(functools.partial(_on_piece, function), work, self._n_jobs)

    def map_all(self, function: Callable[..., T], *arguments: Any) -> list[T]:
        return self.map(function, [(n, *arguments) for n in range(len(self.pieces))])

    def release(self) -> None:
        """Free the cluster's memory. Later work is done here."""
        self._client, self._futures = None, []
