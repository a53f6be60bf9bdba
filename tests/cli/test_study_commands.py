"""Covariates, seasons, labels and categories, from files."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import latentia
from latentia.cli.search import FitOptions

PLAIN = "--states 2 --margins norm --copulas none"
DRIVEN = f"-c flow {PLAIN} --covariate heat --covariate shift --effects location"
N = 300


def study() -> pd.DataFrame:
    rng = np.random.default_rng(0)
    high = np.cumsum(rng.random(N) < 0.06) % 2
    heat, night = rng.normal(size=N), rng.random(N) < 0.4
    wave = np.cos(np.arange(N) * np.pi / 6)
    return pd.DataFrame(
        {
            "when": pd.date_range("2024-01-01", periods=N, freq="h"),
            "flow": 8 * high + 2 * heat + night + rng.normal(size=N) / 2,
            "tide": 8 * high + 2 * wave + rng.normal(size=N) / 2,
            "heat": heat,
            "shift": np.where(night, "night", "day"),
            "mode": np.where(high, "busy", "idle"),
            "rain": np.where(high, "heavy", np.where(rng.random(N) < 0.7, "none", "light")),
        }
    )


T = study()


@pytest.fixture(autouse=True)
def table(run):
    T.assign(known=T["mode"].where(T.index % 10 == 0)).to_csv("t.csv", index=False)


def succeeds(run, line):
    status, out, err = run(line)
    assert status == 0, err
    return out


def test_options_become_those_of_fit():
    options = FitOptions(
        margins=("a=gamma,t,B=norm", "poisson"),
        season=("24:2", "168"),
        fix=("transition[0,1]=0.1",),
        forbid=("idle:busy",),
        resolution=("a=0.5",),
        atoms=("0,-1",),
        durations="2,3",
        effects="location,scale",
    ).keywords(["a", "b", "c"])
    assert options["margins"] == {"a": ["gamma", "t"], "b": "norm", "c": "poisson"}
    assert options["resolution"] == {"a": 0.5, "b": "auto", "c": "auto"}
    keys = ("season", "fixed", "forbidden", "atoms", "durations", "effects")
    assert [options[key] for key in keys] == [
        {24: 2, 168: None}, {"transition[0,1]": 0.1}, [("idle", "busy")], [0, -1], [2, 3],
        ["location", "scale"],
    ]  # fmt: skip


def test_a_saved_fit_reads_its_covariates_and_names_its_states(run):
    succeeds(run, f"fit t.csv {DRIVEN} --labels known --fix scale=0.5 --save m.toml -o s.csv")
    states = pd.read_csv("s.csv")
    assert list(states)[-3:] == ["state", "prob_busy", "prob_idle"]
    assert states.state.equals(T["mode"])
    model = latentia.pmc.PMCModel("m.toml")
    assert model.margin(0).core.params["scale"] == 0.5
    assert model.raw["margins"][0]["location_effects"] == pytest.approx(
        {"heat": 2, "shift=night": 1}, abs=0.2
    )
    assert "Error rate: 0.00%" in succeeds(run, "classify -m m.toml -d t.csv --ref mode")
    assert pd.read_csv("classification.csv").X_hat.equals(T["mode"])
    succeeds(run, "simulate -m m.toml --covariates t.csv --seed 1")
    drawn = pd.read_csv("simulation.csv")
    assert drawn["shift"].equals(T["shift"])
    assert (drawn.Y - 2 * drawn.heat)[drawn.X == "busy"].std() < 1
    assert "Error rate: 0.00%" in succeeds(run, "estimate -m m.toml -d simulation.csv --max-iter 2")
    assert "needs --covariates" in run("simulate -m m.toml")[2]
    T.drop(columns="heat").to_csv("less.csv")
    assert "no column 'heat'" in run("impute less.csv -m m.toml")[2]


def test_holes_and_outliers_are_judged_with_the_covariates(run):
    spoiled = T.drop(index=50)
    spoiled.loc[22, "flow"], spoiled.loc[99, "flow"] = np.nan, 40
    spoiled.to_csv("spike.csv", index=False)
    succeeds(run, f"outliers spike.csv --time when {DRIVEN} --labels mode -o o.csv")
    assert pd.read_csv("o.csv").query("outlier == 1").flow.tolist() == [40]
    spoiled.drop(index=99).to_csv("holes.csv", index=False)
    succeeds(run, f"impute holes.csv --time when {DRIVEN} -o f.csv")
    filled = pd.read_csv("f.csv")
    mean = 8 * (T["mode"] == "busy") + 2 * T.heat + (T["shift"] == "night")
    assert filled.flow[22] == pytest.approx(mean[22], abs=0.2)
    assert filled.flow_filled.sum() == 3
    assert filled.heat.isna().sum() == 2


@pytest.mark.parametrize("by", ["", "--by site"])
def test_future_covariates_come_from_closing_rows_or_a_file(run, by):
    rows = T.assign(site=np.where(T.index % 2, "a", "b"))
    rows.assign(flow=T.flow.where(T.index < N - 6)).to_csv("open.csv", index=False)
    rows[:-6].to_csv("past.csv", index=False)
    rows[-6:].to_csv("future.csv", index=False)
    succeeds(run, f"forecast open.csv {DRIVEN} {by} --time when -o a.csv")
    succeeds(run, f"forecast past.csv {DRIVEN} {by} --time when --future future.csv -o b.csv")
    ahead = pd.read_csv("a.csv")
    pd.testing.assert_frame_equal(ahead, pd.read_csv("b.csv"))
    command = f"forecast past.csv {DRIVEN} {by} --time when --future future.csv -o b.csv"
    for same in (rows[-6:][::-1], rows[-6:].drop(columns="when")):
        same.to_csv("future.csv", index=False)
        succeeds(run, command)
        pd.testing.assert_frame_equal(ahead, pd.read_csv("b.csv"))
    rows[-4:].to_csv("future.csv", index=False)
    assert "where the forecast has" in run(command)[2]
    assert np.corrcoef(ahead.sort_values("when").q50, T.flow[-6:])[0, 1] > 0.5
    assert "on 7 future rows" in run(f"forecast open.csv {DRIVEN} {by} --horizon 7")[2]
    assert "--future" in run(f"forecast past.csv {DRIVEN} {by}")[2]


def test_seasons_go_on_and_follow_the_clock(run):
    succeeds(
        run, f"fit t.csv -c tide --time when {PLAIN} --season 12:1 --effects location --save m"
    )
    T[5:-1].to_csv("later.csv", index=False)
    succeeds(run, "forecast later.csv -m m --horizon 12 -o f.csv")
    ahead = pd.read_csv("f.csv")
    wave = np.cos(np.arange(N - 1, N + 11) * np.pi / 6)
    level = ahead.prob_1 * 8
    assert np.abs(ahead["mean"] - level - 2 * wave).max() < 0.4
    succeeds(run, "simulate -m m -n 100 --seed 0")
    assert "Error rate: 0.00%" in succeeds(run, "classify -m m -d simulation.csv")


def test_words_are_categories(run):
    T[["when"]].assign(rain=T.rain.where(T.index != 7)).to_csv("w.csv", index=False)
    succeeds(run, "fit w.csv -k 2 --save m.toml")
    assert latentia.pmc.PMCModel("m.toml").categories == [("heavy", "light", "none")]
    succeeds(run, "impute w.csv -m m.toml -o f.csv")
    filled = pd.read_csv("f.csv")
    assert list(filled) == ["when", "rain", "rain_probability", "rain_filled"]
    assert filled.rain.drop(7).equals(T.rain.drop(7))
    assert filled.rain[7] == {"idle": "none", "busy": "heavy"}[T["mode"][7]]
    succeeds(run, "forecast w.csv -m m.toml --horizon 2 -o g.csv")
    assert list(pd.read_csv("g.csv"))[1:3] == ["category", "probability"]
    succeeds(run, "simulate -m m.toml -n 200 --seed 0")
    assert set(pd.read_csv("simulation.csv").Y) == set(T.rain)
    assert "Error rate: 0.00%" in succeeds(run, "classify -m m.toml -d simulation.csv")


@pytest.mark.parametrize(
    ("cells", "options", "message"),
    [
        (
            ["1.5", "2.5", "l.5"] + ["2", "3"] * 20,
            "-c y",
            "line 4, column 'y': 'l.5' is not a number",
        ),
        (["5 mm", "7 mm"] * 20, "-c y", "line 2, column 'y': '5 mm' is not a number"),
        (["1", "2", "?"] + ["2", "3"] * 20, "-c x --covariate y", "line 4, column 'y'"),
        (["wet", "dry", "Wet"] * 20, "-c y", "line 4, column 'y': 'Wet' is also spelled 'wet'"),
        (["x", "y"] * 20, "-c x --covariate x", "more than once"),
        (["1", "2"] * 20, "-c x --fix scale", "NAME=VALUE"),
        (["1", "2"] * 20, "-c x --atoms -1,zero", "in place of 'zero'"),
        (["1", "2"] * 20, "-c x --forbid 1", "FROM:TO"),
        (["1", "2"] * 20, "-c x --season day", "--season needs a number"),
        (["1", "2"] * 20, "-c x --margins z=norm", "'z', which is not a channel"),
    ],
)
def test_bad_input_is_named(run, cells, options, message):
    Path("bad.csv").write_text("x,y\n" + "".join(f"{n**2 % 17},{c}\n" for n, c in enumerate(cells)))
    status, _, err = run(f"fit bad.csv {options}")
    assert status == 1
    assert message in err


@pytest.mark.parametrize(
    ("step", "form"), [("M", "%Y%m"), ("M", "%Y.%m"), ("D", "%Y%m%d"), ("Q", "%YQ%q")]
)
def test_seasons_keep_their_phase_under_dates_in_any_form(run, rng, step, form):
    wave = 5 * np.sin(np.arange(200) * np.pi / 6)
    stamps = pd.period_range("1970", periods=200, freq=step).strftime(form)
    table = pd.DataFrame({"t": stamps, "y": wave + rng.normal(0, 0.3, 200)})
    table[:120].to_csv("past.csv", index=False)
    table[137:199].to_csv("later.csv", index=False)
    run("fit past.csv --time t --season 12 -k 1 --copulas none --margins norm --save fit.toml")
    assert run("forecast later.csv -m fit.toml --horizon 1 -o next.csv")[0] == 0
    found = pd.read_csv("next.csv", dtype={"t": str}).iloc[0]
    assert (found["t"], found["mean"]) == (stamps[-1], pytest.approx(wave[-1], abs=0.3))
