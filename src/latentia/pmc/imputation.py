"""The laws of missing and of future values."""

from __future__ import annotations

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from latentia import markov
from latentia._numerics import Array, Indices, Mask
from latentia._numerics.parallel import numerical_work
from latentia._validation import generator, whole_number
from latentia.exceptions import InputError
from latentia.margins import Regressed
from latentia.pmc.estimation.posterior import Posterior
from latentia.pmc.gaps.crossing import Inside
from latentia.pmc.gaps.grid import MAX_NODES, Grid
from latentia.pmc.gaps.laws import GridScores, Laws
from latentia.pmc.inference import backward_of, draw, filter_of, filtered, require_no_phases
from latentia.pmc.mixtures import CellLaws, cell_laws, mixture_laws, stacked
from latentia.pmc.model import PMCModel
from latentia.pmc.observations import Observations
from latentia.pmc.observing import extended, observe
from latentia.pmc.phases import folded, owned
from latentia.pmc.steps import ChainSteps, filter_chain
from latentia.pmc.tables import Labels, law_frame

logger = logging.getLogger("latentia")

DEFAULT_QUANTILES = (0.05, 0.5, 0.95)
FORECAST_CHECK_TOL, FORECAST_CHECK_TOL_TAIL = 0.01, 0.05
MAX_HORIZON = 1_000_000
_DENSITY_NODES = 256


def _on_nodes(model: PMCModel) -> bool:
    """Whether the laws are continuous, and the same on every row."""
    return not (model.margins[0].has_atoms or any(law.layer(Regressed) for law in model.margins))


def _masses(steps: ChainSteps) -> Array:
    """(missing rows, nodes) posteriors. They can be large, so they are made again on request."""
    batches: list[Array] = []
    with numerical_work():
        Posterior.after(markov.ForwardPass(steps), lambda inside: batches.append(inside.masses))
    return np.concatenate(batches)


@dataclass
class GapPosterior:
    """Posteriors of data with missing rows; several sequences lie end to end.

    `method` is "exact" where no quadrature is needed, and otherwise "grid". `quad_error` then
    estimates the log-likelihood's error.
    """

    miss: Mask
    log_lik: float
    alpha_hat: Array
    beta_hat: Array
    gamma: Array
    xi: Array | None
    method: str
    grid: Grid | None
    quad_error: float | None
    _steps: ChainSteps = field(repr=False)

    @property
    def index(self) -> Indices:
        return np.flatnonzero(self.miss)

    @property
    def nodes(self) -> Array | None:
        """(M, G) values of the nodes, in increasing order."""
        if not (crossing := self._steps.crossing):
            return None
        return np.broadcast_to(
            np.sort(Laws(crossing.lattice).values), (len(self.index), crossing.lattice.grid.G)
        )

    @cached_property
    def node_post(self) -> Array | None:
        """(M, K, G) probabilities of each state and node. A node belongs to one state."""
        if not (crossing := self._steps.crossing):
            return None
        order, states = Laws(crossing.lattice).order, crossing.lattice.states
        own = states[order] == np.arange(self._steps.n_states)[:, None]
        return _masses(self._steps)[:, None, order] * own


@numerical_work()
def gap_posterior(
    model: PMCModel, Y: Any, *, gap_nodes: int | None = None, xi: bool = True
) -> GapPosterior:
    """Every posterior of the states, and of the missing values on their grid."""
    require_no_phases(model)
    run = filtered(model, Y, gap_nodes)
    steps, crossing = run.steps, run.steps.crossing
    if not crossing:
        run = markov.ForwardPass(steps := ChainSteps(model, steps.data, whole=True))
    alpha = filter_of(run).copy()
    posterior = Posterior.after(run, keep_pairs=True)
    beta = (
        backward_of(steps, alpha, posterior.probs) if crossing else markov.backward_messages(steps)
    )
    pairs = posterior.pairs[..., 1:].transpose(2, 0, 1) if xi else None  # type: ignore[index]
    method, grid = ("grid", crossing.lattice.grid) if crossing else ("exact", None)
    messages = (alpha.T, beta.T, posterior.probs.T, pairs)
    return GapPosterior(
        steps.data.missing, run.log_lik, *messages, method, grid, steps.quad_error, steps
    )


