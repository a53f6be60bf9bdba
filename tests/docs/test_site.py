"""The manual builds strictly, covers the public names, and needs no network."""

import re
import subprocess
import sys

import pytest

import latentia
from latentia.cli import COMMANDS
from tests.docs.pages import ROOT


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    command = [sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", folder]
    built = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert built.returncode == 0, built.stderr
    pages = folder.rglob("*.html")
    return {page.relative_to(folder).as_posix(): page.read_text("utf-8") for page in pages}


# One test, so that parallel workers do not each build the site.
def test_site(site):
    for name in latentia.__all__:
        module = f"reference/latentia.{name}.html"
        assert module in site or f'.{name}"' in site["reference/latentia.html"], name
    for command in COMMANDS:
        assert f"latentia {command.__name__.replace('_', '-')} " in site["reference/command.html"]

    formulas = re.findall(r"<math.*?</math>", site["formulas.html"], re.DOTALL)
    assert len(formulas) == (ROOT / "docs/formulas.md").read_text("utf-8").count("```math")
    assert not [formula for formula in formulas if "\\" in formula]  # an unknown LaTeX command

    remote = re.compile(r"""<(?:script|link|img|iframe)\b[^>]*(?:src|href)=["'](?:https?:)?//""")
    assert not [name for name, html in site.items() if remote.search(html)]
