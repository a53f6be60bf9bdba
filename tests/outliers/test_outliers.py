"""Predictive p-values, flags and robust fits, against closed forms and a row-by-row twin."""

import numpy as np
import pytest
from scipy import integrate, stats

from latentia import pmc
from latentia.exceptions import InputError
from tests.oracles import chains, models

RHO = 0.8
TAU = 2 / np.pi * np.arcsin(RHO)
AR = pmc.PMCModel.from_dict(models.tables("HMC-DN", [[1.0]], [models.norm(5, 2)], [("Gauss", TAU)]))
APART = [models.norm(0), models.norm(4, 1.5)]
DEPENDENT = pmc.PMCModel.from_dict(
    models.tables("HMC-DN", models.STICKY, APART, [("Gauss", 0.5)] * 4)
)
PLAIN = pmc.PMCModel.from_dict(models.tables("HMC-IN", models.STICKY, APART))
MECHANISM = {"mechanism": "state-markov", "onset": [0.05, 0.3], "persistence": [0.4, 0.7]}


def autoregression(y, threshold=0.0):
    """Each row's normal score and log-density given the last row that was kept."""
    scores, logs, last = np.full(len(y), np.nan), np.full(len(y), np.nan), None
    ungated, previous = autoregression(y)[0] if threshold else scores, 1.0
    for n in np.flatnonzero(~np.isnan(y)):
        pull = 0 if last is None else RHO ** (n - last)
        mean, sd = 5 + pull * (y[last or 0] - 5 if pull else 0), 2 * np.sqrt(1 - pull**2)
        scores[n], logs[n] = (y[n] - mean) / sd, stats.norm.logpdf(y[n], mean, sd)
        p, other = 2 * stats.norm.sf(np.abs([scores[n], ungated[n]]))
        doubtful = 0.03 * threshold < previous < threshold and not np.isnan(y[n - 1])
        if doubtful and p < threshold <= other:
            scores[n], p = ungated[n], other
        last, previous = last if p < threshold else n, p
    return scores, logs


def test_an_autoregression_has_its_textbook_scores():
    y = pmc.simulate(AR, 300, seed=0)[1]
    y[[0, 1, 40, 90, 91, 92, 93, 299]] = np.nan
    y[150:152] = 28  # both far past where 1 − u rounds to 0
    result, (scores, logs) = pmc.predictive_pit(AR, y), autoregression(y)
    assert result.z == pytest.approx(scores, abs=1e-6, nan_ok=True)
    assert result.log_pred == pytest.approx(logs, abs=1e-6, nan_ok=True)
    assert result.pvalue == pytest.approx(2 * stats.norm.sf(np.abs(scores)), rel=1e-5, nan_ok=True)
    assert result.log_lik == pytest.approx(np.nansum(logs))


def test_gating_matches_a_filter_that_goes_row_by_row():
    y = pmc.simulate(AR, 600, seed=1)[1]
    y[50] += 12
    y[200:290] = 16.0  # a stuck sensor
    y[[51, 400, 401]] = np.nan
    flags, scores = pmc.flag_outliers(AR, y, alpha=0.01), autoregression(y, 0.01)[0]
    assert flags.z == pytest.approx(scores, abs=1e-5, nan_ok=True)
    assert np.array_equal(flags.flagged, 2 * stats.norm.sf(np.abs(scores)) < 0.01)
    assert flags.flagged[200:290].all()
    assert np.isnan(flags.log_pred[flags.flagged]).all()
    assert not pmc.flag_outliers(AR, y, alpha=0.01, sequential=False).flagged[205:290].any()


@pytest.mark.parametrize("mechanism", [None, MECHANISM])
@pytest.mark.parametrize("kind", [k for k, (*_, d) in models.KINDS.items() if d == 1])
def test_the_pit_is_the_integral_of_the_likelihood(kind, mechanism):
    tables = models.example(kind, **({"missingness": mechanism} if mechanism else {}))
    model = pmc.PMCModel.from_dict(tables)
    for past in ([], [0.3, -0.5], [0.3, np.nan, np.nan]):
        grid = np.linspace(-14, 14, 281)
        ends = [np.array([*past, value]) for value in grid]
        if np.isnan(past).any() and (model.copulas or model.pair_margins):
            logs = np.array([pmc.forward(model, y, gap_nodes=60)[1] for y in ends])
        else:
            logs = np.array([chains.log_likelihood(tables, y) for y in ends])
        mass = integrate.cumulative_simpson(np.exp(logs), x=grid, initial=0)
        result = pmc.predictive_pit(model, ends[146])
        assert result.pit[-1] == pytest.approx(mass[146] / mass[-1], abs=2e-3)
        assert result.log_pred[-1] == pytest.approx(logs[146] - np.log(mass[-1]), abs=3e-3)


