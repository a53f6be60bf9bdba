"""A series with its regimes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from latentia._numerics import Array, Indices
from latentia._numerics.parallel import numerical_work
from latentia._validation import generator, whole_number
from latentia.plots import style
from latentia.plots.inputs import Chain, Source, Timeline, end_to_end, true_states
from latentia.plots.style import ALARM, GREY, INK, WIDTH, canvas, label, legend, state_colours
from latentia.pmc.inference import filtered
from latentia.pmc.model import PMCModel
from latentia.pmc.observations import Observations
from latentia.pmc.phases import owned
from latentia.regimes.dataset import Dataset


def trace_of(
    axes: Axes, line: Timeline, values: Array, states: Indices | None = None, colour: Any = INK
) -> None:
    """A channel, in its states' colours if they are given. No spike is lost, however long it is."""
    rows = line.extremes(values)
    x, y, whole = line.x[rows], values[rows], len(rows) == len(values)
    shades: Any = [colour] if states is None else state_colours(states.max() + 1)[states[rows]]
    size = 14 if len(values) < 500 else 5 if whole else 2
    axes.scatter(x, y, size, shades, linewidths=0, zorder=2, rasterized=not whole)
    points, joined = np.column_stack([x, y]), ~np.isin(rows[1:], line.breaks)
    segments: Any = np.stack([points[:-1], points[1:]], axis=1)[joined]
    reach = np.abs(y - np.nanmean(y)) if np.isfinite(y).any() else y
    further = np.arange(len(y) - 1) + (reach[1:] > reach[:-1])  # so a spike has its own colour
    inks = shades if states is None else shades[further[joined]]
    axes.add_collection(
        LineCollection(
            segments,
            colors=inks,
            linewidths=0.7,
            alpha=0.45 if whole else 0.8,
            rasterized=not whole,
        )
    )


def stacked(axes: Axes, edges: Array, shares: Array, name: str = "probability") -> None:
    """(bins, K) probabilities, one on top of the other."""
    heights, colours = np.vstack([shares, shares[-1]]).T, state_colours(shares.shape[1])
    axes.stackplot(
        edges, heights, colors=list(colours), step="post", linewidth=0, rasterized=len(edges) > 500
    )
    label(axes, y=name, ylim=(0, 1), yticks=[0, 0.5, 1])


def _ribbons(axes: Axes, line: Timeline, paths: Any, k: int) -> None:
    """A row for each path. A bin has the mean of its rows' colours."""
    shares = np.array([[line.means(path == i) for i in range(k)] for path in paths])
    colours = np.clip(shares.transpose(0, 2, 1) @ state_colours(k), 0, 1)
    axes.pcolormesh(line.edges, np.arange(len(paths) + 1) + 0.5, colours, rasterized=True)
    axes.set(ylim=(len(paths) + 0.5, 0.5), yticks=[])
    axes.spines["left"].set_visible(False)


def _strip(axes: Axes, name: str) -> None:
    axes.set_ylabel(name, rotation=0, ha="right", va="center", fontsize=style.SMALL, color=INK)
    axes.set_yticks([])
    axes.spines["left"].set_visible(False)


def _channels(
    chain: Chain, ax: Axes | None, states: Indices, below: list[float]
) -> tuple[Figure, Any]:
    """The coloured channels, above empty panels of these heights."""
    heights = [2.4 if len(chain.channels) == 1 else 1.25] * len(chain.channels) + below
    size = (WIDTH, 1 + sum(heights) + 0.1 * len(heights))
    figure, panels = canvas(ax, len(heights), 1, size, sharex=True, height_ratios=heights)
    for channel, values in enumerate(chain.channels):
        trace_of(panels[channel, 0], chain.timeline, values, states)
        chain.name(panels[channel, 0], channel)
    panels[0, 0].figure.align_ylabels(panels[: len(chain.channels), 0])
    return figure, panels[:, 0]


def _classified(chain: Chain, probs: Array, truth: Any, ax: Axes | None) -> Figure:
    line, states, keys = chain.timeline, probs.argmax(axis=1), style.state_keys(chain.states)
    figure, panels = _channels(chain, ax, states, [0.9] + [0.22, 0.22] * (truth is not None))
    stacked(panels[len(chain.channels)], line.edges, line.means(probs))
    if truth is not None:
        truth = true_states(truth, states.shape, states)
        _ribbons(panels[-2], line, [truth], max(truth.max() + 1, probs.shape[1]))
        wrong = line.means(truth != states)
        shades = np.sqrt(wrong[wrong > 0] / (wrong.max() or 1))
        spans = np.column_stack([line.edges[:-1], np.diff(line.edges)])[wrong > 0]
        panels[-1].broken_barh(spans, (0, 1), color=[(ALARM, a) for a in shades], linewidth=0.4)
        _strip(panels[-2], "truth")
        _strip(panels[-1], "errors")
        keys[f"errors: {np.mean(truth != states):.2%} of rows"] = style.patch(ALARM)
    line.mark(panels)
    legend(panels, keys)
    return figure


def classification(
    source: Source,
    data: Any = None,
    *,
    truth: Any = None,
    probs: Any = None,
    ax: Axes | None = None,
) -> Figure:
    """Each channel in the colour of its likeliest state, the probabilities, and any errors."""
    chain = Chain.of(source, data)
    shape = (len(chain.data), chain.model.K)
    probs = chain.probs if probs is None else end_to_end(probs, shape, "the probabilities")
    return _classified(chain, probs, truth, ax)


