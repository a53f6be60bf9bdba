"""One individual's chain under a group law."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from latentia._numerics import Array
from latentia._numerics.bootstrap import checked_level
from latentia._numerics.parallel import numerical_work
from latentia._numerics.resident import Resident
from latentia._validation import one_of
from latentia.exceptions import InputError
from latentia.hier import NormalLaw
from latentia.hier.cloud import Moments
from latentia.hier.em import posteriors_under
from latentia.pmc import OutlierFlags, flag_outliers
from latentia.pmc.observations import Observations
from latentia.pmc.outliers.robust import hide, screen
from latentia.population.coordinates import Coordinates
from latentia.population.likelihoods import ChainLikelihoods
from latentia.regimes import FitResult
from latentia.regimes.dataset import Dataset
from latentia.regimes.record import Record, measured

_ROUNDS = 5


class Prior:
    """What the group says of an individual who has this `row` of its law's design."""

    def __init__(self, coordinates: Coordinates, law: NormalLaw, row: Array) -> None:
        self.coordinates, self._law = coordinates, replace(law, design=row[None])

    def posterior(self, data: Observations) -> Moments:
        likelihoods = ChainLikelihoods(self.coordinates, Resident([[data]], 1), [1], ["(new)"])
        return posteriors_under(likelihoods, self._law)


class IndividualResult(FitResult):
    """A chain result whose parameters `theta` were shrunk toward the group's.

    `deviations` gives the named parameters' posterior sds, on the scales of their links.
    """

    @numerical_work()
    def __init__(
        self,
        prior: Prior,
        theta: Array,
        dataset: Dataset,
        reason: str,
        converged: bool,
        deviations: Callable[[], Array] | None = None,
    ) -> None:
        self._theta, self._deviations = theta, deviations
        self._prior, columns = prior, list(prior.coordinates.columns)
        fields = measured(model := prior.coordinates.model_at(theta), dataset.observations)[1]
        record = Record(columns=columns, converged=converged, reason=reason, **fields)
        super().__init__(model, record, dataset)

    @numerical_work()
    def standard_errors(
        self, method: str = "information", *, level: float = 0.95, **_: Any
    ) -> pd.DataFrame:
        """Posterior sds and intervals, as in the population's `parameters`."""
        one_of("for an individual, method", method, ("information",))
        if self._deviations is None:
            raise InputError(
                "an adapted individual has no standard errors; fit it with the population, "
                "whose intervals allow for the group's own error"
            )
        coordinates, sds = self._prior.coordinates, self._deviations()
        z = ndtri((1 + checked_level("level", level)) / 2)
        moves = np.outer([0, -z, z, -0.01, 0.01], sds)
        estimate, *ends = coordinates.natural(coordinates.linked(self._theta) + moves)
        lower, upper, under, over = np.where(sds > 0, ends, np.nan)
        table = {"estimate": estimate, "se": (over - under) / 0.02, "lower": lower, "upper": upper}
        index = pd.Index([p.name for p in coordinates.parameters], name="parameter")
        return pd.DataFrame(table | {"note": np.where(sds > 0, "", "held")}, index)

    @numerical_work()
    def outliers(
        self, alpha: float = 0.01, *, correction: str | None = "bh", refit: bool = True
    ) -> OutlierFlags:
        """The rows that are too surprising, at a false discovery rate of `alpha`.

        Unless `refit` is false, the chain is adapted again without them. It keeps the group's
        states, so a short visit to one of them is no outlier.
        """
        flags = super().outliers(alpha, correction=correction, refit=False)
        if not refit:
            return flags
        data, labels = self.dataset.observations, flags.labels
        mask = screen(data, deviations=5.0)
        for _ in range(_ROUNDS):
            theta = self._prior.posterior(hide(data, mask)).mean[0]
            model = self._prior.coordinates.model_at(theta)
            flags = flag_outliers(model, data, alpha=alpha, correction=correction)
            if np.array_equal(flags.flagged, mask):
                break
            mask = flags.flagged
        flags.labels = labels
        return flags
