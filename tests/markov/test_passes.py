"""The recursions on bare arrays."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from latentia import markov
from latentia.exceptions import IncompatibleObservationError
from tests.oracles.paths import by_enumeration, by_recursion

EXACT = {"rtol": 0, "atol": 1e-10}
FORMS = pytest.mark.parametrize("shared", [True, False], ids=["shared", "whole"])


class Repeated:
    """Copies of one random sequence, end to end: long to latentia, short to the oracle."""

    def __init__(self, k, length, shared, copies=1, spread=1.5, seed=0):
        rng = np.random.default_rng(seed)
        self.n_states, self.length, self.copies, self.rows_made = k, length, copies, 0
        self.starts = np.arange(length * copies) % length == 0
        self.initial = rng.dirichlet(np.ones(k))
        self.transition = rng.dirichlet(np.ones(k), k) if shared else None
        self.logs = rng.normal(0, spread, (1 if shared else k, k, length))
        self.logs[:, :, 0] = self.logs[0, :, 0]

    def log_weights(self, rows):
        self.rows_made += rows.stop - rows.start
        return self.logs.take(np.arange(rows.start, rows.stop) % self.length, axis=2), rows

    def truth(self, method=by_recursion):
        first, steps = self.logs[0, :, 0], self.logs[..., 1:].transpose(2, 0, 1)
        if self.transition is None:
            return method(first, steps)
        return method(first + np.log(self.initial), steps + np.log(self.transition))


def check(steps, truth, revisit=False):
    def tiled(rows):
        return np.concatenate([rows] * steps.copies)

    run, k = markov.ForwardPass(steps, revisit=revisit), steps.n_states
    assert run.log_lik == pytest.approx(steps.copies * truth.log_lik, rel=1e-12, abs=1e-10)
    assert_allclose(run.probs.T, tiled(truth.filtered), **EXACT)
    counts, pairs = np.zeros((k, k)), np.concatenate([np.zeros((1, k, k)), truth.pairs])
    for block in run.smoothed_blocks(counts):
        if steps.transition is None:
            rows = np.arange(block.rows.start, block.rows.stop) % steps.length
            assert np.abs(block.weights.transpose(2, 0, 1) - pairs[rows]).max() < 1e-10
        if steps.transition is None or revisit:
            assert block.context == block.rows
    assert_allclose(run.probs.T, tiled(truth.smoothed), **EXACT)
    assert_allclose(counts / steps.copies, truth.pairs.sum(axis=0), rtol=1e-10, atol=1e-10)
    assert_array_equal(markov.viterbi(steps), tiled(truth.path))


@given(
    k=st.integers(1, 4),
    length=st.integers(1, 5),
    shared=st.booleans(),
    copies=st.integers(1, 3),
    spread=st.sampled_from([0.5, 30, 300, 3000]),
    seed=st.integers(0, 1000),
)
def test_any_small_chain_agrees_with_enumeration(k, length, shared, copies, spread, seed):
    steps = Repeated(k, length, shared, copies, spread, seed)
    check(steps, steps.truth(by_enumeration))


@FORMS
def test_the_two_oracles_agree(shared):
    steps = Repeated(3, 6, shared)
    for slow, fast in zip(steps.truth(by_enumeration), steps.truth(), strict=True):
        assert_allclose(fast, slow, rtol=0, atol=1e-12)


@FORMS
@pytest.mark.parametrize("spread", [1.5, 400])
def test_messages_are_carried_across_blocks(shared, spread):
    steps = Repeated(3, 499, shared, copies=50, spread=spread)
    assert len(list(markov.ForwardPass(steps).smoothed_blocks())) > 2
    check(steps, steps.truth())


@FORMS
def test_a_sequence_may_begin_or_end_on_the_edge_of_a_block(shared):
    *_, block = markov.ForwardPass(Repeated(2, 1, shared, copies=50_000)).smoothed_blocks()
    for length in (1, 2, 3, 5, 7):  # rows on both sides of the edge start a sequence in turn
        for copies in (block.rows.stop // length, block.rows.stop // length + 1):
            steps = Repeated(2, length, shared, copies)
            check(steps, steps.truth())


@FORMS
@pytest.mark.parametrize("spread", [1, 20])
@pytest.mark.parametrize("k", [7, 8, 9, 21])
def test_many_states_fill_and_overrun_the_lanes(k, spread, shared):
    steps = Repeated(k, 60, shared, copies=2, spread=spread)
    check(steps, steps.truth())


@pytest.mark.parametrize("k", [2, 3, 8, 13])
def test_series_long_enough_for_unrolled_kernels(k):
    steps = Repeated(k, 499, shared=True, copies=210, spread=4)
    check(steps, steps.truth())


def test_shared_steps_can_be_revisited():
    steps = Repeated(3, 499, shared=True, copies=50)
    check(steps, steps.truth(), revisit=True)


def test_blocks_too_many_to_keep_are_rebuilt():
    steps = Repeated(8, 499, shared=False, copies=330)
    steps.logs[:, 0, ::7] -= 900  # so that some checkpoints hold a state only as a logarithm
    truth = steps.truth()
    path = markov.ForwardPass(steps).sample(np.random.default_rng(0))
    assert steps.rows_made > len(steps.starts)
    late = path.reshape(steps.copies, -1)[-50:]
    hits = truth.smoothed[np.arange(steps.length), late]
    assert hits.min() > 0
    assert hits.mean() == pytest.approx((truth.smoothed**2).sum(axis=1).mean(), abs=0.005)
    check(steps, truth)


@FORMS
def test_sampled_pairs_follow_their_posterior(shared, rng):
    steps = Repeated(3, 5, shared, copies=20_000)
    paths = markov.ForwardPass(steps).sample(rng).reshape(-1, 5)
    for n, pairs in enumerate(steps.truth().pairs):
        seen = np.bincount(3 * paths[:, n] + paths[:, n + 1], minlength=9) / steps.copies
        assert (np.abs(seen - pairs.ravel()) < 4 * np.sqrt(pairs.ravel() / steps.copies)).all()


def test_backward_messages_complete_the_filter():
    steps = Repeated(3, 499, shared=False, copies=50)
    truth, messages = steps.truth(), markov.backward_messages(steps).T.reshape(50, 499, 3)
    assert_allclose(messages.sum(axis=2), 1)
    product = messages * truth.filtered
    assert np.abs(product / product.sum(axis=2, keepdims=True) - truth.smoothed).max() < 1e-10


@FORMS
@pytest.mark.parametrize("value", [-np.inf, np.inf])
@pytest.mark.parametrize("row", [0, 7, 15_000])
def test_an_impossible_row_is_named(shared, value, row):
    steps = Repeated(2, 20_000, shared)
    steps.logs[..., row] = value
    for routine in (markov.ForwardPass, markov.viterbi):
        with pytest.raises(IncompatibleObservationError, match=f"row {row} "):
            routine(steps)
