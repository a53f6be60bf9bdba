"""What all figures share. None touches Matplotlib's global settings, so threads may draw."""

import io
import textwrap
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import colormaps, ticker
from matplotlib.axes import Axes
from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from latentia._files import PathLike, atomic_path
from latentia._numerics import Array
from latentia.exceptions import InputError

# Okabe and Ito's palette, which colour-blind readers can tell apart.
_PALETTE = ["#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442", "#000000"]
# For what is not a state: text and data; guides; what a model infers; what is wrong.
INK, GREY, PALE, ACCENT, ALARM = "#24292F", "#8C959F", "#E4E7EB", "#6A51A3", "#B2182B"
WIDTH = 10.0  # in inches
SMALL = 9  # in points
MOST_DOTS = 5000
_LETTERS_PER_INCH = 12.5


class Picture(Figure):
    """A figure that pyplot does not hold, and that a notebook shows all the same."""

    def _repr_png_(self) -> bytes:
        return png(self, 100)


def png(figure: Figure, dpi: float = 130) -> bytes:
    figure.savefig(buffer := io.BytesIO(), format="png", dpi=dpi)
    return buffer.getvalue()


def check_figure_path(path: PathLike) -> None:
    if Path(path).suffix[1:].lower() not in FigureCanvasBase.get_supported_filetypes():
        raise InputError(f"cannot write a figure to {path}: end its name in .png, .svg or .pdf")


def save_figure(figure: Figure, path: PathLike) -> None:
    check_figure_path(path)
    # Through memory, since Matplotlib's PDF writer hides a failed write behind an error of zlib's.
    figure.savefig(buffer := io.BytesIO(), format=Path(path).suffix[1:].lower(), dpi=130)
    with atomic_path(path) as scratch:
        scratch.write_bytes(buffer.getvalue())


def to_pyplot(figure: Figure) -> Figure:
    """Hand a figure to pyplot, so that `pyplot.show()` opens it. Only the main thread may."""
    if threading.current_thread() is threading.main_thread():
        from matplotlib import pyplot  # which starts a window system

        pyplot.figure(FigureClass=lambda **_: figure)  # type: ignore[arg-type]
    return figure


def state_colours(k: int) -> Array:
    """(K, 4) colours, the same for a state in every figure."""
    further = colormaps["turbo"](np.arange(1, k - len(_PALETTE) + 1) * 0.618 % 1)
    return np.vstack([to_rgba_array(_PALETTE), further])[:k]


def literal(text: Any, width: int = 60, lines: int = 1) -> str:
    """A user's label, cut in the middle to fit, which Matplotlib must not read as mathematics."""
    rows = textwrap.wrap(" ".join(str(text).split()), width) or [""]
    last = " ".join(rows[lines - 1 :])
    rows[lines - 1 :] = [
        last if len(last) <= width else f"{last[: width // 2]}…{last[1 - width // 2 :]}"
    ] * bool(last)
    return "\n".join(rows).replace("$", r"\$")


def state_labels(names: Sequence[str], k: int = 0) -> list[str]:
    return [literal(name, 24) for name in names] or [f"state {i}" for i in range(k)]


def pair_label(states: Sequence[str], key: Sequence[int]) -> str:
    """A state's label, or a pair's."""
    if len(key) == 1:
        return states[key[0]]
    return " → ".join(states[i].removeprefix("state ") for i in key)


def pair_style(key: Sequence[int], k: int) -> dict[str, Any]:
    """The colour of the state that is left, and dashes that tell which is entered."""
    shift = (key[-1] - key[0]) % k
    dashes = (0, (4, 1.5, *(1, 1.5) * (shift - 1))) if shift else "-"
    return {
        "color": state_colours(k)[key[0]],
        "linestyle": dashes,
        "linewidth": 1.2 if shift else 1.8,
    }


def dressed(axes: Axes) -> Axes:
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[:].set_color(GREY)
    axes.tick_params(which="both", color=GREY, labelcolor=INK, labelsize=SMALL)
    axes.set_axisbelow(True)
    return axes


def canvas(
    ax: Axes | None,
    rows: int = 1,
    columns: int = 1,
    size: tuple[float, float] = (WIDTH, 3.6),
    **grid: Any,
) -> tuple[Figure, Any]:
    """A figure and its (rows, columns) panels. Several panels take the place of a given `ax`."""
    if ax is None:
        figure: Any = Picture(figsize=size, layout="constrained")
        figure.get_layout_engine().set(w_pad=0.08, h_pad=0.06)
        panels = figure.subplots(rows, columns, squeeze=False, **grid)
    elif not isinstance(ax, Axes):
        raise InputError(f"ax must be one Matplotlib axis, not {type(ax).__name__}")
    elif rows * columns == 1:
        figure, panels = ax.figure.figure, np.array([[ax]])
    elif (place := ax.get_subplotspec()) is None:
        raise InputError("this view has several panels, so ax must be a subplot")
    else:
        figure, part = ax.figure.figure, ax.figure.add_subfigure(place)
        ax.remove()
        panels = part.subplots(rows, columns, squeeze=False, **grid)
    for axes in panels.flat:
        dressed(axes)
    return figure, panels


