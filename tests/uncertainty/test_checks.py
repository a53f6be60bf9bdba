"""The verdict and the test of the number of states. Their size is studied in benchmarks/."""

import json

import numpy as np
import pytest

import latentia
from benchmarks.coverage import series, two_states
from benchmarks.models import chain
from latentia import pmc
from latentia.exceptions import InputError
from latentia.pmc.observations import Observations
from latentia.pmc.uncertainty.replicas import refitted
from latentia.regimes.checks import symptoms, wording
from latentia.regimes.checks.trial import Trial
from latentia.regimes.checks.verdict import adjusted

PLAIN = {"margins": "norm", "copulas": None}


def failing(verdict):
    return dict(verdict.tests.query("p_value <= 0.05").symptom)


@pytest.fixture(scope="module")
def y():
    return series(two_states(None), 400, 0.1, seed=0)


@pytest.fixture(scope="module")
def fitted(y):
    return latentia.fit(y, 2, **PLAIN)


def test_the_right_model_passes_whatever_the_units(fitted, y):
    verdict = fitted.check()
    assert verdict
    assert (verdict.findings, verdict.refitted) == ([], True)
    assert {"forecasts", "memory", "margin[1]", "copula[0,1]"} <= set(verdict.tests.index)
    assert verdict.summary().startswith("No misfit was found")
    rescaled = latentia.fit(1e6 * y - 3, 2, **PLAIN).check()
    assert rescaled.tests.z.tolist() == pytest.approx(verdict.tests.z.tolist(), abs=0.05)
    assert json.loads(json.dumps(verdict.to_dict()))["fits"] is True


def test_the_margin_that_is_wrong_is_named():
    raw = chain("HMC-IN")
    raw["margins"][1] |= {"dist": "t", "params": {"df": 3, "loc": 30, "scale": 1}}
    y = pmc.simulate(pmc.PMCModel.from_dict(raw), 800, 1)[1]
    verdict = latentia.fit(y, 2, **PLAIN).check(B=39)
    assert "margin[1]" in failing(verdict)
    assert "margin[0]" not in failing(verdict)
    assert "in state 1" in verdict.findings[0]
    assert "heavier-tailed margins" in verdict.findings[0]


@pytest.mark.parametrize(("family", "advice"), [("Clayton", "Clayton or SGH"), ("GH", "GH or SC")])
def test_the_copula_that_is_wrong_is_named(family, advice):
    model = two_states(family).reordered([0])
    model = model.replace(prior=type(model.prior)(np.ones((1, 1))))
    result = latentia.fit(series(model, 2000, 0.1, 0), 1, margins="norm", copulas="Gauss")
    verdict = result.check(B=39)
    assert "copula[0,0]" in failing(verdict)
    assert advice in " ".join(verdict.findings)


def test_a_cycle_and_a_spike_are_placed(rng):
    y = rng.normal(size=1200) + 0.4 * np.sin(2 * np.pi * np.arange(1200) / 24)
    y[100:400:7], y[777] = np.nan, 7
    findings = " ".join(latentia.fit(y, 1, margins="norm", copulas="Gauss").check(B=39).findings)
    assert "about every 24 rows" in findings
    assert "row 777" in findings


def test_channels_are_tested_one_by_one(rng):
    y = np.column_stack([rng.normal(size=400), rng.exponential(size=400)])
    y[rng.random(y.shape) < 0.1] = np.nan
    tests = failing(latentia.fit([y[:150], y[150:]], 1, **PLAIN).check(B=39))
    assert "margin[0] of y1" in tests
    assert not [name for name in tests if name.endswith("y0")]


def test_forecasts_of_channels_are_those_of_one_channel_when_the_other_says_nothing(y, rng):
    model, raw = two_states(None), chain("HMC-IN")
    raw["model"]["d"] = 2
    for i, margin in enumerate(raw["margins"]):
        margin |= {"dist": "multivariate_normal", "params": {"mean": [2 * i, 0], "cov": np.eye(2)}}
    both = Observations(np.column_stack([y, rng.normal(size=400)]), [150, 250])
    scores = symptoms.forecast_scores(pmc.PMCModel.from_dict(raw), both)[0]
    assert scores == pytest.approx(pmc.predictive_pit(model, [y[:150], y[150:]]).z, nan_ok=True)


def test_pair_margins_and_rare_parts(tmp_path):
    model = pmc.PMCModel.from_dict(chain("PMC", pair=True))
    y = pmc.simulate(model, 150, 0)[1]
    verdict = latentia.load(model.save(tmp_path / "model.toml"), y).check(B=19)
    assert verdict.untested == ["margin[0,1]", "margin[1,0]", "copula[0,1]", "copula[1,0]"]
    assert "margin[1,1]" in verdict.tests.index


