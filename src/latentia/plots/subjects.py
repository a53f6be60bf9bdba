"""Figures of fits to many subjects or individuals."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from latentia._numerics import Array
from latentia.exceptions import InputError
from latentia.hier import parameter_recovery
from latentia.plots import style
from latentia.plots.style import (
    ACCENT,
    GREY,
    INK,
    WIDTH,
    canvas,
    label,
    legend,
    line,
    literal,
    tiles,
)

if TYPE_CHECKING:
    from latentia.population import PopulationResult
    from latentia.subjects import SubjectsComparison, SubjectsResult

_MOST_PANELS, _MOST_LINES = 16, 300
_SCORES = {"LME": "log model evidence (LME)", "BICint": "integrated BIC", "pseudoR2": "pseudo-R²"}


def recovery(
    true: Array,
    found: Array,
    names: Sequence[str],
    show_line: bool = True,
    size: tuple[float, float] | None = None,
    show: bool = False,
    *,
    ax: Axes | None = None,
) -> Figure:
    """Estimated against true values, from two (subjects, parameters) arrays.

    `show` is `EMModel.plot_recovery`'s: pyplot opens the figure, if it has a screen.
    """
    true, found = np.asarray(true, dtype=float), np.asarray(found, dtype=float)
    correlations = parameter_recovery(true, found).corr
    figure, panels = tiles(ax, len(names), 4)
    for axes, name, x, y, r in zip(panels, names, true.T, found.T, correlations, strict=True):
        style.dots(axes, x, y, ACCENT)
        label(axes, f"{literal(name, 16)}, r = {r:.2f}", "true", "estimated")
        if show_line:
            style.diagonal(axes, x.mean())
    keys = {"subject": line(ACCENT, marker=".")}
    legend(panels, keys | {"estimated = true": line(GREY, linewidth=0.9)} if show_line else keys)
    if size:
        figure.set_size_inches(size)
    if show and style.to_pyplot(figure).canvas.required_interactive_framework:
        from matplotlib import pyplot

        pyplot.show()
    return figure


def identifiability(
    shares: pd.DataFrame,
    metric: str = "LME",
    cmap: str = "Purples",
    annotate: bool = True,
    size: tuple[float, float] | None = None,
    *,
    ax: Axes | None = None,
) -> Figure:
    """The share of rounds that each model won, with the simulating models as rows."""
    figure, ((axes,),) = canvas(
        ax, size=size or (min(4 + 0.6 * len(shares), WIDTH), min(2.6 + 0.5 * len(shares), 8))
    )
    image = axes.imshow(shares, cmap=cmap, vmin=0, vmax=1, aspect="auto")
    texts = shares.map("{:.2f}".format if annotate else lambda _: "").to_numpy()
    names = [[literal(name, 24) for name in side] for side in shares.axes]
    style.heat_map(axes, image.to_rgba(shares.to_numpy()), texts, *names)
    label(axes, x="fitted", y="simulated")
    score = _SCORES.get(metric, literal(metric))
    label(style.dressed(axes.figure.colorbar(image).ax), y=f"share of rounds won, by\n{score}")
    return figure


def _group_band(axes: Axes, row: pd.Series) -> None:
    axes.axhspan(row["lower"], row["upper"], color=GREY, alpha=0.2, linewidth=0)
    axes.axhline(row["estimate"], color=INK, linewidth=1)
    axes.use_sticky_edges = False


def _group_keys() -> dict[str, Any]:
    return {"group": line(linewidth=1), "its 95 % interval": style.patch(GREY, 0.2)}


def estimates(result: SubjectsResult, *, check: bool = False, ax: Axes | None = None) -> Figure:
    """Subjects in order of each parameter, over the group; with `check`, the responses too."""
    group, subjects = result.group, result.subjects
    table = result.predictive_check() if check else None
    responses = [] if table is None else table.index.unique("response")
    figure, panels = tiles(ax, len(group) + len(responses), 4, height=2.6)
    for axes, (name, row) in zip(panels, group.iterrows(), strict=False):
        ordered, ranks = subjects.sort_values(name), np.arange(len(subjects)) + 1
        _group_band(axes, row)
        axes.vlines(
            ranks, ordered[f"{name}_lower"], ordered[f"{name}_upper"], color=ACCENT, alpha=0.35
        )
        axes.plot(ranks, ordered[name], ".", color=ACCENT)
        label(axes, literal(name, 22), "subjects, in order", "estimate", xticks=ranks[[0, -1]])
    keys = {
        "subject, with its 95 % interval": line(ACCENT, marker=".", linestyle="-")
    } | _group_keys()
    legend(panels, keys | (_courses(panels[len(group) :], table) if check else {}))
    return figure


def _courses(panels: Sequence[Axes], table: Any) -> dict[str, Any]:
    for axes, name in zip(panels, table.index.unique("response"), strict=True):
        course = table.loc[name].filter(like="fifth", axis=0)
        stages = [int(text[-1]) for text in course.index]
        axes.fill_between(
            stages, course["lower"], course["upper"], color=ACCENT, alpha=0.25, linewidth=0
        )
        axes.plot(stages, course["observed"], "o-", color=INK)
        label(axes, literal(name, 22), "fifth of the block", "mean response", xticks=stages)
    return {"observed": line(marker="o"), "95 % of predictions": style.patch(ACCENT, 0.25)}


def predictive_check(result: SubjectsResult, *, ax: Axes | None = None) -> Figure:
    """The mean response through a block, against that of responses drawn from the fit."""
    table = result.predictive_check()
    figure, panels = tiles(ax, len(table.index.unique("response")))
    legend(panels, _courses(panels, table))
    return figure


def group_effects(result: SubjectsResult | PopulationResult, *, ax: Axes | None = None) -> Figure:
    """The effects of conditions and of the subjects' covariates, with their 95 % intervals."""
    if not len(table := result.effects):
        raise InputError("this fit has no conditions and no covariates")
    figure, ((axes,),) = canvas(ax, size=(WIDTH, 1 + 0.3 * len(table)))
    names = [f"{literal(name, 24)}: {literal(term, 28)}" for name, term in table.index]
    style.forest(axes, names, table[["estimate", "lower", "upper"]].to_numpy().T)
    label(axes, x="effect on the unconstrained scale, with its 95 % interval")
    return figure


