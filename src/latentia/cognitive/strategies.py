"""Choices under a hidden strategy, laid onto the recursions of `latentia.markov`.

A parameter record holds each state's weights `b`, its chance to `stay`, and the `log_odds` of
where it goes otherwise.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from latentia import markov
from latentia._numerics import Array, Indices, Mask
from latentia._numerics.compiled import formula, summing_kernel
from latentia._numerics.lanes import exp
from latentia.markov.kernels import backward, forward

# Bounds that keep a step's weights within the range of the recursions.
_RAREST, _SUREST = 1e-12, 200.0


@formula
def _fill_chain(record: Any, transition: Array, initial: Array) -> None:
    k, dwell = len(initial), 0.0
    for i in range(k):
        leave, total = min(max(1 - record.stay[i], _RAREST), 1 - _RAREST), 0.0
        for j in range(k):
            transition[i, j] = exp(min(max(record.log_odds[i, j], -50.0), 50.0)) * (i != j)
            total += transition[i, j]
        for j in range(k):
            transition[i, j] *= leave / total
        transition[i, i], initial[i] = 1 - leave, 1 / leave
        dwell += initial[i]
    for i in range(k):
        initial[i] /= dwell


@summing_kernel
def chains(records: Array, k: int) -> tuple[Array, Array]:
    """Each record's transitions, and its first state's law: in proportion to the mean stays."""
    transitions, initials = np.empty((len(records), k, k)), np.empty((len(records), k))
    for n in range(len(records)):
        _fill_chain(records[n], transitions[n], initials[n])
    return transitions, initials


@formula
def _emit(records: Array, signed: Array, cells: Indices, chances: Array) -> None:
    """The (K, T) probabilities of the choices that were made."""
    for i in range(len(chances)):
        row = chances[i]
        row[:] = 0.0
        for m in range(len(signed)):
            x, weight = signed[m], records[0].b[i, m]
            if len(records) == 1:
                for t in range(len(row)):
                    row[t] += weight * x[t]
            else:
                for t in range(len(row)):
                    row[t] += records[cells[t]].b[i, m] * x[t]
        for t in range(len(row)):
            row[t] = 1 / (1 + exp(min(-row[t], _SUREST)))


@formula
def _add_weight_slopes(
    slopes: Array, signed: Array, cells: Indices, chances: Array, probs: Array
) -> None:
    for i in range(len(chances)):
        for m in range(len(signed)):
            if len(slopes) == 1:
                total = 0.0
                for t in range(len(cells)):
                    total += probs[i, t] * (1 - chances[i, t]) * signed[m, t]
                slopes[0].b[i, m] = total
            else:
                for t in range(len(cells)):
                    slopes[cells[t]].b[i, m] += probs[i, t] * (1 - chances[i, t]) * signed[m, t]


@formula
def _add_chain_slopes(
    slope: Any, transition: Array, initial: Array, counts: Array, firsts: Array
) -> None:
    for i in range(len(initial)):
        leave, left = 1 - transition[i, i], counts[i].sum() - counts[i, i]
        opening = firsts[i] - firsts.sum() * initial[i]
        slope.stay[i] += counts[i, i] / transition[i, i] + (opening - left) / leave
        for j in range(len(initial)):
            slope.log_odds[i, j] += (counts[i, j] - left * transition[i, j] / leave) * (i != j)


@summing_kernel
def score(
    size: Any,
    records: Array,
    signed: Array,
    starts: Mask,
    cells: Indices,
    turns: Mask,
    spans: Indices,
    slopes: Array,
) -> Array:
    """(n, V) log-likelihoods of the spans (n, 2) of trials, at (n, V, cells) records.

    `signed` (M, N) has the regressors, negated where the choice was 0. The transitions may change
    at `turns`. Unless `slopes` is empty, the gradients are added to it (Fisher's identity).
    """
    k, out = len(size), np.zeros(records.shape[:2])
    transition, counts = np.empty((k, k)), np.empty((k, k))
    initial, message, firsts = np.empty(k), np.zeros(k), np.empty(k)
    for n in range(len(spans)):
        first, last = spans[n]
        x, cell, fresh = signed[:, first:last].copy(), cells[first:last], starts[first:last]
        edges = np.append(np.flatnonzero(turns[first:last]), len(cell))
        chances, probs, shifts = np.empty((1, k, len(cell))), np.empty((k, len(cell))), x[0].copy()
        for v in range(records.shape[1]):
            _emit(records[n, v], x, cell, chances[0])
            for run in range(len(edges) - 1):
                a, b = edges[run], edges[run + 1]
                _fill_chain(records[n, v, cell[a]], transition, initial)
                own = chances[:, :, a:b]
                out[n, v] += forward(
                    size, transition, initial, fresh[a:b], own, own, shifts[a:b], message, probs, a
                )[1]
            message[:] = 0.0
            if not len(slopes):
                continue
            for run in range(len(edges) - 2, -1, -1):
                a, b = edges[run], edges[run + 1]
                _fill_chain(records[n, v, cell[a]], transition, initial)
                counts[:], firsts[:] = 0.0, 0.0
                backward(size, transition, fresh[a:b], chances[:, :, a:b], probs, a, counts)
                for t in range(a, b):
                    for i in range(k if fresh[t] else 0):
                        firsts[i] += probs[i, t]
                _add_chain_slopes(slopes[n, v, cell[a]], transition, initial, counts, firsts)
            _add_weight_slopes(slopes[n, v], x, cell, chances[0], probs)
    return out


@dataclass
class _Steps:
    n_states: int
    starts: Mask
    initial: Array
    logs: Array
    transition: Array | None = None

    def log_weights(self, rows: slice) -> tuple[Array, None]:
        return np.ascontiguousarray(self.logs[..., rows]), None


def follow(records: Array, states: Array, trials: Array, fresh: Mask) -> Array:
    """Each trial's log probability under its own record. It fills in the `states`.

    A `fresh` trial goes on from its state's `_belief`, or begins a block if that is all 0.
    """
    k = records["stay"].shape[1]
    if not len(trials):
        return np.empty(0)
    steps, initials = chains(records, k)
    for skipped in np.setdiff1d(trials["skipped"], 0):
        rows = trials["skipped"] == skipped
        steps[rows] = np.linalg.matrix_power(steps[rows], int(skipped) + 1)
    known = np.einsum("ni,nij->nj", states["_belief"], steps)
    priors = np.where(known.any(axis=1, keepdims=True), known, initials)
    steps = np.where(fresh[:, None, None], priors[:, None], steps)
    log_odds = np.einsum("nkm,nm->kn", records["b"], trials["X"]) * (2 * trials["Y"] - 1)
    logs = np.log(steps).transpose(1, 2, 0) + special.log_expit(np.maximum(log_odds, -_SUREST))
    run = markov.ForwardPass(_Steps(k, fresh, initials[0], logs), by_row=True)
    states["_belief"] = states["filtered_prob"] = run.probs.T
    states["state"] = run.probs.argmax(axis=0) if fresh.all() else run.smooth()
    states["state_prob"] = run.probs.T
    return run.log_liks
