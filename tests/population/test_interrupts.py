"""Ctrl-C leaves the best fit so far, and a checkpoint resumes it."""

import itertools
import json

import numpy as np
import pandas as pd
import pytest

import latentia
from latentia import cognitive
from latentia.cli import main
from latentia.cognitive.model import CompiledLikelihoods
from latentia.exceptions import InputError
from latentia.pmc.estimation.gradient import Likelihood
from latentia.population.likelihoods import ChainLikelihoods
from tests.oracles import populations


@pytest.fixture
def ctrl_c(monkeypatch):
    """Count a method's calls, and interrupt one of them."""

    def install(at, owner=Likelihood, name="__call__"):
        monkeypatch.undo()
        original, calls = getattr(owner, name), itertools.count()

        def method(*arguments):
            if next(calls) == at:
                raise KeyboardInterrupt
            return original(*arguments)

        monkeypatch.setattr(owner, name, method)
        return calls

    return install


@pytest.fixture(scope="module")
def y():
    return populations.simulated(1, 600, seed=0).y[0]


@pytest.mark.parametrize("gaps", [False, True])
def test_a_search_resumes_where_it_stopped(y, gaps, ctrl_c, tmp_path):
    y = np.where(gaps & (np.arange(len(y)) % 97 == 5), np.nan, y)
    options = {"states": [1, 2], "copulas": ["Gauss", "Prod"], "checkpoint": tmp_path / "kept.json"}
    calls = ctrl_c(-1)
    whole, total = latentia.fit(y, **options | {"checkpoint": None}), next(calls)
    ctrl_c(2 * total // 3)
    partial = latentia.fit(y, **options)
    assert (partial.converged, partial.reason, partial.n_states) == (False, "interrupted", 2)
    assert partial.score(y) == pytest.approx(partial.log_lik)
    assert "interrupted" in partial.summary()
    calls = ctrl_c(-1)
    resumed = latentia.fit(y, **options)
    assert next(calls) < 0.6 * total
    assert resumed.converged
    assert resumed.bic == pytest.approx(whole.bic, abs=1e-3)


def test_an_interrupt_before_any_fit_is_raised(y, monkeypatch):
    def stop(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("latentia.regimes.search.Search._explore", stop)
    with pytest.raises(KeyboardInterrupt):
        latentia.fit(y)


def test_an_interrupt_stops_a_job_that_only_uses_a_fit(y, ctrl_c):
    ctrl_c(30)
    with pytest.raises(KeyboardInterrupt):
        latentia.find_outliers(y)


def test_a_population_resumes(ctrl_c, tmp_path):
    data, path = list(populations.simulated(15, 100, seed=1).y), tmp_path / "kept.json"
    calls = ctrl_c(-1)
    whole, total = latentia.fit_population(data, 2), next(calls)
    ctrl_c(total // 4)
    partial = latentia.fit_population(data, 2, checkpoint=path)
    assert (partial.converged, partial.reason) == (False, "interrupted")
    assert "unfinished" in partial.summary()
    assert partial.log_ml > partial.pooled.log_lik
    resumed = latentia.fit_population(data, 2, checkpoint=path)
    assert resumed.converged
    assert resumed.log_ml == pytest.approx(whole.log_ml, abs=0.05)


def test_an_interrupt_keeps_a_population_with_fewer_states(ctrl_c):
    ctrl_c(1, ChainLikelihoods, "__init__")
    found = latentia.fit_population(list(populations.simulated(8, 100, seed=1).y), [1, 2])
    assert (found.n_states, found.converged, found.reason) == (1, False, "interrupted")


def test_an_interrupt_that_numba_renames_is_still_one(y, monkeypatch):
    original, calls = Likelihood.__call__, itertools.count()

    def as_numba_does(*arguments):
        if next(calls) == 60:
            raise SystemError("returned a result with an exception set") from KeyboardInterrupt()
        return original(*arguments)

    monkeypatch.setattr(Likelihood, "__call__", as_numba_does)
    assert latentia.fit(y).reason == "interrupted"


def test_subjects_resume(ctrl_c, tmp_path):
    sim = cognitive.rw1a1b_sim(
        np.column_stack([np.linspace(2, 8, 12), np.linspace(0.2, 0.7, 12)]), seed=0
    )
    choices, rewards = np.asarray(sim["choices"]), np.asarray(sim["rewards"])
    subject, block, _ = np.indices(choices.shape).reshape(3, -1)
    table = pd.DataFrame(
        {"subject": subject, "block": block, "choices": choices.ravel(), "rewards": rewards.ravel()}
    )
    calls = ctrl_c(-1, CompiledLikelihoods, "log_lik")
    whole, total = latentia.fit_subjects(table, "rw1a1b"), next(calls)
    ctrl_c(3 * total // 4, CompiledLikelihoods, "log_lik")
    partial = latentia.fit_subjects(table, "rw1a1b", checkpoint=tmp_path / "kept.json")
    assert "interrupted" in partial.summary()
    assert "lower" in str(partial.subjects.columns)
    resumed = latentia.fit_subjects(table, "rw1a1b", checkpoint=tmp_path / "kept.json")
    assert resumed.log_ml == pytest.approx(whole.log_ml, abs=0.05)


def test_other_files_are_refused_and_kept(y, tmp_path):
    latentia.fit(y, 2, copulas=None, checkpoint=(path := tmp_path / "kept.json"))
    text = path.read_text()
    for data, states in ((y[1:], 2), (y, 3)):
        with pytest.raises(InputError, match="belongs to other data or options"):
            latentia.fit(data, states, copulas=None, checkpoint=path)
    assert path.read_text() == text
    damaged = json.loads(text)
    damaged["sections"]["search"].pop()
    for content, message in ((json.dumps(damaged), "damaged"), ("my notes", "not a checkpoint")):
        path.write_text(content)
        with pytest.raises(InputError, match=message):
            latentia.fit(y, 2, copulas=None, checkpoint=path)
        assert path.read_text() == content


def test_the_command_writes_what_it_has(y, ctrl_c, tmp_path, capsys):
    np.savetxt(file := tmp_path / "y.csv", y, header="y", comments="")
    command = (
        f"fit {file} -o {tmp_path}/s.csv --save {tmp_path}/m.toml --checkpoint {tmp_path}/k".split()
    )
    ctrl_c(60)
    assert main(command) == 130
    assert "interrupted" in capsys.readouterr().out
    assert latentia.load(tmp_path / "m.toml").reason == "interrupted"
    assert main(command) == 0
    assert latentia.load(tmp_path / "m.toml").converged
