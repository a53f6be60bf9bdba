"""Commands on images: `segment`, and `classify-image` and `estimate-image` with a model file."""

from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

import latentia
from latentia._files import atomic_path, check_outputs
from latentia.cli.chains import DEFAULT_ESTIMATOR, EstimatorOptions, report_classification
from latentia.cli.options import ModelFile, Output, Report
from latentia.cli.output import check_figures, unused_path, write_figures, wrote
from latentia.exceptions import InputError

ImageFile = Annotated[Path, Parameter(alias="-i", help="The image; its values become 0 to 1.")]
Reference = Annotated[Path | None, Parameter(help="An image of true labels to score against.")]
Colour = Annotated[bool, Parameter(help="Read red, green and blue; the default if d > 1.")]


def _truth(path: Path | None, pixels: Any) -> Any:
    truth = latentia.images.load_labels(path) if path else None
    if truth is not None and truth.shape != pixels.shape[:2]:
        sizes = ["{} rows of {} pixels".format(*array.shape) for array in (truth, pixels)]
        raise InputError(f"{path} has {sizes[0]}, but the image has {sizes[1]}")
    return truth


def _pixels(model: Any, path: Path, color: bool) -> Any:
    images = latentia.images
    pixels = (images.load_color if color or model.d > 1 else images.load_grayscale)(path)
    print(f"Image: {pixels.shape[0]} rows of {pixels.shape[1]} pixels")
    return pixels


def _classify(model: Any, pixels: Any, truth: Any) -> Any:
    labels, _, log_lik = latentia.pmc.classify_image(model, pixels)
    report_classification(labels, log_lik, truth)
    return labels


def segment(
    image: Path,
    /,
    *,
    states: Annotated[int, Parameter(alias="-k")] = 2,
    gray: bool = False,
    seed: int = 0,
    out: Annotated[Path | None, Parameter(alias="-o")] = None,
    probs: Path | None = None,
    save: Path | None = None,
    plot: Path | None = None,
    report: Report = None,
    ref_image: Reference = None,
) -> None:
    """Find the regions of an image, with no model and no starting values.

    Args:
        image: A PNG, TIFF, JPEG or other image file.
        states: The number of kinds of region.
        gray: Ignore colour.
        seed: Fixes the random starts and draws.
        out: The image of each pixel's state. By default, NAME_states.png.
        probs: Write the states' probabilities to this NumPy (.npy) file.
        save: Write the fitted chain to this model file.
        plot: Draw the regions in this file (PNG, SVG or PDF).
    """
    import numpy as np

    out = out or unused_path(image, "states", ".png")
    check_outputs([out, probs, save, plot, report], [image, ref_image])
    latentia.images.check_segmentation_path(out)
    check_figures(plot, report)
    pixels = (latentia.images.load_grayscale if gray else latentia.images.load_image)(image)
    truth = _truth(ref_image, pixels)
    result = latentia.segment(pixels, states, seed=seed)
    result.save(out)
    if probs:
        with atomic_path(probs) as scratch, scratch.open("wb") as file:
            np.save(file, result.probs)
    if save:
        result.model.save(save)
    write_figures(result, plot, report)
    print(result.summary())
    if truth is not None:
        print(f"\nError rate: {latentia.pmc.error_rate(truth, result.labels):.2%}")
    wrote(out, probs, save, plot, report)


def classify_image(
    *,
    model: ModelFile,
    image: ImageFile,
    out: Output = Path("segmentation.png"),
    ref_image: Reference = None,
    color: Colour = False,
) -> None:
    """Find each pixel's state under a known model."""
    check_outputs([out], [model, image, ref_image])
    latentia.images.check_segmentation_path(out)
    chain = latentia.pmc.PMCModel(model)
    pixels = _pixels(chain, image, color)
    labels = _classify(chain, pixels, _truth(ref_image, pixels))
    latentia.images.save_segmentation(out, labels, chain.K)
    print(f"Wrote {out}")


def estimate_image(
    *,
    model: ModelFile,
    image: ImageFile,
    out: Output = Path("fitted.toml"),
    ref_image: Reference = None,
    color: Colour = False,
    estimator: EstimatorOptions = DEFAULT_ESTIMATOR,
) -> None:
    """Estimate a model's parameters from an image, starting from its file."""
    check_outputs([out], [model, image, ref_image])
    chain = latentia.pmc.PMCModel(model)
    pixels = _pixels(chain, image, color)
    truth = _truth(ref_image, pixels)
    fitted, _ = estimator.run(chain, latentia.pmc.images.Scanned(chain, pixels))
    _classify(fitted, pixels, truth)
    print(f"Wrote {fitted.save(out)}")
