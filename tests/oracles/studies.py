"""Chains with covariates, atoms, phases or joined channels: the probability of each path."""

import itertools
import math

import numpy as np
from scipy import special, stats

from tests.oracles.chains import stationary


def design_row(raw, covariates, n):
    """Row n's columns by name, in the covariates' own units."""
    row = {}
    for each in raw.get("design", {}).get("covariates", []):
        value = covariates[each["name"]][n]
        row[each["name"]] = None if "levels" in each else value - each.get("centre", 0)
        row |= {f"{each['name']}={level}": value == level for level in each.get("levels", [])}
    for season in raw.get("design", {}).get("seasons", []):
        for h in range(1, season.get("harmonics", 1) + 1):
            angle, tag = 2 * math.pi * h * n / season["period"], f"{h}@{season['period']:g}"
            row |= {f"cos{tag}": math.cos(angle), f"sin{tag}": math.sin(angle)}
    return row


def _sum(effects, row):
    return sum(np.multiply(value, row[name]) for name, value in effects.items())


def _plain(block, row, y):
    """P(Y < y), P(Y ≤ y) and the density, before any atoms."""
    name, params = block["dist"], dict(block["params"])
    shift, stretch = (_sum(block.get(f"{k}_effects", {}), row) for k in ("location", "scale"))
    if name == "categorical":
        law = stats.rv_discrete(values=(params["values"], params["probs"]))
        return law.cdf(y) - law.pmf(y), law.cdf(y), 0
    if name in ("poisson", "nbinom", "binom", "bernoulli"):
        if name == "poisson":
            params["mu"] *= math.exp(shift)
        else:
            params["p"] = special.expit(
                special.logit(params["p"]) + (-shift if name == "nbinom" else shift)
            )
        law = getattr(stats, name)(**params)
        return law.cdf(y - 1), law.cdf(y), 0
    law, stretch = getattr(stats, name)(**params), math.exp(stretch)
    middle, sizes = law.median(), "loc" not in params

    def reduced(y):
        if sizes:
            return middle * (max(y, 0) / middle / math.exp(shift)) ** (1 / stretch)
        return middle + (y - shift - middle) / stretch

    if step := block.get("resolution"):
        return law.cdf(reduced(y - step / 2)), law.cdf(reduced(y + step / 2)), 0
    slope = (reduced(y) / y if sizes and y else 1) / stretch
    return law.cdf(reduced(y)), law.cdf(reduced(y)), law.pdf(reduced(y)) * slope


def place(block, row, y):
    """The interval of probability that y takes, and its probability or density."""
    low, high, density = _plain(block, row, y)
    atoms = block.get("atoms", [])
    rest = 1 - sum(p for _, p in atoms)
    low = rest * low + sum(p for value, p in atoms if value < y)
    high = rest * high + sum(p for value, p in atoms if value <= y)
    return low, high, high - low if high > low else rest * density


def _copula_cdf(block, u, v):
    if block["name"] == "Prod":
        return u * v
    if block["name"] == "Clayton90":
        return v - _copula_cdf({"name": "Clayton", "tau": -block["tau"]}, 1 - u, v)
    theta = 2 * block["tau"] / (1 - block["tau"])
    assert block["name"] == "Clayton"
    return (u**-theta + v**-theta - 1) ** (-1 / theta) if min(u.real, v.real) > 0 else 0.0


def _mean_density(block, first, second):
    """Differences of the CDF: across an interval, or at a point by a complex or a small step."""

    def along_second(u, step):
        low, high = second[:2] if second[1] > second[0] else second[0] + step * np.array([-1, 1])
        return (_copula_cdf(block, u, high) - _copula_cdf(block, u, low)) / (high - low)

    step = 1e-5 * min(second[0], 1 - second[0])
    if first[1] > first[0]:
        return (along_second(first[1], step) - along_second(first[0], step)) / (first[1] - first[0])
    return along_second(first[0] + 1e-30j, step).imag / 1e-30


def transition(raw, row):
    matrix = np.array(raw["prior"]["A"]) * np.exp(_sum(raw["prior"].get("effects", {}), row))
    return matrix / matrix.sum(axis=1, keepdims=True)


