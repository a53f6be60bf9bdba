"""The rows and steps that each margin and copula accounts for, as plain samples.

A row enters a sample as often as its posterior weight says, by systematic sampling. So the samples
need no weights, and no seed.
"""

from dataclasses import dataclass

import numpy as np

from latentia._numerics import Array, Indices
from latentia.copulas import CopulaVirt
from latentia.margins import Margin, MultivariateNormal, Regressed, VonMises, margin_family
from latentia.pmc.estimation.posterior import Posterior
from latentia.pmc.model import PMCModel
from latentia.pmc.observations import Observations
from latentia.pmc.outliers.predictive import as_point

Pair = tuple[int, int]
_INSIDE = 1e-12, 1 - 1e-12


def channel_laws(margin: Margin) -> tuple[Margin, ...]:
    """The law of each channel on its own."""
    if not isinstance(margin, MultivariateNormal):
        return margin.channels
    moments = zip(margin.centre.tolist(), margin.spread.tolist(), strict=True)
    return tuple(margin_family("norm").from_params({"loc": m, "scale": s}) for m, s in moments)


def places(margin: Margin, data: Observations) -> Array:
    """(d, N) places of the cells in their laws; in an interval, a fixed random one. NaN in gaps."""
    cells = data.y.reshape(len(data), -1).T
    with np.errstate(all="ignore"):
        laws = zip(channel_laws(margin), np.nan_to_num(cells), strict=True)
        u = [as_point(law.at(data.x).uniform(y)).p for law, y in laws]
    return np.where(np.isnan(cells), np.nan, u)


def systematic(weights: Array) -> Indices:
    """About Σ weights of the rows, each taken with the chance that its weight gives."""
    return np.flatnonzero(np.diff(np.floor(np.cumsum(weights) + 0.5), prepend=0))


@dataclass(frozen=True, eq=False)
class MarginSample:
    """One channel of one margin. `places` are uniform if `law` is right.

    `values` are in the data's units; where covariates act, as they would be at the average ones.
    """

    key: tuple[int, ...]  # a state, or a pair
    channel: int
    law: Margin
    values: Array
    places: Array

    @property
    def ordered(self) -> Array:
        """The values in the order of their places, for which angles turn about the law's centre."""
        return self.law.ppf(self.places) if isinstance(self.law.core, VonMises) else self.values


def margin_samples(model: PMCModel, posterior: Posterior) -> list[MarginSample]:
    data, samples = posterior.data, []
    for key, margin in zip(model.margin_keys, model.margins, strict=True):
        weights, units = posterior.margin_weights(**key), places(margin, data).clip(*_INSIDE)
        for channel, law in enumerate(channel_laws(margin)):
            y = data.y.reshape(len(data), -1)[:, channel]
            rows = systematic(weights * ~np.isnan(y))
            u = units[channel, rows]
            values = law.ppf(u) if law.layer(Regressed) and len(u) else y[rows]
            samples.append(MarginSample(tuple(key.values()), channel, law, values, u))
    return samples


def pair_points(model: PMCModel, posterior: Posterior) -> dict[Pair, tuple[Array, Array]]:
    """By pair, the (M, 2) pseudo-observations of the whole steps of one channel, and weights."""
    data, points = posterior.data, {}
    units, whole = [places(law, data)[0].clip(*_INSIDE) for law in model.margins], data.intact[1:]
    for i, j in np.ndindex(model.K, model.K):
        u, v = units[model.margin_index(i, j)][:-1], units[model.margin_index(j, i)][1:]
        points[i, j] = np.column_stack([u[whole], v[whole]]), posterior.pair(i, j)[whole]
    return points


def pair_samples(model: PMCModel, posterior: Posterior) -> dict[Pair, Array]:
    """By pair, (M, 2) pseudo-observations that follow its copula if that is right."""
    points = pair_points(model, posterior)
    return {pair: uv[systematic(weights)] for pair, (uv, weights) in points.items()}


def tail_shares(uv: Array, depths: Array, upper: bool) -> Array:
    """How often both coordinates are within each depth of an end, over how often one should be."""
    sorted_depths = np.sort((1 - uv if upper else uv).max(axis=1))
    return np.searchsorted(sorted_depths, depths, side="right") / (len(uv) * depths)


def tail_chances(copula: CopulaVirt, depths: Array, upper: bool) -> Array:
    """What a copula expects of `tail_shares`. The limit at 0 is its tail coefficient."""
    edge = 1 - depths if upper else depths
    return (copula.cdf_array(np.column_stack([edge, edge])) + upper * (2 * depths - 1)) / depths


def coverage(pit: Array, levels: Array) -> Array:
    """The share of the rows inside their central forecast interval of each level."""
    return np.searchsorted(np.sort(np.abs(2 * pit - 1)), levels, side="right") / len(pit)


def autocorrelations(x: Array, lags: int) -> Array:
    """At lags 1 and up. Missing values count as the mean."""
    x = np.nan_to_num(x - np.nanmean(x))
    return np.array([x[lag:] @ x[:-lag] for lag in range(1, lags + 1)]) / (x @ x + 1e-300)
