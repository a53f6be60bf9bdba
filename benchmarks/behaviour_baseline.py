"""A stand-in for pyEM, which is not on PyPI: its method, over plain trial-by-trial Python.

Every iteration restarts every subject's BFGS from near zero, and takes BFGS's inverse Hessian as
the posterior covariance. It stops when the summed negative log posterior moves by under 0.001.
"""

import math
import time
from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from latentia.hier import GaussianPrior, calc_fval, default_prior, norm2alpha, norm2beta, softmax


def learning_fit(params, choices, rewards, prior=None, output="npl"):
    beta, alpha, nll = norm2beta(params[0]), norm2alpha(params[1]), 0.0
    for block, payoffs in zip(choices, rewards, strict=True):
        values = np.full(2, 0.5)
        for choice, reward in zip(block, payoffs, strict=True):
            nll -= np.log(softmax(values, beta)[choice] + 1e-12)
            values[choice] += alpha * (reward - values[choice])
    return calc_fval(nll, params, prior, output)


def two_step_fit(params, choices1, states2, choices2, rewards, prior=None, output="npl"):
    (beta1, beta2), (alpha1, alpha2, trace, omega) = norm2beta(params[:2]), norm2alpha(params[2:6])
    first, second, sticky, tally, nll = np.zeros(2), np.zeros((2, 2)), np.zeros(2), 0, 0.0
    for a, s, c, reward in zip(choices1, states2, choices2, rewards, strict=True):
        common, best = 0.5 + 0.2 * np.sign(tally), second.max(axis=1)
        net = omega * (common * best + (1 - common) * best[::-1]) + (1 - omega) * first + sticky
        nll -= np.log(softmax(net, beta1)[a] + 1e-12) + np.log(softmax(second[s], beta2)[c] + 1e-12)
        error = reward - second[s, c]
        first[a] += alpha1 * (second[s, c] - first[a] + trace * error)
        second[s, c] += alpha2 * error
        sticky[a], sticky[1 - a], tally = params[6], 0, tally + (1 if s == a else -1)
    return calc_fval(nll, params, prior, output)


def _passage(t, v, a, z):
    scaled = t / a**2
    if scaled < 0.5:
        terms = ((z + 2 * k) * math.exp(-((z + 2 * k) ** 2) / (2 * scaled)) for k in range(-3, 4))
        series = sum(terms) / math.sqrt(2 * math.pi * scaled**3)
    else:
        decay = math.pi**2 * scaled / 2
        terms = (k * math.sin(k * math.pi * z) * math.exp(-k * k * decay) for k in range(1, 5))
        series = math.pi * sum(terms)
    return math.log(max(series, 1e-300)) - v * a * z - v * v * t / 2 - 2 * math.log(a)


def diffusion_fit(params, rt, choice, high, low, prior=None, output="npl"):
    """With pyEM's ranges, since its method cannot start from a time beyond the fastest response."""
    a, t0, z = (norm2alpha(params[1:] - [0, 2.2, 0]) * [4, 0.5, 1]).tolist()
    if t0 >= rt.min() or a < 1e-6:
        return 1e7
    nll, drifts = 0.0, params[0] * (high - low)
    for t, upper, v in zip(rt.tolist(), choice.tolist(), drifts.tolist(), strict=True):
        nll -= _passage(t - t0, -v, a, 1 - z) if upper else _passage(t - t0, v, a, z)
    return calc_fval(nll, params, prior, output)


class Run(NamedTuple):
    prior: GaussianPrior
    seconds: list[float]  # of each iteration
    converged: bool


def fit(all_data, function, n_params, most=200) -> Run:
    rng, prior = np.random.default_rng(0), default_prior(n_params, 0)
    seconds, last = [], np.inf
    while len(seconds) < most:
        start, found = time.perf_counter(), []
        for arguments in all_data:
            tries = []
            while len(tries) < 3 and not (tries and tries[-1].success):
                x = 0.1 * rng.standard_normal(n_params)
                tries.append(optimize.minimize(function, x, (*arguments, prior), method="BFGS"))
            found.append(min(tries, key=lambda result: result.fun))
        modes, total = np.array([one.x for one in found]), sum(one.fun for one in found)
        spread = np.mean([one.hess_inv.diagonal() for one in found], axis=0)
        prior = GaussianPrior(modes.mean(axis=0), modes.var(axis=0) + spread)
        seconds.append(time.perf_counter() - start)
        if abs(total - last) < 1e-3:
            return Run(prior, seconds, True)
        last = total
    return Run(prior, seconds, False)


def log_ml_by_prior_draws(all_data, function, prior, count, rng):
    """The integral behind pyEM's integrated BIC."""
    total = 0.0
    for arguments in all_data:
        draws = rng.normal(prior.mu, np.sqrt(prior.sigma), (count, len(prior.mu)))
        values = [-function(x, *arguments, output="nll") for x in draws]
        total += special.logsumexp(values) - np.log(count)
    return total
