"""What the Gaussian and Student copulas share: the correlation θ = sin(πτ/2), and the CDF."""

import math
from typing import Any

import numpy as np

from latentia._numerics import Array
from latentia._numerics.special import gauss_legendre
from latentia._numerics.unit import Unit
from latentia.copulas.base import CopulaVirt
from latentia.copulas.points import EPS
from latentia.params import Axis

CORRELATION = Axis(-math.sin(0.4999 * math.pi), math.sin(0.4999 * math.pi), "atanh")


class Elliptical(CopulaVirt):
    """A linear image of a spherical pair (X, Y), whose radius is R."""

    tau_range = (-1.0, 1.0)

    def _quantile(self, u: Unit) -> Any:
        raise NotImplementedError

    def _log_beyond(self, square: Array) -> Array:
        """ln P(R² > square)."""
        raise NotImplementedError

    def _horizon(self, square: Array) -> tuple[Any, float]:
        """The rise in R² after which no mass is left, and the growth in ln R that it takes."""
        raise NotImplementedError

    def _tau(self) -> float:
        return 2 / math.pi * math.asin(self.theta)

    def _invert_tau(self, tau: float) -> float:
        return min(max(math.sin(math.pi / 2 * tau), EPS - 1), 1 - EPS)

    @property
    def _residual(self) -> float:
        """1 − θ²."""
        return (1 - self.theta) * (1 + self.theta)

    def _inner_wedge(self, h: Array, k: Array) -> Array:
        """2π P(X > h, 0 < Y/X < k/h): the whole sector, less the triangle at its tip."""
        triangle, h2, k2 = np.zeros(len(h)), h * h, k * k
        for node, weight in zip(*gauss_legendre(16), strict=True):
            square = h2 + node * node * k2
            triangle -= weight * np.expm1(self._log_beyond(square)) / square
        return np.arctan2(k, h) - h * k * triangle

    def _outer_wedge(self, h: Array, k: Array) -> Array:
        """2π P(X > h, Y/X > k/h), on nodes that spread out as a heavy tail demands."""
        rise, growth = self._horizon(h * h + k * k)
        length = rise / (k + np.sqrt(k * k + rise))
        nodes, weights = gauss_legendre(48)
        weights = weights * growth * np.exp(growth * nodes) / math.expm1(growth)
        square = h * h + (k + np.outer(np.expm1(growth * nodes) / math.expm1(growth), length)) ** 2
        return h * length * (weights @ (np.exp(self._log_beyond(square)) / square))

    def _wedge(self, h: Array, k: Array, tail: Array) -> Array:
        """P(X > h, Y/X > k/h) for h > 0, where P(X > h) = `tail`."""
        mass, near = np.empty(h.shape), h * h + k * k < 9
        mass[near] = tail[near] / 2 - self._inner_wedge(h[near], np.abs(k[near])) / math.tau
        mass[~near] = self._outer_wedge(h[~near], np.abs(k[~near])) / math.tau
        return np.where(k < 0, tail - mass, mass)

    def _cdf(self, u: Unit, v: Unit) -> Any:
        # The corner that faces away from the centre is two wedges (Owen); margins give the rest.
        scores = np.array(np.broadcast_arrays(self._quantile(u), self._quantile(v)))
        tails = np.array(np.broadcast_arrays(np.minimum(u.p, u.q), np.minimum(v.p, v.q)))
        h, (right, above) = np.maximum(np.abs(scores), 1e-100), scores > 0
        k = (h[::-1] - np.where(right == above, self.theta, -self.theta) * h) / self._residual**0.5
        corner = self._wedge(h, k, tails).sum(axis=0)
        mass = np.where(right, np.where(above, u.p - v.q, v.p), above * u.p)
        mass = mass + np.where(right == above, corner, -corner)
        return np.clip(mass, 0, np.minimum(u.p, v.p))
