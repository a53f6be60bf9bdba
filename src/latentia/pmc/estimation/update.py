"""The M-step that ICE and SEM share."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from latentia._numerics.ranks import cumulative_weight
from latentia._numerics.unit import Unit
from latentia.copulas import CopulaVirt
from latentia.copulas.base import EPS
from latentia.copulas.criteria import choose
from latentia.copulas.likelihood import PairSample
from latentia.exceptions import PMCError
from latentia.margins import Margin, margin_family
from latentia.margins.joined import matrix_power
from latentia.margins.selection import choose_margin
from latentia.pmc.channels.lag import Lag
from latentia.pmc.estimation.posterior import Posterior
from latentia.pmc.model import PMCModel
from latentia.pmc.sharing import pooled

# A margin or pair with less weight than this keeps its parameters.
_EMPTY = 1e-12
# Steps that weigh less than this share of a pair's average are left out of its fit.
_NEGLIGIBLE = 1e-4


def _weighted_ranks(posterior: Posterior, **key: int) -> Unit:
    weights = posterior.margin_weights(**key) * ~posterior.data.missing
    p = cumulative_weight(posterior.data.filled, weights) / (weights.sum() + 1)
    return Unit(np.maximum(p, EPS), 1 - p)


def weighted_pairs(
    model: PMCModel, posterior: Posterior, empirical: bool = False
) -> list[PairSample]:
    """Each pair's weighted points (F_ij(y_n), F_ji(y_{n+1})), in the order of `model.copulas`."""
    data, repeated = posterior.data, model.margins[0].has_atoms and posterior.data.x is None
    steps, places = data.distinct_steps(slice(1, len(data))) if repeated else (slice(None), None)
    if empirical:
        units = [_weighted_ranks(posterior, **key) for key in model.margin_keys]
    else:
        units = [margin.at(data.x).uniform(data.filled) for margin in model.margins]
    samples, intact = [], posterior.data.intact[1:]
    for i, j in np.ndindex(model.K, model.K):
        u, v = units[model.margin_index(i, j)][:-1], units[model.margin_index(j, i)][1:]
        negligible = _NEGLIGIBLE * float(posterior.counts[i, j]) / len(posterior.data)
        weights = posterior.pair(i, j) * intact
        if places is not None:
            u, v, weights = u[steps], v[steps], np.bincount(places, weights)
        samples.append(PairSample(u, v, weights, negligible))
    return samples


def fitted_lags(model: PMCModel, posterior: Posterior) -> tuple[Any, ...]:
    """Each lag of a joined model, from the steps between complete rows."""
    laws: list[Any] = [law.at(posterior.data.x) for law in model.margins]
    white = [law.scores(posterior.data.y) @ matrix_power(law.correlation, -0.5) for law in laws]
    lags: list[Any] = list(model.copulas)
    for pair, (i, j) in enumerate(np.ndindex(model.K, model.K)):
        if lags[pair].n_params and pair not in model.held_pairs:
            lags[pair] = Lag.fitted(white[i][:-1], white[j][1:], posterior.pair(i, j))
    return tuple(lags)


@dataclass
class Update:
    """Refits a model to a posterior. With no `families`, each pair keeps its own."""

    fit_margins: bool = True
    families: Sequence[type[CopulaVirt]] = ()
    criterion: str = "mle"
    empirical: bool = False
    margin_rule: str | None = None  # None leaves each margin in its family
    fit_mechanism: bool = False
    rough: bool = False  # whether it only prepares for an exact method
    # Every candidate's latest fit, by pair or margin, from which its next search starts.
    _earlier_fits: dict[int, dict[str, CopulaVirt]] = field(default_factory=dict)
    _earlier_laws: dict[int, dict[str, Any]] = field(default_factory=dict)

    def __call__(
        self, model: PMCModel, posterior: Posterior, imputed: Posterior | None = None
    ) -> PMCModel:
        """Margins and copulas are fitted to the observed values, or to `imputed` copies of all."""
        if self.fit_mechanism and model.missingness:
            counts = posterior.data.mask_counts(posterior.probs)
            model = model.replace(missingness=model.missingness.fitted(counts))
        if model.drivers:
            pairs = [[posterior.pair(i, j) for j in range(model.K)] for i in range(model.K)]
            prior, drivers = model.drivers.fitted(
                model.prior, posterior.data.x[1:], np.array(pairs)
            )
        else:
            prior, drivers = model.prior.fitted(posterior.counts, posterior.first, self.rough), None
        posterior = imputed or posterior
        refit = model.replace(prior=prior, drivers=drivers, margins=self.margins(model, posterior))
        # A lag suits only the correlations that whiten its scores.
        return refit.replace(copulas=self.copulas(refit if model.joined else model, posterior))

    def margins(self, model: PMCModel, posterior: Posterior) -> tuple[Margin, ...]:
        if not self.fit_margins:
            return model.margins
        data, fitted = posterior.data, list(model.margins)
        y = data.y[data.observed]
        candidates = model.margin_candidates if self.margin_rule and model.d == 1 else None
        for m, (key, margin) in enumerate(zip(model.margin_keys, model.margins, strict=True)):
            weights = posterior.margin_weights(**key)[data.observed]
            if weights.sum() <= _EMPTY:
                continue
            if self.margin_rule and candidates and candidates[m]:
                families: Any = [margin_family(name) for name in candidates[m]]
                starts = self._earlier_laws.get(m, {margin.dist_name: margin})
                fits = choose_margin(families, y, weights, data.floor, self.margin_rule, starts)
                fitted[m], self._earlier_laws[m] = next(iter(fits.values())), fits
            else:
                fitted[m] = margin.at(data.x_at(data.observed)).fit(y, weights, data.floor).at(None)
        return (
            pooled(fitted, posterior.probs.sum(axis=1)) if model.shared_effects else tuple(fitted)
        )

    def copulas(self, model: PMCModel, posterior: Posterior) -> tuple[CopulaVirt, ...]:
        if not model.copulas:
            return ()
        if model.joined:
            return fitted_lags(model, posterior)
        fitted = list(model.copulas)
        for pair, sample in enumerate(weighted_pairs(model, posterior, self.empirical)):
            # Where gaps leave a pair hardly any whole step, those few must not decide its copula.
            enough = sample.size > max(_EMPTY, min(0.02 * posterior.counts.flat[pair], 3))
            if enough and pair not in model.held_pairs:
                current = fitted[pair]
                starts = self._earlier_fits.get(pair, {current.name: current})
                choice = choose(self.families or [type(current)], sample, self.criterion, starts)
                if choice.best is None:
                    raise PMCError(f"no copula can be fitted to the pair {divmod(pair, model.K)}")
                fitted[pair], self._earlier_fits[pair] = choice.best, choice.fits
        return tuple(fitted)
