"""The four loops: forward, backward, sampling and Viterbi, each over one block of rows.

Column t of a block is the step into its row t. With a shared `transition` the weights are
(1, K, T) emissions; with None they are (K, K, T) and hold everything. Numba compiles the two
cases apart. `size` is a tuple of K items, which makes K a constant that loops unroll on, or an
empty one for the general version.
"""

from typing import Any

import numba
import numpy as np

from latentia._numerics import Array, Indices, Mask
from latentia._numerics.compiled import formula, kernel
from latentia._numerics.registers import add_row, scratch

# A state less likely than this may have lost terms to underflow, so its step is redone in logs.
_TINY = 1e-200
# The general version pads its vectors and matrices with zeros, to whole runs of this many lanes.
_LANES = (0,) * 8


@numba.njit(inline="always")
def _zeros(size: Any, k: int) -> tuple[Array, Array, Array]:
    """Two vectors and a matrix."""
    width = len(size) or -(-k // len(_LANES)) * len(_LANES)
    first, second, matrix = (
        scratch(size, width),
        scratch(size, width),
        scratch(size, (width, width)),
    )
    for i in range(width):
        first[i] = second[i] = 0.0
        for j in range(width):
            matrix[i, j] = 0.0
    return first, second, matrix


@numba.njit(inline="always")
def _add_product(size: Any, k: int, out: Array, vector: Array, matrix: Array) -> None:
    """out += vector @ matrix."""
    for i in range(len(size)):
        add_row(size, out, 0, vector[i], matrix, i)
    runs, total = 0 if len(size) else len(out) // len(_LANES), scratch(_LANES, len(_LANES))
    for run in range(runs):
        for lane in range(len(_LANES)):
            total[lane] = 0.0
        for i in range(k):
            add_row(_LANES, total, 0, vector[i], matrix, i * runs + run)
        add_row(_LANES, out, run, 1.0, total, 0)


@numba.njit(inline="always")
def _add_outer(size: Any, k: int, out: Array, left: Array, right: Array) -> None:
    runs = 0 if len(size) else len(right) // len(_LANES)
    for i in range(k):
        if len(size):
            add_row(size, out, i, left[i], right, 0)
        for run in range(runs):
            add_row(_LANES, out, i * runs + run, left[i], right, run)


@formula
def step_in_logs(log_weights: Array, t: int, logs: Array, weights: Array, new: Array) -> float:
    """One forward step without underflow. Returns the log of its normaliser."""
    k = len(logs)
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
) -> tuple[Array, float]:
    """Filter into `probs` and carry `log_message` on. Returns the normalisers and their log-sum.

    `weights` is exp(log_weights − shifts). Full weights are overwritten by the reverse
    transitions P(x_{t−1} = i | x_t = j, rows up to t), which is all that going back needs.
    """
    k = len(size) or len(log_message)
    message, new, matrix = _zeros(size, k)
    norms = np.empty(len(shifts))
    for i in range(k):
        message[i] = np.exp(log_message[i])
        for j in range(k):
            matrix[i, j] = 0.0 if transition is None else transition[i, j]
    # The message is rescaled only now and then: a division in every step would set the pace.
    scale, log_removed, logs_current = 1.0, 0.0, True
    for t in range(len(shifts)):
        for j in range(k):
            new[j] = 0.0
        if transition is None:
            for i in range(k):
                for j in range(k):
                    weights[i, j, t] *= message[i]
                    new[j] += weights[i, j, t]
        else:
            _add_product(size, k, new, message, matrix)
        if transition is not None and starts[t]:
            for j in range(k):
                new[j] = initial[j] * scale
        total, least = 0.0, 1.0
        for j in range(k):
            if transition is not None:
                new[j] *= weights[0, j, t]
            total += new[j]
            least = min(least, new[j])
        in_logs = transition is None and least < _TINY
        if transition is None:
            if in_logs:
                for j in range(0 if logs_current else k):
                    log_message[j] = np.log(message[j] / scale)
                shifts[t] = step_in_logs(log_weights, t, log_message, weights, new)
                log_removed += np.log(scale)
                total = scale = 1.0
            else:
                for j in range(k):
                    share = 1.0 / new[j]
                    for i in range(k):
                        weights[i, j, t] *= share
        norms[t], scale, logs_current = total / scale, total, in_logs
        for j in range(k):
            message[j] = new[j]
            probs[j, np.uintp(offset + t)] = new[j] * (1.0 / total)
        if not 1e-50 < scale < 1e50:
            for j in range(k):  # a load, which unlike a division is not hoisted out of the branch
                message[j] = probs[j, np.uintp(offset + t)]
            log_removed += np.log(scale)
            scale = 1.0
    for j in range(0 if logs_current else k):
        log_message[j] = np.log(message[j] / scale)
    return norms, log_removed + np.log(scale)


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
    earlier, ratio, matrix = _zeros(size, k)
    sums = _zeros(size, k)[2]
    # With a shared transition, the posterior is carried as `later`·`pull`, so that each step waits
    # for one product fewer.
    later, pull, mirror = _zeros(size, k)
    for i in range(k):
        later[i], pull[i] = probs[i, offset + len(starts) - 1], 1.0
        for j in range(k):
            matrix[i, j] = mirror[j, i] = 1.0 if transition is None else transition[i, j]
    for step in range(len(starts) - 1, -1, -1):
        t, before = np.uintp(step), np.uintp(max(offset + step - 1, 0))
        if starts[t]:
            for i in range(k):
                later[i], pull[i] = probs[i, before], 1.0
                for j in range(k if transition is None else 0):
                    weights[i, j, t] = 0.0
            continue
        if transition is None:
            for i in range(k):
                earlier[i] = 0.0
                for j in range(k):
                    weights[i, j, t] *= later[j]
                    earlier[i] += weights[i, j, t]
                    sums[i, j] += weights[i, j, t]
        else:  # the reverse transition is filter(i)·A(i, j)/prediction(j), never formed
            for j in range(k):
                earlier[j], ratio[j] = probs[j, before], 0.0
            _add_product(size, k, ratio, earlier, matrix)
            for j in range(k):
                ratio[j], pull[j] = pull[j] * (later[j] / ratio[j]), 0.0
            _add_product(size, k, pull, ratio, mirror)
            if counts is not None:
                _add_outer(size, k, sums, earlier, ratio)
        for i in range(k):
            later[i] = earlier[i]
            probs[i, before] = earlier[i] if transition is None else earlier[i] * pull[i]
    if counts is not None:
        for i in range(k):
            for j in range(k):
                counts[i, j] += sums[i, j] * matrix[i, j]


