"""Nodes around each subject's posterior, on which the likelihood is evaluated once and kept."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from latentia._numerics import Array, Indices, Mask
from latentia._numerics.parallel import cluster
from latentia.hier.likelihoods import Likelihoods, evaluate
from latentia.hier.modes import Density
from latentia.hier.rules import Rule

_CHUNK = 1 << 16  # nodes in memory at a time; a cluster needs more to keep busy


class Moments(NamedTuple):
    """The log evidence (S,), the posterior means (S, D) and covariances (S, D, D)."""

    log_z: Array
    mean: Array
    covariance: Array
    effective_size: Array


def normalised(log_weights: Array) -> tuple[Array, Array]:
    """The logarithm of each row's sum, and the weights divided by that sum."""
    top = np.maximum(log_weights.max(axis=1, keepdims=True), -1e300)
    weights = np.exp(log_weights - top)
    total = weights.sum(axis=1, keepdims=True)
    return (np.log(total) + top)[:, 0], weights / np.maximum(total, 1e-300)


def centred(weights: Array, values: Array) -> tuple[Array, Array]:
    """The means (n, D) and covariances (n, D, D) of values (n, K, D) with weights (n, K)."""
    mean = weights[:, None] @ values
    apart = values - mean
    return mean[:, 0], apart.mT * weights[:, None] @ apart


class Cloud:
    """One rule, turned at random for each subject so that the subjects' errors tend to cancel."""

    def __init__(
        self, likelihoods: Likelihoods, rule: Rule, varies: Mask, rng: np.random.Generator
    ) -> None:
        self.likelihoods, self.rule, self.varies = likelihoods, rule, varies
        n, (m, k, p) = len(likelihoods.names), rule.nodes.shape
        self._versions = (np.arange(n) + rng.integers(m)) % m
        self._turns = np.linalg.qr(rng.standard_normal((n, p, p)))[0]
        self._centre, self._factor = np.zeros((n, len(varies))), np.zeros((n, len(varies), p))
        self._log_volume, self.log_lik = np.zeros(n), np.zeros((n, k))
        self._placed = False

    def chunks(
        self, subjects: Indices | None = None, most: int = _CHUNK
    ) -> Iterator[tuple[Indices, Array]]:
        """A few subjects at a time, with their nodes (n, K, D)."""
        subjects = np.arange(len(self._centre)) if subjects is None else subjects
        size = most // self.log_lik.shape[1] + 1
        for start in range(0, len(subjects), size):
            some = subjects[start : start + size]
            # Each coordinate is kept contiguous, since NumPy is slow along a short last axis.
            nodes = self._factor[some] @ self.rule.nodes[self._versions[some]].mT
            nodes += self._centre[some, :, None]
            yield some, nodes.mT

    def place(self, centre: Array, factor: Array, slack: Array | None = None) -> int:
        """Spread the nodes as N(centre, factor factor′), and say for how many subjects.

        Those whose nodes are already within `slack`, a Kullback–Leibler divergence, keep them.
        """
        stale = np.arange(len(centre))
        if slack is not None and self._placed and self.varies.all():
            shift = (centre - self._centre)[..., None]
            ratio = np.linalg.solve(self._factor, np.concatenate([factor, shift], axis=2))
            divergence = ((ratio**2).sum(axis=(1, 2)) - centre.shape[1]) / 2
            stale = stale[divergence - np.linalg.slogdet(ratio[..., :-1])[1] > slack]
        self._centre[stale], self._factor[stale] = centre[stale], factor[stale] @ self._turns[stale]
        self._log_volume[stale] = np.linalg.slogdet(factor[stale][:, self.varies])[1]
        for some, nodes in self.chunks(stale, _CHUNK * (64 if cluster() else 1)):
            self.log_lik[some] = evaluate(self.likelihoods, some, nodes)
        self._placed = True
        return len(stale)

    def weights(self, law: Density, some: Indices, nodes: Array) -> tuple[Array, Array]:
        """The log evidence of some subjects, and the posterior weights of their nodes."""
        terms = self.log_lik[some] + self.rule.log_weights[self._versions[some]]
        log_z, weights = normalised(terms + law.log_density(some, nodes))
        return log_z + self._log_volume[some], weights

    def moments(self, law: Density) -> Moments:
        parts = []
        for some, nodes in self.chunks():
            log_z, weights = self.weights(law, some, nodes)
            parts.append((log_z, *centred(weights, nodes), 1 / (weights**2).sum(axis=1)))
        return Moments(*map(np.concatenate, zip(*parts, strict=True)))
