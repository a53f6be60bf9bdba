"""Tests that a copula equals its mirror image: through the centre, or across the diagonal."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from latentia._diagnostics.calibration import MIN_N, MULTIPLIERS, Calibration
from latentia._diagnostics.inputs import probabilities
from latentia._numerics import Array, Indices
from latentia._numerics.bootstrap import replicates
from latentia._numerics.compiled import kernel, subroutine
from latentia._numerics.quadrants import Quadrants
from latentia._numerics.ranks import Ranking, kendall_tau, places
from latentia._numerics.registers import count_bits
from latentia._numerics.sweeps import mark, marks_below, new_marks


@dataclass(frozen=True)
class SymmetryResult:
    """`reject` is `p_value < alpha`. `bootstrap` and `block_length` are those that were used.

    With fewer than four pairs the statistic and the p-value are NaN.
    """

    statistic: float
    p_value: float
    reject: bool
    alpha: float
    n: int
    tau_hat: float
    B: int
    n_valid: int
    bootstrap: str = "parametric"
    block_length: int = 1


class RadialSymmetryResult(SymmetryResult):
    """Of `radial_symmetry_test`."""


class ExchangeabilityResult(SymmetryResult):
    """Of `exchangeability_test`."""


def _mirror(points: Array, radial: bool) -> Array:
    return 1 - points if radial else points[::-1]


def _statistic(u: ArrayLike, v: ArrayLike, radial: bool) -> float:
    u = probabilities("u", u)
    points = np.array([u, probabilities("v", v, len(u))])
    if len(u) < MIN_N:
        return math.nan
    sample = Quadrants(*points)
    own, images = (sample.totals(sample.cells(*at)) for at in (points, _mirror(points, radial)))
    gaps = (own - images) / len(u) + radial * (1 - points.sum(axis=0))
    return float(gaps @ gaps)


def radial_symmetry_statistic(u: ArrayLike, v: ArrayLike) -> float:
    """Σ [C_n(u, v) − u − v + 1 − C_n(1 − u, 1 − v)]² over the points, which are not ranked."""
    return _statistic(u, v, radial=True)


def exchangeability_statistic(u: ArrayLike, v: ArrayLike) -> float:
    """Σ [C_n(u, v) − C_n(v, u)]² over the points, which are not ranked."""
    return _statistic(u, v, radial=False)


@subroutine
def _opposite(rank: int, n: int) -> int:
    """How many ranks are at or below the image of one. Rounding decides about the last of them."""
    return n - rank - (1 - (rank + 1) / (n + 1) < (n - rank) / (n + 1))


@kernel
def _on_ranks(partners: Indices, radial: bool) -> float:
    """`_statistic` of the ranks (k, partners[k]), which need no sort and no search."""
    n, total = len(partners), 0.0
    marks, excess = new_marks(n), np.zeros(n, np.int32)
    owners = np.empty(0 if radial else n, np.int32)
    for k in range(len(owners)):
        owners[partners[k]] = k
    for k in range(n):
        point = n - 1 - k if radial else owners[k]  # whose image stands in line with point k
        reach = _opposite(partners[point], n) if radial else point + 1
        sees_it = (partners[k] < reach) & (not radial or _opposite(point, n) > k)
        excess[point] -= marks_below(marks, reach) + sees_it
        excess[k] += marks_below(marks, partners[k]) + 1
        mark(marks, partners[k])
    for k in range(n):
        total += (excess[k] / n + radial * (n - 1 - k - partners[k]) / (n + 1)) ** 2
    return total


@subroutine
def _bit(octets: Indices, k: int) -> int:
    return octets[np.uintp(k >> 3)] >> (~k & 7) & 1


@kernel
def _ranked_again(points: Indices, heights: Indices, mirrored: Indices, coins: Indices) -> Indices:
    """The partners, once some points are mirrored.

    `points[axis, 0]` has the point at each rank, and `points[axis, 1]` the one whose image is
    there; `heights` has the second ranks of those along the first axis. Where one point stays and
    another arrives, a coin puts them in order. `mirrored` and each axis's `coins` are packed bits.
    """
    n, first, second = heights.shape[1], coins[0], coins[1]
    taken, before = np.zeros((2, n // 32 + 1), np.int64)  # two bits a rank, and counts of them
    for rank in range(n):
        for slot in range(2):
            side = slot ^ _bit(second, rank)
            present = _bit(mirrored, points[1, side, rank]) == side
            taken[rank >> 5] |= present << (2 * rank + slot & 63)
    for word in range(1, len(taken)):
        before[word] = before[word - 1] + count_bits(taken[word - 1])
    partners, filled = np.empty(n + 1, np.int32), 0
    for rank in range(n):
        for slot in range(2):  # an absent point is written too, which saves a branch on a coin
            side = slot ^ _bit(first, rank)
            height = heights[side, rank]
            lower = ~(-1 << (2 * height + (side ^ _bit(second, height)) & 63))
            partners[filled] = before[height >> 5] + count_bits(taken[height >> 5] & lower)
            filled += _bit(mirrored, points[0, side, rank]) == side
    return partners[:n]


def _randomised(rows: Indices, partners: Indices, radial: bool, plan: Calibration) -> Array:
    """Mirror each run of rows on the toss of a coin, and rank again (Beare and Seo 2020)."""
    n, length = plan.n, plan.block_length
    own = np.array([np.arange(n, dtype=np.int32), places(partners)])
    points = np.stack([own, own[:, ::-1] if radial else own[::-1]], axis=1)
    heights = np.array([partners, n - 1 - partners[::-1] if radial else own[1]])

    def replicate(rng: np.random.Generator) -> float:
        coins = np.frombuffer(rng.bytes(3 * (n // 8 + 2)), np.uint8).reshape(3, -1)
        runs = np.unpackbits(coins[2], count=n // length + 2)
        mirrored = (runs.repeat(length)[rng.integers(length) :] if length > 1 else runs)[rows]
        return _on_ranks(_ranked_again(points, heights, np.packbits(mirrored), coins), radial)

    return replicates(replicate, plan.B, plan.seed, plan.n_jobs)


def _gaussian(tau: float, radial: bool, plan: Calibration) -> Array:
    angle = math.pi / 4 * (1 - tau)
    mixing = np.array([[math.cos(angle), math.sin(angle)], [math.cos(angle), -math.sin(angle)]])

    def replicate(rng: np.random.Generator) -> float:
        x, y = mixing @ rng.standard_normal((2, plan.n))
        return _on_ranks(places(Ranking(y[Ranking(x).order]).order), radial)

    return replicates(replicate, plan.B, plan.seed, plan.n_jobs)


def _multiplied(points: Array, radial: bool, plan: Calibration) -> Array:
    """The empirical copula's process less its mirror image, with the terms that ranking adds."""
    n, sample = plan.n, Quadrants(*points)
    corners = np.hstack([points, _mirror(points, radial)])
    cells, slopes = sample.cells(*corners), np.empty((2, 2 * n))
    low, high = (np.clip(corners + side * min(0.5, n**-0.5), 0, 1) for side in (-1, 1))
    for axis in range(2):
        moved: list[Indices] = [cells.copy(), cells.copy()]
        for copy, end in zip(moved, (low, high), strict=True):
            copy[axis] = np.minimum(end[axis] * (n + 1), n)
        slopes[axis] = (sample.totals(moved[1]) - sample.totals(moved[0])) / n
    # The hypothesis ties the slopes at a point to those at its image, so each pair is pooled.
    here, there = np.hsplit(slopes / (high - low), 2)
    pooled = (here + _mirror(there, radial)) / 2
    slopes = np.hstack([pooled, -_mirror(pooled, radial)])
    columns = np.reshape([cells[0], cells[1] + n + 1], (4, n)).T
    by_ranks = csr_array(
        (slopes.reshape(4, n).T.ravel(), columns.ravel(), 4 * np.arange(n + 1)), (n, 2 * n + 2)
    )

    def process(z: Array) -> Array:
        totals = sample.totals(cells, z)
        return totals[:n] - totals[n:] - by_ranks @ sample.margins(z).reshape(2 * n + 2, -1)

    return plan.multiplied(process)


