"""A series with its regimes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import dates, pyplot, ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from latentia._numerics import Array, Indices
from latentia.plots.style import literal, state_colours
from latentia.pmc.observations import Observations

_COLUMNS = 3000  # more than a screen has pixels
_MOST_CHANNELS = 6


def _positions(axes: Axes, n: int, indexes: Sequence[Any]) -> Array:
    """Where each row goes along the axis, which is labelled to match."""
    index = indexes[0] if len(indexes) == 1 else None
    if index is None or index.nlevels > 1:
        axes.set_xlabel("row" if len(indexes) == 1 else "row, with the sequences end to end")
        return np.arange(n, dtype=float)
    axes.set_xlabel(literal(index.name or ""))
    if index.dtype.kind in "iufM" and index.is_monotonic_increasing and index[0] != index[-1]:
        if index.dtype.kind != "M":
            return np.asarray(index, dtype=float)
        axes.xaxis.set_major_locator(locator := dates.AutoDateLocator())
        axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))
        return dates.date2num(index.tz_localize(None).to_numpy())
    axes.xaxis.set_major_locator(ticker.MaxNLocator(6, integer=True))
    axes.xaxis.set_major_formatter(lambda x, _: literal(index[int(x)]) if 0 <= x < n else "")
    return np.arange(n, dtype=float)


def _extremes(values: Array, bins: Indices) -> Indices:
    """Rows that keep a long series' look, spikes included: each bin's first, lowest and highest."""
    kept = np.zeros(len(values), dtype=bool)
    kept[bins] = True
    for extreme in (np.fmin, np.fmax):
        hits = values == np.repeat(extreme.reduceat(values, bins), np.diff(bins, append=len(kept)))
        kept |= hits & (np.diff(values, prepend=np.nan) != 0)
    return np.flatnonzero(kept)


def regimes(
    data: Observations,
    probs: Array,
    names: Sequence[str],
    indexes: Sequence[Any] = (None,),
    states: Sequence[str] = (),
) -> Figure:
    """Each channel coloured by its most probable state, above the (N, K) probabilities."""
    n, k = probs.shape
    channels = data.y.reshape(n, -1).T[:_MOST_CHANNELS]
    height = 2.4 if len(channels) == 1 else 1.5
    figure, panels = pyplot.subplots(
        len(channels) + 1,
        sharex=True,
        figsize=(11, 2 + height * len(channels)),
        height_ratios=[height] * len(channels) + [0.9],
        layout="constrained",
    )
    x, colours = _positions(panels[-1], n, indexes), state_colours(k)
    bins = np.unique(np.linspace(0, n, _COLUMNS, endpoint=False).astype(int))
    for axes, values, name in zip(panels, channels, names, strict=False):
        rows = _extremes(values, bins)
        axes.plot(x[rows], values[rows], color="0.75", linewidth=0.5, zorder=1)
        shades = colours[probs[rows].argmax(axis=1)]
        axes.scatter(x[rows], values[rows], c=shades, s=14 if n < 500 else 4, linewidths=0)
        axes.set_ylabel(literal(name))
    shares = np.add.reduceat(probs, bins) / np.diff(bins, append=n)[:, None]
    panels[-1].stackplot(x[bins], shares.T, colors=list(colours), step="mid", linewidth=0)
    panels[-1].set(ylim=(0, 1), ylabel="probability")
    for axes in panels:
        axes.margins(x=0.005)
        axes.spines[["top", "right"]].set_visible(False)
        for row in data.first_rows[1:] if len(data.first_rows) <= 50 else ():
            axes.axvline(x[row] - 0.5, color="0.2", linewidth=0.8, linestyle=":")
    keys = [
        Patch(color=colour, label=literal(states[i]) if states else f"state {i}")
        for i, colour in enumerate(colours)
    ]
    figure.legend(handles=keys, loc="outside upper center", ncols=min(k, 8), frameon=False)
    return figure
