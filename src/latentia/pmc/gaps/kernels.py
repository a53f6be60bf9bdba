"""Carrying messages over the nodes of each gap.

`evidence` is a pair of factors: on the states, (K, N) or with no columns; and on the steps into
each row, (N, K, K) or one matrix for all. Gap g begins at row `firsts[g]` and has `lengths[g]`
rows.
"""

from typing import Any

import numpy as np

from latentia._numerics import Array, Indices
from latentia._numerics.compiled import kernel, summing_kernel
from latentia.markov.kernels import choose
from latentia.pmc.gaps.lanes import (
    WIDTH,
    add_product,
    add_scaled,
    dot,
    load,
    multiply,
    store,
    total,
)

# An unsigned index needs no check for a negative one, which would keep a loop from SIMD.
_at = np.uintp


@summing_kernel
def lower_rows(logs: Array, shifts: Array) -> Array:
    """Add `shifts` to each row of `logs`, then subtract its largest entry, which is returned."""
    tops = np.empty(len(logs))
    for row in range(len(logs)):
        top = other = -np.inf  # two maxima, since each waits for its last value
        for n in range(len(shifts)):
            logs[row, n] += shifts[n]
        for n in range(0, len(shifts), 2):
            a, b = logs[row, _at(n)], logs[row, _at(min(n + 1, len(shifts) - 1))]
            top, other = a if a > top else top, b if b > other else other
        tops[row] = top = max(top, other)
        for n in range(len(shifts)):
            logs[row, n] -= max(top, -1e300)
    return tops


@summing_kernel
def scale_rows(laws: Array, shares: Array, out: Array, first: int) -> Array:
    """Scale each row to sum to its share, into `out` from column `first`. Returns the sums."""
    totals = np.empty(len(laws))
    for row in range(len(laws)):
        mass = 0.0
        for n in range(laws.shape[1]):
            mass += laws[row, n]
        totals[row], factor = mass, shares[row] / (mass + 1e-300)
        for n in range(laws.shape[1]):
            out[row, _at(first + n)] = factor * laws[row, n]
    return totals


@summing_kernel
def _weigh(states: Indices, message: Array, evidence: Any, row: int) -> float:
    """Apply a row's evidence, scale the message to sum to 1, and return the sum it had."""
    mass = 0.0
    for n in range(len(message) if evidence[0].shape[1] else 0):
        message[n] *= evidence[0][states[n], row]
    for n in range(len(message)):
        mass += message[n]
    share = 1.0 / mass if mass > 1e-305 else 0.0
    for n in range(len(message)):
        message[n] *= share
    return mass


@kernel
def _into(evidence: Any, row: int) -> Array:
    return evidence[1][row if len(evidence[1]) > 1 else 0]


@kernel
def _with_hubs(band: Any, messages: Array) -> Array:
    """The rows of `messages`, each followed by what it gives the hubs."""
    feeds, taps, size = band.feeds, band.taps, len(band.mass)
    longer, count = np.zeros((len(messages), size + band.n_hubs)), taps.shape[1]
    for row in range(len(messages)):
        start = row * longer.shape[1]
        add_scaled(longer, start, 1.0, messages, row * size, size)
        for n in range(len(feeds)):
            add_scaled(
                longer, start + feeds[n, 2], messages[row, feeds[n, 0]], taps, n * count, count
            )
    return longer


