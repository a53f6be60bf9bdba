"""What every built-in copula family must do."""

import itertools
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special, stats

from latentia._numerics.parallel import numerical_work
from latentia._numerics.unit import FLOOR, Unit
from latentia.copulas.likelihood import PairSample, maximise
from latentia.copulas.registry import CopulaEnum
from latentia.exceptions import CopulaParameterError
from tests.oracles import copulas_precise as precise
from tests.oracles.copulas import log_density_and_h

FAMILIES = {row.SHORT_NAME: row.klass for row in CopulaEnum}
GRID = np.array([0.03, 0.2, 0.45, 0.7, 0.96])
U, V = (axis.ravel() for axis in np.meshgrid(GRID, GRID + 0.01))


def member(family, tau):
    """The member at τ whose extras are away from every special case."""
    params = family.near(tau).params
    if tau < family.weakest_start:
        params["tau_k"] = tau
    if "psi_u" in params:
        params["psi_u"] = params["psi_u"] ** 2
    return family(**params)


def members(*strengths):
    """Each family at these shares of its reach in τ, on each side of zero that it has."""
    cases = []
    for name, family in FAMILIES.items():
        weakest = np.clip(0, *family.tau_range)
        taus = {weakest + s * (end - weakest) for end in family.tau_range for s in strengths}
        for tau in sorted(taus - {weakest} or taus):
            cases.append(pytest.param(member(family, float(tau)), id=f"{name}({tau:g})"))
    return cases


MODERATE = pytest.mark.parametrize("copula", members(0.15, 0.6))
MIDDLE = pytest.mark.parametrize("copula", members(0.5))
EVERY_FAMILY = pytest.mark.parametrize("family", FAMILIES.values(), ids=FAMILIES)


def cdf(copula, u, v):
    return copula.cdf_array(np.column_stack(np.broadcast_arrays(u, v)))


def square(*tails):
    """Every pair of points that lie at these distances from either edge, or in the middle."""
    p = np.r_[tails, 0.5, 1 - np.array(tails[::-1])]
    return [Unit(p[rows], p[::-1][rows]) for rows in np.indices((len(p), len(p))).reshape(2, -1)]


def natives(copula):
    first = "delta7" if copula.name == "BB7" else "theta"
    return [getattr(copula, key) for key in (first, *copula.extras)][: copula.n_params]


@MODERATE
def test_margins_are_uniform(copula):
    assert_allclose([cdf(copula, GRID, 1), cdf(copula, 1, GRID)], [GRID, GRID], atol=1e-13, rtol=0)
    assert_allclose([cdf(copula, GRID, 0), cdf(copula, 0, GRID)], 0, atol=1e-14)


@MODERATE
def test_h_and_the_density_are_derivatives_of_the_cdf(copula):
    h, step = copula.conditional_cdf, 1e-6
    slope = (cdf(copula, U + step, V) - cdf(copula, U - step, V)) / (2 * step)
    assert_allclose(h(V, U), slope, atol=1e-7)
    slope = (h(V + step, U) - h(V - step, U)) / (2 * step)
    assert_allclose(copula.pdf_array(np.c_[U, V]), slope, rtol=1e-6, atol=1e-8)


@pytest.mark.parametrize("copula", members(0.3))
def test_textbook_formulas_from_tau(copula):
    block, u, v = {"name": copula.name, "tau": copula.tau_k, **copula.params}, U[::4], V[::4]
    log_c, h = log_density_and_h(block, (u, 1 - u), (v, 1 - v))
    assert_allclose(copula.logpdf_array(np.c_[u, v]), log_c, atol=1e-9, rtol=0)
    assert_allclose(copula.conditional_cdf(v, u), h, atol=1e-9, rtol=0)


@pytest.mark.parametrize("copula", members(1e-6, 0.5, 0.99))
@numerical_work()
def test_the_density_and_both_tails_of_h_against_high_precision(copula):
    u, v = square(2.0**-40, 2.0**-10, 0.3125)  # exact complements; the first is below 1e-12
    params = natives(copula)
    exact = [precise.evaluate(copula.name, params, a, b) for a, b in zip(u.p, v.p, strict=True)]
    log_c, *tails = np.transpose(exact)
    assert np.isfinite(log_c).all()
    assert_allclose(copula.logpdf_array(np.c_[u.p, v.p]), log_c, rtol=1e-10, atol=1e-9)
    h = copula._h(v, u)
    assert_allclose([h.p, h.q], tails, rtol=1e-7, atol=1e-40)


@pytest.mark.parametrize("copula", members(1e-6, 0.5, 0.99))
@numerical_work()
def test_inv_h_inverts_h_in_both_tails(copula):
    w, u = square(1e-30, 1e-12, 1e-5, 0.02, 0.3)
    h = copula._h(copula._inv_h(w, u), u)
    assert_allclose([h.p, h.q], [w.p, w.q], rtol=1e-7)


