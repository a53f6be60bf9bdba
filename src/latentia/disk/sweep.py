"""The forward and backward passes over all chunks, keeping only the messages at their edges."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from latentia._numerics import Array
from latentia.disk.chunks import Chunks
from latentia.exceptions import IncompatibleObservationError
from latentia.markov import ForwardPass
from latentia.pmc.estimation.posterior import Posterior
from latentia.pmc.model import PMCModel
from latentia.pmc.observations import Opening
from latentia.pmc.phases import expanded, folded
from latentia.pmc.steps import filter_chain, warn_if_inaccurate
from latentia.regimes.record import state_moments


class Sweep:
    """Filters the chunks at once. Going back, each is filtered again from its opening."""

    def __init__(self, model: PMCModel, chunks: Chunks) -> None:
        self.model, self.chunks, self.exact = model, chunks, True
        self._chain = expanded(model)
        # By row: the filter at each edge; and, after going back, the state's law given all rows.
        self._openings: dict[int, Opening] = {}
        self._closings: dict[int, Array] = {}
        self._unknown, totals = Opening(np.full(self._chain.K, -math.log(self._chain.K))), []
        for rows in chunks.spans:
            if rows.start:  # a window is not the start of a sequence either
                self._openings.setdefault(rows.start, self._unknown)
            run = self._filtered(rows)
            if run.steps.crossing and rows not in chunks.grids:
                warn_if_inaccurate(run.steps)
                chunks.grids[rows] = run.steps.sufficient_grid
                if run.steps.sufficient_grid is not run.steps.crossing.lattice.grid:
                    run = self._filtered(rows)
            if len(rows) > 1:
                self._openings[rows[-1]] = Opening(run.message)
            self.exact &= run.steps.exact
            totals.append(run.log_lik)
        self.log_lik = math.fsum(totals)

    def _filtered(self, rows: range, **options: bool) -> ForwardPass:
        self.chunks.report(rows.start / len(self.chunks.series))
        data = self.chunks.observed(rows)
        data.opening, data.closing = self._openings.get(rows.start), self._closings.get(rows[-1])
        try:
            return filter_chain(self._chain, data, self.chunks.grids.get(rows), **options)
        except IncompatibleObservationError as error:
            vars(error)["row"] += rows.start
            raise

    def backwards(self, smooth: Callable[[ForwardPass], Array], **options: bool) -> None:
        """Hand each chunk's pass, last first, to `smooth`, which returns row 0's posterior."""
        for rows in reversed(self.chunks.spans):
            first = smooth(self._filtered(rows, **options))
            self._closings[rows.start] = first / first.sum()

    def edges(self) -> Iterator[ForwardPass]:
        """After going back: each row that a chunk opened with, alone, under its posterior."""
        for rows in self.chunks.spans:
            if rows.start:
                data = self.chunks.observed(rows[:1])
                data.opening, data.closing = self._unknown, self._closings[rows.start]
                yield filter_chain(self._chain, data, self.chunks.grids.get(rows), revisit=True)

    def measured(self) -> dict[str, Any]:
        """Go back, and return the fields of a record that depend on the data."""
        parts, series = [], self.chunks.series

        def smooth(run: ForwardPass) -> Array:
            posterior, skipped = Posterior.after(run), int(bool(run.steps.data.opening))
            probs = folded(self._chain, posterior.probs[:, skipped:])
            data = posterior.data.taken(slice(skipped, None), [probs.shape[1]])
            weights = probs @ ~np.isnan(data.y.reshape(len(data), -1))
            moments = state_moments(self.model, Posterior(data, probs, posterior.counts))
            parts.append((probs.sum(axis=1), weights, *np.nan_to_num(moments), data.n_missing))
            if (cells := run.steps.scores) and cells.collapses:  # its posteriors were clipped
                return cells.pulls(1).pairs[..., 0].sum(axis=0)
            return posterior.probs[:, 0]

        self.backwards(smooth)
        shares, weights, means, sds, missing = map(np.array, zip(*parts, strict=True))
        weights = (weights + 1e-300) / (weights + 1e-300).sum(axis=0)
        mean = (weights * means).sum(axis=0)
        return {
            "means": mean.tolist(),
            "sds": np.sqrt((weights * (sds**2 + (means - mean) ** 2)).sum(axis=0)).tolist(),
            "log_lik": self.log_lik,
            "n_obs": len(series) - int(missing.sum()),
            "n_missing": int(missing.sum()),
            "n_sequences": 1,
            "exact": self.exact,
            "shares": (shares.sum(axis=0) / len(series)).tolist(),
        }

    def probs(self) -> Iterator[Array]:
        """After going back: (K, n) laws of the states given all rows, in the rows' order."""
        for rows in self.chunks.spans:
            probs = Posterior.after(self._filtered(rows)).probs
            yield folded(self._chain, probs[:, bool(rows.start) :])
