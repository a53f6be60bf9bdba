"""The filter of the scores, and the pass back through it that gives its exact gradient."""

from typing import NamedTuple

import numpy as np

from latentia._numerics import Array, Indices, Mask
from latentia._numerics.cells import condition, condition_back
from latentia._numerics.compiled import kernel, subroutine


class Routes(NamedTuple):
    """The ways into a row: route j draws state j's scores afresh, and later ones follow a lag."""

    of_pair: Indices  # (K, K)
    sources: Indices  # the state that it leaves, or −1
    targets: Indices
    carry: Array  # (routes, d, d): F
    noise: Array  # Q
    precision: Array  # Q⁻¹
    log_peak: Array  # ln N(0; Q)


class Rows(NamedTuple):
    """The data, and the filtered law of each row whose scores are uncertain."""

    low: Array  # (K, N, d)
    high: Array
    starts: Mask
    slots: Indices  # an uncertain row's place in `means` and `covs`; −1 if all its cells are points
    means: Array  # (slots, K, d)
    covs: Array
    log_probs: Array  # (N, K)


class Pulls(NamedTuple):
    """Derivatives of the log-likelihood."""

    pairs: Array  # (K, K, N), in the log weights: the pair posteriors
    ends: Array  # (K, N, 2, d), in `low` and `high`
    carry: Array  # (bins, routes, d, d), gathered over runs of rows
    noise: Array


@subroutine
def _is_plain(rows: Rows, n: int, source: int) -> bool:
    """Whether both ends of the step are points, so that it is a fixed Gaussian density."""
    return rows.slots[n] < 0 and (source < 0 or rows.slots[n - 1] < 0)


@subroutine
def _before(rows: Rows, n: int, i: int, a: int) -> float:
    slot = rows.slots[n - 1]
    return rows.low[i, n - 1, a] if slot < 0 else rows.means[slot, i, a]


@subroutine
def _arrive(routes: Routes, rows: Rows, n: int, r: int, work: Array) -> float:
    """Row n's log-likelihood along a route. `work[r]` gets its mean, cov, trail and F·P."""
    i, j, d = routes.sources[r], routes.targets[r], rows.low.shape[2]
    for a in range(d):
        work[r, 0, 0, a] = 0.0
        for b in range(d if i >= 0 else 0):
            work[r, 0, 0, a] += routes.carry[r, a, b] * _before(rows, n, i, b)
    if _is_plain(rows, n, i):
        total = routes.log_peak[r]
        for a in range(d):
            pull = 0.0
            for b in range(d):
                pull += routes.precision[r, a, b] * (rows.low[j, n, b] - work[r, 0, 0, b])
            work[r, 0, 1, a] = pull
            total -= 0.5 * pull * (rows.low[j, n, a] - work[r, 0, 0, a])
        return total
    slot = rows.slots[n - 1] if i >= 0 else -1
    for a in range(d):
        for b in range(d):
            work[r, 3, a, b] = 0.0
            for c in range(d if slot >= 0 else 0):
                work[r, 3, a, b] += routes.carry[r, a, c] * rows.covs[slot, i, c, b]
        for b in range(d):
            work[r, 1, a, b] = routes.noise[r, a, b]
            for c in range(d if slot >= 0 else 0):
                work[r, 1, a, b] += work[r, 3, a, c] * routes.carry[r, b, c]
    return condition(work[r, 0, 0, :d], work[r, 1], rows.low[j, n], rows.high[j, n], work[r, 2])


@subroutine
def _route(routes: Routes, rows: Rows, n: int, i: int, j: int) -> int:
    return j if rows.starts[n] else routes.of_pair[i, j]


