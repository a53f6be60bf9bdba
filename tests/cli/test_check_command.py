import json
from pathlib import Path

import numpy as np
import pytest

PLAIN = "--margins norm --copulas none"


@pytest.fixture(autouse=True)
def _table(tmp_path, rng):
    y = np.repeat([0, 6, 0, 6], 50) + rng.normal(size=200)
    (tmp_path / "log.csv").write_text("flow\n" + "\n".join(map(str, y)))


def test_a_file_alone_gets_a_verdict(run):
    status, out, _ = run(f"check log.csv -k 1 {PLAIN} --replicates 19 --test-states")
    assert status == 0
    for expected in ("1 state in flow", "does not fit", "Try ", "favour 2 states over 1"):
        assert expected in out


def test_a_saved_fit_gets_the_same_verdict(run):
    assert "95 % interval" in run(f"fit log.csv -k 2 {PLAIN} --save fit.toml")[1]
    alone = json.loads(run(f"check log.csv -k 2 {PLAIN} --seed 3 --json")[1])
    assert "No misfit" in run("check log.csv --model fit.toml --seed 3 --json out.json")[1]
    saved = json.loads(Path("out.json").read_text())
    assert (saved["fits"], saved["refitted"], saved["p_value"]) == (True, True, alone["p_value"])


@pytest.mark.parametrize(
    ("options", "message"),
    [("--alpha 5", "alpha must be"), ("--model m.toml -k 2", "do not apply")],
)
def test_mistakes_get_one_line(run, options, message):
    status, _, error = run(f"check log.csv {PLAIN} {options}")
    assert (status, error.count("\n")) == (1, 1)
    assert message in error


def test_a_stuck_sensor_under_a_saved_model(run):
    run(f"fit log.csv -k 2 {PLAIN} --save fit.toml")
    Path("stuck.csv").write_text("flow\n" + "1.0\n" * 50 + "90\n")
    assert "1 of 51 rows flagged" in run("outliers stuck.csv -m fit.toml --refit")[1]
    Path("stuck.csv").write_text("flow\n" + "1.0\n" * 50)
    assert "does not fit" in run("check stuck.csv -m fit.toml")[1]
    assert "every value of 'flow' is 1" in run("check stuck.csv -m fit.toml --test-states")[2]
