"""Families by short name, and the checks on what users pass for a family or a copula.

Families inherit `fit`, so the modules that fit cannot import them: they look them up here.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from latentia.exceptions import CopulaNotAvailableError, InputError

if TYPE_CHECKING:
    from latentia.copulas.base import CopulaVirt

Family = type["CopulaVirt"]

FAMILIES: dict[str, Family] = {}  # filled by `registry`


def family_named(name: str) -> Family:
    if not isinstance(name, str) or name not in FAMILIES:
        raise CopulaNotAvailableError(f"unknown copula {name!r}; choose from {', '.join(FAMILIES)}")
    return FAMILIES[name]


def _is_family(kind: Any) -> bool:
    return isinstance(kind, type) and hasattr(kind, "axes") and hasattr(kind, "fit_best")


def as_family(family: Any) -> Family:
    """A family's class, from itself, its short name or its row of `CopulaEnum`."""
    family = family_named(family) if isinstance(family, str) else getattr(family, "klass", family)
    if not _is_family(family):
        raise InputError(f"expected a copula family's class or short name, not {family!r}")
    return family


def one_parameter(family: Any, what: str) -> Family:
    if (family := as_family(family)).n_params != 1:
        raise InputError(
            f"{what} needs a one-parameter family; {family.name} has {family.n_params}"
        )
    return family


def as_copula(copula: Any) -> CopulaVirt:
    if not _is_family(type(copula)):
        raise InputError(f"expected a copula with its parameters set, not {copula!r}")
    return copula
