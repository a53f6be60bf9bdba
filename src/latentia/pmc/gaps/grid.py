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

from latentia._numerics import Array, Indices
from latentia._numerics.compiled import formula, kernel
from latentia._numerics.unit import Unit, from_scores
from latentia.copulas import CopulaVirt
from latentia.pmc.model import PMCModel
from latentia.pmc.observations import Observations
from latentia.pmc.terms import Terms

MAX_NODES = 8000  # on one line
_PROBES = np.linspace(-5, 5, 21)
_CUTOFFS = (1e-20, 1e-30, 1e-90, 1e-280)  # by level
_CENTRE = np.abs(_PROBES) <= 1
# Five levels of a step's law, from each probe.
_LEVELS, _SOURCES = (from_scores(z.ravel()) for z in np.meshgrid(np.linspace(-2, 2, 5), _PROBES))


@formula
def _density(z: Any, lower: float, upper: float) -> Any:
    root = np.sqrt(z * z + 2)
    return 1 + upper * (root + z) / 2 + lower * (root - z) / 2


@formula
def _length(z: Any, lower: float, upper: float) -> Any:
    """The integral of `_density`."""
    even = z * np.sqrt(z * z + 2) / 2 + np.arcsinh(z / math.sqrt(2))
    return z + (upper + lower) / 2 * even + (upper - lower) / 4 * z * z


@kernel
def _scores(lengths: Array, lower: float, upper: float) -> Array:
    """The inverse of `_length`, by Newton's method from each score to the next."""
    scores, z = np.empty(len(lengths)), 0.0
    for n in range(len(lengths)):
        for _ in range(100):
            step = (_length(z, lower, upper) - lengths[n]) / _density(z, lower, upper)
            z -= step
            if abs(step) < 1e-8:
                break
        scores[n] = z
    return scores


@dataclass(frozen=True)
class Line:
    """`size` scores in ±`reach`, whose density grows by `lower` and `upper` per unit."""

    size: int
    reach: float
    lower: float = 0.0
    upper: float = 0.0

    def density(self, z: Any) -> Any:
        return _density(z, self.lower, self.upper)

    @cached_property
    def _start(self) -> float:
        return float(_length(-self.reach, self.lower, self.upper))

    @cached_property
    def spacing(self) -> float:
        return float(_length(self.reach, self.lower, self.upper) - self._start) / self.size

    def position(self, z: Any) -> Any:
        """Where scores lie along the line; node n is at n."""
        return (_length(z, self.lower, self.upper) - self._start) / self.spacing - 0.5

    def scores(self, positions: Array) -> Array:
        return _scores(self._start + (positions + 0.5) * self.spacing, self.lower, self.upper)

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
    # By pair (i, j) whose steps are far wider than the nodes' spacing: that of its hubs.
    hubs: tuple[tuple[tuple[int, int], float], ...] = ()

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


