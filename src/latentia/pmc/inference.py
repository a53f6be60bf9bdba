"""What a known model says about the hidden states.

`Y` is (N,), (N, d), or a list of such sequences. For a list, per-row results are lists too and
log-likelihoods are summed. NaN marks a missing value.
"""

from typing import Any

import numpy as np

from latentia import markov
from latentia._numerics import Array, Indices
from latentia._numerics.parallel import numerical_work
from latentia._validation import generator
from latentia.errors import IncompatibleObservationError, InputError
from latentia.pmc.model import PMCModel
from latentia.pmc.steps import ChainSteps, observations_for


def _steps(model: PMCModel, Y: Any, whole: bool = False) -> ChainSteps:
    return ChainSteps(model, observations_for(model, Y), whole)


@numerical_work()
def classify(model: PMCModel, Y: Any, *, gap_nodes: int | None = None) -> tuple[Any, Any, float]:
    """The most probable state of each row, P(x_n | Y) as (N, K), and the log-likelihood."""
    steps = _steps(model, Y)
    run = markov.ForwardPass(steps)
    return steps.data.split(run.smooth()), steps.data.split(run.probs.T), run.log_lik


@numerical_work()
def viterbi(model: PMCModel, Y: Any, *, gap_nodes: int | None = None) -> Any:
    """The most probable path of states, taken as a whole."""
    steps = _steps(model, Y)
    return steps.data.split(markov.viterbi(steps))


@numerical_work()
def precompute_weights(model: PMCModel, Y: Any) -> tuple[Any, Any]:
    """W[n, i, j] = q(j, y_{n+1} | i, y_n), and f_pdf[n, i, j] = f_ij(y_n).

    They are for inspection: the recursions make their own weights, in logs.
    """
    steps = _steps(model, Y, whole=True)
    data, k = steps.data, model.K
    log_weights, terms = steps.log_weights(slice(0, len(data)))
    log_f = terms.log_f[:, 1:].reshape(k, -1, len(data))
    if steps.log_evidence is not None:
        log_f = log_f + steps.log_evidence[:, None]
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
    steps = _steps(model, Y)
    run = markov.ForwardPass(steps)
    return steps.data.split(run.probs.T), run.log_lik


@numerical_work()
def backward(model: PMCModel, Y: Any, W: Any = None, *, gap_nodes: int | None = None) -> Any:
    """p(later rows | x_n, y_n) as (N, K), each row scaled to sum to 1. `W` is as in `forward`."""
    steps = _steps(model, Y, whole=True)
    return steps.data.split(markov.backward_messages(steps).T)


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
    steps, rng = _steps(model, Y), generator(rng)
    data, path = steps.data, markov.ForwardPass(steps).sample(rng)
    if not return_y:
        return data.split(path)
    completed: Array = data.y.copy()
    holes = np.isnan(completed).reshape(len(data), -1).any(axis=1)
    for state in np.unique(path[holes]):
        rows = holes & (path == state)
        completed[rows] = model.margin(state).complete(completed[rows], rng)
    return data.split(path), data.split(completed)


def best_matching(scores: Array) -> Indices:
    """The column given to each row, one to one, for the largest total score."""
    from scipy.optimize import linear_sum_assignment  # slow to import

    return linear_sum_assignment(scores, maximize=True)[1]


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
    k = int(max(truth.max(), guess.max())) + 1
    if k > 4096:
        raise InputError(f"{k} distinct labels are too many to be states")
    confusion = np.bincount(truth * k + guess, minlength=k * k).reshape(k, k)
    return float(1 - confusion[np.arange(k), best_matching(confusion)].sum() / len(truth))
