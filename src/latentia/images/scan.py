"""Červený's generalised Hilbert curve, which visits every cell of any rectangle once."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from latentia._numerics import Indices
from latentia._numerics.compiled import kernel
from latentia._validation import whole_number
from latentia.exceptions import InputError


@kernel
def _walk(order: Indices, a: int, b: int, a_stride: int, b_stride: int) -> None:
    """A block is its first cell, and the signed length and the stride of each of its two sides."""
    blocks, n = [(0, a, b, a_stride, b_stride)], 0
    while blocks:
        cell, a, b, a_stride, b_stride = blocks.pop()
        da, db = np.sign(a), np.sign(b)
        if abs(a) == 1 or abs(b) == 1:
            step = da * a_stride if abs(b) == 1 else db * b_stride
            for t in range(abs(a * b)):
                order[n + t] = cell + t * step
            n += abs(a * b)
            continue
        a2, b2 = a // 2, b // 2
        if 2 * abs(a) > 3 * abs(b):  # two parts, stacked last first
            a2 += da * (a2 % 2 == 1 and abs(a) > 2)
            blocks.append((cell + a2 * a_stride, a - a2, b, a_stride, b_stride))
            blocks.append((cell, a2, b, a_stride, b_stride))
        else:  # out, across and back
            b2 += db * (b2 % 2 == 1 and abs(b) > 2)
            corner = cell + (a - da) * a_stride + (b2 - db) * b_stride
            blocks.append((corner, -b2, a2 - a, b_stride, a_stride))
            blocks.append((cell + b2 * b_stride, a, b - b2, a_stride, b_stride))
            blocks.append((cell, b2, a2, b_stride, a_stride))


def _sides(shape: Any) -> tuple[int, int]:
    if np.ndim(shape) != 1 or len(shape) != 2:
        raise InputError(f"an image's shape is (height, width), not {shape!r}")
    return whole_number("the height", shape[0], 1), whole_number("the width", shape[1], 1)


def scan_order(shape: Sequence[int]) -> Indices:
    """row · width + column for each pixel along the scan."""
    height, width = _sides(shape)
    order = np.empty(height * width, dtype=np.int64)
    _walk(order, *((width, height, 1, width) if width >= height else (height, width, width, 1)))
    return order


def peano_path(shape: Sequence[int]) -> Indices:
    """The scan of an (H, W) image, as (H·W, 2) pairs of (column, row)."""
    return np.column_stack(np.divmod(scan_order(shape), shape[1])[::-1])


def image_to_signal(img: ArrayLike) -> Any:
    """The pixels of an (H, W) or (H, W, d) image along the scan, with their dtype."""
    image = np.asanyarray(img)
    if image.ndim not in (2, 3):
        raise InputError(f"an image has shape (H, W) or (H, W, d), not {image.shape}")
    order = scan_order(image.shape[:2])
    return image.reshape(len(order), *image.shape[2:]).take(order, axis=0)


def signal_to_image(sig: ArrayLike, shape: Sequence[int]) -> Any:
    """The inverse of `image_to_signal`, for an image of this (H, W)."""
    signal, (height, width) = np.asanyarray(sig), _sides(shape)
    if signal.ndim not in (1, 2) or len(signal) != height * width:
        raise InputError(f"a signal of shape {signal.shape} cannot fill {height} × {width} pixels")
    image = np.empty_like(signal, order="C")
    image[scan_order(shape)] = signal
    return image.reshape(height, width, *signal.shape[1:])
