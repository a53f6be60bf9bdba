"""Covariates and seasons, as the columns of a design matrix."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator

from latentia._numerics import Array
from latentia._validation import suggestion
from latentia.exceptions import InputError
from latentia.params import Effects

MAX_COLUMNS = 500
_WEEK = 7 * 86_400


class _Frozen(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Covariate(_Frozen):
    """A number, measured from `centre`; or a category, measured against the first of `levels`."""

    name: str
    centre: float = 0.0
    scale: float = Field(1.0, gt=0)  # a typical spread, which only the optimiser uses
    levels: list[str] = []

    @property
    def names(self) -> list[str]:
        return [f"{self.name}={level}" for level in self.levels[1:]] if self.levels else [self.name]


class Season(_Frozen):
    period: float = Field(ge=2)  # in rows
    harmonics: int = Field(1, ge=1, le=MAX_COLUMNS)


class Timetable(_Frozen):
    """Where seasons count the rows of a series that is closed at the same hours every week."""

    seconds: float = Field(gt=0)  # a step
    open: list[tuple[float, float]]  # spans of the week, in seconds from the start of a Thursday
    # Times, in seconds since 1970, with their rows' numbers: the first, and each after a holiday.
    anchors: list[tuple[float, int]] = Field(min_length=1)

    @classmethod
    def of(cls, sequences: Sequence[Array], seconds: float) -> Timetable | None:
        """None unless a weekly timetable accounts for nearly all the rows that are skipped."""
        stamps = np.unique(np.concatenate(sequences))
        slots = np.unique(stamps % _WEEK)
        runs = np.split(slots, np.flatnonzero(np.diff(slots) > 1.15 * seconds) + 1)
        if len(runs) > 100 or seconds > _WEEK / 7:
            return None
        spans = [(float(run[0]), float(run[-1]) + seconds) for run in runs]
        table = cls(seconds=seconds, open=spans, anchors=[(float(stamps[0]), 0)])
        steps = np.diff(table._open_steps(stamps))
        counted = np.where(np.isin(stamps[1:], [each[0] for each in sequences]), steps, 1)
        if len(late := np.flatnonzero(counted != steps)) > min(len(stamps) / 10, 2000):
            return None
        later = zip(stamps[late + 1].tolist(), counted.cumsum()[late].tolist(), strict=True)
        return table.model_copy(update={"anchors": [*table.anchors, *later]})

    def _open_steps(self, stamps: Any) -> Any:
        """Since the first anchor."""
        weeks, times = np.divmod(np.append(self.anchors[0][0], stamps), _WEEK)
        spent = sum(weeks * (b - a) + np.clip(times - a, 0, b - a) for a, b in self.open)
        return np.round((spent - np.ravel(spent)[0]) / self.seconds).astype(np.int64)[1:]

    def number(self, stamp: float) -> int:
        """The number of the row at this time."""
        time, row = max(
            (each for each in self.anchors if each[0] <= stamp), default=self.anchors[0]
        )
        return row + int(np.diff(self._open_steps([time, stamp]))[0])


class Design(_Frozen):
    """The `[design]` table. Seasons count steps of `seconds` from `origin`; without it, rows."""

    covariates: list[Covariate] = []
    seasons: list[Season] = []
    origin: float | None = None  # in seconds since 1970
    seconds: float = Field(1.0, gt=0)
    dated: bool = True  # if not, `origin` and `seconds` are in the units of an index of numbers
    count_rows: bool = False  # even where an index of row numbers skips
    timetable: Timetable | None = None  # which gives counting its start, from a time

    @model_validator(mode="after")
    def _distinct_columns(self) -> Design:
        if len(set(self.names)) < len(self.names) or len(self.names) > MAX_COLUMNS:
            raise ValueError(f"the columns must be distinct, and at most {MAX_COLUMNS}")
        return self

    @cached_property
    def _waves(self) -> dict[str, tuple[float, float]]:
        """Frequency and phase by name. A frequency that two periods share occurs once."""
        waves: dict[str, tuple[float, float]] = {}
        for season in sorted(self.seasons, key=lambda season: season.period):
            for n in range(1, min(season.harmonics, int(season.period // 2)) + 1):
                rate = n / season.period
                if all(abs(rate - other) > 1e-12 for other, _ in waves.values()):
                    waves[f"cos{n}@{season.period:g}"] = rate, 0.0
                    waves |= {f"sin{n}@{season.period:g}": (rate, 0.25)} if rate < 0.5 else {}
        return waves

    @cached_property
    def names(self) -> list[str]:
        return [*(name for each in self.covariates for name in each.names), *self._waves]

    @property
    def scales(self) -> Array:
        scales = [each.scale for each in self.covariates for _ in each.names]
        return np.array(scales + [1.0] * len(self._waves))

    def matrix(self, values: Mapping[str, Array], clock: Array) -> Array:
        """(N, C), from each covariate's numbers or level codes, and each row's time in steps."""
        columns = []
        for each in self.covariates:
            own = values[each.name]
            codes = range(1, len(each.levels))
            columns += (
                [own == n for n in codes] if each.levels else [(own - each.centre) / each.scale]
            )
        columns += [
            np.cos(math.tau * (rate * clock % 1 - lag)) for rate, lag in self._waves.values()
        ]
        return np.array(columns, dtype=float).reshape(-1, len(clock)).T

    def effects(self, table: Mapping[str, Any], shape: tuple[int, ...] = ()) -> Effects:
        """From coefficients by name, each for one unit of its covariate."""
        for name, value in table.items():
            if name not in self.names:
                raise InputError(f"[design] has no column {name!r}{suggestion(name, self.names)}")
            if np.shape(np.array(value, dtype=object)) != shape:
                raise InputError(f"the effect of {name!r} must have the shape {shape}")
        columns = [c for c, name in enumerate(self.names) if name in table]
        values = np.array([table[self.names[c]] for c in columns], dtype=float).reshape(-1, *shape)
        return Effects(columns, np.moveaxis(values, 0, -1) * self.scales[columns])

    def table_of(self, effects: Effects) -> dict[str, Any]:
        if not len(effects.columns):
            return {}
        values = np.moveaxis(effects.values / self.scales[effects.columns], -1, 0).tolist()
        return {self.names[c]: value for c, value in zip(effects.columns, values, strict=True)}


NO_DESIGN = Design()
