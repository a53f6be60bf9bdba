"""Three questions about a fitted chain: does each copula fit, how sure is each τ, and each margin?

All three take the model to its nearest maximum likelihood, draw B series from it with the data's
lengths and gaps, and refit each. `progress_cb(done, B, 0.0, tag)` may raise to stop the work.
"""

import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from latentia._diagnostics.kolmogorov import mks_2samp
from latentia._diagnostics.neyman import COMPONENT_NAMES, neyman_components, neyman_test
from latentia._numerics import Array
from latentia._numerics.bootstrap import checked_level, percentile_interval, replicates
from latentia._numerics.parallel import numerical_work
from latentia._numerics.ranks import dominated_weight
from latentia._numerics.unit import Unit
from latentia._validation import generator, one_of, whole_number
from latentia.copulas import CopulaVirt, family_named
from latentia.copulas.likelihood import PairSample, maximise
from latentia.diagnostics.bootstrap import parametric_bootstrap, settled
from latentia.diagnostics.residuals import (
    MarginSample,
    Pair,
    margin_samples,
    pair_points,
    systematic,
)
from latentia.exceptions import InputError, LatentiaError
from latentia.pmc.estimation.posterior import Posterior
from latentia.pmc.inference import sample_posterior
from latentia.pmc.model import PMCModel
from latentia.pmc.observations import Observations
from latentia.pmc.observing import observe
from latentia.pmc.tables import frame
from latentia.pmc.uncertainty.replicas import replica_of

Progress = Callable[[int, int, float, str], object]

LEAST_ROWS = 10  # of a margin or a pair, for it to be tested
_KENDALL_DRAWS, _KENDALL_LEVELS = 20_000, np.arange(1, 100) / 100
_JOINT, _JOINT_ROWS = "joint law", 300


@dataclass(frozen=True, eq=False, repr=False)
class _Findings:
    model: PMCModel  # at the maximum, where the test was made
    rows: list[dict[str, Any]]
    B: int

    def to_frame(self) -> Any:
        """A line for each pair or margin; NaN where it has too few rows."""
        return frame(self.rows, None)  # type: ignore[arg-type]

    def summary(self) -> str:
        return self.to_frame().to_string(index=False, float_format="{:.3g}".format, na_rep="")

    def __repr__(self) -> str:
        return self.summary()


class CopulaGoF(_Findings):
    """Rows of `i`, `j`, `family`, `steps`, `statistic` and `p_value`."""


@dataclass(frozen=True, eq=False, repr=False)
class TauIntervals(_Findings):
    """Rows of `i`, `j`, `family`, `steps`, `tau`, `lower` and `upper`."""

    level: float


@dataclass(frozen=True, eq=False, repr=False)
class MarginAdequacy(_Findings):
    """Rows of `margin`, `channel`, `family`, `rows`, `p_value`, and the worst `component`."""

    samples: list[MarginSample] = field(default_factory=list)


def copula_of(model: PMCModel, i: int, j: int) -> CopulaVirt:
    """A pair's copula, which is independence in a chain that has none."""
    return model.copula(i, j) if model.copulas else family_named("Prod")(0.0)


def _at_maximum(model: PMCModel, Y: Any) -> tuple[PMCModel, Posterior]:
    data = observe(model, Y)
    model = settled(model, data)
    return model, Posterior.under(model, data)


def _pair_rows(model: PMCModel, posterior: Posterior) -> dict[Pair, dict[str, Any]]:
    return {
        (i, j): {"i": i, "j": j, "family": copula_of(model, i, j).name, "steps": weights.sum()}
        for (i, j), (_, weights) in pair_points(model, posterior).items()
    }


def _require_one_channel(model: PMCModel) -> None:
    if getattr(model, "d", 1) > 1:
        raise InputError("a chain of several channels has no copulas of pairs to test")


