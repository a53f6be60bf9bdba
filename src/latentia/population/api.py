"""`fit_population`."""

import copy
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from latentia._checkpoints import Checkpoint, best_so_far, finished
from latentia._files import PathLike
from latentia._numerics import Array, Mask
from latentia._numerics.optimize import QuasiNewton
from latentia._numerics.parallel import checked_jobs, numerical_work, on_cluster
from latentia._numerics.resident import Resident
from latentia._validation import listed, one_of, suggestion, whole_number
from latentia.exceptions import INTERRUPTED, InputError
from latentia.hier import EMConfig, NormalLaw
from latentia.hier.api import fit_with_progress
from latentia.pmc.design import Design
from latentia.pmc.estimation.sharded import summed
from latentia.population.coordinates import Coordinates
from latentia.population.law import design_rows
from latentia.population.likelihoods import ChainLikelihoods
from latentia.population.result import PopulationResult
from latentia.population.sources import source_of
from latentia.regimes import FitResult, fit
from latentia.regimes.covariates import covariate_of, require_independent

MOST_PARAMETERS = 100
_FIRST_SD = 0.3  # between individuals, in coordinates that have no units
_OF_FIT = inspect.signature(fit).parameters.keys() - {"data", "pair_margins"}


def _design(source: Any) -> tuple[Design, Array]:
    table = source.covariates
    columns = () if table is None else table.items()
    design = Design(covariates=[covariate_of(name, _as_categories(own)) for name, own in columns])
    rows = design_rows(design, table, source.names)
    if design.names and len(design.names) + 2 > len(rows):
        raise InputError(
            f"{len(rows)} individuals cannot show the effects of {', '.join(design.names)}"
        )
    require_independent(design, rows)
    return design, rows


def _as_categories(column: Any) -> Any:
    """Among a few individuals, words are categories even if they hardly repeat."""
    words = column.dropna().map(lambda value: isinstance(value, str) and not value[-1:].isdigit())
    return column.astype("category") if all(words) else column


def _acting(coordinates: Coordinates, design: Design, acts_on: Any, varies: Mask) -> Mask:
    """(C, D) marks of the coordinates on which each column of the design acts."""
    known = [each.name for each in design.covariates]
    if acts_on is not None and not known:
        raise InputError("covariates_on needs covariates that have one value for each individual")
    given = acts_on if isinstance(acts_on, Mapping) else dict.fromkeys(known, acts_on)
    for name in given.keys() - set(known):
        raise InputError(f"covariates_on names {name!r}{suggestion(name, known)}")
    rows = [
        varies
        if given.get(each.name) is None
        else coordinates.chosen("covariates_on", given[each.name])
        for each in design.covariates
        for _ in each.names
    ]
    return np.array(rows, bool).reshape(-1, len(varies))


def _pooled_log_lik(coordinates: Coordinates, batches: Resident) -> float:
    """The maximum over all the data, where the pooled model was found on some."""
    likelihood = coordinates.likelihood
    ascent = QuasiNewton(summed(likelihood, batches), likelihood.start, coordinates.box, 1e-3)
    ascent.climbed(least_gain=1e-3, max_iter=200)
    return ascent.value


def _varying(coordinates: Coordinates, vary: Any) -> Mask:
    if not (count := len(coordinates.moving)):
        raise InputError("every parameter of the pooled fit is on a limit, so none can vary")
    if count > MOST_PARAMETERS:
        raise InputError(f"a population takes at most {MOST_PARAMETERS} parameters, not {count}")
    if not (varies := coordinates.chosen("vary", vary)).any():
        raise InputError(
            f"the pooled model has no {' or '.join(listed(vary)) or 'parameter'} to vary"
        )
    return varies


def _first_law(
    coordinates: Coordinates, design: Design, rows: Array, vary: Any, acts_on: Any, full: bool
) -> NormalLaw:
    """A narrow law about the pooled fit. `rows` are the individuals' centred covariates."""
    varies = _varying(coordinates, vary)
    return NormalLaw.start(
        len(rows), coordinates.start, _FIRST_SD, covariates=rows, correlated=full, shared=~varies,
        effects=_acting(coordinates, design, acts_on, varies),
    )  # fmt: skip


def _best_number(
    largest: FitResult, with_states: Callable[[int], PopulationResult | InputError]
) -> PopulationResult:
    """Pooled data favour extra states that stand for kinds of individual. So their number is only
    a ceiling, and states are added for as long as the population's own BIC improves."""
    tried = {row["states"] for row in largest.record.candidates}
    found: list[PopulationResult] = []
    try:
        for k in sorted(k for k in tried if k <= largest.n_states):
            if isinstance(result := with_states(k), InputError):
                if not found and k == largest.n_states:
                    raise result
                continue
            found.append(result)
            finished(result)
            if result.bic > min(each.bic for each in found):
                break
    except KeyboardInterrupt:
        if not found:
            raise
        for each in found:
            each.converged, each.reason = False, INTERRUPTED
    return min(found, key=lambda each: each.bic)


