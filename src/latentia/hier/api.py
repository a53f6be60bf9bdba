"""`EMfit`, and the fit of one subject alone."""

import logging
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from latentia._numerics import Array, Indices
from latentia._numerics.parallel import numerical_work
from latentia._progress import progress_bar
from latentia._validation import generator, one_of
from latentia.exceptions import InputError
from latentia.hier.config import EMConfig, OptimConfig
from latentia.hier.em import fit_group
from latentia.hier.group_fit import GroupFit
from latentia.hier.likelihoods import Likelihoods, evaluate, likelihoods_of
from latentia.hier.modes import Modes, climb, search, uphill_inverse
from latentia.hier.normal_law import NormalLaw
from latentia.hier.priors import GaussianPrior

_LOG = logging.getLogger(__name__)


def first_guess(likelihoods: Any, n_params: int) -> tuple[Array, Array]:
    """A centre and a plausible move for each parameter: the likelihoods' `start`, or 0 and 1."""
    return getattr(likelihoods, "start", (np.zeros(n_params), np.ones(n_params)))


@dataclass
class _Posteriors:
    """Likelihoods times any prior, or none. It is its own `Density`, a flat one."""

    likelihoods: Likelihoods
    prior: Any
    reach: Array

    @property
    def names(self) -> Sequence[Any]:
        return self.likelihoods.names

    def log_lik(self, subjects: Indices, theta: Array) -> Array:
        values = self.likelihoods.log_lik(subjects, theta)
        if self.prior is None:
            return values
        return values + np.reshape([self.prior.logpdf(x) for xs in theta for x in xs], values.shape)

    def log_density(self, subjects: Indices, theta: Array) -> Array:
        return np.zeros(theta.shape[:2])

    def expansion(self, subjects: Indices, theta: Array) -> tuple[Array, Array]:
        return np.zeros(theta.shape), np.diag(1e-12 / self.reach**2)


def _scipy_search(target: _Posteriors, subject: Any, start: Array, optim: OptimConfig) -> Array:
    from scipy.optimize import minimize  # slow to import

    def objective(x: Array) -> float:
        return -float(evaluate(target, np.array([subject]), x[None, None])[0, 0])

    with warnings.catch_warnings():
        warnings.filterwarnings("error", "Unknown solver")
        try:
            return minimize(objective, start, method=optim.method, options=optim.options).x
        except Warning as error:
            raise InputError(f"optim_options: {error}") from None
        except ValueError as error:
            if "Unknown solver" in str(error):
                raise InputError(f"optim_method: {error}") from None
            raise


def separate_modes(
    likelihoods: Likelihoods, n_params: int, prior: Any, optim: OptimConfig, rng: Any
) -> Modes:
    """Each subject's maximum under `prior`, or under none. The values include the prior."""
    centre, reach = first_guess(likelihoods, n_params)
    target, everyone = _Posteriors(likelihoods, prior, reach), np.arange(len(likelihoods.names))
    if hasattr(prior, "init_moments") and not np.isfinite(prior.logpdf(centre)):
        centre = prior.init_moments()[0]
    starts = centre + optim.x_scale * reach * rng.standard_normal((len(everyone), n_params))
    with numerical_work():
        if optim.method != "BFGS" or optim.options:
            starts = np.array([_scipy_search(target, s, starts[s], optim) for s in everyone])
        modes = search(target, target, starts, optim.max_restarts, 1e-6, rng)
        return climb(target, target, everyone, modes.x[:, None], 1e-12, modes)


def single_subject_minimize(
    objfunc: Callable[..., Any],
    obj_args: Any,
    nparams: int,
    prior: Any,
    config: OptimConfig | EMConfig | None = None,
    rng: Any = None,
) -> tuple[Array, Array, float, float, bool, Any]:
    """One subject's mode: `(q_est, inv_h, fval, nl_prior, success, result)`.

    `inv_h` is the inverse of the Hessian there, and `result` a SciPy `OptimizeResult`.
    """
    from scipy.optimize import OptimizeResult  # slow to import

    optim = config.optim if isinstance(config, EMConfig) else config or OptimConfig()
    likelihoods = likelihoods_of([obj_args], objfunc, nparams, 1)
    modes = separate_modes(likelihoods, nparams, prior, optim, generator(0 if rng is None else rng))
    x, value, found = modes.x[0], -float(modes.log_lik[0]), bool(modes.found[0])
    inv_h = uphill_inverse(modes.curvature)[0]
    result = OptimizeResult(x=x, fun=value, jac=-modes.slope[0], hess_inv=inv_h, success=found)
    return x, inv_h, value, 0.0 if prior is None else -prior.logpdf(x), found, result