@pytest.mark.parametrize("model", [PLAIN, DEPENDENT, AR])
def test_clean_data_are_flagged_at_the_level_asked_for(model):
    y = pmc.simulate(model, 400_000, seed=2)[1]
    for alpha in (1e-3, 1e-2):
        assert 0.8 < pmc.flag_outliers(model, y, alpha=alpha).flagged.mean() / alpha < 1.2
    checks = pmc.pit_checks(pmc.predictive_pit(model, y))
    assert min(checks.ks_pvalue, checks.lb_pvalue, checks.lb2_pvalue) > 0.01


def test_corrections_set_their_thresholds():
    y = pmc.simulate(PLAIN, 1000, seed=3)[1]
    y[::100] = -np.linspace(3.5, 9, 10)
    flags = pmc.flag_outliers(PLAIN, y, alpha=0.05, correction="bh")
    assert np.array_equal(flags.flagged, stats.false_discovery_control(flags.pvalue) <= 0.05)
    assert pmc.flag_outliers(PLAIN, y, alpha=0.05, correction="bonferroni").threshold == 0.05 / 1000
    assert flags.to_frame().flagged.sum() == len(flags.index) >= 9


def test_a_value_outside_every_support_is_flagged():
    tables = models.tables("HMC-DN", [[1.0]], [("gamma", {"a": 3.0})], [("Frank", 0.4)])
    flags = pmc.flag_outliers(pmc.PMCModel.from_dict(tables), [2.0, 3.0, -1.0, 2.5])
    assert flags.index.tolist() == [2]


def test_pit_checks_match_their_definitions(rng):
    pit = rng.random(400)
    checks = pmc.pit_checks(np.append(pit, [np.nan, 0.5]), lags=3, exclude=np.arange(402) == 401)
    z = stats.norm.ppf(pit) - stats.norm.ppf(pit).mean()
    statistic = 400 * 402 * sum((z[k:] @ z[:-k] / (z @ z)) ** 2 / (400 - k) for k in (1, 2, 3))
    assert (checks.n, checks.lb_stat) == (400, pytest.approx(statistic))
    assert checks.lb_pvalue == pytest.approx(stats.chi2.sf(statistic, 3))
    assert checks.ks_stat == pytest.approx(stats.kstest(pit, "uniform").statistic)


@pytest.mark.parametrize("truth", [PLAIN, DEPENDENT])
def test_the_robust_fit_survives_five_per_cent_of_spikes(truth, rng):
    y = pmc.simulate(truth, 4000, seed=4)[1]
    settings = {"fit_margins": True, "candidates": ["Gauss"]}
    clean = pmc.ice(truth, y, settings)[0]
    spikes = rng.random(4000) < 0.05
    y[spikes] += rng.choice([-1, 1], spikes.sum()) * rng.uniform(12, 20, spikes.sum())
    fit = pmc.robust_estimate(truth, y, settings)
    assert fit.flags.flagged[spikes].mean() > 0.99
    assert fit.flags.flagged[~spikes].mean() < 0.003
    for ours, theirs in zip(fit.model.margins, clean.margins, strict=True):
        assert ours.params == pytest.approx(theirs.params, abs=0.06)


def test_trimming_does_not_shrink_the_scale(rng):
    y = rng.standard_normal(200_000)
    start = pmc.PMCModel.from_dict(models.tables("HMC-IN", [[1.0]], [models.norm()]))
    fit = pmc.robust_estimate(start, y, {"fit_margins": True}, flag_cfg={"alpha": 0.01})
    assert y[~fit.mask].std() < 0.97 * y.std()
    assert fit.model.margin(0).scale == pytest.approx(y.std(), rel=0.003)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda y: pmc.flag_outliers(PLAIN, y, alpha=1), "alpha"),
        (lambda y: pmc.flag_outliers(PLAIN, y, correction="holm"), "correction"),
        (lambda y: pmc.robust_estimate(PLAIN, y, flag_cfg={"alfa": 0.1}), "alfa"),
        (lambda y: pmc.robust_estimate(PLAIN, y, initial_mask=[True]), "initial_mask"),
        (lambda y: pmc.robust_estimate(PLAIN.with_missingness(MECHANISM), y), "ignorable"),
        (lambda y: pmc.pit_checks(y), r"\[0, 1\]"),
    ],
)
def test_bad_requests_are_refused(call, message):
    with pytest.raises(InputError, match=message):
        call(models.two_levels()[1])