def test_a_saved_model_is_refitted_only_on_its_own_data(fitted, y, tmp_path):
    path = fitted.save(tmp_path / "fit.toml")
    assert latentia.load(path, y).check(B=19).refitted
    verdict = latentia.load(path, y + 1).check(B=19)
    assert (verdict.refitted, verdict.fits) == (False, False)
    assert "Try fitting it" in verdict.findings[0]


def test_every_symptom_has_words(fitted):
    data, model = fitted.dataset.observations, two_states("Clayton")
    found = symptoms.symptoms(model, data, data, symptoms.worth_testing(model, data), True)
    for symptom in found:
        for above in {True, symptom.kind in symptoms.ONE_SIDED}:
            seen, remedy = wording.finding(symptom, above, model, data, ["y"]).split(". Try ")
            assert min(len(seen), 3 * len(remedy)) > 25
            assert "{" not in seen + remedy


@pytest.mark.parametrize("tau", [0.1, 0.7])
def test_sums_have_a_spread_near_1_however_much_the_fit_absorbs(tau, rng):
    """Unscaled, that of the forecasts' location would be √(1 − 3/π), or 0.2."""
    model = pmc.PMCModel.from_dict(chain("HMC-DN", tau=tau)).reordered([0])
    model, values = model.replace(prior=type(model.prior)(np.ones((1, 1)))), []
    for _ in range(100):
        data = Observations.of(pmc.simulate(model, 1000, rng)[1])
        tested = symptoms.worth_testing(model, data)
        found = symptoms.symptoms(refitted(model, data)[0], data, data, tested, True)
        values.append([each.value for each in found if each.part in ("forecasts", "copula")])
    assert np.abs(np.log2(np.std(values, axis=0))).max() < 1


def test_what_a_fit_absorbs_is_in_the_order_of_the_rows(rng):
    """On several blocks of rows. A normal law's scores are z and z² − 1."""
    y = rng.normal(size=25_000)
    z, model = (y - y.mean()) / y.std(), latentia.fit(y, 1, **PLAIN).model
    absorbed = symptoms.absorbed_by_fit(model, Observations.of(y))
    for score in np.clip([z, z**2 - 1], -3, 3):
        assert score @ absorbed.T @ absorbed == pytest.approx(score, abs=0.01)


def test_adjusted_p_values_hold_the_chance_of_any_false_alarm(rng):
    """Eight correlated and skewed symptoms; unadjusted, a quarter of the sets would fail."""
    mixing, one_sided = rng.normal(size=(8, 8)), np.arange(8) < 2
    sets = rng.exponential(size=(2000, 20, 8)) @ mixing
    alarms = [adjusted(values[0], values[1:], one_sided).min() <= 0.05 for values in sets]
    assert np.mean(alarms) == pytest.approx(0.05, abs=0.013)


@pytest.mark.parametrize(("p", "expected"), [(0.0, 49), (0.9, 49), (0.04, 199)])
def test_replicates_stop_once_the_answer_is_settled(p, expected):
    def p_value(draws):
        return (1 + round(p * len(draws))) / (len(draws) + 1)

    trial, data = Trial(0.05, None, 0, None, False), Observations.of(np.zeros(5))
    draws = trial.draws(len, 0.0, p_value, two_states(None), data, (5, 10, 20))
    assert len(draws) == expected


def test_the_number_of_states(fitted, y):
    fewer, more = fitted.test_states(1, B=19), fitted.test_states()
    assert (fewer.null, fewer.reject, fewer.p_value) == (1, True, 0.05)
    gain = fitted.log_lik - latentia.fit(y, 1, **PLAIN).log_lik
    assert fewer.statistic == pytest.approx(2 * gain, abs=0.01)
    assert (more.null, more.alternative, more.reject) == (2, 3, False)
    assert "no need for 3 states" in more.summary()


def test_workers_change_nothing(fitted):
    assert fitted.check(B=19, n_jobs=2) == fitted.check(B=19)


def test_bad_requests_are_refused(fitted, rng):
    with pytest.raises(InputError, match="B must be a whole number from 99"):
        fitted.check(0.01, B=50)
    with pytest.raises(InputError, match="alpha"):
        fitted.check(5)
    with pytest.raises(InputError, match="one more or one fewer than 2"):
        fitted.test_states(4)
    with pytest.raises(InputError, match="needs 20 observed rows"):
        latentia.fit(rng.normal(size=12), 1, **PLAIN).check()
