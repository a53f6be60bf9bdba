"""Chains along the scan of an image: (H, W), or (H, W, d) with d channels. NaN is missing."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from latentia._numerics import Array, Indices
from latentia.exceptions import InputError
from latentia.images import image_to_signal, peano_path, signal_to_image
from latentia.pmc.estimation.iterative import ice, sem
from latentia.pmc.estimation.multistart import Progress
from latentia.pmc.estimation.trace import IceTrace, SemTrace
from latentia.pmc.inference import classify
from latentia.pmc.model import PMCModel, checked_model
from latentia.pmc.observations import LARGEST, Observations, as_floats


def _place(row: int, column: int) -> str:
    return f"the pixel at row {row}, column {column} (counting from 0)"


def as_image(img: Any) -> Array:
    """Check what a user passed, and make it (H, W, d) floats."""
    if isinstance(img, str) or hasattr(img, "__fspath__"):
        raise InputError("expected an array, not a path: use load_grayscale or load_color")
    image = as_floats(img)
    if image.ndim not in (2, 3) or not image.size:
        raise InputError(f"an image has shape (H, W) or (H, W, d), not {image.shape}")
    image = np.atleast_3d(image)
    if (wild := np.abs(image) > LARGEST).any():
        row, column, channel = np.argwhere(wild)[0]
        raise InputError(
            f"{_place(row, column)} holds {image[row, column, channel]:g}; "
            f"values must lie within ±{LARGEST:g}, and NaN marks a missing one"
        )
    return image


class Scanned(Observations):
    """An image as one sequence, whose errors name pixels."""

    def __init__(self, model: PMCModel, img: Any) -> None:
        image, d = as_image(img), checked_model(model).d
        if image.shape[2] != d:
            raise InputError(f"the model has {d} channel(s), but the image has {image.shape[2]}")
        if np.isnan(image).all():
            raise InputError("every pixel of the image is missing")
        self.shape = image.shape[:2]
        signal = image_to_signal(image if d > 1 else image[..., 0])
        super().__init__(signal, [len(signal)])

    def locate(self, row: int) -> str:
        return _place(*peano_path(self.shape)[row, ::-1])


def classify_image(model: PMCModel, img: Any) -> tuple[Indices, Array, float]:
    """Each pixel's most probable state, the (H, W, K) probabilities, and the log-likelihood."""
    data = Scanned(model, img)
    states, probs, log_lik = classify(model, data)
    return signal_to_image(states, data.shape), signal_to_image(probs, data.shape), log_lik


def ice_image(
    model: PMCModel,
    img: Any,
    ice_cfg: Mapping[str, Any] | None = None,
    progress_cb: Progress | None = None,
) -> tuple[PMCModel, IceTrace]:
    """`ice` along the image's scan."""
    return ice(model, Scanned(model, img), ice_cfg, progress_cb)


def sem_image(
    model: PMCModel,
    img: Any,
    sem_cfg: Mapping[str, Any] | None = None,
    progress_cb: Progress | None = None,
) -> tuple[PMCModel, SemTrace]:
    """`sem` along the image's scan."""
    return sem(model, Scanned(model, img), sem_cfg, progress_cb)
