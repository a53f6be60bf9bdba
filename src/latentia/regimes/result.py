"""What `fit` returns."""

from __future__ import annotations

import math
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from latentia import pmc
from latentia._files import PathLike
from latentia._numerics import Array
from latentia._numerics.parallel import numerical_work, on_cluster
from latentia._shown import Shown
from latentia._validation import whole_number
from latentia.exceptions import InputError
from latentia.pmc.observing import columns_of, typed
from latentia.pmc.steps import filter_chain, needs_grid
from latentia.pmc.tables import Labels
from latentia.pmc.uncertainty.errors import as_frame, estimates
from latentia.regimes import summary
from latentia.regimes.blend import blended
from latentia.regimes.candidate import improve
from latentia.regimes.checks.states import StatesTest, states_test
from latentia.regimes.checks.trial import Trial
from latentia.regimes.checks.verdict import Verdict, check
from latentia.regimes.dataset import Dataset, by_name
from latentia.regimes.record import Record, findings_on, measured

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

# Standard errors cost two passes over the data for each parameter. A summary includes them unasked
# up to this many parameters, and this many parameters × states × cells; cells count for more
# where gaps must be integrated out.
_SHOWN_PARAMETERS, _SHOWN_WORK, _GAP_COST = 100, 3e7, 30
_SHOWN_CATEGORIES = 12


def _require_times(index: Any, last: Any, covariates: Any) -> None:
    """Dates must be the forecast's. So must years, quarters and the like under the same name."""
    named = index.name not in (None, "row", "step")
    for column in columns_of(covariates).values():
        given: Any = getattr(column, "index", None)
        dated = hasattr(index, "year") and isinstance(given, type(index))
        alike = dated or (named and getattr(given, "name", None) == index.name)
        if not alike:
            continue
        wrong = index != given
        if index.dtype.kind == "f" and given.dtype.kind in "if":  # either may have been rounded
            wrong = ~(np.abs(index.to_numpy() - given.to_numpy()) < abs(index[0] - last) / 2)
        if wrong.any():
            raise InputError(
                f"the future covariates have a row for {given[wrong][0]} where the forecast "
                f"has {index[wrong][0]}; align them, or leave out their times"
            )


def _trusted(laws: Any) -> Any:
    if laws.quad_error == math.inf:
        raise InputError(
            "this model's dependence is too close to perfect to say anything of unobserved rows; "
            "fit with copulas=None (--copulas none)"
        )
    return laws


