"""Posteriors, likelihoods and paths of known models, against enumeration."""

import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from latentia import pmc
from latentia.exceptions import IncompatibleObservationError, InputError
from latentia.pmc import PMCModel
from tests.oracles.chains import Chain
from tests.oracles.models import (
    GAP_KINDS,
    JOINT,
    KINDS,
    STICKY,
    example,
    mvn,
    noise,
    norm,
    plain,
    tables,
    two_levels,
)
from tests.oracles.paths import all_paths, by_enumeration, by_recursion

EXACT = {"rtol": 0, "atol": 1e-10}
EVERY_KIND = pytest.mark.parametrize("kind", KINDS)
MECHANISMS = [
    {"mechanism": "state", "rates": [0.05, 0.6]},
    {"mechanism": "state", "rates": [0.0, 0.3]},
    {"mechanism": "state-markov", "onset": [0.05, 0.3], "persistence": [0.7, 0.4]},
]


def check(raw, y, method=by_enumeration, messages=True):
    """Every route to a posterior. Without `messages`, only those that cannot underflow."""
    model, y = PMCModel.from_dict(raw), np.asarray(y, float)
    truth = method(*Chain(raw).logs(y))
    states, smoothed, log_lik = pmc.classify(model, y)
    filtered, forward_log_lik = pmc.forward(model, y)
    assert_allclose([log_lik, forward_log_lik], truth.log_lik, rtol=1e-12, atol=1e-10)
    assert_allclose(filtered, truth.filtered, **EXACT)
    assert_allclose(smoothed, truth.smoothed, **EXACT)
    assert_array_equal(states, truth.smoothed.argmax(axis=1))
    assert_array_equal(pmc.mpm(smoothed), states)
    assert_array_equal(pmc.viterbi(model, y), truth.path)
    if messages:
        later, weights = pmc.backward(model, y), pmc.precompute_weights(model, y)[0]
        assert_allclose(later.sum(axis=1), 1)
        assert_allclose(pmc.smooth(filtered, later), truth.smoothed, **EXACT)
        assert_allclose(pmc.joint_posteriors(filtered, weights, later), truth.pairs, **EXACT)
    return truth


@EVERY_KIND
@pytest.mark.parametrize("k", [1, 2, 3])
@pytest.mark.parametrize("n", [1, 2, 7])
def test_every_variant_agrees_with_enumeration(kind, k, n):
    check(example(kind, k), noise(kind, n))


@EVERY_KIND
def test_longer_series(kind):
    check(example(kind, 3), noise(kind, 600), by_recursion)


@pytest.mark.parametrize("kind", ["HMC-IN", "PMC-pair"])
def test_a_series_of_several_blocks(kind):
    check(example(kind), noise(kind, 10_500), by_recursion)


@pytest.mark.parametrize("kind", ["PMC-IN", "PMC", "PMC-pair"])
def test_a_joint_law_that_is_not_symmetric(kind):
    check(example(kind, matrix=[[4, 3], [1, 2]]), noise(kind, 6))


@EVERY_KIND
def test_forbidden_transitions(kind):
    raw = example(kind, 3, matrix=[[3, 1, 0], [1, 0, 2], [0, 2, 4]])
    check(raw, noise(kind, 7))
    path = pmc.sample_posterior(PMCModel.from_dict(raw), noise(kind, 2000), 0)
    assert not {(0, 2), (2, 0), (1, 1)} & set(itertools.pairwise(path))


@EVERY_KIND
def test_a_state_of_no_weight_is_absent(kind):
    never_entered = [1, 1, 1] if kind.startswith("HMC") else [0, 0, 0]
    raw = example(kind, 3, matrix=[[3, 1, 0], [1, 2, 0], never_entered])
    check(raw, noise(kind, 6))
    assert not pmc.classify(PMCModel.from_dict(raw), noise(kind, 6))[1][:, 2].any()


