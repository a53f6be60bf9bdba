"""Carrying messages over the nodes of each gap.

`evidence` is (K, N) or has no columns. Gap g begins at row `firsts[g]` and has `lengths[g]` rows.
"""

from typing import Any

import numpy as np

from latentia._numerics import Array, Indices
from latentia._numerics.compiled import kernel, summing_kernel
from latentia.markov.kernels import choose

# An unsigned index needs no check for a negative one, which would keep a loop from SIMD.
_at = np.uintp


@summing_kernel
def _dot(a: Array, b: Array) -> float:
    total = 0.0
    for n in range(len(a)):
        total += a[n] * b[n]
    return total


@summing_kernel
def _weigh(band: Any, message: Array, evidence: Array, row: int) -> float:
    """Apply a row's evidence, scale the message to sum to 1, and return the sum it had."""
    total = 0.0
    for n in range(len(message) if evidence.shape[1] else 0):
        message[n] *= evidence[band.states[n], row]
    for n in range(len(message)):
        total += message[n]
    share = 1.0 / total if total > 1e-305 else 0.0
    for n in range(len(message)):
        message[n] *= share
    return total


@kernel
def _push(band: Any, message: Array, out: Array, landed: Array) -> None:
    """One step forward."""
    states, lines, bounds, mass, jumps, runs, values = band
    for m in range(len(landed)):
        landed[m] = 0.0
    for n in range(len(out)):
        out[n] = 0.0
    for n in range(len(message)):
        weight = message[n]
        if weight > 1e-280:
            for j in range(runs.shape[1]):
                landed[lines[states[n], j]] += weight * jumps[n, j]
                place, first = runs[n, j, 0], runs[n, j, 1]
                for step in range(runs[n, j, 2]):
                    out[_at(first + step)] += weight * values[_at(place + step)]
    for m in range(len(landed)):
        for n in range(bounds[m], bounds[m + 1] if landed[m] else 0):
            out[n] += landed[m] * mass[n]


@summing_kernel
def _pull(band: Any, later: Array, wanted: Array, out: Array, landed: Array) -> None:
    """One step back: out[n, j] sums the steps from node n to state j, if `wanted[n]` is not 0."""
    states, lines, bounds, mass, jumps, runs, values = band
    for m in range(len(landed)):
        landed[m] = _dot(mass[bounds[m] : bounds[m + 1]], later[bounds[m] : bounds[m + 1]])
    for n in range(len(later)):
        for j in range(runs.shape[1]):
            total = 0.0
            if wanted[n] > 1e-280:
                total = jumps[n, j] * landed[lines[states[n], j]]
                place, first = runs[n, j, 0], runs[n, j, 1]
                for step in range(runs[n, j, 2]):
                    total += values[_at(place + step)] * later[_at(first + step)]
            out[n, j] = total


@kernel
def collapse(
    band: Any, entries: Array, exits: Array, firsts: Indices, lengths: Indices, evidence: Array
) -> tuple[Array, Array]:
    """(gaps, K, K) weights from the state before to the state after, and their rows' log scales."""
    count, k, size = entries.shape
    weights, scales = np.empty((count, k, k)), np.zeros((count, k))
    message, spare, landed = np.empty(size), np.empty(size), np.empty(len(band.bounds) - 1)
    for g in range(count):
        for i in range(k):
            for n in range(size):
                message[n] = entries[g, i, n]
            for t in range(lengths[g]):
                if t:
                    _push(band, message, spare, landed)
                    message, spare = spare, message
                scales[g, i] += np.log(_weigh(band, message, evidence, firsts[g] + t))
            for j in range(k):
                weights[g, i, j] = _dot(message, exits[g, j])
    return weights, scales


@kernel
def filter_nodes(
    band: Any, entries: Array, before: Array, firsts: Indices, lengths: Indices, evidence: Array
) -> Array:
    """(missing rows, nodes) laws given the rows so far, from the (gaps, K) filter `before`."""
    masses = np.zeros((lengths.sum(), entries.shape[2]))
    landed, row = np.empty(len(band.bounds) - 1), 0
    for g in range(len(firsts)):
        for i in range(entries.shape[1]):
            for n in range(entries.shape[2]):
                masses[row, n] += before[g, i] * entries[g, i, n]
        for t in range(lengths[g]):
            if t:
                _push(band, masses[row - 1], masses[row], landed)
            _weigh(band, masses[row], evidence, firsts[g] + t)
            row += 1
    return masses


