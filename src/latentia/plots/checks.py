"""The results of tests."""

from typing import Any

import numpy as np
from matplotlib import cm, colors
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from latentia.diagnostics.adequacy import LEAST_ROWS, CopulaGoF, MarginAdequacy, TauIntervals
from latentia.plots import style
from latentia.plots.fitted import ranked
from latentia.plots.inputs import Chain
from latentia.plots.style import ALARM, GREY, INK, PALE, WIDTH, canvas, label, legend, line, tiles
from latentia.regimes.checks.trial import p_text
from latentia.regimes.checks.verdict import Verdict

_P_EDGES, _P_COLOURS = [0, 0.01, 0.05, 0.1, 1], [ALARM, "#EF8A62", "#FDDBC7", "#D8D4EA"]
_MOST_MARGINS = 16


def verdict(verdict: Verdict, *, ax: Axes | None = None) -> Figure:
    """Each test of `check`: how far the data lie from series that the model makes."""
    rows = verdict.rows
    figure, ((axes,),) = canvas(ax, size=(WIDTH, 1.3 + 0.24 * len(rows)))
    failed = [row["p_value"] <= verdict.alpha for row in rows]
    axes.barh(
        range(len(rows)),
        [abs(row["z"]) for row in rows],
        0.6,
        color=[ALARM if bad else GREY for bad in failed],
    )
    style.named_rows(axes, [style.literal(row["test"], 40) for row in rows])
    style.right_column(
        axes,
        [
            p_text(row["p_value"], verdict.n_replicates) + f", {row['symptom']}" * bad
            for row, bad in zip(rows, failed, strict=True)
        ],
    )
    label(
        axes,
        x="distance from the model's own series, in standard deviations",
        xlim=(0, max(axes.get_xlim()[1], 5)),
    )
    legend(axes, {"passes": style.patch(GREY), f"fails at {verdict.alpha:g}": style.patch(ALARM)})
    return figure


def gof_heatmap(gof: CopulaGoF, *, ax: Axes | None = None) -> Figure:
    """The p-value of each pair's copula, from `copula_gof`."""
    k, states = gof.model.K, style.state_labels(gof.model.names, gof.model.K)
    figure, ((axes,),) = canvas(ax, size=(min(4.6 + 0.7 * k, WIDTH), min(2.4 + 0.5 * k, 8)))
    shades = cm.ScalarMappable(
        colors.BoundaryNorm(np.add(_P_EDGES, 1e-9), 4), colors.ListedColormap(_P_COLOURS)
    )
    p = np.reshape([row["p_value"] for row in gof.rows], (k, k))
    cells = np.where(
        np.isnan(p)[..., None], colors.to_rgba(PALE, 0.5), shades.to_rgba(np.nan_to_num(p))
    )
    texts = [
        f"{row['family']}\n{'too rare' if np.isnan(value) else p_text(value, gof.B)}"
        for row, value in zip(gof.rows, p.flat, strict=True)
    ]
    style.heat_map(axes, cells, np.reshape(texts, (k, k)), states, states)
    label(axes, x="to", y="from")
    bar = axes.figure.colorbar(shades, ax=axes, format=lambda p, _: f"{round(p, 2):g}")
    bar.outline.set_visible(False)
    label(style.dressed(bar.ax), y="p-value")
    return figure


def tau_forest(taus: TauIntervals, *, ax: Axes | None = None) -> Figure:
    """Each pair's τ with its interval, from `tau_intervals`. A rare pair has no interval."""
    rows, states = taus.rows, style.state_labels(taus.model.names, taus.model.K)
    figure, ((axes,),) = canvas(ax, size=(0.8 * WIDTH, 1 + 0.3 * len(rows)))
    names = [
        f"{style.pair_label(states, (row['i'], row['j']))}, {row['family']}"
        + ", too rare" * bool(row["steps"] < LEAST_ROWS)
        for row in rows
    ]
    values = np.array([[row[key] for row in rows] for key in ("tau", "lower", "upper")])
    style.forest(
        axes, names, values.round(3), style.state_colours(len(states))[[row["i"] for row in rows]]
    )
    label(axes, x=f"Kendall's τ, with its {100 * taus.level:g} % interval")
    return figure


def margin_cdfs(adequacy: MarginAdequacy, *, data: Any = None, ax: Axes | None = None) -> Figure:
    """Each margin's empirical and fitted CDF, from `margin_adequacy`. `data` names the channels."""
    model, states = adequacy.model, style.state_labels(adequacy.model.names, adequacy.model.K)
    names = ["value"] if model.d == 1 else [f"channel {n}" for n in range(model.d)]
    columns = names if data is None else Chain.of_data(data, model).columns
    figure, panels = tiles(
        ax, min(len(adequacy.samples), _MOST_MARGINS), 4, height=2.7, sharey=True
    )
    for axes, sample, row in zip(panels, adequacy.samples, adequacy.rows, strict=False):
        if n := len(sample.values):
            values, shares = ranked(sample.ordered)
            colour = style.state_colours(model.K)[sample.key[0]]
            axes.step(
                np.r_[values[0], values],
                np.r_[0, shares + 0.5 / n],
                where="post",
                color=colour,
                linewidth=2.5,
            )
            x = np.linspace(values[0], values[-1], 400)
            axes.plot(x, sample.law.cdf(x), color=INK, linewidth=1)
        p = row["p_value"]
        outcome = (
            "too rare to test"
            if np.isnan(p)
            else f"p = {p:.2g}" + f": {row['component']}" * bool(p <= 0.05)
        )
        title = f"{style.pair_label(states, sample.key)}, {row['family']}\n{outcome}"
        label(
            axes,
            title,
            style.literal(columns[sample.channel], 24),
            "CDF",
        )
        axes.locator_params(axis="x", nbins=4)
    legend(panels, {"empirical": line(GREY, linewidth=2.5), "fitted": line(linewidth=1)})
    return figure
