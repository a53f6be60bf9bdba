"""`segment`."""

import os
from typing import Any

import numpy as np

from latentia._numerics import Array
from latentia._numerics.parallel import numerical_work
from latentia._progress import progress_bar
from latentia._validation import whole_number
from latentia.exceptions import InputError
from latentia.images import load_image
from latentia.margins.univariate import weighted_moments
from latentia.pmc.images import as_image
from latentia.segmentation import field
from latentia.segmentation.chain import fit_chain
from latentia.segmentation.pixels import Pixels
from latentia.segmentation.result import Segmentation

MOST_STATES = MOST_CHANNELS = 32
_LOOSE = 0.15  # a mean coupling under which neighbours say little about each other


def _moments(image: Array, probs: Array) -> Array:
    """(2, K, d) means and standard deviations of each state's pixels."""
    moments = np.empty((2, len(probs), image.shape[2]))
    for n, channel in enumerate(np.moveaxis(image, 2, 0)):
        values = channel[measured := ~np.isnan(channel)]
        for i, weights in enumerate(probs):
            moments[:, i, n] = weighted_moments(values, weights[measured] + 1e-100)
    return moments


def _findings(result: Segmentation, pixels: Pixels) -> list[str]:
    findings = [
        f"No pixel is in state {i}; ask for fewer." for i in np.flatnonzero(result.shares == 0)
    ]
    if not result.converged:
        findings.append("The model was still changing when the fit stopped.")
    if result.coupling.sum() < _LOOSE * result.n_states * (result.n_states - 1):
        findings.append("Neighbours hardly share their states: these may not be regions.")
    for marked, text in (
        (pixels.saturated, "Saturated pixels, taken to lie beyond the end of the scale"),
        (pixels.wild, "Wild pixels, drawn in towards the rest for the fit"),
    ):
        if marked.any():
            findings.append(f"{text}: {marked.sum():,}.")
    return findings


@numerical_work()
def segment(image: Any, states: int = 2, *, seed: int = 0, progress: bool = True) -> Segmentation:
    """Divide an image into regions that differ in level, colour or spread. It needs no model.

    A normal hidden Markov chain is fitted along a Hilbert scan. The posteriors of four turned
    scans are averaged, and then refined by a mean-field pass over each pixel's eight neighbours.

    Args:
        image: An (H, W) or (H, W, d) array in any units, or the path of an image file. NaN,
            masked and transparent pixels are missing.
        states: The number of kinds of region, from 2 to 32.
        seed: Fixes the random starts and draws.
        progress: Show a bar on a terminal when the work takes more than a second.
    """
    k = whole_number("states", states, 2, MOST_STATES)
    rng = np.random.default_rng(whole_number("seed", seed, 0))
    source = os.path.abspath(image) if isinstance(image, str | os.PathLike) else None
    values = as_image(load_image(image) if source else image)
    if values.shape[2] > MOST_CHANNELS:
        raise InputError(
            f"an image is (H, W, d) with at most {MOST_CHANNELS} channels, not {values.shape}"
        )
    pixels, missing = Pixels(values, k, rng), np.asarray(np.isnan(values).all(axis=2))
    with progress_bar(3, progress) as report:
        report("fitting the chain")
        run = fit_chain(pixels, k, rng)
        report("averaging scans")
        probs = field.scan_average(run.model, pixels)
        report("consulting neighbours")
        coupling = field.estimate_coupling(probs, ~missing)
        probs = field.mean_field(probs, field.log_densities(run.model, pixels), coupling)
    means, sds = _moments(values, probs)
    order = np.argsort(means.mean(axis=1), kind="stable")
    result = Segmentation(
        image=values.copy() if values.shape[2] > 1 else values[..., 0].copy(),
        missing=missing,
        probs=np.moveaxis(probs, 0, 2).take(order, axis=2),
        model=run.model.reordered(order.tolist()).replace(name="segmentation"),
        coupling=coupling[np.ix_(order, order)],
        means=means[order],
        sds=sds[order],
        converged=run.converged,
        source=source,
        options={"seed": seed},
    )
    result.findings += _findings(result, pixels)
    return result
