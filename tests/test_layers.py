"""A package imports only from the rows above its own."""

import ast
from importlib.util import resolve_name
from pathlib import Path

import pytest

SOURCE = Path(__file__).parents[1] / "src"
ROWS = [
    {"exceptions", "_files", "_validation", "_progress"},
    {"_shown", "_numerics", "_checkpoints"},
    {"params", "_timescale"},
    {"margins", "copulas", "markov", "hier", "missing", "images"},
    {"_diagnostics", "cognitive"},
    {"pmc"},
    {"diagnostics"},
    {"io"},
    {"regimes", "subjects"},
    {"segmentation", "interop", "population", "disk"},
    {"plots"},
    {"__init__"},
    {"gui"},
    {"cli"},
    {"__main__"},
]
ROW = {package: number for number, row in enumerate(ROWS) for package in row}


def imports(node, package, function=""):
    """Each imported name in full, with the function that it is imported in."""
    if isinstance(node, ast.Import):
        yield from ((alias.name, function) for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        module = resolve_name("." * node.level + (node.module or ""), package)
        yield from ((f"{module}.{alias.name}", function) for alias in node.names)
    for child in ast.iter_child_nodes(node):
        inside = node.name if isinstance(node, ast.FunctionDef) else function
        yield from imports(child, package, inside)


def violations(path, text):
    own, found = path.with_suffix("").parts[1], []
    for name, function in imports(ast.parse(text), ".".join(path.parts[:-1])):
        top, target, *_ = *name.split("."), ""
        target = target if target in ROW else "__init__"
        hands_over = target == "plots" and function.startswith(("plot", "report", "_repr_html_"))
        shared = target == "exceptions"  # it imports nothing, and the rest of its row raises them
        shared |= name == "latentia.__version__"
        allowed = target == own or ROW[target] < ROW[own] or hands_over or shared
        if top == "latentia" and not allowed:
            found.append(f"{path.as_posix()} imports {name}")
    return found


MODULES = sorted(path.relative_to(SOURCE) for path in (SOURCE / "latentia").rglob("*.py"))


def test_every_package_has_a_row():
    packages = {path.with_suffix("").parts[1] for path in MODULES}
    assert {"pmc", "markov"} <= packages <= ROW.keys()


def test_imports_point_upwards():
    texts = {path: (SOURCE / path).read_text(encoding="utf-8") for path in MODULES}
    assert [line for path, text in texts.items() for line in violations(path, text)] == []


@pytest.mark.parametrize(
    ("text", "allowed"),
    [
        ("from latentia._numerics import Array", True),
        ("from . import kernels", True),
        ("def plot():\n    from latentia import plots", True),
        ("from latentia import plots", False),
        ("import latentia", False),
        ("import latentia.copulas", False),
        ("from ..pmc import model", False),
        ("def plot():\n    from latentia.pmc import model", False),
    ],
)
def test_the_check_itself(text, allowed):
    assert (not violations(Path("latentia/markov/passes.py"), text)) == allowed


def test_the_oracles_owe_nothing_to_latentia():
    for path in Path(__file__).with_name("oracles").glob("*.py"):
        names = imports(ast.parse(path.read_text(encoding="utf-8")), "tests.oracles")
        assert [name for name, _ in names if name.startswith("latentia")] == []
