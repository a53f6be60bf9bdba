"""Standard errors against closed forms, an independent likelihood, and repeated samples."""

import json

import numpy as np
import pytest
from scipy import stats

import latentia
from benchmarks.models import chain
from latentia import pmc
from latentia.exceptions import InputError
from latentia.pmc.observations import Observations
from latentia.pmc.uncertainty.replicas import simulate_like

PLAIN = {"margins": "norm", "copulas": None}


def drawn(raw, n, seed=0):
    model = pmc.PMCModel.from_dict(raw)
    return model, pmc.simulate(model, n, seed)[1]


@pytest.fixture(scope="module")
def series():
    return drawn(chain("HMC-IN"), 600)[1]


@pytest.fixture(scope="module")
def fitted(series):
    return latentia.fit(series, 2, **PLAIN)


def errors_by_differences(log_lik, at, h=1e-3):
    moves = h * np.eye(len(at))
    signs = [(1, 1), (1, -1), (-1, 1), (-1, -1)]
    hessian = [
        [sum(s * t * log_lik(at + s * a + t * b) for s, t in signs) for b in moves] for a in moves
    ]
    return np.sqrt(np.linalg.inv(-np.array(hessian) / (4 * h * h)).diagonal())


def test_one_normal_state_has_the_textbook_errors(rng):
    y = rng.normal(3, 2, 400)
    table = latentia.fit(y, 1, **PLAIN).standard_errors(level=0.9)
    assert list(table.index) == ["margin[0].loc", "margin[0].scale"]
    assert table.se.tolist() == pytest.approx([y.std() / 20, y.std() / 800**0.5], rel=1e-4)
    assert table.upper.iloc[0] == pytest.approx(y.mean() + 1.644854 * y.std() / 20, rel=1e-5)


def test_channels_have_the_textbook_errors(rng):
    y = rng.multivariate_normal([0, 5], [[1, 1.2], [1.2, 4]], 500)
    se, r = latentia.fit(y, 1).standard_errors().se * 500**0.5, np.corrcoef(y.T)[0, 1]
    assert se["margin[0].corr[y0,y1]"] == pytest.approx(1 - r * r, rel=1e-3)
    assert se["margin[0].mean[y1]"] == pytest.approx(y[:, 1].std(), rel=1e-3)


def test_two_states_in_several_sequences_with_gaps(series):
    pieces = np.split(np.where(np.arange(600) % 7 == 3, np.nan, series), [100, 350])

    def log_lik(p):
        matrix, total = np.array([[1 - p[0], p[0]], [p[1], 1 - p[1]]]), 0.0
        for piece in pieces:
            law = np.array([p[1], p[0]]) / (p[0] + p[1])
            for density in np.nan_to_num(stats.norm.pdf(piece[:, None], p[2::2], p[3::2]), nan=1):
                law = law @ matrix * density
                total, law = total + np.log(law.sum()), law / law.sum()
        return total

    table = latentia.fit(pieces, 2, **PLAIN).standard_errors().iloc[[1, 2, 4, 5, 6, 7]]
    expected = errors_by_differences(log_lik, table.estimate.to_numpy())
    assert table.se.to_numpy() == pytest.approx(expected, rel=5e-3)


def test_a_copula_across_gaps_matches_the_autoregression(rng):
    y = np.zeros(200)
    for n in range(200):
        y[n] = 0.7 * y[n - 1] + rng.normal()
    y[rng.random(200) < 0.3] = np.nan
    rows = np.flatnonzero(~np.isnan(y))

    def log_lik(p):
        z, rho = (y[rows] - p[0]) / p[1], np.append(0, np.sin(np.pi / 2 * p[2]) ** np.diff(rows))
        return stats.norm.logpdf(z, rho * np.roll(z, 1), np.sqrt(1 - rho**2)).sum() - len(
            z
        ) * np.log(p[1])

    table = latentia.fit(y, 1, margins="norm", copulas="Gauss").standard_errors()
    expected = errors_by_differences(log_lik, table.estimate.to_numpy())
    assert table.se.to_numpy() == pytest.approx(expected, rel=1e-2)


def test_units_scale_the_errors_and_nothing_else(fitted, series):
    table, other = fitted.standard_errors(), latentia.fit(1e9 * series, 2, **PLAIN)
    ratios = other.standard_errors().se / table.se
    assert ratios.tolist() == pytest.approx([1] * 4 + [1e9] * 4, rel=1e-3)


def test_a_transition_that_never_happens_is_on_the_boundary(rng):
    """In n chances, the likelihood of a rate p is (1 − p)ⁿ, and falls by 1.92 at p ≈ 1.92/n."""
    y = np.tile([0.0, 50.0], 200) + rng.normal(size=400)
    row = latentia.fit(y, 2, **PLAIN).standard_errors().loc["transition[0,0]"]
    assert (row.note, row.lower, np.isnan(row.se)) == ("boundary", 0, True)
    assert row.upper == pytest.approx(1.92 / 200, rel=0.03)


