"""Observation laws: any continuous `scipy.stats` law, and the multivariate normal."""

from collections.abc import Mapping
from typing import Any

from latentia.margins.base import Margin
from latentia.margins.common import COMMON_LAWS
from latentia.margins.multivariate import MultivariateNormal
from latentia.margins.scipy_law import scipy_family
from latentia.margins.univariate import Univariate

__all__ = ["Margin", "MultivariateNormal", "Univariate", "make_margin", "margin_family"]


def margin_family(name: str) -> type[Margin]:
    """The class of the law with this `scipy.stats` name."""
    if name == MultivariateNormal.dist_name:
        return MultivariateNormal
    return COMMON_LAWS.get(name) or scipy_family(name)


def make_margin(name: str, params: Mapping[str, Any]) -> Margin:
    """A validated margin from its `scipy.stats` name and keyword arguments."""
    return margin_family(name).from_params(params)
