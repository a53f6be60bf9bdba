"""Refitting many simulated samples at once gives what each would give alone."""

import numpy as np
import pytest
from scipy.stats import kendalltau, multivariate_normal, norm

from latentia import copulas
from latentia._numerics.ranks import Repairings
from latentia.copulas import pairings
from latentia.copulas.observations import Observations
from latentia.copulas.points import as_unit

STACKABLE = [name for name, family in copulas.FAMILIES.items() if family.stackable]


@pytest.mark.parametrize("n", [4, 15, 16, 17, 256, 300])
@pytest.mark.parametrize("digits", [0, 1, 15])
def test_rank_statistics_against_every_pair(n, digits):
    rng = np.random.default_rng(n)
    first, second = np.sort(rng.normal(size=(2, n)).round(digits))
    partners = np.array([rng.permutation(n) for _ in range(3)])
    for x, counts, tau in zip(first[partners], *Repairings(first, second)(partners), strict=True):
        assert (counts == ((x <= x[:, None]) & (second <= second[:, None])).sum(axis=1)).all()
        assert tau == pytest.approx(kendalltau(x, second)[0], abs=1e-14)


@pytest.mark.parametrize("method", ["tau", "mle"])
@pytest.mark.parametrize("name", STACKABLE)
def test_a_stack_equals_its_rows_fitted_alone(name, method):
    family, n = copulas.FAMILIES[name], 80
    draws = [copulas.CopulaGaussian(tau).sample(n, 1) for tau in (-0.9, -0.4, 0.02, 0.15, 0.5, 0.9)]
    stack = [pairings.Pairings(Observations.of(uv, None, False)) for uv in draws]
    with np.errstate(all="ignore"):
        found = stack[0].distances(family, method, np.array([row.observed for row in stack]))
    for uv, distance in zip(draws, found, strict=True):
        fit = family.fit(uv, method)
        gaps = (uv <= uv[:, None]).all(axis=2).mean(axis=1) - fit.copula.cdf_array(fit.uv)
        assert distance == pytest.approx(gaps @ gaps, rel=1e-8 if method == "tau" else 1e-3)


@pytest.mark.parametrize("tau", [-0.99, -0.5, 0.0, 0.1, 0.55, 0.8, 0.999])
def test_the_coarse_gaussian_cdf(tau):
    copula = copulas.CopulaGaussian(tau)
    uv = np.concatenate([copula.sample(40, 0), np.random.default_rng(0).random((40, 2)) ** 3])
    law = multivariate_normal(cov=[[1, copula.theta], [copula.theta, 1]])
    found = copula._coarse_cdf(as_unit(uv[:, 0]), as_unit(uv[:, 1]))
    assert found == pytest.approx(law.cdf(norm.ppf(uv)), abs=1e-11)


@pytest.mark.parametrize(("name", "method"), [("Gauss", "tau"), ("GH", "mle"), ("BB1", "tau")])
def test_blocks_change_no_replicate(name, method, monkeypatch):
    fit = copulas.FAMILIES[name].fit(copulas.CopulaGH(0.55).sample(700, 0), method)
    together = fit.gof_test(B=25, seed=1).bootstrap_stats
    monkeypatch.setattr(pairings, "_HELD", 0)
    assert (fit.gof_test(B=25, seed=1).bootstrap_stats == together).all()


def test_a_subclass_is_not_assumed_to_stack():
    assert not type("Mine", (copulas.CopulaClayton,), {}).stackable
