"""Effects on the margins that are the same in every state."""

from collections.abc import Sequence

import numpy as np

from latentia._numerics import Array
from latentia.margins import Margin, Regressed
from latentia.margins.layers import Layers, by_channel, relayered
from latentia.params import Effects


def effect_units(law: Margin) -> Array:
    """For each free coordinate, how far it moves an effect; 0 if it moves something else."""
    parts = []
    for own in law.channels:
        parts.append(units := np.zeros(len(own.free)))
        if regressed := own.layer(Regressed):
            counts = len(regressed.location.columns), len(regressed.scale.columns)
            units[len(regressed.base.free) : len(regressed.free)] = np.repeat(
                [regressed.unit, 1], counts
            )
    units = np.concatenate(parts)
    return np.pad(units, (0, len(law.free) - len(units)))


def ties(margins: Sequence[Margin], places: Sequence[slice], size: int) -> tuple[Array, Array]:
    """The coordinates that remain if the first state's effects lead, and the matrix to them all."""
    matrix, units = np.eye(size), [effect_units(law) for law in margins]
    effects = [place.start + own.nonzero()[0] for place, own in zip(places, units, strict=True)]
    for own, where in zip(units[1:], effects[1:], strict=True):
        matrix[where, effects[0]] = units[0][units[0] > 0] / own[own > 0]
    kept = np.delete(np.arange(size), np.concatenate([effects[0][:0], *effects[1:]]))
    return kept, matrix[:, kept]


def pooled(margins: Sequence[Margin], shares: Array) -> tuple[Margin, ...]:
    """The margins with the weighted mean of their effects."""

    def mean(c: int, own: Margin) -> Margin:
        changes = {}
        for feature in ("location", "scale"):
            effects = [getattr(Layers.of(law.channels[c]), feature) for law in margins]
            values = np.average([each.values for each in effects], axis=0, weights=shares)
            changes[feature] = Effects(effects[0].columns, values)
        return relayered(own, **changes)

    return tuple(by_channel(law, mean) for law in margins)


def are_shared(margins: Sequence[Margin]) -> bool:
    effects = [
        [e for own in map(Layers.of, law.channels) for e in (own.location, own.scale)]
        for law in margins
    ]
    return all(
        a.columns == b.columns
        and np.allclose(a.values, b.values, rtol=1e-6, atol=1e-9 * np.abs(a.values).max(initial=0))
        for other in effects[1:]
        for a, b in zip(effects[0], other, strict=True)
    )
