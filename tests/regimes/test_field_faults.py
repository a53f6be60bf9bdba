"""Small inputs of the kinds that break other regime tools. `test_fit` has more."""

import numpy as np
import pytest
from scipy import stats

import latentia
from latentia import pmc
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
