"""One tab's files, its queue of work, and what it has to show."""

import asyncio
import itertools
import os
import pickle
import re
import shutil
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar

from latentia.gui.worker import Failure, Worker

PATIENCE = 60  # seconds for a tab to load; and for which it keeps its work without a connection
_RECENT = 5
_UNFIT = re.compile(r'[\x00-\x1f/\\:*?"<>|]' if os.name == "nt" else r"[\x00-\x1f/\\]")  # in names


class Session:
    """`shown` holds the bench's values for the page, and `on` follows their changes.

    Beside those, the topics are "job", "log" and "recent".
    """

    _open: ClassVar[set["Session"]] = set()

    def __init__(self, parent: Path, start: Path | None, max_upload: int, worker: Worker) -> None:
        self.start, self.max_upload = start, max_upload
        self.folder = Path(tempfile.mkdtemp(dir=parent))
        self.shown: dict[str, Any] = {}
        self.recent: list[Path] = []
        self.worker, self._turn, self._numbers = worker, asyncio.Lock(), itertools.count()
        self._jobs: set[asyncio.Task[Any]] = set()
        self._listeners: dict[str, list[Callable[[Any], object]]] = defaultdict(list)
        self._open.add(self)

    def on(self, topic: str, listener: Callable[[Any], object]) -> None:
        self._listeners[topic].append(listener)

    def tell(self, topic: str, value: Any) -> None:
        for listener in self._listeners[topic]:
            listener(value)

    def place(self, name: str) -> Path:
        """Where a new file goes. It keeps its name, so that messages and the script can use it."""
        folder = self.folder / str(next(self._numbers))
        folder.mkdir()
        name = _UNFIT.sub("_", name).encode()[-200:].decode(errors="ignore")
        return folder / (name if name.strip(". -") else "upload")

    def remember(self, path: Path) -> None:
        self.recent = [path, *(old for old in self.recent if old.name != path.name)][:_RECENT]
        self.tell("recent", self.recent)

    def plain(self, text: str) -> str:
        """Text in which the tab's files go by their names alone."""
        folders = "|".join(map(re.escape, (self.folder.as_posix(), str(self.folder))))
        return re.sub(rf"(?:{folders})[/{re.escape(os.sep)}]\d+[/{re.escape(os.sep)}]", "", text)

    async def run(self, title: str, action: str, **arguments: Any) -> Any:
        """Do one of the bench's actions, after those before it. It may raise `Failure`."""
        job = asyncio.create_task(self._run(title, action, arguments))
        self._jobs.add(job)
        await asyncio.wait([job])
        self._jobs.remove(job)
        if not self._jobs:
            self.tell("job", None)
        if job.cancelled():
            self.tell("log", f"{title}: cancelled")
            await self.wake()
            raise Failure("Cancelled.")
        answer, changed = job.result()
        topics = [key[1:] for key in changed if key.startswith("_")]
        for topic in topics:
            kept = self.worker.kept.get(f"_{topic}")
            self.shown[topic] = pickle.loads(kept) if kept else None
        for topic in topics:
            self.tell(topic, self.shown[topic])
        return answer

    async def _run(self, title: str, action: str, arguments: dict[str, Any]) -> Any:
        def hear(kind: str, *content: Any) -> None:
            if kind == "warning":
                return self.tell("log", f"Warning: {self.plain(*content)}")
            done, total, description = content
            self.tell("job", (f"{title}: {description}", done / total if total else None))

        async with self._turn:
            if self not in self._open:
                raise Failure("The tab is closed.")
            began = time.monotonic()
            self.tell("job", (f"{title}…", None))
            try:
                reply = await self.worker.call(action, arguments, hear)
            except Failure as failure:
                self.tell("log", f"{title} failed: {self.plain(str(failure))}")
                raise Failure(self.plain(str(failure))) from None
            self.tell("log", f"{title}: {time.monotonic() - began:.1f} s")
            return reply

    async def idle(self) -> bool:
        """Wait until `shown` holds the outcome of all the work. False if that was cancelled."""
        ended: set[asyncio.Task[Any]] = set()
        while unfinished := [job for job in self._jobs if not job.done()]:
            ended |= (await asyncio.wait(unfinished))[0]
        return not any(job.cancelled() for job in ended)

    async def wake(self) -> None:
        """Start the worker ahead of its next job."""
        async with self._turn:
            if self in self._open:
                await self.worker.start()

    def cancel(self) -> None:
        """Stop the running job and those that wait. Earlier results stay."""
        if [job for job in self._jobs if job.cancel()]:
            self.worker.stop()

    def close(self) -> None:
        self._listeners.clear()
        self.cancel()
        self.worker.stop()
        self._open.discard(self)
        shutil.rmtree(self.folder, ignore_errors=True)

    @classmethod
    def close_all(cls) -> None:
        for session in list(cls._open):
            session.close()
