"""Laws with a location, a scale and shapes, as in `scipy.stats`."""

import math
from collections.abc import Collection, Mapping
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from latentia._numerics import Array
from latentia._numerics.optimize import newton
from latentia._numerics.special import LOG_ROOT_2PI
from latentia._numerics.unit import Unit
from latentia.exceptions import InputError
from latentia.margins.base import STEP, Margin
from latentia.params import Axis, box_of


def weighted_moments(y: Array, weights: Array) -> tuple[float, float]:
    """Mean and standard deviation."""
    total = weights.sum()
    mean = np.vecdot(weights, y) / total
    scatter = 0.0
    for start in range(0, len(y), block := 20_000):  # temporaries stay in the cache
        squares = y[start : start + block] - mean
        squares *= squares
        scatter += np.vecdot(weights[start : start + block], squares)
    return float(mean), math.sqrt(scatter / total)


def checked_numbers(
    law: str, params: Mapping[str, Any], known: Collection[str], needed: Collection[str]
) -> dict[str, float]:
    for key, value in params.items():
        if key not in known:
            raise InputError(f"{law} takes {', '.join(known)}, not {key!r}")
        if isinstance(value, bool) or not isinstance(value, Real) or not math.isfinite(value):
            raise InputError(f"{law}: {key} must be a finite number, not {value!r}")
    if absent := [key for key in needed if key not in params]:
        raise InputError(f"{law} needs the parameter {', '.join(absent)}")
    return {key: float(value) for key, value in params.items()}


