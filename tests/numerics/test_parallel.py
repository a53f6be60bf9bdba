"""By default, work moves to other processes once it has proved worth it."""

import os
import threading
import time

import joblib
import pytest

from latentia._numerics import parallel


@pytest.fixture(autouse=True)
def two_cores(monkeypatch):
    monkeypatch.setattr(joblib, "cpu_count", lambda: 2)
    monkeypatch.setattr("joblib._parallel_backends.cpu_count", lambda: 2)
    monkeypatch.setattr(parallel, "_WORKERS", parallel._Workers())
    monkeypatch.setattr(parallel, "_WORTH_STARTING", 0.2)


def places(seconds, count, n_jobs=None, held=None):
    def task(number):
        time.sleep(seconds)
        return number, os.getpid(), held is None

    numbers, pids, _ = zip(*parallel.parallel_map(task, range(count), n_jobs), strict=True)
    assert numbers == tuple(range(count))
    if parallel._WORKERS._starter.is_alive():
        parallel._WORKERS._starter.join()
    return set(pids) - {os.getpid()}


def test_short_work_starts_no_workers():
    assert not places(0, 5)
    assert parallel._WORKERS._starter.ident is None


def test_long_work_moves_to_workers_unless_it_is_held_back():
    places(0.05, 8)
    assert places(0.05, 8)
    assert not places(0.05, 8, n_jobs=1)
    with parallel.with_jobs(1):
        assert not places(0.05, 8)
    assert not places(0.05, 8, held=threading.Lock())
