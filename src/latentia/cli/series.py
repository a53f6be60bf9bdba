"""What the commands that start from a data file alone share: their options, reading and fitting."""

import itertools
import logging
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

import latentia
from latentia.cli.options import TableOptions, names
from latentia.exceptions import InputError

logger = logging.getLogger("latentia")

DataFile = Annotated[
    Path,
    Parameter(allow_leading_hyphen=True, help="A delimited text file; - for standard input."),
]


def unused_path(source: Path, ending: str, suffix: str = ".csv") -> Path:
    """A name in the current folder, after the input's, that replaces nothing."""
    stem = "stdin" if str(source) == "-" else source.stem
    numbered = (Path(f"{stem}_{ending}{f'_{n}' * (n > 1)}{suffix}") for n in itertools.count(1))
    return next(path for path in numbered if not path.exists())


@Parameter(name="*", group="Reading the table")
@dataclass(frozen=True, kw_only=True)
class SeriesOptions(TableOptions):
    time: Annotated[tuple[str, ...], Parameter(show_default=False)] = ()
    """The column of times; repeat it to join a date and a time. Absent rows become gaps."""
    by: str | None = None
    """A column of labels. Each group is a sequence, and all share one model."""
    dayfirst: Annotated[bool | None, Parameter(negative="--no-dayfirst")] = None
    """Whether dates put the day before the month, where that cannot be told."""

    def read(self, reader: Any, file: Path, model: Any = None) -> tuple[Any, Any]:
        """What `reader` returns, and its sequences. A saved fit supplies what is not given."""
        saved = model.table("fit") if model else {}
        known = {"columns": saved.get("columns"), **saved.get("reading", {})}
        known = {} if known["columns"] in (["y"], None) and not saved.get("reading") else known
        options = {key: value or known.get(key, value) for key, value in self.keywords().items()}
        source = reader(file, **{**options, "time": list(self.time) or None})
        frame = source.frame if reader is latentia.io.read_source else source
        sequences = latentia.io.Sequences(frame, options["by"] is not None, regular=True)
        for note in sequences.notes:
            logger.warning("%s", note)
        return source, sequences


def _states(text: str) -> Any:
    if text.lower() == "auto":
        return "auto"
    if span := re.fullmatch(r"(\d{1,4})(?:-|:|\.\.)(\d{1,4})", text):
        return range(int(span[1]), int(span[2]) + 1)
    if not re.fullmatch(r"\d+(,\d+)*", text):
        raise InputError(f"--states takes a number, a range such as 2-4, or auto; not {text!r}")
    return [int(k) for k in names(text)] if "," in text else int(text)


def _families(text: str) -> Any:
    keyword = text.lower() in ("auto", "none")
    return text.lower() if keyword else names(text) if "," in text else text


@Parameter(name="*", group="Finding the model")
@dataclass(frozen=True, kw_only=True)
class FitOptions:
    states: Annotated[str, Parameter(alias="-k")] = "auto"
    """A number, a range such as 2-4, or auto."""
    margins: str = "auto"
    """scipy.stats names, separated by commas, or auto."""
    copulas: str = "auto"
    """Families, separated by commas; none for a plain hidden Markov model; or auto."""
    pair_margins: bool = False
    """Let a row's law depend on the next state as well."""
    seed: int = 0
    """Fixes the random starts."""
    max_iter: int = 1000
    """The most iterations of any one maximisation."""
    jobs: Annotated[int, Parameter(allow_leading_hyphen=True)] = 1
    """Processes that share the starts; -1 for one per core."""

    def keywords(self) -> dict[str, Any]:
        """As `latentia.fit` takes them."""
        options = {**vars(self), "states": _states(self.states)}
        options |= {"margins": _families(self.margins), "copulas": _families(self.copulas)}
        options["n_jobs"] = options.pop("jobs")
        return options


DEFAULT_SERIES, DEFAULT_FIT = SeriesOptions(), FitOptions()
