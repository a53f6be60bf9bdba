"""Running an estimator from each start, and reporting on the winner."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from latentia._numerics.parallel import numerical_work, parallel_map
from latentia.exceptions import PMCError
from latentia.pmc.estimation.findings import collapses, degenerate_states, misfits, twins
from latentia.pmc.estimation.posterior import Posterior
from latentia.pmc.estimation.settings import Multistart
from latentia.pmc.estimation.starts import starting_models
from latentia.pmc.estimation.trace import IceTrace
from latentia.pmc.model import PMCModel
from latentia.pmc.observations import Observations
from latentia.pmc.observing import observe

logger = logging.getLogger("latentia")
Trace = TypeVar("Trace", bound=IceTrace)
Progress = Callable[[int, int, float, str], object]


@dataclass
class Start:
    """All that one run needs."""

    model: PMCModel
    data: Observations
    settings: Any
    number: int
    tag: str
    progress: Progress | None

    def report(self, iteration: int, log_lik: float) -> None:
        if self.progress:
            self.progress(iteration, self.settings.max_iter, log_lik, self.tag)


def _attempt(run: Callable[[Start], tuple[PMCModel, Trace]], start: Start) -> Any:
    """A run with its rank: sound fits before collapsed ones, then by likelihood."""
    try:
        model, trace = run(start)
        posterior = Posterior.under(model, start.data, start.settings.gap_nodes)
    except PMCError as error:
        return error
    return (not collapses(model, posterior), posterior.log_lik), model, trace


@numerical_work()
def estimate(
    run: Callable[[Start], tuple[PMCModel, Trace]],
    model: PMCModel,
    Y: Any,
    settings: Multistart,
    progress: Progress | None,
) -> tuple[PMCModel, Trace]:
    data = observe(model, Y)
    data.require_variation()
    if summary := model.table("fit"):  # all else in it describes the parameters being replaced
        model = model.with_table(
            "fit", {k: summary[k] for k in ("columns", "reading") if k in summary}
        )
    if settings.fit_margins and not model.margins[0].has_atoms:
        data.require_support(model.K)
    firsts = starting_models(model, data, settings)
    workers = settings.multistart_workers if len(firsts) > 1 else 1
    starts = [
        Start(first, data, settings, number, tag, progress if workers == 1 else None)
        for number, (tag, first) in enumerate(firsts)
    ]
    if len(starts) == 1:
        fitted, trace = run(starts[0])
    else:
        outcomes, runs = parallel_map(partial(_attempt, run), starts, workers), []
        for start, outcome in zip(starts, outcomes, strict=True):
            if isinstance(outcome, PMCError):
                logger.warning("The start %s failed: %s", start.tag, outcome)
                outcome = (
                    (False, -float("inf")),
                    None,
                    IceTrace(run_tag=start.tag, reason=str(outcome)),
                )
            runs.append(outcome)
        _, fitted, trace = max(runs, key=lambda outcome: outcome[0])
        if fitted is None:
            raise outcomes[0]
        trace.multistart_runs = [other for *_, other in runs if other is not trace]
    trace.degenerate = degenerate_states(fitted, data) + twins(fitted)
    if not settings.fit_margins:
        trace.degenerate += misfits(fitted, Posterior.under(fitted, data, settings.gap_nodes))
    if trace.degenerate:
        logger.warning("Degenerate fit: %s.", "; ".join(map(str, trace.degenerate)))
    return fitted, trace
