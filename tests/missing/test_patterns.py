import subprocess
import sys
from functools import partial

import numpy as np
import pytest
from scipy import stats

from latentia import missing
from latentia.exceptions import InputError

Y = np.arange(300.0).reshape(100, 3)
X = np.arange(100) % 2
PATTERNS = {
    "mcar": partial(missing.mcar, rate_series=0.2, seed=1),
    "aligned": partial(missing.aligned, rate_series=0.2),
    "blackout": partial(missing.blackout, rate_series=0.2),
    "scattered": partial(missing.scattered, rate_series=0.2, seed=1),
    "disjoint": partial(missing.disjoint, rate_series=0.2),
    "overlap": partial(missing.overlap, rate_series=0.2),
    "gaussian": partial(missing.gaussian, rate_series=0.2, seed=1),
    "distribution": partial(missing.distribution, probabilities=[1] * 90, rate_series=0.2, seed=1),
    "state_dependent": partial(missing.state_dependent, X=X, rates=[0.1, 0.6], seed=1),
    "state_markov": partial(
        missing.state_markov, X=X, onset=[0.1, 0.3], persistence=[0.8, 0.5], seed=1
    ),
}


def spans(masked):
    rows = [np.flatnonzero(column).tolist() for column in masked[1].T]
    assert all(np.diff(part).tolist() == [1] * (len(part) - 1) for part in rows)
    return [(part[0], part[-1] + 1) if part else None for part in rows]


@pytest.mark.parametrize("name", PATTERNS)
@pytest.mark.parametrize("data", [Y, Y[:, 0]], ids=["channels", "single"])
def test_every_pattern(name, data):
    data = data.copy()
    data[11::7] = np.nan
    before = data.copy()
    masked, mask = PATTERNS[name](data)
    np.testing.assert_array_equal(data, before)
    np.testing.assert_array_equal(masked, np.where(mask, np.nan, data))
    np.testing.assert_array_equal(mask, missing.mask_from_nan(masked) & ~np.isnan(data))
    np.testing.assert_array_equal(mask, PATTERNS[name](data.tolist())[1])
    assert mask.any()
    assert name.startswith("state") or not mask[:10].any()
    if name in ("mcar", "gaussian", "distribution"):
        assert (mask.sum(axis=0) == 20).all()


def test_blocks():
    assert spans(missing.aligned(Y, 0.29, rate_dataset=0.5, offset=0.07)) == [
        (7, 36),
        (7, 36),
        None,
    ]
    assert spans(missing.blackout(Y, 1, offset=0)) == [(0, 100)] * 3
    assert spans(missing.disjoint(Y, 0.4, offset=5)) == [(5, 45), (45, 85), (85, 100)]
    assert spans(missing.disjoint(Y, 0.4, limit=0.6)) == [(10, 50), (50, 60), None]
    assert spans(missing.overlap(Y, 0.2)) == [(10, 30), (25, 45), (40, 60)]
    assert spans(missing.overlap(Y, 0.2, limit=0.45)) == [(10, 30), (25, 45), None]


def test_scattered_reaches_every_start():
    found = spans(missing.scattered(np.zeros((10, 500)), 0.4, offset=2, seed=0))
    assert set(found) == {(start, start + 4) for start in range(2, 7)}


