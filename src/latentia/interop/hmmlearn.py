"""A fitted hmmlearn model as one of ours. hmmlearn itself is never imported."""

import copy
from typing import Any

import numpy as np

from latentia.exceptions import InputError
from latentia.pmc import PMCModel
from latentia.regimes.dataset import default_names
from latentia.regimes.record import Record
from latentia.regimes.result import FitResult


def _gaussian(hmm: Any) -> list[dict[str, Any]]:
    means = np.asarray(hmm.means_, dtype=float)
    k, d = means.shape
    hmm = copy.copy(hmm)
    hmm.n_features = d  # which `covars_` needs, and a model set by hand lacks
    # After a fit, spherical variances come back once for each channel.
    covs = np.reshape(hmm.covars_, (k, -1, d, d))[:, 0]
    if d == 1:
        pairs = zip(means.ravel(), np.sqrt(covs.ravel()), strict=True)
        return [{"dist": "norm", "params": {"loc": loc, "scale": sd}} for loc, sd in pairs]
    return [
        {"dist": "multivariate_normal", "params": {"mean": mean, "cov": (cov + cov.T) / 2}}
        for mean, cov in zip(means, covs, strict=True)
    ]


def _poisson(hmm: Any) -> list[dict[str, Any]]:
    rates = np.maximum(hmm.lambdas_, 1e-12)  # a state may see nothing but zeros
    laws = [[{"dist": "poisson", "params": {"mu": mu}} for mu in row] for row in rates]
    return [own[0] if len(own) == 1 else {"dist": "joined", "channels": own} for own in laws]


def _categorical(hmm: Any) -> list[dict[str, Any]]:
    return [{"dist": "categorical", "params": {"probs": row}} for row in hmm.emissionprob_]


_KINDS = {"GaussianHMM": _gaussian, "PoissonHMM": _poisson, "CategoricalHMM": _categorical}


def from_hmmlearn(hmm: Any) -> FitResult:
    """The same chain as a fitted GaussianHMM, PoissonHMM or CategoricalHMM, states in its order.

    Like a result of `load`, it holds no data; it can `predict`, `score`, `stream` and `save`.
    """
    bases = [c.__name__ for c in type(hmm).__mro__ if c.__module__.startswith("hmmlearn.")]
    if not bases or bases[0] not in _KINDS:
        raise InputError(f"from_hmmlearn takes a {' or '.join(_KINDS)}, not {type(hmm).__name__}")
    try:
        laws, prior = _KINDS[bases[0]](hmm), {"A": hmm.transmat_, "initial": hmm.startprob_}
    except AttributeError as error:
        raise InputError(f"this {bases[0]} is not fitted: {error}") from None
    d = len(laws[0].get("channels") or laws[0]["params"].get("mean", [0]))
    model = PMCModel.from_dict(
        {
            "model": {"variant": "HMC-IN", "name": bases[0], "K": len(laws), "d": d},
            "prior": prior,
            "margins": [{"i": i, **law} for i, law in enumerate(laws)],
        }
    )
    record = Record(columns=default_names(d), reason="the model was fitted by hmmlearn")
    return FitResult(model, record, None)
