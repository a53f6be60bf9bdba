"""A fitted chain against its data."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.special import ndtr, ndtri

from latentia._numerics import Array
from latentia._numerics.parallel import numerical_work
from latentia.diagnostics import residuals
from latentia.diagnostics.adequacy import LEAST_ROWS, copula_of
from latentia.diagnostics.effects import Effect, effect_curves
from latentia.exceptions import InputError
from latentia.plots import copulas, style
from latentia.plots.inputs import Chain, Source, Timeline
from latentia.plots.series import bin_edges
from latentia.plots.style import ACCENT, GREY, INK, WIDTH, canvas, label, legend, line, tiles
from latentia.pmc.design import Season
from latentia.regimes.checks.symptoms import forecast_scores

_LAGS, _LEAST_TAIL, _MOST_EFFECTS = 20, 40, 9


def ranked(values: Array, most: int = 400) -> tuple[Array, Array]:
    """Sorted values and their plotting positions; of many, those even in normal score."""
    n = len(values)
    rows = (
        np.arange(n)
        if n <= most
        else np.unique((n * ndtr(np.linspace(1, -1, most) * ndtri(0.5 / n))).astype(int))
    )
    return np.sort(values)[rows], (rows + 0.5) / n


def _pair_keys(chain: Chain, keys: Sequence[tuple[int, ...]]) -> dict[str, Any]:
    return {
        style.pair_label(chain.states, key): line(**style.pair_style(key, chain.model.K))
        for key in keys
    }


def _samples(chain: Chain) -> list[residuals.MarginSample]:
    samples = residuals.margin_samples(chain.model, chain.posterior)
    return [each for each in samples if len(each.values) and each.channel < len(chain.channels)]


def densities(panels: Sequence[Axes], chain: Chain) -> dict[str, Any]:
    """In a panel for each channel, each margin's histogram and law. It returns their legend."""
    samples = _samples(chain)
    for channel, axes in enumerate(panels):
        own = [each for each in samples if each.channel == channel]
        edges = bin_edges(pooled := np.concatenate([np.empty(0), *(each.values for each in own)]))
        width, top = edges[1] - edges[0], 0.0
        for each in own:
            look, share = style.pair_style(each.key, chain.model.K), len(each.values) / len(pooled)
            heights = np.histogram(each.values, edges)[0] / (len(pooled) * width)
            axes.stairs(heights, edges, fill=True, color=look["color"], alpha=0.3, linewidth=0)
            if each.law.has_atoms:
                masses = np.diff(each.law.cdf(np.append(edges[0] - 1e-6 * width, edges[1:])))
                axes.plot(edges[1:] - width / 2, share * masses / width, marker=".", **look)
            else:
                x = np.linspace(edges[0], edges[-1], 400)
                axes.plot(x, share * each.law.pdf(x), **look)
            top = max(top, heights.max())
        label(axes, y="density", ylim=(0, min(axes.get_ylim()[1], 1.5 * top) or 1))
        axes.locator_params(nbins=5)
        chain.name(axes, channel, "x")
    return _pair_keys(chain, [each.key for each in samples])


def margins(source: Source, data: Any = None, *, ax: Axes | None = None) -> Figure:
    """Each state's fitted law, over the histogram of its rows."""
    chain = Chain.of(source, data)
    figure, panels = tiles(ax, len(chain.channels))
    legend(panels, densities(panels, chain) | {"data": style.patch(GREY, 0.4)})
    return figure


def _pairs(chain: Chain, least: int = 0) -> dict[tuple[int, int], Array]:
    if chain.model.d > 1:
        raise InputError("a chain of several channels has no copulas of pairs to draw")
    samples = residuals.pair_samples(chain.model, chain.posterior)
    return {
        (i, j): uv
        for (i, j), uv in samples.items()
        if len(uv) >= least and (chain.model.K <= 3 or i == j)
    }


