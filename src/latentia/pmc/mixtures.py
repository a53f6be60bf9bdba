"""The law of a missing cell, from each state's margin and the law of its normal score there."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
from scipy.special import ndtr, ndtri

from latentia._numerics import Array, Indices
from latentia._numerics.span import ends_of
from latentia._numerics.special import gauss_hermite
from latentia._numerics.unit import from_scores
from latentia.margins import Categorical, Margin, MultivariateNormal, VonMises
from latentia.margins.circular import wrapped
from latentia.margins.common import Normal
from latentia.pmc.steps import ChainSteps

_BLOCK = 2000  # cells


class Scores(Protocol):
    """For some cells, the joint law of the state and the normal score."""

    probs: Array  # (K, cells)

    def below(self, state: int, z: Array, cells: Indices) -> Array:
        """The probability of this state with a score up to z."""

    def bounds(self, levels: Array) -> Array:
        """(K, any, cells, levels) scores whose values lie on both sides of each quantile."""

    def nodes(self, state: int, rough: bool) -> tuple[Array, Array]:
        """(nodes, cells) scores and their probabilities; many, for a `rough` function."""


@dataclass
class NormalScores:
    probs: Array
    means: Array
    sds: Array

    def below(self, state: int, z: Array, cells: Indices) -> Array:
        z = (z - self.means[state, cells]) / (self.sds[state, cells] + 1e-300)
        return self.probs[state, cells] * ndtr(z)

    def bounds(self, levels: Array) -> Array:
        return (self.means[..., None] + self.sds[..., None] * ndtri(levels))[:, None]

    def nodes(self, state: int, rough: bool) -> tuple[Array, Array]:
        z, weights = gauss_hermite(24)
        if rough:
            weights = np.exp(-((z := np.linspace(-5, 5, 250)) ** 2) / 2)
        shares = (weights / weights.sum())[:, None] * self.probs[state]
        return self.means[state] + self.sds[state] * z[:, None], shares


@dataclass
class CellLaws:
    """`quantiles` is (cells, levels[, d]). Named categories have their likeliest code as `mean`."""

    mean: Array
    sd: Array
    quantiles: Array
    categories: dict[int, Array] = field(default_factory=dict)  # (cells, values) by channel


class _Mixture:
    def __init__(self, margins: Sequence[Margin], x: Array | None, scores: Scores) -> None:
        self.margins, self.x, self.scores = margins, x, scores
        self.laws = [margin.at(x) for margin in margins]

    def cdf(self, y: Array, cells: Indices) -> Array:
        return self._by_state(y, cells).sum(axis=0)

    def _by_state(self, y: Array, cells: Indices) -> Array:
        x = None if self.x is None else self.x[cells]
        scores = (ends_of(margin.at(x).uniform(y))[-1].z for margin in self.margins)
        return np.array([self.scores.below(k, z, cells) for k, z in enumerate(scores)])

    def _at_nodes(self) -> tuple[Array, Array]:
        nodes = [self.scores.nodes(k, law.has_atoms) for k, law in enumerate(self.laws)]
        values = [
            law.quantile(from_scores(z)) for law, (z, _) in zip(self.laws, nodes, strict=True)
        ]
        values = [
            np.broadcast_to(own, shares.shape)
            for own, (_, shares) in zip(values, nodes, strict=True)
        ]
        return np.concatenate(values), np.concatenate([shares for _, shares in nodes])

    def moments(self) -> tuple[Array, Array]:
        scores, spreads = self.scores, 0.0
        if (
            isinstance(scores, NormalScores)
            and np.abs(scores.sds - 1).max() < 1e-12
            and not scores.means.any()
        ):
            weights = scores.probs
            parts = [np.broadcast_arrays(*law.moments, weights[0])[:2] for law in self.laws]
            values, spreads = np.swapaxes(parts, 0, 1)
        else:
            values, weights = self._at_nodes()
        mean = (weights * values).sum(axis=0)
        return mean, np.sqrt(
            np.where(weights > 0, weights * (spreads**2 + (values - mean) ** 2), 0).sum(axis=0)
        )

    def _solved(self, cdf: Any, low: Array, width: Array, levels: Array) -> Any:
        from scipy.optimize.elementwise import find_root  # slow to import

        def excess(share: Array, cells: Any, q: Any) -> Array:
            return cdf(low[cells, q] + share * width[cells, q], cells) - levels[q]

        places = tuple(np.indices(low.shape).reshape(2, -1))
        root = find_root(excess, (-1e-9, 1 + 1e-9), args=places, tolerances={"xatol": 1e-11})
        return np.where(root.success, root.x, np.nan).reshape(low.shape) * width + low

    def quantiles(self, levels: Array) -> Array:
        pairs = zip(self.laws, self.scores.bounds(levels).swapaxes(2, 3), strict=True)
        own = np.array([law.quantile(from_scores(z)) for law, z in pairs]).swapaxes(2, 3)
        law, low = self.laws[0], own.min(axis=(0, 1)) - self.laws[0].lattice
        found = self._solved(self.cdf, low, own.max(axis=(0, 1)) - low, levels)
        # No change of sign means that one state has all the weight, to rounding error.
        surest = np.take_along_axis(own[:, 0], self.scores.probs.argmax(axis=0)[None, :, None], 0)[
            0
        ]
        found = np.where(np.isnan(found), surest, found)
        if isinstance(law, Categorical):
            return law.values[np.abs(found[..., None] - law.values).argmin(axis=-1)]
        if law.lattice:
            return low + law.lattice * np.ceil((found - low) / law.lattice - 1e-3)
        for atom in getattr(law, "atoms", ()):
            found[np.abs(found - atom) <= 1e-9 * np.ptp(own, axis=(0, 1))] = atom
        return found

    def of_angles(self, levels: Array) -> CellLaws:
        """About the circular mean, with the circle cut opposite to it."""
        values, weights = self._at_nodes()
        mean = np.angle((weights * np.exp(1j * values)).sum(axis=0))
        mean = wrapped(mean, math.pi * all(law.params.get("loc", 0) >= 0 for law in self.laws))
        sd = np.sqrt((weights * wrapped(values - mean) ** 2).sum(axis=0))
        low = np.add.outer(mean - math.pi + 1e-4, 0 * levels)
        centres = np.array([law.moments[0] + 0 * mean for law in self.laws])

        def cdf(y: Array, cells: Indices) -> Array:
            cut, locs = mean[cells] - math.pi, centres[:, cells]
            # Where a state's own CDF has started again. Its values may be too alike to show that.
            again = wrapped(y - locs) < wrapped(cut - locs)
            turned = self._by_state(y, cells) - self._by_state(cut, cells)
            return (turned + again * self.scores.probs[:, cells]).sum(axis=0)

        return CellLaws(mean, sd, self._solved(cdf, low, 0 * low + math.tau - 2e-4, levels))


def cell_laws(
    margins: Sequence[Margin],
    x: Array | None,
    scores: Scores,
    levels: Sequence[float],
    moments: bool = True,
) -> CellLaws:
    """Of one channel. x has the cells' covariates. Without `moments`, these are NaN."""
    mixture, first, wanted = _Mixture(margins, x, scores), margins[0], np.array(levels)
    if isinstance(first.core, VonMises) and len(levels):
        return mixture.of_angles(wanted)
    cells = np.arange(scores.probs.shape[1])
    mean, sd = mixture.moments() if moments else np.full((2, len(cells)), np.nan)
    laws = CellLaws(
        mean, sd, mixture.quantiles(wanted) if len(levels) else np.empty((len(cells), 0))
    )
    if isinstance(first, Categorical):
        below = np.transpose(
            [mixture.cdf(np.full(len(cells), value), cells) for value in first.values]
        )
        laws.categories[0] = probs = np.diff(below, axis=1, prepend=0)
        if first.names:
            laws.mean, laws.sd = probs.argmax(axis=1).astype(float), np.full(len(cells), np.nan)
    return laws


