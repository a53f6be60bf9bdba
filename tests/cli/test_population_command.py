import json

import numpy as np
import pandas as pd
import pytest

import latentia
from latentia.cli import main
from tests.oracles import populations


@pytest.fixture
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    y = populations.simulated(8, 100, seed=0, mean_sd=0.5).y
    ids = np.tile(np.arange(8), 100)  # interleaved, as a logger writes them
    table = pd.DataFrame({"id": [f"a{n}" for n in ids], "y": y.T.ravel(), "age": ids**2})
    table.to_csv("all.csv", index=False)
    return table


def test_groups_become_individuals(table):
    options = "-c y --by id --population -k 2 --covariate age --vary loc,transition[0,1]"
    outputs = "-o s.csv --individuals who.csv --save m.toml --json out.json"
    assert main(["fit", "all.csv", *options.split(), *outputs.split()]) == 0
    vary = ["loc", "transition[0,1]"]
    direct = latentia.fit_population(table, 2, by="id", covariates="age", vary=vary)
    np.testing.assert_allclose(pd.read_csv("who.csv", index_col="id"), direct.parameters, atol=1e-6)
    states = pd.read_csv("s.csv").query("id == 'a3'")["state"]
    np.testing.assert_array_equal(states, direct.individuals["a3"].states)
    with open("out.json") as file:
        assert json.load(file)["effects"][0]["term"] == "age"
    assert latentia.population.load("m.toml").columns == ["y"]


def test_a_series_is_cut_into_individuals(table, capsys):
    assert main(["fit", "all.csv", "-c", "y", "--cut", "300", "--population", "-k", "2"]) == 0
    assert capsys.readouterr().out.startswith("3 individuals")
    assert len(pd.read_csv("all_states.csv")) == len(table)


def test_cuts_may_start_at_the_same_stamp(table):
    table.assign(day=np.repeat(["2024-01-01", "2024-01-02"], 400)).to_csv("all.csv", index=False)
    options = "-c y --time day --cut 200 --population -k 2 --individuals who.csv"
    assert main(["fit", "all.csv", *options.split()]) == 0
    assert list(pd.read_csv("who.csv")["start"]) == [0, 200, 400, 600]


def test_a_folder(table, capsys):
    table.to_parquet("parts", partition_cols=["id"])
    assert main(["fit", "parts", "--by", "id", "--population", "--checkpoint", "parts/k"]) == 1
    assert "lies among the data" in capsys.readouterr().err
    assert main(["fit", "parts", "-c", "y", "--by", "id", "--population", "-k", "2"]) == 0
    assert list(pd.read_csv("parts_individuals.csv")["id"]) == [f"a{n}" for n in range(8)]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--population", "either --by COLUMN or --cut"),
        ("--by id --vary loc", "--vary needs --population"),
        ("--by id --population -k 2 --vary mean", "vary names 'mean'"),
        ("--by id --population --individuals all.csv", "also an input"),
        ("--by id --checkpoint all.csv", "also an input"),
    ],
)
def test_wrong_options(table, capsys, options, message):
    assert main(["fit", "all.csv", "-c", "y", *options.split()]) in (1, 2)
    assert message in capsys.readouterr().err


def test_a_saved_population_is_said_not_to_be_adapted(table, run, caplog):
    latentia.fit_population(table, 2, by="id", columns="y", margins="norm").save("m.toml")
    assert run("forecast all.csv -c y --by id --model m.toml --horizon 2")[0] == 0
    assert "its typical individual is used" in caplog.text
