"""`fit` as a scikit-learn estimator."""

from __future__ import annotations

from typing import Any

import numpy as np

from latentia import pmc
from latentia._checkpoints import finished
from latentia._numerics import Array
from latentia._validation import whole_number
from latentia.exceptions import InputError
from latentia.pmc.observing import columns_of
from latentia.regimes import FitResult, fit

try:
    from sklearn.base import BaseEstimator, DensityMixin
    from sklearn.utils import check_random_state
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError as error:
    raise ImportError(
        "latentia.RegimeModel needs scikit-learn 1.6 or later: pip install 'latentia[sklearn]'"
    ) from error


def _refuse_lengths(X: Any, y: Any) -> None:
    """hmmlearn's second argument is `lengths`, which would be ignored here."""
    if hasattr(X, "shape") and hasattr(y, "__len__") and len(y) != X.shape[0]:
        raise InputError(f"y has {len(y)} rows, and X {X.shape[0]}; give sequences as lengths=")


class RegimeModel(DensityMixin, BaseEstimator):
    """Hidden regimes in rows that are in time order. The options are those of `latentia.fit`.

    `covariates` lists the columns of X, by name or position, that are covariates and not channels;
    so they pass through pipelines and splits with their rows. `y` is ignored, as by any clusterer:
    known states go to `fit` as `labels`. Methods take `lengths` for sequences that lie end to end.

    After `fit`, `result_` is the `FitResult`, `model_` its chain and `states_` the states' names.
    """

    def __init__(
        self,
        states: Any = "auto",
        *,
        margins: Any = "auto",
        copulas: Any = "auto",
        pair_margins: bool = False,
        covariates: Any = None,
        season: Any = None,
        effects: Any = "auto",
        fixed: Any = None,
        forbidden: Any = None,
        resolution: Any = "auto",
        atoms: Any = "auto",
        durations: Any = "geometric",
        max_iter: int = 1000,
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.states, self.margins, self.copulas = states, margins, copulas
        self.pair_margins, self.covariates, self.season = pair_margins, covariates, season
        self.effects, self.fixed, self.forbidden = effects, fixed, forbidden
        self.resolution, self.atoms, self.durations = resolution, atoms, durations
        self.max_iter, self.n_jobs, self.random_state = max_iter, n_jobs, random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _covariate_places(self, X: Any) -> list[int]:
        given = [] if self.covariates is None else self.covariates
        given, names = given if np.ndim(given) else [given], [*getattr(X, "columns", ())]
        if absent := [key for key in given if isinstance(key, str) and key not in names]:
            raise InputError(f"X has no column {absent[0]!r} to take as a covariate")
        d = X.shape[1]
        return [
            names.index(key)
            if isinstance(key, str)
            else whole_number("covariates", key, -d, d - 1) % d
            for key in given
        ]

    def _arguments(self, X: Any, lengths: Any, reset: bool = False) -> dict[str, Any]:
        """The data and their covariates, as `fit` and `apply` take them."""
        framed = hasattr(X, "iloc") and X.ndim == 2  # which keeps its index and its categories
        checks = {"ensure_all_finite": "allow-nan", "ensure_min_samples": 1 + reset}
        X = validate_data(self, X, reset=reset, skip_check_array=framed, **{} if framed else checks)
        if reset:
            self._places = self._covariate_places(X)
        cells = X.iloc if framed else X
        channels = [c for c in range(X.shape[1]) if c not in self._places]
        data = cells[:, channels]
        if lengths is not None:
            lengths = [whole_number("lengths", n, 1) for n in np.ravel(lengths).tolist()]
            if sum(lengths) != len(X):
                raise InputError(f"lengths add up to {sum(lengths)}, and X has {len(X)} rows")
            ends = np.cumsum(lengths)
            data = [cells[end - n : end, channels] for n, end in zip(lengths, ends, strict=True)]
        if not self._places:
            return {"data": data}
        columns = columns_of(cells[:, self._places])
        names = columns if reset else [each.name for each in self.model_.design.covariates]
        values = [getattr(column, "array", column) for column in columns.values()]
        return {"data": data, "covariates": dict(zip(names, values, strict=True))}

    def _seed(self, random_state: Any) -> int:
        if isinstance(random_state, int | np.integer):
            return int(random_state)
        return int(check_random_state(random_state).randint(2**31 - 1))

    def fit(self, X: Any, y: Any = None, *, lengths: Any = None, labels: Any = None) -> RegimeModel:
        """Find the model. `labels` has each row's state, or a missing value where it is unknown."""
        arguments = self._arguments(X, lengths, reset=True)
        _refuse_lengths(X, y)
        options = self.get_params(deep=False) | {"covariates": None, "labels": labels}
        options["seed"] = self._seed(options.pop("random_state"))
        if hasattr(labels, "array"):  # rows go by position, since a step may have dropped the index
            options["labels"] = labels.array
        self.result_ = finished(fit(**options | arguments, progress=False))
        self.model_, self.states_ = self.result_.model, self.result_.state_names
        self.n_states_, self.converged_ = self.result_.n_states, self.result_.converged
        return self

    def _applied(self, X: Any, lengths: Any) -> FitResult:
        check_is_fitted(self, "result_")
        return self.result_.apply(**self._arguments(X, lengths))

    def predict_proba(self, X: Any, *, lengths: Any = None) -> Array:
        """P(state | all rows of X), with a column for each of `states_`."""
        return self._applied(X, lengths).probs

    def predict(self, X: Any, *, lengths: Any = None) -> Any:
        """The most probable state of each row."""
        likeliest = self.predict_proba(X, lengths=lengths).argmax(axis=1)
        return self.states_[likeliest]

    def fit_predict(self, X: Any, y: Any = None, *, lengths: Any = None, labels: Any = None) -> Any:
        """`fit`, and then the state of each row, given the labels too."""
        likeliest = self.fit(X, y, lengths=lengths, labels=labels).result_.probs.argmax(axis=1)
        return self.states_[likeliest]

    def score(self, X: Any, y: Any = None, *, lengths: Any = None) -> float:
        """The log-likelihood of X, per row."""
        _refuse_lengths(X, y)
        applied = self._applied(X, lengths)
        return applied.log_lik / len(applied.dataset.observations)

    def sample(
        self, n_samples: int = 1, random_state: Any = None, *, covariates: Any = None
    ) -> tuple[Any, Any]:
        """A sequence of shape (n_samples, channels) and its states, with any `covariates`' rows."""
        check_is_fitted(self, "result_")
        seed = self._seed(self.random_state if random_state is None else random_state)
        states, y = pmc.simulate(self.model_, n_samples, seed, covariates=covariates)
        return self.result_.dataset.decoded(y.reshape(len(y), -1)), self.states_[states]
