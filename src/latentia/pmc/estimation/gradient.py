"""The exact log-likelihood as a function of a flat vector, with its gradient.

By Fisher's identity the gradient is the posterior mean of the complete-data score, so it costs
about one E-step whatever the number of parameters.
"""

import copy
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from latentia._numerics import Array
from latentia._numerics.optimize import Slope
from latentia._numerics.span import ends_of
from latentia._numerics.special import weighted
from latentia.copulas.intervals import link_slopes
from latentia.exceptions import IncompatibleObservationError
from latentia.markov import Block, ForwardPass
from latentia.params import Packing
from latentia.pmc import phases
from latentia.pmc.channels.scores import in_bins, lag_scores, margin_scores
from latentia.pmc.estimation.gap_scores import GapScores
from latentia.pmc.gaps.grid import Grid
from latentia.pmc.model import PMCModel
from latentia.pmc.observations import Observations
from latentia.pmc.sharing import ties
from latentia.pmc.steps import filter_chain
from latentia.pmc.terms import Terms


@dataclass
class _Tally:
    """What the prior's slope needs, gathered on the way back."""

    counts: Array  # expected transitions, between phases if there are any
    mixing: Array  # slopes in the logs of its entries, through pair margins or covariates
    gaps: GapScores | None = None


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
        self.drivers = [origin.drivers] if origin.drivers else []
        first: list[Any] = [origin.prior, *self.mechanisms, *self.drivers]
        self.packing = Packing([*first, *self.margins, *origin.copulas])
        boxes = [*(part.box() for part in first), *(law.box(data.floor) for law in self.margins)]
        for pair, copula in enumerate(origin.copulas):
            boxes.append(np.array([copula.free] * 2) if pair in origin.held_pairs else copula.box())
        self.box = np.hstack(boxes)
        slices = self.packing.slices[len(first) :]
        self._driver_slice = self.packing.slices[len(first) - 1]
        self._margin_slices = slices[: len(self.margins)]
        self._copula_slices = slices[len(self.margins) :]
        self._kept, self._ties = np.arange(len(self.packing.start)), None
        if origin.shared_effects and self.margins:
            self._kept, self._ties = ties(self.margins, self._margin_slices, len(self._kept))
        self.start, self.box = self.packing.start[self._kept], self.box[:, self._kept]

    def on(self, data: Any) -> Self:
        """The same coordinates, for other data."""
        other = copy.copy(self)
        other.data = data
        return other

    def _untied(self, x: Array) -> Array:
        """Every part's coordinates. Those of effects begin at 0, so the map is linear."""
        return x if self._ties is None else self._ties @ x

    def of_margin(self, n: int) -> slice:
        """Where its coordinates stand."""
        place = self._margin_slices[n]
        return slice(*self._kept.searchsorted([place.start, place.stop]))

    def restrain_switches(self) -> None:
        """Keep τ between different states from running to ±1.

        A rare switch can always be fitted exactly, for a likelihood without bound. Under this
        limit that gains less than BIC charges for the parameter, unless the states themselves are
        as smooth.
        """
        if self.origin.joined:
            return
        k, copulas = self.origin.K, self.origin.copulas
        smoothest = max((abs(copula.tau_k) for copula in copulas[:: k + 1]), default=0.0)
        limit = min(max(0.98, 1 - (1 - smoothest) / 3), 0.9985)
        for pair, place in enumerate(self._copula_slices):
            if pair % (k + 1) and copulas[pair].n_params and pair not in self.origin.held_pairs:
                copula, (low, high) = copulas[pair], copulas[pair].tau_range
                for tau in {-limit * (low < -limit), limit * (high > limit)} - {0}:
                    rising = tau > 0 or high <= 0  # a rotation's parameter grows as τ falls
                    self.box[int(rising), self._kept.searchsorted(place.start)] = copula.near(
                        tau
                    ).free[0]

    def model_at(self, x: Array) -> PMCModel:
        prior, *parts = self.packing.unpack(self._untied(x))
        mechanism = parts.pop(0) if self.mechanisms else self.origin.missingness
        drivers = parts.pop(0) if self.drivers else None
        margins, copulas = tuple(parts[: len(self.margins)]), tuple(parts[len(self.margins) :])
        margins = margins or self.origin.margins
        return self.origin.replace(
            prior=prior, missingness=mechanism, drivers=drivers, margins=margins, copulas=copulas
        )

    def __call__(self, x: Array) -> tuple[float, Callable[[], Slope]]:
        model = self.model_at(x)
        try:
            run = filter_chain(model, self.data, self.grid, revisit=True)
        except IncompatibleObservationError:
            return -np.inf, NotImplemented
        return run.log_lik, lambda: self._tied(self._slope(self._untied(x), model, run))

    def row_scores(self) -> Array:
        """Each row's expected scores at `origin`, but for those of the prior and the mechanism."""
        x, model = self._untied(self.start), self.origin
        run = filter_chain(model, self.data, self.grid, revisit=True)
        tally = _Tally(np.zeros([run.steps.model.K] * 2), np.zeros((model.K, model.K)))
        source = partial(self._of_channels, by_row=True) if model.joined else self._of_blocks
        blocks = list(source(x, model, run, tally))[::-1]
        return np.hstack(blocks)[self.packing.slices[len(self.mechanisms)].stop :]

    def _tied(self, slope: Slope) -> Slope:
        if (matrix := self._ties) is None:
            return slope
        return Slope(slope.gradient @ matrix, lambda: matrix.T @ slope.information() @ matrix)

    def _slope(self, x: Array, model: PMCModel, run: ForwardPass) -> Slope:
        chain, size, own = run.steps.model, len(x), self.packing.slices[0]
        tally = _Tally(np.zeros((chain.K, chain.K)), np.zeros((model.K, model.K)))
        rest = slice(self.packing.slices[len(self.mechanisms)].stop, size)  # those with scores
        gradient, products, kept = np.zeros(size), np.zeros((size, size)), np.empty((size, 0))[rest]
        for scores in (self._of_channels if model.joined else self._of_blocks)(
            x, model, run, tally
        ):
            products[rest, rest] += kept @ kept.T  # the last block's waits until it is asked for
            kept = scores[rest]
            gradient[rest] += kept.sum(axis=1)
        if gaps := tally.gaps:
            nodes = gaps.at_nodes(self.margins, tally.mixing)
            for place, part in (
                *zip(self._margin_slices, nodes, strict=True),
                *self._by_pair(chain, gaps.within),
            ):
                gradient[place] += part
        counts = phases.folded(chain, tally.counts, 2)
        first = run.probs[:, self.data.first_rows].sum(axis=1)
        if model.phases:
            logs = phases.log_slopes(model, chain, tally.counts, first)
        elif model.drivers:
            logs = model.prior.about(tally.mixing, counts)
        else:
            logs = (
                counts + tally.mixing
                if model.pair_margins
                else model.prior.log_slopes(counts, first)
            )
        slopes = {own.start: self.origin.prior.slope(x[own], logs, counts)}
        if self.mechanisms and model.missingness:
            probs = phases.folded(chain, run.probs)
            slopes[-1] = model.missingness.slope(self.data.mask_counts(probs))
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

    def _by_pair(self, chain: PMCModel, items: Iterable[Any]) -> Iterator[tuple[slice, Any]]:
        """Items of the chain's copulas that have parameters, with the place of those."""
        for pair, item in enumerate(items):
            if len(item):
                i, j = chain.pair_of(*divmod(pair, chain.K))
                yield self._copula_slices[i * self.origin.K + j], item

    def _driver_scores(self, model: PMCModel, block: Block, probs: Array, tally: _Tally) -> Array:
        assert model.drivers
        x, starts = self.data.x[block.rows], self.data.starts[block.rows]
        misses, scores = model.drivers.scores(model.prior, x, block.weights, probs, starts)
        tally.mixing += misses.sum(axis=2)
        return scores

    def _of_channels(
        self, x: Array, model: PMCModel, run: ForwardPass, tally: _Tally, by_row: bool = False
    ) -> Iterator[Array]:
        """Scores of a joined model, summed over runs of rows."""
        chain, cells = run.steps.model, run.steps.scores
        bins = len(self.data) if by_row else min(len(self.data), 200 + 3 * len(x))
        scores, pulls = np.zeros((len(x), bins)), cells.pulls(bins)
        for j in range(chain.K if self.margins else 0):
            own = chain.pair_of(j, j)[0]
            scores[self._margin_slices[own]] += margin_scores(cells, pulls, j, self.margins[own])
        pairs = [
            divmod(pair, chain.K) * bool(lag.n_params) for pair, lag in enumerate(chain.copulas)
        ]
        for place, (i, j) in self._by_pair(chain, pairs):
            scores[place] += lag_scores(cells, pulls, i, j, x[place])
        run.probs[:] = pulls.pairs.sum(axis=0)
        pulls.pairs[..., self.data.first_rows] = 0
        tally.counts += pulls.pairs.sum(axis=2)
        if model.drivers:
            block = Block(slice(None), pulls.pairs, None)
            scores[self._driver_slice] = in_bins(
                self._driver_scores(model, block, run.probs, tally), bins
            )
        yield scores

    def _smoothed(self, run: ForwardPass, tally: _Tally) -> Iterable[Block]:
        """The blocks with their pair posteriors. The scores within gaps go to `tally`."""
        if not (crossing := run.steps.crossing):
            return run.smoothed_blocks(tally.counts)
        opening, blocks = crossing.opening(run.probs), list(run.smoothed_blocks())
        pairs = np.concatenate([block.weights for block in blocks[::-1]], axis=2)
        tally.gaps = gaps = GapScores(crossing)
        for inside in crossing.smoothed(opening, run.probs, pairs, gaps.tally):
            gaps.add(inside)
        gaps.finish()
        tally.counts += pairs.sum(axis=2)
        return [Block(block.rows, pairs[..., block.rows], block.context) for block in blocks]

    def _of_blocks(
        self, x: Array, model: PMCModel, run: ForwardPass, tally: _Tally
    ) -> Iterator[Array]:
        """(P, T) expected scores of each step; the prior's and mechanism's rows are unset."""
        chain = run.steps.model
        for block in self._smoothed(run, tally):
            probs = phases.folded(chain, run.probs[:, block.rows])
            if model.phases:
                weights = phases.folded(chain, block.weights, 2) if block.context.log_c else probs
                block = replace(block, weights=weights, context=block.context.of_states(chain))
            scores = np.empty((len(x), probs.shape[1]))
            if model.drivers:
                scores[self._driver_slice] = self._driver_scores(model, block, probs, tally)
            pulls = self._copula_scores(model, chain, block, tally.gaps, scores)
            self._margin_scores(model, block, probs, pulls, tally.mixing, scores)
            yield scores

    def _copula_scores(
        self, model: PMCModel, chain: PMCModel, block: Block, gaps: GapScores | None, scores: Array
    ) -> Array:
        """Fill them in. Returns (2, margins, ends, T) slopes in the scores of a step's two rows."""
        terms: Terms = block.context
        data, rows, places = self.data, block.rows, terms.distinct[1]
        ends = len(ends_of(terms.units[0])) if terms.units else 0
        before, after = pulls = np.zeros((2, len(terms.units), ends, scores.shape[1]))
        for (i, j), log_c in terms.log_c.items():
            weights = block.weights[i, j] * data.intact[rows] if gaps else block.weights[i, j]
            slopes = link_slopes(model.copula(i, j), *terms.sides(model, i, j), log_c)
            slopes = weighted(weights, slopes[:, places])
            before[model.margin_index(i, j)] += slopes[:ends]
            after[model.margin_index(j, i)] += slopes[ends : 2 * ends]
            scores[self._copula_slices[i * model.K + j]] = slopes[2 * ends :]
        if gaps and model.copulas:
            opened, closed = (
                slice(*np.searchsorted(edges, [rows.start, rows.stop]))
                for edges in (data.gaps.firsts, data.gaps.closings)
            )
            firsts, closings = (
                data.gaps.firsts[opened] - rows.start,
                data.gaps.closings[closed] - rows.start,
            )
            before[..., firsts] += phases.folded(chain, gaps.before[..., opened])
            after[..., closings] += phases.folded(chain, gaps.after[..., closed])
            for place, by_gap in self._by_pair(chain, gaps.copulas):
                scores[place, closings] += by_gap[:, closed]
        return pulls

    def _margin_scores(
        self,
        model: PMCModel,
        block: Block,
        probs: Array,
        pulls: Array,
        mixing: Array,
        scores: Array,
    ) -> None:
        """With pair margins the prior also enters each step's mixture, which goes to `mixing`."""
        terms: Terms = block.context
        data, rows, (k, length) = self.data, block.rows, probs.shape
        seen = ~data.missing[rows]
        # Weights on each margin's log-density, at a step's two rows.
        before, after = None, probs * seen if data.n_missing else probs
        if model.pair_margins:
            shares, pairs = np.exp(terms.log_next), block.weights
            outgoing = pairs * ~np.append(data.missing[rows.start - 1], data.missing[rows][:-1])
            leaving = outgoing.sum(axis=1, keepdims=True) * shares[..., :-1]
            opening = (after * data.starts[rows])[:, None] * shares[..., 1:]
            mixing += (opening - leaving).sum(axis=2)
            before = (outgoing - leaving).reshape(k * k, length)
            after = (pairs.transpose(1, 0, 2) * seen + opening).reshape(k * k, length)
        for m, (origin, place) in enumerate(zip(self.margins, self._margin_slices, strict=True)):
            margin = model.margins[m].at(terms.x)
            slopes = margin.density_slopes(terms.y, origin)
            scores[place] = weighted(after[m], slopes[:, -length:])
            if before is not None:
                scores[place] += weighted(before[m], slopes[:, :-1])
            if terms.log_c:
                moves = margin.score_slopes(terms.y, terms.log_f[m], terms.units[m], origin)
                for end, slopes in enumerate(moves if moves.ndim > 2 else [moves]):
                    scores[place] += weighted(pulls[0, m, end], slopes[:, :-1])
                    scores[place] += weighted(pulls[1, m, end], slopes[:, 1:])
