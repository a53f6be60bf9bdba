"""Each row's place in its law given the rows before it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.special import chdtrc, ndtri

from latentia._numerics import Array, Indices, Mask
from latentia._numerics.parallel import numerical_work
from latentia._numerics.span import Span, ends_of
from latentia._numerics.special import log_sum_exp
from latentia._numerics.unit import Unit
from latentia._validation import whole_number
from latentia.copulas.intervals import mean_h
from latentia.exceptions import InputError
from latentia.margins import VonMises
from latentia.markov import ForwardPass
from latentia.pmc.evidence import Evidence
from latentia.pmc.gaps.crossing import Inside
from latentia.pmc.inference import filtered
from latentia.pmc.model import PMCModel
from latentia.pmc.observations import Observations
from latentia.pmc.phases import expanded, folded
from latentia.pmc.tables import Labels, frame
from latentia.pmc.terms import Terms

_BLOCK = 10_248


def require_one_channel(data: Observations) -> None:
    if data.d > 1:
        raise InputError(f"outliers are sought in one channel at a time, not in {data.d}")


def _tails(copula: Any, v: Unit, u: Any) -> list[Any]:
    """The chances of a value as low as v, and of one as high."""
    ends = [mean_h(copula, end, u) if copula and copula.n_params else end for end in ends_of(v)]
    return [ends[-1].p, ends[0].q]


def _units(model: PMCModel, terms: Terms) -> list[Unit]:
    """Each margin's CDF. For angles all start from one place: where the chain has least density."""
    laws = [margin.at(terms.x) for margin in model.margins]
    if not isinstance(laws[0].core, VonMises):
        return [law.uniform(terms.y) for law in laws]
    angles = np.linspace(-np.pi, np.pi, 72)
    cut = angles[np.mean([margin.pdf(angles) for margin in model.margins], axis=0).argmin()]
    turns = [law.uniform(terms.y).p - law.uniform(cut + 0 * terms.y).p for law in laws]
    return [Unit(turn % 1, -turn % 1) for turn in turns]


