"""The von Mises law, for angles in radians."""

import math
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.special import i0e, i1e

from latentia._numerics import Array
from latentia._numerics.special import gauss_legendre
from latentia._numerics.unit import Unit, from_tail
from latentia.margins.univariate import Univariate
from latentia.params import Axis


def wrapped(angles: Any, centre: Any = 0.0) -> Any:
    """The same angles, within half a turn of `centre`."""
    return (angles - centre + math.pi) % math.tau - math.pi + centre


class VonMises(Univariate):
    """Its CDF runs from half a turn before `loc`."""

    dist_name = "vonmises"
    shapes = {"kappa": Axis(1e-6, 1e8, "log")}
    support = (-math.pi, math.pi)
    ordered = False
    kappa: float

    def _log_pdf(self, x: Any) -> Any:
        return -2 * self.kappa * np.sin(x / 2) ** 2 - math.log(math.tau * i0e(self.kappa))

    def _slope(self, x: Array) -> Array:
        return -self.kappa * np.sin(x)

    def _tail(self, size: Any) -> Any:
        """The mass from `size` to π, of which none lies beyond 10 sds further."""
        length = np.minimum(math.pi - size, 10 / math.sqrt(self.kappa))
        rule = zip(*gauss_legendre(32), strict=True)
        return length * sum(w * np.exp(self._log_pdf(size + node * length)) for node, w in rule)

    def _cdf(self, x: Any) -> Unit:
        return from_tail(self._tail(np.abs(x := wrapped(x))), x)

    @cached_property
    def _table(self) -> tuple[Array, Array]:
        sizes = np.linspace(min(math.pi, 12 / math.sqrt(self.kappa)), 0, 2000)
        return self._tail(sizes), sizes

    def _ppf(self, u: Unit) -> Any:
        size = np.interp(tail := np.minimum(u.p, u.q), *self._table)
        size = size + (self._tail(size) - tail) * np.exp(-self._log_pdf(size))
        return np.copysign(np.clip(size, 0, math.pi), u.p - u.q)

    def _moments(self) -> tuple[float, float]:
        nodes, weights = gauss_legendre(32)
        reach = min(math.pi, 10 / math.sqrt(self.kappa))
        return 0.0, 2 * reach**3 * float(
            weights @ (nodes**2 * np.exp(self._log_pdf(reach * nodes)))
        )

    def rvs(self, size: int, rng: np.random.Generator | int | None = None) -> Array:
        return self.loc + self.scale * np.random.default_rng(rng).vonmises(0, self.kappa, size)

    @classmethod
    def guess(cls, y: Array, weights: Array, floor: Any, anchor: bool = True) -> Self:
        resultant = weights @ np.exp(1j * y) / weights.sum()
        length = min(max(abs(resultant), 1e-6), 1 - 1e-8)
        kappa = length * (2 - length**2) / (1 - length**2)
        for _ in range(4 * (kappa < 1e4)):  # Newton's method on I₁/I₀ = length
            ratio = i1e(kappa) / i0e(kappa)
            kappa -= (ratio - length) / (1 - ratio / kappa - ratio * ratio)
        loc = wrapped(np.angle(resultant), math.pi * (y.min() >= 0))
        return cls(kappa=cls.shapes["kappa"].clip(float(kappa)), loc=float(loc))

    def fit(self, y: Array, weights: Array, floor: Any, rival: float = -math.inf) -> Self:
        if self.params.keys() != {"kappa", "loc"}:
            return super().fit(y, weights, floor, rival)
        return self.guess(y, weights, floor)
