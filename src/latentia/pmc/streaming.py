"""Filtering live data a row at a time, in constant time and memory.

Any model can advance by a forward pass over two rows, the first of which carries the filter so
far. The commonest steps take their weights from compiled formulas or from a cache instead.
"""

from __future__ import annotations

import functools
import math
from dataclasses import asdict, replace
from typing import Any, NamedTuple

import numpy as np
from pydantic import BaseModel, Field, model_validator

from latentia._files import PathLike
from latentia._numerics import Array
from latentia._numerics.bootstrap import checked_level
from latentia._numerics.parallel import numerical_work
from latentia._validation import validated, whole_number
from latentia.exceptions import IncompatibleObservationError, InputError
from latentia.markov import ForwardPass
from latentia.pmc import live_steps
from latentia.pmc.gaps.grid import MAX_NODES, Grid, Planner
from latentia.pmc.gaps.lattice import Lattice
from latentia.pmc.imputation import Forecast, forecast
from latentia.pmc.inference import filter_of
from latentia.pmc.margin_tables import Finite
from latentia.pmc.model import PMCModel, checked_model
from latentia.pmc.observations import LARGEST, Observations, Opening
from latentia.pmc.observing import checked_start, name_of, observe
from latentia.pmc.outliers.flags import DEFAULT_ALPHA
from latentia.pmc.outliers.predictive import Predictor, p_values
from latentia.pmc.phases import expanded, folded
from latentia.pmc.steps import ChainSteps, check_nodes, filter_chain, needs_grid

_CACHED_STEPS = 4096
_VERSION = 1


class Reading(NamedTuple):
    """What a row says. A missing one has no p-value, and is no outlier."""

    state_probs: Array
    p_value: float
    outlier: bool


class _Saved(BaseModel):
    """The `[stream]` table."""

    alpha: float
    n_rows: int = Field(ge=0)
    clock: float
    log_lik: float = Field(lt=math.inf)
    last: list[float] = []
    last_x: list[Finite] = []
    opening: dict[str, list[float]] = {}
    grid: Grid | None = None

    @model_validator(mode="after")
    def _sound(self) -> _Saved:
        if bool(self.n_rows) != bool(self.last) or np.isinf(self.last).any():
            raise ValueError("last must hold the last row")
        for key, values in self.opening.items():
            improper = key == "log_probs" and not -100 < max(values, default=0) < 1e-6
            if improper or not all(value < LARGEST for value in values):
                raise ValueError(f"opening.{key} is damaged")
        for line in self.grid.lines if self.grid else ():
            extent = line.reach + abs(line.lower) + abs(line.upper)
            if not (0 < line.size <= MAX_NODES and 0 < line.reach <= extent < 1e6):
                raise ValueError("the grid is damaged")
        return self


