"""Signs that a fitted chain should not be taken at face value."""

from __future__ import annotations

import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np

from latentia._numerics import Array, Mask
from latentia.margins import Joined, Margin, MultivariateNormal
from latentia.pmc.estimation.posterior import Posterior
from latentia.pmc.model import PMCModel
from latentia.pmc.observations import Observations

TAU_EDGE = 1e-3  # a copula with |τ| this close to 1 has collapsed

_WORDS = {
    "state_weight": "holds only {value:.2%} of the time",
    "margin_sd": "has a standard deviation of {value:.3g}, against {data_sd:.3g} in the data",
    "copula_tau": "has τ = {value:.4f}, at the edge of the {family} family",
    "one_point": "rests on one point, {value:g}",
    "few_rows": "rests on only {value:.0f} rows",
    "atom": "rests on the repeated value {value:g}",
    "repeats": "rests on rows that repeat the row before, which are {value:.0%} of its own",
    "flat": "has collapsed: in some direction it has no spread",
    "margin_misfit": (
        "is held fixed at a {family} law that misses its data by {value:.2g} nats a row; "
        "set fit_margins (--fit-margins)"
    ),
    "twin_states": "is a pair of near-identical states; try fewer states or another start",
}


@dataclass(frozen=True)
class DegenerateFinding:
    """A `cause` found in state i, or in the pair (i, j); `coord` is a channel."""

    cause: str
    i: int
    j: int | None = None
    value: float = np.nan
    threshold: float = np.nan
    family: str | None = None
    data_sd: float | None = None
    coord: int | None = None

    @property
    def where(self) -> str:
        place = f"state {self.i}" if self.j is None else f"pair ({self.i}, {self.j})"
        return place if self.coord is None else f"{place}, channel {self.coord},"

    def __str__(self) -> str:
        return f"{self.where} {_WORDS[self.cause].format(**vars(self))}"


def _margins(model: PMCModel) -> list[tuple[int, int | None, Margin]]:
    laws = zip(model.margin_keys, model.margins, strict=True)
    return [(key["i"], key.get("j"), law) for key, law in laws]


def _extreme_copulas(model: PMCModel, edge: float) -> list[DegenerateFinding]:
    return [
        DegenerateFinding("copula_tau", *divmod(pair, model.K), c.tau_k, 1 - edge, c.name)
        for pair, c in enumerate(model.copulas)
        if abs(c.tau_k) > 1 - edge
    ]


def degenerate_states(
    model: PMCModel,
    Y: Any,
    *,
    min_weight: float = 0.005,
    sd_ratio: float = 0.01,
    tau_edge: float = TAU_EDGE,
) -> list[DegenerateFinding]:
    """States that are very rare, margins that are very narrow, and copulas with τ near ±1."""
    data = Observations.of(Y, model.d)
    data.require_variation(stuck_ok=True)
    findings = [
        DegenerateFinding("state_weight", i, None, float(weight), min_weight)
        for i, weight in enumerate(model.prior.stationary)
        if weight < min_weight and model.prior.given is None
    ]
    for i, j, law in _margins(model):
        for n, (sd, whole) in enumerate(zip(*np.atleast_1d(law.spread, data.sd), strict=True)):
            if sd < sd_ratio * whole and not law.has_atoms:
                details = (sd_ratio * whole, law.dist_name, whole, n if model.d > 1 else None)
                findings.append(DegenerateFinding("margin_sd", i, j, sd, *details))
    return findings + _extreme_copulas(model, tau_edge)


def few_rows(posterior: Posterior) -> Mask:
    """The states with too few rows for a spread."""
    data = posterior.data
    sizes = posterior.probs[:, data.observed].sum(axis=1)
    return (sizes < data.d + 2.5) & (len(sizes) > 1)


def flat_channels(law: Margin, data: Observations) -> list[bool]:
    """Whether each of `law.channels` has shrunk to the floor. On a lattice that buys nothing."""
    if isinstance(law, MultivariateNormal):
        return [bool((law.box(10 * data.floor)[0] == 0).any())]
    pairs = zip(law.channels, np.atleast_1d(data.floor), strict=True)
    return [
        not own.lattice and np.ptp(own.core.ppf([0.25, 0.75])) < 10 * floor for own, floor in pairs
    ]


