"""Posterior modes, by Newton steps taken for all subjects at once."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from latentia._numerics import Array, Indices, Mask
from latentia.exceptions import InputError
from latentia.hier.likelihoods import Likelihoods, derivatives, evaluate
from latentia.hier.small_matrices import definite_inverses

STEP = 1e-3  # of finite differences, in widths of the likelihood


class Density(Protocol):
    """A law for each subject's parameters."""

    @property
    def reach(self) -> Array:
        """(D,) the distances over which the parameters may plausibly move."""

    def log_density(self, subjects: Indices, theta: Array) -> Array:
        """(n, K) values at (n, K, D) points."""

    def expansion(self, subjects: Indices, theta: Array) -> tuple[Array, Array]:
        """The gradient and minus the Hessian of that logarithm, at (n, D) points."""


@dataclass
class Modes:
    """A point for each subject, with the log-likelihood's value, slope and curvature there."""

    x: Array
    log_lik: Array
    slope: Array
    curvature: Array  # minus the Hessian
    found: Mask

    def of(self, rows: Indices) -> "Modes":
        return Modes(*(values[rows] for values in vars(self).values()))

    def adopt(self, rows: Indices | Mask, other: "Modes") -> None:
        for name, values in vars(other).items():
            getattr(self, name)[rows] = values

    def height(self, prior: Density, subjects: Indices) -> Array:
        return self.log_lik + prior.log_density(subjects, self.x[:, None])[:, 0]


def widths(curvature: Array, reach: Array) -> Array:
    """How far each coordinate moves before the likelihood changes much."""
    return (np.abs(curvature.diagonal(0, -2, -1)) + reach**-2.0) ** -0.5


def uphill_inverse(information: Array) -> Array:
    """The inverses of symmetric matrices, made positive where the function is not concave."""
    stack = np.array(information, ndmin=3, order="C")
    inverses, definite = definite_inverses(stack)
    if len(rest := stack[~definite]):
        size = np.sqrt(np.abs(rest.diagonal(0, 1, 2)) + 1e-150)[..., None]
        values, vectors = np.linalg.eigh(rest / size / size.mT)
        vectors = vectors / size
        inverses[~definite] = vectors / np.maximum(np.abs(values), 1e-12)[:, None] @ vectors.mT
    return inverses.reshape(information.shape)


def _differentiate(
    likelihoods: Likelihoods, subjects: Indices, modes: Modes, rows: Indices, reach: Array
) -> Mask:
    """Renew the derivatives in `rows`, and say where that worked."""
    steps, pending = STEP * widths(modes.curvature[rows], reach), np.ones(len(rows), bool)
    for shrink in (1, 1e-2, 1e-4):  # a point may lie at the edge of the support
        at, h = rows[pending], shrink * steps[pending]
        moves = h[..., None] * np.eye(h.shape[1])
        slope, curvature = derivatives(
            likelihoods, subjects[at], modes.x[at, None], moves, modes.log_lik[at, None]
        )
        good = np.isfinite(curvature).all(axis=(1, 2, 3))
        modes.slope[at[good]] = (slope[:, 0] / h)[good]
        modes.curvature[at[good]] = (curvature[:, 0] / h[:, None] / h[..., None])[good]
        pending[pending] = ~good
        if good.all():
            break
    return ~pending


