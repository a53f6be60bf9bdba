"""What is particular to some families: check values, constraints, caps and the registry."""

import itertools
import math

import pytest

from latentia.copulas.registry import FAMILIES, CopulaEnum
from latentia.exceptions import CopulaParameterError
from tests.oracles.copulas_precise import elliptical_cdf


@pytest.mark.parametrize(
    ("name", "extras", "native", "value"),
    [
        ("Frank", {}, 5.736283, 0.288501),
        ("Joe", {}, 2.856257, 0.286326),
        ("Galambos", {}, 1.284822, 0.285632),
        ("HuslerReiss", {}, 1.803676, 0.286693),
        ("tEV", {"nu": 4}, 0.873791, 0.284523),
        ("Tawn1", {"psi": 0.8}, 2.422417, 0.275169),
        ("Tawn2", {"psi": 0.8}, 2.422417, 0.289701),
        ("BB7", {"theta7": 1.5}, 1.564685, 0.283931),
        ("BB8", {"delta8": 0.8}, 4.503815, 0.287866),
    ],
)
def test_check_values(name, extras, native, value):
    copula = FAMILIES[name](tau_k=0.5, **extras)
    found = copula.delta7 if name == "BB7" else copula.theta, copula.cdf([0.3, 0.7])
    assert found == pytest.approx((native, value), abs=5e-7)


@pytest.mark.parametrize(("name", "value"), [("Clayton90", 0.080221), ("Clayton270", 0.031237)])
def test_check_values_of_rotations(name, value):
    copula = FAMILIES[name](tau_k=-0.5)
    assert (copula.theta, copula.cdf([0.2, 0.7])) == pytest.approx((2, value), abs=5e-7)


@pytest.mark.parametrize("tau", [-0.8, 0.3, 0.99])
@pytest.mark.parametrize("df", [None, 2.001, 30])
def test_elliptical_cdfs_against_high_precision(tau, df):
    copula = FAMILIES["Student"](tau, df=df) if df else FAMILIES["Gauss"](tau)
    params = [copula.theta, df] if df else [copula.theta]
    for u, v in [(1e-9, 2e-9), (1e-3, 0.6), (0.5, 0.5), (0.4, 0.41), (0.02, 0.003), (0.99, 0.9)]:
        assert abs(copula.cdf([u, v]) - elliptical_cdf(params, u, v)) < 1e-11 * min(u, v)


@pytest.mark.parametrize(
    ("name", "extras", "limit"),
    [
        ("BB1", {"delta": 1}, "Clayton"),
        ("BB1", {"delta": 2 - 1e-10}, "GH"),
        ("BB6", {"delta6": 1}, "Joe"),
        ("BB6", {"delta6": 2}, "GH"),
        ("BB7", {"theta7": 1}, "Clayton"),
        ("BB7", {"theta7": 2.8562572}, "Joe"),
        ("BB8", {"delta8": 1}, "Joe"),
        ("BB8", {"delta8": 1e-6 * 0.6}, "Frank"),
        ("Tawn3", {}, "GH"),
    ],
)
def test_nested_families(name, extras, limit):
    for point in itertools.product([0.01, 0.4, 0.98], repeat=2):
        expected = FAMILIES[limit](0.5).pdf(point)
        assert FAMILIES[name](0.5, **extras).pdf(point) == pytest.approx(expected, rel=1e-5)


def test_tau_where_its_formula_is_zero_over_zero():
    assert FAMILIES["Joe"](2 - math.pi**2 / 6).theta == pytest.approx(2, abs=1e-11)
    assert FAMILIES["BB7"](0.5, theta7=2).delta7 == pytest.approx(1, abs=1e-12)
    for name, slope in ("Frank", 1 / 9), ("AMH", 2 / 9):
        assert FAMILIES[name](1e-9).theta == pytest.approx(1e-9 / slope, rel=1e-5)
    assert math.log(FAMILIES["Plackett"](1e-9).theta) == pytest.approx(4.5e-9, rel=1e-5)


