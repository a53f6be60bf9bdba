"""What a known model says about the hidden states.

`Y` is (N,), (N, d), or a list of such sequences. For a list, per-row results are lists too and
log-likelihoods are summed. NaN marks a missing value. `gap_nodes` fixes the quadrature across
gaps, which is otherwise refined until it is accurate.
"""

from typing import Any

import numpy as np

from latentia import markov
from latentia._numerics import Array, Indices
from latentia._numerics.matching import relabelled
from latentia._numerics.parallel import numerical_work
from latentia._validation import generator
from latentia.exceptions import IncompatibleObservationError, InputError
from latentia.pmc.estimation.posterior import Posterior
from latentia.pmc.model import PMCModel, checked_model
from latentia.pmc.observing import observe
from latentia.pmc.phases import expanded, folded, owned
from latentia.pmc.steps import (
    ChainSteps,
    filter_chain,
    needs_grid,
    warn_if_inaccurate,
)
from latentia.pmc.terms import log_margins


def filtered(model: PMCModel, Y: Any, gap_nodes: int | None, **options: bool) -> markov.ForwardPass:
    """The forward pass over a user's data."""
    run = filter_chain(model, observe(model, Y), gap_nodes, **options)
    warn_if_inaccurate(run.steps)
    return run


@numerical_work()
def classify(model: PMCModel, Y: Any, *, gap_nodes: int | None = None) -> tuple[Any, Any, float]:
    """The most probable state of each row, P(x_n | Y) as (N, K), and the log-likelihood."""
    run = filtered(model, Y, gap_nodes)
    if run.steps.crossing or run.steps.scores or model.phases:
        states = (probs := folded(run.steps.model, Posterior.after(run).probs)).argmax(axis=0)
    else:
        states, probs = run.smooth(), run.probs
    return run.steps.data.split(states), run.steps.data.split(probs.T), run.log_lik


@numerical_work()
def viterbi(model: PMCModel, Y: Any, *, gap_nodes: int | None = None) -> Any:
    """The most probable path of states, taken as a whole.

    With copulas or pair margins, gaps make it approximate: it is the best path through the observed
    rows, and inside a gap each row's most probable state given the two ends. With phases it is
    the best path through those.
    """
    data, model = observe(model, Y), expanded(model)
    if not needs_grid(model, data):
        return data.split(owned(model, markov.viterbi(ChainSteps(model, data, floor=0.0))))
    steps = filtered(model, data, gap_nodes).steps
    path = markov.viterbi(steps)
    probs, pairs = np.eye(model.K)[path].T, np.empty((model.K, model.K, len(path)))
    for inside in steps.crossing.smoothed(steps.crossing.opening(probs), probs, pairs):
        rows = inside.batch.rows
        path[rows] = probs[:, rows].argmax(axis=0)
        if not model.prior.transition.all():  # the rows' own modes may make a forbidden step
            for n in rows[~data.starts[rows]]:
                path[n] = pairs[path[n - 1], :, n].argmax()
    return data.split(owned(model, path))


def require_no_phases(model: PMCModel) -> None:
    if checked_model(model).phases:
        raise InputError("with phases, weights and backward messages are not those of the states")


@numerical_work()
def precompute_weights(model: PMCModel, Y: Any) -> tuple[Any, Any]:
    """W[n, i, j] = q(j, y_{n+1} | i, y_n), and f_pdf[n, i, j] = f_ij(y_n).

    They are for inspection: the recursions make their own weights, in logs.
    """
    require_no_phases(model)
    steps = ChainSteps(model, observe(model, Y), whole=True)
    data, k = steps.data, model.K
    log_weights, terms = steps.log_weights(slice(0, len(data)))
    log_f = terms.log_f[:, 1:] if terms else log_margins(model, data.y, data.x)
    log_f = log_f.reshape(k, -1, len(data))
    if steps.evidence.on_states is not None:
        log_f = log_f + steps.evidence.on_states[:, None]
    densities = np.exp(np.broadcast_to(log_f, log_weights.shape).transpose(2, 0, 1), order="C")
    weights = data.split(np.exp(log_weights.transpose(2, 0, 1), order="C"))
    return [w[1:] for w in weights] if data.many else weights[1:], data.split(densities)


@numerical_work()
def forward(
    model: PMCModel, Y: Any, W: Any = None, f_pdf: Any = None, *, gap_nodes: int | None = None
) -> tuple[Any, float]:
    """P(x_n | rows up to n) as (N, K), and the log-likelihood.

    `W` and `f_pdf` can only be `precompute_weights(model, Y)`, and are not read: rebuilding them
    is as fast, and cannot underflow.
    """
    run = filtered(model, Y, gap_nodes)
    return run.steps.data.split(folded(run.steps.model, filter_of(run)).T), run.log_lik


def filter_of(run: markov.ForwardPass) -> Array:
    """A pass's (K, N) filter, made right inside the gaps too. Call it before any smoothing."""
    if not (crossing := run.steps.crossing):
        return run.probs
    probs = run.probs.copy()
    for inside in crossing.filtered(crossing.opening(probs)):
        probs[:, inside.batch.rows] = crossing.by_state(inside.masses).T
    return probs