def climb(
    likelihoods: Likelihoods,
    prior: Density,
    subjects: Indices,
    starts: Array,
    tolerance: float,
    known: Modes | None = None,
    *,
    rival: bool = False,
) -> Modes:
    """Go uphill from the best of each subject's `starts` (n, K, D), until less than `tolerance`
    is left to gain. `known` modes count as starts, or, as a `rival`, end a run that nears them."""
    (n, _, d), every = starts.shape, np.arange(len(starts))
    values = evaluate(likelihoods, subjects, starts)
    if known and not rival:
        starts = np.concatenate([starts, known.x[:, None]], axis=1)
        values = np.column_stack([values, known.log_lik])
    heights = values + prior.log_density(subjects, starts)
    best = heights.argmax(axis=1)
    curvature = known.curvature.copy() if known else np.zeros((n, d, d))
    x, height, reach = starts[every, best], heights[every, best], prior.reach
    modes = Modes(x, values[every, best], np.zeros((n, d)), curvature, np.zeros(n, bool))
    active, radius = every[np.isfinite(height)], np.full(n, 2.0)
    for _ in range(200):
        if known and rival and len(active):
            apart = x[active] - known.x[active]
            stiffness = known.curvature[active] + prior.expansion(subjects[active], x[active])[1]
            active = active[np.abs(np.vecdot(apart, (stiffness @ apart[..., None])[..., 0])) > 1]
        if not len(active):
            break
        active = active[_differentiate(likelihoods, subjects, modes, active, reach)]
        pull, stiffness = prior.expansion(subjects[active], x[active])
        gradient = modes.slope[active] + pull
        step = (uphill_inverse(curvature[active] + stiffness) @ gradient[..., None])[..., 0]
        gain = np.vecdot(gradient, step) / 2
        modes.found[active] = gain < max(tolerance, 1e-4)  # rounding may forbid better
        active, step = active[gain >= tolerance], step[gain >= tolerance]
        length = np.abs(step / reach).max(axis=1)
        step *= np.minimum(1, radius[active] / length)[:, None]
        radius[active] *= np.where(length > radius[active], 2, 1)
        stuck = active
        for _ in range(12):
            if not len(stuck):
                break
            trial = (x[stuck] + step)[:, None]
            value = evaluate(likelihoods, subjects[stuck], trial)[:, 0]
            new = value + prior.log_density(subjects[stuck], trial)[:, 0]
            up = new > height[stuck]
            moved = stuck[up]
            x[moved], modes.log_lik[moved], height[moved] = trial[up, 0], value[up], new[up]
            stuck, step = stuck[~up], 0.25 * step[~up]
            radius[stuck] = np.abs(step / reach).max(axis=1)
        active = active[~np.isin(active, stuck)] if len(stuck) else active
    return modes


def challenge(
    likelihoods: Likelihoods, prior: Density, modes: Modes, starts: Array, tolerance: float
) -> Mask:
    """Climb from each of R sets of other starts (S, R, K, D), adopt the modes that are higher, and
    say which were."""
    n, r, *rest = starts.shape
    everyone, subjects = np.arange(n), np.arange(n).repeat(r)
    rivals = modes.of(subjects)
    other = climb(
        likelihoods, prior, subjects, starts.reshape(-1, *rest), tolerance, rivals, rival=True
    )
    heights = np.where(other.found, other.height(prior, subjects), -np.inf).reshape(n, r)
    better = heights.max(axis=1) > modes.height(prior, everyone) + 1e-3
    modes.adopt(better, other.of((r * everyone + heights.argmax(axis=1))[better]))
    return better


def search(
    likelihoods: Likelihoods,
    prior: Density,
    starts: Array,
    restarts: int,
    tolerance: float,
    rng: np.random.Generator,
) -> Modes:
    """Modes from `starts` (S, D), and from `restarts` more that are scattered around them."""
    (n, d), everyone = starts.shape, np.arange(len(starts))

    def scattered(count: int, spread: float) -> Array:
        return starts[:, None] + spread * prior.reach * rng.standard_normal((count, d))

    modes = climb(likelihoods, prior, everyone, starts[:, None], tolerance)
    for spread in (1, 3, 10):
        if len(lost := everyone[np.isinf(modes.log_lik)]):
            again = climb(likelihoods, prior, lost, scattered(30 * d, spread)[lost], tolerance)
            modes.adopt(lost, again)
    if len(lost := everyone[np.isinf(modes.log_lik)]):
        raise InputError(
            f"subject {likelihoods.names[lost[0]]} cannot be fitted: the likelihood is zero or"
            f" undefined at every point tried ({len(lost)} of {n} subjects are affected)"
        )
    if restarts:
        others = scattered(restarts * 2 * d, 1.5).reshape(n, restarts, -1, d)
        challenge(likelihoods, prior, modes, others, tolerance)
    return modes
