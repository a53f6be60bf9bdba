"""What the figures of copulas draw, against closed forms."""

import numpy as np
import pytest
from scipy import stats

from latentia import plots, pmc
from latentia._numerics.ranks import mid_ranks
from latentia.copulas import FAMILIES, BivariateLaw
from latentia.plots import copulas


def cloud(axes):
    return np.asarray(axes.collections[0].get_offsets()).T


def test_a_right_copula_looks_right_on_tied_data():
    copula = FAMILIES["Clayton"](0.5)
    levels = np.floor(4 * copula.sample(4000, seed=0))
    uv = np.column_stack([*map(mid_ranks, levels.T)]) / 4001
    panels = copulas.fit_diagnostics(copula, uv).axes
    fitted, observed = cloud(panels[1])
    assert observed == pytest.approx(fitted, abs=0.02)
    assert stats.kstest(cloud(panels[3])[1], "uniform").pvalue > 0.01
    depths, shares = panels[4].lines[2].get_data()
    assert depths[np.isfinite(shares)].min() == pytest.approx(0.27, abs=0.04)
    fitted, observed = cloud(copulas.fit_diagnostics(FAMILIES["Clayton"](0.1), uv).axes[1])
    assert (observed - fitted).max() > 0.08


def test_a_right_law_looks_right_on_rounded_data():
    law = BivariateLaw(FAMILIES["GH"](0.5), (stats.norm,), (stats.norm,))
    fitted, observed = cloud(copulas.law_diagnostics(law, law.sample(4000, seed=0).round()).axes[3])
    assert observed == pytest.approx(fitted, abs=0.025)


@pytest.mark.parametrize(("name", "full"), [("Clayton270", 0), ("Clayton90", 1)])
def test_the_tails_of_a_turned_copula_are_its_own_corners(name, full):
    copula = FAMILIES[name](-0.5)
    panels = copulas.fit_diagnostics(copula, copula.sample(20_000, seed=0)).axes[4:]
    curve, limit, data = panels[full].lines
    t, chances = curve.get_data()
    assert chances == pytest.approx((2 - t**2) ** -0.5)
    assert limit.get_ydata()[0] == pytest.approx(2**-0.5)
    assert data.get_ydata()[15:] == pytest.approx(chances[15:], abs=0.08)
    assert panels[1 - full].lines[1].get_ydata()[0] == 0
    assert panels[0].get_ylabel() == "P(V > 1 − t | U ≤ t)"


def test_a_chains_tail_shares_are_chances_even_under_a_wrong_margin():
    model = pmc.PMCModel.from_dict(
        {
            "model": {"variant": "HMC-DN", "K": 1},
            "prior": {"A": [[1.0]]},
            "margins": [{"i": 0, "dist": "norm", "params": {"loc": 0.0, "scale": 1.0}}],
            "copulas": [{"i": 0, "j": 0, "name": "Student", "tau": -0.6, "df": 4.0}],
        }
    )
    figure = plots.tail_dependence(model, 3 * pmc.simulate(model, 2000, seed=0)[1])
    _, limit, data = figure.axes[0].lines
    assert 0.5 < data.get_ydata().min() <= data.get_ydata().max() <= 1
    assert limit.get_ydata()[0] == pytest.approx(
        FAMILIES["Student"](0.6, df=4).tail_dependence()[0]
    )
    assert "at the other end" in figure.legends[0].get_texts()[0].get_text()
