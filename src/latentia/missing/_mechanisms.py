"""Patterns in which the hidden states decide which whole rows go missing."""

from typing import Any

import numpy as np

from latentia._numerics import Array, Indices
from latentia._validation import generator, numbers
from latentia.exceptions import InputError
from latentia.missing._canvas import Masked, without
from latentia.missing._inputs import labels, series


def _per_state(name: str, values: Any, states: Indices) -> Array:
    chances = numbers(name, values)
    if chances.ndim != 1 or len(chances) <= states.max():
        raise InputError(f"{name} must list a probability for each state from 0 to {states.max()}")
    if not ((chances >= 0) & (chances <= 1)).all():
        raise InputError(f"{name} must lie in [0, 1], not {chances.tolist()}")
    return chances


def state_dependent(Y: Any, X: Any, rates: Any, *, seed: Any = None) -> Masked:
    """Remove each row n with probability `rates[X[n]]`, independently."""
    values = series(Y)
    states = labels("X", X, len(values))
    chances = _per_state("rates", rates, states)[states]
    return without(values, (generator(seed).random(len(values)) < chances)[:, None])


def state_markov(Y: Any, X: Any, onset: Any, persistence: Any, *, seed: Any = None) -> Masked:
    """Remove bursts of rows, which begin with probability `onset[X[n]]`.

    A burst goes on with probability `persistence[X[n]]`. The first row follows the stationary law
    of bursts in its state.
    """
    values = series(Y)
    states = labels("X", X, len(values))
    begin, go_on = (
        _per_state("onset", onset, states),
        _per_state("persistence", persistence, states),
    )
    if len(begin) != len(go_on):
        raise InputError(f"onset has {len(begin)} states, but persistence has {len(go_on)}")
    if ((begin == 0) & (go_on == 1)).any():
        raise InputError("onset 0 with persistence 1 leaves the first row's probability undefined")
    draws, first = generator(seed).random(len(values)), states[0]
    after_kept, after_lost = draws < begin[states], draws < go_on[states]
    after_kept[0] = after_lost[0] = draws[0] < begin[first] / (1 - go_on[first] + begin[first])
    # Where both cases agree, the past is forgotten. Other rows copy the row before, or flip it.
    fresh = np.maximum.accumulate(np.where(after_kept == after_lost, np.arange(len(values)), 0))
    flipped = np.logical_xor.accumulate(after_kept & ~after_lost)
    return without(values, (after_kept[fresh] ^ flipped[fresh] ^ flipped)[:, None])
