"""The course of a run of `ice`, `sem` or `mle`, and the models that `fit` tried."""

import itertools
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.animation import FuncAnimation
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from latentia._validation import whole_number
from latentia.exceptions import InputError
from latentia.plots import style
from latentia.plots.fitted import densities
from latentia.plots.inputs import Chain
from latentia.plots.series import stacked, trace_of
from latentia.plots.style import ACCENT, GREY, INK, SMALL, WIDTH, canvas, label, legend, line, tiles
from latentia.pmc import IceTrace, PMCModel
from latentia.pmc.model import checked_model
from latentia.pmc.uncertainty.parameters import named_parameters
from latentia.regimes import FitResult

Key = tuple[int, ...]

# Pale, so that families are not taken for states and names show on them (Paul Tol's scheme).
_FAMILIES = ["#BBCCEE", "#FFCCCC", "#CCDDAA", "#EEEEBB", "#DDDDDD", "#CCEEFF", "#E7D4E8", "#FEE3B8"]
_MOST_PANELS, _MOST_ROWS = 9, 16
_TITLES = {
    "transition": "Transition probability",
    "joint": "Joint probability",
    "tau": "Kendall's τ",
}


def _models(trace: IceTrace) -> list[PMCModel]:
    if not getattr(trace, "models", None):
        raise InputError("this view needs the trace of a run of ice, sem or mle")
    return trace.models


def _states(model: PMCModel) -> list[str]:
    return style.state_labels(model.names, model.K)


def _by_kind(models: Sequence[PMCModel], part: str = "") -> dict[str, dict[Key, Any]]:
    """Each parameter's values in these models, by its kind and its state or pair; NaN if absent."""
    found: dict[str, dict[Key, Any]] = {}
    for n, model in enumerate(models):
        columns = model.table("fit").get("columns") or [*map(str, range(model.d))]
        for name, value, *_ in named_parameters(model.replace(names=()), columns):
            owner, states, kind = re.fullmatch(
                r"(\w+)(?:\[([\d,]+)\])?\.?(.*)", name, re.S
            ).groups()  # type: ignore[union-attr]
            if owner.startswith(part):
                key = tuple(map(int, (states or "0").split(",")))
                found.setdefault(kind or owner, {}).setdefault(key, np.full(len(models), np.nan))[
                    n
                ] = value
    return found


def _title(kind: str) -> str:
    return _TITLES.get(kind) or style.literal(kind, 30)


def _by_iteration(axes: Axes, count: int, title: str = "", y: str = "") -> None:
    label(axes, title, "iteration", y, xlim=(-0.03 * count, count - 1 + 0.03 * count))
    style.whole_ticks(axes.xaxis)
    axes.ticklabel_format(axis="y", useOffset=False)
    axes.grid(axis="y", color=style.PALE)


def _paths(
    axes: Axes, model: PMCModel, paths: dict[Key, Any], title: str = "", y: str = ""
) -> dict[str, Any]:
    """A line for each state or pair. It returns their legend."""
    keys = {}
    for key, values in paths.items():
        look = style.pair_style(key, model.K)
        axes.plot(values, marker="." * int(np.isfinite(values).sum() < 2), **look)
        if model.K <= 3 or len(set(key)) == 1:
            keys[style.pair_label(_states(model), key)] = line(**look)
        else:
            keys["to another state"] = line(GREY, linestyle="--")
    _by_iteration(axes, len(values), title, y)
    return keys


def _climb(axes: Axes, trace: IceTrace, title: str = "") -> None:
    axes.plot(trace.log_liks, ".-", color=ACCENT)
    _by_iteration(axes, len(_models(trace)), title, "log-likelihood")


def log_likelihood(trace: IceTrace, *, ax: Axes | None = None) -> Figure:
    """The log-likelihood of each iterate, with the best one marked."""
    figure, (axes,) = tiles(ax, 1)
    _climb(axes, trace)
    ring: Any = {"marker": "o", "markersize": 10, "fillstyle": "none"}
    axes.plot(trace.best_iter, best := trace.log_liks[trace.best_iter], color=INK, **ring)
    legend(axes, {trace.reason: line(ACCENT), f"best: {best:,.2f}": line(**ring)})
    return figure


def _taus(trace: IceTrace) -> dict[Key, Any]:
    if not (model := _models(trace)[0]).copulas:
        raise InputError(f"{model.variant.value} has no copulas")
    return {pair: trace.tau_history[:, *pair] for pair in np.ndindex(model.K, model.K)}


def tau_paths(trace: IceTrace, *, ax: Axes | None = None) -> Figure:
    """Each pair's Kendall's τ, by iteration."""
    taus = _taus(trace)
    figure, (axes,) = tiles(ax, 1)
    legend(axes, _paths(axes, trace.models[0], taus, y="Kendall's τ"))
    return figure


def _joint(trace: IceTrace, staying: bool) -> dict[Key, Any]:
    pairs = np.ndindex(trace.p_history.shape[1:])
    return {(i, j): trace.p_history[:, i, j] for i, j in pairs if (i == j) == staying}


