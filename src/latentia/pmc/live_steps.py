"""One step of a stream in a few microseconds, for the models that allow it.

A quick step takes the last value, the new one and the filter's logs, which it advances in place.
It writes the p-value, the log-density and the filter to `out`; or declines, by returning False.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import gammaincc

from latentia._numerics import Array, Indices
from latentia._numerics.compiled import ScalarFunctions, call, formula, kernel, scalar_functions
from latentia._numerics.special import log_sum_exp
from latentia._numerics.unit import Unit
from latentia.margins import MultivariateNormal
from latentia.markov.kernels import step_in_logs
from latentia.pmc.model import PMCModel
from latentia.pmc.observations import LARGEST, Opening
from latentia.pmc.steps import ChainSteps

QuickStep = Callable[[Any, Any, Array, Array], bool]


def _margin(margin: Any, io: Any) -> None:
    u = margin.uniform(io[0])
    io[0], io[1], io[2] = u.p, u.q, margin.log_density(io[0])


def _link(copula: Any, io: Any) -> None:
    u, v = Unit(io[0], io[1]), Unit(io[2], io[3])
    h = copula._h(v, u)
    io[0], io[1], io[2] = h.p, h.q, copula._log_pdf(u, v)


@kernel
def _advance(log_weights: Array, tails: Array, logs: Array, out: Array) -> bool:
    """`tails` has the chances, from each state, of a value as low and of one as high."""
    lower = upper = 0.0
    for i in range(len(logs)):
        lower += np.exp(logs[i]) * tails[0, i]
        upper += np.exp(logs[i]) * tails[1, i]
    new = logs.copy()
    out[0] = min(2 * min(lower, upper), 1.0)
    out[1] = step_in_logs(log_weights, 0, new, np.empty_like(log_weights), out[2:])
    for i in range(len(logs) * np.isfinite(out[1])):
        logs[i] = new[i]
    return np.isfinite(out[1])


@kernel
def _of_values(
    addresses: Indices,
    parameters: Array,
    transition: Array,
    last: float,
    y: float,
    logs: Array,
    out: Array,
) -> bool:
    """The functions are the K margins, then the K² copulas if there are any."""
    k, functions, io = len(logs), ScalarFunctions(addresses, parameters), np.empty(4)
    terms, linked = np.zeros((2, k, 3)), len(addresses) > k
    for side in range(0 if linked else 1, 1 if np.isnan(y) else 2):
        for i in range(k):
            terms[side, i, 0] = y if side else last
            call(functions, i, terms[side, i])
    log_weights, tails = np.empty((k, k, 1)), np.zeros((2, k))
    for i in range(k):
        for j in range(k):
            io[0], io[1], io[2] = terms[1, j, 0], terms[1, j, 1], 0.0
            if linked:
                io[0], io[1], io[2], io[3] = terms[0, i, 0], terms[0, i, 1], io[0], io[1]
                call(functions, k + i * k + j, io)
            log_weights[i, j, 0] = np.log(transition[i, j]) + terms[1, j, 2] + io[2]
            tails[0, i] += transition[i, j] * io[0]
            tails[1, i] += transition[i, j] * io[1]
    done = _advance(log_weights, tails, logs, out)
    out[0] = np.nan if np.isnan(y) else out[0]
    return done


@formula
def _share_as_rare(log_density: float, log_peak: Any, size: int) -> Any:
    """The chance, under a Gaussian of this weighted peak and size, of a density under this one."""
    return gammaincc(size / 2, np.maximum(log_peak - log_density, 0.0))


@kernel
def _of_vectors(
    y: Array,
    logs: Array,
    out: Array,
    means: Array,
    whiteners: Array,
    log_peaks: Array,
    transition: Array,
) -> bool:
    (k, d), log_weights = means.shape, np.empty((len(logs), len(logs), 1))
    chances = np.zeros(k)
    for j in range(k):
        log_f = log_peaks[j]
        for a in range(d):
            white = 0.0
            for b in range(d):
                white += whiteners[j, a, b] * (y[b] - means[j, b])
            log_f -= white * white / 2
        for i in range(k):
            log_weights[i, j, 0] = np.log(transition[i, j]) + log_f
            chances[j] += np.exp(logs[i]) * transition[i, j]
    done = _advance(log_weights, np.zeros((2, k)), logs, out)
    for j in range(k):
        out[0] += chances[j] * _share_as_rare(out[1], np.log(chances[j]) + log_peaks[j], d)
    return done


def _is_number(y: Any) -> bool:
    return isinstance(y, float | int | np.integer) and not abs(float(y)) > LARGEST


def quick_step(
    chain: PMCModel, cached: Callable[[float, float], tuple[Array, Array]]
) -> QuickStep | None:
    """`cached(last, y)` gives a step's weights and tails, for values that recur."""
    first, transition, parts = (
        chain.margins[0],
        chain.prior.transition,
        (*chain.margins, *chain.copulas),
    )
    if chain.design.names or chain.missingness or chain.pair_margins or chain.joined:
        return None
    if isinstance(first, MultivariateNormal):
        found = [law._whitener(np.ones(chain.d, dtype=bool)) for law in chain.margins]  # type: ignore[attr-defined]
        if any(len(whitener) < chain.d for whitener, _ in found):
            return None
        laws: Any = (
            np.array([law.centre for law in chain.margins]),
            *map(np.array, zip(*found, strict=True)),
            transition,
        )

        def of_vectors(last: Any, y: Any, logs: Array, out: Array) -> bool:
            y = np.asarray(y) if isinstance(y, np.ndarray | list | tuple) else out
            return (
                y is not out
                and y.dtype == float
                and y.shape == (first.d,)
                and _of_vectors(y, logs, out, *laws)
            )

        return of_vectors
    if first.lattice:

        def of_counts(last: Any, y: Any, logs: Array, out: Array) -> bool:
            return (
                _is_number(y)
                and y == y
                and not getattr(first, "names", ())
                and _advance(*cached(last if chain.copulas else y, y), logs, out)
            )

        return of_counts
    if not all(hasattr(part, "native") for part in parts):
        return None
    tables = [
        scalar_functions(chain.margins, _margin, []),
        scalar_functions(chain.copulas, _link, []),
    ]
    width = max(table.parameters.shape[1] for table in tables)
    addresses = np.concatenate([table.addresses for table in tables])
    parameters = np.vstack(
        [np.pad(t.parameters, ((0, 0), (0, width - t.parameters.shape[1]))) for t in tables]
    )

    def of_values(last: Any, y: Any, logs: Array, out: Array) -> bool:
        return _is_number(y) and _of_values(
            addresses, parameters, transition, float(last), float(y), logs, out
        )

    return of_values


