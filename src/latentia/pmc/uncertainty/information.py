"""The observed information: the curvature of the log-likelihood around a fitted model."""

from collections.abc import Callable

import numpy as np

from latentia._numerics import Array, Mask
from latentia._numerics.differences import STEP, jacobian
from latentia.pmc.estimation.gradient import Likelihood
from latentia.pmc.model import PMCModel
from latentia.pmc.observations import Observations
from latentia.pmc.steps import filter_chain, needs_grid

# Differences span this share of a rough standard error.
_STRIDE = 0.01
# Free coordinates have no units. With less information than this, a direction is not determined
# even to within a factor of e⁷.
_FLAT = 0.02


class Information:
    """The quadratic shape of the log-likelihood, in the free coordinates of `Likelihood`.

    Coordinates that press on a limit are `held`. The others' covariance is `root @ root.T`, apart
    from the directions `flat`, which are scaled to the least that their errors can be.
    """

    def __init__(self, model: PMCModel, data: Observations) -> None:
        grid = filter_chain(model, data).steps.sufficient_grid if needs_grid(model, data) else None
        self.likelihood = likelihood = Likelihood(model, data, fit_mechanism=True, grid=grid)
        self.x = likelihood.start
        self.box = likelihood.box.copy()
        likelihood.restrain_switches()
        slope = likelihood(self.x)[1]()
        self.gradient, self._units = slope.gradient, slope.information().diagonal() ** -0.5
        # In units of rough standard errors, the matrix is as well conditioned as it can be.
        matrix = -self.slopes(self._gradient_at) * np.outer(self._units, self._units)
        outward = np.array([[-1.0], [1.0]])
        room, push = outward * (likelihood.box - self.x), outward * self.gradient * self._units
        pressing = (np.abs(room) < 0.05 * self._units) & (push > -0.05)
        # The limit on switches follows the states' own dependence, so it has moved since the fit.
        pressing |= (likelihood.box != self.box) & (room < 1) & (push > 0.05)
        # Where a margin's support ends at a row, the likelihood has a cliff instead of a slope.
        self._stuck = unusable = ~np.isfinite(matrix).any(axis=0)
        self.held: Mask = pressing.any(axis=0) | unusable
        self._inward = np.where(pressing[1], -1.0, 1.0) * ~unusable
        self._decompose(np.nan_to_num(matrix, posinf=0, neginf=0))

    def _gradient_at(self, x: Array) -> Array:
        value, slope = self.likelihood(x)
        return slope().gradient if np.isfinite(value) else np.full(len(x), np.nan)

    def slopes(self, function: Callable[[Array], Array]) -> Array:
        """The derivatives of `function(x)`, on a new last axis."""
        stretch = self._units * (_STRIDE / STEP)
        box = (self.box - self.x) / stretch
        return jacobian(lambda move: function(self.x + stretch * move), 0 * self.x, box) / stretch

    def _decompose(self, matrix: Array) -> None:
        free, units = ~self.held, self._units
        block = matrix[np.ix_(free, free)]
        noise = np.linalg.norm(block - block.T) / max(len(block), 1)  # if exact, it is symmetric
        values, vectors = np.linalg.eigh((block + block.T) / 2)
        directions = np.zeros((len(free), len(values)))
        directions[free] = units[free, None] * vectors
        least = np.maximum(_FLAT * (directions**2).sum(axis=0), noise)
        directions /= np.sqrt(np.maximum(values, least))
        self.root, self.flat = directions[:, values > least], directions[:, values <= least]
        # A held coordinate's own curvature, when the others follow it.
        following = (matrix / units).dot(self.root) ** 2
        self._curvature = np.maximum(matrix.diagonal() - following.sum(axis=1), 0) / units**2

    def reach(self, z: float) -> Array:
        """How far each coordinate moves before the likelihood has fallen by z²/2."""
        slope = np.abs(self.gradient)
        inward = z * z / (slope + np.sqrt(slope**2 + z * z * (self._curvature + _FLAT)))
        spread = np.sqrt((self.root**2).sum(axis=1) + (self.flat**2).sum(axis=1))
        return np.where(self.held, self._inward * inward, z * spread)

    def stuck(self, slopes: Array) -> Mask:
        """Which of the parameters that have these slopes depend on a coordinate at a cliff."""
        return (slopes[:, self._stuck] != 0).any(axis=1)
