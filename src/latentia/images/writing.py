"""Labels as an image file."""

from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from latentia._files import PathLike, atomic_path
from latentia._validation import whole_number
from latentia.exceptions import InputError


def check_segmentation_path(path: PathLike) -> None:
    """Only some formats keep a palette's indices as they are."""
    if Path(path).suffix.lower() not in (".png", ".tif", ".tiff", ".bmp"):
        raise InputError(f"cannot write labels to {path}: end its name in .png, .tif or .bmp")


def save_segmentation(path: PathLike, labels: ArrayLike, K: int | None = None) -> None:
    """Write (H, W) labels as an image with a palette of K colours; a pixel's index is its state."""
    from matplotlib import colormaps  # slow to import

    check_segmentation_path(path)
    states = np.asarray(labels)
    if states.ndim != 2 or not states.size or states.dtype.kind not in "fiub":
        raise InputError(f"labels must be (H, W) numbers, not {states.shape} of {states.dtype}")
    limit = 256 if K is None else whole_number("K", K, 1, 256)
    if not 0 <= states.min() <= states.max() < limit or (states % 1).any():
        raise InputError(f"labels must be whole numbers from 0 to {limit - 1}")
    k = K or int(states.max()) + 1
    name, places = ("tab10", np.arange(k)) if k <= 10 else ("viridis", np.linspace(0, 1, k))
    image = Image.fromarray(states.astype(np.uint8))
    image.putpalette(colormaps[name](places, bytes=True)[:, :3].tobytes())
    with atomic_path(path) as scratch:
        image.save(scratch)
