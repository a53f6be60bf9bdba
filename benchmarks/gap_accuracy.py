"""The errors of `impute` at default settings, against the oracles of the tests."""

import time
from collections.abc import Iterator

import numpy as np

from latentia import pmc
from tests.gaps.cases import CASES, holed
from tests.oracles.gaps import errors

HEADER = (
    "| Chain and gaps | Log-likelihood, nats | Mean, sds | Sd, sds | Nodes | Seconds |\n"
    "|---|--:|--:|--:|--:|--:|"
)
SEEDS = 2


def measure(name: str) -> str:
    """The worst errors over the series, and the least time."""
    raw, runs, oracle, _ = CASES[name]
    model, worst, seconds, nodes = pmc.PMCModel.from_dict(raw), np.zeros(3), np.inf, 0
    for seed in range(SEEDS):
        y, start = holed(raw, runs, seed), time.perf_counter()
        found = pmc.impute(model, y)
        seconds = min(seconds, time.perf_counter() - start)
        worst = np.maximum(worst, errors(found, oracle(raw, y)))
        nodes = max(nodes, found.grid_nodes.shape[1])
    return f"| {name} | {' | '.join(f'{e:.0e}' for e in worst)} | {nodes:,} | {seconds:.3f} |"


def rows() -> Iterator[str]:
    return map(measure, CASES)


if __name__ == "__main__":
    print(HEADER)
    for row in rows():
        print(row, flush=True)
