"""The ends of a margin's support, and parameters that a model leaves out."""

import numpy as np
import pytest
from scipy import stats

from latentia.margins import make_margin
from tests.contracts.test_margins import CASES

EVERY_LAW = pytest.mark.parametrize(("name", "params"), CASES)


@EVERY_LAW
def test_levels_zero_and_one_are_the_ends_of_the_support(name, params):
    ends = getattr(stats, name).support(**params)
    assert tuple(make_margin(name, params).ppf([0, 1])) == ends


@EVERY_LAW
def test_the_cdf_is_zero_up_to_the_support(name, params):
    low = getattr(stats, name).support(**params)[0]
    assert make_margin(name, params).cdf([low - 1, low]).tolist() == [0, 0]


@pytest.mark.parametrize("name", ["logistic"])
@pytest.mark.parametrize("key", ["loc", "scale"])
def test_a_fit_moves_only_the_parameters_that_are_named(name, key, rng):
    y = rng.normal(0.5, 2, 200)
    fitted = make_margin(name, {key: 1.0}).fit(y, np.ones(200), 1e-9)
    fixed = {"fscale": 1} if key == "loc" else {"floc": 0}
    expected = dict(zip(("loc", "scale"), getattr(stats, name).fit(y, **fixed), strict=True))
    assert fitted.params == pytest.approx({key: expected[key]}, rel=1e-3)
