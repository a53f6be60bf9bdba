"""What every registered copula family must do."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special, stats

from latentia._numerics.parallel import numerical_work
from latentia._numerics.unit import Unit
from latentia.copulas import FAMILIES
from latentia.copulas.likelihood import PairSample, maximise
from latentia.errors import CopulaParameterError
from tests.oracles.copulas import KNOWN, log_density_and_h

GRID = np.array([0.03, 0.2, 0.45, 0.7, 0.96])
U, V = (axis.ravel() for axis in np.meshgrid(GRID, GRID + 0.01))


def members(*strengths):
    """Each family with |τ| at these shares of its reach, on each side of zero that it has."""
    return [
        pytest.param(family(tau), id=f"{name}({tau:g})")
        for name, family in FAMILIES.items()
        for tau in sorted({s * end for end in family.tau_range for s in strengths if end} or {0.0})
    ]


MODERATE = pytest.mark.parametrize("copula", members(0.15, 0.6))
EVERY_FAMILY = pytest.mark.parametrize("family", FAMILIES.values(), ids=FAMILIES)


def cdf(copula, u, v):
    return copula.cdf_array(np.column_stack(np.broadcast_arrays(u, v)))


@MODERATE
def test_margins_are_uniform(copula):
    assert_allclose([cdf(copula, GRID, 1), cdf(copula, 1, GRID)], [GRID, GRID], atol=1e-10)
    assert_allclose([cdf(copula, GRID, 0), cdf(copula, 0, GRID)], 0, atol=1e-14)


@MODERATE
def test_h_and_the_density_are_derivatives_of_the_cdf(copula):
    h, step = copula.conditional_cdf, 1e-6
    slope = (cdf(copula, U + step, V) - cdf(copula, U - step, V)) / (2 * step)
    assert_allclose(h(V, U), slope, atol=1e-7)
    slope = (h(V + step, U) - h(V - step, U)) / (2 * step)
    assert_allclose(copula.pdf_array(np.c_[U, V]), slope, rtol=1e-6, atol=1e-8)


@pytest.mark.parametrize("copula", [m for m in members(0.15, 0.6) if m.values[0].name in KNOWN])
def test_textbook_formulas(copula):
    block = {"name": copula.name, "tau": copula.tau_k, **copula.params}
    log_c, h = log_density_and_h(block, (U, 1 - U), (V, 1 - V))
    assert_allclose(copula.logpdf_array(np.c_[U, V]), log_c, atol=1e-10)
    assert_allclose(copula.conditional_cdf(V, U), h, atol=1e-10)


@pytest.mark.parametrize("copula", members(1e-6, 0.5, 0.98))
def test_inv_h_inverts_h(copula):
    levels = [1e-5, 0.02, 0.3, 0.5, 0.85, 1 - 1e-5]
    w, u = np.meshgrid(levels, levels)
    assert_allclose(copula.conditional_cdf(copula.inv_h_array(w, u), u), w, rtol=1e-5, atol=1e-9)


@pytest.mark.parametrize("copula", members(1e-9, 0.99))
def test_corners_stay_finite(copula):
    edges = [0, 1e-13, 0.5, 1 - 1e-13, 1]
    u, v = (axis.ravel() for axis in np.meshgrid(edges, edges))
    assert np.isfinite(copula.logpdf_array(np.c_[u, v])).all()
    for values in (cdf(copula, u, v), copula.conditional_cdf(v, u), copula.inv_h_array(v, u)):
        assert ((values >= 0) & (values <= 1)).all()


@MODERATE
def test_tau_by_quadrature(copula):
    """τ = 1 − 4 ∬ ∂C/∂u ∂C/∂v, by the trapezoid rule in logits."""
    nodes = special.expit(np.arange(-18, 18, 0.2))
    weights, (u, v) = 0.2 * nodes * (1 - nodes), np.meshgrid(nodes, nodes)
    product = copula.conditional_cdf(v, u) * copula.transposed().conditional_cdf(u, v)
    assert 1 - 4 * weights @ product @ weights == pytest.approx(copula.tau_k, abs=1e-6)


@MODERATE
def test_transposition_swaps_the_arguments(copula):
    other = copula.transposed()
    assert_allclose(other.logpdf_array(np.c_[V, U]), copula.logpdf_array(np.c_[U, V]), atol=1e-11)
    assert (other.tau_k, other.transposed().name) == (copula.tau_k, copula.name)
    assert copula.exchangeable == np.allclose(cdf(copula, U, V), cdf(copula, V, U))


@pytest.mark.parametrize("copula", members(0.5))
def test_draws_fall_into_quadrants_as_the_cdf_says(copula):
    u, v = copula.sample(4000, seed=0).T
    for a, b in ((0.2, 0.7), (0.7, 0.2), (0.1, 0.1), (0.9, 0.9)):
        hits = np.count_nonzero((u <= a) & (v <= b))
        assert stats.binomtest(hits, len(u), copula.cdf([a, b])).pvalue > 1e-4


@pytest.mark.parametrize("copula", members(0.5))
def test_a_weighted_fit_reaches_the_maximum(copula, rng):
    points, weights = copula.sample(300, rng), rng.random(300)
    sample = PairSample(*(Unit(column, 1 - column) for column in points.T), weights)
    fitted = maximise(copula.near(copula.tau_k / 5), sample)[0]

    def loss(tau):
        return -weights @ type(copula)(**{**fitted.params, "tau_k": tau}).logpdf_array(points)

    best = optimize.minimize_scalar(loss, bounds=sorted(copula.tau_k * np.array([0.5, 1.5])))
    assert fitted.tau_k == pytest.approx(best.x, abs=1e-4)
    assert loss(fitted.tau_k) <= -weights @ copula.logpdf_array(points)


def _invert(copula, io):
    v = copula._inv_h(Unit(io[0], 1 - io[0]), Unit(io[1], 1 - io[1]))
    io[0], io[1] = v.p, v.q


@pytest.mark.parametrize("copula", members(0.5))
@numerical_work()
def test_the_compiled_inverse_equals_the_array_one(copula, compiled):
    v = copula.inv_h_array(V, U)
    assert_allclose(compiled(copula, _invert, [V, U]), [v, 1 - v], rtol=1e-10)


@EVERY_FAMILY
def test_bad_parameters_are_refused(family):
    low, high = family.tau_range
    for tau in (low - 0.01, high + 0.01, 1, -1, np.nan, "0.3"):
        with pytest.raises(CopulaParameterError, match=family.name):
            family(tau)
    with pytest.raises(CopulaParameterError, match="rho"):
        family((low + high) / 2, rho=0.5)


@EVERY_FAMILY
def test_a_copula_survives_pickling(family):
    copula = family(sum(family.tau_range) / 2)
    assert pickle.loads(pickle.dumps(copula)).pdf([0.3, 0.6]) == copula.pdf([0.3, 0.6])


@pytest.mark.parametrize(
    ("name", "tau", "theta", "point", "value"),
    [
        ("Frank", 0.5, 5.736283, (0.3, 0.7), 0.288501),
        ("Joe", 0.5, 2.856257, (0.3, 0.7), 0.286326),
        ("Clayton90", -0.5, 2, (0.2, 0.7), 0.080221),
        ("Clayton270", -0.5, 2, (0.2, 0.7), 0.031237),
    ],
)
def test_check_values(name, tau, theta, point, value):
    copula = FAMILIES[name](tau_k=tau)
    assert (copula.theta, copula.cdf(point)) == pytest.approx((theta, value), abs=5e-7)


def test_gumbel_at_zero_is_exactly_independent_and_continuous():
    assert FAMILIES["GH"](0.0).pdf([0.3, 0.2]) == 1
    assert FAMILIES["GH"](1e-9).pdf([0.3, 0.2]) == pytest.approx(1, abs=1e-8)
