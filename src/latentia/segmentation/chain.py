"""A normal hidden Markov chain for an image's scan, found with no starting values."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from latentia._numerics import Array, Indices
from latentia.images import scan_order
from latentia.margins import margin_family
from latentia.pmc.estimation.posterior import Posterior
from latentia.pmc.estimation.starts import kmeans_labels
from latentia.pmc.estimation.update import Update
from latentia.pmc.model import PMCModel
from latentia.pmc.observations import Observations
from latentia.regimes.candidate import model_for
from latentia.segmentation.pixels import Pixels
from latentia.segmentation.shading import with_shared_shading

_PATCH, _PATCHES = 64, 512  # starts are compared on so many patches of so many pixels
_TOLERANCE = 1e-5  # nats per pixel


@dataclass
class Run:
    model: PMCModel
    log_lik: float
    converged: bool


def _em(model: PMCModel, data: Observations, most: int, tolerance: float = _TOLERANCE) -> Run:
    log_lik = -np.inf
    for _ in range(most):
        posterior = Posterior.under(model, data)
        gain, log_lik = posterior.log_lik - log_lik, posterior.log_lik
        model = with_shared_shading(Update()(model, posterior), posterior)
        if abs(gain) < tolerance * data.n_observed:
            return Run(model, log_lik, True)
    return Run(model, log_lik, False)


def _excerpt(pixels: Pixels, order: Indices) -> Indices:
    """Evenly spaced patches, and those that are darkest, brightest, calmest and roughest."""
    order = order[~np.isnan(pixels.rows).all(axis=1)[order]]
    if (n := len(order) // _PATCH) <= 2 * _PATCHES:
        return order
    patches = order[: n * _PATCH].reshape(n, _PATCH)
    chosen = [np.linspace(0, n - 1, _PATCHES).astype(int)]
    for channel in _standardised(pixels.rows).T:
        for feature in (channel[patches].mean(axis=1), channel[patches].std(axis=1)):
            chosen.append(np.argsort(feature.round(6), kind="stable")[np.r_[:4, -4:0]])
    return patches[np.unique(np.concatenate(chosen))].ravel()


def _standardised(rows: Array) -> Array:
    """With 0 where missing. Rounding keeps ties whatever the units."""
    centred = rows - np.nanmin(rows, axis=0)  # a constant channel becomes exactly 0
    centred -= np.nanmean(centred, axis=0)
    return np.nan_to_num(centred / np.nanstd(centred, axis=0), copy=False).round(6)


def _guesses(data: Observations, k: int, rng: np.random.Generator) -> Iterator[Indices]:
    """Labels by level, by local level, by local spread, and by the last two together."""
    from scipy.ndimage import uniform_filter1d  # slow to import

    points = _standardised(data.y.reshape(len(data), -1))
    level = uniform_filter1d(points, 15, axis=0)
    spread = uniform_filter1d(np.linalg.norm(points - level, axis=1), 31)
    spread = np.log(spread + spread.mean() / 10 + 1e-9)
    for features in (points, level, spread, np.column_stack([level, spread])):
        yield kmeans_labels(features, k, rng, restarts=3)
    for feature in (level.sum(axis=1), spread):  # equal shares, which leave no state empty
        yield np.argsort(np.argsort(feature.round(6), kind="stable")) * k // len(data)


def _model_of(labels: Indices, k: int, data: Observations) -> PMCModel:
    guess = Posterior.of_weights((labels == np.arange(k)[:, None]) + 1e-30, data)
    family = margin_family("norm" if data.d == 1 else "multivariate_normal")
    return model_for(guess, family, None, False)


def fit_chain(pixels: Pixels, k: int, rng: np.random.Generator) -> Run:
    """EM from several guesses on an excerpt; the best is then finished on the whole scan."""
    order = scan_order(pixels.shape)
    if pixels.levels is not None:
        return Run(_model_of(pixels.levels[order], k, pixels.along(order)), np.nan, True)
    sample = pixels.along(_excerpt(pixels, order))
    runs = [_em(_model_of(labels, k, sample), sample, 15) for labels in _guesses(sample, k, rng)]
    runs.sort(key=lambda run: -run.log_lik)
    best = max((_em(run.model, sample, 200) for run in runs[:2]), key=lambda run: run.log_lik)
    return _em(best.model, pixels.along(order), 20, 10 * _TOLERANCE)
