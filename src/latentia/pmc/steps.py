"""A model and its data as the step weights that the recursions consume."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from latentia._numerics import Array
from latentia._numerics.special import log_sum_exp
from latentia._numerics.unit import Unit
from latentia.errors import InputError
from latentia.pmc.model import PMCModel, checked_model
from latentia.pmc.observations import Observations


@dataclass
class Terms:
    """The pieces of a block's weights. Per-row arrays begin one row before the block."""

    y: Array
    log_f: Array  # by margin
    units: list[Unit] = field(default_factory=list)  # by margin
    log_c: dict[tuple[int, int], Array] = field(default_factory=dict)  # by dependent pair
    log_next: Array | None = None  # with pair margins, ln P(next state j | state i, y)


def observations_for(model: PMCModel, Y: Any) -> Observations:
    return Observations.of(Y, checked_model(model).d)


def check_gaps(data: Observations) -> None:
    if data.n_missing:
        raise InputError(
            f"{data.locate(int(data.missing.argmax()))} is missing, and chains with copulas or "
            "pair margins cannot cross gaps; use a plain chain (copulas=None, or variant HMC-IN)"
        )


class ChainSteps:
    """ln q(j, y′ | i, y) for every step. `whole` asks for K×K weights even for a plain chain."""

    def __init__(self, model: PMCModel, data: Observations, whole: bool = False) -> None:
        if model.copulas or model.pair_margins:
            check_gaps(data)
        self.model, self.data = model, data
        self.n_states, self.starts, self.initial = model.K, data.starts, model.prior.initial
        self.locate = data.locate
        matrix = model.prior.transition
        plain = not (whole or model.copulas or model.pair_margins) and matrix.min() > 1e-100
        self.transition = matrix if plain else None
        mechanism = model.missingness
        self.log_evidence: Any = mechanism and mechanism.log_evidence(data.missing, data.starts).T

    def log_margins(self, y: Array) -> Array:
        """ln f for each margin and row; 0 where the row is missing."""
        log_f = np.empty((len(self.model.margins), len(y)))
        for row, margin in zip(log_f, self.model.margins, strict=True):
            row[:] = margin.log_density(y)
        if self.data.n_missing and y.ndim == 1:
            log_f[:, np.isnan(y)] = 0
        return log_f

    def log_weights(self, rows: slice) -> tuple[Array, Terms]:
        series = self.data.y
        if self.transition is not None:
            terms = Terms(series[rows], self.log_margins(series[rows]))
            log_weights = terms.log_f[None]
        else:
            before = max(rows.start - 1, 0)
            y = np.concatenate([series[before : before + 1], series[rows]])
            terms = Terms(y, self.log_margins(y))
            log_weights = self._whole_steps(terms, np.flatnonzero(self.starts[rows]))
        if self.log_evidence is not None:
            log_weights += self.log_evidence[:, rows]
        return log_weights, terms

    def _whole_steps(self, terms: Terms, first_rows: Array) -> Array:
        model, k = self.model, self.n_states
        if model.pair_margins:
            log_f = terms.log_f.reshape(k, k, -1)
            log_joint = np.log(model.prior.joint)[:, :, None] + log_f
            log_state = log_sum_exp(log_joint, axis=1)
            terms.log_next = log_joint - np.maximum(log_state, -1e300)[:, None]
            log_weights = np.add(
                terms.log_next[..., :-1], log_f.transpose(1, 0, 2)[..., 1:], order="C"
            )
            log_first = log_state[:, first_rows + 1]
        else:
            log_weights = np.log(model.prior.transition)[:, :, None] + terms.log_f[:, 1:]
            log_first = np.log(self.initial)[:, None] + terms.log_f[:, first_rows + 1]
        if model.copulas:
            terms.units = [margin.uniform(terms.y) for margin in model.margins]
            left, right = [u[:-1] for u in terms.units], [u[1:] for u in terms.units]
            for i, j in np.ndindex(k, k):
                if (copula := model.copulas[i * k + j]).n_params:
                    u, v = left[model.margin_index(i, j)], right[model.margin_index(j, i)]
                    terms.log_c[i, j] = log_c = copula._log_pdf(u, v)
                    log_weights[i, j] += log_c
        log_weights[:, :, first_rows] = log_first
        return log_weights
