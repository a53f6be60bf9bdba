"""The `latentia` command: parse, call, show. Nothing heavy is imported until a command runs."""

import atexit
import gc
import io
import itertools
import logging
import sys
from collections.abc import Sequence
from typing import Any

from cyclopts import App, CycloptsError, Parameter

import latentia
from latentia.cli import chains, check, disk, gaps, gui, images, regimes, subjects, watch
from latentia.cli.cluster import connected
from latentia.cli.options import UsageError
from latentia.exceptions import LatentiaError

app = App(
    name="latentia",
    help="Find hidden structure in measured sequences. Start with: latentia fit FILE",
    version=latentia.__version__,
    default_parameter=Parameter(negative=()),
    result_action="return_value",
)
COMMANDS: list[Any] = [regimes.fit, check.check, gaps.impute, gaps.forecast, gaps.outliers]
COMMANDS += [disk.fit_large, watch.watch, images.segment, subjects.subjects, gui.gui]
COMMANDS += [chains.simulate, chains.classify, chains.estimate, chains.missingness_lr_test]
COMMANDS += [images.classify_image, images.estimate_image]
for order, command in enumerate(COMMANDS):
    app.command(command, sort_key=order)


def _fail(message: object, status: int) -> int:
    print(f"ERROR: {message}", file=sys.stderr)
    return status


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command. The status is 0 on success, 1 for unusable input and 2 for wrong usage."""
    if arguments is None:  # the process is ours
        # Searching the libraries' objects for garbage would be a third of a short run.
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
        if isinstance(sys.stdout, io.TextIOWrapper):  # a Windows pipe, for one, has no τ
            sys.stdout.reconfigure(errors="backslashreplace")
    tokens = list(sys.argv[1:] if arguments is None else arguments)
    for n, pair in enumerate(itertools.pairwise(tokens)):  # the flag's value is optional
        if pair[0] == "--json" and pair[1].lower().endswith(".json"):
            tokens[n] = "--json-file"
    verbose = tokens[:1] in (["-v"], ["--verbose"])
    logging.basicConfig(format="%(levelname)s: %(message)s")
    logging.getLogger("latentia").setLevel(logging.DEBUG if verbose else logging.WARNING)
    try:
        run, bound, _ = app.parse_args(tokens[verbose:], print_error=False, exit_on_error=False)
        options = bound.kwargs.get("search")
        with connected(getattr(options, "scheduler", bound.kwargs.get("scheduler"))):
            run(*bound.args, **bound.kwargs)
    except (CycloptsError, UsageError) as error:
        return _fail(f"{error} See latentia --help.", 2)
    except LatentiaError as error:
        return _fail(error, 1)
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}" if error.filename else error, 1)
    except MemoryError:
        return _fail("there is not enough memory for this job", 1)
    except KeyboardInterrupt:
        return _fail("interrupted", 130)
    return 0
