"""Textbook copula densities and h-functions, from a `[[copulas]]` block.

A point is a pair (p, 1 − p), so that a margin's upper tail keeps its digits. The families that
most tests use are written out in floats; the others go through arbitrary precision.
"""

from functools import cache

import mpmath as mp
import numpy as np
from scipy import integrate, optimize, stats

from tests.oracles import copulas_precise as precise


def _log(point):
    p, q = point
    with np.errstate(divide="ignore"):
        return np.where(p < 0.5, np.log(p), np.log1p(-q))


def _quantile(law, point):
    p, q = point
    return np.where(p < 0.5, law.ppf(p), law.isf(q))


@cache
def _frank_theta(tau):
    def tau_of(theta):
        debye = integrate.quad(lambda t: t / np.expm1(t), 0, theta)[0] / theta
        return 1 - 4 / theta * (1 - debye)

    return np.sign(tau) * optimize.brentq(lambda t: tau_of(t) - abs(tau), 0.01, 200, xtol=1e-14)


@cache
def _joe_theta(tau):
    def tau_of(theta):
        k = np.arange(1.0, 20_001)
        tail = 1 / (2 * theta**2 * (k[-1] + 4 / (3 * theta) + 1 / 6) ** 2)
        return 1 - 4 * (np.sum(1 / (k * (theta * k + 2) * (theta * (k - 1) + 2))) + tail)

    return optimize.brentq(lambda t: tau_of(t) - tau, 1, 200, xtol=1e-14)


# Each family returns ln c(u, v) and h(v|u).


def _product(u, v, tau):
    return 0 * u[0] * v[0], v[0]


def _gauss(u, v, tau):
    rho, x, y = np.sin(np.pi * tau / 2), _quantile(stats.norm, u), _quantile(stats.norm, v)
    given = (rho * x, np.sqrt(1 - rho**2))
    return stats.norm.logpdf(y, *given) - stats.norm.logpdf(y), stats.norm.cdf(y, *given)


def _student(u, v, tau, df=4.0):
    rho, x, y = np.sin(np.pi * tau / 2), _quantile(stats.t(df), u), _quantile(stats.t(df), v)
    given = (df + 1, rho * x, np.sqrt((df + x**2) * (1 - rho**2) / (df + 1)))
    return stats.t.logpdf(y, *given) - stats.t.logpdf(y, df), stats.t.cdf(y, *given)


def _clayton(u, v, tau):
    theta, a, b = 2 * tau / (1 - tau), -_log(u), -_log(v)
    both = np.logaddexp(theta * a, theta * b)
    log_sum = both + np.log1p(-np.exp(-both))  # ln(u^−θ + v^−θ − 1)
    log_c = np.log1p(theta) + (1 + theta) * (a + b) - (2 + 1 / theta) * log_sum
    return log_c, np.exp((1 + theta) * a - (1 + 1 / theta) * log_sum)


def _gumbel(u, v, tau):
    theta, a, b = 1 / (1 - tau), -_log(u), -_log(v)
    s = np.exp(np.logaddexp(theta * np.log(a), theta * np.log(b)) / theta)  # −ln C
    log_h = a - s + (theta - 1) * np.log(a / s)
    return log_h + b + (theta - 1) * np.log(b / s) + np.log1p((theta - 1) / s), np.exp(log_h)


def _frank(u, v, tau):
    theta = _frank_theta(tau)
    a, b, c = np.expm1(-theta * u[0]), np.expm1(-theta * v[0]), np.expm1(-theta)
    return np.log(-theta * c * (a + 1) * (b + 1) / (c + a * b) ** 2), (a + 1) * b / (c + a * b)


def _joe(u, v, tau):
    theta = _joe_theta(tau)
    a, b = u[1] ** theta, v[1] ** theta
    s = a + b - a * b
    density = s ** (1 / theta - 2) * (u[1] * v[1]) ** (theta - 1) * (theta - 1 + s)
    return np.log(density), s ** (1 / theta - 1) * u[1] ** (theta - 1) * (1 - b)


_PLAIN = {"Prod": _product, "Gauss": _gauss, "Student": _student, "Frank": _frank}
_ROTATABLE = {"Clayton": _clayton, "GH": _gumbel, "Joe": _joe}


def _any_family(block, u, v):
    def at(*tails):
        points = (p if p < 0.5 else mp.fsub(1, q, exact=True) for p, q in (tails[:2], tails[2:]))
        return precise.evaluate(block["name"], precise.parameters(block), *points)[:2]

    with np.errstate(all="ignore"):  # mpmath leaves the processor's flags raised
        return np.vectorize(at, otypes=[float, float])(*u, *v)


def log_density_and_h(block, u, v):
    name, tau = block["name"], block["tau"]
    if name in _PLAIN:
        return _PLAIN[name](u, v, tau, **({"df": block["df"]} if "df" in block else {}))
    base, flip_u, flip_v = precise.parse(name)
    if base not in _ROTATABLE:
        return _any_family(block, u, v)
    log_c, h = _ROTATABLE[base](u[::-1] if flip_u else u, v[::-1] if flip_v else v, abs(tau))
    return log_c, 1 - h if flip_v else h
