"""Fits to files: the same maximum as in memory, and what is left of an interrupted one."""

import pickle
import signal
import tracemalloc

import numpy as np
import pandas as pd
import pytest

import latentia
from latentia import disk, pmc
from latentia.disk import chunks
from latentia.disk.series import Series
from latentia.disk.sweep import Sweep
from latentia.exceptions import InputError
from tests.oracles import models
from tests.studies import cases

PLAIN = {"states": 2, "margins": "norm", "copulas": None}
SMALL = {"excerpt": 1200, "chunk_rows": 1900}


def simulated(raw, n=6000):
    return pmc.simulate(pmc.PMCModel.from_dict(raw), n, 0)[1].astype(float)


@pytest.fixture(scope="module")
def y():
    values = simulated(models.plain())
    values[1890:1910] = np.nan
    return values


@pytest.mark.parametrize("kind", ["plain", "copula with gaps", "season", "channels"])
def test_the_same_fit_as_in_memory(kind, y, tmp_path):
    options, y = dict(PLAIN), y.copy()
    if kind == "copula with gaps":
        y, options["copulas"] = simulated(models.example("HMC-DN")), "Gauss"
        y[::97] = np.nan
    elif kind == "season":
        y += np.sin(np.arange(len(y)) * 2 * np.pi / 24)
        options |= {"season": {24: 1}, "effects": "location"}
    elif kind == "channels":
        y = simulated(cases.tables("joined"))
        y[::50, 0], options["margins"] = np.nan, {"y0": "norm", "y1": "gamma"}
    np.save(path := tmp_path / "y.npy", y)
    found = disk.fit(path, out=tmp_path / "states.parquet", **options, **SMALL)
    wanted = latentia.fit(y, **options)
    assert (found.converged, found.n_params) == (True, wanted.n_params)
    assert found.passes < (25 if "copula" in kind else 12)  # its states are hard to tell apart
    assert found.bic == pytest.approx(wanted.bic, abs=0.01)
    table = pd.read_parquet(tmp_path / "states.parquet")
    np.testing.assert_allclose(table[["prob_0", "prob_1"]], found.apply(y).probs, atol=1e-4)
    ours, theirs = found.standard_errors(), wanted.standard_errors()
    assert list(ours.index) == list(theirs.index)
    # Within 0.01 of the same BIC, estimates lie within a tenth of a standard error.
    assert (abs(ours["estimate"] - theirs["estimate"]) < 0.1 * theirs["se"]).all()
    np.testing.assert_allclose(ours["se"], theirs["se"], rtol=0.02)
    assert latentia.load(found.save(tmp_path / "fit.toml")).summary() == found.summary()


def test_errors_on_request_and_rows_that_stay_on_disk(y):
    found = disk.fit(y, **PLAIN, **SMALL)
    narrow, usual = found.standard_errors(level=0.5), found.standard_errors()
    np.testing.assert_allclose(narrow["se"], usual["se"], rtol=0.01)
    assert (narrow["upper"] < usual["upper"]).all()
    assert len(found.apply(y[:50]).states) == 50
    with pytest.raises(InputError, match="the rows are on disk"):
        _ = found.states


def test_a_value_that_the_excerpt_rules_out_is_added_to_it():
    y = simulated(cases.tables("gamma"))
    taken = {row for window in Series(y).windows(1200, 4) for row in window}
    y[max({*range(len(y))} - taken)] = -0.1
    found = disk.fit(y, 2, margins=["gamma", "norm"], copulas=None, **SMALL)
    assert found.converged
    assert found.log_lik == pytest.approx(found.score(y))


def test_copulas_that_cannot_be_cut_are_left_out(monkeypatch):
    monkeypatch.setattr(chunks, "_LONGEST", 50)
    y = simulated(cases.tables("joined", dependent=True), 1200)
    y[250:700, 0] = np.nan
    found = disk.fit(y, 1, margins="norm", chunk_rows=300)
    assert not found.model.copulas
    assert "were left out" in found.summary()