@kernel
def _push(band: Any, factors: Array, messages: Array, out: Array) -> None:
    """One step forward, for each row of `messages`. A tile is fetched once for them all."""
    bounds, mass, jumps, values, tiles = band.bounds, band.mass, band.jumps, band.values, band.tiles
    landings, size = band.landings, len(mass)
    for row in range(len(out)):
        for n in range(size):
            out[row, n] = 0.0
        for n in range(len(landings)):
            source, j, m = landings[n, 0], landings[n, 1], landings[n, 2]
            first, count = bounds[source], bounds[source + 1] - bounds[source]
            weight = dot(messages, row * size + first, jumps, j * size + first, count)
            weight *= factors[band.states[first], j]
            add_scaled(
                out, row * size + bounds[m], weight, mass, bounds[m], bounds[m + 1] - bounds[m]
            )
    if band.n_hubs:
        messages = _with_hubs(band, messages)
    for tile in range(len(tiles)):
        source, height, place = tiles[tile, 0], tiles[tile, 1], tiles[tile, 3]
        first, count = tiles[tile, 4], tiles[tile, 5]
        factor = factors[tiles[tile, 6], tiles[tile, 2]]
        for row in range(len(out)):
            if abs(total(load(messages, row * messages.shape[1] + source, height))) > 1e-280:
                for n in range(0, count, WIDTH):
                    sums = add_product(0.0, 0.0, 0.0)
                    for r in range(height):
                        steps = load(values, place + r * count + n, count - n)
                        sums = add_product(sums, messages[row, _at(source + r)], steps)
                    at = row * size + first + n
                    store(out, at, count - n, add_product(load(out, at, count - n), factor, sums))
    for row in range(len(out) if band.n_hubs else 0):  # interpolation can dip below 0
        for n in range(size):
            out[row, n] = max(out[row, n], 0.0)


@kernel
def _pull(band: Any, factors: Array, later: Array, wanted: Array, out: Array) -> None:
    """One step back: out[j, n] sums the steps from node n to state j, if `wanted[n]` is not 0."""
    bounds, mass, jumps, values, tiles = band.bounds, band.mass, band.jumps, band.values, band.tiles
    landings, size = band.landings, len(mass)
    hubs = np.empty(band.n_hubs) if band.n_hubs else mass
    for j in range(len(out)):
        for n in range(size):
            out[j, n] = 0.0
    for n in range(len(landings)):
        source, j, m = landings[n, 0], landings[n, 1], landings[n, 2]
        weight = dot(mass, bounds[m], later, bounds[m], bounds[m + 1] - bounds[m])
        weight *= factors[band.states[bounds[source]], j]
        at = j * size + bounds[source]
        add_scaled(out, at, weight, jumps, at, bounds[source + 1] - bounds[source])
    for tile in range(len(tiles)):
        source, height, j, place = tiles[tile, 0], tiles[tile, 1], tiles[tile, 2], tiles[tile, 3]
        first, count = tiles[tile, 4], tiles[tile, 5]
        factor = factors[tiles[tile, 6], j]
        if source >= size:
            for r in range(height):
                hubs[source - size + r] = factor * dot(
                    values, place + r * count, later, first, count
                )
        elif total(load(wanted, source, height)) > 1e-280:
            for r in range(height):
                out[_at(j), _at(source + r)] = factor * dot(
                    values, place + r * count, later, first, count
                )
    feeds, taps, count = band.feeds, band.taps, band.taps.shape[1]
    for n in range(len(feeds)):
        out[feeds[n, 1], feeds[n, 0]] = max(
            dot(taps, n * count, hubs, feeds[n, 2] - size, count), 0.0
        )


@kernel
def collapse(
    band: Any, entries: Array, exits: Array, firsts: Indices, lengths: Indices, evidence: Any
) -> tuple[Array, Array, Array]:
    """(gaps, K, K) weights from the state before to the state after; estimates of their errors;
    and their rows' log scales.

    A line's even and odd nodes are two rules of twice the spacing, and halving the spacing raises a
    relative error to a power between 2 and 4. What lies past a line is about what its ends hold.
    """
    count, k, size = entries.shape
    weights, errors, scales = np.zeros((count, k, k)), np.zeros((count, k, k)), np.zeros((count, k))
    messages, spare, signs = np.empty((k, size)), np.empty((k, size)), np.ones(WIDTH)
    bounds = band.bounds
    for n in range(0, WIDTH, 2):
        signs[n] = -1.0
    for g in range(count):
        for i in range(k):
            for n in range(size):
                messages[i, n] = entries[g, i, n]
        for t in range(lengths[g]):
            if t:
                _push(band, _into(evidence, firsts[g] + t), messages, spare)
                messages, spare = spare, messages
            for i in range(k if evidence[0].shape[1] else 0):  # without, a step keeps the sum at 1
                scales[g, i] += np.log(_weigh(band.states, messages[i], evidence, firsts[g] + t))
        for m in range(len(bounds) - 1):
            first, last = bounds[m], bounds[m + 1] - 1
            for i in range(k):
                for j in range(k):
                    sums = add_product(0.0, 0.0, 0.0)
                    for n in range(first, last + 1, WIDTH):
                        closing = load(exits, (g * k + j) * size + n, last + 1 - n)
                        sums = add_product(
                            sums, load(messages, i * size + n, last + 1 - n), closing
                        )
                    weight, swing = (
                        total(sums),
                        total(add_product(0.0, sums, load(signs, 0, WIDTH))),
                    )
                    weights[g, i, j] += weight
                    errors[g, i, j] += weight * (abs(swing) / (weight + 1e-300)) ** 3
                    for end in (_at(first), _at(last)):
                        errors[g, i, j] += messages[i, end] * exits[g, j, end]
    return weights, errors, scales


