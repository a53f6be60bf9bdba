"""`latentia fit-large`."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import latentia
from latentia import pmc
from tests.oracles import models

FIT = "fit-large log.parquet -k 2 --margins norm --copulas none --excerpt 800 --missing -200"


@pytest.fixture
def states(run):
    states, y = pmc.simulate(pmc.PMCModel.from_dict(models.plain()), 3000, 0)
    y[::40] = -200
    pd.DataFrame({"flow": y, "site": "a"}).to_parquet("log.parquet")
    return states


def test_fit_then_classify(run, states):
    status, out, _ = run(f"{FIT} --save fit.toml")
    assert (status, "2 states in flow" in out, "75 missing" in out) == (0, True, True)
    table = pd.read_parquet("log_states.parquet")
    assert (table["state"] == states).mean() > 0.95
    assert run("fit-large log.parquet --model fit.toml -o again.npy")[0] == 0
    np.testing.assert_allclose(np.load("again.npy")["prob_1"], table["prob_1"], atol=1e-10)
    assert run("fit-large log.parquet --model fit.toml -k 3")[0] == 2
    assert "also an input" in run(f"{FIT} -o log.parquet")[2]


def test_ctrl_c_keeps_the_fit(run, states, monkeypatch):
    def interrupted(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr("latentia.disk.sweep.Sweep.measured", interrupted)
        assert run(FIT)[0] == 130
        assert latentia.load("log_unfinished.toml").reason == "interrupted"
        status, out, _ = run(f"{FIT} --checkpoint kept.toml")
    assert (status, "resumes from kept.toml" in out) == (130, True)
    assert not Path("log_states.parquet").exists()
    assert run(f"{FIT} --checkpoint kept.toml")[0] == 0
    assert len(pd.read_parquet("log_states.parquet")) == 3000
