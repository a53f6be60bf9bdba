import numpy as np
import pytest
from scipy.stats import multivariate_normal

from latentia.exceptions import InputError
from latentia.hier.evidence import Evidence
from latentia.hier.modes import uphill_inverse


@pytest.mark.parametrize("d", [1, 2, 7])
def test_uphill_inverses_are_positive_and_leave_definite_matrices_alone(d):
    rng = np.random.default_rng(d)
    roots, units = rng.normal(size=(6, d, d + 2)), 10.0 ** rng.uniform(-6, 6, (d, 1))
    definite, signs = roots @ roots.mT, np.array([1, -1, 1, 1, -1, 1])[:, None, None]
    found = uphill_inverse(signs * definite * units * units.T) * units * units.T
    np.testing.assert_allclose(found, np.linalg.inv(definite), rtol=1e-9)
    assert np.linalg.eigvalsh(uphill_inverse(np.ones((d, d)))).min() > 0


@pytest.mark.parametrize("d", [1, 2, 7])
def test_a_gaussian_likelihood_is_forecast_exactly(d):
    rng = np.random.default_rng(d)
    roots = rng.normal(size=(5, d, d + 2))
    first, second, *noises = roots @ roots.mT
    y, old, new = rng.normal(size=(3, 3, d))

    def exact(means, covariance):
        totals = noises + covariance
        log_z = [*map(multivariate_normal.logpdf, y, means, totals)]
        precisions = np.linalg.inv(totals)
        return np.array(log_z), (precisions @ (y - means)[..., None])[..., 0], precisions

    evidence = Evidence.of(old, np.linalg.cholesky(first), np.ones(d), *exact(old, first))
    log_z, slope, curvature = exact(new, second)
    wanted = log_z, slope, curvature, (slope.T @ slope - curvature.sum(axis=0)) / 2
    for found, truth in zip(evidence.under(new, second), wanted, strict=True):
        np.testing.assert_allclose(found, truth, rtol=1e-8)


def test_a_likelihood_without_limit_is_an_error():
    zeros, curvature = np.zeros((1, 2)), np.full((1, 2, 2), np.inf)
    with pytest.raises(InputError, match="grows without limit"):
        Evidence.of(zeros, np.eye(2), np.ones(2), np.zeros(1), zeros, curvature)
