"""From the options `covariates`, `season` and `effects` to a design, and to where it acts."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from latentia._numerics import Array
from latentia._validation import listed, one_of, validated, whole_number
from latentia.exceptions import InputError
from latentia.margins import Margin
from latentia.margins.layers import Layers, by_channel, relayered
from latentia.margins.regression import takes_effects
from latentia.params import Effects
from latentia.pmc.design import Covariate, Design, Timetable
from latentia.pmc.drivers import Drivers
from latentia.pmc.model import PMCModel
from latentia.pmc.observations import Observations, as_floats
from latentia.pmc.observing import (
    clock_of,
    design_matrix,
    first_time,
    is_numbered,
    joined,
    seconds_of,
)
from latentia.regimes.dataset import Dataset, categories_of

FEATURES = ("location", "scale", "transitions")
_GROUPS = {"margins": FEATURES[:2], "both": FEATURES} | {name: (name,) for name in FEATURES}
MAX_HARMONICS = 12
_CLEARLY = 5.0  # in nats


def covariate_of(name: str, column: Any) -> Covariate:
    if getattr(getattr(column, "dtype", None), "kind", "") in ("m", "M"):
        raise InputError(f"the covariate {name!r} holds times; give numbers, or a season")
    if levels := categories_of(column):
        covariate = Covariate(name=name, levels=levels)
        varies = len(levels) > 1
    else:
        try:
            values = as_floats(column)
        except InputError as error:
            raise InputError(f"the covariate {name!r}: {error}") from None
        values = values[np.abs(values) < 1e150]
        varies = len(values) > 1 and np.ptp(values) > 1e-150
        covariate = Covariate(
            name=name, **{"centre": values.mean(), "scale": values.std()} if varies else {}
        )
    if not varies:
        raise InputError(f"the covariate {name!r} never varies; leave it out")
    return covariate


def _seasons(season: Any, rows: int) -> dict[float, int | None]:
    """Each period with its number of harmonics, if that is given."""
    periods = [] if season is None else listed(season)
    given = list(season.items()) if isinstance(season, Mapping) else [(p, None) for p in periods]
    for period, count in given:
        if (
            isinstance(period, bool)
            or not isinstance(period, Real)
            or not 2 <= float(period) <= rows
        ):
            raise InputError(
                f"a season is a period from 2 to the {rows:,} rows of the data, not {period!r}"
            )
        if count is not None:
            whole_number(f"the harmonics of season {period}", count, 1, int(float(period)) // 2)
    return {float(period): count for period, count in given}


def _timings(indexes: Sequence[Any]) -> list[dict[str, Any]]:
    """The ways to place rows in their seasons, likelier first: by the index, or by counting.

    The two differ where the index skips. Skips that recur, as weekends do, suggest counting.
    """
    stamps: list[Any] = [seconds_of(index) for index in indexes]
    if any(each is None for each in stamps) or not len(
        steps := np.concatenate([np.diff(each) for each in stamps])
    ):
        return [{}]
    regular = np.abs(steps - (usual := np.median(steps))) < 0.15 * usual
    numbered = usual == 1 and is_numbered(indexes[0])
    counted: dict[str, Any] = {"count_rows": True} if numbered else {}
    if regular.mean() < 0.5:
        return [counted]
    seconds = float(usual if np.mean(steps[regular] == usual) > 0.9 else steps[regular].mean())
    followed = {} if numbered else {"origin": float(stamps[0][0]), "seconds": seconds}
    followed |= {"dated": False} if followed and not hasattr(indexes[0], "year") else {}
    if first_time(indexes[0]) is not None and not regular.all():
        counted["timetable"] = Timetable.of(stamps, seconds)
    runs = np.diff(np.flatnonzero(~regular))
    if len(runs) > 1 and np.mean(runs == np.median(runs)) > 0.7:
        return [counted, followed]
    return [followed] if regular.all() else [followed, counted]


def require_independent(design: Design, x: Array) -> None:
    columns = [
        c for c, name in enumerate(design.names) if c < sum(len(e.names) for e in design.covariates)
    ]
    if columns:
        values, vectors = np.linalg.eigh(np.atleast_2d(np.cov(x[:100_000, columns], rowvar=False)))
        if values[0] < 1e-11:
            tied = [repr(design.names[c]) for c in columns if abs(vectors[c, 0]) > 1e-3]
            raise InputError(
                f"the covariates {', '.join(tied)} determine each other, "
                "or do not vary on the observed rows"
            )


@dataclass(frozen=True)
class Regression:
    """`design` has the most harmonics that may be wanted; a model's effects use some columns."""

    design: Design
    features: Sequence[str]  # where it may act
    automatic: bool  # whether BIC says where it does
    fixed_harmonics: Sequence[float]  # the periods whose harmonics were given
    first_columns: Sequence[int]

    def _of_season(self, period: float) -> list[list[int]]:
        """The columns of each harmonic."""
        groups: dict[str, list[int]] = {}
        for c, name in enumerate(self.design.names):
            if c >= len(self._of_covariates) and name.endswith(f"@{period:g}"):
                groups.setdefault(name[3:], []).append(c)
        return list(groups.values())

    @property
    def _of_covariates(self) -> list[int]:
        return list(range(sum(len(each.names) for each in self.design.covariates)))

    def neighbours(self, columns: Sequence[int]) -> Iterator[list[int]]:
        """Sets of columns with the covariates in or out, or with a harmonic more or fewer."""
        now, blocks = set(columns), [self._of_covariates] * self.automatic
        for season in self.design.seasons:
            groups = self._of_season(season.period)
            used = sum(group[0] in now for group in groups)
            if season.period in self.fixed_harmonics:
                blocks += [[c for group in groups for c in group]] * self.automatic
            else:
                blocks += groups[used : used + 1] + groups[used - 1 : used] * (
                    used > 1 or self.automatic
                )
        return (sorted(now ^ set(block)) for block in blocks if block)

    def trimmed(self, model: PMCModel) -> PMCModel:
        """The model with a design of only the harmonics that it uses."""
        used, raw = {c for feature in FEATURES for c in columns_of(model, feature)}, model.raw
        for season in raw["design"].get("seasons", []):
            names = [
                self.design.names[group[0]]
                for group in self._of_season(season["period"])
                if group[0] in used
            ]
            season["harmonics"] = max((int(name[3:].split("@")[0]) for name in names), default=1)
        return PMCModel.from_dict(raw)


