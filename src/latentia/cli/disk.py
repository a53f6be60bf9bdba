"""`latentia fit-large`."""

from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

import latentia
from latentia._files import check_outputs
from latentia.cli.options import UsageError
from latentia.cli.output import unused_path, wrote
from latentia.cli.search import DEFAULT_FIT, FitOptions, Repeated
from latentia.exceptions import INTERRUPTED


def fit_large(
    file: Path,
    /,
    *,
    column: Annotated[Repeated, Parameter(alias="-c")] = (),
    missing: Annotated[Repeated, Parameter(allow_leading_hyphen=True)] = (),
    out: Annotated[Path | None, Parameter(alias="-o")] = None,
    save: Path | None = None,
    checkpoint: Path | None = None,
    excerpt: int | None = None,
    model: Annotated[Path | None, Parameter(alias="-m")] = None,
    start: Annotated[int | None, Parameter(allow_leading_hyphen=True)] = None,
    search: FitOptions = DEFAULT_FIT,
) -> None:
    """Find the regimes of a series that is too long for memory, in a Parquet or .npy file.

    Args:
        file: A Parquet or .npy file, with a row for each time step.
        column: The column to read, by name or by number in an array; repeat it for several.
        missing: A code that stands for a missing value, such as -200; may be repeated.
        out: Each row's state and its probabilities, as .parquet, .npy or .csv. By default,
            NAME_states.parquet.
        save: Write the fitted model to this file.
        checkpoint: Keep the fit so far in this model file, and resume from it if it exists.
        excerpt: The number of rows on which the model is chosen. By default, 100000.
        model: Classify with this model file, and fit nothing.
        start: With a seasonal model, the number of the file's first row.
    """
    out = out or unused_path(file, "states", ".parquet")
    if model and (search != DEFAULT_FIT or save or checkpoint or excerpt is not None):
        raise UsageError("--model only classifies, so it takes no options of a fit.")
    if start is not None and not model:
        raise UsageError("--start goes with --model.")
    options: dict[str, Any] = {"column": list(column) or None, "missing": missing, "out": out}
    search.keywords()
    check_outputs([out, save, checkpoint], [file, model])
    if model:
        result = latentia.disk.classify(model, file, start=start, **options)
    else:
        options |= search.keywords(column) | ({} if excerpt is None else {"excerpt": excerpt})
        result = latentia.disk.fit(file, checkpoint=checkpoint, **options)
    print(result.summary())
    interrupted = not model and result.reason == INTERRUPTED
    if interrupted and not (checkpoint and checkpoint.exists()):
        # The work is kept, though not in place of a finished model.
        save = save if save and not save.exists() else unused_path(file, "unfinished", ".toml")
    elif interrupted:
        print(f"\nThe same command resumes from {checkpoint}")
        raise KeyboardInterrupt
    if save:
        result.save(save)
    wrote(None if interrupted else out, save)
    if interrupted:
        raise KeyboardInterrupt
