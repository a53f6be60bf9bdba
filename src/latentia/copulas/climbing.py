"""Newton's method, guarded against the ways in which a copula's likelihood misleads it."""

import math
from collections.abc import Callable

import numpy as np

from latentia._numerics import Array
from latentia._numerics.optimize import Maximum, newton

# Within this distance of a bound, in free coordinates, a likelihood may be far from quadratic.
EDGE = 0.01


def _doubts(
    log_lik: Callable[[Array], float], best: Maximum, start: Array, box: Array
) -> list[Array]:
    """Points near bounds from which a careful search may do better than `best`."""
    x, starts = best.x, []
    # A ridge that meets a bound at a slant is crept along; from the bound itself it is not.
    snapped = np.where(x - box[0] < EDGE, box[0], np.where(box[1] - x < EDGE, box[1], x))
    if len(x) > 1 and (snapped != x).any():
        starts.append(snapped)
    # A long step to a bound may have jumped over the peak.
    if ((x == box) & (x != start)).any():
        passed = (x + share * (start - x) for share in (0.3, 0.05))
        starts += [point for point in passed if log_lik(point) > best.value][:1]
    return starts


def climb(
    function: Callable[[Array], float],
    start: Array,
    box: Array,
    tolerance: float,
    rival: float = -math.inf,
    *,
    measured: bool = True,
) -> Maximum:
    """A quick search, good to about `tolerance` squared; then careful ones if it leaves doubts.

    See `newton` for `rival`. Unless it must be `measured`, the value at a peak in one parameter,
    clear of the bounds, is the one that the last step predicts.
    """
    n_eval = 0

    def log_lik(x: Array) -> float:
        nonlocal n_eval
        n_eval += 1
        return function(x)

    quick = newton(log_lik, start, box, tolerance=tolerance, rival=rival)
    inside = np.abs(quick.x - box).min(initial=1) > EDGE
    beaten = -math.inf < quick.value < rival - 1
    if inside and not measured and (beaten or (quick.converged and len(start) < 2)):
        return quick
    best = quick._replace(value=log_lik(quick.x))
    as_predicted = abs(best.value - quick.value) < (1e-4 if measured else 2e-3)
    starts = [] if as_predicted and (quick.converged or beaten) else [quick.x]
    for point in starts if inside else starts + _doubts(log_lik, best, start, box):
        run = newton(log_lik, point, box, tolerance=1e-6, rival=rival)
        if (value := log_lik(run.x)) > best.value - 1e-6 * run.converged:
            best = run._replace(value=value, n_iter=best.n_iter + run.n_iter)
    return best._replace(n_eval=n_eval)
