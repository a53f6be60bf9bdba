"""Families that users write."""

import re
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from latentia import pmc
from latentia._numerics.unit import Unit
from latentia.copulas import FAMILIES, CopulaVirt, register
from latentia.copulas.archimedean import Archimedean
from latentia.copulas.rotation import rotate
from latentia.exceptions import InputError
from latentia.params import Axis
from tests.oracles.models import STICKY, norm, tables

POINTS = np.random.default_rng(0).random((50, 2))


@pytest.fixture(autouse=True)
def _restore_the_registry():
    before = set(FAMILIES)
    yield
    for name in set(FAMILIES) - before:
        del FAMILIES[name]


def chain(name, tau):
    margins = [norm(0, 1), norm(4, 1)]
    return pmc.PMCModel.from_dict(tables("HMC-DN", STICKY, margins, [(name, tau)] * 4))


def assert_same_copula(ours, theirs):
    for method in ("pdf_array", "cdf_array"):
        assert_allclose(getattr(ours, method)(POINTS), getattr(theirs, method)(POINTS), rtol=1e-9)
    for method in ("conditional_cdf", "inv_h_array"):
        assert_allclose(getattr(ours, method)(*POINTS.T), getattr(theirs, method)(*POINTS.T), 1e-9)


def test_the_family_in_the_docs_works_in_a_chain():
    page = (Path(__file__).parents[2] / "docs" / "copula-families.md").read_text(encoding="utf-8")
    for block in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        exec(block, {"__name__": __name__})
    copula, (u, v) = FAMILIES["Mixed"](0.3), POINTS.T
    exponent = -copula.theta * np.log(u) * np.log(v) / np.log(u * v)
    assert_allclose(copula.cdf_array(POINTS), u * v * np.exp(exponent), rtol=1e-12)
    assert copula.tail_dependence() == pytest.approx((0, copula.theta / 2))

    y = pmc.simulate(chain("Mixed", 0.3), 6000, seed=0)[1]
    fitted = pmc.ice(chain("Gauss", 0.1), y, {"candidates": ["Gauss", "Clayton", "Mixed"]})[0]
    assert fitted.copula(0, 0).name == "Mixed"
    assert fitted.copula(0, 0).tau_k == pytest.approx(0.3, abs=0.03)


class Gumbel(Archimedean):
    name = "MyGumbel"
    axes = {"theta": Axis(1, 50, "log")}

    def _generator(self, t):
        return self.theta * t.loglog_p, np.log(self.theta) + (self.theta - 1) * t.loglog_p - t.log_p

    def _inverse(self, s):
        depth = np.exp(s / self.theta)
        return Unit(np.exp(-depth), -np.expm1(-depth))

    def _inverse_slopes(self, s):
        depth = np.exp(s / self.theta)
        return np.log(depth / self.theta) - s - depth, 1 + (depth - 1) / self.theta


class Normal(CopulaVirt):
    """Only what is required, and in terms that Numba cannot compile."""

    name = "MyNormal"
    tau_range = (-1.0, 1.0)
    axes = {"theta": Axis(-0.999, 0.999, "atanh")}

    def _tau(self):
        return 2 / np.pi * np.arcsin(self.theta)

    def _log_pdf(self, u, v):
        given = self.theta * u.z, np.sqrt(1 - self.theta**2)
        return stats.norm.logpdf(v.z, *given) - stats.norm.logpdf(v.z)

    def _h(self, v, u):
        given = self.theta * u.z, np.sqrt(1 - self.theta**2)
        return Unit(stats.norm.cdf(v.z, *given), stats.norm.sf(v.z, *given))


def test_a_generator_is_enough_and_can_be_rotated():
    assert_same_copula(Gumbel(0.6), FAMILIES["GH"](0.6))
    assert_same_copula(rotate(Gumbel, 90)(-0.6).transposed(), FAMILIES["GH270"](-0.6))


def test_an_asymmetric_family_is_transposed_under_its_rotation():
    for degrees, tau in (90, -0.4), (180, 0.4), (270, -0.4):
        copula = rotate(FAMILIES["Tawn1"], degrees)(tau, psi=0.6)
        assert_allclose(copula.transposed().pdf_array(POINTS[:, ::-1]), copula.pdf_array(POINTS))


def test_formulas_that_cannot_be_compiled_serve_everywhere_but_in_simulate():
    assert_same_copula(register(Normal)(0.4), FAMILIES["Gauss"](0.4))
    y = pmc.simulate(chain("Gauss", 0.4), 1000, seed=0)[1]
    fitted = pmc.ice(chain("MyNormal", 0.1), y, {"candidates": ["MyNormal"]})[0]
    assert fitted.copula(0, 0).tau_k == pytest.approx(0.4, abs=0.06)
    with pytest.raises(Exception, match=r"stats\.norm\.cdf"):  # the message quotes the line
        pmc.simulate(fitted, 10)


def test_registration_refuses_incomplete_classes_and_taken_names():
    with pytest.raises(InputError, match="must declare tau_range, axes"):
        register(type("Bare", (CopulaVirt,), {"name": "Bare"}))
    with pytest.raises(InputError, match="built in"):
        register(type("Twin", (FAMILIES["Clayton"],), {}))
    with pytest.raises(InputError, match="90, 180 or 270"):
        rotate(Gumbel, 45)
