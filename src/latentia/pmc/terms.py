"""The factors of a chain's step, evaluated at some values."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from latentia._numerics import Array
from latentia._numerics.special import log_sum_exp
from latentia._numerics.unit import Unit
from latentia.pmc.model import PMCModel


def log_margins(model: PMCModel, y: Array) -> Array:
    """ln f for each margin and value."""
    log_f = np.empty((len(model.margins), len(y)))
    for row, margin in zip(log_f, model.margins, strict=True):
        row[:] = margin.log_density(y)
    return log_f


@dataclass
class Terms:
    y: Array
    log_f: Array  # by margin
    # ln P(next state j | state i, y), and ln p(state, y) at the start of a sequence.
    log_next: Array = field(default_factory=lambda: np.empty(0))
    log_first: Array = field(default_factory=lambda: np.empty(0))
    units: list[Unit] = field(default_factory=list)  # by margin, if there are copulas
    log_c: dict[tuple[int, int], Array] = field(default_factory=dict)  # by dependent pair

    @classmethod
    def at(cls, model: PMCModel, y: Array) -> Terms:
        terms, k = cls(y, log_margins(model, y)), model.K
        if model.pair_margins:
            log_joint = np.log(model.prior.joint)[:, :, None] + terms.log_f.reshape(k, k, -1)
            terms.log_first = log_sum_exp(log_joint, axis=1)
            terms.log_next = log_joint - np.maximum(terms.log_first, -1e300)[:, None]
        else:
            log_transition = np.log(model.prior.transition)[:, :, None]
            terms.log_next = np.broadcast_to(log_transition, (k, k, len(y)))
        if model.copulas:
            terms.units = [margin.uniform(y) for margin in model.margins]
        return terms
