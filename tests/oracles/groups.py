"""Groups of subjects whose marginal likelihood is known: in closed form, or on a fine grid."""

import numpy as np
from scipy import optimize, special


def linear_study(seed, k, n=50, trials=20):
    """X (n, trials, k) and y, with weights of mean 0.5 and sd 0.5, and unit noise."""
    rng = np.random.default_rng(seed)
    weights = 0.5 + 0.5 * rng.standard_normal((n, k))
    x = rng.standard_normal((n, trials, k))
    return x, np.einsum("stk,sk->st", x, weights) + rng.standard_normal((n, trials))


def linear_fit(params, x, y, prior=None, output="npl"):
    residuals = y - x @ params
    nll = 0.5 * (residuals @ residuals + len(y) * np.log(2 * np.pi))
    if output == "all":
        return {"nll": nll, "residuals": residuals}
    return nll - prior.logpdf(params) if prior is not None and output == "npl" else nll


def linear_evidence(x, y, means, covariance):
    """Each subject's y is normal once the weights are integrated out."""
    total = x @ covariance @ x.mT + np.eye(y.shape[1])
    residuals = y - (x @ np.broadcast_to(means, x.shape[::2])[..., None])[..., 0]
    squares = np.vecdot(residuals, np.linalg.solve(total, residuals[..., None])[..., 0])
    return -(squares + np.linalg.slogdet(2 * np.pi * total)[1]) / 2


def maximum(function, start):
    found = optimize.minimize(lambda v: -function(v), start, method="BFGS", jac="3-point", tol=1e-7)
    return found.x, -found.fun


def linear_optimum(x, y):
    """The best means and variances, and the log marginal likelihood there."""
    k = x.shape[2]
    v, value = maximum(
        lambda v: linear_evidence(x, y, v[:k], np.diag(v[k:] ** 2)).sum(), np.full(2 * k, 0.5)
    )
    return v[:k], v[k:] ** 2, value


def learning_study(seed, n=100):
    """Choices (n, 3, 24), 0 for A, and rewards, of learners around β = 5.4 and α = 0.5."""
    rng = np.random.default_rng(seed)
    x = [-1, 0] + [0.5, 1] * rng.standard_normal((n, 2))
    beta, alpha = 20 * special.expit(x[:, :1]), special.expit(x[:, 1:])
    uniforms, (a, b) = rng.random((n, 3, 24, 2)), np.full((2, n, 3), 0.5)
    choices, rewards = np.empty((n, 3, 24), int), np.empty((n, 3, 24))
    for t in range(24):
        took_a = uniforms[:, :, t, 0] < special.expit(beta * (a - b))
        reward = uniforms[:, :, t, 1] < np.where(took_a, 0.8, 0.2)
        a, b = a + took_a * alpha * (reward - a), b + ~took_a * alpha * (reward - b)
        choices[..., t], rewards[..., t] = ~took_a, reward
    return choices, rewards


class LearningGrid:
    """The learners' likelihoods on a square grid of unconstrained (β, α)."""

    def __init__(self, choices, rewards, side=81):
        self.axes = np.linspace(-5, 3, side), np.linspace(-8, 8, side)
        beta, alpha = 20 * special.expit(self.axes[0]), special.expit(self.axes[1])
        log_lik = np.zeros((len(choices), side, side))
        for block in range(choices.shape[1]):
            values, rows = np.full((len(choices), 2, side), 0.5), np.arange(len(choices))
            for c, r in zip(choices[:, block].T, rewards[:, block].T, strict=True):
                lead = values[rows, c] - values[rows, 1 - c]
                log_lik -= np.log1p(np.exp(-beta[:, None] * lead[:, None]))
                values[rows, c] += alpha * (r[:, None] - values[rows, c])
        self.lik = np.exp(log_lik)

    def evidence(self, densities):
        """Each subject's log evidence, under a density on each axis."""
        first, second = (f(x) * (x[1] - x[0]) for f, x in zip(densities, self.axes, strict=True))
        return np.log(self.lik @ second @ first)

    def log_ml(self, means, variances):
        normals = [
            lambda x, m=m, v=v: np.exp(-((x - m) ** 2) / (2 * v)) / np.sqrt(2 * np.pi * v)
            for m, v in zip(means, variances, strict=True)
        ]
        return self.evidence(normals).sum()

    def best(self):
        return maximum(lambda v: self.log_ml(v[:2], np.exp(v[2:])), [-1, 0, -1.4, 0])[1]
