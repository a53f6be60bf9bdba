"""The pairwise mixture model: a chain's law of two rows, with successive pairs independent."""

from typing import Any

import numpy as np

from latentia._numerics import Array, Indices
from latentia._numerics.parallel import numerical_work
from latentia._numerics.unit import Unit
from latentia._validation import generator, whole_number
from latentia.exceptions import InputError
from latentia.pmc.inference import classify
from latentia.pmc.model import PMCModel
from latentia.pmc.observations import Observations
from latentia.pmc.simulation import MAX_ROWS


@numerical_work()
def simulate_pmm(
    model: PMCModel, n_pairs: int, seed: int | np.random.Generator | None = None
) -> tuple[Indices, Array]:
    """States and observations, each of length 2·n_pairs."""
    n, k = whole_number("n_pairs", n_pairs, 1, MAX_ROWS // 2), model.K
    rng, joint = generator(seed), model.prior.joint
    pairs = rng.choice(k * k, n, p=joint.ravel() / joint.sum())
    y = np.empty((n, 2, model.d) if model.d > 1 else (n, 2))
    for pair in np.unique(pairs):
        rows, (i, j) = np.flatnonzero(pairs == pair), divmod(int(pair), k)
        first, second = model.margin(i, j), model.margin(j, i)
        if model.copulas:
            u, w = (Unit(p, 1 - p) for p in rng.random((2, len(rows))))
            y[rows, 0], y[rows, 1] = (
                first.quantile(u),
                second.quantile(model.copula(i, j)._inv_h(w, u)),
            )
        else:
            y[rows, 0], y[rows, 1] = first.rvs(len(rows), rng), second.rvs(len(rows), rng)
    return np.column_stack(np.divmod(pairs, k)).ravel(), y.reshape(2 * n, *y.shape[2:])


def classify_pmm(model: PMCModel, Y: Any) -> tuple[Indices, float]:
    """Each row's most probable state given its own pair, and the log-likelihood."""
    y = Observations.of(Y, model.d).y
    if len(y) % 2:
        raise InputError(f"pairs need an even number of rows, not {len(y)}")
    # A pair is a sequence of two rows whose first state has the law of p's rows.
    prior = type(model.prior)(model.prior.matrix)
    prior.initial = prior.stationary
    pairs = Observations(y, np.full(len(y) // 2, 2))
    states, _, log_lik = classify(model.replace(prior=prior), pairs)
    return states, log_lik
