"""What the commands that start from a data file alone share: their options, reading and fitting."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

import latentia
from latentia._checkpoints import finished
from latentia._files import check_outputs
from latentia.cli.options import TableOptions
from latentia.cli.search import DEFAULT_FIT, FitOptions
from latentia.exceptions import InputError

logger = logging.getLogger("latentia")

DataFile = Annotated[
    Path,
    Parameter(
        allow_leading_hyphen=True,
        help="A table in delimited text, Parquet or xlsx; - for standard input.",
    ),
]


Model = Annotated[
    Path | None, Parameter(alias="-m", help="A model file to use instead of fitting.")
]


def one_chain(path: Path) -> Any:
    """A model file that is to be applied to data as it stands."""
    chain = latentia.pmc.PMCModel(path)
    if chain.table("population"):
        logger.warning(
            "%s is a population: its typical individual is used, and is not adapted to these "
            "data. In Python, latentia.population.load(path).adapt(data) adapts it.",
            path,
        )
    return chain


def given_model(
    file: Path,
    out: Path | None,
    model: Path | None,
    search: FitOptions,
    allowed: FitOptions = DEFAULT_FIT,
) -> Any:
    """Check what can be checked before the work, and return the model if there is one."""
    check_outputs([out], [file, model])
    if model and search != allowed:
        raise InputError("--model gives the model, so the options for finding one do not apply")
    search.keywords()
    return model and one_chain(model)


@Parameter(name="*", group="Reading the table")
@dataclass(frozen=True, kw_only=True)
class SeriesOptions(TableOptions):
    time: Annotated[tuple[str, ...], Parameter(show_default=False)] = ()
    """The column of times; repeat it to join a date and a time. Absent rows become gaps."""
    by: str | None = None
    """A column of labels. Each group is a sequence, and all share one model."""
    dayfirst: Annotated[bool | None, Parameter(negative="--no-dayfirst")] = None
    """Whether dates put the day before the month, where that cannot be told."""
    covariate: Annotated[tuple[str, ...], Parameter(show_default=False)] = ()
    """A column that acts on the model; may be repeated. Text is taken as categories."""
    labels: str | None = None
    """A column of known states, blank where they are unknown. They name the states."""

    def remembered(self) -> dict[str, Any]:
        """What a saved fit keeps, to read other files in the same way."""
        lists = {"missing": list(self.missing), "time": list(self.time)}
        return {**lists, "by": self.by, "dayfirst": self.dayfirst}

    def for_model(self, model: Any = None) -> dict[str, Any]:
        """The options of `io.read_series`. A model supplies those that are not given."""
        saved = model.table("fit") if model else {}
        known = {"columns": saved.get("columns"), **saved["reading"]} if "reading" in saved else {}
        given = self.keywords().items()
        options = {k: known.get(k, v) if v in (None, ()) else v for k, v in given}
        options |= {
            "time": list(filter(None, options["time"])) or None,
            "by": options["by"] or None,
        }
        beside, text = list(options.pop("covariate")), list(filter(None, [options.pop("labels")]))
        words = not model or any(model.categories)
        if model:
            own = model.design.covariates
            if beside and len(beside) != len(own):
                raise InputError(f"the model's covariates are {[c.name for c in own] or 'none'}")
            beside = beside or [each.name for each in own]
        options["beside"] = beside + text
        if model:
            text += [name for name, each in zip(beside, own, strict=True) if each.levels]
            channels = zip(options["columns"] or (), model.categories, strict=False)
            text += [name for name, categories in channels if categories]
        return options | {"words": words, "text": text}

    def read(
        self, reader: Any, file: Path, model: Any = None, search: FitOptions | None = None
    ) -> "Study":
        """What `reader` returns, and its sequences, oldest row first."""
        options = self.for_model(model)
        if search:
            options["text"] += search.categorical(self.column)
        source, whole = reader(file, **options), reader is latentia.io.read_source
        frame, grouped = source.frame if whole else source, options["by"] is not None
        if newest_first := latentia.io.is_newest_first(frame, grouped):
            logger.warning("The newest row comes first, so the file is read from the bottom up.")
            frame = frame[::-1]
            source = source.reversed() if whole else frame
        sequences = latentia.io.Sequences(frame, grouped, True, len(options["beside"]))
        for note in sequences.notes:
            logger.warning("%s", note)
        seasonal = bool(model.design.seasons if model else search and search.season)
        study = Study(sequences, model, bool(self.labels), seasonal and not options["time"])
        study.source, study.newest_first = source, newest_first
        return study


class Study:
    """A file's sequences with their covariates and labels, and the model if one was given.

    With `recount`, rows are numbered within each group, so that its seasons start with it.
    """

    source: Any
    newest_first = False

    def __init__(self, sequences: Any, model: Any, labelled: bool, recount: bool) -> None:
        self.sequences, self.model = sequences, model

        def pieces(frames: Any) -> list[Any]:
            if not sequences.grouped:
                return [frames]
            return [
                own.reset_index(drop=True).rename_axis("row") if recount else own for own in frames
            ]

        self.pieces, self.sides = pieces(sequences.data), {}
        sides = [] if sequences.sides is None else pieces(sequences.sides)
        if labelled:
            self.sides["labels"] = [own.iloc[:, -1] for own in sides]
        if sides and (count := sides[0].shape[1] - labelled):
            names = [c.name for c in model.design.covariates] if model else sides[0].columns[:count]
            self.sides["covariates"] = [
                own.iloc[:, :count].set_axis(names, axis=1) for own in sides
            ]

    def arguments(self) -> dict[str, Any]:
        """The data, covariates and labels, as `fit` and `load` take them."""
        parts = {"data": self.pieces, **self.sides}
        return parts if self.sequences.grouped else {key: own[0] for key, own in parts.items()}

    def result(self, search: FitOptions) -> Any:
        """The model on these data; or, without one, a fit to them."""
        if self.model:
            return latentia.load(self.model.path, **self.arguments())
        return finished(self.fit(search))

    def fit(self, search: FitOptions, **more: Any) -> Any:
        return latentia.fit(**self.arguments(), **search.keywords(self.sequences.channels), **more)

    def as_read(self, table: Any) -> Any:
        """A table of results, in the direction of the user's file."""
        return table[::-1] if self.newest_first else table


DEFAULT_SERIES = SeriesOptions()
