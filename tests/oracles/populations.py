"""Populations of two-state normal chains, simulated and scored without the library."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit
from scipy.stats import norm


class Study(NamedTuple):
    y: np.ndarray  # (individuals, rows)
    states: np.ndarray
    means: np.ndarray  # (individuals, 2)
    stays: np.ndarray


def simulated(individuals, rows, seed, mean_sd=0.3, logit_sd=0.5, shifts=0.0):
    """Means around 0 and 2, unit variances, and stay logits around 2.2."""
    rng, each = np.random.default_rng(seed), np.arange(individuals)
    means = [0, 2] + mean_sd * rng.standard_normal((individuals, 2)) + shifts
    stays = expit(2.2 + logit_sd * rng.standard_normal((individuals, 2)))
    states = np.empty((individuals, rows), int)
    states[:, 0] = rng.random(individuals) < (1 - stays[:, 0]) / (2 - stays.sum(axis=1))
    for t in range(1, rows):
        before = states[:, t - 1]
        states[:, t] = before ^ (rng.random(individuals) > stays[each, before])
    return Study(
        means[each[:, None], states] + rng.standard_normal(states.shape), states, means, stays
    )


def log_liks(y, transition, means, sds):
    """One series under each of the (…, 2) `means`, by the plain forward recursion."""
    message = np.array([transition[1, 0], transition[0, 1]]) / (2 - transition.trace())
    total = 0.0
    for value in y:
        message = message * (1.0 if np.isnan(value) else norm.pdf(value, means, sds))
        scale = message.sum(axis=-1, keepdims=True)
        total, message = total + np.log(scale[..., 0]), message / scale @ transition
    return total
