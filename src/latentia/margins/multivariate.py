"""The multivariate normal law. A partly observed row counts through its measured cells."""

import math
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any, Self

import numpy as np

from latentia._numerics import Array, Mask
from latentia._numerics.special import LOG_ROOT_2PI
from latentia.exceptions import InputError
from latentia.margins.base import Margin

_CELLS = 32_000  # in a block whose temporaries stay in the cache
_STRIP = 16  # rows of a triangular product that are taken together


def _patterns(y: Array) -> Iterator[tuple[Any, Mask]]:
    """Rows that share a pattern of measured cells, with that pattern. Whole rows come in blocks."""
    if not np.isnan(y.min(initial=0)):
        for start in range(0, len(y), block := max(_CELLS // y.shape[1], 500)):
            yield slice(start, start + block), np.ones(y.shape[1], dtype=bool)
        return
    measured = ~np.isnan(y)
    order = np.lexsort(np.packbits(measured, axis=1).T)
    changes = np.flatnonzero(np.diff(measured[order], axis=0).any(axis=1)) + 1
    for rows in np.split(order, changes):
        yield rows, measured[rows[0]]


def _about(centre: Array, y: Array, measured: Mask) -> Array:
    """(d, T) deviations, with 0 where missing. Few channels are laid along the rows, for SIMD."""
    deviations = np.subtract(y.T, centre[:, None], order="C" if len(centre) <= _STRIP else "F")
    deviations[~measured] = 0
    return deviations


class MultivariateNormal(Margin):
    dist_name = "multivariate_normal"
    is_multivariate = True

    def __init__(self, mean: Array, cov: Array) -> None:
        self.mean, self.cov, self.d = mean, (cov + cov.T) / 2, len(mean)
        self.params = {"mean": self.mean.tolist(), "cov": self.cov.tolist()}
        self._whiteners: dict[bytes, tuple[Array, float]] = {}

    @classmethod
    def from_params(cls, params: Mapping[str, Any]) -> Self:
        if params.keys() != {"mean", "cov"}:
            raise InputError(f"{cls.dist_name} takes mean and cov, not {sorted(params)}")
        try:
            mean, cov = np.array(params["mean"], float), np.array(params["cov"], float)
        except (TypeError, ValueError) as error:
            raise InputError("mean and cov must be a list and a matrix of numbers") from error
        if mean.ndim != 1 or not len(mean) or cov.shape != (len(mean), len(mean)):
            raise InputError(f"a mean of shape {mean.shape} does not fit a cov of {cov.shape}")
        if not (np.isfinite(mean).all() and np.isfinite(cov).all()):
            raise InputError("mean and cov must be finite")
        size = np.sqrt(np.abs(cov.diagonal())) + 1e-150
        scaled = cov / size / size[:, None]
        if np.abs(scaled - scaled.T).max() > 1e-8 or np.linalg.eigvalsh(scaled)[0] < -1e-8:
            raise InputError("cov must be symmetric and positive semi-definite")
        return cls(mean, cov)

    def _whitener(self, measured: Mask) -> tuple[Array, float]:
        """W and ln of the constant in the density exp(−|W(y − mean)|²/2) of the measured cells."""
        if (key := measured.tobytes()) not in self._whiteners:
            size = self.spread[measured] + 1e-150
            block = self.cov[np.ix_(measured, measured)]
            values, vectors = np.linalg.eigh(block / size / size[:, None])
            kept = values > 1e-14  # a singular law has the density of its pseudo-inverse
            values, vectors = values[kept], vectors[:, kept]
            whitener = np.zeros((len(values), self.d))
            whitener[:, measured] = (vectors / np.sqrt(values)).T / size
            if not kept.all():  # the sides of its support; QR is accurate with the large rows first
                size = np.diag(np.linalg.qr((size[:, None] * vectors)[np.argsort(-size)], mode="r"))
            log_volume = np.log(np.abs(size)).sum() + np.log(values).sum() / 2
            if len(whitener) > _STRIP:  # any rotation serves, and this one has zeros to skip
                whitener = np.asarray(np.linalg.qr(whitener, mode="r"))
            self._whiteners[key] = whitener, -log_volume - kept.sum() * LOG_ROOT_2PI
        return self._whiteners[key]

    def _deviations(self, y: Array) -> Iterator[tuple[Any, Array, Array, float]]:
        """By pattern: rows, their deviations from the mean, and the whitener."""
        for rows, measured in _patterns(y):
            yield rows, _about(self.mean, y[rows], measured), *self._whitener(measured)

    def log_density(self, y: Any) -> Any:
        points = y.reshape(-1, self.d)
        values = np.empty(len(points))
        for rows, deviations, whitener, constant in self._deviations(points):
            white = np.empty((len(whitener), deviations.shape[1]))
            for first in range(0, len(white), _STRIP):
                strip = slice(first, first + _STRIP)
                np.matmul(whitener[strip, first:], deviations[first:], out=white[strip])
            density = constant - 0.5 * np.einsum("it,it->t", white, white)
            if len(whitener) < (measured := ~np.isnan(points[rows][0])).sum():  # it is singular
                off = (deviations - self.cov @ whitener.T @ white)[measured]
                density[(np.abs(off.T) > 1e-6 * self.spread[measured]).any(axis=1)] = -np.inf
            values[rows] = density
        return values.reshape(y.shape[:-1])

    def rvs(self, size: int, rng: np.random.Generator | int | None = None) -> Array:
        return self.mean + np.random.default_rng(rng).standard_normal((size, self.d)) @ self._root.T

    def conditional_moments(self, y: Array) -> tuple[Array, Array]:
        """The mean and the sd of every cell, given the measured cells of its row."""
        means, sds = np.empty(y.shape), np.empty(y.shape)
        for rows, deviations, whitener, _ in self._deviations(y):
            gain = self.cov @ whitener.T
            means[rows] = self.mean + (gain @ (whitener @ deviations)).T
            sds[rows] = np.sqrt(np.maximum(self.cov.diagonal() - (gain * gain).sum(axis=1), 0))
        return means, sds

    def complete(self, y: Array, rng: np.random.Generator) -> Array:
        draws = self.rvs(len(y), rng)
        # A free draw, corrected by its regression on the measured cells, is a conditional draw.
        for rows, misses, whitener, _ in self._deviations(y - draws + self.mean):
            draws[rows] += (self.cov @ whitener.T @ (whitener @ misses)).T
        return np.where(np.isnan(y), draws, y)

    @cached_property
    def _root(self) -> Array:
        """A lower triangular L with L Lᵀ = cov, for a singular cov too."""
        size = self.spread + 1e-150
        values, vectors = np.linalg.eigh(self.cov / size / size[:, None])
        upper: Any = np.linalg.qr((vectors * np.sqrt(np.maximum(values, 1e-30))).T, mode="r")
        return size[:, None] * upper.T * np.copysign(1.0, upper.diagonal())

    @property
    def centre(self) -> Array:
        return self.mean

    @property
    def spread(self) -> Array:
        return np.sqrt(self.cov.diagonal())

    @classmethod
    def guess(cls, y: Array, weights: Array, floor: Any) -> Self:
        return cls(np.nanmean(y, axis=0), np.diag(np.nanvar(y, axis=0) + floor**2))

    def fit(self, y: Array, weights: Array, floor: Any) -> Self:
        """With missing cells this is one EM step: they count by their conditional moments."""
        weights = weights / weights.sum()
        if np.isnan(centre := weights @ y).any():
            centre = self.mean
        shift, scatter = np.zeros(self.d), np.zeros((self.d, self.d))
        for rows, measured in _patterns(y):
            deviations = _about(centre, y[rows], measured)
            if not measured.all():
                gain = self.cov @ (whitener := self._whitener(measured)[0]).T
                deviations = gain @ (whitener @ deviations)
                scatter += weights[rows].sum() * (self.cov - gain @ gain.T)
            shift += deviations @ weights[rows]
            scatter += (deviations * weights[rows]) @ deviations.T
        scatter -= np.outer(shift, shift)
        ridge = np.diag(floor**2 + 1e-12 * scatter.diagonal())
        return type(self)(centre + shift, scatter + ridge)

    # Free coordinates: the mean moves by L a, and L becomes L T with T triangular.

    @property
    def free(self) -> Array:
        return np.zeros(self.d * (self.d + 3) // 2)

    def with_free(self, x: Array) -> Self:
        factor = np.diag(np.exp(x[self.d : 2 * self.d]))
        factor[np.tril_indices(self.d, -1)] = x[2 * self.d :]
        root = self._root @ factor
        moved = type(self)(self.mean + self._root @ x[: self.d], root @ root.T)
        moved._root = root
        return moved

    def free_of(self, other: Self) -> Array:
        moves = np.linalg.solve(self._root, np.column_stack([other.mean - self.mean, other._root]))
        shift, factor = moves[:, 0], moves[:, 1:]
        return np.r_[shift, np.log(factor.diagonal()), factor[np.tril_indices(self.d, -1)]]

    def box(self, floor: Any) -> Array:
        box = np.repeat([[-math.inf], [math.inf]], len(self.free), axis=1)
        least = np.maximum(floor, 1e-6 * self.spread)
        box[0, self.d : 2 * self.d] = np.minimum(np.log(least / self._root.diagonal()), 0)
        return box

    def density_slopes(self, y: Array, origin: Self) -> Array:
        a, b = (np.r_[: self.d, index] for index in np.tril_indices(self.d, -1))
        stretch = np.where(a == b, (self._root.diagonal() / origin._root.diagonal())[a], 1.0)
        slopes = np.empty((len(self.free), len(y)))
        for rows, deviations, whitener, _ in self._deviations(y):
            white = whitener @ deviations
            before, now = (whitener @ origin._root).T, (whitener @ self._root).T
            slopes[: self.d, rows] = pull = before @ white
            products = pull[a] * (now @ white)[b] - (before @ now.T)[a, b, None]
            slopes[self.d :, rows] = stretch[:, None] * products
        return slopes