def test_a_family_at_its_limit_is_on_the_boundary(rng):
    y = np.diff(rng.normal(size=401))  # negative dependence, which Clayton's family lacks
    table = latentia.fit(y, 1, margins="norm", copulas="Clayton").standard_errors()
    assert table.note.tolist() == ["", "", "boundary"]
    assert 0 == table.lower.iloc[2] < table.upper.iloc[2] < 0.02
    light = latentia.fit(rng.random(400) - 0.5, 1, margins="t", copulas=None).standard_errors()
    assert (light.note.iloc[0], light.upper.iloc[0]) == ("boundary", 1000)


def test_identical_states_leave_the_transitions_unidentified(rng):
    raw, y = chain("HMC-IN"), rng.normal(size=500)
    for margin in raw["margins"]:
        margin["params"] = {"loc": y.mean(), "scale": y.std()}
    table = pmc.standard_errors(pmc.PMCModel.from_dict(raw), y).iloc[:4]
    assert set(table.note) == {"not identified"}
    assert table[["se", "lower", "upper"]].isna().all(axis=None)


def test_forbidden_transitions_are_fixed():
    raw = chain("HMC-IN")
    raw["prior"]["A"] = [[0.0, 1.0], [0.3, 0.7]]
    model, y = drawn(raw, 400)
    table = pmc.standard_errors(pmc.mle(model, y)[0], y)
    assert table.note.tolist() == ["fixed"] * 2 + [""] * 6


def test_a_model_that_was_not_fitted_to_the_data_says_so(fitted, series):
    table = pmc.standard_errors(fitted.model, series + 0.4)
    assert table.note["margin[1].loc"] == "not at a maximum"


@pytest.mark.parametrize("raw", [chain("PMC", "Frank", pair=True), chain("HMC-DN", "Student")])
def test_intervals_hold_their_estimates_and_keep_their_range(raw):
    model, y = drawn(raw, 500)
    table = pmc.standard_errors(pmc.mle(model, y)[0], y, level=0.999999)
    assert ((table.lower <= table.estimate) & (table.estimate <= table.upper)).all()
    assert table.filter(regex="transition|joint|scale", axis=0).lower.min() >= 0
    assert table.filter(regex="transition|joint|tau", axis=0).upper.max() <= 1


def test_the_bootstrap_agrees_with_the_information(fitted):
    table = fitted.standard_errors("bootstrap", B=120, seed=1)
    assert table.se.to_numpy() == pytest.approx(fitted.standard_errors().se.to_numpy(), rel=0.3)
    assert ((table.lower < table.estimate) & (table.estimate < table.upper)).all()
    again = [fitted.standard_errors("bootstrap", B=10, seed=seed) for seed in (1, 1, 2)]
    assert again[0].equals(again[1])
    assert not again[0].equals(again[2])


def test_replicas_keep_the_holes_unless_the_model_draws_them(rng):
    model, y = drawn(chain("HMC-IN"), 2000)
    y[::3] = np.nan
    data = Observations.of([y[:500], y[500:]])
    replica = simulate_like(model, data, rng)
    assert (replica.missing == data.missing).all()
    assert replica.lengths.tolist() == [500, 1500]
    model = model.with_missingness({"mechanism": "state", "rates": [0.0, 0.6]})
    replica = simulate_like(model, data, rng)
    fitted = pmc.mle(model.with_missingness(pmc.StateMissingness((0.1, 0.5))), replica,
                     {"missingness": "state"})[0]  # fmt: skip
    row = pmc.standard_errors(fitted, replica, level=0.999).loc["missing[1].rates"]
    assert 0.5 < row.lower < 0.6 < row.upper < 0.7


def test_the_summary_shows_them_after_saving_too(series, tmp_path):
    result = latentia.fit(series, 2, **PLAIN)
    repr(result)
    assert not result.record.errors  # `fit` itself does not pay for them
    restored = latentia.load(result.save(tmp_path / "fit.toml"))
    assert restored.standard_errors().equals(result.standard_errors())
    row = result.standard_errors().loc["margin[1].loc"]
    assert f"{row.lower:.3f} to {row.upper:.3f}" in restored.summary()
    json.dumps(restored.to_dict(), allow_nan=False)
    with pytest.raises(InputError, match="holds no data"):
        restored.standard_errors(level=0.9)


@pytest.mark.parametrize("options", [{"method": "oakes"}, {"level": 95}, {"B": 1}])
def test_bad_options_are_refused(fitted, options):
    with pytest.raises(InputError, match=next(iter(options))):
        fitted.standard_errors(**{"method": "bootstrap", **options})
