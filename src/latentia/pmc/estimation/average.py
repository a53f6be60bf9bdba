"""The average of SEM's iterates, each of which carries the noise of one drawn path."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from latentia.copulas import CopulaVirt
from latentia.margins import Margin
from latentia.pmc.model import PMCModel


def _of_commonest_family(parts: Sequence[Any]) -> list[Any]:
    """Among equally common families, the latest wins."""
    family = Counter(map(type, reversed(parts))).most_common(1)[0][0]
    return [part for part in parts if type(part) is family]


def _margin(laws: Sequence[Margin]) -> Margin:
    laws = _of_commonest_family(laws)
    return laws[-1].with_free(np.mean([laws[-1].free_of(law) for law in laws], axis=0))


def _copula(copulas: Sequence[CopulaVirt]) -> CopulaVirt:
    copulas = _of_commonest_family(copulas)
    return copulas[-1].with_free(np.mean([copula.free for copula in copulas], axis=0))


def average(models: Sequence[PMCModel], fit_margins: bool, fit_mechanism: bool) -> PMCModel:
    """Each part is averaged over the iterates that give it its most frequent family."""
    last = models[-1]
    if len(models) == 1:
        return last
    margins = zip(*(model.margins for model in models), strict=True)
    copulas = zip(*(model.copulas for model in models), strict=True)
    if fit_mechanism and last.missingness:
        logits = np.mean([model.missingness.free for model in models if model.missingness], axis=0)
        last = last.replace(missingness=last.missingness.with_free(logits))
    if last.drivers:
        effects = np.mean([model.drivers.free for model in models if model.drivers], axis=0)
        last = last.replace(drivers=last.drivers.with_free(effects))
    return last.replace(
        prior=last.prior.like(np.mean([model.prior.matrix for model in models], axis=0)),
        margins=tuple(map(_margin, margins)) if fit_margins else last.margins,
        copulas=tuple(map(_copula, copulas)),
    )
