"""An image with its regions."""

import numpy as np
from matplotlib import pyplot
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from latentia._numerics import Array
from latentia.plots.style import state_colours

_SIDE = 1500  # more pixels than a panel can show


def _picture(image: Array) -> Array:
    """RGBA, stretched to the values' range. Any but three channels are shown as their mean."""
    values = np.ma.masked_invalid(np.atleast_3d(image))
    values = values if values.shape[2] == 3 else values.mean(axis=2, keepdims=True).repeat(3, 2)
    low, high = np.quantile(values.compressed(), [0.001, 0.999]) if values.count() else (0, 1)
    low, high = (low, high) if high > low else (values.min(), values.max())
    shades = np.clip((values.filled(low) - low) / (high - low or 1), 0, 1)
    return np.dstack([shades, ~np.ma.getmaskarray(values).all(axis=2)])


def segmentation(image: Array, probs: Array) -> Figure:
    """The image, each pixel's most probable state, and its probability among the (H, W, K)."""
    height, width, k = probs.shape
    step, shape = -(-max(height, width) // _SIDE), min(max(height / width, 0.25), 1.5)
    probs, colours = probs[::step, ::step], state_colours(k)
    figure, panels = pyplot.subplots(
        1, 3, sharex=True, sharey=True, figsize=(12, 1.2 + 3.5 * shape), layout="compressed"
    )
    extent = (-0.5, width - 0.5, height - 0.5, -0.5)
    panels[0].imshow(_picture(image[::step, ::step]), extent=extent)
    panels[1].imshow(colours[probs.argmax(axis=2)], extent=extent, interpolation="nearest")
    sureness = panels[2].imshow(probs.max(axis=2), "magma", extent=extent, vmin=1 / k, vmax=1)
    figure.colorbar(sureness, ax=panels[2])
    for axes, title in zip(panels, ("image", "state", "probability of that state"), strict=True):
        axes.set_title(title)
    keys = [Patch(color=colour, label=f"state {i}") for i, colour in enumerate(colours)]
    figure.legend(handles=keys, loc="outside lower center", ncols=min(k, 8), frameon=False)
    return figure
