"""A fit's stages: the search on an excerpt, the ascent on all rows, and what is kept of them."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from latentia import regimes
from latentia._checkpoints import finished
from latentia._files import PathLike
from latentia._numerics.parallel import numerical_work
from latentia._progress import progress_bar
from latentia._validation import whole_number
from latentia.disk.ascent import Ascent
from latentia.disk.checkpoint import Checkpoint
from latentia.disk.chunks import Chunks, UncuttableError
from latentia.disk.result import DiskResult
from latentia.disk.series import Series
from latentia.disk.sweep import Sweep
from latentia.disk.writing import write_states
from latentia.exceptions import INTERRUPTED, IncompatibleObservationError
from latentia.pmc.model import PMCModel
from latentia.regimes.record import Record

_WINDOW = 2500  # rows of the excerpt that lie together
_SEARCHES = 4
# Standard errors get as many rows as one pass over all, or this many parameters × states × rows.
# They get up to `_PATIENCE` times that where a smaller sample would not do.
_ERRORS_WORK, _GAP_COST, _PATIENCE = 3e7, 30, 5
# A fair sample has this many rows, and moves of each kind, and about its share of information.
_LEAST_ERRORS_ROWS, _LEAST_MOVES, _UNFAIR = 50_000, 100, 0.15


class Fitting:
    """`model` and `record` are the best so far, at every moment after the search."""

    model: PMCModel
    record: Record

    def __init__(
        self,
        series: Series,
        options: dict[str, Any],
        excerpt: int,
        chunk_rows: int | None,
        checkpoint: Checkpoint | None,
    ) -> None:
        self.series, self.options = series, options
        self.chunk_rows, self.checkpoint = chunk_rows, checkpoint
        seed = whole_number("seed", options["seed"], 0)
        self.windows = series.windows(excerpt, max(excerpt // _WINDOW, 4), seed)
        self.notes: list[str] = []
        self.ascent: Ascent | None = None

    def result(self, max_passes: int, out: PathLike | None) -> DiskResult:
        try:
            with numerical_work():  # which knows a Ctrl-C inside a compiled function
                self._fit(max_passes, out)
        except KeyboardInterrupt:
            if not hasattr(self, "record"):
                raise
            self.record.converged, self.record.reason = False, INTERRUPTED
        if not self.record.converged:
            self.record.findings.append(f"The fit is unfinished: {self.record.reason}.")
        made = (self.ascent.chunks, self.ascent.passes) if self.ascent else ()
        return DiskResult(self.model, self.record, *made)

    def _fit(self, max_passes: int, out: PathLike | None) -> None:
        if resumed := self.checkpoint and self.checkpoint.load():
            self.model, self.record = resumed
        for searches_left in reversed(range(_SEARCHES)):
            if not resumed:
                self._search()
            try:
                with progress_bar(None, self.options["progress"]) as show:
                    return self._finish(max_passes, out, show)
            except IncompatibleObservationError as error:  # such as the one negative value
                if not searches_left:
                    raise
                row = vars(error)["row"]
                self.windows = self.series.merged([*self.windows, range(row - 100, row + 100)])
            except UncuttableError:
                if self.options["copulas"] != "auto" or not searches_left:
                    raise
                self.options = self.options | {"copulas": None}
                self.notes.append(
                    "Copulas suit the excerpt better, but were left out: they cannot be carried "
                    "in chunks through so long a run of missing or rounded cells."
                )
            resumed = None

    def _search(self) -> None:
        series, count = self.series, sum(map(len, self.windows))
        pieces = [
            pd.DataFrame(
                series.read(rows.start, rows.stop),
                pd.RangeIndex(rows.start, rows.stop),
                series.names,
            )
            for rows in self.windows
        ]
        found = regimes.fit(pieces if len(pieces) > 1 else pieces[0], **self.options)
        model, findings = found.model, [*found.findings, *self.notes]
        if count < len(series):
            findings.append(
                f"The states and families were chosen on {count:,} rows spread over the series, "
                "to which the candidates and any notes above refer."
            )
            # A move that the excerpt lacks may well occur elsewhere, and 0 is a poor start for it.
            prior = model.prior.with_free(np.maximum(model.prior.free, math.sqrt(0.3 / count)))
            model = model.replace(prior=prior)
        kept = {key: getattr(found.record, key) for key in ("columns", "options", "candidates")}
        record = Record(
            **kept, findings=findings, reading={"missing": list(map(str, series.codes))}
        )
        record.reason = "only an excerpt has been fitted"
        self.model, self.record = model, record
        finished(found)
        self._save()

    def _save(self) -> None:
        if self.checkpoint:
            self.checkpoint.save(self.model, self.record)

    def _improved(self, sweep: Sweep) -> None:
        seen = self.series.n_observed
        sizes = {"n_obs": seen, "n_missing": len(self.series) - seen, "n_sequences": 1}
        ending = {"converged": False, "reason": "the fit was still running", "exact": sweep.exact}
        record = self.record.model_copy(update={"log_lik": sweep.log_lik, **sizes, **ending})
        self.model, self.record = sweep.model, record
        self._save()

    def _finish(self, max_passes: int, out: PathLike | None, show: Callable[[str], object]) -> None:
        chunks = Chunks(self.series, self.model, self.chunk_rows)
        self.ascent = ascent = Ascent(chunks, self._improved)
        stage = ""
        chunks.report = lambda share: show(f"{stage or f'pass {ascent.passes}'}, at {share:.0%}")
        self.record.converged, self.record.reason = ascent.run(max_passes)
        self._save()
        sweep, stage = ascent.best, "smoothing"
        assert sweep
        fields = sweep.measured()
        order = list(range(self.model.K))
        settled = any(self.options[key] is not None for key in ("fixed", "forbidden"))
        if not (settled or np.ndim(self.options["durations"])):
            order = np.lexsort(np.array([fields["sds"], fields["means"]])[..., 0]).tolist()
        fields |= {key: [fields[key][i] for i in order] for key in ("shares", "means", "sds")}
        record = self.record.model_copy(update=fields)
        self.model, self.record = sweep.model.reordered(order), record
        if record.converged:
            stage = "standard errors"
            self._add_errors(ascent, order)
        if out is not None:
            stage, pieces = "writing", (probs[order] for probs in sweep.probs())
            write_states(pieces, len(self.series), self.model.state_names, out)

    def _add_errors(self, ascent: Ascent, order: list[int]) -> None:
        """From a sample if it is a fair one, or from all rows; unless that would take long."""
        n, joint = len(self.series), self.model.prior.joint
        work = _ERRORS_WORK / self.model.K / (_GAP_COST if ascent.chunks.grids else 1)
        usual = max(n, work) / (len(ascent.x) + 1)
        least = max(_LEAST_ERRORS_ROWS, _LEAST_MOVES / joint.min(initial=1, where=joint * n > 0.5))
        for rows in sorted({min(int(max(usual, least)), n), n}):
            if rows > _PATIENCE * usual:
                return
            found = ascent.likelihood.curvature(ascent.x, ascent.rough, rows)
            if rows == n or np.abs(found.shortfall - 1).max() < _UNFAIR:
                break
        record = self.record
        record.errors = ascent.likelihood.errors(ascent.x, found, record.columns, order=order)
        if rows < n:
            record.findings.append(f"The standard errors rest on a sample of {rows:,} rows.")
