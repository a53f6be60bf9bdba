"""`latentia fit`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

import latentia
from latentia._checkpoints import finished
from latentia._files import check_outputs
from latentia.cli.options import Report, UsageError
from latentia.cli.output import as_json, check_figures, unused_path, write_figures, wrote
from latentia.cli.population import DEFAULT_POPULATION, PopulationOptions
from latentia.cli.search import DEFAULT_FIT, FitOptions
from latentia.cli.series import DEFAULT_SERIES, DataFile, SeriesOptions
from latentia.exceptions import InputError


def _states(chains: Sequence[Any]) -> dict[str, Any]:
    """The columns of the table of states, for the chains' rows end to end."""
    import numpy as np

    probs, first = np.concatenate([chain.probs for chain in chains]), chains[0]
    columns = {"state": first.state_names[probs.argmax(axis=1)]}
    names = first.model.state_names
    return columns | {f"prob_{n}": own.round(8) for n, own in zip(names, probs.T, strict=True)}


def fit(
    file: DataFile,
    /,
    *,
    out: Annotated[Path | None, Parameter(alias="-o")] = None,
    save: Path | None = None,
    plot: Path | None = None,
    report: Report = None,
    checkpoint: Path | None = None,
    json: bool = False,
    json_file: Annotated[Path | None, Parameter(show=False)] = None,
    table: SeriesOptions = DEFAULT_SERIES,
    search: FitOptions = DEFAULT_FIT,
    group: PopulationOptions = DEFAULT_POPULATION,
) -> None:
    """Find the regimes in a table, with no model and no starting values.

    Args:
        out: The CSV of each row's state and its probabilities. By default, NAME_states.csv.
        save: Write the fitted model to this file.
        plot: Draw the regimes in this file (PNG, SVG or PDF).
        checkpoint: Keep the fit's progress in this file, and resume from it if it exists.
        json: Print the summary as JSON; or write it, if a name ending in .json follows.
    """
    group.check(table, search)
    search.keywords()
    individuals, is_folder = group.individuals, group.population and file.is_dir()
    if is_folder and out:
        raise UsageError("The states of a folder are not written; ask for --individuals.")
    if is_folder:
        individuals = individuals or unused_path(file, "individuals")
    else:
        out = out or unused_path(file, "states")
    outputs = [out, individuals, save, plot, report, json_file]
    check_outputs([*outputs, checkpoint], [file])
    for path in (*outputs, checkpoint):
        if is_folder and path and path.resolve().is_relative_to(file.resolve()):
            raise InputError(f"cannot write {path}: it lies among the data in {file}")
    check_figures(plot, report)
    if is_folder:
        result = group.fit_folder(file, table, search, checkpoint=checkpoint)
    else:
        study = table.read(latentia.io.read_series, file, search=search)
        if group.population:
            result = group.fit(study, search, checkpoint=checkpoint)
        else:
            result = study.fit(search, checkpoint=checkpoint)
    if out:
        columns = _states([*result.individuals.values()] if group.population else [result])
        latentia.io.write_table(study.as_read(study.sequences.table_with(columns)), out)
    if individuals:
        latentia.io.write_table(result.parameters, individuals)
    if save:
        (result if group.population else result.record).reading = table.remembered()
        result.save(save)
    write_figures(result, plot, report)
    text = as_json(result.to_dict(), json_file)
    print(text if json else result.summary())
    wrote(*outputs, aside=json)
    finished(result)
