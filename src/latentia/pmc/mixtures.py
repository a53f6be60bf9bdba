"""The law of a missing cell in a plain chain: a mixture over the states."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from latentia._numerics import Array
from latentia.margins import MultivariateNormal, make_margin
from latentia.pmc.model import PMCModel

_STANDARD = make_margin("norm", {})


def _quantiles(
    laws: Sequence[Any], shifts: Array, scales: Array, probs: Array, levels: Array
) -> Array:
    """(cells, levels) quantiles of mixtures of shift + scale·law, from (K, cells) arrays."""
    from scipy.optimize.elementwise import find_root  # slow to import

    own = (
        shifts[..., None] + scales[..., None] * np.array([law.ppf(levels) for law in laws])[:, None]
    )
    low, width = own.min(axis=0), np.ptp(own, axis=0)

    def excess(share: Array, cell: Any, q: Any) -> Array:
        y = low[cell, q] + share * width[cell, q]
        parts = zip(laws, shifts[:, cell], scales[:, cell], probs[:, cell], strict=True)
        return sum(p * law.cdf((y - shift) / scale) for law, shift, scale, p in parts) - levels[q]

    root = find_root(
        excess, (-1e-9, 1 + 1e-9), args=tuple(np.indices(low.shape)), tolerances={"xatol": 1e-11}
    )
    # No change of sign means that one state has all the weight, to rounding error.
    surest = np.take_along_axis(own, probs.argmax(axis=0)[None, :, None], axis=0)[0]
    return np.where(root.success, low + root.x * width, surest)


def mixture_laws(
    model: PMCModel, y: Array, probs: Array, levels: Sequence[float]
) -> tuple[Array, Array, Array]:
    """Means, sds and (rows, levels[, d]) quantiles of rows whose states have (K, rows) `probs`.

    A measured cell keeps its value, with no spread.
    """
    if not len(y):
        return y.copy(), y.copy(), np.empty((0, len(levels), *y.shape[1:]))
    holes = np.isnan(y).reshape(len(y), model.d)
    rows = np.nonzero(holes)[0]
    weights = probs[:, rows]
    laws: list[Any] = list(model.margins)
    if isinstance(laws[0], MultivariateNormal):
        moments = np.array([law.conditional_moments(y) for law in laws])
        means, sds = moments[..., holes].swapaxes(0, 1)
        laws, shifts, scales = [_STANDARD] * model.K, means, sds + 1e-300
    else:
        means, sds = np.transpose([law.moments for law in laws])[..., None]
        shifts, scales = np.zeros(weights.shape), np.ones(weights.shape)
    mean, sd = y.reshape(holes.shape).copy(), np.zeros(holes.shape)
    quantiles = np.repeat(mean[..., None], len(levels), axis=2)
    mean[holes] = (weights * means).sum(axis=0)
    sd[holes] = np.sqrt(
        np.where(weights > 0, weights * (sds**2 + (means - mean[holes]) ** 2), 0).sum(0)
    )
    if len(levels):
        quantiles[holes] = _quantiles(laws, shifts, scales, weights, np.array(levels))
    if model.d == 1:
        return mean[:, 0], sd[:, 0], quantiles[:, 0]
    return mean, sd, quantiles.transpose(0, 2, 1)