@EVERY_FAMILY
def test_every_point_of_the_box_is_a_copula_that_stays_finite(family):
    (low, high), (u, v) = family.box(), square(FLOOR, 1e-120, 1e-17, 0.01)
    for shares in itertools.product([0, 1e-9, 0.1, 0.5, 1], repeat=family.n_params):
        copula = family.with_free(low + np.array(shares) * (high - low))
        rebuilt = family(**copula.params)
        assert rebuilt.params == pytest.approx(copula.params, abs=1e-11)
        with np.errstate(all="ignore"):
            assert np.isfinite(copula._log_pdf(u, v)).all()
            assert_allclose(cdf(rebuilt, U, V), cdf(copula, U, V), atol=1e-9)
            for point in copula._h(v, u), copula._inv_h(v, u):
                assert_allclose(point.p + point.q, 1, atol=1e-9)
            mass = copula._cdf(u, v)
        assert ((mass >= 0) & (mass <= np.minimum(u.p, v.p) * (1 + 1e-9))).all()


@EVERY_FAMILY
def test_the_first_axis_is_monotone_in_tau(family):
    rest, sign = family.near(0.5 * max(family.tau_range, key=abs)).free[1:], family.tau_range[1] > 0
    for ends in family.box().T[:1]:
        taus = [family.with_free(np.r_[x, rest]).tau_k for x in np.linspace(*ends, 30)]
        assert ((np.diff(taus) > 0) == sign).all()


@EVERY_FAMILY
def test_there_is_a_start_near_any_tau(family):
    for tau in (-1, -0.99, -0.3, -1e-9, 0, 1e-9, 0.1, 0.6, 0.99, 1):
        start = family.near(tau)
        nearest = np.clip(max(tau, family.weakest_start), *family.tau_range)
        assert start.tau_k == pytest.approx(nearest, abs=0.006)  # Frank's cap is the lowest
        assert family.with_free(start.free).params == pytest.approx(start.params, abs=1e-8)


@MODERATE
def test_tau_by_quadrature(copula):
    """τ = 1 − 4 ∬ ∂C/∂u ∂C/∂v, by the trapezoid rule in logits."""
    nodes = special.expit(np.arange(-18, 18, 0.2))
    weights, (u, v) = 0.2 * nodes * (1 - nodes), np.meshgrid(nodes, nodes)
    product = copula.conditional_cdf(v, u) * copula.transposed().conditional_cdf(u, v)
    assert 1 - 4 * weights @ product @ weights == pytest.approx(copula.tau_k, abs=1e-6)


@pytest.mark.parametrize("copula", members(0.99))
def test_strong_tau_by_quadrature(copula):
    """τ = 4 E C(U, V) − 1, over u and the level of h, in which the ridge is smooth."""
    step = 0.03 if "Tawn" in copula.name else 0.25  # Tawn's draws jump off the ridge at some level
    nodes = special.expit(np.arange(-18, 18, step))
    weights, (u, w) = step * nodes * (1 - nodes), np.meshgrid(nodes, nodes)
    mass = copula.cdf_array(np.stack([u, copula.inv_h_array(w, u)], axis=-1))
    assert 4 * weights @ mass @ weights - 1 == pytest.approx(copula.tau_k, abs=1e-6)


@MIDDLE
@numerical_work()
def test_tail_coefficients_are_limits_along_the_diagonal(copula):
    """λ_L is the limit of dC(t, t)/dt = ∂C/∂u + ∂C/∂v, and λ_U its mirror image."""
    corners = Unit(np.array([1e-90, 1]), np.array([1, 1e-90]))
    first, second = copula._h(corners, corners), copula.transposed()._h(corners, corners)
    limits = first.p[0] + second.p[0], first.q[1] + second.q[1]
    if copula.name != "Student" and copula.tau_k < 0:
        assert copula.tail_dependence() == (0, 0)
    assert copula.tail_dependence() == pytest.approx(limits, abs=1e-6)


@MODERATE
def test_transposition_swaps_the_arguments(copula):
    other = copula.transposed()
    assert_allclose(other.logpdf_array(np.c_[V, U]), copula.logpdf_array(np.c_[U, V]), atol=1e-11)
    assert type(other) is FAMILIES[other.name]
    assert (other.tau_k, other.transposed().name) == (copula.tau_k, copula.name)
    assert copula.exchangeable == np.allclose(cdf(copula, U, V), cdf(copula, V, U))


@pytest.mark.parametrize("copula", members(0.2, 0.95))
def test_the_majorant_is_a_tight_bound(copula):
    levels = np.r_[special.expit(np.linspace(-37, 37, 2000)), np.linspace(0, 1, 2000)]
    for u in (1e-4, 0.6):
        v = np.r_[levels, copula.inv_h_array(levels[2000:], u)]
        top = copula.pdf_array(np.c_[0 * v + u, v]).max()
        assert top <= copula.majorant(u) <= 1.001 * top


