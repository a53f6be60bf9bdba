"""A fitted group law, with its errors and the subjects' posteriors."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from latentia._numerics import Array
from latentia._numerics.parallel import numerical_work
from latentia._validation import generator
from latentia.exceptions import InputError
from latentia.hier.cloud import Cloud
from latentia.hier.modes import climb, uphill_inverse
from latentia.hier.posteriors import expected_posteriors
from latentia.hier.rules import FINEST, sobol

FEW = 8  # members, under which spreads are poorly known
_FAR = 5.0  # standard deviations of the other members
_LARGE = 200  # subjects


@dataclass
class GroupFit:
    """A fitted group law, and each of the S subjects under it."""

    law: Any
    family: str
    modes: Array  # (S, D)
    inv_h: Array  # (S, D, D), the inverse Hessians at the modes
    log_lik: Array  # (S,) at the modes
    log_prior: Array
    means: Array  # (S, D) of the posteriors
    covariances: Array
    log_evidence: Array
    error: float  # of the summed log evidence, from the integration
    converged: bool
    reason: str
    n_iter: int
    _posteriors: Any = field(repr=False)
    _level: int = field(repr=False)
    _seed: Any = field(repr=False)

    @property
    def log_ml(self) -> float:
        return float(self.log_evidence.sum())

    def far_out(self, kind: str, members: Any, parameters: Any) -> list[str]:
        """A finding, or none. A normal law widens to hold a stray, and then shrinks no one."""
        if len(self.means) < FEW or not (varies := self.law.varies).any():
            return []
        offsets = (self.means - self.law.means)[:, varies]
        offsets = np.abs(offsets - np.median(offsets, axis=0))
        noise = np.median(self.covariances.diagonal(0, 1, 2)[:, varies], axis=0)
        scores = offsets / np.sqrt((1.4826 * np.median(offsets, axis=0)) ** 2 + noise + 1e-12)
        names, worst = np.array(parameters)[varies][scores.argmax(axis=1)], scores.max(axis=1)
        far = [f"{members[n]} (in {names[n]})" for n in np.argsort(-worst)[:5] if worst[n] > _FAR]
        advice = "This widens the group's spread; check those data, or fit without them."
        return [f"Far from the other {kind}: {', '.join(far)}. {advice}"] if far else []

    def __getstate__(self) -> dict[str, Any]:
        """A copy keeps the numbers, but the likelihoods only if they say they are `picklable`."""
        whole = self._posteriors and getattr(self._posteriors.likelihoods, "picklable", False)
        return vars(self) if whole else vars(self) | {"_posteriors": None}

    @property
    def _live(self) -> Any:
        if self._posteriors is None:
            raise InputError("a copied or pickled fit has no likelihoods; ask the original first")
        return self._posteriors

    @functools.cached_property
    def law_covariance(self) -> Array:
        """The covariance of the estimate `law.free`, from the observed information."""
        with numerical_work():
            # Curvature needs more nodes than the evidence did, as far as they are cheap.
            size = self.law.varies.sum()
            affordable = 3 if size <= 7 else 2 if size <= 12 else 1
            level = self._level + 1 if size <= 3 else min(self._level, affordable)
            # A large group's level serves the sum of its evidences; no curvature needs that.
            finest = FINEST if len(self.modes) <= _LARGE else 3 if size <= 3 else 2
            self._live.use_level(min(level, finest), self.law)
            information = self._posteriors.information(self.law)
            # Rounding must not tie the other entries to one on which the data are silent.
            strides = self.law.strides(self._live.evidence)
            told = np.abs(information.diagonal()) * strides**2 > 1e-10
            return uphill_inverse(
                information * (np.outer(told, told) | np.eye(len(told), dtype=bool))
            )

    def _under_other_laws(self, rng: np.random.Generator) -> Iterator[tuple[Array, Array]]:
        """The posteriors' centres and factors under 64 laws that the data allow."""
        law, evidence = self.law, self._live.evidence
        errors = np.sqrt(self.law_covariance.diagonal())  # an enormous one must not swamp the rest
        values, vectors = np.linalg.eigh(self.law_covariance / errors / errors[:, None])
        moves = rng.standard_normal((32, len(values)))
        moves = moves * np.sqrt(np.abs(values) / (moves**2).mean(axis=0)) @ vectors.T * errors
        limit = 3 * law.strides(evidence)
        for move in np.clip([*moves, *-moves], -limit, limit):
            yield expected_posteriors(law.with_free(law.free + move), evidence)

    @functools.cached_property
    @numerical_work()
    def total_covariances(self) -> Array:
        """(S, D, D) `covariances` that allow for the error of a normal law."""
        total = np.zeros_like(self.covariances)
        for centre, factor in self._under_other_laws(generator(self._seed)):
            factor = np.concatenate([factor, (centre - self.means)[..., None]], axis=2)
            total += factor @ factor.mT / 64
        return total

    @numerical_work()
    def modes_under(self, stretch: float) -> Array:
        """The subjects' modes under a normal law that is `stretch` times as wide, or wider."""
        law = self.law
        sds = np.maximum(np.sqrt(law.covariance.diagonal()), law.scale) * law.varies
        wider, everyone = replace(law, root=np.diag(stretch * sds)), np.arange(len(self.modes))
        return climb(self._live.likelihoods, wider, everyone, self.means[:, None], 1e-3).x

    def draws(self, count: int = 1024) -> Array:
        """(S, count, D) posterior draws under a normal law, allowing for that law's own error."""
        law, rng, posteriors = self.law, generator(self._seed), self._live
        with numerical_work():
            rule = sobol(law.factor.shape[1], 2 * count)
            cloud = Cloud(posteriors.likelihoods, rule, law.varies, rng)
            centre, factor = expected_posteriors(law, posteriors.evidence)
            cloud.place(centre, factor)
            draws = np.empty((len(centre), count, centre.shape[1]))
            quantiles = rng.permutation(count) / count + 0.5 / count
            for some, nodes in cloud.chunks():
                shares = cloud.weights(law, some, nodes)[1].cumsum(axis=1)
                for subject, points, share in zip(some, nodes, shares, strict=True):
                    draws[subject] = points[np.searchsorted(share, quantiles)]
            spread = np.maximum(np.linalg.norm(factor, axis=2), 1e-300)
            for n, moved in enumerate(self._under_other_laws(rng)):
                stretch = (np.linalg.norm(moved[1], axis=2) / spread)[:, None]
                draws[:, n::64] = moved[0][:, None] + stretch * (draws[:, n::64] - centre[:, None])
        return draws
