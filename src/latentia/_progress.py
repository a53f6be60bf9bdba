"""A progress bar that appears only on a terminal, and only once the work proves long."""

import itertools
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

Listener = Callable[[int, int | None, str], object]
_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


@contextmanager
def reporting_to(listener: Listener) -> Iterator[None]:
    """Within this block, `listener(done, total, description)` takes the place of every bar."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


@contextmanager
def progress_bar(total: int | None, enabled: bool = True) -> Iterator[Callable[[str], object]]:
    """Yield a function to call, with a description, as each of at most `total` stages begins."""
    if enabled and (listener := _listener.get()):
        done = itertools.count()
        yield lambda description: listener(next(done), total, description)
        return
    if not (enabled and sys.stderr and sys.stderr.isatty()):
        yield lambda description: None
        return
    from rich import console, progress

    columns = (progress.BarColumn(), progress.TimeElapsedColumn(), "{task.description}")
    bar = progress.Progress(
        *columns, console=console.Console(stderr=True), transient=True, redirect_stdout=False
    )
    task = bar.add_task("", total=total, completed=-1)
    delay = threading.Timer(1.0, bar.start)
    delay.start()
    try:
        yield lambda description: bar.update(task, advance=1, description=description)
    finally:
        delay.cancel()
        delay.join()
        bar.stop()
