import numpy as np
import pytest

import latentia
from benchmarks.models import chain
from benchmarks.search import outcome
from latentia import pmc
from latentia.pmc.estimation.findings import collapses
from latentia.pmc.estimation.posterior import Posterior
from latentia.pmc.observations import Observations
from latentia.regimes.candidate import improve, promise


def _names(model):
    return [copula.name for copula in model.copulas]


def test_more_rows_than_the_excerpt_tell_clayton_from_the_survival_gumbel():
    y = pmc.simulate(pmc.PMCModel.from_dict(chain("HMC-DN", "Clayton")), 60_000, 0)[1]
    model = latentia.fit(y, 2, margins="norm", copulas=["SGH", "Clayton"]).model
    assert _names(model) == ["Clayton"] * 4


def test_heavy_margins_do_not_hide_a_copula_with_light_tails():
    raw = chain("HMC-DN", "Frank", dist="t", df=5.0)
    model = latentia.fit(pmc.simulate(pmc.PMCModel.from_dict(raw), 6000, 0)[1], 2).model
    assert _names(model)[::3] == ["Frank"] * 2
    assert model.margins[0].dist_name == "t"


@pytest.mark.parametrize("seed", [125, 129])
def test_a_margin_and_a_copula_that_stand_in_for_each_other_are_told_apart(seed):
    assert outcome(2000, seed, states=2)[0] < 1


def test_states_that_have_come_to_alternate_get_other_starts():
    assert outcome(20_000, 1002, states=2)[0] < 1


def test_a_promise_is_a_little_above_the_refit():
    truth = pmc.PMCModel.from_dict(chain("HMC-DN", "GH"))
    data = Observations.of(pmc.simulate(truth, 5000, 1)[1])
    before, after = (improve(truth, data, steps).log_lik for steps in (0, 100))
    assert after < promise(truth, data) < after + 1.5 * (after - before)


@pytest.mark.parametrize(("held", "causes"), [(False, []), (True, ["repeats"])])
def test_a_state_that_lives_on_repeated_rows_has_collapsed(held, causes):
    raw = chain("HMC-DN")
    raw["copulas"][0]["tau"] = 0.99
    model = pmc.PMCModel.from_dict(raw)
    states, y = pmc.simulate(model, 2000, 0)
    for row in np.flatnonzero((states[1:] == 0) & (states[:-1] == 0)) if held else ():
        y[row + 1] = y[row]
    found = collapses(model, Posterior.under(model, Observations.of(y)))
    assert [finding.cause for finding in found] == causes
