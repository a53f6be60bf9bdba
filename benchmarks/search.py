"""How often the default `fit` does as well, in BIC, as a fit that starts from the true model."""

from collections.abc import Iterator

import numpy as np

import latentia
from latentia import pmc

HEADER = "| Rows | Chains | Reached | Worst excess of BIC | Right K |\n|" + "--:|" * 5
FAMILIES = ("Gauss", "Student", "Frank", "GH", "SGH", "Clayton", "SClayton")
SIZES = {2_000: 32, 20_000: 32}


def random_chain(seed: int) -> pmc.PMCModel:
    """Two or three overlapping states, with one copula throughout or one for each state."""
    rng = np.random.default_rng(seed)
    k, stay, step = 2 + (seed % 4 == 3), rng.uniform(0.88, 0.98), rng.uniform(1.2, 3)
    families, taus = rng.choice(FAMILIES, k).tolist(), rng.uniform(0.25, 0.7, k).tolist()
    laws = [
        ("norm", lambda i: {"loc": step * i, "scale": rng.uniform(0.8, 1.3)}),
        ("t", lambda i: {"df": 5.0, "loc": step * i, "scale": rng.uniform(0.8, 1.3)}),
        ("gamma", lambda i: {"a": 6.0, "scale": (1 + step / 3) ** i}),
    ]
    dist, params = laws[seed % 3]
    alike = rng.random() < 0.5

    def copula(i: int, j: int) -> dict:
        own = 0 if alike else i
        return {"name": families[own], "tau": taus[own]} if alike or i == j else {"name": "Prod"}

    return pmc.PMCModel.from_dict(
        {
            "model": {"variant": "HMC-DN", "K": k},
            "prior": {"A": np.where(np.eye(k), stay, (1 - stay) / (k - 1)).tolist()},
            "margins": [{"i": i, "dist": dist, "params": params(i)} for i in range(k)],
            "copulas": [{"i": i, "j": j, **copula(i, j)} for i, j in np.ndindex(k, k)],
        }
    )


def outcome(n: int, seed: int, states: int | str = "auto") -> tuple[float, latentia.FitResult]:
    """The fit's BIC less that of the true model's nearest maximum."""
    truth = random_chain(seed)
    y = pmc.simulate(truth, n, seed)[1]
    result, informed = latentia.fit(y, states, progress=False), pmc.mle(truth, y)[1]
    return result.bic + 2 * informed.log_liks[-1] - truth.n_params * np.log(n), result


def rows() -> Iterator[str]:
    for n, count in SIZES.items():
        excess, results = zip(
            *(outcome(n, seed) for seed in range(1000, 1000 + count)), strict=True
        )
        right = sum(r.model.K == random_chain(1000 + i).K for i, r in enumerate(results))
        yield f"| {n:,} | {count} | {np.sum(np.less(excess, 5))} | {max(excess):.0f} | {right} |"
