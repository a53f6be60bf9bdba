"""The criteria by which a family is chosen for weighted pairs. The highest score wins."""

import math
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from latentia._numerics import Array
from latentia._numerics.optimize import curvature, newton
from latentia._numerics.ranks import dominated_weight
from latentia._numerics.special import gauss_legendre, log_sum_exp
from latentia.copulas.base import CopulaVirt
from latentia.copulas.likelihood import (
    PENALTIES,
    PairSample,
    Selection,
    maximise,
    select,
    start_for,
)

Families = Sequence[type[CopulaVirt]]
Score = Callable[[CopulaVirt], float]

_FOLDS = 5
# The likelihood is integrated out to where it is this many nats below its top.
_DEPTH = 9.0


def _window(log_lik: Callable[[float], float], top: float, x: float, ends: Array) -> list[float]:
    """The interval around the mode x, within `ends`, that holds nearly all of the likelihood."""
    edges = []
    for end in ends:
        reach = math.copysign(0.02, end - x)
        while abs(reach) < abs(end - x) and (drop := top - log_lik(x + reach)) < _DEPTH:
            reach *= min(max(1.1 * math.sqrt(_DEPTH / max(drop, 1e-3)), 1.3), 4)
        while abs(reach) > 1e-6 and abs(reach) <= 0.02 and top - log_lik(x + reach / 2) > _DEPTH:
            reach /= 2
        edges.append(min(max(x + reach, ends[0]), ends[1]))
    return edges


def _over_tau(fit: CopulaVirt, sample: PairSample, extras: Array, taus: Array) -> float:
    """ln ∫ exp L dτ over the interval `taus`, at these free coordinates of the extras."""

    def member(x: float) -> CopulaVirt:
        return fit.with_free(np.append(x, extras))

    def log_lik(x: float) -> float:
        return sample.log_lik(member(x))

    ends = fit.box()[:, 0].copy()
    if taus[0] > fit.tau_range[0] or taus[1] < fit.tau_range[1]:
        ends[:] = sorted(_reaching(member, tau, fit.box()[:, 0]) for tau in taus)
    mode = newton(lambda x: log_lik(x[0]), fit.free[:1], ends[:, None], tolerance=0.05)
    low, high = _window(log_lik, mode.value, mode.x[0], ends)
    # τ at the nodes' midpoints turns the rule into one in τ, whatever the map's shape.
    cuts = np.linspace(low, high, 25)
    widths = np.abs(np.diff([member(x).tau_k for x in cuts]))
    heights = [log_lik(x) for x in (cuts[1:] + cuts[:-1]) / 2]
    return float(log_sum_exp(heights + np.log(widths), axis=0))


def _reaching(member: Callable[[float], CopulaVirt], tau: float, ends: Array) -> float:
    """The first free coordinate at which τ comes closest to `tau`."""
    low, high = ends
    rising = member(high).tau_k > member(low).tau_k
    for _ in range(24):
        middle = (low + high) / 2
        low, high = (middle, high) if (member(middle).tau_k < tau) == rising else (low, middle)
    return float(low)


def log_evidence(fit: CopulaVirt, sample: PairSample, taus: Array, width: float) -> float:
    """ln of the likelihood averaged over a prior: of density 1/`width` on the interval `taus`,
    and uniform over the box of each extra's free coordinate. `fit` is the maximum."""
    if not fit.n_params:
        return sample.log_lik(fit)
    x, box = fit.free, fit.box()
    nodes, log_weights = np.empty((1, 0)), np.zeros(1)
    if len(x) > 1:
        values, vectors = np.linalg.eigh(
            curvature(lambda x: sample.log_lik(fit.with_free(x)), x, box)
        )
        spreads = np.sqrt(vectors**2 @ (1 / np.maximum(values, 1e-2)))
        points, weights = gauss_legendre(9 if len(x) == 2 else 6)
        for k in range(1, len(x)):
            low, high = np.clip(x[k] + np.array([-4, 4]) * spreads[k], *box[:, k])
            column = np.tile(low + (high - low) * points, len(nodes))
            nodes = np.column_stack([np.repeat(nodes, len(points), axis=0), column])
            shares = np.log(weights * (high - low) / np.ptp(box[:, k]))
            log_weights = np.add.outer(log_weights, shares).ravel()
    inner = [_over_tau(fit, sample, extras, taus) for extras in nodes]
    return float(log_sum_exp(inner + log_weights, axis=0)) - math.log(width)


def _huard(families: Families, sample: PairSample) -> Score:
    width = max(family.tau_range[1] - family.tau_range[0] for family in families)
    return lambda fit: log_evidence(fit, sample, np.array([-1.0, 1.0]), width)


def _huard_common(families: Families, sample: PairSample) -> Score:
    ranges = np.array([family.tau_range for family in families if family.n_params] or [(0, 0)])
    common = np.array([ranges[:, 0].max(), ranges[:, 1].min()])
    if common[0] >= common[1]:
        return sample.log_lik
    return lambda fit: log_evidence(fit, sample, common, float(np.ptp(common)))


def _cvm(families: Families, sample: PairSample) -> Score:
    shares = sample.weights / sample.size
    empirical = dominated_weight(sample.u.z, sample.v.z, shares)
    return lambda fit: -float(shares @ (empirical - fit._cdf(sample.u, sample.v)) ** 2)


def _xvcic(families: Families, sample: PairSample) -> Score:
    """Folds are contiguous, and the step on either side of one is left out of its refit."""
    weights = sample.weights
    if min(sample.size, len(weights)) < 20:
        return sample.log_lik
    cuts = np.searchsorted(np.cumsum(weights), np.arange(1, _FOLDS) * sample.size / _FOLDS)
    folds = []
    for start, stop in zip([0, *cuts], [*cuts, len(weights)], strict=True):
        rest = weights.copy()
        rest[max(start - 1, 0) : stop + 1] = 0
        rows = slice(start, stop)
        held_out = PairSample(sample.u[rows], sample.v[rows], weights[rows])
        folds.append((PairSample(sample.u, sample.v, rest), held_out))
    return lambda fit: sum(test.log_lik(maximise(fit, train, 1e-2)[0]) for train, test in folds)


SCORES: dict[str, Callable[[Families, PairSample], Score]] = {
    "huard": _huard,
    "huard_global": _huard,
    "huard_common": _huard_common,
    "cvm": _cvm,
    "xvcic": _xvcic,
}


def choose(
    families: Families, sample: PairSample, criterion: str, starts: Mapping[str, CopulaVirt]
) -> Selection:
    """Fit each family by maximum likelihood, and let the criterion pick; the first wins ties."""
    if criterion in PENALTIES or len(families) == 1:
        penalty = PENALTIES.get(criterion, PENALTIES["mle"])(sample.size)
        return select(families, sample, penalty, starts)
    fits, log_liks = {}, {}
    for family in families:
        fits[family.name], best = maximise(start_for(family, sample, starts), sample, 1e-2)
        log_liks[family.name] = best.value
    score = SCORES[criterion](families, sample)
    scores: dict[str, float] = {}
    for name in sorted(fits, key=lambda name: -log_liks[name]):
        # An average likelihood cannot exceed the highest, so many families need no integral.
        beaten = "huard" in criterion and log_liks[name] < max(scores.values(), default=-math.inf)
        if (
            not beaten
            and math.isfinite(log_liks[name])
            and math.isfinite(value := score(fits[name]))
        ):
            scores[name] = value
    winner = max((name for name in fits if name in scores), key=scores.__getitem__, default=None)
    return Selection(fits[winner] if winner else None, fits)