def columns_of(model: PMCModel, feature: str) -> list[int]:
    """The columns that act on a feature."""
    if feature == "transitions":
        return model.drivers.effects.columns if model.drivers else []
    return max(
        (getattr(Layers.of(law), feature).columns for law in model.margins[0].channels), key=len
    )


def _carried(effects: Effects, columns: Sequence[int]) -> Effects:
    carried = Effects.zero(columns, effects.values.shape[:-1])
    for c, value in zip(effects.columns, np.moveaxis(effects.values, -1, 0), strict=True):
        if c in columns:
            carried.values[..., carried.columns.index(c)] = value
    return carried


def acted_on(law: Margin, feature: str, columns: Sequence[int]) -> Margin:
    """The law with these columns on a feature of each channel that has it. New effects are 0."""

    def change(_: int, own: Margin) -> Margin:
        if feature not in takes_effects(type(own.core)):
            return own
        return relayered(own, **{feature: _carried(getattr(Layers.of(own), feature), columns)})

    return by_channel(law, change)


def with_columns(model: PMCModel, feature: str, columns: Sequence[int]) -> PMCModel:
    if feature != "transitions":
        return model.replace(
            margins=tuple(acted_on(law, feature, columns) for law in model.margins)
        )
    effects = model.drivers.effects if model.drivers else Effects.zero((), (model.K, model.K))
    drivers = Drivers(_carried(effects, columns), model.prior.matrix > 0)
    return model.replace(drivers=drivers if columns and model.K > 1 else None)


def _misfit(data: Observations, columns: Sequence[int]) -> float:
    """BIC/2 of a regression of each channel on these columns and on the row before."""
    rows, total = np.flatnonzero(data.intact)[:50_000], 0.0
    for y in data.y.reshape(len(data), -1).T:
        y = np.log(y) if np.nanmin(y) > 0 else y
        if len(own := rows[~np.isnan(y[rows] + y[rows - 1])]) > len(columns) + 10:
            y = (y - np.nanmean(y)) / np.nanstd(y)
            x = np.column_stack([np.ones(len(own)), y[own - 1], data.x[own][:, columns]])
            misses = y[own] - x @ np.linalg.lstsq(x, y[own])[0]
            total += (
                len(own) * math.log(misses.std() + 1e-12) + len(columns) * math.log(len(own)) / 2
            )
    return total


def regression_for(
    dataset: Dataset, covariates: Any, season: Any, effects: Any
) -> Regression | None:
    """It also gives the dataset's observations their design matrix."""
    data, names = dataset.observations, listed(effects) or [effects]
    seasons = _seasons(season, len(data))
    columns = {} if covariates is None else joined("covariates", covariates, data, dataset.indexes)
    automatic = names == ["auto"]
    if not (columns or seasons):
        if not automatic:
            raise InputError("effects says where covariates or seasons act, but none are given")
        return None
    wanted = {
        f
        for name in (["both"] if automatic else names)
        for f in _GROUPS[one_of("effects", name, _GROUPS)]
    }
    most = {
        period: count or min(MAX_HARMONICS, int(period // 2)) for period, count in seasons.items()
    }
    table = {
        "covariates": [covariate_of(name, column) for name, column in columns.items()],
        "seasons": [{"period": period, "harmonics": count} for period, count in most.items()],
    }

    def placed(timing: dict[str, Any]) -> Design:
        design = validated(Design, table | timing, "covariates")
        data.clock = clock_of(design, data, dataset.indexes, None)
        data.x = design_matrix(design, data, columns)
        return design

    def misfit(timing: dict[str, Any]) -> float:
        waves = enumerate(placed(timing).names)
        return _misfit(data, [c for c, name in waves if name.startswith(("cos1@", "sin1@"))])

    usual, *other = _timings(dataset.indexes) if seasons else [{}]
    design = placed(other[0] if other and misfit(other[0]) < misfit(usual) - _CLEARLY else usual)
    require_independent(design, data.x[data.observed])
    fixed = [period for period, count in seasons.items() if count]
    regression = Regression(
        design, [f for f in FEATURES if f in wanted], automatic, fixed, first := []
    )
    first += regression._of_covariates
    for period in sorted(seasons):
        groups = regression._of_season(period)
        nested = [[*first, *itertools.chain(*groups[: n + 1])] for n in range(len(groups))] or [
            first
        ]
        first[:] = (
            nested[-1] if period in fixed else min(nested, key=lambda own: _misfit(data, own))
        )
    first.sort()
    return regression
