"""An image with its regions."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure

from latentia._numerics import Array
from latentia.plots import style
from latentia.plots.inputs import MOST_CHANNELS, end_to_end, true_states
from latentia.plots.series import histogram
from latentia.plots.style import ALARM, PALE, WIDTH, canvas, label, legend, state_colours
from latentia.pmc.images import as_image

_SIDE = 1500  # more pixels than a panel can show


def _picture(image: Array) -> Array:
    """RGBA, stretched to the values' range. Any but three channels are shown as their mean."""
    values = np.ma.masked_invalid(image)
    values = values if values.shape[2] == 3 else values.mean(axis=2, keepdims=True).repeat(3, 2)
    low, high = np.quantile(values.compressed(), [0.001, 0.999]) if values.count() else (0, 1)
    low, high = (low, high) if high > low else (values.min(), values.max())
    shades = np.clip((values.filled(low) - low) / (high - low or 1), 0, 1)
    return np.dstack([shades, ~np.ma.getmaskarray(values).all(axis=2)])


def _thinned(pixels: Array) -> Array:
    step = -(-max(pixels.shape[:2]) // _SIDE)
    return pixels[::step, ::step]


def _show(axes: Axes, pixels: Array, shape: tuple[int, ...], title: str, **options: Any) -> Any:
    label(axes, title, "column", "row" * axes.get_subplotspec().is_first_col())  # type: ignore[union-attr]
    style.whole_ticks(axes.xaxis)
    style.whole_ticks(axes.yaxis)
    aspect: Any = "equal" if 0.1 < shape[0] / shape[1] < 10 else "auto"
    return axes.imshow(
        pixels, extent=(-0.5, shape[1] - 0.5, shape[0] - 0.5, -0.5), aspect=aspect, **options
    )


def _probs(probs: Any, pixels: Array) -> Array:
    """(H, W, K), from those or from (H, W) labels."""
    probs = end_to_end(probs, pixels.shape[:2], "the probabilities")
    return probs if probs.ndim == 3 else np.eye(max(probs.max() + 1, 2))[probs]


def image(image: Any, *, probs: Any = None, ax: Axes | None = None) -> Figure:
    """An image beside the histogram of each channel; by state, given (H, W, K) `probs`."""
    pixels = as_image(image)
    channels = pixels.reshape(-1, pixels.shape[2]).T[:MOST_CHANNELS]
    weights = None if probs is None else _probs(probs, pixels).reshape(channels.shape[1], -1)
    figure, panels = canvas(ax, len(channels), 2, (WIDTH, max(4.4, len(channels))))
    panels[0, 0].set_subplotspec(panels[0, 0].get_gridspec()[:, 0])
    for spare in panels[1:, 0]:
        spare.remove()
    _show(panels[0, 0], _picture(_thinned(pixels)), pixels.shape, "Image")
    for n, (axes, values) in enumerate(zip(panels[:, 1], channels, strict=True)):
        histogram(axes, values, weights)
        label(axes, "Histogram" * (n == 0), f"channel {n}" if len(channels) > 1 else "value")
    if weights is not None:
        legend(panels, style.state_keys(style.state_labels((), weights.shape[1])))
    return figure


def segmentation(image: Any, probs: Any, *, truth: Any = None, ax: Axes | None = None) -> Figure:
    """The image, each pixel's likeliest state, its probability, and the errors against `truth`."""
    pixels = as_image(image)
    probs = _probs(probs, pixels)
    (height, width, k), count = probs.shape, 3 + (truth is not None)
    size = (WIDTH, 1.3 + 7.9 / count * min(max(height / width, 0.25), 1.8))
    figure, (panels,) = canvas(ax, 1, count, size, sharex=True, sharey=True)
    states, keys = probs.argmax(axis=2), style.state_keys(style.state_labels((), k))
    _show(panels[0], _picture(_thinned(pixels)), probs.shape, "Image")
    _show(panels[1], state_colours(k)[_thinned(states)], probs.shape, "States")
    sureness = _thinned(probs).max(axis=2)
    shades = _show(
        panels[-1], sureness, probs.shape, "Certainty", cmap="Purples_r", vmin=1 / k, vmax=1
    )
    bar = figure.colorbar(shades, cax=style.dressed(panels[-1].inset_axes((1.04, 0, 0.05, 1))))
    label(bar.ax, y="probability")
    if truth is not None:
        wrong = true_states(truth, states.shape, states) != states
        _show(panels[2], to_rgba_array([PALE, ALARM])[_thinned(wrong) * 1], probs.shape, "Errors")
        keys[f"errors: {wrong.mean():.2%} of pixels"] = style.patch(ALARM)
    legend(panels, keys)
    return figure