def p_value_of_row(steps: ChainSteps, before: Opening) -> float:
    """For the last row of several channels, a bound on the chance of a density as low.

    It is the density of the measured cells, or of their normal scores; atoms are left out.
    """
    model, data, terms = steps.model, steps.data, []
    weights = np.exp(before.log_probs)[:, None] * model.prior.transition
    if len(data) == 1:
        weights = np.diag(model.prior.initial)
    if model.drivers:
        weights *= np.exp(steps.evidence[-1:][..., 0])
    for (i, j), weight in np.ndenumerate(weights / weights.sum()):
        if cells := steps.scores:
            route, rows = cells.routes.of_pair[i, j] if len(data) > 1 else j, cells.rows
            carry, cov = cells.routes.carry[route], cells.routes.noise[route]
            known = before.means is None or len(data) == 1
            mean = carry @ np.nan_to_num(rows.low[i, 0] if known else before.means[i])  # type: ignore[index]
            cov = cov if known else cov + carry @ before.covs[i] @ carry.T  # type: ignore[index]
            y = np.where(rows.low[j, -1] == rows.high[j, -1], rows.low[j, -1], np.nan)
        else:
            mean, cov, y = model.margin(j, i).centre, model.margin(j, i).cov, data.y[-1]  # type: ignore[attr-defined]
        if np.isnan(y).all():
            return math.nan
        law = MultivariateNormal(mean, cov)
        terms.append(
            [
                weight,
                *(np.log(weight) + law.log_density(np.array([y, mean + 0 * y]))),
                np.sum(y == y),
            ]
        )
    chances, logs, peaks, sizes = np.transpose(terms)
    return float(np.nansum(chances * _share_as_rare(log_sum_exp(logs, 0), peaks, sizes)))
