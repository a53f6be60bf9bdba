"""Does a family fit? If so, u and h(v|u) are independent and uniform."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from latentia._diagnostics.calibration import MIN_N, Calibration
from latentia._diagnostics.inputs import probabilities
from latentia._numerics import Array, Indices
from latentia._numerics.bootstrap import replicates
from latentia._numerics.compiled import kernel
from latentia._numerics.differences import STEP
from latentia._numerics.hac import GRID, is_serial
from latentia._numerics.parallel import numerical_work
from latentia._numerics.quadrants import GROUP_LANES, Quadrants
from latentia._numerics.ranks import places
from latentia._numerics.registers import add_row
from latentia._numerics.unit import from_logit
from latentia.copulas import CopulaVirt
from latentia.copulas.catalogue import as_copula, as_family
from latentia.copulas.estimators import checked_method, estimate
from latentia.copulas.influence import free_influence, slopes
from latentia.copulas.observations import Observations
from latentia.copulas.points import EPS, as_unit
from latentia.copulas.resampling import cramer_von_mises, simulated
from latentia.exceptions import InputError
from latentia.margins import make_margin
from latentia.pmc import PMCModel, simulate
from latentia.pmc.prior import Transitions

# The cells, along U and V, of the grid on which the effects of estimation are integrated.
_ALONG, _ACROSS = 64, 32
_ROW = _ACROSS + 1  # corners


@dataclass(frozen=True)
class RosenblattGoFResult:
    """`reject` is `p_value < alpha`, and `tau_hat` belongs to the fitted member of `family`."""

    statistic: float
    p_value: float
    reject: bool
    alpha: float
    n: int
    family: str
    tau_hat: float
    B: int
    n_valid: int
    bootstrap: str = "parametric"
    block_length: int = 1


def rosenblatt_transform(u: ArrayLike, v: ArrayLike, copula: CopulaVirt) -> tuple[Array, Array]:
    """(u, h(v|u)), kept inside the open square. The points are not ranked."""
    u = probabilities("u", u)
    levels = as_copula(copula).conditional_cdf(probabilities("v", v, len(u)), u)
    return u.clip(EPS, 1 - EPS), levels.clip(EPS, 1 - EPS)


def rosenblatt_statistic(U: ArrayLike, V: ArrayLike) -> float:
    """Σ [G_n(U, V) − UV]² over transformed points, whose empirical CDF is G_n."""
    U = probabilities("U", U)
    V = probabilities("V", V, len(U))
    return cramer_von_mises(U, V, U * V) if len(U) >= MIN_N else math.nan


def _levels(copula: CopulaVirt, sample: Observations) -> Array:
    return copula._h(sample.v, sample.u).p.clip(EPS, 1 - EPS)


def _distance(copula: CopulaVirt, sample: Observations) -> float:
    levels = _levels(copula, sample)
    return cramer_von_mises(sample.u.p, levels, sample.u.p * levels)


def _is_markov(copula: CopulaVirt, sample: Observations) -> bool:
    """Whether what is left of each value, given the one before, shows no serial dependence."""
    below = _levels(copula, sample)[:, None] <= GRID
    # A false alarm comes from the same samples that look like misfit, so it must be rare.
    return not is_serial(below, level=0.002)


def _breaks(x: Array, y: Array) -> Array | None:
    """If most pairs are the steps of a series, in either direction, where it breaks off."""
    breaks = min(x[1:] != y[:-1], (x[:-1] != y[1:])[::-1], key=np.count_nonzero)
    # With many ties, pairs also link up by chance, as they do with those half the sample away.
    by_chance = np.mean(np.roll(x, len(x) // 2) == y)
    return breaks if breaks.mean() <= (1 - by_chance) / 2 else None


def _as_chain(
    statistic: Callable[[Observations], float],
    copula: CopulaVirt,
    sample: Observations,
    breaks: Array,
    plan: Calibration,
) -> Array:
    """`statistic` of the steps of Markov chains with this copula, ranked with the sample's ties."""
    model = PMCModel.from_parts(
        Transitions(np.ones((1, 1))), [make_margin("norm", {})], [copula], False
    )
    first, second = as_unit(np.sort(sample.u.p)), as_unit(np.sort(sample.v.p))
    starts = np.cumsum(np.r_[0, 1 + 2 * breaks])  # a break is drawn as one missing value

    def replicate(rng: np.random.Generator) -> float:
        series = simulate(model, int(starts[-1]) + 2, rng)[1]
        before, after = (places(np.argsort(series[starts + lag])) for lag in (0, 1))
        return statistic(Observations(first[before], second[after], sample.weights))

    return replicates(replicate, plan.B, plan.seed, plan.n_jobs)


@kernel
def _integrated(
    lanes: tuple[int, ...], margins: Array, nodes: Indices, flows: Array, errors: Array
) -> Array:
    """On the grid's corners, the flow across each curve up to there, for each replicate.

    `flows` has a row for either margin, and then one for each parameter in `errors`.
    """
    table, first, second = np.zeros(((_ALONG + 1) * _ROW, len(lanes))), margins[0], margins[1]
    for node in range(flows.shape[1]):
        i, j = divmod(node, _ACROSS - 1)
        corner = (i + 1) * _ROW + j + 1
        add_row(lanes, table, corner, 1.0, table, corner - _ROW)
        add_row(lanes, table, corner, flows[0, node], first, nodes[0, node])
        add_row(lanes, table, corner, flows[1, node], second, nodes[1, node])
        for k in range(len(errors)):
            add_row(lanes, table, corner, flows[2 + k, node], errors, k)
    return table


