"""A posterior predictive check: do responses drawn from the fit resemble the real ones?"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from latentia._numerics import Array
from latentia.cognitive.model import CompiledLikelihoods, Model, Trials
from latentia.cognitive.replay import Replay

_STAGES = 5


def _statistics(
    model: Model, trials: Trials, stage: Array, records: Array
) -> Iterator[tuple[tuple[str, str], float]]:
    for name in model.responses:
        values, n_codes = records[name], model.columns[name].n_codes
        known = np.isfinite(values)  # a simulated response may time out

        def means(groups: Array, values: Array = values, known: Array = known) -> Array:
            counts = np.bincount(groups[known])
            return np.bincount(groups[known], values[known])[counts > 0] / counts[counts > 0]

        yield (name, "mean"), values[known].mean()
        yield (name, "sd of subjects' means"), means(trials.subject).std()
        for n, mean in zip(np.unique(stage[known]), means(stage), strict=True):
            yield (name, f"mean in fifth {n + 1}"), mean
        if not n_codes:
            for percent, value in zip(
                (10, 50, 90), np.quantile(values[known], [0.1, 0.5, 0.9]), strict=True
            ):
                yield (name, f"{percent} % quantile"), value
        elif not trials.fresh.all():
            repeats = values == np.roll(trials.records[name], 1)
            yield (name, "repeats the last choice"), repeats[~trials.fresh].mean()


def predictive_check(
    likelihoods: CompiledLikelihoods, draws: Array, rng: np.random.Generator
) -> pd.DataFrame:
    """A replicate for each of the `draws` (S, R, D), with every trial drawn given the real past."""
    model, trials = likelihoods.model, likelihoods.trials
    block, starts = trials.fresh.cumsum() - 1, np.flatnonzero(trials.fresh)
    stage = _STAGES * (np.arange(len(block)) - starts[block]) // np.bincount(block)[block]
    observed, replicates = pd.Series(dict(_statistics(model, trials, stage, trials.records))), []
    for natural in likelihoods.natural(draws).swapaxes(0, 1):
        records = Replay(model, trials, natural[trials.subject, trials.cell]).replicate(rng)
        replicates.append(dict(_statistics(model, trials, stage, records)))
    values = np.array([[one.get(key, np.nan) for key in observed.index] for one in replicates])
    lower, upper = np.quantile(values, [0.025, 0.975], axis=0)
    tails = [(side * (values - observed.to_numpy()) >= 0).sum(axis=0) + 1 for side in (1, -1)]
    table = {"observed": observed, "predicted": values.mean(axis=0), "lower": lower, "upper": upper}
    table["p_value"] = np.minimum(2 * np.minimum(*tails) / (len(values) + 1), 1)
    return pd.DataFrame(table).rename_axis(["response", "statistic"])
