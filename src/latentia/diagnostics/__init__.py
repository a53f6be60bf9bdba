"""Tests of fit and comparisons of families, for arrays and for fitted chains."""

from latentia._diagnostics.neyman import (
    COMPONENT_NAMES,
    NeymanResult,
    neyman_components,
    neyman_test,
)
from latentia.diagnostics.bootstrap import BootstrapResult, parametric_bootstrap

__all__ = [
    "COMPONENT_NAMES", "BootstrapResult", "NeymanResult", "neyman_components", "neyman_test",
    "parametric_bootstrap",
]  # fmt: skip
