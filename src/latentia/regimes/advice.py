"""What a user should be told about a fit, in plain words."""

from collections.abc import Iterator, Sequence

import numpy as np

from latentia.pmc.estimation.findings import twins
from latentia.pmc.model import PMCModel
from latentia.pmc.observations import Observations
from latentia.regimes.candidate import Candidate


def contrasts(model: PMCModel) -> dict[str, float]:
    """The shares of level, spread and dependence in what tells the states apart.

    Each is the information per row that a Gaussian chain would lose if all its states had to
    share that one feature.
    """
    pi, states = model.stationary_pi, range(model.K)
    centres = np.reshape([model.margin(i, i).centre for i in states], (model.K, -1))
    variances = np.reshape([model.margin(i, i).spread for i in states], (model.K, -1)) ** 2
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
    total = sum(losses.values()) + 1e-300
    return {name: max(float(loss / total), 0.0) for name, loss in losses.items()}


def _repeated_values(data: Observations, names: Sequence[str]) -> Iterator[str]:
    for name, (values, codes) in zip(names, data.distinct, strict=True):
        counts = np.bincount(codes)[~np.isnan(values)]
        values, top = values[: len(counts)], int(counts.argmax())
        share = counts[top] / counts.sum()
        if top in (0, len(values) - 1) and counts[top] > 2 and len(values) > 10:
            others = np.delete(values, top)
            if np.abs(others - values[top]).min() > 0.1 * np.ptp(np.quantile(others, [0.1, 0.9])):
                yield (
                    f"{name} is exactly {values[top]:g} on {counts[top]:,} rows, apart from all "
                    "its other values. If that is a code for a missing value, mark it so "
                    f"(--missing {values[top]:g})."
                )
                continue
        if share > 0.25 and counts[top] > 2:
            yield (
                f"{name} is exactly {values[top]:g} on {share:.0%} of the rows, which continuous "
                "margins describe poorly."
            )


def findings(
    best: Candidate, rivals: Sequence[Candidate], data: Observations, names: Sequence[str]
) -> list[str]:
    """`best` has its states in their final order; `rivals` are all other fits."""
    found = [f"{finding}.".capitalize() for finding in (*best.collapses, *twins(best.model))]
    if best.collapses:
        found.append("No start avoided this, so the likelihood cannot be compared with others.")
    higher = [c for c in rivals if c.score > best.score and c.model.K > best.model.K]
    higher = [c for c in higher if any(finding.j is None for finding in c.collapses)]
    if higher and not best.collapses:
        rival = min(higher, key=lambda candidate: (candidate.model.K, -candidate.score))
        found.append(
            f"A likelier fit with {rival.model.K} states was set aside, because its "
            f"{rival.collapses[0]}."
        )
    if not best.converged:
        found.append(f"The fit did not converge: {best.reason}.")
    return found + list(_repeated_values(data, names))
