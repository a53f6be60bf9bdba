"""Other places to start from than the model that was given."""

import itertools
import logging
import warnings
from collections.abc import Sequence

import numpy as np

from latentia._numerics import Array, Indices
from latentia._numerics.matching import best_matching
from latentia._numerics.special import log_sum_exp
from latentia.copulas import CopulaVirt, family_named
from latentia.exceptions import InputError
from latentia.margins import Margin
from latentia.pmc.estimation.posterior import Posterior
from latentia.pmc.estimation.settings import IceSettings, Multistart
from latentia.pmc.estimation.update import Update
from latentia.pmc.missingness import MECHANISMS
from latentia.pmc.model import PMCModel
from latentia.pmc.observations import Observations
from latentia.pmc.sharing import pooled
from latentia.pmc.terms import log_margins

logger = logging.getLogger("latentia")
_LONGEST_SWEEP = 256


def kmeans_labels(
    points: Array, k: int, rng: np.random.Generator, restarts: int = 10, rounds: int = 10
) -> Indices:
    """The tightest of several k-means++ clusterings of the standardised channels."""
    from scipy.cluster.vq import kmeans2, vq  # slow to import

    points = points.reshape(len(points), -1)
    points = np.nan_to_num((points - np.nanmean(points, axis=0)) / np.nanstd(points, axis=0))
    sample = points[rng.choice(len(points), min(len(points), 1000 * k), replace=False)]
    with warnings.catch_warnings(action="ignore"):  # an empty cluster is an acceptable start
        tries = [
            kmeans2(sample, k, rounds, minit="++", check_finite=False, rng=rng)[0]
            for _ in range(restarts)
        ]
    return vq(points, min(tries, key=lambda centres: np.sum(vq(sample, centres)[1] ** 2)))[0]


def from_guess(model: PMCModel, guess: Posterior, update: Update) -> PMCModel:
    """A model fitted to a guess at the states. Its copulas see the new margins."""
    prior = model.prior.fitted(guess.counts + 0.1, guess.first)
    model = model.replace(prior=prior, margins=update.margins(model, guess))
    return model.replace(copulas=update.copulas(model, guess))


def kmeans_start(model: PMCModel, data: Observations, seed: int, fit_margins: bool) -> PMCModel:
    """Each cluster takes the number of the declared state that explains it best."""
    k, y = model.K, data.y[data.observed]
    members = kmeans_labels(y, k, np.random.default_rng(seed)) == np.arange(k)[:, None]
    log_f = log_margins(model, y, data.x_at(data.observed))
    if model.pair_margins:
        log_f = log_sum_exp(np.log(model.prior.transition)[..., None] + log_f.reshape(k, k, -1), 1)
    probs = np.full((k, len(data)), 1 / k)
    states = best_matching(members @ np.clip(log_f, -1e100, 1e100).T)
    probs[:, data.observed] = members[np.argsort(states)]
    return from_guess(model, Posterior.of_weights(probs, data), Update(fit_margins))


def _jittered_margin(margin: Margin, jitter: float, rng: np.random.Generator) -> Margin:
    return margin.with_free(margin.free + jitter * rng.standard_normal(len(margin.free)))


def _jittered_copula(copula: CopulaVirt, jitter: float, rng: np.random.Generator) -> CopulaVirt:
    low, high = copula.tau_range
    tau = copula.tau_k + jitter * (high - low) * rng.standard_normal()
    return copula.near(min(max(tau, min(copula.tau_k, -0.95)), max(copula.tau_k, 0.95)))


def jittered(model: PMCModel, settings: Multistart, rng: np.random.Generator) -> PMCModel:
    """A random neighbour of the model. Margins that are held fixed do not move."""
    jitter, prior = settings.multistart_jitter, model.prior
    moved = prior.free * np.exp(jitter / 2 * rng.standard_normal(len(prior.free)))
    model = model.replace(
        prior=prior.with_free(moved),
        margins=tuple(
            _jittered_margin(margin, jitter, rng) if settings.fit_margins else margin
            for margin in model.margins
        ),
        copulas=tuple(
            copula if pair in model.held_pairs else _jittered_copula(copula, jitter, rng)
            for pair, copula in enumerate(model.copulas)
        ),
    )
    return (
        model.replace(margins=pooled(model.margins, np.ones(model.K)))
        if model.shared_effects
        else model
    )


