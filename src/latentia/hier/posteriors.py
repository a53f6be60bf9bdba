"""The E-step under a normal law: each subject's evidence, with its slope and curvature."""

from collections.abc import Callable

import numpy as np

from latentia._numerics import Array, Mask
from latentia.hier.cloud import Cloud, Moments, centred
from latentia.hier.evidence import Evidence, times
from latentia.hier.likelihoods import Likelihoods, derivatives
from latentia.hier.modes import STEP, Modes
from latentia.hier.normal_law import NormalLaw
from latentia.hier.rules import Rule, rule_at

# The share of the law's variance that a subject's data remove, under which a direction counts as
# weak, and over which it ceases to.
_WEAK = (0.02, 0.06)
_STEEP = 0.5  # a mean squared slope of the log-likelihood, per standard deviation of the law


def laplace_evidence(modes: Modes, law: NormalLaw) -> Evidence:
    """The evidence if each likelihood were the Gaussian that matches it at the mode."""
    none = law.factor[:, :0]
    site = Evidence.of(modes.x, none, law.unit, modes.log_lik, modes.slope, modes.curvature)
    forecast = law.forecast(site._replace(excess=np.zeros_like(site.excess)))
    return Evidence.of(law.means, law.factor, law.unit, *forecast[:3])


def expected_posteriors(law: NormalLaw, evidence: Evidence) -> tuple[Array, Array]:
    """Centres (S, D) and factors (S, D, P) of the posteriors under `law`, forecast from another."""
    forecast, factor = law.forecast(evidence), law.factor
    values, vectors = np.linalg.eigh(factor.T @ forecast.curvature @ factor)
    roots = vectors * np.sqrt(np.clip(1 - values, 1e-14, 9))[:, None] @ vectors.mT
    return law.means + forecast.slope @ law.covariance, factor @ roots


def law_information(
    law: NormalLaw, evidence: Evidence, under: Callable[[NormalLaw], Evidence]
) -> Array:
    """Minus the Hessian of the log marginal likelihood in `law.free`."""

    def score(x: Array) -> Array:
        near = law.with_free(x)
        return near.score(near.forecast(under(near)))

    steps, here = 1e-3 * law.strides(evidence), score(law.free)
    change = np.array([here - score(law.free + move) for move in np.diag(steps)]).T / steps
    return (change + change.T) / 2


def steadied(moments: Moments, centre: Array, factor: Array) -> tuple[Array, Array]:
    """Moments that rest on few nodes, drawn back towards those that were expected.

    This damps the noise between iterations. It leaves no bias once the two agree.
    """
    d = factor.shape[2]
    doubt = (d**2 / (d**2 + 4 * moments.effective_size))[:, None, None]
    shift, lag = (moments.mean - centre)[..., None], np.minimum(doubt, 0.5)
    expected = doubt * factor @ factor.mT + lag * (1 - lag) * shift * shift.mT
    return moments.mean - (lag * shift)[..., 0], (1 - doubt) * moments.covariance + expected


def slack_of(moments: Moments) -> Array:
    """How far a posterior may drift from its nodes: more, where its moments are uncertain."""
    d = moments.mean.shape[1]
    return 0.1 + (d > 3) * np.minimum(d * (d + 3) / 2 / moments.effective_size, 1)


