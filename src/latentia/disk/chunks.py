"""Where to cut a series so that a law of the state is all that one chunk owes the next."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from latentia._numerics import Mask
from latentia._validation import whole_number
from latentia.disk.series import Series
from latentia.exceptions import InputError
from latentia.pmc.gaps.grid import Grid
from latentia.pmc.model import PMCModel
from latentia.pmc.observations import Observations
from latentia.pmc.observing import checked_start, observe
from latentia.pmc.phases import expanded

_CHUNK_NUMBERS, _MOST_ROWS = 2**21, 250_000
_GAP_COST = 32  # a missing row that is integrated out needs the memory of this many others
_LONGEST = 40_000  # rows that cannot be cut
_FORGOTTEN = 100  # times the rows in which dependence falls by a factor of e


class UncuttableError(InputError):
    """A long stretch in which every row depends on values that are not known."""


def _memory(model: PMCModel) -> float:
    """The missing rows after which a value's influence is far below rounding."""
    if model.pair_margins:  # values then steer the states
        return math.inf
    copulas: Any = model.copulas
    links = [
        np.linalg.norm(c.matrix, 2) if model.joined else math.sin(abs(c.tau_k) * math.pi / 2)
        for c in copulas
        if c.n_params
    ]
    # Student's copula, for one, binds rows even at τ = 0.
    return _FORGOTTEN / max(1 - max([0.5, *links]), 1e-9)


def _ignore(share: float) -> None:
    pass


class Chunks:
    """A series as runs of rows, for models of one kind. Successive chunks share a row.

    With `windows`, only those are taken. `report` hears of each chunk that is read.
    """

    def __init__(
        self,
        series: Series,
        model: PMCModel,
        size: int | None = None,
        start: float | None = None,
        windows: Sequence[range] | None = None,
        report: Callable[[float], object] = _ignore,
    ) -> None:
        if model.design.covariates:
            raise InputError("a model with covariates cannot be applied to a series on disk")
        if model.d != series.d:
            raise InputError(f"the model has {model.d} channel(s), and the series {series.d}")
        if start is None and model.design.origin is not None:
            raise InputError(
                "this model's seasons follow the clock: give start, "
                "the number of rows from the first that was fitted to the first of this series"
            )
        k = expanded(model).K
        width = k * k + model.d * (1 + k * (4 + model.d) * model.joined) + len(model.design.names)
        usual = min(max(_CHUNK_NUMBERS // width, 1000), _MOST_ROWS)
        self.size = usual if size is None else whole_number("chunk_rows", size, 2)
        self.series, self.model, self.report = series, model, report
        self.start = 0.0 if start is None else checked_start(start)
        self.grids: dict[range, Grid] = {}  # across gaps; once chosen, each is kept
        self.spans = [span for each in windows or [range(len(series))] for span in self._cut(each)]

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"report": _ignore}

    def observed(self, rows: range) -> Observations:
        y = self.series.read(rows.start, rows.stop)
        data = observe(self.model, y, start=self.start + rows.start)
        data.offset = rows.start
        return data

    def _cut(self, window: range) -> Iterator[range]:
        first = window.start
        while (last := self._last_row(first, window.stop)) < window.stop - 1:
            yield range(first, last + 1)
            first = last
        yield range(first, window.stop)

    def _last_row(self, first: int, stop: int) -> int:
        """The first row, once the chunk is full, at which it may end."""
        model = self.model
        linked = any(copula.n_params or not model.joined for copula in model.copulas)
        if not (linked or model.pair_margins):
            return first + self.size - 1
        memory = _memory(model)
        for reach in (min(self.size, 1000), _LONGEST):
            ahead = math.ceil(memory) if memory < _LONGEST else 0
            data = self.observed(range(first, min(first + self.size + reach + ahead, stop)))
            costs = np.cumsum(1 + (_GAP_COST - 1) * data.missing[: self.size])
            full = max(1, int(np.searchsorted(costs, self.size)))
            allowed = self._is_known(data, slice(full, full + reach))
            if ahead:  # deep in a gap, nothing but the state reaches the next observed row
                seen = np.cumsum(~data.missing)
                rows = np.arange(full, full + len(allowed))
                allowed |= seen[np.minimum(rows + ahead, len(data) - 1)] == seen[rows - 1]
            if allowed.any():
                return first + full + int(allowed.argmax())
            if first + full + reach >= stop:
                return stop - 1
        lacks = "has a missing or rounded cell" if model.joined else "is missing"
        raise UncuttableError(
            f"each of the {_LONGEST:,} rows from row {first + full} (counting from 0) {lacks}, "
            "and this model's dependence cannot be carried through them in chunks; use a model "
            "without copulas or pair margins (--copulas none), or split the series there"
        )

    def _is_known(self, data: Observations, rows: slice) -> Mask:
        """Whether these rows' values, which the next step depends on, are known exactly."""
        if not (self.model.joined and len(data.y[rows])):
            return ~data.missing[rows]
        laws: list[Any] = [law.at(data.x_at(rows)) for law in self.model.margins]
        cells = [law.cells(data.y[rows]) for law in laws]
        return np.all([low == high for low, high, *_ in cells], axis=(0, 2))