def backward_of(steps: ChainSteps, filter_: Array, probs: Array) -> Array:
    """(K, N) backward messages. Inside a gap they are what turns the filter into `probs`."""
    messages = markov.backward_messages(steps)
    rows = steps.data.gaps.rows
    ratios = probs[:, rows] / (filter_[:, rows] + 1e-300)
    messages[:, rows] = ratios / ratios.sum(axis=0)
    return messages


@numerical_work()
def backward(model: PMCModel, Y: Any, W: Any = None, *, gap_nodes: int | None = None) -> Any:
    """p(later rows | x_n, y_n) as (N, K), each row scaled to sum to 1. `W` is as in `forward`."""
    require_no_phases(model)
    data = observe(model, Y)
    if not needs_grid(model, data):
        return data.split(markov.backward_messages(ChainSteps(model, data, whole=True)).T)
    run = filtered(model, data, gap_nodes)
    return data.split(backward_of(run.steps, filter_of(run), Posterior.after(run).probs).T)


def _is_many(messages: Any) -> bool:
    return isinstance(messages, list) and np.ndim(messages[0]) == 2


def smooth(alpha_hat: Any, beta_hat: Any) -> Any:
    """P(x_n | Y) from the results of `forward` and `backward`."""
    if _is_many(alpha_hat):
        return [smooth(*pair) for pair in zip(alpha_hat, beta_hat, strict=True)]
    product = np.multiply(alpha_hat, beta_hat)
    totals = product.sum(axis=1, keepdims=True)
    if not totals.all():
        raise IncompatibleObservationError(
            f"the two messages underflow at row {totals.argmin()}; classify does not"
        )
    return product / totals


def joint_posteriors(alpha_hat: Any, W: Any, beta_hat: Any) -> Any:
    """P(x_n = i, x_{n+1} = j | Y) as (N − 1, K, K).

    A step whose weights all underflowed gets the product of its two rows' posteriors.
    """
    if _is_many(alpha_hat):
        return [joint_posteriors(*parts) for parts in zip(alpha_hat, W, beta_hat, strict=True)]
    pairs = np.asarray(alpha_hat)[:-1, :, None] * W * np.asarray(beta_hat)[1:, None, :]
    if len(lost := np.flatnonzero(~(pairs.sum(axis=(1, 2)) > 1e-300))):
        probs = smooth(alpha_hat, beta_hat)
        pairs[lost] = probs[lost, :, None] * probs[lost + 1, None, :]
    return pairs / pairs.sum(axis=(1, 2), keepdims=True)


def mpm(gamma: Any) -> Any:
    """The most probable state of each row."""
    return [mpm(probs) for probs in gamma] if _is_many(gamma) else np.argmax(gamma, axis=1)


@numerical_work()
def sample_posterior(
    model: PMCModel,
    Y: Any,
    rng: np.random.Generator | int | None = None,
    *,
    W: Any = None,
    f_pdf: Any = None,
    alpha_hat: Any = None,
    gap_nodes: int | None = None,
    return_y: bool = False,
) -> Any:
    """One path from P(X | Y); with `return_y`, also a copy of Y with its missing values drawn.

    `W`, `f_pdf` and `alpha_hat` are as `W` in `forward`.
    """
    run = filtered(model, Y, gap_nodes)
    paths, values = draw(run, generator(rng), 1, return_y)
    data, paths = run.steps.data, owned(run.steps.model, paths)
    if not return_y:
        return data.split(paths[0])
    completed = data.y.copy()
    completed[data.incomplete] = values[0]
    return data.split(paths[0]), data.split(completed)


def draw(
    run: markov.ForwardPass, rng: np.random.Generator, count: int, values: bool = True
) -> tuple[Indices, Array]:
    """(count, N) paths from a filtered chain, and the values of its incomplete rows along each."""
    model, data = run.steps.model, run.steps.data
    paths = run.sample(rng, count)
    if run.steps.crossing:
        return paths, run.steps.crossing.draw(paths, rng)
    rows = data.incomplete[: None if values else 0]
    if run.steps.scores and len(rows):
        return paths, np.array([run.steps.scores.draw(path, rng) for path in paths])
    completed, states = np.repeat(data.y[rows][None], count, axis=0), paths[:, rows]
    for state in np.unique(states):
        chosen = states == state
        law = model.margin(state, state).at(data.x_at(rows[np.nonzero(chosen)[1]]))
        completed[chosen] = law.complete(completed[chosen], rng)
    return paths, completed


def error_rate(X_true: Any, X_hat: Any) -> float:
    """The share of rows that differ, under the one-to-one relabelling that makes it least."""
    codes = []
    for labels in (X_true, X_hat):
        nested = isinstance(labels, list) and len(labels) and np.ndim(labels[0])
        flat = np.concatenate(labels, axis=None) if nested else np.ravel(labels)
        codes.append(np.unique(flat, return_inverse=True)[1])
    truth, guess = codes
    if len(truth) != len(guess) or not len(truth):
        raise InputError(f"cannot compare {len(truth)} true labels with {len(guess)} estimated")
    return float(np.mean(relabelled(guess, truth) != truth))
