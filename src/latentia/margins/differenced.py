"""Slopes by differences, and a fit from them, for any law that has free coordinates."""

import math
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Self

import numpy as np

from latentia._numerics import Array, Indices
from latentia._numerics.optimize import QuasiNewton, Slope
from latentia._numerics.span import ends_of
from latentia._numerics.unit import Unit
from latentia.margins.base import STEP, Margin
from latentia.params import Axis, box_of


def repeats(y: Array, step: float) -> tuple[Array, Indices] | None:
    """The distinct values of y and each one's place among them, with no sort; None if many."""
    if not step or np.ndim(y) != 1 or len(y) < 100:
        return None
    low = y.min()
    if not (reach := (y.max() - low) / step) < len(y):
        return None
    codes = ((y - low) * (1 / step) + 0.5).astype(np.intp)
    values = np.full(int(reach + 1.5), low)
    values[codes] = y
    return (values, codes) if (values[codes] == y).all() else None


class Differenced(Margin):
    """Its formulas are `_log_density` and `_uniform`. On a lattice they run once a value."""

    def _log_density(self, y: Any) -> Any:
        raise NotImplementedError

    def _uniform(self, y: Any) -> Unit:
        raise NotImplementedError

    def _repeats(self, y: Array) -> tuple[Array, Indices] | None:
        return repeats(y, self.lattice) if self.x is None else None

    def log_density(self, y: Any) -> Any:
        found = self._repeats(y)
        return self._log_density(found[0])[found[1]] if found else self._log_density(y)

    def uniform(self, y: Any) -> Unit:
        found = self._repeats(y)
        return self._uniform(found[0])[found[1]] if found else self._uniform(y)

    def _differences(self, of: Callable[[Margin, Array], Array], y: Array, origin: Self) -> Array:
        """(P, ends, T) slopes of `of(law, y)`, which is (ends, T)."""
        y, codes = self._repeats(y) or (y, slice(None))
        slopes = [
            (of(up, y) - of(down, y)) * np.reshape(rates, (len(rates), 1, -1))
            for up, down, rates in self.moves(origin)
        ]
        slopes = slopes or [np.empty((0, *of(self, y).shape))]
        return np.concatenate(slopes)[..., codes] * (0.5 / STEP)

    def density_slopes(self, y: Array, origin: Self) -> Array:
        return self._differences(lambda law, y: law.log_density(y)[None], y, origin)[:, 0]

    def score_slopes(self, y: Array, log_density: Array, u: Unit, origin: Self) -> Array:
        def scores(law: Margin, y: Array) -> Array:
            return np.array([end.z for end in ends_of(law.uniform(y))])

        return self._differences(scores, y, origin).swapaxes(0, 1)

    def fit(self, y: Array, weights: Array, floor: Any, rival: float = -math.inf) -> Self:
        if found := self._repeats(y):
            y, weights = found[0], np.bincount(found[1], weights, len(found[0]))
        kept = np.flatnonzero(weights > 1e-12 * weights.max())
        y, weights, start = (
            y[kept],
            weights[kept],
            self.at(None if self.x is None else self.x[kept]),
        )

        def objective(x: Array) -> tuple[float, Callable[[], Slope]]:
            law = start.with_free(x)

            def slope() -> Slope:
                slopes = np.nan_to_num(law.density_slopes(y, start))
                information = (slopes * weights) @ slopes.T + 0.1 * np.eye(len(x))
                return Slope(slopes @ weights, lambda: information)

            return float(np.nan_to_num(weights @ law.log_density(y), nan=-np.inf)), slope

        ascent = QuasiNewton(objective, start.free, start.box(floor), tolerance=1e-2)
        return self.with_free(ascent.climbed(least_gain=1e-2))

    def rvs(self, size: int, rng: np.random.Generator | int | None = None) -> Array:
        return self.ppf(np.random.default_rng(rng).random(size))

    @property
    def centre(self) -> Any:
        return self.moments[0]

    @property
    def spread(self) -> Any:
        sd = self.moments[1]
        return sd if np.isfinite(sd).all() else self.core.spread


class OnAxes(Differenced):
    """Each free coordinate moves one named parameter along its axis."""

    axes: ClassVar[dict[str, Axis]]

    def _fitted_axes(self) -> dict[str, Axis]:
        return self.axes

    def _with_params(self, params: Mapping[str, Any]) -> Self:
        raise NotImplementedError

    def _places(self, law: Margin) -> Array:
        return np.array([axis.to_free(law.params[k]) for k, axis in self._fitted_axes().items()])

    @property
    def _units(self) -> Array:
        return np.array([self.spread if key == "loc" else 1.0 for key in self._fitted_axes()])

    @property
    def free(self) -> Array:
        return np.zeros(len(self._fitted_axes()))

    def with_free(self, x: Array) -> Self:
        places = zip(self._fitted_axes().items(), self._places(self) + x * self._units, strict=True)
        return self._with_params(self.params | {k: axis.from_free(at) for (k, axis), at in places})

    def free_of(self, other: Self) -> Array:
        return (self._places(other) - self._places(self)) / self._units

    def box(self, floor: Any) -> Array:
        axes = dict(self._fitted_axes())
        if "scale" in axes:
            axes["scale"] = Axis(self.params["scale"] * min(floor / self.spread, 1), 1e300, "log")
        return (box_of(axes.values()) - self._places(self)) / self._units
