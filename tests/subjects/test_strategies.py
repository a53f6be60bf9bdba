"""The GLM-HMM on tables."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import latentia
from latentia.cli import main
from latentia.cognitive import glmhmm_sim

COLUMNS = {"X": [1, "contrast"], "block": "session"}
SWITCHING = [0, 3, 1.5, 0.3, 0.96, 0.93]


def study(params, n=12, **options):
    """Two sessions each, with one trial in twenty missed."""
    sim = glmhmm_sim([params] * 2 * n, 200, seed=0, **options)
    session = np.arange(2 * n).repeat(200)
    table = pd.DataFrame({"subject": session // 2, "session": session % 2})
    table["contrast"], table["truth"] = sim["X"][..., 1].ravel(), sim["state"].ravel()
    return table.assign(Y=np.where(table.index % 20 == 7, np.nan, sim["Y"].ravel()))


def fitted(table, model="glmhmm", **options):
    return latentia.fit_subjects(table, model, columns=COLUMNS, n_jobs=1, **options)


def test_strategies_are_found_in_any_units():
    table = study(SWITCHING)
    found = fitted(table, ["logit", "glmhmm"])
    best = found.best
    assert best.name == "glmhmm"
    assert list(best.group.index[1:5]) == ["contrast_0", "intercept_1", "contrast_1", "p_stay_0"]
    assert (np.abs(best.group["estimate"] - SWITCHING) < best.group.eval("upper - lower")).all()
    assert best.trials["state_prob_0"].isna().equals(table["Y"].isna())
    assert (best.trials["state"] == table["truth"])[table["Y"].notna()].mean() > 0.85
    assert best.predictive_check(40)["p_value"].median() > 0.1
    scaled = fitted(table.assign(contrast=1e4 * table["contrast"]))
    assert_allclose(scaled.trials["state_prob_0"], best.trials["state_prob_0"], atol=0.01)


def test_one_strategy_is_left_to_logistic_regression():
    assert fitted(study([0.3, 1.5, 0.3, 1.5, 0.9, 0.9]), ["logit", "glmhmm"]).best.name == "logit"


def test_a_fixed_weight_names_its_state():
    found = fitted(study(SWITCHING), fixed={"contrast_0": 0.3})
    assert found.fit.law.means[0, :3] == pytest.approx([1.5, 0, 3], abs=0.4)


def test_three_states_on_the_command_line(tmp_path, capsys):
    data, out = tmp_path / "mice.csv", tmp_path / "trials.csv"
    study([0, 3, -2, 0.3, 2, 0.3, 0.96, 0.94, 0.94], 6, states=3).to_csv(data, index=False)
    flags = "-m glmhmm -c X=1,contrast -c block=session --option states=3 --jobs 1"
    assert not main(["subjects", str(data), *flags.split(), "-o", f"{out}.s", "--trials", str(out)])
    assert "p_stay_2" in capsys.readouterr().out
    trials = pd.read_csv(out).dropna()
    assert_allclose(trials.filter(like="state_prob").sum(axis=1), 1)
    assert ((trials["state"] == 0) == (trials["truth"] == 0)).mean() > 0.85
