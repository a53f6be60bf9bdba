"""Classification, simulation and estimation, against hmmlearn and awesomepmc."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pmcprg.pmc as peer
from hmmlearn.hmm import GaussianHMM
from scipy.stats import kendalltau

from benchmarks.harness import compare
from benchmarks.models import chain, gaussian_hmm
from latentia import pmc

ITERATIONS = 10
COPULA_CHAINS = {
    "HMC-DN, Gauss": chain("HMC-DN"),
    "HMC-DN, Clayton": chain("HMC-DN", "Clayton"),
    "HMC-DN, Student": chain("HMC-DN", "Student"),
    "HMC-DN, Frank, t margins": chain("HMC-DN", "Frank", dist="t", df=5.0),
    "PMC, GH": chain("PMC", "GH"),
    "PMC, Gauss, pair margins": chain("PMC", pair=True),
    "PMC, Clayton, pair margins": chain("PMC", "Clayton", pair=True),
    "PMC, Clayton, gamma pair margins": chain("PMC", "Clayton", pair=True, dist="gamma", a=8.0),
}
PLAIN_CHAINS = {name: chain(name) for name in ("HMC-IN", "HMC-IN2", "PMC-IN")}
PLAIN_CHAINS["PMC-IN, pair margins"] = chain("PMC-IN", pair=True)


def _hmmlearn(model: pmc.PMCModel) -> GaussianHMM:
    hmm = GaussianHMM(
        model.K, implementation="scaling", init_params="", n_iter=ITERATIONS, tol=-np.inf
    )
    hmm.startprob_, hmm.transmat_ = model.stationary_pi, model.transition_A
    hmm.means_ = np.array([[margin.centre] for margin in model.margins])
    hmm.covars_ = np.array([[margin.spread**2] for margin in model.margins])
    return hmm


def _plain(k: int) -> Iterator[str]:
    model = pmc.PMCModel.from_dict(gaussian_hmm(k))
    y = pmc.simulate(model, 1_000_000, seed=k)[1]
    yield compare(
        f"`classify`, Gaussian HMM, K = {k}, N = 1e6",
        lambda: pmc.classify(model, y),
        "hmmlearn",
        partial(_hmmlearn(model).score_samples, y[:, None]),
        lambda a, b: np.isclose(a[2], b[0], rtol=1e-10) and np.allclose(a[1], b[1], atol=1e-8),
    )

    def as_likely(ours: tuple, theirs: GaussianHMM) -> bool:
        # hmmlearn also fits the first state's law. Both are scored with the stationary one.
        theirs.startprob_ = theirs.get_stationary_distribution()
        return pmc.classify(ours[0], y)[2] > theirs.score(y[:, None]) - 0.01

    settings = {"fit_margins": True, "max_iter": ITERATIONS, "tol": 0, "patience": ITERATIONS}
    yield compare(
        f"ICE iteration, Gaussian HMM, K = {k}, N = 1e6",
        lambda: pmc.ice(model, y, settings),
        "hmmlearn",
        lambda: _hmmlearn(model).fit(y[:, None]),
        as_likely,
        per=ITERATIONS,
    )


def both(tables: dict) -> tuple:
    return pmc.PMCModel.from_dict(tables), peer.PMCModel.from_dict(tables)


def _classify(name: str, tables: dict) -> str:
    ours, theirs = both(tables)
    y = pmc.simulate(ours, 100_000, seed=1)[1]
    return compare(
        f"`classify`, {name}, N = 1e5",
        lambda: pmc.classify(ours, y),
        "awesomepmc",
        lambda: peer.classify(theirs, y),
        lambda a, b: np.isclose(a[2], b[2], rtol=1e-8) and np.allclose(a[1], b[1], atol=1e-6),
    )


def _same_law(ours: tuple, theirs: tuple) -> bool:
    def features(x: np.ndarray, y: np.ndarray) -> list:
        tau = kendalltau(y[1:], y[:-1])[0]
        return [x.mean(), 4 * np.mean(x[1:] == x[:-1]), np.median(y) / y.std() / 4, 3 * tau]

    return np.allclose(features(*ours), features(*theirs), atol=0.07)


def _simulate(name: str, tables: dict) -> str:
    ours, theirs = (
        partial(*pair, 30_000, 2)
        for pair in zip((pmc.simulate, peer.simulate), both(tables), strict=True)
    )
    return compare(f"`simulate`, {name}, N = 3e4", ours, "awesomepmc", theirs, _same_law)


def _estimate(algorithm: str, name: str, tables: dict) -> str:
    truth = pmc.PMCModel.from_dict(tables)
    y = pmc.simulate(truth, 10_000, seed=3)[1]
    start = truth.raw
    start["copulas"] = [{**block, "name": "Gauss", "tau": 0.3} for block in start["copulas"]]
    for block in start["margins"]:
        block["params"]["scale"] = 1.2
    ours, theirs = both(start)
    settings = {"fit_margins": True, "max_iter": ITERATIONS, "tol": 0.0, "patience": ITERATIONS}

    def as_likely(a: tuple, b: tuple) -> bool:
        # SEM's draws differ between the two, and move its likelihood by several nats.
        slack = 0.5 if algorithm == "ice" else 25
        return pmc.classify(a[0], y)[2] > peer.classify(b[0], y)[2] - slack

    return compare(
        f"{algorithm.upper()} iteration, {name}, N = 1e4",
        lambda: getattr(pmc, algorithm)(ours, y, settings),
        "awesomepmc",
        lambda: getattr(peer, algorithm)(theirs, y, settings),
        as_likely,
        per=ITERATIONS,
    )


def _gice(variant: str) -> str:
    y = pmc.simulate(pmc.PMCModel.from_dict(chain(variant, dist="gamma", a=3.0)), 10_000, 4)[1]
    start = chain(variant)
    for block in start["margins"]:
        block["params"]["loc"] += 3
        block["candidates"] = list(pmc.SP2016_DEFAULT_CANDIDATES)
    ours, theirs = both(start)
    settings = {"fit_margins": True, "max_iter": 5, "tol": 0.0, "patience": 5}
    return compare(
        f"GICE iteration, {variant}, four laws, N = 1e4",
        lambda: pmc.ice(ours, y, settings),
        "awesomepmc",
        lambda: peer.ice(theirs, y, settings),
        lambda a, b: pmc.classify(a[0], y)[2] > peer.classify(b[0], y)[2] - 0.5,
        per=5,
    )


def rows() -> Iterator[str]:
    for k in (2, 3, 8):
        yield from _plain(k)
    for name, tables in COPULA_CHAINS.items():
        yield _classify(name, tables)
    for name, tables in (PLAIN_CHAINS | COPULA_CHAINS).items():
        yield _simulate(name, tables)
    for algorithm in ("ice", "sem"):
        for name in ("HMC-DN, Gauss", "HMC-DN, Clayton", "PMC, Clayton, pair margins"):
            yield _estimate(algorithm, name, COPULA_CHAINS[name])
    for variant in ("HMC-IN", "HMC-DN"):
        yield _gice(variant)
