"""ICE and SEM: one loop, with the posterior either kept whole or replaced by a draw."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from latentia._numerics import Array
from latentia._validation import validated
from latentia.copulas import family_named
from latentia.markov import ForwardPass
from latentia.pmc.estimation.average import average
from latentia.pmc.estimation.multistart import Progress, Start, estimate
from latentia.pmc.estimation.posterior import Posterior
from latentia.pmc.estimation.settings import IceSettings, SemSettings
from latentia.pmc.estimation.trace import IceTrace, SemTrace
from latentia.pmc.estimation.update import Update
from latentia.pmc.inference import draw
from latentia.pmc.model import PMCModel
from latentia.pmc.observations import Observations
from latentia.pmc.phases import owned
from latentia.pmc.steps import filter_chain


def _stopping_reason(log_liks: list[float], settings: IceSettings, n_values: int) -> str:
    """Changes are measured per observed value: the log-likelihood's own size has units."""
    changes = np.diff(log_liks[-1 - settings.patience :]) / n_values
    if len(changes) and abs(changes[-1]) < settings.tol:
        return "converged"
    if len(changes) == settings.patience and (changes < -settings.tol).all():
        return f"the log-likelihood fell {settings.patience} times in a row"
    return ""


def _completed(data: Observations, values: Array) -> Observations:
    """One copy of the data for each draw of its incomplete rows, end to end."""
    if not values.size:
        return data
    copies = np.repeat(data.y[None], len(values), axis=0)
    copies[:, data.incomplete] = values
    rows, lengths = (np.tile(each, len(values)) for each in (np.arange(len(data)), data.lengths))
    completed = data.taken(rows, lengths, np.concatenate(copies))
    completed.mask, completed.floor = np.tile(data.mask, len(values)), data.floor
    return completed


def _iterate(start: Start) -> tuple[PMCModel, Any]:
    data, settings, model = start.data, start.settings, start.model
    stochastic = isinstance(settings, SemSettings)
    families = [family_named(name) for name in settings.candidates]
    empirical = settings.copula_margins == "empirical"
    criteria = (settings.selection_criterion, empirical, settings.margin_selection_rule)
    update = Update(settings.fit_margins, families, *criteria, settings.fit_mechanism)
    rng = np.random.default_rng(settings.sem_seed + start.number)
    imputer = np.random.default_rng(settings.missing_seed + start.number)
    models, log_liks, paths, reason = [], [], [], ""
    for iteration in range(settings.max_iter + settings.return_best_iterate):
        run = filter_chain(model, data, settings.gap_nodes)
        if stochastic:
            drawn, values = draw(run, rng, 1, values=False)
            paths.append(owned(run.steps.model, drawn[0]).astype(np.int16))
            posterior = Posterior.of_path(paths[-1], model.K, _completed(data, values))
        else:
            posterior = Posterior.after(run).folded(run.steps.model)
        models.append(model)
        log_liks.append(run.log_lik)
        if iteration == settings.max_iter:  # evaluated only to see whether it is the best
            break
        start.report(iteration, log_liks[-1])
        if not stochastic and (reason := _stopping_reason(log_liks, settings, data.n_observed)):
            break
        imputed = None
        if settings.missing_strategy == "impute" and len(data.incomplete) and not stochastic:
            run = ForwardPass(run.steps)  # smoothing used up the first; its steps still serve
            completed = _completed(data, draw(run, imputer, settings.missing_draws)[1])
            imputed = Posterior.under(model, completed).scaled(1 / settings.missing_draws)
        del run  # it is large
        model = update(model, posterior, imputed)
    fields = {
        "run_tag": start.tag,
        "candidates": list(settings.candidates),
        "returned_iter": len(log_liks) - bool(reason),
        "converged": reason == "converged",
        "reason": reason or f"stopped after max_iter = {settings.max_iter} iterations",
    }
    if stochastic:
        fields["sampled_X_history"] = np.array(paths[: settings.max_iter])
    trace = (SemTrace if stochastic else IceTrace).of(models, log_liks, **fields)
    if settings.return_best_iterate:
        model, trace.returned_iter = models[trace.best_iter], trace.best_iter
    elif stochastic:
        # Iterates from a climb that is not over would only drag the average back.
        arrived = int(np.argmax(np.array(log_liks) > log_liks[-1] - 1))
        burn_in = (
            max(settings.max_iter // 2, arrived) if settings.burn_in is None else settings.burn_in
        )
        model = average(
            [*models[1:], model][burn_in:], settings.fit_margins, settings.fit_mechanism
        )
    if empirical:  # standard errors depend on how the copulas were fitted
        name = "sem" if stochastic else "ice"
        model = model.with_table(name, {**model.table(name), "copula_margins": "empirical"})
    return model, trace


def ice(
    model: PMCModel,
    Y: Any,
    ice_cfg: Mapping[str, Any] | None = None,
    progress_cb: Progress | None = None,
) -> tuple[PMCModel, IceTrace]:
    """Iterative conditional estimation, choosing each pair's copula family as it goes.

    `ice_cfg` overrides the model's `[ice]` table. `progress_cb(iteration, max_iter, log_lik, tag)`
    is called after each E-step. With copulas or pair margins ICE is not EM: its likelihood can
    fall, and `mle` improves on its result (Pieczynski 1992; Derrode and Pieczynski 2013).
    """
    settings = validated(IceSettings, {**model.ice_config(), **(ice_cfg or {})}, "ICE settings")
    return estimate(_iterate, model, Y, settings, progress_cb)


def sem(
    model: PMCModel,
    Y: Any,
    sem_cfg: Mapping[str, Any] | None = None,
    progress_cb: Progress | None = None,
) -> tuple[PMCModel, SemTrace]:
    """Stochastic EM: ICE's M-step on one path drawn from the posterior (Celeux and Diebolt 1985).

    The result is the average of the iterates after `burn_in`: by default the later half, or less of
    it if the likelihood was still climbing.
    `sem_cfg` overrides the model's `[sem]` table, which overrides its `[ice]` table.
    """
    given = {**model.ice_config(), **model.sem_config(), **(sem_cfg or {})}
    return estimate(_iterate, model, Y, validated(SemSettings, given, "SEM settings"), progress_cb)
