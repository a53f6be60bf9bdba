"""The textbook M-steps, from normal posteriors with modes `m` (P, S) and covariances (P, P, S).

They are for loops of one's own. `EMfit` maximises the marginal likelihood of the same families.
"""

from typing import Any

import numpy as np
from scipy import special

from latentia._numerics import Array
from latentia._validation import one_of
from latentia.exceptions import InputError
from latentia.hier.config import FAMILIES
from latentia.hier.priors import GaussianPrior, LaplacePrior, StudentTPrior

Hyper = dict[str, Array]


def _posteriors(m: Any, inv_h: Any) -> tuple[Array, Array]:
    return np.asarray(m, dtype=float), np.diagonal(inv_h).T


class _Group:
    def make_prior(self, hyper: Hyper) -> Any:
        raise NotImplementedError

    def moments(self, hyper: Hyper) -> tuple[Array, Array, bool]:
        """The mean, the variance, and whether they can be used."""
        centre, spread = hyper.values()
        if np.isfinite([centre, spread]).all() and (spread > 0).all():
            mean, variance = self.make_prior(hyper).init_moments()
            return mean, variance, True
        return centre, spread, False


class GaussianGroup(_Group):
    def update(self, m: Any, inv_h: Any) -> Hyper:
        m, v = _posteriors(m, inv_h)
        return {"mu": m.mean(axis=1), "sigma": m.var(axis=1) + v.mean(axis=1)}

    def make_prior(self, hyper: Hyper) -> GaussianPrior:
        return GaussianPrior(**hyper)


class LaplaceGroup(_Group):
    def update(self, m: Any, inv_h: Any) -> Hyper:
        m, v = _posteriors(m, inv_h)
        sd, low, high = np.sqrt(np.maximum(v, 1e-300)), m.min(axis=1), m.max(axis=1)
        for _ in range(60):  # the location is the median of the pooled posteriors
            loc = (low + high) / 2
            z = np.clip((loc[:, None] - m) / sd, -1e150, 1e150)
            above = special.ndtr(z).mean(axis=1) > 0.5
            low, high = np.where(above, low, loc), np.where(above, loc, high)
        distances = sd * np.sqrt(2 / np.pi) * np.exp(-(z**2) / 2)
        distances += (loc[:, None] - m) * special.erf(z / np.sqrt(2))
        return {"loc": loc, "scale": distances.mean(axis=1)}

    def make_prior(self, hyper: Hyper) -> LaplacePrior:
        return LaplacePrior(**hyper)


class StudentTGroup(_Group):
    def __init__(self, df: float = 8.0) -> None:
        if not 0 < df < np.inf:
            raise InputError(f"df must be positive and finite, not {df!r}")
        self.df = df

    def update(self, m: Any, inv_h: Any) -> Hyper:
        loc, square = GaussianGroup().update(m, inv_h).values()
        m, v = _posteriors(m, inv_h)
        for _ in range(1000):
            distances, before = (m - loc[:, None]) ** 2 + v, square
            weights = (self.df + 1) / (self.df + distances / square[:, None])
            loc, square = (np.average(x, axis=1, weights=weights) for x in (m, distances))
            if np.allclose(square, before, rtol=1e-12, atol=0):
                break
        return {"loc": loc, "scale": np.sqrt(square)}

    def make_prior(self, hyper: Hyper) -> StudentTPrior:
        return StudentTPrior(**hyper, df=self.df)


class CauchyGroup(StudentTGroup):
    def __init__(self) -> None:
        super().__init__(1.0)


def make_group(name: str, df: float = 8.0) -> Any:
    if one_of("the group family", name, FAMILIES) == "student_t":
        return StudentTGroup(df)
    return {"gaussian": GaussianGroup, "laplace": LaplaceGroup, "cauchy": CauchyGroup}[name]()