def _semi_markov(raw, path):
    """Each stay beyond its first row is negative binomial; the first is met part of the way in."""
    matrix, runs = (
        np.array(raw["prior"]["A"]),
        [(i, len([*run])) for i, run in itertools.groupby(path)],
    )
    chance = stationary(matrix)[path[0]]
    for n, (i, length) in enumerate(runs):
        r, mean = raw["prior"]["phases"][i], 1 / (1 - matrix[i, i])
        lengths = np.arange(3000)
        law = stats.nbinom(r, r / (r + mean - 1))
        pmf = law.sf(lengths - 1) / mean if n == 0 else law.pmf(lengths)
        last = n == len(runs) - 1
        chance *= (
            pmf[length - 1 :].sum() if last else pmf[length - 1] * matrix[i, runs[n + 1][0]] * mean
        )
    return chance


def path_chance(raw, rows, path):
    if "phases" in raw["prior"]:
        return _semi_markov(raw, path)
    first = raw["prior"].get("initial") or stationary(transition(raw, rows[0]))
    steps = (
        transition(raw, row)[pair]
        for row, pair in zip(rows[1:], itertools.pairwise(path), strict=True)
    )
    return first[path[0]] * math.prod(steps)


def _one_channel(raw, places, path):
    """A gap is skipped, which is right only without copulas."""
    own = [places[n][i] for n, i in enumerate(path)]
    density = math.prod(each[0][2] for each in own if each[0])
    for n, (i, j) in enumerate(itertools.pairwise(path) if "copulas" in raw else ()):
        density *= _mean_density(
            raw["copulas"][i * raw["model"]["K"] + j], own[n][0], own[n + 1][0]
        )
    return density


def _root(matrix, power=0.5):
    values, vectors = np.linalg.eigh(matrix)
    return vectors * values**power @ vectors.T


def scores_cov(raw, path):
    """The covariance of all the normal scores along a path, a row after another."""
    d, k = raw["model"]["d"], raw["model"]["K"]
    links = [np.array(raw["margins"][i]["params"]["correlation"]) for i in path]
    cov = np.zeros((len(path) * d,) * 2)
    for n, link in enumerate(links):
        now, before = slice(n * d, n * d + d), slice(n * d - d, n * d)
        if n and "lag" in (
            block := raw["copulas"][path[n - 1] * k + path[n]] if "copulas" in raw else {}
        ):
            cov[now] = _root(link) @ block["lag"] @ _root(links[n - 1], -0.5) @ cov[before]
            cov[:, now] = cov[now].T
        cov[now, now] = link
    return cov


def _joined(raw, places, path):
    cells = [cell for n, i in enumerate(path) for cell in places[n][i]]
    points = [c for c, cell in enumerate(cells) if cell and cell[0] == cell[1]]
    wide = [c for c, cell in enumerate(cells) if cell and cell[0] < cell[1]]
    cov, z = scores_cov(raw, path), special.ndtri([cells[c][0] for c in points])
    density = stats.multivariate_normal(cov=cov[np.ix_(points, points)]).pdf(z)
    density *= math.prod(cells[c][2] for c in points) / stats.norm.pdf(z).prod()
    if not wide:
        return density
    gain = np.linalg.solve(cov[np.ix_(points, points)], cov[np.ix_(points, wide)]).T
    rest = cov[np.ix_(wide, wide)] - gain @ cov[np.ix_(points, wide)]
    low, high = special.ndtri([cells[c][:2] for c in wide]).T - gain @ z
    if np.allclose(rest, np.diag(rest.diagonal())):
        return density * np.prod(
            np.diff(special.ndtr([low, high] / np.sqrt(rest.diagonal())), axis=0)
        )
    return density * stats.multivariate_normal(cov=rest, seed=0).cdf(high, lower_limit=low)


def weighed_paths(raw, y, covariates=None, labels=None):
    """Every path that agrees with the labels, and its joint density with the data."""
    rows = [design_row(raw, covariates, n) for n in range(len(y))]
    places = [
        [
            [
                None if np.isnan(v) else place(law, row, v)
                for law, v in zip(
                    block.get("channels", [block]), np.atleast_1d(values), strict=True
                )
            ]
            for block in raw["margins"]
        ]
        for row, values in zip(rows, y, strict=True)
    ]
    states = [
        range(raw["model"]["K"]) if each is None else [each] for each in labels or [None] * len(y)
    ]
    paths, density = list(itertools.product(*states)), _joined if y.ndim > 1 else _one_channel
    return np.array(paths), np.array(
        [path_chance(raw, rows, p) * density(raw, places, p) for p in paths]
    )


def posterior(raw, y, covariates=None, labels=None):
    """The log-likelihood, and the (N, K) probabilities of the states."""
    paths, weights = weighed_paths(raw, y, covariates, labels)
    probs = [np.bincount(states, weights, raw["model"]["K"]) for states in paths.T]
    return math.log(weights.sum()), np.array(probs) / weights.sum()