def prior_paths(trace: IceTrace, *, ax: Axes | None = None) -> Figure:
    """The joint probability of each pair of successive states, by iteration."""
    model = _models(trace)[0]
    keys: dict[str, Any] = {}
    figure, panels = tiles(ax, min(model.K, 2))
    for axes, title in zip(panels, ("Staying", "Changing"), strict=False):
        keys |= _paths(axes, model, _joint(trace, title == "Staying"), title, "joint probability")
    legend(panels, keys)
    return figure


def margin_paths(trace: IceTrace, *, ax: Axes | None = None) -> Figure:
    """The margins' parameters, by iteration. A line breaks where its family lacks the parameter."""
    kinds = _by_kind(_models(trace), "margin")
    keys: dict[str, Any] = {}
    figure, panels = tiles(ax, min(len(kinds), _MOST_PANELS), height=2.6)
    for axes, (kind, paths) in zip(panels, kinds.items(), strict=False):
        keys |= _paths(axes, trace.models[0], paths, _title(kind), "value")
    legend(panels, keys)
    return figure


def _ribbon(
    axes: Axes, model: PMCModel, names: dict[Key, list[str]], title: str = ""
) -> dict[str, Any]:
    """A row for each state or pair, cut where its family changes. It returns their legend."""
    colours = dict(zip(dict.fromkeys(itertools.chain(*names.values())), itertools.cycle(_FAMILIES)))
    for row, history in enumerate(names.values()):
        start = -0.5
        for name, run in itertools.groupby(history):
            axes.barh(row, width := len([*run]), 0.86, start, color=colours[name])
            if width / len(history) > 0.035 * len(name) * (1 if title else 0.4):
                axes.text(
                    start + width / 2, row, name, ha="center", va="center", size=SMALL, color=INK
                )
            start += width
    style.named_rows(axes, [style.pair_label(_states(model), key) for key in names])
    style.whole_ticks(axes.xaxis)
    label(
        axes,
        title,
        "iteration",
        "pair" if len(next(iter(names))) > 1 else "margin",
        xlim=(-0.5, start),
    )
    axes.grid(False)
    return {name: style.patch(colour) for name, colour in colours.items()}


def _families(trace: IceTrace, names: dict[Key, list[str]], ax: Axes | None) -> Figure:
    figure, ((axes,),) = canvas(ax, size=(0.7 * WIDTH, 1.4 + 0.3 * len(names)))
    legend(axes, _ribbon(axes, trace.models[0], names))
    return figure


def _copula_names(trace: IceTrace) -> dict[Key, list[str]]:
    return {(i, j): [names[i][j] for names in trace.family_history] for i, j in _taus(trace)}


def copula_families(trace: IceTrace, *, ax: Axes | None = None) -> Figure:
    """The copula family of each pair, by iteration."""
    return _families(trace, _copula_names(trace), ax)


def margin_families(trace: IceTrace, *, ax: Axes | None = None) -> Figure:
    """The family of each margin, by iteration."""
    names = {
        tuple(key.values()): [
            "/".join(law.dist_name for law in each.margins[m].channels) for each in trace.models
        ]
        for m, key in enumerate(_models(trace)[0].margin_keys)
    }
    return _families(trace, names, ax)


def multistart(trace: IceTrace, *, ax: Axes | None = None) -> Figure:
    """The log-likelihood along every start, and where each ended."""
    others = sorted(filter(len, trace.multistart_runs), key=lambda run: -run.log_liks[-1])
    runs = [trace, *others][:_MOST_ROWS]
    figure, ((left, right),) = canvas(ax, 1, 2, (WIDTH, max(3.5, 1.3 + 0.22 * len(runs))))
    for run in others:
        left.plot(run.log_liks, color=GREY, linewidth=1)
    _climb(left, trace, "Every start")
    _by_iteration(left, max(map(len, [trace, *others])))
    gaps = [run.log_liks[-1] - trace.log_liks[-1] for run in runs]
    _lollipops(
        right,
        [style.literal(run.run_tag, 36) for run in runs],
        gaps,
        [ACCENT] + [GREY] * len(runs[1:]),
    )
    label(right, "Where each ended", "log-likelihood, less the winner's")
    failed = len(trace.multistart_runs) - len(others)
    legend(
        [left, right],
        {"winner": line(ACCENT), "others" + f"; {failed} more failed" * bool(failed): line(GREY)},
    )
    return figure


def _lollipops(
    axes: Axes, names: Sequence[str], values: Sequence[float], colours: list[str]
) -> None:
    axes.hlines(range(len(names)), 0, values, colours, linewidth=1.2)
    axes.scatter(values, range(len(names)), 32, colours, zorder=3)
    style.named_rows(axes, names)
    axes.locator_params(axis="x", nbins=5)


