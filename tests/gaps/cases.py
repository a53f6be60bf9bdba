"""Chains that are hard to integrate across gaps, each with its oracle."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from latentia import pmc
from tests.oracles.gaps import Mixture, dense, even, kalman, mapped
from tests.oracles.models import JOINT, STICKY, example, norm, tables


def gauss(rho):
    return "Gauss", float(2 / np.pi * np.arcsin(rho))


def single(copula, margin=None):
    return tables("HMC-DN", [[1.0]], [margin or norm()], [copula])


def switching(*rhos, matrix=STICKY, **others):
    """A Gaussian AR(1) in each of two states; `rhos` are by pair."""
    return tables("HMC-DN", matrix, [norm(), norm(1.0, 1.3)], list(map(gauss, rhos)), **others)


def paired(name, tau):
    margins = [norm(), norm(0.3, 1.2), norm(0.8, 0.9), norm(1.2, 1.1)]
    return tables("PMC", JOINT, margins, [(name, tau)] * 4)


def holed(raw, runs, seed=0):
    """A simulated series whose runs are in turn missing and observed, with these lengths."""
    y = pmc.simulate(pmc.PMCModel.from_dict(raw), sum(runs), seed)[1]
    return np.where(np.repeat(np.arange(len(runs)) % 2, runs), y, np.nan)


def around(length):
    """A leading, an inner and a trailing gap."""
    return [length, 3, length, 3, length]


SHORT = [2, 3, 1, 1, 1, 4, 2, 2, 5, 3, 10, 2, 3]
TINY = [1, 1, 2, 1, 1, 1, 1]
LASTING = [[0.998, 0.002], [0.003, 0.997]]


class Case(NamedTuple):
    raw: dict
    runs: list
    oracle: Callable
    slow: bool = False


def _ar(rho, runs, slow=False):
    return Case(single(gauss(rho)), runs, lambda raw, y: kalman(rho, y), slow)


def _enumerated(*rhos):
    return Case(switching(*rhos), TINY, lambda raw, y: Mixture(raw, y).truth)


def _dense(raw, runs, rule, slow=False):
    return Case(raw, runs, partial(dense, rule=rule), slow)


def _wide(t):
    return 3 * np.sinh(t)


def _share(t):
    return 1 / (1 + np.exp(-t))


_GAMMAS = [("gamma", {"a": 0.8, "scale": 1.0}), ("lognorm", {"s": 0.6, "scale": 2.0})]
_BETAS = [("beta", {"a": 0.7, "b": 2.0}), ("uniform", {"loc": 0.0, "scale": 1.0})]
_NESTED = [("gamma", {"a": 3.0, "loc": loc, "scale": 0.5}) for loc in (0.0, 0.4, 0.7, 1.0)]
_MIXED = [("Clayton", 0.7), ("Frank", -0.3), ("Gauss", 0.2), ("GH", 0.7)]
_MARKOV = {"mechanism": "state-markov", "onset": [0.05, 0.3], "persistence": [0.5, 0.8]}

CASES = {
    **{
        f"moderate, {kind}": _dense(example(kind), SHORT, mapped(_wide, -3.5, 3.5, 400))
        for kind in ("HMC-DN", "PMC", "PMC-IN-pair", "PMC-pair")
    },
    "moderate, three states, a mechanism": _dense(
        example("HMC-DN", 3, missingness={"mechanism": "state", "rates": [0.1, 0.6, 0.3]}),
        SHORT,
        mapped(_wide, -3.5, 3.5, 400),
    ),
    "moderate, pair margins, a Markov mechanism": _dense(
        example("PMC-pair", missingness=_MARKOV), SHORT, mapped(_wide, -3.5, 3.5, 400)
    ),
    **{f"AR(1), ρ = {rho}, short gaps": _ar(rho, SHORT) for rho in (0.998, 0.9999, -0.9, -0.9999)},
    **{f"AR(1), ρ = 0.9999, gaps of {n}": _ar(0.9999, around(n)) for n in (100, 1000)},
    "AR(1), ρ = 0.9, gaps of 1000": _ar(0.9, around(1000)),
    "AR(1), τ = 0.997, leading gap of 1000": _ar(np.sin(0.997 * np.pi / 2), [1000, 5]),
    "AR(1), τ = 0.999, leading gap of 100": _ar(np.sin(0.999 * np.pi / 2), [100, 5], True),
    "switching, moderate, short gaps": _enumerated(0.8, 0.2, -0.4, 0.6),
    "switching, ρ = 0.9999, short gaps": _enumerated(0.9999, 0.9999, 0.9999, 0.9999),
    "switching, ρ = 0.9999 and 0.5, short gaps": _enumerated(0.9999, 0.0, 0.3, 0.5),
    "switching, ρ = 0.99, gaps of 200": _dense(
        switching(0.99, 0.5, 0.9, 0.99, matrix=LASTING), around(200), even(-9, 11, 250)
    ),
    **{
        f"switching, ρ = 0.9999, {rho} at switches, gaps of {n}": _dense(
            switching(0.9999, rho, rho, 0.9999, matrix=LASTING), around(n), even(-8, 10, 1800), True
        )
        for rho, n in [(0.9999, 500), (0.9999, 1000), (0.5, 500)]
    },
    "pair margins, Gauss, τ = 0.9": _dense(paired("Gauss", 0.9), SHORT, even(-8, 9, 400)),
    **{
        f"pair margins, {name}, τ = {tau}, {label}": _dense(
            paired(name, tau), runs, even(-7.5, 8.5, size), True
        )
        for name, tau, size, label, runs in [
            ("Gauss", 0.99, 2400, "short gaps", SHORT),
            ("Gauss", 0.99, 2400, "gaps of 1000", around(1000)),
            ("Gauss", 0.9, 600, "gaps of 1000", around(1000)),
            ("Clayton", 0.9, 2400, "short gaps", SHORT),
            ("GH", 0.9, 2400, "gaps of 100", around(100)),
            ("GH", 0.97, 3000, "short gaps", SHORT),
        ]
    },
    **{
        f"{copula[0]}, τ = {copula[1]}, gaps of {n}": _dense(
            single(copula), around(n), even(-7, 7, 2500), True
        )
        for copula, n in [
            (("Clayton", 0.9), 1000),
            (("Joe270", -0.8), 100),
            (("Frank", 0.8), 100),
            (("Student", 0.9, {"df": 3.0}), 100),
        ]
    },
    "Student, τ = 0.5, df = 2.5": _dense(
        single(("Student", 0.5, {"df": 2.5})), SHORT, even(-7.5, 7.5, 400)
    ),
    "positive margins": _dense(
        tables("HMC-DN", STICKY, _GAMMAS, _MIXED), SHORT, mapped(np.exp, -22, 5, 900)
    ),
    "margins on (0, 1)": _dense(
        tables("HMC-DN", STICKY, _BETAS, _MIXED), SHORT, mapped(_share, -25, 18, 600)
    ),
    "pair margins with different supports": _dense(
        tables("PMC", JOINT, _NESTED, [("Frank", 0.4)] * 4), SHORT, even(0, 15, 1500), True
    ),
}
