"""Elementary and special functions that run both on arrays and, compiled, on scalars."""

import functools
from typing import Any

import llvmlite.binding
import numpy as np
from numba import extending, types
from scipy import special
from scipy.special import cython_special

from latentia._numerics.compiled import formula, when_compiled

LOG_ROOT_2PI = 0.5 * float(np.log(2 * np.pi))
# Below this x, ln(1 − exp(−eˣ)) and its kin equal x to rounding error, and eˣ nears underflow.
LINEAR = -600.0


def where(condition: Any, if_true: Any, if_false: Any) -> Any:
    """`np.where`, which in compiled code would allocate an array for each scalar."""
    return np.where(condition, if_true, if_false)


@when_compiled(where)
def _scalar_where(condition: Any, if_true: Any, if_false: Any) -> Any:
    return if_true if condition else if_false


def anywhere(condition: Any) -> Any:
    """`np.any`, for arrays and compiled scalars."""
    return np.any(condition)


@when_compiled(anywhere)
def _scalar_anywhere(condition: Any) -> Any:
    return condition


@formula
def log1p_exp(x: Any) -> Any:
    """ln(1 + eˣ)."""
    return np.maximum(x, 0.0) + np.log1p(np.exp(-np.abs(x)))


@formula
def log1m_exp(x: Any) -> Any:
    """ln(1 − eˣ) for x ≤ 0."""
    return -np.log1p(1.0 / np.expm1(np.abs(x)))


@formula
def log_expm1(x: Any) -> Any:
    """ln(eˣ − 1) for x ≥ 0."""
    return x + np.log(-np.expm1(-x))


@formula
def log_add_exp(a: Any, b: Any) -> Any:
    """ln(eᵃ + eᵇ) for finite a or b; several times faster than NumPy's on arrays."""
    return np.maximum(a, b) + np.log1p(np.exp(-np.abs(a - b)))


@formula
def positive_root(a: Any, b: Any, c: Any) -> tuple[Any, Any]:
    """The root of ax² + bx = c for a, c > 0, as a numerator and a denominator."""
    large = np.abs(b) + np.sqrt(b * b + 4 * a * c)
    return where(b > 0, 2 * c, large), where(b > 0, large, 2 * a)


def weighted(weights: Any, slopes: Any) -> Any:
    """Their product, in which a row of no weight counts for nothing even if it has no slope."""
    product = weights * slopes
    return product if np.isfinite(product.sum()) else np.where(np.isfinite(product), product, 0)


def log_sum_exp(terms: Any, axis: int) -> Any:
    """ln Σ exp along an axis of an array; −∞ where every term is."""
    top = np.maximum(terms.max(axis=axis, keepdims=True), -1e300)
    shares = terms - top
    return np.log(np.exp(shares, out=shares).sum(axis=axis)) + top.squeeze(axis)


def _link(name: str, n_arguments: int) -> None:
    """Let compiled code call a `scipy.special` function, by a symbol that can be cached."""
    signature = f'"double ({"double, " * n_arguments}int'
    exported = next(
        key
        for key, capsule in cython_special.__pyx_capi__.items()
        if key.removeprefix("__pyx_fuse_").lstrip("0123456789_") == name
        and signature in repr(capsule)
    )
    address = extending.get_cython_function_address(cython_special.__name__, exported)
    llvmlite.binding.add_symbol(f"latentia_{name}", address)
    external = types.ExternalFunction(
        f"latentia_{name}", types.float64(*[types.float64] * n_arguments, types.intc)
    )
    wrappers: list[Any] = [
        lambda x: external(x, 0),
        lambda a, x: external(a, x, 0),
        lambda a, b, x: external(a, b, x, 0),
    ]
    when_compiled(getattr(special, name))(wrappers[n_arguments - 1])


for _name in ("ndtr", "ndtri", "log_ndtr", "gammaln"):
    _link(_name, 1)
for _name in ("stdtr", "stdtrit", "gammainc", "gammaincc", "gammaincinv", "gammainccinv"):
    _link(_name, 2)
for _name in ("betainc", "betaincinv"):
    _link(_name, 3)


@functools.cache
def gauss_legendre(n_nodes: int) -> tuple[Any, Any]:
    """Nodes and weights on (0, 1)."""
    nodes, weights = np.polynomial.legendre.leggauss(n_nodes)
    return (nodes + 1) / 2, weights / 2


@functools.cache
def tanh_sinh(n_nodes: int) -> tuple[Any, Any, Any]:
    """Nodes on (0, 1) that crowd to both ends, their complements, and weights."""
    t, step = np.linspace(-3.2, 3.2, n_nodes, retstep=True)
    nodes = special.expit(np.pi * np.sinh(t))
    return nodes, nodes[::-1], step * np.pi * np.cosh(t) * nodes * nodes[::-1]


@functools.cache
def gauss_hermite(n_nodes: int) -> tuple[Any, Any]:
    """Nodes and weights for the mean under a standard normal law."""
    nodes, weights = np.polynomial.hermite_e.hermegauss(n_nodes)
    return nodes, weights / weights.sum()
