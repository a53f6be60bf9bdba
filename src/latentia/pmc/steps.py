"""A model and its data as the step weights that the recursions consume."""

import contextlib
import copy
import logging
from dataclasses import replace
from typing import Any

import numpy as np

from latentia._numerics import Array, Indices
from latentia._validation import whole_number
from latentia.copulas.intervals import log_link
from latentia.exceptions import IncompatibleObservationError, InputError
from latentia.markov import ForwardPass
from latentia.pmc.channels.filter import ScoreFilter
from latentia.pmc.channels.kernels import Pulls
from latentia.pmc.evidence import Evidence
from latentia.pmc.gaps.crossing import Crossing
from latentia.pmc.gaps.grid import MAX_NODES, Grid, Planner
from latentia.pmc.gaps.lattice import Lattice
from latentia.pmc.model import PMCModel
from latentia.pmc.observations import Observations
from latentia.pmc.phases import expanded
from latentia.pmc.terms import Terms, log_margins

logger = logging.getLogger("latentia")

GAP_TOLERANCE = 1e-3  # nats
_FINEST_LEVEL = 7
_LEAST_SHARED = 1e-100  # in a matrix that all steps share, so that no state is lost to underflow


def needs_grid(model: PMCModel, data: Observations) -> bool:
    """Whether a step depends on a missing value, which must then be integrated numerically."""
    if model.pair_margins and model.d > 1 and len(data.incomplete):
        raise InputError(
            "with pair margins and several channels no cell may be missing, and so none can be "
            f"forecast; the first is in {data.locate(int(data.incomplete[0]))}"
        )
    return bool(data.n_missing and (model.copulas or model.pair_margins) and not model.joined)


def _can_share(model: PMCModel) -> bool:
    """Whether every step has the same transition matrix, and a density that only its state sets."""
    return not (model.copulas or model.pair_margins or model.drivers or model.joined)


def _opened_on(lattice: Lattice, data: Observations) -> Observations:
    """If all that is known of a missing row 0 is its state, its value follows the margin."""
    if (opening := data.opening) and opening.masses is None and data.missing[0]:
        masses = np.exp(opening.log_probs)[lattice.states] * lattice.mass
        (data := copy.copy(data)).opening = replace(opening, masses=masses)
    return data


class _ClosedFilter(ScoreFilter):
    """Goes back from the data's `closing`: slopes, which merged laws can make negative."""

    @property
    def collapses(self) -> bool:
        return super().collapses or bool(np.min(np.asarray(self.data.closing)) < 0)

    def pulls(self, bins: int, smoothed: Array | None = None) -> Pulls:
        closing, sides = np.asarray(self.data.closing), []
        for part in (np.maximum(closing, 0), np.minimum(closing, 0)):
            if part.any():  # the pulls are linear in it
                self.rows.log_probs[-1] = np.log(np.abs(part))
                sides.append([part.sum() * each for each in super().pulls(bins, smoothed)])
        return Pulls(*map(sum, zip(*sides, strict=True)))  # type: ignore[arg-type]


