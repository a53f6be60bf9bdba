from itertools import permutations

import numpy as np
import pytest
from scipy import integrate, stats

from latentia import missing
from latentia.exceptions import InputError

TRUTH = np.array([[1, 2], [3, np.nan], [5, 6.0]])
GUESS = np.array([[4, np.nan], [-1, np.nan], [5, 0.0]])
MASK = np.array([[1, 0], [1, 1], [1, 0]], bool)


@pytest.mark.parametrize("unit", [1, 1e-200, 1e200])
def test_point_scores(unit):
    arguments = (TRUTH * unit, GUESS * unit, MASK)
    assert missing.rmse(*arguments) / unit == pytest.approx(np.sqrt(25 / 3))
    assert missing.mae(*arguments) / unit == pytest.approx(7 / 3)
    assert missing.pearson(*arguments) == pytest.approx(stats.pearsonr([1, 3, 5], [4, -1, 5])[0])
    assert missing.rmse(TRUTH, TRUTH, MASK) == 0


def test_pearson_of_a_constant():
    assert np.isnan(missing.pearson([1, 2, 3], [0.1] * 3, [True] * 3))
    assert np.isnan(missing.pearson([1, 2], [1, 2], [True, False]))


def test_mutual_information():
    y, every = np.arange(5.0), [True] * 5
    assert missing.mutual_information(y, 3 * y, every, bins=2) == pytest.approx(
        stats.entropy([2, 2, 1])
    )
    assert missing.mutual_information(y, 0 * y, every) == 0
    assert missing.mutual_information([0, 0, 1, 1], [0, 1, 0, 1], every[:4]) == pytest.approx(0)


@pytest.mark.parametrize("y", [-3, 0.5, 9])
def test_gaussian_crps_is_its_integral(y):
    law = stats.norm(0.5, 2)
    below = integrate.quad(lambda x: law.cdf(x) ** 2, -np.inf, y)[0]
    above = integrate.quad(lambda x: law.sf(x) ** 2, y, np.inf)[0]
    assert missing.crps_gaussian([y], 0.5, 2) == pytest.approx(below + above)
    assert missing.crps_gaussian([y], 0.5, 1e-300) == pytest.approx(abs(y - 0.5))


def test_sample_crps_against_all_pairs():
    samples = np.random.default_rng(0).normal(size=(3, 2, 7))
    before = samples.copy()
    scores = [
        np.abs(x - y).mean() - np.abs(x[:, None] - x).sum() / (2 * 7 * 6)
        for y, x in zip(TRUTH[:, 0], samples[:, 0], strict=True)
    ]
    assert missing.crps_from_samples(TRUTH, samples, mask=MASK) == pytest.approx(np.mean(scores))
    np.testing.assert_array_equal(samples, before)


def test_sample_crps_is_unbiased():
    y, samples = np.ones(200_000), np.random.default_rng(0).normal(size=(200_000, 2))
    exact = missing.crps_gaussian(y, 0, 1)
    assert missing.crps_from_samples(y, samples) == pytest.approx(exact, abs=0.005)


def test_coverage_includes_the_ends():
    assert missing.interval_coverage(TRUTH, 2, 5) == 3 / 5
    assert missing.interval_coverage(TRUTH, GUESS, 5, mask=MASK) == 2 / 3


def test_error_rates_against_every_relabelling():
    rng = np.random.default_rng(0)
    truth, mask = rng.integers(0, 3, 200), rng.random((200, 2)) < 0.2
    guess = np.where(rng.random(200) < 0.6, (truth + 1) % 3, rng.integers(0, 4, 200))
    wrong = min((np.array(new)[guess] != truth for new in permutations(range(4))), key=np.sum)
    lost = mask.any(axis=1)
    expected = (wrong[lost].mean(), wrong[~lost].mean(), wrong.mean(), lost.sum(), (~lost).sum())
    assert missing.error_rate_split(truth, guess, mask) == expected
    assert missing.error_rate_split(truth * 10**9, guess, mask) == expected
    assert missing.error_rate_split(truth, guess, mask, align=False).overall == np.mean(
        truth != guess
    )
    assert np.isnan(missing.error_rate_split([0], [0], [True]).observed)


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("rmse", (TRUTH, GUESS, ~MASK), "not finite"),
        ("rmse", (TRUTH, GUESS, np.isnan(TRUTH)), "nothing to score"),
        ("rmse", (TRUTH, GUESS, None), "mask is needed"),
        ("mae", (TRUTH, GUESS, MASK[:, 0]), "mask has shape"),
        ("mae", (TRUTH, GUESS, MASK * 2), "only True and False"),
        ("mae", (TRUTH, GUESS.T, MASK), "Y_hat must have shape"),
        ("crps_gaussian", (TRUTH, 0, 0), "positive"),
        ("crps_from_samples", (TRUTH, np.zeros((3, 2, 1))), "two draws"),
        ("crps_from_samples", (TRUTH, 0), "two draws"),
        ("crps_from_samples", (TRUTH, np.zeros((5, 3, 2))), "samples must have shape"),
        ("interval_coverage", (TRUTH, 1, 0), "lo exceeds hi"),
        ("error_rate_split", ([0], [0], [False]), "at least one missing row"),
        ("error_rate_split", ([0], [0.5], [True]), "whole numbers"),
    ],
)
def test_bad_input(name, arguments, message):
    with pytest.raises(InputError, match=message):
        getattr(missing, name)(*arguments)


def test_masked_entries_count_as_missing():
    truth = np.ma.masked_equal([1.0, -999, 3], -999)
    assert missing.mae(truth, [2, 2, 2], [1, 1, 1]) == 1
    assert missing.mask_from_nan(truth).tolist() == [False, True, False]
