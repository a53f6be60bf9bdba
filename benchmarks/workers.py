"""Default settings against one process. Each run is a new interpreter, which must start its own
workers; and what a population's fit sends to a cluster."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator

import numpy as np

import latentia
from latentia import cognitive
from tests.oracles.populations import simulated

HEADER = "| Work | One process, s | By default, s | Ratio |\n|---|--:|--:|--:|"


def _population(count: int, rows: int):
    data = list(simulated(count, rows, seed=0).y)
    return lambda n_jobs: latentia.fit_population(data, 2, n_jobs=n_jobs)


def _search(rows: int):
    y = simulated(1, rows, seed=0).y[0]
    return lambda n_jobs: latentia.fit(y, n_jobs=n_jobs)


def _bootstrap(rows: int, count: int):
    result = latentia.fit(
        simulated(1, rows, seed=0).y[0], 2, margins="t", copulas="Gauss", n_jobs=1
    )
    return lambda n_jobs: result.standard_errors("bootstrap", B=count, n_jobs=n_jobs)


def _recovery(rounds: int):
    specs = cognitive.rw1a1b_model, cognitive.rw2a1b_model
    transforms = latentia.hier.norm2beta, latentia.hier.norm2alpha, latentia.hier.norm2alpha
    models = [
        latentia.hier.EMModel([], spec.fit, ["beta", "gain", "loss"][:d], transforms[:d], spec.sim)
        for d, spec in enumerate(specs, 2)
    ]
    comparison = latentia.hier.ModelComparison(models)
    return lambda n_jobs: comparison.identify(["choices", "rewards"], rounds, seed=0, n_jobs=n_jobs)


JOBS = {
    "`fit`, 300 rows": lambda: _search(300),
    "`fit`, 5,000 rows": lambda: _search(5000),
    "50 bootstrap refits, 500 rows": lambda: _bootstrap(500, 50),
    "`fit_population`, 50 × 200 rows": lambda: _population(50, 200),
    "`fit_population`, 2,000 × 1,000 rows": lambda: _population(2000, 1000),
    "1,500 bootstrap refits, 5,000 rows": lambda: _bootstrap(5000, 1500),
    "150 rounds of model recovery": lambda: _recovery(150),
    "`fit_population`, 5,000 × 1,000 rows": lambda: _population(5000, 1000),
    "4,000 bootstrap refits, 5,000 rows": lambda: _bootstrap(5000, 4000),
    "300 rounds of model recovery": lambda: _recovery(300),
}


def _seconds(number: int, n_jobs: int | None) -> float:
    command = [sys.executable, "-m", __name__, str(number), str(n_jobs or 0)]
    environment = {key: value for key, value in os.environ.items() if key != "LOKY_MAX_CPU_COUNT"}
    return float(
        subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True).stdout
    )


def _traffic() -> str:
    import cloudpickle
    from distributed import Client, LocalCluster

    data, sent = list(simulated(1000, 1000, seed=0).y), []
    with LocalCluster(n_workers=2, threads_per_worker=1, dashboard_address=None) as cluster:
        client = Client(cluster, set_as_default=False)
        submit = client.submit

        def watched(function, *arguments, **options):
            sent.append((function.__name__, len(cloudpickle.dumps(arguments))))
            return submit(function, *arguments, **options)

        latentia.fit_population(data[:50], 2, client=client)
        client.submit, start, busy = watched, time.perf_counter(), time.thread_time()
        latentia.fit_population(data, 2, client=client)
        seconds, busy = time.perf_counter() - start, time.thread_time() - busy
        client.close()
    passes = np.array([size for name, size in sent if name == "run_task"])
    once = sum(size for name, size in sent) - passes.sum()
    return (
        f"\n1,000 × 1,000 rows on two Dask workers: {seconds:.1f} s, of which the caller computes "
        f"{busy:.1f} s. {once / 1e6:.1f} MB of data went out once, and {passes.sum() / 1e6:.1f} MB "
        f"in {len(passes):,} tasks."
    )


def rows() -> Iterator[str]:
    for number, work in enumerate(JOBS):
        runs = [[_seconds(number, n_jobs) for n_jobs in (1, None)]]
        runs += [
            [_seconds(number, n_jobs) for n_jobs in (1, None)] for _ in range(2 * (runs[0][0] < 10))
        ]
        one, default = np.min(runs, axis=0)
        yield f"| {work} | {one:.2f} | {default:.2f} | {one / default:.2f} |"
    yield _traffic()


if __name__ == "__main__":
    job, began = [*JOBS.values()][int(sys.argv[1])](), time.perf_counter()
    job(int(sys.argv[2]) or None)
    print(time.perf_counter() - began)
