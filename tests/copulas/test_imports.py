"""The package hides no cycle: only the hand-over to plots imports inside a function."""

import ast
from pathlib import Path

from latentia import copulas
from tests.test_layers import imports


def test_own_code_is_imported_at_the_top():
    late = {
        (name, function)
        for path in Path(copulas.__file__).parent.rglob("*.py")
        for name, function in imports(ast.parse(path.read_bytes()), "latentia.copulas")
        if function and name.startswith("latentia")
    }
    assert late == {("latentia.plots.copulas", "plot")}