class NormalPosteriors:
    """Integrates over nodes that follow the posteriors as the law moves.

    a and B come from the posterior moments. That fails along a shared coordinate, and is noisy
    where the posterior hardly differs from the law; in such weak directions they come from the
    likelihood's own derivatives, averaged over a coarser rule.
    """

    def __init__(
        self, likelihoods: Likelihoods, evidence: Evidence, rng: np.random.Generator
    ) -> None:
        self.likelihoods, self.evidence, self._rng = likelihoods, evidence, rng
        self._n_weak, self._slack = 0, np.zeros(len(evidence.log_z))

    def use_level(self, level: int, law: NormalLaw) -> None:
        p = law.factor.shape[1]  # derivatives cost several values, and 512 nodes average them well
        self.use_rule(rule_at(p, level), law, min(level - 1, 2 if p <= 8 else 1))

    def use_rule(self, rule: Rule, law: NormalLaw, probe_level: int = 0) -> None:
        self.cloud = Cloud(self.likelihoods, rule, law.varies, self._rng)
        coarser = rule_at(law.factor.shape[1], probe_level)
        self._probes = Cloud(self.likelihoods, coarser, law.varies, self._rng)

    def visit(self, law: NormalLaw) -> Array:
        """Each subject's log evidence under `law`. Nothing is learnt from it until `accept`."""
        self._visited = self.summarise(law, self._slack, choose=True)
        return self._visited[0].log_z

    def accept(self) -> None:
        self.evidence, self.moments = self._visited
        self._slack = slack_of(self.moments)

    def recentre(self, subjects: Mask, modes: Modes, law: NormalLaw) -> None:
        """Send the nodes of some subjects to their modes."""
        for old, new in zip(self.evidence[2:], laplace_evidence(modes, law)[2:], strict=True):
            old[subjects] = new[subjects]

    def improve(self, law: NormalLaw, radius: float) -> tuple[NormalLaw, Array]:
        return law.improved(self.evidence, radius)

    def summarise(
        self, law: NormalLaw, slack: Array | None = None, choose: bool = False
    ) -> tuple[Evidence, Moments]:
        centre, factor = expected_posteriors(law, self.evidence)
        self.cloud.place(centre, factor, slack)
        moments = self.cloud.moments(law)
        if not np.isfinite(moments.log_z).all():
            return self.evidence._replace(log_z=moments.log_z), moments
        typical = law.factor.T @ law.forecast(self.evidence).curvature.mean(axis=0) @ law.factor
        shares, turn = np.linalg.eigh(typical)
        if choose:
            least, most = np.searchsorted(shares, _WEAK)
            self._n_weak = int(np.clip(self._n_weak, least, most))
        # A basis of the strong directions, then the weak and the shared ones as small moves.
        (n, d), p = centre.shape, len(turn)
        turn, k = turn[:, ::-1], p - self._n_weak
        basis = np.hstack([law.factor @ turn, np.diag(law.unit)[:, ~law.varies]])
        lengths = np.where(
            np.arange(d) < k, 1, STEP / np.abs(basis / law.unit[:, None]).max(axis=0)
        )
        whiten = turn.T @ law.whitener[law.varies]
        mean, covariance = steadied(moments, centre, factor)
        slope, curvature = np.zeros((n, d)), np.zeros((n, d, d))
        slope[:, :p] = (mean - law.means) @ whiten.T
        curvature[:, :p, :p] = np.eye(p) - whiten @ covariance @ whiten.T
        if k < d:
            self._probes.place(centre, factor)
            slopes, rows, squares = self._along(law, (basis * lengths)[:, k:], whiten[:k])
            # Where the likelihood is steep after all, its derivatives are the noisier guide.
            calm = (squares / lengths[k:] ** 2)[:, : p - k].sum(axis=1) < _STEEP
            taken = (calm[:, None] | (np.arange(d) >= p)) & (np.arange(d) >= k)
            slope[:, k:] = np.where(taken[:, k:], slopes / lengths[k:], slope[:, k:])
            derived = np.zeros_like(curvature)
            derived[:, k:] = rows / lengths / lengths[k:, None]
            derived[:, :k, k:] = derived[:, k:, :k].mT
            curvature = np.where(taken[:, None] | taken[..., None], derived, curvature)
        back = np.linalg.inv(basis)
        summary = moments.log_z, slope @ back, back.T @ curvature @ back
        return Evidence.of(law.means, law.factor, law.unit, *summary), moments

    def _along(self, law: NormalLaw, weak: Array, whiten: Array) -> tuple[Array, ...]:
        """a and the rows of B for the `weak` moves (D, W), by the identity of Louis; and the mean
        squares of the likelihood's slopes."""
        parts, k = [], len(whiten)
        for some, nodes in self._probes.chunks():
            moves = np.broadcast_to(weak.T, (len(some), *weak.T.shape))
            values = self._probes.log_lik[some]
            slope, curvature = derivatives(self.likelihoods, some, nodes, moves, values)
            usable = np.isfinite(curvature).all(axis=(2, 3))
            slope[~usable], curvature[~usable] = 0, 0
            weights = self._probes.weights(law, some, nodes)[1] * usable
            weights /= np.maximum(weights.sum(axis=1, keepdims=True), 1e-300)
            scores = (nodes - law.means[some, None]) @ whiten.T
            mean, covariance = centred(weights, np.concatenate([scores, slope], axis=2))
            covariance[:, k:, k:] -= times(curvature.transpose(0, 2, 3, 1), weights[:, None])
            parts.append((mean[:, k:], -covariance[:, k:], times(slope.mT**2, weights)))
        return tuple(map(np.concatenate, zip(*parts, strict=True)))

    def information(self, law: NormalLaw) -> Array:
        return law_information(law, self.evidence, lambda near: self.summarise(near)[0])