@dataclass(kw_only=True)
class _ValueLaws:
    """`mean` and `sd` are (M,) or (M, d); `quantile_values` is (M, Q) or (M, Q, d).

    `category_probs` has, for each categorical channel, the (M, values) probabilities. Where the
    categories are named, `mean` is the code of the likeliest.
    """

    mean: Array
    sd: Array
    quantiles: tuple[float, ...]
    quantile_values: Array
    category_probs: dict[int, Array]
    log_lik: float
    method: str
    labels: Labels = field(default_factory=Labels, repr=False)
    _steps: ChainSteps = field(repr=False)
    _probs: Array = field(repr=False)

    @property
    def quad_error(self) -> float | None:
        """As in `GapPosterior`."""
        return self._steps.quad_error

    @property
    def categories(self) -> list[tuple[str, ...]]:
        return self._steps.model.categories

    @cached_property
    def _grid_laws(self) -> tuple[Laws, Array] | None:
        if not ((crossing := self._steps.crossing) and _on_nodes(self._steps.model)):
            return None
        return Laws(crossing.lattice), _masses(self._steps)[-len(self.mean) :]

    @property
    def grid_nodes(self) -> Array | None:
        """(M, G) values of the quadrature nodes, in increasing order."""
        if not self._grid_laws:
            return None
        return np.broadcast_to(np.sort(self._grid_laws[0].values), self._grid_laws[1].shape)

    @property
    def grid_mass(self) -> Array | None:
        """The discrete law on `grid_nodes` whose moments are `mean` and `sd`."""
        return self._grid_laws[1][:, self._grid_laws[0].order] if self._grid_laws else None

    @cached_property
    def nodes(self) -> Array | None:
        """The values at which `density` is given; None with several channels or varying margins.

        For values that have a probability, that is the density; under a copula they have no nodes.
        """
        model = self._steps.model
        if not _on_nodes(model) and (self._steps.crossing or model.design.names):
            return None
        if crossing := self._steps.crossing:
            return np.unique(np.concatenate(crossing.lattice.values))
        if model.d > 1:
            return None
        levels = 1 / (1 + np.exp(np.linspace(14, -14, max(_DENSITY_NODES // model.K, 64))))
        return np.unique([margin.ppf(levels) for margin in model.margins])

    @cached_property
    def density(self) -> Array | None:
        """(M, G) densities at `nodes`."""
        if self.nodes is None:
            return None
        if not len(self.mean):
            return np.empty((0, len(self.nodes)))
        with numerical_work():
            if self._grid_laws:
                return self._grid_laws[0].density(self._grid_laws[1], self.nodes)
            model = self._steps.model
            firsts = np.unique(owned(model, np.arange(model.K)), return_index=True)[1]
            return self._probs @ [model.margins[m].pdf(self.nodes) for m in firsts]


@dataclass(kw_only=True)
class Imputation(_ValueLaws):
    """The law of each row with a missing cell, given all that was observed.

    A measured cell of such a row keeps its value, with an sd of 0. `index` counts rows with the
    sequences end to end. `Y_mean` is Y with the means filled in.
    """

    index: Indices
    gamma: Array
    Y_mean: Any
    x_samples: Indices | None = None  # (S, N) paths
    y_samples: Array | None = None  # (S, M[, d]) values drawn along them
    # Where a fit blended the chain with smoothers: (M,) weights, by the name of each.
    weights: dict[str, Array] = field(default_factory=dict)

    def to_frame(self) -> Any:
        """One line for each missing cell: its mean, sd and quantiles."""
        cells = np.isnan(self._steps.data.y[self.index])
        return law_frame(self, self.labels.at(self.index), cells)


@dataclass(frozen=True)
class NodeCheck:
    """The largest changes, in sds, of a forecast's moments and 95 % limits on a finer grid."""

    gap_nodes: int
    gap_nodes_ref: int
    mean_sd: float
    tails: float
    converged: bool


@dataclass(kw_only=True)
class Forecast(_ValueLaws):
    """The law of each of the next h rows."""

    h: int
    state_probs: Array
    node_check: NodeCheck | None = None

    def to_frame(self) -> Any:
        """One line for each future cell: its mean, sd and quantiles, and the states' chances."""
        steps = self.labels.at(np.arange(self.h), "step", 1)
        return law_frame(self, steps, np.ones(self.mean.shape, dtype=bool), self.state_probs)


def _levels(quantiles: Any) -> tuple[float, ...]:
    try:
        levels = tuple(np.ravel(np.asarray(quantiles, dtype=float)).tolist())
    except (TypeError, ValueError):
        levels = (np.nan,)
    if not all(0 < level < 1 for level in levels):
        raise InputError(f"quantiles must lie strictly between 0 and 1, not {quantiles!r}")
    return levels


def _fine_enough_for_quantiles(run: markov.ForwardPass) -> markov.ForwardPass:
    """Quantiles read the law between nodes, which takes more of them than a sum does."""
    steps, grid = run.steps, run.steps.crossing.lattice.grid
    if grid.G > 600 or grid.G * steps.data.n_missing > 5e6:  # too dear for the third digit
        return run
    finer = replace(grid, lines=tuple(replace(line, size=2 * line.size) for line in grid.lines))
    run = filter_chain(steps.model, steps.data, finer)
    run.steps.quad_error = steps.quad_error
    return run


def _laws(
    run: markov.ForwardPass, levels: tuple[float, ...], last: int = 0, moments: bool = True
) -> dict[str, Any]:
    """The fields of `_ValueLaws` for every incomplete row; or for the `last` rows, all missing."""
    steps, crossing, parts = run.steps, run.steps.crossing, []
    rows = steps.data.incomplete[-last:]
    if crossing:
        laws = Laws(crossing.lattice) if _on_nodes(steps.model) else None

        def summarise(inside: Inside) -> None:
            masses, x = inside.masses[-last:], steps.data.x_at(inside.batch.rows[-last:])
            if laws:
                parts.append(CellLaws(*laws.moments(masses), laws.quantiles(masses, levels)))
            else:
                scores = GridScores(crossing.lattice, masses)
                parts.append(cell_laws(steps.model.margins, x, scores, levels, moments))

        if last:  # nothing follows, so the filter is the posterior
            summarise(inside := next(crossing.filtered(crossing.opening(run.probs), final=True)))
            probs = crossing.by_state(inside.masses[-last:])
        else:
            probs = Posterior.after(run, summarise).probs[:, rows].T
        found = stacked(parts)
    else:
        probs = (run.probs if last else Posterior.after(run).probs)[:, rows].T
        found = mixture_laws(steps, rows, probs.T, levels)
    fields = {
        "mean": found.mean,
        "sd": found.sd,
        "quantiles": levels,
        "quantile_values": found.quantiles,
    }
    fields |= {"category_probs": found.categories}
    probs = folded(steps.model, probs.T).T
    method = "grid" if crossing else "exact"
    return {**fields, "log_lik": run.log_lik, "method": method, "_steps": steps, "_probs": probs}


@numerical_work()
def impute(
    model: PMCModel,
    Y: Any,
    *,
    gap_nodes: int | None = None,
    quantiles: Sequence[float] = DEFAULT_QUANTILES,
    n_samples: int = 0,
    rng: np.random.Generator | int | None = None,
) -> Imputation:
    """The law of every missing value given all observed ones, with `n_samples` joint draws."""
    levels, run = _levels(quantiles), filtered(model, Y, gap_nodes)
    if run.steps.crossing and levels and not gap_nodes:
        run = _fine_enough_for_quantiles(run)
    data, fields = run.steps.data, _laws(run, levels)
    if whole_number("n_samples", n_samples, 0, 10**9 // len(data)):
        paths, values = draw(markov.ForwardPass(run.steps), generator(rng), n_samples)
        fields |= {"x_samples": owned(run.steps.model, paths), "y_samples": values}
    completed = data.y.copy()
    completed[data.incomplete] = fields["mean"]
    return Imputation(
        index=data.incomplete, gamma=fields["_probs"], Y_mean=data.split(completed), **fields
    )


@numerical_work()
def missing_quantiles(model: PMCModel, data: Observations, levels: Array) -> Array:
    """`impute`'s quantiles alone, which for counts cost far less than its moments."""
    return _laws(filtered(model, data, None), tuple(levels), moments=False)["quantile_values"]


def _node_check(steps: ChainSteps, h: int, wanted: bool | int, again: Callable) -> NodeCheck:
    if not steps.crossing:
        return NodeCheck(0, 0, 0.0, 0.0, True)
    size = max(line.size for line in steps.crossing.lattice.grid.lines)
    finer = (
        min(2 * size, MAX_NODES)
        if wanted is True
        else whole_number("check_nodes", wanted, size + 1)
    )
    ours, theirs = (
        _laws(run, (0.025, 0.975), h) for run in (markov.ForwardPass(steps), again(finer))
    )
    mean, sd, tails = (
        float(np.max(np.abs(ours[key] - theirs[key]).T / (theirs["sd"] + 1e-300)))
        for key in ("mean", "sd", "quantile_values")
    )
    converged = max(mean, sd) <= FORECAST_CHECK_TOL and tails <= FORECAST_CHECK_TOL_TAIL
    if not converged:
        logger.warning(
            "The forecast is not stable in gap_nodes = %d; raise it or leave it out.", size
        )
    return NodeCheck(size, finer, max(mean, sd), tails, converged)


@numerical_work()
def forecast(
    model: PMCModel,
    Y: Any,
    h: int,
    *,
    gap_nodes: int | None = None,
    quantiles: Sequence[float] = DEFAULT_QUANTILES,
    check_nodes: bool | int = False,
    covariates: Any = None,
) -> Forecast:
    """The laws of the h rows after Y; after its last sequence, if it has several.

    `check_nodes` repeats the forecast on twice the nodes, or on the number given, and compares.
    `covariates` are those of the h rows.
    """
    past, levels = observe(model, Y), _levels(quantiles)
    h = whole_number("h", h, 1, MAX_HORIZON)
    data = extended(model, past, h, covariates)
    run = filtered(model, data, gap_nodes)
    fields = _laws(run, levels, h)
    if check_nodes:
        fields["node_check"] = _node_check(
            run.steps, h, check_nodes, lambda n: filter_chain(model, data, n)
        )
    return Forecast(h=h, state_probs=fields["_probs"], **fields)