@kernel
def filter_nodes(
    band: Any, entries: Array, before: Array, firsts: Indices, lengths: Indices, evidence: Any
) -> Array:
    """(missing rows, nodes) laws given the rows so far, from the (gaps, K) filter `before`."""
    _, k, size = entries.shape
    masses, row = np.zeros((lengths.sum(), size)), 0
    for g in range(len(firsts)):
        for i in range(k):
            add_scaled(masses, row * size, before[g, i], entries, (g * k + i) * size, size)
        for t in range(lengths[g]):
            if t:
                _push(
                    band,
                    _into(evidence, firsts[g] + t),
                    masses[row - 1 : row],
                    masses[row : row + 1],
                )
            _weigh(band.states, masses[row], evidence, firsts[g] + t)
            row += 1
    return masses


@kernel
def _tally(
    band: Any, factors: Array, earlier: Array, parts: Array, later: Array, scale: float, tally: Any
) -> None:
    """Add one step's posteriors to those of the band's entries, and of each (state, node)."""
    tiles, values, size = band.tiles, band.values, len(later)
    entries, leaving = tally
    for j in range(len(parts)):
        for n in range(size):
            leaving[j, n] += scale * earlier[n] * parts[j, n]
    if band.n_hubs:
        earlier = _with_hubs(band, earlier.reshape(1, size))[0]
    for tile in range(len(tiles)):
        source, height, j, place = tiles[tile, 0], tiles[tile, 1], tiles[tile, 2], tiles[tile, 3]
        first, count = tiles[tile, 4], tiles[tile, 5]
        if source < size and scale * dot(earlier, source, parts, j * size + source, height) < 1e-12:
            continue
        for r in range(height):
            share = scale * factors[tiles[tile, 6], j] * earlier[_at(source + r)]
            for n in range(0, count, WIDTH):
                at, left = place + r * count + n, count - n
                steps = add_product(0.0, share, load(values, at, left))
                sums = add_product(load(entries, at, left), steps, load(later, first + n, left))
                store(entries, at, left, sums)


