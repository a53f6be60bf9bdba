"""Helpers that fit functions call."""

from typing import Any

import numpy as np
from scipy import special

from latentia._validation import one_of


def norm2alpha(x: Any) -> Any:
    """From the real line to (0, 1)."""
    return special.expit(x)


def alpha2norm(a: Any) -> Any:
    return special.logit(a)


def norm2beta(x: Any, max_val: float = 20.0) -> Any:
    """From the real line to (0, `max_val`)."""
    return max_val * special.expit(x)


def beta2norm(b: Any, max_val: float = 20.0) -> Any:
    return special.logit(np.divide(b, max_val))


def softmax(evs: Any, beta: float) -> Any:
    """Probabilities proportional to exp(β·evs)."""
    scores = np.multiply(beta, evs, dtype=float)
    weights = np.exp(scores - scores.max())
    return weights / weights.sum()


def calc_fval(negll: float, params: Any, prior: Any = None, output: str = "npl") -> float:
    """The negative log posterior for "npl" with a prior, and otherwise `negll`."""
    if one_of("output", output, ("npl", "nll", "all")) == "npl" and prior is not None:
        return negll - prior.logpdf(params)
    return negll
