import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import latentia
from latentia import RegimeModel
from latentia.exceptions import InputError

PLAIN = {"margins": "norm", "copulas": None}
RNG = np.random.default_rng(0)
HIGH = np.cumsum(RNG.random(400) < 0.08) % 2
X = 6.0 * HIGH[:, None] + RNG.normal(size=(400, 2))
ORDERED = dict.fromkeys(
    ("check_methods_sample_order_invariance", "check_methods_subset_invariance"),
    "a row's state depends on its neighbours",
)


@parametrize_with_checks([RegimeModel(2, **PLAIN)], expected_failed_checks=lambda _: ORDERED)
def test_the_estimator_checks(estimator, check):
    check(estimator)


def test_a_grid_search_over_a_pipeline_finds_the_states():
    pipeline = make_pipeline(StandardScaler(), RegimeModel(**PLAIN))
    search = GridSearchCV(pipeline, {"regimemodel__states": [1, 2]}, cv=TimeSeriesSplit(2)).fit(X)
    assert search.best_params_ == {"regimemodel__states": 2}
    assert np.array_equal(pickle.loads(pickle.dumps(search)).predict(X), HIGH)


def test_lengths_cut_the_rows_into_sequences():
    model = RegimeModel(2, **PLAIN).fit(X, lengths=[150, 250])
    result = latentia.fit([X[:150], X[150:]], 2, **PLAIN)
    assert model.score(X, lengths=[150, 250]) == pytest.approx(result.log_lik / 400)
    assert model.predict_proba(X, lengths=[150, 250]) == pytest.approx(result.probs)
    with pytest.raises(InputError, match="add up to 399"):
        model.predict(X, lengths=[399])
    for method in (model.fit, model.fit_predict, model.score):  # as hmmlearn takes them
        with pytest.raises(InputError, match="lengths="):
            method(X, [150, 250])


@pytest.mark.parametrize("framed", [True, False])
def test_covariates_travel_in_x_and_labels_name_the_states(framed):
    heat, modes = RNG.normal(size=400), pd.Series(np.where(HIGH, "busy", "idle"))
    table = pd.DataFrame({"heat": heat, "flow": X[:, 0] + 3 * heat})
    table, key = (table, "heat") if framed else (table.to_numpy(), 0)
    model = RegimeModel(covariates=[key], effects="location", **PLAIN)
    model.fit(table[:300], labels=modes.where(modes.index % 20 == 0)[:300])
    assert np.array_equal(model.predict(table[300:]), modes[300:])
    y, states = model.sample(400, covariates={"heat" if framed else "x0": heat})
    assert (y[:, 0] - 3 * heat)[states == "busy"].mean() == pytest.approx(6, abs=0.3)


def test_categories_come_back_as_names():
    table = pd.DataFrame({"sky": np.where(HIGH, "wet", "dry")})
    y, states = RegimeModel(2).fit(table).sample(50, random_state=1)
    assert y.shape == (50, 1)
    assert len({*zip(y[:, 0], states, strict=True)}) == len({*y[:, 0]} & {"wet", "dry"}) == 2


def test_scikit_learn_is_optional():
    code = "import sys; sys.modules['sklearn'] = None; import latentia; latentia.from_hmmlearn; "
    done = subprocess.run([sys.executable, "-c", code + "latentia.RegimeModel"], stderr=-1)
    assert done.stderr.decode().strip().endswith("pip install 'latentia[sklearn]'")
