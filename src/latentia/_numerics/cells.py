"""A Gaussian vector, conditioned on its cells one at a time; and the derivatives of doing so.

A cell is a point (`low` equals `high`), an interval, or missing (NaN). Points come first. After an
interval the law is replaced by the Gaussian of the same moments, so one interval in a row is exact
and more are approximate (Mendell and Elston 1974).
"""

import math

import numpy as np
from scipy.special import log_ndtr

from latentia._numerics import Array
from latentia._numerics.compiled import formula, kernel, subroutine
from latentia._numerics.special import LOG_ROOT_2PI


@formula
def _interval(a: float, b: float) -> tuple[float, float, float]:
    """ln P(a < Z < b), and the standard normal density at each end over that probability."""
    near, far = (log_ndtr(-a), log_ndtr(-b)) if a + b > 0 else (log_ndtr(b), log_ndtr(a))
    log_mass = near + math.log(max(-math.expm1(far - near), 1e-300))
    constant = LOG_ROOT_2PI + log_mass
    return log_mass, math.exp(-0.5 * a * a - constant), math.exp(-0.5 * b * b - constant)


@formula
def _likelihood(mean: float, var: float, low: float, high: float) -> tuple[float, float, float]:
    """A cell's log-likelihood, with its first and second derivatives in the mean."""
    if low == high:
        miss = low - mean
        return -0.5 * (miss * miss / var + math.log(var)) - LOG_ROOT_2PI, miss / var, -1 / var
    sd = math.sqrt(var)
    a, b = (low - mean) / sd, (high - mean) / sd
    log_mass, at_a, at_b = _interval(a, b)
    bend = min(max(a * at_a - b * at_b - (at_a - at_b) ** 2, -1.0), 0.0)
    return log_mass, (at_a - at_b) / sd, bend / var


@subroutine
def condition(mean: Array, cov: Array, low: Array, high: Array, trail: Array) -> float:
    """Update `mean` and `cov` in place, and return the cells' log-likelihood.

    Row c of the (d + 1, d + 1) `trail` keeps cell c's covariances and mean just before its turn.
    """
    d, total = len(mean), 0.0
    for turn in range(2 * d):
        c = turn % d
        if not (low[c] < high[c] if turn >= d else low[c] == high[c]):
            continue
        for a in range(d):
            trail[c, a] = cov[a, c]
        trail[c, c], trail[c, d] = max(cov[c, c], 1e-14), mean[c]
        value, slope, bend = _likelihood(mean[c], trail[c, c], low[c], high[c])
        total += value
        for a in range(d):
            mean[a] += slope * trail[c, a]
            for b in range(d):
                cov[a, b] += bend * trail[c, a] * trail[c, b]
    return total


@formula
def _likelihood_back(
    mean: float, var: float, low: float, high: float, weight: float, on_slope: float, on_bend: float
) -> tuple[float, float, float]:
    """Pulls on `_likelihood`'s three results, taken back to `var`, `low` and `high`."""
    if low == high:
        pull = (low - mean) / var
        on_var = weight * (pull * pull - 1 / var) / 2 + (on_bend / var - on_slope * pull) / var
        return on_var, on_slope / var - weight * pull, 0.0
    sd = math.sqrt(var)
    a, b = (low - mean) / sd, (high - mean) / sd
    _, at_a, at_b = _interval(a, b)
    gap, on_bend = at_a - at_b, on_bend / var
    on_gap = on_slope / sd - 2 * gap * on_bend
    on_at_a, on_at_b = (on_gap + a * on_bend) * at_a, -(on_gap + b * on_bend) * at_b
    on_mass = weight - on_at_a - on_at_b
    on_a = at_a * (on_bend - on_mass) - on_at_a * a
    on_b = at_b * (on_mass - on_bend) - on_at_b * b
    bend = a * at_a - b * at_b - gap * gap
    on_var = -((on_a * a + on_b * b + on_slope * gap / sd) / 2 + on_bend * bend) / var
    return on_var, on_a / sd, on_b / sd


@subroutine
def condition_back(
    weight: float, on_mean: Array, on_cov: Array, low: Array, high: Array, trail: Array, ends: Array
) -> None:
    """Reverse `condition`: turn pulls on its mean and cov into pulls on those it began with.

    `weight` pulls on its result. Pulls on `low` and `high` are added to the (2, d) `ends`.
    """
    d = len(on_mean)
    for turn in range(2 * d - 1, -1, -1):
        c = turn % d
        if not (low[c] < high[c] if turn >= d else low[c] == high[c]):
            continue
        cell = trail[c, d], trail[c, c], low[c], high[c]
        _, slope, bend = _likelihood(*cell)
        on_slope = on_bend = 0.0
        for a in range(d):  # the trail's last row is scratch space
            through = 0.0
            for b in range(d):
                through += on_cov[a, b] * trail[c, b]
            on_slope += on_mean[a] * trail[c, a]
            on_bend += through * trail[c, a]
            trail[d, a] = on_mean[a] * slope / 2 + bend * through
        on_var, on_low, on_high = _likelihood_back(*cell, weight, on_slope, on_bend)
        for a in range(d):
            on_cov[a, c] += trail[d, a]
            on_cov[c, a] += trail[d, a]
        on_cov[c, c] += on_var
        on_mean[c] -= on_low + on_high
        ends[0, c] += on_low
        ends[1, c] += on_high


@kernel
def log_likelihoods(cov: Array, low: Array, high: Array) -> Array:
    """Of each row of cells, under a centred law."""
    values, trail = np.empty(len(low)), np.empty((len(cov) + 1, len(cov) + 1))
    for n in range(len(low)):
        values[n] = condition(np.zeros(len(cov)), cov.copy(), low[n], high[n], trail)
    return values
