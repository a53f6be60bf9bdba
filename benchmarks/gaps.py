"""Gaps, imputation, forecasts and outliers against awesomepmc, each at its default accuracy."""

from collections.abc import Iterator

import numpy as np
import pmcprg.pmc as peer

from benchmarks.chains import both
from benchmarks.harness import compare
from benchmarks.models import chain
from latentia import pmc

CHAINS = {name: chain("HMC-DN", name) for name in ("Gauss", "Clayton", "GH", "Frank", "Student")}
CHAINS["Clayton with pair margins"] = chain("PMC", "Clayton", pair=True)


def _same_laws(a: object, b: object) -> bool:
    keys = ("mean", "sd", "quantile_values")
    return all(np.allclose(getattr(a, key), getattr(b, key), atol=0.02) for key in keys)


def _same_pits(a: object, b: object) -> bool:
    """Ours lets off a row after a doubtful flag, which changes PITs until the filter forgets."""
    differing = np.flatnonzero(np.abs(a.pit - b.pit) > 1e-4)
    let_off = np.flatnonzero(getattr(b, "flagged", False) & ~getattr(a, "flagged", np.True_))
    return all(((row >= let_off) & (row < let_off + 100)).any() for row in differing)


def _with_gaps(name: str, n: int, block: int) -> Iterator[str]:
    ours, theirs = both(CHAINS[name])
    y = pmc.simulate(ours, n, seed=5)[1]
    y[np.repeat(np.random.default_rng(5).random(n // block) < 0.2, block)] = np.nan
    case = f"{name}, N = {n:,}, 20 % missing {'singly' if block == 1 else f'in blocks of {block}'}"
    settings = {"fit_margins": True, "max_iter": 2, "tol": 0.0}

    def as_likely(a: tuple, b: tuple) -> bool:
        return pmc.classify(a[0], y)[2] > pmc.classify(pmc.PMCModel.from_dict(b[0].raw), y)[2] - 0.5

    jobs = [
        ("`classify`", "classify", (), lambda a, b: abs(a[2] - b[2]) < 0.05, 1),
        ("ICE iteration", "ice", (settings,), as_likely, 2),
        ("`impute`", "impute", (), _same_laws, 1),
    ]
    # At the larger size, the peer takes up to a minute to impute blocks.
    for work, function, more, agree, per in jobs[: 2 if n * block > 20_000 else 3]:
        yield compare(
            f"{work}, {case}",
            lambda f=function, more=more: getattr(pmc, f)(ours, y, *more),
            "awesomepmc",
            lambda f=function, more=more: getattr(peer, f)(theirs, y, *more),
            agree,
            per,
        )


def _complete(name: str) -> Iterator[str]:
    ours, theirs = both(CHAINS[name])
    y = pmc.simulate(ours, 10_000, seed=6)[1]
    yield compare(
        f"`forecast`, {name}, N = 2,000, h = 24",
        lambda: pmc.forecast(ours, y[:2000], 24),
        "awesomepmc",
        lambda: peer.forecast(theirs, y[:2000], 24),
        _same_laws,
    )
    for function in ("predictive_pit", "flag_outliers"):
        yield compare(
            f"`{function}`, {name}, N = 1e4",
            lambda f=function: getattr(pmc, f)(ours, y),
            "awesomepmc",
            lambda f=function: getattr(peer, f)(theirs, y),
            _same_pits,
        )


def rows() -> Iterator[str]:
    for name in CHAINS:
        if main := name in ("Gauss", "Clayton"):
            yield from _complete(name)
        for n in (2_000, 20_000) if main else (2_000,):
            for block in (10, 1):
                yield from _with_gaps(name, n, block)
