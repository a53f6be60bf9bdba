"""Each command's wall time, with start-up, beside the cost of reading its file with pandas."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from benchmarks.models import chain
from latentia import pmc

HEADER = "| Command | 100 rows, s | 1e4, s | 1e6, s |\n|---|" + "--:|" * 3
SIZES = (100, 10**4, 10**6)
SERIES = "gaps.csv -c Y --time time"
COMMANDS = [
    f"fit {SERIES}",
    f"fit {SERIES} -k 2 --copulas none --plot out.png --report out.html",
    "fit-large whole.npy -k 2",
    f"check {SERIES} -k 2 --copulas none --replicates 19",
    f"impute {SERIES} -m model.toml",
    f"forecast {SERIES} -m model.toml --horizon 24",
    f"outliers {SERIES} -m model.toml",
    "watch -m model.toml -c Y",
    "simulate -m model.toml -n {n}",
    "classify -m model.toml -d gaps.csv -c Y",
    "estimate -m model.toml -d gaps.csv -c Y --max-iter 10",
    "missingness-lr-test -m model.toml -d gaps.csv -c Y",
    "segment image.png -k 2",
    "classify-image -m model.toml -i image.png",
    "estimate-image -m model.toml -i image.png --max-iter 10 --fit-margins",
    "subjects trials.csv -m rw1a1b",
]


def _write_inputs(folder: Path, n: int) -> None:
    rng, model = np.random.default_rng(1), pmc.PMCModel.from_dict(chain("HMC-DN", "GH"))
    model.save(folder / "model.toml")
    np.save(folder / "whole.npy", y := pmc.simulate(model, n, 0)[1])
    times = pd.date_range("2020", periods=n, freq="min", name="time")
    pd.DataFrame({"Y": np.where(rng.random(n) < 0.02, np.nan, y)}, times).to_csv(
        folder / "gaps.csv"
    )
    side = int(n**0.5)
    rings = np.sin(np.hypot(*np.indices((side, side))) * 20 / side) > 0
    pixels = 100 + 50 * rings + 25 * rng.standard_normal(rings.shape)
    Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(folder / "image.png")
    length = min(200, n // 5)
    values, rows = np.full((n // length, 2), 0.5), np.arange(n // length)
    rate, sharpness, trials = rng.beta(3, 4, len(rows)), rng.gamma(8, 0.5, len(rows)), []
    for _ in range(length):
        choices = (rng.logistic(size=len(rows)) < sharpness * np.diff(values)[:, 0]).astype(int)
        rewards = (rng.random(len(rows)) < 0.3 + 0.4 * choices).astype(int)
        values[rows, choices] += rate * (rewards - values[rows, choices])
        trials.append(pd.DataFrame({"subject": rows, "choices": choices, "rewards": rewards}))
    pd.concat(trials).sort_values("subject", kind="stable").to_csv(
        folder / "trials.csv", index=False
    )


def _seconds(arguments: list[str], folder: Path) -> float:
    """A run that had to compile is repeated. Bytecode is kept, as in an installed package."""
    command = [sys.executable, *arguments]
    settings = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONUNBUFFERED": ""}
    for _ in range(2):
        with (folder / "gaps.csv").open() as lines, (folder / "printed.txt").open("w") as out:
            start = time.perf_counter()
            streams = {"stdin": lines, "stdout": out, "stderr": subprocess.PIPE}
            done = subprocess.run(command, cwd=folder, env=settings, check=True, **streams)
        if b"compiling" not in done.stderr:
            break
    return time.perf_counter() - start


def rows() -> Iterator[str]:
    with tempfile.TemporaryDirectory() as root:
        folders = {n: Path(root, str(n)) for n in SIZES}
        for n, folder in folders.items():
            folder.mkdir()
            _write_inputs(folder, n)
        reading = ["-c", "import pandas; pandas.read_csv('gaps.csv', parse_dates=[0])"]
        times = [f"{_seconds(reading, folder):.1f}" for folder in folders.values()]
        yield f"| pandas' `read_csv`, for comparison | {' | '.join(times)} |"
        _seconds(["-m", "latentia", *COMMANDS[1].split()], folders[SIZES[0]])  # writes bytecode
        for command in COMMANDS:
            runs = [(["-m", "latentia", *command.format(n=n).split()], folders[n]) for n in SIZES]
            times = [f"{_seconds(*run):.1f}" for run in runs]
            yield f"| `{command.replace(SERIES, 'gaps.csv')}` | {' | '.join(times)} |"
