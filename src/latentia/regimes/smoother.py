"""A linear Gaussian model of a seasonal series, with the long memory that a chain lacks.

A chain carries only the last row into a gap. Here a power of the values is a regression plus
noise, a quick and a slow autoregression, and waves whose coefficients are autoregressions too. So a
gap also learns from the cycles around it.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from latentia._numerics import Array, Mask
from latentia._numerics.compiled import summing_kernel
from latentia._numerics.special import gauss_hermite
from latentia.pmc.observations import Observations

_HARMONICS = 8  # of each season, whose coefficients drift
_VAGUE = 100.0  # the prior variance of a fixed coefficient, for standardised values


@summing_kernel
def _filter(
    y: Array, starts: Mask, loadings: Array, variances: Array, decays: Array, noise: float
) -> tuple[Array, Array, Array]:
    """Each row's predicted mean, its variance, and its covariances with the coefficients."""
    size = len(decays)
    means, spreads, links = np.zeros(len(y)), np.full(len(y), noise), np.zeros(loadings.shape)
    state, cov = np.zeros(size), np.zeros((size, size))
    for n in range(len(y)):
        kept = np.floor(decays) * (n > 0) if starts[n] else decays
        for i in range(size):
            state[i] *= kept[i]
            for j in range(size):
                cov[i, j] *= kept[i] * kept[j]
            cov[i, i] += variances[i] * (1 - kept[i] ** 2)
            link = 0.0
            for j in range(size):
                link += cov[i, j] * loadings[n, j]
            links[n, i] = link
            means[n] += state[i] * loadings[n, i]
            spreads[n] += link * loadings[n, i]
        for i in range(0 if np.isnan(y[n]) else size):
            gain = links[n, i] / spreads[n]
            state[i] += gain * (y[n] - means[n])
            for j in range(size):
                cov[i, j] -= gain * links[n, j]
    return means, spreads, links


@summing_kernel
def _smooth(
    y: Array,
    starts: Mask,
    loadings: Array,
    decays: Array,
    means: Array,
    spreads: Array,
    links: Array,
) -> None:
    """Correct the missing rows' means and variances by the slope and curvature of later rows."""
    size = len(decays)
    slope, curve, pulled = np.zeros(size), np.zeros((size, size)), np.zeros(size)
    for n in range(len(y) - 1, -1, -1):
        shift = shrink = 0.0
        for i in range(size):
            pull = 0.0
            for j in range(size):
                pull += curve[i, j] * links[n, j]
            pulled[i] = pull
            shift += links[n, i] * slope[i]
            shrink += links[n, i] * pull
        if np.isnan(y[n]):
            means[n] += shift
            spreads[n] -= shrink
        else:
            z, weight = loadings[n] / spreads[n], spreads[n] + shrink
            for i in range(size):
                slope[i] += z[i] * (y[n] - means[n] - shift)
                for j in range(size):
                    curve[i, j] += z[i] * (weight * z[j] - pulled[j]) - pulled[i] * z[j]
        kept = np.floor(decays) if starts[n] else decays
        for i in range(size):
            slope[i] *= kept[i]
            for j in range(size):
                curve[i, j] *= kept[i] * kept[j]


def _powered(y: Array, power: float) -> Array:
    return y**power if power else np.log(y)


@dataclass(frozen=True)
class PoweredLaws:
    """Laws of some values whose power (at 0, whose logarithm) is normal."""

    power: float
    means: Array
    sds: Array
    floor: float  # of a root, so that positive data do not become 0

    def at(self, scores: Array) -> Array:
        """The values at normal scores that broadcast against the cells, on the last axis."""
        z = self.means + self.sds * scores
        if self.power == 1:
            return z
        return np.maximum(z, self.floor) ** (1 / self.power) if self.power else np.exp(z)

    def moments(self) -> tuple[Array, Array]:
        scores, weights = gauss_hermite(24)
        values, weights = self.at(scores[:, None]), weights / weights.sum()
        mean = weights @ values
        return mean, np.sqrt(weights @ (values - mean) ** 2)


@dataclass(frozen=True)
class Smoother:
    """Variances are those of the powered values, less `centre` and divided by `scale`."""

    power: float
    centre: float
    scale: float
    rates: Array  # of the waves, in cycles a step
    variances: Array  # of the two autoregressions, then the cosines, then the sines
    decays: Array
    noise: float

    def _values(self, data: Observations) -> Array:
        return (_powered(data.y, self.power) - self.centre) / self.scale

    def _loadings(self, data: Observations) -> Array:
        angles = math.tau * (np.outer(data.clock, self.rates) % 1)
        return np.column_stack([np.ones((len(data), 2)), np.cos(angles), np.sin(angles)])

    @classmethod
    def fitted(cls, data: Observations, periods: Sequence[float], power: float) -> Smoother:
        """By maximum likelihood, on what least squares on the design leaves."""
        from scipy.optimize import minimize  # slow to import

        waves = {
            round(n / period, 12): n
            for period in sorted(periods, reverse=True)
            for n in range(1, min(_HARMONICS, int(period // 2)) + 1)
        }
        orders = np.tile(np.array([*waves.values()], dtype=float), 2)
        seen, none = ~data.missing, np.empty(0)
        values = _powered(data.y[seen], power)
        bare = cls(power, values.mean(), values.std(), np.array([*waves]), none, none, 0.0)
        y, loadings = bare._values(data), bare._loadings(data)
        fixed = np.column_stack([np.ones(len(data)), data.x])
        y -= fixed @ np.linalg.lstsq(fixed[seen], y[seen])[0]

        def profiled(free: Array) -> tuple[float, Smoother]:
            """The overall variance has a closed form, so the others are relative to the quick."""
            noise, slow, drift, *lives, fall = np.exp(free)
            variances = np.r_[1, slow, drift * orders**-fall]
            decays = np.exp(-1 / np.repeat(lives, [1, 1, len(orders)]))
            means, spreads, _ = _filter(y, data.starts, loadings, variances, decays, noise)
            size = np.mean(((y - means) ** 2 / spreads)[seen]) + 1e-12
            found = replace(bare, variances=size * variances, decays=decays, noise=size * noise)
            return math.log(size) + np.log(spreads[seen]).mean(), found

        cycle = min(periods)
        start = np.log([0.1, 1, 0.3, max(cycle / 20, 2), 2 * cycle, 5 * cycle, 2])
        box = [(-10, 7)] * 3 + [(-1, 12)] * 2 + [(math.log(cycle / 2), 14), (-2, 2)]
        best = minimize(
            lambda free: profiled(free)[0],
            start,
            method="L-BFGS-B",
            bounds=box,
            options={"ftol": 1e-6, "eps": 1e-6, "maxiter": 60},
        )
        return profiled(best.x)[1]

    def laws(self, data: Observations) -> PoweredLaws:
        """Of the missing rows. The design's coefficients are estimated from these data."""
        y, fixed = self._values(data), np.ones(1 + data.x.shape[1])
        loadings = np.column_stack([self._loadings(data), np.ones(len(data)), data.x])
        variances, decays = np.r_[self.variances, _VAGUE * fixed], np.r_[self.decays, fixed]
        means, spreads, links = _filter(y, data.starts, loadings, variances, decays, self.noise)
        _smooth(y, data.starts, loadings, decays, means, spreads, links)
        sds = np.sqrt(np.maximum(spreads[data.missing], self.noise))
        floor = 0.75 * math.sqrt(np.nanmin(data.y)) if self.power == 0.5 else 0.0
        return PoweredLaws(
            self.power, self.centre + self.scale * means[data.missing], self.scale * sds, floor
        )
