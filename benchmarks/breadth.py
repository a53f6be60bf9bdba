"""The corners: few rows, many states or channels, short sequences and unusual families."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pmcprg.pmc as peer
from hmmlearn.hmm import GaussianHMM

import latentia
from benchmarks.chains import both
from benchmarks.harness import timed
from benchmarks.models import chain
from latentia import pmc

HEADER = (
    "| Data | Peer | `classify` | `viterbi` | 4 of ICE | `simulate` | `fit` |\n|---|---|"
    + "--:|" * 5
)
# States, channels, sequences, and the rows of each.
SHAPES: list[Any] = [(k, 1, 1, 100) for k in (1, 2, 5)] + [(2, 5, 1, 100)]
SHAPES += [(k, 1, 1, 100_000) for k in (1, 2, 5, 20, 50)]
SHAPES += [(3, d, 1, 100_000) for d in (2, 10, 50)] + [(3, 1, 5000, 20), (4, 1, 1, 10**7)]
SHAPES += [(20, 1, 1, 100_000, "overlapping"), *((k, 1, 1, 100_000, "banded") for k in (3, 20))]
UNUSUAL = {
    "Gauss": chain("HMC-DN"),
    "Joe, logistic margins": chain("HMC-DN", "Joe", dist="logistic"),
    "Plackett, skew-normal margins": chain("HMC-DN", "Plackett", dist="skewnorm", a=3.0),
    "Galambos, Johnson SU margins": chain("HMC-DN", "Galambos", dist="johnsonsu", a=0.5, b=2.0),
}
STEPS = {"fit_margins": True, "max_iter": 4, "tol": 0.0, "patience": 4}


def _ratio(ours: Any, theirs: Any, agree: Any) -> str:
    ours()
    mine, other = timed(ours), timed(theirs)
    if not agree(mine.result, other.result):
        raise AssertionError("latentia and its peer disagree")
    return f"{other.seconds / mine.seconds:,.1f} ({1e3 * mine.seconds:,.2f})"


def _normal_chain(k: int, d: int, kind: str = "") -> tuple[pmc.PMCModel, np.ndarray, np.ndarray]:
    rng = np.random.default_rng([k, d])
    means = (0.3 if kind == "overlapping" else 3) * np.arange(k)[
        :, None
    ] / d**0.5 + 0.3 * rng.standard_normal((k, d))
    roots = np.eye(d) + 0.3 * rng.standard_normal((k, d, d)) / d**0.5
    covs = roots @ roots.transpose(0, 2, 1)
    laws = [
        {"dist": "multivariate_normal", "params": {"mean": mean, "cov": cov}}
        if d > 1
        else {"dist": "norm", "params": {"loc": mean[0], "scale": cov[0, 0] ** 0.5}}
        for mean, cov in zip(means, covs, strict=True)
    ]
    moves = 0.85 * np.eye(k) + 0.15 / k
    if kind == "banded":
        moves *= np.abs(np.subtract.outer(range(k), range(k))) < 2
    tables = {
        "model": {"variant": "HMC-IN", "K": k, "d": d},
        "prior": {"A": moves / moves.sum(axis=1, keepdims=True)},
        "margins": [{"i": i} | law for i, law in enumerate(laws)],
    }
    return pmc.PMCModel.from_dict(tables), means, covs


def _against_hmmlearn(k: int, d: int, count: int, length: int, kind: str = "") -> str:
    model, means, covs = _normal_chain(k, d, kind)
    y, lengths = pmc.simulate(model, n := count * length, seed=7)[1], [length] * count
    data, table = np.split(y, count) if count > 1 else y, y.reshape(n, d)
    options = {"covariance_type": "full" if d > 1 else "diag", "implementation": "scaling"}

    def known() -> GaussianHMM:
        hmm = GaussianHMM(k, init_params="", n_iter=4, tol=-np.inf, **options)
        hmm.startprob_, hmm.transmat_, hmm.means_ = model.stationary_pi, model.transition_A, means
        hmm.covars_ = covs if d > 1 else covs[:, 0]
        return hmm

    def as_likely(ours: pmc.PMCModel, theirs: GaussianHMM) -> bool:
        theirs.startprob_ = theirs.get_stationary_distribution()
        return pmc.classify(ours, data)[2] > theirs.score(table, lengths) - 0.05

    def from_nothing() -> GaussianHMM:
        """Five starts, as one often ends far from the maximum."""
        starts = (GaussianHMM(k, n_iter=200, random_state=seed, **options) for seed in range(5))
        return max(
            (hmm.fit(table, lengths) for hmm in starts), key=lambda h: h.monitor_.history[-1]
        )

    hmm = known()
    jobs = [
        (
            lambda: pmc.classify(model, data),
            lambda: hmm.score_samples(table, lengths),
            lambda a, b: np.isclose(a[2], b[0], rtol=1e-9),
        ),
        (
            lambda: pmc.viterbi(model, data),
            lambda: hmm.predict(table, lengths),
            lambda a, b: (np.ravel(a) == b).all(),
        ),
        (lambda: pmc.ice(model, data, STEPS)[0], lambda: known().fit(table, lengths), as_likely),
        (
            lambda: pmc.simulate(model, min(n, 10_000), 0)[1],
            lambda: hmm.sample(min(n, 10_000), random_state=0)[0],
            lambda a, b: n < 1000 or kind == "banded" or abs(a.std() / b.std() - 1) < 0.1,
        ),
        (
            lambda: latentia.fit(data, k, margins="norm", copulas=None).model,
            from_nothing,
            as_likely,
        ),
    ]
    cells = [_ratio(*job) for job in jobs[: 5 if n * k * k * d < 1e7 and not kind else 4]]
    size = f"{count:,} × {length:,}" if count > 1 else f"{n:,}"
    name = f"K = {k}, d = {d}, {size} rows" + f", {kind}" * bool(kind)
    return f"| {name} | hmmlearn | {' | '.join([*cells, ''][:5])} |"


def _against_awesomepmc(name: str, n: int) -> str:
    ours, theirs = both(UNUSUAL[name])
    y = pmc.simulate(ours, n, seed=8)[1]
    settings = STEPS | {"candidates": [ours.copula(0, 0).name]}
    classify = _ratio(
        lambda: pmc.classify(ours, y)[2], lambda: peer.classify(theirs, y)[2], np.isclose
    )
    ice = _ratio(
        lambda: pmc.ice(ours, y, settings)[0],
        lambda: peer.ice(theirs, y, settings)[0],
        lambda a, b: pmc.classify(a, y)[2] > peer.classify(b, y)[2] - 2,
    )
    simulate = _ratio(
        lambda: pmc.simulate(ours, min(n, 3000), 0)[1],
        lambda: peer.simulate(theirs, min(n, 3000), 0)[1],
        lambda a, b: n < 1000 or abs(a.std() / b.std() - 1) < 0.15,
    )
    return f"| {name}, {n:,} rows | awesomepmc | {classify} | | {ice} | {simulate} | |"


def rows() -> Iterator[str]:
    yield from (_against_hmmlearn(*shape) for shape in SHAPES)
    yield from (_against_awesomepmc(name, n) for name in UNUSUAL for n in (100, 20_000))
