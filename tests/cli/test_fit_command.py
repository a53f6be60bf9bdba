import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import latentia
from tests.oracles.models import two_levels

B = two_levels()[1]
PLAIN = "--states 2 --margins norm --copulas none"


@pytest.fixture(autouse=True)
def table(run):
    days = pd.date_range("2024-01-01", periods=200)
    pd.DataFrame({"n": range(200), "day": days, "flow": B}).to_csv("log.csv", index=False)


def test_a_file_alone_gives_a_summary_and_states(run):
    status, out, _ = run("fit log.csv")
    assert status == 0
    assert "2 states in flow" in out
    states = pd.read_csv("log_states.csv")
    assert list(states) == ["row", "flow", "state", "prob_0", "prob_1"]
    assert np.array_equal(states.state, latentia.fit(B).states)
    run(f"fit log.csv {PLAIN}")
    assert Path("log_states_2.csv").exists()


def test_json_model_figure_and_classification(run):
    _, out, _ = run(f"fit log.csv {PLAIN} --time day --json --save m.toml --plot m.png -o s.csv")
    summary = json.loads(out)
    assert (summary["n_obs"], summary["n_missing"], summary["n_states"]) == (200, 0, 2)
    assert summary["log_lik"] == pytest.approx(-287.47, abs=0.005)
    assert latentia.load("m.toml").columns == ["flow"]
    assert Path("m.png").read_bytes().startswith(b"\x89PNG")
    assert pd.read_csv("s.csv").day[31] == "2024-02-01"
    run("classify -m m.toml -d log.csv")
    assert pd.read_csv("classification.csv").X_hat.equals(pd.read_csv("s.csv").state)
    run(f"fit log.csv {PLAIN} --json summary.json")
    assert json.loads(Path("summary.json").read_text())["log_lik"] == summary["log_lik"]


def test_interleaved_groups_keep_their_rows(run):
    pair = np.column_stack([B, B[::-1]])
    frame = pd.DataFrame({"who": ["=b", "a"] * 200, "state": pair.ravel()})
    frame.to_csv("two.csv", index=False)
    _, out, _ = run(f"fit two.csv --by who {PLAIN} --json -o s.csv")
    expected = latentia.fit(list(pair.T), 2, margins="norm", copulas=None)
    assert json.loads(out)["log_lik"] == pytest.approx(expected.log_lik)
    written = latentia.read_table("s.csv")
    assert np.array_equal(written.state, np.column_stack(expected.states).ravel())
    assert np.array_equal(written.state_input, pair.ravel())
    assert written.who[0] == "'=b"


def test_blank_lines_and_codes_are_gaps(run):
    cells = ["" if n == 7 else "-200" if n == 9 else repr(float(v)) for n, v in enumerate(B)]
    Path("one.csv").write_text("\n".join(["Y", *cells]) + "\n")
    _, out, _ = run(f"fit one.csv --missing -200 {PLAIN} --json -o s.csv")
    assert (json.loads(out)["n_obs"], json.loads(out)["n_missing"]) == (198, 2)
    assert len(pd.read_csv("s.csv")) == 200


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("fit absent.csv", 1, "absent.csv"),
        ("fit log.csv --column flwo", 1, "'flow'"),
        ("fit log.csv --out log.csv", 1, "also an input"),
        ("fit log.csv --out a --save a", 1, "another output"),
        ("fit log.csv --out nowhere/a.csv", 1, "does not exist"),
        ("fit log.csv --plot a.doc", 1, ".png"),
        ("fit log.csv --states many", 1, "--states"),
        ("fit log.csv --state 2", 2, "--states"),
        ("fit inf.csv", 1, "line 3"),
        ("fits log.csv", 2, "fit"),
    ],
)
def test_failures_are_one_line_and_write_nothing(run, line, status, message):
    Path("inf.csv").write_text("Y\n1\ninf\n2\n")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    code, _, errors = run(line)
    assert (code, errors.count("\n")) == (status, 1)
    assert errors.startswith("ERROR: ")
    assert message in errors
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_help_imports_no_numerical_library():
    code = "import sys, latentia.cli as c; c.main(['--help']); print(*sys.modules)"
    out = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert "simulate" in out
    assert not {"numpy", "numba", "pandas", "scipy"} & set(out.split())


def test_a_saved_fit_remembers_how_its_file_was_read(run):
    values = np.column_stack([B, B[::-1]]).ravel()
    values[::19] = -200
    pd.DataFrame({"who": ["a", "b"] * 200, "flow": values}).to_csv("two.csv", index=False)
    _, out, _ = run(f"fit two.csv --by who --missing -200 {PLAIN} --json --save m.toml -o s.csv")
    assert f"{json.loads(out)['log_lik']:.4f}" in run("classify -m m.toml -d two.csv")[1]
    assert pd.read_csv("classification.csv").X_hat.equals(pd.read_csv("s.csv").state)


def test_a_fresh_process_reads_parquet_and_prints_to_any_console(tmp_path):
    y = np.random.default_rng(0).normal(size=60)
    pd.DataFrame({"débit": y}).to_parquet(tmp_path / "in.parquet")
    arguments = "-m latentia fit in.parquet -k 1 --copulas none --margins norm -o out.parquet"
    settings = os.environ | {"PYTHONIOENCODING": "ascii"}
    command = [sys.executable, *arguments.split()]
    done = subprocess.run(command, cwd=tmp_path, env=settings, capture_output=True, check=True)
    assert rb"1 state in d\xe9bit" in done.stdout
    assert pd.read_parquet(tmp_path / "out.parquet")["débit"].tolist() == y.tolist()
