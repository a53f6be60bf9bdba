"""Observation laws: continuous, counts, categories and angles; and laws made from these."""

from collections.abc import Mapping
from typing import Any

from latentia.margins.base import Margin
from latentia.margins.categorical import Categorical
from latentia.margins.circular import VonMises
from latentia.margins.common import COMMON_LAWS
from latentia.margins.counts import COUNT_LAWS, Count
from latentia.margins.joined import Joined
from latentia.margins.multivariate import MultivariateNormal
from latentia.margins.regression import Regressed
from latentia.margins.scipy_law import scipy_family
from latentia.margins.univariate import Univariate
from latentia.margins.wrappers import Held, Inflated, Rounded

__all__ = [
    "Categorical", "Count", "Held", "Inflated", "Joined", "Margin", "MultivariateNormal",
    "Regressed", "Rounded", "Univariate", "VonMises", "make_margin", "margin_family",
]  # fmt: skip

_OWN: list[Any] = [Categorical, MultivariateNormal, VonMises]
_LAWS: dict[str, Any] = COMMON_LAWS | COUNT_LAWS | {law.dist_name: law for law in _OWN}


def margin_family(name: str) -> type[Margin]:
    """The class of the law with this `scipy.stats` name."""
    return _LAWS.get(name) or scipy_family(name)


def make_margin(name: str, params: Mapping[str, Any]) -> Margin:
    """A validated margin from its `scipy.stats` name and keyword arguments."""
    return margin_family(name).from_params(params)