class Univariate(Margin):
    """A family writes its standard form; location and scale are handled here.

    Only the parameters named in `params` are fitted, so a gamma law without `loc` keeps its
    support at zero. A normal law always has both of its own.
    """

    shapes: ClassVar[dict[str, Axis]] = {}
    loc = 0.0
    scale = 1.0

    def __init__(self, **params: float) -> None:
        self.params = {key: params[key] for key in (*self.shapes, "loc", "scale") if key in params}
        vars(self).update(self.params)

    @classmethod
    def from_params(cls, params: Mapping[str, Any]) -> Self:
        law = cls(
            **checked_numbers(cls.dist_name, params, [*cls.shapes, "loc", "scale"], cls.shapes)
        )
        if law.scale <= 0:
            raise InputError(f"{cls.dist_name}: scale must be positive, not {law.scale:g}")
        if not law._admissible():
            raise InputError(f"{law!r} is outside the family's domain")
        return law

    # The standard form.

    def _admissible(self) -> bool:
        return all(self.params[key] > 0 for key in self.shapes)

    def _log_pdf(self, x: Any) -> Any:
        raise NotImplementedError

    def _cdf(self, x: Any) -> Unit:
        raise NotImplementedError

    def _ppf(self, u: Unit) -> Any:
        raise NotImplementedError

    def _moments(self) -> tuple[float, float]:
        """Mean and variance, infinite or NaN where they do not exist."""
        raise NotImplementedError

    def _slope(self, x: Array) -> Array:
        """The derivative of `_log_pdf`."""
        step = STEP * (np.abs(x) + 1e-3 * (self.support[0] != 0))
        return (self._log_pdf(x + step) - self._log_pdf(x - step)) / (2 * step)

    @staticmethod
    def _frame(shapes: Mapping[str, float]) -> tuple[float, float]:
        """Roughly where the standard form lies at these shapes, and how wide it is."""
        return 0.0, 1.0

    @classmethod
    def _guess(cls, x: Array, weights: Array, anchored: bool) -> dict[str, float]:
        """Rough parameters for data of unit spread; without `loc` if it is anchored at zero."""
        raise NotImplementedError

    # The law itself.

    def log_density(self, y: Any) -> Any:
        return self._log_pdf((y - self.loc) * (1 / self.scale)) - math.log(self.scale)

    def uniform(self, y: Any) -> Unit:
        return self._cdf((y - self.loc) * (1 / self.scale))

    def quantile(self, u: Unit) -> Any:
        return self.loc + self.scale * self._ppf(u)

    def cdf(self, y: ArrayLike) -> Any:
        return np.where(np.less_equal(y, self._ends[0]), 0.0, super().cdf(y))[()]

    def ppf(self, q: ArrayLike) -> Any:
        q = np.asarray(q, dtype=float)
        inside = (q > 0) & (q < 1)
        inner = np.where(inside, super().ppf(np.where(inside, q, 0.5)), np.nan)
        return np.where(q == 0, self._ends[0], np.where(q == 1, self._ends[1], inner))[()]

    @property
    def _ends(self) -> Array:
        return self.loc + self.scale * np.array(self.support)

    def rvs(self, size: int, rng: np.random.Generator | int | None = None) -> Array:
        return self.ppf(np.random.default_rng(rng).random(size))

    @property
    def moments(self) -> tuple[float, float]:
        variance = self._moments()[1]
        return self.centre, self.scale * math.sqrt(
            max(variance, 0)
        ) if variance < math.inf else math.inf

    @property
    def centre(self) -> float:
        mean = self._moments()[0]
        return self.loc + self.scale * mean if math.isfinite(mean) else float(self.ppf(0.5))

    @property
    def spread(self) -> float:
        variance = self._moments()[1]
        if math.isfinite(variance):
            return self.scale * math.sqrt(max(variance, 0.0))
        return float(np.ptp(self.ppf([0.25, 0.75]))) / 1.349

    # Fitting.

    @classmethod
    def guess(cls, y: Array, weights: Array, floor: Any, anchor: bool = True) -> Self:
        """With `anchor`, a law on (0, ∞) keeps that support if the data are positive."""
        mean, sd = weighted_moments(y, weights)
        sd = max(sd, floor)
        anchored = anchor and cls.support == (0, math.inf) and y.min() > 0
        origin = 0.0 if anchored else mean
        kept = weights > 0
        params = cls._guess((y[kept] - origin) / sd, weights[kept], anchored)
        params["scale"] *= sd
        if not anchored:
            params["loc"] = origin + sd * params["loc"]
        return cls(**params)

    def fit(self, y: Array, weights: Array, floor: Any, rival: float = -math.inf) -> Self:
        """The search may stop early if the log-likelihood `rival` is out of reach."""
        kept = np.flatnonzero(weights > 1e-12 * weights.max())
        y, weights = y[kept], weights[kept]

        def log_lik(x: Array) -> float:
            total = float(np.vecdot(weights, self.with_free(x).log_density(y)))
            return total if math.isfinite(total) else -math.inf

        best = newton(log_lik, self.free, self.box(floor), tolerance=1e-2, rival=rival, max_iter=30)
        return self.with_free(best.x)

    @property
    def free(self) -> Array:
        shapes = [axis.to_free(self.params[key]) for key, axis in self.shapes.items()]
        return np.array(shapes + [0.0] * (len(self.params) - len(shapes)))

    def with_free(self, x: Array) -> Self:
        """Shapes move at a fixed place and width, so the coordinates are nearly independent."""
        moves = dict(zip(self.params, map(float, x), strict=True))
        params = {key: axis.from_free(moves[key]) for key, axis in self.shapes.items()}
        (place, width), (new_place, new_width) = self._frame(self.params), self._frame(params)
        scale = self.scale * math.exp(moves.get("scale", 0.0))
        if "scale" in moves:
            anchored = place and "loc" not in moves
            scale = params["scale"] = scale * (place / new_place if anchored else width / new_width)
        if "loc" in moves:
            params["loc"] = (
                self.loc + self.scale * (place + width * moves["loc"]) - scale * new_place
            )
        return type(self)(**params)

    def free_of(self, other: Self) -> Array:
        moves = dict(zip(self.params, other.free, strict=True))
        reshaped = self.with_free(other.free)
        if "scale" in moves:
            moves["scale"] = math.log(other.scale / reshaped.scale)
        if "loc" in moves:
            gap = other.loc - self.with_free(np.array(list(moves.values()))).loc
            moves["loc"] = gap / self._width
        return np.array(list(moves.values()))

    @property
    def _width(self) -> float:
        return self.scale * self._frame(self.params)[1]

    def box(self, floor: Any) -> Array:
        lowest = min(math.log(floor / self._width), 0.0)
        axes = {**self.shapes, "loc": Axis(-math.inf, math.inf), "scale": Axis(lowest, 200)}
        return box_of(axes[key] for key in self.params)

    def _stacked(self, of: Any, x: Array, along_x: Any, along_scale: float, origin: Self) -> Array:
        """Slopes of `of(law)`: by differences for shapes, by the chain rule for the rest."""
        slopes, free = np.empty((len(self.params), len(x))), self.free
        for k, key in enumerate(self.params):
            if key == "loc":
                slopes[k] = along_x * (-origin._width / self.scale)
            elif key == "scale":
                pivot = self._frame(self.params)[0] if "loc" in self.params else 0.0
                slopes[k] = along_scale - along_x * (x - pivot if pivot else x)
            else:
                move = STEP * np.eye(len(free))[k]
                up, down = self.with_free(free + move), self.with_free(free - move)
                slopes[k] = (of(up) - of(down)) / (up.free[k] - down.free[k])
        return slopes

    def density_slopes(self, y: Array, origin: Self) -> Array:
        x = (y - self.loc) * (1 / self.scale)
        return self._stacked(lambda law: law.log_density(y), x, self._slope(x), -1.0, origin)

    def score_slopes(self, y: Array, log_density: Array, u: Unit, origin: Self) -> Array:
        x = (y - self.loc) * (1 / self.scale)
        along_x = np.exp(log_density + 0.5 * u.z * u.z + (LOG_ROOT_2PI + math.log(self.scale)))
        return self._stacked(lambda law: law.uniform(y).z, x, along_x, 0.0, origin)
