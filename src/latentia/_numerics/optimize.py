"""Maximisers for log-likelihoods in a box.

Unlike SciPy's, they step back from points of zero likelihood, start from a known information
matrix, and stop on a gain in nats or a step in free coordinates, neither of which has units.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from latentia._numerics import Array

# No step moves a free coordinate (a logarithm, or a location in scales) by more than this.
_MAX_STEP = 2.0


class Maximum(NamedTuple):
    x: Array
    value: float
    converged: bool
    n_iter: int
    n_eval: int


def _solve_any(information: Array, gradient: Array) -> Array:
    """A Newton step that goes uphill even where the function is not concave."""
    values, vectors = np.linalg.eigh(information)
    return vectors @ (gradient @ vectors / (np.abs(values) + 1e-11))


def _solve_positive(information: Array, gradient: Array) -> Array:
    return np.linalg.solve(information + 1e-11 * np.eye(len(gradient)), gradient)


def _ascent(x: Array, gradient: Array, information: Array, box: Array, solve: Callable) -> Array:
    """The Newton step, with coordinates that press on the box held there."""
    low, high = box
    if len(x) == 1:  # the commonest case, at a tenth of the cost
        move = gradient[0] / (abs(information[0, 0]) + 1e-12)
        return np.array([move * (x[0] > low[0] if move < 0 else x[0] < high[0])])
    free = ~(((x <= low) & (gradient <= 0)) | ((x >= high) & (gradient >= 0)))
    step = np.zeros(len(x))
    while free.any():
        block = information if free.all() else information[free][:, free]
        size = np.sqrt(np.abs(block.diagonal())) + 1e-8
        step[:] = 0
        step[free] = solve(block / size / size[:, None], gradient[free] / size) / size
        blocked = ((x <= low) & (step < 0)) | ((x >= high) & (step > 0))
        if not blocked.any():
            return step
        free &= ~blocked
    return np.zeros(len(x))


def _trials(x: Array, step: Array, box: Array) -> Iterator[Array]:
    """Ever shorter steps from x, inside the box."""
    length = min(1.0, _MAX_STEP / max(np.abs(step).max(), 1e-300))
    for _ in range(14):
        yield np.minimum(np.maximum(x + length * step, box[0]), box[1])
        length *= 0.3


def _derivatives(
    function: Callable[[Array], float], x: Array, value: float, box: Array, h: float
) -> tuple[Array, Array]:
    """Gradient and minus the Hessian, by differences that stay inside the box."""
    gradient, information = np.empty(len(x)), np.empty((len(x), len(x)))
    moves = np.diag(np.where(x + h > box[1], -h, h))
    near = [function(x + move) for move in moves]
    for i, move in enumerate(moves):
        if box[0][i] <= x[i] - move[i] <= box[1][i]:
            second = near[i] - 2 * value + function(x - move)
        else:
            second = value - 2 * near[i] + function(x + 2 * move)
        gradient[i] = (near[i] - value - second / 2) / move[i]
        information[i, i] = -second / h**2
        for j in range(i):
            mixed = function(x + move + moves[j]) - near[i] - near[j] + value
            information[i, j] = information[j, i] = -mixed / (move[i] * moves[j, j])
    return gradient, information


def curvature(function: Callable[[Array], float], x: Array, box: Array) -> Array:
    """Minus the Hessian at x."""
    return _derivatives(function, x, function(x), box, 1e-4)[1]


def newton(
    function: Callable[[Array], float],
    start: Array,
    box: Array,
    *,
    tolerance: float = 1e-4,
    rival: float = -np.inf,
    max_iter: int = 100,
) -> Maximum:
    """Maximise a function of a few parameters, without its derivatives.

    `box` is (2, P). A step shorter than `tolerance` is the last and is taken on trust, so the
    answer is good to about its square. The search also ends, unconverged, once the value `rival`
    is plainly out of reach.
    """
    n_eval = 0

    def counted(x: Array) -> float:
        nonlocal n_eval
        n_eval += 1
        return function(x)

    x = np.minimum(np.maximum(start, box[0]), box[1])
    value, converged, n_iter = counted(x), not len(x), 0
    while not converged and np.isfinite(value) and n_iter < max_iter:
        n_iter += 1
        for h in (1e-4, 1e-6):
            gradient, information = _derivatives(counted, x, value, box, h)
            if np.isfinite(information).all():
                break
        else:
            break
        step = _ascent(x, gradient, information, box, _solve_any)
        gain, length = float(gradient @ step) / 2, np.abs(step).max()
        hopeless = length < 0.2 and value + 3 * gain + 1 < rival
        for trial in _trials(x, step, box):
            if hopeless or (length < tolerance and gain < 1e3 * tolerance):
                move = trial - x
                value += float(gradient @ move - move @ information @ move / 2)
                return Maximum(trial, value, not hopeless, n_iter, n_eval)
            if (better := counted(trial)) > value:
                x, value, converged = trial, better, better - value < 1e-9
                break
        else:
            converged = gain < 1e-4
            break
    return Maximum(x, value if np.isfinite(value) else -np.inf, converged, n_iter, n_eval)


class Slope(NamedTuple):
    """A gradient, and a rough information matrix on request."""

    gradient: Array
    information: Callable[[], Array]


# A value, and a way to get the slope there: a rejected trial point never pays for its gradient.
Objective = Callable[[Array], tuple[float, Callable[[], Slope]]]


class QuasiNewton:
    """BFGS ascent, one `step` at a time, so that a caller can race, record or resume runs.

    It ends once `patience` steps in a row promised less than `tolerance`, and so does the next.
    """

    def __init__(
        self, objective: Objective, start: Array, box: Array, tolerance: float, patience: int = 3
    ) -> None:
        self.objective, self.box, self.tolerance, self.patience = (
            objective,
            box,
            tolerance,
            patience,
        )
        self.x = np.minimum(np.maximum(start, box[0]), box[1])
        self.value, slope = objective(self.x)
        self.converged = not len(self.x)
        self.finished = self.converged or not np.isfinite(self.value)
        self._calm_steps = 0
        if not self.finished:
            self._slope = slope()
            self._restart()

    def _restart(self) -> None:
        self._information, self._fresh = self._slope.information(), True

    @property
    def outlook(self) -> float:
        """What a full step from here is expected to gain."""
        return 0.0 if self.finished or (step := self._next()) is None else self._gain(step)

    def _next(self) -> Array | None:
        gradient = self._slope.gradient
        if not (np.isfinite(gradient).all() and np.isfinite(self._information).all()):
            return None
        step = _ascent(self.x, gradient, self._information, self.box, _solve_positive)
        return step if step is not None and np.isfinite(step).all() else None

    def _gain(self, step: Array) -> float:
        return float(self._slope.gradient @ step) / 2

    def step(self) -> bool:
        """Move uphill; False if there is no further to go."""
        while not self.finished and (step := self._next()) is not None:
            gradient, gain = self._slope.gradient, self._gain(step)
            self._calm_steps = self._calm_steps + 1 if gain < self.tolerance else 0
            # One small step proves little: the model of the curvature may be too stiff.
            if self._calm_steps > self.patience or gain < 1e-4 * self.tolerance:
                self.converged = True
                break
            for trial in _trials(self.x, step, self.box):
                value, slope = self.objective(trial)
                if value > self.value + max(0.0, 1e-4 * float(gradient @ (trial - self.x))):
                    self._accept(trial, value, slope())
                    return True
            if self._fresh or self._calm_steps:
                self.converged = gain < 100 * self.tolerance
                break
            self._restart()
        self.finished = True
        return False

    def climbed(self, least_gain: float, max_iter: int = 50) -> Array:
        """Where steps end once one gains less than this."""
        for _ in range(max_iter):
            before = self.value
            if not self.step() or self.value < before + least_gain:
                break
        return self.x

    def _accept(self, x: Array, value: float, slope: Slope) -> None:
        move, change = x - self.x, self._slope.gradient - slope.gradient
        expected = self._information @ move
        stiffness, observed = float(move @ expected), float(move @ change)
        if observed < 0.2 * stiffness:  # Powell's damping keeps the matrix positive
            share = 0.8 * stiffness / (stiffness - observed)
            change, observed = share * change + (1 - share) * expected, 0.2 * stiffness
        if stiffness > 0:
            update = np.outer(change, change) / observed - np.outer(expected, expected) / stiffness
            self._information = self._information + update
        self.x, self.value, self._slope, self._fresh = x, value, slope, False
