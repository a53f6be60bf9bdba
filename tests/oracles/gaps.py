"""Three independent ways to integrate missing values out of a chain."""

import itertools
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse, stats

from tests.oracles.chains import Chain


class Truth(NamedTuple):
    log_lik: float
    mean: np.ndarray  # by missing row
    sd: np.ndarray
    gamma: np.ndarray  # (N, K)


def kalman(rho, y):
    """The Kalman smoother of a standard normal AR(1) that is seen without noise, or not at all."""
    log_lik, mean, var, predicted, filtered = 0.0, 0.0, 1.0, [], []
    for value in y:
        predicted.append((mean, var))
        if not np.isnan(value):
            log_lik -= ((value - mean) ** 2 / var + np.log(2 * np.pi * var)) / 2
            mean, var = value, 0.0
        filtered.append((mean, var))
        mean, var = rho * mean, rho**2 * var + 1 - rho**2
    smoothed = np.array(filtered)
    for n in reversed(range(len(y) - 1)):
        gain = rho * filtered[n][1] / predicted[n + 1][1]
        smoothed[n] += [gain, gain**2] * (smoothed[n + 1] - predicted[n + 1])
    mean, var = smoothed[np.isnan(y)].T
    return Truth(log_lik, mean, np.sqrt(var), np.ones((len(y), 1)))


class Mixture:
    """Normal state margins and Gaussian copulas: along each path, the series is jointly normal."""

    def __init__(self, raw, y):
        chain, gone, seen = Chain(raw), np.isnan(y), ~np.isnan(y)
        params = [chain.margin(i, i)[1] for i in range(chain.k)]
        locs, scales = np.array([[p["loc"], p["scale"]] for p in params]).T
        self.paths = np.array(list(itertools.product(range(chain.k), repeat=len(y))))
        evidence, logs, self.means, self.covs = chain.log_evidence(y), [], [], []
        for path in self.paths:
            steps, cov = list(itertools.pairwise(path)), np.eye(len(y))
            for n, step in enumerate(steps, 1):
                rho = np.sin(np.pi / 2 * chain.copulas[step]["tau"])
                cov[n, :n] = cov[:n, n] = rho * cov[n - 1, :n]
            cov *= np.outer(scales[path], scales[path])
            known, errors = cov[seen][:, seen], (y - locs[path])[seen]
            gain = np.linalg.solve(known, cov[seen][:, gone]).T
            self.means.append(locs[path][gone] + gain @ errors)
            self.covs.append(cov[gone][:, gone] - gain @ cov[seen][:, gone])
            with np.errstate(divide="ignore"):
                prior = np.log([chain.joint[:, path[0]].sum(), *map(chain.transition.item, steps)])
            misfit = errors @ np.linalg.solve(known, errors)
            misfit += np.linalg.slogdet(2 * np.pi * known)[1]
            logs.append(prior.sum() + evidence[np.arange(len(y)), path].sum() - misfit / 2)
        log_lik = np.logaddexp.reduce(logs)
        self.probs, self.means = np.exp(logs - log_lik), np.array(self.means)
        mean = self.probs @ self.means
        spread = self.means - mean
        self.cov = np.tensordot(self.probs, self.covs, 1) + (self.probs * spread.T) @ spread
        states = np.eye(chain.k)[self.paths]
        self.xi = np.einsum("p,pni,pnj->nij", self.probs, states[:, :-1], states[:, 1:])
        gamma = np.tensordot(self.probs, states, 1)
        self.truth = Truth(log_lik, mean, np.sqrt(np.diag(self.cov)), gamma)

    def law(self, function, values):
        """The "cdf" or "pdf" of each missing row, at (rows, any) values."""
        sds = np.sqrt(np.diagonal(self.covs, axis1=1, axis2=2))
        parts = getattr(stats.norm, function)(values, self.means[..., None], sds[..., None])
        return np.tensordot(self.probs, parts, 1)


def even(low, high, size):
    """The midpoint rule's values and weights."""
    width = (high - low) / size
    return low + width * (np.arange(size) + 0.5), np.full(size, width)


def mapped(function, low, high, size):
    """The same after a change of variable, by an increasing analytic function."""
    t, weights = even(low, high, size)
    return function(t), weights * function(t + 1e-20j).imag / 1e-20


def _step(chain, before, after):
    """(K, K) blocks of q(j, after | i, before)."""
    moves, blocks = chain.log_moves(before), []
    for i, j in np.ndindex(chain.k, chain.k):
        with np.errstate(all="ignore"):
            log_c = chain.link(i, j, before[:, None], after[None])[0]
            logs = moves[:, i, j, None] + chain.log_density(j, i, after)
            blocks.append(np.where(logs > -np.inf, np.exp(logs + log_c), 0))
    return np.block([blocks[i : i + chain.k] for i in range(0, len(blocks), chain.k)])


def dense(raw, y, rule):
    """Forward-backward on states and one fixed rule's values. Nothing is renormalised."""
    chain, gone, (values, weights) = Chain(raw), np.isnan(y), rule
    k, evidence = chain.k, np.exp(chain.log_evidence(y))
    points = [values if g else y[n : n + 1] for n, g in enumerate(gone)]
    factors = [np.kron(e, weights if g else 1) for e, g in zip(evidence, gone, strict=True)]
    within: Any = _step(chain, values, values) if (gone[1:] & gone[:-1]).any() else np.zeros((1, 1))
    within[within < 1e-60] = 0
    if np.count_nonzero(within) < within.size / 4:
        within = sparse.csr_array(within)
    steps = [
        within if gone[n] and gone[n + 1] else _step(chain, points[n], points[n + 1])
        for n in range(len(y) - 1)
    ]
    joint = chain.joint if chain.paired else chain.joint.T
    message = (joint * np.exp(chain.log_margins(points[0]))).sum(axis=2).T.ravel()
    log_lik, filtered = 0.0, []
    for n, factor in enumerate(factors):
        message = (steps[n - 1].T @ message if n else message) * factor
        log_lik += np.log(message.sum())
        filtered.append(message := message / message.sum())
    later, gamma, moments = np.ones(len(message)), [], []
    for n in reversed(range(len(y))):
        law = (filtered[n] * later).reshape(k, -1) / (filtered[n] @ later)
        gamma.append(law.sum(axis=1))
        if gone[n]:
            mean = law.sum(axis=0) @ values
            moments.append((mean, np.sqrt(law.sum(axis=0) @ (values - mean) ** 2)))
        if n:
            later = steps[n - 1] @ (later * factors[n])
            later /= later.max()
    return Truth(log_lik, *np.transpose(moments[::-1]), np.array(gamma[::-1]))


def errors(found, truth):
    """Of the log-likelihood in nats, and the worst of the means and of the sds, in sds."""
    mean, sd = (
        np.abs(a - b) / truth.sd for a, b in [(found.mean, truth.mean), (found.sd, truth.sd)]
    )
    return abs(found.log_lik - truth.log_lik), mean.max(), sd.max()
