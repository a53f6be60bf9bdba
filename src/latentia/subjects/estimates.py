"""Tables of the group's estimates, with 95 % intervals."""

import itertools

import numpy as np
import pandas as pd

from latentia._numerics import Array
from latentia.hier import GroupFit
from latentia.hier.estimates import GroupErrors
from latentia.subjects.layout import Layout


class GroupEstimates(GroupErrors):
    def __init__(self, layout: Layout, fit: GroupFit) -> None:
        super().__init__(fit, int(np.count_nonzero(layout.likelihoods.n_trials)))
        self.layout, self.ranges = layout, [bounds for _, bounds in layout.likelihoods.coordinates]

    def natural(self, x: Array) -> Array:
        with np.errstate(over="ignore"):
            return np.stack([bounds(x[..., k]) for k, bounds in enumerate(self.ranges)], axis=-1)

    def group(self) -> pd.DataFrame:
        mean = self.law.coefficients[0]
        table = self.spreads(mean, np.eye(len(mean)), self.natural, "subjects")
        return pd.DataFrame(table, pd.Index(self.layout.labels, name="parameter"))

    def effects(self) -> pd.DataFrame:
        labels, owners, unit = self.layout.labels, self.layout.owners, np.eye(len(self.law.free))
        contrasts = {
            (
                owners[j],
                f"{labels[j][len(owners[j]) + 1 : -1]} vs {labels[i][len(owners[i]) + 1 : -1]}",
            ): unit[j] - unit[i]
            for i, j in itertools.combinations(range(len(owners)), 2)
            if owners[i] == owners[j]
        }
        for n, (term, k) in enumerate(np.argwhere(self.law.effects[1:]), len(labels)):
            contrasts[labels[k], self.layout.terms[term]] = unit[n]
        gradients = np.reshape([*contrasts.values()], (len(contrasts), len(unit)))
        index = pd.MultiIndex.from_tuples(contrasts, names=["parameter", "term"])
        return pd.DataFrame(self.contrasts(gradients), index)
