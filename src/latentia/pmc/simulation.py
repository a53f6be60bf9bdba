"""Drawing sequences from a model."""

from typing import Any

import numpy as np

from latentia._numerics import Array, Indices
from latentia._numerics.compiled import ScalarFunctions, call, kernel, scalar_functions
from latentia._numerics.parallel import numerical_work
from latentia._numerics.unit import Unit
from latentia._validation import generator, whole_number
from latentia.exceptions import SamplingConvergenceError
from latentia.markov.kernels import choose
from latentia.pmc.model import PMCModel, checked_model

MAX_ROWS = 500_000_000


# Scalar operations on a buffer that holds w, 1 − w, u, 1 − u, y and ln f.


def _next_uniform(copula: Any, io: Any) -> None:
    v = copula._inv_h(Unit(io[0], io[1]), Unit(io[2], io[3]))
    io[2], io[3] = v.p, v.q


def _quantile(margin: Any, io: Any) -> None:
    io[4] = margin.quantile(Unit(io[2], io[3]))


def _uniform(margin: Any, io: Any) -> None:
    u = margin.uniform(io[4])
    io[2], io[3] = u.p, u.q


def _log_density(margin: Any, io: Any) -> None:
    io[5] = margin.log_density(io[4])


@kernel
def _draw_states(initial: Array, transition: Array, uniforms: Array) -> Indices:
    states = np.empty(len(uniforms), dtype=np.int64)
    states[0] = choose(initial, uniforms[0])
    for n in range(1, len(states)):
        states[n] = choose(transition[states[n - 1]], uniforms[n])
    return states


@kernel
def _link_uniforms(copulas: ScalarFunctions, k: int, states: Indices, p: Array, q: Array) -> None:
    """Turn independent uniforms (p, and its complement q) into the chain's, in place."""
    io = np.empty(6)
    io[2], io[3] = p[0], q[0]
    for n in range(1, len(states)):
        io[0], io[1] = p[n], q[n]
        call(copulas, states[n - 1] * k + states[n], io)
        p[n], q[n] = io[2], io[3]


@kernel
def _draw_pairs(
    log_joint: Array,
    state: int,
    partner: int,
    log_density: ScalarFunctions,
    uniform: ScalarFunctions,
    quantile: ScalarFunctions,
    copulas: ScalarFunctions,
    noise: Array,
) -> tuple[Indices, Array]:
    """With pair margins the next state depends on the value, so the two are drawn in turn."""
    k, length = len(log_joint), noise.shape[1]
    states, y, io, law = np.empty(length, np.int64), np.empty(length), np.empty(6), np.empty(k)
    for n in range(length):
        if n > 0:
            partner, top = state, -np.inf
            for j in range(k):
                call(log_density, partner * k + j, io)
                law[j] = log_joint[partner, j] + min(io[5], 1e300)
                top = max(top, law[j])
            for j in range(k):
                law[j] = np.exp(law[j] - top)
            state = choose(law, noise[0, n])
        if n > 0 and len(copulas.addresses):
            io[0], io[1] = noise[1, n], 1 - noise[1, n]
            call(uniform, partner * k + state, io)
            call(copulas, partner * k + state, io)
        else:
            io[2], io[3] = noise[1, n], 1 - noise[1, n]
        call(quantile, state * k + partner, io)
        states[n], y[n] = state, io[4]
    return states, y


def _with_state_margins(model: PMCModel, n: int, rng: np.random.Generator) -> tuple[Indices, Array]:
    states = _draw_states(model.prior.initial, model.prior.transition, rng.random(n))
    y = np.empty((n, model.d) if model.d > 1 else n)
    if model.copulas:
        u = Unit(w := rng.random(n), 1 - w)
        callbacks: list[Any] = []
        copulas = scalar_functions(model.copulas, _next_uniform, callbacks)
        _link_uniforms(copulas, model.K, states, u.p, u.q)
    for state, margin in enumerate(model.margins):
        if len(rows := np.flatnonzero(states == state)):
            drawn = Unit(u.p[rows], u.q[rows]) if model.copulas else None
            y[rows] = margin.quantile(drawn) if drawn else margin.rvs(len(rows), rng)
    return states, y


def _with_pair_margins(model: PMCModel, n: int, rng: np.random.Generator) -> tuple[Indices, Array]:
    state, partner = divmod(choose(model.prior.joint.ravel(), rng.random()), model.K)
    if model.d > 1:
        return _with_pair_vectors(model, n, rng, state, partner)
    callbacks: list[Any] = []
    density, cdf, ppf = (
        scalar_functions(model.margins, operation, callbacks)
        for operation in (_log_density, _uniform, _quantile)
    )
    copulas, noise = scalar_functions(model.copulas, _next_uniform, callbacks), rng.random((2, n))
    return _draw_pairs(np.log(model.prior.joint), state, partner, density, cdf, ppf, copulas, noise)


@kernel
def _follow(log_weights: Array, state: int, partner: int, uniforms: Array) -> Indices:
    """The margin (state, partner) of each row, when row n would weigh `log_weights[n, margin]`."""
    k = log_weights.shape[2]
    margins, law = np.empty(len(uniforms), np.int64), np.empty(k)
    for n in range(len(uniforms)):
        margins[n] = state * k + partner
        top = log_weights[n, margins[n]].max()
        for j in range(k):
            law[j] = np.exp(log_weights[n, margins[n], j] - top)
        state, partner = choose(law, uniforms[n]), state
    return margins


def _with_pair_vectors(
    model: PMCModel, n: int, rng: np.random.Generator, state: int, partner: int
) -> tuple[Indices, Array]:
    """Without a copula every margin's value can be drawn ahead; the chain then picks among them."""
    k, pieces = model.K, []
    log_joint = np.log(model.prior.joint)
    for start in range(0, n, length := 2 + 2**18 // (k * k * max(k, model.d))):
        size = min(length, n - start) + 1
        values = np.array([margin.rvs(size, rng) for margin in model.margins])
        log_weights = np.empty((size, k * k, k))
        for i, previous, j in np.ndindex(k, k, k):
            log_f = model.margin(i, j).log_density(values[i * k + previous])
            log_weights[:, i * k + previous, j] = log_joint[i, j] + log_f
        chosen = _follow(log_weights, state, partner, rng.random(size))
        pieces.append((chosen[:-1] // k, values[chosen[:-1], np.arange(size - 1)]))
        state, partner = divmod(int(chosen[-1]), k)
    states, rows = zip(*pieces, strict=True)
    return np.concatenate(states), np.concatenate(rows)


@numerical_work()
def simulate(
    model: PMCModel, N: int | None = None, seed: int | np.random.Generator | None = None
) -> tuple[Indices, Array]:
    """States X, of shape (N,), and observations Y, of shape (N,) or (N, d)."""
    checked_model(model)
    n = whole_number("N", model.N_default if N is None else N, 1, MAX_ROWS // model.d)
    draw = _with_pair_margins if model.pair_margins else _with_state_margins
    states, y = draw(model, n, generator(seed))
    if not np.isfinite(y).all():
        row = np.argwhere(~np.isfinite(y))[0, 0]
        raise SamplingConvergenceError(f"the value drawn for row {row} is not finite")
    return states, y
