"""Scores of imputed values. All series are pooled, and places without a finite truth left out."""

from typing import Any

import numpy as np
from scipy.special import erf

from latentia._numerics import Array, Indices
from latentia._validation import numbers, whole_number
from latentia.exceptions import InputError
from latentia.missing._inputs import flags


def _scored(Y_true: Any, mask: Any, spread: bool = False, **predictions: Any) -> list[Array]:
    """The truth and each prediction at the scored places. `spread` allows scalars and no mask."""
    truth = numbers("Y_true", Y_true)
    if mask is None and not spread:
        raise InputError("a mask is needed, True at the places to score")
    chosen = np.ones(truth.shape, bool) if mask is None else flags(mask)
    if chosen.shape != truth.shape:
        raise InputError(f"mask has shape {chosen.shape}, but Y_true has {truth.shape}")
    chosen = chosen & np.isfinite(truth)
    if not chosen.any():
        raise InputError("there is nothing to score: no chosen place has a finite truth")
    found = [truth[chosen]]
    for name, given in predictions.items():
        values = numbers(name, given)
        shape = truth.shape + (values.shape[-1:] if name == "samples" else ())
        if values.shape != shape and (values.ndim or not spread):
            raise InputError(f"{name} must have shape {shape}, not {values.shape}")
        found.append(np.broadcast_to(values, shape)[chosen])
        if count := np.count_nonzero(~np.isfinite(found[-1])):
            raise InputError(f"{name} has {count} value(s) that are not finite at scored places")
    return found


def rmse(Y_true: Any, Y_hat: Any, mask: Any) -> float:
    """The root mean squared error where `mask` is true."""
    truth, guess = _scored(Y_true, mask, Y_hat=Y_hat)
    errors = np.abs(guess - truth)
    largest = errors.max() or 1.0  # squares of the errors themselves could overflow
    return float(largest * np.sqrt(np.mean((errors / largest) ** 2)))


def mae(Y_true: Any, Y_hat: Any, mask: Any) -> float:
    """The mean absolute error where `mask` is true."""
    truth, guess = _scored(Y_true, mask, Y_hat=Y_hat)
    return float(np.abs(guess - truth).mean())


def pearson(Y_true: Any, Y_hat: Any, mask: Any) -> float:
    """The correlation where `mask` is true; NaN if either side is constant there."""
    sides = np.array(_scored(Y_true, mask, Y_hat=Y_hat))
    ranges = np.ptp(sides, axis=1, keepdims=True)
    return float(np.corrcoef(sides / ranges)[0, 1]) if ranges.all() else np.nan


def mutual_information(Y_true: Any, Y_hat: Any, mask: Any, *, bins: int = 10) -> float:
    """The mutual information in nats where `mask` is true.

    Each side has its own equal `bins`, closed on the left, so its maximum gets one more to itself.
    """
    bins = whole_number("bins", bins, 1, 1e7)
    a, b = (
        np.digitize(side, np.linspace(side.min(), side.max(), bins + 1))
        for side in _scored(Y_true, mask, Y_hat=Y_hat)
    )
    return max(_entropy(a) + _entropy(b) - _entropy(a * (bins + 2) + b), 0.0)


def _entropy(codes: Indices) -> float:
    shares = np.unique(codes, return_counts=True)[1] / len(codes)
    return float(-shares @ np.log(shares))


def crps_from_samples(Y_true: Any, samples: Any, *, mask: Any = None) -> float:
    """The mean CRPS, estimated without bias from the draws on the last axis of `samples`."""
    truth, draws = _scored(Y_true, mask, spread=True, samples=samples)
    if draws.ndim < 2 or (m := draws.shape[1]) < 2:
        raise InputError("samples must hold at least two draws on its last axis")
    draws -= truth[:, None]
    draws.sort(axis=1)
    # Among all pairs, the draw of rank i is the larger i times and the smaller m − 1 − i times.
    half_distance = draws.mean(axis=0) @ (2 * np.arange(m) - (m - 1)) / (m * (m - 1))
    return float(np.abs(draws, out=draws).mean() - half_distance)


def crps_gaussian(Y_true: Any, mean: Any, sd: Any, *, mask: Any = None) -> float:
    """The mean CRPS of normal laws, in closed form. `mean` and `sd` may be scalars."""
    truth, centre, scale = _scored(Y_true, mask, spread=True, mean=mean, sd=sd)
    if scale.min() <= 0:
        raise InputError(f"sd must be positive at the scored places, not {scale.min()}")
    errors = truth - centre
    with np.errstate(over="ignore"):  # a point forecast in all but name scores its absolute error
        w = errors / scale / np.sqrt(2)
        bell = np.sqrt(2) * np.exp(-w * w)
    return float(np.mean(errors * erf(w) + scale * (bell - 1) / np.sqrt(np.pi)))


def interval_coverage(Y_true: Any, lo: Any, hi: Any, *, mask: Any = None) -> float:
    """The share of true values from `lo` to `hi`, ends included. The bounds may be scalars."""
    truth, low, high = _scored(Y_true, mask, spread=True, lo=lo, hi=hi)
    if count := np.count_nonzero(low > high):
        raise InputError(f"lo exceeds hi at {count} scored place(s)")
    return float(np.mean((low <= truth) & (truth <= high)))
