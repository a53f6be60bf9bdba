"""The built-in families. A rotation is a row here, not a class of its own."""

import math
from enum import Enum
from typing import Self, TypeVar

from latentia.copulas.base import CopulaVirt
from latentia.copulas.catalogue import FAMILIES
from latentia.copulas.families.amh import CopulaAMH
from latentia.copulas.families.bb1 import CopulaA12, CopulaA14, CopulaBB1
from latentia.copulas.families.bb6 import CopulaBB6
from latentia.copulas.families.bb7 import CopulaBB7
from latentia.copulas.families.bb8 import CopulaBB8
from latentia.copulas.families.clayton import CopulaClayton
from latentia.copulas.families.cubic_section import CopulaCubSec
from latentia.copulas.families.fgm import CopulaFGM
from latentia.copulas.families.frank import CopulaFrank
from latentia.copulas.families.galambos import CopulaGalambos
from latentia.copulas.families.gauss import CopulaGaussian
from latentia.copulas.families.gumbel import CopulaGH
from latentia.copulas.families.husler_reiss import CopulaHuslerReiss
from latentia.copulas.families.joe import CopulaJoe
from latentia.copulas.families.plackett import CopulaPlackett
from latentia.copulas.families.product import CopulaProduct
from latentia.copulas.families.student import CopulaStudent
from latentia.copulas.families.t_extreme import CopulaTEV
from latentia.copulas.families.tawn import CopulaTawn1, CopulaTawn2, CopulaTawn3
from latentia.copulas.rotation import Rotated, rotate
from latentia.exceptions import InputError

Family = TypeVar("Family", bound=type[CopulaVirt])


class CopulaEnum(Enum):
    """The built-in families."""

    PRODUCT = 1, CopulaProduct, "Product"
    GAUSSIAN = 2, CopulaGaussian, "Gaussian"
    STUDENT = 3, CopulaStudent, "Student"
    GH = 4, CopulaGH, "Gumbel-Hougaard"
    FGM = 5, CopulaFGM, "Farlie-Gumbel-Morgenstern"
    CUBSEC = 6, CopulaCubSec, "Cubic Section"
    CLAYTON = 7, CopulaClayton, "Clayton"
    A12 = 8, CopulaA12, "Archimedean12"
    A14 = 9, CopulaA14, "Archimedean14"
    FRANK = 10, CopulaFrank, "Frank"
    JOE = 11, CopulaJoe, "Joe"
    SURVIVAL_CLAYTON = 12, rotate(CopulaClayton, 180)
    SURVIVAL_GH = 13, rotate(CopulaGH, 180)
    SURVIVAL_JOE = 14, rotate(CopulaJoe, 180)
    BB1 = 15, CopulaBB1, "BB1 (Clayton-Gumbel)"
    AMH = 16, CopulaAMH, "Ali-Mikhail-Haq"
    PLACKETT = 17, CopulaPlackett, "Plackett"
    GALAMBOS = 18, CopulaGalambos, "Galambos"
    HUSLER_REISS = 19, CopulaHuslerReiss, "Hüsler-Reiss"
    CLAYTON90 = 20, rotate(CopulaClayton, 90)
    CLAYTON270 = 21, rotate(CopulaClayton, 270)
    GH90 = 22, rotate(CopulaGH, 90)
    GH270 = 23, rotate(CopulaGH, 270)
    JOE90 = 24, rotate(CopulaJoe, 90)
    JOE270 = 25, rotate(CopulaJoe, 270)
    BB190 = 26, rotate(CopulaBB1, 90)
    BB1270 = 27, rotate(CopulaBB1, 270)
    TAWN1 = 28, CopulaTawn1, "Tawn type 1"
    TAWN2 = 29, CopulaTawn2, "Tawn type 2"
    TEV = 30, CopulaTEV, "t extreme-value"
    A1290 = 31, rotate(CopulaA12, 90)
    A12270 = 32, rotate(CopulaA12, 270)
    A1490 = 33, rotate(CopulaA14, 90)
    A14270 = 34, rotate(CopulaA14, 270)
    SURVIVAL_BB1 = 35, rotate(CopulaBB1, 180)
    SURVIVAL_BB190 = 36, rotate(rotate(CopulaBB1, 180), 90)
    SURVIVAL_BB1270 = 37, rotate(rotate(CopulaBB1, 180), 270)
    BB6 = 38, CopulaBB6, "BB6 (Joe-Gumbel)"
    TAWN3 = 39, CopulaTawn3, "Tawn with two weights"
    BB7 = 40, CopulaBB7, "BB7 (Joe-Clayton)"
    BB8 = 41, CopulaBB8, "BB8 (Joe-Frank)"

    def __init__(self, number: int, family: type[CopulaVirt], long_name: str = "") -> None:
        self.ID, self.klass = number, family
        self.SHORT_NAME, self.CLASS_NAME = family.name, family.__name__
        self.PARAMETERS_SET_NAME = ["tau_k", *family.extras]
        self.TAU_MIN_MAX = list(family.tau_range)
        self.LONG_NAME: str = long_name
        if issubclass(family, Rotated):
            base = next(row.LONG_NAME for row in type(self) if row.klass is family.family)
            turned = f"{base}, turned by {family.degrees}°"
            self.LONG_NAME = f"Survival {base}" if family.degrees == 180 else turned

    @classmethod
    def available(cls) -> list[Self]:
        return list(cls)

    @classmethod
    def from_short_name(cls, name: str) -> Self | None:
        return next((row for row in cls if row.SHORT_NAME == name), None)

    def constructible_tau_range(self) -> tuple[float, float]:
        """The range of τ, with an end at ±1 drawn in to where fitting stops."""
        low, high = (self.klass.near(t).tau_k if abs(t) == 1 else t for t in self.TAU_MIN_MAX)
        return low, high

    def correct_tau(self, tau: float) -> float:
        """`tau` clipped to the family's range; the middle of that range if it is not finite."""
        low, high = self.TAU_MIN_MAX
        return min(max(tau, low), high) if math.isfinite(tau) else (low + high) / 2


FAMILIES.update({row.SHORT_NAME: row.klass for row in CopulaEnum})


def register(family: Family) -> Family:
    """Make a family known by its short name, in model files and lists of candidates."""
    if missing := [key for key in ("name", "tau_range", "axes") if not hasattr(family, key)]:
        raise InputError(f"{family.__name__} must declare {', '.join(missing)}")
    if CopulaEnum.from_short_name(family.name):
        raise InputError(f"{family.__name__} needs a name of its own: {family.name!r} is built in")
    FAMILIES[family.name] = family
    return family
