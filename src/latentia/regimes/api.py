"""`fit` and `load`."""

import inspect
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from latentia._checkpoints import Checkpoint, best_so_far
from latentia._files import PathLike
from latentia._numerics.parallel import numerical_work, on_cluster, with_jobs
from latentia._progress import progress_bar
from latentia._validation import validated, whole_number
from latentia.exceptions import INTERRUPTED, InputError
from latentia.pmc import PMCModel
from latentia.pmc.estimation.posterior import Posterior
from latentia.pmc.observations import Observations
from latentia.regimes import advice, summary
from latentia.regimes.candidate import Candidate
from latentia.regimes.choices import Options, resolve
from latentia.regimes.dataset import Dataset, default_names
from latentia.regimes.record import Record, measured, state_moments
from latentia.regimes.result import FitResult
from latentia.regimes.search import Search


def _in_stated_order(model: PMCModel, data: Observations) -> PMCModel:
    means, sds = state_moments(model, Posterior.under(model, data))[..., 0]
    return model.reordered(np.lexsort([sds, means]).tolist())


def _row(candidate: Candidate) -> dict[str, Any]:
    return {
        "states": candidate.model.K,
        **summary.families(candidate.model),
        "log_lik": candidate.log_lik,
        "n_params": candidate.model.n_params,
        "bic": -2 * candidate.score,
        "converged": candidate.converged,
        "degenerate": bool(candidate.collapses),
    }


def _stored(given: Options) -> dict[str, Any]:
    """The options in a form that TOML can hold. Later ones appear only if they were changed."""

    def plain(value: Any) -> Any:
        if isinstance(value, Mapping):
            return {str(key): plain(own) for key, own in value.items()}
        return (
            "none"
            if value is None
            else np.asarray([*value] if isinstance(value, set) else value).tolist()
        )

    always, defaults = (
        ("states", "margins", "copulas", "pair_margins"),
        inspect.signature(fit).parameters,
    )
    values = {
        key: plain(value)
        for key, value in vars(given).items()
        if key not in ("covariates", "labels")
    }
    return {
        key: value
        for key, value in values.items()
        if key in always or value != plain(defaults[key].default)
    }