class FitResult(Shown):
    """A fitted chain, with what it says about each row.

    States are numbered by the mean of their rows (in the first channel), unless labels or
    constraints settle their order. Per-row results have the
    form of the input: pandas objects on the same index, and a list for a list of sequences.
    """

    def __init__(
        self,
        model: pmc.PMCModel,
        record: Record,
        dataset: Dataset | None,
        fitted_here: bool = False,
    ) -> None:
        """`fitted_here` says that `fit` made the model from these very data."""
        self._fitted_here, self.exact = fitted_here, record.exact
        self.model, self.record, self._dataset = model, record, dataset
        self.columns, self.options, self.findings = record.columns, record.options, record.findings
        self.log_lik, self.n_obs, self.n_missing = record.log_lik, record.n_obs, record.n_missing
        self.converged, self.reason = record.converged, record.reason
        self.n_states, self.n_params = model.K, model.n_params
        self.aic = 2 * self.n_params - 2 * self.log_lik
        self.bic = self.n_params * math.log(self.n_obs or 1) - 2 * self.log_lik

    @property
    def dataset(self) -> Dataset:
        if self._dataset is None:
            raise InputError("a model file holds no data: pass them, as in load(path, data)")
        return self._dataset

    @cached_property
    def probs(self) -> Array:
        """The smoothed probabilities as one bare (N, K) array, all sequences end to end."""
        probs = pmc.classify(self.model, self.dataset.observations)[1]
        return np.concatenate(probs) if isinstance(probs, list) else probs

    @cached_property
    def state_names(self) -> Array:
        """The states' numbers; or their labels, as numbers or booleans if they were."""
        return typed(self.model.state_names)

    def _labelled(self, rows: Any) -> Any:
        joined = np.concatenate(rows) if isinstance(rows, list) else rows
        named = self.state_names[joined] if joined.ndim == 1 else joined
        return self.dataset.labelled(named, "state", self.state_names)

    @cached_property
    def smoothed_probs(self) -> Any:
        """P(state | all rows)."""
        return self._labelled(self.probs)

    @cached_property
    def filtered_probs(self) -> Any:
        """P(state | rows up to this one): what could have been known at the time."""
        return self._labelled(pmc.forward(self.model, self.dataset.observations)[0])

    @cached_property
    def states(self) -> Any:
        """The most probable state of each row."""
        return self._labelled(self.probs.argmax(axis=1))

    @cached_property
    def path(self) -> Any:
        """The most probable sequence of states (Viterbi)."""
        return self._labelled(pmc.viterbi(self.model, self.dataset.observations))

    @property
    def candidates(self) -> pd.DataFrame:
        """The models that were tried, best first."""
        import pandas as pd  # half a second to import, which array users need not wait for

        return pd.DataFrame(self.record.candidates)

    @numerical_work()
    def apply(self, data: Any, **sides: Any) -> FitResult:
        """The model on other data, with `covariates`, `labels` or `start` as in `pmc.observe`."""
        many = isinstance(data, list | tuple)
        data = (
            [by_name(piece, self.columns) for piece in data]
            if many
            else by_name(data, self.columns)
        )
        dataset = Dataset.of(data, self.model, **sides)
        fields = measured(self.model, dataset.observations)[1]
        fields["findings"] = findings_on(self.record, fields, dataset.step)
        return FitResult(self.model, self.record.model_copy(update=fields), dataset)

    def predict(self, data: Any, **sides: Any) -> Any:
        """The most probable state of each row of other data. The options are `apply`'s."""
        return self.apply(data, **sides).states

    def score(self, data: Any, **sides: Any) -> float:
        """The log-likelihood of other data. The options are `apply`'s."""
        return self.apply(data, **sides).log_lik

    def stream(self, alpha: float = 1e-3, *, resume: bool = False, start: int = 0) -> pmc.Stream:
        """A filter for live rows, which flags those whose p-value is under `alpha`.

        It begins a new sequence at row number `start`; with `resume`, it goes on from the data.
        """
        model, grid = self.model.with_table("fit", {"columns": self.columns}), None
        if self._dataset and needs_grid(model, self._dataset.observations):
            with numerical_work():
                grid = filter_chain(model, self._dataset.observations).steps.crossing.lattice.grid
        stream = pmc.Stream(model, alpha, start=start, gap_nodes=grid)
        return stream.after(self.dataset.observations) if resume else stream

    def standard_errors(
        self,
        method: str = "information",
        *,
        level: float = 0.95,
        B: int = 500,
        seed: int = 0,
        n_jobs: int | None = None,
        client: Any = None,
    ) -> pd.DataFrame:
        """A table of `estimate`, `se`, `lower`, `upper` and `note`, by parameter.

        The note names a parameter that is fixed, on a boundary or not identified. The number of
        states and the families are taken as given.

        Args:
            method: "information", the curvature of the likelihood at its maximum; or "bootstrap",
                which refits B series drawn from the model, with the data's lengths and gaps.
            level: The probability of the intervals.
        """
        usual = (method, level) == ("information", 0.95)
        if usual and self.record.errors:
            return as_frame(self.record.errors)
        data = self.dataset.observations
        with on_cluster(client):
            rows = estimates(self.model, data, self.columns, method, level, B, seed, n_jobs)
        if usual and self._fitted_here:
            self.record.errors = rows
        return as_frame(rows)

    @numerical_work()
    def check(
        self,
        alpha: float = 0.05,
        *,
        B: int | None = None,
        seed: int = 0,
        n_jobs: int | None = None,
        client: Any = None,
        progress: bool = True,
    ) -> Verdict:
        """Test the forecasts, each margin and each pair's copula, and say what does not fit.

        A model that is right fails with probability `alpha`, all tests together. The data are
        compared with B series drawn from the model, by default 49 to 199 at alpha = 0.05. Each is
        refitted, unless the model was loaded and is not the maximum of these data.
        """
        trial, data = Trial(alpha, B, seed, n_jobs, progress), self.dataset.observations
        with on_cluster(client):
            return check(self.model, data, self.columns, self._is_maximum(), trial)

    def _is_maximum(self) -> bool:
        if self._fitted_here:
            return True
        try:
            self.dataset.observations.require_variation(self.columns)
        except InputError:  # the likelihood of a stuck sensor has none
            return False
        better = improve(self.model, self.dataset.observations, max_iter=5)
        return bool(better and better.log_lik < self.log_lik + 0.05)

    def test_states(
        self,
        against: int | None = None,
        alpha: float = 0.05,
        *,
        B: int | None = None,
        seed: int = 0,
        n_jobs: int | None = None,
        client: Any = None,
        progress: bool = True,
    ) -> StatesTest:
        """A bootstrap likelihood-ratio test against one more state, or against one fewer.

        The smaller model is the null. B series are drawn from it, by default 9 to 99 at
        alpha = 0.05, and both models are fitted to each.
        """
        k, trial = self.n_states, Trial(alpha, B, seed, n_jobs, progress)
        against = k + 1 if against is None else whole_number("against", against, 1)
        if abs(against - k) != 1:
            raise InputError(f"against must be one more or one fewer than {k}, not {against}")
        self.dataset.observations.require_variation(self.columns)
        with on_cluster(client):
            return states_test(self.model, self.dataset.observations, against, trial)

    def _complete_record(self) -> Record:
        """The record, with standard errors unless they would keep the user waiting."""
        if self._fitted_here and not self.record.errors and self.n_params <= _SHOWN_PARAMETERS:
            data = self.dataset.observations
            cells = data.y.size * (_GAP_COST if needs_grid(self.model, data) else 1)
            if self.n_params * self.n_states * cells <= _SHOWN_WORK:
                self.record.errors = estimates(self.model, data, self.columns)
        return self.record

    def _described(self, record: Record) -> dict[str, Any]:
        totals = {key: getattr(self, key) for key in ("n_states", "n_params", "aic", "bic")}
        kept = record.model_dump(exclude={"shares", "means", "sds", "stays"})
        return {**totals, **kept, **summary.describe(self.model, record)}

    def to_dict(self) -> dict[str, Any]:
        """The summary as plain values, fit for JSON."""
        return self._described(self._complete_record())

    def headline(self) -> str:
        """The model in one line."""
        return summary.headline(self._described(self.record))

    def summary(self) -> str:
        """What was found and how precisely, in the data's own units and column names."""
        return summary.render(self.to_dict())

    def _labels(self, index: Any) -> Labels:
        return Labels(index, self.columns, self.model.state_names)

    def impute(self, *, blend: bool = True, **options: Any) -> pmc.Imputation:
        """The law of each missing value given all the rest. The options are `pmc.impute`'s.

        With seasons, smoothers that remember nearby cycles get a share of the answer if they do
        better on held-out gaps. Without `blend` the laws are the chain's alone.
        """
        data = self.dataset.observations
        laws = _trusted(pmc.impute(self.model, data, **options))
        laws = blended(laws, self.model, data) if blend else laws
        laws.labels, laws.Y_mean = (
            self._labels(self.dataset.index),
            self.dataset.like_input(laws.Y_mean),
        )
        return laws

    def forecast(self, h: int, sequence: int = -1, **options: Any) -> pmc.Forecast:
        """The laws of the next h rows of one sequence. The options are `pmc.forecast`'s.

        Seasons go on by themselves; `covariates` takes the h future rows of the others.
        """
        data, count = self.dataset.observations, len(self.dataset.indexes)
        first = data.first_rows[whole_number("sequence", sequence, -count, count - 1)]
        past = data.taken(slice(first, first + data.lengths[sequence]), [data.lengths[sequence]])
        laws = pmc.forecast(self.model, past, h, **options)
        if (index := self.dataset.indexes[sequence]) is not None:
            if index.dtype.kind == "M" and index[-1] < index[0]:
                raise InputError("the newest row comes first; sort the data by time, and fit again")
            from latentia.io import future_index  # pandas is loaded already

            last, index = index[-1], future_index(index, h)
            if (covariates := options.get("covariates")) is not None:
                _require_times(index, last, covariates)
        laws.labels = self._labels(index)
        return _trusted(laws)

    def outliers(
        self, alpha: float = 0.01, *, correction: str | None = "bh", refit: bool = True
    ) -> pmc.OutlierFlags:
        """The rows that are too surprising, at a false discovery rate of `alpha`.

        Spikes often own a state of the likeliest fit, which then finds them ordinary. So the search
        is run again without them, unless `refit` is false; the result's `model` is the one used.
        """
        from latentia.regimes.outliers import find_outliers  # it fits, and so imports this module

        known = self.model.design.names or self.model.names
        if refit and self.options and not known:
            return find_outliers(self.dataset, alpha, correction, **self.options)
        if refit:
            return find_outliers(self.dataset, alpha, correction, model=self.model)
        flags = pmc.flag_outliers(
            self.model, self.dataset.observations, alpha=alpha, correction=correction
        )
        flags.labels = self._labels(self.dataset.index)
        return flags

    def plot(self) -> Figure:
        """The series coloured by state, above the states' probabilities."""
        from latentia import plots

        data = self.dataset
        figure = plots.regimes(
            data.observations, self.probs, self.columns, data.indexes, self.model.names
        )
        for axes, names in zip(figure.axes[:-1], self.model.categories, strict=False):
            if 0 < len(names) <= _SHOWN_CATEGORIES:
                axes.set_yticks(range(len(names)), names, parse_math=False)
        return figure

    def save(self, path: PathLike) -> Path:
        """Write a model file that also holds the column names, the options and this summary."""
        return self.model.with_table("fit", self._complete_record().model_dump()).save(path)

    def __repr__(self) -> str:
        return f"<FitResult: {self.headline()} BIC {self.bic:.1f}>"
