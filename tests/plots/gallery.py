"""An example of every view. `python -m tests.plots.gallery` redraws those of docs/figures.md."""

import io
import itertools
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

import latentia
from latentia import cognitive, hier, plots, pmc
from latentia.diagnostics.adequacy import copula_gof, margin_adequacy, tau_intervals
from latentia.plots.catalogue import View, views

ROOT = Path(__file__).parents[2]
PAGE, MARK = ROOT / "docs/figures.md", "<!-- The rest is written by tests/plots/gallery.py. -->"


def chain(stay, laws, links, **margin):
    return pmc.PMCModel.from_dict(
        {
            "model": {"variant": "HMC-DN", "K": 2},
            "prior": {"A": [[stay, 1 - stay], [1 - stay, stay]]},
            "margins": [
                {"i": i, "dist": d, "params": p, **margin} for i, (d, p) in enumerate(laws)
            ],
            "copulas": [
                {"i": n // 2, "j": n % 2, "name": name, "tau": tau}
                for n, (name, tau) in enumerate(links)
            ],
        }
    )


LAWS = [("norm", {"loc": 0, "scale": 1}), ("logistic", {"loc": 2.5, "scale": 0.7})]
TRUTH = chain(0.97, LAWS, [("Clayton", 0.5), ("Gauss", 0.1), ("Gauss", 0.1), ("GH", 0.35)])


@cache
def growth():
    data = pd.read_csv(ROOT / "examples/us_gdp.csv", index_col="quarter")["growth"]
    result = latentia.fit(data, [1, 2], margins="norm", copulas="Gauss")
    return {"result": result, "verdict": result.check()}


@cache
def run():
    truth, y = pmc.simulate(TRUTH, 1000, seed=3)
    data = pd.Series(y, pd.date_range("2024-03-01", periods=len(y), freq="h"), name="level")
    laws = [("norm", {"loc": loc, "scale": 1.8}) for loc in (0.3, 1.5)]
    start = chain(0.8, laws, [("Gauss", 0.05)] * 4, candidates=["norm", "logistic"])
    model, trace = pmc.ice(start, data, {"fit_margins": True, "n_starts": 3, "max_iter": 25})
    tests = {"gof": copula_gof, "taus": tau_intervals, "adequacy": margin_adequacy}
    found = {name: test(model, data, B=49) for name, test in tests.items()}
    return {"model": model, "data": data, "truth": truth, "trace": trace, **found}


@cache
def sensor():
    rng, hours = np.random.default_rng(1), np.arange(600)
    times = pd.date_range("2024-06-01", periods=len(hours), freq="h")
    wind = pd.DataFrame({"wind": 5 + 2 * np.sin(hours / 40)}, times)
    level = 20 + 4 * np.sin(2 * np.pi * hours / 24) - wind["wind"] + 6 * (hours // 75 % 2)
    data = (level + rng.standard_normal(len(hours))).rename("ozone")
    data.iloc[np.r_[90:98, 255:285, 470:476]] = np.nan
    result = latentia.fit(data, 2, margins="norm", copulas=None, season={24: 1}, covariates=wind)
    spiked = data + 7 * np.isin(hours, [130, 400]) - 7 * (hours == 340)
    future = pd.DataFrame({"wind": np.full(36, 6.0)})
    return {
        "result": result,
        "imputation": result.impute(),
        "forecast": result.forecast(36, covariates=future, quantiles=[0.05, 0.25, 0.75, 0.95]),
        "flags": result.apply(spiked.rename("ozone"), covariates=wind).outliers(refit=False),
    }


@cache
def picture():
    rows, columns = np.indices((96, 96))
    truth = (np.hypot(rows - 40, columns - 38) < 26) * 2 + ((rows > 70) & (columns > 50))
    return {
        "result": latentia.segment(
            truth + np.random.default_rng(0).normal(0, 0.55, truth.shape), 3
        ),
        "truth": truth,
    }


@cache
def trials():
    rng, age = np.random.default_rng(0), np.linspace(20, 70, 24)
    true = np.column_stack([rng.uniform(2, 9, 24), 0.75 - age / 130 + rng.normal(0, 0.08, 24)])
    drawn = cognitive.rw1a1b_sim(true, seed=0)
    who, block, _ = np.indices(drawn["choices"].shape).reshape(3, -1)
    table = pd.DataFrame({"subject": who, "block": block, "decade": age[who] / 10})
    table = table.assign(choices=drawn["choices"].ravel(), rewards=drawn["rewards"].ravel())
    return true, table


@cache
def study():
    return {
        "result": latentia.fit_subjects(
            trials()[1], ["rw1a1b", "rw2a1b"], covariates="decade", n_jobs=1
        )
    }


@cache
def herd():
    rng, regimes = np.random.default_rng(0), np.repeat([0, 3, 0, 3], 10)
    tracks = [
        regimes + rng.normal(0, 0.3) + rng.normal(0, rng.lognormal(0, 0.2), 40) for _ in range(20)
    ]
    return {"result": latentia.fit_population(tracks, 2, margins="norm", vary="margins")}


def _of_simulations():
    """The two views that take arrays, and so are not in the catalogue."""
    true, best = trials()[0], study()["result"]["rw1a1b"]
    names = ["beta", "alpha"]
    rivals = [hier.EMModel(None, spec) for spec in (cognitive.rw1a1b_model, cognitive.rw2a1b_model)]
    rounds = hier.ModelComparison(rivals, ["rw1a1b", "rw2a1b"])
    rounds.identify(["choices", "rewards"], 4, 12, seed=0)
    return [
        View(
            "recovery",
            "Group",
            "Recovery",
            "Estimates against the values that made the data.",
            "plots.recovery(true, found, names)",
            partial(plots.recovery, true, best.subjects[names], names),
        ),
        View(
            "identifiability",
            "Group",
            "Identifiability",
            "Which model wins on the data of which.",
            "plots.identifiability(shares)",
            partial(rounds.plot_identifiability, cmap="Purples", figsize=None),
        ),
    ]


@cache
def examples():
    """One view of each name, in the catalogue's groups."""
    found = {}
    for scene in (herd, study, picture, sensor, growth, run):  # the last to offer a view gives it
        found |= {view.name: view for view in views(**scene())}
    groups = [
        "Data and states",
        "Fitted model",
        "Gaps and outliers",
        "Tests",
        "Estimation",
        "Group",
    ]
    order = [
        view.name
        for scene in (run, growth, sensor, picture, study, herd)
        for view in views(**scene())
    ]
    listed = [found[name] for name in dict.fromkeys(order)] + _of_simulations()
    return sorted(listed, key=lambda view: groups.index(view.group))


def markdown():
    parts = [PAGE.read_text(encoding="utf-8").split(MARK)[0] + MARK]
    for group, members in itertools.groupby(examples(), lambda view: view.group):
        parts.append(f"## {group}")
        for view in members:
            parts += [
                f"### {view.title}",
                f"`{view.code}`. {view.caption}",
                f"![{view.title}](figures/{view.name}.png)",
            ]
    return "\n\n".join(parts) + "\n"


def redraw():
    for view in examples():
        image = Image.open(io.BytesIO(plots.png(view.draw(), 80))).convert("RGB")
        small = image.quantize(128, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE)
        small.save(ROOT / f"docs/figures/{view.name}.png", optimize=True)
    PAGE.write_text(markdown(), encoding="utf-8")


if __name__ == "__main__":
    redraw()
