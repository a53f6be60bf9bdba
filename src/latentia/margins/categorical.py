"""A probability for each of a few values."""

import math
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any, Self

import numpy as np

from latentia._numerics import Array, Indices
from latentia._numerics.span import Span
from latentia._numerics.unit import Unit
from latentia.exceptions import InputError
from latentia.margins.differenced import Differenced, repeats
from latentia.params import Shares

MAX_CATEGORIES = 1000


class Categorical(Differenced):
    """`values` are increasing numbers; or names, for which the data hold 0, 1, 2 and so on."""

    dist_name = "categorical"
    lattice, has_atoms = 1.0, True

    def __init__(self, values: Sequence[Any], probs: Array) -> None:
        self.params = {"values": list(values), "probs": probs.tolist()}
        self.names = tuple(values) if isinstance(values[0], str) else ()
        self.values = np.arange(len(values), dtype=float) if self.names else np.array(values, float)
        self.shares = Shares(probs)
        self.ordered = not self.names or len(values) == 2

    @classmethod
    def from_params(cls, params: Mapping[str, Any]) -> Self:
        probs = params.get("probs")
        if params.keys() - {"values"} != {"probs"} or not isinstance(probs, list):
            raise InputError("categorical takes a list of probs, and their values")
        values = params.get("values", list(range(len(probs))))
        if (
            not all(isinstance(p, Real) and float(p) >= 0 for p in probs)
            or abs(sum(probs) - 1) > 1.1e-5
        ):
            raise InputError(f"categorical: probs must be probabilities that sum to 1, not {probs}")
        fits = isinstance(values, list) and len(values) == len(probs)
        named = fits and all(isinstance(v, str) for v in values) and len({*values}) == len(values)
        numbers = fits and all(isinstance(v, Real) and math.isfinite(v) for v in values)
        if not (named or (numbers and (np.diff(values) > 0).all())):
            raise InputError(
                "categorical: values are distinct names or increasing numbers, one for each prob"
            )
        return cls(values, np.array(probs, dtype=float))

    def _places(self, y: Any) -> Indices:
        """The index of each value; one past the last for any other."""
        places = np.searchsorted(self.values, y)
        return np.where(self.values.take(places, mode="clip") == y, places, len(self.values))

    def _log_density(self, y: Any) -> Any:
        return np.log(np.append(self.shares.probs, 0))[self._places(y)]

    def _uniform(self, y: Any) -> Unit:
        probs = self.shares.probs
        cuts = Unit(np.append(0, np.cumsum(probs)), np.append(np.cumsum(probs[::-1])[::-1], 0))
        return Span(*(cuts[self.values.searchsorted(y, side)] for side in ("left", "right")))

    def quantile(self, u: Unit) -> Any:
        return self.values[np.searchsorted(np.cumsum(self.shares.probs)[:-1], u.p)]

    @property
    def moments(self) -> tuple[Any, Any]:
        mean = self.shares.probs @ self.values
        return mean, math.sqrt(self.shares.probs @ (self.values - mean) ** 2)

    @classmethod
    def guess(cls, y: Array, weights: Array, floor: Any) -> Self:
        values = np.unique(y)
        law = cls(values.tolist(), np.full(len(values), 1 / len(values)))
        return law.fit(y, weights, floor)

    def fit(self, y: Array, weights: Array, floor: Any, rival: float = -math.inf) -> Self:
        if found := repeats(y, 1.0):
            y, weights = found[0], np.bincount(found[1], weights, len(found[0]))
        counts = np.bincount(self._places(y), weights, len(self.values) + 1)[:-1]
        return type(self)(self.params["values"], self.shares.fitted(counts).probs)

    @property
    def free(self) -> Array:
        return self.shares.free

    def with_free(self, x: Array) -> Self:
        return type(self)(self.params["values"], self.shares.with_free(x).probs)

    def free_of(self, other: Self) -> Array:
        return self.shares.free_of(other.shares)

    def box(self, floor: Any) -> Array:
        return self.shares.box()

    def density_slopes(self, y: Array, origin: Self) -> Array:
        y, codes = repeats(y, 1.0) or (y, slice(None))
        moving = origin.shares.moving[:, None]
        return ((self._places(y) == moving) - self.shares.probs[moving])[:, codes]
