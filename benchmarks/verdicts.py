"""How often `check` and `test_states` reject at 5 %, with their default options.

python -m benchmarks.verdicts [SETS [STUDY ...]]
"""

import math
import sys
from typing import Any, NamedTuple

import numpy as np

import latentia
from benchmarks.coverage import series, two_states
from benchmarks.models import gaussian_hmm
from latentia import pmc

HEADER = (
    "| Study | Truth | Fitted | Rows | Data sets | Rejected | Replicates, mean |\n"
    "|---|---|---|--:|--:|--:|--:|"
)


class Study(NamedTuple):
    truth: str
    model: pmc.PMCModel
    states: int
    copula: str | None = None
    rows: int = 500
    missing: float = 0.0


def plain(k: int, apart: float = 2.0) -> pmc.PMCModel:
    raw = gaussian_hmm(k)
    for i, margin in enumerate(raw["margins"]):
        margin["params"]["loc"] = apart * i
    return pmc.PMCModel.from_dict(raw)


STUDIES = {
    "check-size-independent": Study("independent normal rows", plain(1), 1),
    "check-size-plain": Study("2 plain states", two_states(None), 2),
    "check-size-gaps": Study(
        "2 states, Gauss, 20 % missing", two_states("Gauss"), 2, "Gauss", 500, 0.2
    ),
    "check-power-margins": Study("2 states, t(4) margins", two_states(None, dist="t", df=4), 2),
    "check-power-copula": Study("2 states, Clayton", two_states("Clayton"), 2, "Gauss"),
    "check-power-memory": Study("2 states, Gauss", two_states("Gauss"), 2),
    "check-power-states": Study("3 plain states", plain(3), 2),
    "states-size-1": Study("independent normal rows", plain(1), 1, rows=200),
    "states-size-2": Study("2 plain states", two_states(None), 2, rows=200),
    "states-power-1": Study("2 plain states, 1 sd apart", plain(2, 1.0), 1, rows=200),
    "states-power-2": Study("3 plain states, 1.5 sd apart", plain(3, 1.5), 2, rows=200),
}


def outcome(name: str, seed: int) -> tuple[bool, int]:
    """Whether the test rejects on one data set, and after how many replicates."""
    study = STUDIES[name]
    y = series(study.model, study.rows, study.missing, seed)
    result = latentia.fit(y, study.states, margins="norm", copulas=study.copula)
    run: Any = result.check if name.startswith("check") else result.test_states
    test = run(seed=10**6 + seed, progress=False)
    return test.p_value <= 0.05, test.n_replicates


def row(name: str, outcomes: list[tuple[bool, int]]) -> str:
    study, (share, replicates) = STUDIES[name], np.mean(outcomes, axis=0)
    rejected = f"{100 * share:.1f} ± {100 * math.sqrt(share * (1 - share) / len(outcomes)):.1f} %"
    fitted = f"{study.states}, {study.copula or 'plain'}"
    cells = [name, study.truth, fitted, study.rows, f"{len(outcomes):,}", rejected]
    return f"| {' | '.join(map(str, cells))} | {replicates:.0f} |"


if __name__ == "__main__":
    print(HEADER)
    for name in sys.argv[2:] or STUDIES:
        sets = int(sys.argv[1]) if sys.argv[1:] else 1000 if "size" in name else 100
        print(row(name, [outcome(name, seed) for seed in range(sets)]), flush=True)
