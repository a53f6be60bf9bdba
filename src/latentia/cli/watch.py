"""`latentia watch`."""

import io
import json
import os
import re
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

import latentia
from latentia._files import check_outputs
from latentia.cli.options import ModelFile, TableOptions
from latentia.cli.series import SeriesOptions, one_chain
from latentia.exceptions import CSVLoadError, InputError

_LONGEST_LINE = 2**20
_LONGEST_GAP = 1000  # rows to cross after a jump of the clock; by then the past is forgotten


@Parameter(name="*", group="Reading the table")
@dataclass(frozen=True, kw_only=True)
class LineOptions(TableOptions):
    time: Annotated[tuple[str, ...], Parameter(show_default=False)] = ()
    """The column of times, which is copied to the output; repeat it to join a date and a time."""
    by: str | None = None
    """A column of labels. Each group has a filter of its own."""
    dayfirst: Annotated[bool | None, Parameter(negative="--no-dayfirst")] = None
    """Whether dates put the day before the month."""
    sheet: Annotated[str | None, Parameter(parse=False)] = None  # lines have none


DEFAULT_LINES = LineOptions()


class _Stop(BaseException):
    """A signal came while there was no row in hand."""


@contextmanager
def _lines_until_signal(encoding: str) -> Iterator[Iterator[str]]:
    """Standard input's lines. Ctrl-C and SIGTERM end them, but never in the middle of a row."""
    try:
        text = io.TextIOWrapper(sys.stdin.buffer, encoding, errors="replace")
    except LookupError:
        raise InputError(f"the encoding option names no text encoding: {encoding!r}") from None
    waiting = stopped = False

    def stop(*_: Any) -> None:
        nonlocal stopped, waiting
        stopped = True
        if waiting:
            waiting = False
            raise _Stop

    def lines() -> Iterator[str]:
        nonlocal waiting
        try:
            while True:
                waiting = True
                line = "" if stopped else text.readline(_LONGEST_LINE)
                waiting = False
                if len(line) == _LONGEST_LINE and "\0" not in line:
                    raise CSVLoadError(f"a line is over the limit of {_LONGEST_LINE:,} characters")
                if "\0" in line:
                    raise CSVLoadError(f"this is not {encoding} text in lines; see --encoding")
                if not line:
                    return
                yield line
        except _Stop:
            return

    handlers = {number: signal.signal(number, stop) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield lines()
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        text.detach()


def _parameters(model: Any) -> Any:
    """What identifies a model, to the digits that survive its file."""
    raw = model.raw
    tables = [raw.get(key) for key in ("design", "prior", "margins", "copulas", "missingness")]
    return json.loads(json.dumps(tables), parse_float=lambda text: f"{float(text):.8g}")


def _resumed(state: Path, model: Any) -> Any:
    stream = latentia.pmc.Stream.load(state)
    if not stream.model.table("stream"):
        raise InputError(f"{state} holds no saved stream; give --state another name")
    if _parameters(stream.model) != _parameters(model):
        raise InputError(f"{state} was saved under another model; give --state another name")
    return stream


def _reader(model: Any, table: LineOptions) -> tuple[Any, dict[str, Any]]:
    from latentia.regimes.dataset import default_names

    options = SeriesOptions(**vars(table)).for_model(model)
    columns = options["columns"] or model.table("fit").get("columns")
    if not columns or (not table.column and columns == default_names(model.d)):
        columns = [None] * model.d
    if len(columns) != model.d:
        raise InputError(f"the model has {model.d} channel(s), not {len(columns)}")
    levels = [*model.categories, *(each.levels for each in model.design.covariates)]
    reader = latentia.io.LineReader(
        [*columns, *options["beside"]],
        {place: names for place, names in enumerate(levels) if names},
        time=options["time"] or (),
        dated=bool(model.design.timetable)
        or (model.design.origin is not None and model.design.dated),
        **{key: options[key] for key in ("by", "missing", "sep", "decimal", "dayfirst")},
    )
    return reader, options


class _Feed:
    """A stream that takes the reader's lines, and keeps its seasons in step with their stamps."""

    def __init__(self, stream: Any, started: bool) -> None:
        self._started = started or stream.n_rows > 0  # whether it knows its place in the seasons
        self.stream, self._design = stream, stream.model.design

    def _follow_clock(self, line: Any) -> None:
        import pandas as pd

        from latentia.pmc.observing import seconds_of

        seconds: Any = seconds_of(pd.DatetimeIndex([line.date]))
        if timetable := self._design.timetable:  # it places the first row, and the rest are counted
            self.stream.clock = (
                self.stream.clock if self._started else float(timetable.number(seconds[0]))
            )
            return
        tick = round((seconds[0] - self._design.origin) / self._design.seconds)
        absent = min(int(tick - self.stream.clock), _LONGEST_GAP) if self.stream.n_rows else 0
        self.stream.clock = float(tick - max(absent, 0))
        for _ in range(absent):
            self.gap()

    def gap(self) -> Any:
        return self.stream.update([None] * d if (d := self.stream.model.d) > 1 else None)

    def take(self, line: Any, strict: bool) -> tuple[Any, str]:
        """The reading, and the line's fault if it had to be taken as missing."""
        d, names = self.stream.model.d, [each.name for each in self._design.covariates]
        try:
            if line.date is not None:
                self._follow_clock(line)
            elif not self._started and re.fullmatch(r"-?[0-9]{1,15}", line.stamp):
                self.stream.clock = float(line.stamp)  # row numbers, as in `pmc.observe`
            self._started = True
            if line.fault:
                raise CSVLoadError(line.fault)
            y, given = line.values[:d], dict(zip(names, line.values[d:], strict=True))
            if blank := [name for name in names if given[name] is None]:
                if any(value is not None for value in y):
                    raise InputError(f"the covariate {blank[0]!r} is missing")
                return self.gap(), ""
            return self.stream.update(y if d > 1 else y[0], given or None), ""
        except (CSVLoadError, InputError) as error:
            fault = f"line {line.number}: " * isinstance(error, InputError) + str(error)
        if strict:
            raise CSVLoadError(fault)
        return self.gap(), fault


def watch(
    *,
    model: ModelFile,
    state: Path | None = None,
    alpha: float | None = None,
    start: int | None = None,
    strict: bool = False,
    table: LineOptions = DEFAULT_LINES,
) -> None:
    """Follow standard input a line at a time, and print each row's state and whether it is odd.

    Args:
        state: Resume from this file if it exists, and save to it at the end, on Ctrl-C or SIGTERM.
        alpha: A row whose p-value is under this is an outlier. By default 0.001, or as saved.
        start: For seasons, the first row's number, counted from the first row that was fitted.
        strict: Stop at a bad line. By default it is reported, and taken as missing.
    """
    check_outputs([state], [model])
    chain = one_chain(model)
    reader, options = _reader(chain, table)
    given = {} if alpha is None else {"alpha": alpha}
    first = latentia.pmc.Stream(chain, **given, start=start or 0)
    if state and state.exists():
        level, first = first.alpha, _resumed(state, chain)
        first.alpha = first.alpha if alpha is None else level
        first.clock = first.clock if start is None else float(start)
    cell, feeds, faults = latentia.io.text_cell, {"": _Feed(first, start is not None)}, 0
    names, begun = [*map(cell, chain.state_names)], False

    def begin() -> None:
        """Check what the first lines have shown, and print the header."""
        if state and reader.grouped:
            raise InputError(f'--state holds one sequence; for one {options["by"]}, give --by ""')
        for key, found in (("time", reader.timed), ("by", reader.grouped)):
            if getattr(table, key) not in (None, "", (), ("",)) and not found:
                raise CSVLoadError(f"there is no column for --{key}")
        placed = (reader.timed and chain.design.dated) or first.n_rows or start is not None
        if chain.design.origin is not None and not placed:
            remedy = "--time or --start" if chain.design.dated else "--start"
            raise InputError(f"this model's seasons follow the clock: give {remedy}")
        labels = [options["by"]] * reader.grouped + [" ".join(options["time"] or ())] * reader.timed
        probs = [f"prob_{name}" for name in chain.state_names]
        print(
            ",".join(map(cell, ["row", *labels, "state", *probs, "pvalue", "outlier"])), flush=True
        )

    with _lines_until_signal(options["encoding"]) as lines:
        try:
            for line in map(reader.read, lines):
                if reader.settled and not begun:
                    begin()
                    begun = True
                if not line:
                    continue
                if line.group not in feeds:
                    stream = latentia.pmc.Stream(chain, first.alpha, start=start or 0)
                    feeds[line.group] = _Feed(stream, start is not None)
                feed = feeds[line.group]
                reading, fault = feed.take(line, strict)
                if fault:
                    faults += 1
                    print(f"ERROR: {fault}. The row is taken as missing.", file=sys.stderr)
                probs, p = reading.state_probs, reading.p_value
                labels = [line.group] * reader.grouped + [line.stamp] * reader.timed
                cells = [str(feed.stream.n_rows - 1), *map(cell, labels), names[probs.argmax()]]
                cells += [*map("{:.8f}".format, probs.tolist()), f"{p:.6g}" * (p == p)]
                sys.stdout.write(f"{','.join(cells)},{reading.outlier:d}\n")
                sys.stdout.flush()
            reader.close()
        except BrokenPipeError:  # whoever read the output has finished, as `head` does
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        finally:
            if state and first.n_rows:
                first.save(state)
    if faults:
        raise InputError(f"{faults:,} bad line(s) were taken as missing")
