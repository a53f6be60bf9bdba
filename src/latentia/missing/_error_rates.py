"""Errors in the states, on missing rows and on observed ones."""

from typing import Any, NamedTuple

import numpy as np

from latentia._numerics.matching import relabelled
from latentia.exceptions import InputError
from latentia.missing._inputs import flags, labels


class ErrorRates(NamedTuple):
    """Shares of rows in a wrong state. `observed` is NaN if every row is missing."""

    missing: float
    observed: float
    overall: float
    n_missing: int
    n_observed: int


def error_rate_split(X_true: Any, X_hat: Any, mask: Any, *, align: bool = True) -> ErrorRates:
    """Split the error rate by `mask`, in which a row is missing if any of its entries is.

    With `align`, `X_hat` first gets the one relabelling that makes the overall rate least.
    """
    lost = flags(mask)
    if lost.ndim not in (1, 2) or not lost.any():
        raise InputError("mask must have shape (N,) or (N, d), and mark at least one missing row")
    lost = np.asarray(lost.reshape(len(lost), -1).any(axis=1))
    truth, guess = labels("X_true", X_true, len(lost)), labels("X_hat", X_hat, len(lost))
    wrong = truth != (relabelled(guess, truth) if align else guess)
    n_missing = int(lost.sum())
    n_observed = len(lost) - n_missing
    observed = float(wrong[~lost].mean()) if n_observed else np.nan
    return ErrorRates(
        float(wrong[lost].mean()), observed, float(wrong.mean()), n_missing, n_observed
    )
