"""A joined model's scores on some data: their weights, their laws given all rows, and draws."""

from typing import Any

import numpy as np

from latentia._numerics import Array, Indices, Mask
from latentia._numerics.special import LOG_ROOT_2PI
from latentia.exceptions import InputError
from latentia.margins.joined import matrix_power
from latentia.pmc.channels import kernels
from latentia.pmc.channels.lag import dynamics
from latentia.pmc.model import PMCModel
from latentia.pmc.observations import Observations

_MOST = 2**29  # numbers in the covariances of uncertain rows


def routes_of(model: PMCModel) -> kernels.Routes:
    k, laws = model.K, [law.correlation for law in model.margins]  # type: ignore[attr-defined]
    of_pair = np.tile(np.arange(k), (k, 1))
    ends, steps = [(-1, j) for j in range(k)], [(0 * law, law) for law in laws]
    lag: Any
    for pair, lag in enumerate(model.copulas):
        if lag.n_params:
            i, j = divmod(pair, k)
            of_pair[i, j] = len(ends)
            ends.append((i, j))
            steps.append(dynamics(laws[i], laws[j], lag.matrix))
    carry, noise = map(np.array, zip(*steps, strict=True))
    log_peak = -np.linalg.slogdet(noise)[1] / 2 - noise.shape[1] * LOG_ROOT_2PI
    sources, targets = np.array(ends).T.copy()
    return kernels.Routes(
        of_pair, sources, targets, carry, noise, matrix_power(noise, -1), log_peak
    )


def drawn_scores(model: PMCModel, states: Indices, starts: Mask, rng: np.random.Generator) -> Array:
    routes = routes_of(model)
    scores = rng.standard_normal((len(states), routes.noise.shape[1]))
    kernels.follow(routes, states, starts, matrix_power(routes.noise, 0.5), scores)
    return scores


def values_along(model: PMCModel, states: Indices, scores: Array, x: Any, rng: Any) -> Array:
    y = np.empty((len(states), model.d))
    for state, law in enumerate(model.margins):
        if len(rows := np.flatnonzero(states == state)):
            y[rows] = law.at(x if x is None else x[rows]).values(scores[rows], rng)  # type: ignore[attr-defined]
    return y


def blank_rows(low: Array, high: Array, starts: Mask) -> kernels.Rows:
    (k, n, d), uncertain = low.shape, ~(low == high).all(axis=(0, 2))
    if (count := int(uncertain.sum())) * k * d * d > _MOST:
        raise InputError(
            f"{count:,} rows with missing or rounded cells are too many for {k} states of {d} "
            "joined channels; use fewer rows, or normal margins"
        )
    slots = np.where(uncertain, np.cumsum(uncertain) - 1, -1)
    laws = np.zeros((count, k, d)), np.zeros((count, k, d, d))
    return kernels.Rows(low, high, starts, slots, *laws, np.empty((n, k)))


class ScoreFilter:
    """`log_weights` comes with the (K, K, N) logs of the transitions, and is completed in place."""

    def __init__(self, model: PMCModel, data: Observations, log_weights: Array) -> None:
        self.model, self.data, self.log_weights = model, data, log_weights
        self.laws: list[Any] = [law.at(data.x) for law in model.margins]
        self.cells = [law.cells(data.y) for law in self.laws]
        low, high, rest, _ = zip(*self.cells, strict=True)
        log_weights += rest
        self.routes, self.rows = (
            routes_of(model),
            blank_rows(np.array(low), np.array(high), data.starts),
        )
        if opening := data.opening:
            self.rows.log_probs[0] = log_weights[..., 0] = opening.log_probs
            if opening.means is not None:
                self.rows.means[0], self.rows.covs[0] = opening.means, opening.covs
        kernels.forward(self.routes, self.rows, log_weights, int(bool(opening)))

    @property
    def collapses(self) -> bool:
        """Whether some measured row follows, through a lag, one whose scores are uncertain."""
        rows = self.rows
        carried = (rows.slots[:-1] >= 0) & ~rows.starts[1:] & ~self.data.missing[1:]
        return len(self.routes.sources) > self.model.K and bool(carried.any())

    @property
    def exact(self) -> bool:
        """Whether no mixture or truncated law had to be replaced by a Gaussian."""
        return not (self.collapses or (self.rows.low < self.rows.high).sum(axis=2).max() > 1)

    def pairs(self) -> Array:
        """(K, K, N) posteriors of the steps, as the log-likelihood's slopes in their weights.

        Going back over the weights alone would miss what later rows say about a collapsed mixture.
        """
        pairs = np.maximum(self.pulls(1).pairs, 0)
        return pairs / pairs.sum(axis=(0, 1))

    def pulls(self, bins: int, smoothed: Array | None = None) -> kernels.Pulls:
        return _pulled(self.routes, self.rows, self.log_weights, bins, smoothed)

    def laws_of(self, rows: Indices) -> tuple[Array, Array]:
        """(K, rows, d) means and sds of the normal scores of incomplete rows, given all rows."""
        self.pulls(1, smoothed := np.empty((2, *self.rows.means.shape)))
        laws = np.zeros((2, self.model.K, len(rows), self.model.d))
        laws[1] = 1
        if smoothed.size:
            laws[..., self.laws[0].linked] = smoothed[:, self.rows.slots[rows]].swapaxes(1, 2)
        return laws[0], np.sqrt(laws[1])

    def draw(self, path: Indices, rng: np.random.Generator) -> Array:
        """The incomplete rows, completed along a path.

        A free draw, moved by the smoothed mean of what it misses, is a conditional draw.
        """
        data, wanted = self.data, self.data.incomplete
        scores = drawn_scores(self.model, path, data.starts, rng)
        rows = blank_rows(self.rows.low - scores, self.rows.high - scores, data.starts)
        log_weights = np.full(self.log_weights.shape, -np.inf)
        log_weights[:, path, np.arange(len(path))] = 0
        kernels.forward(self.routes, rows, log_weights, 0)
        _pulled(self.routes, rows, log_weights, 1, smoothed := np.empty((2, *rows.means.shape)))
        scores, x = scores[wanted], data.x if data.x is None else data.x[wanted]
        if smoothed.size:
            scores += smoothed[0, rows.slots[wanted], path[wanted]]
        drawn = values_along(self.model, path[wanted], scores, x, rng)
        return np.where(np.isnan(data.y[wanted]), drawn, data.y[wanted])


def _pulled(
    routes: kernels.Routes, rows: kernels.Rows, log_weights: Array, bins: int, smoothed: Any
) -> kernels.Pulls:
    k, n, d = rows.low.shape
    pulls = kernels.Pulls(
        np.empty((k, k, n)), np.zeros((k, n, 2, d)), *np.zeros((2, bins, *routes.noise.shape))
    )
    smoothed = np.empty((0,) * 4) if smoothed is None else smoothed
    kernels.backward(routes, rows, log_weights, pulls, smoothed)
    return pulls
