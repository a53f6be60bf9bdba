"""Two-state models with each kind of margin, to cross with each other feature."""

import copy

import numpy as np

from latentia import pmc


def law(dist, extras=None, **params):
    return {"dist": dist, "params": params, **(extras or {})}


def pair(dist, first, second, *extras):
    return [
        law(dist, extras[n] if extras else None, **own) for n, own in enumerate((first, second))
    ]


def joined(*channels, links=(0.5, -0.3)):
    matrices = [np.where(np.eye(len(channels)), 1, r).tolist() for r in links]
    return [
        law("joined", {"channels": [own[i] for own in channels]}, correlation=matrices[i])
        for i in (0, 1)
    ]


MARGINS = {
    "norm": pair("norm", {"loc": 0.0, "scale": 1.0}, {"loc": 2.5, "scale": 1.4}),
    "gamma": pair("gamma", {"a": 2.0, "scale": 0.5}, {"a": 5.0, "scale": 1.0}),
    "poisson": pair("poisson", {"mu": 1.2}, {"mu": 6.0}),
    "nbinom": pair("nbinom", {"n": 2.5, "p": 0.7}, {"n": 6.0, "p": 0.4}),
    "binom": pair("binom", {"n": 6, "p": 0.2}, {"n": 6, "p": 0.7}),
    "bernoulli": pair("bernoulli", {"p": 0.1}, {"p": 0.8}),
    "categorical": pair(
        "categorical",
        *({"values": [-1, 2, 5], "probs": p} for p in ([0.7, 0.2, 0.1], [0.1, 0.3, 0.6])),
    ),
    "vonmises": pair("vonmises", {"kappa": 3.0, "loc": 0.0}, {"kappa": 1.5, "loc": 2.9}),
    "rounded": pair(
        "norm", {"loc": 0.2, "scale": 0.8}, {"loc": 3.0, "scale": 1.3}, *[{"resolution": 1.0}] * 2
    ),
    "zero-gamma": pair(
        "gamma",
        {"a": 2.0, "scale": 0.5},
        {"a": 5.0, "scale": 1.0},
        {"atoms": [[0, 0.4]]},
        {"atoms": [[0, 0.1]]},
    ),
    "zero-poisson": pair(
        "poisson", {"mu": 2.0}, {"mu": 7.0}, {"atoms": [[0, 0.4]]}, {"atoms": [[0, 0.1]]}
    ),
}
MARGINS["joined"] = joined(MARGINS["norm"], MARGINS["gamma"])
MARGINS["joined-zero"] = joined(MARGINS["zero-gamma"], MARGINS["norm"])
COPULAS = [("Clayton", 0.5), ("Clayton90", -0.2), ("Prod", 0.0), ("Clayton", 0.35)]
LAGS = [[[0.7, 0.1], [-0.2, 0.5]], [[0.2, 0.0], [0.3, 0.1]], None, [[0.4, -0.3], [0.1, 0.8]]]
DESIGN = {
    "covariates": [
        {"name": "heat", "centre": 10.0, "scale": 2.0},
        {"name": "day", "levels": ["work", "rest"]},
    ],
    "seasons": [{"period": 7.5}],
}
FEATURES = ("plain", "margins", "transitions", "phases", "initial")


def tables(margin, feature="plain", dependent=False):
    blocks = [{"i": i, **block} for i, block in enumerate(copy.deepcopy(MARGINS[margin]))]
    d = len(blocks[0].get("channels", [0]))
    raw = {
        "model": {"variant": "HMC-DN" if dependent else "HMC-IN", "K": 2, "d": d},
        "prior": {"A": [[0.9, 0.1], [0.15, 0.85]]},
        "margins": blocks,
    }
    if dependent:
        links = [{"name": name, "tau": tau} for name, tau in COPULAS]
        links = (
            [{"name": "VAR", "lag": lag} if lag else links[2] for lag in LAGS] if d > 1 else links
        )
        raw["copulas"] = [{"i": n // 2, "j": n % 2, **link} for n, link in enumerate(links)]
    if feature in ("margins", "transitions"):
        raw["design"] = DESIGN
    if feature == "margins":
        for i, block in enumerate(blocks):
            for own in block.get("channels", [block]):
                own["location_effects"] = {"heat": 0.1 - 0.15 * i, "day=rest": 0.3, "sin1@7.5": 0.2}
                own |= {"scale_effects": {"heat": 0.05}} if "scale" in own["params"] else {}
    raw["prior"] |= {
        "transitions": {
            "effects": {"heat": [[0, 0.4], [-0.3, 0]], "cos1@7.5": [[0, 0.5], [0.2, 0]]}
        },
        "phases": {"phases": [3, 2]},
        "initial": {"initial": [0.3, 0.7]},
    }.get(feature, {})
    return raw


def covariates(raw, n, seed=0):
    if "design" not in raw:
        return None
    rng = np.random.default_rng(seed)
    return {"heat": rng.normal(10, 2, n), "day": rng.choice(["work", "rest"], n)}


def sample(raw, n, seed=0):
    """The model, its states and values, and their covariates."""
    model, given = pmc.PMCModel.from_dict(raw), covariates(raw, n, seed)
    return model, *pmc.simulate(model, n, seed, covariates=given), given


def supported(margin, feature, dependent):
    return not (margin == "categorical" and feature == "margins") and not (
        margin == "vonmises" and dependent
    )


COMBINATIONS = [
    (margin, feature, dependent)
    for margin in MARGINS
    for feature in FEATURES
    for dependent in (False, True)
    if supported(margin, feature, dependent)
]
