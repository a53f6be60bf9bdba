"""Each row's place in its law given the rows before it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.special import chdtrc, ndtri

from latentia._numerics import Array, Indices, Mask
from latentia._numerics.parallel import numerical_work
from latentia._numerics.special import log_sum_exp
from latentia._numerics.unit import Unit
from latentia._validation import whole_number
from latentia.exceptions import InputError
from latentia.markov import ForwardPass
from latentia.pmc.gaps.crossing import Inside
from latentia.pmc.inference import filter_of, filtered
from latentia.pmc.model import PMCModel
from latentia.pmc.observations import Observations
from latentia.pmc.tables import Labels, frame
from latentia.pmc.terms import Terms

_BLOCK = 10_248


def require_one_channel(data: Observations) -> None:
    if data.d > 1:
        raise InputError(f"outliers are sought in one channel at a time, not in {data.d}")


class Predictor:
    """The two tails of every observed row, under filters from which rows may have been hidden."""

    def __init__(self, model: PMCModel, data: Observations) -> None:
        require_one_channel(data)
        self.model, self.data = model, data
        k, n = model.K, len(data)
        mechanism = model.missingness
        self.evidence = np.exp(data.log_evidence(mechanism)) if mechanism else None
        # [lower or upper, state before, row]: these do not depend on what is hidden earlier.
        self._steps = np.zeros((2, k, n))
        self.impossible = np.empty(n, dtype=bool)
        for start in range(0, n, _BLOCK):
            self._prepare(slice(start, min(start + _BLOCK, n)))

    def _weight(self, log_next: Array, j: int, rows: Any) -> Any:
        chance = np.exp(log_next if self.model.pair_margins else log_next.flat[0])
        return chance if self.evidence is None else chance * self.evidence[j, rows]

    def _prepare(self, rows: slice) -> None:
        model, y = self.model, self.data.filled
        terms = Terms.at(model, np.append(y[rows.start - 1], y[rows]))
        units = terms.units or [margin.uniform(terms.y) for margin in model.margins]
        self.impossible[rows] = np.isneginf(terms.log_f[:, 1:].max(axis=0))
        firsts = np.flatnonzero(self.data.starts[rows])
        opening = np.zeros((2, 1, len(firsts)))
        for i, j in np.ndindex(model.K, model.K):
            u, v = units[model.margin_index(i, j)][:-1], units[model.margin_index(j, i)][1:]
            h = model.copula(i, j)._h(v, u) if model.copulas else v
            weight = self._weight(terms.log_next[i, j, :-1], j, rows)
            self._steps[0, i, rows] += weight * h.p
            self._steps[1, i, rows] += weight * h.q
            share = model.prior.joint[(j, i) if model.pair_margins else (i, j)]
            share *= 1.0 if self.evidence is None else self.evidence[j, rows][firsts]
            opening[:, 0] += share * np.array([v.p[firsts], v.q[firsts]])
        self._steps[..., rows.start + firsts] = opening

    def _after_gaps(self, lattice: Any, inside: Inside) -> tuple[Indices, Array]:
        """The measured rows that follow one of these missing or hidden rows, and their tails."""
        data, rows = self.data, inside.batch.rows + 1
        wanted = np.flatnonzero(~np.append(data.starts | data.missing, True)[rows])
        rows, masses = rows[wanted], inside.masses[wanted]
        units = [margin.uniform(data.y[rows])[:, None] for margin in self.model.margins]
        tails = np.zeros((2, len(rows)))
        for i, j, _, span, log_next, u in lattice.links:
            h = v = units[lattice.targets[i, j]]
            if u is not None:
                h = self.model.copula(i, j)._h(v, u[None, :])
            weights = masses[:, span] * self._weight(log_next, j, rows[:, None])
            tails += (weights * h.p).sum(axis=1), (weights * h.q).sum(axis=1)
        return rows, tails

    def tails(self, run: ForwardPass) -> tuple[Unit, Array]:
        """The PIT with its complement, and the chance that each row would be observed."""
        tails, probs = np.empty((2, len(self.data))), run.probs
        tails[:, 0] = self._steps[:, 0, 0]
        np.einsum("sin,in->sn", self._steps[..., 1:], probs[:, :-1], out=tails[:, 1:])
        if crossing := run.steps.crossing:
            for inside in crossing.filtered(crossing.opening(probs)):
                rows, tails[:, rows] = self._after_gaps(crossing.lattice, inside)
        total = tails[0] + tails[1]
        tails /= total
        tails[:, self.data.missing] = np.nan
        return Unit(*tails), total


@dataclass(kw_only=True)
class PredictivePIT:
    """Per row, with NaN where it is missing; several sequences lie end to end.

    `pit` is P(Y_n ≤ y_n | earlier rows), `pvalue` its two-sided p-value and `z` its normal score.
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


def pit_fields(predictor: Predictor, run: ForwardPass, pit: Unit, seen: Array) -> dict[str, Any]:
    """The fields of `PredictivePIT`, from a pass made `by_row` and its `tails`."""
    log_pred, crossing = run.log_liks.copy(), run.steps.crossing
    if predictor.evidence is not None:  # the pass also counts the chance of the mask
        for inside in crossing.filtered(crossing.opening(run.probs)) if crossing else ():
            batch, runs = inside.batch, crossing.gaps
            last, rows = (
                inside.masses[np.cumsum(runs.lengths[batch.gaps]) - 1],
                runs.closings[batch.gaps],
            )
            arriving = np.einsum("gn,gjn->gj", last, batch.exits) * predictor.evidence[:, rows].T
            log_pred[rows] = log_sum_exp(np.log(arriving) + batch.exit_scales, axis=1)
        log_pred -= np.log(seen)
    log_pred[run.steps.data.missing] = np.nan
    return {
        "pit": pit.p,
        "pvalue": p_values(pit),
        "z": pit.z,
        "log_pred": log_pred,
        "log_lik": run.log_lik,
        "alpha_hat": filter_of(run).T,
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
