"""Giving a sound likelihood to a fit in which some part has too few values to be estimated.

One wild value, or a channel that is absent throughout a regime, makes every start collapse. With
that part held at ordinary values the fit gains nothing from the collapse, and can compete.
"""

from functools import partial

import numpy as np

from latentia.margins import Inflated, Joined, Margin, MultivariateNormal
from latentia.margins.layers import Layers, by_channel, relayered
from latentia.pmc.estimation.findings import few_rows, flat_channels
from latentia.pmc.estimation.posterior import Posterior
from latentia.pmc.model import PMCModel
from latentia.pmc.observations import Observations


def _moved(donor: Margin, law: Margin) -> Margin:
    """The donor's shape and spread, at the place of `law`."""
    if law.lattice or not law.ordered:
        return law
    if law is not law.core:
        return relayered(law, core=_moved(donor.core, law.core), scale=Layers.of(donor).scale)
    if isinstance(law, Joined):
        return by_channel(donor, lambda c, own: _moved(own, law.channels[c]))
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


def _with_sound_channels(model: PMCModel, unseen: np.ndarray, data: Observations) -> list[Margin]:
    """Where a channel is unseen, or has shrunk beside its atom, it takes another state's law."""
    inflated = [bool(own.layer(Inflated)) for own in model.margins[0].channels]
    weak = unseen | np.array([flat_channels(law, data) for law in model.margins]) & inflated

    def mended(i: int, c: int, own: Margin) -> Margin:
        donor = model.margins[weak[:, c].argmin()].channels[c]
        return own if not weak[i, c] else donor if unseen[i, c] else _moved(donor, own)

    return [
        by_channel(law, partial(mended, i)) if weak[i].any() else law
        for i, law in enumerate(model.margins)
    ]


def repaired(model: PMCModel, posterior: Posterior) -> PMCModel | None:
    """The model with such parts held; None if it has none."""
    thin, unseen = few_rows(posterior), unseen_channels(posterior)
    margins, data = list(model.margins), posterior.data
    if model.pair_margins or thin.all():
        return None
    if not isinstance(margins[0], MultivariateNormal):
        margins = _with_sound_channels(model, unseen, data)
    if not (thin.any() or unseen.any()) and margins == list(model.margins):
        return None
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
    copulas = [
        c.near(0.0) if touched[n] and n not in model.held_pairs else c
        for n, c in enumerate(model.copulas)
    ]
    return model.replace(margins=tuple(margins), copulas=tuple(copulas))
