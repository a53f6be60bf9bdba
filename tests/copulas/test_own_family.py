"""A user's family gets the whole toolkit, though it names its parameter as it likes."""

import pytest

from latentia import copulas
from latentia.copulas.extreme_value import ExtremeValue
from latentia.params import Axis


class Mixed(ExtremeValue):
    name = "Mixed"
    tau_range = (0.0, 0.4184)
    axes = {"share": Axis(0, 1)}

    def _pickands(self, t):
        return 1 - self.share * t.p * t.q, self.share * (t.p - t.q), 2 * self.share


def test_the_toolkit(ranked):
    uv = ranked(Mixed(0.25), 800)
    fits = copulas.fit_best(uv, [Mixed, "Clayton"], "mle")
    assert fits.confidence_set().members == ["Mixed"]
    errors = fits[0].standard_errors()
    assert abs(errors.estimate["share"] - Mixed(0.25).share) < 3 * errors.se["share"]
    assert fits[0].gof_test(19, 0).p_value > 0.05
    assert copulas.mle_tau_discrepancy_test(Mixed, uv).p_value > 0.01
    assert copulas.dpd_fit(Mixed, uv, 0.1).tau_k == pytest.approx(fits[0].tau_k, abs=0.02)


def test_a_closed_form_replaces_quadrature():
    class Known(Mixed):
        def _power_integral(self, alpha):
            return 7.0

    assert copulas.integral_c_power(Known(0.2), 0.3) == 7
    assert 1 < copulas.integral_c_power(Known(0.2), 0.3, closed_form=False) < 2
