import numpy as np
import pytest

import latentia
from latentia.exceptions import InputError

hmm = pytest.importorskip("hmmlearn.hmm")

RNG = np.random.default_rng(0)
HIGH = (np.cumsum(RNG.random(200) < 0.1) % 2)[:, None]
REALS = 3 * HIGH + RNG.normal(size=(200, 3)) @ RNG.normal(size=(3, 3))
COUNTS = RNG.poisson(1 + 5 * HIGH, (200, 2))
KINDS = ("spherical", "diag", "full", "tied")
CASES = [(hmm.GaussianHMM(2, kind), REALS[:, :d]) for kind in KINDS for d in (1, 2, 3)]
CASES += [(hmm.PoissonHMM(2), COUNTS[:, :d]) for d in (1, 2)]
CASES += [(hmm.CategoricalHMM(3), COUNTS[:, :1] // 3), (hmm.GaussianHMM(1), REALS)]


@pytest.mark.parametrize(("theirs", "X"), CASES)
def test_the_chain_is_the_same(theirs, X, tmp_path):
    theirs.set_params(random_state=0, n_iter=5).fit(X)
    ours = latentia.from_hmmlearn(theirs)
    applied = latentia.load(ours.save(tmp_path / "m.toml"), X)
    assert ours.score(X) == pytest.approx(theirs.score(X), rel=1e-10)
    assert applied.smoothed_probs == pytest.approx(theirs.predict_proba(X), abs=1e-8)
    assert np.array_equal(applied.path, theirs.predict(X))
    assert ours.score([X[:70], X[70:]]) == pytest.approx(theirs.score(X, [70, 130]), rel=1e-10)


def test_parameters_that_were_set_by_hand():
    theirs = hmm.GaussianHMM(2, "spherical")
    theirs.startprob_, theirs.transmat_ = np.array([1.0, 0]), np.array([[0.9, 0.1], [0, 1]])
    theirs.means_, theirs.covars_ = np.array([[0.0, 0], [3, 3]]), np.array([1.0, 2])
    X = REALS[:, :2]
    assert latentia.from_hmmlearn(theirs).score(X) == pytest.approx(theirs.score(X), rel=1e-10)


@pytest.mark.parametrize(
    ("model", "message"),
    [(hmm.GMMHMM(), "not GMMHMM"), (hmm.PoissonHMM(), "not fitted"), ("m.pkl", "not str")],
)
def test_other_things_are_refused(model, message):
    with pytest.raises(InputError, match=message):
        latentia.from_hmmlearn(model)
