"""Model files, as tables that both latentia and awesomepmc read."""

import numpy as np


def gaussian_hmm(k: int) -> dict:
    return {
        "model": {"variant": "HMC-IN", "K": k},
        "prior": {"A": (0.9 * np.eye(k) + 0.1 / k).tolist()},
        "margins": [
            {"i": i, "dist": "norm", "params": {"loc": 2.0 * i, "scale": 1.0}} for i in range(k)
        ],
    }


def chain(
    variant: str, copula: str = "Gauss", pair: bool = False, tau: float = 0.5, **margin: object
) -> dict:
    """Two overlapping states. `margin` may give `dist` and its shapes."""
    dist, pairs = margin.pop("dist", "norm"), [{"i": i, "j": j} for i, j in np.ndindex(2, 2)]
    markov = variant.startswith("HMC")
    tables = {
        "model": {"variant": variant, "K": 2},
        "prior": {"A": [[0.9, 0.1], [0.1, 0.9]]} if markov else {"p": [[0.45, 0.05], [0.05, 0.45]]},
        "margins": [
            key
            | {"dist": dist}
            | {"params": {**margin, "loc": 2 * key["i"] + 0.3 * key.get("j", 0), "scale": 1.0}}
            for key in (pairs if pair else [{"i": 0}, {"i": 1}])
        ],
    }
    if variant in ("HMC-DN", "PMC"):
        tables["copulas"] = [{**key, "name": copula, "tau": tau} for key in pairs]
    return tables
