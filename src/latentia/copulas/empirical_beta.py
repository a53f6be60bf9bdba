"""The empirical beta copula (Segers, Sibuya and Tsukahara 2017): smooth, and of no family."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betainc, betaln

from latentia._numerics import Array
from latentia._numerics.ranks import mid_ranks
from latentia._numerics.special import log_sum_exp
from latentia._numerics.unit import Unit
from latentia._validation import generator, whole_number
from latentia.copulas.observations import checked_pairs
from latentia.copulas.points import as_unit, columns_of

# Points are evaluated in blocks of about this many (point, row) pairs.
_CELLS = 100_000


class EmpiricalBetaCopula:
    """The mean over the data's rows of Beta(R, n + 1 − R) × Beta(S, n + 1 − S), for ranks R, S."""

    def __init__(self, data: ArrayLike) -> None:
        self.ranks = np.array([mid_ranks(x) for x in checked_pairs(data, least=2)[0]])
        self.n = self.ranks.shape[1]
        # Ranks are whole or, after ties, halves: row 0 runs 1, 2, …, n and row 1 runs ½, 1½, ….
        self._lattice = np.arange(1, self.n + 1) - np.array([[0.0], [0.5]])
        self._lattice = self._lattice[: 1 + (self.ranks % 1).any()]
        self._log_beta = betaln(self._lattice, self.n + 1 - self._lattice)
        self._places = (np.ceil(self.ranks) - 1 + self.n * (self.ranks % 1 > 0)).astype(int)

    @classmethod
    def from_data(cls, data: ArrayLike) -> Self:
        return cls(data)

    from_pseudo_obs = from_data

    def __repr__(self) -> str:
        return f"EmpiricalBetaCopula(n={self.n})"

    def _log_densities(self, t: Unit) -> Array:
        """(M, lattice rows, n): the log-density of every rank's beta law."""
        log_p, log_q = t.log_p[:, None, None], t.log_q[:, None, None]
        return (self._lattice - 1) * log_p + (self.n - self._lattice) * log_q - self._log_beta

    def _densities(self, t: Unit) -> Array:
        return np.exp(self._log_densities(t))

    def _cdfs(self, t: Unit) -> Array:
        """Summed from the top rank down: the CDFs at ranks r and r + 1 differ by t f_r(t)/r."""
        steps, top = self._densities(t) * (t.p[:, None, None] / self._lattice), self._lattice[:, -1]
        steps[..., -1] = betainc(top, self.n + 1 - top, t.p[:, None])
        return np.minimum(np.cumsum(steps[..., ::-1], axis=-1)[..., ::-1], 1)

    def _over_rows(
        self, uv: ArrayLike, tables: tuple[Callable, Callable], combine: Callable | None = None
    ) -> Array:
        """By default, the mean over the data's rows of the product of the two tables."""
        u, v = columns_of(uv)
        points, values, size = np.array([u.ravel(), v.ravel()]), np.empty(u.size), _CELLS // self.n
        for start in range(0, u.size, size + 1):
            block = points[:, start : start + size + 1]
            a, b = (
                table(as_unit(t)).reshape(len(t), -1).take(places, axis=1)
                for table, t, places in zip(tables, block, self._places, strict=True)
            )
            values[start : start + size + 1] = (
                combine(a, b) if combine else np.vecdot(a, b) / self.n
            )
        return values.reshape(u.shape)[()]

    def cdf_array(self, uv: ArrayLike) -> Array:
        return self._over_rows(uv, (self._cdfs, self._cdfs))

    def logpdf_array(self, uv: ArrayLike) -> Array:
        tables = self._log_densities, self._log_densities
        return self._over_rows(uv, tables, lambda a, b: log_sum_exp(a + b, 1) - np.log(self.n))

    def pdf_array(self, uv: ArrayLike) -> Array:
        return np.exp(self.logpdf_array(uv))

    def h1_array(self, uv: ArrayLike) -> Array:
        """∂C/∂u."""
        return self._over_rows(uv, (self._densities, self._cdfs))

    def h2_array(self, uv: ArrayLike) -> Array:
        """∂C/∂v."""
        return self._over_rows(uv, (self._cdfs, self._densities))

    def cdf(self, u: ArrayLike, v: ArrayLike) -> Any:
        return self.cdf_array(_paired(u, v))

    def logpdf(self, u: ArrayLike, v: ArrayLike) -> Any:
        return self.logpdf_array(_paired(u, v))

    def pdf(self, u: ArrayLike, v: ArrayLike) -> Any:
        return self.pdf_array(_paired(u, v))

    def h1(self, u: ArrayLike, v: ArrayLike) -> Any:
        return self.h1_array(_paired(u, v))

    def h2(self, u: ArrayLike, v: ArrayLike) -> Any:
        return self.h2_array(_paired(u, v))

    def sample(self, n: int = 500, seed: Any = None) -> Array:
        """(n, 2) draws: a row of the data, then two independent betas."""
        rng = generator(seed)
        ranks = self.ranks.T[rng.integers(self.n, size=whole_number("n", n, 0))]
        return rng.beta(ranks, self.n + 1 - ranks)


def _paired(u: ArrayLike, v: ArrayLike) -> Array:
    return np.stack(np.broadcast_arrays(u, v), axis=-1)
