"""Posteriors of a chain given as logs: `first` is (K,) and `steps` is (N − 1, K, K)."""

import itertools
from typing import NamedTuple

import numpy as np

log_sum = np.logaddexp.reduce


class Truth(NamedTuple):
    log_lik: float
    filtered: np.ndarray  # (N, K)
    smoothed: np.ndarray  # (N, K)
    pairs: np.ndarray  # (N − 1, K, K)
    path: np.ndarray  # the most probable


def all_paths(first, steps):
    """Every path in lexicographic order, its posterior probability, and the log-likelihood."""
    paths = np.array(list(itertools.product(range(len(first)), repeat=len(steps) + 1)))
    scores = first[paths[:, 0]]
    for n, step in enumerate(steps):
        scores = scores + step[paths[:, n], paths[:, n + 1]]
    weights = np.exp(scores - scores.max())
    return paths, weights / weights.sum(), scores.max() + np.log(weights.sum())


def by_enumeration(first, steps):
    k, filtered = len(first), []
    for n in range(len(steps) + 1):
        paths, probs, log_lik = all_paths(first, steps[:n])
        filtered.append(np.bincount(paths[:, -1], probs, k))
    smoothed = [np.bincount(states, probs, k) for states in paths.T]
    pairs = [np.bincount(a * k + b, probs, k * k) for a, b in itertools.pairwise(paths.T)]
    pairs = np.reshape(pairs, (-1, k, k))
    return Truth(log_lik, np.array(filtered), np.array(smoothed), pairs, paths[probs.argmax()])


def log_filter(first, steps):
    """The logs of the filtered probabilities, and the log-likelihood."""
    norms = [log_sum(first)]
    messages = [first - norms[0]]
    for step in steps:
        joint = log_sum(messages[-1][:, None] + step, axis=0)
        norms.append(log_sum(joint))
        messages.append(joint - norms[-1])
    return np.array(messages), np.sum(norms)


def _normalised(logs, axis):
    weights = np.exp(logs - logs.max(axis=axis, keepdims=True))
    return weights / weights.sum(axis=axis, keepdims=True)


def _best_path(first, steps):
    scores, sources = first, []
    for step in steps:
        sources.append((scores[:, None] + step).argmax(axis=0))
        scores = (scores[:, None] + step).max(axis=0)
    path = [scores.argmax()]
    for source in reversed(sources):
        path.append(source[path[-1]])
    return np.array(path[::-1])


def by_recursion(first, steps):
    """Forward-backward and Viterbi in log space, for series too long to enumerate."""
    alpha, log_lik = log_filter(first, steps)
    beta = np.zeros(alpha.shape)
    for n in reversed(range(len(steps))):
        beta[n] = log_sum(steps[n] + beta[n + 1], axis=1)
        beta[n] -= beta[n].max()
    pairs = _normalised(alpha[:-1, :, None] + steps + beta[1:, None, :], (1, 2))
    return Truth(
        log_lik, np.exp(alpha), _normalised(alpha + beta, 1), pairs, _best_path(first, steps)
    )