def pseudo_observations(source: Source, data: Any = None, *, ax: Axes | None = None) -> Figure:
    """Each pair's steps as normal scores, over its copula. Past 3 states, the stays alone."""
    chain = Chain.of(source, data)
    pairs, k = _pairs(chain), chain.model.K
    figure, panels = tiles(ax, len(pairs), 3 if k == 3 else 4, height=2.6 if k != 3 else 3)
    for axes, (pair, uv) in zip(panels, pairs.items(), strict=True):
        copula = copula_of(chain.model, *pair)
        style.dots(axes, ndtri(uv[:, 0]), ndtri(uv[:, 1]), style.state_colours(k)[pair[0]])
        copulas.normal_contours(axes, copula)
        title = f"{style.pair_label(chain.states, pair)}\n{copula.name}, τ = {copula.tau_k:.2f}"
        label(axes, title, "score of the row before", "score of the row")
        axes.locator_params(nbins=4)
    keys = {
        "steps": line(GREY, marker="."),
        "contours that hold 20 to 95 % of the copula": line(linewidth=1),
    }
    legend(panels, keys)
    return figure


def _pp(axes: Axes, places: Array, look: dict[str, Any], title: str) -> None:
    axes.plot(*ranked(places), **look)
    style.diagonal(axes)
    label(axes, title, "fitted probability", "observed share", xlim=(0, 1), ylim=(0, 1))


