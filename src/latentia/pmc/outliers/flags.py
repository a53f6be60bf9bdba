"""Flagging surprising rows, and keeping them out of the prediction of the rows after them."""

import logging
from dataclasses import dataclass
from typing import Any

import numpy as np

from latentia._numerics import Array, Indices, Mask
from latentia._numerics.bootstrap import checked_level
from latentia._numerics.parallel import numerical_work
from latentia._numerics.unit import Unit
from latentia.exceptions import InputError
from latentia.markov import ForwardPass
from latentia.pmc.gaps.grid import Planner
from latentia.pmc.gaps.lattice import Lattice
from latentia.pmc.model import PMCModel
from latentia.pmc.observations import Observations
from latentia.pmc.observing import observe
from latentia.pmc.outliers.predictive import (
    PredictivePIT,
    Predictor,
    p_values,
    pit_fields,
    require_one_channel,
)
from latentia.pmc.steps import ChainSteps, check_nodes, needs_grid

logger = logging.getLogger("latentia")

DEFAULT_ALPHA = 1e-3
_BH_ROUNDS = 10
_WINDOW = 32  # rows on each side of a flag
# A flag whose p-value is under this share of the threshold is hardly ever false.
_DECISIVE = 0.03


@dataclass(kw_only=True)
class OutlierFlags(PredictivePIT):
    """A row is flagged if and only if its p-value is under `threshold`.

    With `sequential`, flagged rows were integrated out of the filter, like missing ones.
    """

    flagged: Mask
    threshold: float
    alpha: float
    correction: str | None
    sequential: bool
    n_tests: int
    model: PMCModel

    @property
    def index(self) -> Indices:
        return np.flatnonzero(self.flagged)

    def to_frame(self) -> Any:
        return super().to_frame().assign(flagged=self.flagged)


class _Gate:
    """Filters the data with some rows hidden, on one lattice for as long as that will serve."""

    def __init__(self, model: PMCModel, data: Observations, nodes: int | None) -> None:
        self.predictor, self._given = Predictor(model, data), model
        self.model, self.data, self.nodes = self.predictor.model, data, nodes
        self._planner: Planner | None = None
        self._lattice: Lattice | None = None
        self._ungated: Any = None  # the PITs of the first look

    def look(self, hidden: Mask) -> None:
        data = self.data.with_values(np.where(hidden, np.nan, self.data.y))
        data.filled = self.data.filled
        if needs_grid(self.model, data):
            self._planner = self._planner or Planner(self.model)
            if self._planner.cover(data) or not self._lattice:
                self._lattice = Lattice(self.model, self._planner.grid(1, self.nodes))
        self.run: Any = None  # the last one is large
        self.run = ForwardPass(ChainSteps(self.model, data, lattice=self._lattice), by_row=True)
        self._gated, self.seen, self.probs = self.predictor.tails(self.run)
        self.hidden = hidden
        self._ungated = self._ungated or self._gated
        self.pit, self.p = self._gated, p_values(self._gated)

    def _flagged(self, threshold: float) -> Mask:
        """After a flag that may well be false, a row is let off if it follows on from that one."""
        p, pit = p_values(self._gated), self._gated
        rows = np.flatnonzero(self.hidden[:-1] & (p[1:] < threshold)) + 1
        doubtful = p[rows - 1] > _DECISIVE * threshold
        rows = rows[doubtful & (p_values(self._ungated[rows]) >= threshold)]
        self.pit = Unit(pit.p, pit.q)
        self.pit.p[rows], self.pit.q[rows] = self._ungated.p[rows], self._ungated.q[rows]
        self.p = p_values(self.pit)
        return self.predictor.impossible | (self.p < threshold)

    def _foreseen(self, flagged: Mask, threshold: float) -> Mask:
        """The flags as they settle in windows around these: a guess that saves whole passes."""
        counts = np.pad(np.cumsum(flagged), _WINDOW, mode="edge")
        counts[:_WINDOW] = 0
        before, after = counts[: -2 * _WINDOW], counts[2 * _WINDOW :]
        rows = np.flatnonzero(after > before)
        if len(flagged) < 200 * _WINDOW or not 0 < len(rows) < len(flagged) / 4:
            return flagged
        gate = _Gate(self._given, self.data.excerpted(rows), self.nodes)
        gate.look(self.predictor.impossible[rows])
        gate.settle(threshold)
        guess = flagged.copy()
        guess[rows] = gate.hidden
        return guess & (counts[_WINDOW:-_WINDOW] > before)  # a window's first rows lack a past

    def settle(self, threshold: float) -> None:
        """Hide exactly the rows that fall under the threshold when those before them are hidden.

        A row's p-value depends only on earlier rows, so each pass settles at least one more.
        """
        first = True
        while not np.array_equal(flagged := self._flagged(threshold), self.hidden):
            flagged, first = self._foreseen(flagged, threshold) if first else flagged, False
            # A long run of flags that is still growing is tried at twice its length.
            rows = np.flatnonzero(flagged)
            breaks = np.flatnonzero(np.diff(rows, prepend=-2, append=-2) != 1)
            ends, lengths = rows[breaks[1:] - 1], np.diff(breaks)
            growing = (lengths > 3) & ~self.hidden[ends] & self.hidden[ends - 1]
            for end, length in zip(ends[growing], lengths[growing], strict=True):
                flagged[end : end + length] = True
            self.look(flagged & ~self.data.missing)