class Predictor:
    """The two tails of every observed row, under filters from which rows may have been hidden.

    Both include the row's own value, so where that has a probability they sum to more than 1.
    """

    def __init__(self, model: PMCModel, data: Observations) -> None:
        require_one_channel(data)
        self.model, self.data = expanded(model), data
        self.evidence = Evidence(self.model, data)
        # [lower, upper or whole; state before; row]: these do not depend on what is hidden earlier.
        self.steps = np.zeros((3, self.model.K, len(data)))
        self.impossible = np.empty(len(data), dtype=bool)
        self._follows = np.append(~(data.starts | data.missing), False)
        for start in range(0, len(data), _BLOCK):
            self._prepare(slice(start, min(start + _BLOCK, len(data))))

    def _factors(self, rows: Any) -> Array:
        """(K, K, T or 1)."""
        factors = np.exp(self.evidence[rows]) if self.evidence else np.ones((1, 1, 1))
        return np.broadcast_to(factors, (self.model.K, self.model.K, factors.shape[2]))

    def _chance(self, log_next: Array) -> Any:
        return np.exp(log_next if self.model.pair_margins else log_next.flat[0])

    def _prepare(self, rows: slice) -> None:
        model, wider, factors = self.model, np.r_[rows.start - 1, rows], self._factors(rows)
        terms = Terms.at(model, self.data.filled[wider], self.data.x_at(wider))
        units = terms.units or _units(model, terms)
        self.impossible[rows] = np.isneginf(terms.log_f[:, 1:].max(axis=0))
        firsts = np.flatnonzero(self.data.starts[rows])
        opening = np.zeros((3, 1, len(firsts)))
        for i, j in np.ndindex(model.K, model.K):
            u, v = units[model.margin_index(i, j)][:-1], units[model.margin_index(j, i)][1:]
            weight = self._chance(terms.log_next[i, j, :-1]) * factors[i, j]
            share = (
                model.prior.joint[j, i] if model.pair_margins else model.prior.initial[j] / model.K
            )
            share *= factors[i, j].take(firsts, mode="clip")
            linked = _tails(model.copulas and model.copula(i, j), v, u)
            for n, (tail, first) in enumerate(
                zip((*linked, 1.0), (*_tails(None, v[firsts], u), 1.0), strict=True)
            ):
                self.steps[n, i, rows] += weight * tail
                opening[n, 0] += share * first
        self.steps[..., rows.start + firsts] = opening

    def _after_gaps(self, lattice: Any, inside: Inside) -> tuple[Indices, Array]:
        """The measured rows that follow one of these missing or hidden rows, and their tails."""
        data, rows = self.data, inside.batch.rows + 1
        wanted = np.flatnonzero(self._follows[rows])
        rows, masses = rows[wanted], inside.masses[wanted]
        units = [
            law.at(data.x_at(rows)).uniform(data.y[rows])[:, None] for law in self.model.margins
        ]
        tails, factors = np.zeros((3, len(rows))), self._factors(rows)
        for i, j, _, span, log_next, u in lattice.links:
            linked = _tails(lattice.copula(i, j), units[lattice.targets[i, j]], u and u[None, :])
            weights = masses[:, span] * self._chance(log_next) * factors[i, j][:, None]
            tails += [(weights * tail).sum(axis=1) for tail in (*linked, 1.0)]
        return rows, tails

    def tails(self, run: ForwardPass) -> tuple[Unit, Array, Array]:
        """The two tails; the chance of what else is known of each row, such as a label; and
        `filter_of(run)`, which would otherwise cross every gap again."""
        tails, probs = np.empty((3, len(self.data))), run.probs.copy()
        tails[:, 0] = self.steps[:, 0, 0]
        np.einsum("sin,in->sn", self.steps[..., 1:], probs[:, :-1], out=tails[:, 1:])
        if crossing := run.steps.crossing:
            for inside in crossing.filtered(crossing.opening(probs)):
                rows, tails[:, rows] = self._after_gaps(crossing.lattice, inside)
                probs[:, inside.batch.rows] = crossing.by_state(inside.masses).T
        tails[:2] /= tails[2]
        tails[:2, self.data.missing] = np.nan
        return Unit(*tails[:2]), tails[2], probs


def randomised(tails: Unit) -> Unit:
    """A fixed random point within each value's own probability, which makes the PIT uniform."""
    own = np.clip(tails.p + tails.q - 1, 0, np.minimum(tails.p, tails.q))
    share = np.random.default_rng(0).random(own.shape)
    return Unit(tails.p - share * own, tails.q - (1 - share) * own)


def as_point(place: Unit | Span) -> Unit:
    """Each value's place in its law; within an interval, a fixed random one."""
    return randomised(Unit(place.high.p, place.low.q)) if isinstance(place, Span) else place


@dataclass(kw_only=True)
class PredictivePIT:
    """Per row, with NaN where it is missing; several sequences lie end to end.

    `pit` is P(Y_n ≤ y_n | earlier rows), `pvalue` its two-sided p-value and `z` its normal score.
    Where a value has a probability, `pit` is a random point within it and `pvalue` is conservative.
    """

    pit: Array
    pvalue: Array
    z: Array
    log_pred: Array
    log_lik: float
    alpha_hat: Array
    miss: Mask
    method: str
    values: Array = field(repr=False)
    labels: Labels = field(default_factory=Labels, repr=False)

    def to_frame(self) -> Any:
        columns = {"value": self.values, "pit": self.pit, "pvalue": self.pvalue, "z": self.z}
        return frame(columns, self.labels.at(np.arange(len(self.pit))))


def p_values(pit: Unit) -> Array:
    return np.minimum(2 * np.minimum(pit.p, pit.q), 1)