@pytest.mark.parametrize(
    ("name", "params", "limits"),
    [
        ("BB1", {"tau_k": 0.2}, {"delta": 1.25}),
        ("BB1", {"tau_k": 0.5, "delta": 2}, {"delta": 2}),
        ("SBB190", {"tau_k": -0.2, "delta": 3}, {"delta": 1.25}),
        ("BB1", {"tau_k": 0, "delta": 1.5}, {"delta": 1}),
        ("BB6", {"tau_k": 0.5, "delta6": 3}, {"delta6": 2}),
        ("BB7", {"tau_k": 0.5, "theta7": 3}, {"theta7": 2.856257}),
        ("Tawn1", {"tau_k": 0.6, "psi": 0.6}, {"psi": 0.6}),
        ("Tawn3", {"tau_k": 0.5, "psi_u": 0.4, "psi_v": 0.4}, {"psi_u": 2 / 3, "psi_v": 2 / 3}),
    ],
)
def test_joint_constraints_are_enforced_and_can_be_met(name, params, limits):
    family = FAMILIES[name]
    with pytest.raises(CopulaParameterError, match=f"^{name} needs"):
        family(**params)
    moved = family.constructible_params(params)
    assert moved == pytest.approx(params | limits, rel=1e-4)
    assert family(**moved).params == pytest.approx(moved)
    assert family.constructible_params(moved) == moved


@pytest.mark.parametrize(
    ("name", "extras", "theta"),
    [
        ("Frank", {}, 700),
        ("Plackett", {}, 1e6),
        ("Galambos", {}, 1e6),
        ("HuslerReiss", {}, 1e6),
        ("Tawn1", {}, 1e6),
        ("BB8", {"delta8": 0.5}, 1e7),
    ],
)
def test_a_tau_beyond_the_cap_becomes_the_tau_reached(name, extras, theta):
    copula = FAMILIES[name](1 - 1e-9, **extras)
    assert copula.theta == pytest.approx(theta, rel=1e-9)
    assert 0.99 < copula.tau_k < 1 - 1e-7


def test_the_extreme_student_copula_stops_short_of_one():
    copula = FAMILIES["tEV"](1 - 1e-9)
    assert copula.tail_dependence()[1] == pytest.approx(1 - 1e-6, abs=1e-11)
    assert 1 - 2e-6 < copula.tau_k < 1 - 1e-6


def test_the_enum_describes_the_families():
    assert [row.ID for row in CopulaEnum.available()] == list(range(1, 42))
    for row in CopulaEnum:
        assert CopulaEnum.from_short_name(row.SHORT_NAME) is row
        assert FAMILIES[row.SHORT_NAME] is row.klass
        assert row.klass.n_params == len(row.PARAMETERS_SET_NAME) - (row is CopulaEnum.PRODUCT)
        for tau in row.constructible_tau_range():
            copula = row.klass(**row.klass.constructible_params({"tau_k": tau}))
            assert copula.tau_k == pytest.approx(tau, abs=1e-12)
    assert CopulaEnum.from_short_name("Gumbel") is None
    row = CopulaEnum.SURVIVAL_BB1270
    assert (row.ID, row.SHORT_NAME, row.CLASS_NAME) == (37, "SBB1270", "SurvivalBB1270")
    assert (row.TAU_MIN_MAX, row.PARAMETERS_SET_NAME) == ([-1, 0], ["tau_k", "delta"])
    assert [row.correct_tau(tau) for tau in (-2, -0.2, 0.3, math.nan)] == [-1, -0.2, 0, -0.5]


@pytest.mark.parametrize(
    ("row", "ends"),
    [
        (CopulaEnum.GAUSSIAN, (-0.9998, 0.9998)),
        (CopulaEnum.CLAYTON, (0, 0.9999)),
        (CopulaEnum.FGM, (-2 / 9, 2 / 9)),
        (CopulaEnum.AMH, (-0.181726, 1 / 3)),
        (CopulaEnum.FRANK, (-0.994299, 0.994299)),
        (CopulaEnum.PLACKETT, (-0.997537, 0.997537)),  # 1 − τ is near π²/(4√θ)
    ],
)
def test_constructible_ranges(row, ends):
    assert row.constructible_tau_range() == pytest.approx(ends, abs=5e-7)
