"""Giving a sound likelihood to a fit in which some part has too few values to be estimated.

One wild value, or a channel that is absent throughout a regime, makes every start collapse. With
that part held at ordinary values the fit gains nothing from the collapse, and can compete.
"""

import numpy as np

from latentia.margins import Margin, MultivariateNormal
from latentia.pmc.estimation.findings import few_rows
from latentia.pmc.estimation.posterior import Posterior
from latentia.pmc.model import PMCModel


def _moved(donor: Margin, law: Margin) -> Margin:
    """The donor's shape and spread, at the place of `law`."""
    if isinstance(donor, MultivariateNormal):
        return MultivariateNormal(law.centre, donor.cov)
    params, here, there = dict(donor.params), float(donor.ppf(0.5)), float(law.ppf(0.5))
    if "loc" in params:
        params["loc"] += there - here
    elif "scale" in params:
        params["scale"] *= there / here
    return donor.from_params(params)


def unseen_channels(posterior: Posterior) -> np.ndarray:
    """(K, d) flags of the channels that are measured on hardly any of a state's rows."""
    data = posterior.data
    measured = posterior.probs @ ~np.isnan(data.y.reshape(len(data), -1))
    return (measured < data.d + 2.5) & ~few_rows(posterior)[:, None] & (data.d > 1)


def repaired(model: PMCModel, posterior: Posterior) -> PMCModel | None:
    """The model with such parts held; None if it has none."""
    thin, unseen = few_rows(posterior), unseen_channels(posterior)
    if model.pair_margins or thin.all() or not (thin.any() or unseen.any()):
        return None
    margins, data = list(model.margins), posterior.data
    for i, law in enumerate(margins):
        if unseen[i].any() and isinstance(law, MultivariateNormal):
            cov = law.cov * np.outer(~unseen[i], ~unseen[i]) + np.diag(unseen[i] * data.sd**2)
            mean = np.where(unseen[i], np.nanmean(data.y, axis=0), law.mean)
            margins[i] = MultivariateNormal(mean, cov)
    sound = [law for law, rare in zip(margins, thin, strict=True) if not rare]
    donor = min(sound, key=lambda law: np.log(law.spread).sum())
    for i in np.flatnonzero(thin).tolist():
        if model.d > 1 or margins[i].spread < donor.spread:
            margins[i] = _moved(donor, margins[i])
    touched = (thin[:, None] | thin).ravel()
    copulas = [c.near(0.0) if touched[n] else c for n, c in enumerate(model.copulas)]
    return model.replace(margins=tuple(margins), copulas=tuple(copulas))
