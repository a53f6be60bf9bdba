"""Bivariate copulas: dependence between two variables, apart from their margins."""

from latentia.copulas.base import CopulaVirt, Extra
from latentia.copulas.registry import FAMILIES, family_named, register

_CLASSES = {family.__name__: family for family in FAMILIES.values()}
globals().update(_CLASSES)

__all__ = ["FAMILIES", "CopulaVirt", "Extra", "family_named", "register", *_CLASSES]
