"""`EMModel`: data, a fit function and a simulator, kept together."""

import inspect
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from latentia._numerics import Array, Mask
from latentia._validation import generator, suggestion
from latentia.exceptions import InputError
from latentia.hier.api import EMfit, separate_modes, subject_arrays
from latentia.hier.config import OptimConfig
from latentia.hier.likelihoods import arguments_of, likelihoods_of, unwrapped
from latentia.hier.modes import uphill_inverse
from latentia.hier.priors import GaussianPrior
from latentia.hier.scores import Estimate, calc_BICint, penalised


@dataclass(frozen=True)
class ModelSpec:
    """A description of a model. `spec` groups the names of its parameters."""

    id: str
    spec: dict[str, Any]
    desc: str
    params: Any
    sim: Any
    fit: Any


@dataclass
class FitResult:
    """What `EMfit` returns, as attributes."""

    m: Array
    inv_h: Array
    posterior_mu: Array
    posterior_sigma: Array
    NPL: Array
    NLPrior: Array
    NLL: Array
    convergence: bool
    reason: str
    n_iter: int
    log_evidence: Array
    log_ml: float
    log_ml_error: float
    group: Any = field(repr=False)


class RecoveryResult(NamedTuple):
    corr: Array
    rmse: Array
    est_params: Array


def parameter_recovery(true_params: Any, est_params: Any) -> RecoveryResult:
    """Pearson's r and the root mean square error for each column of two (S, P) arrays."""
    true, found = np.asarray(true_params, dtype=float), np.asarray(est_params, dtype=float)
    if true.ndim != 2 or true.shape != found.shape:
        raise InputError(f"two (S, P) arrays are needed, not {true.shape} and {found.shape}")
    a, b = true - true.mean(axis=0), found - found.mean(axis=0)
    varied = (np.ptp(true, axis=0) > 0) & (np.ptp(found, axis=0) > 0)
    scale = np.where(varied, np.linalg.norm(a, axis=0) * np.linalg.norm(b, axis=0), np.nan)
    return RecoveryResult(
        (a * b).sum(axis=0) / scale, np.sqrt(((true - found) ** 2).mean(0)), found
    )


def simulated_subjects(sim: Any, keys: Sequence[str]) -> list[list[Any]]:
    """A simulator's output as `all_data`. A tuple is taken to hold the inputs in order."""
    if not isinstance(sim, Mapping):
        return [list(subject) for subject in zip(*sim, strict=True)]
    for key in keys:
        if key not in sim:
            raise InputError(f"the simulator gives no {key!r}; it gives {', '.join(sim)}")
    return [list(subject) for subject in zip(*(sim[key] for key in keys), strict=True)]


def _stacked(values: list[Any]) -> Any:
    """An array with the subject first; of objects, if the subjects differ in shape."""
    shapes = {value.shape if isinstance(value, np.ndarray) else None for value in values}
    try:
        return np.array(values) if len(shapes) == 1 else np.fromiter(values, object)
    except ValueError:  # lists of unequal lengths
        return np.fromiter(values, object)


