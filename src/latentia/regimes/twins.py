"""Copula families that an excerpt cannot tell apart, such as Clayton's and the survival Gumbel."""

import math
from collections.abc import Sequence

from latentia.copulas import CopulaVirt
from latentia.copulas.likelihood import select
from latentia.exceptions import LatentiaError
from latentia.pmc.estimation.posterior import Posterior
from latentia.pmc.estimation.update import weighted_pairs
from latentia.pmc.model import PMCModel
from latentia.pmc.observations import Observations
from latentia.pmc.steps import filter_chain

_RIVALS = 2  # for each pair
_CLOSE = 15.0  # nats on the excerpt


def suits(family: type[CopulaVirt], tau: float) -> bool:
    low, high = family.tau_range
    return low - 0.1 <= tau <= high + 0.1 or low == high


def with_better_twins(
    model: PMCModel, families: Sequence[type[CopulaVirt]], excerpt: Observations, data: Observations
) -> PMCModel:
    """Try each pair's closest rivals on all the data.

    They are judged by the likelihood itself: the posterior favours the family that it came from.
    """
    penalty = math.log(data.n_observed) / 2

    def score(chain: PMCModel) -> float:
        try:
            return filter_chain(chain, data).log_lik - penalty * chain.n_params
        except LatentiaError:
            return -math.inf

    best = score(model)
    for pair, sample in enumerate(weighted_pairs(model, Posterior.under(model, excerpt))):
        current = model.copulas[pair]
        if not current.n_params or pair in model.held_pairs:
            continue
        alike = [f for f in families if f.n_params and suits(f, current.tau_k)]
        fits = select(alike, sample, penalty, {current.name: current}).fits
        own = sample.log_lik(fits.pop(current.name, current)) - penalty * current.n_params
        behind = {f: own - sample.log_lik(c) + penalty * c.n_params for f, c in fits.items()}
        for name in sorted((f for f in fits if behind[f] < _CLOSE), key=behind.__getitem__)[
            :_RIVALS
        ]:
            # The excerpt's τ is noisy, and the present one is known from all the rows.
            rival = type(fits[name]).near(current.tau_k) if fits[name].n_params == 1 else fits[name]
            other = model.replace(
                copulas=(*model.copulas[:pair], rival, *model.copulas[pair + 1 :])
            )
            if (value := score(other)) > best + 1:
                model, best = other, value
    return model
