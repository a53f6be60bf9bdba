"""What `fit` returns."""

from __future__ import annotations

import math
import sys
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import BaseModel

from latentia import pmc
from latentia._files import PathLike
from latentia._numerics import Array
from latentia.errors import InputError
from latentia.pmc.observations import Observations
from latentia.regimes import summary

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


class Record(BaseModel):
    """What is kept of a fit beside its model: the `[fit]` table of a model file."""

    columns: list[str]
    options: dict[str, Any] = {}
    log_lik: float = math.nan
    n_obs: int = 0
    n_missing: int = 0
    n_sequences: int = 0
    converged: bool = False
    reason: str = "the model was not fitted by latentia.fit"
    shares: list[float] = []  # of the rows, by state
    means: list[list[float]] = []  # of each state's rows, by channel
    sds: list[list[float]] = []
    reading: dict[str, Any] = {}  # how the command read the file: `missing` and `by`
    findings: list[str] = []
    candidates: list[dict[str, Any]] = []


@dataclass
class Dataset:
    """Observations with the labels that pandas gave them."""

    observations: Observations
    columns: list[str] | None
    indexes: list[Any]  # by sequence; None where it had no index

    @classmethod
    def of(cls, data: Any, d: int | None = None) -> Dataset:
        pandas = sys.modules.get("pandas")
        kinds = (pandas.Series, pandas.DataFrame) if pandas else ()
        pieces = data if isinstance(data, list | tuple) else [data]
        labelled = pieces and isinstance(pieces[0], kinds)
        headers = (
            [_header(piece) for piece in pieces if isinstance(piece, kinds)] if labelled else []
        )
        if len({tuple(header) for header in headers if header and len(header) > 1}) > 1:
            raise InputError("the sequences do not all have the same columns, in the same order")
        observations = Observations.of(data, d)
        observations.y = (
            observations.y.copy()
        )  # results are lazy, and the caller may reuse its array
        pieces = pieces if observations.many else [data]
        indexes = [piece.index if isinstance(piece, kinds) else None for piece in pieces]
        return cls(observations, headers[0] if headers else None, indexes)

    def labelled(self, rows: Any, name: str) -> Any:
        """Per-row values in the form of the input: on its index, and split into its sequences."""
        pieces = self.observations.split(rows) if self.observations.many else [rows]
        pandas: Any = sys.modules.get("pandas")
        for n, (piece, index) in enumerate(zip(pieces, self.indexes, strict=True)):
            if index is not None and piece.ndim == 1:
                pieces[n] = pandas.Series(piece, index, name=name)
            elif index is not None:
                pieces[n] = pandas.DataFrame(piece, index).rename_axis(columns=name)
        return pieces if self.observations.many else pieces[0]


def _header(piece: Any) -> list[str] | None:
    if piece.ndim == 1:
        return None if piece.name is None else [str(piece.name)]
    for name, dtype in piece.dtypes.items():
        if dtype.kind in "mM" or str(dtype) in ("str", "string"):
            raise InputError(f"the column {name!r} is not numeric; leave it out or index by it")
    return [str(name) for name in piece.columns]


class FitResult:
    """A fitted chain, with what it says about each row.

    States are numbered by the mean of their rows (in the first channel). Per-row results have the form
    of the input: pandas objects on the same index, and a list for a list of sequences.
    """

    def __init__(self, model: pmc.PMCModel, record: Record, dataset: Dataset | None) -> None:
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

    def _labelled(self, rows: Any) -> Any:
        joined = np.concatenate(rows) if isinstance(rows, list) else rows
        return self.dataset.labelled(joined, "state")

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

    def to_dict(self) -> dict[str, Any]:
        """The summary as plain values, fit for JSON."""
        totals = {key: getattr(self, key) for key in ("n_states", "n_params", "aic", "bic")}
        record = self.record.model_dump(exclude={"shares", "means", "sds"})
        return {**totals, **record, **summary.describe(self.model, self.record)}

    def summary(self) -> str:
        """What was found, in the data's own units and column names."""
        return summary.render(self.to_dict())

    def plot(self) -> Figure:
        """The series coloured by state, above the states' probabilities."""
        from latentia import plots

        data = self.dataset
        return plots.regimes(data.observations, self.probs, self.columns, data.indexes)

    def save(self, path: PathLike) -> Path:
        """Write a model file that also holds the column names, the options and this summary."""
        return self.model.with_table("fit", self.record.model_dump()).save(path)

    def __repr__(self) -> str:
        return f"<FitResult: {summary.headline(self.to_dict())} BIC {self.bic:.1f}>"
