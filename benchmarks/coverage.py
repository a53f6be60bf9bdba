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
# The copula, the number of rows, and the share of them that is missing.
STUDIES = {
    "plain": (None, 1000, 0.0),
    "plain-gaps": (None, 1000, 0.2),
    "Clayton": ("Clayton", 1000, 0.0),
    "Gauss": ("Gauss", 3000, 0.0),
    "Gauss-gaps": ("Gauss", 3000, 0.2),
    "Gauss-short": ("Gauss", 1000, 0.0),  # too short: the highest peak is often another one
}
KINDS = {"transitions": "transition", "margins": "margin", "τ": "copula", "all": ""}


def two_states(copula: str | None, **margin: object) -> pmc.PMCModel:
    """Means 0 and 2, scale 1, staying with probability 0.9, and τ = 0.4 for every pair."""
    variant = "HMC-DN" if copula else "HMC-IN"
    return pmc.PMCModel.from_dict(chain(variant, copula or "", tau=0.4, **margin))


def series(model: pmc.PMCModel, rows: int, missing: float, seed: int) -> np.ndarray:
    """With gaps of five rows, some of which run together."""
    rng = np.random.default_rng(seed)
    y = pmc.simulate(model, rows, rng)[1]
    y[np.repeat(rng.random(rows // 5) < missing, 5)] = np.nan
    return y


def study(name: str, chains: int) -> Iterator[str]:
    """An interval that is absent counts as a miss."""
    copula, rows, missing = STUDIES[name]
    model = two_states(copula)
    truth = pd.Series({p.name: p.value for p in named_parameters(model, ["y"])})
    tables = []
    for seed in range(chains):
        result = latentia.fit(series(model, rows, missing, seed), 2, margins="norm", copulas=copula)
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
