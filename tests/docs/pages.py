"""Run a page's code as a reader would. As a program, redraw the tutorials' figures."""

import contextlib
import io
import re
import runpy
import shlex
import shutil
import tempfile
from pathlib import Path

import matplotlib.pyplot as plt

from latentia.cli import main

ROOT = Path(__file__).parents[2]
TUTORIALS = sorted(set(ROOT.glob("docs/tutorials/*.md")) - {ROOT / "docs/tutorials/data.md"})
_BLOCK = re.compile(r"^```(\w+)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def run(page, folder):
    """The page's variables, and each `text` block beside what the block before it printed."""
    shutil.copytree(ROOT / "examples", folder / "examples")
    names, outputs, printed = {}, [], io.StringIO()
    for number, (language, code) in enumerate(_BLOCK.findall(page.read_text("utf-8"))):
        if language == "text":
            outputs.append((code, printed.getvalue()))
        with contextlib.chdir(folder), contextlib.redirect_stdout(printed := io.StringIO()):
            if language == "python":
                (script := folder / f"block_{number}.py").write_text(code, "utf-8")
                names = runpy.run_path(str(script), names)
            elif language == "sh":
                assert main(shlex.split(code)[1:]) == 0
    plt.close("all")
    return names, outputs


def figures(page):
    return re.findall(r"!\[.*\]\((.*)\)", page.read_text("utf-8"))


if __name__ == "__main__":
    for tutorial in TUTORIALS:
        with tempfile.TemporaryDirectory() as scratch:
            run(tutorial, Path(scratch))
            for figure in figures(tutorial):
                shutil.copy(Path(scratch, figure), tutorial.parent)
