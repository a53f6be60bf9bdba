"""The two halves of a parametric bootstrap: data like those observed, and a fit to them."""

from typing import Any

import numpy as np

from latentia._numerics.matching import best_matching
from latentia.missing import state_dependent, state_markov
from latentia.pmc.estimation.direct import ascend, climb
from latentia.pmc.estimation.posterior import Posterior
from latentia.pmc.estimation.settings import MleSettings
from latentia.pmc.model import PMCModel
from latentia.pmc.observations import Observations
from latentia.pmc.simulation import drawn_sequence

# In nats. It leaves an estimate within a twentieth of a standard error of the maximum.
_TOLERANCE = 1e-3


def simulate_like(model: PMCModel, data: Observations, rng: np.random.Generator) -> Observations:
    """Sequences of the same lengths, with the same holes unless the model says how holes arise."""
    spans = zip(data.first_rows, data.lengths.tolist(), strict=True)
    drawn = [drawn_sequence(model, n, rng, data.x_at(slice(row, row + n))) for row, n in spans]
    if model.missingness:
        rates = list(vars(model.missingness).values())
        remove: Any = state_dependent if len(rates) == 1 else state_markov
        y = np.concatenate([remove(values, x, *rates, seed=rng)[0] for x, values in drawn])
        y[np.isnan(data.y) & ~data.missing.reshape(-1, *[1] * (y.ndim - 1))] = np.nan
    else:
        y = np.where(np.isnan(data.y), np.nan, np.concatenate([values for _, values in drawn]))
    like = data.taken(slice(None), data.lengths, y)
    if data.labels is not None:
        like.labels = np.where(data.labels < 0, -1, np.concatenate([x for x, _ in drawn]))
    return like


def refitted(model: PMCModel, data: Observations, max_iter: int = 200) -> tuple[PMCModel, float]:
    """The maximum nearest to `model`, in the same families, and its log-likelihood."""
    mechanism: Any = model.missingness.mechanism if model.missingness else "model"
    settings = MleSettings(tol=_TOLERANCE, missingness=mechanism)
    run = climb(ascend(model, data, settings, restrain=True), max_iter)
    return run.models[-1], run.log_liks[-1]


def replica_of(model: PMCModel, data: Observations, rng: np.random.Generator) -> PMCModel:
    """The fit to data that `model` made, with the states under their first numbers."""
    drawn = simulate_like(model, data, rng)
    fitted = refitted(model, drawn)[0]
    before, after = (Posterior.under(each, drawn).probs for each in (model, fitted))
    return fitted.reordered(best_matching(before @ after.T).tolist()).replace(names=model.names)
