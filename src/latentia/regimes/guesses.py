"""Guesses at the states, made from the data alone: by level, by spread and by roughness."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from latentia._numerics import Array, Indices
from latentia.margins import Categorical, VonMises
from latentia.pmc.estimation.starts import kmeans_labels
from latentia.pmc.observations import Observations

# Starts are explored on about this many rows, and families are settled on ten times as many. Only
# the finalists see all of a longer series.
SAMPLE_ROWS, WIDER_ROWS = 6000, 60_000
_PIECE = 200


def _features(data: Observations, families: Sequence[Any]) -> Array:
    """(N, columns) numbers whose distances make sense: one for each category, two for angles."""
    columns = []
    for y, family in zip(data.y.reshape(len(data), -1).T, families or [None] * data.d, strict=True):
        if family is VonMises:
            columns += [np.cos(y), np.sin(y)]
        elif family is Categorical:
            values, counts = np.unique(y[~np.isnan(y)], return_counts=True)
            columns += [
                (y == value) + 0 * y for value in values[np.argsort(-counts, kind="stable")[:8]]
            ]
        else:
            columns.append(y)
    return np.transpose(columns)


def _standardised(x: Array, design: Array | None) -> Array:
    """With wild values drawn in, missing cells interpolated, and what `design` explains removed."""
    low, high = np.nanquantile(x, [0.02, 0.98], axis=0)
    reach = np.where(high > low, high - low, np.inf)
    x = np.clip(x, low - reach, high + reach)
    x = (x - np.nanmedian(x, axis=0)) / np.maximum(np.nanstd(x, axis=0), 1e-300)
    for channel in x.T:
        holes = np.isnan(channel)
        channel[holes] = np.interp(np.flatnonzero(holes), np.flatnonzero(~holes), channel[~holes])
    if design is not None:
        design = design - design.mean(axis=0)
        x = x - design @ np.linalg.lstsq(design, x)[0]
    return x


def without_gaps(data: Observations) -> Observations:
    """The observed stretches as sequences; or joined up, if too short to show dependence."""
    if not data.n_missing:
        return data
    if np.count_nonzero(data.intact) > max(0.3 * data.n_observed, 10):
        return data.excerpted(data.observed)
    lengths = np.add.reduceat(~data.missing, data.first_rows, dtype=np.int64)
    return data.taken(data.observed, lengths[lengths > 0])


def excerpt(data: Observations, k: int, size: int = SAMPLE_ROWS) -> Observations:
    """Evenly spaced pieces of long data, and the pieces that hold its extremes."""
    wanted = max(size, 50 * k * data.d) // _PIECE
    if data.n_observed <= 1.5 * wanted * _PIECE:
        return data
    pieces = np.arange(len(data))[data.observed] // _PIECE
    channels = data.y[data.observed].reshape(len(pieces), -1)
    extremes = [pieces[find(channels, axis=0)] for find in (np.nanargmin, np.nanargmax)]
    evenly = pieces[np.linspace(0, len(pieces) - 1, wanted).astype(int)]
    rows = (
        np.unique(np.concatenate([evenly, *extremes]))[:, None] * _PIECE + range(_PIECE)
    ).ravel()
    return data.excerpted(rows[rows < len(data)])


def _smoothed(values: Array, window: int) -> Array:
    padded = np.pad(values, window // 2, mode="reflect")
    return np.convolve(padded, np.full(window, 1 / window), mode="valid")


def _ranks(values: Array) -> Array:
    """In (0, 1). Rounding first lets ties stay ties whatever the data's units."""
    order = np.argsort(np.round(values, 9), kind="stable")
    return (np.argsort(order) + 0.5) / len(values)


def _memberships(labels: Indices, k: int) -> Array:
    """(K, N) weights, never quite zero, so that no state is empty."""
    return (labels == np.arange(k)[:, None]) * (1 - k * 1e-9) + 1e-9


class Guesses:
    """`families` are the channels' laws, and `columns` those of the design that shift them."""

    def __init__(
        self,
        data: Observations,
        seed: int,
        families: Sequence[Any] = (),
        columns: Sequence[int] = (),
    ) -> None:
        design = data.x[:, columns] if columns else None
        self.points, self.seed, self.labels = (
            _standardised(_features(data, families), design),
            seed,
            data.labels,
        )
        axis = np.linalg.eigh(self.points.T @ self.points)[1][:, -1]
        self.level = self.points @ (axis * np.sign(axis[np.abs(axis).round(6).argmax()]))
        self.spread = np.linalg.norm(self.points, axis=1)
        steps = np.diff(self.points, axis=0, prepend=self.points[:1])
        self.roughness = np.linalg.norm(steps, axis=1)
        self.bend = np.linalg.norm(np.diff(steps, axis=0, append=steps[-1:]), axis=1)
        self.window = 5 if len(data) < 300 else 11

    def fresh(self, k: int) -> Iterator[Array]:
        """Memberships that owe nothing to an earlier fit, the most often useful first."""
        if k == 1:
            yield np.ones((1, len(self.level)))
            return
        rng, window = np.random.default_rng([self.seed, k]), self.window
        if self.labels is not None and len(known := np.flatnonzero(self.labels >= 0)):
            nearest = np.interp(np.arange(len(self.labels)), known, np.arange(len(known))).round()
            yield _memberships(self.labels[known[nearest.astype(int)]], k)
        # Labels taken row by row bring their own transitions: persistent, alternating or cyclic.
        yield _memberships(kmeans_labels(self.points, k, rng, restarts=3, rounds=2 * k), k)
        # A feature, its smoothing window, and a power of its ranks. That makes uneven cuts, for a
        # rare state that is very calm or very rough.
        cuts: list[Any] = [(x, window, 1) for x in (self.level, self.spread, self.roughness)]
        cuts += [(self.level, 1, 1), (self.roughness, 1, 3), (self.roughness, 5 * window, 1)]
        cuts += [(rng.random(len(self.level)), window, 1)]
        cuts += [*((self.roughness, 5, power) for power in (0.25, 0.4, 8)), (self.bend, 3, 0.33)]
        for feature, width, power in cuts:
            yield _memberships((_ranks(_smoothed(feature, width)) ** power * k).astype(int), k)
        for _ in range(min(self.points.shape[1] - 1, 4)):
            yield _memberships(kmeans_labels(self.points, k, rng, restarts=1), k)

    def in_turn(self, k: int, data: Observations) -> Array:
        """Each sequence cut into k equal stretches, for chains that cannot go back."""
        return _memberships(np.concatenate([np.arange(n) * k // n for n in data.lengths]), k)

    def splits(self, probs: Array) -> Iterator[Array]:
        """Memberships with one more state: each state cut in two, by level and by roughness."""
        for state in np.argsort(-probs.sum(axis=1))[:4]:
            weights = probs[state]
            rough = _ranks(_smoothed(self.roughness, 5))
            for feature, share in ((_ranks(self.level), 0.5), (rough, 0.15), (rough, 0.75)):
                upper = feature > np.quantile(
                    feature, share, weights=weights + 1e-12, method="inverted_cdf"
                )
                split = np.vstack([probs, weights * upper])
                split[state] *= ~upper
                yield split + 1e-9