@kernel
def smooth_nodes(
    band: Any,
    masses: Array,
    later: Array,
    firsts: Indices,
    lengths: Indices,
    evidence: Array,
    pairs: Array,
    band_weights: Array,
    jump_weights: Array,
) -> None:
    """Turn filtered `masses` into smoothed ones, given each gap's backward message `later`.

    `later` becomes the message at the gap's first row, its evidence included. The (K, K, N) `pairs`
    get the steps between missing rows. Unless `band_weights` is empty, it and `jump_weights` add up
    the posteriors of each of the band's entries and jumps.
    """
    states, _, bounds, _, _, runs, values = band
    size, k = masses.shape[1], runs.shape[1]
    parts, landed, end = np.empty((size, k)), np.empty(len(bounds) - 1), 0
    for g in range(len(firsts)):
        end += lengths[g]
        message = later[g]
        for t in range(lengths[g] - 1, -1, -1):
            law, row = masses[end - lengths[g] + t], firsts[g] + t
            for n in range(size):
                law[n] *= message[n]
            _weigh(band, law, evidence[:, :0], 0)
            _weigh(band, message, evidence, row)
            if t == 0:
                break
            earlier, total = masses[end - lengths[g] + t - 1], 1e-305
            _pull(band, message, earlier, parts, landed)
            for n in range(size):
                for j in range(k):
                    total += earlier[n] * parts[n, j]
            for i in range(k):
                for j in range(k):
                    pairs[i, j, row] = 0.0
            for n in range(size):
                share = earlier[n] / total
                for j in range(k):
                    pairs[states[n], j, row] += share * parts[n, j]
                    if len(band_weights) and share * parts[n, j] > 1e-12:
                        jump_weights[n, j] += share * parts[n, j]
                        place, first = runs[n, j, 0], runs[n, j, 1]
                        for step in range(runs[n, j, 2]):
                            band_weights[_at(place + step)] += (
                                share * values[_at(place + step)] * message[_at(first + step)]
                            )
            for n in range(size):
                message[n] = 0.0
                for j in range(k):
                    message[n] += parts[n, j]


@kernel
def draw_nodes(
    band: Any,
    entries: Array,
    exits: Array,
    ends: Indices,
    firsts: Indices,
    lengths: Indices,
    evidence: Array,
    uniforms: Array,
) -> Indices:
    """(draws, missing rows) nodes, given each draw's (2, gaps) states before and after the gaps."""
    states, lines, bounds, mass, jumps, runs, values = band
    _, k, size = entries.shape
    nodes, messages = np.empty(uniforms.shape, np.int64), np.empty((lengths.max(), size))
    parts, landed, law, start = np.empty((size, k)), np.empty(len(bounds) - 1), np.empty(size), 0
    everywhere = np.ones(size)
    for g in range(len(firsts)):
        for after in range(k):
            ready = False
            for draw in range(len(ends)):
                if ends[draw, 1, g] != after:
                    continue
                for t in range(-1 if ready else lengths[g] - 1, -1, -1):
                    if t < lengths[g] - 1:
                        _pull(band, messages[t + 1], everywhere, parts, landed)
                    for n in range(size):
                        messages[t, n] = exits[g, after, n] if t == lengths[g] - 1 else 0.0
                        for j in range(0 if t == lengths[g] - 1 else k):
                            messages[t, n] += parts[n, j]
                    _weigh(band, messages[t], evidence, firsts[g] + t)
                ready, node = True, 0
                for t in range(lengths[g]):
                    for n in range(size):
                        law[n] = 0.0 if t else entries[g, ends[draw, 0, g], n]
                    for j in range(k if t else 0):
                        m = lines[states[node], j]
                        for n in range(bounds[m], bounds[m + 1] if jumps[node, j] else 0):
                            law[n] = jumps[node, j] * mass[n]
                        for step in range(runs[node, j, 2]):
                            law[runs[node, j, 1] + step] = values[runs[node, j, 0] + step]
                    for n in range(size):
                        law[n] *= messages[t, n]
                    node = nodes[draw, start + t] = choose(law, uniforms[draw, start + t])
        start += lengths[g]
    return nodes
