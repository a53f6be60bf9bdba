"""Measures of the ways in which a chain can miss its data. Each is near 0 when it does not."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy import fft
from scipy.ndimage import uniform_filter1d
from scipy.special import ndtr, ndtri

from latentia._diagnostics.neyman import COMPONENT_NAMES, legendre_terms
from latentia._numerics import Array
from latentia.diagnostics.residuals import autocorrelations, places
from latentia.pmc.estimation.gradient import Likelihood
from latentia.pmc.estimation.posterior import Posterior
from latentia.pmc.model import PMCModel
from latentia.pmc.observations import Observations
from latentia.pmc.outliers.predictive import as_point, predictive_pit
from latentia.pmc.steps import filter_chain
from latentia.pmc.terms import Terms

LAGS = 10
# A state or a pair is tested if the model expects this many rows of it.
LEAST_EXPECTED = 10
# The orders of the polynomials in a step's start, and in its end given the start.
_PAIR_TERMS = {"strength": (1, 1), "scatter": (1, 2), "bend": (2, 1), "corners": (2, 2)}
_PAIR_TERMS |= {"skew": (0, 3), "jumps": (0, 4)}
_PADDING, _NEIGHBOURS = 4, 101  # of the periodogram
# Beyond these, the rows' scores (parameters × rows) are too dear to take for each replicate.
_MOST_PARAMETERS, _MOST_SCORES = 100, 2e6
_BOUND = 3  # on a score, which has no units. Wild rows would otherwise hide the misfit they make.
ONE_SIDED = ("extreme", "echo", "cycle")


class Symptom(NamedTuple):
    part: str  # forecasts, extremes, memory, cycles, margin or copula
    states: tuple[int, ...]
    channel: int
    kind: str
    value: float
    detail: float = 0.0  # a row or a period


def forecast_scores(model: PMCModel, data: Observations) -> Array:
    """(d, N) normal scores of each cell in its law given the earlier rows; NaN if it is missing."""
    if data.d == 1:
        return predictive_pit(model, data).z[None]
    run = filter_chain(model, data)
    chain, cells = run.steps.model, run.steps.scores
    log_next = (
        np.log(chain.prior.transition)[..., None] if cells else Terms.at(chain, data.y).log_next
    )
    steps = np.roll(run.probs[:, None] * np.exp(log_next), 1, axis=2)
    steps[..., data.starts] = (
        chain.prior.joint[..., None]
        if chain.pair_margins
        else chain.prior.initial[:, None] / chain.K
    )
    steps *= np.exp(run.steps.evidence[:]) if run.steps.evidence else 1
    units, pit = [places(margin, data) for margin in chain.margins], 0.0
    for i, j in np.ndindex(chain.K, chain.K):
        own = units[chain.margin_index(j, i)]
        if cells and cells.routes.sources[route := cells.routes.of_pair[i, j]] >= 0:
            linked, own = chain.margins[j].linked, own.copy()
            before = np.roll(
                np.nan_to_num(ndtri(units[i][linked].clip(1e-16, 1 - 1e-16))), 1, axis=1
            )
            misses = ndtri(own[linked]) - cells.routes.carry[route] @ before
            follows = ~(data.starts | np.roll(np.isnan(data.y).any(axis=1), 1))
            own[linked] = np.where(
                follows,
                ndtr(misses.T / np.sqrt(cells.routes.noise[route].diagonal())).T,
                own[linked],
            )
        pit = pit + steps[i, j] * own
    return ndtri(np.clip(pit / steps.sum(axis=(0, 1)), 1e-300, 1 - 1e-16))


def absorbed_by_fit(model: PMCModel, data: Observations) -> Array:
    """(P, N) nearly orthonormal series, along which fitted margins and copulas show no misfit."""
    if model.n_params > _MOST_PARAMETERS or model.n_params * len(data) > _MOST_SCORES:
        return np.empty((0, len(data)))
    scores = np.nan_to_num(Likelihood(model, data).row_scores()).clip(-_BOUND, _BOUND)
    information = scores @ scores.T + 0.5 * np.eye(len(scores))  # a part may have few rows
    return np.linalg.solve(np.linalg.cholesky(information), scores)


def _sums(terms: Array, weights: Array, absorbed: Array) -> Array:
    """Weighted sums of terms of variance 1, each over the rough spread that a fit leaves it.

    That spread varies much with the parameters. Unscaled, the replicates' sums would have heavier
    tails than the data's, and the test would reject too seldom.
    """
    terms = np.nan_to_num(terms) * weights
    left = (terms**2).sum(axis=-1) - ((terms @ absorbed.T) ** 2).sum(axis=-1)
    # The cap keeps a gross misfit of a few rows from hiding behind its own spread.
    return terms.sum(axis=-1) / np.sqrt(left.clip(0, 2 * weights @ weights) + 1)


def _of_forecasts(z: Array, channel: int, absorbed: Array) -> Iterator[Symptom]:
    sums = _sums(legendre_terms(ndtr(z)), 1.0 * ~np.isnan(z), absorbed)
    for kind, value in zip(COMPONENT_NAMES, sums, strict=True):
        yield Symptom("forecasts", (), channel, kind, value)


def _in_time(z: Array, channel: int) -> Iterator[Symptom]:
    (level, spread), sizes = legendre_terms(ndtr(z), 2), np.abs(np.nan_to_num(z))
    # Bounded polynomials cannot see one wild row. The cap only keeps an infinity out.
    row = int(sizes.argmax())
    yield Symptom("extremes", (), channel, "extreme", -1 / np.clip(sizes[row], 1, 40), row)
    echoes = autocorrelations(level, LAGS)
    yield Symptom("memory", (), channel, "carry", echoes[0])
    yield Symptom("memory", (), channel, "echo", np.cbrt(echoes @ echoes))
    yield Symptom("memory", (), channel, "bursts", autocorrelations(spread, LAGS).sum())
    length = fft.next_fast_len(_PADDING * len(z), real=True)
    power = np.abs(fft.rfft(np.nan_to_num(level - np.nanmean(level)), length)[1:]) ** 2
    # Against its neighbours, so that a cycle stands out and short memory does not.
    power /= uniform_filter1d(power, _PADDING * _NEIGHBOURS) + 1e-9 * power.max() + 1e-300
    peak = int(power.argmax())
    yield Symptom("cycles", (), channel, "cycle", np.log1p(power[peak]), length / (peak + 1))


def _of_margins(
    model: PMCModel, posterior: Posterior, tested: Array, absorbed: Array
) -> Iterator[Symptom]:
    for key, margin in zip(model.margin_keys, model.margins, strict=True):
        if tested[states := tuple(key.values())].any():
            weights = posterior.margin_weights(*states)
            for n, u in enumerate(places(margin, posterior.data)):
                sums = _sums(legendre_terms(u), weights * ~np.isnan(u), absorbed)
                for kind, value in zip(COMPONENT_NAMES, sums, strict=True):
                    yield Symptom("margin", states, n, kind, value)


def _of_copulas(
    model: PMCModel, posterior: Posterior, tested: Array, absorbed: Array
) -> Iterator[Symptom]:
    """Under a pair's copula, the Rosenblatt transform of its steps is independent and uniform."""
    data = posterior.data
    units = [as_point(margin.at(data.x).uniform(data.filled)) for margin in model.margins]
    for i, j in np.argwhere(tested).tolist():
        u, v = units[model.margin_index(i, j)][:-1], units[model.margin_index(j, i)][1:]
        linked = bool(model.copulas and model.copula(i, j).n_params)
        start, end = (
            legendre_terms(u.p, 2),
            legendre_terms((model.copula(i, j)._h(v, u) if linked else v).p),
        )
        weights = posterior.pair(i, j) * data.intact[1:]
        terms = {
            kind: start[a - 1] * end[b - 1] if a else end[b - 1]
            for kind, (a, b) in _PAIR_TERMS.items()
            if a or linked  # without a copula, the end's own law is the margin's affair
        }
        sums = _sums(np.array([*terms.values()]), weights, absorbed[:, 1:])
        for kind, value in zip(terms, sums, strict=True):
            yield Symptom("copula", (i, j), 0, kind, value)


