"""What an estimator records about its run."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from latentia._numerics import Array, Indices
from latentia.pmc.estimation.findings import DegenerateFinding
from latentia.pmc.model import PMCModel


@dataclass
class IceTrace:
    """One entry per evaluated iterate: entry t describes the model whose likelihood is entry t.

    `returned_iter` is the returned model's entry, or `len(trace)` if it was never evaluated.
    `multistart_runs` holds the runs that lost. `degenerate` is None for those.
    """

    log_liks: list[float] = field(default_factory=list)
    tau_history: Array = field(default_factory=lambda: np.empty((0, 0, 0)))
    family_history: list[list[list[str]]] = field(default_factory=list)
    p_history: Array = field(default_factory=lambda: np.empty((0, 0, 0)))
    margin_history: list[list[dict[str, Any]]] = field(default_factory=list)
    multistart_runs: list[IceTrace] = field(default_factory=list)
    run_tag: str = ""
    candidates: list[str] = field(default_factory=list)
    best_iter: int = -1
    returned_iter: int = -1
    degenerate: list[DegenerateFinding] | None = None
    missingness_history: list[dict[str, Any] | None] = field(default_factory=list)
    converged: bool = False
    reason: str = ""  # why the run ended
    models: list[PMCModel] = field(default_factory=list, repr=False)

    @classmethod
    def of(cls, models: Sequence[PMCModel], log_liks: list[float], **fields: Any) -> Self:
        k, taus, names = models[0].K, [], []
        for model in models:
            taus.append([copula.tau_k for copula in model.copulas] or [np.nan] * k * k)
            names.append([copula.name for copula in model.copulas] or [""] * k * k)
        return cls(
            log_liks=log_liks,
            models=list(models),
            tau_history=np.reshape(taus, (-1, k, k)),
            family_history=np.reshape(names, (-1, k, k)).tolist(),
            p_history=np.array([model.prior.joint for model in models]),
            margin_history=[model.margin_blocks() for model in models],
            missingness_history=[
                m.missingness.to_table() if m.missingness else None for m in models
            ],
            best_iter=int(np.argmax(log_liks)),
            **fields,
        )

    @property
    def n_iters(self) -> int:
        return len(self.log_liks)

    def __len__(self) -> int:
        return self.n_iters


@dataclass
class SemTrace(IceTrace):
    """Also the (T, N) paths that were drawn."""

    sampled_X_history: Indices = field(default_factory=lambda: np.empty((0, 0), dtype=int))


@dataclass
class IceResult:
    """A run with its inputs, for drawing."""

    initial_model: PMCModel
    fitted_model: PMCModel
    Y: Any
    trace: IceTrace


class SemResult(IceResult):
    """The same for SEM."""
