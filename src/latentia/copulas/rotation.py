"""Rotations of any family. 90° reflects the first argument, 270° the second and 180° both."""

from __future__ import annotations

from typing import Any, ClassVar, Self

import numpy as np

from latentia._numerics import Array
from latentia._numerics.unit import Unit
from latentia.copulas.base import CopulaVirt
from latentia.exceptions import InputError


class Rotated(CopulaVirt):
    """The law of (1 − U, V), (U, 1 − V) or (1 − U, 1 − V). The base family knows nothing of it."""

    family: ClassVar[type[CopulaVirt]]
    flip_u: ClassVar[bool]
    flip_v: ClassVar[bool]
    sign: ClassVar[int]
    degrees: ClassVar[int]
    base: CopulaVirt

    @classmethod
    def _admits(cls, tau: float, extras: dict[str, float]) -> bool:
        return cls.family._admits(cls.sign * tau, extras)

    def _assign(self, tau: float, extras: dict[str, float]) -> float:
        self.base = self.family(self.sign * tau + 0.0, **extras)
        return self.sign * self.base.tau_k + 0.0

    def __getattr__(self, name: str) -> Any:
        """Native parameters are the base's, so `theta` stays positive."""
        if name.startswith("_") or name == "base":
            raise AttributeError(name)
        return getattr(self.base, name)

    @classmethod
    def with_free(cls, x: Array | list[float]) -> Self:
        return cls._around(cls.family.with_free(x))

    @classmethod
    def _stacked(cls, x: Array) -> Self:
        return cls._around(cls.family._stacked(x))

    @classmethod
    def near(cls, tau: float) -> Self:
        return cls._around(cls.family.near(cls.sign * tau))

    @classmethod
    def _around(cls, base: CopulaVirt) -> Self:
        copula = cls.__new__(cls)
        copula.base = base
        return copula

    def _first(self, u: Unit) -> Unit:
        return u.flipped if self.flip_u else u

    def _second(self, v: Unit) -> Unit:
        return v.flipped if self.flip_v else v

    def _tau(self) -> float:
        return self.sign * self.base.tau_k + 0.0

    def _log_pdf(self, u: Unit, v: Unit) -> Any:
        return self.base._log_pdf(self._first(u), self._second(v))

    def _h(self, v: Unit, u: Unit) -> Unit:
        return self._second(self.base._h(self._second(v), self._first(u)))

    def _inv_h(self, w: Unit, u: Unit) -> Unit:
        return self._second(self.base._inv_h(self._second(w), self._first(u)))

    def _cdf(self, u: Unit, v: Unit) -> Any:
        mass = self.base._cdf(self._first(u), self._second(v))
        if self.flip_u:
            mass = self._second(v).p - mass
        if self.flip_v:
            mass = u.p - mass
        return np.clip(mass, 0, np.minimum(u.p, v.p))

    def tail_dependence(self) -> tuple[float, float]:
        lower, upper = self.base.tail_dependence()
        return (upper, lower) if self.sign > 0 else (0.0, 0.0)

    def transposed(self) -> CopulaVirt:
        if self.exchangeable:
            return self
        base = self.base.transposed()
        return rotate(type(base), 360 - self.degrees)._around(base)


_MADE: dict[tuple[type[CopulaVirt], int], type[Rotated]] = {}


def rotate(family: type[CopulaVirt], degrees: int) -> type[Rotated]:
    """The class of a family's rotation, named as in `SClayton`, `Clayton90` and `Clayton270`."""
    if degrees not in (90, 180, 270):
        raise InputError(f"a copula turns by 90, 180 or 270 degrees, not {degrees!r}")
    if (family, degrees) in _MADE:
        return _MADE[family, degrees]
    sign, name, class_name = -1, f"{family.name}{degrees}", f"{family.__name__}{degrees}"
    if degrees == 180:
        sign, name, class_name = 1, f"S{family.name}", f"Survival{family.name}"
    built_in = family.__module__.startswith("latentia.")
    attributes = {
        "__module__": "latentia.copulas" if built_in else family.__module__,  # for pickle
        "__doc__": f"The {family.name} copula turned by {degrees}°.",
        "degrees": degrees,
        "name": name,
        "family": family,
        "flip_u": degrees != 270,
        "flip_v": degrees != 90,
        "sign": sign,
        "tau_range": tuple(sorted(sign * end + 0.0 for end in family.tau_range)),
        "axes": family.axes,
        "extras": family.extras,
        "constraint": family.constraint,
        "exchangeable": sign > 0 and family.exchangeable,
        "independent_at_zero": family.independent_at_zero,
        "stackable": family.stackable,
        "native": ("base", "flip_u", "flip_v"),
    }
    return _MADE.setdefault((family, degrees), type(class_name, (Rotated,), attributes))