@kernel
def _deduct(
    lanes: tuple[int, ...], totals: Array, table: Array, UV: Array, margin: Array, seen: Indices
) -> None:
    """Take from each point's totals the table, read between its corners, and U's own error."""
    for row in range(len(totals)):
        a, b = UV[0, row] * _ALONG, UV[1, row] * _ACROSS
        corner, a, b = int(a) * _ROW + int(b), a - int(a), b - int(b)
        add_row(lanes, totals, row, (a - 1) * (1 - b), table, corner)
        add_row(lanes, totals, row, (a - 1) * b, table, corner + 1)
        add_row(lanes, totals, row, a * (b - 1), table, corner + _ROW)
        add_row(lanes, totals, row, -a * b, table, corner + _ROW + 1)
        add_row(lanes, totals, row, -UV[1, row], margin, seen[row])


def _multiplied(copula: CopulaVirt, sample: Observations, method: str, plan: Calibration) -> Array:
    """The transformed points' process, less what the ranks and the estimate take from it.

    An error in either margin or in θ moves points across each curve h(v|u) = b. That flow is
    integrated along the curves of a grid.
    """
    n, U, V = plan.n, sample.u.p, _levels(copula, sample)
    transformed, ranked = Quadrants(U, V), Quadrants(U, sample.v.p)
    cells = transformed.cells(U, V)
    along, across = np.meshgrid(
        (np.arange(_ALONG) + 0.5) / _ALONG, np.arange(1, _ACROSS) / _ACROSS, indexing="ij"
    )
    u = as_unit(along.ravel())
    v = copula._inv_h(as_unit(across.ravel()), u)
    up, down = (copula._h(v, from_logit(u.log_p - u.log_q + h)).p for h in (STEP, -STEP))
    flows = np.array([(up - down) / (2 * STEP * u.p * u.q), np.exp(copula._log_pdf(u, v))])
    nodes = ranked.cells(u.p, v.p)
    influence, by_theta = np.empty((n, 0)), np.empty((len(u.p), 0))
    if copula.n_params:
        influence = np.nan_to_num(free_influence(copula, sample, method))
        by_theta = slopes(copula, lambda member: member._h(v, u).p)
    flows, UV = np.ascontiguousarray(np.vstack([flows, by_theta.T])) / _ALONG, np.array([U, V])

    def process(z: Array) -> Array:
        margins = ranked.margins(z)
        table = _integrated(GROUP_LANES, margins, nodes, flows, influence.T @ z)
        totals = transformed.totals(cells, z)
        _deduct(GROUP_LANES, totals, table, UV, margins[0], cells[0])
        return totals

    return plan.multiplied(process)


@numerical_work()
def rosenblatt_gof_test(
    x: ArrayLike,
    y: ArrayLike,
    family_cls: Any,
    *,
    method: str = "tau",
    B: int = 200,
    seed: Any = 0,
    alpha: float = 0.05,
    weights: None = None,
    bootstrap: str = "auto",
    multiplier: str = "normal",
    block_length: int | str = "auto",
    block_kernel: str = "bartlett",
    n_jobs: int | None = None,
) -> RosenblattGoFResult:
    """Test that the copula of (x, y) belongs to a family, given as a class or a short name.

    `method`, "tau" or "mle", fits it. The "parametric" bootstrap draws independent rows, and
    "markov", for a series and its next values, with or without gaps, draws a chain; both refit
    every replicate. The multipliers allow for the fit and the ranks to first order. "auto" takes
    the first of "markov", "parametric" and "dependent-multiplier" whose assumption the data do not
    contradict. See `radial_symmetry_test` for the other options.
    """
    family = as_family(family_cls)
    method, name = checked_method(method, family), family.__name__
    plan = Calibration(B, seed, alpha, bootstrap, multiplier, block_length, block_kernel, n_jobs)
    if not (sample := plan.ranked(x, y, weights, ("parametric", "markov"))):
        return RosenblattGoFResult(**plan.fields(), family=name, tau_hat=math.nan)
    copula = estimate(family, sample, method).copula
    breaks = _breaks(np.ravel(x), np.ravel(y))
    if bootstrap == "markov" and breaks is None:
        raise InputError('bootstrap="markov" needs x = series[:-1] and y = series[1:]')
    if bootstrap == "auto":
        plan.bootstrap = "parametric" if plan.block_length == 1 else "dependent-multiplier"
        if breaks is not None and block_length == "auto" and _is_markov(copula, sample):
            plan.bootstrap = "markov"

    def refitted(points: Observations) -> float:
        return _distance(estimate(family, points, method).copula, points)

    if plan.bootstrap == "parametric":
        draws = simulated(refitted, copula, sample, B, seed, n_jobs)
    elif plan.bootstrap == "markov" and breaks is not None:
        plan.block_length, draws = 1, _as_chain(refitted, copula, sample, breaks, plan)
    else:
        u, v = map(as_unit, (plan.untied(sample) + 1) / (plan.n + 1))
        sample = Observations(u, v, sample.weights)
        copula = estimate(family, sample, method).copula
        draws = _multiplied(copula, sample, method, plan)
    fields = plan.fields(_distance(copula, sample), draws)
    return RosenblattGoFResult(**fields, family=name, tau_hat=copula.tau_k)