@numerical_work()
def fit(
    data: Any,
    states: int | Iterable[int] | str = "auto",
    *,
    margins: str | Sequence[str] | Mapping[str, Any] = "auto",
    copulas: str | Sequence[str] | None = "auto",
    pair_margins: bool = False,
    covariates: Any = None,
    season: float | Sequence[float] | Mapping[float, int] | None = None,
    effects: str | Sequence[str] = "auto",
    labels: Any = None,
    fixed: Mapping[str, float] | None = None,
    forbidden: Iterable[tuple[Any, Any]] | None = None,
    resolution: float | str | Mapping[str, Any] | None = "auto",
    atoms: Any = "auto",
    durations: int | str | Sequence[int] = "geometric",
    seed: int = 0,
    max_iter: int = 1000,
    n_jobs: int | None = None,
    client: Any = None,
    checkpoint: PathLike | Checkpoint | None = None,
    progress: bool = True,
) -> FitResult:
    """Find the regimes of a series, with no model and no starting values.

    Whatever is left open is chosen by BIC, among maximum-likelihood fits from many starts. After
    Ctrl-C the best so far is returned, with the `reason` "interrupted".

    Args:
        data: An array, Series or DataFrame with a row per time step, or a list of them. NaN,
            None and masked values are missing.
        states: A number, several to choose from, or "auto": 1 to 8, for as long as BIC improves.
        margins: A `scipy.stats` name, a list of candidates, or "auto": norm and t; for positive
            data lognorm, gamma, weibull_min and fisk; for counts also poisson and nbinom; and
            categorical for words. With several channels it may map their names to these.
        copulas: None for a plain hidden Markov model, a family's short name, a list of candidates
            for each pair of states, or "auto", which tries plain chains too. Several
            channels take "VAR", an autoregression of their normal scores.
        pair_margins: Let a row's law depend on the next state as well.
        covariates: A DataFrame, mapping or array with a row for each of the data's.
        season: A period in rows, or several; or a mapping to their numbers of harmonics.
        effects: Where those act: "location", "scale", "transitions", several of these, "margins"
            or "both".
        labels: Each row's state, or a missing value where it is unknown. They name the states.
        fixed: Values of parameters that are not fitted, such as {"margin[0].loc": 0.0}.
        forbidden: Pairs of states between which the chain cannot move.
        resolution: The step to which the values were rounded; None to take them as exact.
        atoms: Values that have a probability of their own, such as 0; or None.
        durations: The phases of each state's dwell time, or "auto". One phase is geometric.
        seed: Fixes the random starts.
        max_iter: The most iterations of any one maximisation.
        n_jobs: Processes that share the work; by default one for each core, once it is worth it.
        client: A Dask client, whose cluster shares the work instead. Neither changes the result.
        checkpoint: A file that keeps the search's progress, and from which it resumes.
        progress: Show a bar on a terminal when the work takes more than a second.
    """
    dataset = Dataset.of(data)
    observations = dataset.observations
    names = dataset.columns or default_names(observations.d)
    states = (
        list(states) if isinstance(states, Iterable) and not isinstance(states, str) else states
    )
    forbidden = list(forbidden) if isinstance(forbidden, Iterable) else forbidden
    fixed = dict(fixed.items()) if fixed is not None and hasattr(fixed, "items") else fixed
    study = (covariates, season, effects, labels, fixed, forbidden, resolution, atoms, durations)
    given = Options(states, margins, copulas, bool(pair_margins), *study)
    choices = resolve(dataset, names, given)
    seed, max_iter = whole_number("seed", seed, 0), whole_number("max_iter", max_iter, 1)
    stages = len(choices.states) * (choices.plain + bool(choices.copulas))
    rows = [getattr(observations, name) for name in ("y", "lengths", "x", "labels")]
    kept = Checkpoint.of(checkpoint, rows, _stored(given), seed, max_iter)
    with progress_bar(stages, progress) as report, on_cluster(client), with_jobs(n_jobs):
        search = Search(observations, choices, seed, max_iter, n_jobs, report, kept)
        tried = best_so_far(search.run)
    model = tried[0].model
    if not (choices.labels or choices.constraints or np.size(choices.phases) > 1):
        model = _in_stated_order(model, observations)
    model = model.replace(name=", ".join(names))
    if choices.regression:
        full, model = model.design.names, choices.regression.trimmed(model)
        observations.x = observations.x[:, [full.index(name) for name in model.design.names]]
    posterior, fields = measured(model, observations)
    best, findings = tried[0], advice.findings(tried, model, posterior, names)
    if choices.open_ended and best.reason != INTERRUPTED and search.cut_short(best):
        findings.append(
            f"BIC was still improving at {model.K} states, where the automatic search stops. "
            "The series may drift rather than switch; ask for a number of states."
        )
    record = Record(
        columns=names,
        step=dataset.step,
        options={**_stored(given), "seed": seed, "max_iter": max_iter},
        converged=best.converged,
        reason=best.reason,
        findings=[*findings, *choices.notes],
        candidates=[_row(candidate) for candidate in tried],
        **fields,
    )
    return FitResult(model, record, dataset, fitted_here=True)


@numerical_work()
def load(path: PathLike, data: Any = None, **sides: Any) -> FitResult:
    """Restore a saved fit, or open any model file.

    The file holds no data. Pass `data` to get its states and its log-likelihood under the model,
    with the `covariates`, `labels` or `start` that `pmc.observe` takes.
    """
    model = PMCModel(path)
    stored = model.table("fit")
    record = validated(Record, {"columns": default_names(model.d), **stored}, f"{path}: [fit]")
    sizes = {len(record.shares), len(record.means), len(record.sds)}
    widths = {len(record.columns), *map(len, record.means + record.sds)}
    if widths != {model.d} or sizes not in ({0}, {model.K}):
        raise InputError(f"{path}: [fit] does not match the model's states and channels")
    result = FitResult(model, record, None)
    return result if data is None else result.apply(data, **sides)
