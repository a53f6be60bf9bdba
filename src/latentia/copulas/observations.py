"""Users' pairs and weights: checked, ranked, and prepared for likelihoods."""

from __future__ import annotations

import math
import warnings
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from latentia._numerics import Array, Mask
from latentia._numerics.ranks import Ranking, cumulative_weight, kendall_tau
from latentia._numerics.unit import Unit
from latentia._validation import numbers
from latentia.copulas.likelihood import PairSample
from latentia.copulas.points import EPS, as_unit
from latentia.copulas.ties import Table, Ties, plainly_untied
from latentia.exceptions import InputError

if TYPE_CHECKING:
    from latentia.copulas.base import CopulaVirt


def validate_weights(
    weights: ArrayLike, n: int | None = None, *, allow_zero_sum: bool = False
) -> Array:
    """Frequency weights as floats: n of them, finite, not negative and not all zero."""
    values = numbers("weights", weights)
    if values.ndim != 1 or n not in (None, len(values)):
        wanted = "one-dimensional" if n is None else f"one for each of the {n} rows"
        raise InputError(f"weights must be {wanted}, not of shape {values.shape}")
    if len(bad := np.flatnonzero(~(np.isfinite(values) & (values >= 0)))):
        raise InputError(
            f"weights must be finite and not negative: row {bad[0]} has {values[bad[0]]}"
        )
    if not (allow_zero_sum or values.any()):
        raise InputError("the weights are all zero")
    return values


def checked_pairs(
    data: ArrayLike, weights: ArrayLike | None = None, least: int = 4
) -> tuple[Array, Array, Mask]:
    """The (2, n) columns and the weights of the rows that count, and which rows these are."""
    table = numbers("the data", data)
    if table.ndim != 2 or table.shape[1] != 2:
        raise InputError(f"the data must have shape (n, 2), not {table.shape}")
    mass = np.ones(len(table)) if weights is None else validate_weights(weights, len(table))
    kept = mass > 0
    columns = table.T.copy() if kept.all() else np.compress(kept, table.T, axis=1)
    if not np.isfinite(columns).all():
        row = np.flatnonzero(kept & ~np.isfinite(table).all(axis=1))[0]
        raise InputError(f"row {row} is missing or infinite: drop it, or give it weight 0")
    if columns.shape[1] < least:
        rows = "rows" if weights is None else "rows of positive weight"
        raise InputError(f"at least {least} {rows} are needed, not {columns.shape[1]}")
    return columns, mass[kept], kept


def _warn_if_light(weights: Array, stacklevel: int) -> None:
    if (total := weights.sum()) < 10:
        warnings.warn(
            f"weights are frequencies, and these add up to only {total:.3g}: the ranks will stay "
            f"below {total / (total + 1):.3g}. Scale them to the number of observations.",
            stacklevel=stacklevel + 1,
        )


def weighted_pseudo_obs(data: ArrayLike, weights: ArrayLike) -> Array:
    """Σ_k w_k 1{x_k ≤ x}/(Σw + 1) in each column of the (n, 2) data, kept above 0."""
    checked_pairs(data, weights, least=1)
    table, mass = numbers("the data", data), validate_weights(weights)
    _warn_if_light(mass, 2)
    shares = np.column_stack([cumulative_weight(x, mass) for x in table.T]) / (mass.sum() + 1)
    return np.where(np.isnan(table), np.nan, np.clip(shares, EPS, 1 - EPS))


def weighted_kendall_tau(u: ArrayLike, v: ArrayLike, weights: ArrayLike | None = None) -> float:
    """Kendall's τ-b with frequency weights, in n log n; NaN if u or v is constant."""
    u, v = numbers("u", u), numbers("v", v)
    if u.ndim != 1 or u.shape != v.shape:
        raise InputError(f"u and v must be vectors of one length, not {u.shape} and {v.shape}")
    columns, mass, _ = checked_pairs(np.column_stack([u, v]), weights, least=1)
    return kendall_tau(Ranking(columns[0]), Ranking(columns[1]), mass)


class Observations(PairSample):
    """A sample in the open square, which remembers where its rows stood.

    `u` and `v` are points. The likelihood takes `cells`, in which tied values are intervals.
    """

    def __init__(self, u: Unit, v: Unit, weights: Array, kept: Mask | None = None) -> None:
        super().__init__(u, v, weights)
        self.kept = np.ones(len(weights), bool) if kept is None else kept

    @classmethod
    def of(cls, data: ArrayLike, weights: ArrayLike | None, pseudo_obs: bool) -> Observations:
        """Data become mid-ranks over Σw + 1, unless they are pseudo-observations already."""
        columns, mass, kept = checked_pairs(data, weights)
        low, high = columns.min(axis=1), columns.max(axis=1)
        if (low == high).any():
            raise InputError(f"column {np.argmax(low == high)} is constant, so it has no copula")
        untied, rankings = False, None
        if not pseudo_obs:
            if weights is not None:
                _warn_if_light(mass, 3)
            rankings = Ranking(columns[0]), Ranking(columns[1])
            columns = np.empty_like(columns)
            for ranking, column in zip(rankings, columns, strict=True):
                ranking.ranks(None if weights is None else mass, out=column)
            untied = weights is None and plainly_untied(columns)
            columns /= mass.sum() + 1
        elif low.min() <= 0 or high.max() >= 1:
            raise InputError(
                "pseudo-observations must lie strictly between 0 and 1, and these run from "
                f"{low.min():g} to {high.max():g}"
            )
        sample = cls(as_unit(columns[0]), as_unit(columns[1]), mass, kept)
        if untied:
            sample.ties = None
        if rankings:
            sample.rankings = rankings
        return sample

    @cached_property
    def rankings(self) -> tuple[Ranking, Ranking]:
        return Ranking(self.u.p), Ranking(self.v.p)

    @cached_property
    def ties(self) -> Ties | None:
        return Ties.among(self.u, self.v, self.weights)

    @property
    def cells(self) -> tuple[Unit, Unit]:
        return self.ties.cells if self.ties else (self.u, self.v)

    @property
    def table(self) -> Table | None:
        """Where ties would bias Kendall's τ-b, the table on which to match concordance."""
        return self.ties.table if self.ties else None

    def log_lik(self, copula: CopulaVirt) -> float:
        return self.ties.distinct.log_lik(copula) if self.ties else super().log_lik(copula)

    @property
    def uv(self) -> Array:
        return np.column_stack([self.u.p, self.v.p])

    @property
    def weighted(self) -> bool:
        return bool((self.weights != 1).any())

    def refuse_weights(self, what: str) -> None:
        if self.weighted:
            raise InputError(f"{what} needs a fit without weights, or with weights of 0 and 1")

    @cached_property
    def tau(self) -> float:
        return kendall_tau(*self.rankings, self.weights)

    @cached_property
    def rough_tau(self) -> float:
        """From Spearman's ρ, as if the copula were Gaussian; this needs no normal scores."""
        x, y = self.u.p - 0.5, self.v.p - 0.5
        pull = self.weights * x
        rho = 2 * (pull @ y) / (pull @ x + (self.weights * y) @ y)
        return 2 / math.pi * math.asin(min(max(2 * math.sin(math.pi / 6 * rho), -1), 1))

    def series(self, terms: Array) -> Array:
        """(n, P) terms, centred and times √w, with rows of zeros so that lags count time."""
        z = np.zeros((len(self.kept), terms.shape[1]))
        z[self.kept] = np.sqrt(self.weights)[:, None] * (terms - self.mean(terms))
        return z

    def mean(self, terms: Array) -> Array:
        return self.weights @ terms / self.size
