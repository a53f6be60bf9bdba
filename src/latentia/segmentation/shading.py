"""Telling noise, which belongs to a state, from shading, which the whole image shares.

In a photograph, most of a region's variance is slow drift in the light. Left to maximum likelihood,
one state takes the evenly lit part of the background, and another all the rest.
"""

from typing import Any

import numpy as np

from latentia.margins import Margin, MultivariateNormal
from latentia.margins.common import Normal
from latentia.pmc.estimation.posterior import Posterior
from latentia.pmc.model import PMCModel

_LAG = 4  # what changes within so many steps of the scan is noise


def with_shared_shading(model: PMCModel, posterior: Posterior) -> PMCModel:
    """Give each state its own noise plus the states' mean shading. Pure noise stays as it is."""
    data, probs = posterior.data, posterior.probs
    margins: Any = model.margins
    totals = np.array([m.cov if data.d > 1 else [[m.scale**2]] for m in margins])
    changes = np.ascontiguousarray((data.y[_LAG:] - data.y[:-_LAG]).T).reshape(data.d, -1)
    holes = np.isnan(changes).any(axis=0)
    changes[:, holes] = 0
    noises = np.empty_like(totals)
    for i, state in enumerate(probs):
        weights = state[_LAG:] * state[:-_LAG] * ~holes
        # The total counts as one more pair, for a state that has hardly any.
        noises[i] = ((changes * weights) @ changes.T / 2 + totals[i]) / (weights.sum() + 1)
    size = np.sqrt(totals.mean(axis=0).diagonal())
    units = np.outer(size, size)
    values, axes = np.linalg.eigh(np.tensordot(probs.mean(axis=1), totals - noises, 1) / units)
    shading = (axes * np.maximum(values, 0)) @ axes.T * units
    shared: list[Margin] = []
    for margin, cov in zip(margins, noises + shading, strict=True):
        if data.d > 1:
            shared.append(MultivariateNormal(margin.mean, cov + np.diag(data.floor**2)))
        else:
            shared.append(Normal(margin.loc, max(float(np.sqrt(cov.item())), float(data.floor))))
    return model.replace(margins=tuple(shared))
