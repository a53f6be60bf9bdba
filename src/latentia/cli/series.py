"""What the commands that start from a data file alone share: their options, reading and fitting."""

import itertools
import logging
import re
from dataclasses import dataclass, replace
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

    def remembered(self) -> dict[str, Any]:
        """What a saved fit keeps, to read other files in the same way."""
        lists = {"missing": list(self.missing), "time": list(self.time)}
        return {**lists, "by": self.by, "dayfirst": self.dayfirst}

    def read(self, reader: Any, file: Path, model: Any = None) -> tuple[Any, Any]:
        """What `reader` returns, and its sequences, oldest row first.

        A fit that the command saved supplies the options that are not given.
        """
        saved = model.table("fit") if model else {}
        known = {"columns": saved.get("columns"), **saved["reading"]} if "reading" in saved else {}
        given = self.keywords().items()
        options = {k: known.get(k, v) if v in (None, ()) else v for k, v in given}
        options |= {
            "time": list(filter(None, options["time"])) or None,
            "by": options["by"] or None,
        }
        source, whole = reader(file, **options), reader is latentia.io.read_source
        frame, grouped = source.frame if whole else source, options["by"] is not None
        if newest_first := _is_newest_first(frame, grouped):
            logger.warning("The newest row comes first, so the file is read from the bottom up.")
            frame = frame[::-1]
            source = replace(source, frame=frame, cells=source.cells[::-1]) if whole else frame
        sequences: Any = latentia.io.Sequences(frame, grouped, regular=True)
        sequences.newest_first = newest_first
        for note in sequences.notes:
            logger.warning("%s", note)
        return source, sequences


def _is_newest_first(frame: Any, grouped: bool) -> bool:
    if frame.index.dtype.kind != "M":
        return False
    stamps = frame.index.to_series()
    steps = (stamps.groupby(frame.iloc[:, -1].to_numpy()) if grouped else stamps).diff()
    seconds = steps.dt.total_seconds()
    return bool((seconds < 0).sum() > 9 * (seconds > 0).sum())


def as_read(sequences: Any, table: Any) -> Any:
    """A table of results, in the direction of the user's file."""
    return table[::-1] if sequences.newest_first else table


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
