"""Work on several cores, with results that do not depend on how many."""

import functools
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

from latentia._validation import whole_number

T = TypeVar("T")

_controller = functools.cache(ThreadpoolController)


@contextmanager
def numerical_work() -> Iterator[None]:
    """One BLAS thread, so sums have one order; and no warnings about log 0, which is meant."""
    with _controller().limit(limits=1, user_api="blas"), np.errstate(all="ignore"):
        yield


def _run(function: Callable[[Any], T], item: Any) -> T:
    with numerical_work():
        return function(item)


def parallel_results(
    function: Callable[[Any], T], items: Iterable[Any], n_jobs: int | None
) -> Iterator[T]:
    """`map`, in `n_jobs` processes (−1 for one per core; None for this process alone)."""
    if n_jobs not in (None, -1):
        whole_number("n_jobs, unless it is -1,", n_jobs, 1, 1024)
    items = list(items)
    if n_jobs in (None, 1) or len(items) < 2:
        return (_run(function, item) for item in items)
    from joblib import Parallel, delayed

    return Parallel(n_jobs, return_as="generator")(delayed(_run)(function, item) for item in items)


def parallel_map(function: Callable[[Any], T], items: Iterable[Any], n_jobs: int | None) -> list[T]:
    return list(parallel_results(function, items, n_jobs))
