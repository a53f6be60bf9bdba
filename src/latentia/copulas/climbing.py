"""Searches for a maximum, guarded against the ways in which a copula's likelihood misleads."""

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

    See `newton` for `rival`. Unless the value must be `measured`, the quick search is trusted at a
    peak in one parameter clear of the bounds, and where it is left well behind the rival.
    """
    quick = newton(function, start, box, tolerance=tolerance, rival=rival)
    ends = zip(quick.x.tolist(), *box.tolist(), strict=True)
    inside = all(low + EDGE < x < high - EDGE for x, low, high in ends)
    # A stall on a ridge costs a few hundredths of the log-likelihood.
    beaten = quick.value + (1 if inside else 3 + 0.1 * abs(quick.value)) < rival
    if not measured and (beaten or (inside and quick.converged and len(start) < 2)):
        return quick
    n_eval = quick.n_eval

    def log_lik(x: Array) -> float:
        nonlocal n_eval
        n_eval += 1
        return function(x)

    best = quick._replace(value=log_lik(quick.x))
    as_predicted = abs(best.value - quick.value) < (1e-4 if measured else 2e-3)
    starts = [] if as_predicted and (quick.converged or quick.value + 1 < rival) else [quick.x]
    for point in starts if inside else starts + _doubts(log_lik, best, start, box):
        run = newton(log_lik, point, box, tolerance=1e-6, rival=rival)
        if (value := log_lik(run.x)) > best.value - 1e-6 * run.converged:
            best = run._replace(value=value, n_iter=best.n_iter + run.n_iter)
    return best._replace(n_eval=n_eval)


def _toward_peak(offsets: list[float], values: list[float]) -> tuple[float, float]:
    """The step from the first point, at 0, to the top of the polynomial through up to four; and
    its bend there. The step is infinite if there is no top."""
    terms = list(values)
    for order in range(1, len(terms)):
        for k in range(len(terms) - 1, order - 1, -1):
            terms[k] = (terms[k] - terms[k - 1]) / (offsets[k] - offsets[k - order])
    (_, first, second, third), (_, a, b) = [*terms, 0, 0, 0][:4], [*offsets, 0, 0][:3]
    slope, half_bend = first - a * (second - b * third), (a + b) * third - second
    root = math.sqrt(max(half_bend**2 - 3 * slope * third, 0))
    if min(root, half_bend + root) <= 0:
        return math.copysign(math.inf, slope), 0.0
    return slope / (half_bend + root), 2 * root


def climb_interval(function: Callable[[Array], float], start: float) -> Maximum:
    """A maximum on [0, 1] to about 1e-5, from half the values that Newton's differences take.

    It interpolates all that it has seen, in s with x = sin²(πs/2): a peak close to an end is then
    wide, and one on an end is round.
    """

    def place(s: float) -> Array:
        return np.array([math.sin(math.pi / 2 * s) ** 2])

    seen: dict[float, float] = {}
    s, converged = 2 / math.pi * math.asin(math.sqrt(start)), False
    for _ in range(60):
        seen[s] = function(place(s))
        best = max(seen, key=seen.__getitem__)
        near = sorted((t for t in seen if seen[t] > -math.inf), key=lambda t: abs(t - best))[:4]
        offsets = [t - best for t in near]
        low = max((t for t in seen if t < best), default=0.0)
        high = min((t for t in seen if t > best), default=1.0)
        if not near:
            s = (s + 0.618) % 1
        elif len(seen) == 1:
            s += 0.1 if s < 0.9 else -0.1
        elif best in (0, 1):
            converged = high - low < 0.005
            s = abs(best - max((high - low) / 6, 0.004))
        else:
            step, bend = _toward_peak(offsets, [seen[t] for t in near])
            # The peak may be off by the step, and by what the polynomial leaves out.
            doubt = abs(step) + 10 * abs(math.prod(offsets[1:]))
            converged = high - low < 1e-6 or (len(near) > 3 and 0 < bend * doubt**2 < 1e-5)
            end = high if step > 0 else low
            room, length = abs(end - best), min(max(abs(step), 1e-4), 0.25)
            if end not in seen and length > room - 0.02:
                s = end
            else:
                s = best + math.copysign(length if length < 0.7 * room else room / 2, step)
            converged |= s in seen
        if converged:
            break
    return Maximum(place(best), seen[best], converged, len(seen) - 1, len(seen))
