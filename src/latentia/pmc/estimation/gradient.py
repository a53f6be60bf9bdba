"""The exact log-likelihood as a function of a flat vector, with its gradient.

By Fisher's identity the gradient is the posterior mean of the complete-data score, so it costs
about one E-step whatever the number of parameters.
"""

from collections.abc import Callable

import numpy as np

from latentia._numerics import Array
from latentia._numerics.optimize import Slope
from latentia.errors import IncompatibleObservationError
from latentia.markov import Block, ForwardPass
from latentia.params import Packing
from latentia.pmc.model import PMCModel
from latentia.pmc.observations import Observations
from latentia.pmc.steps import ChainSteps, Terms


def _weighted(weights: Array, slopes: Array) -> Array:
    """Their product, in which a row of no weight counts for nothing even if it has no slope."""
    product = weights * slopes
    return product if np.isfinite(product.sum()) else np.where(np.isfinite(product), product, 0)


class Likelihood:
    """The log-likelihood over the free coordinates around `origin`."""

    def __init__(self, origin: PMCModel, data: Observations, fit_margins: bool = True) -> None:
        self.origin, self.data = origin, data
        self.margins = origin.margins if fit_margins else ()
        self.packing = Packing([origin.prior, *self.margins, *origin.copulas])
        boxes = [margin.box(data.floor) for margin in self.margins]
        self.box = np.hstack([origin.prior.box(), *boxes, *(c.box() for c in origin.copulas)])

    def restrain_switches(self) -> None:
        """Keep τ between different states from running to ±1.

        A rare switch can always be fitted exactly, for a likelihood without bound. Under this
        limit that gains less than BIC charges for the parameter, unless the states themselves are
        as smooth.
        """
        k, copulas = self.origin.K, self.origin.copulas
        smoothest = max((abs(copula.tau_k) for copula in copulas[:: k + 1]), default=0.0)
        limit = min(max(0.98, 1 - (1 - smoothest) / 3), 0.9985)
        for pair, place in enumerate(self.packing.slices[1 + len(self.margins) :]):
            if pair % (k + 1) and copulas[pair].n_params:
                ends = [copulas[pair].near(tau).free[0] for tau in (-limit, limit)]
                self.box[:, place.start] = sorted(ends)

    def model_at(self, x: Array) -> PMCModel:
        prior, *parts = self.packing.unpack(x)
        margins, copulas = parts[: len(self.margins)], parts[len(self.margins) :]
        return self.origin.replace(
            prior=prior, margins=tuple(margins) or self.origin.margins, copulas=tuple(copulas)
        )

    def __call__(self, x: Array) -> tuple[float, Callable[[], Slope]]:
        model = self.model_at(x)
        try:
            run = ForwardPass(ChainSteps(model, self.data), revisit=True)
        except IncompatibleObservationError:
            return -np.inf, NotImplemented
        return run.log_lik, lambda: self._slope(x, model, run)

    def _slope(self, x: Array, model: PMCModel, run: ForwardPass) -> Slope:
        k, own = model.K, self.packing.slices[0]
        counts, mixing = np.zeros((k, k)), np.zeros((k, k))
        size = len(x) - own.stop
        gradient, kept, products = np.zeros(size), np.empty((size, 0)), np.zeros((size, size))
        for block in run.smoothed_blocks(counts):
            products += kept @ kept.T  # the last block's waits until it is asked for
            kept = self._scores(model, block, run.probs[:, block.rows], mixing)[own.stop :]
            gradient += kept.sum(axis=1)
        first = run.probs[:, self.data.first_rows].sum(axis=1)
        log_slopes = (
            counts + mixing if model.pair_margins else model.prior.log_slopes(counts, first)
        )
        prior = self.origin.prior.slope(x[own], log_slopes, counts)

        def information() -> Array:
            """The scores' outer product, with a little added for parts that have few rows."""
            matrix = np.eye(len(x)) * 0.5
            matrix[own, own] = prior.information()
            matrix[own.stop :, own.stop :] += products + kept @ kept.T
            return matrix

        return Slope(np.concatenate([prior.gradient, gradient]), information)

    def _scores(self, model: PMCModel, block: Block, probs: Array, mixing: Array) -> Array:
        """(P, T) expected scores of each step; the prior's rows are left unset.

        With pair margins the prior also enters each step's mixture, which is added to `mixing`.
        """
        terms: Terms = block.context
        k, length = probs.shape
        scores = np.empty((len(self.packing.start), length))
        margin_slices = self.packing.slices[1 : 1 + len(self.margins)]
        copula_slices = self.packing.slices[1 + len(self.margins) :]
        # Weights on each margin's log-density and normal score, at a step's two rows.
        density_before, density_after = None, probs
        if terms.log_next is not None:
            pairs, shares = block.weights, np.exp(terms.log_next)
            leaving = pairs.sum(axis=1, keepdims=True) * shares[..., :-1]
            opening = (probs * self.data.starts[block.rows])[:, None] * shares[..., 1:]
            mixing += (opening - leaving).sum(axis=2)
            density_before = (pairs - leaving).reshape(k * k, length)
            density_after = (pairs.transpose(1, 0, 2) + opening).reshape(k * k, length)
        score_before, score_after = np.zeros((2, len(terms.units), length))
        left, right = [u[:-1] for u in terms.units], [u[1:] for u in terms.units]
        for (i, j), log_c in terms.log_c.items():
            a, b, weights = model.margin_index(i, j), model.margin_index(j, i), block.weights[i, j]
            slopes = _weighted(
                weights, np.array(model.copula(i, j)._slopes(left[a], right[b], log_c))
            )
            score_before[a] += slopes[0]
            score_after[b] += slopes[1]
            scores[copula_slices[i * k + j]] = slopes[2:]
        for m, (origin, rows) in enumerate(zip(self.margins, margin_slices, strict=True)):
            margin = model.margins[m]
            slopes = margin.density_slopes(terms.y, origin)
            scores[rows] = _weighted(density_after[m], slopes[:, -length:])
            if density_before is not None:
                scores[rows] += _weighted(density_before[m], slopes[:, :-1])
            if terms.log_c:
                slopes = margin.score_slopes(terms.y, terms.log_f[m], terms.units[m], origin)
                scores[rows] += _weighted(score_before[m], slopes[:, :-1])
                scores[rows] += _weighted(score_after[m], slopes[:, 1:])
        return scores
