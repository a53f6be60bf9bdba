"""Imputation of a seasonal series: the chain's quantiles, averaged with those of smoothers.

BIC judges a chain by its steps of one row, which says little about long gaps. So the weights come
from gaps like the real ones, cut into the observed rows.
"""

import itertools
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import ndtr, ndtri

from latentia import pmc
from latentia._numerics import Array, Indices
from latentia._numerics.parallel import numerical_work
from latentia.margins import Regressed
from latentia.margins.counts import Binomial
from latentia.margins.layers import Layers
from latentia.pmc.imputation import missing_quantiles
from latentia.pmc.observations import Observations
from latentia.regimes.forms import FINE_LATTICE
from latentia.regimes.smoother import Smoother

LONG_GAP = 8  # gaps of this many rows or more have weights of their own
_FOLDS = 5
_LEVELS = np.array([0.05, 0.25, 0.5, 0.75, 0.95])
# Smoothers and weights are learnt on this many rows, or on this many of the shortest cycle.
_ROWS, _CYCLES = 6000, 12
_FEWEST_ROWS, _FEWEST_CYCLES, _FEWEST_GAPS = 200, 4, 8
_NAMES = {0.0: "log smoother", 0.5: "root smoother", 1.0: "smoother"}


def _powers(model: pmc.PMCModel, data: Observations) -> Sequence[float]:
    """Those to try; none unless seasons act on one channel of many values, with no ceiling."""
    law = model.margins[0]
    if data.d > 1 or not model.design.seasons or not law.layer(Regressed) or model.missingness:
        return ()
    if not law.core.ordered or isinstance(law.core, Binomial) or Layers.of(law).atoms:
        return ()
    if len(data.distinct[0][0]) <= FINE_LATTICE:
        return ()
    least = np.nanmin(data.y)
    return (0.0, 0.5) if least > 0 else (0.5,) if least == 0 else (1.0,)


def _window(data: Observations, size: int) -> Observations:
    """The run of this many rows in which most are observed."""
    if len(data) <= size:
        return data
    seen = np.cumsum(~data.missing)
    first = int(np.argmax(seen[size:] - seen[:-size])) + 1
    cuts = np.union1d(0, np.flatnonzero(data.starts[first : first + size]))
    return data.taken(slice(first, first + size), np.diff(cuts, append=size))


def _tiles(lengths: Indices, rows: int, rng: np.random.Generator) -> tuple[Indices, Indices]:
    """Cover the rows with gaps of these lengths. Each row's gap, and each gap's length."""
    lengths = np.minimum(lengths, rows // (4 * _FOLDS))
    sizes = rng.permutation(np.tile(lengths, rows // lengths.sum() + 1))
    return np.repeat(np.arange(len(sizes)), sizes)[:rows], sizes


def _held_out(
    model: pmc.PMCModel, smoothers: Sequence[Smoother], data: Observations, folds: Indices
) -> Array:
    """(members, levels, rows) quantiles of each row, when its fold is hidden."""
    found = np.empty((1 + len(smoothers), len(_LEVELS), len(data)))
    for fold in range(_FOLDS):
        cut = data.with_values(np.where(own := folds == fold, np.nan, data.y))
        chain = missing_quantiles(model, cut, _LEVELS).T
        others = [each.laws(cut).at(ndtri(_LEVELS)[:, None]) for each in smoothers]
        found[..., own] = np.array([chain, *others])[..., own[cut.missing]]
    return found


def _stacked(quantiles: Array, truth: Array, gaps: Indices, rng: np.random.Generator) -> Array:
    """The members' weights of least quantile loss; all on the first unless others clearly help.

    A few long gaps can decide the best weights, so these are averaged over resamples of the gaps.
    """
    tenths = itertools.product(range(10, -1, -1), repeat=len(quantiles))
    grid = np.array([each for each in tenths if sum(each) == 10]) / 10
    gaps = np.unique(gaps, return_inverse=True)[1]

    def losses(weights: Array) -> Array:
        misses = truth - np.tensordot(weights, quantiles, 1)
        return np.bincount(gaps, (misses * (_LEVELS[:, None] - (misses < 0))).sum(axis=0))

    if gaps.max(initial=0) + 1 < _FEWEST_GAPS:
        return grid[0]
    table = np.array([losses(weights) for weights in grid])
    best = grid[(table @ rng.exponential(size=(table.shape[1], 200))).argmin(axis=0)].mean(axis=0)
    # The slope of the loss on leaving the chain is a sharper test than the gain at the best.
    gains = table[0] - losses(0.8 * grid[0] + 0.2 * best)
    return best if gains.mean() > 2 * gains.std() / np.sqrt(len(gains)) else grid[0]


@numerical_work()
def blended(laws: pmc.Imputation, model: pmc.PMCModel, data: Observations) -> pmc.Imputation:
    """The chain's `laws` of these data, improved if the held-out gaps show how."""
    if not data.n_missing or data.n_observed < _FEWEST_ROWS or not (powers := _powers(model, data)):
        return laws
    periods = [season.period for season in model.design.seasons]
    sample = _window(data, max(_ROWS, int(_CYCLES * min(periods))))
    periods = [period for period in periods if _FEWEST_CYCLES * period <= sample.n_observed]
    if not periods or sample.n_observed < _FEWEST_ROWS or not np.nanstd(sample.y):
        return laws
    smoothers = [Smoother.fitted(sample, periods, power) for power in powers]
    rng, lengths = np.random.default_rng(0), data.gaps.lengths
    gaps, sizes = _tiles(lengths, len(sample), rng)
    quantiles = _held_out(model, smoothers, sample, gaps % _FOLDS)
    kinds = (~sample.missing & ((sizes[gaps] >= LONG_GAP) == long) for long in (False, True))
    by_kind = np.array([_stacked(quantiles[..., k], sample.y[k], gaps[k], rng) for k in kinds])
    own, *shares = weights = by_kind[np.repeat(lengths >= LONG_GAP, lengths).astype(int)].T
    if own.min() == 1:
        return laws
    members = [(share, each.laws(data)) for share, each in zip(shares, smoothers, strict=True)]

    def mixed(chain: Array, scores: Array) -> Array:
        move = sum(share * (law.at(scores) - chain) for share, law in members)
        step = model.margins[0].lattice
        return chain + (step * np.round(move / step) if step else move)

    moments = sum(share * np.array(law.moments()) for share, law in members)
    mean, sd = own * np.where(own > 0, [laws.mean, laws.sd], 0) + moments
    draws = laws.y_samples
    if draws is not None:  # each keeps its rank, and so the chain's dependence between rows
        z = np.linspace(-4, 4, 17)
        known = missing_quantiles(model, data, ndtr(z))
        ranks = [np.interp(cell, at, z) for cell, at in zip(draws.T, known, strict=True)]
        draws = mixed(draws, np.transpose(ranks))
    completed = data.y.copy()
    completed[data.missing] = mean
    return replace(
        laws,
        mean=mean,
        sd=sd,
        quantile_values=mixed(laws.quantile_values.T, ndtri(laws.quantiles)[:, None]).T,
        y_samples=draws,
        Y_mean=data.split(completed),
        weights=dict(zip(["chain", *(_NAMES[p] for p in powers)], weights, strict=True)),
    )
