"""Fitting, choosing and testing copulas, against awesomepmc and pyvinecopulib."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pmcprg.copulas as peer
import pyvinecopulib as vine
from scipy.stats import ks_2samp

from benchmarks.harness import compare, timed
from latentia import copulas

# Our family's extras, and pyvinecopulib's name for it.
FITTED = {
    "Gauss": ({}, "gaussian"),
    "Clayton": ({}, "clayton"),
    "GH": ({}, "gumbel"),
    "Frank": ({}, "frank"),
    "Joe": ({}, "joe"),
    "Student": ({"df": 5.0}, "student"),
    "BB1": ({"delta": 1.4}, "bb1"),
    "BB7": ({"theta7": 1.5}, "bb7"),
}


def _vine_fit(name: str, uv: np.ndarray) -> float:
    model = vine.Bicop(family=getattr(vine.BicopFamily, name))
    model.fit(uv, vine.FitControlsBicop(parametric_method="mle"))
    return model.loglik()


def _likelihood(name: str) -> str:
    """All three are handed the ranks, so that only the fit is timed."""
    (extras, vine_name), family = FITTED[name], copulas.FAMILIES[name]
    uv = vine.to_pseudo_obs(family(0.5, **extras).sample(20_000, seed=1))

    def fit(family: type) -> float:
        return family.fit(uv, "mle", pseudo_obs=True).log_likelihood

    peers = {
        "awesomepmc": partial(fit, getattr(peer, family.__name__)),
        "pyvinecopulib": partial(_vine_fit, vine_name, uv),
    }
    trials = {key: timed(job) for key, job in peers.items()}
    faster = min(trials, key=lambda key: trials[key].seconds)
    highest = max(trial.result for trial in trials.values())
    work = f"maximum likelihood, {name}, n = 2e4"
    return compare(
        work, partial(fit, family), faster, peers[faster], lambda a, _: a > highest - 1e-6
    )


def _as_likely(ours: list, theirs: list) -> bool:
    """Family by family. At a given τ, only as closely as the peer's Plackett table inverts it."""
    found = {type(fit.copula).__name__: fit.log_likelihood for fit in ours}
    slack = 0.01 if ours[0].method == "tau" else 1e-4
    return ours[0].aic < theirs[0].aic + slack and all(
        found[type(fit.copula).__name__] > fit.log_likelihood - slack for fit in theirs
    )


def _fit_best(method: str, n: int) -> str:
    data = copulas.CopulaGH(0.5).sample(n, seed=2)
    ours, theirs = (partial(m.CopulaVirt.fit_best, data, method=method) for m in (copulas, peer))
    theirs()  # its first call builds tables
    work = f"`fit_best`, 40 families, {method}, n = {n:,}"
    return compare(work, ours, "awesomepmc", theirs, _as_likely)


def _same_test(ours: copulas.GoFResult, theirs: peer.GoFResult) -> bool:
    same_law = ks_2samp(ours.bootstrap_stats, theirs.bootstrap_stats).pvalue > 1e-3
    return same_law and np.isclose(ours.statistic, theirs.statistic, rtol=1e-4)


def _gof(name: str, method: str, n: int) -> str:
    family = copulas.FAMILIES[name]
    data = family(0.5).sample(n, seed=3)
    ours, theirs = (
        partial(kind.fit(data, method).gof_test, B=100, seed=0)
        for kind in (family, getattr(peer, family.__name__))
    )
    work = f"`gof_test`, {name}, {method}, B = 100, n = {n:,}"
    return compare(work, ours, "awesomepmc", theirs, _same_test)


def rows() -> Iterator[str]:
    yield from map(_likelihood, FITTED)
    for n in (500, 2000):
        for method in ("tau", "mle"):
            yield _fit_best(method, n)
    for n in (200, 20_000):
        yield _fit_best("tau", n)
    for n in (200, 500, 2000):
        for name, method in (("Clayton", "tau"), ("GH", "mle"), ("Frank", "tau"), ("Gauss", "tau")):
            yield _gof(name, method, n)
