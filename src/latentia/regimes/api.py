"""`fit` and `load`."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from latentia._files import PathLike
from latentia._numerics import Array
from latentia._numerics.parallel import numerical_work
from latentia._progress import progress_bar
from latentia._validation import validated, whole_number
from latentia.exceptions import InputError
from latentia.margins.univariate import weighted_moments
from latentia.pmc import PMCModel
from latentia.pmc.estimation.posterior import Posterior
from latentia.pmc.observations import Observations
from latentia.regimes import advice, summary
from latentia.regimes.candidate import Candidate
from latentia.regimes.choices import AUTO_STATES, resolve
from latentia.regimes.dataset import Dataset
from latentia.regimes.result import FitResult, Record
from latentia.regimes.search import Search


def _default_names(d: int) -> list[str]:
    return [f"y{n}" for n in range(d)] if d > 1 else ["y"]


def _moments(posterior: Posterior) -> Array:
    """(2, K, d) means and standard deviations of each state's rows."""
    data = posterior.data
    moments = np.empty((2, len(posterior.probs), data.d))
    for n, channel in enumerate(data.y.reshape(len(data), -1).T):
        rows = ~np.isnan(channel)
        values = channel[rows] if rows.any() else np.full(1, np.nan)
        for i, probs in enumerate(posterior.probs):
            moments[:, i, n] = weighted_moments(
                values, probs[rows] + 1e-300 if rows.any() else values
            )
    return moments


def _in_stated_order(model: PMCModel, data: Observations) -> PMCModel:
    means, sds = _moments(Posterior.under(model, data))[..., 0]
    return model.reordered(np.lexsort([sds, means]).tolist())


def _by_name(piece: Any, columns: list[str]) -> Any:
    """A DataFrame's columns in the order in which they were fitted."""
    present = {str(name): name for name in getattr(piece, "columns", ())}
    if set(columns) <= present.keys():
        return piece[[present[name] for name in columns]]
    if len(present) > 1 and columns != _default_names(len(columns)):
        raise InputError(f"the model was fitted to the columns {columns}, not {list(present)}")
    return piece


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


def _measured(posterior: Posterior) -> dict[str, Any]:
    """The part of a record that depends on the data."""
    means, sds = _moments(posterior).tolist()
    return {
        "means": means,
        "sds": sds,
        "log_lik": posterior.log_lik,
        "n_obs": posterior.data.n_observed,
        "n_missing": posterior.data.n_missing,
        "n_sequences": len(posterior.data.lengths),
        "shares": posterior.probs.mean(axis=1).tolist(),
    }


@numerical_work()
def fit(
    data: Any,
    states: int | Iterable[int] | str = "auto",
    *,
    margins: str | Sequence[str] = "auto",
    copulas: str | Sequence[str] | None = "auto",
    pair_margins: bool = False,
    seed: int = 0,
    max_iter: int = 1000,
    n_jobs: int | None = None,
    progress: bool = True,
) -> FitResult:
    """Find the regimes of a series, with no model and no starting values.

    Whatever is left open is chosen by BIC, among maximum-likelihood fits from many starts.

    Args:
        data: An array, Series or DataFrame with a row per time step, or a list of them. NaN,
            None and masked values are missing.
        states: A number, several to choose from, or "auto": 1 to 8, for as long as BIC improves.
        margins: A `scipy.stats` name, a list of candidates, or "auto": norm and t; for positive
            data lognorm, gamma, weibull_min and fisk.
        copulas: None for a plain hidden Markov model, a family's short name, a list of candidates
            for each pair of states, or "auto", which tries plain chains too.
        pair_margins: Let a row's law depend on the next state as well.
        seed: Fixes the random starts.
        max_iter: The most iterations of any one maximisation.
        n_jobs: Processes that share the starts; the result does not depend on it.
        progress: Show a bar on a terminal when the work takes more than a second.
    """
    dataset = Dataset.of(data)
    observations = dataset.observations
    names = dataset.columns or _default_names(observations.d)
    states = (
        list(states) if isinstance(states, Iterable) and not isinstance(states, str) else states
    )
    choices = resolve(observations, names, states, margins, copulas, bool(pair_margins))
    seed, max_iter = whole_number("seed", seed, 0), whole_number("max_iter", max_iter, 1)
    stages = len(choices.states) * (choices.plain + bool(choices.copulas))
    with progress_bar(stages, progress) as report:
        tried = Search(observations, choices, seed, max_iter, n_jobs, report).run()
    model = _in_stated_order(tried[0].model, observations).replace(name=", ".join(names))
    posterior = Posterior.under(model, observations)
    best, findings = tried[0], advice.findings(tried, model, posterior, names)
    if choices.open_ended and model.K == AUTO_STATES:
        findings.append(
            f"BIC was still improving at {AUTO_STATES} states, where the automatic search stops. "
            "The series may drift rather than switch; ask for a number of states."
        )
    options = {"states": np.asarray(states).tolist(), "margins": margins}
    options |= {"copulas": copulas or "none", "pair_margins": bool(pair_margins)}
    record = Record(
        columns=names,
        options={**options, "seed": seed, "max_iter": max_iter},
        converged=best.converged,
        reason=best.reason,
        findings=[*findings, *choices.notes],
        candidates=[_row(candidate) for candidate in tried],
        **_measured(posterior),
    )
    return FitResult(model, record, dataset)


@numerical_work()
def load(path: PathLike, data: Any = None) -> FitResult:
    """Restore a saved fit, or open any model file.

    The file holds no data. Pass `data` to get its states and its log-likelihood under the model.
    """
    model = PMCModel(path)
    stored = model.table("fit")
    record = validated(Record, {"columns": _default_names(model.d), **stored}, f"{path}: [fit]")
    sizes = {len(record.shares), len(record.means), len(record.sds)}
    widths = {len(record.columns), *map(len, record.means + record.sds)}
    if widths != {model.d} or sizes not in ({0}, {model.K}):
        raise InputError(f"{path}: [fit] does not match the model's states and channels")
    if data is None:
        return FitResult(model, record, None)
    if isinstance(data, list | tuple):
        data = [_by_name(piece, record.columns) for piece in data]
    data = _by_name(data, record.columns)
    dataset = Dataset.of(data, model.d)
    measured = _measured(Posterior.under(model, dataset.observations))
    return FitResult(model, record.model_copy(update=measured), dataset)
