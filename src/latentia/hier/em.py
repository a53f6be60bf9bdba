"""The one loop that maximises the marginal likelihood of a group of subjects."""

import enum
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from latentia._checkpoints import NO_CHECKPOINT, Checkpoint
from latentia._numerics import Array, Mask
from latentia._numerics.parallel import cluster, numerical_work
from latentia._validation import generator
from latentia.exceptions import INTERRUPTED, InputError, Interrupted
from latentia.hier.cloud import Moments
from latentia.hier.config import EMConfig
from latentia.hier.cubature import CubaturePosteriors
from latentia.hier.evidence import Evidence
from latentia.hier.group_fit import GroupFit
from latentia.hier.likelihoods import Likelihoods
from latentia.hier.modes import Modes, challenge, climb, search, uphill_inverse, widths
from latentia.hier.normal_law import NormalLaw
from latentia.hier.posteriors import NormalPosteriors, expected_posteriors, laplace_evidence
from latentia.hier.remote import RemoteLikelihoods
from latentia.hier.robust_law import RobustPosteriors, robust_law
from latentia.hier.rules import FINEST, rule_of, sampling_error

_ROUGH, _EXACT = 0.02, 1e-9  # what a search for a mode may leave to gain
_OPENING = 12  # the most iterations on modes alone
_PATIENCE = 10  # iterations without a better marginal likelihood
_FUTILE = 2  # steps on one level of nodes that promise a small gain and bring none


class Stop(enum.Enum):
    MAXIMUM = "the marginal likelihood is at its maximum"
    NOISE = "further gains are within the error of integration"
    COARSE = "the error of integration hides any further gain"
    LIMIT = "the limit on iterations was reached"
    INTERRUPT = INTERRUPTED


