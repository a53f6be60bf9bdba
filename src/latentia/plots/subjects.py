"""Figures of fits to many subjects."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from latentia._numerics import Array
from latentia.hier import parameter_recovery
from latentia.plots.style import literal, state_colours

_BLUE, _ORANGE = state_colours(2)


def _panels(
    count: int, size: tuple[float, float] | None = None, make: Any = Figure
) -> tuple[Figure, Any]:
    rows = -(-count // 4)
    columns = -(-count // rows)
    figure = make(figsize=size or (3.3 * columns, 3 * rows), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, n + 1) for n in range(count)]


def recovery(
    true: Array,
    found: Array,
    names: Sequence[str],
    show_line: bool = True,
    size: tuple[float, float] | None = None,
    show: bool = False,
) -> Figure:
    """Estimated against true values. With `show`, pyplot displays the figure if it has a screen."""
    if show:
        from matplotlib import pyplot  # which starts a window system

    figure, panels = _panels(len(names), size, pyplot.figure if show else Figure)
    correlations = parameter_recovery(true, found).corr
    for axes, name, x, y, r in zip(panels, names, true.T, found.T, correlations, strict=True):
        axes.scatter(x, y, s=14, color=_BLUE, alpha=0.7)
        axes.set(title=f"{literal(name)}, r = {r:.2f}", xlabel="true", ylabel="estimated")
        if show_line:
            axes.axline((x.mean(), x.mean()), slope=1, color="0.5", linewidth=1)
    if show and pyplot.get_backend().lower() not in ("agg", "pdf", "ps", "svg", "cairo", "pgf"):
        pyplot.show()
    return figure


def identifiability(
    shares: pd.DataFrame, metric: str, cmap: str, annotate: bool, size: tuple[float, float]
) -> Figure:
    """The share of rounds won, with the simulating models as rows."""
    figure, (axes,) = _panels(1, size)
    image = axes.imshow(shares, cmap=cmap, vmin=0, vmax=1)
    axes.set_xticks(range(shares.shape[1]), [*map(literal, shares.columns)])
    axes.set_yticks(range(len(shares)), [*map(literal, shares.index)])
    axes.set(xlabel="fitted", ylabel="simulated")
    figure.colorbar(image, label=f"share of rounds won by {metric}")
    for (row, column), share in np.ndenumerate(shares.to_numpy()) if annotate else ():
        ink = "black" if np.dot(image.cmap(share)[:3], [0.3, 0.6, 0.1]) > 0.5 else "white"
        axes.text(column, row, f"{share:.2f}", ha="center", va="center", color=ink)
    return figure


def estimates(
    group: pd.DataFrame, subjects: pd.DataFrame, check: pd.DataFrame, title: str
) -> Figure:
    """Subjects in order of each parameter, over the group's interval; then the responses."""
    responses = check.index.unique("response")
    figure, panels = _panels(len(group) + len(responses))
    figure.suptitle(literal(title))
    for axes, (name, row) in zip(panels, group.iterrows(), strict=False):
        ordered, ranks = subjects.sort_values(name), np.arange(len(subjects)) + 1
        axes.axhspan(row["lower"], row["upper"], color=_ORANGE, alpha=0.25, linewidth=0)
        axes.axhline(row["estimate"], color=_ORANGE, label="group")
        axes.vlines(
            ranks, ordered[f"{name}_lower"], ordered[f"{name}_upper"], color=_BLUE, alpha=0.35
        )
        axes.plot(ranks, ordered[name], ".", color=_BLUE, label="subjects")
        axes.set(title=literal(name), xlabel="subjects, in order", xticks=ranks[[0, -1]])
    for axes, name in zip(panels[len(group) :], responses, strict=True):
        course = check.loc[name].filter(like="fifth", axis=0)
        stages = [int(label[-1]) for label in course.index]
        axes.fill_between(
            stages, course["lower"], course["upper"], color=_BLUE, alpha=0.25, label="predicted"
        )
        axes.plot(stages, course["observed"], "o-", color="black", label="observed")
        axes.set(title=f"mean {literal(name)}", xlabel="fifth of the block", xticks=stages)
    for axes in (panels[0], panels[len(group)]):
        axes.legend(frameon=False)
    return figure


def selection(models: pd.DataFrame, subjects: pd.DataFrame) -> Figure:
    """Each subject's model probabilities, and each model's frequency."""
    figure, (left, right) = _panels(2, (10, 3.6))
    names, colours = [*map(literal, models.index)], state_colours(len(models))
    ordered = subjects.sort_values(list(subjects), ascending=False).to_numpy()
    edges = np.arange(len(ordered) + 1)
    left.stackplot(edges, np.vstack([ordered, ordered[-1]]).T, colors=colours, step="post")
    left.set(
        xlabel="subjects, in order",
        ylabel="probability of the model",
        xlim=edges[[0, -1]],
        ylim=(0, 1),
    )
    bars = right.bar(names, models["frequency"], color=colours)
    right.bar_label(bars, [f"{value:.2f}" for value in models["protected_exceedance"]])
    right.set(
        ylabel="expected frequency",
        ylim=(0, 1.08),
        title="labels: protected exceedance probability",
    )
    return figure
