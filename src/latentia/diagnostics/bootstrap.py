"""The null law of any statistic of a fitted chain, from simulating and refitting it."""

import math
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from latentia._numerics import Array
from latentia._numerics.bootstrap import monte_carlo_p, replicates
from latentia._numerics.parallel import numerical_work
from latentia._validation import generator, whole_number
from latentia.exceptions import InputError, LatentiaError
from latentia.pmc.model import PMCModel, checked_model
from latentia.pmc.observations import Observations
from latentia.pmc.observing import observe
from latentia.pmc.steps import filter_chain
from latentia.pmc.uncertainty.replicas import refitted, simulate_like

ChainStatistic = Callable[[Any, Any, np.random.Generator], Mapping[Hashable, float]]
Refit = Callable[[Any, Any], Any]

# A model this many nats from its maximum is within a seventh of a standard error of it.
_SETTLED = 1e-2


@dataclass(frozen=True)
class BootstrapResult:
    """A statistic and (1 + #{T* ≥ T})/(n_valid + 1), where `n_valid` of B replicates are finite."""

    observed: float
    p_value: float
    n_valid: int
    B: int
    n_series: int
    refitted: bool = False


def _maximised(model: PMCModel, Y: Any) -> PMCModel:
    return refitted(model, observe(model, Y))[0]


def settled(model: PMCModel, data: Observations) -> PMCModel:
    """The nearest maximum of the likelihood: the model itself, if it is there already."""
    data.require_variation()
    best, log_lik = refitted(model, data)
    return best if log_lik > filter_chain(model, data).log_lik + _SETTLED else model


def _handed(model: Any, data: Observations) -> Any:
    """Data in the form that the statistic takes: arrays, unless those would lose something."""
    has_names = isinstance(model, PMCModel) and any(model.categories)
    return (
        data if has_names or data.x is not None or data.labels is not None else data.split(data.y)
    )


def _drawn(
    model: Any, data: Observations, simulate_fn: Any, rng: np.random.Generator
) -> Observations:
    if simulate_fn is None:
        return simulate_like(model, data, rng)
    drawn = (simulate_fn(model, N=int(n), seed=int(rng.integers(2**31 - 1))) for n in data.lengths)
    y = np.concatenate([values for _, values in drawn])
    y = np.where(np.isnan(data.y), np.nan, y) if len(data.incomplete) else y
    return data.taken(slice(None), data.lengths, y)


def _prefix(data: Observations, length: int) -> Observations:
    kept = np.minimum(data.lengths, length - data.first_rows)
    return data.taken(slice(length), kept[kept > 0])


def _values(returned: Any) -> dict[Hashable, float]:
    try:
        return {key: float(value) for key, value in returned.items()}
    except (AttributeError, TypeError, ValueError):
        raise InputError(
            f"the statistic must return a dict of numbers, not {returned!r:.60}"
        ) from None


@numerical_work()
def parametric_bootstrap(
    model: Any,
    Y: Any,
    statistic: ChainStatistic,
    *,
    B: int = 200,
    seed: Any = 0,
    max_len: int | None = None,
    progress_cb: Callable[[int, int, float, str], object] | None = None,
    simulate_fn: Callable[..., tuple] | None = None,
    n_jobs: int | None = None,
    refit: bool | Refit | None = None,
) -> dict[Hashable, BootstrapResult]:
    """P-values for `statistic(model, Y, rng) -> {key: value}`, whose large values mean misfit.

    Args:
        model: The chain under test.
        Y: One sequence or a list of them. Replicates have the same lengths and gaps. With
            covariates, seasons, labels or named categories, `statistic` gets what `observe` gives.
        max_len: Use only this many rows from the start.
        progress_cb: Called as `progress_cb(done, B, 0.0, "bootstrap")`.
        simulate_fn: Stands in for `simulate(model, N=, seed=)`.
        refit: By default a `PMCModel` is taken to its maximum likelihood on the data and on every
            replicate, in the same families. `refit(model, Y) -> model` is another estimator, and
            False tests the model as given, which suits one that was not fitted to Y.
    """
    B = whole_number("B", B, 1)
    if refit is True or simulate_fn is None:
        checked_model(model)
    if refit is True or (refit is None and isinstance(model, PMCModel)):
        refit = _maximised
    if not (callable(statistic) and (refit in (None, False) or callable(refit))):
        raise InputError("statistic must be a function, and refit True, False or a function")
    is_chain = isinstance(model, PMCModel)
    data = observe(model, Y) if is_chain else Observations.of(Y, getattr(model, "d", None))
    if max_len is not None:
        data = _prefix(data, whole_number("max_len", max_len, 2))
    series = _handed(model, data)
    null = model
    if refit:
        null = settled(model, data) if refit is _maximised else refit(model, series)
    observed = _values(statistic(null, series, generator(seed)))

    def replicate(rng: np.random.Generator) -> Array:
        try:
            y = _handed(model, _drawn(null, data, simulate_fn, rng))
            values = _values(statistic(refit(null, y) if refit else null, y, rng))
        except LatentiaError:  # such as a state with too few rows; n_valid tells of it
            values = {}
        return np.array([values.get(key, math.nan) for key in observed])

    def report(done: int) -> None:
        if progress_cb and done < B:
            progress_cb(done, B, 0.0, "bootstrap")

    draws = replicates(replicate, B, seed, n_jobs, report if progress_cb else None)
    results = {}
    for (key, value), column in zip(observed.items(), draws.T, strict=True):
        kept = column[np.isfinite(column)]
        p_value = monte_carlo_p(value, kept)
        results[key] = BootstrapResult(value, p_value, len(kept), B, len(data), bool(refit))
    return results