class Stream:
    """A chain's filter, which takes one row at a time.

    A row is an outlier if its predictive p-value is under `alpha`; it still enters the filter.
    `start` is the first row's number, for seasons. `gap_nodes` fixes the grid across gaps.
    """

    def __init__(
        self,
        model: PMCModel,
        alpha: float = DEFAULT_ALPHA,
        *,
        start: float = 0,
        gap_nodes: Any = None,
    ) -> None:
        self.model, self.alpha = checked_model(model), checked_level("alpha", alpha)
        self.n_rows, self.log_lik, self.clock = 0, 0.0, checked_start(start)
        self._chain, self._nodes = expanded(model), check_nodes(gap_nodes)
        self._opening, self._last = Opening(np.zeros(self._chain.K)), None
        self._last_x = np.zeros(len(model.design.names))
        self._lattice: Lattice | None = None
        self._cached = functools.lru_cache(_CACHED_STEPS)(self._step)
        self._quick = live_steps.quick_step(self._chain, self._cached)
        self._linked = bool(model.copulas or model.pair_margins or model.missingness)
        self._out = np.empty(self._chain.K + 2)

    def _cells(self, y: Any) -> Any:
        """A row of several channels, in the order in which they were fitted."""
        if not hasattr(y, "keys"):
            return [None] * self.model.d if not np.iterable(y) and name_of(y) is None else y
        cells = {str(name): value for name, value in y.items()}
        columns = self.model.table("fit").get("columns") or list(cells)
        if absent := [name for name in columns if name not in cells]:
            if columns == [f"y{n}" for n in range(len(cells))]:  # they had no names
                return list(cells.values())
            raise InputError(f"the row has no {absent[0]!r}; give NaN or None for a missing value")
        return [cells[name] for name in columns]

    def _rows(self, y: Any, **sides: Any) -> Observations:
        """The new row, after the last one if there was any."""
        y = self._cells(y) if self.model.d > 1 else y
        sides = {key: value for key, value in sides.items() if value is not None}
        cells, own = np.array([y], dtype=object), self.model.design.covariates
        if not own or "covariates" in sides or any(map(name_of, cells.ravel())):
            return self._continued(observe(self.model, cells, start=self.clock, **sides))
        # A gap needs no covariates: as in a batch, it carries the last.
        sides["covariates"] = {each.name: each.levels[:1] or [each.centre] for each in own}
        new: Any = observe(self.model, cells, start=self.clock, **sides)
        count = sum(len(each.names) for each in own)
        new.x[0, :count] = self._last_x[:count]
        return self._continued(new)

    def _continued(self, new: Observations) -> Observations:
        if self._last is None:
            return new
        y = np.concatenate([np.reshape(self._last, (1, *new.y.shape[1:])), new.y])
        data = new.taken(np.r_[0, : len(new)], [len(y)], y)
        data.opening = self._opening
        if data.x is not None:
            data.x[0] = self._last_x
        return data

    @numerical_work()
    def _step(self, last: float, y: float) -> tuple[Array, Array]:
        """The log weights and tails of a step between two values."""
        data = Observations.of(np.array([last, y]))
        weights = ChainSteps(self._chain, data, whole=True).log_weights(slice(1, 2))[0]
        return weights, Predictor(self._chain, data).steps[..., 1].copy()

    def _grid(self, data: Observations) -> Lattice | None:
        if self._lattice is None and needs_grid(self._chain, data):
            grid = (
                self._nodes
                if isinstance(self._nodes, Grid)
                else Planner(self._chain).grid(1 if self._nodes else 0, self._nodes)
            )
            self._lattice = Lattice(self._chain, grid)
        return self._lattice

    def _keep(self, run: ForwardPass) -> None:
        """Go on from the end of a pass."""
        steps, data = run.steps, run.steps.data
        opening = Opening(np.log(filter_of(run)[:, -1]))
        if steps.crossing and data.missing[-1]:
            inside = next(steps.crossing.filtered(steps.crossing.opening(run.probs), final=True))
            opening = replace(opening, masses=inside.masses[-1].copy())
        if steps.scores and (slot := (rows := steps.scores.rows).slots[-1]) >= 0:
            opening = replace(opening, means=rows.means[slot].copy(), covs=rows.covs[slot].copy())
        self._opening, self._last = opening, data.y[-1].tolist()
        self._last_x = self._last_x if data.x is None else data.x[-1].copy()

    @numerical_work()
    def _general(self, y: Any, covariates: Any, label: Any) -> tuple[Array, float]:
        if covariates is not None and not hasattr(covariates, "items"):
            raise InputError(f"covariates must map names to the row's values, not {covariates!r}")
        given = None if covariates is None else {name: [v] for name, v in covariates.items()}
        data = self._rows(y, covariates=given, labels=None if label is None else [label])
        run = ForwardPass(ChainSteps(self._chain, data, lattice=self._grid(data)))
        if data.missing[-1]:
            p = math.nan
        elif data.d == 1:
            p = float(p_values(Predictor(self._chain, data).tails(run)[0])[-1])
        else:
            p = live_steps.p_value_of_row(run.steps, self._opening)
        self._keep(run)
        self.log_lik += run.log_lik
        return np.exp(self._opening.log_probs), p

    def update(self, y: Any, covariates: Any = None, label: Any = None) -> Reading:
        """Take the next row: a value or a category, a sequence of them, or NaN or None for a gap.

        `covariates` maps names to this row's values; `label` is its state, if that is known. A row
        that raises an error leaves the stream as it was.
        """
        last, out = self._last, self._out
        simple = last is not None and covariates is None and label is None
        try:
            if (
                simple
                and self._quick
                and not (self._linked and (last != last or y != y))
                and self._quick(last, y, self._opening.log_probs, out)
            ):
                self._last, probs, p = y, out[2:].copy(), float(out[0])
                self.log_lik += float(out[1])
            else:
                probs, p = self._general(y, covariates, label)
        except IncompatibleObservationError:
            raise IncompatibleObservationError(
                f"row {self.n_rows} (counting from 0) holds {y}, which the model rules out"
            ) from None
        except InputError as error:  # which knows only of this row
            raise InputError(str(error).replace("row 0 (", f"row {self.n_rows} (", 1)) from None
        self.n_rows += 1
        self.clock += 1
        return Reading(
            folded(self._chain, probs) if self.model.phases else probs, p, p < self.alpha
        )

    @numerical_work()
    def after(self, Y: Any) -> Stream:
        """Forget all rows so far, and go on from the end of Y's last sequence instead."""
        run = filter_chain(self._chain, data := observe(self.model, Y), self._nodes)
        self._lattice = run.steps.crossing.lattice if run.steps.crossing else self._lattice
        self._keep(run)
        self.n_rows, self.log_lik = int(data.lengths[-1]), 0.0
        self.clock = float(self.n_rows if data.clock is None else data.clock[-1] + 1)
        return self

    def forecast(self, h: int, **options: Any) -> Forecast:
        """The laws of the next h rows. The options are `pmc.forecast`'s."""
        if self._last is None:
            raise InputError("a stream needs a row before it can forecast")
        data = Observations(np.array([self._last], dtype=float), [1])
        data.opening, data.clock = self._opening, np.array([self.clock - 1])
        data.x = self._last_x[None] if len(self._last_x) else None
        if self._opening.masses is not None and self._lattice:
            options["gap_nodes"] = self._lattice.grid
        return forecast(self.model, data, whole_number("h", h, 1), **options)

    def save(self, path: PathLike) -> None:
        """Write a model file that also holds the filter, for `Stream.load`."""
        parts = {
            key: np.ravel(value).tolist()
            for key, value in vars(self._opening).items()
            if value is not None
        }
        table: dict[str, Any] = {"version": _VERSION}
        table |= {key: getattr(self, key) for key in ("alpha", "n_rows", "clock", "log_lik")}
        table |= (
            {"last": np.ravel(self._last).astype(float), "last_x": self._last_x, "opening": parts}
            if self._last is not None
            else {}
        )
        grid = self._lattice.grid if self._lattice else self._nodes
        table |= {"grid": asdict(grid)} if isinstance(grid, Grid) else {}
        self.model.with_table("stream", table).save(path)

    @classmethod
    def load(cls, path: PathLike) -> Stream:
        """Resume a saved stream; or, from any other model file, begin one."""
        if not (table := (model := PMCModel(path)).table("stream")):
            return cls(model)
        if (version := table.get("version", 1)) != _VERSION:
            raise InputError(f"{path}: [stream] has version {version}; upgrade latentia to read it")
        saved = validated(_Saved, table, f"{path}: [stream]")
        stream = cls(model, saved.alpha, start=saved.clock, gap_nodes=saved.grid)
        stream.n_rows, stream.log_lik = saved.n_rows, saved.log_lik
        k, d = stream._chain.K, len(getattr(model.margins[0], "linked", ()))
        shapes = {
            "log_probs": k,
            "masses": saved.grid.G if saved.grid else 0,
            "means": (k, d),
            "covs": (k, d, d),
        }
        mismatch = InputError(f"{path}: [stream] does not match the model")
        if saved.grid and len(saved.grid.lines) != len(stream._chain.margins):
            raise mismatch
        try:
            if saved.last:
                stream._opening = Opening(
                    **{
                        key: np.reshape(values, shapes[key])
                        for key, values in saved.opening.items()
                    }
                )
                stream._last_x = np.reshape(saved.last_x, stream._last_x.shape)
                stream._last = np.reshape(saved.last, model.d if model.d > 1 else ()).tolist()
        except (KeyError, TypeError, ValueError):
            raise mismatch from None
        return stream