class _Run:
    """The state of one fit: opening moves on modes, then ever finer integrals."""

    def __init__(
        self,
        likelihoods: Likelihoods,
        law: NormalLaw,
        config: EMConfig,
        starts: Array | None,
        report: Callable[[str], object],
        checkpoint: Checkpoint = NO_CHECKPOINT,
    ) -> None:
        self.likelihoods, self.config, self.report = likelihoods, config, report
        self.checkpoint = checkpoint
        if kept := checkpoint.get("group"):
            law, starts = law.with_free(np.array(kept["law"])), np.array(kept["modes"])
        self.rng, self.everyone = generator(config.seed or 0), np.arange(len(law.means))
        if starts is None:
            jitter = config.optim.x_scale * self.rng.standard_normal(len(law.scale))
            starts = law.means + jitter * law.scale * law.varies
        self.modes = search(likelihoods, law, starts, config.optim.max_restarts, _ROUGH, self.rng)
        unit = np.median(widths(self.modes.curvature, law.reach), axis=0)
        self.law: Any = replace(law, unit=unit)
        self.n_iter, self.history = 0, list[Array]()

    def _count(self, log_z: Array) -> None:
        self.n_iter += 1
        self.report(f"iteration {self.n_iter}: log marginal likelihood {log_z.sum():.3f}")
        self._keep(now=False)

    def _keep(self, now: bool) -> None:
        if isinstance(self.law, NormalLaw):
            self.checkpoint.put("group", lambda: {"law": self.law.free, "modes": self.modes.x}, now)

    def _climb(self, law: Any, centre: Array, tolerance: float) -> Modes:
        return climb(self.likelihoods, law, self.everyone, centre[:, None], tolerance, self.modes)

    def open(self, rounds: int) -> Evidence:
        """Bring the law near its optimum on Laplace approximations, which are cheap."""
        evidence, radius, last_gain = laplace_evidence(self.modes, self.law), 2.0, np.inf
        while self.n_iter < rounds:
            self._count(evidence.log_z)
            law, forecast = self.law.improved(evidence, radius)
            gain = (forecast - evidence.log_z).sum()
            modes = self._climb(law, expected_posteriors(law, evidence)[0], _ROUGH)
            new = laplace_evidence(modes, law)
            if not new.log_z.sum() > evidence.log_z.sum() - 0.1 * len(forecast):
                radius /= 4
                continue
            exact = np.abs(new.log_z - forecast).sum() < 1e-4 * len(forecast)
            self.law, self.modes, evidence = law, modes, new
            if gain < (1e-6 if exact else 0.1 * len(forecast)) or last_gain < gain < len(forecast):
                break
            radius, last_gain = radius * (8 if exact else 1), gain
        return evidence

    def ascend(self, posteriors: Any, most: int, ease: float, bearable: float) -> Stop:
        """Alternate E-steps and M-steps on one level of nodes, while its noise is `bearable`."""
        log_z = posteriors.moments.log_z
        radius, best, idle, futile = 0.5, log_z.sum(), 0, 0
        while self.n_iter < most:
            self._count(log_z)
            self.history.append(log_z)
            law, forecast = posteriors.improve(self.law, radius)
            settled = self.config.is_settled(self.history, forecast, ease)
            new = posteriors.visit(law)
            expected, gained = (forecast - log_z).sum(), (new - log_z).sum()
            surprise = np.linalg.norm(new - forecast)
            if gained > -0.05 - 3 * min(surprise, 0.03 * np.sqrt(len(new))):
                self.law, radius = law, radius * (2 if gained > expected / 2 else 0.5)
            else:
                new, radius = posteriors.visit(self.law), radius / 4
            posteriors.accept()
            log_z, radius = new, float(np.clip(radius, 1 / 64, 2))
            best, idle = (new.sum(), 0) if new.sum() > best + 1e-3 else (best, idle + 1)
            if max(expected, bearable) < surprise < np.inf:
                return Stop.COARSE
            if settled and surprise < 0.5:
                return Stop.MAXIMUM
            if expected < min(surprise, self.config.log_ml_error / 4) and radius > 0.1:
                return Stop.NOISE
            # With many parameters the M-step fits the nodes' noise, and promises a little for ever.
            futile += 4 * gained < expected < 1
            if futile >= _FUTILE:
                return Stop.NOISE if expected < bearable else Stop.COARSE
            if idle >= _PATIENCE:
                return Stop.COARSE
        return Stop.LIMIT

    def check_modes(self, posteriors: Any) -> Mask:
        """Find the exact modes. True for subjects with a better one that their nodes missed."""
        law, moments = self.law, posteriors.moments
        self.modes = self._climb(law, moments.mean, _EXACT)
        if not self.config.optim.max_restarts:
            return np.zeros(len(self.everyone), bool)
        draws = self.rng.standard_normal((4 * len(law.varies), law.factor.shape[1]))
        starts = law.means[:, None] + 1.5 * draws @ law.factor.T
        better = challenge(self.likelihoods, law, self.modes, starts[:, None], _EXACT)
        apart = np.abs(self.modes.x - moments.mean)[:, law.varies]
        return better & (
            apart > 4 * np.sqrt(moments.covariance.diagonal(0, 1, 2))[:, law.varies]
        ).any(1)

    def first_visit(self, posteriors: Any) -> Array:
        log_z = posteriors.visit(self.law)
        if not np.isfinite(log_z).all():
            name = self.likelihoods.names[int(np.argmin(log_z))]
            raise InputError(f"subject {name} cannot be fitted: the evidence is not finite")
        posteriors.accept()
        return log_z

    def posteriors(self, evidence: Evidence, law_is_given: bool = False) -> Any:
        """Leave the modes for nodes, and the normal law for the family asked for."""
        if self.config.mstep == "gaussian":
            return NormalPosteriors(self.likelihoods, evidence, self.rng)
        placing = expected_posteriors(self.law, evidence)
        self.law = robust_law(self.config.mstep, self.law, law_is_given)
        return RobustPosteriors(self.likelihoods, *placing, self.rng)

    def finish(self, posteriors: Any, most: int) -> GroupFit:
        """Integrate on finer and finer rules, and move the law for up to `most` iterations."""
        enough = self.config.log_ml_error * np.sqrt(max(len(self.everyone) / 100, 1))
        error, coarser = np.inf, None
        for level in range(1, FINEST + 2):
            posteriors.use_level(level, self.law)
            log_z = self.first_visit(posteriors)
            if coarser is not None:
                change = log_z - coarser
                error = max(sampling_error(change) / np.sqrt(5), abs(change.sum()) / 3)
                error = error if level <= FINEST else sampling_error(change) / np.sqrt(2)
            if level >= FINEST:
                stop, done = self.ascend(posteriors, most, 1, np.inf), error < 5 * enough
            elif error < enough:
                stop = self.ascend(posteriors, most, 1, 3 * enough)
                done = stop is not Stop.COARSE
            else:
                stop, done = self.ascend(posteriors, most, 10, 0), False
            if done:
                break
            coarser = posteriors.moments.log_z
        if (missed := self.check_modes(posteriors)).any():
            posteriors.recentre(missed, self.modes, self.law)
            self.first_visit(posteriors)
            stop = self.ascend(posteriors, most, 1, np.inf)
            self.modes = self._climb(self.law, posteriors.moments.mean, _EXACT)
        converged, reason = stop is not Stop.LIMIT, stop.value
        if error > 10 * max(enough, 0.1):
            converged, reason = False, f"the integrals are too imprecise (error {error:.1f})"
        if len(lost := self.everyone[~self.modes.found]):
            names = ", ".join(str(self.likelihoods.names[subject]) for subject in lost[:10])
            converged, reason = False, f"no smooth mode was found for subject {names}"
        return self._result(posteriors, error, converged, reason, level)

    def finish_by_cubature(self, most: int) -> GroupFit:
        """Renew the subjects' quadratics and move the law in turn, until neither changes."""
        posteriors, stop = CubaturePosteriors(self.likelihoods, self.modes), Stop.LIMIT
        while self.n_iter < most and stop is Stop.LIMIT and posteriors.radius > 1e-3:
            renewed = posteriors.renew(self.law)
            self.modes, log_z = posteriors.sites, posteriors.evidence.log_z
            self._count(log_z)
            law, forecast = self.law.improved(posteriors.evidence, posteriors.radius)
            gain = (forecast - log_z).sum() / posteriors.radius
            if not renewed and gain < self.config.convergence_crit / 100:
                stop = Stop.MAXIMUM
            else:
                self.law = law
        self.report("integrating")
        error = posteriors.integrate(self.law, self.rng)
        return self._result(posteriors, error, stop is Stop.MAXIMUM, stop.value)

    @numerical_work()
    def to_the_end(self) -> GroupFit:
        most = self.config.mstep_maxit
        if self.config.integration == "cubature":
            self.open(min(2, most))
            return self.finish_by_cubature(most)
        return self.finish(self.posteriors(self.open(min(_OPENING, most))), most)

    def unfinished(self) -> GroupFit:
        """The law so far, with normal posteriors from the last modes."""
        (posteriors := CubaturePosteriors(self.likelihoods, self.modes)).describe(self.law)
        return self._result(posteriors, np.nan, False, Stop.INTERRUPT.value)

    def _result(
        self, posteriors: Any, error: float, converged: bool, reason: str, level: int = 0
    ) -> GroupFit:
        self._keep(now=True)
        x, moments = self.modes.x, posteriors.moments
        stiffness = self.law.expansion(self.everyone, x)[1]
        inv_h = uphill_inverse(self.modes.curvature + self.law.mode_stiffness(stiffness))
        log_prior = self.law.log_density(self.everyone, x[:, None])[:, 0]
        return GroupFit(
            self.law, self.config.mstep, x, inv_h, self.modes.log_lik, log_prior, moments.mean,
            moments.covariance, moments.log_z, float(error), converged, reason, self.n_iter,
            posteriors, level, self.config.seed or 0,
        )  # fmt: skip


