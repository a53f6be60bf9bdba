"""A tab's own process. Cancelling kills it, since compiled loops cannot be interrupted.

The server keeps a copy of every value that an action sets, and gives them to the next process.
Messages are pickled. They pass only between the two processes, and never come from a file.
"""

import asyncio
import logging
import os
import pickle
import queue
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from typing import IO, Any

import cloudpickle

from latentia._progress import reporting_to
from latentia.exceptions import LatentiaError

_HEADER = 8  # bytes that hold a message's length
_PAUSE = 0.2  # seconds between reports of progress, lest they swamp the page


class Failure(Exception):
    """An action that did not finish, in words for the user."""


def _packed(message: Any) -> bytes:
    body = pickle.dumps(message)
    return len(body).to_bytes(_HEADER) + body


def _kill(pid: int) -> None:
    """End a worker, and the processes with which it shares its work."""
    with suppress(ProcessLookupError):
        (os.kill if sys.platform == "win32" else os.killpg)(pid, signal.SIGTERM)


class Worker:
    """The server's end. `kept` holds the pickled values of the bench."""

    def __init__(self) -> None:
        self.kept: dict[str, bytes] = {}
        self._process: Any = None

    async def start(self) -> None:
        if self._process is None or self._process.returncode is not None:
            pipe = asyncio.subprocess.PIPE
            # -P keeps the current folder off the path. joblib would warn of being killed.
            flags = ["-P", "-W", "ignore:resource_tracker", "-m", __name__]
            self._process = await asyncio.create_subprocess_exec(
                sys.executable, *flags, stdin=pipe, stdout=pipe, start_new_session=True
            )
            self._process.stdin.write(_packed(self.kept))

    def stop(self) -> None:
        if process := self._process:
            self._process = None
            _kill(process.pid)

    async def call(
        self, action: str, arguments: dict[str, Any], hear: Callable[..., object]
    ) -> tuple[Any, list[str]]:
        """An action's answer, and the names of the values that it changed or removed."""
        await self.start()
        process = self._process
        process.stdin.write(_packed((action, arguments)))
        while True:
            try:
                size = int.from_bytes(await process.stdout.readexactly(_HEADER))
                kind, *content = pickle.loads(await process.stdout.readexactly(size))
            except asyncio.IncompleteReadError:
                self.stop()
                raise Failure("The work stopped; the computer may be out of memory.") from None
            if kind == "failed":
                raise Failure(*content)
            if kind == "done":
                answer, changes = content
                self.kept = {key: value for key, value in (self.kept | changes).items() if value}
                return answer, list(changes)
            hear(kind, *content)


def _listen(pipe: IO[bytes], requests: queue.Queue[Any]) -> None:
    while header := pipe.read(_HEADER):
        requests.put(pipe.read(int.from_bytes(header)))
    _kill(os.getpid())  # the server is gone


def _explained(error: Exception) -> str:
    if isinstance(error, LatentiaError | OSError):
        return str(error)
    if isinstance(error, MemoryError):
        return "There is not enough memory for this job."
    traceback.print_exc()
    return f"An unexpected error, {error!r}; the terminal has the details."


def main() -> None:
    requests: queue.Queue[Any] = queue.Queue()
    told = 0.0
    inward, outward = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # so that a stray print cannot corrupt a message
    threading.Thread(target=_listen, args=(inward, requests), daemon=True).start()

    def send(*message: Any) -> None:
        outward.write(_packed(message))
        outward.flush()

    def progress(*stage: Any) -> None:
        nonlocal told
        if time.monotonic() > told + _PAUSE:
            told = time.monotonic()
            send("progress", *stage)

    class Forward(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            send("warning", record.getMessage())

    logging.getLogger("latentia").addHandler(Forward(logging.WARNING))
    os.environ["MPLBACKEND"] = "agg"
    from numba.core import event

    from latentia.gui.bench import perform

    class Compiling(event.Listener):
        def on_start(self, started: Any) -> None:
            progress(0, None, "compiling for this computer; later runs will be faster")

        def on_end(self, ended: Any) -> None:
            pass

    event.register("numba:compile", Compiling())
    values = {key: pickle.loads(value) for key, value in pickle.loads(requests.get()).items()}
    while True:
        action, arguments = pickle.loads(requests.get())
        told, after = 0.0, dict(values)  # a failed action changes nothing
        try:
            with reporting_to(progress):
                answer = perform(after, action, arguments)
            changes = {
                key: cloudpickle.dumps(after[key]) if key in after else b""
                for key in {**values, **after}
                if after.get(key) is not values.get(key)
            }
        except Exception as error:
            send("failed", _explained(error))
        else:
            values = after
            send("done", answer, changes)


if __name__ == "__main__":
    main()