class ChainSteps:
    """ln q(j, y′ | i, y) for every step. `whole` asks for K×K weights even for a plain chain.

    If the model has phases, the states here are those, and `model` is its expanded chain. With a
    `floor`, a plain chain's steps share its matrix, whose entries are raised to that.
    """

    def __init__(
        self,
        model: PMCModel,
        data: Observations,
        whole: bool = False,
        lattice: Lattice | None = None,
        floor: float | None = None,
    ) -> None:
        model = expanded(model)
        self.model, self.data, self.locate = model, data, data.locate
        self.n_states, self.starts, self.initial = model.K, data.starts, model.prior.initial
        matrix = (
            model.prior.transition if floor is None else np.maximum(model.prior.transition, floor)
        )
        plain = (
            not whole and _can_share(model) and (floor is not None or matrix.min() > _LEAST_SHARED)
        )
        self.transition, self.closing = matrix if plain else None, data.closing
        if plain and data.opening:  # which is all of row 0's weight
            self.initial = np.ones(model.K)
        self.evidence = Evidence(model, data)
        kind = ScoreFilter if data.closing is None else _ClosedFilter
        self.scores = kind(model, data, self._log_transitions()) if model.joined else None
        self.crossing: Crossing | None = None
        self.quad_error: float | None = None
        self.sufficient_grid: Grid | None = None  # the coarsest that was found accurate
        if needs_grid(model, data):
            if lattice is None:
                raise InputError("across gaps, a chain's steps are not K×K matrices of weights")
            self.crossing = Crossing(lattice, _opened_on(lattice, data), self.evidence)

    @property
    def exact(self) -> bool:
        """Whether the weights are the model's own, but for the error of a quadrature."""
        if self.crossing and self.model.margins[0].has_atoms:  # a gap's values are not rounded
            return bool((self.data.gaps.leading | self.data.gaps.trailing).all())
        return not self.scores or self.scores.exact

    def _log_transitions(self) -> Array:
        logs = np.repeat(np.log(self.model.prior.transition)[..., None], len(self.data), axis=2)
        logs[..., self.data.first_rows] = np.log(self.initial)[:, None]
        return logs + self.evidence[:] if self.evidence else logs

    def log_weights(self, rows: slice) -> tuple[Array, Terms | None]:
        """With whole steps, the terms begin one row before the block."""
        if self.scores:
            return self.scores.log_weights[..., rows].copy(), None
        series, missing = self.data.filled, self.data.missing[rows]
        if self.transition is not None:
            x = self.data.x_at(rows)
            terms = Terms(series[rows], log_margins(self.model, series[rows], x), x)
            if self.data.n_missing:
                terms.log_f[:, missing] = 0
            log_weights = terms.log_f[None]
        else:
            wider = slice(rows.start - 1, rows.stop) if rows.start else np.r_[0, rows]
            terms = Terms.at(self.model, series[wider], self.data.x_at(wider))
            if terms.units and self.model.margins[0].has_atoms and terms.x is None:
                terms.distinct = self.data.distinct_steps(rows)
            if self.data.n_missing and not self.crossing:
                terms.log_f[:, 1:][:, missing] = 0
            log_weights = self._whole_steps(terms, np.flatnonzero(self.starts[rows]))
        if self.evidence:
            log_weights += self.evidence[rows]
        if self.data.opening and not rows.start:
            log_weights[..., 0] = self.data.opening.log_probs
        if self.crossing:
            self.crossing.overwrite(log_weights, rows)
        return log_weights, terms

    def _whole_steps(self, terms: Terms, first_rows: Indices) -> Array:
        model, k = self.model, self.n_states
        arriving = terms.log_f.reshape(k, -1, len(terms.y)).transpose(1, 0, 2)
        log_weights = np.add(terms.log_next[..., :-1], arriving[..., 1:], order="C")
        done: dict[tuple[int, int], Array] = {}  # phases share their state's copula
        for n, copula in enumerate(model.copulas):
            if copula.n_params:
                i, j = divmod(n, k)
                if (key := model.pair_of(i, j)) not in done:
                    done[key] = log_link(copula, *terms.sides(model, i, j))
                terms.log_c[i, j] = done[key]
                log_weights[i, j] += done[key][terms.distinct[1]]
        if model.pair_margins:
            log_weights[..., first_rows] = terms.log_first[:, first_rows + 1]
        else:
            log_first = np.log(self.initial)[:, None] + terms.log_f[:, first_rows + 1]
            log_weights[..., first_rows] = log_first
        return log_weights


def check_nodes(nodes: Any) -> Any:
    if isinstance(nodes, Grid | None):
        return nodes
    return whole_number("gap_nodes", nodes, 2, MAX_NODES)