def _test(x: ArrayLike, y: ArrayLike, weights: Any, radial: bool, plan: Calibration) -> dict:
    if not (sample := plan.ranked(x, y, weights, ("randomization", "parametric"))):
        return plan.fields() | {"tau_hat": math.nan}
    ranks = plan.untied(sample)
    partners = ranks[1, rows := places(ranks[0]).astype(np.intp)]
    if plan.bootstrap == "parametric":
        # The τ of what is tested, which breaking ties has weakened.
        draws = _gaussian(kendall_tau(Ranking(ranks[0]), Ranking(ranks[1])), radial, plan)
    elif plan.bootstrap in MULTIPLIERS:
        draws = _multiplied((ranks + 1) / (plan.n + 1), radial, plan)
    else:
        plan.bootstrap, draws = "randomization", _randomised(rows, partners, radial, plan)
    return plan.fields(_on_ranks(partners, radial), draws) | {"tau_hat": sample.tau}


def radial_symmetry_test(
    x: ArrayLike,
    y: ArrayLike,
    *,
    B: int = 200,
    seed: Any = 0,
    alpha: float = 0.05,
    weights: None = None,
    bootstrap: str = "auto",
    multiplier: str = "normal",
    block_length: int | str = "auto",
    block_kernel: str = "bartlett",
    n_jobs: int | None = None,
) -> RadialSymmetryResult:
    """Test that the two tails of the copula of (x, y) are alike. Rows should be in time order.

    Args:
        bootstrap: "randomization" (what "auto" means) mirrors runs of `block_length` rows at
            random. "dependent-multiplier" also allows for serial dependence; "multiplier" and
            "parametric", which draws from a Gaussian copula, do not.
        multiplier: "normal" or "rademacher".
        block_length: The reach of serial dependence; "auto" gives 1 if the rows show none.
        block_kernel: "bartlett" or "parzen", for dependent multipliers.
    """
    plan = Calibration(B, seed, alpha, bootstrap, multiplier, block_length, block_kernel, n_jobs)
    return RadialSymmetryResult(**_test(x, y, weights, True, plan))


def exchangeability_test(
    x: ArrayLike,
    y: ArrayLike,
    *,
    B: int = 200,
    seed: Any = 0,
    alpha: float = 0.05,
    weights: None = None,
    bootstrap: str = "auto",
    multiplier: str = "normal",
    block_length: int | str = "auto",
    block_kernel: str = "bartlett",
    n_jobs: int | None = None,
) -> ExchangeabilityResult:
    """Test that C(u, v) = C(v, u), with the options of `radial_symmetry_test`.

    On a series and its next values, this tests whether time could run backwards.
    """
    plan = Calibration(B, seed, alpha, bootstrap, multiplier, block_length, block_kernel, n_jobs)
    return ExchangeabilityResult(**_test(x, y, weights, False, plan))
