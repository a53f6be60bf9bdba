"""Pieces of data that stay where they are worked on, while only parameters and results travel."""

import functools
import pickle
import shutil
import tempfile
import weakref
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import cloudpickle
import numpy as np

from latentia._numerics import Indices
from latentia._numerics.parallel import cluster, gathered, parallel_map, placed, run_task

T = TypeVar("T")


def runs_of(sizes: Any, limit: float) -> list[Indices]:
    """Consecutive items, in runs whose sizes add up to about `limit`."""
    runs = (np.cumsum(sizes) - sizes) // limit
    return np.split(np.arange(len(runs)), np.flatnonzero(np.diff(runs)) + 1)


_READ: dict[Path, dict[str, Any]] = {}  # in a worker, the pieces of the last folder


class _Folder:
    """A private folder, which goes when nothing refers to it."""

    def __init__(self) -> None:
        self.name = tempfile.mkdtemp(prefix="latentia-")
        weakref.finalize(self, shutil.rmtree, self.name, ignore_errors=True)


class _Piece:
    """On its way to a local worker it is only the name of a file, which that worker reads once."""

    def __init__(self, value: Any, folder: Callable[[], Any] | None = None) -> None:
        self.value, self._folder, self._path = value, folder, Path()

    def __reduce__(self) -> Any:
        if self._folder and not self._path.name:
            path = Path(self._folder().name, str(id(self)))
            path.write_bytes(cloudpickle.dumps(self.value))
            self._path = path
        return _read, (self._path,)


def _read(path: Path) -> _Piece:
    if path.parent not in _READ:
        _READ.clear()
    pieces = _READ.setdefault(path.parent, {})
    if path.name not in pieces:
        pieces[path.name] = _Piece(pickle.loads(path.read_bytes()))
    return pieces[path.name]


def _on_piece(function: Callable[..., T], job: tuple[Any, ...]) -> T:
    return function(job[0].value, *job[1:])


class Resident:
    """The pieces must not depend on the number of workers; then neither does any result."""

    def __init__(self, pieces: Sequence[Any], n_jobs: int | None) -> None:
        self.pieces, self._n_jobs, self._client = pieces, n_jobs, cluster()
        if self._client:
            self._futures = [placed(self._client, each) for each in pieces]

    @functools.cached_property
    def _local(self) -> list[_Piece]:
        folder = functools.cache(_Folder)
        return [_Piece(each, folder) for each in self.pieces]

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_local"}

    def map(self, function: Callable[..., T], jobs: Iterable[tuple[Any, ...]]) -> list[T]:
        """`function(piece, *arguments)` for each job: a piece's number, then the arguments."""
        if client := self._client:
            submit = functools.partial(client.submit, run_task, function, pure=False)
            return list(gathered(client, [submit(self._futures[n], *rest) for n, *rest in jobs]))
        work = [(self._local[n], *rest) for n, *rest in jobs]
        return parallel_map(functools.partial(_on_piece, function), work, self._n_jobs)

    def map_all(self, function: Callable[..., T], *arguments: Any) -> list[T]:
        return self.map(function, [(n, *arguments) for n in range(len(self.pieces))])

    def release(self) -> None:
        """Free the cluster's memory. Later work is done here."""
        self._client, self._futures = None, []
        vars(self).pop("_local", None)
