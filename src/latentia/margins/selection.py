"""Choosing a margin's family on weighted data: generalised ICE (Delignon et al. 1997)."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from latentia._numerics import Array
from latentia._numerics.ranks import cumulative_weight
from latentia.margins.univariate import Univariate

GICE_KNOWN_FAMILIES = (
    "norm", "gamma", "invgamma", "betaprime", "lognorm", "expon", "weibull_min", "beta",
)  # fmt: skip
SP2016_DEFAULT_CANDIDATES = GICE_KNOWN_FAMILIES[:4]

# Rows that all but surely belong to another state must not pin the edge of a law's support.
_FOREIGN = 1e-3


def choose_margin(
    families: Sequence[type[Univariate]],
    y: Array,
    weights: Array,
    floor: float,
    rule: str,
    starts: Mapping[str, Univariate],
) -> dict[str, Univariate]:
    """Each family's fit by name, the winner first. The first of `starts` is the current law.

    Laws on (0, ∞) stay anchored at zero if the current one is; otherwise their `loc` is fitted.
    """
    kept = np.flatnonzero(weights > _FOREIGN * weights.max())
    y, weights, current = y[kept], weights[kept], next(iter(starts.values()))
    size = float(weights.sum())
    penalty = {"aic": 1.0, "bic": math.log(max(size, 1)) / 2}.get(rule, 0.0)
    empirical = cumulative_weight(y, weights) / size if rule == "kolmogorov" else None
    fits: dict[str, Univariate] = {}
    scores: dict[str, float] = {}
    for family in sorted(families, key=lambda family: family is not type(current)):
        law = starts.get(family.dist_name)
        if law is None or not np.isfinite(law.log_density(np.array([y.min(), y.max()]))).all():
            law = family.guess(y, weights, floor, anchor="loc" not in current.params)
        cost = penalty * len(law.free)
        rival = max(scores.values(), default=-math.inf) + cost if empirical is None else -math.inf
        law = fits[family.dist_name] = law.fit(y, weights, floor, rival)
        score = float(weights @ law.log_density(y)) - cost
        if empirical is not None and math.isfinite(score):
            score = -float(np.abs(law.uniform(y).p - empirical).max())
        scores[family.dist_name] = score if math.isfinite(score) else -math.inf
    winner = max((family.dist_name for family in families), key=scores.__getitem__)
    return {winner: fits[winner], **fits} if scores[winner] > -math.inf else dict(starts)
