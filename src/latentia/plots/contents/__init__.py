"""What a report says of each kind of result."""

from typing import Any

from latentia.plots.contents import chains, groups
from latentia.plots.contents.blocks import Contents
from latentia.population import PopulationResult
from latentia.regimes import FitResult
from latentia.segmentation import Segmentation
from latentia.subjects import SubjectsComparison, SubjectsResult

_KINDS: dict[type, Any] = {
    FitResult: chains.of_chain,
    Segmentation: chains.of_regions,
    SubjectsResult: groups.of_subjects,
    SubjectsComparison: groups.of_comparison,
    PopulationResult: groups.of_population,
}


def contents_of(result: Any) -> Contents:
    return next(make for kind, make in _KINDS.items() if isinstance(result, kind))(result)
