import numpy as np

from latentia import pmc
from tests.gaps.cases import SHORT, holed
from tests.oracles.models import example


def test_viterbi_takes_no_forbidden_step_inside_a_gap():
    raw = example("HMC-DN", 3, matrix=[[1, 1, 0], [0, 1, 1], [1, 0, 1]])
    model = pmc.PMCModel.from_dict(raw)
    for seed in range(10):
        path = pmc.viterbi(model, holed(raw, SHORT, seed))
        assert np.all(model.transition_A[path[:-1], path[1:]] > 0)
