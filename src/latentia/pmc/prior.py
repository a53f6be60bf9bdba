"""The law of successive states: a transition matrix, or a joint law of two states."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from latentia._numerics import Array, Indices, Mask
from latentia._numerics.optimize import QuasiNewton, Slope
from latentia.markov import stationary_law, stationary_slopes

# Keeps a fitted probability off exactly 0, which stands for a forbidden transition.
_TRACE = 1e-30


def _rows_normalised(matrix: Array) -> Array:
    sums = matrix.sum(axis=1, keepdims=True)
    return np.divide(matrix, sums, out=np.zeros(matrix.shape), where=sums > 0)


class Prior:
    """The free coordinates are square roots of the entries, before normalisation.

    On that scale the information is constant, and a probability whose best value is 0 gets there
    like any other. Entries that are exactly 0 stay so.
    """

    key: ClassVar[str]
    tied: ClassVar[bool]  # whether entry (j, i) moves with (i, j), and all are normalised together
    transition: Array
    joint: Array
    stationary: Array
    initial: Array  # the law of the first state, with state margins

    given: Array | None = None  # a fixed `initial`, in place of the stationary law
    held: Any = False  # a mask of the entries that are not fitted

    def __init__(self, matrix: Array) -> None:
        self.matrix = matrix

    def like(self, matrix: Array) -> Self:
        """Another matrix, under the same constraints."""
        return type(self)(matrix)

    def reordered(self, order: Sequence[int]) -> Self:
        return type(self)(self.matrix[np.ix_(order, order)])

    def about(self, log_slopes: Array, counts: Array) -> Array:
        """Slopes whose rows sum to 0, put on the footing of the counts, as `slope` expects."""
        return log_slopes + counts.sum(axis=1, keepdims=True) * self.transition

    def _totals(self, matrix: Array) -> Array:
        """The sums of the groups of entries that are normalised together, as a column."""
        return np.full((len(matrix), 1), matrix.sum()) if self.tied else matrix.sum(1)[:, None]

    @cached_property
    def _roots(self) -> Array:
        matrix = np.where(self.held, 0, self.matrix)
        return np.sqrt((matrix + matrix.T) / 2 if self.tied else matrix)

    @cached_property
    def moving_cells(self) -> tuple[Indices, ...]:
        """The entries that move: all that are allowed, but for the largest of each group."""
        roots = np.triu(self._roots) if self.tied else self._roots
        moving: Mask = roots > 0
        if self.tied:
            moving.flat[roots.argmax()] = False
        else:
            moving[np.arange(len(roots)), roots.argmax(axis=1)] = False
        return np.nonzero(moving)

    @property
    def free(self) -> Array:
        return self._roots[self.moving_cells]

    def box(self) -> Array:
        return np.repeat([[-np.inf], [np.inf]], len(self.moving_cells[0]), axis=1)

    def _squares(self, x: Array) -> Array:
        roots = self._roots.copy()
        roots[self.moving_cells] = x
        if self.tied:
            roots.T[self.moving_cells] = x
        return roots * roots + _TRACE * (self._roots > 0)

    def with_free(self, x: Array) -> Self:
        return self._sharing(self._squares(x))

    def _sharing(self, weights: Array) -> Self:
        """The prior whose fitted entries share what the held ones leave, in these proportions."""
        kept, totals = self.matrix * self.held, self._totals(weights)
        return self.like(kept + weights / np.maximum(totals, 1e-300) * (1 - self._totals(kept)))

    def slope(self, x: Array, log_slopes: Array, counts: Array) -> Slope:
        """The slope at x, from the derivatives in the logs of the entries there."""
        squares = self._squares(x)
        rows, columns = self.moving_cells
        totals, log_slopes = self._totals(squares) + 1e-300, np.where(self.held, 0, log_slopes)
        excess = log_slopes - squares / totals * self._totals(log_slopes)
        copies = 1 + self.tied * (rows != columns)
        excess = (excess + excess.T) / 2 if self.tied else excess

        def information() -> Array:
            total, size = totals[rows, 0], self._totals(counts)[rows, 0] + 1
            overlap = np.outer(copies * x, copies * x) * (self.tied | (rows == rows[:, None]))
            matrix = 4 * size / total * (np.diag(copies) - overlap / total)
            # The first states' law depends on ratios of entries, however small those are.
            ratios = (not self.tied) * np.abs(log_slopes - counts)[self.moving_cells]
            return matrix + np.diag(4 * ratios / squares[self.moving_cells])

        return Slope(
            2 * copies * x / squares[self.moving_cells] * excess[self.moving_cells], information
        )

    def log_slopes(self, counts: Array, first: Array) -> Array:
        """Derivatives of Σ counts·ln A + Σ first·ln initial in the logs of the entries."""
        raise NotImplementedError

    def fitted(self, counts: Array, first: Array, rough: bool = False) -> Self:
        """The prior that suits these expected counts of transitions and of first states.

        A `rough` one, which an exact method will improve, may ignore a few first states.
        """
        raise NotImplementedError


class Transitions(Prior):
    key, tied = "A", False

    def __init__(self, matrix: Array, initial: Array | None = None, held: Any = False) -> None:
        self.matrix = self.transition = np.ascontiguousarray(matrix)
        self.given, self.held, self.stationary = initial, held, stationary_law(self.transition)
        self.joint = self.stationary[:, None] * matrix
        self.initial = self.joint.sum(axis=0) if initial is None else initial

    def like(self, matrix: Array) -> Self:
        return type(self)(matrix, self.given, self.held)

    def reordered(self, order: Sequence[int]) -> Self:
        pairs, initial = np.ix_(order, order), self.given
        held = self.held[pairs] if np.ndim(self.held) else False
        return type(self)(self.matrix[pairs], None if initial is None else initial[order], held)

    def log_slopes(self, counts: Array, first: Array) -> Array:
        if self.given is not None:
            return counts
        return counts + stationary_slopes(self.transition, self.stationary, first)

    def fitted(self, counts: Array, first: Array, rough: bool = False) -> Self:
        """The exact maximum. The first state follows the stationary law, so it counts too."""
        allowed = self.matrix > 0
        if self.given is not None:
            return self._sharing((counts + _TRACE) * (self._roots > 0))
        # Returning from where sequences end to where they begin keeps every state recurrent.
        drift = counts.sum(axis=0) - counts.sum(axis=1)
        ends, beginnings = np.maximum(drift, 0), np.maximum(-drift, 0)
        balanced = counts + np.outer(ends, beginnings) / (2 * ends.sum() + _TRACE)
        start = self._sharing((balanced + _TRACE) * (self._roots > 0))
        if rough and first.sum() < 0.01 * counts.sum():
            return start

        def log_lik(prior: Prior) -> float:
            steps = counts[allowed] @ np.log(prior.matrix[allowed])
            return float(steps + first @ np.log(prior.stationary + 1e-300))

        if self.stationary.all() and np.abs(self.matrix.sum(axis=1) - 1).max() < 1e-12:
            start = max(start, self, key=log_lik)  # so that EM never loses ground

        # Where first states are few, fixed-point steps suffice, and need no K² × K² matrix.
        value = log_lik(start)
        for _ in range(5):
            slopes = start.log_slopes(counts, first) + _TRACE
            if (np.abs(slopes - counts) > counts / 2 + 1e-3).any():
                break
            moved = self._sharing(np.maximum(slopes, counts / 2 + _TRACE) * (self._roots > 0))
            if (gain := log_lik(moved) - value) < -1e-9:
                break
            start, value = moved, value + gain
            if gain < 0.02:
                return start

        def objective(x: Array) -> tuple[float, Callable[[], Slope]]:
            prior = start.with_free(x)
            return log_lik(prior), lambda: start.slope(x, prior.log_slopes(counts, first), counts)

        ascent = QuasiNewton(objective, start.free, start.box(), tolerance=1e-2)
        return start.with_free(ascent.climbed(least_gain=0.02))


class JointLaw(Prior):
    key, tied = "p", True

    def __init__(self, matrix: Array) -> None:
        self.matrix = self.joint = matrix
        self.stationary, self.initial = matrix.sum(axis=1), matrix.sum(axis=0)
        self.transition = _rows_normalised(matrix)

    def log_slopes(self, counts: Array, first: Array) -> Array:
        leaving = counts.sum(axis=1)[:, None] * self.transition
        return counts - leaving + first * _rows_normalised(self.joint.T).T

    def fitted(self, counts: Array, first: Array, rough: bool = False) -> Self:
        """The symmetrised counts: a pairwise chain is reversible."""
        if not counts.any():
            return self
        symmetric = (counts + counts.T + _TRACE) * (self._roots > 0)
        return type(self)(symmetric / symmetric.sum())
