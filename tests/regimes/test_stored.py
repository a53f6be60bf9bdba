"""A file of each released format must open, whole, in every later release."""

from pathlib import Path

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