@kernel
def most_probable(probs: Array, offset: int, states: Indices) -> None:
    """The argmax down columns of the (K, N) `probs`; NumPy's would transpose a copy first."""
    best = np.empty(len(states))
    for t in range(len(states)):
        best[t], states[t] = probs[0, np.uintp(offset + t)], 0
    for j in range(1, len(probs)):
        row = probs[j, offset:]
        for t in range(len(states)):
            states[t] = j if row[t] > best[t] else states[t]
            best[t] = max(best[t], row[t])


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
    size: Any,
    log_transition: Any,
    log_initial: Array,
    starts: Mask,
    log_weights: Array,
    carried: Array,
    sources: Indices,
) -> int:
    """Carry the best scores on and note each state's source. Returns an impossible row, or −1."""
    k = len(size) or len(carried)
    scores, new, live = scratch(size, k), scratch(size, k), np.arange(k)
    for j in range(k):
        scores[j] = carried[j]
    # A state this far behind the leader is no state's best source: the leader reaches all sooner.
    reach, spans = np.full(k, -np.inf), np.zeros((k, 2), np.uintp)
    if log_transition is not None:
        for i in range(k):
            reach[i] = log_transition[i].min() - 1e-6
            targets = np.flatnonzero(log_transition[i] > -np.inf)
            spans[i, 0], spans[i, 1] = (targets[0], targets[-1] + 1) if len(targets) else (0, 0)
    count, leader, bests, firsts = k, 0, np.empty(k), np.zeros(k, np.int64)
    for t in range(len(starts)):
        top, wide = -np.inf, log_transition is not None and k > 4 and not starts[t]
        if log_transition is not None and wide:  # across the targets, in SIMD
            bests[:] = -np.inf
            for i in live[:count]:
                lead, row = scores[i], log_transition[i]
                for j in range(spans[i, 0], spans[i, 1]):
                    score, held = lead + row[j], bests[j]
                    firsts[j] = i if score > held else firsts[j]
                    bests[j] = score if score > held else held
        for j in range(k):
            best, source = (bests[j], firsts[j]) if wide else (-np.inf, 0)
            for i in range(0 if wide else k):
                if log_transition is None:
                    score = scores[i] + log_weights[i, j, t]
                else:
                    score = scores[i] + (log_initial[j] if starts[t] else log_transition[i, j])
                source = i if score > best else source
                best = max(best, score)
            new[j] = best if log_transition is None else best + log_weights[0, j, t]
            sources[t, j] = source
            leader = j if new[j] > top else leader
            top = max(top, new[j])
        if not np.isfinite(top):
            return t
        count = 0
        for j in range(k):
            scores[j] = new[j] - top if k > 1 else 0.0
            if k > 4:
                live[count] = j
                count += scores[j] >= reach[leader]
    for j in range(k):
        carried[j] = scores[j]
    return -1


@kernel
def trace_back(sources: Indices, last: int) -> Indices:
    path = np.empty(len(sources), dtype=np.int64)
    for row in range(len(sources) - 1, -1, -1):
        path[row] = last
        last = sources[row, last]
    return path
