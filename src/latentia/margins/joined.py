"""A law for each channel, joined by a Gaussian copula."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from latentia._numerics import Array, Mask
from latentia._numerics.cells import log_likelihoods
from latentia._numerics.span import as_span
from latentia._numerics.special import LOG_ROOT_2PI
from latentia._numerics.unit import Unit, from_scores
from latentia.margins.base import Margin
from latentia.params import Packing

_REACH = 8.0  # of the correlations' free coordinates


def correlations(x: Array, d: int) -> Array:
    """The matrices at these (…, d(d − 1)/2) coordinates, which give their Cholesky rows' slants."""
    roots = np.broadcast_to(np.eye(d), (*x.shape[:-1], d, d)).copy()
    roots[..., *np.tril_indices(d, -1)] = np.sinh(x)
    roots /= np.linalg.norm(roots, axis=-1, keepdims=True)
    return np.where(np.eye(d), 1.0, roots @ roots.swapaxes(-1, -2))


def matrix_power(symmetric: Array, power: float) -> Array:
    values, vectors = np.linalg.eigh(symmetric)
    return vectors * np.maximum(values, 1e-14)[..., None, :] ** power @ vectors.swapaxes(-1, -2)


class Channel(NamedTuple):
    """One channel's law at some rows. A missing cell holds a stand-in value."""

    law: Margin
    y: Array
    seen: Mask
    log_f: Array
    u: Unit | None  # None if its values have no ranks


class Cells(NamedTuple):
    """Rows as (T, linked) normal scores or intervals of them, and the rest of their density."""

    low: Array
    high: Array
    log_rest: Array
    channels: list[Channel]


class Joined(Margin):
    """`correlation` is of the normal scores of the `linked` channels.

    Categories and angles have no ranks, so they are independent of the rest given the state.
    """

    dist_name = "joined"
    is_multivariate = True

    def __init__(self, laws: Sequence[Margin], correlation: Array | None = None) -> None:
        self.laws, self.d = tuple(laws), len(laws)
        self.linked = [c for c, law in enumerate(laws) if law.ordered]
        self.correlation = np.eye(len(self.linked)) if correlation is None else correlation
        self.params = {"correlation": self.correlation.tolist()}
        self.has_atoms = any(law.has_atoms for law in laws)

    @property
    def channels(self) -> tuple[Margin, ...]:
        return self.laws

    def at(self, x: Array | None) -> Self:
        return type(self)([law.at(x) for law in self.laws], self.correlation)

    def cells(self, y: Array) -> Cells:
        (low, high), rest = np.empty((2, len(y), len(self.linked))), np.zeros(len(y))
        channels = []
        for c, law in enumerate(self.laws):
            seen = ~np.isnan(y[:, c])
            values = np.where(seen, y[:, c], y[seen.argmax(), c] if seen.any() else 1.0)
            log_f = own = law.log_density(values)
            if u := law.uniform(values) if law.ordered else None:
                span, place = as_span(u), self.linked.index(c)
                z = (span.low.z + span.high.z) / 2
                for scores, end in ((low, span.low), (high, span.high)):
                    scores[:, place] = np.where(seen, np.where(span.wide, end.z, z), np.nan)
                own = np.where(span.wide & (log_f > -np.inf), 0, log_f + z * z / 2 + LOG_ROOT_2PI)
            rest += np.where(seen, own, 0)
            channels.append(Channel(law, values, seen, log_f, u))
        return Cells(low, high, rest, channels)

    def scores(self, y: Array) -> Array:
        """(T, linked) normal scores; for an interval, that of its middle."""
        channels = [each for each in self.cells(y).channels if each.u]
        scores = [np.where(each.seen, each.u.z, np.nan) for each in channels]  # type: ignore[union-attr]
        return np.reshape(scores, (-1, len(y))).T

    def log_density(self, y: Any) -> Any:
        low, high, rest, _ = self.cells(y.reshape(-1, self.d))
        return (rest + log_likelihoods(self.correlation, low, high)).reshape(y.shape[:-1])

    def values(self, scores: Array, rng: np.random.Generator) -> Array:
        """The rows with these linked scores, and fresh draws in the other channels."""
        z = rng.standard_normal((len(scores), self.d))
        z[:, self.linked] = scores
        return np.transpose([law.quantile(from_scores(z[:, c])) for c, law in enumerate(self.laws)])

    def rvs(self, size: int, rng: np.random.Generator | int | None = None) -> Array:
        rng = np.random.default_rng(rng)
        noise = rng.standard_normal((size, len(self.linked)))
        return self.values(noise @ matrix_power(self.correlation, 0.5), rng)

    @property
    def centre(self) -> Array:
        return np.array([law.centre for law in self.laws])

    @property
    def spread(self) -> Array:
        return np.array([law.spread for law in self.laws])

    def fit(self, y: Array, weights: Array, floor: Any) -> Self:
        """Each channel by itself, and then the correlation of their scores."""
        laws = []
        for law, values, least in zip(self.laws, y.T, floor, strict=True):
            seen = ~np.isnan(values)
            if (own := weights * seen).sum() > 1e-6:
                law = law.fit(np.where(seen, values, values[seen.argmax()]), own, least)
            laws.append(law)
        return type(self)(laws).correlated(y, weights)

    def correlated(self, y: Array, weights: Array) -> Self:
        """The same channels, with the correlation of each two on the rows that have both."""
        z = self.scores(y)
        seen, z = ~np.isnan(z), np.nan_to_num(z)
        squares = (z.T**2 * weights) @ seen + 0.1
        matrix = (z.T * weights) @ z / np.sqrt(squares * squares.T)
        np.fill_diagonal(matrix, 1)
        if len(matrix) and (least := np.linalg.eigvalsh(matrix)[0]) < 1e-6:
            lift = 1e-6 - 2 * min(least, 0)
            matrix = (matrix + lift * np.eye(len(matrix))) / (1 + lift)
        return type(self)(self.laws, matrix)

    # The free coordinates are each channel's in turn, then the correlation's.

    @cached_property
    def packing(self) -> Packing:
        return Packing(self.laws)

    @cached_property
    def slants(self) -> Array:
        root = np.linalg.cholesky(self.correlation)
        return np.arcsinh(root / root.diagonal()[:, None])[np.tril_indices(len(root), -1)]

    @property
    def free(self) -> Array:
        return np.append(self.packing.start, self.slants)

    def with_free(self, x: Array) -> Self:
        slants = x[len(self.packing.start) :]
        return type(self)(self.packing.unpack(x), correlations(slants, len(self.linked)))

    def free_of(self, other: Self) -> Array:
        pairs = zip(self.laws, other.laws, strict=True)
        return np.concatenate([*(law.free_of(moved) for law, moved in pairs), other.slants])

    def box(self, floor: Any) -> Array:
        boxes = [law.box(least) for law, least in zip(self.laws, floor, strict=True)]
        return np.hstack([*boxes, np.outer([-1, 1], np.maximum(np.abs(self.slants), _REACH))])

    def density_slopes(self, y: Array, origin: Self) -> Array:
        raise NotImplementedError("a joined law's slopes come from the filter of its cells")

    def __repr__(self) -> str:
        return f"joined({', '.join(map(repr, self.laws))})"
