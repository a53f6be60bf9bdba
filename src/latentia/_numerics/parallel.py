"""Work on several cores or on a cluster, with results that do not depend on where it is done."""

import functools
import multiprocessing
import pickle
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from typing import Any, TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

from latentia._validation import whole_number
from latentia.exceptions import InputError

T = TypeVar("T")

# Seconds. Workers take about as long to start as the first; a round trip to them costs a tenth of
# the second; and joblib ends them after 300 idle ones.
_WORTH_STARTING, _WORTH_SENDING, _IDLE = 3.0, 0.15, 280.0

_controller = functools.cache(ThreadpoolController)
_thread = threading.local()
_client: ContextVar[Any] = ContextVar("client", default=None)
_jobs: ContextVar[int | None] = ContextVar("jobs", default=None)
_is_shared: ContextVar[bool] = ContextVar("is_shared", default=False)


@contextmanager
def numerical_work() -> Iterator[None]:
    """One BLAS thread, so sums have one order; and no warnings about log 0, which is meant."""
    # Setting the limit is slow, so nested work relies on the outer one.
    nested, _thread.is_limited = getattr(_thread, "is_limited", False), True
    try:
        limit = nullcontext() if nested else _controller().limit(limits=1, user_api="blas")
        with limit, np.errstate(all="ignore"):
            yield
    except SystemError as error:  # Numba's name for a Ctrl-C that comes as a kernel returns
        cause = error.__cause__
        while isinstance(cause, SystemError):
            cause = cause.__cause__
        if isinstance(cause, KeyboardInterrupt):
            raise cause from None
        raise
    finally:
        _thread.is_limited = nested


@contextmanager
def _setting(variable: ContextVar[Any], value: Any) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


@contextmanager
def on_cluster(client: Any) -> Iterator[None]:
    """Within this block, all of latentia's parallel work runs on a Dask client's cluster."""
    if client is not None and not hasattr(client, "scheduler_info"):
        raise InputError(f"client must be a dask.distributed.Client, not {client!r:.60}")
    with _setting(_client, client or _client.get()):
        yield


def with_jobs(n_jobs: int | None) -> AbstractContextManager[None]:
    """Within this block, `n_jobs` holds for the parallel work that is given none."""
    return _setting(_jobs, checked_jobs(n_jobs) or _jobs.get())


def cluster() -> Any:
    """The Dask client in use, or None."""
    return None if _is_shared.get() else _client.get()


def _in_shared_task() -> bool:
    """Such work must not spread further."""
    return _is_shared.get() or multiprocessing.current_process().daemon


def run_task(function: Callable[..., T], *arguments: Any) -> T:
    with _setting(_is_shared, True), numerical_work():
        return function(*arguments)


def _packed(work: Any, **options: Any) -> bytes:
    """Empty if it cannot travel: a user's function may hold a lock or an open file."""
    import cloudpickle

    try:
        return cloudpickle.dumps(work, **options)
    except (pickle.PicklingError, TypeError):
        return b""


def _import_for(packed: bytes) -> None:
    pickle.loads(packed)


class _Workers:
    """When joblib's processes repay their start.

    They are started in the background, once this process has spent on work that they could have
    shared about what the start costs. So a short job never waits for them.
    """

    def __init__(self) -> None:
        self._missed, self._last_use, self._starter = 0.0, -np.inf, threading.Thread()

    def will_take(self, work: Any, spent: float, ahead: float) -> bool:
        """After `spent` seconds on one item, whether to send others that would take `ahead`."""
        from joblib import cpu_count

        if self._starter.is_alive():
            return False
        if time.monotonic() < self._last_use + _IDLE:
            # A failure inside joblib would end the workers. This trial leaves the arrays out.
            return bool(_packed(work, buffer_callback=lambda buffer: None))
        self._missed += spent
        if max(self._missed, ahead) > _WORTH_STARTING and (cores := cpu_count()) > 1:
            self._missed = 0.0
            if packed := _packed(work):
                imports = self.results(_import_for, [packed] * cores, -1)
                self._starter = threading.Thread(target=list, args=[imports], daemon=True)
                self._starter.start()
        return False

    def results(self, function: Callable[[Any], T], items: Sequence[Any], n: int) -> Iterator[T]:
        from joblib import Parallel, delayed, effective_n_jobs

        tasks = (delayed(run_task)(function, item) for item in items)
        # joblib's own batches grow to seconds each, and the last would leave the other cores idle.
        size = 1 + len(items) // (20 * effective_n_jobs(n))
        yield from Parallel(n, return_as="generator", batch_size=size, pre_dispatch="4*n_jobs")(
            tasks
        )
        self._last_use = time.monotonic() if n == -1 else self._last_use


_WORKERS = _Workers()


def _as_worthwhile(function: Callable[[Any], T], items: Sequence[Any]) -> Iterator[T]:
    """Begin here, and hand over the rest once it proves worth it."""
    each = np.inf
    for done, item in enumerate(items, 1):
        start = time.perf_counter()
        result = run_task(function, item)
        spent = time.perf_counter() - start
        yield result
        each = min(each, spent)  # the first may have had to compile
        ahead = each * (len(items) - done) * (len(items) - done > 1)
        if ahead > _WORTH_SENDING and _WORKERS.will_take((function, items[done]), spent, ahead):
            yield from _WORKERS.results(function, items[done:], -1)
            return


def gathered(client: Any, futures: list[Any]) -> Iterator[Any]:
    """Their results in order. An error or an interrupt cancels the others."""
    try:
        for future in futures:  # an interrupted `gather` would log an error for each that is left
            if future.status != "finished" and (future.exception() or future.cancelled()):
                future.result()
        yield from client.gather(futures)
    finally:
        client.cancel(futures)


def placed(client: Any, value: Any) -> Any:
    """A future of `value`. Unlike scattered data, Dask makes it again if its worker is lost."""
    return client.submit(_itself, value, pure=False)


def _itself(value: T) -> T:
    return value


def checked_jobs(n_jobs: Any) -> Any:
    if n_jobs not in (None, -1):
        whole_number("n_jobs, unless it is -1,", n_jobs, 1, 1024)
    return n_jobs


def parallel_results(
    function: Callable[[Any], T], items: Iterable[Any], n_jobs: int | None
) -> Iterator[T]:
    """`map`, on the cluster if there is one; or in `n_jobs` processes.

    −1 is one for each core, and None the same as soon as the work is worth it.
    """
    items, n_jobs = list(items), checked_jobs(n_jobs) or _jobs.get()
    if len(items) > 1 and (client := cluster()):
        shared = placed(client, function)  # it holds the data, which travel once
        tasks = [client.submit(run_task, shared, item, pure=False) for item in items]
        return gathered(client, tasks)
    if n_jobs == 1 or len(items) < 2 or _in_shared_task():
        return (run_task(function, item) for item in items)
    return _WORKERS.results(function, items, n_jobs) if n_jobs else _as_worthwhile(function, items)


def parallel_map(function: Callable[[Any], T], items: Iterable[Any], n_jobs: int | None) -> list[T]:
    return list(parallel_results(function, items, n_jobs))
