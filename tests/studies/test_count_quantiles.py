import pytest
from numpy.testing import assert_array_equal
from scipy import stats
from scipy.special import ndtr

from latentia._numerics.unit import from_scores
from latentia.margins.counts import Binomial, NegativeBinomial, Poisson


@pytest.mark.parametrize("levels", [1, 200])  # searched for, and read from a table
@pytest.mark.parametrize("shifted", [False, True])
@pytest.mark.parametrize(
    "law",
    [Poisson(mu=0.2), Poisson(mu=300.0), NegativeBinomial(n=2.0, p=0.1), Binomial(n=9, p=0.7)],
)
def test_quantiles_are_scipys(law, shifted, levels, rng):
    law = law.shifted(rng.normal(0, 0.3, 7)) if shifted else law
    z = rng.uniform(-5, 5, (levels, 7))
    expected = getattr(stats, law.dist_name).ppf(ndtr(z), **law.params)
    assert_array_equal(law.quantile(from_scores(z)), expected)
