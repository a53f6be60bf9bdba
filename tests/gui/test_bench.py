"""The actions behind the page, against the commands and against their own script."""

import json
import os
import pickle

import cloudpickle
import numpy as np
import pandas as pd
import pytest

from latentia.cli import main
from latentia.exceptions import InputError
from latentia.gui.bench import perform
from latentia.gui.bench.script import literal
from latentia.gui.examples import EXAMPLES
from latentia.gui.page.chart import visible_rows
from latentia.gui.page.outputs import script_text
from latentia.gui.session import Session
from latentia.gui.worker import Worker
from latentia.pmc import PMCModel

NAME = "y'\"); raise SystemExit  # {0}\\"
CHOICE = dict.fromkeys(["by", "dayfirst", "labels", "truth"])
CHOICE |= {"columns": [NAME], "time": ["day"], "missing": [], "covariates": []}
PLAIN = {"states": 2, "margins": "norm", "copulas": "none"}
FLAGS = ["-c", NAME, "--time", "day", "-k", "2", "--margins", "norm", "--copulas", "none"]


class Bench(dict):
    def do(self, action, **arguments):
        before = dict(self)
        answer = perform(self, action, arguments)
        for name, value in self.items():  # as after a cancelled job
            if value is not before.get(name):
                self[name] = pickle.loads(cloudpickle.dumps(value))
        return answer

    def open(self, path):
        if path.endswith(".png"):
            return self.do("open_image", path=path, gray=False)
        self.do("open_table", path=path, reading={}, saved={})

    def analyse(self, name, individual=None, **options):
        self.do("analyse", name=name, individual=individual, options=options)

    def export_all(self):
        for name in self["_exports"].keys() - {"report.html"}:
            self.do("export", name=name, path=name, command="")


@pytest.fixture
def bench(tmp_path, monkeypatch, rng):
    """In a folder with three animals' days, newest first, with holes and an absent row."""
    monkeypatch.chdir(tmp_path)
    states = np.arange(180) // 12 % 2
    table = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=180), "X": states})
    table[NAME] = 5 * states + rng.normal(size=180)
    table["id"], table["heat"] = np.repeat(["a", "b", "c"], 60), rng.normal(size=180)
    table["pace"] = np.where(states ^ (rng.random(180) < 0.05), "run", "rest")
    table.loc[[5, 65, 66], [NAME, "pace"]] = np.nan
    table.drop(100)[::-1].to_csv("walk.csv", index=False)
    (bench := Bench()).open("walk.csv")
    return bench


@pytest.mark.parametrize("by", [None, "id"])
def test_tables_equal_those_of_the_commands(bench, by):
    bench.do("fit", choice=CHOICE | {"by": by}, options=PLAIN, population=False)
    bench.analyse("imputation", level=90)
    bench.export_all()
    for command, name in (("fit", "states.csv"), ("impute", "filled.csv")):
        assert main([command, "walk.csv", *FLAGS, *["--by", "id"] * bool(by), "-o", "own.csv"]) == 0
        pd.testing.assert_frame_equal(pd.read_csv(name), pd.read_csv("own.csv"))
    assert main(["impute", "walk.csv", "--model", "fit.toml", "-o", "own.csv"]) == 0
    pd.testing.assert_frame_equal(pd.read_csv("filled.csv"), pd.read_csv("own.csv"))


def test_the_tables_of_analyses_name_their_sequences(bench):
    bench.do("fit", choice=CHOICE | {"by": "id"}, options=PLAIN, population=False)
    bench.analyse("imputation", level=90)
    bench.analyse("flags", rate=1)
    bench.export_all()
    assert pd.read_csv("gaps.csv")["sequence"].tolist() == ["a", "b", "b", "b"]
    assert pd.read_csv("outliers.csv")["sequence"].unique().tolist() == ["a", "b", "c"]


def test_the_script_repeats_the_work(bench, tmp_path):
    bench.do("choose", choice=CHOICE | {"columns": ["heat"]})
    bench.do("fit", choice=CHOICE | {"truth": "X"}, options=PLAIN, population=False)
    bench.analyse("forecast", rows=3, level=80, sequence=None, future="")
    bench.analyse("flags", rate=1)
    bench.export_all()
    assert bench["error_rate"] < 0.03
    written = {name: (tmp_path / name).read_text() for name in ("states.csv", "forecast.csv")}
    for name in written:
        (tmp_path / name).unlink()
    text = script_text(bench["_script"])
    assert "heat" not in text
    exec(text, {})
    assert written == {name: (tmp_path / name).read_text() for name in written}


def test_categories_are_filled_with_words(bench):
    bench.do("fit", choice=CHOICE | {"columns": ["pace"]}, options={"states": 2}, population=False)
    bench.analyse("imputation", level=90)
    bench.export_all()
    filled = pd.read_csv("filled.csv")[::-1]
    assert filled["pace"][filled["pace_filled"] == 1].tolist() == ["rest", "run", "run", "rest"]


