"""How often the 95 % intervals of `fit(...).standard_errors()` hold the truth.

python -m benchmarks.coverage [CHAINS [STUDY ...]]
"""

import sys
from collections.abc import Iterator

import numpy as np
import pandas as pd

import latentia
from benchmarks.models import chain
from latentia import pmc
from latentia.pmc.uncertainty.parameters import named_parameters

HEADER = (
    "| Chain | Parameters | Average | Lowest | Highest | Mean se ÷ sd of estimates |\n"
    "|---|---|--:|--:|--:|--:|"
)
ROWS = 1000
# The model, the options of `fit`, and the share of rows that are missing.
STUDIES = {
    "plain": (chain("HMC-IN"), {"copulas": None}, 0.0),
    "Gauss": (chain("HMC-DN", "Gauss", tau=0.4), {"copulas": "Gauss"}, 0.0),
    "Clayton": (chain("HMC-DN", "Clayton", tau=0.4), {"copulas": "Clayton"}, 0.0),
    "plain with gaps": (chain("HMC-IN"), {"copulas": None}, 0.2),
    "Gauss with gaps": (chain("HMC-DN", "Gauss", tau=0.4), {"copulas": "Gauss"}, 0.2),
}
KINDS = {"transitions": "transition", "margins": "margin", "τ": "copula", "all": ""}


def series(model: pmc.PMCModel, rows: int, missing: float, seed: int) -> np.ndarray:
    """With gaps of five rows, some of which run together."""
    rng = np.random.default_rng(seed)
    y = pmc.simulate(model, rows, rng)[1]
    y[np.repeat(rng.random(rows // 5) < missing, 5)] = np.nan
    return y


def study(name: str, chains: int) -> Iterator[str]:
    """An interval that is absent counts as a miss."""
    raw, options, missing = STUDIES[name]
    model = pmc.PMCModel.from_dict(raw)
    truth = pd.Series({p.name: p.value for p in named_parameters(model, ["y"])})
    tables = []
    for seed in range(chains):
        result = latentia.fit(series(model, ROWS, missing, seed), 2, margins="norm", **options)
        table = result.standard_errors()
        tables.append(table.assign(holds=(table.lower <= truth) & (truth <= table.upper)))
    by_name = pd.concat(tables).groupby("parameter")
    covered, ratio = 100 * by_name.holds.mean(), by_name.se.mean() / by_name.estimate.std()
    for kind, prefix in KINDS.items():
        if (chosen := covered.index.str.startswith(prefix)).any():
            shares = (f"{getattr(covered[chosen], of)():.1f} %" for of in ("mean", "min", "max"))
            yield f"| {name} | {kind} | {' | '.join(shares)} | {ratio[chosen].mean():.2f} |"


if __name__ == "__main__":
    print(HEADER)
    for name in sys.argv[2:] or STUDIES:
        print(*study(name, int(sys.argv[1]) if sys.argv[1:] else 500), sep="\n", flush=True)
