"""`latentia fit`."""

import json as json_module
import sys
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import latentia
from latentia._files import atomic_path, check_outputs
from latentia.cli.search import DEFAULT_FIT, FitOptions
from latentia.cli.series import DEFAULT_SERIES, DataFile, SeriesOptions, unused_path


def fit(
    file: DataFile,
    /,
    *,
    out: Annotated[Path | None, Parameter(alias="-o")] = None,
    save: Path | None = None,
    plot: Path | None = None,
    json: bool = False,
    json_file: Annotated[Path | None, Parameter(show=False)] = None,
    table: SeriesOptions = DEFAULT_SERIES,
    search: FitOptions = DEFAULT_FIT,
) -> None:
    """Find the regimes in a table, with no model and no starting values.

    Args:
        out: The CSV of each row's state and its probabilities. By default, NAME_states.csv.
        save: Write the fitted model to this file.
        plot: Draw the regimes in this file (PNG, SVG or PDF).
        json: Print the summary as JSON; or write it, if a name ending in .json follows.
    """
    out = out or unused_path(file, "states")
    search.keywords()
    check_outputs([out, save, plot, json_file], [file])
    if plot:
        latentia.plots.check_figure_path(plot)
    study = table.read(latentia.io.read_series, file, search=search)
    result = study.result(search)
    columns = {"state": result.state_names[result.probs.argmax(axis=1)]}
    for name, probs in zip(result.model.state_names, result.probs.T, strict=True):
        columns[f"prob_{name}"] = probs.round(8)
    latentia.io.write_table(study.as_read(study.sequences.table_with(columns)), out)
    if save:
        result.record.reading = table.remembered()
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
