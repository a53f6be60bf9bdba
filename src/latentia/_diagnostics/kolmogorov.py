"""Kolmogorov–Smirnov tests in any number of dimensions (Naaman 2021)."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from latentia._diagnostics.inputs import finite, probabilities
from latentia._numerics import Array, Indices, Mask
from latentia._numerics.bootstrap import checked_level, monte_carlo_p, replicates
from latentia._numerics.compiled import kernel
from latentia._numerics.quadrants import orthant_totals
from latentia._numerics.ranks import Ranking, places
from latentia._numerics.sweeps import mark, marks_below, new_marks
from latentia._validation import numbers
from latentia.exceptions import InputError

Cdf = Callable[[Array], Any]


@dataclass(frozen=True)
class MKSResult:
    """The largest gap between two CDFs. `reject` is `statistic > critical_value`.

    If the test is `conservative`, its critical value and p-value are upper bounds, and it rejects a
    true hypothesis far less often than `alpha`. Otherwise they come from B replicates.
    """

    statistic: float
    critical_value: float
    alpha: float
    reject: bool
    n_samples_x: int
    n_samples_y: int | None
    dim: int
    asymptotic: bool
    p_value: float = math.nan
    conservative: bool = True


def _rows(name: str, sample: ArrayLike) -> Array:
    rows = numbers(name, sample)
    if rows.ndim not in (1, 2) or not rows.size:
        raise InputError(f"{name} must have shape (n,) or (n, d), not {rows.shape}")
    return finite(name, rows.reshape(len(rows), -1))


def _corners(columns: Array, orders: Iterable[Indices]) -> Iterator[Array]:
    """The componentwise maxima of the points that are lowest along each axis, given its order."""
    for axis, order in enumerate(orders):
        points = columns.take(order, axis=1)
        last_of_tie = np.append(points[axis, 1:] > points[axis, :-1], True)
        yield np.maximum.accumulate(points, axis=1, out=points).compress(last_of_tie, axis=1)


def _verdict(
    statistic: float, sizes: list[int], d: int, alpha: float, asymptotic: bool, draws: Array | None
) -> MKSResult:
    if draws is None:
        scales = np.array(sizes, dtype=float)
        covers = 2 * d * (np.full(len(sizes), len(sizes)) if asymptotic else scales + 1)

        def bound(log_level: Any) -> Any:
            return np.sqrt((np.log(covers) - log_level) / (2 * scales)).sum()

        critical, low, high = bound(math.log(alpha)), -700.0, 0.0
        for _ in range(50):  # the level at which the bound would be met
            middle = (low + high) / 2
            low, high = (middle, high) if bound(middle) > statistic else (low, middle)
        p_value = math.exp(high)
    else:
        allowed = int(alpha * (len(draws) + 1) + 1e-9)  # replicates at or above it, and itself
        critical = np.sort(draws)[-allowed] * (1 + 2e-12) if allowed else math.inf
        p_value = monte_carlo_p(statistic, draws)
    second = sizes[1] if len(sizes) > 1 else None
    outcome = float(critical), alpha, bool(statistic > critical)
    return MKSResult(statistic, *outcome, sizes[0], second, d, asymptotic, p_value, draws is None)


def _checked(alpha: float, asymptotic: bool, B: int | None) -> float:
    if asymptotic and B is not None:
        raise InputError("ask for the asymptotic bound or for B replicates, not both")
    return checked_level("alpha", alpha)


def mks_1samp(
    sample: ArrayLike,
    cdf: Cdf,
    *,
    alpha: float = 0.05,
    asymptotic: bool = False,
    B: int | None = None,
    seed: Any = 0,
    n_jobs: int | None = None,
) -> MKSResult:
    """Test that independent rows follow `cdf(point)`, a joint CDF that was not fitted to them.

    The critical value is a conservative bound, for any n or `asymptotic`. With B, say 999, it comes
    from a bootstrap instead, and the test has its stated level and much more power.
    """
    rows, alpha = _rows("the sample", sample), _checked(alpha, asymptotic, B)
    if not callable(cdf):
        raise InputError(f"cdf must be a function of one point, not {cdf!r:.60}")
    n, d = rows.shape
    corners = np.unique(np.hstack([rows.T, *_corners(rows.T, np.argsort(rows.T))]).T, axis=0)
    before, m = np.nextafter(corners, -np.inf), len(corners)
    totals = orthant_totals(rows, np.concatenate([corners, before]))
    # Only a law with atoms, which show as ties, has limits from the left that differ.
    tied = any(len(np.unique(column)) < n for column in rows.T)
    asked = np.concatenate([corners, before]) if tied else corners
    values = np.concatenate([numbers("the CDF's values", cdf(point)).ravel() for point in asked])
    expected = np.resize(probabilities("the CDF's values", values, len(asked)), 2 * m)
    shares = totals(np.ones((n, 1)))[:, 0] / n
    # Under a continuous law, each corner is judged from both ends of the sample's step.
    half_steps = 0 if tied else (shares[:m] - shares[m:])[:, None] / 2

    def deviation(counts: Array) -> Array:
        gaps = totals(counts.T - 1) / n
        gaps = gaps if tied else (gaps[:m] + gaps[m:]) / 2
        return (np.abs(gaps) + half_steps).max(axis=0)

    def resample(rng: np.random.Generator) -> Any:
        return np.bincount(rng.integers(n, size=n), minlength=n)

    draws = None if B is None else replicates(resample, B, seed, n_jobs, finish=deviation)
    return _verdict(float(np.abs(shares - expected).max()), [n], d, alpha, asymptotic, draws)


@kernel
def _largest_gap(keys: Indices, m: int, seen: Indices, asked: Indices) -> int:
    """m·n times the gap at corners that ascend along the first axis, as in `sweep`.

    The keys of the first sample's m points lie below m + n, and the second's are raised by that.
    """
    size = len(keys)
    marks, entered, firsts, largest = new_marks(2 * size), 0, 0, 0
    for corner in range(len(seen)):
        while entered < seen[corner]:
            mark(marks, keys[entered])
            firsts, entered = firsts + (keys[entered] < size), entered + 1
        first, second = marks_below(marks, asked[corner]), marks_below(marks, size + asked[corner])
        largest = max(largest, abs(first * (size - m) - (second - firsts) * m))
    return largest


class _Pooled:
    """Two samples together, ranked once for all the ways to split them."""

    def __init__(self, columns: Array) -> None:
        first = Ranking(columns[0])
        others = [Ranking(column[first.order]) for column in columns[1:]]
        self._rows = first.order
        self._reach = np.array([first.reach, *(axis.by_row(axis.reach) for axis in others)])
        self._orders = [np.arange(len(first.order)), *(axis.order for axis in others)]
        self._heights = places(self._orders[-1])

    def gap(self, in_first: Mask) -> float:
        """The largest gap between the CDFs, at the points and at either sample's corners."""
        reach, in_first, m = self._reach, in_first[self._rows], int(np.count_nonzero(in_first))
        corners, (d, size) = [reach], reach.shape
        for side in (in_first, ~in_first) if d > 1 else ():
            corners += _corners(reach, [order.compress(side[order]) for order in self._orders])
        if d > 2:
            totals = orthant_totals(reach.T * 1.0, np.hstack(corners).T * 1.0)
            largest = np.abs(totals(in_first[:, None] * float(size) - m)).max()
        else:
            keys = self._heights + ~in_first * np.int32(size)
            largest = max(_largest_gap(keys, m, cells[0], cells[-1]) for cells in corners)
        return float(largest) / (m * (size - m))


