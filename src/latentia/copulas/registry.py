"""The families by short name. A rotation is a row here, not a class of its own."""

from latentia.copulas.base import CopulaVirt
from latentia.copulas.families.clayton import CopulaClayton
from latentia.copulas.families.frank import CopulaFrank
from latentia.copulas.families.gauss import CopulaGaussian
from latentia.copulas.families.gumbel import CopulaGH
from latentia.copulas.families.joe import CopulaJoe
from latentia.copulas.families.product import CopulaProduct
from latentia.copulas.families.student import CopulaStudent
from latentia.copulas.rotation import rotate
from latentia.errors import CopulaNotAvailableError

FAMILIES: dict[str, type[CopulaVirt]] = {}


def register(family: type[CopulaVirt]) -> type[CopulaVirt]:
    """Make a family known by its short name, in model files and lists of candidates."""
    FAMILIES[family.name] = family
    return family


def family_named(name: str) -> type[CopulaVirt]:
    if not isinstance(name, str) or name not in FAMILIES:
        raise CopulaNotAvailableError(f"unknown copula {name!r}; choose from {', '.join(FAMILIES)}")
    return FAMILIES[name]


def _register_rotations(family: type[CopulaVirt]) -> None:
    register(rotate(family, 180, f"S{family.name}", f"Survival{family.name}"))
    quarter, three_quarters = (
        rotate(family, turn, f"{family.name}{turn}", f"{family.__name__}{turn}")
        for turn in (90, 270)
    )
    quarter.mirror, three_quarters.mirror = register(three_quarters), register(quarter)


_family: type[CopulaVirt]
for _family in (CopulaProduct, CopulaGaussian, CopulaStudent, CopulaFrank):
    register(_family)
for _family in (CopulaGH, CopulaClayton, CopulaJoe):
    _register_rotations(register(_family))
