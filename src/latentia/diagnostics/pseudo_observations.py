"""The samples that a chain's margins and copulas account for."""

from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from latentia._diagnostics.neyman import CDF_CLIP
from latentia._numerics import Array
from latentia._validation import numbers, whole_number
from latentia.exceptions import InputError
from latentia.margins import Margin
from latentia.pmc.model import PMCModel, checked_model
from latentia.pmc.observations import Observations, as_floats
from latentia.pmc.observing import observe

Key = int | tuple[int, int]


def margin_keys(model: PMCModel) -> list[Key]:
    """The states 0 to K − 1, or with pair margins (0, 0), (0, 1), … (K − 1, K − 1)."""
    keys = checked_model(model).margin_keys
    return [(key["i"], key["j"]) if model.pair_margins else key["i"] for key in keys]


def margin_of(model: PMCModel, key: Key) -> Margin:
    """The law behind one of `margin_keys`."""
    return checked_model(model).margin(*np.atleast_1d(key).tolist())


def margin_sample(Y: Any, labels: ArrayLike, key: Key) -> Array:
    """The observed rows that a margin accounts for along one path of states.

    For a pair (i, j), these begin a step from i to j, and then end a step from j to i.
    """
    y, path = Y.y if isinstance(Y, Observations) else as_floats(Y), np.asarray(labels)
    if path.ndim != 1 or path.shape != y.shape[:1]:
        raise InputError(f"labels of shape {path.shape} do not match data of shape {y.shape}")
    if isinstance(key, tuple):
        (i, j), before, after = key, path[:-1], path[1:]
        rows = np.r_[y[:-1][(before == i) & (after == j)], y[1:][(before == j) & (after == i)]]
    else:
        rows = y[path == key]
    return rows[~np.isnan(rows).all(axis=tuple(range(1, rows.ndim)))]


def margin_cdfs(
    model: PMCModel,
    Y: ArrayLike,
    *,
    clip: float | tuple[float, float] | None = CDF_CLIP,
    broadcast: bool = False,
) -> Array:
    """(N, K, K) values F_ij(y_n), kept in [c, 1 − c] or between a pair of limits; NaN in gaps.

    With state margins, `broadcast` gives a read-only view that holds each F_i only once.
    """
    data, k = observe(model, Y), model.K
    if data.d > 1 or data.many:
        raise InputError("margin_cdfs takes one sequence of one channel")
    given: Any = (clip, 1 - clip) if isinstance(clip, Real) else (0, 1) if clip is None else clip
    limits = numbers("clip", given)
    if limits.shape != (2,) or not 0 <= limits[0] < limits[1] <= 1:
        raise InputError(f"clip must be below ½, a pair of limits or None, not {clip!r}")
    with np.errstate(all="ignore"):
        values = np.column_stack([law.at(data.x).uniform(data.filled).p for law in model.margins])
    values[data.missing] = np.nan
    view = np.broadcast_to(values.clip(*limits).reshape(len(data), k, -1), (len(data), k, k))
    return view if broadcast and not model.pair_margins else view.copy()


def _views(F: ArrayLike, xi: ArrayLike, i: int, j: int) -> tuple[Array, Array]:
    cdfs, weights = numbers("F", F), numbers("xi", xi)
    if cdfs.ndim != 3 or weights.shape != (len(cdfs) - 1, *cdfs.shape[1:]):
        raise InputError(
            f"F and xi must have shapes (N, K, K) and (N − 1, K, K), not {cdfs.shape} and "
            f"{weights.shape}"
        )
    for state in (i, j):
        whole_number("a state", state, 0, cdfs.shape[1] - 1)
    return cdfs, weights


def copula_pseudo_obs(
    F: ArrayLike, xi: ArrayLike, i: int, j: int, sel: Any = None
) -> tuple[Array, Array]:
    """The (M, 2) points (F_ij(y_n), F_ji(y_{n+1})) of the steps `sel`, and their weights ξ_n(i, j).

    A step with a missing value has weight 0.
    """
    (cdfs, weights), steps = _views(F, xi, i, j), slice(None) if sel is None else sel
    uv = np.column_stack([cdfs[:-1, i, j][steps], cdfs[1:, j, i][steps]])
    return uv, weights[steps, i, j] * ~np.isnan(uv).any(axis=1)


def margin_pit_dual(F: ArrayLike, xi: ArrayLike, i: int, j: int) -> tuple[Array, Array]:
    """F_ij at the start of each step, weighted by ξ(i, j), and then at its end, by ξ(j, i).

    These 2(N − 1) values are uniform under their weights if f_ij is right. Missing ones weigh 0.
    """
    cdfs, weights = _views(F, xi, i, j)
    u = np.r_[cdfs[:-1, i, j], cdfs[1:, i, j]]
    return u, np.r_[weights[:, i, j], weights[:, j, i]] * ~np.isnan(u)
