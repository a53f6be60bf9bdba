"""The manual's table of what works with what."""

import re
from pathlib import Path

import numpy as np
import pytest

import latentia
from latentia.exceptions import InputError

RNG = np.random.default_rng(0)
STATES = np.arange(120) // 20 % 2
LEVEL, CODES = RNG.normal(3 * STATES), STATES + RNG.integers(2, size=120)
# By the start of a row's name: data, margins and a parameter to fix.
KINDS = {
    "continuous": [(LEVEL, "norm", "scale")],
    "bounded": [(RNG.beta(2 + 4 * STATES, 3), "beta", "b")],
    "rounded": [((LEVEL / 0.7).round() * 0.7, "norm", "scale"), (LEVEL.clip(0), "gamma", "a")],
    "counts": [(RNG.poisson(2 + 6 * STATES), "nbinom", "n")],
    "numbered": [(CODES**2, "categorical", "probs")],
    "named": [
        (np.array([*"abc"])[CODES], "auto", "probs"),
        (np.array([*"abb"])[CODES], "auto", "probs"),
    ],
    "angles": [(RNG.vonmises(3 * STATES, 3), "vonmises", "kappa")],
    "several": [(np.c_[LEVEL, RNG.normal(size=120)], "norm", "scale")],
}
PAGE = (Path(__file__).parents[2] / "docs" / "studies.md").read_text(encoding="utf-8")
SECTION = PAGE.split("## What works with what")[1].split("\n## ")[0]
HEADER, _, *LINES = (
    [cell.strip() for cell in line.split("|")[1:-1]]
    for line in re.findall(r"^\|.*", SECTION, re.MULTILINE)
)


def run(y, margins, parameter, column):
    """A fit that has what the column names."""
    options = {"margins": margins, "copulas": None}
    if column == "Copulas across gaps":
        y = y.astype(object if y.dtype.kind == "U" else float)
        y[[30, 31]] = np.nan
    if column.startswith("Copulas"):
        options["copulas"] = "Gauss"
    elif "on " in column:
        options |= {"covariates": np.cos(np.arange(120)), "effects": column.split()[-1]}
    options |= {"durations": 2} if column == "Durations" else {}
    options |= {"fixed": {parameter: 2.0}} if column.startswith("Fixed") else {}
    result = latentia.fit(y, 2, n_jobs=1, max_iter=5, **options)
    assert "effects" not in options or result.to_dict()["effects"][options["effects"]]
    assert column != "Outliers" or len(result.outliers(refit=False).flagged) == len(y)
    return result


@pytest.mark.parametrize("line", LINES, ids=lambda line: line[0])
def test_ticks_run_and_dashes_are_refused(line):
    for y, *kind in KINDS[re.match(r"\w+", line[0])[0]]:
        for column, cell in zip(HEADER[1:], line[1:], strict=True):
            if cell == "–" or ("if two" in cell and len(set(y)) > 2):
                with pytest.raises(InputError, match=r"cannot|ranks|no outliers|one channel"):
                    run(y, *kind, column)
            else:
                assert run(y, *kind, column).exact == ("≈" not in cell), column