@numerical_work()
def fit_population(
    sequences: Any,
    states: Any = "auto",
    *,
    by: str | None = None,
    columns: str | Sequence[str] | None = None,
    vary: str | Sequence[str] = ("transitions", "margins", "dependence"),
    covariates: Any = None,
    covariates_on: Any = None,
    row_covariates: Any = None,
    covariance: str = "diagonal",
    copulas: str | Sequence[str] | None = None,
    integration: str = "cubature",
    seed: int = 0,
    max_iter: int = 200,
    n_jobs: int | None = None,
    client: Any = None,
    checkpoint: PathLike | None = None,
    progress: bool = True,
    **options: Any,
) -> PopulationResult:
    """Fit a chain to each of many individuals, with parameters shrunk toward the group's.

    Args:
        sequences: A list with a sequence (or a list of them) for each individual, or a dict of
            such by name. With `by`: a DataFrame, a file, or a folder of Parquet files.
        states: As in `fit`. An open number is chosen by the population's BIC.
        by: The table's column of individuals.
        columns: The table's columns of data.
        vary: What differs between individuals: "transitions", "margins", "dependence", "tails",
            "effects", or parameters such as "margin[0].loc" or "loc". The rest is shared.
        covariates: What the group's means depend on: a table with a row for each individual; or,
            with `by`, names of columns.
        covariates_on: Where they act, in the words of `vary`; or such, by covariate. By default,
            on all that varies.
        row_covariates: Covariates that change from row to row, as `fit` takes them; or, like
            `labels`, in a dict by individual. With a table, `labels` names a column.
        covariance: "diagonal", or "full" to fit the correlations between parameters.
        copulas: As in `fit`, but none by default: to a pooled fit, differences between individuals
            look like dependence between rows.
        integration: "cubature"; or "nodes", which is exact and ten times slower.
        n_jobs: Processes; by default one for each core, once the work is worth it.
        client: A Dask client, on whose cluster the individuals are worked on.
        checkpoint: A file that keeps the fit's progress, and from which it resumes.
        options: Other options of `fit`, such as `margins` and `season`.
    """
    for name in options.keys() - _OF_FIT:
        raise InputError(f"unknown option {name!r}{suggestion(name, [*_OF_FIT, 'vary'])}")
    full = one_of("covariance", covariance, ("diagonal", "full")) == "full"
    settings = {"seed": whole_number("seed", seed, 0), "integration": integration}
    settings |= {"mstep_maxit": whole_number("max_iter", max_iter, 1), "max_restarts": 0}
    config = EMConfig().with_options(settings)
    with on_cluster(client):
        sides = {"covariates": row_covariates, "labels": options.pop("labels", None)}
        source = source_of(
            sequences, by, columns, covariates, {k: v for k, v in sides.items() if v is not None},
            seasonal=options.get("season") is not None, n_jobs=checked_jobs(n_jobs),
        )  # fmt: skip
        if len(source.names) < 2:
            raise InputError(f"a population needs two or more individuals, not {len(source.names)}")
        design, rows = _design(source)
        options |= {"states": states, "copulas": copulas, "seed": seed}
        options |= {"covariates": None, **source.sample.sides}
        chosen = {"vary": listed(vary), "covariance": covariance, "integration": integration}
        kept = Checkpoint(
            checkpoint,
            source.sample.sequences,
            source.identity(),
            options,
            chosen,
            rows,
            covariates_on,
        )
        options |= {"n_jobs": n_jobs, "progress": progress}
        largest = finished(fit(source.sample.sequences, **options, checkpoint=kept))
        source.sample.refuse_stuck(largest)
        centre = rows.mean(axis=0)

        def with_states(k: int) -> PopulationResult | InputError:
            pooled, part, own = largest, kept, copy.copy(source)
            if k < largest.n_states:
                part = kept.part(f"{k} states")
                fewer: dict[str, Any] = options | {"states": k, "checkpoint": part}
                pooled = finished(fit(source.sample.sequences, **fewer))
            data = pooled.dataset.observations
            coordinates = Coordinates.around(pooled.model, data, pooled.columns)
            try:
                start = _first_law(coordinates, design, rows - centre, vary, covariates_on, full)
            except InputError as error:  # one state has no transitions to vary, for example
                return error
            pieces, counts = own.attach(pooled)
            batches = Resident(pieces, n_jobs)
            likelihoods = ChainLikelihoods(coordinates, batches, counts, own.names)
            log_lik = pooled.log_lik if own.sample is own else _pooled_log_lik(coordinates, batches)
            group = best_so_far(
                lambda: fit_with_progress(
                    likelihoods, start, config, progress, starts=start.means.copy(), checkpoint=part
                )
            )
            batches.release()
            given = largest.options | chosen | {"max_iter": max_iter}
            given |= {} if covariates_on is None else {"covariates_on": covariates_on}
            return PopulationResult(coordinates, group, design, centre, own, pooled, log_lik, given)

        return _best_number(largest, with_states)