def _kendall_function(uv: Array, weights: Array) -> Array:
    shares = weights / weights.sum()
    cells = np.searchsorted(_KENDALL_LEVELS, dominated_weight(uv[:, 0], uv[:, 1], shares))
    return np.bincount(cells, shares, len(_KENDALL_LEVELS) + 1).cumsum()[:-1]


def _effective_size(weights: Array) -> float:
    return weights.sum() ** 2 / (weights @ weights)


def _kendall_gaps(tested: list[Pair], model: PMCModel, Y: Any, _: Any) -> dict[Hashable, float]:
    """Each gap times its effective size, or replicates with few steps would outdo the data."""
    points = pair_points(model, Posterior.under(model, observe(model, Y)))
    gaps: dict[Hashable, float] = {}
    for pair in tested:
        uv, weights = points[pair]
        if weights.sum() > 1:
            drawn = copula_of(model, *pair).sample(_KENDALL_DRAWS, 0)
            gap = _kendall_function(uv, weights) - _kendall_function(drawn, np.ones(len(drawn)))
            gaps[pair] = np.mean(gap**2) * _effective_size(weights)
    return gaps


@numerical_work()
def copula_gof(
    model: PMCModel,
    Y: Any,
    *,
    B: int = 200,
    seed: Any = 0,
    n_jobs: int | None = None,
    progress_cb: Progress | None = None,
) -> CopulaGoF:
    """Test each pair's copula, or its independence if the chain has none.

    The statistic is the mean squared gap between the Kendall functions of the weighted
    pseudo-observations and of the copula. It is compared with the replicates' after scaling by the
    effective number of steps. Each p-value is that of its own pair.
    """
    _require_one_channel(model)
    model, posterior = _at_maximum(model, Y)
    rows = _pair_rows(model, posterior)
    statistic = partial(_kendall_gaps, [p for p, row in rows.items() if row["steps"] >= LEAST_ROWS])
    found = parametric_bootstrap(
        model, posterior.data, statistic, B=B, seed=seed, n_jobs=n_jobs, progress_cb=progress_cb
    )
    for pair, (_, weights) in pair_points(model, posterior).items():
        test = found.get(pair)
        rows[pair]["statistic"] = test.observed / _effective_size(weights) if test else math.nan
        rows[pair]["p_value"] = test.p_value if test else math.nan
    return CopulaGoF(model, list(rows.values()), B)


def _refitted_taus(model: PMCModel, data: Observations, rng: np.random.Generator) -> list[float]:
    try:
        return [copula.tau_k for copula in replica_of(model, data, rng).copulas]
    except LatentiaError:  # counted, as a replicate that is not valid
        return [math.nan] * len(model.copulas)


def _resampled_taus(
    model: PMCModel, points: list[tuple[Array, Array]], rng: np.random.Generator
) -> list[float]:
    taus = []
    for copula, (uv, weights) in zip(model.copulas, points, strict=True):
        if copula.n_params and (size := round(weights.sum())) >= LEAST_ROWS:
            counts = rng.multinomial(size, weights / weights.sum()).astype(float)
            u, v = (Unit(side, 1 - side) for side in uv.T)
            copula = maximise(copula, PairSample(u, v, counts))[0]
        taus.append(copula.tau_k)
    return taus


