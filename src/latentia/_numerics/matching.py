"""Matching one numbering of states to another."""

import numpy as np

from latentia._numerics import Array, Indices
from latentia.exceptions import InputError

_MOST_LABELS = 4096


def best_matching(scores: Array) -> Indices:
    """The column given to each row, one to one, for the largest total score."""
    from scipy.optimize import linear_sum_assignment  # slow to import

    return linear_sum_assignment(scores, maximize=True)[1]


def relabelled(guess: Indices, truth: Indices) -> Indices:
    """`guess`, with its labels exchanged so that it agrees with `truth` on the most rows."""
    names = np.union1d(truth, guess)
    if (k := len(names)) > _MOST_LABELS:
        raise InputError(f"{k} distinct labels are too many to be states")
    truth, guess = np.searchsorted(names, truth), np.searchsorted(names, guess)
    confusion = np.bincount(truth * k + guess, minlength=k * k).reshape(k, k)
    return names[np.argsort(best_matching(confusion))][guess]
