"""`latentia check`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import latentia
from latentia.cli.output import as_json
from latentia.cli.search import DEFAULT_FIT, FitOptions
from latentia.cli.series import DEFAULT_SERIES, DataFile, Model, SeriesOptions, given_model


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
    shared = FitOptions(seed=search.seed, jobs=search.jobs, scheduler=search.scheduler)
    chain = given_model(file, json_file, model, search, shared)
    result = table.read(latentia.io.read_series, file, chain, search).result(search)
    verdict, k = result.check(**trial), result.n_states
    tests = [result.test_states(n, **trial) for n in (k - 1, k + 1) if n and test_states]
    found = {"model": result.headline(), **verdict.to_dict()}
    text = as_json(found | {"states": [test.to_dict() for test in tests]}, json_file)
    parts = [result.headline(), *(each.summary() for each in (verdict, *tests))]
    print(text if json else "\n\n".join(parts))
