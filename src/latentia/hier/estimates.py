"""The group's estimates with 95 % intervals, as the columns of tables."""

from collections.abc import Callable

import numpy as np
from scipy import special

from latentia._numerics import Array
from latentia.hier.group_fit import GroupFit

Z = float(special.ndtri(0.975))
_FLAT = 100  # an error of so many times a quantity's own size shows that the likelihood is flat


class GroupErrors:
    """Intervals on the unconstrained scale, with Student's allowance for few (n) subjects."""

    def __init__(self, fit: GroupFit, n: int) -> None:
        self.law = fit.law
        self._df = max(n - int(fit.law.effects.sum(axis=0).max()), 1)
        self._inflation = n / self._df
        self._covariance = fit.law_covariance * self._inflation
        self._multiple = special.stdtrit(self._df, 0.975)
        law = fit.law
        sizes = np.max(
            [law.scale, np.abs(law.coefficients[0]), law.covariance.diagonal() ** 0.5], 0
        )
        per_term = sizes / np.sqrt((law.design**2).mean(axis=0))[:, None]
        self._sizes = np.append(per_term[law.effects], sizes[np.nonzero(law.links)[0]])

    def _errors(self, gradients: Array) -> Array:
        """Standard errors of quantities with these gradients in the law's free entries.

        They are NaN for those that are not identified.
        """
        errors = np.sqrt(np.vecdot(gradients @ self._covariance, gradients))
        return np.where(errors > _FLAT * np.abs(gradients) @ self._sizes, np.nan, errors)

    def _sd_bounds(self, sd: Array, se: Array) -> tuple[Array, Array]:
        """The group's variance plus the subjects' own noise is a scaled χ², as in an analysis of
        variance. Where the estimate is 0, the curvature there gives the upper end."""
        n = self._df * self._inflation
        total = sd * se * np.sqrt(2 * n)
        fall, rise = (total * (n / special.chdtri(self._df, q) - 1) for q in (0.025, 0.975))
        lower = np.clip(sd**2 + fall, 0, sd**2)
        return np.sqrt(lower), np.sqrt(sd**2 + np.maximum(rise, (Z * se) ** 2))

    def spreads(
        self, mean: Array, slopes: Array, natural: Callable[[Array], Array], who: str
    ) -> dict[str, Array]:
        """Of quantities that have this `mean`, and these (Q, D) `slopes` in the coordinates."""
        law, (rows, columns) = self.law, np.nonzero(self.law.links)
        sd = np.sqrt(np.vecdot(slopes @ law.covariance, slopes))
        directions = slopes @ (law.root + np.diag(1e-9 * law.unit))  # which exist with no variance
        directions /= np.maximum(np.linalg.norm(directions, axis=1, keepdims=True), 1e-300)
        by_root = slopes[:, rows] * directions[:, columns]
        se = self._errors(slopes @ np.eye(len(law.root), len(law.free)))
        sd_se = self._errors(np.pad(by_root, ((0, 0), (law.effects.sum(), 0))))
        offsets = {"estimate": 0, "lower": -self._multiple * se, "upper": self._multiple * se}
        reach = np.where(np.isnan(se), np.nan, Z * sd)
        offsets |= {f"{who}_lower": -reach, f"{who}_upper": reach}
        sd_lower, sd_upper = self._sd_bounds(sd, sd_se)
        return {name: natural(mean + offset) for name, offset in offsets.items()} | {
            "mean": mean, "mean_se": se, "sd": sd, "sd_se": sd_se,
            "sd_lower": sd_lower, "sd_upper": sd_upper,
        }  # fmt: skip

    def contrasts(self, gradients: Array) -> dict[str, Array]:
        """Of linear combinations of the law's free entries."""
        estimate, se = gradients @ self.law.free, self._errors(gradients)
        margin = self._multiple * se
        return {
            "estimate": estimate, "se": se, "lower": estimate - margin, "upper": estimate + margin,
            "p_value": 2 * special.stdtr(self._df, -np.abs(estimate / se)),
        }  # fmt: skip
