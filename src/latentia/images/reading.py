"""Image files as arrays.

Unsigned samples of up to 16 bits are scaled to [0, 1]; other types keep their values. A fully
transparent pixel is NaN. The picture is turned upright as its EXIF orientation says.
"""

from typing import Any

import numpy as np

from latentia._files import PathLike
from latentia._numerics import Array, Indices
from latentia.exceptions import InputError
from latentia.images.decoding import Samples, decode


def _is_grey(samples: Samples) -> bool:
    values = samples.values
    return values.shape[2] == 1 or not (values != values[..., :1])[~samples.transparent].any()


def _scaled(values: Any, samples: Samples) -> Array:
    scaled = np.divide(values, samples.white, dtype=float)
    scaled[samples.transparent] = np.nan
    return scaled


def _grey(samples: Samples) -> Array:
    values = samples.values
    # Whole weights leave a pixel that is already grey exactly as it is.
    luma = values[..., 0] if values.shape[2] == 1 else values @ [299.0, 587.0, 114.0] / 1000
    return _scaled(luma, samples)


def _colour(samples: Samples) -> Array:
    return _scaled(np.broadcast_to(samples.values, (*samples.transparent.shape, 3)), samples)


def load_grayscale(path: PathLike) -> Array:
    """(H, W) floats. Colour becomes 0.299 R + 0.587 G + 0.114 B."""
    return _grey(decode(path))


def load_color(path: PathLike) -> Array:
    """(H, W, 3) floats: red, green and blue."""
    return _colour(decode(path))


def load_image(path: PathLike) -> Array:
    """(H, W) floats if every pixel is grey, and (H, W, 3) otherwise."""
    samples = decode(path)
    return _grey(samples) if _is_grey(samples) else _colour(samples)


def load_labels(path: PathLike) -> Indices:
    """(H, W) whole numbers: palette indices or grey levels, not rescaled.

    In other images the distinct colours are numbered from 0, and transparent is the first.
    """
    samples = decode(path)
    if samples.indices is not None:
        return samples.indices.astype(np.int64)
    values = samples.values
    if values.dtype.kind == "f" and not ((abs(values) < 2**62) & (values == values.round())).all():
        raise InputError(f"{path} cannot hold labels: not all its values are whole numbers")
    if _is_grey(samples) and not samples.transparent.any():
        return values[..., 0].astype(np.int64)
    codes = values.astype(np.int64) @ [2**32, 2**16, 1][-values.shape[2] :]
    return np.unique(np.where(samples.transparent, -1, codes), return_inverse=True)[1]
