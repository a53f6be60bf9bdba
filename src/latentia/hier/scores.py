"""Numbers by which fitted models are compared."""

from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np

from latentia._numerics import Array, Mask
from latentia._numerics.special import LOG_ROOT_2PI
from latentia._validation import one_of, whole_number
from latentia.exceptions import InputError
from latentia.hier.config import EMConfig
from latentia.hier.em import integrate
from latentia.hier.likelihoods import likelihoods_of
from latentia.hier.normal_law import NormalLaw
from latentia.hier.priors import GaussianPrior


class Estimate(float):
    """A number that carries the standard `error` of its integration."""

    error: float

    def __new__(cls, value: float, error: float = 0.0) -> Self:
        estimate = super().__new__(cls, value)
        estimate.error = error
        return estimate


def penalised(log_evidence: Array, n_group: int) -> tuple[Array, float, Mask]:
    """The evidences; their sum less ½ ln S for each group parameter; and which are finite."""
    total = log_evidence.sum() - n_group / 2 * np.log(len(log_evidence))
    return log_evidence, float(total), np.isfinite(log_evidence)


def charged(log_evidence: Any, total: float) -> Any:
    """The evidences, each with an equal share of the charge that their penalised `total` bears."""
    return log_evidence + (total - log_evidence.sum()) / len(log_evidence)


def calc_LME(inv_h: Any, NPL: Any) -> tuple[Array, float, Mask]:
    """Laplace evidences: `(per_subject, total, good)`. The total is their sum less P ln S.

    A subject without a positive definite `inv_h` gets NaN, and then so does the total.
    """
    inv_h, values = np.asarray(inv_h, dtype=float), np.asarray(NPL, dtype=float)
    if inv_h.ndim != 3 or inv_h.shape[1:] != (len(inv_h), values.size):
        raise InputError(f"inv_h must be (P, P, {values.size}), not {inv_h.shape}")
    good = np.isfinite(inv_h).all(axis=(0, 1)) & np.isfinite(values)
    eigenvalues = np.linalg.eigvalsh(np.where(good, inv_h, 0).T)
    volumes = np.log(np.where(eigenvalues > 0, eigenvalues, np.nan)).sum(axis=1) / 2
    return penalised(volumes + len(inv_h) * LOG_ROOT_2PI - values, 2 * len(inv_h))


def integrated_bic(log_ml: float, error: float, n_group: int, n_trials: float) -> Estimate:
    return Estimate(-2 * log_ml + n_group * np.log(n_trials), 2 * error)


def count_trials(likelihoods: Any, ntrials_total: int | None) -> int:
    """All subjects' trials. `ntrials_total` counts one subject's."""
    if ntrials_total is None:
        return int(likelihoods.n_trials.sum())
    return len(likelihoods.names) * whole_number("ntrials_total", ntrials_total, 1)


def calc_BICint(
    all_data: Sequence[Any],
    param_names: Sequence[str],
    mu: Any,
    sigma: Any,
    fit_func: Callable[..., Any],
    nsamples: int = 2000,
    func_output: str = "all",
    nll_key: str = "nll",
    ntrials_total: int | None = None,
    njobs: int = -1,
    *,
    mstep: str = "gaussian",
    seed: int | None = 0,
) -> Estimate:
    """−2 ln(marginal likelihood) + (group parameters) ln(all subjects' trials).

    The group law is of the family `mstep`, with mean `mu` and variance `sigma`, or a (P, P)
    covariance. Each subject's integral takes about `nsamples` nodes around their posterior.
    """
    config, d = (
        EMConfig().with_options({"njobs": njobs, "mstep": mstep, "seed": seed}),
        len(param_names),
    )
    one_of("func_output", func_output, ("all", "nll", "npl"))
    key = nll_key if func_output == "all" and nll_key != "nll" else None
    likelihoods = likelihoods_of(all_data, fit_func, d, njobs, key)
    full = np.ndim(sigma) == 2 and np.size(sigma) > d
    mean, variance = GaussianPrior(mu, np.diagonal(sigma) if full else sigma).init_moments()
    if len(mean) != d:
        raise InputError(f"mu and sigma have {len(mean)} entries, but param_names has {d}")
    law = NormalLaw.start(len(all_data), mean, np.sqrt(variance), correlated=full)
    if full:
        if mstep != "gaussian" or np.linalg.eigvalsh(sigma)[0] <= 0:
            raise InputError("a covariance must be positive definite, with mstep='gaussian'")
        law = law.with_free(np.append(mean, np.linalg.cholesky(sigma)[law.links]))
    log_z, error = integrate(likelihoods, law, config, whole_number("nsamples", nsamples, 1, 1e6))
    return integrated_bic(
        log_z.sum(), error, len(law.free), count_trials(likelihoods, ntrials_total)
    )


def pseudo_r2_from_nll(
    nll: Any, ntrials_total: int, noptions: int, metric: str = "median"
) -> float:
    """1 − median(NLL) / (NLL of guessing), for one subject's `ntrials_total` trials."""
    typical = getattr(np, one_of("metric", metric, ("median", "mean")))(nll)
    chance = whole_number("ntrials_total", ntrials_total, 1) * np.log(
        whole_number("noptions", noptions, 2)
    )
    return float(1 - typical / chance)
