"""Time and peak memory where no peer does the job. Each runs in a process of its own."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator

HEADER = "| Work, with start-up | Seconds | Peak MB |\n|---|--:|--:|"
SETUP = "import latentia, numpy; from latentia import pmc; from benchmarks.models import *; "
DEMO = ["-m", "latentia", "fit", "examples/us_gdp.csv", "-c", "growth", "-o", os.devnull]


def measure(work: str, arguments: list[str], warm: bool = True, **environment: str) -> str:
    for _ in range(1 + warm):
        start = time.perf_counter()
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        child = subprocess.Popen(
            [sys.executable, *arguments], env=os.environ | environment, **quiet
        )
        _, status, usage = os.wait4(child.pid, 0)
        if status:
            raise RuntimeError(f"{work} failed")
    return f"| {work} | {time.perf_counter() - start:.1f} | {usage.ru_maxrss / 1024:.0f} |"


def on_simulated(work: str, tables: str, n: int, code: str, warm: bool = True) -> str:
    data = f"m = pmc.PMCModel.from_dict({tables}); y = pmc.simulate(m, {n}, 0)[1]; "
    return measure(work, ["-c", SETUP + data + code], warm)


def rows() -> Iterator[str]:
    yield measure("`latentia --help`", ["-m", "latentia", "--help"])
    with tempfile.TemporaryDirectory() as empty:
        yield measure("the demo's fit, compiling", DEMO, warm=False, NUMBA_CACHE_DIR=empty)
    yield measure("the demo's fit", DEMO)
    work = "`classify`, Gaussian HMM, K = 4, N = 1e7"
    yield on_simulated(work, "gaussian_hmm(4)", 10**7, "pmc.classify(m, y)")
    for n in (5_000, 50_000, 500_000):
        work = f"`fit` with defaults, Clayton chain, N = {n:,}"
        yield on_simulated(work, "chain('HMC-DN', 'Clayton')", n, "latentia.fit(y)")
    holes = "y[numpy.random.default_rng(0).random(len(y)) < 0.1] = numpy.nan; "
    for copula, tau in (("Gauss", 0.5), ("Clayton", 0.9)):
        work = f"`impute`, {copula} chain, τ = {tau}, N = 1e6, 10 % missing"
        tables = f"chain('HMC-DN', '{copula}', tau={tau})"
        yield on_simulated(work, tables, 10**6, holes + "pmc.impute(m, y)", warm=tau < 0.9)