def worth_testing(model: PMCModel, data: Observations) -> Sequence[Array]:
    """(K, K) flags: the pairs with enough rows for a margin, and with enough steps for a copula."""
    joint = (
        model.prior.initial[:, None] * model.prior.transition
        if model.prior.given is not None
        else model.prior.joint
    )
    rows = joint * data.n_observed
    if not model.pair_margins:
        rows = np.broadcast_to(rows.sum(axis=1, keepdims=True), rows.shape)
    steps = joint * np.count_nonzero(data.intact) * (data.d == 1)
    return rows >= LEAST_EXPECTED, steps >= LEAST_EXPECTED


def symptoms(
    model: PMCModel, data: Observations, whole: Observations, tested: Sequence[Array], fitted: bool
) -> list[Symptom]:
    """`data` is `whole`, or its observed rows alone. Lags and periods count the rows of `whole`."""
    absorbed = absorbed_by_fit(model, data) if fitted else np.empty((0, len(data)))
    posterior, found = Posterior.under(model, data), []
    for channel, z in enumerate(forecast_scores(model, data)):
        spaced = np.full(len(whole), np.nan)
        spaced[whole.observed] = z[data.observed]
        found += [*_of_forecasts(z, channel, absorbed), *_in_time(spaced, channel)]
    found += _of_margins(model, posterior, tested[0], absorbed)
    if tested[1].any():
        found += _of_copulas(model, posterior, tested[1], absorbed)
    return found
