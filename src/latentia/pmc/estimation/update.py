"""The M-step that ICE and SEM share."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from latentia.copulas import CopulaVirt
from latentia.copulas.likelihood import PENALTIES, PairSample, select
from latentia.errors import PMCError
from latentia.margins import Margin
from latentia.pmc.estimation.posterior import Posterior
from latentia.pmc.model import PMCModel

# A margin or pair with less weight than this keeps its parameters.
_EMPTY = 1e-12
# Steps that weigh less than this share of a pair's average are left out of its fit.
_NEGLIGIBLE = 1e-4


def pair_samples(model: PMCModel, posterior: Posterior) -> list[PairSample]:
    """Each pair's weighted points (F_ij(y_n), F_ji(y_{n+1})), in the order of `model.copulas`."""
    units = [margin.uniform(posterior.data.y) for margin in model.margins]
    samples = []
    for i, j in np.ndindex(model.K, model.K):
        u, v = units[model.margin_index(i, j)][:-1], units[model.margin_index(j, i)][1:]
        negligible = _NEGLIGIBLE * float(posterior.counts[i, j]) / len(posterior.data)
        samples.append(PairSample(u, v, posterior.pair(i, j), negligible))
    return samples


@dataclass
class Update:
    """Refits a model to a posterior. With no `families`, each pair keeps its own."""

    fit_margins: bool = True
    families: Sequence[type[CopulaVirt]] = ()
    criterion: str = "mle"
    _earlier_fits: dict[int, dict[str, CopulaVirt]] = field(default_factory=dict)

    def __call__(self, model: PMCModel, posterior: Posterior) -> PMCModel:
        return model.replace(
            prior=model.prior.fitted(posterior.counts, posterior.first),
            margins=self.margins(model, posterior),
            copulas=self.copulas(model, posterior),
        )

    def margins(self, model: PMCModel, posterior: Posterior) -> tuple[Margin, ...]:
        if not self.fit_margins:
            return model.margins
        data, fitted = posterior.data, []
        y = data.y[data.observed]
        for key, margin in zip(model.margin_keys, model.margins, strict=True):
            weights = posterior.margin_weights(**key)[data.observed]
            fitted.append(margin.fit(y, weights, data.floor) if weights.sum() > _EMPTY else margin)
        return tuple(fitted)

    def copulas(self, model: PMCModel, posterior: Posterior) -> tuple[CopulaVirt, ...]:
        if not model.copulas:
            return ()
        fitted = list(model.copulas)
        for pair, sample in enumerate(pair_samples(model, posterior)):
            if sample.size > _EMPTY:
                current = fitted[pair]
                starts = self._earlier_fits.get(pair, {current.name: current})
                penalty = PENALTIES[self.criterion](sample.size)
                choice = select(self.families or [type(current)], sample, penalty, starts)
                if choice.best is None:
                    raise PMCError(f"no copula can be fitted to the pair {divmod(pair, model.K)}")
                fitted[pair], self._earlier_fits[pair] = choice.best, choice.fits
        return tuple(fitted)
