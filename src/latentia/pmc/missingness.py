"""Mechanisms by which the fact that a row is missing says something about its state."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from latentia._numerics import Array, Mask
from latentia.errors import InputError


@dataclass(frozen=True)
class Missingness:
    mechanism: ClassVar[str]

    def __post_init__(self) -> None:
        for field in fields(self):
            values = getattr(self, field.name)
            try:
                rates = tuple(float(rate) for rate in np.asarray(values, dtype=float))
            except (TypeError, ValueError):
                rates = ()
            if not rates or not all(0 <= rate <= 1 for rate in rates):
                raise InputError(
                    f"{field.name} must be a list of numbers in [0, 1], not {values!r}"
                )
            object.__setattr__(self, field.name, rates)

    def _rates(self, miss: Mask, starts: Mask) -> Array:
        """P(row is missing | state, previous mask), to broadcast against (N, K)."""
        raise NotImplementedError

    def evidence(self, miss: ArrayLike, starts: Mask | None = None) -> Array:
        """(N, K) probabilities of each row's mask, given its state and the previous mask."""
        miss = np.asarray(miss, dtype=bool)
        rates = self._rates(miss, np.arange(len(miss)) == 0 if starts is None else starts)
        return np.where(miss[:, None], rates, 1 - rates)

    def log_evidence(self, miss: ArrayLike, starts: Mask | None = None) -> Array:
        with np.errstate(divide="ignore"):
            return np.log(self.evidence(miss, starts))

    def to_table(self) -> dict[str, Any]:
        """The `[missingness]` table of a model file."""
        return {"mechanism": self.mechanism, **{k: list(v) for k, v in vars(self).items()}}


@dataclass(frozen=True)
class StateMissingness(Missingness):
    """Each row is missing independently, at the rate of its state."""

    mechanism = "state"
    rates: tuple[float, ...]

    def _rates(self, miss: Mask, starts: Mask) -> Array:
        return np.array(self.rates)


@dataclass(frozen=True)
class StateMarkovMissingness(Missingness):
    """Gaps begin at the `onset` rate of the state, and go on at its `persistence` rate."""

    mechanism = "state-markov"
    onset: tuple[float, ...]
    persistence: tuple[float, ...]

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.onset) != len(self.persistence):
            raise InputError("onset and persistence must have the same length")
        if (0.0, 1.0) in zip(self.onset, self.persistence, strict=True):
            raise InputError("onset 0 with persistence 1 leaves the first row's mask undefined")

    @property
    def stationary(self) -> Array:
        """The probability that the first row is missing, by state."""
        return np.array(self.onset) / (1 - np.array(self.persistence) + self.onset)

    def _rates(self, miss: Mask, starts: Mask) -> Array:
        table = np.array([self.onset, self.persistence, self.stationary])
        return table[np.where(starts, 2, np.roll(miss, 1))]


MECHANISMS = {kind.mechanism: kind for kind in (StateMissingness, StateMarkovMissingness)}


def parse_missingness(table: Mapping[str, Any] | Missingness | None, k: int) -> Missingness | None:
    """The mechanism of a `[missingness]` table for k states; None if it is ignorable."""
    if table is None:
        return None
    values = table.to_table() if isinstance(table, Missingness) else dict(table)
    name = values.pop("mechanism", None)
    if name not in ("ignorable", *MECHANISMS):
        raise InputError(f"mechanism must be ignorable, state or state-markov, not {name!r}")
    keys = [] if name == "ignorable" else [field.name for field in fields(MECHANISMS[name])]
    if sorted(values) != keys:
        raise InputError(f"the mechanism {name} takes the keys {keys}, not {sorted(values)}")
    mechanism = MECHANISMS[name](**values) if keys else None
    for key in keys:
        if len(getattr(mechanism, key)) != k:
            raise InputError(f"{key} needs one number for each of the {k} states")
    return mechanism
