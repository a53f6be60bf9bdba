"""Every family's textbook definition in arbitrary precision, differentiated numerically.

A family's parameters are θ (δ for BB7) and then its extras, in the constructor's order.
"""

import re
from functools import cache

import mpmath as mp
import numpy as np
from mpmath import exp, expm1, log, log1p
from scipy import optimize, special


def _student_cdf(x, df):
    tail = mp.betainc(df / 2, 0.5, 0, df / (df + x * x), regularized=True) / 2
    return tail if x < 0 else 1 - tail


def _plackett(u, v, t):
    total = 1 + (t - 1) * (u + v)
    return (total - (total**2 - 4 * t * (t - 1) * u * v) ** 0.5) / (2 * (t - 1))


CDFS = {
    "Prod": lambda u, v: u * v,
    "FGM": lambda u, v, t: u * v * (1 + t * (1 - u) * (1 - v)),
    "CubSec": lambda u, v, t: u * v * (1 + 2 * t * (1 - u) * (1 - v) * (1 + u + v - 2 * u * v)),
    "Plackett": _plackett,
    "Frank": lambda u, v, t: -log1p(expm1(-t * u) * expm1(-t * v) / expm1(-t)) / t,
}


def _joe(u, t):
    return -log1p(-((1 - u) ** t))


def _joe_inverse(x, t):
    return 1 - (-expm1(-x)) ** (1 / t)


# Each generator, and its inverse.
GENERATORS = {
    "GH": (lambda u, t: (-log(u)) ** t, lambda x, t: exp(-(x ** (1 / t)))),
    "Clayton": (lambda u, t: u**-t - 1, lambda x, t: (1 + x) ** (-1 / t)),
    "A12": (lambda u, t: (1 / u - 1) ** t, lambda x, t: 1 / (1 + x ** (1 / t))),
    "A14": (lambda u, t: (u ** (-1 / t) - 1) ** t, lambda x, t: (1 + x ** (1 / t)) ** -t),
    "AMH": (lambda u, t: log((1 - t * (1 - u)) / u), lambda x, t: (1 - t) / (exp(x) - t)),
    "Joe": (_joe, _joe_inverse),
    "BB1": (lambda u, t, d: (u**-t - 1) ** d, lambda x, t, d: (1 + x ** (1 / d)) ** (-1 / t)),
    "BB6": (lambda u, t, d: _joe(u, t) ** d, lambda x, t, d: _joe_inverse(x ** (1 / d), t)),
    "BB7": (lambda u, d, t: expm1(d * _joe(u, t)), lambda x, d, t: _joe_inverse(log1p(x) / d, t)),
    "BB8": (
        lambda u, t, d: _joe(d * u, t) - _joe(d, t),
        lambda x, t, d: _joe_inverse(x + _joe(d, t), t) / d,
    ),
}


def _tawn(w, z, t, psi_w, psi_z):
    return (1 - psi_z) * z + psi_w * w * expm1(log1p((psi_z * z / (psi_w * w)) ** t) / t)


def _t_extreme(w, z, rho, nu):
    k, ratio = mp.sqrt((nu + 1) / (1 - rho**2)), (w / z) ** (1 / nu)
    return z * _student_cdf(k * (1 / ratio - rho), nu + 1) - w * _student_cdf(
        k * (rho - ratio), nu + 1
    )


def _husler_reiss(w, z, t):
    return z * mp.ncdf(1 / t + t / 2 * log(z / w)) - w * mp.ncdf(-1 / t - t / 2 * log(w / z))


# ℓ(w, z) − w, which keeps its digits where z ≤ w.
EXCESSES = {
    "Galambos": lambda w, z, t: -z * expm1(-log1p((z / w) ** t) / t),
    "HuslerReiss": _husler_reiss,
    "tEV": _t_extreme,
    "Tawn1": lambda w, z, t, psi: _tawn(w, z, t, 1, psi),
    "Tawn2": lambda w, z, t, psi: _tawn(w, z, t, psi, 1),
    "Tawn3": _tawn,
}
_MIRRORS = {"Tawn1": "Tawn2", "Tawn2": "Tawn1"}


def _partials(function, a, b):
    """A function of two positive numbers, its two slopes and its mixed derivative."""
    step = mp.eps**0.25
    da, db = a * step, b * step
    nw, ne, sw, se = (function(a + i * da, b + j * db) for j in (1, -1) for i in (-1, 1))
    along_a, along_b = (ne + se - nw - sw) / (4 * da), (ne + nw - se - sw) / (4 * db)
    return (nw + ne + sw + se) / 4, along_a, along_b, (ne - nw - se + sw) / (4 * da * db)


def _stable_tail(name, params, w, z):
    """ℓ, ℓ_w, ℓ_z and ℓ_wz."""
    if z > w:
        mirror = _MIRRORS.get(name, name), (params[0], *params[:0:-1])
        value, along_z, along_w, mixed = _stable_tail(*mirror, z, w)
        return value, along_w, along_z, mixed
    excess, along_w, along_z, mixed = _partials(lambda w, z: EXCESSES[name](w, z, *params), w, z)
    return w + excess, 1 + along_w, along_z, mixed


def _generator_slopes(name, params, u):
    """φ, φ′ and φ″."""
    step = min(u, 1 - u) * mp.eps**0.25
    below, at, above = (GENERATORS[name][0](u + k * step, *params) for k in (-1, 0, 1))
    return at, (above - below) / (2 * step), (above - 2 * at + below) / step**2