def interrupt_at(monkeypatch, count):
    """Send Ctrl-C as the rows are about to be filtered for the `count`th time."""
    calls, begin = iter(range(1, 10**6)), Sweep.__init__

    def counted(self, model, chunks):
        if len(chunks.spans) == 4 and next(calls) == count:
            signal.raise_signal(signal.SIGINT)
        begin(self, model, chunks)

    monkeypatch.setattr(Sweep, "__init__", counted)
    monkeypatch.setattr("latentia.disk.ascent._LEAST_SAMPLE", 1500)


@pytest.mark.parametrize("count", [1, 3])
def test_an_interrupted_fit_resumes(y, tmp_path, monkeypatch, count):
    whole = disk.fit(y, **PLAIN, **SMALL)
    options = {"checkpoint": tmp_path / "kept.toml", "out": tmp_path / "out.npy", **PLAIN, **SMALL}
    interrupt_at(monkeypatch, count)
    stopped = disk.fit(y, **options)
    assert (stopped.converged, stopped.reason) == (False, "interrupted")
    assert "unfinished" in stopped.summary()
    assert [path.name for path in tmp_path.iterdir()] == ["kept.toml"]
    assert not latentia.load(tmp_path / "kept.toml").converged
    if count > 1:
        assert stopped.log_lik == pytest.approx(stopped.score(y))
    monkeypatch.setattr("latentia.disk.fitting.Fitting._search", None)
    resumed = disk.fit(y, **options)
    assert resumed.converged
    assert resumed.log_lik == pytest.approx(whole.log_lik, abs=1e-3)
    assert resumed.findings == whole.findings


def test_a_checkpoint_of_another_fit_is_refused(y, tmp_path):
    options = {"checkpoint": (path := tmp_path / "kept.toml"), **PLAIN, **SMALL}
    found = disk.fit(y, max_passes=1, **options)
    assert "max_passes" in found.reason
    text, other = path.read_text(), y.copy()
    other[-1] += 1e-9
    with pytest.raises(InputError, match="belongs to other data"):
        disk.fit(other, **options)
    with pytest.raises(InputError, match="another value of states"):
        disk.fit(y, **options | {"states": 3})
    assert path.read_text() == text
    found.save(path)
    with pytest.raises(InputError, match="no checkpoint"):
        disk.fit(y, **options)


def test_memory_does_not_grow_with_the_rows(tmp_path):
    model, peaks = pmc.PMCModel.from_dict(models.plain()), []
    for n in (10_000, 2_000_000, 6_000_000):
        np.save(tmp_path / "y.npy", np.resize(np.arange(4, dtype="f4"), n))
        tracemalloc.start()
        disk.classify(model, tmp_path / "y.npy", tmp_path / "out.npy", chunk_rows=50_000)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < peaks[1] + 2e6


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"copula": None}, "did you mean 'copulas'"),
        ({"covariates": [1]}, "takes no covariates"),
        ({"out": "states.txt"}, "must end in"),
        ({"excerpt": 0}, "excerpt must be"),
    ],
)
def test_bad_options(y, options, message):
    with pytest.raises(InputError, match=message):
        disk.fit(y, **options)


def test_errors_rest_on_a_sample_only_if_it_is_fair(monkeypatch):
    monkeypatch.setattr("latentia.disk.fitting._ERRORS_WORK", 0)
    y, options = simulated(models.plain(), 400_000), {"excerpt": 4000, **PLAIN}
    found = disk.fit(y, **options)
    assert "rest on a sample" in found.summary()
    exact = found.standard_errors(all_rows=True)
    np.testing.assert_allclose(found.standard_errors()["se"], exact["se"], rtol=0.05)
    y[123_456] = 60
    found = disk.fit(y, **options)
    assert not found.record.errors
    assert found.log_lik == pytest.approx(pmc.mle(found.model, y)[1].log_liks[-1], abs=0.01)


def test_a_view_of_a_mapped_file_is_not_overwritten_and_the_result_pickles(y, tmp_path):
    np.save(path := tmp_path / "y.npy", y)
    with pytest.raises(InputError, match="also an input"):
        disk.fit(np.asarray(np.load(path, mmap_mode="r"))[1:], **PLAIN, out=path)
    with pytest.raises(InputError, match="is a folder"):
        disk.fit(tmp_path)
    result = disk.fit(path, **PLAIN, **SMALL)
    assert pickle.loads(pickle.dumps(result)).log_lik == result.log_lik
