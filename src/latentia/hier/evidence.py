"""A subject's evidence as a function of the group law, summed up in a slope and a curvature.

Let a and B be the gradient and minus the Hessian of ln ∫ L(θ) N(θ; μ, Σ) dθ in μ. The gradient in Σ
is then (aa′ − B)/2, and the posterior has mean μ + Σa and covariance Σ − ΣBΣ. If L is Gaussian, a
and B fix the evidence under every other law. Otherwise that formula is a guess with the right
gradient, so maximising it again and again leads to the true optimum, and does not slow down, as
plain EM does, when a group variance is small. All this holds where Σ is singular.
"""

from typing import NamedTuple, Self

import numpy as np

from latentia._numerics import Array
from latentia.exceptions import InputError
from latentia.hier.small_matrices import definite_inverses, moved


def times(matrices: Array, vectors: Array) -> Array:
    return (matrices @ vectors[..., None])[..., 0]


class Forecast(NamedTuple):
    """The log evidence (S,) under another law, with a, B and the gradient in Σ there."""

    log_z: Array
    slope: Array
    curvature: Array
    by_covariance: Array


class Evidence(NamedTuple):
    """Each subject's summary under the law with means (S, D) and covariance (D, D).

    B is `curvature` − `excess`. The first part is that of a proper Gaussian likelihood; the second,
    which could make the forecast infinite, is followed to its leading order only.
    """

    means: Array
    covariance: Array
    log_z: Array
    slope: Array
    curvature: Array
    excess: Array

    @classmethod
    def of(
        cls, means: Array, factor: Array, unit: Array, log_z: Array, slope: Array, curvature: Array
    ) -> Self:
        """From a and B, under Σ = factor factor′. `unit` (D,) scales the coordinates."""
        if not np.isfinite(curvature).all():
            raise InputError(
                "the group cannot be fitted: a member's likelihood grows without limit, as it does "
                "when a model collapses onto repeated values. Try a simpler model, or more data"
            )
        covariance = factor @ factor.T
        proper = curvature.copy()
        if (doubtful := ~definite_inverses(proper)[1]).any():
            size = np.sqrt(covariance.diagonal() + unit**2)[:, None]
            values, vectors = np.linalg.eigh(curvature[doubtful] * size * size.T)
            proper[doubtful] = vectors * np.maximum(values, 0)[:, None] @ vectors.mT / size / size.T
        # The posterior's covariance must stay positive.
        room = np.eye(factor.shape[1]) - factor.T @ proper @ factor
        if (doubtful := doubtful | ~definite_inverses(room)[1]).any() and factor.size:
            both = np.stack([curvature[doubtful], proper[doubtful]])
            both = np.linalg.eigvalsh(factor.T @ both @ factor)[..., -1]
            limit = np.maximum(np.where(both[0] < 1, both[0], 0), 0.95)
            proper[doubtful] *= (limit / np.maximum(both[1], limit))[:, None, None]
        return cls(means, covariance, log_z, slope, proper, proper - curvature)

    def under(self, means: Array, covariance: Array) -> Forecast:
        parts = means - self.means, covariance - self.covariance, *self[3:]
        rise, *derivatives = moved(*map(np.ascontiguousarray, parts))
        return Forecast(self.log_z + rise, *derivatives)