@pytest.mark.parametrize("seed", range(40))
def test_mcar_against_a_walk(seed):
    y = np.where(np.random.default_rng(seed).random(60) < 0.15, np.nan, 0)
    size, gone = 1 + seed % 8, np.isnan(y)
    for row in 6 + np.random.default_rng(seed).choice(54, 36 // size, replace=False):
        for _ in range(size):
            while gone[row]:
                row = row + 1 if row < 59 else 6
            gone[row] = True
    np.testing.assert_array_equal(
        np.isnan(missing.mcar(y, 0.6, block_size=size, seed=seed)[0]), gone
    )


def test_mcar_can_take_everything_and_draws_its_series():
    assert missing.mcar(Y, 1, offset=0, seed=0)[1].all()
    spared = [~missing.mcar(Y, 0.2, rate_dataset=0.6, seed=s)[1].any(axis=0) for s in range(30)]
    assert (np.sum(spared, axis=1) == 1).all()
    assert np.any(spared, axis=0).all()


@pytest.mark.parametrize(("rule", "centre"), [("position", 6), ("values", 4)])
def test_the_law_of_gaussian(rule, centre):
    mask = missing.gaussian(np.full((10, 4000), 0.25), 0.1, selected_mean=rule, offset=2, seed=0)[1]
    law = stats.norm.pdf(np.arange(2, 10), centre, 0.2 * 8)
    np.testing.assert_allclose(mask[2:].mean(axis=1), law / law.sum(), atol=0.02)


def test_the_law_of_distribution():
    weights = np.tile([[0, 6], [1, 0], [3, 2]], 2000)
    mask = missing.distribution(np.zeros((4, 4000)), weights, 0.25, offset=1, seed=0)[1]
    shares = mask[1:].reshape(3, -1, 2).mean(axis=1)
    np.testing.assert_allclose(shares, [[0, 0.75], [0.25, 0], [0.75, 0.25]], atol=0.03)


def test_state_dependent():
    states = np.arange(30_000) % 3
    mask = missing.state_dependent(np.zeros((30_000, 2)), states, [0, 0.3, 1], seed=0)[1]
    assert (mask[:, 0] == mask[:, 1]).all()
    assert mask[:, 0].reshape(-1, 3).mean(axis=0).tolist() == [0, pytest.approx(0.3, abs=0.015), 1]


@pytest.mark.parametrize("seed", range(20))
def test_state_markov_against_a_loop(seed):
    onset, persistence = np.random.default_rng(seed + 99).random((2, 2))
    expected, chance = [], onset[0] / (1 - persistence[0] + onset[0])
    for state, draw in zip(X, np.random.default_rng(seed).random(100), strict=True):
        if expected:
            chance = (persistence if expected[-1] else onset)[state]
        expected.append(draw < chance)
    assert missing.state_markov(Y[:, 0], X, onset, persistence, seed=seed)[1].tolist() == expected


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("aligned", {"Y": []}, "not be empty"),
        ("aligned", {"Y": ["a"]}, "real numbers"),
        ("aligned", {"Y": Y * 1j}, "real numbers"),
        ("aligned", {"rate_series": 20}, r"rate_series must be a number in \(0, 1\]"),
        ("aligned", {"rate_series": 0.001}, "removes none"),
        ("aligned", {"rate_series": 0.95}, "lower rate_series or offset"),
        ("aligned", {"rate_dataset": 0}, "rate_dataset"),
        ("aligned", {"offset": 2.5}, "must be whole"),
        ("aligned", {"offset": np.nan}, "offset"),
        ("disjoint", {"limit": 0.25}, "before the first block"),
        ("overlap", {"shift": 0.2}, "less than a block"),
        ("mcar", {"block_size": 21}, "exceeds"),
        ("mcar", {"block_size": 2.5}, "whole number"),
        ("mcar", {"Y": np.where(Y > 60, np.nan, Y)}, "cannot lose 20"),
        ("mcar", {"seed": -1}, "seed"),
        ("gaussian", {"std_dev": 1e-4}, "raise std_dev"),
        ("gaussian", {"selected_mean": "median"}, "selected_mean"),
        ("gaussian", {"selected_mean": "values", "Y": Y * np.nan}, "finite mean"),
        ("distribution", {"probabilities": np.ones(100)}, r"shape \(90,\)"),
        ("distribution", {"probabilities": -np.ones(90)}, "not negative"),
        ("distribution", {"probabilities": np.zeros(90)}, "only 0 values"),
        ("state_dependent", {"rates": [0.1]}, "each state"),
        ("state_dependent", {"rates": [0.1, np.nan]}, "must lie in"),
        ("state_dependent", {"X": X[1:]}, "shape"),
        ("state_dependent", {"X": X - 1}, "whole numbers"),
        ("state_markov", {"onset": [0, 0], "persistence": [0, 1]}, "undefined"),
        ("state_markov", {"onset": [0, 0, 0]}, "3 states"),
    ],
)
def test_impossible_requests(name, options, message):
    with pytest.raises(InputError, match=message):
        PATTERNS[name](**{"Y": Y, **options})


def test_the_import_is_light():
    code = "import sys, latentia.missing; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"scipy.stats", "scipy.optimize"} & set(loaded)
