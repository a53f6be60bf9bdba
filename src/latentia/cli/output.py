"""What commands do with their results: name the files, write figures and JSON, and report."""

import itertools
import json
import shlex
import sys
from pathlib import Path
from typing import Any

import latentia
from latentia._files import atomic_path
from latentia._shown import check_report_path


def unused_path(source: Path, ending: str, suffix: str = ".csv") -> Path:
    """A name in the current folder, after the input's, that replaces nothing."""
    stem = "stdin" if str(source) == "-" else source.stem
    numbered = (Path(f"{stem}_{ending}{f'_{n}' * (n > 1)}{suffix}") for n in itertools.count(1))
    return next(path for path in numbered if not path.exists())


def check_figures(plot: Path | None, report: Path | None) -> None:
    check_report_path(report)
    if plot:
        latentia.plots.check_figure_path(plot)


def write_figures(result: Any, plot: Path | None, report: Path | None) -> None:
    if plot:
        latentia.plots.save_figure(result.plot(), plot)
    if report:
        result.report(report, shlex.join(["latentia", *sys.argv[1:]]))


def as_json(values: dict[str, Any], path: Path | None) -> str:
    """The text, which is also written to `path` if there is one."""
    text = json.dumps(values, indent=2)
    if path:
        with atomic_path(path) as scratch:
            scratch.write_text(text + "\n")
    return text


def wrote(*paths: Path | None, aside: bool = False) -> None:
    """Name the files; `aside` from an output that a program will parse."""
    names = ", ".join(str(path) for path in paths if path)
    print(f"\nWrote {names}", file=sys.stderr if aside else sys.stdout)
