"""An image made ready for normal laws, which collapse on ties and chase wild values."""

import numpy as np
from scipy.special import ndtri

from latentia._numerics import Array, Indices, Mask
from latentia.exceptions import InputError
from latentia.pmc.observations import Observations

_WILD = 0.001  # the share at each end that does not count towards a channel's range
_SATURATED = 0.005  # the share of pixels at one end that shows a channel was clipped


def _levels(rows: Array, k: int) -> Indices | None:
    """Each pixel's rank among the distinct values (−1 if incomplete), if there are exactly k."""
    complete = ~np.isnan(rows).any(axis=1)
    ranks, left = np.full(len(rows), -1), complete.copy()
    for level in range(k):
        if not left.any():
            if (~complete & ~np.isnan(rows).all(axis=1)).any():
                return None
            raise InputError(f"the image has {level} distinct value(s), too few for {k} states")
        same = (rows == rows[left.argmax()]).all(axis=1)
        ranks[same], left = level, left & ~same
    return None if left.any() else ranks


def _tame(channel: Array) -> Mask:
    """Draw in values that lie over twice the channel's range beyond it; return where they are."""
    low, high = np.nanquantile(channel, [_WILD, 1 - _WILD])
    reach = 2 * (high - low) or np.inf
    wild = (channel < low - reach) | (channel > high + reach)
    np.clip(channel, low - reach, high + reach, out=channel)
    return wild


def _least_sd(channel: Array, exact: bool) -> float:
    """Half the step between levels: a narrower law would give one level too high a density."""
    values, counts = np.unique(channel[~np.isnan(channel)], return_counts=True)
    if len(values) == 1:
        return abs(values[0]) or 1.0  # any will do, since all states get the same
    gaps = np.diff(values, prepend=-np.inf, append=np.inf)
    if exact:
        return gaps.min() / 100
    nearest = np.minimum(gaps[:-1], gaps[1:])
    step = np.quantile(nearest, 0.5, weights=counts, method="inverted_cdf")
    return max(step / 2, 1e-3 * np.nanstd(channel))


def _unclip(channel: Array, rng: np.random.Generator) -> Mask:
    """Redraw saturated pixels from the tail that was cut off, and return where they are.

    The tail is that of a normal law with the channel's noise, placed so that it would saturate as
    many pixels as are saturated nearby.
    """
    from scipy.ndimage import uniform_filter  # slow to import

    ends = {-1: channel == np.nanmin(channel), 1: channel == np.nanmax(channel)}
    inner = np.where(ends[-1] | ends[1], np.nan, channel)
    changes = np.abs(np.concatenate([np.diff(inner, axis=n) for n in (0, 1)], axis=None))
    noise = np.nansum(changes) / max(1, np.isfinite(changes).sum()) * np.sqrt(np.pi) / 2
    redrawn, measured = np.zeros(channel.shape, dtype=bool), np.isfinite(channel)
    for sign, end in ends.items():
        if noise and end.sum() > max(5, _SATURATED * measured.sum()):
            near, known = (uniform_filter(x.astype(float), 5)[end] for x in (end, measured))
            share = np.minimum(near / known, 0.98)
            channel[end] += (
                sign * noise * (ndtri(share) - ndtri(share * (1 - rng.random(len(share)))))
            )
            redrawn |= end
    return redrawn


class Pixels:
    """`rows` holds the (H·W, d) pixels in reading order; `floor` is the least sd of a state."""

    def __init__(self, image: Array, k: int, rng: np.random.Generator) -> None:
        self.shape, d = image.shape[:2], image.shape[2]
        if (empty := np.isnan(image).all(axis=(0, 1))).any():
            which = "" if empty.all() else f" in channel {empty.argmax()}"
            raise InputError(f"every pixel of the image is missing{which}")
        self.levels = _levels(image.reshape(-1, d), k)
        exact, channels = self.levels is not None, np.moveaxis(image, 2, 0).copy()
        self.saturated, self.wild = np.zeros((2, *self.shape), dtype=bool)
        self.floor = np.empty(d)
        for n, channel in enumerate(channels):
            if not exact:
                self.wild |= _tame(channel)
            self.floor[n] = _least_sd(channel, exact)
            if not exact:
                self.saturated |= _unclip(channel, rng)
        if self.floor.min() < 1e-150:
            raise InputError("the image's values are too close together to square; rescale them")
        self.rows = np.ascontiguousarray(channels.reshape(d, -1).T)

    def along(self, order: Indices) -> Observations:
        """The pixels at these flat positions. A new sequence begins wherever they jump."""
        rows, columns = np.divmod(order, self.shape[1])
        jumps = np.flatnonzero(np.maximum(abs(np.diff(rows)), abs(np.diff(columns))) > 1) + 1
        y, lengths = self.rows.take(order, axis=0), np.diff(jumps, prepend=0, append=len(order))
        data = Observations(y if y.shape[1] > 1 else y[:, 0], lengths)
        data.floor = self.floor if data.d > 1 else self.floor[0]
        return data
