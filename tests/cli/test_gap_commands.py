from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import latentia
from latentia import pmc
from tests.oracles import models

RHO = 0.8
AR = models.tables("HMC-DN", [[1.0]], [models.norm(5, 2)], [("Gauss", 2 / np.pi * np.arcsin(RHO))])
Y = pmc.simulate(pmc.PMCModel.from_dict(AR), 300, seed=0)[1].round(4)
QUICK = "--states 1 --margins norm --copulas Gauss"


@pytest.fixture(autouse=True)
def log(run):
    """Hourly rows: row 10 is empty, and row 20 is absent."""
    pmc.PMCModel.from_dict(AR).save("m.toml")
    hours = pd.date_range("2024-01-01", periods=300, freq="h")
    frame = pd.DataFrame(
        {"when": hours, "id": "007", "level": np.where(np.arange(300) == 10, np.nan, Y)}
    )
    frame.drop(index=20).to_csv("log.csv", index=False)


def test_impute_writes_the_table_back(run):
    assert run("impute log.csv --time when --model m.toml")[0] == 0
    filled = pd.read_csv("log_filled.csv", dtype={"id": str})
    assert list(filled) == ["when", "id", "level", "level_lower", "level_upper", "level_filled"]
    holes = np.flatnonzero(filled.level_filled)
    assert (holes.tolist(), filled.id[0], filled.when[20]) == (
        [10, 20],
        "007",
        "2024-01-01 20:00:00",
    )
    assert np.array_equal(np.delete(filled.level, holes), np.delete(Y, holes))
    bridge = 5 + RHO / (1 + RHO**2) * (Y[holes - 1] + Y[holes + 1] - 10)
    reach = 1.6449 * 2 * np.sqrt((1 - RHO**2) / (1 + RHO**2))
    assert filled.level[holes].to_numpy() == pytest.approx(bridge, abs=0.01)
    assert filled.level_upper[holes].to_numpy() == pytest.approx(bridge + reach, abs=0.01)
    assert filled.level_lower.count() == 2


def test_impute_keeps_measured_cells_of_partly_observed_rows(run, rng):
    frame = pd.DataFrame({"a": Y, "b": 100 * Y + rng.standard_normal(300)})
    frame.loc[::10, "a"] = np.nan
    frame.to_csv("two.csv", index=False)
    run("fit two.csv -c a -c b -k 1 --save two.toml")
    run("impute two.csv -c b -c a -m two.toml --fill mean -o out.csv")
    filled = latentia.read_table("out.csv")
    assert np.array_equal(filled.b, frame.b)
    assert filled.a.to_numpy() == pytest.approx(Y, abs=0.05)


def test_forecast_continues_the_time_column(run):
    run("forecast log.csv --time when -m m.toml --horizon 3 -o next.csv")
    ahead = pd.read_csv("next.csv")
    assert ahead.when.tolist() == [f"2024-01-13 {hour}:00:00" for hour in (12, 13, 14)]
    pull = RHO ** np.arange(1, 4)
    assert ahead["mean"].to_numpy() == pytest.approx(5 + pull * (Y[-1] - 5), abs=1e-5)
    assert ahead.sd.to_numpy() == pytest.approx(2 * np.sqrt(1 - pull**2), abs=1e-5)


def test_each_group_gets_its_own_forecast(run):
    pd.DataFrame({"who": ["a", "b"] * 150, "level": Y}).to_csv("two.csv", index=False)
    run("forecast two.csv --by who -m m.toml --horizon 1 -o next.csv")
    ahead = pd.read_csv("next.csv")
    assert ahead.who.tolist() == ["a", "b"]
    assert ahead["mean"].to_numpy() == pytest.approx(5 + RHO * (Y[-2:] - 5), abs=1e-5)


@pytest.mark.parametrize("how", [QUICK, "-m m.toml", "-m m.toml --refit"])
def test_outliers_are_the_spikes(run, how):
    spiked = Y + 15 * np.isin(np.arange(300), [50, 200])
    pd.DataFrame({"level": spiked}).to_csv("spiked.csv", index=False)
    assert "2 of 300 rows flagged" in run(f"outliers spiked.csv {how} -o flags.csv")[1]
    assert np.flatnonzero(pd.read_csv("flags.csv").outlier).tolist() == [50, 200]


@pytest.mark.parametrize("step", [1, -1])
def test_outliers_writes_the_table_back(run, step):
    table = pd.read_csv("log.csv", dtype=str).assign(z="theirs")
    table.loc[50, "level"] = "40.00"
    (table := table[::step].reset_index(drop=True)).to_csv("log.csv", index=False)
    assert run("outliers log.csv -c level --time when --model m.toml")[0] == 0
    written = pd.read_csv("log_outliers.csv", dtype=str)
    assert list(written) == ["when", "id", "level", "z_input", "pvalue", "z", "outlier"]
    assert written.iloc[:, :4].equals(table.rename(columns={"z": "z_input"}))
    assert written.level[written.outlier == "1"].tolist() == ["40.00"]


def test_missingness_test_prints_its_verdict(run, rng):
    states, y = pmc.simulate(model := pmc.PMCModel.from_dict(models.plain()), 1500, seed=0)
    y[rng.random(1500) < np.where(states, 0.3, 0.02)] = np.nan
    pd.DataFrame({"n": range(1500), "Y": y}).to_csv("y.csv", index=False)
    model.save("plain.toml")
    out = run("missingness-lr-test -m plain.toml -d y.csv --bootstrap 4")[1]
    assert "Bootstrap p = 0.2," in out


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("impute log.csv -o log.csv", "also an input"),
        ("impute log.csv --level 90", "--level"),
        ("impute log.csv -m m.toml --states 2", "do not apply"),
        ("forecast log.csv --horizon 0", "--horizon"),
        ("forecast log.csv --horizon 1000001", "--horizon"),
        ("outliers log.csv --alpha 5", "alpha"),
    ],
)
def test_failures_name_their_cause(run, line, message):
    status, _, errors = run(line)
    assert status == 1
    assert message in errors
    assert len(list(Path().iterdir())) == 2


def test_a_newest_first_file_gives_the_same_results(run):
    header, *lines = Path("log.csv").read_text().splitlines()
    Path("rev.csv").write_text("\n".join([header, *lines[::-1]]))
    for name in ("log", "rev"):
        run(f"forecast {name}.csv --time when -m m.toml --horizon 2")
        run(f"impute {name}.csv --time when -m m.toml")
    assert Path("rev_forecast.csv").read_text() == Path("log_forecast.csv").read_text()
    forward, backward = (Path(f"{n}_filled.csv").read_text().splitlines() for n in ("log", "rev"))
    assert backward[:0:-1] == forward[1:]


def test_a_saved_fit_remembers_its_time_column_and_fills_only_its_own(run):
    run(f"fit log.csv --time when {QUICK} --save fit.toml")
    assert "Filled 2 cells" in run("impute log.csv -m fit.toml")[1]
    assert "Filled 1 cells" in run("impute log.csv -m fit.toml --time", "")[1]
    assert "the model fills" in run("impute log.csv -m fit.toml -c level -c id")[2]


def test_a_group_of_one_row_gets_no_made_up_time(run):
    frame = pd.read_csv("log.csv").assign(id=["a"] * 298 + ["b"])
    frame.to_csv("two.csv", index=False)
    run("forecast two.csv --time when --by id -m m.toml --horizon 1 -o next.csv")
    assert pd.read_csv("next.csv").when.isna().tolist() == [False, True]
