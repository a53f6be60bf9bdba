"""One model in the search: how it is made from a guess, improved and ranked."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from latentia._numerics.optimize import QuasiNewton
from latentia.copulas import CopulaVirt
from latentia.exceptions import LatentiaError
from latentia.margins import Margin
from latentia.pmc.estimation.direct import ascend, climb
from latentia.pmc.estimation.findings import TAU_EDGE, DegenerateFinding, collapses, few_rows
from latentia.pmc.estimation.gradient import Likelihood
from latentia.pmc.estimation.posterior import Posterior
from latentia.pmc.estimation.settings import MleSettings
from latentia.pmc.estimation.update import Update, weighted_pairs
from latentia.pmc.model import PMCModel
from latentia.pmc.observations import Observations
from latentia.pmc.prior import JointLaw, Transitions
from latentia.pmc.steps import GAP_TOLERANCE, needs_grid
from latentia.regimes.repair import repaired


@dataclass
class Candidate:
    model: PMCModel
    log_lik: float
    n_obs: int
    converged: bool
    reason: str
    collapses: Sequence[DegenerateFinding]
    held: bool  # whether some part had to be repaired

    @cached_property
    def penalty(self) -> float:
        return self.model.n_params * math.log(self.n_obs) / 2

    @property
    def score(self) -> float:
        """−BIC/2."""
        return self.log_lik - self.penalty

    @property
    def unsoundness(self) -> int:
        """1 for a collapsed fit; 2 if it has copulas too, which feed on repeated values."""
        return bool(self.collapses) * (1 + bool(self.model.copulas))

    @property
    def rank(self) -> tuple[int, float]:
        """A collapsed fit never beats a sound one."""
        return -self.unsoundness, self.score


def _margins_for(family: Any, guess: Posterior, pair: bool) -> tuple[Margin, ...]:
    data, k = guess.data, len(guess.probs)
    y, x, margins = data.y[data.observed], data.x_at(data.observed), []
    for key in np.ndindex((k, k) if pair else (k,)):
        weights = (guess.margin_weights(*key) + 1e-6 * guess.probs[key[0]])[data.observed] + 1e-300
        margins.append(
            family.guess(y, weights, data.floor).at(x).fit(y, weights, data.floor).at(None)
        )
    return tuple(margins)


def model_for(
    guess: Posterior, margin: Any, copula: type[CopulaVirt] | None, pair: bool
) -> PMCModel:
    """The model of these families that suits a guess at the states. `margin` has a `guess`."""
    counts = guess.counts + 0.5
    if pair:
        prior: JointLaw | Transitions = JointLaw((counts + counts.T) / (2 * counts.sum()))
    else:
        prior = Transitions(counts / counts.sum(axis=1, keepdims=True))
    model = PMCModel.from_parts(prior, _margins_for(margin, guess, pair), (), pair)
    if copula is None:
        return model
    # The first guess of τ is timid, so that it cannot start at an edge.
    copulas = [copula.near(0.97 * sample.rough_tau) for sample in weighted_pairs(model, guess)]
    model = PMCModel.from_parts(prior, model.margins, copulas, pair)
    return (
        model if copula.name == "Gauss" else model.replace(copulas=Update().copulas(model, guess))
    )


def improve(
    model: PMCModel,
    data: Observations,
    max_iter: int,
    rival: float = -math.inf,
    spare: bool = False,
    near: bool = False,
    rough: bool = False,
) -> Candidate | None:
    """Climb from `model`, unless the score `rival` proves out of reach. None if impossible.

    Only where states are to `spare` is one that rests on a few wild rows counted as sound. From a
    `near` start the first steps gain most. A `rough` copula chain is good to about 0.01 nats.
    """
    needed = rival + model.n_params * math.log(data.n_observed) / 2

    def hopeless(model: PMCModel, log_liks: list[float]) -> str:
        if any(abs(copula.tau_k) > 1 - TAU_EDGE for copula in model.copulas[:: model.K + 1]):
            return "a state collapsed onto repeated values"
        recent = log_liks[-1] - log_liks[-5:][0] if len(log_liks) > (2 if near else 6) else math.inf
        return "given up, far behind a better model" * bool(log_liks[-1] + 8 * recent + 10 < needed)

    settings = MleSettings(tol=GAP_TOLERANCE) if needs_grid(model, data) else MleSettings()
    # A lag's steps are dear. A very smooth chain's ridges rise too slowly for a loose tolerance.
    if model.copulas and (model.joined or (rough and all(c.tau_k < 0.95 for c in model.copulas))):
        settings = MleSettings(tol=0.01)
    try:
        run = climb(ascend(model, data, settings, True, near), max_iter, give_up=hopeless)
        model, posterior = run.models[-1], Posterior.under(run.models[-1], data)
        found = collapses(model, posterior)
        if held := (repaired(model, posterior) if found else None):
            thin = few_rows(posterior) & spare
            model, posterior = held, Posterior.under(held, data)
            found = [f for f in collapses(model, posterior) if f.j is not None or not thin[f.i]]
    except LatentiaError:
        return None
    ending = run.converged, run.reason
    return Candidate(model, posterior.log_lik, data.n_observed, *ending, found, bool(held))


def promise(model: PMCModel, data: Observations) -> float:
    """The log-likelihood that a refit may reach: a little more than its first step expects."""
    likelihood = Likelihood(model, data)
    likelihood.restrain_switches()
    ascent = QuasiNewton(likelihood, likelihood.start, likelihood.box, tolerance=1)
    return ascent.value + (gain := ascent.outlook) + min(gain, 8)


def best_first(candidates: Iterable[Candidate | None]) -> list[Candidate]:
    """Best first. Scores are rounded, so that order does not hang on the last digits."""
    found = [candidate for candidate in candidates if candidate]
    top = max((candidate.score for candidate in found), default=0.0)
    return sorted(found, key=lambda c: (c.unsoundness, round(top - c.score, 6)))


def sound_score(candidates: Iterable[Candidate]) -> float:
    return max((c.score for c in candidates if not c.collapses), default=-math.inf)
