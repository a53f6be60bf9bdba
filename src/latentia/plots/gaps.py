"""Values that were filled in, forecast or flagged.

`data` is the fit or the data that they came from, for the dates and names that they lack.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from latentia._numerics import Array
from latentia._validation import whole_number
from latentia.exceptions import InputError
from latentia.io import future_index
from latentia.plots import style
from latentia.plots.inputs import Chain, Timeline
from latentia.plots.series import stacked, trace_of
from latentia.plots.style import ACCENT, ALARM, GREY, INK, WIDTH, canvas, label, legend, line
from latentia.pmc import Forecast, Imputation, OutlierFlags
from latentia.pmc.observations import Observations
from latentia.regimes.dataset import Dataset, default_names

_LEAST_P = 1e-20


def _chain(found: Any, rows: Observations, model: Any, data: Any) -> Chain:
    """The rows, under the names and on the index that `data` or the result itself has."""
    indexes, columns = [found.labels.index], found.labels.columns or default_names(rows.d)
    if data is not None:
        given = Chain.of_data(data, model)
        indexes, columns = given.dataset.indexes, given.columns
        if len(given.data) != len(rows) and not isinstance(found, Forecast):
            raise InputError(
                f"the result has {len(rows):,} rows, but the data have {len(given.data):,}"
            )
    return Chain(Dataset(rows, None, indexes, model.categories), columns, model)


def _bands(laws: Imputation | Forecast, channel: int) -> list[tuple[str, Array, Array]]:
    """Pairs of quantiles from the outside in; without any, two standard deviations either way."""
    if laws.categories[channel]:
        return []
    order, rows = np.argsort(laws.quantiles), len(laws.mean)
    if len(order) < 2:
        mean, sd = (each.reshape(rows, -1)[:, channel] for each in (laws.mean, laws.sd))
        return [("± 2 sd", mean - 2 * sd, mean + 2 * sd)]
    values = laws.quantile_values.reshape(rows, len(order), -1)[..., channel]
    return [
        (
            f"{100 * (laws.quantiles[b] - laws.quantiles[a]):g} % interval",
            values[:, a],
            values[:, b],
        )
        for a, b in zip(order[: len(order) // 2], order[::-1], strict=False)
    ]


def _keys(bands: Sequence[tuple], mean: str) -> dict[str, Any]:
    shades = {name: style.patch(ACCENT, 1 - 0.75 ** (n + 1)) for n, (name, *_) in enumerate(bands)}
    return {"observed": line(INK), mean: line(ACCENT)} | shades


def _filled(axes: Axes, time: Timeline, values: Array, mean: Array, bands: Sequence[tuple]) -> None:
    """`mean` and the bands are NaN on the rows that were observed."""
    trace_of(axes, time, values)
    for _, low, high in bands:
        ends = (np.fmin.reduceat(low, time.bins), np.fmax.reduceat(high, time.bins))
        lows, highs = (np.repeat(end, 2) for end in ends)
        x = np.repeat(time.edges, 2)[1:-1]
        axes.fill_between(x, lows, highs, color=ACCENT, alpha=0.25, linewidth=0.4, rasterized=True)
    trace_of(axes, time, mean, colour=ACCENT)


def imputation(laws: Imputation, *, data: Any = None, ax: Axes | None = None) -> Figure:
    """Each channel that has gaps, filled in with intervals; and its longest gap from close by."""
    chain = _chain(laws, laws._steps.data, laws._steps.model, data)
    cells, time = chain.data.y.reshape(len(chain.data), -1).T, chain.timeline
    if not len(holed := np.flatnonzero(np.isnan(cells).any(axis=1))[: len(chain.channels)]):
        raise InputError("no value is missing, so none was imputed")
    close = len(time.x) > 150
    keys: dict[str, Any] = {}
    size = (WIDTH, 1.1 + (2.5 if len(holed) == 1 else 1.7) * len(holed))
    figure, panels = canvas(ax, len(holed), 1 + close, size, width_ratios=[2, 1][: 1 + close])
    for channel, row in zip(holed, panels, strict=True):
        values, bands = cells[channel], _bands(laws, channel)
        inferred = np.full((1 + 2 * len(bands), len(values)), np.nan)
        ends = [end for _, *both in bands for end in both]
        inferred[:, laws.index] = [laws.mean.reshape(len(laws.index), -1)[:, channel], *ends]
        inferred[:, ~np.isnan(values)] = np.nan
        starts, stops = (
            np.flatnonzero(np.diff(np.isnan(values), prepend=False, append=False)).reshape(-1, 2).T
        )
        longest = (stops - starts).argmax()
        margin = max(stops[longest] - starts[longest], 20)
        near = slice(max(starts[longest] - margin, 0), stops[longest] + margin)
        for axes, rows in zip(row, (slice(None), near), strict=False):
            own = [("", *inferred[1 + 2 * n : 3 + 2 * n, rows]) for n in range(len(bands))]
            _filled(axes, time.part(rows), values[rows], inferred[0, rows], own)
            chain.name(axes, channel)
        if close:
            row[0].axvspan(*time.x[near][[0, -1]], color=style.PALE, zorder=0)
            time.part(near).mark(row[1], ticks=4)
        keys |= _keys(bands, "imputed")
    time.mark(panels[:, 0], ticks=6)
    for axes, title in zip(panels[0], ("All rows", "The longest gap") * close, strict=False):
        label(axes, title)
    legend(panels, keys)
    return figure


def _with_future(chain: Chain, laws: Forecast, data: Any) -> Any:
    """The index of the past and the forecast rows; without one, their distance from the last."""
    n = len(chain.data) - laws.h
    if data is not None:
        given = Chain.of_data(data, chain.model)
        pieces = zip(
            given.dataset.indexes, np.split(given.data.y, given.data.first_rows[1:]), strict=True
        )
        for index, y in pieces:
            if (
                index is not None
                and len(y) <= n
                and np.array_equal(y, chain.data.y[n - len(y) : n], equal_nan=True)
            ):
                future = (
                    future_index(index, laws.h) if laws.labels.index is None else laws.labels.index
                )
                if future is not None and future.dtype.kind == index.dtype.kind:
                    return index.append(future).rename(index.name)
    return pd.RangeIndex(1 - chain.data.lengths[-1] + laws.h, laws.h + 1, name="rows ahead")


def forecast(
    laws: Forecast, *, data: Any = None, past: int | None = None, ax: Axes | None = None
) -> Figure:
    """A fan for each channel after the last `past` rows, above the states' chances."""
    chain, h = _chain(laws, laws._steps.data, laws._steps.model, data), laws.h
    index, k = _with_future(chain, laws, data), laws.state_probs.shape[1]
    shown = min(h + (max(3 * h, 50) if past is None else whole_number("past", past, 1)), len(index))
    time, count = Timeline(shown, [index[-shown:]]), len(chain.channels)
    ahead = time.part(slice(-h, None))
    keys: dict[str, Any] = {}
    heights = [2.5 if count == 1 else 1.3] * count + [0.8] * (k > 1)
    figure, panels = canvas(
        ax, len(heights), 1, (WIDTH, 1 + sum(heights)), sharex=True, height_ratios=heights
    )
    for channel, (axes, values) in enumerate(zip(panels[:, 0], chain.channels, strict=False)):
        trace_of(axes, time, values[-shown:])
        for _, low, high in (bands := _bands(laws, channel)):
            rows = ahead.extremes(high)
            axes.fill_between(
                ahead.x[rows],
                low[rows],
                high[rows],
                color=ACCENT,
                alpha=0.25,
                linewidth=6 * (h == 1),
            )
        trace_of(axes, ahead, laws.mean.reshape(h, -1)[:, channel], colour=ACCENT)
        axes.axvline(ahead.edges[0], color=GREY, linewidth=0.9)
        chain.name(axes, channel)
        keys |= _keys(bands, "forecast")
    if k > 1:
        stacked(panels[-1, 0], ahead.edges, ahead.means(laws.state_probs))
        keys |= style.state_keys(
            style.state_labels([n for n in laws.labels.states if not n.isdigit()], k)
        )
    time.mark(panels)
    legend(panels, keys)
    return figure


