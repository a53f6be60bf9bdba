"""Standard errors of a fitted copula, and the shape of the likelihood around it."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri

from latentia._numerics import Array
from latentia._numerics.bootstrap import checked_level
from latentia._numerics.hac import chosen_lags, long_run
from latentia._validation import one_of
from latentia.copulas.catalogue import as_copula
from latentia.copulas.estimators import METHODS
from latentia.copulas.influence import boundaries, free_influence, slopes
from latentia.copulas.observations import Observations

if TYPE_CHECKING:
    from latentia.copulas.base import CopulaVirt


@dataclass(frozen=True, eq=False)
class StandardErrors:
    """Estimates and errors by name: τ, the extras, then the native parameter.

    The errors are NaN at a `boundary`, or if the likelihood is flat (`identified` is False).
    """

    family: str
    method: str
    ranks: bool
    names: tuple[str, ...]
    estimate: dict[str, float]
    se: dict[str, float]
    cov: Array
    at_boundary: bool
    boundary: tuple[str, ...]
    n_obs: int
    n_eff: float
    bandwidth: int
    identified: bool

    def ci(self, level: float = 0.95, name: str = "tau_k") -> tuple[float, float]:
        """Wald's interval, which is not clipped to the parameter's range; NaN at a boundary."""
        reach = float(ndtri((1 + checked_level("level", level)) / 2))
        reach *= self.se[one_of("name", name, self.names)] * (math.nan if self.at_boundary else 1)
        return self.estimate[name] - reach, self.estimate[name] + reach

    def cov_of(self, *names: str) -> Array:
        rows = [self.names.index(one_of("name", name, self.names)) for name in names]
        return self.cov[np.ix_(rows, rows)]

    def __repr__(self) -> str:
        values = [f"{key}={self.estimate[key]:.4g}±{self.se[key]:.2g}" for key in self.names]
        notes = [*self.boundary, *["not identified"] * (not self.identified)]
        return f"StandardErrors({', '.join([self.family, self.method, *values, *notes])})"


def native_name(copula: CopulaVirt) -> str:
    """The native parameter that τ determines: θ, unless that is an extra or has another name."""
    theta_is_extra = any(key.startswith("theta") for key in copula.extras)
    return next(iter(copula.axes)) if theta_is_extra or not hasattr(copula, "theta") else "theta"


def _reported(copula: CopulaVirt) -> dict[str, str]:
    """The attribute behind each reported name."""
    if not copula.n_params:
        return {"tau_k": "tau_k"}
    native, first = native_name(copula), next(iter(copula.axes.values()))
    # A correlation, known by its scale, is `rho` wherever the family has other parameters too.
    label = "rho" if copula.extras and first.scale == "atanh" else native
    return {**{key: key for key in copula.params}, label: native}


def errors_of(
    copula: CopulaVirt, sample: Observations, method: str, ranks: bool, bandwidth: int | str
) -> StandardErrors:
    reported, boundary = _reported(copula), boundaries(copula)

    def values(member: CopulaVirt) -> Array:
        return np.array([getattr(member, key) for key in reported.values()], dtype=float)

    terms, identified = np.zeros((len(sample.weights), len(reported))), True
    if boundary and (method == "mle" or copula.extras):
        terms += np.nan
    elif copula.n_params:
        with np.errstate(all="ignore"):
            terms = free_influence(copula, sample, method, ranks) @ slopes(copula, values).T
        identified = bool(np.isfinite(terms).all())
    z = sample.series(terms)
    lags = chosen_lags(z[:, 0], bandwidth)
    cov = long_run(z, lags) / sample.size**2
    return StandardErrors(
        family=type(copula).__name__,
        method=method,
        ranks=ranks,
        names=tuple(reported),
        estimate=dict(zip(reported, values(copula).tolist(), strict=True)),
        se=dict(zip(reported, np.sqrt(cov.diagonal()).tolist(), strict=True)),
        cov=cov,
        at_boundary=bool(boundary),
        boundary=boundary,
        n_obs=len(sample.weights),
        n_eff=sample.size,
        bandwidth=lags,
        identified=identified,
    )


def standard_errors(
    copula: CopulaVirt,
    uv: ArrayLike,
    weights: ArrayLike | None = None,
    method: str = "mle",
    *,
    ranks: bool = True,
    bandwidth: int | str = 0,
) -> StandardErrors:
    """Sandwich errors of a copula that was fitted by `method` to the pseudo-observations `uv`.

    `ranks=False` takes the margins as known. For rows in time order, `bandwidth` is the number of
    lags of dependence to allow for, or "auto".
    """
    sample = Observations.of(uv, weights, pseudo_obs=True)
    return errors_of(as_copula(copula), sample, one_of("method", method, METHODS), ranks, bandwidth)


@dataclass(frozen=True, eq=False)
class FitDiagnostics:
    """The log-likelihood's gradient and Hessian at a fit, in the constructor's parameters."""

    names: tuple[str, ...]
    estimate: Array
    gradient: Array
    hessian: Array
    boundary: tuple[str, ...]
    converged: bool
    message: str
    n_iter: int
    n_eval: int

    @property
    def at_boundary(self) -> bool:
        return bool(self.boundary)

    @property
    def eigenvalues(self) -> Array:
        if not np.isfinite(self.hessian).all():
            return np.full(len(self.names), np.nan)
        return np.linalg.eigvalsh(self.hessian)

    @property
    def negative_definite(self) -> bool:
        return bool((self.eigenvalues < 0).all())

    @property
    def newton_decrement(self) -> float:
        """The nats that one more Newton step would gain; NaN unless the Hessian is negative."""
        if not self.negative_definite:
            return math.nan
        return float(self.gradient @ np.linalg.solve(-self.hessian, self.gradient)) / 2

    def summary(self) -> str:
        rows = zip(self.names, self.estimate, self.gradient, strict=True)
        shape = "a peak" if self.negative_definite else "not a peak"
        return "\n".join(
            [
                f"{self.message} ({self.n_iter} steps, {self.n_eval} evaluations)",
                *(f"{name} = {value:.6g}, slope {slope:.3g}" for name, value, slope in rows),
                f"curvatures: {', '.join(f'{x:.4g}' for x in self.eigenvalues)} ({shape})",
                f"left to gain: {self.newton_decrement:.3g} nats",
                *self.boundary,
            ]
        )


def local_shape(copula: CopulaVirt, sample: Observations) -> tuple[Array, Array]:
    """The gradient and Hessian in τ and the extras, by the chain rule from free coordinates."""
    if not copula.n_params:
        return np.empty(0), np.empty((0, 0))

    def first_order(member: CopulaVirt) -> Array:
        return slopes(member, lambda at: np.array([sample.log_lik(at), *at.params.values()]))

    with np.errstate(all="ignore"):
        first, second = first_order(copula), slopes(copula, first_order)
        back = np.linalg.pinv(first[1:])
        gradient = first[0] @ back
        hessian = back.T @ (second[0] - np.tensordot(gradient, second[1:], 1)) @ back
    return gradient, (hessian + hessian.T) / 2