@pytest.mark.parametrize("kind", ["HMC-IN", "HMC-DN", "PMC-IN-pair", "PMC-pair"])
def test_values_outside_the_support_of_some_margins(kind):
    raw = example(kind)
    for block in raw["margins"][: len(raw["margins"]) // 2]:
        block.update(dist="gamma", params={"a": 2.0, "scale": 0.7})
    truth = check(raw, [-0.4, 1.0, 0.5, -1.2, -0.1, 2.0])
    assert not truth.smoothed[[0, 3, 4], 0].any()


@EVERY_KIND
def test_sequences_of_unequal_length_share_no_transition(kind):
    raw = example(kind)
    model, pieces = PMCModel.from_dict(raw), [noise(kind, n, seed=n) for n in (5, 1, 7, 2)]
    truths = [by_enumeration(*Chain(raw).logs(y)) for y in pieces]
    states, smoothed, log_lik = pmc.classify(model, pieces)
    filtered, later = pmc.forward(model, pieces)[0], pmc.backward(model, pieces)
    pairs = pmc.joint_posteriors(filtered, pmc.precompute_weights(model, pieces)[0], later)
    assert log_lik == pytest.approx(sum(truth.log_lik for truth in truths), abs=1e-10)
    for n, truth in enumerate(truths):
        assert_allclose(filtered[n], truth.filtered, **EXACT)
        assert_allclose(smoothed[n], truth.smoothed, **EXACT)
        assert_allclose(pmc.smooth(filtered, later)[n], truth.smoothed, **EXACT)
        assert_allclose(pairs[n], truth.pairs, **EXACT)
        assert_array_equal(pmc.viterbi(model, pieces)[n], truth.path)
        assert_array_equal(pmc.mpm(smoothed)[n], states[n])


@EVERY_KIND
def test_weights_and_densities(kind):
    raw, y = example(kind, 3), noise(kind, 5)
    model, chain = PMCModel.from_dict(raw), Chain(raw)
    weights, densities = pmc.precompute_weights(model, y)
    assert_allclose(weights, np.exp(chain.logs(y)[1]), rtol=1e-10)
    assert_allclose(densities, np.exp(chain.log_margins(y)), rtol=1e-10)
    # For PMC variants `weight` is a joint density: the step times the law of where it starts.
    source = 1 if kind.startswith("HMC") else (chain.joint * densities[0]).sum(axis=1)[:, None]
    single = [[model.weight(i, j, y[0], y[1]) for j in range(3)] for i in range(3)]
    assert_allclose(single, weights[0] * source, rtol=1e-8)


@pytest.mark.parametrize("kind", ["HMC-IN", "PMC-pair"])
def test_the_filter_does_not_look_ahead(kind):
    model, y = PMCModel.from_dict(example(kind)), noise(kind, 400)
    for t in (1, 50, 399):
        assert_allclose(pmc.forward(model, y[:t])[0], pmc.forward(model, y)[0][:t], **EXACT)


@given(kind=st.sampled_from(list(KINDS)), order=st.permutations(range(3)))
def test_renumbering_the_states_changes_nothing_else(kind, order):
    mechanism = {"mechanism": "state", "rates": [0.1, 0.3, 0.5]}
    model, y = PMCModel.from_dict(example(kind, 3, missingness=mechanism)), noise(kind, 20)
    _, probs, log_lik = pmc.classify(model, y)
    _, moved, moved_log_lik = pmc.classify(model.reordered(order), y)
    assert_allclose(moved, probs[:, order], **EXACT)
    assert moved_log_lik == pytest.approx(log_lik, abs=1e-10)


class TestGaps:
    @pytest.mark.parametrize("kind", GAP_KINDS)
    @pytest.mark.parametrize("gaps", [[0], [2, 3], [0, 1, 4, 6]])
    def test_missing_rows_are_integrated_out(self, kind, gaps):
        y = noise(kind, 7)
        y[gaps] = np.nan
        check(example(kind, 3), y)
        check(example(kind, 3, matrix=[[3, 1, 0], [1, 1, 2], [0, 2, 4]]), y)

    def test_a_wholly_missing_series_tells_nothing(self):
        _, probs, log_lik = pmc.classify(PMCModel.from_dict(plain()), np.full(4, np.nan))
        assert log_lik == pytest.approx(0, abs=1e-14)
        assert_allclose(probs, [[2 / 3, 1 / 3]] * 4)

    @pytest.mark.parametrize("kind", ["HMC-DN", "PMC", "PMC-IN-pair", "PMC-pair"])
    def test_dependent_chains_have_no_weights_across_gaps(self, kind):
        with pytest.raises(InputError, match="across gaps"):
            pmc.precompute_weights(PMCModel.from_dict(example(kind)), [0.1, 0.5, np.nan, 1.0])

    def test_a_partly_observed_row_counts_through_its_measured_cells(self):
        y = noise("HMC-IN-vector", 7)
        y[0, 1] = y[2, :2] = y[3] = y[5, 1] = y[6, 2] = np.nan
        check(example("HMC-IN-vector", 3), y)

    @pytest.mark.parametrize("kind", GAP_KINDS)
    @pytest.mark.parametrize("mechanism", MECHANISMS)
    @pytest.mark.parametrize("gaps", [[], [0, 1, 4], [2, 6]])
    def test_being_missing_is_evidence(self, kind, mechanism, gaps):
        y = noise(kind, 7)
        y[gaps] = np.nan
        check(example(kind, missingness=mechanism), y)

    def test_being_present_is_evidence_in_a_copula_chain_too(self):
        check(example("PMC-pair", missingness=MECHANISMS[2]), noise("PMC-pair", 6))

    def test_a_gap_does_not_persist_into_the_next_sequence(self):
        raw = plain(missingness=MECHANISMS[2])
        pieces = [np.array([0.3, np.nan]), np.array([np.nan, 2.0]), np.array([1.0])]
        expected = sum(by_enumeration(*Chain(raw).logs(y)).log_lik for y in pieces)
        assert pmc.forward(PMCModel.from_dict(raw), pieces)[1] == pytest.approx(expected, abs=1e-10)


def test_a_singular_covariance_has_the_density_of_its_pseudo_inverse(rng):
    line = np.array([1.0, -2.0])
    margins = [mvn((c * line).tolist(), (c * np.outer(line, line)).tolist()) for c in (1, 3)]
    check(tables("HMC-IN", STICKY, margins), rng.normal(2, 1, (6, 1)) * line)


class TestUnderflow:
    @pytest.mark.parametrize("row", [0, 3, 5])
    @pytest.mark.parametrize("spike", [45, -1000])
    def test_a_wild_value_has_a_finite_likelihood(self, row, spike):
        y = np.array([0.2, 1.4, 2.5, 3.1, 1.6, 0.9])
        y[row] = spike
        check(plain(), y, messages=False)
        check(tables("PMC-IN", JOINT, [norm(m) for m in (0, 1, 2, 3)]), y, messages=False)

    @pytest.mark.parametrize("name", ["Gauss", "Clayton", "GH", "SGH"])
    def test_spikes_under_near_perfect_dependence(self, name):
        raw = tables("HMC-DN", STICKY, [norm(0, 1), norm(0.02, 1)], [(name, 0.99)] * 4)
        truth = check(raw, [0.1, 0.11, 7.0, 0.12, 0.1, -7.0, 0.13], messages=False)
        assert truth.log_lik < -2000

    @pytest.mark.parametrize("variant", ["HMC-IN", "HMC-DN"])
    def test_a_state_that_was_hopeless_is_needed_later(self, variant):
        copulas = [("Frank", 0.2)] * 4 if variant == "HMC-DN" else ()
        raw = tables(variant, np.eye(2), [norm(0), norm(20)], copulas)
        truth = check(raw, [0.0] * 10 + [20.0] * 12, by_recursion, messages=False)
        assert truth.filtered[9, 1] == 0  # it is e⁻²⁰⁰⁰
        assert_allclose(truth.smoothed[:, 1], 1)
        assert pmc.sample_posterior(PMCModel.from_dict(raw), [0] * 10 + [20] * 12, 0).all()

    @pytest.mark.parametrize("rare", [1e-30, 1e-99, 1e-101, 1e-250])
    def test_transitions_that_are_all_but_forbidden(self, rare):
        matrix = [[0.5 - rare, rare], [rare, 0.5 - rare]]
        raw = tables("PMC-IN", matrix, [norm(0), norm(40)])
        check(raw, [0, 40, 0, 40, 40, 20.5, 0, 0, 40, 0, 40], messages=False)

    def test_a_step_whose_weights_underflow_keeps_consistent_pair_posteriors(self):
        model, y = PMCModel.from_dict(plain()), [0.5, 1.5, 60.0, 1.2]
        weights, probs = pmc.precompute_weights(model, y)[0], pmc.classify(model, y)[1]
        assert not weights[1].any()
        pairs = pmc.joint_posteriors(pmc.forward(model, y)[0], weights, pmc.backward(model, y))
        assert_allclose(pairs.sum(axis=2), probs[:-1], **EXACT)
        assert_allclose(pairs.sum(axis=1), probs[1:], **EXACT)

    @pytest.mark.parametrize("routine", [pmc.classify, pmc.forward, pmc.backward, pmc.viterbi])
    def test_a_value_that_no_state_allows_is_named(self, routine):
        model = PMCModel.from_dict(tables("HMC-IN", STICKY, [("expon", {}), ("gamma", {"a": 2})]))
        with pytest.raises(IncompatibleObservationError, match="row 2 "):
            routine(model, [1.0, 2.0, -1.0, 0.5])


class TestSampling:
    @pytest.mark.parametrize("kind", ["HMC-IN", "HMC-DN", "PMC-pair", "PMC-IN-pair-vector"])
    def test_whole_paths_come_with_their_posterior_frequencies(self, kind, rng):
        raw, y, n = example(kind), noise(kind, 4), 8000
        draws = np.array(pmc.sample_posterior(PMCModel.from_dict(raw), [y] * n, rng))
        counts = np.bincount(draws @ [8, 4, 2, 1], minlength=16)
        low, high = stats.binom.interval(1 - 1e-4, n, all_paths(*Chain(raw).logs(y))[1])
        assert ((low <= counts) & (counts <= high)).all()

    def test_a_seed_fixes_the_draw(self):
        model, y = PMCModel.from_dict(example("PMC")), noise("PMC", 200)
        first, again, other = (pmc.sample_posterior(model, y, seed) for seed in (1, 1, 2))
        assert_array_equal(first, again)
        assert (first != other).any()

    def test_missing_values_are_drawn_from_the_drawn_state(self, rng):
        y = np.tile([0.5, np.nan], 2000)
        model = PMCModel.from_dict(plain(scales=(1, 2)))
        path, full = pmc.sample_posterior(model, y, rng, return_y=True)
        assert np.isnan(y[1::2]).all()
        assert (full[::2] == 0.5).all()
        assert stats.kstest(((full - 3 * path) / (1 + path))[1::2], "norm").pvalue > 1e-3

    def test_missing_cells_are_drawn_given_the_measured_ones(self, rng):
        model = PMCModel.from_dict(tables("HMC-IN", [[1]], [mvn([1, 2], [[4, 1.2], [1.2, 1]])]))
        full = pmc.sample_posterior(model, np.tile([3, np.nan], (3000, 1)), rng, return_y=True)[1]
        assert (full[:, 0] == 3).all()
        assert stats.kstest(full[:, 1], stats.norm(2.6, 0.8).cdf).pvalue > 1e-3


class TestInput:
    @pytest.mark.parametrize(
        "form",
        [
            lambda y: np.ma.array(np.nan_to_num(y, nan=99), mask=np.isnan(y)),
            lambda y: [None if np.isnan(value) else value for value in y],
            lambda y: [pd.NA if np.isnan(value) else value for value in y],
            lambda y: pd.Series(y, dtype="Float64", index=range(len(y), 0, -1)),
            lambda y: pd.DataFrame({"level": y}),
            lambda y: y[:, None],
            lambda y: np.repeat(y, 2)[::2],
        ],
        ids=["masked", "None", "NA", "Series", "DataFrame", "column", "strided"],
    )
    def test_every_form_of_a_series_gives_the_same_answer(self, form):
        model, y = PMCModel.from_dict(plain()), two_levels()[1]
        y[::10] = np.nan
        for got, expected in zip(pmc.classify(model, form(y)), pmc.classify(model, y), strict=True):
            assert_array_equal(got, expected)

    @pytest.mark.parametrize(
        ("y", "message"),
        [
            ([1.0, np.inf], "row 1 .* inf"),
            ([np.zeros(3), np.array([0, 1, -np.inf])], "row 2 of sequence 1 .* -inf"),
            ([1.0, "high"], "row 1 .* 'high'"),
            ([1j, 2], "real numbers"),
            ([], "shape"),
            (3.0, "shape"),
            ([np.zeros(3), np.zeros(0)], "sequence 1"),
            (np.zeros((5, 2)), "expected 1 channel"),
            ([[1.0], [2.0], [3.0]], "rows or sequences"),
        ],
    )
    def test_unusable_data_are_refused_by_place(self, y, message):
        with pytest.raises(InputError, match=message):
            pmc.classify(PMCModel.from_dict(plain()), y)


class TestErrorRate:
    @given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 3)), min_size=1, max_size=30))
    def test_it_is_the_least_over_all_relabellings(self, rows):
        truth, guess = np.transpose(rows)
        rates = [np.mean(np.take(p, guess) != truth) for p in itertools.permutations(range(4))]
        assert pmc.error_rate(truth, guess) == pytest.approx(min(rates), abs=1e-12)

    def test_labels_may_be_words_or_come_in_sequences(self):
        assert pmc.error_rate(["dry", "dry", "wet", "wet"], [7, 7, 7, -1]) == 0.25
        assert pmc.error_rate([np.array([0, 0, 1]), np.array([1])], [1, 1, 0, 0]) == 0

    @pytest.mark.parametrize("labels", [([0, 1], [0]), ([], [])])
    def test_lengths_must_match(self, labels):
        with pytest.raises(InputError, match="cannot compare"):
            pmc.error_rate(*labels)
