"""Where the methods named `plot_…` put their figures."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from latentia._files import PathLike
from latentia.exceptions import InputError


def write_png(plot: Callable[[Path], Any], folder: PathLike, name: str) -> Path:
    """Have `plot` write `name`.png in the folder, which is made if need be."""
    if Path(folder).exists() and not Path(folder).is_dir():
        raise InputError(f"cannot write figures in {folder}: it is not a folder")
    Path(folder).mkdir(parents=True, exist_ok=True)
    plot(path := Path(folder, f"{name}.png"))
    return path