def selection(comparison: SubjectsComparison, *, ax: Axes | None = None) -> Figure:
    """Each subject's probability of each model, and how common each model is."""
    models, subjects = comparison.selection.models, comparison.subjects
    figure, (left, right) = tiles(ax, 2, height=max(2.8, 0.25 * len(models)))
    names, colours = [literal(name, 20) for name in models.index], style.state_colours(len(models))
    ordered = subjects.sort_values(list(subjects), ascending=False).to_numpy()
    edges = np.arange(len(ordered) + 1)
    left.stackplot(
        edges, np.vstack([ordered, ordered[-1]]).T, colors=list(colours), step="post", linewidth=0
    )
    label(
        left,
        "By subject",
        "subjects, in order",
        "probability of the model",
        xlim=edges[[0, -1]],
        ylim=(0, 1),
    )
    style.whole_ticks(left.xaxis)
    right.barh(range(len(names)), models["frequency"], 0.6, color=colours)
    style.named_rows(right, names)
    style.right_column(right, [f"P(commonest) = {p:.2f}" for p in models["protected_exceedance"]])
    label(right, "In the group", "expected share of subjects", xlim=(0, 1))
    return figure


def shrinkage(result: PopulationResult, ax: Axes | None = None) -> Figure:
    """Where each individual's own data point, and where the group draws the estimate."""
    alone, drawn, group = result.unshrunk, result.parameters, result.group
    names = list(alone.columns)[:_MOST_PANELS]
    figure, panels = tiles(ax, len(names) or 1, 4, height=2.6)
    if not names:
        style.note(panels[0], "no parameter differs between individuals")
    for axes, name in zip(panels, names, strict=False):
        values = np.column_stack([alone[name], drawn[name]])
        values = values[values[:, 0].argsort()][
            np.unique(np.linspace(0, len(values) - 1, _MOST_LINES).astype(int))
        ]
        faint = float(np.clip(6 / np.sqrt(len(values)), 0.2, 1))
        _group_band(axes, group.loc[name])
        segments: Any = np.dstack([np.broadcast_to([0, 1], values.shape), values])
        axes.add_collection(
            LineCollection(segments, colors=ACCENT, alpha=faint / 2, linewidths=0.8)
        )
        axes.scatter(
            0 * values[:, 0], values[:, 0], 16, "white", edgecolors=ACCENT, alpha=faint, zorder=3
        )
        axes.scatter(0 * values[:, 0] + 1, values[:, 1], 16, ACCENT, alpha=faint, zorder=3)
        axes.set_xticks([0, 1], ["alone", "in the group"])
        label(axes, literal(name, 22, 2), y="estimate", xlim=(-0.25, 1.35))
    legend(
        panels,
        {"individual": line(ACCENT, marker="o", markersize=4, linestyle="-")} | _group_keys(),
    )
    return figure
