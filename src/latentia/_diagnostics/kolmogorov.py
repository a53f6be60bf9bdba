"""Kolmogorov–Smirnov tests in any number of dimensions (Naaman 2021)."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from latentia._diagnostics.inputs import finite, probabilities
from latentia._numerics import Array
from latentia._numerics.bootstrap import checked_level, monte_carlo_p, replicates
from latentia._numerics.quadrants import orthant_totals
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


def _corners(rows: Array) -> Array:
    """The points, and the componentwise maxima of those that are lowest in some coordinate."""
    corners = [rows] if rows.shape[1] > 1 else []
    for column in rows.T:
        order = np.argsort(column)
        maxima = np.maximum.accumulate(rows[order])
        corners.append(maxima[np.append(np.diff(column[order]) > 0, True)])
    return np.concatenate(corners)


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
    (n, d), corners = rows.shape, np.unique(_corners(rows), axis=0)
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


def _gap(first: Array, second: Array) -> float:
    corners = np.concatenate([_corners(first), _corners(second)])
    signed = np.repeat([len(second), -len(first)], [len(first), len(second)])[:, None]
    totals = orthant_totals(np.concatenate([first, second]), corners)(signed.astype(float))
    return float(np.abs(totals).max()) / (len(first) * len(second))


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
    pooled = np.concatenate([first, second])

    def permuted(rng: np.random.Generator) -> float:
        return _gap(*np.split(pooled[rng.permutation(len(pooled))], [n]))

    draws = None if B is None else replicates(permuted, B, seed, n_jobs)
    return _verdict(_gap(first, second), [n, len(second)], d, alpha, asymptotic, draws)


def mks_test(
    sample: ArrayLike, other: ArrayLike | None = None, cdf: Cdf | None = None, **options: Any
) -> MKSResult:
    """`mks_2samp` against `other`, or `mks_1samp` against `cdf`, with their options."""
    if other is not None and cdf is None:
        return mks_2samp(sample, other, **options)
    if other is None and cdf is not None:
        return mks_1samp(sample, cdf, **options)
    raise InputError("give exactly one of other and cdf")