@numerical_work()
def tau_intervals(
    model: PMCModel,
    Y: Any,
    *,
    method: str = "refit",
    level: float = 0.95,
    B: int = 200,
    seed: Any = 0,
    n_jobs: int | None = None,
    progress_cb: Progress | None = None,
) -> TauIntervals:
    """Percentile intervals for each pair's Kendall's τ.

    Args:
        method: "refit" fits the whole chain to series drawn from it. "resample" fits each copula
            to its pseudo-observations, drawn by their weights; that takes the margins and the
            states as known, and so is quicker but too narrow.
    """
    one_of("method", method, ("refit", "resample"))
    level, B = checked_level("level", level), whole_number("B", B, 10, 100_000)
    _require_one_channel(model)
    model, posterior = _at_maximum(model, Y)
    if not model.copulas:
        raise InputError(f"{model.variant.value} has no copulas, and so no τ")
    statistic = (
        partial(_refitted_taus, model, posterior.data)
        if method == "refit"
        else partial(_resampled_taus, model, list(pair_points(model, posterior).values()))
    )
    report = (lambda done: progress_cb(done, B, 0.0, "bootstrap")) if progress_cb else None
    ends = percentile_interval(replicates(statistic, B, seed, n_jobs, report), 1 - level)
    rows = list(_pair_rows(model, posterior).values())
    for row, copula, (lower, upper) in zip(rows, model.copulas, ends.T, strict=True):
        unknown = 0 if copula.n_params and row["steps"] >= LEAST_ROWS else math.nan
        row |= {"tau": copula.tau_k, "lower": lower + unknown, "upper": upper + unknown}
    return TauIntervals(model, rows, B, level)


def _along_a_draw(model: PMCModel, data: Observations, rng: np.random.Generator) -> Posterior:
    path = sample_posterior(model, data, rng)
    return Posterior.of_path(np.concatenate(path) if data.many else path, model.K, data)


def _margin_misfits(model: PMCModel, Y: Any, rng: np.random.Generator) -> dict[Hashable, float]:
    data = observe(model, Y)
    path = _along_a_draw(model, data, rng)
    misfits: dict[Hashable, float] = {}
    for sample in margin_samples(model, path):
        if len(sample.places) >= LEAST_ROWS:
            for name, square in zip(
                COMPONENT_NAMES, neyman_components(sample.places).squares, strict=True
            ):
                misfits[sample.key, sample.channel, name] = square
    for key, law in zip(model.margin_keys, model.margins, strict=True) if model.d > 1 else ():
        rows = systematic(path.margin_weights(**key) * ~np.isnan(data.y).any(axis=1))
        if len(rows := rows[:: 1 + len(rows) // _JOINT_ROWS]) >= LEAST_ROWS:
            gap = mks_2samp(data.y[rows], law.at(data.x_at(rows)).rvs(len(rows), rng)).statistic
            misfits[tuple(key.values()), None, _JOINT] = gap * math.sqrt(len(rows))
    return misfits


@numerical_work()
def margin_adequacy(
    model: PMCModel,
    Y: Any,
    *,
    B: int = 200,
    seed: Any = 0,
    n_jobs: int | None = None,
    progress_cb: Progress | None = None,
) -> MarginAdequacy:
    """Test each margin on the rows that one draw of the states gives it.

    Each channel's p-value is Bonferroni's for Neyman's four components. With several channels, a
    multivariate Kolmogorov–Smirnov statistic also tests their joint law.
    """
    model, posterior = _at_maximum(model, Y)
    data = posterior.data
    found = parametric_bootstrap(
        model, data, _margin_misfits, B=B, seed=seed, n_jobs=n_jobs, progress_cb=progress_cb
    )
    samples = margin_samples(model, _along_a_draw(model, data, generator(seed)))

    def row(sample: MarginSample, channel: int | None, family: str, kinds: tuple[str, ...]) -> dict:
        tests = (found.get((sample.key, channel, kind)) for kind in kinds)
        p_value, worst = neyman_test([test.p_value if test else math.nan for test in tests])
        return {
            "margin": ",".join(model.state_names[i] for i in sample.key),
            "channel": "all" if channel is None else channel,
            "family": family,
            "rows": len(sample.places),
            "p_value": p_value,
            "component": kinds[worst - 1] if worst else "",
        }

    rows = [row(each, each.channel, each.law.dist_name, COMPONENT_NAMES) for each in samples]
    for sample, law in zip(samples[:: model.d], model.margins, strict=True) if model.d > 1 else ():
        rows.append(row(sample, None, law.dist_name, (_JOINT,)))
    return MarginAdequacy(model, rows, B, samples)
