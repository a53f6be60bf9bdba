"""Awkward input, and the places where the models deliberately differ from pyEM's."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from latentia import cognitive as c
from latentia.exceptions import InputError
from tests.oracles import behaviour as plain

X = [-1.0, 0.3]
CHOICES, REWARDS = [list("ABBA"), list("BAAA")], [[1, 0, 1, 1], [0, 1, 1, 0]]
WHOLE = pytest.approx(
    plain.learner(20 / (1 + np.e), [[1 / (1 + np.exp(-0.3))] * 2], 0.5, CHOICES, [REWARDS])
)


@pytest.mark.parametrize("gap", [None, np.nan, "", pd.NA])
def test_a_missed_trial_adds_nothing_and_teaches_nothing(gap):
    choices, rewards = [["A", gap, "B", "B", "A"], CHOICES[1]], [[1, np.nan, 0, 1, 1], REWARDS[1]]
    out = c.rw1a1b_fit(X, choices, rewards, output="all")
    assert out["nll"] == WHOLE
    assert out["EV"].shape == (2, 6, 2)
    assert (out["EV"][0, 1] == out["EV"][0, 2]).all()
    assert np.isnan(out["PE"][[0, 1], [1, 4]]).all()


def test_blocks_may_be_interleaved_and_choices_coded():
    choices, rewards = (np.transpose(CHOICES).ravel() == "B") * 1, np.transpose(REWARDS).ravel()
    assert c.rw1a1b_fit(X, choices, rewards, block=["x", "y"] * 4) == WHOLE
    frame = pd.DataFrame({"choices": choices, "rewards": rewards, "block": [3, 1] * 4})
    assert c.rw1a1b_fit(X, frame, None, "nll") == WHOLE
    assert c.rw1a1b_fit(X, [[" a", "b ", "B", "A"], CHOICES[1]], REWARDS) == WHOLE


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: c.rw1a1b_fit(X, ["A", "C"], [1, 0]), "trial 1: choices is 'C'"),
        (lambda: c.rw1a1b_fit(X, [0, 0.7], [1, 0]), "0.7"),
        (lambda: c.rw1a1b_fit(X, [0, -1], [1, 0]), "-1"),
        (lambda: c.rw1a1b_fit(X, [0, 1], [1, np.nan]), "rewards is empty"),
        (lambda: c.rw1a1b_fit(X, [0, 1], [1, 0, 1]), "shape"),
        (lambda: c.rw1a1b_fit(X, [0, 1], [1, 0], output="nlll"), "output"),
        (lambda: c.rw1a1b_fit([0, 0, 0], [0, 1], [1, 0]), "beta, alpha"),
        (lambda: c.rw1a1b_fit(X, [0, 1], [1, 0], decay=1), "no option"),
        (lambda: c.rw4a1b_fit([0] * 5, [2], [1], [1], [[0, 1]]), "on offer"),
        (lambda: c.glm_decay_fit(X, [[1.0]], [1], decay="two"), "twostep"),
        (lambda: c.bayes_fit([0], [0, 3], [0, 1]), "0/1/2"),
        (lambda: c.pt_fit([0] * 5, [[1, 2]], [[0.7, 0.7]], [1], [1]), "more than 1"),
        (lambda: c.ddm4_fit([0] * 4, [0.5, 0], [1, 1], 1, 0), "positive"),
        (lambda: c.prd_hyp_k_fit([0], [[1]], [[1, 2]], [1.5]), "from 0 to 1"),
        (lambda: c.rw1a1b_sim([[25, 0.5]]), r"beta must lie in \(0, 20\)"),
        (lambda: c.rw4a1b_sim([[1] * 5], nblocks=8), "multiple of 6"),
        (lambda: c.ddm7_sim([[1, 1, 0.3, 0.1, 0, 0, 0.8]]), "sz"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_improbable_trials_cost_their_true_amount():
    assert c.sdt_fit([18, 0], [1], [0]) == pytest.approx(-stats.norm.logcdf(-9))
    assert c.td_hyp_k_fit([0], [[1]], [[900, 100]], [0]) == pytest.approx(800)
    assert c.ddm4_fit([0, 0, 0, 0], [0.9], [1], 1, 0) == np.inf  # t0 is 1 s


def test_the_two_step_learner_does_not_mind_the_states_labels():
    x, natural = np.zeros(7), [10, 10, 0.5, 0.5, 0.5, 0.5, 0]
    a, s, choice, reward = np.array(
        [[0, 1, 0, 0, 1], [0, 0, 1, 0, 1], [1, 0, 1, 1, 0], [1, 0, 1, 1, 0]]
    )
    nll = c.hybrid_mbmf_fit(x, a, s, choice, reward)
    assert nll == pytest.approx(plain.two_step(natural, a, s, choice, reward))
    assert c.hybrid_mbmf_fit(x, a, 1 - s, choice, reward) == pytest.approx(nll)
    assert c.hybrid_mbmf_fit(x, *(np.insert(v, 2, -1) for v in (a, s, choice, reward))) == nll
    known = plain.two_step(natural, a, s, choice, reward, known=0.8)
    assert c.hybrid_mbmf_fit(x, a, s, choice, reward, transition=0.8) == pytest.approx(known)


def test_ten_or_ten_is_worth_ten():
    out = c.pt_fit([40, 0, 0, 0, 0], [[10, 10]], [[0.5, 0.5]], [3], [1], output="all")
    assert out["Vg"] == pytest.approx([10])
    assert c.pt_value([4, -9, 0], 0.5, 0.5, 2) == pytest.approx([2, -6, 0])
    assert c.pt_weight([0, 0.5, 1], 0.5) == pytest.approx([0, 0.5**0.5 / 2, 1])


def test_regression_counts_its_noise_and_takes_whole_numbers():
    x, y = np.column_stack([np.ones(4), [1, 2, 0, 1]]), np.array([1, 2, 2, 5])
    out = c.glm_ar_fit([0.3, 0.4, 9], x, y, output="all")
    assert out["nll"] == pytest.approx(plain.regression(out["params"], x, y, autoregressive=True))
    assert out["BIC"] == pytest.approx(2 * out["nll"] + 4 * np.log(4))
    one_step = plain.regression(np.array([0.3, 0.4, 0.5]), x, y, lags=1)
    assert c.glm_decay_fit([0.3, 0.4, 0], x, y, decay="onestep") == pytest.approx(one_step)


def test_a_temperature_absorbs_the_currency_and_levels_may_vary_by_trial():
    choices, payouts, delays = [["later", "ss"]], np.array([[8, 10], [3, 10]]), [[0, 5]]
    expected = np.log1p(np.exp(-2)) + np.log1p(np.exp(10 / 6 - 3))
    assert c.td_hyp_k_fit([0], choices, payouts, delays) == pytest.approx(expected)
    assert c.td_hyp_k_fit([0, np.log(100)], choices, payouts / 100, delays) == pytest.approx(
        expected
    )


def test_timeouts_are_missed_trials_and_amounts_are_positive():
    sim = c.ddm4_lotto_sim([[0.1, 4, 0.3, 0.5]], max_time=3, seed=0)
    assert 0.2 < sim["timeout"].mean() < 0.8
    assert (np.isnan(sim["rt"] + sim["choice"]) == sim["timeout"]).all()
    assert sim["safe"].min() > 0
    data = [sim[key][0] for key in c.ddm4_lotto_fit.arguments]
    answered = [values[~sim["timeout"][0]] for values in data]
    assert c.ddm4_lotto_fit([0, 1, -2, 0], *data) == c.ddm4_lotto_fit([0, 1, -2, 0], *answered)


def test_the_number_of_ponds_is_part_of_the_model():
    sim = c.bayes_sim([[0.7]], n_fish=2, seed=0)
    data = sim["choices"][0], sim["observations"][0]
    for n in (2, 3):
        assert c.bayes_fit([0.0], *data, n_fish=n) == pytest.approx(plain.ponds([0.5], *data, n))


def test_one_recipient_a_block_keeps_values_bounded():
    sim = c.rw3a1b_sim([[3, 0.9, 0.9, 0.9]], recipient=[0, 1, 2] * 3, seed=0)
    assert 0 <= sim["EV"].min() <= sim["EV"].max() <= 1
    x = np.log([3 / 17, 9, 9, 9])
    nll = c.rw3a1b_fit(
        x, sim["choices"][0], sim["rewards"][0], recipient=["self", "other", "noone"] * 3
    )
    assert nll == pytest.approx(sim["nll"].sum())


def test_a_diffusion_seeded_with_zero_repeats():
    first, second = (c.ddm4_sim([[1, 1.5, 0.3, 0.5]], 5, rng=0)["rt"] for _ in range(2))
    assert first.tolist() == second.tolist()
