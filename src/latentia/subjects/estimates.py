"""Tables of the group's estimates, with 95 % intervals."""

import itertools

import numpy as np
import pandas as pd
from scipy import special

from latentia._numerics import Array
from latentia.hier import GroupFit
from latentia.subjects.layout import Layout


class GroupEstimates:
    """Wald intervals on the unconstrained scale, with Student's allowance for few subjects."""

    def __init__(self, layout: Layout, fit: GroupFit) -> None:
        self.layout, self.law = layout, fit.law
        n = int(np.count_nonzero(layout.likelihoods.n_trials))
        self._df = max(n - int(fit.law.effects.sum(axis=0).max()), 1)
        self._inflation = n / self._df
        self._covariance = fit.law_covariance * self._inflation
        self._multiple = special.stdtrit(self._df, 0.975)
        self.ranges = [bounds for _, bounds in layout.likelihoods.coordinates]

    def natural(self, x: Array) -> Array:
        with np.errstate(over="ignore"):
            return np.stack([bounds(x[..., k]) for k, bounds in enumerate(self.ranges)], axis=-1)

    def _errors(self, gradients: Array) -> Array:
        """Standard errors of quantities with these gradients in the law's free entries."""
        return np.sqrt(np.vecdot(gradients @ self._covariance, gradients))

    def group(self) -> pd.DataFrame:
        law, d = self.law, len(self.ranges)
        mean, sd = law.coefficients[0], np.sqrt(law.covariance.diagonal())
        gradients, (rows, columns) = np.zeros((d, len(law.free))), np.nonzero(law.links)
        directions = law.root + np.diag(1e-9 * law.unit)  # which exist even with no variance
        directions /= np.linalg.norm(directions, axis=1, keepdims=True)
        gradients[rows, law.effects.sum() + np.arange(len(rows))] = directions[rows, columns]
        se, sd_margin = (
            self._errors(np.eye(d, len(law.free))),
            special.ndtri(0.975) * self._errors(gradients),
        )
        margin, spread = self._multiple * se, special.ndtri(0.975) * sd
        offsets = {"estimate": 0, "lower": -margin, "upper": margin}
        offsets |= {"subjects_lower": -spread, "subjects_upper": spread}
        table = {name: self.natural(mean + offset) for name, offset in offsets.items()}
        centre = sd * np.sqrt(self._inflation)  # maximum likelihood makes it slightly too small
        bounds = np.clip(centre - sd_margin, 0, sd), centre + sd_margin
        table |= {
            "mean": mean,
            "mean_se": se,
            "sd": sd,
            "sd_lower": bounds[0],
            "sd_upper": bounds[1],
        }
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
        estimate, se = gradients @ self.law.free, self._errors(gradients)
        table = {"estimate": estimate, "se": se, "lower": estimate - self._multiple * se}
        table["upper"] = estimate + self._multiple * se
        table["p_value"] = 2 * special.stdtr(self._df, -np.abs(estimate / se))
        return pd.DataFrame(
            table, pd.MultiIndex.from_tuples(contrasts, names=["parameter", "term"])
        )
