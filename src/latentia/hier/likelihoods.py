"""What the EM needs of the subjects' data, and how plain Python functions provide it."""

import functools
import time
from collections.abc import Callable, Sequence, Sized
from typing import Any, Protocol

import numpy as np
import pandas as pd
from joblib import effective_n_jobs

from latentia._numerics import Array, Indices
from latentia._numerics.parallel import parallel_map
from latentia.exceptions import InputError

_FAILURE_CODE = 1e7  # what functions written for pyEM return where they cannot be evaluated
_WORTH_SHARING = 0.25  # seconds of work in one call, below which workers only add delay


class Likelihoods(Protocol):
    """The subjects' likelihoods. Only parameters go in and only numbers come out, so the data may
    stay wherever the work is done.

    An optional method `gradient(subjects, theta)` gives the values (n, K) and their gradients
    (n, K, D), and then replaces most finite differences.
    """

    @property
    def names(self) -> Sequence[Any]:
        """A label for each subject, for messages."""

    def log_lik(self, subjects: Indices, theta: Array) -> Array:
        """(n, K) values: subject `subjects[i]` at each of the K vectors `theta[i]`."""


def evaluate(likelihoods: Likelihoods, subjects: Indices, theta: Array) -> Array:
    """The log-likelihoods, with −∞ wherever there is no finite value."""
    values = likelihoods.log_lik(subjects, theta)
    return np.where(np.isfinite(values), values, -np.inf)


def derivatives(
    likelihoods: Likelihoods, subjects: Indices, theta: Array, moves: Array, values: Array
) -> tuple[Array, Array]:
    """Slopes (n, K, W) and minus the second derivatives (n, K, W, W), per small move (n, W, D).

    `values` holds the log-likelihoods at `theta` (n, K, D).
    """
    (n, k, d), w = theta.shape, moves.shape[1]

    def around(offsets: Array) -> Array:
        return (theta[:, :, None] + offsets[:, None]).reshape(n, -1, d)

    if gradient := getattr(likelihoods, "gradient", None):
        points = around(np.concatenate([np.zeros((n, 1, d)), moves], axis=1))
        slopes = gradient(subjects, points)[1].reshape(n, k, w + 1, d) @ moves.mT[:, None]
        change = slopes[:, :, :1] - slopes[:, :, 1:]
        return slopes[:, :, 0], (change + change.mT) / 2
    rows, columns = _pairs(w)
    points = around(np.concatenate([moves, -moves, moves[:, rows] + moves[:, columns]], axis=1))
    rises = likelihoods.log_lik(subjects, points).reshape(n, k, -1) - values[..., None]
    up, down, both = rises[..., :w], rises[..., w : 2 * w], rises[..., 2 * w :]
    curvature = -(up + down)[..., None] * np.eye(w)
    mixed = up[..., rows] + up[..., columns] - both
    curvature[..., rows, columns] = curvature[..., columns, rows] = mixed
    return (up - down) / 2, curvature


@functools.cache
def _pairs(size: int) -> tuple[Indices, ...]:
    return np.triu_indices(size, 1)


def arguments_of(subject: Any) -> tuple[Any, ...]:
    """One subject's entry of `all_data`, as the arguments of a fit function."""
    return (subject,) if isinstance(subject, pd.DataFrame) else tuple(subject)


class _FlatPrior:
    def logpdf(self, x: Array) -> float:
        return 0.0


def _values(function: Callable[..., Any], key: str | None, job: tuple[Any, Array]) -> list[float]:
    arguments, theta = job
    if key:
        return [-function(x, *arguments, prior=None, output="all")[key] for x in theta.copy()]
    # "npl" is the one output that every function written for pyEM has.
    flat = _FlatPrior()
    return [-function(x, *arguments, prior=flat, output="npl") for x in theta.copy()]


def _gradients(function: Callable[..., Any], job: tuple[Any, Array]) -> list[Array]:
    return [-np.hstack(function(x, *job[0])) for x in job[1].copy()]


