"""The Student, gamma and beta prime laws, whose costly CDFs and quantiles are read from tables."""

import math
from typing import Any

import numpy as np
from scipy.special import betainc, gammainc, gammaincc, gammainccinv, gammaincinv, stdtr, stdtrit

from latentia._numerics.interpolation import Tabulated
from latentia._numerics.special import where
from latentia._numerics.unit import Unit, from_logit, from_scores, from_tail


class _StudentScore(Tabulated):
    """The lower normal score of a Student value, from the arcsinh of its size."""

    def direct(self, s: Any) -> Any:
        x = -np.sinh(s)
        return from_tail(stdtr(self.parameter, -np.abs(x)), x).z


class _StudentSize(Tabulated):
    """The arcsinh of a Student quantile, from its normal score."""

    def direct(self, z: Any) -> Any:
        # SciPy's quantile is off by 3e-8 around the median at exactly 4 or 6 degrees of freedom,
        # and loses its way below 1e-100 or so.
        df = self.parameter * (1 + 2.3e-16 * (self.parameter == 4 or self.parameter == 6))
        tail = np.maximum(from_scores(-np.abs(z)).p, 1e-100)
        return np.copysign(np.arcsinh(stdtrit(df, tail)), z)


class StudentLaw:
    native = ("scores", "sizes")

    def __init__(self, df: float) -> None:
        self.scores, self.sizes = _StudentScore(df), _StudentSize(df)

    def cdf(self, x: Any) -> Unit:
        return from_scores(np.copysign(self.scores.at(np.arcsinh(np.abs(x))), x))

    def ppf(self, u: Unit) -> Any:
        z = u.z
        return np.copysign(np.sinh(self.sizes.at(np.abs(z))), z)


class _GammaScore(Tabulated):
    """The normal score of a gamma value, from its logarithm."""

    def direct(self, s: Any) -> Any:
        return Unit(gammainc(self.parameter, np.exp(s)), gammaincc(self.parameter, np.exp(s))).z


class _GammaLog(Tabulated):
    """The logarithm of a gamma quantile, from its normal score."""

    def direct(self, z: Any) -> Any:
        a, u = self.parameter, from_scores(z)
        return np.log(where(z < 0, gammaincinv(a, u.p), gammainccinv(a, u.q)))


class GammaLaw:
    native = ("scores", "logs")

    def __init__(self, a: float) -> None:
        width = min(0.25, 0.5 / math.sqrt(a))
        self.scores = _GammaScore(a, width, math.floor(math.log(a + 0.5) / width) - 34)
        self.logs = _GammaLog(a, first=-24)

    def cdf_of_log(self, s: Any) -> Unit:
        return from_scores(self.scores.at(s))

    def ppf(self, u: Unit) -> Any:
        return np.exp(self.logs.at(u.z))


class BetaPrimeScore(Tabulated):
    """The normal score of a beta prime value, from its logarithm."""

    native = ("second", *Tabulated.native)

    def __init__(self, a: float, b: float) -> None:
        width = min(0.25, 0.5 * math.sqrt(1 / a + 1 / b))
        super().__init__(a, width, math.floor(math.log(a / b) / width) - 24)
        self.second = b

    def direct(self, s: Any) -> Any:
        a, b, share = self.parameter, self.second, from_logit(s)
        p, q = betainc(a, b, share.p), betainc(b, a, share.q)
        # A share near 1 has lost digits, so its tail comes from the other unless it is small.
        return Unit(
            where((s > 0) & (q < 0.999), 1 - q, p), where((s < 0) & (p < 0.999), 1 - p, q)
        ).z
