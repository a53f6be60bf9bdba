"""How every result shows itself."""

from pathlib import Path
from typing import Any

from latentia._files import PathLike
from latentia.exceptions import InputError


def check_report_path(path: PathLike | None) -> None:
    if path is not None and Path(path).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"cannot write a report to {path}: end its name in .html")


class Shown:
    """The base of the front doors' results."""

    def report(self, path: PathLike, command: str | None = None, *, check: Any = None) -> Path:
        """Write one self-contained HTML page: the findings, figures, parameters and checks.

        Args:
            command: The command or code that made the result. By default, the call is rebuilt.
            check: For a chain, whether to run `check()`, or a verdict that it gave. By default
                it is run unless the data are so many that it would take a minute.
        """
        from latentia.plots import report

        return report.write(self, path, command, check)

    def _repr_html_(self) -> str:
        from latentia.plots import report

        return report.card(self)