def _bh_threshold(p: Array, alpha: float) -> float:
    m, small = np.count_nonzero(~np.isnan(p)), np.sort(p[p <= alpha])
    passing = np.flatnonzero(small <= alpha * np.arange(1, len(small) + 1) / m)
    return float(np.nextafter(alpha * (passing[-1] + 1) / m, 1)) if len(passing) else 0.0


def check_flagging(data: Observations, alpha: Any = DEFAULT_ALPHA, correction: Any = None) -> None:
    require_one_channel(data)
    checked_level("alpha", alpha)
    if correction not in (None, "bonferroni", "bh"):
        raise InputError(f'correction must be None, "bonferroni" or "bh", not {correction!r}')


@numerical_work()
def flag_outliers(
    model: PMCModel,
    Y: Any,
    *,
    alpha: float = DEFAULT_ALPHA,
    sequential: bool = True,
    correction: str | None = None,
    gap_nodes: int | None = None,
) -> OutlierFlags:
    """Flag the rows that are too surprising, given the rows before them.

    `alpha` is the rate of false flags per row; with `correction="bonferroni"` the chance of any;
    with `"bh"` their expected share of all flags. With `sequential`, a flagged row is left out of
    the filter, so that its neighbour is not flagged and a stuck sensor is. A false flag would then
    breed others, so the row after a narrow one is flagged only if it is surprising either way.
    """
    data = observe(model, Y)
    check_flagging(data, alpha, correction)
    if any(model.categories):
        raise InputError("named categories have no outliers")
    gate, threshold = _Gate(model, data, check_nodes(gap_nodes)), float(alpha)
    threshold /= max(data.n_observed, 1) if correction else 1
    gate.predictor.impossible &= ~data.missing
    gate.look(gate.predictor.impossible)
    for _ in range(_BH_ROUNDS):
        if sequential:
            gate.settle(threshold)
        if correction != "bh" or threshold == (threshold := _bh_threshold(gate.p, alpha)):
            break
    else:
        logger.warning("The false discovery threshold did not settle in %d rounds.", _BH_ROUNDS)
        gate.settle(threshold)
    return OutlierFlags(
        **pit_fields(gate.predictor, gate.run, gate.pit, gate.seen, gate.probs),
        flagged=gate.p < threshold,
        threshold=threshold,
        alpha=alpha,
        correction=correction,
        sequential=sequential,
        n_tests=data.n_observed,
        model=model,
    )