def regimes(
    data: Observations,
    probs: Array,
    names: Sequence[str],
    indexes: Sequence[Any] = (None,),
    states: Sequence[str] = (),
) -> Figure:
    """`classification` from bare (N, K) probabilities, in a figure that pyplot holds."""
    chain = Chain(Dataset(data, None, list(indexes), [()] * data.d), names)
    chain.states = style.state_labels(states, probs.shape[1])
    return style.to_pyplot(_classified(chain, probs, None, None))


def bin_edges(values: Array) -> Array:
    """Even bins over all the values, which do not beat against a lattice that those lie on."""
    values = values[~np.isnan(values)] if not np.isnan(values).all() else np.zeros(1)
    some, low, high = values[:: 1 + len(values) // 20_000], values.min(), values.max()
    count = int(np.clip(2 * np.sqrt(len(some)), 10, 70))
    step = np.diff(np.unique(some)).min(initial=high - low) or 1.0
    if high - low > 1000 * step:
        return np.linspace(low, high, count + 1)
    width = step * np.ceil((high - low + step) / step / count)
    return low - step / 2 + width * np.arange((high - low + step / 2) // width + 2)


def histogram(axes: Axes, values: Array, weights: Array | None = None) -> None:
    """Densities, stacked by the states' (N, K) `weights`."""
    seen, edges = ~np.isnan(values), bin_edges(values)
    cells = np.searchsorted(edges[1:-1], values[seen])
    shares = np.ones((1, len(cells))) if weights is None else weights[seen].T
    heights = np.array([np.bincount(cells, share, len(edges)) for share in shares])
    colours: Any = [GREY] if weights is None else list(state_colours(len(shares)))
    heights = heights / (max(len(cells), 1) * (edges[1] - edges[0]))
    axes.stackplot(edges, heights, colors=colours, step="post", linewidth=0)
    label(axes, y="density")


def overview(
    data: Any, *, truth: Any = None, model: PMCModel | None = None, ax: Axes | None = None
) -> Figure:
    """Each channel's series, histogram and successive pairs; by state, if the `truth` is known.

    `model` only names the states and the categories.
    """
    chain = Chain.of_data(data, model)
    states = None if truth is None else true_states(truth, (len(chain.data),))
    k, count = 0 if states is None else states.max() + 1, len(chain.channels)
    size = (WIDTH, 1.1 + (2.1 if count == 1 else 1.6) * count)
    figure, panels = canvas(ax, count, 3, size, width_ratios=[2.7, 1, 1])
    for channel, (values, (left, middle, right)) in enumerate(
        zip(chain.channels, panels, strict=True)
    ):
        trace_of(left, chain.timeline, values, states)
        histogram(middle, values, None if states is None else np.eye(k)[states])
        steps = np.flatnonzero(~chain.data.starts[1:])[:: 1 + len(values) // style.MOST_DOTS]
        colours = INK if states is None else state_colours(k)[states[steps + 1]]
        style.dots(right, values[steps], values[steps + 1], colours)
        chain.name(left, channel)
        label(middle, x="value")
        label(right, x="row before", y="value")
        for axes in (middle, right):
            axes.locator_params(nbins=3)
    for axes, title in zip(panels[0], ("Series", "Histogram", "Successive pairs"), strict=True):
        label(axes, title)
    chain.timeline.mark(panels[:, 0], ticks=5)
    if states is not None:
        labels = end_to_end(truth, states.shape, "the true states")
        if labels.dtype.kind == "f":  # a table's 0 and 1 are read as floats
            labels = np.char.mod("%.15g", labels)
        known = chain.states if labels.dtype.kind in "iu" and len(chain.states) >= k else None
        keys = {
            f"true {known[i] if known else f'state {style.literal(labels[row], 24)}'}": style.patch(
                state_colours(k)[i]
            )
            for i, row in zip(*np.unique(states, return_index=True), strict=True)
        }
        legend(panels, keys)
    return figure


def posterior_draws(
    source: Source, data: Any = None, *, count: int = 24, seed: Any = 0, ax: Axes | None = None
) -> Figure:
    """Paths of states drawn from the posterior, under each row's likeliest state."""
    chain, count = Chain.of(source, data), whole_number("count", count, 1, 200)
    states, line = chain.probs.argmax(axis=1), chain.timeline
    with numerical_work():
        run = filtered(chain.model, chain.data, None)
        paths = owned(run.steps.model, run.sample(generator(seed), count))
    chain.channels = chain.channels[:1]
    figure, panels = _channels(chain, ax, states, [0.22, 2.2])
    _ribbons(panels[1], line, [states], chain.model.K)
    _ribbons(panels[2], line, paths, chain.model.K)
    panels[2].hlines(
        np.arange(1, count) + 0.5, *line.edges[[0, -1]], "white", linewidth=12 / max(count, 12)
    )
    _strip(panels[1], "likeliest")
    label(panels[2], y=f"{count} draws")
    line.mark(panels)
    legend(panels, style.state_keys(chain.states))
    return figure


def before_after(
    start: PMCModel, source: Source, data: Any = None, *, ax: Axes | None = None
) -> Figure:
    """The states' probabilities under the starting model, and under the fitted one."""
    chain = Chain.of(source, data)
    first, line = Chain(chain.dataset, chain.columns, start), chain.timeline
    chain.channels = chain.channels[:1]
    figure, panels = _channels(chain, ax, chain.probs.argmax(axis=1), [1.1, 1.1])
    for axes, each, name in zip(panels[1:], (first, chain), ("Start", "Fit"), strict=True):
        stacked(axes, line.edges, line.means(each.probs))
        label(axes, f"{name}: log-likelihood {each.posterior.log_lik:,.1f}")
    line.mark(panels)
    legend(panels, style.state_keys(chain.states))
    return figure
