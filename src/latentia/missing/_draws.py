"""Patterns that draw many places in a series, and work around values already missing."""

from typing import Any

import numpy as np

from latentia._numerics import Array, Indices, Mask
from latentia._validation import generator, numbers, one_of, whole_number
from latentia.exceptions import InputError
from latentia.missing._canvas import Canvas, Masked
from latentia.missing._inputs import real


def mcar(
    Y: Any,
    rate_series: float,
    *,
    block_size: int = 10,
    rate_dataset: float = 1.0,
    offset: float = 0.1,
    seed: Any = None,
) -> Masked:
    """Remove as many whole blocks as `rate_series` allows, at random, from series drawn at random.

    A block steps over rows that are missing already, and wraps around from the end to the offset.
    """
    canvas, rng = Canvas(Y, rate_series, offset, rate_dataset), generator(seed)
    n_blocks = canvas.width // whole_number("block_size", block_size, 1)
    if not n_blocks:
        raise InputError(f"block_size={block_size} exceeds the {canvas.width} rows to remove")
    for column in rng.choice(canvas.n_series, canvas.n_chosen, replace=False):
        rows = canvas.observed(column, n_blocks * block_size)
        starts = canvas.start + rng.choice(canvas.n_rows - canvas.start, n_blocks, replace=False)
        places = np.searchsorted(rows, np.sort(starts)) % len(rows)
        canvas.removed[rows, column] = _taken(np.bincount(places, None, len(rows)) * block_size)
    return canvas.result()


def _taken(demand: Indices) -> Mask:
    """The places of a ring that are used, if each serves one unit and passes the rest on."""
    # A queue, by Lindley's recursion. The first lap finds what wraps around into the second.
    surplus = np.cumsum(np.tile(demand, 2) - 1)
    waiting = surplus - np.minimum(np.minimum.accumulate(surplus), 0)
    return waiting[len(demand) - 1 : -1] + demand > 0


def gaussian(
    Y: Any,
    rate_series: float,
    *,
    rate_dataset: float = 1.0,
    std_dev: float = 0.2,
    selected_mean: str = "position",
    offset: float = 0.1,
    seed: Any = None,
) -> Masked:
    """Remove single values from the first series, at places drawn from a bell curve.

    Its width `std_dev` is a share of the unprotected rows. Its centre is their middle, or with
    `selected_mean="values"` the share of them given by the series' mean, clipped to [−1, 1].
    """
    canvas, std_dev = Canvas(Y, rate_series, offset, rate_dataset), real("std_dev", std_dev)
    centres = np.full(canvas.n_chosen, 0.5)
    if one_of("selected_mean", selected_mean, ("position", "values")) == "values":
        values = canvas.columns[:, : canvas.n_chosen]
        if np.isinf(values).any() or np.isnan(values).all(axis=0).any():
            raise InputError("selected_mean='values' needs series with a finite mean")
        centres = np.nanmean(values, axis=0).clip(-1, 1)
    places = np.linspace(0, 1, canvas.n_rows - canvas.start, endpoint=False)
    weights = np.exp(-0.5 * ((places[:, None] - centres) / std_dev) ** 2)
    return _draw(canvas, weights, seed, "raise std_dev")


def distribution(
    Y: Any,
    probabilities: Any,
    rate_series: float,
    *,
    rate_dataset: float = 1.0,
    offset: float = 0.1,
    seed: Any = None,
) -> Masked:
    """Remove single values from the first series, at places drawn with the given weights.

    `probabilities` has a row for each unprotected row, and may have a column for each series.
    """
    canvas = Canvas(Y, rate_series, offset, rate_dataset)
    weights, shape = numbers("probabilities", probabilities), canvas.columns[canvas.start :].shape
    if weights.shape not in (shape[:1], shape):
        raise InputError(
            f"probabilities must cover the rows after the offset, with shape {shape[:1]} or "
            f"{shape}, not {weights.shape}"
        )
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise InputError("probabilities must be finite and not negative")
    weights = np.broadcast_to(weights.reshape(shape[0], -1), shape)
    return _draw(canvas, weights, seed, "spread the probabilities")


def _draw(canvas: Canvas, weights: Array, seed: Any, remedy: str) -> Masked:
    rng = generator(seed)
    for column in range(canvas.n_chosen):
        rows = canvas.observed(column, canvas.width)
        chances = weights[rows - canvas.start, column]
        if chances.any():
            chances /= chances.max()
            chances /= chances.sum()
        if (possible := np.count_nonzero(chances)) < canvas.width:
            raise InputError(
                f"only {possible} values of series {column} have a positive probability, and "
                f"{canvas.width} are to be removed; {remedy} or lower rate_series"
            )
        canvas.removed[rng.choice(rows, canvas.width, replace=False, p=chances), column] = True
    return canvas.result()
