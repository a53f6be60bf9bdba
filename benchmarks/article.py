"""The experiments of Derrode and Pieczynski (2013), doi:10.1016/j.csda.2013.01.027.

`python -m benchmarks.article [--printed FILE]` simulates their Tables 2 to 5 and Experiment 3.
FILE is a CSV of the article's own cells (table, tested, true, mean), to compare with.
"""

import argparse
import csv
import itertools
import logging
import math

import numpy as np
from joblib import Parallel, delayed

import latentia
from latentia import pmc

PRIORS = {"original": [[0.5, 0.05], [0.05, 0.4]], "balanced": [[0.35, 0.15], [0.15, 0.35]]}
PAIRS = [{"i": i, "j": j} for i, j in np.ndindex(2, 2)]
# The mean, the variance and the gamma shape of f_00, f_01, f_10 and f_11.
MARGINS = [(0.0, 1.0, 8.0), (0.3, 1.6, 8.89), (1.1, 1.4, 3.08), (1.5, 1.0, 2.67)]
FAMILIES = ["Prod", "Gauss", "Student", "GH", "FGM", "CubSec", "Clayton", "A12", "A14"]
WEAK, STRONG = (0.16, range(7)), (0.7, (0, 1, 2, 3, 6, 7, 8))
TABLES = {"2": (False, *WEAK), "3": (False, *STRONG), "4": (True, *WEAK), "5": (True, *STRONG)}
# Gamma margins or not; the copulas of (0, 0), of the two switches and of (1, 1); the candidates.
DESIGNS = {
    1: (False, [("Gauss", 0.7), ("GH", 0.4), ("Clayton", 0.7)], ["Gauss", "GH", "Clayton"]),
    2: (
        True,
        [("Student", 0.25), ("CubSec", 0.1), ("Clayton", 0.2)],
        ["Student", "GH", "CubSec", "Clayton"],
    ),
}


def model(gamma: bool, copulas: list, prior: str = "original") -> pmc.PMCModel:
    margins = []
    for key, (mean, variance, a) in zip(PAIRS, MARGINS, strict=True):
        params = {"loc": mean, "scale": math.sqrt(variance)}
        if gamma:
            params = {
                "a": a,
                "loc": mean - math.sqrt(a * variance),
                "scale": math.sqrt(variance / a),
            }
        margins.append({**key, "dist": "gamma" if gamma else "norm", "params": params})
    blocks = [
        {**key, "name": name, "tau": tau * (name != "Prod")}
        for key, (name, tau) in zip(PAIRS, copulas, strict=True)
    ]
    tables = {"model": {"variant": "PMC"}, "prior": {"p": PRIORS[prior]}}
    return pmc.PMCModel.from_dict({**tables, "margins": margins, "copulas": blocks})


def column(table: str, true: int, replications: int) -> list[float]:
    """The mean error, in per cent, of each tested copula on data from the true one."""
    mixture, tau, used = TABLES[table[0]]
    models = {c: model(table[1] == "b", [(FAMILIES[c], tau)] * 4) for c in used}
    errors = np.empty((replications, len(models)))
    for n in range(replications):
        rng = np.random.default_rng([int(table, 16), true, n])
        x, y = (
            pmc.simulate_pmm(models[true], 1000, rng)
            if mixture
            else pmc.simulate(models[true], 2000, rng)
        )
        classify = pmc.classify_pmm if mixture else pmc.classify
        errors[n] = [pmc.error_rate(x, classify(tested, y)[0]) for tested in models.values()]
    return list(100 * errors.mean(axis=0))


def supervised_tables(replications: int, printed: dict, parallel: Parallel) -> None:
    print("| Table | Error with the right copula, % | Mean absolute difference | Mean difference |")
    print("|---|---|--:|--:|")
    for table in map("".join, itertools.product(TABLES, "ab")):
        used = TABLES[table[0]][2]
        cells = np.array(parallel(delayed(column)(table, true, replications) for true in used))
        row = [table, " ".join(f"{error:.1f}" for error in cells.diagonal()), "", ""]
        if printed:
            gaps = cells - [[printed[table, f"c{c}", f"c{true}"] for c in used] for true in used]
            row[2:] = f"{np.abs(gaps).mean():.2f}", f"{gaps.mean():+.2f}"
        print(f"| {' | '.join(row)} |", flush=True)


def selection_run(design: int, prior: str, method: str, run: int) -> list[float]:
    """Whether each pair's family was found, then the unsupervised and supervised errors."""
    logging.disable(logging.WARNING)
    gamma, (first, switch, last), candidates = DESIGNS[design]
    truth = model(gamma, [first, switch, switch, last], prior)
    x, y = pmc.simulate(truth, 2500, seed=run)
    if method == "fit":
        options = {"margins": "norm", "copulas": candidates}
        fitted = latentia.fit(y, 2, pair_margins=True, progress=False, **options).model
    else:
        settings = {"candidates": candidates, "selection_criterion": "huard", "max_iter": 30}
        fitted = pmc.ice(model(gamma, [(candidates[0], 0.0)] * 4, prior), y, settings)[0]
    found = [a.name == b.name for a, b in zip(fitted.copulas, truth.copulas, strict=True)]
    return [*found, *(pmc.error_rate(x, pmc.classify(m, y)[0]) for m in (fitted, truth))]


def selection_table(runs: int, designs: list[int], parallel: Parallel) -> None:
    print("\n| Design | Method | Right family, % | Diagonal, % | Error, % | Supervised, % |")
    print("|---|---|---|--:|--:|--:|")
    for design, prior, method in itertools.product(designs, PRIORS, ("fit", "ICE")):
        if method == "fit" and DESIGNS[design][0]:
            continue  # four gamma laws with free edges take `fit` many seconds a run
        tasks = (delayed(selection_run)(design, prior, method, run) for run in range(runs))
        results = np.array(parallel(tasks))
        *right, error, supervised = 100 * results.mean(axis=0)
        both = 100 * np.mean(results[:, 0] * results[:, 3])
        cells = (
            f"{', '.join(f'{r:.0f}' for r in right)} | {both:.0f} | {error:.1f} | {supervised:.1f}"
        )
        print(f"| {design}, {prior} | {method} | {cells} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--printed", help="the article's cells, as CSV")
    parser.add_argument("--replications", type=int, default=300, help="for Tables 2 to 5")
    parser.add_argument("--runs", type=int, default=100, help="for Experiment 3")
    parser.add_argument("--designs", nargs="+", type=int, default=DESIGNS, choices=DESIGNS)
    options, printed = parser.parse_args(), {}
    if options.printed:
        with open(options.printed, encoding="utf-8-sig") as file:
            for cell in csv.DictReader(file):
                printed[cell["table"], cell["tested"], cell["true"]] = float(cell["mean"])
    with Parallel(n_jobs=-1) as pool:
        if options.replications:
            supervised_tables(options.replications, printed, pool)
        if options.runs:
            selection_table(options.runs, options.designs, pool)
