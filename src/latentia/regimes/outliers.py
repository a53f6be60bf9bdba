"""Outliers under a model that the outliers have not shaped."""

from dataclasses import replace
from typing import Any

import numpy as np

from latentia._checkpoints import finished
from latentia._numerics import Mask
from latentia._numerics.parallel import numerical_work
from latentia.exceptions import InputError
from latentia.pmc import OutlierFlags, PMCModel, flag_outliers
from latentia.pmc.estimation.posterior import Posterior
from latentia.pmc.observations import Observations
from latentia.pmc.outliers.flags import check_flagging
from latentia.pmc.outliers.robust import hide, screen, untrimmed
from latentia.pmc.tables import Labels
from latentia.regimes.api import fit
from latentia.regimes.candidate import improve
from latentia.regimes.dataset import Dataset

# A state that holds less of the time than this is an anomaly, not a regime.
RARE_SHARE = 0.03
_ROUNDS = 5


def _without_rare_states(model: PMCModel, data: Observations) -> tuple[PMCModel, Mask]:
    """The model of the other states, and the rows that the rare ones held."""
    probs = Posterior.under(model, data).probs
    common = probs[:, data.observed].mean(axis=1) >= min(RARE_SHARE, 0.5 / model.K)
    if common.all() or model.names or model.prior.given is not None:
        return model, np.zeros(len(data), dtype=bool)
    smaller = model.reordered(np.flatnonzero(common).tolist())
    prior = smaller.prior.with_free(smaller.prior.free)  # normalised again
    return smaller.replace(prior=prior), (probs[~common].sum(axis=0) > 0.5) & ~data.missing


@numerical_work()
def find_outliers(
    data: Any,
    alpha: float = 0.01,
    correction: str | None = "bh",
    model: PMCModel | None = None,
    **options: Any,
) -> OutlierFlags:
    """Flag outliers at a false discovery rate of `alpha`, from the data alone.

    The plainest spikes are hidden, and `fit` finds a model with `options`, unless one is given. It
    loses its rare states, and is refitted without the rows that it flags until they repeat.
    """
    sides = {key: options[key] for key in ("covariates", "labels", "start") if key in options}
    dataset = Dataset.of(data, model, **sides)
    data = dataset.observations
    check_flagging(data, alpha, correction)
    if any(dataset.categories):
        raise InputError("named categories have no outliers")
    data.require_variation(dataset.columns or ["y"], stuck_ok=True)
    mask = screen(data, deviations=5.0)
    screened = hide(data, mask)
    if not model:  # the fit gives the rows their covariates and labels
        model = finished(fit(replace(dataset, observations=screened), **options)).model
        data = screened.with_values(data.y)
    model, rare = _without_rare_states(model, screened)
    mask, level = mask | rare, 0.0
    for _ in range(_ROUNDS):
        kept = data.y[~(mask | data.missing)]
        varies = (kept != kept[:1]).any()  # a stuck sensor has no law to fit
        refit = improve(model, hide(data, mask), max_iter=200) if varies else None
        model = refit.model if refit and not refit.collapses else model
        flags = flag_outliers(
            untrimmed(model, data, level), data, alpha=alpha, correction=correction
        )
        if np.array_equal(flags.flagged, mask):
            break
        mask, level = flags.flagged, flags.threshold
    flags.labels = Labels(dataset.index, dataset.columns)
    return flags
