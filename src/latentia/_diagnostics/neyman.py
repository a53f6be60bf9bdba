"""Neyman's smooth test: one component for each way in which a margin can be wrong."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from latentia._diagnostics.inputs import probabilities, vector
from latentia._numerics import Array
from latentia._numerics.bootstrap import checked_level
from latentia._validation import numbers, whole_number
from latentia.exceptions import InputError

COMPONENT_NAMES = ("location", "dispersion", "asymmetry", "tail weight")
CDF_CLIP = 1e-12
LEAST_SAMPLE = 8


@dataclass(frozen=True, eq=False)
class NeymanResult:
    """The signed V_j and their squares. `component` names the largest; `index` counts from 1.

    Each V_j is about N(0, 1) for independent rows and a reference that was not fitted to them.
    """

    components: Array
    squares: Array
    n: int
    component: str = ""
    index: int = 0


def legendre_terms(u: Array, order: int = 4) -> Array:
    """(order, ...) values of √(2j + 1) P_j(2u − 1), of mean 0 and variance 1 for uniform u."""
    x = 2 * u - 1
    terms = [np.ones_like(x), x]
    for j in range(1, order):
        terms.append(((2 * j + 1) * x * terms[j] - j * terms[j - 1]) / (j + 1))
    return np.array([math.sqrt(2 * j + 1) * terms[j] for j in range(1, order + 1)])


def neyman_components(
    sample: ArrayLike, cdf: Callable[[Array], ArrayLike] | None = None, *, order: int = 4
) -> NeymanResult:
    """V_j = n^(−1/2) Σ √(2j + 1) P_j(2u − 1), where u is `cdf(sample)`, or else the sample."""
    order, values = whole_number("order", order, 1, 4), vector("the sample", sample)
    if (n := len(values)) < LEAST_SAMPLE:
        raise InputError(f"at least {LEAST_SAMPLE} observations are needed, not {n}")
    what = "the CDF's values" if cdf else "without a CDF, the sample"
    u = probabilities(what, cdf(values) if cdf else values, n)
    components = legendre_terms(u.clip(CDF_CLIP, 1 - CDF_CLIP), order).sum(axis=1) / math.sqrt(n)
    largest = int(np.argmax(squares := components**2))
    return NeymanResult(components, squares, n, COMPONENT_NAMES[largest], largest + 1)


def neyman_test(p_values: ArrayLike, *, alpha: float = 0.05) -> tuple[float, int]:
    """Bonferroni's p-value for the components together, and the least one's place, from 1.

    A NaN stands for a component that could not be tested; with nothing else, this is (NaN, 0).
    """
    checked_level("alpha", alpha)
    values = numbers("the p-values", p_values).ravel()
    if not (known := np.isfinite(values)).any():
        return math.nan, 0
    probabilities("the p-values", values[known])
    least = int(np.argmin(np.where(known, values, np.inf)))
    return min(1.0, len(values) * float(values[least])), least + 1
