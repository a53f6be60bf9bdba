"""What each covariate and season does to a chain.

Margins are given with the other terms at their reference values. The chances of leaving a state
are far from linear, so they are averaged over the values that the other terms take in the data.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from latentia._numerics import Array, Mask
from latentia._numerics.parallel import numerical_work
from latentia.margins import Regressed
from latentia.pmc.design import Covariate, Season
from latentia.pmc.model import PMCModel
from latentia.pmc.observations import Observations

LEVELS = (0.1, 0.5, 0.9)
_POINTS, _OTHERS = 121, 500


@dataclass(frozen=True, eq=False)
class Effect:
    """`at` holds a covariate's values or level numbers; or rows since the first, over one cycle."""

    term: Covariate | Season
    at: Array
    quantiles: dict[int, Array]  # by channel that it acts on, the (K, 3, G) values at `LEVELS`
    leaving: Array | None  # the (K, G) chances of leaving each state, if it acts on those


def _sweeps(
    model: PMCModel, data: Observations
) -> Iterator[tuple[Covariate | Season, Array, Mask, Array]]:
    """Each term, its values, the columns of the design that are its own, and the rows."""
    design, names = model.design, np.array(model.design.names)

    def rows(clock: Array, **moved: Array) -> Array:
        values = {each.name: np.full(len(clock), each.centre) for each in design.covariates}
        return design.matrix(values | moved, clock)

    for each in design.covariates:
        own = np.isin(names, each.names)
        seen = each.centre + each.scale * np.quantile(data.x[:, own], [0.005, 0.995])
        at = (
            np.arange(len(each.levels), dtype=float)
            if each.levels
            else np.linspace(seen[0], seen[1], _POINTS)
        )
        yield each, at, own, own * rows(0 * at, **{each.name: at})
    for season in design.seasons:
        at, own = (
            np.linspace(0, season.period, _POINTS),
            np.strings.endswith(names, f"@{season.period:g}"),
        )
        yield season, at, own, own * rows(data.clock[0] + at)


@numerical_work()
def effect_curves(model: PMCModel, data: Observations) -> list[Effect]:
    """An effect for each covariate and season that acts on anything."""
    found = []
    for term, at, own, x in _sweeps(model, data):
        quantiles, leaving = {}, None
        by_channel = zip(*(model.margin(i, i).channels for i in range(model.K)), strict=True)
        for channel, laws in enumerate(by_channel):
            moved = [law for law in (law.layer(Regressed) for law in laws) if law]
            if any(np.any(law.location.of(x)) or np.any(law.scale.of(x)) for law in moved):
                quantiles[channel] = np.array(
                    [[law.at(x).ppf(q + 0 * at) for q in LEVELS] for law in laws]
                )
        if model.drivers and np.any(model.drivers.effects.of(x)):
            others = ~own * data.x[np.random.default_rng(0).integers(len(data), size=_OTHERS)]
            steps = (model.drivers.transitions(model.prior, row + others).mean(axis=2) for row in x)
            leaving = 1 - np.transpose([step.diagonal() for step in steps])
        if quantiles or leaving is not None:
            found.append(Effect(term, at, quantiles, leaving))
    return found
