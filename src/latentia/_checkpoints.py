"""Interrupted fits, and the file from which they go on: JSON, rewritten as a fit advances."""

import hashlib
import json
import logging
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from latentia._files import PathLike, atomic_path, check_outputs
from latentia.exceptions import INTERRUPTED, InputError, Interrupted

T = TypeVar("T")

_FORMAT, _VERSION = "latentia checkpoint", 1
_INTERVAL = 5.0  # seconds between writes


def _plain(value: Any) -> Any:
    return value.tolist()


def _identity(value: Any) -> Any:
    """What stands for a value that JSON cannot hold."""
    if hasattr(value, "iloc"):
        from pandas.util import hash_pandas_object

        value = hash_pandas_object(value).to_numpy()
    if getattr(getattr(value, "dtype", None), "kind", "O") in "fiub":
        return hashlib.sha256(value.tobytes()).hexdigest()
    return value.tolist() if hasattr(value, "tolist") else repr(value)


def _digest(value: Any, default: Callable[[Any], Any] = _plain) -> str:
    return hashlib.sha256(json.dumps(value, default=default).encode()).hexdigest()


class Checkpoint:
    """Named sections of a fit's state. Without a path it holds nothing.

    `job` is the data and the options. A file from another job is refused, and never replaced.
    """

    def __init__(self, path: PathLike | None, *job: Any) -> None:
        self.path, self._prefix, self._written = path, "", [time.monotonic()]
        self._content: dict[str, Any] = {"sections": {}}
        if path is None:
            return
        check_outputs([path], [])
        self._content |= {"format": _FORMAT, "version": _VERSION, "job": _digest(job, _identity)}
        if Path(path).exists():
            self._content = self._read(Path(path))

    @classmethod
    def of(cls, given: "PathLike | Checkpoint | None", *job: Any) -> "Checkpoint":
        """A file's, unless the fit is part of a larger job that has opened one."""
        return given if isinstance(given, Checkpoint) else cls(given, *job)

    def _read(self, path: Path) -> dict[str, Any]:
        try:
            found = json.loads(path.read_bytes())
        except ValueError:
            found = None
        if not isinstance(found, dict) or found.get("format") != _FORMAT:
            raise InputError(f"{path} is not a checkpoint; choose another name")
        if found.get("version") != _VERSION:
            raise InputError(f"{path} was written by a later version of latentia")
        if found.get("job") != self._content["job"]:
            raise InputError(f"the checkpoint {path} belongs to other data or options")
        if found.get("sum") != _digest(found.get("sections")):
            raise InputError(f"the checkpoint {path} is damaged; delete it to start afresh")
        return found

    def part(self, name: str) -> "Checkpoint":
        """The same file, for one of several fits."""
        other = Checkpoint(None)
        vars(other).update(vars(self), _prefix=f"{self._prefix}{name}/")
        return other

    def get(self, section: str) -> Any:
        return self._content["sections"].get(self._prefix + section)

    def put(self, section: str, state: Callable[[], Any], now: bool = False) -> None:
        """Write `state()`, if it is wanted `now` or the last write was a while ago."""
        if self.path is None or not (now or time.monotonic() > self._written[0] + _INTERVAL):
            return
        sections = self._content["sections"]
        sections[self._prefix + section] = state()
        with atomic_path(self.path) as scratch:
            whole = self._content | {"sum": _digest(sections)}
            scratch.write_text(json.dumps(whole, default=_plain))
        self._written[0] = time.monotonic()


NO_CHECKPOINT = Checkpoint(None)


def best_so_far(fitting: Callable[[], T]) -> T:
    """What `fitting` returns; or, after Ctrl-C, what it had reached."""
    try:
        return fitting()
    except Interrupted as stop:
        logging.getLogger("latentia").warning("Interrupted: the fit is unfinished.")
        return stop.best


def finished(result: T) -> T:
    """For a fit that is one step of a larger job, which Ctrl-C must stop as a whole."""
    if getattr(result, "reason", None) == INTERRUPTED:
        raise KeyboardInterrupt
    return result
