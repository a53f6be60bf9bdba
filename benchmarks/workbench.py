"""What the workbench adds to the same work in Python, by the clock, in headless Chromium."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import pandas as pd

import latentia
from benchmarks.models import gaussian_hmm
from tests.gui.driving import LAPTOP, Tab, chromium, find_browser, workbench

HEADER = "| Work | Workbench, s | Python, s | Added, s |\n|---|--:|--:|--:|"
MODEL = latentia.pmc.PMCModel.from_dict(gaussian_hmm(3))
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "LOKY_MAX_CPU_COUNT": "1"}
# One model, since a search among many would hide the workbench's share of the time.
FIELDS = {"Number of states": "3", "Margins to try": "norm", "Copulas to try": "none"}
FIT = "latentia.fit(data, 3, margins='norm', copulas=None).summary()"
READ = "data = latentia.read_table({!r}, 'y', time='time')"


def _table(path: Path, n: int) -> Path:
    times = pd.date_range("2020", periods=n, freq="min", name="time")
    y = latentia.pmc.simulate(MODEL, n, 0)[1]
    latentia.io.write_table(pd.DataFrame({"y": y}, times), path)
    return path


def _seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def _row(name: str, own: float, python: float) -> str:
    return f"| {name} | {own:.2f} | {python:.2f} | {own - python:.2f} |"


def _until(tab: Tab, selector: str, text: str = "") -> None:
    """Playwright's own waits look again only every half second."""
    found = f"[...document.querySelectorAll({selector!r})]"
    tab.page.wait_for_function(f"{found}.some(each => each.textContent.includes({text!r}))")


def _use(tab: Tab, path: Path) -> list[float]:
    """Seconds from the upload to the preview and to the chart, and from the click to the result."""
    start = time.perf_counter()
    tab.upload(path)
    _until(tab, ".bar > .title", path.name)
    preview = time.perf_counter() - start
    _until(tab, ".chart canvas")
    chart = time.perf_counter() - start
    tab.text("More of the model").click()
    for label, option in FIELDS.items():
        tab.pick(label, option)
    tab.page.get_by_role("button", name="Fit").hover()
    start = time.perf_counter()
    tab.page.mouse.down()
    tab.page.mouse.up()
    _until(tab, ".card:has(.text)", "BIC")
    _until(tab, ".chart canvas")
    result = time.perf_counter() - start
    tab.click("Reset")
    tab.answer("Clear them")
    tab.settle()
    return [preview, chart, result]


def _in_python(path: Path) -> list[float]:
    scope = {"latentia": latentia}
    reading = _seconds(lambda: exec(READ.format(str(path)), scope))
    return [reading, reading, _seconds(lambda: exec(FIT, scope))]


def rows() -> Iterator[str]:
    if not find_browser():
        yield "| Left out: there is no Chromium | | | |"
        return
    env = os.environ | ONE_THREAD
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        files = {n: _table(Path(folder, f"{n}.csv"), n) for n in (100, 10**4, 10**6)}
        for n in (100, 10**4):
            _in_python(files[n])  # compiles the kernels
        command = [sys.executable, "-c", f"import latentia; {READ.format(str(files[100]))}; {FIT}"]
        cold = _seconds(partial(subprocess.run, command, env=env, check=True))
        context, start = browser.new_context(viewport=LAPTOP), time.perf_counter()
        with workbench(env=env) as server:
            tab = Tab(context, server.link)
            shown = time.perf_counter() - start
            yield f"| Command to page | {shown:.2f} | | |"
            _, chart, result = _use(tab, files[100])
            yield _row("Command to first result, 100 rows", shown + chart + result, cold)
            _use(tab, files[10**4])  # so that both sides have loaded the same kernels
            names = ("upload to preview", "upload to chart", "click to result")
            for n, path in files.items():
                for name, *times in zip(names, _use(tab, path), _in_python(path), strict=True):
                    yield _row(f"{n:,} rows, {name}", *times)


if __name__ == "__main__":
    for row in rows():
        print(row, flush=True)