@kernel
def smooth_nodes(
    band: Any,
    masses: Array,
    steps: tuple[Array, Array],
    ends: tuple[Array, Array],
    firsts: Indices,
    lengths: Indices,
    evidence: Any,
    pairs: Array,
    tally: tuple[Array, Array],
) -> None:
    """Turn filtered `masses` into smoothed ones.

    `steps` are the entries and exits; `ends` the (gaps, K) filter before each gap and posterior
    after it. The (K, K, N) `pairs` get the steps into the missing rows and the rows after them,
    whether or not a sequence ends there. Unless its first array is empty, `tally` adds up the steps
    between missing rows, and `steps` are overwritten by their posteriors.
    """
    (entries, exits), (before, after), edges = steps, ends, band.edges
    _, k, size = entries.shape
    parts, message, pull, end = np.empty((k, size)), np.empty(size), np.empty(k), 0
    for g in range(len(firsts)):
        end += lengths[g]
        last, top, row = (end - 1) * size, 1e-300, firsts[g] + lengths[g]
        for j in range(k):
            pull[j] = after[g, j] / (dot(masses, last, exits, (g * k + j) * size, size) + 1e-300)
            top = max(top, pull[j])
        for n in range(size):
            message[n] = 0.0
        for j in range(k):
            at = (g * k + j) * size
            add_scaled(message, 0, pull[j] / top, exits, at, size)
            for i in range(k if row < pairs.shape[2] else 0):
                first, count = edges[i], edges[i + 1] - edges[i]
                pairs[i, j, row] = pull[j] * dot(masses, last + first, exits, at + first, count)
            if len(tally[0]):
                multiply(exits, at, pull[j], masses, last, exits, at, size)
        for t in range(lengths[g] - 1, -1, -1):
            at, row = (end - lengths[g] + t) * size, firsts[g] + t
            mass = dot(masses, at, message, 0, size)
            multiply(masses, at, 1.0 / mass if mass > 1e-305 else 0.0, masses, at, message, 0, size)
            _weigh(band.states, message, evidence, row)
            if t:
                _pull(band, _into(evidence, row), message, masses[end - lengths[g] + t - 1], parts)
            mass = 1e-305
            for i in range(k):
                for j in range(k):
                    if t:
                        first, count = edges[i], edges[i + 1] - edges[i]
                        weight = dot(masses, at - size + first, parts, j * size + first, count)
                    else:
                        first, count = edges[j], edges[j + 1] - edges[j]
                        weight = dot(entries, (g * k + i) * size + first, message, first, count)
                        weight *= before[g, i]
                    pairs[i, j, row] = weight
                    mass += weight
            for i in range(k):
                for j in range(k):
                    pairs[i, j, row] /= mass
            if t:
                if len(tally[0]):
                    earlier = masses[end - lengths[g] + t - 1]
                    _tally(band, _into(evidence, row), earlier, parts, message, 1 / mass, tally)
                for n in range(size):
                    message[n] = parts[0, n]
                for j in range(1, k):
                    add_scaled(message, 0, 1.0, parts, j * size, size)
            else:
                for i in range(k if len(tally[0]) else 0):
                    at = (g * k + i) * size
                    multiply(entries, at, before[g, i] / mass, entries, at, message, 0, size)


@kernel
def draw_nodes(
    band: Any,
    entries: Array,
    exits: Array,
    ends: Indices,
    firsts: Indices,
    lengths: Indices,
    evidence: Any,
    uniforms: Array,
) -> Indices:
    """(draws, missing rows) nodes, given each draw's (2, gaps) states before and after the gaps."""
    _, k, size = entries.shape
    nodes, messages = np.empty(uniforms.shape, np.int64), np.empty((lengths.max(), size))
    parts, laws, here, start = np.empty((k, size)), np.empty((1, size)), np.zeros((1, size)), 0
    law = laws[0]
    everywhere = np.ones(size)
    for g in range(len(firsts)):
        for after in range(k):
            ready = False
            for draw in range(len(ends)):
                if ends[draw, 1, g] != after:
                    continue
                for t in range(-1 if ready else lengths[g] - 1, -1, -1):
                    if t < lengths[g] - 1:
                        _pull(
                            band,
                            _into(evidence, firsts[g] + t + 1),
                            messages[t + 1],
                            everywhere,
                            parts,
                        )
                    for n in range(size):
                        messages[t, n] = exits[g, after, n] if t == lengths[g] - 1 else 0.0
                        for j in range(0 if t == lengths[g] - 1 else k):
                            messages[t, n] += parts[j, n]
                    _weigh(band.states, messages[t], evidence, firsts[g] + t)
                ready, node = True, 0
                for t in range(lengths[g]):
                    if t:
                        here[0, node] = 1.0
                        _push(band, _into(evidence, firsts[g] + t), here, laws)
                        here[0, node] = 0.0
                    for n in range(size):
                        law[n] = messages[t, n] * (law[n] if t else entries[g, ends[draw, 0, g], n])
                    node = nodes[draw, start + t] = choose(law, uniforms[draw, start + t])
        start += lengths[g]
    return nodes
