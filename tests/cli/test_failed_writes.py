"""A full disk or Ctrl-C leaves each kind of output as it was, and nothing beside it."""

import io
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from latentia import pmc
from tests.oracles import models

resource = pytest.importorskip("resource")

SHADES = [models.norm(0.2, 0.3), models.norm(0.8, 0.3)]
FIT = "fit y.csv -k 1 --margins norm --copulas none"
# The null device takes the table that every fit writes, so that the later outputs are reached.
COMMANDS = [
    "classify -m model.toml -d y.csv -o kept.csv",
    "classify -m model.toml -d y.csv -o kept.parquet",
    "fit-large y.npy -m model.toml -o kept.npy",
    f"{FIT} -o /dev/null --save kept.toml",
    f"{FIT} -o /dev/null --json kept.json",
    f"{FIT} -o /dev/null --plot kept.pdf",
    "classify-image -m model.toml -i y.png -o kept.png",
    "classify-image -m model.toml -i y.png -o kept.tif",
    "watch -m model.toml --state kept.toml",
]


@pytest.mark.parametrize("line", COMMANDS)
def test_the_earlier_file_is_kept(run, rng, monkeypatch, line):
    y, kept = rng.standard_normal(100), Path(line.split()[-1])
    pd.DataFrame({"Y": y}).to_csv("y.csv", index=False)
    np.save("y.npy", y)
    Image.fromarray(rng.integers(0, 255, (30, 30), np.uint8)).save("y.png")
    pmc.PMCModel.from_dict(models.tables("HMC-IN", models.STICKY, SHADES)).save("model.toml")

    def attempt():
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"0.5\n")))
        status, _, errors = run(line)
        return status, errors.splitlines()[-1:], {p: p.read_bytes() for p in Path().iterdir()}

    def interrupt(*_):
        raise KeyboardInterrupt

    status, _, before = attempt()
    assert status == 0
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(before[kept]) // 2, limits[1]))
    try:
        status, errors, after = attempt()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (status, after) == (1, before)
    assert errors[0].startswith(f"ERROR: {kept}: ")
    monkeypatch.setattr(Path, "replace", interrupt)
    assert attempt() == (130, ["ERROR: interrupted"], before)
