"""What weighs on a step beside its margins and copula: labels, missingness and covariates."""

from typing import Any

import numpy as np

from latentia._numerics import Array
from latentia.pmc.model import PMCModel
from latentia.pmc.observations import Observations


class Evidence:
    """Logs of factors on the steps into each row."""

    def __init__(self, model: PMCModel, data: Observations) -> None:
        self.model, self.data = model, data
        self.on_states: Any = data.log_evidence(model.missingness) if model.missingness else None
        if data.labels is not None:
            owners = np.arange(model.K) if model.owners is None else model.owners
            known = np.where((data.labels < 0) | (data.labels == owners[:, None]), 0.0, -np.inf)
            self.on_states = known if self.on_states is None else known + self.on_states
        if data.opening and self.on_states is not None:
            self.on_states[:, 0] = 0

    def __bool__(self) -> bool:
        return self.on_states is not None or self.model.drivers is not None

    def on_steps(self, rows: Any) -> Array:
        """(K, K, T) logs of the covariates' factors on the transitions and on first states."""
        drivers, prior, x = self.model.drivers, self.model.prior, self.data.x[rows]
        assert drivers
        logs, firsts = drivers.log_factors(prior, x), np.flatnonzero(self.data.starts[rows])
        laws = drivers.first_laws(prior, x[firsts]) / np.maximum(prior.initial, 1e-300)[:, None]
        logs[..., firsts] = 0 if self.data.opening else np.log(laws)
        return logs

    def __getitem__(self, rows: Any) -> Array:
        """(K, K, T); or (1, K, T) if the state before does not matter."""
        if not self.model.drivers:
            return self.on_states[None, :, rows]
        return self.on_steps(rows) + (0 if self.on_states is None else self.on_states[:, rows])
