"""Figures are drawn for every family, and written where they are asked for."""

import pytest
from PIL import Image
from scipy import stats

from latentia.copulas import BivariateLaw, CopulaBB1
from latentia.exceptions import InputError


def test_every_family_is_drawn(member):
    assert len(member.plot(n_samples=50).axes) == 7


def test_files(tmp_path):
    copula, folder = CopulaBB1(0.5), tmp_path / "new"
    law = BivariateLaw(copula, (stats.gamma, 3), (stats.norm,))
    fit = BivariateLaw.fit(law.sample(80, seed=0), "GH", stats.gamma, stats.norm)
    kinds = ("pdf", "cdf", "samples", "h_function", "overview", "multi_tau")
    writers = [getattr(copula, f"plot_{kind}") for kind in kinds]
    writers += [law.plot_pdf, law.plot_pdf_with_margins]
    writers += [fit.plot_diagnostics, fit.copula_fit.plot_diagnostics]
    paths = [write(folder, prefix="a_") for write in writers]
    assert sorted(paths) == sorted(folder.iterdir())
    for path in paths:
        with Image.open(path) as image:
            assert (image.format, path.name[:2]) == ("PNG", "a_")
    with pytest.raises(InputError, match="not a folder"):
        copula.plot_pdf(paths[0])
    with pytest.raises(InputError, match="kind"):
        copula.plot(kind="pie")
