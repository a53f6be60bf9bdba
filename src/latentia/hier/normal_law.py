"""The normal group law, with covariates, correlations and shared parameters; and its M-step."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from latentia._numerics import Array, Indices, Mask
from latentia._numerics.optimize import QuasiNewton, Slope
from latentia._numerics.special import LOG_ROOT_2PI
from latentia.hier.evidence import Evidence, Forecast

_FLOOR = 1e-3  # the least standard deviation, in `unit`s


@dataclass(frozen=True, eq=False)
class NormalLaw:
    """θₛ ~ N(design[s] @ coefficients, root root′), in D coordinates.

    `effects` (Q, D) and `links` (D, D, lower triangle) mark the entries that are fitted. A
    coordinate without its diagonal link has no variance: all subjects share it.
    """

    design: Array
    coefficients: Array
    root: Array
    effects: Mask
    links: Mask
    scale: Array  # (D,) a plausible move of each coordinate
    unit: Array  # (D,) how well one subject's data fix it

    @classmethod
    def start(
        cls,
        n_subjects: int,
        mean: Any,
        sd: Any,
        *,
        covariates: Array | None = None,
        effects: Mask | None = None,
        correlated: Mask | bool = False,
        shared: Mask | bool = False,
    ) -> Self:
        """A first guess. `covariates` is (S, C), and `effects` (C, D) says what each acts on.
        `correlated` is (D, D) or a truth value; `shared` is (D,)."""
        mean = np.asarray(mean, dtype=float)
        sd, d = np.broadcast_to(sd, mean.shape).astype(float), len(mean)
        design = np.column_stack(
            [np.ones(n_subjects), *([] if covariates is None else covariates.T)]
        )
        free = np.ones((design.shape[1], d), bool)
        free[1:] = True if effects is None else effects
        varies = ~np.broadcast_to(shared, d)
        links = np.tril(np.eye(d, dtype=bool) | correlated) & varies & varies[:, None]
        coefficients = np.eye(len(free), 1) * mean
        return cls(design, coefficients, np.diag(sd * varies), free, links, sd, sd)

    @functools.cached_property
    def varies(self) -> Mask:
        return self.links.diagonal()

    @functools.cached_property
    def means(self) -> Array:
        return self.design @ self.coefficients

    @functools.cached_property
    def covariance(self) -> Array:
        return self.root @ self.root.T + np.diag((_FLOOR * self.unit * self.varies) ** 2)

    @functools.cached_property
    def _cholesky(self) -> Array:
        """In a search for modes, a shared coordinate is held by a very narrow law."""
        held = np.diag((_FLOOR**2 * self.unit * ~self.varies) ** 2)
        return np.linalg.cholesky(self.covariance + held)

    @functools.cached_property
    def factor(self) -> Array:
        """(D, P), such that θ = mean + factor u for P standard normals u."""
        return self._cholesky[:, self.varies]

    @functools.cached_property
    def whitener(self) -> Array:
        return np.linalg.inv(self._cholesky)

    @functools.cached_property
    def reach(self) -> Array:
        return np.maximum(self.scale, np.sqrt(self.covariance.diagonal()) / 10)

    def log_density(self, subjects: Indices, theta: Array) -> Array:
        scores = (theta - self.means[subjects, None]) @ self.whitener.T
        constant = (np.log(self._cholesky.diagonal()[self.varies]) + LOG_ROOT_2PI).sum()
        return -np.einsum("nkd,nkd->nk", scores, scores) / 2 - constant

    def expansion(self, subjects: Indices, theta: Array) -> tuple[Array, Array]:
        precision = self.whitener.T @ self.whitener
        return (self.means[subjects] - theta) @ precision, precision

    def mode_stiffness(self, stiffness: Array) -> Array:
        return stiffness

    @property
    def is_plain(self) -> bool:
        """Whether it has just a mean and a variance for each coordinate."""
        return len(self.effects) == 1 and np.array_equal(self.links, np.eye(len(self.links)))

    @property
    def free(self) -> Array:
        return np.concatenate([self.coefficients[self.effects], self.root[self.links]])

    def with_free(self, x: Array) -> Self:
        coefficients, root = self.coefficients.copy(), np.zeros_like(self.root)
        coefficients[self.effects], root[self.links] = (
            x[: self.effects.sum()],
            x[self.effects.sum() :],
        )
        return replace(self, coefficients=coefficients, root=root)

    def forecast(self, evidence: Evidence) -> Forecast:
        return evidence.under(self.means, self.covariance)

    def score(self, forecast: Forecast) -> Array:
        """The gradient of the log marginal likelihood in `free`."""
        by_root = 2 * forecast.by_covariance @ self.root
        return np.concatenate([(self.design.T @ forecast.slope)[self.effects], by_root[self.links]])

    def rough_information(self, forecast: Forecast, curvature: Array) -> Array:
        """Fisher's information about `free`, plus a term that keeps it positive at no variance."""
        (terms, targets), (rows, columns) = np.nonzero(self.effects), np.nonzero(self.links)
        design, n = self.design[:, terms], len(terms)
        information = np.zeros((n + len(rows), n + len(rows)))
        block = curvature[:, targets][:, :, targets]
        information[:n, :n] = np.einsum("si,sij,sj->ij", design, block, design)
        mixed = curvature @ self.root
        crossed = mixed[:, rows][:, :, columns]
        inner = (self.root.T @ mixed)[:, columns][:, :, columns]
        bend = np.diag(2 * np.abs(forecast.by_covariance.diagonal())[rows])
        outer = curvature[:, rows][:, :, rows]
        information[n:, n:] = (outer * inner + crossed * crossed.mT).sum(axis=0) + bend
        return information

    def strides(self, evidence: Evidence) -> Array:
        """A natural step for each entry of `free`."""
        typical = evidence.curvature.diagonal(0, 1, 2).mean(axis=0)
        width = (typical + 1 / (self.scale**2 + self.covariance.diagonal())) ** -0.5
        width = np.maximum(width, np.sqrt(self.covariance.diagonal()))
        sizes = np.sqrt((self.design**2).mean(axis=0))[:, None]
        return np.concatenate([(width / sizes)[self.effects], width[np.nonzero(self.links)[0]] / 2])

    def improved(self, evidence: Evidence, radius: float) -> tuple[Self, Array]:
        """The best law within `radius` strides, and the evidences forecast under it."""
        origin, strides = self.free, self.strides(evidence)

        def objective(x: Array) -> tuple[float, Callable[[], Slope]]:
            law = self.with_free(origin + strides * x)
            forecast = law.forecast(evidence)

            def information() -> Array:
                proper = forecast.curvature + evidence.excess
                rough = law.rough_information(forecast, proper) * strides * strides[:, None]
                return rough + 1e-6 * np.eye(len(x))

            gain = float((forecast.log_z - evidence.log_z).sum())
            return gain, lambda: Slope(law.score(forecast) * strides, information)

        # No variance is a stationary point even where more would be better, so start beside it.
        on_diagonal = np.append(np.zeros(self.effects.sum()), np.eye(len(self.root))[self.links])
        start = on_diagonal * (np.abs(origin) < 0.02 * strides) * min(0.1, radius)
        box = radius * np.outer([-1, 1], np.ones(len(origin)))
        ascent = QuasiNewton(objective, start, box, 1e-6)
        before, steps = ascent.value, 0
        while steps < 100 and ascent.step():
            steps += 1
            if ascent.value - before < (0.02 if ascent.value > 0.01 else 1e-3) * ascent.value:
                break  # the next iteration will see to the rest
            before = ascent.value
        law = self.with_free(origin + strides * ascent.x) if ascent.value > 0 else self
        return law, law.forecast(evidence).log_z
