"""Mechanisms by which the fact that a row is missing says something about its state."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, logit, xlog1py, xlogy

from latentia._numerics import Array, Mask
from latentia._numerics.optimize import Slope, newton
from latentia.exceptions import InputError

_LARGEST_LOGIT = 25.0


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

    @property
    def _table(self) -> Array:
        """(3, K) chances of a missing row: after an observed one, a missing one, or none."""
        raise NotImplementedError

    def evidence(self, miss: ArrayLike, starts: Mask | None = None) -> Array:
        """(N, K) probabilities of each row's mask, given its state and the previous mask."""
        miss = np.asarray(miss, dtype=bool)
        first = np.arange(len(miss)) == 0 if starts is None else starts
        cases = np.stack([1 - self._table, self._table], axis=1).reshape(6, -1)
        return cases[2 * np.where(first, 2, np.roll(miss, 1)) + miss]

    def log_evidence(self, miss: ArrayLike, starts: Mask | None = None) -> Array:
        with np.errstate(divide="ignore"):
            return np.log(self.evidence(miss, starts))

    def to_table(self) -> dict[str, Any]:
        """The `[missingness]` table of a model file."""
        return {"mechanism": self.mechanism, **{k: list(v) for k, v in vars(self).items()}}

    # Fitting, from `Observations.mask_counts`. The free coordinates are the logits of the rates.

    @staticmethod
    def _pooled(counts: Array) -> Array:
        """(fields, 2, K) counts of observed and missing rows that bear directly on each rate."""
        raise NotImplementedError

    @property
    def free(self) -> Array:
        return np.clip(logit(np.ravel(list(vars(self).values()))), -_LARGEST_LOGIT, _LARGEST_LOGIT)

    @classmethod
    def with_free(cls, x: Array) -> Self:
        return cls(*expit(x).reshape(len(fields(cls)), -1))

    def box(self) -> Array:
        return np.repeat([[-_LARGEST_LOGIT], [_LARGEST_LOGIT]], len(self.free), axis=1)

    def log_lik(self, counts: Array) -> Array:
        """By state."""
        return (xlogy(counts[:, 1], self._table) + xlog1py(counts[:, 0], -self._table)).sum(axis=0)

    def slope(self, counts: Array) -> Slope:
        x, k = self.free, counts.shape[2]
        moves = 1e-4 * np.repeat(np.eye(len(x) // k), k, axis=1)  # states do not interact
        sides = np.array(
            [[self.with_free(x + s * m).log_lik(counts) for m in moves] for s in (1, -1)]
        )
        variances = self._pooled(counts).sum(axis=1).ravel() * expit(x) * expit(-x)
        return Slope((sides[0] - sides[1]).ravel() / 2e-4, lambda: np.diag(variances + 0.1))

    @classmethod
    def fitted(cls, counts: Array, guard: float = 1.0) -> Self:
        """The maximum, with `guard` rows added at the pooled rate to keep it off 0 and 1."""
        direct = cls._pooled(counts)
        pooled = (direct[:, 1].sum(axis=1) + 0.5) / (direct.sum(axis=(1, 2)) + 1)
        counts = counts.astype(float)
        counts[: len(pooled)] += (guard + 1e-9) * np.transpose([1 - pooled, pooled])[..., None]
        direct = cls._pooled(counts)
        logits = np.log(direct[:, 1] / direct[:, 0])
        box = np.repeat([[-_LARGEST_LOGIT], [_LARGEST_LOGIT]], len(pooled), axis=1)
        for i in range(counts.shape[2] if len(pooled) > 1 else 0):  # the first rows count too
            own = counts[..., i : i + 1]
            best = newton(lambda x, own=own: cls.with_free(x).log_lik(own)[0], logits[:, i], box)  # type: ignore[misc]
            logits[:, i] = best.x
        return cls.with_free(logits.ravel())

    @classmethod
    def common(cls, counts: Array) -> Self:
        """The maximum among mechanisms that are the same in every state."""
        one = cls.fitted(counts.sum(axis=2, keepdims=True), guard=0)
        return cls.with_free(np.repeat(one.free, counts.shape[2]))


@dataclass(frozen=True)
class StateMissingness(Missingness):
    """Each row is missing independently, at the rate of its state."""

    mechanism = "state"
    rates: tuple[float, ...]

    @property
    def _table(self) -> Array:
        return np.array([self.rates] * 3)

    @staticmethod
    def _pooled(counts: Array) -> Array:
        return counts.sum(axis=0, keepdims=True)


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

    @property
    def _table(self) -> Array:
        return np.array([self.onset, self.persistence, self.stationary])

    @staticmethod
    def _pooled(counts: Array) -> Array:
        return counts[:2]


MECHANISMS: dict[str, type[Missingness]] = {
    kind.mechanism: kind for kind in (StateMissingness, StateMarkovMissingness)
}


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
