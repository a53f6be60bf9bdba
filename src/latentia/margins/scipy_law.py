"""Any other continuous law of `scipy.stats`, through its public methods."""

import functools
import math
import warnings
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import expit

from latentia._numerics import Array
from latentia._numerics.interpolation import tabulated
from latentia._numerics.unit import Unit, from_scores
from latentia.exceptions import InputError
from latentia.margins.univariate import Univariate
from latentia.params import Axis

# Their CDFs cost from one to hundreds of microseconds a value.
_DEAREST = {"gausshyper", "genhyperbolic", "geninvgauss", "irwinhall", "levy_stable", "nct"}
_DEAREST |= {"norminvgauss", "skewnorm", "studentized_range", "truncnorm", "tukeylambda"}


class ScipyLaw(Univariate):
    law: ClassVar[Any]

    def __init__(self, **params: float) -> None:
        super().__init__(**params)
        self._shapes = [params[key] for key in self.shapes]

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebuild, (self.dist_name, self.params)

    def _admissible(self) -> bool:
        with np.errstate(all="ignore"):
            return not math.isnan(self.law.support(*self._shapes)[0])

    @property
    def _ends(self) -> Array:
        return self.loc + self.scale * np.array(self.law.support(*self._shapes))

    def _log_pdf(self, x: Any) -> Any:
        return self.law.logpdf(x, *self._shapes)

    def _cdf(self, x: Any) -> Unit:
        """Many of SciPy's CDFs are integrals or series, so long arrays read a table of scores."""
        if np.size(x) < (1000 if self.dist_name in _DEAREST else 10_000):
            return self._direct_cdf(x)
        low, high = self.law.support(*self._shapes)
        with np.errstate(all="ignore"):
            forth, back = _unbounded(float(low), float(high))
            inside, scores = np.isfinite(places := forth(x)), np.empty(x.shape)
            scores[~inside] = self._direct_cdf(x[~inside]).z
            key = self.dist_name, *self._shapes
            scores[inside] = tabulated(
                lambda s: self._direct_cdf(back(s)).z, places[inside], 0.25, key
            )
        return from_scores(scores)

    def _direct_cdf(self, x: Any) -> Unit:
        p = self.law.cdf(x, *self._shapes)
        return Unit(p, _in_upper_tail(p, 1 - p, lambda rows: self.law.sf(rows, *self._shapes), x))

    def _ppf(self, u: Unit) -> Any:
        x = self.law.ppf(u.p, *self._shapes)
        return _in_upper_tail(u.p, x, lambda rows: self.law.isf(rows, *self._shapes), u.q)

    def _moments(self) -> tuple[float, float]:
        mean, variance = self.law.stats(*self._shapes, moments="mv")
        return float(mean), float(variance)

    @classmethod
    def guess(cls, y: Array, weights: Array, floor: Any, anchor: bool = True) -> Self:
        """Proportions keep a bounded law's own support."""
        if anchor and -math.inf < cls.support[0] < y.min() and y.max() < cls.support[1] < math.inf:
            return cls(**cls._scipy_fit(y, weights, loc=0.0, scale=1.0) if cls.shapes else {})
        return super().guess(y, weights, floor, anchor)

    @classmethod
    def _guess(cls, x: Array, weights: Array, anchored: bool) -> dict[str, float]:
        return cls._scipy_fit(x, weights, **({"loc": 0.0} if anchored else {}))

    @classmethod
    def _scipy_fit(cls, x: Array, weights: Array, **fixed: float) -> dict[str, float]:
        """SciPy's estimates of what is not `fixed`, from the weighted quantiles."""
        levels = np.r_[0, (np.arange(100) + 0.5) / 100, 1]
        sample = np.quantile(x, levels, weights=weights, method="inverted_cdf")
        with warnings.catch_warnings(action="ignore"):  # only a start: its likelihood judges it
            try:
                values = cls.law.fit(sample, **{f"f{key}": value for key, value in fixed.items()})
            except (RuntimeError, ValueError) as error:
                raise InputError(f"cannot fit {cls.dist_name} to these data: {error}") from error
        params = zip([*cls.shapes, "loc", "scale"], values, strict=True)
        return {key: float(value) for key, value in params if key not in fixed}


def _unbounded(low: float, high: float) -> tuple[Any, Any]:
    """A smooth map from between these ends onto the whole line, and its inverse."""
    if math.isfinite(low) and math.isfinite(high):
        return lambda x: np.log((x - low) / (high - x)), lambda s: low + (high - low) * expit(s)
    if math.isfinite(end := low if math.isfinite(low) else high):
        side = 1 if end == low else -1
        return lambda x: np.log(side * (x - end)), lambda s: end + side * np.exp(s)
    return np.arcsinh, np.sinh


def _in_upper_tail(p: Any, values: Any, precise: Any, argument: Any) -> Array:
    """`values`, recomputed by `precise(argument)` where 1 − p has lost digits."""
    values, tail = np.array(values), np.asarray(p > 0.999)
    if tail.any():
        values[tail] = precise(np.asarray(argument)[tail])
    return values


def _rebuild(name: str, params: dict[str, float]) -> Univariate:
    return scipy_family(name)(**params)


@functools.cache
def scipy_family(name: str) -> type[Univariate]:
    from scipy import stats  # a second to import, which the common laws need not wait for

    law = getattr(stats, name, None)
    if isinstance(law, stats.rv_discrete):
        raise InputError(
            f"{name} is discrete; those laws are poisson, nbinom, binom, bernoulli, categorical"
        )
    if not isinstance(law, stats.rv_continuous):
        raise InputError(f"unknown margin {name!r}: it is not a continuous law of scipy.stats")
    keys = (law.shapes or "").replace(",", " ").split()
    # A shape that the law accepts as negative, among otherwise ordinary values, has either sign.
    trials = np.random.default_rng(0).uniform(0.1, 3, (len(keys), 64))
    shapes = {}
    for k, key in enumerate(keys):
        with np.errstate(all="ignore"):
            ends = law.support(*(-row if i == k else row for i, row in enumerate(trials)))
        signed = not np.isnan(ends[0]).all()
        shapes[key] = Axis(-1e8, 1e8, "asinh") if signed else Axis(1e-8, 1e8, "log")
    attributes = {"dist_name": name, "law": law, "shapes": shapes, "support": (law.a, law.b)}
    return type(name, (ScipyLaw,), attributes)