@MIDDLE
def test_draws_fall_into_quadrants_as_the_cdf_says(copula):
    u, v = copula.sample(4000, seed=0).T
    for a, b in ((0.2, 0.7), (0.7, 0.2), (0.1, 0.1), (0.9, 0.9)):
        hits = np.count_nonzero((u <= a) & (v <= b))
        assert stats.binomtest(hits, len(u), copula.cdf([a, b])).pvalue > 1e-4


@MIDDLE
@pytest.mark.parametrize("start", [0, 0.2, 1.7])
def test_a_weighted_fit_reaches_the_maximum(copula, start, rng):
    points, weights = copula.sample(300, rng), rng.random(300)
    sample = PairSample(*(Unit(column, 1 - column) for column in points.T), weights)
    fitted = maximise(copula.near(start * copula.tau_k), sample)[0]

    def loss(x):
        return -weights @ copula.with_free(x).logpdf_array(points)

    if copula.n_params:
        best = optimize.minimize(loss, copula.free, bounds=copula.box().T)
        assert loss(fitted.free) <= best.fun + 1e-4


def _formulas(copula, io):
    first, second = Unit(io[0], io[1]), Unit(io[2], io[3])
    h, v = copula._h(first, second), copula._inv_h(first, second)
    io[0], io[1], io[2], io[3] = h.p, h.q, v.p, v.q


@EVERY_FAMILY
@numerical_work()
def test_compiled_formulas_equal_the_array_ones(family, compiled):
    for copula in {member(family, s * end) for end in family.tau_range for s in (0, 0.5, 0.95)}:
        a, b = square(1e-20, 0.02, 0.3)
        h, v = copula._h(a, b), copula._inv_h(a, b)
        values = compiled(copula, _formulas, [a.p, a.q, b.p, b.q])
        assert_allclose(values, [h.p, h.q, v.p, v.q], rtol=1e-8, atol=1e-250)
        a, b = square(FLOOR)
        assert np.isfinite(compiled(copula, _formulas, [a.p, a.q, b.p, b.q])).all()


@EVERY_FAMILY
def test_tau_zero_is_independence_where_the_family_reaches_it(family):
    if family.tau_range[0] <= 0 <= family.tau_range[1] and family.name != "Student":
        copula = family(0)
        assert (copula.tau_k, copula.pdf([0.3, 0.2])) == (0, 1)
        values = cdf(copula, U, V), copula.conditional_cdf(V, U), copula.inv_h_array(V, U)
        assert_allclose(values, [U * V, V, V], atol=1e-13, rtol=0)
        weak = member(family, 1e-9 * max(family.tau_range, key=abs))
        assert_allclose(weak.pdf_array(np.c_[U, V]), 1, rtol=1e-6)


@EVERY_FAMILY
def test_bad_parameters_are_refused(family):
    low, high = family.tau_range
    for tau in (low - 0.01, high + 0.01, 1, -1, np.nan, "0.3"):
        with pytest.raises(CopulaParameterError, match=family.name):
            family(tau)
    with pytest.raises(CopulaParameterError, match="rho"):
        family((low + high) / 2, rho=0.5)
    for key, value in itertools.product(family.extras, (0, -1, np.inf, np.nan)):
        with pytest.raises(CopulaParameterError, match=key):
            family((low + high) / 2, **{key: value})


@MIDDLE
def test_tau_changes_in_place(copula):
    copula, params = type(copula)(**copula.params), copula.params | {"tau_k": 1.1 * copula.tau_k}
    copula.pdf([0.3, 0.6])
    copula.update_tau_k(params["tau_k"])
    with pytest.raises(CopulaParameterError):
        copula.update_tau_k(2)
    assert copula.params == params
    assert copula.pdf([0.3, 0.6]) == type(copula)(**params).pdf([0.3, 0.6])


@MIDDLE
def test_a_copula_survives_pickling(copula):
    assert pickle.loads(pickle.dumps(copula)).pdf([0.3, 0.6]) == copula.pdf([0.3, 0.6])


@MIDDLE
def test_long_arrays_agree_with_short_ones(copula):
    """Long arrays take their quantiles from tables."""
    points = np.column_stack([axis.p for axis in square(1e-16, 1e-7, 0.01, 0.3, 0.4999)])
    for function in copula.logpdf_array, copula.cdf_array, lambda x: copula.inv_h_array(*x.T):
        long = function(np.tile(points, (6, 1)))
        assert_allclose(long[: len(points)], function(points), rtol=1e-11, atol=1e-12)


@MIDDLE
def test_missing_values_and_empty_arrays_pass_through(copula):
    points = np.array([[np.nan, 0.3], [0.3, np.nan], [0.3, 0.4]])
    for values in copula.logpdf_array(points), copula.cdf_array(points):
        assert np.isnan(values).tolist() == [True, True, False]
    assert np.isnan(copula.inv_h_array([np.nan, 0.3], 0.4)).tolist() == [True, False]
    assert copula.cdf_array(np.empty((0, 2))).shape == (0,)