def subject_arrays(x: Array, inv_h: Array, log_lik: Array, log_prior: Array) -> dict[str, Any]:
    """The entries of a result that describe the subjects, who go on the last axis."""
    return {
        "m": x.T.copy(), "inv_h": np.moveaxis(inv_h, 0, -1).copy(),
        "NPL": -log_lik - log_prior, "NLPrior": -log_prior, "NLL": -log_lik,
    }  # fmt: skip


def _start(likelihoods: Any, n_params: int, prior: Any, covariance: str) -> NormalLaw:
    full = one_of("covariance", covariance, ("diagonal", "full")) == "full"
    centre, reach = first_guess(likelihoods, n_params)
    law = NormalLaw.start(len(likelihoods.names), centre, reach, correlated=full)
    if not hasattr(prior, "init_moments"):
        return law if hasattr(likelihoods, "start") else replace(law, root=2 * law.root)
    mean, variance = prior.init_moments()
    if len(mean) not in (1, n_params):
        raise InputError(f"the prior has {len(mean)} parameters, but the model has {n_params}")
    ones = np.ones(n_params)
    return replace(law, coefficients=(mean * ones)[None], root=np.diag(np.sqrt(variance) * ones))


def fit_with_progress(
    likelihoods: Likelihoods, law: NormalLaw, config: EMConfig, verbose: int, **options: Any
) -> GroupFit:
    """`fit_group` with a progress bar for `verbose` 1, and a line an iteration for 2."""
    with progress_bar(None, verbose == 1) as advance:
        report = print if verbose > 1 else advance
        return fit_group(likelihoods, law, config, report=report, **options)


def EMfit(
    all_data: Sequence[Any],
    objfunc: Callable[..., Any],
    param_names: Sequence[str],
    *,
    verbose: int = 1,
    config: EMConfig | None = None,
    prior: Any = None,
    covariance: str = "diagonal",
    **kwargs: Any,
) -> dict[str, Any]:
    """Fit a group law by maximum marginal likelihood, and each subject under it.

    `all_data[s]` holds the arguments of `objfunc(params, *arguments, prior=, output=)` for subject
    s. `prior` serves the first E-step only, and `kwargs` replace fields of `config`.

    Returns `m` (P, S) and `inv_h` (P, P, S), the modes and inverse Hessians; `NPL`, `NLPrior` and
    `NLL` (S,) there; `posterior`, the group's `mu` and variance `sigma`; `log_evidence` (S,), its
    sum `log_ml` and that sum's `log_ml_error`; `convergence`, `reason` and `n_iter`; and `group`,
    a `GroupFit` that has the covariances and standard errors.
    """
    config, n_params = (config or EMConfig()).with_options(kwargs), len(param_names)
    likelihoods = likelihoods_of(all_data, objfunc, n_params, config.njobs)
    law, starts = _start(likelihoods, n_params, prior, covariance), None
    is_normal = prior is None or hasattr(prior, "variance")
    if not is_normal or config.optim.method != "BFGS" or config.optim.options:
        first = prior or GaussianPrior(law.coefficients[0], law.covariance.diagonal())
        rng = generator(config.seed or 0)
        starts = separate_modes(likelihoods, n_params, first, config.optim, rng).x
    fit = fit_with_progress(likelihoods, law, config, verbose, starts=starts)
    if verbose and not fit.converged:
        _LOG.warning("the fit did not converge: %s", fit.reason)
    return subject_arrays(fit.modes, fit.inv_h, fit.log_lik, fit.log_prior) | {
        "posterior": {"mu": fit.law.means[0].copy(), "sigma": fit.law.covariance.diagonal().copy()},
        "convergence": fit.converged, "reason": fit.reason, "n_iter": fit.n_iter,
        "log_evidence": fit.log_evidence, "log_ml": fit.log_ml, "log_ml_error": fit.error,
        "group": fit,
    }  # fmt: skip
