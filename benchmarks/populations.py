"""Populations of chains: what shrinkage gains, the intervals' coverage, and the cost."""

import time
from collections.abc import Iterator

import numpy as np

import latentia
from tests.oracles.populations import simulated

HEADER = "| Measure | Result |\n|---|---|"
NORMAL = {"states": 2, "margins": "norm", "n_jobs": 1}
NAMES = ["margin[0].loc", "margin[1].loc", "transition[0,0]", "transition[1,1]"]
STUDIES, COMPARED = 200, 20


def _losses(chains, study) -> list[float]:
    seen, unseen = study.y[:, :200], study.y[:, 200:]
    means = [[law.loc for law in chain.model.margins] for chain in chains]
    stays = [chain.model.transition_A.diagonal() for chain in chains]
    states = [chain.predict(y) for chain, y in zip(chains, seen, strict=True)]
    return [
        np.sqrt(np.mean((means - study.means) ** 2)),
        np.sqrt(np.mean((stays - study.stays) ** 2)),
        np.mean(states != study.states[:, :200]),
        np.mean([chain.score(y) for chain, y in zip(chains, unseen, strict=True)]) / 200,
    ]


def rows() -> Iterator[str]:
    losses, covered, own = [], [], []
    for seed in range(STUDIES):
        study = simulated(50, 400, seed)
        result = latentia.fit_population(list(study.y[:, :200]), **NORMAL)
        group = result.group.loc[NAMES]
        truth, sds = [0, 2, *[1 / (1 + np.exp(-2.2))] * 2], [0.3, 0.3, 0.5, 0.5]
        covered.append(
            [
                (group[f"{p}lower"] <= v) & (v <= group[f"{p}upper"])
                for p, v in (("", np.array(truth)), ("sd_", np.array(sds)))
            ]
        )
        lower, upper = (
            result.parameters[[n + end for n in NAMES]].to_numpy() for end in ("_lower", "_upper")
        )
        values = np.hstack([study.means, study.stays])
        own.append(np.mean((lower <= values) & (values <= upper), axis=0))
        if seed < COMPARED:
            separate = [latentia.fit(y[:200], **NORMAL, copulas=None) for y in study.y]
            losses.append(
                [_losses(c, study) for c in (result.individuals, [result.pooled] * 50, separate)]
            )
    measures = "RMSE of means", "RMSE of stay probabilities", "State error", "Held-out nats a row"
    for name, (ours, pooled, separate) in zip(measures, np.mean(losses, axis=0).T, strict=True):
        yield f"| {name} | {ours:.4f}; pooled {pooled:.4f}, separate {separate:.4f} |"
    gains = 1 - np.array(losses)[:, :1, :2] / np.array(losses)[:, 1:, :2]
    yield f"| Least gain in either RMSE over either rival, in any one study | {gains.min():.0%} |"
    shares = [*np.mean(covered, axis=0), np.mean(own, axis=0)]
    for name, each in zip(
        ("group's means", "group's sds", "individuals' values"), shares, strict=True
    ):
        yield f"| Coverage of the {name} | {', '.join(f'{100 * p:.1f}' for p in each)} % |"
    for count in (100, 1000, 3000):
        data, start = list(simulated(count, 1000, seed=0).y), time.perf_counter()
        latentia.fit_population(data, 2, n_jobs=1)
        yield f"| {count:,} × 1,000 rows, one core | {time.perf_counter() - start:.1f} s |"
