"""A file of each released format must open, whole, in every later release."""

from pathlib import Path

import numpy as np
import pytest

import latentia

ROOT = Path(__file__).parents[2]


def test_format_1():
    path = ROOT / "tests" / "stored" / "fit_v1.toml"
    stored = latentia.load(path)
    assert (stored.columns, stored.n_states, stored.n_obs) == (["growth"], 2, 202)
    assert stored.options["copulas"] == "Gauss"
    assert len(stored.candidates) == 1
    data = latentia.read_table(ROOT / "examples" / "us_gdp.csv")
    assert latentia.load(path, data).log_lik == pytest.approx(stored.log_lik, abs=1e-8)


def test_format_2():
    stored = latentia.load(ROOT / "tests" / "stored" / "fit_v2.toml")
    assert (stored.columns, stored.n_params, stored.exact) == (["rain", "heat index"], 38, False)
    y = np.array([[0.0, 0.3], [1.2, np.nan], [4.0, 2.2]])
    given = {"heat": [9.0, 10, 12], "day": ["work", "rest", "rest"]}
    assert stored.score(y, covariates=given) == pytest.approx(-9.082121582276608, abs=1e-8)
    assert stored.predict(y, covariates=given)[-1] == "wet"
    assert "0 with 38.5%" in stored.summary()
