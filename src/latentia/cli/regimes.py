"""`latentia fit`."""

import itertools
import json as json_module
import re
import sys
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

import latentia
from latentia._files import atomic_path, check_outputs
from latentia.cli.options import DEFAULT_TABLE, TableOptions, names
from latentia.errors import InputError


def _states(text: str) -> Any:
    if text.lower() == "auto":
        return "auto"
    if span := re.fullmatch(r"(\d{1,4})(?:-|:|\.\.)(\d{1,4})", text):
        return range(int(span[1]), int(span[2]) + 1)
    if not re.fullmatch(r"\d+(,\d+)*", text):
        raise InputError(f"--states takes a number, a range such as 2-4, or auto; not {text!r}")
    return [int(k) for k in names(text)] if "," in text else int(text)


def _families(text: str) -> Any:
    return {"auto": "auto", "none": None}.get(text.lower(), names(text) if "," in text else text)


def unused_path(source: Path, ending: str, suffix: str = ".csv") -> Path:
    """A name in the current folder, after the input's, that replaces nothing."""
    stem = "stdin" if str(source) == "-" else source.stem
    numbered = (Path(f"{stem}_{ending}{f'_{n}' * (n > 1)}{suffix}") for n in itertools.count(1))
    return next(path for path in numbered if not path.exists())


def fit(
    file: Annotated[Path, Parameter(allow_leading_hyphen=True)],
    /,
    *,
    time: Annotated[tuple[str, ...], Parameter(show_default=False)] = (),
    by: str | None = None,
    states: Annotated[str, Parameter(alias="-k")] = "auto",
    margins: str = "auto",
    copulas: str = "auto",
    pair_margins: bool = False,
    seed: int = 0,
    max_iter: int = 1000,
    jobs: Annotated[int, Parameter(allow_leading_hyphen=True)] = 1,
    out: Annotated[Path | None, Parameter(alias="-o")] = None,
    save: Path | None = None,
    plot: Path | None = None,
    json: bool = False,
    json_file: Annotated[Path | None, Parameter(show=False)] = None,
    dayfirst: Annotated[bool | None, Parameter(negative="--no-dayfirst")] = None,
    table: TableOptions = DEFAULT_TABLE,
) -> None:
    """Find the regimes in a table, with no model and no starting values.

    Args:
        file: A CSV or other delimited text file; - for standard input.
        time: The column of times; repeat it to join a date and a time.
        by: A column of labels. Each group is a sequence, and all share one model.
        states: A number, a range such as 2-4, or auto.
        margins: scipy.stats names, separated by commas, or auto.
        copulas: Families, separated by commas; none for a plain hidden Markov model; or auto.
        pair_margins: Let a row's law depend on the next state as well.
        seed: Fixes the random starts.
        max_iter: The most iterations of any one maximisation.
        jobs: Processes that share the starts; -1 for one per core.
        out: The CSV of each row's state and its probabilities. By default, NAME_states.csv.
        save: Write the fitted model to this file.
        plot: Draw the regimes in this file (PNG, SVG or PDF).
        json: Print the summary as JSON; or write it, if a name ending in .json follows.
        dayfirst: Whether dates put the day before the month, where that cannot be told.
    """
    out = out or unused_path(file, "states")
    check_outputs([out, save, plot, json_file], [file])
    if plot:
        latentia.plots.check_figure_path(plot)
    options = {"margins": _families(margins), "copulas": _families(copulas), "seed": seed}
    options |= {"states": _states(states), "pair_margins": pair_margins, "max_iter": max_iter}
    frame = latentia.io.read_series(
        file, time=list(time) or None, by=by, dayfirst=dayfirst, **table.keywords()
    )
    sequences = latentia.io.Sequences(frame, grouped=by is not None)
    result = latentia.fit(sequences.data, n_jobs=jobs, **options)
    columns = {"state": result.probs.argmax(axis=1)}
    columns |= {f"prob_{state}": probs.round(8) for state, probs in enumerate(result.probs.T)}
    latentia.io.write_table(sequences.table_with(columns), out)
    if save:
        result.record.reading = {"missing": list(table.missing), "by": by}
        result.save(save)
    if plot:
        latentia.plots.save_figure(result.plot(), plot)
    as_json = json_module.dumps(result.to_dict(), indent=2)
    if json_file:
        with atomic_path(json_file) as scratch:
            scratch.write_text(as_json + "\n")
    print(as_json if json else result.summary())
    written = ", ".join(str(path) for path in (out, save, plot, json_file) if path)
    print(f"\nWrote {written}", file=sys.stderr if json else sys.stdout)
