"""The four loops: forward, backward, sampling and Viterbi, each over one block of rows.

Column t of a block is the step into its row t. With a shared `transition` the weights are
(1, K, T) emissions; with None they are (K, K, T) and hold everything. Numba compiles the two
cases apart. `size` is a tuple of K items, which makes K a constant that loops unroll on, or an
empty one for the general version.
"""

from typing import Any

import numpy as np

from latentia._numerics import Array, Indices, Mask
from latentia._numerics.compiled import formula, kernel

# A state less likely than this may have lost terms to underflow, so its step is redone in logs.
_TINY = 1e-200


@formula
def _step_in_logs(log_weights: Array, t: int, logs: Array, weights: Array, new: Array) -> float:
    """One forward step without underflow. Returns the log of its normaliser."""
    k = len(new)
    best = -np.inf
    for j in range(k):
        top, total = -1e300, 0.0
        for i in range(k):
            top = max(top, logs[i] + log_weights[i, j, t])
        for i in range(k):
            weights[i, j, t] = np.exp(logs[i] + log_weights[i, j, t] - top)
            total += weights[i, j, t]
        for i in range(k):
            weights[i, j, t] /= max(total, 1.0)
        new[j] = top + np.log(total)
        best = max(best, new[j])
    total = 0.0
    for j in range(k):
        total += np.exp(new[j] - best)
    for j in range(k):
        logs[j] = new[j] - best - np.log(total)
        new[j] = np.exp(logs[j])
    return best + np.log(total)


@kernel
def forward(
    size: Any,
    transition: Any,
    initial: Array,
    starts: Mask,
    log_weights: Array,
    weights: Array,
    shifts: Array,
    log_message: Array,
    probs: Array,
    offset: int,
) -> Array:
    """Filter into `probs`, carry `log_message` on, and return each step's normaliser.

    `weights` is exp(log_weights − shifts). Full weights are overwritten by the reverse
    transitions P(x_{t−1} = i | x_t = j, rows up to t), which is all that going back needs.
    """
    k = len(size) or len(log_message)
    message, new, norms = np.empty(k), np.empty(k), np.empty(len(shifts))
    for j in range(k):
        message[j] = np.exp(log_message[j])
    logs_current = True
    for t in range(len(shifts)):
        for j in range(k):
            new[j] = 0.0
        for i in range(k):
            for j in range(k):
                if transition is None:
                    weights[i, j, t] *= message[i]
                    new[j] += weights[i, j, t]
                else:
                    new[j] += message[i] * transition[i, j]
        total, least = 0.0, 1.0
        for j in range(k):
            if transition is not None:
                new[j] = (initial[j] if starts[t] else new[j]) * weights[0, j, t]
            total += new[j]
            least = min(least, new[j])
        if transition is None:
            if least < _TINY:
                for j in range(0 if logs_current else k):
                    log_message[j] = np.log(message[j])
                shifts[t] = _step_in_logs(log_weights, t, log_message, weights, new)
                total = 1.0
            else:
                for j in range(k):
                    for i in range(k):
                        weights[i, j, t] /= new[j]
            logs_current = least < _TINY
        else:
            logs_current = False
        norms[t] = total
        for j in range(k):
            message[j] = probs[j, offset + t] = new[j] / total
    for j in range(0 if logs_current else k):
        log_message[j] = np.log(message[j])
    return norms


@kernel
def backward(
    size: Any,
    transition: Any,
    starts: Mask,
    weights: Array,
    probs: Array,
    offset: int,
    counts: Any,
) -> None:
    """Turn filtered into smoothed `probs`, and reverse transitions into pair posteriors.

    The block's last row must be smoothed already. Pair posteriors are 0 where a sequence starts,
    and are added up in `counts` unless that is None.
    """
    k = len(size) or len(probs)
    later, earlier, ratio, sums = np.empty(k), np.empty(k), np.empty(k), np.zeros((k, k))
    for j in range(k):
        later[j] = probs[j, offset + len(starts) - 1]
    for t in range(len(starts) - 1, -1, -1):
        before = max(offset + t - 1, 0)
        for j in range(k):
            earlier[j], ratio[j] = probs[j, before], 0.0
        if transition is None:
            for j in range(0 if starts[t] else k):
                ratio[j] = later[j]
        elif not starts[t]:
            for i in range(k):
                for j in range(k):
                    ratio[j] += earlier[i] * transition[i, j]
            for j in range(k):
                ratio[j] = later[j] * (1.0 / ratio[j])
        for i in range(k):
            total = 0.0
            for j in range(k):
                if transition is None:
                    pair = weights[i, j, t] = weights[i, j, t] * ratio[j]
                else:
                    pair = earlier[i] * transition[i, j] * ratio[j]
                total += pair
                if counts is not None:
                    sums[i, j] += pair
            later[i] = probs[i, before] = earlier[i] if starts[t] else total
    if counts is not None:
        for i in range(k):
            for j in range(k):
                counts[i, j] += sums[i, j]


@formula
def choose(weights: Array, uniform: float) -> int:
    """The index drawn with probabilities proportional to `weights`."""
    total = 0.0
    for i in range(len(weights)):
        total += weights[i]
    chosen, below = 0, 0.0
    for i in range(len(weights) - 1):
        below += weights[i]
        chosen += below <= uniform * total
    return chosen


@kernel
def sample(
    transition: Any,
    starts: Mask,
    weights: Array,
    probs: Array,
    offset: int,
    uniforms: Array,
    path: Indices,
) -> None:
    """Draw the state before each of the block's rows, given the one drawn for its last."""
    law = np.empty(len(probs))
    for row in range(offset + len(starts) - 1, max(offset - 1, 0), -1):
        t = row - offset
        for i in range(len(law)):
            if transition is None:
                law[i] = weights[i, path[row], t]
            else:
                law[i] = probs[i, row - 1] * (1.0 if starts[t] else transition[i, path[row]])
        path[row - 1] = choose(law, uniforms[t])


@kernel
def viterbi(
    log_transition: Any,
    log_initial: Array,
    starts: Mask,
    log_weights: Array,
    scores: Array,
    sources: Indices,
) -> int:
    """Carry the best `scores` on and note each state's source. Returns an impossible row, or −1."""
    k = len(scores)
    new = np.empty(k)
    for t in range(len(starts)):
        top = -np.inf
        for j in range(k):
            best, source = -np.inf, 0
            for i in range(k):
                if log_transition is None:
                    score = scores[i] + log_weights[i, j, t]
                else:
                    score = scores[i] + (log_initial[j] if starts[t] else log_transition[i, j])
                source = i if score > best else source
                best = max(best, score)
            new[j] = best if log_transition is None else best + log_weights[0, j, t]
            sources[t, j] = source
            top = max(top, new[j])
        if not np.isfinite(top):
            return t
        for j in range(k):
            scores[j] = new[j] - top
    return -1


@kernel
def trace_back(sources: Indices, last: int) -> Indices:
    path = np.empty(len(sources), dtype=np.int64)
    for row in range(len(sources) - 1, -1, -1):
        path[row] = last
        last = sources[row, last]
    return path


@kernel
def most_probable(probs: Array) -> Indices:
    """The argmax down each column of a (K, N) array; NumPy's would copy it first."""
    states = np.empty(probs.shape[1], dtype=np.int64)
    for t in range(len(states)):
        best, state = probs[0, t], 0
        for j in range(1, len(probs)):
            state = j if probs[j, t] > best else state
            best = max(best, probs[j, t])
        states[t] = state
    return states
