import io
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import latentia
from latentia.pmc import PMCModel, Stream

Y = np.array([0.1, -0.4, 5.2, np.nan, 4.7, 30.0, 0.3, 0.2])
CELLS = ["-200" if y != y else str(y) for y in Y]


def save(name="m.toml", design=None, effects=None, **reading):
    laws = [{"i": i, "dist": "norm", "params": {"loc": 5.0 * i, "scale": 1.0}} for i in (0, 1)]
    raw = {
        "model": {"variant": "HMC-IN", "state_names": ["low", "=high"]},
        "design": design or {},
        "prior": {"A": [[0.9, 0.1], [0.2, 0.8]]},
        "margins": [law | {"location_effects": effects or {}} for law in laws],
        "fit": {"columns": ["flow"], "reading": {"missing": ["-200"], **reading}},
    }
    return PMCModel(PMCModel.from_dict(raw).save(name))


@pytest.fixture
def watch(run, monkeypatch):
    def command(lines, options=""):
        text = "".join(line + "\n" for line in lines)
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
        status, out, err = run(f"watch -m m.toml {options}")
        return status, pd.read_csv(io.StringIO(out)) if out else None, err

    return command


def filtered(model, y, **sides):
    return latentia.pmc.forward(model, latentia.pmc.observe(model, y, **sides))[0][:, 0]


@pytest.mark.parametrize(
    "lines",
    [
        CELLS,
        ["\ufeffFlow\r", *(cell.replace("-200", "") + "\r" for cell in CELLS)],
        ["Pump 3", "", "id;flow;;", *(f"7;{cell.replace('.', ',')};;" for cell in CELLS)],
        ["# a note", "flow  other", *(f" {cell}\t1" for cell in CELLS)],
        ['"flow","z"', *(f'"{n}",{cell},"a,b"' for n, cell in enumerate(CELLS))],
    ],
)
def test_lines_give_the_batch_filter(watch, lines):
    model = save()
    status, rows, _ = watch(lines)
    assert status == 0
    assert list(rows) == ["row", "state", "prob_low", "prob_=high", "pvalue", "outlier"]
    assert rows.prob_low.to_numpy() == pytest.approx(filtered(model, Y), abs=1e-8)
    assert rows.state[1:3].tolist() == ["low", "'=high"]
    assert np.flatnonzero(rows.outlier).tolist() == [5]
    assert np.flatnonzero(rows.pvalue.isna()).tolist() == [3]


def test_a_bad_line_is_reported_and_is_a_gap(watch):
    model, lines = save(), ["flow", *(cell.replace("-200", "4..1") for cell in CELLS)]
    status, rows, err = watch(lines)
    assert status == 1
    assert "line 5, column 'flow': '4..1' is not a number" in err
    assert rows.prob_low.to_numpy() == pytest.approx(filtered(model, Y), abs=1e-8)
    assert len(watch(lines, "--strict")[1]) == 3


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["level", "1"], "does not show 'flow'"),
        (["a,b"], "does not show 'flow'"),
        (["2,6"], "decimal option"),
        (["1 2 3"], "neither a header"),
        (["x;flow", "1;1,234"], "thousands mark"),
        (["x,flow", "1,2,3"], "line 2 has 3 field(s)"),
        (["flow,flow"], "several columns"),
    ],
)
def test_doubtful_lines_are_refused(watch, lines, message):
    save()
    status, _, err = watch(lines)
    assert status == 1
    assert message in err


def test_covariates_and_seasons_follow_the_stamps_across_a_restart(watch):
    design = {
        "covariates": [{"name": "shift", "levels": ["day", "night"]}],
        "seasons": [{"period": 6}],
        "origin": 0.0,
        "seconds": 3600.0,
    }
    model = save(design=design, effects={"shift=night": 1, "cos1@6": 2}, time=["when"])
    y = pd.Series(Y, pd.date_range("1970-01-02 01:00", periods=8, freq="h"))
    shifts = ["day", "night"] * 4
    lines = [f"{t},{v},{s}" for (t, v), s in zip(y.items(), shifts, strict=True) if v == v]
    first = watch(["when,flow,shift", *lines[:3]], "--state s.toml")[1]
    rows = pd.concat([first, watch(lines[3:], "--state s.toml")[1]])
    assert rows.row.tolist() == [0, 1, 2, 4, 5, 6, 7]
    batch = filtered(model, y, covariates={"shift": shifts})
    assert rows.prob_low.to_numpy() == pytest.approx(np.delete(batch, 3), abs=1e-8)
    assert "dayfirst" in watch(["01/02/1970 01:00,1,day"])[2]
    status, rows, _ = watch(["31/01/1970 23:00,1,day", "01/02/1970 01:00,1,day"])
    assert (status, rows.row.tolist()) == (0, [0, 2])
    assert "--time or --start" in watch(["1,day"])[2]
    assert "'dusk' is not one of" in watch(["1,day", "1,dusk"], "--start 0")[2]


def test_numbered_rows_place_the_seasons(watch, run):
    model = save(design={"seasons": [{"period": 6}]}, effects={"cos1@6": 2}, time=["t"])
    y, lines = (
        pd.Series(Y, range(3, 11)),
        ["t,flow", *(f"{n + 3},{c}" for n, c in enumerate(CELLS))],
    )
    assert watch(lines)[1].prob_low.to_numpy() == pytest.approx(filtered(model, y), abs=1e-8)
    Path("y.csv").write_text("\n".join(line for line in lines if "-200" not in line))
    assert f"{latentia.load('m.toml', y).log_lik:.4f}" in run("classify -m m.toml -d y.csv")[1]


def test_a_whole_line_shows_the_decimal_mark(watch):
    save(design={"covariates": [{"name": "heat"}]}, effects={"heat": 1})
    assert watch(["flow;heat", "5,125;0,5"])[1].equals(watch(["flow,heat", "5.125,0.5"])[1])


def test_each_group_has_its_own_filter(watch):
    model = save(by="site")
    lines = ["site,flow", *(line for cell in CELLS for line in (f"a,{cell}", "b,5"))]
    rows = watch(lines)[1].query("site == 'a'")
    assert rows.prob_low.to_numpy() == pytest.approx(filtered(model, Y), abs=1e-8)
    assert "one sequence" in watch(lines, "--state s.toml")[2]


def test_the_state_file_replaces_no_other(watch):
    other = save("other.toml", {"seasons": [{"period": 4}]})
    save()
    assert "also an input" in watch(CELLS, "--state m.toml")[2]
    assert "no saved stream" in watch(CELLS, "--state other.toml")[2]
    Stream(other).save("s.toml")
    assert "another model" in watch(CELLS, "--state s.toml")[2]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_rows_come_at_once_and_a_signal_saves_the_state(run, number):
    save()
    command = [sys.executable, "-m", "latentia", "watch", "-m", "m.toml", "--state", "s.toml"]
    with subprocess.Popen(command, stdin=-1, stdout=-1, text=True, bufsize=1) as process:
        process.stdin.write("5.1\n")
        assert process.stdout.readline().startswith("row,state")
        assert process.stdout.readline().startswith("0,'=high")
        process.send_signal(number)
        assert process.wait(60) == 0
    assert Stream.load(Path("s.toml")).n_rows == 1
