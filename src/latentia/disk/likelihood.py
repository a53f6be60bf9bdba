"""The likelihood of a series in chunks: its gradient, its curvature and the errors from that."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri

from latentia._numerics import Array
from latentia.disk.chunks import Chunks
from latentia.disk.sweep import Sweep
from latentia.exceptions import IncompatibleObservationError
from latentia.markov import ForwardPass
from latentia.pmc.estimation.gradient import Likelihood
from latentia.pmc.observations import Observations
from latentia.pmc.uncertainty.errors import BOUNDARY, FIXED, UNIDENTIFIED, Estimate
from latentia.pmc.uncertainty.parameters import Parameter, named_parameters

_WINDOWS, _LEAST_WINDOW = 40, 2000
_STRIDE = 0.02  # of differences, in rough standard errors
_FLAT = 0.02  # information that does not settle a free coordinate to within a factor of e⁷


class Curvature(NamedTuple):
    matrix: Array  # minus the Hessian
    rough: Array  # the diagonal of the rough information, by the same rows
    shortfall: Array  # that of all rows over it; 1 if these rows are a fair sample


class ChunkedLikelihood(Likelihood):
    """Over the free coordinates around the model of `chunks`."""

    def __init__(self, chunks: Chunks) -> None:
        self.chunks, series = chunks, chunks.series
        pieces = [series.read(rows.start, rows.stop) for rows in series.windows(20_000, _WINDOWS)]
        # These data only set the least scale of a margin.
        super().__init__(chunks.model, Observations.of(np.concatenate(pieces), series.d))
        self.restrain_switches()

    def slope_of(self, x: Array, sweep: Sweep) -> tuple[Array, Array]:
        """The gradient, and the diagonal of a rough information matrix.

        By Fisher's identity, a chunk with both its messages gives the expected score of its rows
        as a sequence of their own. What its first row adds as a first row is taken off again.
        """
        total = np.zeros((2, len(x)))

        def add(run: ForwardPass, sign: int = 1) -> Array:
            slope = self._tied(self.on(run.steps.data)._slope(self._untied(x), sweep.model, run))
            total[:] += sign * np.array([slope.gradient, slope.information().diagonal()])
            return run.probs[:, 0]

        sweep.backwards(add, revisit=True)
        for run in sweep.edges():
            add(run, -1)
        return total[0], np.maximum(total[1], 0.5)

    def curvature(self, x: Array, rough: Array, rows: int) -> Curvature:
        """From about this many rows spread over the series, scaled up to all."""
        whole, series = self.chunks, self.chunks.series
        windows = series.windows(rows, min(_WINDOWS, max(rows // _LEAST_WINDOW, 1)), seed=1)
        sample = Chunks(series, whole.model, whole.size, whole.start, windows, whole.report)

        def slope(at: Array) -> tuple[Array, Array]:
            try:
                return self.slope_of(at, Sweep(self.model_at(at), sample))
            except IncompatibleObservationError:  # a margin's support ends at a row
                return np.nan * at, np.nan * at

        gradient, own = slope(x)
        share = series.count_observed(windows) / series.n_observed
        own = np.fmax(own / share, 0.5)
        steps = _STRIDE / np.sqrt(own)
        steps[x + steps > self.box[1]] *= -1
        matrix = np.reshape(
            [gradient - slope(x + move)[0] for move in np.diag(steps)], (len(x),) * 2
        )
        matrix /= steps[:, None]
        matrix = (matrix + matrix.T) / (2 * share)
        return Curvature(np.where(np.isfinite(matrix), matrix, np.diag(own)), own, rough / own)

    def errors(
        self,
        x: Array,
        curvature: Curvature,
        columns: Sequence[str],
        level: float = 0.95,
        order: Sequence[int] = (),
    ) -> list[Estimate]:
        """By the delta method. With so many rows, intervals are symmetric.

        `order` renumbers the states.
        """
        units, z = curvature.rough**-0.5, float(ndtri((1 + level) / 2))
        free = np.abs(self.box - x).min(axis=0) > 0.05 * units
        matrix = (curvature.matrix * np.outer(units, units))[np.ix_(free, free)]
        values, vectors = np.linalg.eigh(matrix)
        axes = np.zeros((len(x), len(values)))
        axes[free] = vectors
        least = _FLAT * ((units[:, None] * axes) ** 2).sum(axis=0)
        axes /= np.sqrt(np.maximum(values, least))

        def named(at: Array) -> list[Parameter]:
            model = self.model_at(at)
            return named_parameters(model.reordered(order) if order else model, columns)

        def figures(at: Array) -> Array:
            return np.array([parameter.value for parameter in named(at)])

        steps = np.where(x + _STRIDE * units > self.box[1], -_STRIDE, _STRIDE)
        moved = [figures(x + move) - figures(x) for move in np.diag(steps * units)]
        slopes = np.transpose(moved) / steps
        found = []
        for p, slope in zip(named(x), slopes, strict=True):
            se, flat = (
                np.linalg.norm(slope @ axes[:, s]) for s in (values > least, values <= least)
            )
            cases = {
                FIXED: not slope.any(),
                UNIDENTIFIED: flat > se,
                BOUNDARY: not se or min(p.value - p.low, p.high - p.value) < 0.5 * se,
            }
            note = next((note for note, holds in cases.items() if holds), "")
            ends = max(p.value - z * se, p.low), min(p.value + z * se, p.high)
            known: Any = {} if note else {"se": se, "lower": ends[0], "upper": ends[1]}
            found.append(Estimate(parameter=p.name, estimate=p.value, note=note, **known))
        return found
