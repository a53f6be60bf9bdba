"""The part of the gradient that comes from steps into, within and out of gaps."""

from typing import Any

import numpy as np

from latentia._numerics import Array
from latentia._numerics.special import weighted
from latentia._numerics.unit import Unit
from latentia.copulas import CopulaVirt
from latentia.copulas.intervals import link_slopes, log_link
from latentia.pmc.gaps.crossing import Crossing, Inside

# Steps less probable than this are left out.
_NEGLIGIBLE = 1e-11


def _slopes(copula: CopulaVirt, u: Unit, v: Unit, rows: Any, columns: Any, weights: Array) -> Array:
    u, v = u[rows], v[columns]
    return weighted(weights, link_slopes(copula, u, v, log_link(copula, u, v)))


class GapScores:
    """Expected slopes of the copulas' logs, gathered by gap and by node.

    With state margins the nodes are normal scores, which do not move with the margins. With pair
    margins they are values, and every margin has a slope there too.
    """

    def __init__(self, crossing: Crossing) -> None:
        self.crossing, self.lattice = crossing, crossing.lattice
        model, size, count = self.lattice.model, self.lattice.grid.G, len(crossing.gaps.firsts)
        # By margin: the slope in the normal score of each gap's neighbours, and of each node.
        self._ends = 1 + model.margins[0].has_atoms
        self.before, self.after = np.zeros((2, len(model.margins), self._ends, count))
        self.node_scores = np.zeros((len(model.margins), size))
        # By pair: the slope in the copula's parameters, by gap.
        self.copulas = [np.zeros((copula.n_params, count)) for copula in model.copulas]
        self.within = [np.zeros(copula.n_params) for copula in model.copulas]
        self.visits, self.openings = np.zeros((2, size))
        self.tally = np.zeros(max(len(crossing.band.values), 1)), np.zeros((model.K, size))
        self.leaving = self.tally[1]

    def add(self, inside: Inside) -> None:
        lattice, batch, runs = self.lattice, inside.batch, self.crossing.gaps
        sides, grid = self._ends, lattice.grid
        self.visits += inside.masses.sum(axis=0)
        firsts = runs.offsets[batch.gaps] - runs.offsets[batch.gaps.start]
        self.openings += inside.masses[firsts[runs.leading[batch.gaps]]].sum(axis=0)
        self.leaving += inside.leaving.sum(axis=0)
        for (i, j), m in np.ndenumerate(lattice.targets):
            if copula := lattice.copula(i, j):
                weights, own = inside.entering[:, i, grid.span(m)], lattice.model.margin_index(i, j)
                gaps, nodes = np.nonzero(weights > _NEGLIGIBLE)
                ends = (batch.before.units[own], grid.lines[m].nodes, gaps, nodes)
                slopes = _slopes(copula, *ends, weights[gaps, nodes])
                self._gather(self.before[own, :, batch.gaps], gaps, slopes[:sides])
                self._gather(self.node_scores[m, grid.span(m)], nodes, slopes[sides])
                self._gather(
                    self.copulas[i * lattice.model.K + j][:, batch.gaps], gaps, slopes[1 + sides :]
                )
        for i, j, _, span, _, u in lattice.links:
            if u is not None:
                weights, m = inside.leaving[:, j, span], lattice.targets[i, j]
                gaps, nodes = np.nonzero(weights > _NEGLIGIBLE)
                ends = (u, batch.after.units[m], nodes, gaps)
                slopes = _slopes(lattice.model.copula(i, j), *ends, weights[gaps, nodes])
                self._gather(
                    self.node_scores[lattice.model.margin_index(i, j), span], nodes, slopes[0]
                )
                self._gather(self.after[m, :, batch.gaps], gaps, slopes[1 : 1 + sides])
                self._gather(
                    self.copulas[i * lattice.model.K + j][:, batch.gaps], gaps, slopes[1 + sides :]
                )

    @staticmethod
    def _gather(totals: Array, places: Any, terms: Array) -> None:
        for total, term in zip(np.atleast_2d(totals), np.atleast_2d(terms), strict=True):
            total += np.bincount(places, term, len(total))

    def finish(self) -> None:
        """Add the steps between missing rows, once every batch has been tallied."""
        lattice, band = self.lattice, self.crossing.band
        for link in lattice.banded if len(band.values) else ():
            assert link.u is not None
            i, j, m = link.i, link.j, lattice.targets[link.i, link.j]
            for place, sources, targets, _ in lattice.band_entries(link, band.runs):
                kept = np.flatnonzero(np.abs(self.tally[0][place]) > _NEGLIGIBLE)
                ends = (link.u, lattice.grid.lines[m].nodes, sources[kept], targets[kept])
                slopes = _slopes(lattice.model.copula(i, j), *ends, self.tally[0][place][kept])
                if lattice.terms:
                    own, span = lattice.model.margin_index(i, j), lattice.grid.span(m)
                    self._gather(self.node_scores[own, link.span], sources[kept], slopes[0])
                    self._gather(self.node_scores[m, span], targets[kept], slopes[1])
                self.within[i * lattice.model.K + j] += slopes[2:].sum(axis=1)

    def at_nodes(self, origins: Any, mixing: Array) -> list[Array]:
        """Each pair margin's gradient from the nodes. The prior's goes to `mixing`."""
        lattice, k = self.lattice, self.lattice.model.K
        gradients = [np.zeros(len(origin.free)) for origin in origins]
        for line, terms in enumerate(lattice.terms):
            i, span = line // k, lattice.grid.span(line)
            leaving = self.leaving[:, span]
            shared = leaving.sum(axis=0) * np.exp(terms.log_next[i])
            mixing[i] -= shared.sum(axis=1)
            mixing.flat[line] += self.openings[span].sum()
            for m in range(i * k, (i + 1) * k if origins else 0):
                margin = lattice.model.margins[m]
                density = (leaving - shared)[m % k] + (m == line) * self.visits[span]
                slopes = weighted(density, margin.density_slopes(terms.y, origins[m]))
                if terms.units:
                    scores = margin.score_slopes(
                        terms.y, terms.log_f[m], terms.units[m], origins[m]
                    )
                    slopes += weighted(self.node_scores[m, span], scores)
                gradients[m] += slopes.sum(axis=1)
        return gradients
