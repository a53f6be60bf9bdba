"""The tables of model files, and the kinds of chain that every routine faces."""

import math

import numpy as np


def norm(loc=0.0, scale=1.0):
    return "norm", {"loc": loc, "scale": scale}


def mvn(mean, cov):
    return "multivariate_normal", {"mean": mean, "cov": cov}


def tables(variant, matrix, margins, copulas=(), **others):
    """K or K² margins (dist, params) and K² copulas (name, tau[, extras]), in row-major order."""
    k, d = len(matrix), len(margins[0][1].get("mean", [0]))
    pairs = [{"i": i, "j": j} for i, j in np.ndindex(k, k)]
    paired = others.pop("paired", len(margins) > k)
    keys = pairs if paired else [{"i": i} for i in range(k)]
    raw = {
        "model": {"variant": variant, "K": k, **({"d": d} if d > 1 else {})},
        "prior": {"A" if variant.startswith("HMC") else "p": np.asarray(matrix, float).tolist()},
        "margins": [
            {**key, "dist": dist, "params": dict(params)}
            for key, (dist, params) in zip(keys, margins, strict=True)
        ],
    }
    if copulas:
        raw["copulas"] = [
            {**key, "name": name, "tau": tau, **dict(*extras)}
            for key, (name, tau, *extras) in zip(pairs, copulas, strict=True)
        ]
    return raw | others


STICKY = [[0.9, 0.1], [0.2, 0.8]]
JOINT = [[0.5, 0.08], [0.08, 0.34]]
INDEPENDENT = ("Prod", 0.0)


def plain(means=(0.0, 3.0), scales=(1.0, 1.0), matrix=STICKY, **others):
    """A Gaussian HMM."""
    return tables("HMC-IN", matrix, list(map(norm, means, scales)), **others)


# No two are alike and several are asymmetric, so that a swapped index or argument shows.
_MARGINS = [
    norm(-0.5, 1.1),
    ("t", {"df": 6.0, "loc": 1.0, "scale": 0.9}),
    ("logistic", {"loc": 0.3, "scale": 0.7}),
    ("gamma", {"a": 30.0, "loc": -7.0, "scale": 0.28}),
    ("skewnorm", {"a": -1.0, "loc": 1.0, "scale": 1.5}),
    norm(1.5, 1.3),
    ("lognorm", {"s": 0.15, "loc": -9.0, "scale": 9.0}),
    norm(0.2, 1.6),
    norm(-1.0, 1.2),
]
_COPULAS = [
    ("Clayton", 0.4),
    ("GH90", -0.3),
    ("Student", 0.25, {"df": 5.0}),
    ("Gauss", 0.5),
    ("Frank", -0.35),
    INDEPENDENT,
    ("Joe270", -0.2),
    ("SClayton", 0.3),
    ("Joe", 0.45),
]
# By name: the variant, whether margins belong to pairs, and the number of channels.
KINDS = {
    "HMC-IN": ("HMC-IN", False, 1),
    "HMC-IN2": ("HMC-IN2", False, 1),
    "HMC-DN": ("HMC-DN", False, 1),
    "PMC-IN": ("PMC-IN", False, 1),
    "PMC": ("PMC", False, 1),
    "PMC-IN-pair": ("PMC-IN", True, 1),
    "PMC-pair": ("PMC", True, 1),
    "HMC-IN-vector": ("HMC-IN", False, 3),
    "PMC-IN-pair-vector": ("PMC-IN", True, 2),
}
GAP_KINDS = ["HMC-IN", "HMC-IN2", "PMC-IN", "HMC-IN-vector"]


def example(kind, k=2, matrix=None, **others):
    """A chain of one of `KINDS`, with overlapping states. `matrix` is normalised as need be."""
    variant, paired, d = KINDS[kind]
    rng, count = np.random.default_rng(k), k * k if paired else k
    if matrix is None:
        matrix = rng.uniform(0.2, 1, (k, k)) + 2 * np.eye(k)
        matrix = matrix if variant.startswith("HMC") else matrix + matrix.T
    matrix = np.asarray(matrix, float)
    matrix = matrix / matrix.sum(axis=1 if variant.startswith("HMC") else None, keepdims=True)
    margins = _MARGINS[:count]
    if d > 1:
        roots = rng.normal(size=(count, d, d)) / math.sqrt(d)
        margins = [mvn(rng.normal(size=d).tolist(), (r @ r.T + np.eye(d)).tolist()) for r in roots]
    copulas = _COPULAS[: k * k] if variant in ("HMC-DN", "PMC") else ()
    return tables(variant, matrix, margins, copulas, paired=paired, **others)


def noise(kind, n, seed=0):
    """Rows that every margin of an example finds plausible."""
    d = KINDS[kind][2]
    return np.random.default_rng(seed).uniform(-2, 3, (n, d) if d > 1 else n)


def two_levels():
    """Four runs of fifty rows, at 0 and 3 in turn, with unit noise. Returns states and values."""
    states = np.repeat([0, 1, 0, 1], 50)
    return states, 3 * states + np.random.default_rng(0).standard_normal(200)
