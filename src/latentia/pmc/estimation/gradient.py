"""The exact log-likelihood as a function of a flat vector, with its gradient.

By Fisher's identity the gradient is the posterior mean of the complete-data score, so it costs
about one E-step whatever the number of parameters.
"""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from latentia._numerics import Array
from latentia._numerics.optimize import Slope
from latentia.exceptions import IncompatibleObservationError
from latentia.markov import Block, ForwardPass
from latentia.params import Packing
from latentia.pmc.estimation.gap_scores import GapScores, weighted
from latentia.pmc.gaps.grid import Grid
from latentia.pmc.model import PMCModel
from latentia.pmc.observations import Observations
from latentia.pmc.steps import filter_chain
from latentia.pmc.terms import Terms


class Likelihood:
    """The log-likelihood over the free coordinates around `origin`, on a frozen `grid` if any."""

    def __init__(
        self,
        origin: PMCModel,
        data: Observations,
        fit_margins: bool = True,
        fit_mechanism: bool = False,
        grid: Grid | None = None,
    ) -> None:
        self.origin, self.data, self.grid = origin, data, grid
        self.margins = origin.margins if fit_margins else ()
        self.mechanisms = [origin.missingness] if fit_mechanism and origin.missingness else []
        self.packing = Packing([origin.prior, *self.mechanisms, *self.margins, *origin.copulas])
        boxes = [part.box() for part in (origin.prior, *self.mechanisms)]  # type: ignore[attr-defined]
        boxes += [margin.box(data.floor) for margin in self.margins]
        self.box = np.hstack([*boxes, *(copula.box() for copula in origin.copulas)])
        slices = self.packing.slices[1 + len(self.mechanisms) :]
        self._margin_slices = slices[: len(self.margins)]
        self._copula_slices = slices[len(self.margins) :]

    def restrain_switches(self) -> None:
        """Keep τ between different states from running to ±1.

        A rare switch can always be fitted exactly, for a likelihood without bound. Under this
        limit that gains less than BIC charges for the parameter, unless the states themselves are
        as smooth.
        """
        k, copulas = self.origin.K, self.origin.copulas
        smoothest = max((abs(copula.tau_k) for copula in copulas[:: k + 1]), default=0.0)
        limit = min(max(0.98, 1 - (1 - smoothest) / 3), 0.9985)
        for pair, place in enumerate(self._copula_slices):
            if pair % (k + 1) and copulas[pair].n_params:
                copula, (low, high) = copulas[pair], copulas[pair].tau_range
                for tau in {-limit * (low < -limit), limit * (high > limit)} - {0}:
                    rising = tau > 0 or high <= 0  # a rotation's parameter grows as τ falls
                    self.box[int(rising), place.start] = copula.near(tau).free[0]

    def model_at(self, x: Array) -> PMCModel:
        prior, *parts = self.packing.unpack(x)
        mechanism = parts.pop(0) if self.mechanisms else self.origin.missingness
        margins, copulas = tuple(parts[: len(self.margins)]), tuple(parts[len(self.margins) :])
        margins = margins or self.origin.margins
        return self.origin.replace(
            prior=prior, missingness=mechanism, margins=margins, copulas=copulas
        )

    def __call__(self, x: Array) -> tuple[float, Callable[[], Slope]]:
        model = self.model_at(x)
        try:
            run = filter_chain(model, self.data, self.grid, revisit=True)
        except IncompatibleObservationError:
            return -np.inf, NotImplemented
        return run.log_lik, lambda: self._slope(x, model, run)

    def _smoothed(self, run: ForwardPass, counts: Array) -> tuple[Iterable[Block], Any]:
        """The blocks with their pair posteriors, and the scores within gaps if there are any."""
        if not (crossing := run.steps.crossing):
            return run.smoothed_blocks(counts), None
        opening, blocks = crossing.opening(run.probs), list(run.smoothed_blocks())
        pairs, gaps = np.concatenate([b.weights for b in blocks[::-1]], axis=2), GapScores(crossing)
        for inside in crossing.smoothed(opening, run.probs, pairs, gaps.tally):
            gaps.add(inside)
        gaps.finish()
        counts += pairs.sum(axis=2)
        return [Block(block.rows, pairs[..., block.rows], block.context) for block in blocks], gaps

    def _slope(self, x: Array, model: PMCModel, run: ForwardPass) -> Slope:
        k, size = model.K, len(x)
        counts, mixing = np.zeros((k, k)), np.zeros((k, k))
        own = self.packing.slices[0]
        rest = slice(self.packing.slices[len(self.mechanisms)].stop, size)  # margins and copulas
        gradient, products, kept = np.zeros(size), np.zeros((size, size)), np.empty((size, 0))[rest]
        blocks, gaps = self._smoothed(run, counts)
        for block in blocks:
            products[rest, rest] += kept @ kept.T  # the last block's waits until it is asked for
            kept = self._scores(model, block, run.probs[:, block.rows], mixing, gaps)[rest]
            gradient[rest] += kept.sum(axis=1)
        if gaps:
            parts = [*gaps.at_nodes(self.margins, mixing), *gaps.within]
            gradient[rest] += np.concatenate([[], *parts])
        first = run.probs[:, self.data.first_rows].sum(axis=1)
        logs = counts + mixing if model.pair_margins else model.prior.log_slopes(counts, first)
        slopes = {own.start: self.origin.prior.slope(x[own], logs, counts)}
        if self.mechanisms and model.missingness:
            slopes[-1] = model.missingness.slope(self.data.mask_counts(run.probs))
        places = self.packing.slices[: len(slopes)]
        for place, slope in zip(places, slopes.values(), strict=True):
            gradient[place] = slope.gradient

        def information() -> Array:
            """The scores' outer product, with a little added for parts that have few rows."""
            matrix = products + 0.5 * np.eye(size)
            matrix[rest, rest] += kept @ kept.T
            for place, slope in zip(places, slopes.values(), strict=True):
                matrix[place, place] = slope.information()
            return matrix

        return Slope(gradient, information)

    def _scores(
        self, model: PMCModel, block: Block, probs: Array, mixing: Array, gaps: GapScores | None
    ) -> Array:
        """(P, T) expected scores of each step in the margins and copulas; other rows are unset.

        With pair margins the prior also enters each step's mixture, which is added to `mixing`.
        """
        terms: Terms = block.context
        data, rows, (k, length) = self.data, block.rows, probs.shape
        scores = np.empty((len(self.packing.start), length))
        seen = ~data.missing[rows]
        # Weights on each margin's log-density and normal score, at a step's two rows.
        density_before, density_after = None, probs * seen if data.n_missing else probs
        if model.pair_margins:
            shares, pairs = np.exp(terms.log_next), block.weights
            outgoing = pairs * ~np.append(data.missing[rows.start - 1], data.missing[rows][:-1])
            leaving = outgoing.sum(axis=1, keepdims=True) * shares[..., :-1]
            opening = (density_after * data.starts[rows])[:, None] * shares[..., 1:]
            mixing += (opening - leaving).sum(axis=2)
            density_before = (outgoing - leaving).reshape(k * k, length)
            density_after = (pairs.transpose(1, 0, 2) * seen + opening).reshape(k * k, length)
        score_before, score_after = np.zeros((2, len(terms.units), length))
        left, right = [u[:-1] for u in terms.units], [u[1:] for u in terms.units]
        for (i, j), log_c in terms.log_c.items():
            a, b, weights = model.margin_index(i, j), model.margin_index(j, i), block.weights[i, j]
            slopes = np.array(model.copula(i, j)._slopes(left[a], right[b], log_c))
            slopes = weighted(weights * data.intact[rows] if gaps else weights, slopes)
            score_before[a] += slopes[0]
            score_after[b] += slopes[1]
            scores[self._copula_slices[i * k + j]] = slopes[2:]
        if gaps and model.copulas:
            opened, closed = (
                slice(*np.searchsorted(ends, [rows.start, rows.stop]))
                for ends in (data.gaps.firsts, data.gaps.closings)
            )
            score_before[:, data.gaps.firsts[opened] - rows.start] += gaps.before[:, opened]
            closings = data.gaps.closings[closed] - rows.start
            score_after[:, closings] += gaps.after[:, closed]
            for place, by_gap in zip(self._copula_slices, gaps.copulas, strict=True):
                scores[place, closings] += by_gap[:, closed]
        for m, (origin, place) in enumerate(zip(self.margins, self._margin_slices, strict=True)):
            margin = model.margins[m]
            slopes = margin.density_slopes(terms.y, origin)
            scores[place] = weighted(density_after[m], slopes[:, -length:])
            if density_before is not None:
                scores[place] += weighted(density_before[m], slopes[:, :-1])
            if terms.log_c:
                slopes = margin.score_slopes(terms.y, terms.log_f[m], terms.units[m], origin)
                scores[place] += weighted(score_before[m], slopes[:, :-1])
                scores[place] += weighted(score_after[m], slopes[:, 1:])
        return scores
