"""Random-effects model selection (Stephan et al. 2009; Rigoux et al. 2014)."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from latentia._numerics import Array
from latentia._numerics.special import tanh_sinh
from latentia.exceptions import InputError


@dataclass(frozen=True)
class ModelSelection:
    """How common each model is among the subjects.

    `models` has, by model, the Dirichlet count `alpha`, the expected `frequency`, the probability
    of being the commonest (`exceedance`), and that probability allowing for the chance that all
    are equally common (`protected_exceedance`). That chance is `omnibus_risk`. `subjects` has
    each subject's probability of following each model.
    """

    models: pd.DataFrame
    subjects: pd.DataFrame
    omnibus_risk: float


def _exceedance(alpha: Array) -> Array:
    """The chance that each of independent gamma variables is the largest, by quadrature."""
    below, above, weights = tanh_sinh(401)
    shape = alpha[:, None]
    values = np.where(
        below < 0.5, special.gammaincinv(shape, below), special.gammainccinv(shape, above)
    )
    beaten = special.gammainc(shape[:, None], values)
    beaten[np.diag_indices(len(alpha))] = 1
    chances = beaten.prod(axis=0) @ weights
    return chances / chances.sum()


def _log_beta(alpha: Array) -> float:
    return float(special.gammaln(alpha).sum() - special.gammaln(alpha.sum()))


def select_models(log_evidence: Any, prior: float = 1.0) -> ModelSelection:
    """Infer how often each model occurs, from log evidences (subjects, models).

    The frequencies have a Dirichlet prior with the count `prior` for each model.
    """
    table = pd.DataFrame(log_evidence, dtype=float)
    values = table.to_numpy()
    if not len(table) or table.shape[1] < 2 or not np.isfinite(values).all():
        raise InputError("selection needs a finite log evidence for each subject under 2+ models")
    if not 0 < prior < np.inf:
        raise InputError(f"prior must be a positive count, not {prior!r}")
    (n, k), values = values.shape, values - values.max(axis=1, keepdims=True)
    first = np.full(k, float(prior))
    alpha = first + n / k
    for _ in range(100_000):
        shares = special.softmax(values + special.digamma(alpha), axis=1)
        alpha, before = first + shares.sum(axis=0), alpha
        if np.abs(alpha - before).max() < 1e-10 * n:
            break
    bound = (shares * values + special.entr(shares)).sum() + _log_beta(alpha) - _log_beta(first)
    null = (special.logsumexp(values, axis=1) - np.log(k)).sum()
    risk, exceedance = float(special.expit(null - bound)), _exceedance(alpha)
    columns = {"alpha": alpha, "frequency": alpha / alpha.sum(), "exceedance": exceedance}
    columns["protected_exceedance"] = (1 - risk) * exceedance + risk / k
    models = pd.DataFrame(columns, table.columns.rename("model"))
    return ModelSelection(models, pd.DataFrame(shares, table.index, table.columns), risk)
