"""What the tables of a model file mean, in `scipy.stats` and textbook formulas."""

import numpy as np
from scipy import stats

from tests.oracles.copulas import log_density_and_h
from tests.oracles.paths import log_filter, log_sum


def _log(x):
    with np.errstate(divide="ignore"):
        return np.log(x)


def stationary(transition):
    k = len(transition)
    equations = np.vstack([np.transpose(transition) - np.eye(k), np.ones(k)])
    law = np.linalg.lstsq(equations, np.eye(k + 1)[k])[0]
    return np.where(law > 1e-14, law, 0)


class Chain:
    def __init__(self, raw):
        self.k, prior = raw["model"]["K"], raw["prior"]
        if "A" in prior:
            self.transition = np.array(prior["A"])
            self.joint = stationary(self.transition)[:, None] * self.transition
        else:
            self.joint = np.array(prior["p"])
            self.transition = self.joint / np.maximum(self.joint.sum(axis=1)[:, None], 1e-300)
        self.margins = {(block["i"], block.get("j")): block for block in raw["margins"]}
        self.copulas = {(block["i"], block["j"]): block for block in raw.get("copulas", [])}
        self.paired = (0, 0) in self.margins
        self.missingness = raw.get("missingness", {})

    def margin(self, i, j):
        block = self.margins[i, j if self.paired else None]
        return getattr(stats, block["dist"]), block["params"]

    def log_density(self, i, j, y):
        """ln f_ij of the measured cells of each row."""
        law, params = self.margin(i, j)
        if y.ndim == 1:
            return np.where(np.isnan(y), 0, law.logpdf(y, **params))
        mean, cov, values = np.array(params["mean"]), np.array(params["cov"]), np.zeros(len(y))
        for seen in np.unique(~np.isnan(y), axis=0):
            if seen.any():
                rows = (np.isnan(y) != seen).all(axis=1)
                part = law(mean[seen], cov[seen][:, seen], allow_singular=True)
                values[rows] = part.logpdf(y[rows][:, seen])
        return values

    def log_margins(self, y):
        """(N, K, K) values of ln f_ij(y_n)."""
        states = range(self.k)
        return np.moveaxis([[self.log_density(i, j, y) for j in states] for i in states], 2, 0)

    def tails(self, i, j, y):
        law, params = self.margin(i, j)
        return np.maximum([law.cdf(y, **params), law.sf(y, **params)], 1e-100)

    def link(self, i, j, before, after):
        """ln c_ij and the conditional CDF of the later value."""
        block = self.copulas.get((i, j), {"name": "Prod", "tau": 0})
        return log_density_and_h(block, self.tails(i, j, before), self.tails(j, i, after))

    def log_moves(self, y):
        """(N, K, K) values of ln P(x_{n+1} = j | x_n = i, y_n)."""
        if not self.paired:
            return np.tile(_log(self.transition), (len(y), 1, 1))
        joint = _log(self.joint) + self.log_margins(y)
        total = log_sum(joint, axis=2, keepdims=True)
        return joint - np.where(np.isfinite(total), total, 0)

    def log_evidence(self, y):
        """(N, K) log-probabilities of each row's being missing or not."""
        table, gone = self.missingness, np.isnan(y).reshape(len(y), -1).all(axis=1)
        if "rates" in table:
            rates = np.array(table["rates"])
        elif "onset" in table:
            onset, stay = np.array(table["onset"]), np.array(table["persistence"])
            rates = np.array([onset / (onset + 1 - stay), *(stay if g else onset for g in gone)])
            rates = rates[:-1]
        else:
            return np.zeros((len(y), self.k))
        return _log(np.where(gone[:, None], rates, 1 - rates))

    def logs(self, y):
        """ln p(x_1, y_1), and ln q(j, y_{n+1} | i, y_n) for each step."""
        log_f, evidence = self.log_margins(y), self.log_evidence(y)
        if self.paired:
            first = log_sum(_log(self.joint) + log_f[0], axis=1)
        else:
            first = _log(self.joint.sum(axis=0)) + log_f[0, :, 0]
        steps = self.log_moves(y)[:-1] + log_f[1:].transpose(0, 2, 1) + evidence[1:, None]
        for i, j in self.copulas:
            steps[:, i, j] += self.link(i, j, y[:-1], y[1:])[0]
        return first + evidence[0], steps


def log_likelihood(raw, y):
    sequences = y if isinstance(y, list) else [y]
    return sum(log_filter(*Chain(raw).logs(sequence))[1] for sequence in sequences)
