"""The combinations of features that a chain cannot have."""

from typing import Any

import numpy as np

from latentia.exceptions import InputError
from latentia.margins import Joined, MultivariateNormal, Univariate
from latentia.pmc.sharing import are_shared


def _kind(law: Any) -> Any:
    """What all states must agree on, for their likelihoods to be comparable."""
    if isinstance(law, Joined):
        return [_kind(channel) for channel in law.laws]
    atoms = [] if law.lattice else [a for layer in law.layers for a in getattr(layer, "atoms", ())]
    return law.lattice, atoms, getattr(law, "names", ()) * (law is law.core)


def require_compatible(model: Any) -> None:
    margins = model.margins
    if any(_kind(law) != _kind(margins[0]) for law in margins):
        raise InputError(
            "all margins must be of one kind, with the same resolution, atoms and categories"
        )
    simple = all(isinstance(law, Univariate | MultivariateNormal) for law in margins)
    if model.pair_margins and not simple:
        raise InputError(
            "pair margins must be continuous laws, with no covariates, atoms, resolution, "
            "fixed parameters or joined channels"
        )
    if model.copulas and getattr(margins[0], "names", ())[2:] and margins[0] is margins[0].core:
        raise InputError("copulas need values with ranks, which named categories do not have")
    if model.shared_effects and not are_shared(margins):
        raise InputError("with shared_effects, every state's margin must list the same effects")
    if model.drivers and model.phases:
        raise InputError("dwell times in phases do not go with covariates on the transitions")
    if model.drivers and np.any(model.prior.held):
        raise InputError("transitions that depend on covariates can be forbidden, but not fixed")
