"""Options that several commands share."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

ModelFile = Annotated[Path, Parameter(alias="-m", help="The model file (TOML).")]
Output = Annotated[Path, Parameter(alias="-o", help="The file to write.")]
Report = Annotated[Path | None, Parameter(help="Write a report of the fit to this HTML file.")]


class UsageError(Exception):
    """Options that are wrong together, which the parser cannot know."""


@Parameter(name="*", group="Reading the table")
@dataclass(frozen=True, kw_only=True)
class TableOptions:
    column: Annotated[tuple[str, ...], Parameter(alias="-c", show_default=False)] = ()
    """The column to read; repeat it for several channels. By default, the only plausible one."""
    missing: Annotated[
        tuple[str, ...], Parameter(allow_leading_hyphen=True, show_default=False)
    ] = ()
    """A code that stands for a missing value, such as -200; may be repeated."""
    sep: str | None = None
    """The separator, where it cannot be told: a character, tab or space."""
    decimal: str | None = None
    """The decimal mark, where it cannot be told."""
    encoding: str = "utf-8-sig"
    """The file's text encoding, such as cp1252 or utf-16."""
    sheet: str | None = None
    """The sheet of an xlsx workbook, where several hold data."""

    def keywords(self) -> dict[str, Any]:
        """As the readers of `latentia.io` take them."""
        keywords = {key: value for key, value in vars(self).items() if key != "column"}
        return {"columns": list(self.column) or None, **keywords}


DEFAULT_TABLE = TableOptions()


def names(text: str) -> list[str]:
    """A comma-separated list."""
    return [name.strip() for name in text.split(",")]