def _with_random_families(
    model: PMCModel, families: Sequence[type[CopulaVirt]], rng: np.random.Generator
) -> PMCModel:
    """Each pair gets a family at random, with τ in the middle 60 % of its range."""
    chosen = [families[n] for n in rng.integers(len(families), size=len(model.copulas))]
    taus = [np.interp(rng.uniform(0.2, 0.8), (0, 1), family.tau_range) for family in chosen]
    return model.replace(copulas=tuple(f.near(tau) for f, tau in zip(chosen, taus, strict=True)))


def _sweep(
    model: PMCModel, families: Sequence[type[CopulaVirt]], room: int
) -> list[tuple[str, PMCModel]]:
    """Every assignment of families to the diagonal pairs, at |τ| = 0.5."""
    if (count := len(families) ** model.K) > _LONGEST_SWEEP:
        raise InputError(
            f"a sweep of {len(families)} families over {model.K} states has {count} starts; "
            f"the limit is {_LONGEST_SWEEP}"
        )
    if count > room:
        logger.warning("The sweep needs n_starts = %d; only its first %d run.", count + 1, room)
    starts = []
    for chosen in itertools.islice(itertools.product(families, repeat=model.K), room):
        copulas = list(model.copulas)
        copulas[:: model.K + 1] = [f.near(0.5 if f.tau_range[1] > 0 else -0.5) for f in chosen]
        tag = "family-sweep:" + "/".join(family.name for family in chosen)
        starts.append((tag, model.replace(copulas=tuple(copulas))))
    return starts


def _with_mechanism(model: PMCModel, data: Observations, wanted: str) -> PMCModel:
    """An estimated mechanism starts from the model's own, or else from one common to all states."""
    if wanted in ("model", model.missingness and model.missingness.mechanism) and data.n_missing:
        return model
    if wanted in MECHANISMS and data.n_missing:
        counts = data.mask_counts(np.full((model.K, len(data)), 1 / model.K))
        return model.with_missingness(MECHANISMS[wanted].common(counts))
    if wanted in MECHANISMS:
        logger.warning("No row is missing, so no missingness mechanism can be estimated.")
    return model if wanted == "model" else model.with_missingness(None)


def starting_models(
    model: PMCModel, data: Observations, settings: Multistart
) -> list[tuple[str, PMCModel]]:
    """Each start with its tag."""
    model = _with_mechanism(model, data, settings.missingness)
    if settings.init == "kmeans":
        model = kmeans_start(model, data, settings.kmeans_seed, settings.fit_margins)
    starts = [("unperturbed" if settings.n_starts > 1 else "", model)]
    mode, families = "none", []
    if (
        isinstance(settings, IceSettings)
        and model.copulas
        and not (model.joined or model.held_pairs)
    ):
        mode, families = settings.multistart_families, list(map(family_named, settings.candidates))
    if mode == "sweep":
        whole = "n_starts" not in settings.model_fields_set
        starts += _sweep(model, families, _LONGEST_SWEEP if whole else settings.n_starts - 1)
        starts[0] = "unperturbed", model
    elif mode == "random" and settings.n_starts == 1:
        raise InputError('multistart_families = "random" needs n_starts above 1')
    jitter_rng, family_rng = np.random.default_rng(settings.multistart_seed).spawn(2)
    for number in range(len(starts), settings.n_starts):
        start = jittered(model, settings, jitter_rng)
        if mode == "none":
            starts.append((f"perturbed-{number}", start))
        else:
            start = _with_random_families(start, families, family_rng)
            starts.append((f"family-random-{number}", start))
    return starts
