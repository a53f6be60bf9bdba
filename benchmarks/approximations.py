"""The two places where a chain's likelihood is approximate, against the enumeration of paths."""

from collections.abc import Iterator

import numpy as np

from latentia import pmc
from tests.oracles import studies
from tests.studies.cases import sample, tables

HEADER = (
    "| Chain and gaps | Log-likelihood, nats: median | worst | Probability: median | worst |\n"
    "|---|--:|--:|--:|--:|"
)
SERIES = 40


def _summed_over_the_gap(raw: dict, y: np.ndarray) -> tuple[float, np.ndarray]:
    values = range(raw["margins"][0]["params"].get("n", 1) + 1)
    logs, probs = zip(
        *(studies.posterior(raw, np.nan_to_num(y, nan=v)) for v in values), strict=True
    )
    return np.logaddexp.reduce(logs), np.average(probs, axis=0, weights=np.exp(logs))


def _row(name: str, margin: str, holes: object, length: int) -> str:
    raw, errors = tables(margin, dependent=True), []
    for seed in range(SERIES):
        model, _, y, _ = sample(raw, length, seed)
        y[holes] = np.nan
        truth = (studies.posterior if y.ndim > 1 else _summed_over_the_gap)(raw, y)
        _, probs, log_lik = pmc.classify(model, y)
        errors.append([abs(log_lik - truth[0]), np.abs(probs - truth[1]).max()])
    figures = np.quantile(errors, [0.5, 1], axis=0).T.ravel()
    return f"| {name} | {' | '.join(f'{figure:.1g}' for figure in figures)} |"


def rows() -> Iterator[str]:
    yield _row("two channels, one cell missing", "joined", np.s_[2, 0], 5)
    yield _row("two channels, one row missing", "joined", 2, 5)
    yield _row("two channels, three rows missing", "joined", np.s_[1:4], 6)
    yield _row("two channels, one missing on three rows", "joined", np.s_[1:4, 1], 6)
    yield _row("two channels, one with zeros", "joined-zero", np.s_[:0], 3)
    yield _row("binomial of 6 under a Clayton copula, one row missing", "binom", 2, 5)
    yield _row("Bernoulli under a Clayton copula, one row missing", "bernoulli", 2, 5)
