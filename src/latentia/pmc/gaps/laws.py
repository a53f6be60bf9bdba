"""From masses on a grid to moments, quantiles and densities of the missing values."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from latentia._numerics import Array, Indices
from latentia._numerics.compiled import kernel
from latentia._numerics.unit import from_scores
from latentia.pmc.gaps.grid import lagrange
from latentia.pmc.gaps.lattice import Lattice

# Each node's cell is cut into this many, by a cubic through the logs of the nearest four masses.
_CUTS = 6


def _cubic(positions: Array, size: int) -> tuple[Indices, Array]:
    """For each position on a line, its four nodes and their Lagrange weights."""
    first, weights = lagrange(positions, size, 4)
    return np.minimum(first[:, None] + np.arange(4), size - 1), weights


@kernel
def _quantiles(
    masses: Array,
    logs: Array,
    nodes: Indices,
    weights: Array,
    bounds: Indices,
    edges: Array,
    places: Array,
    levels: Array,
) -> Array:
    """`places[m, e]` is where the value `edges[e]` lies on line m, counted in small cells."""
    found = np.empty((len(masses), len(levels)))
    cells, below = np.empty(len(nodes) + 1), np.empty(len(nodes) + 1)
    for row in range(len(masses)):
        total = 0.0
        for n in range(masses.shape[1]):
            for cell in range(_CUTS * n, _CUTS * (n + 1)):
                value, top = 0.0, -np.inf
                if masses[row, n] > 1e-9:
                    for tap in range(4):
                        value += weights[cell, tap] * logs[row, nodes[cell, tap]]
                        top = max(top, logs[row, nodes[cell, tap]])
                    value = np.exp(min(value, top + 0.3))
                cells[cell], below[cell] = value, total
                total += value
        cells[-1], below[-1] = 0.0, total
        for q in range(len(levels)):
            low, high, at_low, at_high = 0, len(edges) - 1, 0.0, total
            while high - low > 1:
                middle, mass = (low + high) // 2, 0.0
                for m in range(len(places)):
                    cell = _CUTS * bounds[m] + int(places[m, middle])
                    mass += below[cell] - below[_CUTS * bounds[m]]
                    mass += cells[cell] * (places[m, middle] - int(places[m, middle]))
                if mass < levels[q] * total:
                    low, at_low = middle, mass
                else:
                    high, at_high = middle, mass
            share = (levels[q] * total - at_low) / max(at_high - at_low, 1e-300)
            found[row, q] = edges[low] + share * (edges[high] - edges[low])
    return found


class Laws:
    """Summaries of (rows, nodes) masses. Between nodes the log-density is a cubic."""

    def __init__(self, lattice: Lattice) -> None:
        self.lattice, self.grid = lattice, lattice.grid
        self.values = np.concatenate(lattice.values)
        self.order = np.argsort(self.values, kind="stable")

    def moments(self, masses: Array) -> tuple[Array, Array]:
        mean = masses @ self.values
        squares = self.values - mean[:, None]
        squares *= squares
        return mean, np.sqrt(np.vecdot(masses, squares))

    def _positions(self, y: Array) -> list[Array]:
        pairs = zip(self.lattice.model.margins, self.grid.lines, strict=True)
        return [line.position(np.clip(law.uniform(y).z, -40, 40)) for law, line in pairs]

    @cached_property
    def _cells(self) -> tuple[Indices, Array, Indices, Array, Array]:
        nodes, weights, edges = [], [], []
        for m, line in enumerate(self.grid.lines):
            cuts = np.arange(_CUTS * line.size + 1) / _CUTS - 0.5
            near, shares = _cubic(cuts[:-1] + 0.5 / _CUTS, line.size)
            nodes.append(near + self.grid.bounds[m])
            weights.append(shares)
            edges.append(self.lattice.model.margins[m].quantile(from_scores(line.scores(cuts))))
        values = np.unique(np.concatenate(edges))
        sizes = np.diff(self.grid.bounds)[:, None]
        places = _CUTS * np.clip(np.array(self._positions(values)) + 0.5, 0, sizes)
        return np.concatenate(nodes), np.concatenate(weights), self.grid.bounds, values, places

    def quantiles(self, masses: Array, levels: Sequence[float]) -> Array:
        if not len(levels):
            return np.empty((len(masses), 0))
        return _quantiles(masses, np.log(masses + 1e-40), *self._cells, np.array(levels))

    def density(self, masses: Array, y: Array) -> Array:
        """(rows, values) densities."""
        logs, total = np.log(masses + 1e-40), np.zeros((len(masses), len(y)))
        for m, positions in enumerate(self._positions(y)):
            line, margin = self.grid.lines[m], self.lattice.model.margins[m]
            on = np.flatnonzero(np.abs(positions - (line.size - 1) / 2) < line.size / 2)
            nodes, weights = _cubic(positions[on], line.size)
            # Relative to the margin's own law, which the nodes' masses sample.
            ratios = (logs[:, self.grid.span(m)] - line.log_mass)[:, nodes]
            ratio = np.minimum(np.einsum("rnt,nt->rn", ratios, weights), ratios.max(axis=2) + 0.3)
            total[:, on] += np.exp(ratio + margin.log_density(y[on]))
        return total


class GridScores:
    """The normal scores of some missing rows, for margins whose values are not the nodes' own."""

    def __init__(self, lattice: Lattice, masses: Array) -> None:
        self.lines, self._cells, self._scores = lattice.grid.lines, [], []
        self._masses = [masses[:, lattice.grid.span(m)].T for m in range(len(self.lines))]
        self.probs = np.array([own.sum(axis=0) for own in self._masses])
        for line, own, total in zip(self.lines, self._masses, self.probs, strict=True):
            middles = (np.arange(_CUTS * line.size) + 0.5) / _CUTS - 0.5
            near, shares = _cubic(middles, line.size)
            logs = np.log(own + 1e-40)[near]
            cells = np.exp(
                np.minimum(np.einsum("ct,ctr->cr", shares, logs), logs.max(axis=1) + 0.3)
            )
            self._cells.append(cells * (total / cells.sum(axis=0)))
            self._scores.append(line.scores(middles))
        self._sums = [cells.cumsum(axis=0) for cells in self._cells]

    def below(self, state: int, z: Array, cells: Indices) -> Array:
        line = self.lines[state]
        place = np.clip(
            _CUTS * (line.position(np.clip(z, -40, 40)) + 0.5), 0, _CUTS * line.size - 1e-9
        )
        at = np.nan_to_num(place).astype(int)
        return self._sums[state][at, cells] - (at + 1 - place) * self._cells[state][at, cells]

    def bounds(self, levels: Array) -> Array:
        ends = np.outer([line.reach for line in self.lines], [-1, 1])
        return ends[..., None, None] + np.zeros((self.probs.shape[1], len(levels)))

    def nodes(self, state: int, rough: bool) -> tuple[Array, Array]:
        if rough:
            return self._scores[state][:, None], self._cells[state]
        return self.lines[state].nodes.z[:, None], self._masses[state]
