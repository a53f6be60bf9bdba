"""Fits that should not be taken at face value say so; sound ones stay silent."""

import numpy as np
import pytest

from latentia.pmc import PMCModel, degenerate_states, ice, mle, sem, simulate
from tests.oracles.models import KINDS, STICKY, example, mvn, norm, plain, tables, two_levels

build = PMCModel.from_dict
Y = two_levels()[1]


def places(findings):
    return [(finding.cause, finding.i, finding.j) for finding in findings]


def test_the_three_classic_signs_come_in_order_with_their_figures():
    copulas = [("Gauss", 0.5), ("Clayton90", -0.9995), ("Gauss", 0.998), ("Prod", 0.0)]
    model = build(tables("PMC", [[0.996, 0.001], [0.001, 0.002]], [norm(0, 0.01), norm()], copulas))
    rare, narrow, extreme = findings = degenerate_states(model, Y)
    assert places(findings) == [
        ("state_weight", 1, None),
        ("margin_sd", 0, None),
        ("copula_tau", 0, 1),
    ]
    assert (rare.value, rare.threshold) == pytest.approx((0.003, 0.005))
    assert (narrow.value, narrow.data_sd) == pytest.approx((0.01, Y.std()))
    assert (extreme.value, extreme.family) == (-0.9995, "Clayton90")
    assert str(rare).startswith("state 1 ")
    assert str(extreme).startswith("pair (0, 1) ")
    assert degenerate_states(model, Y, min_weight=0.002, sd_ratio=0.001, tau_edge=1e-4) == []


def test_a_narrow_channel_is_named():
    margins = [mvn([0, 0], np.eye(2)), mvn([0, 0], np.diag([1, 1e-6]))]
    (finding,) = degenerate_states(build(tables("HMC-IN", STICKY, margins)), Y.reshape(-1, 2))
    assert (finding.cause, finding.i, finding.coord) == ("margin_sd", 1, 1)


def test_a_law_without_variance_is_judged_by_its_quartiles():
    model = build(tables("HMC-IN", STICKY, [norm(), ("cauchy", {"scale": 1e-3})]))
    (finding,) = degenerate_states(model, Y)
    assert finding.value == pytest.approx(2e-3 / 1.349)


@pytest.mark.parametrize("estimator", [ice, sem, mle])
@pytest.mark.parametrize("unit", [1, 1e-6])
def test_a_state_that_collapses_on_a_missing_code_is_reported(estimator, unit, caplog):
    y = unit * np.where(np.arange(200) % 20, Y, -200)
    start = build(plain((0, -150 * unit), (unit, 30 * unit)))
    fitted, trace = estimator(start, y, {"fit_margins": True})
    assert ("margin_sd", 1, None) in places(trace.degenerate)
    assert build(fitted.raw).margin(1).centre == pytest.approx(-200 * unit)
    assert [record.levelname for record in caplog.records] == ["WARNING"]
    assert "state 1" in caplog.text


def test_a_state_on_one_wild_point_is_named():
    start = build(plain((0, 3, 6), (1, 1, 1), 0.7 * np.eye(3) + 0.1))
    fitted, trace = mle(start, np.r_[Y[:-1], 1000], {"init": "kmeans"})
    lonely = np.argmax([margin.centre for margin in build(fitted.raw).margins])
    assert ("margin_sd", lonely, None) in places(trace.degenerate)


@pytest.mark.parametrize("estimator", [ice, sem])
@pytest.mark.parametrize("y", [Y + 6, Y / 10, Y * 5], ids=["level", "narrow", "wide"])
def test_fixed_margins_that_miss_the_data_are_reported(estimator, y):
    findings = estimator(build(plain((-1, 1))), y)[1].degenerate
    misfits = [finding for finding in findings if finding.cause == "margin_misfit"]
    assert "fit_margins" in str(misfits[0])


def test_copulas_do_not_hide_margins_that_miss_the_data():
    model = build(tables("HMC-DN", STICKY, [norm(-1), norm(1)], [("Gauss", 0.3)] * 4))
    assert "margin_misfit" in [finding.cause for finding in ice(model, 4 + Y / 3)[1].degenerate]


def test_states_that_were_never_told_apart_are_twins():
    start = build(plain((1, 1), (2, 2), [[0.6, 0.4], [0.4, 0.6]]))
    assert places(ice(start, Y, {"fit_margins": True})[1].degenerate) == [("twin_states", 0, 1)]


@pytest.mark.parametrize(
    "raw",
    [
        plain((0, 0), (1, 3)),
        tables("HMC-DN", STICKY, [norm()] * 2, [("Gauss", tau) for tau in (0.7, 0, 0, -0.3)]),
        tables("HMC-IN", STICKY, [mvn([0, 0], [[1, r], [r, 1]]) for r in (0.8, -0.5)]),
        tables("HMC-DN", STICKY, [norm(0), norm(3)], [("Gauss", 0.9)] * 4),
        *(example(kind) for kind in KINDS),
    ],
    ids=["spread", "dependence", "correlation", "slow", *KINDS],
)
@pytest.mark.parametrize("n", [100, 2000])
def test_a_true_model_raises_no_alarm(raw, n, caplog):
    model = build(raw)
    for seed in range(3):
        assert ice(model, simulate(model, n, seed)[1], {"max_iter": 3})[1].degenerate == []
    assert not caplog.records
