"""Simulated files to try the workbench on."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from PIL import Image

from latentia import cognitive, io, pmc


def _sensor(path: Path) -> None:
    laws = [{"loc": 12.0, "scale": 1.2}, {"loc": 19.0, "scale": 2.4}]
    model = pmc.PMCModel.from_dict(
        {
            "model": {"variant": "HMC-DN"},
            "prior": {"A": [[0.98, 0.02], [0.035, 0.965]]},
            "margins": [{"i": i, "dist": "norm", "params": law} for i, law in enumerate(laws)],
            "copulas": [
                {"i": i, "j": j, "name": "Gauss", "tau": 0.45 * (i == j)}
                for i, j in np.ndindex(2, 2)
            ],
        }
    )
    flow = pmc.simulate(model, 720, seed=4)[1].round(3)
    flow[np.r_[95:104, 300:318, 520:526, 610]] = np.nan
    hours = pd.date_range("2025-03-01", periods=len(flow), freq="h", name="time")
    io.write_table(pd.DataFrame({"flow": flow}, hours), path)


def _cells(path: Path) -> None:
    rng, (rows, columns) = np.random.default_rng(0), np.indices((160, 240))
    level = np.zeros(rows.shape)
    for row, column, radius in ((45, 50, 32), (110, 105, 38), (50, 170, 28), (120, 200, 26)):
        distance = np.hypot(rows - row, columns - column)
        level += (distance < radius) * 1.0 + (distance < radius / 2.4)
    noisy = 70 + 55 * level + rng.normal(0, 22, level.shape)
    Image.fromarray(noisy.clip(0, 255).astype(np.uint8)).save(path)


def _learning(path: Path) -> None:
    rng, subjects = np.random.default_rng(0), 20
    parameters = np.column_stack([rng.uniform(2, 8, subjects), rng.uniform(0.15, 0.6, subjects)])
    drawn = cognitive.rw1a1b_sim(parameters, seed=0)
    subject, block, trial = np.indices(np.shape(drawn["choices"])).reshape(3, -1) + 1
    columns = {name: np.ravel(drawn[name]) for name in ("choices", "rewards")}
    table = pd.DataFrame({"subject": subject, "block": block, "trial": trial, **columns})
    io.write_table(table, path)


class Example(NamedTuple):
    title: str
    about: str
    file: str
    write: Callable[[Path], None]
    presets: dict[str, object]


EXAMPLES = [
    Example("A sensor log", "A month of hourly flow, with gaps", "sensor.csv", _sensor, {}),
    Example("An image", "Noisy cells and their nuclei", "cells.png", _cells, {"states": 3}),
    Example(
        "A table of trials",
        "Twenty people learn from rewards",
        "learning.csv",
        _learning,
        {"models": ["rw1a1b", "rw2a1b"]},
    ),
]
