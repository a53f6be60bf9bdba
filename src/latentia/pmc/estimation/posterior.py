"""The E-step: how much each row and each step belongs to each state and pair of states."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from latentia._numerics import Array, Indices
from latentia.markov import ForwardPass
from latentia.pmc.gaps.crossing import Inside
from latentia.pmc.gaps.grid import Grid
from latentia.pmc.model import PMCModel
from latentia.pmc.observations import Observations
from latentia.pmc.phases import folded
from latentia.pmc.steps import filter_chain


@dataclass
class Posterior:
    data: Observations
    probs: Array  # (K, N)
    counts: Array  # (K, K) expected transitions
    pairs: Array | None = None  # (K, K, N) by the step's later row; None for a plain chain
    log_lik: float = np.nan

    @classmethod
    def under(
        cls, model: PMCModel, data: Observations, nodes: int | Grid | None = None
    ) -> Posterior:
        run = filter_chain(model, data, nodes)
        return cls.after(run).folded(run.steps.model)

    @classmethod
    def after(
        cls,
        run: ForwardPass,
        visit: Callable[[Inside], object] | None = None,
        keep_pairs: bool = False,
    ) -> Posterior:
        """Smooth a filtered chain. `visit` sees the laws inside its gaps, a batch at a time."""
        model, data, crossing = run.steps.model, run.steps.data, run.steps.crossing
        if (cells := run.steps.scores) and cells.collapses:
            return cls._of_pairs(cells.pairs(), data, run.log_lik)
        opening, counts = crossing and crossing.opening(run.probs), np.zeros((model.K, model.K))
        dependent = bool(model.copulas or model.pair_margins or model.drivers or keep_pairs)
        pairs: Any = np.empty((model.K, model.K, len(data))) if dependent else None
        for block in run.smoothed_blocks(counts):
            if dependent:
                pairs[..., block.rows] = block.weights
        if crossing:
            for inside in crossing.smoothed(opening, run.probs, pairs):
                if visit:
                    visit(inside)
            counts = pairs.sum(axis=2)
        return cls(data, run.probs, counts, pairs, run.log_lik)

    @classmethod
    def _of_pairs(cls, pairs: Array, data: Observations, log_lik: float) -> Posterior:
        probs = pairs.sum(axis=0)
        pairs[..., data.first_rows] = 0
        return cls(data, probs, pairs.sum(axis=2), pairs, log_lik)

    @classmethod
    def of_path(cls, path: Indices, k: int, data: Observations) -> Posterior:
        """Certainty about the states."""
        return cls.of_weights((path == np.arange(k)[:, None]).astype(float), data)

    @classmethod
    def of_weights(cls, probs: Array, data: Observations) -> Posterior:
        """Rows whose states are independent, with these probabilities."""
        return cls(data, probs, (probs[:, :-1] * ~data.starts[1:]) @ probs[:, 1:].T)

    def folded(self, chain: PMCModel) -> Posterior:
        """Of the states, if it is of the phases of an expanded chain."""
        pairs = None if self.pairs is None else folded(chain, self.pairs, 2)
        probs, counts = folded(chain, self.probs), folded(chain, self.counts, 2)
        return Posterior(self.data, probs, counts, pairs, self.log_lik)

    def scaled(self, share: float) -> Posterior:
        """For data that hold each row several times."""
        pairs = None if self.pairs is None else share * self.pairs
        return Posterior(self.data, share * self.probs, share * self.counts, pairs)

    @property
    def first(self) -> Array:
        """Expected counts of the sequences' first states."""
        return self.probs[:, self.data.first_rows].sum(axis=1)

    def pair(self, i: int, j: int) -> Array:
        """The weight of (i, j) on each of the N − 1 steps."""
        if self.pairs is not None:
            return self.pairs[i, j, 1:]
        return self.probs[i, :-1] * self.probs[j, 1:] * ~self.data.starts[1:]

    def margin_weights(self, i: int, j: int | None = None) -> Array:
        """Each row's weight in a margin. f_ij rules the start of (i, j) and the end of (j, i)."""
        if j is None:
            return self.probs[i]
        return (np.append(self.pair(i, j), 0) + np.append(0, self.pair(j, i))) / 2
