"""What is kept of a fit beside its model, and the part of that which the data give."""

import math
from datetime import timedelta
from typing import Any

import numpy as np
from pydantic import BaseModel, Field

from latentia._numerics import Array
from latentia.margins.circular import VonMises, wrapped
from latentia.margins.univariate import weighted_moments
from latentia.pmc.estimation.posterior import Posterior
from latentia.pmc.model import PMCModel
from latentia.pmc.observations import Observations
from latentia.pmc.steps import filter_chain
from latentia.pmc.uncertainty.errors import Estimate

_UNLIKE = 5.0  # nats a cell, as if every value lay over three sds out


class Record(BaseModel):
    """What is kept of a fit beside its model: the `[fit]` table of a model file."""

    columns: list[str]
    options: dict[str, Any] = {}
    log_lik: float = math.nan
    n_obs: int = Field(0, ge=0)
    n_missing: int = 0
    n_sequences: int = 0
    step: float = Field(0.0, ge=0, le=1e13)  # seconds between the fitted rows, if they had dates
    converged: bool = False
    reason: str = "the model was not fitted by latentia.fit"
    exact: bool = True  # false where the likelihood rests on a stated approximation
    shares: list[float] = []  # of the rows, by state
    means: list[list[float]] = []  # of each state's rows, by channel
    sds: list[list[float]] = []
    stays: list[float] = []  # over the rows, where covariates move the transitions
    reading: dict[str, Any] = {}  # the options with which the command read the file
    findings: list[str] = []
    candidates: list[dict[str, Any]] = []
    errors: list[Estimate] = []  # from the observed information, with 95 % intervals; made lazily


def findings_on(record: Record, fields: dict[str, Any], step: float) -> list[str]:
    """The record's findings, and how other data, which gave these `fields`, are unlike its own."""
    found = [finding for finding in record.findings if not finding.startswith("These rows are ")]
    if step and record.step and not 0.8 < step / record.step < 1.25:
        found.append(
            f"These rows are {timedelta(seconds=step)} apart, and the fitted ones "
            f"{timedelta(seconds=record.step)}. The model's transitions hold for its own step only."
        )
    usual = record.log_lik / (record.n_obs or 1) - _UNLIKE * len(record.columns)
    if fields["log_lik"] < usual * fields["n_obs"] and fields["n_obs"]:
        found.append(
            "These rows are far less likely than the fitted ones. Look for other units, a code "
            "for missing values, or a change since the fit."
        )
    return found


def state_moments(model: PMCModel, posterior: Posterior) -> Array:
    """(2, K, d) means and standard deviations of each state's rows; of angles, about its centre."""
    data = posterior.data
    moments = np.empty((2, len(posterior.probs), data.d))
    for n, channel in enumerate(data.y.reshape(len(data), -1).T):
        rows = ~np.isnan(channel)
        values = channel[rows] if rows.any() else np.full(1, np.nan)
        for i, probs in enumerate(posterior.probs):
            for law in model.margin(i, i).channels[n : n + 1]:
                values = wrapped(values, law.core.loc) if isinstance(law.core, VonMises) else values
            moments[:, i, n] = weighted_moments(
                values, probs[rows] + 1e-300 if rows.any() else values
            )
    return moments


def measured(model: PMCModel, data: Observations) -> tuple[Posterior, dict[str, Any]]:
    """The posterior, and the fields of a record that depend on the data."""
    steps = (run := filter_chain(model, data)).steps
    posterior = Posterior.after(run).folded(steps.model)
    means, sds = state_moments(model, posterior).tolist()
    stays = posterior.counts.diagonal() / (posterior.counts.sum(axis=1) + 1e-300)
    return posterior, {
        "means": means,
        "sds": sds,
        "log_lik": posterior.log_lik,
        "n_obs": data.n_observed,
        "n_missing": data.n_missing,
        "n_sequences": len(data.lengths),
        "exact": steps.exact,
        "stays": stays.tolist() if model.drivers else [],
        "shares": posterior.probs.mean(axis=1).tolist(),
    }
