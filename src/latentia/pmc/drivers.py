"""Transitions that depend on covariates: a multinomial logit for each state that is left.

Row n's covariates act on the step into row n. A sequence begins in the stationary law of its
first row's matrix.
"""

from collections.abc import Callable, Sequence
from typing import Self

import numpy as np

from latentia._numerics import Array, Mask
from latentia._numerics.optimize import QuasiNewton, Slope
from latentia._numerics.special import log_sum_exp
from latentia.markov import stationary_law, stationary_slopes
from latentia.params import Effects
from latentia.pmc.prior import Prior

_REACH = 30.0  # of an effect, in log odds for one sd of its covariate


class Drivers:
    """(K, K, C) `effects` on the log odds of each transition, against staying."""

    def __init__(self, effects: Effects, allowed: Mask) -> None:
        self.effects, self.allowed, k = effects, allowed, len(allowed)
        self.moving = allowed.copy()
        self.moving[np.arange(k), np.where(allowed.diagonal(), range(k), allowed.argmax(1))] = False

    @property
    def free(self) -> Array:
        return self.effects.values[self.moving].ravel()

    def with_free(self, x: Array) -> Self:
        values = self.effects.values.copy()
        values[self.moving] = x.reshape(-1, values.shape[2])
        return type(self)(Effects(self.effects.columns, values), self.allowed)

    def box(self) -> Array:
        return np.outer([-1, 1], np.maximum(np.abs(self.free), _REACH))

    def reordered(self, order: Sequence[int]) -> Self:
        pairs = np.ix_(order, order)
        return type(self)(
            Effects(self.effects.columns, self.effects.values[pairs]), self.allowed[pairs]
        )

    def log_factors(self, prior: Prior, x: Array) -> Array:
        """(K, K, T) logs of each row's transitions over the prior's own."""
        sums = self.effects.of(x)
        return sums - log_sum_exp(np.log(prior.transition)[..., None] + sums, axis=1)[:, None]

    def transitions(self, prior: Prior, x: Array) -> Array:
        return prior.transition[..., None] * np.exp(self.log_factors(prior, x))

    def first_laws(self, prior: Prior, x: Array) -> Array:
        """(K, T) laws of the first state of sequences that begin with these rows."""
        if prior.given is not None:
            return np.tile(prior.initial, (len(x), 1)).T
        matrices = self.transitions(prior, x).transpose(2, 0, 1).copy()
        return np.reshape(
            [stationary_law(matrix) for matrix in matrices], (-1, len(prior.matrix))
        ).T

    def scores(
        self, prior: Prior, x: Array, pairs: Array, probs: Array, starts: Mask
    ) -> tuple[Array, Array]:
        """(K, K, T) slopes in the logs of the prior's entries, and (P, T) in the effects."""
        matrices, pairs = self.transitions(prior, x), pairs.copy()
        for row in np.flatnonzero(starts) if prior.given is None else ():
            matrix = matrices[..., row].copy()
            pairs[..., row] = stationary_slopes(matrix, stationary_law(matrix), probs[:, row])
        misses = pairs - pairs.sum(axis=1, keepdims=True) * matrices
        scores = misses[self.moving][:, None] * x[:, self.effects.columns].T
        return misses, scores.reshape(-1, len(x))

    def fitted(self, prior: Prior, x: Array, pairs: Array) -> tuple[Prior, Self]:
        """The prior and the effects that suit these pair posteriors."""
        own, counts, no_starts = len(prior.free), pairs.sum(axis=2), np.zeros(len(x), dtype=bool)

        def objective(at: Array) -> tuple[float, Callable[[], Slope]]:
            moved, drivers = prior.with_free(at[:own]), self.with_free(at[own:])

            def slope() -> Slope:
                misses, scores = drivers.scores(moved, x, pairs, x, no_starts)
                base = prior.slope(at[:own], moved.about(misses.sum(axis=2), counts), counts)
                information = 0.5 * np.eye(len(at))
                information[:own, :own] = base.information()
                information[own:, own:] += scores @ scores.T
                return Slope(np.append(base.gradient, scores.sum(axis=1)), lambda: information)

            return float(np.vdot(pairs, np.log(drivers.transitions(moved, x) + 1e-300))), slope

        start, box = np.append(prior.free, self.free), np.hstack([prior.box(), self.box()])
        best = QuasiNewton(objective, start, box, tolerance=1e-2).climbed(least_gain=0.02)
        return prior.with_free(best[:own]), self.with_free(best[own:])