def _floored(steps: ChainSteps, options: dict[str, bool]) -> ForwardPass | None:
    """Zeros among many states need dear K×K steps, unless a floor in their place changes nothing.

    It does not if one that is 1e10 times higher gives every row the same density.
    """
    model, data = steps.model, steps.data
    is_sparse = steps.transition is None and _can_share(model) and model.owners is None
    if not is_sparse or model.K < 5 or len(data) < 1000:
        return None
    low, high = (ChainSteps(model, data, floor=_LEAST_SHARED * n) for n in (1, 1e10))
    with contextlib.suppress(IncompatibleObservationError):  # the exact steps will name the row
        run = ForwardPass(low, **{**options, "by_row": True})
        if np.abs(run.log_liks - ForwardPass(high, by_row=True).log_liks).max() < 1e-9:
            return run
    return None


def filter_chain(
    model: PMCModel, data: Observations, nodes: int | Grid | None = None, **options: bool
) -> ForwardPass:
    """Filter the data. Across gaps, the grid is refined until the likelihood is accurate.

    `nodes` may instead fix the number of nodes on each line, or the grid itself. The pass's
    `steps` have the error estimate, if one was made. `options` are those of `ForwardPass`.
    """
    check_nodes(nodes)
    task, model = (model, id(data), nodes), expanded(model)
    if not needs_grid(model, data):
        steps = ChainSteps(model, data)
        return _floored(steps, options) or ForwardPass(steps, **options)

    def on(grid: Grid) -> ForwardPass:
        steps = ChainSteps(model, data, lattice=Lattice(model, grid))
        return ForwardPass(steps, **{**options, "by_row": True})

    def checked(grid: Grid) -> tuple[ForwardPass, float, Array]:
        """Also the grid's own estimate of its error, and the smoothed states."""
        run = on(grid)
        (smoothed := run.fork()).smooth()
        error = np.inf if nodes else run.steps.crossing.error(run.probs, smoothed.probs)
        return run, error, smoothed.probs

    if isinstance(nodes, Grid):
        return on(nodes)
    if data.last_plan and data.last_plan[0] == task:
        run = on(data.last_plan[1])
        run.steps.sufficient_grid, run.steps.quad_error = data.last_plan[2:]
        return run
    planner = Planner(model, len(data.gaps.firsts))
    planner.cover(data)
    first = nodes and max(2, nodes * 3 // 4)  # fixed nodes are compared with fewer
    coarse = None
    for level in range(2 if nodes else _FINEST_LEVEL + 1):
        size = nodes if level else first
        run, error, probs = checked(grid := planner.grid(level, size))
        short = planner.falls_short(probs) or not error < GAP_TOLERANCE
        if short and not level and model.copulas and planner.cover(data, probs):
            run, error, _ = checked(grid := planner.grid(level, size))
        error *= 10 if level else 1  # where the plan has failed, convergence may be slow
        run.steps.sufficient_grid = grid
        if coarse and not error < GAP_TOLERANCE:  # a grid's own estimate can be too wary
            changes = run.log_liks - coarse.log_liks
            error = abs(changes.sum()) + np.sqrt(changes @ changes)
            run.steps.sufficient_grid = grid if nodes else coarse.steps.crossing.lattice.grid
        if lost := run.steps.crossing.out_of_range(run.probs):
            error = np.inf
        hopeless = lost and grid.cutoff < 1e-200  # more nodes cannot mend an underflow
        full = level and max(line.size for line in grid.lines) == MAX_NODES
        if error < GAP_TOLERANCE or hopeless or full:
            break
        coarse = run
    run.steps.quad_error = float(error if nodes or planner.resolves(grid) else np.inf)
    data.last_plan = task, grid, run.steps.sufficient_grid, run.steps.quad_error
    return run


def warn_if_inaccurate(steps: ChainSteps) -> None:
    if (steps.quad_error or 0) > 50 * GAP_TOLERANCE:
        logger.warning(
            "The integral across the gaps may be off by %.2g nats: the nodes are too few for "
            "the dependence, or a jump across a gap is far beyond what the model allows.",
            steps.quad_error,
        )
