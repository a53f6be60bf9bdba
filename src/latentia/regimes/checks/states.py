"""The number of states, by a likelihood ratio whose null law is bootstrapped.

The χ² law does not hold here: under the null, the extra state's parameters are not identified.
"""

import itertools
import math
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

import numpy as np

from latentia._numerics import Array
from latentia._numerics.bootstrap import monte_carlo_p
from latentia._numerics.parallel import numerical_work
from latentia.exceptions import InputError, LatentiaError
from latentia.margins import Held
from latentia.pmc.estimation.posterior import Posterior
from latentia.pmc.estimation.update import Update
from latentia.pmc.model import PMCModel
from latentia.pmc.observations import Observations
from latentia.regimes.candidate import Candidate, improve
from latentia.regimes.checks.trial import Trial, p_text, require_rows, stretches
from latentia.regimes.guesses import Guesses
from latentia.regimes.summary import Text

_ROUNDS = (1, 2, 3, 5, 7, 10)
_FRESH, _FIRST_STEPS, _FINALISTS, _LAST_STEPS = 3, 6, 2, 100


@dataclass(frozen=True)
class StatesTest:
    """`null` states against one more. `statistic` is twice the gain in log-likelihood."""

    null: int
    alternative: int
    statistic: float
    p_value: float
    reject: bool
    alpha: float
    n_replicates: int

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def summary(self) -> str:
        text = f"The data {'favour' if self.reject else 'show no need for'} {self.alternative} "
        text += f"states over {self.null} (likelihood ratio {self.statistic:.1f}, "
        text += f"{p_text(self.p_value, self.n_replicates)}, {self.n_replicates} replicates)."
        return Text(text)

    def __repr__(self) -> str:
        return str(self.summary())


def _start(model: PMCModel, parents: list[int], guess: Posterior) -> PMCModel | None:
    """A model for guessed states, each of which takes the families of one of `model`'s."""
    model, k = model.reordered(parents), len(parents)
    even = type(model.prior)(np.full((k, k), 1 / k ** (1 + model.prior.tied)))
    guess.counts += 0.5
    try:
        return Update()(model.replace(prior=even), guess)
    except LatentiaError:  # the other guesses remain
        return None


def _sound(candidates: Iterable[Candidate | None]) -> list[Candidate]:
    """Likeliest first. A collapsed state would buy any likelihood at all."""
    return sorted((c for c in candidates if c and not c.collapses), key=lambda c: -c.log_lik)


def _best(
    model: PMCModel, probs: Array, guesses: Iterable[Array], data: Observations
) -> list[Candidate]:
    """The finalists of a race. `probs` are the state probabilities under `model`."""
    starts = (
        _start(model, (guess @ probs.T).argmax(axis=1).tolist(), Posterior.of_weights(guess, data))
        for guess in guesses
    )
    field = _sound(improve(start, data, _FIRST_STEPS) for start in starts if start)[:_FINALISTS]
    return _sound([*field, *(improve(candidate.model, data, _LAST_STEPS) for candidate in field)])


def _ratio(model: PMCModel, whole: Observations) -> float:
    """The same search serves the data and every replicate, so its misses cost no level."""
    model, data = stretches(model, whole)
    if not (null := improve(model, data, _LAST_STEPS)):
        return math.nan
    probs, guesses = Posterior.under(null.model, data).probs, Guesses(data, seed=0)
    starts = [*guesses.splits(probs), *itertools.islice(guesses.fresh(model.K + 1), _FRESH)]
    gains = [larger.log_lik - null.log_lik for larger in _best(null.model, probs, starts, data)]
    return 2 * max([0.0, *gains])


def _smaller(model: PMCModel, whole: Observations) -> PMCModel:
    """The best fit with one state fewer, from every merger of two states and from fresh guesses."""
    model, data = stretches(model, whole)
    probs = Posterior.under(model, data).probs
    guesses = list(itertools.islice(Guesses(data, seed=0).fresh(model.K - 1), _FRESH))
    for i, j in itertools.combinations(range(model.K), 2):
        guesses.append(np.vstack([np.delete(probs, [i, j], axis=0), probs[i] + probs[j]]) + 1e-9)
    if not (found := _best(model, probs, guesses, data)):
        raise InputError(f"no sound model of these families has {model.K - 1} state(s)")
    return found[0].model


@numerical_work()
def states_test(model: PMCModel, data: Observations, against: int, trial: Trial) -> StatesTest:
    require_rows(data)
    held = model.held_pairs or any(law.layer(Held) for law in model.margins)
    if held or model.names or np.any(model.prior.held) or not model.prior.matrix.all():
        raise InputError(
            "labels, fixed parameters and forbidden transitions settle the number of states"
        )
    if against < model.K:
        model = _smaller(model, data)
    if refit := improve(model, data, _LAST_STEPS):  # the null is the maximum on all these data
        model = refit.model
    if math.isnan(observed := _ratio(model, data)):
        raise InputError("the model cannot be fitted to these data")
    p_value = partial(monte_carlo_p, observed)
    draws = trial.draws(partial(_ratio, model), observed, p_value, model, data, _ROUNDS)
    p = p_value(draws)
    return StatesTest(model.K, model.K + 1, observed, p, p <= trial.alpha, trial.alpha, len(draws))
