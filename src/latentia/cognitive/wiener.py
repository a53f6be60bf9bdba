"""The first passage of a Wiener process with unit noise, between boundaries at 0 and a."""

import math
from typing import Any

import numpy as np

from latentia._numerics import Array
from latentia._numerics.compiled import kernel
from latentia._numerics.lanes import exp, inlined, sin_pi
from latentia.cognitive.ranges import POSITIVE, UNIT


@inlined
def unit_passage(
    scaled: float, rate: float, z: float, sine: float, c: float
) -> tuple[float, float, float]:
    """The density of reaching 0 with no drift and a = 1, as (e, f, g) with density f·√g·exp(e).

    The time is `scaled`, and `rate` is 2 over it; `sine` is π sin πz, and `c` is 2 cos πz. The
    series are those of Navarro and Fuss (2009), each with the terms that matter where it is used.
    """
    # In SIMD both series are always worked out, so they share an exponential.
    early, decay = scaled < 0.5, math.pi**2 / 2 * scaled
    q, high = exp((z - 1) * rate if early else -decay), exp(-(1 + z) * rate)
    far = q * high
    images = z + q * (z - 2 + q * far * (z - 4 + q * far * far * (z - 6)))
    images += high * (z + 2 + high * far * (z + 4))
    square = q * q
    cube = q * square
    waves = 1 + cube * (c + c + cube * square * (3 * c * c - 3))
    return (
        -(z * z * rate / 4 if early else decay),
        images if early else sine * waves,
        rate**3 / (16 * math.pi) if early else 1.0,
    )


@inlined
def lower_passage(t: float, v: float, a: float, z: float, sv: float) -> tuple[float, float]:
    """The density of reaching 0 at t > 0, as (e, f) with density f·exp(e), so that tails survive.

    The start is z·a, and the drift is normal around v with standard deviation sv.
    """
    spread, sine, c = 1 + sv * sv * t, math.pi * sin_pi(min(z, 1 - z)), 2 * sin_pi(0.5 - z)
    drift = ((a * z * sv) ** 2 - 2 * v * a * z - v * v * t) / (2 * spread)
    exponent, series, square = unit_passage(t / (a * a), 2 * a * a / t, z, sine, c)
    return drift + exponent, series * math.sqrt(square / (spread * a**4))


@kernel
def _log_densities(t: Array, v: Array, a: Array, z: Array, sv: Array) -> Array:
    out = np.where(np.isnan(t), np.nan, -np.inf)
    for n in range(len(t)):
        if t[n] > 0:
            exponent, factor = lower_passage(t[n], v[n], a[n], z[n], sv[n])
            out[n] = exponent + math.log(max(factor, 0.0))
    return out


def wfpt_sv_logpdf(rt: Any, v: Any, a: Any, z: Any, sv: Any = 0.0) -> Any:
    """The log density of reaching the lower boundary after the decision time `rt`."""
    for name, bounds, value in (("a", POSITIVE, a), ("z", UNIT, z), ("sv", POSITIVE, sv)):
        bounds.check(name, value)
    arrays = np.broadcast_arrays(rt, v, a, z, sv)
    return _log_densities(*(x.astype(float).ravel() for x in arrays)).reshape(arrays[0].shape)[()]


def wfpt_logpdf(rt: Any, v: Any, a: Any, z: Any) -> Any:
    """The same for a fixed drift."""
    return wfpt_sv_logpdf(rt, v, a, z)


@kernel
def walk(v: Array, a: Array, z: Array, dt: Array, n_steps: Array, rng: Any, paths: Array) -> Any:
    """Decision times, NaN where there is none after `n_steps`, and which ended at the top.

    A step also ends the walk with the chance that the path touched a boundary within it, which
    removes the bias of plain Euler steps. `paths` (n, steps + 1) is filled unless it is empty.
    """
    times, top = np.full(len(v), np.nan), np.zeros(len(v), np.int64)
    for n in range(len(v)):
        x, root = z[n] * a[n], math.sqrt(dt[n])
        for k in range(n_steps[n]):
            if len(paths):
                paths[n, k] = x
            new = x + v[n] * dt[n] + root * rng.standard_normal()
            upper = x + new > a[n]
            gap = 2 * ((a[n] - x) * (a[n] - new) if upper else x * new) / dt[n]
            if gap <= 0 or (gap < 25 and rng.standard_exponential() > gap):
                times[n], top[n] = (k + rng.random()) * dt[n], upper
                break
            x = new
    return times, top
