import numpy as np
import pytest
from scipy import stats

import latentia
from latentia import pmc
from latentia.copulas import family_named
from latentia.diagnostics import adequacy, residuals
from latentia.exceptions import InputError
from tests.plots.gallery import LAWS, TRUTH, chain

Y = pmc.simulate(TRUTH, 1500, seed=0)[1]


def test_the_kendall_function_and_the_tails_match_their_closed_forms():
    clayton, t = family_named("Clayton")(0.5), np.arange(1, 100) / 100  # θ = 2
    uv = clayton.sample(20_000, 0)
    assert adequacy._kendall_function(uv, np.ones(len(uv))) == pytest.approx(
        t + t * (1 - t**2) / 2, abs=0.01
    )
    assert residuals.tail_chances(clayton, t, False) == pytest.approx((2 - t**2) ** -0.5)
    for upper in (False, True):
        expected = residuals.tail_chances(clayton, t[9:], upper)
        assert residuals.tail_shares(uv, t[9:], upper) == pytest.approx(expected, abs=0.04)


def test_only_the_wrong_copula_fails():
    wrong = chain(0.97, LAWS, [("GH", 0.4), ("Gauss", 0.1), ("Gauss", 0.1), ("GH", 0.35)])
    p_values = adequacy.copula_gof(wrong, Y, B=24).to_frame()["p_value"]
    assert p_values[0] == 1 / 25
    assert p_values[3] > 0.05


def test_a_pair_with_few_steps_has_no_larger_gap_than_one_with_many(rng):
    """Or else the replicates in which a pair is rare would hide its misfit."""

    def typical(n):
        drawn = (pmc.simulate(TRUTH, n, rng)[1] for _ in range(40))
        return np.median([adequacy._kendall_gaps([(0, 0)], TRUTH, y, rng)[0, 0] for y in drawn])

    assert 0.5 < typical(200) / typical(1600) < 2


def test_only_the_wrong_margin_fails_and_by_its_skew(rng):
    states = np.tile(np.repeat([0, 1], 50), 6)
    y = np.where(states, 8 + rng.gamma(2, size=600), rng.standard_normal(600))
    model = latentia.fit(y, 2, margins="norm", copulas=None).model
    sound, skewed = adequacy.margin_adequacy(model, y, B=99).rows
    assert sound["p_value"] > 0.05
    assert (skewed["p_value"], skewed["rows"]) == (0.04, 300)


def test_channels_that_are_normal_only_one_by_one_fail_together(rng):
    x = rng.standard_normal(600)
    y = np.column_stack([x, x * np.where(np.abs(x) < 1.54, -1, 1)])
    model = latentia.fit(y, 1, margins="norm", copulas=None).model
    *each, joint = adequacy.margin_adequacy(model, y, B=39).rows
    assert joint["p_value"] <= 0.05 < min(row["p_value"] for row in each)


def test_intervals_of_tau_agree_with_the_information():
    found = adequacy.tau_intervals(TRUTH, Y, B=100)
    errors = pmc.standard_errors(found.model, Y).filter(like=".tau", axis=0)
    widths = found.to_frame().eval("upper - lower")[[0, 3]].to_numpy()
    expected = 2 * stats.norm.ppf(0.975) * errors["se"].to_numpy()[[0, 3]]
    assert widths == pytest.approx(expected, rel=0.25)
    row = adequacy.tau_intervals(TRUTH, Y, B=50, method="resample").rows[0]
    assert row["lower"] < row["tau"] < row["upper"] < row["lower"] + widths[0]


def test_rare_pairs_are_not_tested_and_progress_can_stop_the_work():
    assert np.isnan(adequacy.copula_gof(TRUTH, [Y[:60], Y[60:150]], B=2).rows[1]["p_value"])

    def stop(done, *_):
        if done == 2:
            raise InputError("stopped")

    for test in (adequacy.copula_gof, adequacy.tau_intervals, adequacy.margin_adequacy):
        with pytest.raises(InputError, match="stopped"):
            test(TRUTH, Y[:200], progress_cb=stop)
