"""Maximising the likelihood of all rows in few passes, by curvature from a sample of them."""

from collections.abc import Callable

import numpy as np

from latentia._numerics import Array
from latentia._numerics.optimize import QuasiNewton, Slope
from latentia.disk.chunks import Chunks
from latentia.disk.likelihood import ChunkedLikelihood
from latentia.disk.sweep import Sweep
from latentia.exceptions import IncompatibleObservationError
from latentia.pmc.steps import GAP_TOLERANCE

_TOLERANCE = 0.02  # in nats; a step that would gain 1e-4 of it is not taken
_LEAST_SAMPLE = 20_000
_LEAST_CURVATURE = 1e-3  # in rough standard errors
_REGRIDS = 3


class Ascent:
    """`improved` hears of the best sweep so far, after each pass that finds a better one."""

    def __init__(self, chunks: Chunks, improved: Callable[[Sweep], object]) -> None:
        self.likelihood, self.improved = ChunkedLikelihood(chunks), improved
        self.chunks, self.passes = chunks, 0
        self.best: Sweep | None = None
        self.x, self.rough = self.likelihood.start, np.empty(0)

    def _objective(self, x: Array) -> tuple[float, Callable[[], Slope]]:
        self.passes += 1
        try:
            sweep = Sweep(self.likelihood.model_at(x), self.chunks)
        except IncompatibleObservationError:
            if self.best is None:
                raise
            return -np.inf, NotImplemented
        if self.best is None or sweep.log_lik > self.best.log_lik:
            self.best, self.x = sweep, x
            self.improved(sweep)

        def slope() -> Slope:
            gradient, self.rough = self.likelihood.slope_of(x, sweep)
            return Slope(gradient, lambda: self._information(x))

        return sweep.log_lik, slope

    def _information(self, x: Array) -> Array:
        """The curvature, for the price of half a pass, and made positive."""
        rows = max(len(self.chunks.series) // (2 * len(x) + 2), _LEAST_SAMPLE)
        matrix, rough, shortfall = self.likelihood.curvature(x, self.rough, rows)
        values, vectors = np.linalg.eigh(matrix / np.outer(rough, rough) ** 0.5)
        # The sample may hold too much or too little of a state. A great shortfall is more often
        # one wild row, and too stiff a matrix would end the ascent early.
        sizes = np.sqrt(rough * np.where(abs(shortfall - 1) < 0.1, 1, np.minimum(shortfall, 4)))
        vectors *= sizes[:, None]
        return vectors * np.maximum(np.abs(values), _LEAST_CURVATURE) @ vectors.T

    def run(self, max_passes: int) -> tuple[bool, str]:
        """Whether it reached a maximum, and why it ended. New grids must confirm that maximum."""
        for _ in range(_REGRIDS):
            climb = QuasiNewton(self._objective, self.x, self.likelihood.box, _TOLERANCE)
            while self.passes < max_passes and climb.step():
                pass
            if not climb.finished:
                return False, f"stopped after max_passes = {max_passes} passes over the rows"
            if not climb.converged:
                return False, "no step raised the likelihood, though its gradient is not zero"
            if not (count := len(self.chunks.grids)):
                return True, "converged"
            self.chunks.grids.clear()
            self.best = None
            if abs(self._objective(self.x)[0] - climb.value) < 2 * GAP_TOLERANCE * count:
                return True, "converged"
        return False, "the integrals across the gaps did not settle"
