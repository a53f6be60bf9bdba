"""All the gaps of some data under one lattice: collapsed into steps, then opened again."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from latentia._numerics import Array, Indices
from latentia.exceptions import InputError
from latentia.pmc.evidence import Evidence
from latentia.pmc.gaps import kernels
from latentia.pmc.gaps.lattice import Lattice
from latentia.pmc.observations import Observations
from latentia.pmc.terms import Terms

# Gaps are taken in batches of about this many numbers. This many of their steps in and out are
# kept for the way back, and the rest are made again.
_BATCH = 2**19
_KEPT = 2**25
_MOST = 2**28  # in one gap
# A jump that underflows on every node is given this weight, and the fact is reported.
_LEAST = 1e-280


@dataclass
class Batch:
    """Some consecutive gaps, with their steps in and out."""

    gaps: slice
    rows: Indices  # the missing rows
    before: Terms
    after: Terms
    entries: Array
    defects: Array  # (gaps, K) errors in the integrals of the steps in
    exits: Array
    exit_scales: Array


@dataclass
class Inside:
    """What is known of a batch's missing rows."""

    batch: Batch
    masses: Array  # (missing rows, nodes)
    # (gaps, K, nodes) posteriors of the steps in and out; only after smoothing with a tally.
    entering: Any = None
    leaving: Any = None


