"""Direct maximisation of the exact likelihood."""

import itertools
import math
from collections.abc import Generator, Mapping
from typing import Any, NamedTuple

from latentia._numerics.optimize import QuasiNewton
from latentia._validation import validated
from latentia.exceptions import IncompatibleObservationError, Interrupted
from latentia.pmc.estimation.gradient import Likelihood
from latentia.pmc.estimation.multistart import Progress, Start, estimate
from latentia.pmc.estimation.posterior import Posterior
from latentia.pmc.estimation.settings import MleSettings
from latentia.pmc.estimation.sharded import batches_of, summed
from latentia.pmc.estimation.trace import IceTrace
from latentia.pmc.estimation.update import Update
from latentia.pmc.model import PMCModel
from latentia.pmc.observations import Observations
from latentia.pmc.steps import GAP_TOLERANCE, filter_chain, needs_grid

# With more parameters than this, BFGS's matrix costs more than the EM steps that it saves.
_MANY_PARAMETERS = 300
# BFGS starts afresh this often, around the point it has reached.
_LAP = 100
_LONG = 50_000  # rows

Iterates = Generator[tuple[PMCModel, float], None, bool]


def ice_steps(
    model: PMCModel, data: Observations, update: Update, least_gain: float, nodes: int | None
) -> Iterates:
    """The model, then ICE's iterates for as long as each gains enough."""
    run = filter_chain(model, data, nodes)
    while True:
        yield model, run.log_lik
        model, before = update(model, Posterior.after(run).folded(run.steps.model)), run.log_lik
        del run  # it is large
        try:
            run = filter_chain(model, data, nodes)
        except IncompatibleObservationError:
            return False
        if not run.log_lik > before + least_gain:
            return True


def ascend(
    model: PMCModel,
    data: Observations,
    settings: MleSettings,
    restrain: bool = False,
    near: bool = False,
) -> Iterates:
    """The model, then ever likelier ones. Returns whether they reached a maximum.

    ICE comes first, since it makes long strides from a poor start; not so from one that is `near`.
    A grid across gaps is frozen for one lap of BFGS, and the maximum stands only if a new grid
    confirms its value.
    """
    tol, nodes, gridded = settings.tol, settings.gap_nodes, needs_grid(model, data)
    is_em = model.variant.has_markov_prior and not (model.copulas or model.joined)
    only_em = is_em and model.n_params > _MANY_PARAMETERS
    stride = max(1.0, 2e-3 * data.n_observed)
    # A multivariate law's gradient costs many EM steps, so EM goes on while its gains shrink fast.
    brisk = 1 - 40 / model.n_params if is_em and model.d > 1 and not model.drivers else 0
    eager = only_em or brisk > 0
    update = Update(settings.fit_margins, fit_mechanism=settings.fit_mechanism, rough=not eager)
    batches = None if only_em or model.missingness else batches_of(data)
    log_lik, gain, finished = -math.inf, math.inf, False
    for model, value in ice_steps(model, data, update, tol if eager else stride, nodes):  # noqa: B020
        slow = brisk * gain < value - log_lik < stride
        log_lik, gain = value, value - log_lik
        yield model, log_lik
        # Across gaps and batches, the search has done ICE's part on simpler data.
        if (near and not eager) or (slow and not only_em) or (restrain and (gridded or batches)):
            break
    else:
        finished = eager
    converged, regrids = True, 0
    # On a long series the scores give the curvature well, and a loose tolerance needs no proof.
    patience = 1 if near and tol >= GAP_TOLERANCE and data.n_observed > _LONG else 3
    while gridded or not finished:
        run = filter_chain(model, data, nodes) if gridded else None
        if run and finished:
            regrids += 1
            if (confirmed := abs(run.log_lik - log_lik) < 2 * GAP_TOLERANCE) or regrids > 3:
                return converged and (confirmed or bool(nodes))
        grid = run.steps.sufficient_grid if run else None
        del run  # it is large
        likelihood = Likelihood(model, data, settings.fit_margins, settings.fit_mechanism, grid)
        if restrain:
            likelihood.restrain_switches()
        objective = summed(likelihood, batches) if batches else likelihood
        ascent = QuasiNewton(objective, likelihood.start, likelihood.box, tol, patience)
        for _ in range(_LAP):
            if not ascent.step():
                break
            model, log_lik = likelihood.model_at(ascent.x), ascent.value
            yield model, log_lik
        finished, converged = ascent.finished, ascent.converged
    return converged


class Climb(NamedTuple):
    models: list[PMCModel]
    log_liks: list[float]
    converged: bool
    reason: str


def climb(iterates: Iterates, max_iter: int, report: Any = None, give_up: Any = None) -> Climb:
    """Follow `iterates` to their end, for `max_iter` steps, or until `give_up` has a reason."""
    models: list[PMCModel] = []
    log_liks: list[float] = []
    for iteration in itertools.count():
        try:
            model, log_lik = next(iterates)
        except KeyboardInterrupt:
            raise (Interrupted(models[-1]) if models else KeyboardInterrupt) from None
        except StopIteration as end:
            stuck = "no step raised the likelihood, though its gradient is not zero"
            return Climb(models, log_liks, end.value, "converged" if end.value else stuck)
        models.append(model)
        log_liks.append(log_lik)
        if report:
            report(iteration, log_lik)
        if give_up and (reason := give_up(model, log_liks)):
            return Climb(models, log_liks, False, reason)
        if iteration == max_iter:
            break
    return Climb(models, log_liks, False, f"stopped after max_iter = {max_iter} iterations")


def _run(start: Start) -> tuple[PMCModel, IceTrace]:
    settings = start.settings
    iterates = ascend(start.model, start.data, settings)
    models, log_liks, converged, reason = climb(iterates, settings.max_iter, start.report)
    ending = {"converged": converged, "reason": reason, "returned_iter": len(models) - 1}
    return models[-1], IceTrace.of(models, log_liks, run_tag=start.tag, **ending)


def mle(
    model: PMCModel,
    Y: Any,
    mle_cfg: Mapping[str, Any] | None = None,
    progress_cb: Progress | None = None,
) -> tuple[PMCModel, IceTrace]:
    """Maximise the exact likelihood over the prior, the margins and the copulas, from `model`.

    Families stay as they are, and so do transitions of probability 0 and margin parameters that
    the model leaves out. `mle_cfg` takes `max_iter`, `tol` (in nats), `fit_margins`, and ICE's
    keys for missingness, `gap_nodes`, k-means and jittered starts.
    """
    return estimate(
        _run, model, Y, validated(MleSettings, mle_cfg or {}, "MLE settings"), progress_cb
    )