@cache
def _quantile(u, df):
    if u >= 0.5:
        return -_quantile(1 - u, df) if u > 0.5 else mp.mpf(0)
    if df is None:
        return mp.sqrt(2) * mp.erfinv(2 * u - 1)
    start = special.stdtrit(float(df), float(u))
    return mp.findroot(lambda x: log(_student_cdf(x, df) / u), (start, start * (1 + 1e-9)))


def _elliptical(u, v, rho, df=None):
    x, y = _quantile(u, df), _quantile(v, df)
    if df is None:
        given = rho * x, mp.sqrt(1 - rho**2)
        return mp.npdf(y, *given) / mp.npdf(y), mp.ncdf(y, *given)

    def density(x, df):
        return (1 + x * x / df) ** (-(df + 1) / 2) / (mp.sqrt(df) * mp.beta(0.5, df / 2))

    scale = mp.sqrt((df + x * x) * (1 - rho**2) / (df + 1))
    score = (y - rho * x) / scale
    return density(score, df + 1) / scale / density(y, df), _student_cdf(score, df + 1)


@cache
def _unrotated(name, params, u, v):
    """c(u, v) and h(v|u)."""
    if name in CDFS:
        with mp.workdps(800):
            _, h, _, density = _partials(lambda u, v: CDFS[name](u, v, *params), u, v)
        return density, h
    if name in GENERATORS:
        (a, slope_u, _), (b, slope_v, _) = (_generator_slopes(name, params, t) for t in (u, v))
        _, slope, bend = _generator_slopes(name, params, GENERATORS[name][1](a + b, *params))
        return -bend * slope_u * slope_v / slope**3, slope_u / slope
    if name in EXCESSES:
        value, along_w, along_z, mixed = _stable_tail(name, params, -log(u), -log(v))
        return exp(-value) * (along_w * along_z - mixed) / (u * v), exp(-value) * along_w / u
    return _elliptical(u, v, *params)


def parse(name):
    """The unrotated family, and whether u and v are reflected."""
    bases = "|".join(["Gauss", "Student", *CDFS, *GENERATORS, *EXCESSES])
    survival, base, turn = re.fullmatch(rf"(S?)({bases})(90|270|)", name).groups()
    return base, bool(survival) != (turn == "90"), bool(survival) != (turn == "270")


@mp.workdps(100)
def evaluate(name, params, u, v):
    """ln c, h(v|u) and 1 − h, as floats."""
    (base, flip_u, flip_v), u, v = parse(name), mp.mpf(u), mp.mpf(v)
    params = tuple(map(mp.mpf, params))
    density, h = _unrotated(base, params, 1 - u if flip_u else u, 1 - v if flip_v else v)
    return float(log(density)), *map(float, (1 - h, h) if flip_v else (h, 1 - h))


@mp.workdps(40)
def elliptical_cdf(params, u, v):
    """From the lower bound at ρ = −1, by the integral of ∂C/∂ρ."""
    rho, df = *map(mp.mpf, params), *[None] * (2 - len(params))
    with mp.workdps(100):
        x, y = _quantile(mp.mpf(u), df), _quantile(mp.mpf(v), df)

    def slope(angle):
        square = x * x + ((y - mp.sin(angle) * x) / mp.cos(angle)) ** 2
        return exp(-square / 2) if df is None else (1 + square / df) ** (-df / 2)

    with mp.workdps(25):
        mass = mp.quad(slope, mp.linspace(-mp.pi / 2, mp.asin(rho), 3)) / (2 * mp.pi)
    return float(max(mp.mpf(u) + v - 1, 0) + mass)


@mp.workdps(40)
def _tau(name, params):
    """By the trapezoid rule, which serves for moderate dependence."""
    if name in CDFS:
        nodes = special.expit(np.arange(-30, 30, 0.25))
        weights, cdf, u, v = nodes * (1 - nodes) / 4, CDFS[name], nodes[:, None], nodes
        product = cdf(u + 1e-30j, v, *params).imag * cdf(u, v + 1e-30j, *params).imag
        return 1 - 4e60 * weights @ product @ weights
    params, total = tuple(map(mp.mpf, params)), 0
    for s in np.arange(-3.2, 3.21, 0.08):
        t = 1 / (1 + exp(2 * mp.sinh(s)))
        if name in GENERATORS:
            value, slope, _ = _generator_slopes(name, params, t)
            term = -4 * value / slope
        else:
            value, along_w, along_z, _ = _stable_tail(name, params, t, 1 - t)
            term = along_w * along_z / value**2
        total += 0.16 * mp.cosh(s) * t * (1 - t) * term
    return float(1 - total)


_DEFAULTS = {
    "BB1": {"delta": 1.5},
    "BB6": {"delta6": 1},
    "BB7": {"theta7": 1},
    "BB8": {"delta8": 1},
    "tEV": {"nu": 4},
    "Tawn1": {"psi": 1},
    "Tawn2": {"psi": 1},
    "Tawn3": {"psi_u": 1, "psi_v": 1},
}
_BRACKETS = {
    **dict.fromkeys(["A12", "A14", "BB6", "BB8", "Tawn1", "Tawn2", "Tawn3"], (1, 20)),
    **dict.fromkeys(["FGM", "CubSec", "AMH", "tEV"], (-0.999, 0.999)),
}


@cache
def _solved(name, tau, *extras):
    bracket = _BRACKETS.get(name, (0.02, 20))
    return optimize.brentq(lambda t: _tau(name, (t, *extras)) - tau, *bracket, xtol=1e-13), *extras


def parameters(block):
    """The parameters of a `[[copulas]]` block of moderate τ."""
    base, flip_u, flip_v = parse(block["name"])
    extras = [block.get(key, default) for key, default in _DEFAULTS.get(base, {}).items()]
    return _solved(base, block["tau"] if flip_u == flip_v else -block["tau"], *extras)
