"""A chain on the nodes of a grid: steps into a gap, within it and out of it."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from latentia._numerics import Array, Indices
from latentia._numerics.unit import Unit
from latentia.copulas import CopulaVirt
from latentia.exceptions import InputError
from latentia.pmc.gaps.grid import Grid
from latentia.pmc.model import PMCModel
from latentia.pmc.terms import Terms

_MAX_ENTRIES = 60_000_000
_ACROSS = np.s_[None, :]
_DOWN = np.s_[:, None]


class Band(NamedTuple):
    """The steps between nodes. From node n to state j they reach a run of nodes on one line."""

    states: Indices  # by node
    lines: Indices  # (K, K): the line on which a step from i to j lands
    bounds: Indices  # of the lines
    mass: Array  # each node's probability under its margin
    jumps: Array  # (nodes, K): the probability of a step that lands independently, by `mass`
    runs: Indices  # (nodes, K, 3): where its values begin, its first target, and how many
    values: Array


class Link(NamedTuple):
    """The steps from state i to state j that leave the nodes of one line."""

    i: int
    j: int
    source: int  # the line that they leave
    span: slice  # its nodes
    log_next: Array  # ln P(j | i, node)
    u: Unit | None  # the nodes as the copula's first argument; None without dependence


class Lattice:
    def __init__(self, model: PMCModel, grid: Grid) -> None:
        self.model, self.grid = model, grid
        k, sizes = model.K, np.diff(grid.bounds)
        self.line_states = np.array([key["i"] for key in model.margin_keys])
        self.states = np.repeat(self.line_states, sizes)
        self.mass = np.exp(np.concatenate([line.log_mass for line in grid.lines]))
        self.targets = np.array([[model.margin_index(j, i) for j in range(k)] for i in range(k)])
        shares = model.prior.joint.ravel() if model.pair_margins else model.prior.initial
        self.initial = np.repeat(shares, sizes) * self.mass
        # With state margins a node's score is all that matters, whatever the margins are.
        self.terms = [Terms.at(model, y) for y in self.values] if model.pair_margins else []
        self._band: Band | None = None
        self.links = [self._link(m, j) for m, j in np.ndindex(len(sizes), k)]

    @cached_property
    def values(self) -> list[Array]:
        """The nodes' values, by line."""
        pairs = zip(self.model.margins, self.grid.lines, strict=True)
        return [margin.quantile(line.nodes) for margin, line in pairs]

    def copula(self, i: int, j: int) -> CopulaVirt | None:
        """The pair's copula, unless it is independence."""
        copula = self.model.copula(i, j) if self.model.copulas else None
        return copula if copula and copula.n_params else None

    def _link(self, m: int, j: int) -> Link:
        i, line = int(self.line_states[m]), self.grid.lines[m]
        log_next, u = np.full(line.size, np.log(self.model.prior.transition[i, j])), line.nodes
        if self.terms:
            log_next = self.terms[m].log_next[i, j]
            if self.copula(i, j) and (own := self.model.margin_index(i, j)) != m:
                u = self.terms[m].units[own]
        return Link(i, j, m, self.grid.span(m), log_next, u if self.copula(i, j) else None)

    def entries(self, before: Terms) -> Array:
        """(gaps, K, nodes) probabilities of a gap's first node, from each state before it."""
        model, grid = self.model, self.grid
        entries = np.zeros((len(before.y), model.K, grid.G))
        for (i, j), m in np.ndenumerate(self.targets):
            line, share = grid.lines[m], np.exp(before.log_next[i, j])[_DOWN]
            if copula := self.copula(i, j):
                u = before.units[model.margin_index(i, j)]
                logs = copula._log_pdf(u[_DOWN], line.nodes[_ACROSS]) + line.log_mass
                logs -= np.maximum(logs.max(axis=1, keepdims=True), -1e300)
                law = np.exp(logs, out=logs)
                law *= share / (law.sum(axis=1, keepdims=True) + 1e-300)
                entries[:, i, grid.span(m)] = law
            else:
                entries[:, i, grid.span(m)] = share * self.mass[grid.span(m)]
        return entries

    def exits(self, after: Terms) -> tuple[Array, Array]:
        """(gaps, K, nodes) densities of the row after a gap in each state, and their log scales."""
        logs = np.empty((len(after.y), self.model.K, self.grid.G))
        for link in self.links:
            m = self.targets[link.i, link.j]
            step = after.log_f[m][_DOWN] + link.log_next
            if link.u is not None:
                copula = self.model.copula(link.i, link.j)
                step += copula._log_pdf(link.u[_ACROSS], after.units[m][_DOWN])
            logs[:, link.j, link.span] = step
        scales = logs.max(axis=2)
        logs -= np.maximum(scales, -1e300)[..., None]
        return np.exp(logs, out=logs), scales

    def _reach(self, link: Link) -> tuple[Indices, Indices]:
        """For each of a link's nodes, its first target and the number of them."""
        line, n = self.grid.lines[self.targets[link.i, link.j]], len(link.log_next)
        if n * line.size < 10_000:
            return np.zeros(n, dtype=np.int64), np.full(n, line.size)
        edge, copula = Unit(np.full(n, self.grid.cutoff), np.ones(n)), self.copula(link.i, link.j)
        assert copula and link.u is not None  # noqa: PT018
        low, high = (line.position(copula._inv_h(w, link.u).z) for w in (edge, edge.flipped))
        first = np.clip(np.nan_to_num(low - 1, nan=0), 0, line.size - 1).astype(np.int64)
        last = np.clip(np.nan_to_num(high + 2, nan=line.size), first, line.size - 1)
        return first, last.astype(np.int64) + 1 - first

    def band_entries(self, link: Link, runs: Indices) -> Iterator[tuple[slice, Any, Any, Any]]:
        """A link's entries, in blocks: their place in `values`, and their nodes at both ends.

        The last item is where each source node's run begins within the block.
        """
        places, firsts, counts = runs[link.span, link.j].T
        firsts = firsts - self.grid.bounds[self.targets[link.i, link.j]]
        for start in range(0, len(counts), step := 1 + 20_000 // int(counts.max())):
            nodes = np.arange(start, min(start + step, len(counts)))
            sources, offsets = np.repeat(nodes, counts[nodes]), places[nodes] - places[start]
            targets = np.arange(len(sources)) + np.repeat(firsts[nodes] - offsets, counts[nodes])
            yield slice(places[start], places[start] + len(sources)), sources, targets, offsets

    def band(self, needed: bool = True) -> Band:
        """Unless `needed`, it may be empty: gaps of one row take no step between nodes."""
        if self._band is None or (needed and not len(self._band.values)):
            self._band = self._build_band(needed)
        return self._band

    def _build_band(self, needed: bool) -> Band:
        grid, total = self.grid, 0
        jumps = np.zeros((grid.G, self.model.K))
        runs = np.zeros((*jumps.shape, 3), np.int64)
        linked = [link for link in self.links if needed and link.u is not None]
        for link in self.links:
            jumps[link.span, link.j] = np.exp(link.log_next) * (link.u is None)
        for link in linked:
            firsts, counts = self._reach(link)
            firsts += grid.bounds[self.targets[link.i, link.j]]
            runs[link.span, link.j] = np.transpose(
                [total + np.cumsum(counts) - counts, firsts, counts]
            )
            total += int(counts.sum())
        if total > _MAX_ENTRIES:
            raise InputError(
                f"crossing these gaps takes {grid.G:,} nodes, too many to hold; "
                "the dependence is too close to perfect, so fix a smaller gap_nodes"
            )
        values = np.empty(total)
        for link in linked:
            line, u = grid.lines[self.targets[link.i, link.j]], link.u
            for place, sources, targets, offsets in self.band_entries(link, runs):
                logs = self.model.copula(link.i, link.j)._log_pdf(u[sources], line.nodes[targets])  # type: ignore[index]
                logs += line.log_mass[targets]
                local = sources - sources[0]
                law = np.exp(logs - np.maximum(np.maximum.reduceat(logs, offsets), -1e300)[local])
                shares = np.exp(link.log_next[sources[offsets]])
                values[place] = law * (shares / (np.add.reduceat(law, offsets) + 1e-300))[local]
        return Band(self.states, self.targets, grid.bounds, self.mass, jumps, runs, values)
