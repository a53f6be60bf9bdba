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
from latentia.margins.selection import choose_margin
from latentia.pmc.estimation.posterior import Posterior
from latentia.pmc.model import PMCModel

# A margin or pair with less weight than this keeps its parameters.
_EMPTY = 1e-12
# Steps that weigh less than this share of a pair's average are left out of its fit.
_NEGLIGIBLE = 1e-4


def _weighted_ranks(posterior: Posterior, **key: int) -> Unit:
    weights = posterior.margin_weights(**key) * ~posterior.data.missing
    p = cumulative_weight(posterior.data.filled, weights) / (weights.sum() + 1)
    return Unit(np.maximum(p, EPS), 1 - p)


def pair_samples(
    model: PMCModel, posterior: Posterior, empirical: bool = False
) -> list[PairSample]:
    """Each pair's weighted points (F_ij(y_n), F_ji(y_{n+1})), in the order of `model.copulas`."""
    if empirical:
        units = [_weighted_ranks(posterior, **key) for key in model.margin_keys]
    else:
        units = [margin.uniform(posterior.data.filled) for margin in model.margins]
    samples, intact = [], posterior.data.intact[1:]
    for i, j in np.ndindex(model.K, model.K):
        u, v = units[model.margin_index(i, j)][:-1], units[model.margin_index(j, i)][1:]
        negligible = _NEGLIGIBLE * float(posterior.counts[i, j]) / len(posterior.data)
        samples.append(PairSample(u, v, posterior.pair(i, j) * intact, negligible))
    return samples


@dataclass
class Update:
    """Refits a model to a posterior. With no `families`, each pair keeps its own."""

    fit_margins: bool = True
    families: Sequence[type[CopulaVirt]] = ()
    criterion: str = "mle"
    empirical: bool = False
    margin_rule: str | None = None  # None leaves each margin in its family
    fit_mechanism: bool = False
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
        return model.replace(
            prior=model.prior.fitted(posterior.counts, posterior.first),
            margins=self.margins(model, imputed or posterior),
            copulas=self.copulas(model, imputed or posterior),
        )

    def margins(self, model: PMCModel, posterior: Posterior) -> tuple[Margin, ...]:
        if not self.fit_margins:
            return model.margins
        data, fitted = posterior.data, list(model.margins)
        y = data.y[data.observed]
        blocks = model.margin_blocks() if self.margin_rule and model.d == 1 else None
        for m, (key, margin) in enumerate(zip(model.margin_keys, model.margins, strict=True)):
            weights = posterior.margin_weights(**key)[data.observed]
            if weights.sum() <= _EMPTY:
                continue
            if self.margin_rule and blocks and "candidates" in blocks[m]:
                families: Any = [margin_family(name) for name in blocks[m]["candidates"]]
                starts = self._earlier_laws.get(m, {margin.dist_name: margin})
                fits = choose_margin(families, y, weights, data.floor, self.margin_rule, starts)
                fitted[m], self._earlier_laws[m] = next(iter(fits.values())), fits
            else:
                fitted[m] = margin.fit(y, weights, data.floor)
        return tuple(fitted)

    def copulas(self, model: PMCModel, posterior: Posterior) -> tuple[CopulaVirt, ...]:
        if not model.copulas:
            return ()
        fitted = list(model.copulas)
        for pair, sample in enumerate(pair_samples(model, posterior, self.empirical)):
            # Where gaps leave a pair hardly any whole step, those few must not decide its copula.
            if sample.size > max(_EMPTY, min(0.02 * posterior.counts.flat[pair], 3)):
                current = fitted[pair]
                starts = self._earlier_fits.get(pair, {current.name: current})
                choice = choose(self.families or [type(current)], sample, self.criterion, starts)
                if choice.best is None:
                    raise PMCError(f"no copula can be fitted to the pair {divmod(pair, model.K)}")
                fitted[pair], self._earlier_fits[pair] = choice.best, choice.fits
        return tuple(fitted)
