import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from benchmarks.models import gaussian_hmm
from latentia import pmc
from tests.oracles import chains, paths


@pytest.mark.parametrize("jump", [0, 300])
def test_zeros_among_many_states_stay_exact_even_where_the_data_defy_them(jump):
    raw = gaussian_hmm(6)
    band = np.eye(6) * 8 + np.eye(6, k=1) + np.eye(6, k=-1)
    raw["prior"]["A"] = (band / band.sum(axis=1, keepdims=True)).tolist()
    model = pmc.PMCModel.from_dict(raw)
    y = pmc.simulate(model, 1200, 0)[1]
    y[600:602] += [-jump, jump]
    truth = paths.by_recursion(*chains.Chain(raw).logs(y))
    _, probs, log_lik = pmc.classify(model, y)
    assert log_lik == pytest.approx(truth.log_lik, rel=1e-12)
    assert_allclose(probs, truth.smoothed, atol=1e-9)
    assert_allclose(pmc.forward(model, y)[0], truth.filtered, atol=1e-9)
    assert_array_equal(pmc.viterbi(model, y), truth.path)
    assert_array_equal(pmc.mle(model, y, {"max_iter": 8})[0].transition_A == 0, band == 0)
