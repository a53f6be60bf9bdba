"""Where the quadrature nodes lie: for each margin, a line of normal scores.

The trapezoid rule on a line converges faster than any power once the spacing is below the width
of one step, so the nodes are made just that dense, and denser in a tail where steps are narrower.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from latentia._numerics import Array
from latentia._numerics.unit import Unit, from_scores
from latentia.copulas import CopulaVirt
from latentia.pmc.model import PMCModel
from latentia.pmc.observations import Observations
from latentia.pmc.terms import Terms

MAX_NODES = 8000  # on one line
_PROBES = np.linspace(-5, 5, 21)
_CUTOFFS = (1e-20, 1e-30, 1e-90, 1e-280)  # by level
_LEVELS = np.linspace(-2, 2, 5)


@dataclass(frozen=True)
class Line:
    """`size` scores in ±`reach`, whose density grows by `lower` and `upper` per unit."""

    size: int
    reach: float
    lower: float = 0.0
    upper: float = 0.0

    def density(self, z: Any) -> Any:
        root = np.sqrt(z * z + 2)
        return 1 + self.upper * (root + z) / 2 + self.lower * (root - z) / 2

    def length(self, z: Any) -> Any:
        """The integral of `density`."""
        even = z * np.sqrt(z * z + 2) / 2 + np.arcsinh(z / math.sqrt(2))
        return z + (self.upper + self.lower) / 2 * even + (self.upper - self.lower) / 4 * z * z

    @cached_property
    def spacing(self) -> float:
        return float(self.length(self.reach) - self.length(-self.reach)) / self.size

    def position(self, z: Any) -> Any:
        """Where scores lie along the line; node n is at n."""
        return (self.length(z) - self.length(-self.reach)) / self.spacing - 0.5

    def scores(self, positions: Array) -> Array:
        table = np.linspace(-self.reach, self.reach, 65)
        z = np.interp(positions, self.position(table), table)
        for _ in range(3 * bool(self.lower or self.upper)):
            z -= (self.position(z) - positions) * self.spacing / self.density(z)
        return z

    @cached_property
    def nodes(self) -> Unit:
        return from_scores(self.scores(np.arange(self.size)))

    @cached_property
    def log_mass(self) -> Array:
        """The margin's own probability of each node."""
        log_mass = -0.5 * self.nodes.z**2 - np.log(self.density(self.nodes.z))
        return log_mass - np.log(np.exp(log_mass).sum())


@dataclass(frozen=True)
class Grid:
    lines: tuple[Line, ...]  # by margin
    cutoff: float  # the tail probability at which a step is cut off

    @cached_property
    def bounds(self) -> Array:
        """Line m holds the nodes from bounds[m] up to bounds[m + 1]."""
        return np.cumsum([0, *(line.size for line in self.lines)])

    @property
    def G(self) -> int:
        """The number of nodes on all lines."""
        return int(self.bounds[-1])

    def span(self, m: int) -> slice:
        return slice(self.bounds[m], self.bounds[m + 1])


def _sharpness(copula: CopulaVirt) -> Array:
    """At each probe, one over the narrowest width of V given U, in normal scores."""
    w, u = np.meshgrid(_LEVELS, _PROBES)
    z = copula._inv_h(from_scores(w.ravel()), from_scores(u.ravel())).z.reshape(w.shape)
    places, sharpness = z[:, 2], 1 / np.maximum(np.diff(z).min(axis=1), 1e-6)
    order = np.argsort(places)
    return np.nan_to_num(np.interp(_PROBES, places[order], sharpness[order]), nan=1.0)


class Planner:
    """Grids of increasing fineness for a model."""

    def __init__(self, model: PMCModel) -> None:
        k, needs = model.K, np.ones((len(model.margins), len(_PROBES)))
        leaving = np.ones((k, k, len(_PROBES)))
        for n, copula in enumerate(model.copulas):
            i, j = divmod(n, k)
            if copula.n_params and model.prior.transition[i, j] > 1e-12:
                arriving, m = _sharpness(copula), model.margin_index(j, i)
                needs[m] = np.maximum(needs[m], arriving)
                leaving[i, j] = arriving if copula.exchangeable else _sharpness(copula.transposed())
        for m, key in enumerate(model.margin_keys):
            for need in _on_line(model, m, leaving[key["i"]]):
                needs[m] = np.maximum(needs[m], need)
        self.model, self.needs, self.reach = model, needs, 6

    def cover(self, data: Observations, probs: Array | None = None) -> bool:
        """Reach past every plausible score of a gap's neighbour. Returns whether the lines grew.

        A copula hands a score on from one margin to the next, so all lines reach as far. The (K, N)
        `probs` vouch for states that a value alone would rule out.
        """
        runs = data.gaps
        rows = np.concatenate([runs.firsts[~runs.leading] - 1, runs.closings[~runs.trailing]])
        scores = np.abs([law.uniform(data.y[rows]).z for law in self.model.margins])
        squares = scores.reshape(self.model.K, len(scores) // self.model.K, -1) ** 2
        plausible = squares < squares.min(axis=(0, 1)) + 40
        if probs is not None:
            likely = probs[:, None, rows] > 1e-6
            plausible |= likely & (squares < squares.min(axis=1, keepdims=True) + 40)
        wanted = min(math.ceil(math.sqrt(squares.max(initial=0, where=plausible)) + 1.5), 36)
        grew, self.reach = wanted > self.reach, max(self.reach, wanted)
        return grew

    def resolves(self, grid: Grid) -> bool:
        """Whether the nodes are about as close as a step is wide. If not, mass sticks to them."""
        centres = self.needs[:, np.abs(_PROBES) <= 1].max(axis=1)
        return all(centres * [line.spacing / line.density(0) for line in grid.lines] < 1.3)

    def grid(self, level: int, size: int | None = None) -> Grid:
        """Each level has a third more nodes to a step. `size` fixes the nodes of a line instead."""
        lines = []
        for need in self.needs:
            reach, centre = self.reach + level / 4, need[np.abs(_PROBES) <= 1].max()
            growth = (need / centre - 1) / np.maximum(np.abs(_PROBES), 1)
            lower, upper = (g * (g > 1e-3) for g in (growth[:9].max(), growth[-9:].max()))
            length = Line(1, reach, lower, upper).spacing
            wanted = math.ceil(length * max(centre, 1.25) * 1.2 * (4 / 3) ** level)
            reach = min(reach, 1.5 * math.sqrt(size)) if size else reach
            lines.append(Line(size or min(wanted, MAX_NODES), reach, lower, upper))
        return Grid(tuple(lines), _CUTOFFS[min(level, len(_CUTOFFS) - 1)])


def _on_line(model: PMCModel, m: int, leaving: Array) -> Array:
    """How sharp the steps out of margin m's state are, as seen along that margin's scores."""
    if not model.pair_margins:
        return leaving
    y, i = model.margins[m].quantile(from_scores(_PROBES)), m // model.K
    likely = Terms.at(model, y).log_next[i] > -12
    scores = np.array([model.margin(i, j).uniform(y).z for j in range(model.K)])
    stretch = np.minimum(np.abs(np.gradient(scores, _PROBES, axis=1)), 6)
    return (
        likely * stretch * [np.interp(z, _PROBES, s) for z, s in zip(scores, leaving, strict=True)]
    )
