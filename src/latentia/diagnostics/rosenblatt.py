"""Does a family fit? If so, u and h(v|u) are independent and uniform."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from latentia._diagnostics.calibration import MIN_N, Calibration
from latentia._diagnostics.inputs import probabilities
from latentia._diagnostics.multipliers import GRID
from latentia._numerics import Array
from latentia._numerics.bootstrap import replicates
from latentia._numerics.differences import STEP
from latentia._numerics.hac import is_serial
from latentia._numerics.parallel import numerical_work
from latentia._numerics.quadrants import Quadrants, places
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
    return not is_serial(below - below.mean(axis=0), level=0.002)


def _as_chain(
    statistic: Callable[[Observations], float],
    copula: CopulaVirt,
    sample: Observations,
    plan: Calibration,
) -> Array:
    """`statistic` of the steps of Markov chains with this copula, ranked with the sample's ties."""
    model = PMCModel.from_parts(
        Transitions(np.ones((1, 1))), [make_margin("norm", {})], [copula], False
    )
    first, second = as_unit(np.sort(sample.u.p)), as_unit(np.sort(sample.v.p))

    def replicate(rng: np.random.Generator) -> float:
        ranks = places(np.argsort(simulate(model, plan.n + 1, rng)[1]))
        before, after = ranks[:-1] - (ranks[:-1] > ranks[-1]), ranks[1:] - (ranks[1:] > ranks[0])
        return statistic(Observations(first[before], second[after], sample.weights))

    return replicates(replicate, plan.B, plan.seed, plan.n_jobs)


def _interpolation(U: Array, V: Array) -> csr_array:
    """Reads a table on the grid's corners at the points."""
    (i, a), (j, b) = divmod(U * _ALONG, 1), divmod(V * _ACROSS, 1)
    columns = (i * (_ACROSS + 1) + j).astype(int)[:, None] + [0, 1, _ACROSS + 1, _ACROSS + 2]
    shares = np.column_stack([(1 - a) * (1 - b), (1 - a) * b, a * (1 - b), a * b])
    layout = shares.ravel(), columns.ravel(), 4 * np.arange(len(U) + 1)
    return csr_array(layout, (len(U), (_ALONG + 1) * (_ACROSS + 1)))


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
    flows = (up - down) / (2 * STEP * u.p * u.q), np.exp(copula._log_pdf(u, v))
    nodes = ranked.cells(u.p, v.p)
    influence, by_theta = np.empty((n, 0)), np.empty((len(u.p), 0))
    if copula.n_params:
        influence = np.nan_to_num(free_influence(copula, sample, method))
        by_theta = slopes(copula, lambda member: member._h(v, u).p)
    reading = _interpolation(U, V)

    def process(z: Array) -> Array:
        first, second = ranked.margins(z)
        flow = flows[0][:, None] * first[nodes[0]] + flows[1][:, None] * second[nodes[1]]
        flow += by_theta @ (influence.T @ z)
        table = np.zeros((_ALONG + 1, _ACROSS + 1, z.shape[1]))
        np.cumsum(flow.reshape(_ALONG, _ACROSS - 1, -1) / _ALONG, axis=0, out=table[1:, 1:-1])
        lost = reading @ table.reshape(-1, z.shape[1]) + V[:, None] * first[cells[0]]
        return transformed.totals(cells, z) - lost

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
    "markov", for a series and its next values, draws a chain; both refit every replicate. The
    multipliers allow for the fit and the ranks to first order. "auto" takes the first of
    "parametric", "markov" and "dependent-multiplier" whose assumption the data do not contradict.
    See `radial_symmetry_test` for the other options.
    """
    family = as_family(family_cls)
    method, name = checked_method(method, family), family.__name__
    plan = Calibration(B, seed, alpha, bootstrap, multiplier, block_length, block_kernel, n_jobs)
    if not (sample := plan.ranked(x, y, weights, ("parametric", "markov"))):
        return RosenblattGoFResult(**plan.fields(), family=name, tau_hat=math.nan)
    copula = estimate(family, sample, method).copula
    successive = np.array_equal(np.ravel(x)[1:], np.ravel(y)[:-1])
    if bootstrap == "markov" and not successive:
        raise InputError('bootstrap="markov" needs x = series[:-1] and y = series[1:]')
    if bootstrap == "auto":
        plan.bootstrap = "parametric" if plan.block_length == 1 else "dependent-multiplier"
        if successive and block_length == "auto" and _is_markov(copula, sample):
            plan.bootstrap = "markov"

    def refitted(points: Observations) -> float:
        return _distance(estimate(family, points, method).copula, points)

    if plan.bootstrap == "parametric":
        draws = simulated(refitted, copula, sample, B, seed, n_jobs)
    elif plan.bootstrap == "markov":
        plan.block_length, draws = 1, _as_chain(refitted, copula, sample, plan)
    else:
        u, v = map(as_unit, plan.untied(sample))
        sample = Observations(u, v, sample.weights)
        copula = estimate(family, sample, method).copula
        draws = _multiplied(copula, sample, method, plan)
    fields = plan.fields(_distance(copula, sample), draws)
    return RosenblattGoFResult(**fields, family=name, tau_hat=copula.tau_k)
