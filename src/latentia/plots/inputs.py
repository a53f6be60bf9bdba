"""What views take: a fit, or a model and its data, with their names and their time axis."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from matplotlib import dates, ticker
from matplotlib.axes import Axes

from latentia._numerics import Array, Indices
from latentia._numerics.matching import relabelled
from latentia._numerics.parallel import numerical_work
from latentia.exceptions import InputError
from latentia.plots.style import GREY, label, literal, state_labels, whole_ticks
from latentia.pmc.estimation.posterior import Posterior
from latentia.pmc.model import PMCModel, checked_model
from latentia.regimes import FitResult
from latentia.regimes.dataset import Dataset, default_names

MOST_CHANNELS = 6
_COLUMNS = 2000  # more than a figure has pixels
_MOST_CATEGORIES, _MOST_BREAKS = 12, 50

Source = FitResult | PMCModel


class Timeline:
    """Where rows go along an axis: at their dates or index, or else at their numbers."""

    step = 1.0  # between rows, where there is only one

    def __init__(self, n: int, indexes: Sequence[Any] = (None,), breaks: Any = ()) -> None:
        index = indexes[0] if len(indexes) == 1 else None
        self.index = None if index is None or index.nlevels > 1 else index
        self.name = "row" if len(indexes) == 1 else "row, with the sequences end to end"
        self.x, self.kind, self.breaks = np.arange(n, dtype=float), "rows", breaks
        if (index := self.index) is None:
            return
        dated, self.kind = index.dtype.kind == "M", "names"
        self.name = literal(index.name or ("time" if dated else "row"))
        if index.dtype.kind in "iufM" and index.is_monotonic_increasing and index[0] != index[-1]:
            self.kind = "dates" if dated else "rows" if index.dtype.kind != "f" else "numbers"
            self.x = (
                dates.date2num(index.tz_localize(None).to_numpy())
                if dated
                else np.asarray(index, dtype=float)
            )

    def part(self, rows: slice) -> Timeline:
        part, (first, *_) = copy.copy(self), rows.indices(len(self.x))
        part.x, part.index = self.x[rows], None if self.index is None else self.index[rows]
        part.step = np.ptp(self.x) / max(len(self.x) - 1, 1)
        part.breaks = [row - first for row in self.breaks if 0 < row - first < len(part.x)]
        return part

    @property
    def bins(self) -> Indices:
        """The first row of each."""
        return np.unique(np.linspace(0, len(self.x), _COLUMNS, endpoint=False).astype(int))

    @property
    def edges(self) -> Array:
        """Of the bins, half way between rows."""
        x = (
            np.pad(self.x, 1, "reflect", reflect_type="odd")
            if len(self.x) > 1
            else self.x + np.arange(-1, 2) * self.step
        )
        return ((x[1:] + x[:-1]) / 2)[np.append(self.bins, -1)]

    def means(self, values: Array) -> Array:
        """Of (N, ...) values, by bin."""
        sums = np.add.reduceat(values, self.bins, dtype=float)
        return (sums.T / np.diff(self.bins, append=len(self.x))).T

    def extremes(self, values: Array) -> Indices:
        """Rows that keep a long series' look, spikes included: each bin's first, least and most."""
        kept, sizes = (
            [np.append(self.bins, len(values) - 1)],
            np.diff(self.bins, append=len(values)),
        )
        for extreme in (np.fmin, np.fmax):
            hits = np.flatnonzero(values == np.repeat(extreme.reduceat(values, self.bins), sizes))
            kept.append(np.append(hits, 0)[np.searchsorted(hits, self.bins)])
        return np.unique(np.concatenate(kept))

    def mark(self, panels: Any, ticks: int = 8) -> None:
        """Frame the rows in panels that stand one above the other, and label the lowest."""
        ends = self.x[[0, -1]]
        for axes in (panels := np.ravel(panels)):
            axes.set_xlim(ends + np.array([-1, 1]) * (0.008 * np.ptp(ends) or 0.5))
            for row in self.breaks if len(self.breaks) <= _MOST_BREAKS else ():
                axes.axvline(self.x[row] - 0.5, color=GREY, linewidth=0.9, linestyle=":")
            if self.kind == "dates":
                locator = dates.AutoDateLocator(minticks=min(3, ticks // 2), maxticks=ticks + 2)
                axes.xaxis.set_major_locator(locator)
                axes.xaxis.set_major_formatter(
                    dates.ConciseDateFormatter(locator, show_offset=False)
                )
            elif self.kind == "names":
                axes.xaxis.set_major_locator(ticker.MaxNLocator(ticks * 2 // 3, integer=True))
                axes.xaxis.set_major_formatter(self._name_at)
            elif self.kind == "rows":
                whole_ticks(axes.xaxis)
                axes.xaxis.set_major_formatter("{x:,.0f}" if ends[1] > 9999 else "{x:.0f}")
                axes.locator_params(axis="x", nbins=ticks)
        for axes in panels[:-1]:
            axes.tick_params(labelbottom=False)
            axes.xaxis.offsetText.set_visible(False)
        days = (
            dict.fromkeys(f"{day:%Y-%m-%d}" for day in dates.num2date(ends))
            if self.kind == "dates"
            else {}
        )
        label(
            panels[-1],
            x=", ".join(filter(None, [self.name * (ticks > 4 or not days), " to ".join(days)])),
        )

    def _name_at(self, x: float, _: Any) -> str:
        row = int(x - self.x[0])
        return literal(self.index[row], 20) if 0 <= row < len(self.x) else ""  # type: ignore[index]


@dataclass
class Chain:
    """Data with their names, and the model that is said to have made them, if any."""

    dataset: Dataset
    columns: Sequence[str]
    model: Any = None
    fit: FitResult | None = None

    @classmethod
    def of(cls, source: Source, data: Any = None) -> Chain:
        if isinstance(source, FitResult):
            fit = source if data is None else source.apply(data)
            return cls(fit.dataset, fit.columns, fit.model, fit)
        if checked_model(source) and data is None:
            raise InputError("this view of a model needs its data too")
        return cls.of_data(data, source)

    @classmethod
    def of_data(cls, data: Any, model: PMCModel | None = None) -> Chain:
        if isinstance(data, FitResult):
            return cls(data.dataset, data.columns, model) if model else cls.of(data)
        dataset = Dataset.of(data, model)
        return cls(dataset, dataset.columns or default_names(dataset.observations.d), model)

    def __post_init__(self) -> None:
        self.data = self.dataset.observations
        self.channels = self.data.y.reshape(len(self.data), -1).T[:MOST_CHANNELS]
        self.states = state_labels(self.model.names, self.model.K) if self.model else []

    @cached_property
    def timeline(self) -> Timeline:
        return Timeline(len(self.data), self.dataset.indexes, self.data.first_rows[1:])

    @cached_property
    @numerical_work()
    def posterior(self) -> Posterior:
        return Posterior.under(self.model, self.data)

    @property
    def probs(self) -> Array:
        return self.fit.probs if self.fit else self.posterior.probs.T

    def name(self, axes: Axes, channel: int, along: str = "y") -> None:
        """Label an axis with a channel's name, and with its categories' if it has few."""
        tall = axes.get_position().height * axes.figure.bbox.height / axes.figure.dpi > 1.6
        room = (32, 2) if along == "x" else (24, 3) if tall else (14, 3)
        text = literal(self.columns[channel], *room)
        label(axes, **{along: text})
        if 0 < len(names := self.dataset.categories[channel]) <= _MOST_CATEGORIES:
            ticks = [literal(name, 16) for name in names]
            getattr(axes, f"set_{along}ticks")(range(len(names)), ticks)


def end_to_end(rows: Any, shape: tuple[int, ...], what: str) -> Any:
    """Per-row values as one array, whose shape begins as the data's."""
    many = isinstance(rows, list) and len(rows) and np.ndim(rows[0]) and len(rows) != shape[0]
    values = np.concatenate(rows) if many else np.asarray(rows)
    if values.shape[: len(shape)] != shape:
        raise InputError(f"{what} have the shape {values.shape}, but the data have {shape}")
    return values


def true_states(truth: Any, shape: tuple[int, ...], found: Indices | None = None) -> Indices:
    """True labels of any kind as numbers; as those of the `found` states that they match best."""
    labels = end_to_end(truth, shape, "the true states").ravel()
    counted = labels.dtype.kind in "iu" and 0 <= labels.min() <= labels.max() < 32
    codes = labels.astype(int) if counted else np.unique(labels, return_inverse=True)[1]
    if codes.max() >= 256:
        raise InputError(f"{codes.max() + 1:,} distinct true labels are too many to be states")
    return (codes if found is None else relabelled(codes, found.ravel())).reshape(shape)
