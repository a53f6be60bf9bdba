"""Drawing sequences from a model."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from latentia._numerics import Array, Indices
from latentia._numerics.compiled import ScalarFunctions, call, kernel, scalar_functions
from latentia._numerics.parallel import numerical_work
from latentia._numerics.span import ends_of
from latentia._numerics.unit import Unit
from latentia._validation import generator, whole_number
from latentia.exceptions import SamplingConvergenceError
from latentia.margins import Margin, Regressed
from latentia.markov.kernels import choose
from latentia.pmc.channels.filter import drawn_scores, values_along
from latentia.pmc.model import PMCModel, checked_model
from latentia.pmc.observations import Observations
from latentia.pmc.observing import columns_of, observe
from latentia.pmc.phases import expanded, owned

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
def _draw_states(initial: Array, transitions: Array, uniforms: Array) -> Indices:
    """`transitions` is (K, K, N) for a matrix into each row, or (K, K, 1)."""
    states = np.empty(len(uniforms), dtype=np.int64)
    states[0], varying = choose(initial, uniforms[0]), transitions.shape[2] > 1
    for n in range(1, len(states)):
        states[n] = choose(transitions[states[n - 1], :, n * varying], uniforms[n])
    return states


@kernel
def _link_uniforms(
    copulas: ScalarFunctions, states: Indices, p: Array, q: Array, atoms: Array, shares: Array
) -> None:
    """Turn independent uniforms (p, and its complement q) into the chain's, in place.

    `atoms` has each state's lower and upper ends of the intervals that single values take. After
    such a value the next row follows a fresh point of its interval, and so only the value.
    """
    io, k = np.empty(6), len(atoms)
    io[2], io[3] = p[0], q[0]
    for n in range(1, len(states)):
        if len(shares):
            low, high = atoms[states[n - 1], 0], atoms[states[n - 1], 1]
            at = np.searchsorted(high, io[2])
            if at < len(high) and low[at] < io[2]:
                io[2] = low[at] + shares[n] * (high[at] - low[at])
                io[3] = 1 - io[2]
        io[0], io[1] = p[n], q[n]
        call(copulas, states[n - 1] * k + states[n], io)
        p[n], q[n] = io[2], io[3]


def _atoms(model: PMCModel) -> Array:
    """(K, 2, values) ends. Values too rare or too many to list have points for intervals."""
    values = np.array(getattr(model.margins[0], "atoms", getattr(model.margins[0], "values", [])))
    if (step := model.margins[0].lattice) and not hasattr(model.margins[0], "values"):
        for law in model.margins:
            low, middle, high = law.ppf([1e-12, 0.5, 1 - 1e-12])
            steps = np.arange(
                max(low - middle, -1e4 * step) // step, min(high - middle, 1e4 * step) // step + 2
            )
            values = np.append(values, middle + step * steps)
        values = np.sort(values)[np.diff(np.sort(values), prepend=-np.inf) > step / 2]
    return np.array([[end.p for end in ends_of(law.uniform(values))] for law in model.margins])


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


def _by_state(model: PMCModel, states: Indices, x: Any) -> Iterator[tuple[Indices, Margin]]:
    for state, margin in enumerate(model.margins):
        if len(rows := np.flatnonzero(states == state)):
            yield rows, margin.at(x if x is None else x[rows])


def _linked_intervals(model: PMCModel, states: Indices, x: Any, rng: np.random.Generator) -> Array:
    """As `_link_uniforms`, where covariates give each row its own intervals.

    All rows are redrawn from the same noise until none changes; only those after a change need it.
    """
    (w, share), y = rng.random((2, len(states))), np.full(len(states), np.nan)
    u, rows = Unit(*np.full((2, len(states)), 0.5)), np.arange(len(states))
    while len(rows):
        v, before = Unit(w[rows], 1 - w[rows]), y[rows]
        pairs = np.where(rows, states[rows - 1] * model.K + states[rows], -1)
        for pair, copula in enumerate(model.copulas):
            if copula.n_params and len(own := np.flatnonzero(pairs == pair)):
                given = Unit(u.p[rows[own] - 1], u.q[rows[own] - 1])
                drawn = copula._inv_h(Unit(v.p[own], v.q[own]), given)
                v.p[own], v.q[own] = drawn.p, drawn.q
        for own, margin in _by_state(model, states[rows], x if x is None else x[rows]):
            y[at := rows[own]] = margin.quantile(Unit(v.p[own], v.q[own]))
            low, high = ends_of(margin.uniform(y[at]))
            u.p[at], u.q[at] = (
                a + share[at] * (b - a) for a, b in ((low.p, high.p), (low.q, high.q))
            )
        rows = (
            rows[~(np.abs(y[rows] - before) <= 1e-13 * np.abs(before)) & np.isfinite(y[rows])] + 1
        )
        rows = rows[rows < len(states)]
    return y


def _with_state_margins(
    model: PMCModel, n: int, rng: np.random.Generator, x: Any
) -> tuple[Indices, Array]:
    prior, drivers = model.prior, model.drivers
    initial = drivers.first_laws(prior, x[:1])[:, 0] if drivers else prior.initial
    transitions = drivers.transitions(prior, x) if drivers else prior.transition[..., None]
    states = _draw_states(initial, transitions, rng.random(n))
    if model.joined:
        scores = drawn_scores(model, states, np.arange(n) == 0, rng)
        return states, values_along(model, states, scores, x, rng)
    atoms, regressed = model.margins[0].has_atoms, [law.layer(Regressed) for law in model.margins]
    if model.copulas and atoms and any(regressed):
        return states, _linked_intervals(model, states, x, rng)
    y = np.empty((n, model.d) if model.d > 1 else n)
    if model.copulas:
        u = Unit(w := rng.random(n), 1 - w)
        callbacks: list[Any] = []
        copulas = scalar_functions(model.copulas, _next_uniform, callbacks)
        ends = _atoms(model) if atoms else np.empty((model.K, 2, 0))
        _link_uniforms(copulas, states, u.p, u.q, ends, rng.random(n * atoms))
    for rows, margin in _by_state(model, states, x):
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


def drawn_sequence(
    model: PMCModel, n: int, rng: np.random.Generator, x: Any = None
) -> tuple[Indices, Array]:
    """States and values for n rows, whose design matrix is x."""
    chain = expanded(model)
    states, y = (
        _with_pair_margins(chain, n, rng)
        if model.pair_margins
        else _with_state_margins(chain, n, rng, x)
    )
    if not np.isfinite(y).all():
        row = np.argwhere(~np.isfinite(y))[0, 0]
        raise SamplingConvergenceError(f"the value drawn for row {row} is not finite")
    return owned(chain, states), y


@numerical_work()
def simulate(
    model: PMCModel,
    N: int | None = None,
    seed: int | np.random.Generator | None = None,
    *,
    covariates: Any = None,
) -> tuple[Indices, Array]:
    """States X, of shape (N,), and observations Y, of shape (N,) or (N, d).

    With `covariates`, N defaults to their number of rows. Named categories come as their codes.
    """
    if N is None:
        columns = {} if covariates is None else columns_of(covariates)
        N = max(map(len, columns.values()), default=checked_model(model).N_default)
    n, x = whole_number("N", N, 1, MAX_ROWS // checked_model(model).d), None
    if model.design.names or covariates is not None:
        x = observe(model, Observations(np.zeros(n), [n]), covariates=covariates, start=0).x
    return drawn_sequence(model, n, generator(seed), x)
