"""What `disk.fit` and `disk.classify` return."""

from typing import Any

from latentia._numerics.bootstrap import checked_level
from latentia._numerics.parallel import numerical_work
from latentia.disk.chunks import Chunks
from latentia.disk.likelihood import ChunkedLikelihood
from latentia.disk.sweep import Sweep
from latentia.exceptions import InputError
from latentia.pmc.model import PMCModel
from latentia.pmc.uncertainty.errors import as_frame
from latentia.regimes.dataset import Dataset
from latentia.regimes.record import Record
from latentia.regimes.result import FitResult


class DiskResult(FitResult):
    """A `FitResult` whose rows stay on disk. `apply` gives a full one for a part of them.

    `passes` counts the times that the fit evaluated the likelihood of all rows.
    """

    def __init__(
        self, model: PMCModel, record: Record, fitted: Chunks | None = None, passes: int = 0
    ) -> None:
        super().__init__(model, record, None)
        self._fitted, self.passes = fitted, passes

    @property
    def dataset(self) -> Dataset:
        raise InputError(
            "the rows are on disk: latentia.disk.classify writes their states, and "
            "result.apply(rows) gives every other result for a part that fits in memory"
        )

    @numerical_work()
    def standard_errors(  # type: ignore[override]
        self, *, level: float = 0.95, all_rows: bool = False
    ) -> Any:
        """A table of `estimate`, `se`, `lower`, `upper` and `note`, by parameter.

        They are those of the summary, if it has any. Otherwise, or with `all_rows` or another
        `level`, they cost a pass over the rows for each parameter.
        """
        if self.record.errors and level == 0.95 and not all_rows:
            return as_frame(self.record.errors)
        if not (self._fitted and self.converged):
            raise InputError("standard errors need a fit to these rows that has converged")
        level, series = checked_level("level", level), self._fitted.series
        likelihood = ChunkedLikelihood(chunks := Chunks(series, self.model, self._fitted.size))
        rough = likelihood.slope_of(likelihood.start, Sweep(self.model, chunks))[1]
        curvature = likelihood.curvature(likelihood.start, rough, len(series))
        return as_frame(likelihood.errors(likelihood.start, curvature, self.columns, level))
