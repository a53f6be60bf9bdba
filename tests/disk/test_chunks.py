"""Chunks give what the whole series gives in memory, wherever their edges fall."""

import numpy as np
import pytest

from latentia import disk, pmc
from latentia._numerics.parallel import numerical_work
from latentia.disk import chunks as chunks_module
from latentia.disk.chunks import Chunks
from latentia.disk.likelihood import ChunkedLikelihood
from latentia.disk.series import Series
from latentia.disk.sweep import Sweep
from latentia.exceptions import InputError
from latentia.pmc.estimation.gradient import Likelihood
from latentia.pmc.gaps.grid import Planner
from latentia.pmc.observing import observe
from latentia.pmc.steps import needs_grid
from latentia.regimes.record import measured
from tests.oracles import models
from tests.studies import cases


def studied(margin, feature="plain", dependent=False):
    """With seasons, but no covariates."""
    raw = cases.tables(margin, feature, dependent)
    if "design" in raw:
        raw["design"] = {"seasons": [{"period": 7.5}]}
        for block in raw["margins"] * (feature == "margins"):
            for own in block.get("channels", [block]):
                own |= {"location_effects": {"sin1@7.5": 0.4}, "scale_effects": {}}
        raw["prior"].get("effects", {}).pop("heat", None)
    return raw


MODELS = {kind: models.example(kind) for kind in models.KINDS}
for margin, feature, dependent in [
    *(
        ("norm", feature, dependent)
        for feature in cases.FEATURES[1:]
        for dependent in (False, True)
    ),
    *((margin, "plain", False) for margin in ("poisson", "categorical", "vonmises", "joined-zero")),
    *((margin, "plain", True) for margin in ("poisson", "zero-gamma", "joined", "joined-zero")),
    ("joined", "transitions", True),
]:
    MODELS[f"{margin}-{feature}{'-linked' * dependent}"] = studied(margin, feature, dependent)
MODELS["left-right"] = models.plain(matrix=[[0.95, 0.05], [0.0, 1.0]])
MODELS["left-right"]["prior"]["initial"] = [1.0, 0.0]
MODELS["missingness"] = studied("norm", dependent=True)
MODELS["missingness"]["missingness"] = {"mechanism": "state", "rates": [0.1, 0.4]}


def drawn(raw, n, holes=()):
    model = pmc.PMCModel.from_dict(raw)
    y = pmc.simulate(model, n, 1)[1].astype(float)
    if len(holes) and not (model.pair_margins and model.d > 1):
        y[holes] = np.nan
        if model.d > 1:
            y[[20, 21, 36], 0] = np.nan
    return model, y


@numerical_work()
def assert_agreement(model, y, size, tolerance):
    """On one grid, so that quadrature does not hide a difference."""
    data = observe(model, y)
    grid = Planner(pmc.phases.expanded(model)).grid(1) if needs_grid(model, data) else None
    chunks = Chunks(Series(y), model, size)
    chunks.grids = dict.fromkeys(chunks.spans if grid else (), grid)
    assert len(chunks.spans) > 2
    whole, chunked = Likelihood(model, data, grid=grid), ChunkedLikelihood(chunks)
    log_lik, slope = whole(x := whole.start + 0.01 * (whole.box[0] < whole.box[1]))
    sweep = Sweep(moved := whole.model_at(x), chunks)
    assert sweep.log_lik == pytest.approx(log_lik, abs=tolerance)
    np.testing.assert_allclose(chunked.slope_of(x, sweep)[0], slope().gradient, 0, 1e3 * tolerance)
    sweep.measured()
    probs = np.hstack(list(sweep.probs())).T
    np.testing.assert_allclose(probs, pmc.classify(moved, y, gap_nodes=grid)[1], 0, tolerance)
    return chunks


@pytest.mark.parametrize("name", MODELS)
def test_likelihood_gradient_and_posteriors(name):
    assert_agreement(*drawn(MODELS[name], 41), 11, 1e-10)
    holes = np.r_[0, 1, 10, 12:19, 30, 45:48]
    assert_agreement(*drawn(MODELS[name], 48, holes), 11, 1e-9)


@pytest.mark.parametrize("name", ["HMC-IN", "PMC"])
@pytest.mark.parametrize("size", [2, 3, 4])
def test_the_smallest_chunks(name, size):
    assert_agreement(*drawn(MODELS[name], 13, [3, 4, 12]), size, 1e-9)


@pytest.mark.parametrize("name", ["HMC-IN", "norm-transitions-linked", "joined-plain-linked"])
def test_a_gap_of_many_chunks_is_cut(name):
    model, y = drawn(MODELS[name], 2100, np.r_[40:2050])
    spans = assert_agreement(model, y, 400, 1e-6).spans
    assert max(map(len, spans)) < 1200


def test_a_state_below_the_smallest_float_survives_an_edge():
    model = pmc.PMCModel.from_dict(MODELS["left-right"])
    y = np.r_[np.full(300, 3.0), np.full(900, 0.0)]
    assert disk.score(model, y, chunk_rows=280) == pytest.approx(pmc.classify(model, y)[2], 1e-12)


@pytest.mark.parametrize("name", ["HMC-DN", "HMC-IN-vector", "norm-phases"])
def test_classify_reports_what_memory_does(name, tmp_path):
    model, y = drawn(MODELS[name], 300, np.r_[50:75, 299])
    result = disk.classify(model, y, tmp_path / "out.npy", chunk_rows=20)
    with numerical_work():
        posterior, fields = measured(model, observe(model, y))
    for key, value in fields.items():
        np.testing.assert_allclose(getattr(result.record, key), value, atol=2e-3)
    np.testing.assert_array_equal(np.load(tmp_path / "out.npy")["state"], posterior.probs.argmax(0))


def test_what_cannot_be_cut_is_refused(monkeypatch):
    monkeypatch.setattr(chunks_module, "_LONGEST", 50)
    model, y = drawn(MODELS["PMC"], 300, np.r_[100:200])
    with pytest.raises(InputError, match=r"each of the 50 rows from row 10\d .* is missing"):
        disk.score(model, y, chunk_rows=30)
    with pytest.raises(InputError, match="covariates"):
        disk.score(pmc.PMCModel.from_dict(cases.tables("norm", "margins")), y)


def test_an_impossible_row_is_named():
    model, y = drawn(studied("gamma"), 100)
    y[77] = -1
    with pytest.raises(InputError, match="row 77 "):
        disk.score(model, y, chunk_rows=10)
