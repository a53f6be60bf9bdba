"""Small inputs of the kinds that break other regime tools. `test_fit` has more."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import latentia
from latentia import diagnostics, pmc
from latentia.exceptions import InputError
from tests.oracles import models

STATES, B = models.two_levels()


def test_zeros_among_gamma_values_get_their_own_probability():
    y = np.exp(B)
    y[[10, 20, 120]] = 0
    result = latentia.fit(y, 2, margins="gamma", copulas=None)
    assert pmc.error_rate(STATES, result.states) <= 0.03
    zeros = [law.cdf(0.0) for law in result.model.margins]
    assert zeros == pytest.approx([0.03, 0], abs=0.005)


def test_rounded_values_are_intervals():
    y = B.round()
    result = latentia.fit(y, 1, margins="norm", copulas=None)
    law = stats.norm(**result.model.raw["margins"][0]["params"])
    assert result.log_lik == pytest.approx(np.log(law.cdf(y + 0.5) - law.cdf(y - 0.5)).sum())


def test_ties_drive_no_spread_or_dependence_to_its_limit():
    raw = latentia.fit(B.round(), 2, margins="norm", copulas="Gauss").model.raw
    unrounded = [B[STATES == state].std() for state in (0, 1)]
    assert [m["params"]["scale"] for m in raw["margins"]] == pytest.approx(unrounded, abs=0.15)
    assert [c["tau"] for c in raw["copulas"][::3]] == pytest.approx([0, 0], abs=0.15)


def test_count_laws_compete_with_a_rounded_law_on_many_whole_values():
    result = latentia.fit(np.round(50 + 8 * B), 2, copulas=None)
    assert pmc.error_rate(STATES, result.states) <= 0.02


@pytest.mark.parametrize("estimator", [pmc.ice, pmc.mle])
def test_a_poisson_model_is_estimated(rng, estimator):
    y = rng.poisson(2 + 10 * STATES)
    start = models.tables("HMC-IN", models.STICKY, [("poisson", {"mu": mu}) for mu in (1.0, 4.0)])
    fitted = estimator(pmc.PMCModel.from_dict(start), y, {"fit_margins": True})[0]
    means = [y[STATES == state].mean() for state in (0, 1)]
    assert [m["params"]["mu"] for m in fitted.raw["margins"]] == pytest.approx(means, rel=0.02)


def test_a_single_column_is_a_series():
    options = {"states": 2, "margins": "norm", "copulas": None}
    assert latentia.fit(B[:, None], **options).log_lik == latentia.fit(B, **options).log_lik


def test_other_units_and_another_step_are_pointed_out(tmp_path):
    values = np.tile(np.repeat([20, 25], 25), 6) + np.random.default_rng(0).normal(size=300)
    y = pd.Series(values, pd.date_range("2024-01-01", periods=300, freq="h"))
    path = latentia.fit(y[:200], 2, margins="norm", copulas=None).save(tmp_path / "fit.toml")
    assert not latentia.load(path, y[200:]).findings
    assert "other units" in latentia.load(path, y[200:] * 1.8 + 32).summary()
    sparse = latentia.load(path, y[200::2])
    assert "2:00:00 apart, and the fitted ones 1:00:00" in sparse.findings[0]
    assert not sparse.apply(y).findings


def test_a_replicate_of_rare_rain_may_be_all_dry():
    rain = np.r_[np.zeros(27), 1.3, 2.9, 0.4]  # 4 % of the replicates have no wet day
    result = latentia.fit(rain, 1, margins="gamma", copulas=None, atoms=0, resolution=None)
    dry = result.standard_errors("bootstrap", B=100).loc["margin[0].atom[0]"]
    assert dry.se == pytest.approx(np.sqrt(0.9 * 0.1 / 30), rel=0.2)
    assert dry.upper == pytest.approx(1, abs=1e-3)
    with pytest.raises(InputError, match="every value"):
        diagnostics.margin_adequacy(result.model, np.zeros(30))


def test_steady_angles_have_quantiles():
    angles = np.random.default_rng(0).vonmises(np.tile(np.repeat([0, 2], [30, 15]), 5), 100)
    result = latentia.fit(angles, 2, margins="vonmises", copulas=None)
    ahead = result.forecast(30, quantiles=(0.05, 0.5, 0.95)).to_frame().iloc[-1]
    laws = [stats.vonmises(law.kappa, law.loc) for law in result.model.margins]
    below = [law.cdf(ahead[["q5", "q50", "q95"]].to_numpy(float)) for law in laws]
    assert ahead[["prob_0", "prob_1"]].to_numpy(float) @ below == pytest.approx(
        [0.05, 0.5, 0.95], abs=1e-4
    )
