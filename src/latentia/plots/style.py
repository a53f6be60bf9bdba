"""What all figures share."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure

from latentia._files import PathLike, atomic_path
from latentia._numerics import Array
from latentia.exceptions import InputError

# Okabe and Ito's palette, which colour-blind readers can tell apart.
_PALETTE = ["#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442", "#000000"]


def state_colours(k: int) -> Array:
    """(K, 4) colours, the same for a state in every figure."""
    if k <= len(_PALETTE):
        return to_rgba_array(_PALETTE[:k])
    return colormaps["viridis"](np.linspace(0, 1, k))


def literal(text: Any) -> str:
    """A user's label, which Matplotlib must not read as mathematics."""
    return str(text).replace("$", r"\$")


def check_figure_path(path: PathLike) -> None:
    if Path(path).suffix[1:].lower() not in FigureCanvasBase.get_supported_filetypes():
        raise InputError(f"cannot write a figure to {path}: end its name in .png, .svg or .pdf")


def save_figure(figure: Figure, path: PathLike) -> None:
    check_figure_path(path)
    with atomic_path(path) as scratch:
        figure.savefig(scratch, dpi=130)
