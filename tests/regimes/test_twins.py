import numpy as np

from benchmarks.models import chain
from latentia import pmc
from latentia.pmc.observations import Observations
from latentia.regimes.twins import with_better_twins


def test_all_the_rows_tell_clayton_from_the_survival_gumbel():
    raw = chain("HMC-DN", "Clayton")
    truth = pmc.PMCModel.from_dict(raw)
    data = Observations.of(pmc.simulate(truth, 60_000, 0)[1])
    raw["copulas"][1]["name"] = raw["copulas"][2]["name"] = "SGH"
    wrong = pmc.mle(pmc.PMCModel.from_dict(raw), data)[0]
    families = [type(wrong.copula(0, 0)), type(wrong.copula(0, 1))]
    with np.errstate(all="ignore"):
        found = with_better_twins(wrong, families, data.taken(slice(3000), [3000]), data)
    assert [copula.name for copula in found.copulas] == ["Clayton"] * 4