def test_a_population_and_one_of_its_individuals(bench):
    bench.do("fit", choice=CHOICE | {"by": "id"}, options=PLAIN, population=True)
    bench.analyse("imputation", "b", level=90)
    bench.export_all()
    assert pd.read_csv("individuals.csv")["id"].tolist() == ["a", "b", "c"]
    assert bench["_series"]["marks"]["filled"][0].tolist() == [65, 66, 100]
    earlier = bench["_cards"]["b: Filled gaps"]
    bench.analyse("forecast", "c", rows=2, level=90, sequence=2, future="")
    assert list(bench["_cards"]) == ["c: Forecast", "b: Filled gaps", "Summary"]
    assert bench["_cards"]["b: Filled gaps"] == earlier
    assert bench["_exports"]["forecast.csv"] == "c: Forecast"
    assert "gaps.csv" not in bench["_exports"]
    bench.do("export", name="results.json", path="all.json", command="")
    with open("all.json") as file:
        results = json.load(file)
    assert (results["individual"], results["text"]["b: Filled gaps"]) == ("c", earlier[0])
    bench.analyse("errors", "b")
    own, (name, *_) = bench["parameters"].loc["b"], bench["errors"].index
    assert bench["errors"].loc[name].tolist() == [own[name + e] for e in ("", "_lower", "_upper")]
    assert "NaN" not in bench["_cards"]["b: Intervals"][0]


def test_a_forecast_with_covariates_needs_their_future(bench):
    options = PLAIN | {"effects": "location"}
    bench.do("fit", choice=CHOICE | {"covariates": ["heat"]}, options=options, population=False)
    plan = {"rows": 2, "level": 90, "sequence": None}
    with pytest.raises(InputError, match="future rows"):
        bench.analyse("forecast", **plan, future="")
    pd.DataFrame({"heat": [0.5, 1.0, 2.0]}).to_csv("next.csv")
    bench.analyse("forecast", **plan, future="next.csv")
    direct = bench["result"].forecast(2, covariates={"heat": [0.5, 1.0]})
    assert bench["forecast"].mean == pytest.approx(direct.mean)
    heat = bench["covariates"]["heat"].iloc[:30].tolist()
    bench.do("simulate", raw=bench["result"].model.raw, n=30, seed=0, path="drawn.csv")
    assert bench["table"]["heat"].tolist() == heat
    assert bench["_file"]["guess"]["covariates"] == ["heat"]


def test_an_estimate_its_tests_and_its_iterations(bench, model_file):
    arguments = {"raw": PMCModel(model_file).raw, "choice": CHOICE, "scratch": "scratch.toml"}
    bench.do("estimate", **arguments, algorithm="mle", settings={"n_starts": 2})
    bench.analyse("missingness")
    bench.analyse("adequacy")
    bench.analyse("errors")
    assert bench["errors"]["se"].iloc[-1] == pytest.approx(1 / np.sqrt(180), rel=0.3)
    bench.export_all()
    iterations = pd.read_csv("iterations.csv")
    assert iterations["run"].nunique() == 2
    assert {"log_lik", "p_0_1", "tau_1_1", "family_0_0", "loc_1"} <= set(iterations)
    with open("results.json") as file:
        assert {"model", "estimation", "classification", "adequacy"} <= json.load(file).keys()
    bench.do("draw", name="playback", path="frame.svg", frame=1)
    assert "frame=1" in bench["_script"][-1][1]


def test_an_estimate_says_when_it_is_less_likely_than_its_start(bench):
    raw = bench.do("fit", choice=CHOICE, options=PLAIN, population=False)
    arguments = {"raw": raw, "choice": CHOICE, "scratch": "scratch.toml", "settings": {}}
    best = bench["result"].log_lik
    bench.do("estimate", **arguments, algorithm="mle")
    assert bench["result"].log_lik >= best - 1e-6
    assert "It fell" not in bench["_cards"]["Estimation"][0]
    raw["sem"] = {"max_iter": 1, "fit_margins": True}
    bench.do("estimate", **arguments, algorithm="sem")
    assert bench["result"].log_lik < best
    assert "It fell" in bench["_cards"]["Estimation"][0]


def test_a_menu_that_is_the_same_is_not_sent_again(bench):
    values = dict(bench)
    perform(values, "export", {"name": "data.csv", "path": "copy.csv", "command": ""})
    assert values["_exports"] is bench["_exports"]


def test_a_model_classifies_an_image(bench, model_file, tmp_path):
    EXAMPLES[1].write(tmp_path / "cells.png")
    bench.open("cells.png")
    raw = PMCModel(model_file).raw
    for block, level in zip(raw["margins"], (0.27, 0.55), strict=True):
        block["params"] = {"loc": level, "scale": 0.1}
    bench.do("classify", raw=raw, choice=None, scratch="scratch.toml")
    bench.export_all()
    assert (bench["states"][5, 5], bench["states"][45, 50]) == (0, 1)
    assert "segmentation" in bench["_views"]


@pytest.mark.parametrize(
    ("example", "about"), list(zip(EXAMPLES, ["720 rows", "240 × 160", "1,440 rows"], strict=True))
)
def test_the_examples_open(bench, tmp_path, example, about):
    example.write(tmp_path / example.file)
    bench.open(example.file)
    assert bench["_file"]["about"].startswith(about)


@pytest.mark.parametrize("value", [float("nan"), json, [object()]])
def test_only_plain_values_enter_the_script(value):
    with pytest.raises(InputError, match="finite numbers and text"):
        literal(value)


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such names")
def test_an_upload_keeps_the_name_that_the_script_needs(tmp_path):
    session = Session(tmp_path, None, 1, Worker())
    assert session.place(name := 'log 12:00 <"a">?.csv').name == name
    assert session.place("../../up.csv").resolve().parent.parent == session.folder.resolve()
    session.close()


def test_a_long_series_is_thinned_but_keeps_its_spikes_and_gaps(rng):
    y = rng.normal(size=1_000_000)
    y[123_457], y[900_001], y[500_000:510_000] = 50, -50, np.nan
    rows = visible_rows(y, 0, len(y))
    assert len(rows) <= 2002
    assert {123_457, 900_001, 505_000} <= set(rows.tolist())
    assert visible_rows(y, 10, 500).tolist() == list(range(10, 500))
