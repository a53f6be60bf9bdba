"""The bootstrap loop. Each replicate has its own random stream, so `n_jobs` changes nothing."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain, islice
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from latentia._numerics import Array, Indices
from latentia._numerics.parallel import cluster, parallel_results
from latentia._validation import generator, whole_number
from latentia.exceptions import InputError

Statistic = Callable[[np.random.Generator], ArrayLike]
Finish = Callable[[Array], Array]

GROUP = 16
# Replicates travel to workers in at most this many batches.
_BATCHES, _CLUSTER_BATCHES = 128, 2000


def _batch(
    statistic: Statistic, finish: Finish | None, entropy: Array, numbers: Sequence[int]
) -> list[ArrayLike]:
    streams = (np.random.SeedSequence(entropy, spawn_key=(number,)) for number in numbers)
    values = (statistic(np.random.default_rng(stream)) for stream in streams)
    if finish is None:
        return list(values)
    return [value for _ in numbers[::GROUP] for value in finish(np.array([*islice(values, GROUP)]))]


def replicates(
    statistic: Statistic,
    B: int,
    seed: Any,
    n_jobs: int | None = None,
    progress: Callable[[int], object] | None = None,
    finish: Finish | None = None,
) -> Array:
    """B values of `statistic(rng)`, stacked. A replicate that has no value gives NaN itself.

    A larger B only adds replicates to those of a smaller one. `progress` is told how many are
    done: 0 at first, then after each replicate, or after each batch that a worker returns.
    With `finish`, `statistic` only draws, and `finish` turns each `GROUP` of draws into values.
    """
    B, group = whole_number("B", B, 1), GROUP if finish else 1
    entropy = generator(seed).integers(2**32, size=4, dtype=np.uint32)
    shares = B if progress and n_jobs in (None, 1) else 1 if n_jobs == 1 else _BATCHES
    size = group * -(-B // (group * (_CLUSTER_BATCHES if cluster() else shares)))
    batches = [range(B)[start : start + size] for start in range(0, B, size)]
    values: list[ArrayLike] = []
    results = parallel_results(partial(_batch, statistic, finish, entropy), batches, n_jobs)
    for batch in chain([[]], results):
        values += batch
        if progress:
            progress(len(values))
    return np.array(values, dtype=float)


def valid(values: Array) -> Array:
    """The replicates that hold no NaN."""
    return values[~np.isnan(values).any(axis=tuple(range(1, values.ndim)))]


def resampled_rows(rng: np.random.Generator, n: int, block: int = 1) -> Indices:
    """n rows drawn with replacement, in runs of `block` that wrap around the end."""
    starts = rng.integers(n, size=-(-n // block))
    return (starts[:, None] + np.arange(block)).ravel()[:n] % n


def monte_carlo_p(observed: float, values: Array) -> float:
    """(1 + #{T* ≥ T})/(valid + 1); NaN without a valid replicate or a statistic."""
    values = valid(values)
    if not len(values) or math.isnan(observed):
        return math.nan
    # A rank statistic often equals the observed one but for the order of its sum.
    floor = observed * (1 - math.copysign(1e-12, observed))
    return (1 + int(np.count_nonzero(values >= floor))) / (len(values) + 1)


def percentile_interval(values: Array, alpha: float) -> Array:
    """The lower and the upper ends, over the valid replicates."""
    if 2 * len(kept := valid(values)) <= len(values):
        raise InputError(f"only {len(kept)} of {len(values)} resamples of these data can be fitted")
    return np.quantile(kept, [alpha / 2, 1 - alpha / 2], axis=0)


def checked_level(name: str, value: Any) -> float:
    """A significance or confidence level."""
    if not isinstance(value, float | np.floating) or not 0 < value < 1:
        raise InputError(f"{name} must be a number strictly between 0 and 1, not {value!r}")
    return float(value)
