"""`latentia check`."""

import json as json_module
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import latentia
from latentia._files import atomic_path, check_outputs
from latentia.cli.gaps import Model
from latentia.cli.search import DEFAULT_FIT, FitOptions
from latentia.cli.series import DEFAULT_SERIES, DataFile, SeriesOptions
from latentia.exceptions import InputError


def check(
    file: DataFile,
    /,
    *,
    model: Model = None,
    alpha: float = 0.05,
    replicates: int | None = None,
    test_states: bool = False,
    json: bool = False,
    json_file: Annotated[Path | None, Parameter(show=False)] = None,
    table: SeriesOptions = DEFAULT_SERIES,
    search: FitOptions = DEFAULT_FIT,
) -> None:
    """Test whether a model fits a table, and say what does not and what to try.

    Args:
        alpha: The chance that a right model fails, all tests together.
        replicates: Series to draw from the model; by default, as many as the verdict needs.
        test_states: Also test the number of states against one fewer and one more.
        json: Print the results as JSON; or write them, if a name ending in .json follows.
    """
    from latentia.regimes.checks.trial import Trial

    # Options are checked here, before the wait for a fit.
    trial = vars(Trial(alpha, replicates, search.seed, search.jobs, progress=True))
    check_outputs([json_file], [file, model])
    search.keywords()
    if model and search != FitOptions(
        seed=search.seed, jobs=search.jobs, scheduler=search.scheduler
    ):
        raise InputError("--model gives the model, so the options for finding one do not apply")
    chain = latentia.pmc.PMCModel(model) if model else None
    result = table.read(latentia.io.read_series, file, chain, search).result(search)
    verdict, k = result.check(**trial), result.n_states
    tests = [result.test_states(n, **trial) for n in (k - 1, k + 1) if n and test_states]
    found = {"model": result.headline(), **verdict.to_dict()}
    as_json = json_module.dumps(found | {"states": [test.to_dict() for test in tests]}, indent=2)
    if json_file:
        with atomic_path(json_file) as scratch:
            scratch.write_text(as_json + "\n")
    parts = [result.headline(), *(each.summary() for each in (verdict, *tests))]
    print(as_json if json else "\n\n".join(parts))