@subroutine
def _shares(rows: Rows, log_weights: Array, n: int, j: int, shares: Array) -> float:
    """P(state before | state j, rows up to n), and the log of what normalises it."""
    top, total = -1e300, 1e-300
    for i in range(len(shares)):
        shares[i] = log_weights[i, j, n] + (rows.log_probs[n - 1, i] if n else 0.0)
        top = max(top, shares[i])
    for i in range(len(shares)):
        shares[i] = np.exp(shares[i] - top)
        total += shares[i]
    for i in range(len(shares)):
        shares[i] /= total
    return top + np.log(total)


@kernel
def forward(routes: Routes, rows: Rows, log_weights: Array, first: int) -> None:
    """From row `first`, add the scores' log-likelihoods to `log_weights`, and fill in `rows`."""
    k, length, d = rows.low.shape
    work = np.zeros((len(routes.sources), 4, d + 1, d + 1))
    values, shares = np.empty(len(work)), np.empty(k)
    for n in range(first, length):
        for r in range(k if rows.starts[n] else len(work)):
            values[r] = _arrive(routes, rows, n, r, work)
        slot, top = rows.slots[n], -1e300
        for j in range(k):
            for i in range(k):
                log_weights[i, j, n] += values[_route(routes, rows, n, i, j)]
            rows.log_probs[n, j] = _shares(rows, log_weights, n, j, shares)
            top = max(top, rows.log_probs[n, j])
            for i in range(k if slot >= 0 else 0):
                for a in range(d):
                    rows.means[slot, j, a] += (
                        shares[i] * work[_route(routes, rows, n, i, j), 0, 0, a]
                    )
            for i in range(k if slot >= 0 else 0):
                r = _route(routes, rows, n, i, j)
                for a in range(d):
                    away = work[r, 0, 0, a] - rows.means[slot, j, a]
                    for b in range(d):
                        square = away * (work[r, 0, 0, b] - rows.means[slot, j, b])
                        rows.covs[slot, j, a, b] += shares[i] * (work[r, 1, a, b] + square)
        for j in range(k):
            rows.log_probs[n, j] -= top


@subroutine
def _leave(
    routes: Routes, rows: Rows, n: int, r: int, work: Array, own: Array, pulls: Pulls, on: Array
) -> None:
    """Take the pulls `own` on a route's prediction back to F, Q and the row before."""
    i, d = routes.sources[r], rows.low.shape[2]
    place = n * len(pulls.carry) // len(rows.starts)
    uncertain = i >= 0 and rows.slots[n - 1] >= 0
    for a in range(d):
        for b in range(d):
            pulls.noise[place, r, a, b] += own[a, b]
            if i >= 0:
                pulls.carry[place, r, a, b] += own[d, a] * _before(rows, n, i, b)
                on[i, d, b] += own[d, a] * routes.carry[r, a, b]
            through = 0.0
            for c in range(d * uncertain):
                pulls.carry[place, r, a, b] += 2 * own[a, c] * work[r, 3, c, b]
                through += own[a, c] * routes.carry[r, c, b]
            for c in range(d * uncertain):
                on[i, c, b] += routes.carry[r, a, c] * through


@subroutine
def _smooth(rows: Rows, slot: int, j: int, on: Array, weight: float, smoothed: Array) -> None:
    """Later rows move a Gaussian's mean and variance by their log-likelihood's derivatives."""
    d, cov = rows.low.shape[2], rows.covs[slot, j]
    for a in range(d):
        shift = spread = 0.0
        for b in range(d):
            shift += cov[a, b] * on[j, d, b] / weight
            for c in range(d):
                spread += 2 * cov[a, b] * on[j, b, c] / weight * cov[c, a]
        smoothed[0, slot, j, a] = rows.means[slot, j, a] + shift
        smoothed[1, slot, j, a] = max(cov[a, a] + spread - shift * shift, 1e-6 * abs(cov[a, a]))


