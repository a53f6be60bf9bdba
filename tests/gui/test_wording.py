"""The library's own messages, as the page shows them."""

import numpy as np
import pytest

import latentia
from latentia.exceptions import LatentiaError
from latentia.gui.page.wording import reworded
from latentia.pmc import PMCModel


@pytest.mark.parametrize(
    ("text", "options", "advice"),
    [
        ("y\n1.5\noops\n2.5\n", {}, "enter it in “Codes for a missing value”"),
        ("t;y\n1;1,500\n2;2,250\n", {}, "set “Decimal mark” to"),
        ("t,y\n01/02/2020,1\n03/02/2020,2\n", {"time": "t"}, "their order in “Dates”"),
    ],
)
def test_advice_on_a_table_names_fields(tmp_path, text, options, advice):
    (path := tmp_path / "log.csv").write_text(text)
    with pytest.raises(LatentiaError) as error:
        latentia.io.read_series(path, ["y"], **options)
    assert advice in reworded(str(error.value))


def test_a_summary_names_fields_across_its_line_breaks(rng):
    y = np.append(rng.normal(size=200), [-200] * 5)
    summary = latentia.fit(y, 1, margins="norm", copulas=None).summary()
    assert "--missing" in summary
    assert "enter -200 in “Codes for a missing value”" in reworded(summary)
    assert "choose none in “Copulas to try”" in reworded("fit with\ncopulas=None (--copulas none)")


@pytest.mark.parametrize(
    ("settings", "label"), [({"max_iter": 0}, "Most iterations"), ({"tol": -1}, "Tolerance")]
)
def test_a_setting_goes_by_its_label(model_file, settings, label):
    with pytest.raises(LatentiaError) as error:
        latentia.pmc.mle(PMCModel(model_file), np.arange(9.0), settings)
    assert f"settings: “{label}”: " in reworded(str(error.value))


def test_the_names_of_columns_and_keys_stay():
    text = "2 states in patience, with 'burn_in' and ice.max_iter"
    assert reworded(text) == text