class EMModel:
    """`param_xform` holds a transform to the natural scale for each parameter.

    A compiled model brings its own names and transforms; as a `ModelSpec`, also its simulator.
    """

    def __init__(
        self,
        all_data: Sequence[Any] | None,
        fit_func: Any,
        param_names: Sequence[str] | None = None,
        param_xform: Sequence[Callable[[Any], Any]] | None = None,
        simulate_func: Callable[..., Any] | None = None,
    ) -> None:
        if isinstance(fit_func, ModelSpec):
            fit_func, simulate_func = fit_func.fit, simulate_func or fit_func.sim
        if param_xform is not None and len(param_xform) != len(param_names or param_xform):
            raise InputError("param_xform needs one transform for each of param_names")
        inner, options = unwrapped(fit_func)
        if hasattr(inner, "transforms"):
            own = inner.transforms(param_names and len(param_names), **options)
            for (name, right), given in zip(own.items(), param_xform or [], strict=False):
                if not all(np.isclose(given(x), right(x)) for x in (-1.0, 0.5)):
                    message = (
                        f"param_xform for {name} is not the model's own, which is used instead"
                    )
                    warnings.warn(message, stacklevel=2)
            param_names, param_xform = param_names or list(own), list(own.values())
        if not param_names:
            raise InputError("param_names names no parameters")
        self.all_data, self.fit_func, self.simulate_func = all_data, fit_func, simulate_func
        self.param_names, self.param_xform = list(param_names), param_xform
        self._out: dict[str, Any] | None = None
        self._outfit: dict[str, Any] | None = None

    @property
    def out(self) -> dict[str, Any]:
        """What `EMfit` returned."""
        if self._out is None:
            raise InputError("the model has not been fitted; call fit() first")
        return self._out

    @property
    def _data(self) -> Sequence[Any]:
        if self.all_data is None:
            raise InputError("the model has no data")
        return self.all_data

    def fit(
        self,
        *,
        verbose: int = 1,
        prior: Any = None,
        prior_mu: Any = None,
        prior_sigma: Any = None,
        **options: Any,
    ) -> FitResult:
        """`options` are those of `EMfit`. `prior_mu` and `prior_sigma` make a normal prior."""
        if prior_mu is not None or prior_sigma is not None:
            if prior is not None:
                raise InputError("give either prior, or prior_mu and prior_sigma")
            mean = np.zeros(len(self.param_names)) if prior_mu is None else prior_mu
            prior = GaussianPrior(mean, 100.0 if prior_sigma is None else prior_sigma)
        out = EMfit(
            self._data, self.fit_func, self.param_names, verbose=verbose, prior=prior, **options
        )
        self._out, self._outfit = out, None
        law = {f"posterior_{key}": value for key, value in out["posterior"].items()}
        return FitResult(**law, **{key: out[key] for key in out if key != "posterior"})

    def to_natural(self, x: Array) -> Array:
        """(S, P) unconstrained values on the natural scale."""
        columns = range(len(self.param_names))
        return np.column_stack([[*map(self.get_param_transform(k), x[:, k])] for k in columns])

    def subject_params(self) -> Array:
        """(S, P) modes, on the natural scale."""
        return self.to_natural(self.out["m"].T)

    def posterior(self) -> dict[str, Array]:
        return {key: value.copy() for key, value in self.out["posterior"].items()}

    def get_param_transform(self, name_or_index: str | int) -> Callable[[Any], Any]:
        names = self.param_names
        index = names.index(name_or_index) if name_or_index in names else name_or_index
        if isinstance(index, str) or not 0 <= index < len(names):
            raise InputError(f"there is no parameter {index!r}{suggestion(str(index), names)}")
        return self.param_xform[index] if self.param_xform else np.positive

    def get_outfit(self) -> dict[str, Any]:
        """The fit function's "all" outputs at the modes, stacked by subject."""
        outputs = [
            self.fit_func(x.copy(), *arguments_of(subject), prior=None, output="all")
            for x, subject in zip(self.out["m"].T, self._data, strict=True)
        ]
        return {key: _stacked([output[key] for output in outputs]) for key in outputs[0]}

    @property
    def outfit(self) -> dict[str, Any]:
        self._outfit = self._outfit or self.get_outfit()
        return self._outfit

    def simulate(self, *args: Any, **kwargs: Any) -> Any:
        if self.simulate_func is None:
            raise InputError("the model has no simulate_func")
        return self.simulate_func(*args, **kwargs)

    def simulate_seeded(self, params: Array, seed: int, **kwargs: Any) -> Any:
        """`simulate`, seeded by its keyword or else through NumPy's global generator."""
        accepted = inspect.signature(self.simulate_func or self.simulate).parameters
        if "seed" in accepted or "rng" in accepted:
            seeding = {"seed": seed} if "seed" in accepted else {"rng": generator(seed)}
            return self.simulate(params, **kwargs | seeding)
        state = np.random.get_state()  # noqa: NPY002
        np.random.seed(seed)  # noqa: NPY002
        try:
            return self.simulate(params, **kwargs)
        finally:
            np.random.set_state(state)  # noqa: NPY002

    def compute_lme(self) -> tuple[Array, float, Mask]:
        """As `calc_LME`, but from the integrated evidences in place of Laplace approximations."""
        return penalised(self.out["log_evidence"], len(self.out["group"].law.free))

    def compute_integrated_bic(
        self,
        nsamples: int = 500,
        func_output: str = "all",
        nll_key: str = "nll",
        ntrials_total: int | None = None,
        **options: Any,
    ) -> Estimate:
        """`calc_BICint` under the fitted law."""
        return bic_of(
            self.out, self._data, self.fit_func, nsamples=nsamples, func_output=func_output,
            nll_key=nll_key, ntrials_total=ntrials_total, **options,
        )  # fmt: skip

    def scipy_minimize(self, seed: int | None = None) -> dict[str, Any]:
        """Every subject's maximum likelihood, with no prior, as a dict like `EMfit`'s."""
        d = len(self.param_names)
        likelihoods = likelihoods_of(self._data, self.fit_func, d, 1)
        modes = separate_modes(likelihoods, d, None, OptimConfig(), generator(seed or 0))
        inv_h = uphill_inverse(modes.curvature)
        return subject_arrays(modes.x, inv_h, modes.log_lik, np.zeros(len(inv_h))) | {
            "posterior": {"mu": modes.x.mean(axis=0), "sigma": modes.x.var(axis=0)},
            "convergence": bool(modes.found.all()),
        }

    def with_data(self, all_data: Sequence[Any]) -> "EMModel":
        """An unfitted twin for other subjects."""
        functions = self.param_xform, self.simulate_func
        return EMModel(all_data, self.fit_func, self.param_names, *functions)

    def recover(
        self,
        true_params: Any,
        pr_inputs: Sequence[str],
        simulate_func: Callable[..., Any] | None = None,
        fit_kwargs: Mapping[str, Any] | None = None,
        **sim_kwargs: Any,
    ) -> dict[str, Any]:
        """Simulate subjects from (S, P) natural values, and fit the outputs named `pr_inputs`."""
        true = np.array(true_params, dtype=float)
        sim = (simulate_func or self.simulate)(true, **sim_kwargs)
        twin = self.with_data(simulated_subjects(sim, pr_inputs))
        result = twin.fit(**{"verbose": 0, **(fit_kwargs or {})})
        recovery = parameter_recovery(true, twin.subject_params())
        return {
            "true_params": true, "estimated_params": recovery.est_params, "sim": sim,
            "fit_result": result, "correlation": recovery.corr, "recovery_model": twin,
        }  # fmt: skip

    def plot_recovery(
        self,
        recovery_dict: Mapping[str, Any],
        show_line: bool = True,
        figsize: tuple[float, float] | None = None,
        show: bool = True,
    ) -> Any:
        """A figure of estimated against true values, from what `recover` returned."""
        from latentia.plots import subjects

        values = recovery_dict["true_params"], recovery_dict["estimated_params"]
        return subjects.recovery(*values, self.param_names, show_line, figsize, show)


def bic_of(out: Mapping[str, Any], all_data: Any, fit_func: Any, **options: Any) -> Estimate:
    """`calc_BICint` under the law in a result of `EMfit`."""
    mu, sigma = out["posterior"]["mu"], out["posterior"]["sigma"]
    if group := out.get("group"):
        options = {"mstep": group.family, **options}
        sigma = group.law.covariance if len(group.law.free) > 2 * len(mu) else sigma
    return calc_BICint(all_data, [""] * len(mu), mu, sigma, fit_func, **options)