def dashboard(trace: IceTrace, *, ax: Axes | None = None) -> Figure:
    """A run at a glance: its likelihood, prior, margins and copulas."""
    model = _models(trace)[0]
    drawn = [("Joint probability", _joint(trace, True) | _joint(trace, False))]
    drawn += [
        (f"Margins: {_title(kind)}", paths)
        for kind, paths in _by_kind(trace.models, "margin").items()
    ][:2]
    drawn += [("Kendall's τ", _taus(trace))] if model.copulas else []
    figure, panels = tiles(ax, 1 + len(drawn) + bool(model.copulas), height=2.6)
    _climb(panels[0], trace, "Likelihood")
    keys = [
        _paths(axes, model, paths, title, "value")
        for axes, (title, paths) in zip(panels[1:], drawn, strict=False)
    ]
    if model.copulas:
        names = {
            pair: own
            for pair, own in _copula_names(trace).items()
            if model.K <= 3 or pair[0] == pair[1]
        }
        keys[0] |= _ribbon(panels[-1], model, names, "Copula families")
    legend(panels, keys[0])
    return figure


def playback(trace: IceTrace, data: Any, *, frame: int = -1, ax: Axes | None = None) -> Figure:
    """The states and the margins at one iteration, beside the likelihood's course."""
    count = len(_models(trace))
    frame = whole_number("frame", frame, -count, count - 1) % count
    chain = Chain.of_data(data, trace.models[frame])
    figure, panels = canvas(ax, 2, 2, (WIDTH, 4.8), width_ratios=[2, 1], height_ratios=[1.4, 1])
    (series, margins), (probs, course) = panels
    trace_of(series, chain.timeline, chain.channels[0], chain.probs.argmax(axis=1))
    chain.name(series, 0)
    stacked(probs, chain.timeline.edges, chain.timeline.means(chain.probs))
    chain.timeline.mark([series, probs], ticks=6)
    label(series, f"Iteration {frame} of {count - 1}")
    densities([margins], chain)
    label(margins, "Margins")
    _climb(course, trace)
    course.plot(frame, trace.log_liks[frame], "o", color=INK)
    legend(panels, style.state_keys(chain.states))
    return figure


def animation(trace: IceTrace, data: Any, *, interval: float = 400) -> FuncAnimation:
    """`playback` as a film, a frame every `interval` ms. It has `save` and `to_jshtml`."""
    figure = canvas(None, size=(WIDTH, 4.8))[0]

    def show(frame: int) -> list[Any]:
        figure.clear()
        playback(trace, data, frame=frame, ax=figure.add_subplot())
        return []

    return FuncAnimation(figure, show, len(_models(trace)), interval=interval)


def parameter_changes(
    start: PMCModel, fitted: PMCModel | FitResult, *, ax: Axes | None = None
) -> Figure:
    """Each parameter's starting value and its fitted one."""
    model = checked_model(getattr(fitted, "model", fitted))
    if checked_model(start).K != model.K:
        raise InputError(f"the start has {start.K} states, but the fit has {model.K}")
    kinds = _by_kind([start, model])
    kinds.pop("joint", None)
    most = max(map(len, kinds.values()))
    figure, panels = tiles(ax, min(len(kinds), _MOST_PANELS), height=1.3 + 0.2 * most)
    for axes, (kind, values) in zip(panels, kinds.items(), strict=False):
        (before, after), rows = np.transpose([*values.values()]), range(len(values))
        colours: Any = style.state_colours(model.K)[[key[0] for key in values]]
        axes.hlines(rows, before, after, colours, linewidth=1.2)
        axes.scatter(before, rows, 60, "white", edgecolors=colours, zorder=3)
        axes.scatter(after, rows, 30, colours, zorder=4)
        style.named_rows(axes, [style.pair_label(_states(model), key) for key in values])
        label(axes, _title(kind), "value", xmargin=0.1)
        axes.locator_params(axis="x", nbins=4)
    legend(panels, {"start": line(marker="o", fillstyle="none"), "fit": line(marker="o")})
    return figure


def candidates(result: FitResult, *, count: int = 12, ax: Axes | None = None) -> Figure:
    """The best models that `fit` tried, by how much BIC they lose to the chosen one."""
    if not (rows := result.record.candidates[: whole_number("count", count, 1)]):
        raise InputError("this model was not chosen by latentia.fit")
    figure, ((axes,),) = canvas(ax, size=(WIDTH, 1.3 + 0.24 * len(rows)))
    names = [
        f"{row['states']} state{'s' * (row['states'] > 1)}, {style.literal(row['margins'], 30)}, "
        + ("no copulas" if row["copulas"] == "none" else style.literal(row["copulas"], 30))
        for row in rows
    ]
    gaps = [row["bic"] - rows[0]["bic"] for row in rows]
    colours = [ACCENT, *(style.ALARM if row["degenerate"] else GREY for row in rows[1:])]
    _lollipops(axes, names, gaps, colours)
    style.right_column(
        axes,
        [
            f"{gap:+,.1f} with {row['n_params']} parameters"
            for gap, row in zip(gaps, rows, strict=True)
        ],
    )
    label(axes, x="BIC, less the chosen model's")
    kinds = {"chosen": ACCENT, "tried": GREY, "degenerate": style.ALARM}
    legend(axes, {name: line(ink, marker="o") for name, ink in kinds.items() if ink in colours})
    return figure
