"""What a user should be told about a fit, in plain words."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from latentia._numerics import Array
from latentia.margins import Joined, Margin, MultivariateNormal
from latentia.margins.layers import Layers
from latentia.pmc.estimation.findings import collapses, few_rows, twins
from latentia.pmc.estimation.posterior import Posterior
from latentia.pmc.model import PMCModel
from latentia.pmc.observations import Observations
from latentia.regimes.candidate import Candidate
from latentia.regimes.repair import unseen_channels


def _gaussian_like(law: Margin) -> tuple[Array, Array]:
    """A mean and a covariance that stand for the law; of the logarithm, for a law of sizes."""
    if isinstance(law, MultivariateNormal):
        return law.mean, law.cov
    if isinstance(law, Joined):
        means, variances = (
            np.ravel(part) for part in zip(*map(_gaussian_like, law.laws), strict=True)
        )
        links = np.eye(law.d)
        links[np.ix_(law.linked, law.linked)] = law.correlation
        return means, links * np.sqrt(np.outer(variances, variances))
    if law.has_atoms and law.core.support[0] == 0 < law.centre:  # roots steady a count's spread
        return np.sqrt([law.centre]), np.array([[law.spread**2 / (4 * law.centre) + 1e-300]])
    if law.has_atoms:
        return np.array([law.centre]), np.array(
            [[law.spread**2 + 1e-3 * law.core.spread**2 + 1e-300]]
        )
    quantiles = law.ppf([0.16, 0.5, 0.84])
    low, middle, high = np.log(quantiles) if law.core.ppf(0) == 0 else quantiles
    return np.array([middle]), np.array([[((high - low) / 2) ** 2 + 1e-300]])


def contrasts(model: PMCModel) -> dict[str, float]:
    """The shares of level, spread and dependence in what tells the states apart.

    Each is the information per row that a Gaussian chain would lose if all its states had to
    share that one feature.
    """
    pi, states = (
        model.prior.initial if model.prior.given is not None else model.stationary_pi,
        range(model.K),
    )
    laws = [_gaussian_like(model.margin(i, i)) for i in states]
    centres, covs = np.array([law[0] for law in laws]), np.array([law[1] for law in laws])
    variances = covs.diagonal(axis1=1, axis2=2)
    sds = np.sqrt(variances)
    links = covs / sds[:, None] / sds[..., None] + 1e-12 * np.eye(model.d)
    rho = np.array([model.copula(i, i).tau_k if model.copulas else 0.0 for i in states])
    rho = np.sin(np.pi / 2 * rho)
    pooled, common = pi @ variances, float(pi @ rho)
    # Under strong dependence a row says little that is new about the level.
    novelty = min(1.0, (1 - common) / (1 + common))
    losses = {
        "level": np.log1p(novelty * (pi @ (centres - pi @ centres) ** 2) / pooled).sum(),
        "spread": (np.log(pooled) - pi @ np.log(variances)).sum(),
        "dependence": np.log1p(-(common**2)) - pi @ np.log1p(-(rho**2)),
    }
    if model.d == 1 and model.margins[0].has_atoms and len(model.margins[0].free) == 1:
        losses["spread"] = 0.0  # in a Bernoulli or Poisson law it only follows the level
    if model.d > 1:
        shared = np.linalg.slogdet(np.tensordot(pi, links, 1))[1]
        losses["correlation between channels"] = shared - pi @ np.linalg.slogdet(links)[1]
    total = sum(losses.values()) + 1e-300
    return {name: max(float(loss / total), 0.0) for name, loss in losses.items()}


def _repeated_values(model: PMCModel, data: Observations, names: Sequence[str]) -> Iterator[str]:
    laws = model.margins[0].channels * (1 if model.joined else model.d)
    for name, law, (values, codes) in zip(names, laws, data.distinct, strict=True):
        layers = Layers.of(law)
        if layers.resolution:
            yield f"{name} is taken as rounded to steps of {layers.resolution:g}."
        counts = np.bincount(codes)[~np.isnan(values)]
        values, top = values[: len(counts)], int(counts.argmax())
        share = counts[top] / counts.sum()
        if top in (0, len(values) - 1) and counts[top] > 2 and len(values) > 10 and values[top]:
            others = np.delete(values, top)
            if np.abs(others - values[top]).min() > 0.1 * np.ptp(np.quantile(others, [0.1, 0.9])):
                yield (
                    f"{name} is exactly {values[top]:g} on {counts[top]:,} rows, apart from all "
                    "its other values. If that is a code for a missing value, mark it so "
                    f"(--missing {values[top]:g})."
                )
                continue
        for value, _ in layers.atoms:
            share = counts[values == value].sum() / counts.sum()
            yield (
                f"{name} is exactly {value:g} on {share:.1%} of the rows, "
                "so that value has a probability of its own."
            )
        if share > 0.25 and counts[top] > 2 and not law.has_atoms:
            yield (
                f"{name} is exactly {values[top]:g} on {share:.0%} of the rows, which continuous "
                "margins describe poorly."
            )


def _named(finding: Any, model: PMCModel) -> str:
    names = dict(enumerate(model.state_names))
    return str(replace(finding, i=names[finding.i], j=names.get(finding.j)))


def findings(
    tried: Sequence[Candidate], model: PMCModel, posterior: Posterior, names: Sequence[str]
) -> list[str]:
    """`model` is the first of `tried`, with its states in their final order."""
    best = tried[0]
    found = [_named(each, model) for each in (*collapses(model, posterior), *twins(model))]
    found = [f"{text[0].upper()}{text[1:]}." for text in found]
    if best.collapses:
        found.append("No start avoided this, so the likelihood cannot be compared with others.")
    if best.held and few_rows(posterior).any():
        found.append("A state with so few rows is kept no narrower than the others.")
    for i, n in np.argwhere(unseen_channels(posterior)):
        found.append(
            f"{names[n]} is hardly ever measured in state {model.state_names[i]}, "
            "so its law there is a guess."
        )
    higher = [c for c in tried if c.score > best.score and (c.held or c.model.K > model.K)]
    higher = [c for c in higher if any(finding.j is None for finding in c.collapses)]
    if higher and not best.collapses:
        rival = min(higher, key=lambda candidate: (candidate.model.K, -candidate.score))
        found.append(
            f"A likelier fit with {rival.model.K} states was set aside, because its "
            f"{_named(next(each for each in rival.collapses if each.j is None), rival.model)}."
        )
    if not best.converged:
        found.append(f"The fit did not converge: {best.reason}.")
    return found + list(_repeated_values(model, posterior.data, names))
