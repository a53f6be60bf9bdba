"""Multipliers for the bootstrap of an empirical process, independent or serially dependent."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from latentia._diagnostics.inputs import probabilities
from latentia._numerics import Array
from latentia._numerics.compiled import kernel
from latentia._numerics.hac import GRID, copula_lags
from latentia._numerics.lanes import log, sin_pi
from latentia._validation import generator, one_of, whole_number

MULTIPLIER_KERNELS: tuple[str, ...] = ("bartlett", "parzen")
MULTIPLIER_LAWS: tuple[str, ...] = ("normal", "rademacher")


def multiplier_weights(block_length: int, kernel: str = "bartlett") -> Array:
    """A moving average whose squares add up to 1: ℓ equal weights, or 2ℓ − 1 of Parzen's."""
    length = whole_number("block_length", block_length, 1, 1e7)
    weights = np.ones(length)
    if one_of("the kernel", kernel, MULTIPLIER_KERNELS) == "parzen":
        x = np.abs(np.arange(1 - length, length)) / length
        weights = np.where(x <= 0.5, 1 - 6 * x**2 + 6 * x**3, 2 * (1 - x) ** 3)
    return weights / math.sqrt(weights @ weights)


def multiplier_autocorrelation(block_length: int, kernel: str = "bartlett") -> Array:
    """ρ(0), ρ(1), … up to the last that is not zero; 1 − h/ℓ for "bartlett"."""
    weights = multiplier_weights(block_length, kernel)
    return np.correlate(weights, weights, "full")[len(weights) - 1 :]


@kernel
def keyed_normals(keys: Any, n: int) -> Array:
    """(n, B) standard normals, a column for each 64-bit key, at a tenth of a generator's cost.

    A key starts a SplitMix64 sequence, and Box and Muller's map turns each word into two normals.
    """
    word, half = np.uint64, (n + 1) // 2
    words, normals = np.empty(half * len(keys), word), np.empty((2, half * len(keys)))
    for row in range(half):
        for lane in range(len(keys)):
            words[word(row * len(keys) + lane)] = keys[lane] + word(row) * word(0x9E3779B97F4A7C15)
    for k in range(len(words)):
        bits = (words[k] ^ words[k] >> word(30)) * word(0xBF58476D1CE4E5B9)
        bits = (bits ^ bits >> word(27)) * word(0x94D049BB133111EB)
        bits ^= bits >> word(31)
        radius = math.sqrt(-2 * log((np.int64(bits >> word(28)) + 0.5) / 2**36))
        turn = (np.int64(bits & word(2**28 - 1)) + 0.5) / 2**27 - 1  # the angle over π
        sine = sin_pi(math.copysign(min(abs(turn), 1 - abs(turn)), turn))
        normals[0, k], normals[1, k] = radius * sine, radius * sin_pi(0.5 - abs(turn))
    return normals.reshape(2 * half, len(keys))[:n]


def smoothed(draws: Array, weights: Array) -> Array:
    """Moving averages down the columns, which come out shorter by one less than the weights."""
    m = len(weights)
    if m == 1:
        return draws
    if weights[0] == weights[m // 2]:
        totals = np.cumsum(draws, axis=0) * weights[0]
        totals[m:] -= totals[:-m]
        return totals[m - 1 :]
    return np.column_stack([np.correlate(column, weights) for column in draws.T])


def draw_multipliers(
    n: int,
    B: int,
    rng: np.random.Generator,
    law: str = "normal",
    *,
    block_length: int = 1,
    kernel: str = "bartlett",
) -> Array:
    """(n, B) multipliers of mean 0 and variance 1. Each column is a stationary moving average."""
    weights = multiplier_weights(block_length, kernel)
    shape = whole_number("n", n, 1) + len(weights) - 1, whole_number("B", B, 1)
    rng, is_normal = generator(rng), one_of("the law", law, MULTIPLIER_LAWS) == "normal"
    draws = rng.standard_normal(shape) if is_normal else 2.0 * rng.integers(2, size=shape) - 1
    return smoothed(draws, weights)


def auto_block_length(
    u: ArrayLike,
    v: ArrayLike,
    *,
    kernel: str = "bartlett",
    grid: Sequence[float] = GRID,
    max_block: int | None = None,
) -> int:
    """The length ℓ for pseudo-observations in time order: 1 unless they show serial dependence.

    Otherwise it is one more than the median of Newey and West's bandwidths for the series
    1{u ≤ a, v ≤ b}, with a and b on the grid, and at most `max_block` (n/4 by default).
    """
    u = probabilities("u", u)
    v, levels = probabilities("v", v, len(u)), probabilities("the grid", grid)
    most = len(u) // 4 if max_block is None else whole_number("max_block", max_block, 1)
    one_of("the kernel", kernel, MULTIPLIER_KERNELS)
    lags = copula_lags(u, v, levels)
    return max(min(lags + 1 if kernel == "bartlett" else (lags + 3) // 2, most), 1)
