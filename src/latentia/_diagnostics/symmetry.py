"""Tests that a copula equals its mirror image: through the centre, or across the diagonal."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from latentia._diagnostics.calibration import MIN_N, MULTIPLIERS, Calibration
from latentia._diagnostics.inputs import probabilities
from latentia._numerics import Array, Indices
from latentia._numerics.bootstrap import replicates
from latentia._numerics.quadrants import Quadrants, places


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


def _distance(points: Array, counts: Array, radial: bool) -> float:
    """From the counts at or below the (2, n) points, and then below their images."""
    n = points.shape[1]
    gaps = (counts[:n] - counts[n:]) / n
    if radial:
        gaps += 1 - points[0] - points[1]
    return float(gaps @ gaps)


def _statistic(u: ArrayLike, v: ArrayLike, radial: bool) -> float:
    u = probabilities("u", u)
    points = np.array([u, probabilities("v", v, len(u))])
    if len(u) < MIN_N:
        return math.nan
    sample = Quadrants(*points)
    cells = sample.cells(*np.hstack([points, _mirror(points, radial)]))
    return _distance(points, sample.totals(cells), radial)


def radial_symmetry_statistic(u: ArrayLike, v: ArrayLike) -> float:
    """Σ [C_n(u, v) − u − v + 1 − C_n(1 − u, 1 − v)]² over the points, which are not ranked."""
    return _statistic(u, v, radial=True)


def exchangeability_statistic(u: ArrayLike, v: ArrayLike) -> float:
    """Σ [C_n(u, v) − C_n(v, u)]² over the points, which are not ranked."""
    return _statistic(u, v, radial=False)


def _on_ranks(n: int, radial: bool) -> Callable[[Array], float]:
    """The statistic on the ranks of (2, n) values without ties, which need no search."""
    levels = np.arange(1, n + 1) / (n + 1)
    opposite = np.searchsorted(levels, 1 - levels, side="right")

    def statistic(values: Array) -> float:
        sample = Quadrants(*values)
        ranks = np.array([places(sample.orders[0]), sample.slots])
        cells = np.hstack([ranks + 1, opposite[ranks] if radial else ranks[::-1] + 1])
        return _distance(levels[ranks], sample.totals(cells), radial)

    return statistic


def _randomised(points: Array, radial: bool, plan: Calibration) -> Array:
    """Mirror each run of rows on the toss of a coin, and rank again (Beare and Seo 2020)."""
    n, length = plan.n, plan.block_length
    statistic, images = _on_ranks(n, radial), _mirror(points, radial)
    runs = np.arange(n + length) // length

    def replicate(rng: np.random.Generator) -> float:
        noise = rng.random(2 * n + runs[-1] + 2)
        start = int(noise[-1] * length)
        mirrored = (noise[2 * n : -1] < 0.5)[runs[start : start + n]]
        return statistic(
            np.where(mirrored, images, points) + noise[: 2 * n].reshape(2, n) / (2 * n)
        )

    return replicates(replicate, plan.B, plan.seed, plan.n_jobs)


def _gaussian(tau: float, radial: bool, plan: Calibration) -> Array:
    statistic, angle = _on_ranks(plan.n, radial), math.pi / 4 * (1 - tau)
    mixing = np.array([[math.cos(angle), math.sin(angle)], [math.cos(angle), -math.sin(angle)]])

    def replicate(rng: np.random.Generator) -> float:
        return statistic(mixing @ rng.standard_normal((2, plan.n)))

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
    points = np.array(plan.untied(sample))
    if plan.bootstrap == "parametric":
        draws = _gaussian(sample.tau, radial, plan)
    elif plan.bootstrap in MULTIPLIERS:
        draws = _multiplied(points, radial, plan)
    else:
        plan.bootstrap, draws = "randomization", _randomised(points, radial, plan)
    return plan.fields(_on_ranks(plan.n, radial)(points), draws) | {"tau_hat": sample.tau}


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
