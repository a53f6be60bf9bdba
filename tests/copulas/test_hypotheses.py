"""The three tests: their reference laws, their level on seeded nulls, and their power."""

import numpy as np
import pytest
from scipy import stats

from latentia import copulas
from latentia.copulas import FAMILIES, CopulaClayton, CopulaGaussian, CopulaGH, CopulaProduct
from latentia.copulas.hypotheses import NESTINGS
from latentia.exceptions import InputError


@pytest.mark.parametrize(("name", "share"), [("Frank", 1), ("Clayton", 0.5), ("GH90", 0.5)])
def test_independence(name, share, ranked):
    tests = [
        copulas.independence_lr_test(name, ranked(CopulaProduct(), 300, k)) for k in range(300)
    ]
    statistics, p_values = np.array([(test.statistic, test.p_value) for test in tests]).T
    assert p_values == pytest.approx(np.where(statistics, share * stats.chi2.sf(statistics, 1), 1))
    assert 0.02 <= np.mean(p_values < 0.05) <= 0.08


def test_independence_is_rejected_or_the_family_refused(member, ranked):
    family, uv = type(member), ranked(member, 3000)
    if family.n_params == 1 and family.tau_range[0] <= 0 <= family.tau_range[1]:
        assert copulas.independence_lr_test(family, uv).p_value < 1e-3
    else:
        with pytest.raises(InputError, match=family.name):
            copulas.independence_lr_test(family, uv)


@pytest.mark.parametrize(("full", "sub"), [*NESTINGS, ("SBB1", "SGH"), ("SBB190", "Clayton270")])
def test_nestings_are_real(full, sub, ranked):
    """The larger family is at least as likely on the smaller one's data, but for a cap on df."""
    tau = 0.5 * sum(FAMILIES[sub].tau_range) or 0.5
    test = copulas.submodel_lr_test(full, sub, ranked(FAMILIES[sub].near(tau), 500))
    assert test.log_likelihood_full > test.log_likelihood_sub - (0.5 if sub == "Gauss" else 1e-4)
    assert test.p_value > 0.01


def test_a_larger_family_is_detected(ranked):
    uv = ranked(copulas.CopulaBB1(0.5, delta=1.4), 300)
    test = copulas.submodel_lr_test("BB1", "GH", uv)
    assert test.p_value == pytest.approx(stats.chi2.sf(test.statistic, 1) / 2)
    assert test.p_value < 1e-4
    assert copulas.submodel_lr_test("BB1", "GH", uv, B=49, seed=0).p_value == 0.02
    for pair in (("GH", "BB1"), ("SBB1", "GH"), ("BB1", "Frank")):
        with pytest.raises(InputError, match="not nested"):
            copulas.submodel_lr_test(*pair, uv)


def test_discrepancy(ranked):
    test = copulas.mle_tau_discrepancy_test
    null = [test(CopulaGH, ranked(CopulaGH(0.4), 500, seed)) for seed in range(200)]
    assert 0.02 <= np.mean([result.p_value < 0.05 for result in null]) <= 0.09
    assert test(CopulaGH, ranked(CopulaClayton(0.5), 1000)).p_value < 1e-3
    edge = test(CopulaGH, ranked(CopulaGaussian(-0.3), 100))
    assert edge.at_boundary
    assert np.isnan(edge.p_value)
