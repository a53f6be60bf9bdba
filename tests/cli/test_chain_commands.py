import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from latentia import pmc
from tests.oracles import chains, models

TWO_CHANNELS = [models.mvn([0, 0], [[1, 0.5], [0.5, 1]]), models.mvn([3, -3], [[1, 0], [0, 2]])]


@pytest.mark.parametrize(
    ("tables", "channels"),
    [(models.plain(), ["Y"]), (models.tables("HMC-IN", models.STICKY, TWO_CHANNELS), ["Y0", "Y1"])],
)
def test_simulate_then_classify(run, tables, channels):
    pmc.PMCModel.from_dict(tables).save("m.toml")
    assert run("--verbose simulate --model m.toml --N 300 --seed 1")[0] == 0
    data = pd.read_csv("simulation.csv")
    assert (list(data), data.n[0], len(data)) == (["n", "X", *channels], 1, 300)
    _, out, _ = run("classify -m m.toml -d simulation.csv")
    expected = chains.log_likelihood(tables, data[channels].squeeze().to_numpy())
    assert f"Log-likelihood: {expected:.4f}" in out
    states = pd.read_csv("classification.csv")
    assert list(states) == ["n", "X_hat", "gamma_0", "gamma_1"]
    assert f"Error rate: {np.mean(states.X_hat != data.X):.2%}" in out
    assert "Error rate" not in run("classify -m m.toml -d simulation.csv --ref", "")[1]


@pytest.mark.parametrize("algorithm", ["ice", "sem --sem-seed 3 --best-iterate", "mle"])
def test_estimate_keeps_comments_and_finds_the_margins(run, algorithm):
    path = pmc.PMCModel.from_dict(models.plain(means=(-1, 1))).save("m.toml")
    path.write_text("# a first guess\n" + path.read_text())
    pd.DataFrame({"Y": models.two_levels()[1]}).to_csv("y.csv", index=False)
    status, out, _ = run(f"estimate -m m.toml -d y.csv --fit-margins --algorithm {algorithm}")
    assert status == 0
    assert float(re.search(r"Log-likelihood: (\S+)", out)[1]) > -288.5
    assert Path("fitted.toml").read_text().startswith("# a first guess")


def test_fixed_margins_that_miss_the_data_are_reported(run):
    pmc.PMCModel.from_dict(models.plain(means=(-1, 1))).save("m.toml")
    pd.DataFrame({"Y": models.two_levels()[1]}).to_csv("y.csv", index=False)
    assert "--fit-margins" in run("estimate -m m.toml -d y.csv")[1]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("simulate -m y.csv", "not a model file"),
        ("simulate -m m.toml --N 0", "N must be"),
        ("simulate -m m.toml --seed -1", "seed"),
        ("estimate -m m.toml -d y.csv -o m.toml", "also an input"),
        ("estimate -m m.toml -d y.csv --candidates Gaus", "unknown copula"),
        ("classify -m m.toml -d y.csv --ref truth", "no column 'truth'"),
    ],
)
def test_failures_name_their_cause(run, line, message):
    pmc.PMCModel.from_dict(models.plain()).save("m.toml")
    Path("y.csv").write_text("Y\n1\n2.5\n4\n")
    status, _, errors = run(line)
    assert status == 1
    assert message in errors