class FunctionLikelihoods:
    """A plain Python `fit_func`, called once for each subject and parameter vector.

    If it has an attribute `nll_and_gradient(params, *subject_args)`, that gives the gradients.
    """

    def __init__(
        self, all_data: Sequence[Any], function: Any, n_jobs: int = 1, key: str | None = None
    ) -> None:
        self.names = range(len(all_data))
        self._arguments = [arguments_of(subject) for subject in all_data]
        self._function, self._key = function, key
        self._n_jobs, self._seconds_each = effective_n_jobs(n_jobs or -1), 0.0
        if hasattr(function, "nll_and_gradient"):
            self.gradient = self._gradient

    def part(self, subjects: slice) -> "FunctionLikelihoods":
        return FunctionLikelihoods(self._arguments[subjects], self._function, 1, self._key)

    def _map(self, work: Callable[..., Any], subjects: Indices, theta: Array) -> Array:
        jobs = [(self._arguments[s], x) for s, x in zip(subjects, theta, strict=True)]
        count, start = theta[..., 0].size, time.perf_counter()
        if self._n_jobs > 1 and count * self._seconds_each > _WORTH_SHARING:
            every = self._n_jobs == effective_n_jobs(-1)
            results = parallel_map(work, jobs, None if every else self._n_jobs)
        else:
            results = [work(job) for job in jobs]
            self._seconds_each = (time.perf_counter() - start) / max(count, 1)
        return np.array(results, dtype=float)

    def log_lik(self, subjects: Indices, theta: Array) -> Array:
        values = self._map(functools.partial(_values, self._function, self._key), subjects, theta)
        if values.size != theta[..., 0].size:
            raise InputError("the fit function must return one number for output='npl'")
        return np.where(values == -_FAILURE_CODE, -np.inf, values).reshape(theta.shape[:2])

    def _gradient(self, subjects: Indices, theta: Array) -> tuple[Array, Array]:
        work = functools.partial(_gradients, self._function.nll_and_gradient)
        both = self._map(work, subjects, theta)
        return both[..., 0], both[..., 1:]

    @property
    def n_trials(self) -> Indices:
        """Each subject's trials: a table's or a design matrix's rows, or the first array's size."""
        counts = []
        for first, *others in self._arguments:
            shape = (len(first),) if isinstance(first, pd.DataFrame) else _shape(first)
            if not shape:
                raise InputError("the trials cannot be counted from the data; give ntrials_total")
            is_design = shape[0] > shape[-1] and [*map(_shape, others[:1])] == [shape[:1]]
            counts.append(shape[0] if is_design else np.prod(shape))
        return np.array(counts)


def _shape(values: Any) -> tuple[int, ...]:
    """An array's shape; for a list of unequal blocks, their total length."""
    if isinstance(values, list | tuple) and len({np.size(part) for part in values}) > 1:
        return (sum(map(np.size, values)),)
    return np.shape(values)


def unwrapped(function: Any) -> tuple[Any, dict[str, Any]]:
    """A fit function, and the keywords that `functools.partial` gave it."""
    if isinstance(function, functools.partial) and not function.args:
        return function.func, function.keywords
    return function, {}


def likelihoods_of(
    all_data: Sequence[Any], function: Any, n_params: int, n_jobs: int, key: str | None = None
) -> Any:
    """The function's own fast likelihoods, if it has a method `likelihoods`; else calls to it."""
    if all_data is None or not len(all_data):
        raise InputError("all_data holds no subjects")
    if isinstance(all_data, pd.DataFrame):
        raise InputError("all_data lists the subjects; give one table of trials to fit_subjects")
    if n_params < 1:
        raise InputError("param_names names no parameters")
    for index, subject in enumerate(all_data):
        arguments = arguments_of(subject)
        if not any(
            len(a) if isinstance(a, Sized) and np.iterable(a) else a is not None for a in arguments
        ):
            raise InputError(f"subject {index} has no data")
    if not callable(function):  # a `ModelSpec` stands for its fit function
        function = getattr(function, "fit", function)
    if not callable(function):
        raise InputError(f"a fit function is needed, not {function!r:.60}")
    inner, options = unwrapped(function)
    if hasattr(inner, "likelihoods") and key is None:
        return inner.likelihoods(all_data, n_params, n_jobs, **options)
    return FunctionLikelihoods(all_data, function, n_jobs, key)