class Crossing:
    """`log_weights[i, j, g]` leads from state i before gap g to state j in its closing row.

    A gap closes on the next observed row, or on its own last row if the sequence ends there. A gap
    that begins its sequence has the same weights for every i.
    """

    def __init__(self, lattice: Lattice, data: Observations, evidence: Evidence) -> None:
        self.lattice, self.data, self.gaps = lattice, data, data.gaps
        k, logs = lattice.model.K, evidence.on_states
        self.evidence = np.empty((k, 0)) if logs is None else np.exp(logs, order="C")
        logs = evidence.on_steps(slice(None)) if lattice.model.drivers else np.zeros((k, k, 1))
        self._factors = np.exp(logs.transpose(2, 0, 1), order="C")
        self.band = lattice.band(needed=self.gaps.lengths.max() > 1)
        work = np.cumsum((self.gaps.lengths + 2 * k) * lattice.grid.G)
        cuts = np.unique(np.searchsorted(work, np.arange(0, work[-1], _BATCH))).tolist()
        self._batches: list[Any] = list(map(slice, cuts, [*cuts[1:], len(work)]))
        self.log_weights = np.empty((k, k, len(work)))
        self.underflowed = np.empty(self.log_weights.shape, dtype=bool)
        self._doubts = np.empty((len(work), k, k))  # the weights' relative errors
        for n, batch in enumerate(self.batches()):
            arguments = self._places(batch.gaps)
            steps = (self.band, batch.entries, batch.exits)
            weights, errors, scales = kernels.collapse(*steps, *arguments)
            errors += lattice.lost * (arguments[1][:, None, None] - 1)
            self._doubts[batch.gaps] = errors / (weights + _LEAST) + batch.defects[..., None]
            lost = (weights < _LEAST) & self._reachable(batch.gaps)
            logs = np.log(np.where(lost, _LEAST, weights)) + scales[:, :, None]
            logs += batch.exit_scales[:, None]
            self.log_weights[..., batch.gaps] = logs.transpose(1, 2, 0)
            self.underflowed[..., batch.gaps] = lost.transpose(1, 2, 0)
            if 2 * k * lattice.grid.G * batch.gaps.stop < _KEPT:
                self._batches[n] = batch

    def _reachable(self, gaps: slice) -> Any:
        """(gaps, K, K): whether a weight of zero can only be an underflow."""
        prior, closed = self.lattice.model.prior, ~self.gaps.trailing[gaps, None, None]
        if (allowed := prior.transition > 0).all():
            return closed
        lengths, which = np.unique(self.gaps.lengths[gaps], return_inverse=True)
        linked = np.array([np.linalg.matrix_power(allowed, n + 1) for n in lengths])[which]
        linked[self.gaps.leading[gaps]] = prior.initial > 0
        return linked & closed

    def error(self, filtered: Array, smoothed: Array) -> float:
        """An estimate of the log-likelihood's error, from this grid alone."""
        logs = np.log(self.opening(filtered).T)[:, None] + self.log_weights
        pairs = np.exp(logs - np.maximum(logs.max(axis=0), -1e300))
        pairs *= smoothed[:, self.gaps.closings] / (pairs.sum(axis=0) + 1e-300)
        errors = np.einsum("ijg,gij->g", pairs, np.minimum(self._doubts, 1e6))
        # The errors' signs mostly differ, but not between gaps whose neighbours are tied.
        ties = len(errors) / len(np.unique(self.data.filled[self.gaps.closings]))
        total = np.sqrt(ties * (errors @ errors)) + 0.1 * errors.sum()
        return float(total + 10 * self.lattice.roughness * np.sqrt(self.data.n_missing))

    def out_of_range(self, filtered: Array) -> bool:
        """Whether some gap is likely to be crossed by a step that underflowed."""
        if not len(gaps := np.flatnonzero(self.underflowed.any(axis=(0, 1)))):
            return False
        logs = np.log(self.opening(filtered)[gaps].T)[:, None] + self.log_weights[..., gaps]
        return bool((self.underflowed[..., gaps] & (logs > logs.max(axis=(0, 1)) - 14)).any())

    def _require_room(self) -> None:
        length, size = int(self.gaps.lengths.max()), self.lattice.grid.G
        if length * size > _MOST:
            raise InputError(
                f"the laws of {length:,} consecutive unknown rows, on {size:,} nodes each, are "
                "too many to hold; split the series there, or fix a smaller gap_nodes"
            )

    def _places(self, gaps: slice) -> tuple[Indices, Indices, tuple[Array, Array]]:
        return self.gaps.firsts[gaps], self.gaps.lengths[gaps], (self.evidence, self._factors)

    def batches(self, final: bool = False, exits: bool = True) -> Iterator[Batch]:
        """All batches, or only the `final` one. Their `exits` may be empty unless asked for."""
        for batch in self._batches[-final:]:
            yield self._batch(batch, exits) if isinstance(batch, slice) else batch

    def _batch(self, gaps: slice, with_exits: bool) -> Batch:
        lattice, y, runs = self.lattice, self.data.filled, self.gaps
        ends = runs.firsts[gaps] - 1, runs.closings[gaps]
        before, after = (Terms.at(lattice.model, y[rows], self.data.x_at(rows)) for rows in ends)
        entries, defects = lattice.entries(before)
        entries[runs.leading[gaps]], defects[runs.leading[gaps]] = lattice.initial, 0
        if lattice.model.drivers:
            entries *= self._factors[runs.firsts[gaps]][..., lattice.states]
        if self.data.opening and self.data.missing[0] and not gaps.start:
            entries[0] = self.data.opening.masses
        exits, scales = self._exits(gaps, after) if with_exits else np.empty((2, 0))
        rows = runs.rows[runs.offsets[gaps.start] : runs.offsets[gaps.stop]]
        return Batch(gaps, rows, before, after, entries, defects, exits, scales)

    def _exits(self, gaps: slice, after: Terms) -> tuple[Array, Array]:
        lattice, trailing = self.lattice, self.gaps.trailing[gaps]
        exits, scales = lattice.exits(after)
        if lattice.model.drivers:
            exits *= self._factors[self.gaps.closings[gaps]][:, lattice.states].swapaxes(1, 2)
        exits[trailing] = lattice.states == np.arange(lattice.model.K)[:, None]
        scales[trailing] = 0
        return exits, scales

    def overwrite(self, log_weights: Array, rows: slice) -> None:
        """In a block of steps, make each gap a wait in one state and then its collapsed step."""
        k, runs = len(log_weights), self.gaps
        waiting = np.flatnonzero(self.data.missing[rows])
        log_weights[..., waiting] = np.log(np.eye(k))[..., None]
        log_weights[..., waiting[self.data.starts[rows][waiting]]] = -np.log(k)
        closed = slice(*np.searchsorted(runs.closings, [rows.start, rows.stop]))
        steps = self.log_weights[..., closed]
        if self.evidence.size:  # a trailing gap's last row has had its evidence already
            closing = self.evidence[:, runs.closings[closed]]
            steps = steps + np.log(np.where(runs.trailing[closed], 1.0, closing))
        log_weights[..., runs.closings[closed] - rows.start] = steps

    def opening(self, filtered: Array) -> Array:
        """(gaps, K) the filter before each gap, to keep before smoothing overwrites it."""
        return np.where(self.gaps.leading, 1.0, filtered[:, self.gaps.firsts - 1]).T + 1e-300

    def by_state(self, masses: Array) -> Array:
        """Sums over each state's nodes, along the last axis."""
        return np.add.reduceat(masses, self.band.edges[:-1], axis=-1)

    def filtered(
        self, opening: Array, final: bool = False, exits: bool = False
    ) -> Iterator[Inside]:
        """The laws of the missing rows given the rows before them."""
        self._require_room()
        for batch in self.batches(final, exits):
            before, places = np.ascontiguousarray(opening[batch.gaps]), self._places(batch.gaps)
            yield Inside(batch, kernels.filter_nodes(self.band, batch.entries, before, *places))

    def smoothed(
        self, opening: Array, probs: Array, pairs: Array, tally: tuple[Array, Array] | None = None
    ) -> Iterator[Inside]:
        """The laws given all rows. Also corrects `probs` and `pairs` in and around the gaps.

        `tally` adds up the steps between missing rows: by entry of the band, and by (state, node).
        """
        runs, closing = self.gaps, np.ascontiguousarray(probs[:, self.gaps.closings].T)
        opening = np.ascontiguousarray(opening)
        for inside in self.filtered(opening, exits=True):
            batch, gaps = inside.batch, inside.batch.gaps
            steps = batch.entries, batch.exits
            if tally:
                steps = inside.entering, inside.leaving = steps[0].copy(), steps[1].copy()
            arguments = (*self._places(gaps), pairs, tally or (np.empty(0), np.empty((0, 0))))
            ends = opening[gaps], closing[gaps]
            kernels.smooth_nodes(self.band, inside.masses, steps, ends, *arguments)
            if tally:
                inside.entering[runs.leading[gaps]] = inside.leaving[runs.trailing[gaps]] = 0
            sums = self.by_state(inside.masses)
            if (lost := ~sums.any(axis=1)).any():  # see `underflowed`
                inside.masses[lost] = self.lattice.initial
                sums[lost] = self.by_state(self.lattice.initial)
            probs[:, batch.rows] = sums.T
            yield inside
        pairs[..., self.data.first_rows] = 0

    def draw(self, paths: Indices, rng: np.random.Generator) -> Array:
        """Complete (draws, N) paths inside the gaps; return the (draws, missing rows) values."""
        self._require_room()
        ends = np.stack([paths[:, self.gaps.firsts - 1], paths[:, self.gaps.closings]], axis=1)
        values, drawn = np.concatenate(self.lattice.values), []
        for batch in self.batches():
            steps = (batch.entries, batch.exits, np.ascontiguousarray(ends[..., batch.gaps]))
            uniforms = rng.random((len(paths), len(batch.rows)))
            nodes = kernels.draw_nodes(self.band, *steps, *self._places(batch.gaps), uniforms)
            paths[:, batch.rows] = self.lattice.states[nodes]
            drawn.append(values[nodes])
            for m, law in enumerate(self.lattice.model.margins if self.data.x is not None else ()):
                own = np.nonzero(self.lattice.states[nodes] == m)
                places = self.lattice.grid.lines[m].nodes[nodes[own] - self.lattice.grid.bounds[m]]
                drawn[-1][own] = law.at(self.data.x[batch.rows[own[1]]]).quantile(places)
        return np.concatenate(drawn, axis=1)
