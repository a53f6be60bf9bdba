"""A chain on the nodes of a grid: steps into a gap, within it and out of it."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from latentia._numerics import Array, Indices
from latentia._numerics.unit import Unit, from_scores
from latentia.copulas import CopulaVirt
from latentia.copulas.intervals import log_link
from latentia.exceptions import InputError
from latentia.pmc.gaps import kernels
from latentia.pmc.gaps.grid import Grid, lagrange
from latentia.pmc.gaps.lanes import WIDTH
from latentia.pmc.model import PMCModel
from latentia.pmc.terms import Terms

_MAX_ENTRIES = 60_000_000
_BLOCK = 20_000  # densities evaluated at once
_TAPS = 12  # the hubs from which a node's step is interpolated
_ACROSS = np.s_[None, :]
_DOWN = np.s_[:, None]


class Band(NamedTuple):
    """The steps between nodes. From node n to state j they reach a run of nodes on one line.

    A step that is far wider than the nodes' spacing changes slowly along its line. It is kept only
    from a few *hubs*, which are numbered after the nodes, and is interpolated between them.
    """

    states: Indices  # by node
    bounds: Indices  # of the lines
    edges: Indices  # of the states' nodes
    mass: Array  # each node's probability under its margin
    jumps: Array  # (K, nodes): the probability of a step that lands independently, by `mass`
    landings: Indices  # for each link with jumps: the line it leaves, its state j, and its target
    n_hubs: int
    feeds: Indices  # for each interpolated step: its node, its state j, and its first hub
    taps: Array  # and the weights of its hubs
    runs: Indices  # (nodes and hubs, K, 3): where its values begin, its first target, and how many
    tiles: Indices  # neighbours with the same targets: the first, how many, j, its run, i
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
        self.lost = grid.cutoff  # the most probability that a step in the band misplaces
        self._copulas: list[CopulaVirt | None] = [None for _ in range(k * k)]
        for n, copula in enumerate(model.copulas):
            if copula.n_params and model.prior.transition.flat[n]:
                self._copulas[n] = copula
        self.links = [self._link(m, j) for m, j in np.ndindex(len(sizes), k)]

    @cached_property
    def values(self) -> list[Array]:
        """The nodes' values, by line."""
        pairs = zip(self.model.margins, self.grid.lines, strict=True)
        return [margin.quantile(line.nodes) for margin, line in pairs]

    def copula(self, i: int, j: int) -> CopulaVirt | None:
        """The pair's copula, unless it is independence or the step is forbidden."""
        return self._copulas[i * self.model.K + j]

    def _link(self, m: int, j: int) -> Link:
        i, line = int(self.line_states[m]), self.grid.lines[m]
        log_next, u = np.full(line.size, np.log(self.model.prior.transition[i, j])), line.nodes
        if self.terms:
            log_next = self.terms[m].log_next[i, j]
            if self.copula(i, j) and (own := self.model.margin_index(i, j)) != m:
                u = self.terms[m].units[own]
        return Link(i, j, m, self.grid.span(m), log_next, u if self.copula(i, j) else None)

    def _arrive(self, i: int, j: int, u: Unit, shares: Array, out: Array, first: int) -> Array:
        """Write the steps from each u to a whole line into a row of `out`, from column `first`.

        Each is scaled to its share. Returns the sums that they had, which should be 1.
        """
        line = self.grid.lines[self.targets[i, j]]
        logs = log_link(self.model.copula(i, j), u[_DOWN], line.nodes[_ACROSS])
        tops = kernels.lower_rows(logs, line.log_mass)
        return kernels.scale_rows(np.exp(logs, out=logs), shares, out, first) * np.exp(tops)

    def entries(self, before: Terms) -> tuple[Array, Array]:
        """(gaps, K, nodes) probabilities of a gap's first node, from each state before it.

        Also, by gap and state, the most by which the rule misses the integral of such a step.
        """
        model, grid, count = self.model, self.grid, len(before.y)
        entries, defects = np.zeros((count, model.K, grid.G)), np.zeros((model.K, count))
        shares, rows = np.exp(before.log_next, order="C"), entries.reshape(count, -1)
        for (i, j), m in np.ndenumerate(self.targets):
            if self.copula(i, j):
                u, first = before.units[model.margin_index(i, j)], i * grid.G + grid.bounds[m]
                sums = self._arrive(i, j, u, shares[i, j], rows, first)
                np.maximum(defects[i], np.abs(sums - 1), out=defects[i])
            else:
                entries[:, i, grid.span(m)] = shares[i, j][_DOWN] * self.mass[grid.span(m)]
        return entries, defects.T

    def exits(self, after: Terms) -> tuple[Array, Array]:
        """(gaps, K, nodes) densities of the row after a gap in each state, and their log scales."""
        logs = np.empty((len(after.y), self.model.K, self.grid.G))
        for link in self.links:
            m = self.targets[link.i, link.j]
            step = after.log_f[m][_DOWN]
            if link.u is not None:
                copula = self.model.copula(link.i, link.j)
                step = step + log_link(copula, link.u[_ACROSS], after.units[m][_DOWN])
            np.add(step, link.log_next, out=logs[:, link.j, link.span])
        scales = kernels.lower_rows(logs.reshape(-1, self.grid.G), np.zeros(self.grid.G))
        return np.exp(logs, out=logs), scales.reshape(logs.shape[:2])

    @cached_property
    def roughness(self) -> float:
        """With pair margins, how far the rule is from giving back the prior; else 0.

        It is infinite if a density ends within a line, where the rule converges only slowly.
        """
        joint, found = self.model.prior.joint, np.zeros((self.model.K,) * 2)
        for i, j, _, span, log_next, _ in self.links if self.terms else ():
            if joint[i, j] and not np.isfinite(log_next).all():
                return np.inf
            found[i, j] += self.initial[span] @ np.exp(log_next)
        return float(np.abs(found / joint - 1).max(initial=0, where=found > 0))

    def _reach(self, link: Link) -> tuple[Indices, Indices]:
        """For each of a link's nodes, its first target and the number of them."""
        line, n = self.grid.lines[self.targets[link.i, link.j]], len(link.log_next)
        whole = np.zeros(n, dtype=np.int64), np.full(n, line.size)
        if n * line.size < 10_000:
            return whole
        edge, copula = Unit(np.full(n, self.grid.cutoff), np.ones(n)), self.copula(link.i, link.j)
        assert copula and link.u is not None  # noqa: PT018
        low, high = (line.position(copula._inv_h(w, link.u).z) for w in (edge, edge.flipped))
        first = np.clip(np.nan_to_num(low - 1, nan=0), 0, line.size - 1).astype(np.int64)
        last = np.clip(np.nan_to_num(high + 2, nan=line.size), first, line.size - 1)
        heads = np.arange(0, n, WIDTH)  # the nodes of a tile share their targets
        first = np.minimum.reduceat(first, heads).repeat(WIDTH)[:n]
        counts = np.maximum.reduceat(last.astype(np.int64), heads).repeat(WIDTH)[:n] + 1 - first
        return whole if counts.mean() > 0.8 * line.size else (first, counts)

    def band_entries(self, link: Link, runs: Indices) -> Iterator[tuple[slice, Any, Any, Any]]:
        """A link's entries, in blocks: their place in `values`, and their nodes at both ends.

        The last item is where each source node's run begins within the block.
        """
        places, firsts, counts = runs[link.span, link.j].T
        firsts = firsts - self.grid.bounds[self.targets[link.i, link.j]]
        for start in range(0, len(counts), step := 1 + _BLOCK // int(counts.max())):
            nodes = np.arange(start, min(start + step, len(counts)))
            sources, offsets = np.repeat(nodes, counts[nodes]), places[nodes] - places[start]
            targets = np.arange(len(sources)) + np.repeat(firsts[nodes] - offsets, counts[nodes])
            yield slice(places[start], places[start] + len(sources)), sources, targets, offsets

    def band(self, needed: bool = True) -> Band:
        """Unless `needed`, it may be empty: gaps of one row take no step between nodes."""
        if self._band is None or (needed and not len(self._band.values)):
            self._band = self._build_band(needed)
        return self._band

    @cached_property
    def banded(self) -> list[Link]:
        """The links with dependence, as the band holds them: some from hubs instead of nodes."""
        spacings, links, start = dict(self.grid.hubs), [], self.grid.G
        for link in (link for link in self.links if link.u is not None):
            if spacing := spacings.get((link.i, link.j)):
                half = int(self.grid.lines[link.source].reach / spacing) + _TAPS // 2
                z = spacing * np.arange(-half, half + 1)
                span, log_next = slice(start, start := start + len(z)), link.log_next[: len(z)]
                link = link._replace(span=span, log_next=log_next, u=from_scores(z))
            links.append(link)
        return links

    def _interpolated(self, link: Link) -> tuple[Indices, Array]:
        """The `feeds` and `taps` of a link from hubs. Also measures what they lose."""
        line, hubs = self.grid.lines[link.source], link.u.z  # type: ignore[union-attr]
        first, taps = lagrange((line.nodes.z - hubs[0]) / (hubs[1] - hubs[0]), len(hubs), _TAPS)
        probes = np.searchsorted(line.nodes.z, np.linspace(-3.1, 3.1, 12))
        z = np.column_stack([hubs[first[probes, None] + np.arange(_TAPS)], line.nodes.z[probes]])
        steps = np.empty((z.size, self.grid.lines[self.targets[link.i, link.j]].size))
        shares = np.full(z.size, np.exp(link.log_next[0]))
        self._arrive(link.i, link.j, from_scores(z.ravel()), shares, steps, 0)
        steps = steps.reshape(*z.shape, -1)
        misses = np.einsum("pt,ptn->pn", taps[probes], steps[:, :-1]) - steps[:, -1]
        self.lost = max(self.lost, float(np.abs(misses).sum(axis=1).max()))
        nodes = self.grid.bounds[link.source] + np.arange(line.size)
        return np.column_stack([nodes, 0 * nodes + link.j, first + link.span.start]), taps

    def _build_band(self, needed: bool) -> Band:
        grid, total = self.grid, 0
        linked = self.banded if needed else []
        hubbed = [link for link in linked if link.span.start >= grid.G]
        n_hubs = sum(len(link.log_next) for link in hubbed)
        jumps = np.zeros((self.model.K, grid.G))
        runs = np.zeros((grid.G + n_hubs, self.model.K, 3), np.int64)
        landings, tiles = [], [np.empty((0, 7), np.int64)]
        for i, j, source, span, log_next, u in self.links:
            if u is None and self.model.prior.transition[i, j]:
                jumps[j, span] = np.exp(log_next)
                landings.append((source, j, self.targets[i, j]))
        for link in linked:
            (firsts, counts), own = self._reach(link), runs[link.span, link.j]
            own[:, 0], own[:, 2] = total + counts.cumsum() - counts, counts
            own[:, 1] = firsts + grid.bounds[self.targets[link.i, link.j]]
            total += int(counts.sum())
            heads = np.arange(link.span.start, link.span.stop, WIDTH)
            tiles.append(tile := np.empty((len(heads), 7), np.int64))
            tile[:, 0], tile[:, 1] = heads, np.minimum(link.span.stop - heads, WIDTH)
            tile[:, 2], tile[:, 3:6], tile[:, 6] = link.j, own[::WIDTH], link.i
        if total > _MAX_ENTRIES:
            raise InputError(
                f"crossing these gaps takes {grid.G:,} nodes, too many to hold; "
                "the dependence is too close to perfect, so fix a smaller gap_nodes"
            )
        values = np.empty(total)
        for link in linked:
            self._fill(link, runs, values)
        edges = grid.bounds[:: len(grid.lines) // self.model.K].copy()
        independent = jumps, np.array(landings, np.int64).reshape(-1, 3)
        parts = [
            (np.empty((0, 3), np.int64), np.empty((0, _TAPS))),
            *map(self._interpolated, hubbed),
        ]
        feeds, taps = map(np.concatenate, zip(*parts, strict=True))
        layout = self.states, grid.bounds, edges, self.mass
        return Band(*layout, *independent, n_hubs, feeds, taps, runs, np.concatenate(tiles), values)

    def _fill(self, link: Link, runs: Indices, values: Array) -> None:
        """Write a link's steps into `values`."""
        i, j, _, span, log_next, u = link
        assert u is not None
        line, shares = self.grid.lines[self.targets[i, j]], np.exp(log_next)
        if runs[span, j, 2].min() == line.size:  # a rectangle needs no gathering
            rows = values[runs[span.start, j, 0] :][: len(shares) * line.size]
            for start in range(0, len(shares), step := 1 + _BLOCK // line.size):
                block = slice(start, start + step)
                self._arrive(i, j, u[block], shares[block], rows.reshape(-1, line.size)[block], 0)
            return
        for place, sources, targets, offsets in self.band_entries(link, runs):
            logs = self.model.copula(i, j)._log_pdf(u[sources], line.nodes[targets])
            logs += line.log_mass[targets]
            local = sources - sources[0]
            law = np.exp(logs - np.maximum(np.maximum.reduceat(logs, offsets), -1e300)[local])
            scales = shares[sources[offsets]] / (np.add.reduceat(law, offsets) + 1e-300)
            values[place] = law * scales[local]
