"""Passes over a whole chain, in blocks that are made and consumed one at a time."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from latentia._numerics import Array, Indices, Mask
from latentia.exceptions import IncompatibleObservationError
from latentia.markov import kernels

# Blocks beyond this many weights in all are rebuilt on the way back instead of being kept.
_KEPT_WEIGHTS = 2**23
# Kernels for one particular K cost a second to compile, and repay it on series this long.
# Nearly every search tries two and three states, thousands of times.
_UNROLLED_ROWS, _UNROLLED_ROWS_OF_FEW = 100_000, 2_000


class Steps(Protocol):
    """A chain as the recursions see it: one step into each row. Sequences lie end to end.

    It may have a method `locate(row)`, which names a row in errors. If it is a piece of a longer
    chain, its `closing` is the law of the last row's state given the whole.
    """

    n_states: int
    starts: Mask  # the rows that begin a sequence
    initial: Array
    # A matrix shared by all steps, with no entry under 1e-100 (but for Viterbi); or None.
    transition: Array | None

    def log_weights(self, rows: slice) -> tuple[Array, Any]:
        """The steps into `rows`, and whatever the caller wants back with their posteriors.

        With a shared transition they are (1, K, T) log emissions. Without, they are (K, K, T)
        logs of whole steps; into a sequence's first row, the same for every source state.
        """


@dataclass
class Block:
    rows: slice
    weights: Array  # after smoothing, the (K, K, T) pair posteriors, unless steps are shared
    context: Any


def _blocks(steps: Steps) -> list[slice]:
    # Not a power of two: rows of a block would then compete for the same cache lines.
    width = steps.n_states * (steps.n_states if steps.transition is None else 1)
    length, n = max(264, min(10_248, 2**20 // width + 8)), len(steps.starts)
    return [slice(start, min(start + length, n)) for start in range(0, n, length)]


def _impossible(steps: Steps, row: int) -> IncompatibleObservationError:
    place = getattr(steps, "locate", "row {}".format)(row)
    error = IncompatibleObservationError(
        f"{place} has zero or infinite density under the model: "
        "its value is outside the margins' support, or on its edge"
    )
    vars(error)["row"] = row
    return error


class _Evidence(NamedTuple):
    """A block's log-likelihood, and the parts from which each row's is made if it is wanted."""

    total: float
    norms: Array
    shifts: Array

    def by_row(self) -> Array:
        with np.errstate(all="ignore"):
            return np.log(self.norms) + self.shifts

    def first_impossible(self) -> int:
        return int(np.argmin(np.isfinite(self.by_row())))


def _filter(
    steps: Steps, starts: Mask, log_weights: Array, message: Array, probs: Array, offset: int
) -> tuple[Array, _Evidence]:
    """Run the forward kernel; return the overwritten weights and the block's likelihood."""
    shifts = log_weights.max(axis=(0, 1))
    if steps.transition is None:
        np.maximum(shifts, -1e300, out=shifts)
    weights = np.subtract(
        log_weights, shifts, out=None if steps.transition is None else log_weights
    )
    np.exp(weights, out=weights)
    arguments = (starts, log_weights, weights, shifts, message, probs, offset)
    norms, log_norm = kernels.forward(_size(steps), steps.transition, steps.initial, *arguments)
    return weights, _Evidence(log_norm + float(shifts.sum()), norms, shifts)


def _size(steps: Steps) -> tuple[int, ...]:
    small = steps.n_states <= (4 if steps.transition is None else 16)
    rows = _UNROLLED_ROWS_OF_FEW if steps.n_states in (2, 3) else _UNROLLED_ROWS
    return (0,) * steps.n_states if small and len(steps.starts) >= rows else ()


