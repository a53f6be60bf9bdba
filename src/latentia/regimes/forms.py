"""The laws that one channel's values call for: continuous, rounded, counts or categories."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from latentia._numerics import Array
from latentia.exceptions import InputError
from latentia.margins import Categorical, Count, Margin, Univariate, VonMises, margin_family
from latentia.margins.categorical import MAX_CATEGORIES
from latentia.margins.layers import Layers, relayered
from latentia.pmc.observations import Observations

REAL_MARGINS = ("norm", "t")
POSITIVE_MARGINS = ("lognorm", "gamma", "weibull_min", "fisk")
COUNT_MARGINS = ("poisson", "nbinom")
_FEW_VALUES = 10
FINE_LATTICE = 20  # one of more values than this is much like a continuum
# Rounding matters once this share of the rows repeats the row before: on a coarse lattice, and
# on a fine one.
_TIES = (0.05, 0.25)


@dataclass(frozen=True)
class Form:
    """A family, with the layers that the data call for."""

    family: Any
    span: tuple[float, float]  # of the values that are not atoms
    atoms: tuple[float, ...] = ()
    resolution: float = 0.0
    offset: float = 0.0
    names: tuple[str, ...] = ()

    @property
    def lattice(self) -> float:
        return self.resolution or self.family.lattice

    def _wrapped(self, law: Margin) -> Margin:
        probs = dict(Layers.of(law).atoms)
        atoms = [(value, probs.get(value, 0.03)) for value in self.atoms]
        return relayered(law, resolution=self.resolution, offset=self.offset, atoms=atoms)

    def guess(self, y: Array, weights: Array, floor: float) -> Margin:
        if self.names:
            return Categorical(self.names, np.full(len(self.names), 1 / len(self.names)))
        rows = ~(
            np.isnan(y) | np.isin(y, self.atoms if issubclass(self.family, Univariate) else ())
        )
        y, floor = np.clip(y[rows], *self.span), max(floor, self.resolution / 3)
        return self._wrapped(self.family.guess(y, weights[rows] + 1e-9, floor))

    def closest(self, law: Margin, floor: float) -> Margin | None:
        """The member most like `law`, with the data inside its support; None if none is like it."""
        core = law.core
        if type(core) is self.family:
            return self._wrapped(law)
        continuous = isinstance(core, Univariate) and issubclass(self.family, Univariate | Count)
        if not continuous or (
            Layers.of(law).location.columns and core.support != self.family.support
        ):
            return None
        y = np.append(core.ppf((np.arange(100) + 0.5) / 100), self.span)
        y = np.where(y > 0, y, self.span[0]) if self.span[0] > 0 or self.family.has_atoms else y
        y = y.round() if self.family.has_atoms else y
        weights = np.append(np.ones(100), [1e-11, 1e-11])
        core = self.family.guess(y, weights, floor).fit(y, weights, floor)
        return self._wrapped(relayered(law, core=core, held=(), resolution=0.0))


def _lattice(values: Array) -> float:
    """The step of a grid on which all these increasing values lie; or 0."""
    if len(values) < 2 or (steps := np.ptp(values) / np.diff(values).min()) > 1e7:
        return 0.0
    step = float(f"{np.ptp(values) / round(steps):.12g}")
    places = (values - values[0]) / step
    return step * bool(np.abs(places - places.round()).max() < 1e-3)


def _spikes(values: Array, counts: Array) -> list[int]:
    """The places of the values that occur far more often than their neighbours."""
    found, usual = [], np.sort(counts)[-min(len(counts), 4)]
    for n in np.argsort(-counts, kind="stable")[:3].tolist():
        near = np.delete(counts[max(n - 5, 0) : n + 6], min(n, 5))
        share = 0.02 if n in (0, len(values) - 1) else 0.07
        if counts[n] >= max(5, share * counts.sum(), 8 * np.median(near), 3 * usual):
            found.append(n)
    return found


class Channel:
    """One channel's values, and the options that bear on its law."""

    def __init__(self, data: Observations, number: int, name: str, names: Sequence[str]) -> None:
        self.data, self.name, self.names = data, name, tuple(names)
        self.y = data.y.reshape(len(data), -1)[:, number]
        values, codes = data.distinct[number]
        self.values, self.counts = values[~np.isnan(values)], np.bincount(codes)[~np.isnan(values)]
        self.whole = bool(
            (self.values == self.values.round()).all() and np.abs(self.values).max() < 1e12
        )
        self.sd = float(np.atleast_1d(data.sd)[number])

    def _refuse(self, family: type[Margin], unfit: Array, remedy: str) -> None:
        if len(unfit):
            place = self.data.locate(int(np.argmax(self.y == unfit[0])))
            raise InputError(
                f"{family.dist_name} margins cannot take the {unfit[0]:g} in {place} "
                f"of {self.name}; {remedy}"
            )

    def _check(self, family: Any, values: Array, resolution: float) -> None:
        if family.is_multivariate:
            raise InputError(f"{family.dist_name} needs several channels")
        if issubclass(family, Count):
            most = 1 if family.dist_name == "bernoulli" else math.inf
            unfit = (values < 0) | (values > most) | (values != values.round())
            self._refuse(family, values[unfit], "choose other margins")
        elif family is VonMises:
            self._refuse(
                family, values[values > values[0] + math.tau + 1e-2][::-1], "give angles in radians"
            )
        elif family is Categorical and len(values) > MAX_CATEGORIES:
            raise InputError(
                f"{self.name} has {len(values):,} values; categories are at most {MAX_CATEGORIES:,}"
            )
        elif family.support == (0, math.inf) and values[0] == 0 and not resolution:
            self._refuse(
                family, values[:1], "give zeros a probability with atoms=0, or mark them as missing"
            )

    def _resolution(self, given: Any, counted: bool) -> float:
        """`counted` says that whole numbers compete with count laws, and so must be intervals."""
        if counted or given != "auto":
            return 1.0 if counted else given or 0.0
        ties = np.count_nonzero(self.y[1:] == self.y[:-1])
        return (
            _lattice(self.values)
            if ties >= max(5, _TIES[len(self.values) > FINE_LATTICE] * self.counts.sum())
            else 0.0
        )

    def _atoms(self, step: float, positive: bool) -> tuple[float, ...]:
        """On a lattice every value has a probability already, so a spike may be a narrow state."""
        values, spikes = self.values, _spikes(self.values, self.counts)
        gaps = np.diff(values, prepend=-np.inf, append=np.inf)
        fine = len(values) > FINE_LATTICE
        atoms = {
            values[n] for n in spikes if min(gaps[n : n + 2]) > 5 * step or (fine and values[n])
        }
        rest = values[~np.isin(values, list(atoms))]
        if positive and not step and len(rest) and rest[0] == 0:
            atoms.add(0.0)
        return tuple(sorted(map(float, atoms)))

    def _continuous(self, lowest: float, step: float) -> Sequence[str]:
        if lowest < 0 or (lowest == 0 and not step):
            return REAL_MARGINS
        # So far from zero, the positive laws are all alike and lose digits.
        return (
            ["norm"]
            if self.sd < 1e-5 * lowest
            else POSITIVE_MARGINS[: 1 if self.sd < 2e-3 * lowest else None]
        )

    def forms(self, margins: Sequence[str], resolution: Any, atoms: Any) -> list[Form]:
        """The candidates, of which the first explores the starts."""
        values, automatic = self.values, list(margins) == ["auto"]
        families: list[Any] = [] if automatic else [margin_family(name) for name in margins]
        span = float(values[0]), float(values[-1])
        if self.names and set(families) - {Categorical} and [*margins] != ["bernoulli"]:
            raise InputError(
                f"{self.name} holds categories, which {margins[0]} margins cannot take"
            )
        binary = not self.names and span == (0, 1) and len(values) == 2
        few = binary or len(values) <= min(_FEW_VALUES, self.counts.sum() / 10)
        few = few and resolution is not None
        if self.names or (automatic and few and (len(values) == 2 or not _lattice(values))):
            return [
                Form(margin_family("bernoulli") if binary else Categorical, span, names=self.names)
            ]
        if VonMises in families and len(families) > 1:
            raise InputError("vonmises is for angles, and cannot compete with other margins")
        discrete = any(family.has_atoms for family in families)
        counted = (
            self.whole
            and resolution in ("auto", 1)
            and (discrete or (automatic and self.data.d == 1))
        )
        counted = counted and (discrete or np.gcd.reduce(np.diff(values).astype(np.int64)) == 1)
        step = 0.0 if families == [VonMises] else self._resolution(resolution, counted)
        if discrete and not step and not all(family.has_atoms for family in families):
            raise InputError(
                f"{self.name} is not whole numbers, "
                "so discrete and continuous margins cannot compete on it"
            )
        if atoms == "auto":
            positive = automatic or any(family.support == (0, math.inf) for family in families)
            atoms = (
                ()
                if {VonMises, Categorical} & {*families}
                else self._atoms(step or discrete, positive)
            )
            zeros = [(0.0,)] * bool(
                step and span[0] == 0 and not atoms and self.counts[0] > 0.05 * self.counts.sum()
            )
        else:
            atoms, zeros = tuple(sorted(atoms or ())), []
        if len(rest := values[~np.isin(values, atoms)]) < 2:
            raise InputError(
                f"{self.name} has fewer than two values beside its atoms {list(atoms)}"
            )
        if automatic:
            names = [
                *self._continuous(rest[0], step),
                *["categorical"] * bool(few and step and not atoms),
            ]
            if self.whole and step == 1 and rest[0] >= 0:
                roughness = np.diff(self.y[~np.isnan(self.y)]).var()
                like_counts = roughness > np.nanmean(self.y)
                names = [*COUNT_MARGINS, *names] if like_counts else [*names, *COUNT_MARGINS]
            families = [margin_family(name) for name in names]
        forms = []
        for family in families:
            self._check(family, rest, step)
            if family.has_atoms:
                forms.append(Form(family, (float(rest[0]), float(rest[-1])), atoms))
            else:
                lowest = step / 4 if rest[0] == 0 and family.support[0] == 0 else rest[0]
                offset = math.remainder(rest[0], step) if step else 0.0
                offset *= abs(offset) > 1e-6 * step
                forms.append(Form(family, (float(lowest), float(rest[-1])), atoms, step, offset))
        inflatable = [f for f in forms if f.family.support == (0, math.inf) and values[-1] > 1]
        return forms + [replace(form, atoms=zero) for zero in zeros for form in inflatable]


def smooth_forms(forms: Sequence[Form]) -> list[Form]:
    """Continuous stand-ins for forms on a lattice, for values that were spread over their cells."""
    first, atoms = forms[0], max((form.atoms for form in forms), key=len)
    families = [form.family for form in forms if form.resolution] or [margin_family("gamma")]
    span = (
        max(
            first.span[0] - first.lattice / 2,
            first.lattice / 1e4 if first.span[0] >= 0 else -math.inf,
        ),
        first.span[1] + first.lattice / 2,
    )
    return [Form(family, span, atoms) for family in dict.fromkeys(families)]


def dithered(data: Observations, form: Form, step: float, seed: int) -> Observations:
    """Each value moved at random within its cell, as `smooth_forms` expects."""
    y = data.y + step * (np.random.default_rng(seed).random(len(data)) - 0.5)
    y = np.maximum(np.abs(y), form.span[0]) if form.span[0] > 0 else y
    return data.with_values(np.where(np.isin(data.y, form.atoms), data.y, y))