def stacked(parts: Sequence[CellLaws]) -> CellLaws:
    mean, sd, quantiles = (
        np.concatenate([getattr(part, key) for part in parts])
        for key in ("mean", "sd", "quantiles")
    )
    categories = {
        c: np.concatenate([part.categories[c] for part in parts]) for c in parts[0].categories
    }
    return CellLaws(mean, sd, quantiles, categories)


def _score_laws(steps: ChainSteps, rows: Indices) -> tuple[list[Any], Array, Array]:
    """Each state's channels, and the (K, rows, d) means and sds of the cells' normal scores."""
    margins, y = steps.model.margins, steps.data.y[rows]
    if steps.scores:
        return [law.channels for law in margins], *steps.scores.laws_of(rows)
    means, sds = np.zeros((len(margins), len(rows), 1)), np.ones((len(margins), len(rows), 1))
    if not isinstance(margins[0], MultivariateNormal):
        return [[law] for law in margins], means, sds
    means, sds = np.swapaxes([law.conditional_moments(y) for law in margins], 0, 1)  # type: ignore[attr-defined]
    centres, spreads = np.swapaxes([law.moments for law in margins], 0, 1)[:, :, None]
    channels = [list(map(Normal, law.centre, law.spread + 1e-300)) for law in margins]
    return channels, (means - centres) / (spreads + 1e-300), sds / (spreads + 1e-300)


def mixture_laws(
    steps: ChainSteps, rows: Indices, probs: Array, levels: Sequence[float]
) -> CellLaws:
    """Of rows that no grid covers, whose states have (K, rows) `probs`.

    A measured cell keeps its value, with no spread.
    """
    data = steps.data
    y = data.y[rows].reshape(len(rows), data.d)
    laws = CellLaws(y.copy(), np.zeros(y.shape), np.repeat(y[:, None], len(levels), axis=1))
    channels, means, sds = _score_laws(steps, rows) if len(rows) else ([], y, y)
    for c, margins in enumerate(zip(*channels, strict=True)):
        holes = np.flatnonzero(np.isnan(y[:, c]))
        for own in np.array_split(holes, -(-len(holes) // _BLOCK)) if len(holes) else ():
            scores = NormalScores(probs[:, own], means[:, own, c], sds[:, own, c])
            part = cell_laws(margins, data.x_at(rows[own]), scores, levels)
            laws.mean[own, c], laws.sd[own, c], laws.quantiles[own, :, c] = (
                part.mean,
                part.sd,
                part.quantiles,
            )
            for table in part.categories.values():
                laws.categories.setdefault(c, np.full((len(rows), table.shape[1]), np.nan))[own] = (
                    table
                )
    if data.d == 1:
        laws.mean, laws.sd, laws.quantiles = laws.mean[:, 0], laws.sd[:, 0], laws.quantiles[..., 0]
    return laws
