"""How each operation's processor time and memory grow from 1e5 to 1e6 rows."""

import functools
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable, Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd

import latentia
from benchmarks.models import chain, gaussian_hmm
from latentia import copulas, diagnostics, missing, pmc

HEADER = (
    "| Work | 100 rows, ms | 1e5, ms | 1e6, ms | Growth | 1e6, MB | Growth |\n|---|" + "--:|" * 6
)
PLAIN = pmc.PMCModel.from_dict(gaussian_hmm(3))
LINKED = pmc.PMCModel.from_dict(chain("HMC-DN", "Clayton"))
PAIRED = pmc.PMCModel.from_dict(chain("PMC", "BB1", pair=True, dist="t", df=5))
CLAYTON, FEW = LINKED.copula(0, 0), {"max_iter": 3, "tol": 0.0}


@functools.cache
def inputs(n: int, folder: Path) -> Any:
    rng, (states, plain) = np.random.default_rng(1), pmc.simulate(PLAIN, n, 0)
    y = pmc.simulate(LINKED, n, 0)[1]
    holes = np.where(rng.random(n) < 0.1, np.nan, y)
    table = pd.DataFrame({"y": y}, pd.date_range("2020", periods=n, freq="min", name="time"))
    for suffix in ("csv", "parquet"):
        latentia.io.write_table(table, folder / f"{n}.{suffix}")
    side = int(n**0.5)
    rings = np.sin(np.hypot(*np.indices((side, side))) * 20 / side) > 0
    return SimpleNamespace(
        n=n, plain=plain, y=y, holes=holes, table=table, folder=folder,
        counts=rng.poisson(1.0 + 4 * states), short=np.array_split(plain, max(n // 20, 1)),
        channels=plain[:, None] + rng.standard_normal((n, 5)), pairs=CLAYTON.sample(n, seed=0),
        image=rings + 0.7 * rng.standard_normal(rings.shape),
        fitted=latentia.fit(plain, 3, margins="norm", copulas=None),
    )  # fmt: skip


def _again(d: Any) -> Any:
    """The fit, with nothing remembered."""
    record = d.fitted.record.model_copy(update={"errors": []})
    return latentia.FitResult(d.fitted.model, record, d.fitted.dataset, fitted_here=True)


def _stream(d: Any) -> None:
    update = d.fitted.stream().update
    for value in d.plain.tolist():
        update(value)


WORK: dict[str, Callable[[Any], Any]] = {
    "NumPy's `sort`, for comparison": lambda d: np.sort(d.y),
    "NumPy's `argsort`, for comparison": lambda d: np.argsort(d.y),
    "pandas' `read_csv`, for comparison": lambda d: pd.read_csv(
        d.folder / f"{d.n}.csv", parse_dates=[0]
    ),
    "`read_table`, CSV": lambda d: latentia.read_table(d.folder / f"{d.n}.csv", "y", time="time"),
    "`read_table`, Parquet": lambda d: latentia.read_table(
        d.folder / f"{d.n}.parquet", "y", time="time"
    ),
    "`write_table`, CSV": lambda d: latentia.io.write_table(d.table, d.folder / "out.csv"),
    "`fit`, defaults": lambda d: latentia.fit(d.y),
    "`fit`, 3 plain states": lambda d: latentia.fit(d.plain, 3, copulas=None),
    "`fit`, Clayton, 10 % missing": lambda d: latentia.fit(
        d.holes, 2, margins="norm", copulas="Clayton"
    ),
    "`fit`, counts": lambda d: latentia.fit(d.counts, 3, copulas=None),
    "`fit`, 5 channels": lambda d: latentia.fit(d.channels, 3, copulas=None),
    "`fit`, a season": lambda d: latentia.fit(d.plain, 3, margins="norm", copulas=None, season=24),
    "`fit`, sequences of 20 rows": lambda d: latentia.fit(d.short, 3, copulas=None),
    "`states`, `path` and `filtered_probs`": lambda d: [
        getattr(_again(d), name) for name in ("states", "path", "filtered_probs")
    ],
    "`standard_errors`": lambda d: _again(d).standard_errors(),
    "`check`, 19 replicates": lambda d: _again(d).check(B=19),
    "`outliers`": lambda d: _again(d).outliers(),
    "`stream`": _stream,
    "`simulate`, pair margins and BB1": lambda d: pmc.simulate(PAIRED, d.n, 0),
    "`classify`, pair margins and BB1": lambda d: pmc.classify(PAIRED, d.y),
    "`ice`, 3 iterations": lambda d: pmc.ice(LINKED, d.y, FEW),
    "`sem`, 3 iterations": lambda d: pmc.sem(LINKED, d.y, {"max_iter": 3}),
    "`classify`, 10 % missing": lambda d: pmc.classify(LINKED, d.holes),
    "`ice`, 3 iterations, 10 % missing": lambda d: pmc.ice(LINKED, d.holes, FEW),
    "`predictive_pit`, 10 % missing": lambda d: pmc.predictive_pit(LINKED, d.holes),
    "`impute`, 10 % missing": lambda d: pmc.impute(LINKED, d.holes),
    "`forecast`, 10 % missing": lambda d: pmc.forecast(LINKED, d.holes, 24),
    "`flag_outliers`, 10 % missing": lambda d: pmc.flag_outliers(LINKED, d.holes),
    "`segment`": lambda d: latentia.segment(d.image, 2),
    "`missing.mcar`": lambda d: missing.mcar(d.channels, 0.2, seed=0),
    "a copula's `sample`": lambda d: CLAYTON.sample(d.n, seed=0),
    "a copula's `fit`": lambda d: type(CLAYTON).fit(d.pairs),
    "`fit_best`": lambda d: copulas.CopulaVirt.fit_best(d.pairs),
    "`radial_symmetry_test`, 19 replicates": lambda d: diagnostics.radial_symmetry_test(
        *d.pairs.T, B=19
    ),
    "`mks_2samp`": lambda d: diagnostics.mks_2samp(d.pairs[::2], d.pairs[1::2]),
}


def _seconds(work: Callable[[Any], Any], data: Any) -> float:
    times: list[float] = []
    while len(times) < 5 and sum(times) < 1:
        start = time.process_time()
        work(data)
        times.append(time.process_time() - start)
    return min(times)


def _megabytes(work: Callable[[Any], Any], data: Any) -> float:
    """The peak of what Python and NumPy allocate beside the input."""
    tracemalloc.start()
    work(data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def rows(only: str = "") -> Iterator[str]:
    with tempfile.TemporaryDirectory() as folder:
        sizes = [inputs(n, Path(folder)) for n in (100, 10**5, 10**6)]
        for name, work in WORK.items():
            if only in name:
                work(sizes[1])
                tiny, small, large = (1e3 * _seconds(work, data) for data in sizes)
                less, more = (_megabytes(work, data) for data in sizes[1:])
                times = f"{tiny:,.2f} | {small:,.1f} | {large:,.0f} | {large / small:.1f}"
                yield f"| {name} | {times} | {more:,.0f} | {more / less:.1f} |"


if __name__ == "__main__":
    print(*rows(*sys.argv[1:]), sep="\n")