def _collapse(
    model: PMCModel, posterior: Posterior, i: int, j: int | None, law: Margin
) -> DegenerateFinding | None:
    data = posterior.data
    weights = posterior.margin_weights(i, j) * ~data.missing
    size, flats = float(weights.sum()), flat_channels(law, data)
    if j is not None and size < 0.5:
        return None  # a pair that never occurs
    found = None
    for n, (values, codes) in enumerate(data.distinct):
        own, flat = (law.channels[n], flats[n]) if model.joined else (law, flats[0])
        atoms = getattr(own, "atoms", [])
        mass = np.bincount(codes, weights) * ~(np.isnan(values) | np.isin(values, atoms))
        if own.lattice or (len(atoms) and (mass.sum() < 0.5 or not flat)):
            continue  # probabilities are bounded; and few rows beside an atom are no fault
        top, coord = int(mass.argmax()), n if data.d > 1 else None
        seen = j is None and mass.sum() > min(size / 2, model.d + 2.5)
        if mass[top] > (0.3 if flat else 0.9) * mass.sum() and (flat or seen):
            cause = "atom" if mass[top] > 1.5 else "one_point"
            return DegenerateFinding(cause, i, j, float(values[top]), coord=coord)
        found = DegenerateFinding("flat", i, j) if flat else found
    if isinstance(law, Joined) and np.linalg.eigvalsh(law.correlation).min(initial=1) < 1e-6:
        found = DegenerateFinding("flat", i, j)
    if few_rows(posterior)[i] or (found and size < model.d + 2.5):
        return DegenerateFinding("few_rows", i, j, size)
    return found


def _on_repeats(model: PMCModel, posterior: Posterior) -> list[DegenerateFinding]:
    """Tight copulas that have gathered the exact repeats, on which a density has no bound."""
    law, y = model.margins[0], posterior.data.y
    tight = [] if model.d > 1 or law.lattice else [c.tau_k > 0.9 for c in model.copulas]
    if not any(tight):
        return []
    steps = posterior.data.intact[1:] & ~np.isin(y[1:], getattr(law, "atoms", []))
    repeats, found = steps & (y[1:] == y[:-1]), []
    limit = (1 + repeats.sum() / max(steps.sum(), 1)) / 2
    for pair in np.flatnonzero(tight).tolist():
        weights = posterior.pair(*(key := divmod(pair, model.K)))
        if (count := weights[repeats].sum()) > max(5, limit * (size := weights[steps].sum())):
            found.append(DegenerateFinding("repeats", *key, float(count / size), float(limit)))
    return found


def collapses(model: PMCModel, posterior: Posterior) -> list[DegenerateFinding]:
    """The parts of a fit whose likelihood is bought without limit, so that it must not win.

    This is stricter than `degenerate_states`: a rare or narrow state with enough distinct values
    behind it is a real one.
    """
    found = (_collapse(model, posterior, *each) for each in _margins(model))
    return [
        *filter(None, found),
        *_extreme_copulas(model, TAU_EDGE),
        *_on_repeats(model, posterior),
    ]


def _effective_rows(y: Array, weights: Array) -> float:
    """How many independent rows a weighted, autocorrelated series is worth."""
    x = y.reshape(len(y), -1)[:, 0]
    x = np.nan_to_num(x - np.nansum(weights * x) / weights.sum()) * np.sqrt(weights)
    correlation = max(float(x[:-1] @ x[1:] / (x @ x + 1e-300)), 0.0)
    return float(weights.sum()) * (1 - correlation) / (1 + correlation)


def misfits(model: PMCModel, posterior: Posterior) -> list[DegenerateFinding]:
    """Fixed margins that refitting would improve by far more than chance."""
    data, findings = posterior.data, []
    for i, j, law in _margins(model):
        weights = posterior.margin_weights(i, j)
        rows = np.flatnonzero((weights > 1e-9) & ~data.missing)
        y, weights, law = data.y[rows], weights[rows], law.at(data.x_at(rows))
        if weights.sum() > 5:
            refit = law.fit(y, weights, data.floor)
            gain = float(weights @ (refit.log_density(y) - law.log_density(y)) / weights.sum())
            if gain > 0.05 and gain * _effective_rows(y, weights) > 8 + len(law.free):
                findings.append(DegenerateFinding("margin_misfit", i, j, gain, 0.05, law.dist_name))
    return findings


def twins(model: PMCModel) -> list[DegenerateFinding]:
    """States with the same level, spread and dependence: the fit has not told them apart."""
    findings: list[DegenerateFinding] = []
    if model.design.names or model.joined or model.phases or any(model.categories):
        return findings  # states can differ in more than this looks at
    for i, j in itertools.combinations(range(model.K), 2):
        a, b = model.margin(i, i), model.margin(j, j)
        gaps = [np.abs(a.centre - b.centre) / a.spread, np.abs(np.log(a.spread / b.spread))]
        if isinstance(a, MultivariateNormal) and isinstance(b, MultivariateNormal):
            gaps.append(np.abs(a.cov - b.cov) / np.outer(a.spread, a.spread) / 2)
        if model.copulas:
            first, second = (np.arctanh(model.copula(n, n).tau_k) for n in (i, j))
            gaps.append(abs(first - second) + (model.copula(i, i).name != model.copula(j, j).name))
        gap = max(float(np.max(each)) for each in gaps)
        if gap < 0.1 and a.dist_name == b.dist_name:
            findings.append(DegenerateFinding("twin_states", i, j, gap, 0.1))
    return findings
