"""What every copula family shares: parameters, evaluation and sampling."""

from __future__ import annotations

import copy
import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from latentia._numerics import Array
from latentia._numerics.compiled import formula
from latentia._numerics.special import anywhere, tanh_sinh, where
from latentia._numerics.unit import FLOOR, NUDGE, Unit, from_log, from_logit
from latentia._validation import generator, whole_number
from latentia.copulas.points import BLOCK, EPS, as_unit, columns_of
from latentia.copulas.verbs import Verbs
from latentia.exceptions import CopulaParameterError, SamplingConvergenceError
from latentia.params import Axis, box_of

# The span of ln(−ln p), out to where p or its complement meets `FLOOR`.
_LOGLOG_SPAN = (math.log(FLOOR), math.log(-math.log(FLOOR)))


@dataclass(frozen=True)
class Extra:
    """A parameter beside τ: its default and the closed interval that the constructor admits."""

    default: float
    low: float
    high: float = math.inf
    loose: float | None = None  # the value that admits every τ, if others do not


@formula
def in_ratio(below: Any, above: Any) -> Unit:
    """The points with p : q = below : above."""
    return Unit(below / (below + above), above / (below + above))


class CopulaVirt(Verbs):
    """A bivariate copula, built from Kendall's τ and the family's extra parameters.

    In a chain u belongs to a row and v to the next, and h(v|u) = ∂C/∂u = P(V ≤ v | U = u).

    A family declares `name`, `tau_range`, `axes` and `extras`, and writes `_tau`, `_log_pdf` and
    `_h`; the other underscored methods have general versions that closed forms may replace.
    `_log_pdf`, `_h` and `_inv_h` are NumPy expressions of `Unit` coordinates and of the attributes
    named in `axes` (or in `native`), and are also compiled for scalars.
    """

    name: ClassVar[str]
    tau_range: ClassVar[tuple[float, float]]
    axes: ClassVar[dict[str, Axis]]  # the fitted attributes; τ determines the first
    extras: ClassVar[dict[str, Extra]] = {}
    constraint: ClassVar[str] = ""  # what `_admits` checks, for messages
    exchangeable: ClassVar[bool] = True  # whether every member is its own transpose
    independent_at_zero: ClassVar[bool] = True
    # Where extras have no effect at independence, a fit that starts there cannot leave.
    weakest_start: ClassVar[float] = -1.0
    # Whether its one parameter may be a column in `_log_pdf` and `_coarse_cdf`. Not inherited.
    stackable: ClassVar[bool] = False
    native: ClassVar[tuple[str, ...]]
    n_params: ClassVar[int]
    theta: float

    def __init_subclass__(cls) -> None:
        cls.stackable = vars(cls).get("stackable", False)
        if "axes" in vars(cls):
            cls.n_params = len(cls.axes)
            cls.native = vars(cls).get("native", tuple(cls.axes))

    def __init__(self, tau_k: float | None = None, **extras: float) -> None:
        low, high = self.tau_range
        tau = self._checked("tau", 0.0 if tau_k is None and low == high else tau_k, low, high)
        if abs(tau) == 1:
            raise CopulaParameterError(f"{self.name}: tau = {tau:g} has no density")
        if unknown := sorted(extras.keys() - self.extras.keys()):
            known = ", ".join(["tau_k", *self.extras])
            raise CopulaParameterError(f"{self.name} takes {known}, not {', '.join(unknown)}")
        values = self._checked_extras(tau, extras)
        if not self._admits(tau, values):
            given = ", ".join(f"{key} = {value:g}" for key, value in values.items())
            raise CopulaParameterError(
                f"{self.name} needs {self.constraint}, which fails at tau = {tau:g}, {given}"
            )
        self.tau_k = self._assign(tau, values)

    @classmethod
    def _checked_extras(cls, tau: float, given: Mapping[str, float]) -> dict[str, float]:
        values = {}
        for key, extra in cls.extras.items():
            default = extra.loose if tau == 0 and extra.loose is not None else extra.default
            values[key] = cls._checked(key, given.get(key, default), extra.low, extra.high)
        return values

    @classmethod
    def _checked(cls, key: str, value: Any, low: float, high: float) -> float:
        if not isinstance(value, Real) or not (
            math.isfinite(value) and low <= float(value) <= high
        ):
            raise CopulaParameterError(
                f"{cls.name}: {key} must be a number between {low:g} and {high:g}, not {value!r}"
            )
        return float(value)

    @classmethod
    def _admits(cls, tau: float, extras: dict[str, float]) -> bool:
        """Whether the joint constraint holds."""
        return True

    @classmethod
    def constructible_params(cls, params: Mapping[str, float]) -> dict[str, float]:
        """`params`, with the extras moved just inside the joint constraint if they break it."""
        tau = cls._checked("tau", params.get("tau_k"), *cls.tau_range)
        given = cls._checked_extras(tau, params)
        if cls._admits(tau, given):
            return dict(params)

        def part_way(share: float) -> dict[str, float]:
            ends = {key: e.loose for key, e in cls.extras.items() if e.loose is not None}
            return given | {key: end + share * (given[key] - end) for key, end in ends.items()}

        share = 0.0
        for bit in range(1, 51):
            share += 0.5**bit * cls._admits(tau, part_way(share + 0.5**bit))
        return {**params, **part_way(0.9999 * share)}

    def _assign(self, tau: float, extras: dict[str, float]) -> float:
        """Set the native parameters, and return the τ that they reach."""
        vars(self).update(extras)
        if not self.axes:
            return tau
        key, axis = next(iter(self.axes.items()))
        value = self._invert_tau(tau)
        setattr(self, key, value)
        reached = self._tau() if value in (axis.low, axis.high) else tau
        return tau if abs(reached - tau) < 1e-12 else reached

    def _invert_tau(self, tau: float) -> float:
        """The first native parameter at this τ, the extras being set; capped by its axis."""
        from scipy.optimize import brentq  # slow to import, and needed by few families

        key, axis = next(iter(self.axes.items()))

        @cache
        def excess(x: float) -> float:
            trial = copy.copy(self)  # so that nothing is cached on `self`
            setattr(trial, key, axis.from_free(x))
            # On this scale τ is nearly linear in x.
            return math.atanh((1 - 1e-9) * trial._tau()) - math.atanh((1 - 1e-9) * tau)

        low, high = map(axis.clip, self._bracket(tau))
        start, end = axis.to_free(low), axis.to_free(high)
        if tau == self.tau_range[0] or excess(start) >= 0:
            return low
        if excess(end) <= 0:
            return high
        return axis.from_free(brentq(excess, start, end, xtol=1e-15, rtol=1e-13))

    def _bracket(self, tau: float) -> tuple[float, float]:
        """Bounds on the first native parameter at this τ."""
        return -math.inf, math.inf

    @cached_property
    def tau_k(self) -> float:
        """Kendall's τ."""
        return min(max(self._tau(), self.tau_range[0]), self.tau_range[1])

    @property
    def params(self) -> dict[str, float]:
        """The constructor's arguments."""
        return {"tau_k": self.tau_k, **{key: getattr(self, key) for key in self.extras}}

    def update_tau_k(self, tau: float) -> None:
        """Change τ in place, keeping the extras."""
        self.__dict__ = vars(type(self)(**{**self.params, "tau_k": tau}))

    def __repr__(self) -> str:
        arguments = ", ".join(f"{key}={value:.6g}" for key, value in self.params.items())
        return f"{type(self).__name__}({arguments})"

    # Free coordinates, for optimisers.

    @classmethod
    @cache
    def box(cls) -> Array:
        """The (2, n_params) bounds of the free coordinates."""
        return box_of(cls.axes.values())

    @property
    def free(self) -> Array:
        return np.array([axis.to_free(getattr(self, key)) for key, axis in self.axes.items()])

    @classmethod
    def with_free(cls, x: Array | list[float]) -> Self:
        copula = cls.__new__(cls)
        for (key, axis), value in zip(cls.axes.items(), x, strict=True):
            setattr(copula, key, axis.from_free(value))
        return copula

    @classmethod
    def _stacked(cls, x: Array) -> Self:
        """Many members of a `stackable` family as one: each x serves a row of points."""
        copula, ((key, axis),) = cls.__new__(cls), cls.axes.items()
        setattr(copula, key, np.array([axis.from_free(value) for value in x.tolist()])[:, None])
        return copula

    @classmethod
    def near(cls, tau: float) -> Self:
        """A member whose τ is as close to `tau` as fitting allows: a place to start from."""
        low, high = cls.tau_range
        margin = 1e-4 * (high - low)
        tau = min(max(tau, low + margin * (low == -1), cls.weakest_start), high - margin)
        return cls(tau, **cls._start(tau))

    @classmethod
    def _start(cls, tau: float) -> dict[str, float]:
        """Extras that admit this τ and lie inside their axes, where the defaults do not."""
        return {}

    # Formulas.

    def _tau(self) -> float:
        raise NotImplementedError

    def _log_pdf(self, u: Unit, v: Unit) -> Any:
        raise NotImplementedError

    def _h(self, v: Unit, u: Unit) -> Unit:
        raise NotImplementedError

    def _cdf(self, u: Unit, v: Unit) -> Any:
        """∫ h(v|s) ds over s < u, in panels that end where h may jump: at v and at 1 − v."""
        nodes, _, weights = tanh_sinh(129)
        cuts = np.minimum([0 * u.p, np.minimum(v.p, v.q), np.maximum(v.p, v.q), u.p], u.p)
        widths = np.diff(cuts, axis=0)
        total = 0.0
        for node, weight in zip(nodes, weights, strict=True):
            s = cuts[:-1] + node * widths
            total += weight * (widths * self._h(v, Unit(s, 1 - s)).p).sum(axis=0)
        return total

    def _coarse_cdf(self, u: Unit, v: Unit) -> Any:
        """C to about 1e-12, for sums of squares, which do not need the digits of its tails."""
        return self._cdf(u, v)

    def _surprise(self, x: Any, given: Any) -> tuple[Any, Any]:
        """−ln h and its slope in x, which rises as v falls. Here x is ln(−ln v), given u."""
        v = from_log(-np.exp(x))
        log_h = self._h(v, given).log_p
        return -log_h, np.exp(self._log_pdf(given, v) + v.log_p + x - log_h)

    def _solve(self, w: Unit, given: Any, x: Any, span: tuple[float, float]) -> Any:
        """The x at which h = w, by Newton's method on ln(−ln h) inside a shrinking bracket."""
        low, high, previous = 0.0 * x + span[0], 0.0 * x + span[1], 0.0 * x + np.inf
        for _ in range(200):
            surprise, slope = self._surprise(x, given)
            miss = np.log(surprise / -w.log_p)
            size, step = np.abs(miss), -miss * (surprise / slope)
            low, high = where(miss < 0, x, low), where(miss < 0, high, x)
            inside = (x + step >= low) & (x + step <= high)
            last = inside & (size < 1e-7) & (np.abs(step) < 1e-5)
            done = last | (size < 1e-14) | (high - low < 1e-15 * (1 + np.abs(x)))
            newton = last | (inside & ~done & (size < 0.7 * previous))
            step = where(newton, step, where(done, 0.0, 0.5 * (low + high) - x))
            stride = 4 + 2 * np.abs(x)
            x = where(np.isnan(miss), np.nan, x + np.minimum(np.maximum(step, -stride), stride))
            previous, pending = where(newton, size, np.inf), ~(done | np.isnan(x))
            if not anywhere(pending):
                break
        return where(pending, np.nan, x)

    def _inv_h(self, w: Unit, u: Unit) -> Unit:
        start = 0.5 * (w.loglog_p + u.loglog_p)
        return from_log(-np.exp(self._solve(w, u, start, _LOGLOG_SPAN)))

    def _slopes(self, u: Unit, v: Unit, log_pdf: Array) -> list[Array]:
        """Derivatives of `log_pdf` in the normal scores of u and v, then in the free parameters."""
        slopes = [
            (self._log_pdf(u.nudged, v) - log_pdf) / NUDGE,
            (self._log_pdf(u, v.nudged) - log_pdf) / NUDGE,
        ]
        x = self.free
        for k, move in enumerate(np.diag(np.where(x + NUDGE > self.box()[1], -NUDGE, NUDGE))):
            slopes.append((self.with_free(x + move)._log_pdf(u, v) - log_pdf) / move[k])
        return slopes

    def tail_dependence(self) -> tuple[float, float]:
        """(λ_L, λ_U)."""
        return 0.0, 0.0

    def transposed(self) -> CopulaVirt:
        """The copula of (V, U)."""
        return self

    # Evaluation on users' numbers.

    def _apply(self, function: Any, first: ArrayLike, second: ArrayLike) -> Array:
        a, b = np.broadcast_arrays(np.asarray(first, dtype=float), np.asarray(second, dtype=float))
        values = np.empty(a.shape)
        a, b, flat = a.reshape(-1), b.reshape(-1), values.reshape(-1)
        with np.errstate(all="ignore"):
            for start in range(0, len(flat), BLOCK):
                rows = slice(start, start + BLOCK)
                flat[rows] = function(as_unit(a[rows]), as_unit(b[rows]))
        return values[()]

    def _log_pdf_anywhere(self, u: Unit, v: Unit) -> Array:
        independent = self.independent_at_zero and self.tau_k == 0
        return 0 * u.p * v.p if independent else self._log_pdf(u, v)

    def logpdf_array(self, uv: ArrayLike) -> Array:
        """ln c at each row of the (M, 2) array."""
        return self._apply(self._log_pdf_anywhere, *columns_of(uv))

    def pdf_array(self, uv: ArrayLike) -> Array:
        return self._apply(lambda u, v: np.exp(self._log_pdf_anywhere(u, v)), *columns_of(uv))

    def cdf_array(self, uv: ArrayLike) -> Array:
        return self._apply(self._cdf, *columns_of(uv))

    def pdf(self, uv: ArrayLike) -> float:
        return self.pdf_array(uv).item()

    def cdf(self, uv: ArrayLike) -> float:
        return self.cdf_array(uv).item()

    def conditional_cdf(self, v: ArrayLike, u: ArrayLike) -> Array:
        """h(v|u), for numbers or arrays."""
        return self._apply(lambda v, u: self._h(v, u).p, v, u)

    def inv_h_array(self, w: ArrayLike, u: ArrayLike) -> Array:
        """The v with h(v|u) = w, kept inside [ε, 1 − ε]."""
        v = self._apply(lambda w, u: np.clip(self._inv_h(w, u).p, EPS, 1 - EPS), w, u)
        if np.isnan(v).any() and (np.isnan(v) & ~np.isnan(np.add(w, u))).any():
            raise SamplingConvergenceError(f"could not invert h for {self!r}")
        return v

    def inv_h(self, w: float, u: float) -> float:
        return self.inv_h_array(w, u).item()

    def majorant(self, u: float) -> float:
        """An upper bound of c(u, v) over v: the top of its highest peak, found by zooming in."""
        levels = from_logit(np.linspace(-37, 37, 297)).p
        v = np.concatenate([levels, self.inv_h_array(levels, u)])
        for _ in range(7):
            v = np.unique(v)
            log_c = self._apply(self._log_pdf, u, v)
            padded = np.pad(log_c, 1, constant_values=-np.inf)
            peaks = np.flatnonzero(log_c >= np.maximum(padded[:-2], padded[2:]))
            peaks = peaks[np.argsort(log_c[peaks])[-4:]]
            left, right = v.take([peaks - 1, peaks + 1], mode="clip")
            v = np.concatenate([v, np.linspace(left, right, 33)[1:-1:2].ravel()])
        return float(np.exp(log_c.max() + 1e-6))

    def sample(self, n: int = 500, seed: int | np.random.Generator | None = None) -> Array:
        """(n, 2) draws."""
        u, w = generator(seed).random((2, whole_number("n", n, 0)))
        return np.column_stack([u, self.inv_h_array(w, u)])
