import numpy as np
from numpy.testing import assert_array_equal

from benchmarks.models import chain
from latentia import pmc


def test_flags_on_a_long_series_are_those_of_a_filter_that_skips_them():
    model = pmc.PMCModel.from_dict(chain("HMC-DN", "Gauss", tau=0.7))
    y = pmc.simulate(model, 20_000, 0)[1]
    y[5000:5012], y[9000], y[15_000:15_003] = 9.0, -7.0, np.nan
    flags = pmc.flag_outliers(model, y, alpha=1e-4)
    assert flags.flagged[5000:5012].all()
    assert flags.flagged[9000]
    skipping = pmc.predictive_pit(model, np.where(flags.flagged, np.nan, y))
    kept = ~flags.flagged & ~np.roll(flags.flagged, 1)
    np.testing.assert_allclose(flags.pit[kept], skipping.pit[kept], atol=1e-5)
    assert_array_equal(flags.flagged, flags.pvalue < 1e-4)
