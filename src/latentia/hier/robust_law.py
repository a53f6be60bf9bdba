"""Group laws with heavy tails. Their M-step reweights the nodes themselves."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from latentia._numerics import Array, Indices, Mask
from latentia._numerics.optimize import QuasiNewton, Slope
from latentia.hier.cloud import Cloud
from latentia.hier.likelihoods import Likelihoods
from latentia.hier.modes import Modes, uphill_inverse
from latentia.hier.normal_law import NormalLaw
from latentia.hier.posteriors import slack_of, steadied
from latentia.hier.priors import LaplacePrior, StudentTPrior, standard_student
from latentia.hier.rules import Rule, rule_at

DEGREES = {"laplace": None, "student_t": 8.0, "cauchy": 1.0}
_ROUNDING = 1e-3  # of the Laplace law's peak, in scales, so that Newton steps can settle there


@dataclass(frozen=True, eq=False)
class RobustLaw:
    """Independent Student coordinates with `df` degrees of freedom, or Laplace ones for None."""

    df: float | None
    loc: Array
    scale: Array
    normal: NormalLaw  # the law that it started from, which knows the units

    @property
    def varies(self) -> Mask:
        return self.normal.varies

    @property
    def reach(self) -> Array:
        return self.normal.reach

    @property
    def means(self) -> Array:
        return np.broadcast_to(self.loc, self.normal.means.shape)

    @functools.cached_property
    def factor(self) -> Array:
        return np.diag(self.scale)

    @property
    def covariance(self) -> Array:
        """As the priors report it: capped where the tails make it infinite."""
        where = self.loc, self.scale
        prior = StudentTPrior(*where, self.df) if self.df else LaplacePrior(*where)
        return np.diag(prior.init_moments()[1])

    @property
    def free(self) -> Array:
        return np.concatenate([self.loc, np.log(self.scale)])

    def with_free(self, x: Array) -> Self:
        return replace(self, loc=x[: len(self.loc)], scale=np.exp(x[len(self.loc) :]))

    def _pull(self, u: Array) -> Array:
        """Minus the slope of the standard log density."""
        if self.df is None:
            return u / np.hypot(u, _ROUNDING)
        return (self.df + 1) * u / (self.df + u**2)

    def log_density(self, subjects: Indices, theta: Array) -> Array:
        u, df = (theta - self.loc) / self.scale, self.df
        standard = standard_student(u, df) if df else -np.hypot(u, _ROUNDING) - np.log(2)
        return standard.sum(axis=-1) - np.log(self.scale).sum()

    def expansion(self, subjects: Indices, theta: Array) -> tuple[Array, Array]:
        u, df = (theta - self.loc) / self.scale, self.df
        if df is None:  # the parabola that lies over |u|, since its own curvature misleads
            bend = 1 / np.hypot(u, _ROUNDING)
        else:
            bend = (df + 1) * (df - u**2) / (df + u**2) ** 2
        return -self._pull(u) / self.scale, (bend / self.scale**2)[..., None] * np.eye(u.shape[-1])

    def mode_stiffness(self, stiffness: Array) -> Array:
        """A Laplace law has no useful Hessian, so a normal law of its variance stands in."""
        return np.diag(0.5 / self.scale**2) if self.df is None else stiffness

    def scores(self, theta: Array) -> Array:
        """The gradient of the log density in `free`, at each point."""
        u = (theta - self.loc) / self.scale
        pull = self._pull(u)
        return np.concatenate([pull / self.scale, pull * u - 1], axis=-1)


def robust_law(family: str, normal: NormalLaw, exactly: bool) -> RobustLaw:
    """The law of a family that reports the variances of `normal`; or else a first guess from it."""
    law = RobustLaw(DEGREES[family], normal.coefficients[0], np.ones(len(normal.unit)), normal)
    spread = np.sqrt(normal.covariance.diagonal())
    if exactly:
        return replace(law, scale=spread / np.sqrt(law.covariance.diagonal()))
    return replace(law, scale=0.7 * np.maximum(spread, 0.3 * normal.unit))


class RobustPosteriors:
    """The counterpart of `NormalPosteriors`."""

    def __init__(
        self, likelihoods: Likelihoods, centre: Array, factor: Array, rng: np.random.Generator
    ) -> None:
        self.likelihoods, self._rng = likelihoods, rng
        self._centre, self._factor, self._slack = centre, factor, np.zeros(len(centre))

    def use_level(self, level: int, law: RobustLaw) -> None:
        self.use_rule(rule_at(len(law.loc), level, smooth=False), law)

    def use_rule(self, rule: Rule, law: RobustLaw) -> None:
        self.cloud = Cloud(self.likelihoods, rule, law.varies, self._rng)

    def visit(self, law: RobustLaw) -> Array:
        self.cloud.place(self._centre, self._factor, self._slack)
        self._visited = self.cloud.moments(law)
        return self._visited.log_z

    def accept(self) -> None:
        self.moments, self._slack = self._visited, slack_of(self._visited) + 0.2
        self._centre, covariance = steadied(self.moments, self._centre, self._factor)
        self._factor = np.linalg.cholesky(covariance)

    def recentre(self, subjects: Mask, modes: Modes, law: RobustLaw) -> None:
        inverse = uphill_inverse(modes.curvature[subjects] + np.diag(law.scale**-2.0))
        self._centre[subjects], self._factor[subjects] = (
            modes.x[subjects],
            np.linalg.cholesky(inverse),
        )

    def _reweighted(self, law: RobustLaw) -> tuple[Array, Array]:
        """Each subject's log evidence, and its gradient in `law.free`."""
        log_z, scores = [], []
        for some, nodes in self.cloud.chunks():
            values, weights = self.cloud.weights(law, some, nodes)
            log_z.append(values)
            scores.append((weights[:, None] @ law.scores(nodes))[:, 0])
        return np.concatenate(log_z), np.concatenate(scores)

    def improve(self, law: RobustLaw, radius: float) -> tuple[RobustLaw, Array]:
        origin, d = law.free, len(law.loc)
        strides = np.concatenate([law.scale, np.ones(d)]) / 2

        def objective(x: Array) -> tuple[float, Callable[[], Any]]:
            log_z, scores = self._reweighted(law.with_free(origin + strides * x))
            scores *= strides
            slope = Slope(scores.sum(axis=0), lambda: scores.T @ scores + 1e-3 * np.eye(2 * d))
            return float(log_z.sum()), lambda: slope

        box = min(radius, 1) * np.outer([-1.0, 1.0], np.ones(2 * d))
        box[0, d:] = np.clip(2 * np.log(0.02 * law.normal.unit / law.scale), box[0, d:], 0)
        ascent = QuasiNewton(objective, np.zeros(2 * d), box, 1e-4)
        for _ in range(10):
            ascent.step()
        law = law.with_free(origin + strides * ascent.x)
        return law, self._reweighted(law)[0]

    def information(self, law: RobustLaw) -> Array:
        """The outer product of the subjects' scores, which needs no second derivative."""
        self.cloud.place(self._centre, self._factor)
        scores = self._reweighted(law)[1]
        return scores.T @ scores