def pit_fields(
    predictor: Predictor, run: ForwardPass, pit: Unit, seen: Array, probs: Array
) -> dict[str, Any]:
    """The fields of `PredictivePIT`, from a pass made `by_row` and its `tails`."""
    log_pred, crossing = run.log_liks.copy(), run.steps.crossing
    if (logs := predictor.evidence.on_states) is not None:  # the pass also counts that
        for inside in (
            crossing.filtered(crossing.opening(run.probs), exits=True) if crossing else ()
        ):
            batch, runs = inside.batch, crossing.gaps
            last, rows = (
                inside.masses[np.cumsum(runs.lengths[batch.gaps]) - 1],
                runs.closings[batch.gaps],
            )
            arriving = np.einsum("gn,gjn->gj", last, batch.exits) * np.exp(logs[:, rows].T)
            log_pred[rows] = log_sum_exp(np.log(arriving) + batch.exit_scales, axis=1)
        log_pred -= np.log(seen)
    log_pred[run.steps.data.missing] = np.nan
    point = randomised(pit) if predictor.model.margins[0].has_atoms else pit
    return {
        "pit": point.p,
        "pvalue": p_values(pit),
        "z": point.z,
        "log_pred": log_pred,
        "log_lik": run.log_lik,
        "alpha_hat": folded(predictor.model, probs).T,
        "miss": predictor.data.missing,
        "method": "grid" if crossing else "exact",
        "values": predictor.data.y,
    }


@numerical_work()
def predictive_pit(model: PMCModel, Y: Any, *, gap_nodes: int | None = None) -> PredictivePIT:
    """How surprising each row is, given the rows before it. Gaps are integrated out."""
    run = filtered(model, Y, gap_nodes, by_row=True)
    predictor = Predictor(model, run.steps.data)
    return PredictivePIT(**pit_fields(predictor, run, *predictor.tails(run)))


@dataclass(frozen=True)
class PitChecks:
    """Kolmogorov–Smirnov on the PITs; Ljung–Box on their normal scores, and on the squares."""

    n: int
    ks_stat: float
    ks_pvalue: float
    lb_stat: float
    lb_pvalue: float
    lb2_stat: float
    lb2_pvalue: float
    lags: int
    z_mean: float
    z_sd: float


def _ljung_box(x: Array, lags: int) -> tuple[float, float]:
    n, x = len(x), x - x.mean()
    total = sum((x[k:] @ x[:-k] / (x @ x + 1e-300)) ** 2 / (n - k) for k in range(1, lags + 1))
    return float(n * (n + 2) * total), float(chdtrc(lags, n * (n + 2) * total))


def pit_checks(pit: Any, *, lags: int = 10, exclude: Any = None) -> PitChecks:
    """Whether PITs, or those of a result, are uniform and independent, as under the right model."""
    from scipy.stats import kstest  # slow to import

    values = np.asarray(getattr(pit, "pit", pit), dtype=float)
    left_out = np.zeros(values.shape, bool) if exclude is None else np.asarray(exclude, dtype=bool)
    if values.ndim != 1 or left_out.shape != values.shape or ((values < 0) | (values > 1)).any():
        raise InputError(
            "PITs are one row of numbers in [0, 1], and exclude a mask of their length"
        )
    kept = ~np.isnan(values) & ~left_out
    if (n := int(kept.sum())) < whole_number("lags", lags, 1) + 2:
        raise InputError(f"{n} PITs are too few for {lags} lags")
    z = getattr(pit, "z", ndtri(np.clip(values, 1e-300, 1 - 1e-16)))[kept]
    uniform = kstest(values[kept], "uniform")
    serial = (*_ljung_box(z, lags), *_ljung_box(z * z, lags))
    return PitChecks(
        n,
        float(uniform.statistic),
        float(uniform.pvalue),
        *serial,
        lags,
        float(z.mean()),
        float(z.std(ddof=1)),
    )
