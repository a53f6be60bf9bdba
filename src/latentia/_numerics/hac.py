"""The variance of a sum over serially dependent rows, with Bartlett's kernel."""

from collections.abc import Sequence

import numpy as np
from scipy.special import chdtrc

from latentia._numerics import Array
from latentia._validation import whole_number

GRID = (0.25, 0.5, 0.75)
_BLOCK = 4096  # rows


def long_run(z: Array, lags: int) -> Array:
    """Γ₀ + Σ_h (1 − h/(lags + 1))(Γ_h + Γ_hᵀ), for a centred (T,) or (T, P) series."""
    if lags:  # the same as the squares of moving sums, whose cost does not grow with the lags
        totals = np.cumsum(np.pad(z, [(lags + 1, lags)] + [(0, 0)] * (z.ndim - 1)), axis=0)
        z = totals[lags + 1 :] - totals[: -lags - 1]
    return z.T @ z / (lags + 1)


def sampling_law(n: int, lags: int) -> tuple[float, float]:
    """`long_run` of n centred rows is about the truth times a · χ²_ν/ν. This returns a and ν."""
    return 1 - min(lags + 1, n / 2) / n, 1.5 * n / (lags + 1.5)


def newey_west_lags(z: Array) -> int:
    """Newey and West's (1994) bandwidth for a centred (T,) series."""
    if (n := len(z)) < 3:
        return 0
    lags = np.arange(1, max(1, int(4 * (n / 100) ** (2 / 9))) + 1)
    products = np.array([z[lag:] @ z[:-lag] for lag in lags])
    level, slope = z @ z + 2 * products.sum(), 2 * lags @ products
    if not level > 0:
        return 0
    return int(min(1.1447 * abs(slope / level) ** (2 / 3) * n ** (1 / 3), n - 1))


def chosen_lags(z: Array, bandwidth: int | str) -> int:
    """A user's bandwidth. "auto" is the median over the columns of z, and at least 1."""
    if isinstance(bandwidth, str) and bandwidth == "auto":
        each = [newey_west_lags(column) for column in z.reshape(len(z), -1).T]
        return max([*sorted(each)[len(each) // 2 :][:1], 1])
    return whole_number('bandwidth, unless it is "auto",', bandwidth, 0, len(z) - 1)


def is_serial(z: Array, level: float = 0.05) -> bool:
    """Whether a (T, P) series shows serial dependence, at about this level.

    Two portmanteau tests share the level: one of the first lag's cross-correlations, and one of
    their sum over the first lags, which finds weak dependence that lasts.
    """
    n, mean = len(z), z.mean(axis=0)
    lags, products = min(int(2 * n ** (1 / 4)), n - 1), np.zeros((3, len(mean), len(mean)))
    for start in range(0, n, _BLOCK):
        rows = z[max(start - lags, 0) : start + _BLOCK] - mean
        rows = np.pad(rows, [(1 + max(lags - start, 0), 0), (0, 0)])
        own, totals = rows[lags + 1 :], rows.cumsum(axis=0)
        products += [own.T @ x for x in (own, rows[lags:-1], totals[lags:-1] - totals[: -lags - 1])]
    values, vectors = np.linalg.eigh(products[0])
    kept = values > 1e-9 * values.max()
    whiten = vectors[:, kept] / np.sqrt(values[kept])
    first, summed = whiten.T @ products[1:] @ whiten
    sums = n * (first**2).sum(), n * (summed**2).sum() / lags
    return bool(chdtrc(kept.sum() ** 2, max(sums)) < level / 2)


def copula_lags(u: Array, v: Array, grid: Sequence[float] | Array = GRID) -> int:
    """The median bandwidth of 1{u ≤ a, v ≤ b} over a grid; 0 if they show no serial dependence."""
    levels = np.reshape(grid, (-1, 1))
    if len(u) < 8 or not len(levels):
        return 0
    series = ((u <= levels)[:, None] & (v <= levels)).reshape(-1, len(u))
    if not is_serial(series.T):
        return 0
    return int(np.median([newey_west_lags(z - z.mean()) for z in series]))


def lags_for(uv: Array, bandwidth: int | str) -> int | str:
    """A test's bandwidth. Newey and West's suits an estimate, but is too short to hold a level."""
    if not (isinstance(bandwidth, str) and bandwidth == "auto"):
        return bandwidth
    lags = copula_lags(uv[:, 0], uv[:, 1])
    return min(2 * lags + 2, len(uv) // 4) if lags else "auto"
