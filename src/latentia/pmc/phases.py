"""Dwell times that are not geometric, by running a state through several phases.

With r phases, the rows that a state lasts beyond its first are negative binomial of order r. The
mean stays 1/(1 − A_ii), so the matrix A keeps its meaning and its stationary law.
"""

import numpy as np

from latentia._numerics import Array, Indices
from latentia.copulas.families.product import CopulaProduct
from latentia.pmc.model import PMCModel
from latentia.pmc.prior import Transitions

# Stands for a move that skips no forbidden transition, so that a plain chain keeps its fast path.
_NEVER = 1e-99


def _layout(model: PMCModel) -> tuple[Indices, Indices, Array]:
    """Each phase's state and its place in it; and (M, M) how many phases each move finishes."""
    owners = np.repeat(np.arange(model.K), model.phases)
    places = np.concatenate([np.arange(r) for r in model.phases])
    within = owners == owners[:, None]
    finished = np.where(within, places, np.array(model.phases)[owners, None]) - places[:, None]
    return owners, places, np.where(np.where(within, finished >= 0, places == 0), finished, np.nan)


def _rates(model: PMCModel) -> tuple[Array, Array, Array]:
    """By state: the chances of staying and of leaving, and the number of phases."""
    stay = model.prior.transition.diagonal()
    return stay, (model.prior.transition - np.diag(stay)).sum(axis=1), np.array(model.phases)


def expanded(model: PMCModel) -> PMCModel:
    """The ordinary chain whose states are the phases. Its `owners` say whose they are."""
    if not model.phases:
        return model
    (owners, places, finished), (stay, leave, r) = _layout(model), _rates(model)
    linger, whole = stay / (stay + r * leave), model.prior.transition[np.ix_(owners, owners)]
    last = np.where(
        owners == owners[:, None], linger[owners, None], whole / (leave[owners, None] + 1e-300)
    )
    matrix = np.where(np.isnan(finished), 0, (1 - linger)[owners, None] ** finished * last)
    initial = (model.prior.initial * stay / r)[owners] + (places == 0) * (
        model.prior.initial * leave
    )[owners]
    chain = model.reordered(owners.tolist(), Transitions(matrix + _NEVER * (whole > 0), initial))
    unused = np.isnan(finished).ravel()
    copulas = [CopulaProduct() if unused[n] else c for n, c in enumerate(chain.copulas)]
    return chain.replace(copulas=tuple(copulas), phases=(), owners=owners)


def folded(chain: PMCModel, values: Array, axes: int = 1) -> Array:
    """Sums over each state's phases, along the first axes."""
    if chain.owners is not None:
        for axis in range(axes):
            values = np.add.reduceat(values, np.unique(chain.owners, return_index=True)[1], axis)
    return values


def owned(chain: PMCModel, path: Indices) -> Indices:
    """The states of a path of phases."""
    return path if chain.owners is None else chain.owners[path]


def log_slopes(model: PMCModel, chain: PMCModel, counts: Array, first: Array) -> Array:
    """`Prior.log_slopes` for `model`, from the counts of its expanded `chain`."""
    (owners, places, finished), (stay, leave, r) = _layout(model), _rates(model)
    moves = folded(chain, counts, 2)
    stays, ends = moves.diagonal(), folded(chain, np.nansum(counts * finished, axis=1))
    exits, pace = moves - np.diag(stays), (stays + ends) / (stay + r * leave)
    opening = first / ((stay / r)[owners] + (places == 0) * leave[owners] + 1e-300)
    on_leave = (ends - exits.sum(axis=1)) / (leave + 1e-300) - r * pace + opening[places == 0]
    slopes = exits + model.prior.transition * on_leave[:, None]
    np.fill_diagonal(slopes, stays + stay * (folded(chain, opening) / r - pace))
    return model.prior.about(slopes, moves) + model.prior.log_slopes(
        0 * moves, folded(chain, first)
    )