class ForwardPass:
    """Filter a chain; then go back over it once, to smooth or to sample.

    `probs` is (K, N): P(x_n | rows up to n), until smoothing overwrites it. With `revisit`, the
    blocks of a shared transition come back with their context too. With `by_row`, `log_liks`
    holds each row's log-density given the rows before it. `message` is the last filter, in logs.
    """

    def __init__(self, steps: Steps, *, revisit: bool = False, by_row: bool = False) -> None:
        self.steps: Any = steps
        self.log_lik = 0.0
        k, n = steps.n_states, len(steps.starts)
        self.probs, self.log_liks = np.empty((k, n)), np.empty(n * by_row)
        self._revisit = revisit or steps.transition is None
        self._checkpoints: list[tuple[slice, Array, Block | None]] = []
        message, room = np.full(k, -np.log(k)), _KEPT_WEIGHTS * self._revisit
        for rows in _blocks(steps):
            entry = message.copy()
            block, evidence = self._advance(rows, message, self.probs, rows.start)
            self.log_lik += evidence.total
            if not np.isfinite(self.log_lik):
                raise _impossible(steps, rows.start + evidence.first_impossible())
            if by_row:
                self.log_liks[rows] = evidence.by_row()
            room -= block.weights.size
            self._checkpoints.append((rows, entry, block if room >= 0 else None))
        self.message = message

    def fork(self) -> "ForwardPass":
        """A copy to go back over, which leaves this pass as it is."""
        other = copy.copy(self)
        other.probs = self.probs.copy()
        other._checkpoints = [
            (rows, message.copy(), block and Block(rows, block.weights.copy(), block.context))
            for rows, message, block in self._checkpoints
        ]
        return other

    def _advance(
        self, rows: slice, message: Array, out: Array, offset: int
    ) -> tuple[Block, _Evidence]:
        with np.errstate(all="ignore"):
            log_weights, context = self.steps.log_weights(rows)
            starts = self.steps.starts[rows]
            weights, evidence = _filter(self.steps, starts, log_weights, message, out, offset)
        return Block(rows, weights, context if self._revisit else None), evidence

    def _reversed(self) -> Iterator[Block]:
        while self._checkpoints:
            rows, message, block = self._checkpoints.pop()
            if block is None and self._revisit:
                scratch = np.empty((self.steps.n_states, rows.stop - rows.start))
                block = self._advance(rows, message, scratch, 0)[0]
            yield block or Block(rows, np.empty((0, 0, 0)), None)

    def smoothed_blocks(self, counts: Array | None = None) -> Iterator[Block]:
        """Smooth, last block first. Expected transition counts are added to `counts`."""
        steps = self.steps
        if (closing := getattr(steps, "closing", None)) is not None:
            self.probs[:, -1] = closing
        for block in self._reversed():
            arguments = (steps.starts[block.rows], block.weights, self.probs, block.rows.start)
            kernels.backward(_size(steps), steps.transition, *arguments, counts)
            yield block

    def smooth(self) -> Indices:
        """Make `probs` P(x_n | all rows), and return each row's most probable state."""
        states = np.empty(self.probs.shape[1], dtype=np.int64)
        for block in self.smoothed_blocks():  # while the block is still in the cache
            kernels.most_probable(self.probs, block.rows.start, states[block.rows])
        return states

    def sample(self, rng: np.random.Generator, count: int = 1) -> Indices:
        """(count, N) paths from P(x | all rows)."""
        paths = np.empty((count, self.probs.shape[1]), dtype=np.int64)
        paths[:, -1] = [kernels.choose(self.probs[:, -1], u) for u in rng.random(count)]
        for block in self._reversed():
            starts = self.steps.starts[block.rows]
            arguments = (starts, block.weights, self.probs, block.rows.start)
            for path in paths:
                kernels.sample(self.steps.transition, *arguments, rng.random(len(starts)), path)
        return paths


def backward_messages(steps: Steps) -> Array:
    """(K, N) values of p(later rows | x_n), each column scaled to sum to 1.

    They are the filter of the transposed steps, taken in reverse. The steps must be whole.
    """
    k, n = steps.n_states, len(steps.starts)
    messages, message = np.full((k, n + 1), 1 / k), np.full(k, -np.log(k))
    for rows in reversed(_blocks(steps)):
        with np.errstate(all="ignore"):
            mirrored = steps.log_weights(rows)[0].transpose(1, 0, 2)[..., ::-1].copy()
            offset = n - rows.stop + 1
            evidence = _filter(steps, steps.starts[rows], mirrored, message, messages, offset)[1]
        if not np.isfinite(evidence.total):
            raise _impossible(steps, rows.stop - 1 - evidence.first_impossible())
    return messages[:, n - 1 :: -1]


def viterbi(steps: Steps) -> Indices:
    """The most probable path."""
    k = steps.n_states
    sources, scores = np.empty((len(steps.starts), k), np.min_scalar_type(k)), np.zeros(k)
    with np.errstate(all="ignore"):
        log_transition = None if steps.transition is None else np.log(steps.transition)
        for rows in _blocks(steps):
            arguments = (steps.starts[rows], steps.log_weights(rows)[0], scores, sources[rows])
            row = kernels.viterbi(_size(steps), log_transition, np.log(steps.initial), *arguments)
            if row >= 0:
                raise _impossible(steps, rows.start + row)
    return kernels.trace_back(sources, int(scores.argmax()))