def pp_qq(source: Source, data: Any = None, *, ax: Axes | None = None) -> Figure:
    """PP and QQ plots of the margins; and a PP plot of each row given the one before."""
    chain = Chain.of(source, data)
    count, k = len(chain.channels), chain.model.K
    pairs = _pairs(chain, LEAST_ROWS) if chain.model.copulas and chain.model.d == 1 else {}
    size = (WIDTH, 0.7 + (2.9 if count == 1 else 2.1) * count)
    figure, panels = canvas(ax, count, 2 + bool(pairs), size)
    for each in (samples := _samples(chain)):
        (left, right), look = panels[each.channel, :2], style.pair_style(each.key, k)
        name = f"{style.literal(chain.columns[each.channel], 22)}: " * (count > 1)
        _pp(left, each.places, look, f"{name}PP" if name else "Margins: PP")
        values, shares = ranked(each.ordered)
        right.plot(each.law.ppf(shares), values, ".", color=look["color"], markersize=4)
        style.diagonal(right, values[len(values) // 2])
        label(right, f"{name}QQ" if name else "Margins: QQ", "fitted quantile")
        chain.name(right, each.channel)
    for pair, uv in pairs.items():
        given = chain.model.copula(*pair).conditional_cdf(uv[:, 1], uv[:, 0])
        _pp(panels[0, 2], given, style.pair_style(pair, k), "Copulas: PP")
    changes = [(i, j) for i, j in pairs if i != j]
    keys = _pair_keys(chain, [each.key for each in samples] + changes)
    legend(panels, keys | {"a right model": line(GREY, linewidth=0.9)})
    return figure


def tail_dependence(source: Source, data: Any = None, *, ax: Axes | None = None) -> Figure:
    """How often an extreme row follows another, in each pair with enough steps."""
    chain = Chain.of(source, data)
    pairs = _pairs(chain, _LEAST_TAIL)
    figure, panels = tiles(ax, 2, height=3.1, sharey=True)
    for upper, axes in enumerate(panels):
        for pair, uv in pairs.items():
            look = style.pair_style(pair, chain.model.K)
            copulas.tail(axes, copula_of(chain.model, *pair), bool(upper), uv, look)
        if not pairs:
            style.note(axes, f"no pair has {_LEAST_TAIL} steps")
        label(axes, f"After a {'high' if upper else 'low'} row")
        axes.set_ylabel("" if upper else "chance that the next is as extreme")
    keys = {
        name + ", at the other end" * (copula_of(chain.model, *pair).tau_k < 0): key
        for pair in pairs
        for name, key in _pair_keys(chain, [pair]).items()
    }
    legend(panels, keys | copulas.tail_keys())
    return figure


def calibration(source: Source, data: Any = None, *, ax: Axes | None = None) -> Figure:
    """Whether the forecasts of each next row are honest, in their spread, tails and timing."""
    chain = Chain.of(source, data)
    with numerical_work():
        scores = np.clip(forecast_scores(chain.model, chain.data)[: len(chain.channels)], -40, 40)
    figure, panels = canvas(
        ax, len(scores), 4, (WIDTH, 1 + (2.1 if len(scores) == 1 else 1.8) * len(scores))
    )
    for channel, (z, (places, intervals, tails, memory)) in enumerate(
        zip(scores, panels, strict=True)
    ):
        if (n := len(seen := z[~np.isnan(z)])) < 2:
            continue
        bins, levels, lags = 10 if n < 1000 else 20, np.linspace(0, 1, 51), np.arange(1, _LAGS + 1)
        places.hist(ndtr(seen), bins, range=(0, 1), density=True, color=ACCENT, rwidth=0.9)
        intervals.plot(levels, residuals.coverage(ndtr(seen), levels), color=ACCENT)
        values, shares = ranked(seen)
        tails.plot(ndtri(shares), values, ".", color=ACCENT, markersize=4)
        memory.bar(lags, residuals.autocorrelations(z, _LAGS), color=ACCENT)
        for axes, centre, variance in ((places, 1, (bins - 1) / n), (memory, 0, 1 / n)):
            reach = 1.96 * np.sqrt(variance)
            axes.axhspan(
                max(centre - reach, centre - 1),
                centre + reach,
                color=GREY,
                alpha=0.3,
                linewidth=0,
                zorder=2,
            )
            axes.use_sticky_edges = axes is places
        for axes in (intervals, tails):
            style.diagonal(axes)
        name = f"{style.literal(chain.columns[channel], 18)}\n" * (len(scores) > 1)
        label(places, x="place in the forecast", y=f"{name}density")
        label(intervals, x="stated level", y="share of rows inside")
        label(tails, x="normal quantile", y="score of the row")
        label(memory, x="lag", y="autocorrelation", xticks=[1, 10, 20])
    for axes, title in zip(panels[0], ("PIT", "Intervals", "Tails", "Memory"), strict=True):
        label(axes, title)
    legend(
        panels,
        {
            "data": style.patch(ACCENT),
            "a right model": line(GREY),
            "its 95 % range": style.patch(GREY, 0.3),
        },
    )
    return figure


def _effect(axes: Axes, chain: Chain, effect: Effect, channel: int | None) -> None:
    term, x, design = effect.term, effect.at, chain.model.design
    levels = [] if isinstance(term, Season) else term.levels
    if isinstance(term, Season) and chain.timeline.kind == "dates" and design.origin is not None:
        times = chain.timeline.index[0] + pd.to_timedelta(x * design.seconds, "s")  # type: ignore[index]
        x = (cycle := Timeline(len(x), [times])).x
        cycle.mark(axes, ticks=4)
        label(axes, x=f"the first cycle of {term.period:g} rows")
    else:
        label(
            axes,
            x=f"rows into the cycle of {term.period:g}"
            if isinstance(term, Season)
            else style.literal(term.name, 32),
        )
        axes.locator_params(axis="x", nbins=5)
    curves: Any = effect.leaving if channel is None else effect.quantiles[channel]
    curves = np.stack([curves] * 3, axis=1) if channel is None else curves
    for i, colour in enumerate(style.state_colours(k := chain.model.K)):
        low, middle, high = curves[i]
        if levels:
            axes.errorbar(
                x + 0.4 * (i - (k - 1) / 2) / k,
                middle,
                [middle - low, high - middle],
                fmt="o",
                color=colour,
            )
        else:
            axes.fill_between(x, low, high, color=colour, alpha=0.18, linewidth=0)
            axes.plot(x, middle, color=colour)
    if levels:
        slant: Any = {"rotation": 35, "ha": "right"} if sum(map(len, levels)) > 24 else {}
        axes.set_xticks(x, [style.literal(level, 14) for level in levels], **slant)
    if channel is None:
        label(axes, y="chance of leaving the state", ylim=(0, None))
    else:
        chain.name(axes, channel)


def effects(source: Source, data: Any = None, *, ax: Axes | None = None) -> Figure:
    """What each covariate and season does to each state's values, and to its chance of ending."""
    chain = Chain.of(source, data)
    drawn = [
        (effect, channel)
        for effect in effect_curves(chain.model, chain.data)
        for channel in [*effect.quantiles, *[None] * (effect.leaving is not None)]
    ][:_MOST_EFFECTS]
    figure, panels = tiles(ax, len(drawn) or 1)
    if not drawn:
        style.note(panels[0], "no covariate or season acts on this model")
        panels[0].set_axis_off()
        return figure
    for axes, (effect, channel) in zip(panels, drawn, strict=True):
        _effect(axes, chain, effect, channel)
    spread = {"median": line(INK), "80 % of values": style.patch(GREY, 0.3)}
    legend(
        panels,
        style.state_keys(chain.states) | (spread if any(e.quantiles for e, _ in drawn) else {}),
    )
    return figure