def outliers(flags: OutlierFlags, *, data: Any = None, ax: Axes | None = None) -> Figure:
    """The series with its flagged rows ringed, above each row's surprise."""
    chain = _chain(flags, Observations(flags.values, [len(flags.values)]), flags.model, data)
    time, rows = chain.timeline, flags.index
    figure, ((top,), (bottom,)) = canvas(ax, 2, 1, (WIDTH, 4.5), sharex=True, height_ratios=[2, 1])
    surprise = -np.log10(np.maximum(flags.pvalue, _LEAST_P))
    for axes, values, ink in ((top, flags.values, INK), (bottom, surprise, GREY)):
        trace_of(axes, time, values, colour=ink)
        axes.scatter(
            time.x[rows],
            values[rows],
            55,
            "none",
            edgecolors=ALARM,
            zorder=3,
            rasterized=len(rows) > 1000,
        )
        axes.margins(y=0.1)
    chain.name(top, 0)
    label(bottom, y="p-value")
    style.whole_ticks(bottom.yaxis)
    bottom.yaxis.set_major_formatter(lambda y, _: "≤ 1e-20" if y >= 20 else f"{10.0**-y:g}")
    keys = {
        f"{len(rows):,} of {flags.n_tests:,} rows flagged": line(
            ALARM, marker="o", fillstyle="none"
        )
    }
    if flags.threshold > 0:
        bottom.axhline(-np.log10(flags.threshold), color=ALARM, linewidth=0.9, linestyle="--")
        keys[f"threshold, {flags.threshold:.2g}"] = line(ALARM, linewidth=0.9, linestyle="--")
    time.mark([top, bottom])
    legend([top, bottom], keys)
    return figure
