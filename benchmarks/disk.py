"""Time and peak memory of `latentia.disk.fit`, with the search, writing the states too.

Each job runs in a process of its own, whose peak counts mapped pages. The largest needs 4 GB of
room in the temporary folder.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

HEADER = (
    "| Series | Rows | Passes | Seconds | CPU seconds | Peak MB | Largest error, in se | "
    "Log-likelihood less in memory |\n|---|--:|--:|--:|--:|--:|--:|--:|"
)
CLAYTON, SIZES = "chain('HMC-DN', 'Clayton')", (10**6, 10**7, 10**8)
# The name, the model's tables, the copulas to fit, the share of missing rows, format and sizes.
JOBS = [
    ("Gaussian, 3 states, .npy", "gaussian_hmm(3)", "auto", 0, ".npy", SIZES),
    ("Clayton chain, family given, Parquet", CLAYTON, "Clayton", 0, ".parquet", SIZES),
    ("Gauss chain, 1 % missing, .npy", "chain('HMC-DN')", "auto", 0.01, ".npy", SIZES[:2]),
]
SETUP = """
import numpy as np, latentia
from latentia import pmc
from benchmarks.models import *
model, n, path = pmc.PMCModel.from_dict({tables}), {n}, {path!r}
"""
MAKE = """
import pandas as pd
y = np.concatenate([pmc.simulate(model, 10**6, seed)[1] for seed in range(n // 10**6)])
y[np.random.default_rng(0).choice(n, int({missing} * n), replace=False)] = np.nan
np.save(path, y) if path.endswith(".npy") else pd.DataFrame({{"y": y}}).to_parquet(path)
"""
FIT = """
from latentia.pmc.uncertainty.parameters import named_parameters
found = latentia.disk.fit(path, copulas={copulas!r}, out=path.replace("series.", "states."))
assert found.converged and found.n_states == model.K, found.summary()
found.save(path + ".toml")
truth = {{p.name: p.value for p in named_parameters(model, ["y"])}}
known = [e for e in found.record.errors if e.se and e.parameter in truth]
print(found.passes, max(abs(e.estimate - truth[e.parameter]) / e.se for e in known))
"""
COMPARE = """
import pandas as pd
y = np.load(path) if path.endswith(".npy") else pd.read_parquet(path)
print(latentia.load(path + ".toml").log_lik - latentia.fit(y, copulas={copulas!r}).log_lik)
"""


def _run(code: str) -> tuple[str, float, float, float]:
    """What it printed, its seconds by the clock and on the CPU, and its peak in MB."""
    start = time.perf_counter()
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE, text=True) as child:
        printed, (_, status, usage) = child.stdout.read(), os.wait4(child.pid, 0)
    if status:
        raise RuntimeError(f"this failed: {code}")
    seconds = time.perf_counter() - start
    return printed, seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def row(name: str, tables: str, copulas: str, missing: float, suffix: str, n: int) -> str:
    with tempfile.TemporaryDirectory() as folder:
        given = {"tables": tables, "copulas": copulas, "n": n, "missing": missing}
        given["path"] = str(Path(folder, f"series{suffix}"))
        _run((SETUP + MAKE).format(**given))
        printed, seconds, cpu, peak = _run((SETUP + FIT).format(**given))
        gap = f"{float(_run((SETUP + COMPARE).format(**given))[0]):.1e}" if n <= 10**6 else ""
    passes, error = printed.split()
    figures = f"{seconds:.0f} | {cpu:.0f} | {peak:.0f} | {float(error):.1f} | {gap}"
    return f"| {name} | {n:,} | {passes} | {figures} |"


def rows() -> Iterator[str]:
    for *job, sizes in JOBS:
        yield from (row(*job, n) for n in sizes)