@kernel
def backward(routes: Routes, rows: Rows, log_weights: Array, pulls: Pulls, smoothed: Array) -> None:
    """Fill in `pulls`; or, if it has room, the (2, slots, K, d) `smoothed` means and variances.

    For those the mixing shares count as fixed, which keeps every weight a probability.
    """
    k, length, d = rows.low.shape
    work = np.zeros((len(routes.sources), 4, d + 1, d + 1))
    # Pulls on each state's cov, with those on its mean in row d; and on its log-probability.
    on, earlier, own = np.zeros((k, d + 1, d)), np.zeros((k, d + 1, d)), np.zeros((d + 1, d))
    weights, shares = np.exp(rows.log_probs[-1]), np.empty(k)
    gains, taken, used = np.zeros(len(work)), np.zeros(len(work)), np.zeros(len(work))
    weights /= weights.sum()
    for n in range(length - 1, -1, -1):
        slot, count = rows.slots[n], k if rows.starts[n] else len(work)
        for j in range(k):
            for a in range(d if slot < 0 else 0):
                pulls.ends[j, n, 0, a] += on[j, d, a]
            if slot >= 0 and smoothed.size:
                _smooth(rows, slot, j, on, max(weights[j], 1e-200), smoothed)
        for r in range(count):
            _arrive(routes, rows, n, r, work)
            j, gains[r], taken[r], used[r] = routes.targets[r], 0.0, 0.0, 0.0
            for a in range(d if slot >= 0 else 0):
                work[r, 0, 0, a] -= rows.means[slot, j, a]
            for a in range(d if slot >= 0 and not smoothed.size else 0):
                gains[r] += on[j, d, a] * work[r, 0, 0, a]
                for b in range(d):
                    square = work[r, 1, a, b] + work[r, 0, 0, a] * work[r, 0, 0, b]
                    gains[r] += on[j, a, b] * square
        for j in range(k):
            _shares(rows, log_weights, n, j, shares)
            mean_gain = 0.0
            for i in range(k):
                mean_gain += shares[i] * gains[_route(routes, rows, n, i, j)]
            for i in range(k):
                r = _route(routes, rows, n, i, j)
                pulls.pairs[i, j, n] = shares[i] * (weights[j] + gains[r] - mean_gain)
                taken[r] += pulls.pairs[i, j, n]
                used[r] += shares[i]
        earlier[:] = 0.0
        for r in range(count):
            j, plain = routes.targets[r], _is_plain(rows, n, routes.sources[r])
            for a in range(d):
                own[d, a] = taken[r] * work[r, 0, 1, a] if plain else used[r] * on[j, d, a]
                for b in range(d):
                    if plain:
                        square = work[r, 0, 1, a] * work[r, 0, 1, b] - routes.precision[r, a, b]
                        own[a, b] = taken[r] * square / 2
                    else:
                        own[a, b] = used[r] * on[j, a, b] * (slot >= 0)
                        own[d, a] = (own[d, a] + 2 * own[a, b] * work[r, 0, 0, b]) * (slot >= 0)
                pulls.ends[j, n, 0, a] -= own[d, a] * plain
            if not plain:
                cells = rows.low[j, n], rows.high[j, n], work[r, 2], pulls.ends[j, n]
                condition_back(taken[r], own[d], own, *cells)
            _leave(routes, rows, n, r, work, own, pulls, earlier)
        on, earlier = earlier, on
        for i in range(k):
            weights[i] = 0.0
            for j in range(k):
                weights[i] += pulls.pairs[i, j, n]


@kernel
def follow(routes: Routes, states: Indices, starts: Mask, roots: Array, scores: Array) -> None:
    """Turn independent normal `scores` into the chain's along a path. `roots` are those of Q."""
    row = np.empty(scores.shape[1])
    for n in range(len(states)):
        r = states[n] if starts[n] else routes.of_pair[states[n - 1], states[n]]
        for a in range(len(row)):
            row[a] = 0.0
            for b in range(len(row)):
                row[a] += roots[r, a, b] * scores[n, b] + routes.carry[r, a, b] * scores[n - 1, b]
        for a in range(len(row)):
            scores[n, a] = row[a]