def mks_2samp(
    sample_a: ArrayLike,
    sample_b: ArrayLike,
    *,
    alpha: float = 0.05,
    asymptotic: bool = False,
    B: int | None = None,
    seed: Any = 0,
    n_jobs: int | None = None,
) -> MKSResult:
    """Test that two samples of independent rows have one law.

    The critical value is a conservative bound, for any n or `asymptotic`. With B, say 999, it comes
    from that many permutations instead, and the test has its stated level and much more power.
    """
    first, second = _rows("the first sample", sample_a), _rows("the second sample", sample_b)
    alpha, (n, d) = _checked(alpha, asymptotic, B), first.shape
    if second.shape[1] != d:
        raise InputError(f"the samples have {d} and {second.shape[1]} columns, which must be equal")
    pooled, in_first = _Pooled(np.hstack([first.T, second.T])), np.arange(n + len(second)) < n

    def permuted(rng: np.random.Generator) -> float:
        return pooled.gap(rng.permutation(in_first))

    draws = None if B is None else replicates(permuted, B, seed, n_jobs)
    return _verdict(pooled.gap(in_first), [n, len(second)], d, alpha, asymptotic, draws)


def mks_test(
    sample: ArrayLike, other: ArrayLike | None = None, cdf: Cdf | None = None, **options: Any
) -> MKSResult:
    """`mks_2samp` against `other`, or `mks_1samp` against `cdf`, with their options."""
    if other is not None and cdf is None:
        return mks_2samp(sample, other, **options)
    if other is None and cdf is not None:
        return mks_1samp(sample, cdf, **options)
    raise InputError("give exactly one of other and cdf")