def lagrange(positions: Array, size: int, taps: int) -> tuple[Indices, Array]:
    """For each position among `size` even nodes: the first of its `taps`, and their weights."""
    first, own = (
        np.clip(np.floor(positions) + 1 - taps // 2, 0, max(size - taps, 0)),
        np.arange(taps),
    )
    offsets, weights = positions - first - own[:, None], np.empty((len(positions), taps))
    for tap in own:
        weights[:, tap] = offsets[own != tap].prod(axis=0) / (tap - own[own != tap]).prod()
    return first.astype(np.int64), weights


def _sharpness(copula: CopulaVirt) -> Array:
    """At each probe, one over the narrowest width of V given U, in normal scores."""
    z = copula._inv_h(_LEVELS, _SOURCES).z.reshape(len(_PROBES), -1)
    places, sharpness = z[:, 2], 1 / np.maximum((z[:, 1:] - z[:, :-1]).min(axis=1), 1e-6)
    order = places.argsort()
    return np.fmax(np.interp(_PROBES, places[order], sharpness[order]), 1e-3)


class Planner:
    """Grids of increasing fineness for a model, whose errors add up over `n_gaps`."""

    def __init__(self, model: PMCModel, n_gaps: int = 0) -> None:
        # A seventh more nodes make up for ten times the gaps.
        self._density = 1.2 * max(n_gaps / 8000, 1) ** 0.055
        k, needs = model.K, np.ones((len(model.margins), len(_PROBES)))
        leaving = np.ones((k, k, len(_PROBES)))
        for n, copula in enumerate(model.copulas):
            i, j = divmod(n, k)
            if copula.n_params and model.prior.transition[i, j] > 1e-12:
                arriving, m = _sharpness(copula), model.margin_index(j, i)
                needs[m] = np.maximum(needs[m], arriving)
                leaving[i, j] = arriving if copula.exchangeable else _sharpness(copula.transposed())
        if model.pair_margins:
            needs = np.maximum(needs, _on_lines(model, leaving).max(axis=1))
        else:
            needs = np.maximum(needs, leaving.max(axis=1))
        self.model, self.needs, self.reach = model, needs, 6.0
        self._leaving = leaving.max(axis=2)
        self._neighbours: Any = (
            None  # some data, the rows beside their gaps, and those rows' scores
        )

    def cover(self, data: Observations, probs: Array | None = None) -> bool:
        """Reach past every plausible score of a gap's neighbour. Returns whether the lines grew.

        A copula hands a score on from one margin to the next, so all lines reach as far. The (K, N)
        `probs` vouch for states that a value alone would rule out.
        """
        if not self._neighbours or self._neighbours[0] is not data:
            runs, k = data.gaps, self.model.K
            rows = np.concatenate([runs.firsts[~runs.leading] - 1, runs.closings[~runs.trailing]])
            scores = np.array(
                [law.at(data.x_at(rows)).uniform(data.y[rows]).z for law in self.model.margins]
            )
            self._neighbours = data, rows, np.abs(scores.reshape(k, len(scores) // k, -1))
        scores = self._neighbours[2]
        # The lines go well past the likely margins' scores, and as far as any plausible one.
        least = scores.min(axis=(0, 1))
        plausible = scores.max(initial=0, where=scores**2 < least**2 + 40)
        likely = least.max(initial=0) if probs is None else self._furthest(probs)
        wanted = max(likely + 1.5, math.sqrt(likely**2 + 22), plausible)
        wanted = math.ceil(2 * min(wanted, 36)) / 2
        grew, self.reach = wanted > self.reach, max(self.reach, wanted)
        return grew

    def _furthest(self, probs: Array) -> float:
        _, rows, scores = self._neighbours
        return float(scores.min(axis=1).max(initial=0, where=probs[:, rows] > 1e-6))

    def falls_short(self, probs: Array) -> bool:
        """Whether `probs` vouch for a score past the lines. A grid's own estimate can miss that."""
        return self._furthest(probs) > self.reach

    def resolves(self, grid: Grid) -> bool:
        """Whether the nodes are about as close as a step is wide. If not, mass sticks to them."""
        centres = self.needs[:, _CENTRE].max(axis=1)
        return all(centres * [line.spacing / line.density(0) for line in grid.lines] < 1.3)

    def grid(self, level: int, size: int | None = None) -> Grid:
        """Each level has a third more nodes to a step. `size` fixes the nodes of a line instead."""
        lines = []
        for need in self.needs:
            reach, centre = self.reach + level / 4, need[_CENTRE].max()
            # A step whose width varies is not normal, and the rule converges more slowly on it.
            centre = max(centre, 1.25 if need.max() < 1.01 * need[_CENTRE].min() else 2.5)
            growth = 0.9 * (need / centre - 1) / np.maximum(np.abs(_PROBES), 1)
            lower, upper = (float(g * (g > 1e-3)) for g in (growth[:9].max(), growth[-9:].max()))
            length = Line(1, reach, lower, upper).spacing
            wanted = math.ceil(length * centre * self._density * (4 / 3) ** level)
            reach = min(reach, 1.5 * math.sqrt(size)) if size else reach
            lines.append(Line(size or min(wanted, MAX_NODES), reach, lower, upper))
        hubs = []
        # Finer levels are for huge jumps, which need the far tails that interpolation blurs.
        wide = level < 2 and not (size or self.model.pair_margins)
        for pair, sharpness in np.ndenumerate(self._leaving) if wide else ():
            spacing, line = 1 / (5 * max(sharpness, 1.25) * (4 / 3) ** level), lines[pair[0]]
            if line.size > 6 * line.reach / spacing:
                hubs.append((pair, float(spacing)))
        return Grid(tuple(lines), _CUTOFFS[min(level, len(_CUTOFFS) - 1)], tuple(hubs))


def _on_lines(model: PMCModel, leaving: Array) -> Array:
    """(margins, K, probes): how sharp the steps out of a state are, along each pair margin."""
    k, probes = model.K, from_scores(_PROBES)
    terms = Terms.at(model, np.concatenate([margin.quantile(probes) for margin in model.margins]))
    units = terms.units or [margin.uniform(terms.y) for margin in model.margins]
    own = np.arange(k)  # of [state, next state, the line's state, its next state, probe]
    scores = np.reshape([unit.z for unit in units], (k, k, k, k, -1))[own, :, own]
    likely = terms.log_next.reshape(k, k, k, k, -1)[own, :, own] > -12
    needs = likely * np.fmin(np.abs(np.gradient(scores, _PROBES[1] - _PROBES[0], axis=-1)), 6)
    for i, j in np.ndindex(k, k):
        needs[i, j] *= np.interp(scores[i, j], _PROBES, leaving[i, j])
    return needs.swapaxes(1, 2).reshape(k * k, k, -1)
