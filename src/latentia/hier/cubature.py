"""An E-step for dear likelihoods: the best normal posteriors, from a few gradients around each.

Each likelihood is replaced by the quadratic that has its mean slope and curvature under the
posterior, found at √3 standard deviations along each axis. Unlike Laplace's quadratic at the mode,
it allows for skew. The fixed point is that of Gaussian variational inference.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from latentia._numerics import Array, Indices
from latentia.hier.cloud import Cloud, Moments
from latentia.hier.evidence import times
from latentia.hier.modes import Modes, widths
from latentia.hier.normal_law import NormalLaw
from latentia.hier.posteriors import expected_posteriors, laplace_evidence, law_information
from latentia.hier.rules import sampling_error, sobol

_REACH = np.sqrt(3)  # Gauss and Hermite's three points
_NUDGE = 0.01  # along a shared coordinate, in widths of the likelihood
_SLACK = 0.01  # how far a posterior may drift, in nats, before its quadratic is renewed
_PATIENCE = 40  # rounds, after which every renewal gets less weight


def _moved(sites: Modes, x: Array) -> Modes:
    """The same quadratics, expanded about x."""
    shift = x - sites.x
    bend = times(sites.curvature, shift)
    rise = np.vecdot(shift, sites.slope - bend / 2)
    return replace(sites, x=x, log_lik=sites.log_lik + rise, slope=sites.slope - bend)


class CubaturePosteriors:
    def __init__(self, likelihoods: Any, modes: Modes) -> None:
        n, d = modes.x.shape
        self.likelihoods, self.sites = likelihoods, modes.of(np.arange(n))
        self._axes = np.zeros((n, d, d))  # of the posteriors at which the sites were made
        self._drift, self._trust = np.full(n, np.inf), np.ones(n)
        self._steps, self._renewals = np.zeros((n, d)), 0

    @property
    def radius(self) -> float:
        """In strides, how far the law may move. It slows down as renewals lose their weight."""
        return 0.7 ** max(self._renewals - _PATIENCE, 0)

    def describe(self, law: NormalLaw) -> tuple[Array, Array]:
        """Set the posteriors under `law`. Returns their centres, and their axes followed by the
        widths of the shared coordinates."""
        self.evidence = laplace_evidence(self.sites, law)
        centre, factor = expected_posteriors(law, self.evidence)
        self.moments = Moments(self.evidence.log_z, centre, factor @ factor.mT, centre[:, 0])
        shared = widths(self.sites.curvature, law.reach)[..., None] * np.eye(len(law.varies))
        return centre, np.concatenate([factor, shared[..., ~law.varies]], axis=2)

    def renew(self, law: NormalLaw) -> int:
        """Bring up to date the quadratics of subjects whose posteriors moved; say how many did."""
        (centre, axes), sites = self.describe(law), self.sites
        drift = np.full(len(centre), np.inf)
        if self._renewals:
            # The change is measured by the likelihood's own curvature: a posterior that hardly
            # depends on the data may move freely.
            change = axes @ axes.mT - self._axes @ self._axes.mT
            spread = sites.curvature @ (change * np.outer(law.varies, law.varies))
            shift = centre - sites.x
            drift = np.abs(np.vecdot(shift, times(sites.curvature, shift))) / 2
            drift += np.abs((spread * spread.mT).sum(axis=(1, 2))) / 4
        self._renewals += 1
        self._trust *= 0.5 if self._renewals > _PATIENCE else 1
        stale = np.flatnonzero(drift * self._trust > _SLACK)
        # Where renewals swing to and fro, they get ever less weight. A posterior that travels on,
        # as along a ridge, must keep its weight, or the law would climb a quadratic left behind.
        step = (centre - sites.x)[stale] / law.scale
        onward = (np.vecdot(step, self._steps[stale]) > 0) & (self._renewals <= _PATIENCE)
        swings = drift[stale] > 0.8 * self._drift[stale]
        self._trust[stale] *= np.select([onward, swings], [2, 0.5], 1)
        self._trust, self._steps[stale] = np.minimum(self._trust, 1), step
        self._drift[stale], self._axes[stale] = drift[stale], axes[stale]
        if len(stale):
            old = _moved(sites.of(stale), centre[stale])
            new = self._quadratics(stale, centre[stale], axes[stale], law.factor.shape[1])
            for name in ("log_lik", "slope", "curvature"):
                before, after = getattr(old, name).T, getattr(new, name).T
                before += np.where(new.found, self._trust[stale] * (after - before), 0)
            sites.adopt(stale, replace(old, found=old.found | new.found))
            self.describe(law)
        return len(stale)

    def _quadratics(self, subjects: Indices, centre: Array, axes: Array, p: int) -> Modes:
        d = centre.shape[1]
        moves = axes.mT * np.where(np.arange(d) < p, _REACH, _NUDGE)[:, None]
        points = centre[:, None] + np.hstack([0 * moves[:, :1], moves, -moves[:, :p]])
        values, slopes = self.likelihoods.gradient(subjects, points)
        middle, up, down = np.split(slopes, [1, d + 1], axis=1)
        slope = middle[:, 0] + (up[:, :p] + down - 2 * middle).sum(axis=1) / (2 * _REACH**2)
        falls = np.hstack([(down - up[:, :p]) / 2, middle - up[:, p:]])
        found = np.isfinite(values).all(axis=1) & np.isfinite(slopes).all(axis=(1, 2))
        curvature = np.linalg.solve(moves, np.where(found[:, None, None], falls, 0))
        curvature = (curvature + curvature.mT) / 2
        bends = values[:, 1 : p + 1].sum(1) + values[:, d + 1 :].sum(1) - 2 * p * values[:, 0]
        expected = values[:, 0] + bends / (2 * _REACH**2)
        peak = expected + (curvature @ axes[..., :p] * axes[..., :p]).sum(axis=(1, 2)) / 2
        return Modes(centre, peak, slope, curvature, found)

    def integrate(self, law: NormalLaw, rng: np.random.Generator) -> float:
        """Put the true log evidences in `moments`, by importance sampling. Returns their error."""
        estimates, (centre, axes) = [], self.describe(law)
        for variant in range(2):
            rule = sobol(law.factor.shape[1], 32, variant)
            cloud = Cloud(self.likelihoods, rule, law.varies, rng)
            cloud.place(centre, axes[..., : law.factor.shape[1]])
            estimates.append(cloud.moments(law).log_z)
        first, second = estimates
        self.moments = self.moments._replace(log_z=np.logaddexp(first, second) - np.log(2))
        return sampling_error(first - second) / 2

    def use_level(self, level: int, law: NormalLaw) -> None:
        """There are no finer nodes."""

    def information(self, law: NormalLaw) -> Array:
        evidence = laplace_evidence(self.sites, law)
        return law_information(law, evidence, lambda near: evidence)
