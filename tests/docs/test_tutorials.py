"""The manual's code runs, prints what the pages show, and bears out their prose."""

import math
import re

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from latentia.margins import common
from tests.docs.pages import ROOT, TUTORIALS, figures, run

NUMBER = re.compile(r"(?<![\w.])-?\d+(?:\.\d+)?")

# Words of the prose, with {} for each number, and the expression that gives those numbers.
CLAIMS = {
    "regimes": {
        "is {} times as volatile": "result.model.margin(0).scale / result.model.margin(1).scale",
        "BIC is also {} higher": "plain.bic - result.bic",
    },
    "gaps": {
        "the {} missing weeks": "len(filled)",
        "longest of {} weeks": "past.isna().groupby(past.notna().cumsum()).sum().max()",
        "error is {} ppm, against {} for": "error, line_error",
        "hold {} % of the hidden": "100 * coverage",
        "is {} ppm too high": "(ahead['mean'] - future).mean()",
        "only {} % of the weeks": "100 * future.between(ahead.q5, ahead.q95).mean()",
    },
    "copulas": {
        "τ is {}, with a 95 % interval from {} to {}": "best.tau_k, low, high",
        "says {} % in a slump and {} % in a boom": "100 * slump, 100 * boom",
        "gives p = {}": "symmetry.p_value",
    },
    "images": {
        "finds {} coins, from {} to {} pixels": "len(diameters), min(diameters), max(diameters)",
    },
    "behaviour": {
        "{} times the weight": "-sounds.group.estimate['second'] / sounds.group.estimate['first']",
        "on {} % of trials, where the model expects {} %": (
            "100 * check.loc['repeats the last choice', ['observed', 'predicted']]"
        ),
        "evidence by {} nats": "habits.lme - sounds.lme",
        "falls by {} a session": "-trained.effects.estimate",
    },
    "populations": {
        "transitions is {}": "result.log_bayes_factor",
        "averages {} a trial before session 40, and {} from": (
            "own[name].groupby(own.index >= 40).mean()"
        ),
        "spends {} % of its first session in state 1, and {} %": "100 * shares[0], 100 * shares[1]",
    },
}


def agree(written, values):
    """Within the last digit that is written; a small whole number, within its rounding."""
    for text, value in zip(written, values, strict=True):
        digit = 10.0 ** -len(text.partition(".")[2])
        slack = 0.51 if digit == 1 and abs(value) < 30 else 1.01 * digit
        if not math.isclose(float(text), value, abs_tol=slack):
            return False
    return True


def reads_as(shown, printed):
    shown, printed = " ".join(shown.split()), " ".join(printed.split())
    if shown.endswith(" ..."):  # only the beginning is shown
        shown = shown.removesuffix(" ...")
        printed = " ".join(printed.split()[: len(shown.split())])
    return NUMBER.sub("#", shown) == NUMBER.sub("#", printed) and agree(
        NUMBER.findall(shown), map(float, NUMBER.findall(printed))
    )


def test_a_stale_output_is_noticed():
    assert reads_as("mean 0.75 ...", "mean  0.754\nsd 1")
    assert not reads_as("mean 0.75", "mean 0.77")
    assert not reads_as("2 states", "3 states")
    assert not reads_as("GH 4.7", "Gauss 4.7")


@pytest.mark.parametrize("page", TUTORIALS, ids=lambda page: page.stem)
def test_tutorial(page, tmp_path):
    names, outputs = run(page, tmp_path)
    for shown, printed in outputs:
        assert reads_as(shown, printed), f"the page shows\n{shown}but its code prints\n{printed}"
    assert all((tmp_path / figure).exists() for figure in figures(page))
    prose = " ".join(page.read_text("utf-8").replace("−", "-").split())
    for words, expression in CLAIMS[page.stem].items():
        found = re.search(f"({NUMBER.pattern})".join(map(re.escape, words.split("{}"))), prose)
        assert found, f"the page no longer says {words!r}"
        values = np.ravel(eval(expression, names))
        assert agree(found.groups(), values), f"{found[0]!r} should have {values}"


def test_the_counterpart_of_hmmlearn(tmp_path):
    model = run(ROOT / "docs/coming-from/hmmlearn.md", tmp_path)[0]["result"].model
    assert model.prior.transition.shape == (2, 2)
    assert model.margin(0).params.keys() == {"loc", "scale"}


def test_the_margin_that_a_contributor_adds(monkeypatch):
    monkeypatch.setattr(common, "COMMON_LAWS", {})
    page = (ROOT / "docs/extending.md").read_text("utf-8")
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], dict(vars(common)))
    law, truth = common.COMMON_LAWS["gumbel_r"](loc=1.0, scale=2.0), stats.gumbel_r(1, 2)
    y = truth.ppf(levels := np.array([1e-9, 0.3, 0.999]))
    assert_allclose(law.log_density(y), truth.logpdf(y))
    assert_allclose(law.cdf(y), levels)
    assert_allclose(law.ppf(levels), y)
    assert_allclose(law.moments, [truth.mean(), truth.std()])
