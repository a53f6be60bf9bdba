"""Counts, categories and driven transitions against hmmlearn and statsmodels; and live updates."""

import warnings
from collections.abc import Iterator

import numpy as np
from hmmlearn.hmm import CategoricalHMM, GaussianHMM, PoissonHMM
from statsmodels.tsa.regime_switching.markov_regression import MarkovRegression

import latentia
from benchmarks.harness import compare
from benchmarks.models import chain, gaussian_hmm
from latentia import pmc

LAWS = {
    "poisson": lambda i: {"mu": 2.0 + 4 * i},
    "categorical": lambda i: {"probs": np.roll([0.5, 0.2, 0.15, 0.1, 0.05], 2 * i).tolist()},
}


def _hmmlearn(law: str, k: int, y: np.ndarray) -> PoissonHMM | CategoricalHMM:
    """The best of five starts, since one often ends far from the maximum."""
    kind = PoissonHMM if law == "poisson" else CategoricalHMM
    options = {"implementation": "scaling", "n_iter": 500, "tol": 1e-4}
    fits = [kind(k, random_state=seed, **options).fit(y) for seed in range(5)]
    return max(fits, key=lambda fit: fit.monitor_.history[-1])


def _discrete(law: str, k: int, n: int) -> str:
    raw = gaussian_hmm(k)
    raw["margins"] = [{"i": i, "dist": law, "params": LAWS[law](i)} for i in range(k)]
    y = pmc.simulate(pmc.PMCModel.from_dict(raw), n, seed=k)[1].astype(int)

    def as_likely(ours: latentia.FitResult, theirs: PoissonHMM | CategoricalHMM) -> bool:
        """Both are scored with a stationary first state, and agree at our parameters."""
        theirs.startprob_ = theirs.get_stationary_distribution()
        better = ours.log_lik > theirs.score(y[:, None]) - 1e-3
        theirs.startprob_, theirs.transmat_ = ours.model.stationary_pi, ours.model.transition_A
        values = np.array([[*margin.params.values()][-1] for margin in ours.model.margins])
        theirs.lambdas_, theirs.emissionprob_ = values[:, None], values
        return better and np.isclose(ours.log_lik, theirs.score(y[:, None]), rtol=1e-10)

    return compare(
        f"`fit`, {law}, K = {k}, N = {n:,}",
        lambda: latentia.fit(y, k, margins=law, copulas=None),
        "hmmlearn",
        lambda: _hmmlearn(law, k, y[:, None]),
        as_likely,
    )


def _driven(k: int, n: int) -> str:
    raw, x = gaussian_hmm(k), np.random.default_rng(k).standard_normal(n)
    raw["design"] = {"covariates": [{"name": "x0"}]}
    raw["prior"]["effects"] = {
        "x0": (0.8 * np.sign(np.subtract.outer(range(k), range(k)))).tolist()
    }
    y = pmc.simulate(pmc.PMCModel.from_dict(raw), seed=k, covariates=x)[1]
    peer = MarkovRegression(y, k, exog_tvtp=np.column_stack([x**0, x]), switching_variance=True)

    def theirs() -> float:
        with warnings.catch_warnings(action="ignore"):
            return peer.fit(maxiter=500, cov_type="none").llf

    def as_likely(ours: latentia.FitResult, log_lik: float) -> bool:
        """statsmodels' logits are against the last state, and its covariate is not centred."""
        raw, centre = ours.model.raw, ours.model.design.covariates[0].centre
        slopes = np.array(raw["prior"]["effects"]["x0"])
        logits = np.array([np.log(raw["prior"]["A"]) - centre * slopes, slopes])
        logits = (logits[..., :-1] - logits[..., -1:]).transpose(2, 0, 1)
        means, sds = np.transpose([margin.moments for margin in ours.model.margins])
        same = peer.loglike(np.r_[logits.ravel(), means, sds**2])
        return ours.log_lik > log_lik - 1e-3 and np.isclose(ours.log_lik, same, rtol=1e-10)

    return compare(
        f"`fit`, transitions on a covariate, K = {k}, N = {n:,}",
        lambda: latentia.fit(
            y, k, margins="norm", copulas=None, covariates=x, effects="transitions"
        ),
        "statsmodels",
        theirs,
        as_likely,
    )


def _live(name: str, raw: dict) -> str:
    """hmmlearn has only the plain chain, and starts afresh on each row."""
    model, plain = pmc.PMCModel.from_dict(raw), pmc.PMCModel.from_dict(gaussian_hmm(2))
    y = pmc.simulate(model, 1000, seed=0)[1]
    peer = GaussianHMM(2, implementation="scaling")
    peer.startprob_, peer.transmat_ = plain.stationary_pi, plain.transition_A
    peer.means_, peer.covars_ = np.array([[0.0], [2.0]]), np.ones((2, 1))
    stream = pmc.Stream(model)
    return compare(
        f"1,000 stream updates, {name}",
        lambda: [stream.update(value).state_probs for value in y],
        "hmmlearn",
        lambda: [peer.predict_proba(row) for row in y[:, None, None]],
        lambda ours, _: np.allclose(ours[500:], pmc.forward(model, y)[0][500:], rtol=0, atol=1e-12),
    )


def _updates() -> Iterator[str]:
    yield _live("Gaussian HMM", gaussian_hmm(2))
    yield _live("Clayton chain", chain("HMC-DN", "Clayton"))
    counts = [{"i": i, "dist": "poisson", "params": LAWS["poisson"](i)} for i in range(2)]
    yield _live("Poisson HMM", gaussian_hmm(2) | {"margins": counts})


def rows() -> Iterator[str]:
    yield from _updates()
    for k, n in ((2, 5000), (3, 5000), (2, 30_000)):
        yield from (_discrete(law, k, n) for law in LAWS)
    for k, n in ((2, 2000), (3, 2000), (2, 10_000)):
        yield _driven(k, n)
