"""The gradient in a joined model's margins and lags, from the pulls on its filter."""

from typing import Any

import numpy as np

from latentia._numerics import Array
from latentia._numerics.span import as_span
from latentia._numerics.special import weighted
from latentia.margins.base import STEP
from latentia.margins.joined import correlations
from latentia.pmc.channels.filter import ScoreFilter
from latentia.pmc.channels.kernels import Pulls
from latentia.pmc.channels.lag import dynamics, lag_matrices


def in_bins(scores: Array, bins: int) -> Array:
    """Sums over the runs of rows that `Pulls` gathers, along the last axis."""
    return np.add.reduceat(scores, -(-np.arange(bins) * scores.shape[-1] // bins), axis=-1)


def _around(x: Array) -> Array:
    """(2, P, P) coordinates on both sides of x, along each axis."""
    return x + STEP * np.array([np.eye(len(x)), -np.eye(len(x))])


def _through(pulls: Pulls, route: int, carry: Array, noise: Array) -> Array:
    """(P, bins) slopes, from F and Q at the coordinates `_around` a point."""
    sides = (carry, pulls.carry), (noise, pulls.noise)
    slopes = [
        np.tensordot(m[0] - m[1], on[:, route], ((1, 2), (1, 2))) for m, on in sides if m.ndim > 2
    ]
    return sum(slopes) / (2 * STEP)  # type: ignore[return-value]


def _steps(run: ScoreFilter, route: int) -> tuple[Array, Array, Array]:
    """The arguments of `dynamics` on a route."""
    i, j = run.routes.sources[route], run.routes.targets[route]
    before, after = run.laws[i].correlation, run.laws[j].correlation
    return before, after, run.model.copula(i, j).matrix if i >= 0 else 0 * after  # type: ignore[attr-defined]


def margin_scores(run: ScoreFilter, pulls: Pulls, j: int, origin: Any) -> Array:
    """(P, bins) slopes in the free coordinates of `origin`, which state j's law is a move from."""
    law, weights, bins = run.laws[j], pulls.pairs[:, j].sum(axis=0), len(pulls.carry)
    parts = []
    for c, (each, start) in enumerate(
        zip(run.cells[j].channels, origin.at(run.data.x).laws, strict=True)
    ):
        points = weights * each.seen * (~as_span(each.u).wide if each.u else 1)
        slopes = weighted(points, each.law.density_slopes(each.y, start))
        if each.u:
            place, wide = law.linked.index(c), as_span(each.u).wide
            on_ends = pulls.ends[j, :, :, place].T
            on_point = on_ends[0] + points * np.nan_to_num(run.rows.low[j, :, place])
            moves = each.law.score_slopes(each.y, each.log_f, each.u, start)
            moves = moves.reshape(-1, *slopes.shape)
            for on_end, move in zip(on_ends, moves, strict=False):
                slopes += weighted(np.where(wide, on_end, on_point / len(moves)), move)
        parts.append(in_bins(slopes, bins))
    parts.append(np.zeros((len(law.slants), bins)))
    moved = correlations(_around(law.slants), len(law.linked))
    for route, (source, target) in enumerate(zip(*run.routes[1:3], strict=True)):
        if j in (source, target) and len(law.slants):
            before, after, lag = _steps(run, route)
            ends = moved if source == j else before, moved if target == j else after
            parts[-1] += _through(pulls, route, *dynamics(*ends, lag))
    return np.concatenate(parts)


def lag_scores(run: ScoreFilter, pulls: Pulls, i: int, j: int, x: Array) -> Array:
    """The same for the lag of a pair, whose free coordinates are x."""
    before, after, _ = _steps(run, route := run.routes.of_pair[i, j])
    return _through(pulls, route, *dynamics(before, after, lag_matrices(_around(x))))