def fit_group(
    likelihoods: Likelihoods,
    start: NormalLaw,
    config: EMConfig | None = None,
    *,
    starts: Array | None = None,
    report: Callable[[str], object] = lambda line: None,
    checkpoint: Checkpoint = NO_CHECKPOINT,
) -> GroupFit:
    """Maximise the marginal likelihood over laws of the form of `start`.

    `starts` (S, D) are first guesses at the subjects' modes. `report` gets a line an iteration.
    Ctrl-C raises `Interrupted`, which holds the fit so far.
    """
    config = config or EMConfig()
    if config.mstep != "gaussian" and not start.is_plain:
        raise InputError("covariates, correlations and shared parameters need mstep='gaussian'")
    by_cubature = config.integration == "cubature"
    if by_cubature and not (config.mstep == "gaussian" and hasattr(likelihoods, "gradient")):
        raise InputError("integration='cubature' needs mstep='gaussian', and gradients")
    spread: Any = likelihoods
    if (client := cluster()) and hasattr(likelihoods, "part"):
        spread = RemoteLikelihoods(likelihoods, max(len(client.nthreads()), 1))
    with numerical_work():
        run = _Run(spread, start, config, starts, report, checkpoint)
        try:
            return run.to_the_end()
        except KeyboardInterrupt:
            if not isinstance(run.law, NormalLaw):
                raise
            raise Interrupted(run.unfinished()) from None
        finally:
            if spread is not likelihoods:
                spread.batches.release()


def integrate(
    likelihoods: Likelihoods, law: NormalLaw, config: EMConfig, count: int
) -> tuple[Array, float]:
    """Each subject's log evidence under a given law, and the standard error of their sum.

    The family is `config.mstep`. About `count` quasi-random nodes are spent on each subject.
    """
    with numerical_work():
        run = _Run(likelihoods, law, config, None, lambda line: None)
        posteriors = run.posteriors(laplace_evidence(run.modes, run.law), law_is_given=True)
        estimates, smooth = [], config.mstep == "gaussian"
        # One pass finds the posteriors, and two are compared.
        for share, variant in ((8, 0), (2, 0), (2, 1)):
            posteriors.use_rule(rule_of(len(law.varies), count // share, smooth, variant), run.law)
            estimates.append(run.first_visit(posteriors))
        _, first, second = estimates
        return np.logaddexp(first, second) - np.log(2), sampling_error(first - second) / 2


def posteriors_under(likelihoods: Likelihoods, law: NormalLaw, seed: int = 0) -> Moments:
    """Subjects' evidences and normal posteriors under a given law, by cubature."""
    with numerical_work():
        modes = search(likelihoods, law, law.means, 0, _ROUGH, rng := generator(seed))
        posteriors = CubaturePosteriors(likelihoods, modes)
        while posteriors.renew(law):
            pass
        posteriors.integrate(law, rng)
        return posteriors.moments
