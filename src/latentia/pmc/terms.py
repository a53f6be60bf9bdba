"""The factors of a chain's step, evaluated at some values."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Any

import numpy as np

from latentia._numerics import Array
from latentia._numerics.special import log_sum_exp
from latentia._numerics.unit import Unit
from latentia.margins import Margin
from latentia.margins.differenced import repeats
from latentia.pmc.model import PMCModel


def _once_each(function: Callable[[Margin], Any], laws: Sequence[Margin]) -> Iterator[Any]:
    """`function` of each law. The phases of a state share theirs, and so share the work."""
    for _, run in groupby(laws, id):
        same = list(run)
        yield from [function(same[0])] * len(same)


def log_margins(model: PMCModel, y: Array, x: Array | None = None) -> Array:
    """ln f for each margin and value."""
    if x is None and (found := repeats(y, model.margins[0].lattice)) and len(found[0]) < len(y) / 2:
        return log_margins(model, found[0]).take(found[1], axis=1)
    log_f = np.empty((len(model.margins), len(y)))
    for m, row in enumerate(_once_each(lambda law: law.at(x).log_density(y), model.margins)):
        log_f[m] = row
    return log_f


@dataclass
class Terms:
    y: Array
    log_f: Array  # by margin
    x: Array | None = None
    # ln P(next state j | state i, y), and ln p(state, y) at the start of a sequence.
    log_next: Array = field(default_factory=lambda: np.empty(0))
    log_first: Array = field(default_factory=lambda: np.empty(0))
    units: list[Unit] = field(default_factory=list)  # by margin, if there are copulas
    log_c: dict[tuple[int, int], Array] = field(default_factory=dict)  # by dependent pair
    # Where values repeat, the steps at which `log_c` was evaluated, and each step's place in them.
    distinct: tuple[Any, Any] = (slice(None), slice(None))

    @classmethod
    def at(cls, model: PMCModel, y: Array, x: Array | None = None) -> Terms:
        terms, k = cls(y, log_margins(model, y, x), x), model.K
        if model.pair_margins:
            log_joint = np.log(model.prior.joint)[:, :, None] + terms.log_f.reshape(k, k, -1)
            terms.log_first = log_sum_exp(log_joint, axis=1)
            log_joint -= np.maximum(terms.log_first, -1e300)[:, None]
            terms.log_next = log_joint
        else:
            log_transition = np.log(model.prior.transition)[:, :, None]
            terms.log_next = np.broadcast_to(log_transition, (k, k, len(y)))
        if model.copulas:
            terms.units = list(_once_each(lambda law: law.at(x).uniform(y), model.margins))
        return terms

    def sides(self, model: PMCModel, i: int, j: int) -> tuple[Unit, Unit]:
        """The two arguments of a pair's copula, on the distinct steps between successive values."""
        u, v = self.units[model.margin_index(i, j)][:-1], self.units[model.margin_index(j, i)][1:]
        return (u, v) if isinstance(steps := self.distinct[0], slice) else (u[steps], v[steps])

    def of_states(self, chain: PMCModel) -> Terms:
        """The terms of the states whose phases make up `chain`."""
        firsts = np.unique(np.asarray(chain.owners), return_index=True)[1]
        units = [self.units[m] for m in firsts if self.units]
        log_c = {chain.pair_of(*pair): values for pair, values in self.log_c.items()}
        return replace(self, log_f=self.log_f[firsts], units=units, log_c=log_c)