def tiles(
    ax: Axes | None, count: int, most: int = 3, height: float = 2.9, **grid: Any
) -> tuple[Figure, list[Axes]]:
    """So many panels, in even rows of at `most` so many."""
    rows = -(-count // most)
    columns = -(-count // rows)
    size = (WIDTH if columns > 1 else 0.7 * WIDTH, 0.6 + height * rows)
    figure, panels = canvas(ax, rows, columns, size, **grid)
    for spare in panels.flat[count:]:
        spare.remove()
    return figure, list(panels.flat[:count])


def label(axes: Axes, title: str = "", x: str = "", y: str = "", **limits: Any) -> None:
    """Name a panel and its axes. Users' text must have been through `literal`."""
    if title:
        axes.set_title(title, loc="left", fontsize=10, fontweight="bold", color=INK)
    for name, text in ((axes.set_xlabel, x), (axes.set_ylabel, y)):
        if text:
            name(text, fontsize=SMALL + 0.5, color=INK)
    axes.set(**limits)


def line(colour: Any = INK, **style: Any) -> Line2D:
    """A legend's sample of a line; or, with a `marker`, of dots."""
    return Line2D(
        [], [], **{"color": colour, "linestyle": "" if "marker" in style else "-"} | style
    )


def patch(colour: Any, alpha: float = 1.0) -> Patch:
    return Patch(facecolor=colour, alpha=alpha)


def state_keys(states: Sequence[str]) -> dict[str, Any]:
    return dict(zip(states, map(patch, state_colours(len(states))), strict=True))


def legend(panels: Any, keys: Mapping[str, Any]) -> None:
    """One legend above all the panels, where it hides nothing."""
    first, *others = np.ravel(panels)
    letters = _LETTERS_PER_INCH * first.figure.bbox.width / first.figure.dpi
    sizes = [len(text) + 7 for text in keys]
    rows = 1 if sum(sizes) < letters else -(-len(keys) // max(int(letters / max(sizes)), 1))
    columns, entries = -(-len(keys) // rows), (list(keys.values()), list(keys))
    style = {"frameon": False, "fontsize": SMALL, "labelcolor": INK}
    style |= {"handlelength": 1.6, "columnspacing": 1.4}
    if others or len(first.figure.axes) == 1:
        first.figure.legend(*entries, loc="outside upper center", ncols=columns, **style)
    else:  # the figure is someone else's
        first.legend(*entries, **style)


def dots(axes: Axes, x: Array, y: Array, colour: Any = INK) -> None:
    """A cloud, thinned evenly if it is dense. `colour` is one, or one for each point."""
    kept = slice(None, None, max(-(-len(x) // MOST_DOTS), 1))
    colours = colour[kept] if np.ndim(colour) == 2 else [colour]
    size = np.clip(5000 / max(len(x), 1), 4, 16)
    axes.scatter(x[kept], y[kept], size, colours, alpha=0.6, linewidths=0, rasterized=True)


def diagonal(axes: Axes, through: float = 0.0) -> None:
    axes.axline((through, through), slope=1, color=GREY, linewidth=0.9, zorder=0)


def note(axes: Axes, text: str) -> None:
    """Say why a panel is empty."""
    axes.text(0.5, 0.5, text, ha="center", va="center", color=GREY, transform=axes.transAxes)


def whole_ticks(axis: Any) -> None:
    axis.set_major_locator(
        ticker.MaxNLocator("auto", integer=True, min_n_ticks=1, steps=[1, 2, 5, 10])
    )


def named_rows(axes: Axes, names: Sequence[str]) -> None:
    """One labelled row for each name, from the top down."""
    axes.set_yticks(range(len(names)), names)
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    axes.grid(axis="x", color=PALE)


def heat_map(
    axes: Axes, colours: Array, texts: Any, rows: Sequence[str], columns: Sequence[str]
) -> None:
    """Cells of (R, C, 4) colours, each with its text in an ink that shows on it."""
    axes.pcolormesh(
        np.arange(len(columns) + 1) - 0.5,
        np.arange(len(rows) + 1) - 0.5,
        colours,
        edgecolors="white",
        linewidth=2,
    )
    slant: Any = {"rotation": 35, "ha": "right"} if sum(map(len, columns)) > 45 else {}
    axes.set_xticks(range(len(columns)), columns, **slant)
    axes.set_yticks(range(len(rows)), rows)
    axes.set_ylim(len(rows) - 0.5, -0.5)
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0)
    for (row, column), text in np.ndenumerate(texts) if len(columns) <= 12 else ():
        ink = INK if colours[row, column, :3] @ [0.3, 0.6, 0.1] > 0.55 else "white"
        size = SMALL if len(columns) <= 6 else SMALL - 2
        axes.text(column, row, text, ha="center", va="center", color=ink, fontsize=size)


def right_column(axes: Axes, texts: Sequence[str]) -> None:
    """A text beyond the end of each of `named_rows`."""
    for row, text in enumerate(texts):
        place = {"xycoords": axes.get_yaxis_transform(), "textcoords": "offset points"}
        axes.annotate(text, (1, row), (8, 0), va="center", size=SMALL, color=INK, **place)  # type: ignore[arg-type]


def forest(axes: Axes, names: Sequence[str], values: Array, colours: Any = ACCENT) -> None:
    """(3, rows) estimates with their lower and upper ends, as bars and in figures."""
    axes.axvline(0, color=GREY, linewidth=0.9)
    axes.hlines(range(len(names)), values[1], values[2], colours, linewidth=2)
    axes.scatter(values[0], range(len(names)), 36, colours, zorder=3)
    named_rows(axes, names)
    texts = [
        f"{x:.3g}" + f"  ({low:.3g} to {high:.3g})" * bool(low <= high) for x, low, high in values.T
    ]
    right_column(axes, [text.replace("-", "−") for text in texts])
