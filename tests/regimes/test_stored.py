"""A file of each released format must open, whole, in every later release."""

from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import latentia
from latentia import pmc
from latentia.exceptions import InputError

ROOT = Path(__file__).parents[2]
STORED = ROOT / "tests" / "stored"


def copied(name, folder, old="", new=""):
    (path := folder / name).write_text((STORED / name).read_text("utf-8").replace(old, new))
    return path


def test_format_1():
    path = STORED / "fit_v1.toml"
    stored = latentia.load(path)
    assert (stored.columns, stored.n_states, stored.n_obs) == (["growth"], 2, 202)
    assert stored.options["copulas"] == "Gauss"
    assert len(stored.candidates) == 1
    data = latentia.read_table(ROOT / "examples" / "us_gdp.csv")
    assert latentia.load(path, data).log_lik == pytest.approx(stored.log_lik, abs=1e-8)


def test_format_2():
    stored = latentia.load(STORED / "fit_v2.toml")
    assert (stored.columns, stored.n_params, stored.exact) == (["rain", "heat index"], 38, False)
    y = np.array([[0.0, 0.3], [1.2, np.nan], [4.0, 2.2]])
    given = {"heat": [9.0, 10, 12], "day": ["work", "rest", "rest"]}
    assert stored.score(y, covariates=given) == pytest.approx(-9.082121582276608, abs=1e-8)
    assert stored.predict(y, covariates=given)[-1] == "wet"
    assert "0 with 38.5%" in stored.summary()


def test_a_file_without_a_version():
    """The density of two rows, summed over the pairs of states."""
    model, y = pmc.PMCModel(STORED / "unversioned.toml"), np.array([0.3, 1.1])
    assert (model.N_default, model.ice_config()["max_iter"]) == (800, 30)
    assert model.missingness.to_table()["rates"] == [0.02, 0.1]
    laws = [[stats.norm(0, 1), stats.norm(0.4, 1.2)], [stats.t(7, 1.5), stats.logistic(2, 0.8)]]
    density = 0.0
    for (i, j), p in np.ndenumerate([[0.55, 0.05], [0.05, 0.35]]):
        link = model.copula(i, j).pdf([laws[i][j].cdf(y[0]), laws[j][i].cdf(y[1])])
        density += p * laws[i][j].pdf(y[0]) * laws[j][i].pdf(y[1]) * link
    assert pmc.classify(model.with_missingness(None), y)[2] == pytest.approx(np.log(density))


@pytest.mark.parametrize("version", ["version = 1\n", ""])
def test_a_stream_that_was_saved_inside_a_gap(tmp_path, version):
    stored = pmc.Stream.load(copied("stream_v1.toml", tmp_path, "\nversion = 1\n", f"\n{version}"))
    fresh = pmc.Stream(stored.model, gap_nodes=12)
    for y in (0.3, 1.9, None):
        fresh.update(y)
    np.testing.assert_allclose(stored.update(2.2).state_probs, fresh.update(2.2).state_probs, 1e-2)
    assert (stored.n_rows, stored.alpha) == (4, 0.01)
    assert stored.log_lik == pytest.approx(fresh.log_lik, abs=1e-2)


def test_a_population():
    stored = latentia.population.load(STORED / "population_v1.toml")
    assert stored.model.margin(1).params["loc"] == pytest.approx(2.616315959188234)
    y = np.array([0.1, -0.4, 2.8, 3.1, 2.2])
    scores = [stored.score(y, {"age": age}) for age in (25, 50)]
    assert scores == pytest.approx([-8.901, -8.660], abs=0.01)


def growth():
    return latentia.read_table(ROOT / "examples" / "us_gdp.csv", ["growth"])


def resume(path):
    return latentia.fit(growth(), 2, margins="norm", copulas=None, checkpoint=path)


def resume_large(path):
    y = np.tile(growth()["growth"], 3)
    return latentia.disk.fit(y, 2, margins="norm", copulas=None, excerpt=200, checkpoint=path)


def test_a_checkpoint(tmp_path):
    resumed = resume(copied("fit_checkpoint_v1.json", tmp_path))
    assert resumed.log_lik == pytest.approx(resume(None).log_lik, abs=1e-3)


def test_a_checkpoint_of_a_series_on_disk(tmp_path):
    assert not latentia.load(path := copied("large_checkpoint_v1.toml", tmp_path)).converged
    assert resume_large(path).log_lik == pytest.approx(-714.295, abs=0.01)


@pytest.mark.parametrize(
    ("name", "key", "open_it"),
    [
        ("fit_v1.toml", "format_version = ", latentia.load),
        ("stream_v1.toml", "\nversion = ", pmc.Stream.load),
        ("population_v1.toml", "\nversion = ", latentia.population.load),
        ("fit_checkpoint_v1.json", '"version": ', resume),
        ("large_checkpoint_v1.toml", "format_version = ", resume_large),
    ],
)
def test_a_later_version_is_refused_and_left_alone(tmp_path, name, key, open_it):
    content = (path := copied(name, tmp_path, key, f"{key}9")).read_bytes()
    with pytest.raises(InputError, match=rf"{name}.* version"):
        open_it(path)
    assert path.read_bytes() == content
