"""A population in words and small tables."""

from __future__ import annotations

from itertools import islice
from typing import TYPE_CHECKING

import numpy as np

from latentia.hier.group_fit import FEW
from latentia.regimes.summary import Text, number, table, wrapped

if TYPE_CHECKING:
    from latentia.population.result import PopulationResult

_INSPECTED = 50  # individuals whose states are looked at


def findings(result: PopulationResult) -> list[str]:
    group, found = result.group, []
    if not result.converged:
        found.append(f"The fit is unfinished: {result.reason}.")
    if (flat := group["mean_se"].isna()).any():
        found.append(f"Not identified by these data: {', '.join(group.index[flat][:12])}.")
    if result.log_bayes_factor < 0:
        found.append("One chain for all explains these data as well; it is `pooled`.")
    elif (alike := (group["role"] == "varies") & (group["sd_lower"] == 0)).any():
        found.append(f"Individuals do not clearly differ in {', '.join(group.index[alike][:12])}.")
    if len(result.names) < FEW:
        found.append(f"With {len(result.names)} individuals, the spreads between them are rough.")
    found += result.fit.far_out("individuals", result.names, result.coordinates.names)
    chains = result.individuals
    chains = chains if isinstance(chains, list) else chains.values()
    stuck = [max(chain.record.shares) > 0.98 for chain in islice(chains, _INSPECTED)]
    if result.n_states > 1 and np.mean(stuck) > 0.5:
        found.append(
            "Most individuals stay in one state, so the states may be kinds of individual rather "
            "than regimes. Centre each individual's data, or fit fewer states."
        )
    return found + [f"Pooled fit: {finding}" for finding in result.pooled.findings]


def between(low: float, high: float, scale: float) -> str:
    """An interval, with the digits that matter beside `scale`; nothing if there is none."""
    return f"{number(low, scale)} to {number(high, scale)}" if low < high else ""


def _group(result: PopulationResult) -> str:
    rows = [["parameter", "typical", "95 % interval", "95 % of individuals", "sd ± se", "scale"]]
    for name, row in result.group.iterrows():
        size = (
            min(2.5 * (row.upper - row.lower), max(abs(row.estimate), row.upper - row.lower))
            or abs(row.estimate)
            or 1.0
        )
        cells = [
            name,
            number(row.estimate, size),
            "not identified" if np.isnan(row.lower) else between(row.lower, row.upper, size),
        ]
        if row.role == "varies":
            digits = 10 * row.sd_se or 1.0
            spread = between(row.individuals_lower, row.individuals_upper, size)
            cells += ["no spread seen" if row.sd <= 0.05 * row.sd_se else spread]
            cells += [f"{number(row.sd, digits)} ± {number(row.sd_se, digits)}", row.scale]
        rows.append(cells if row.role == "varies" else [*cells, row.role, "", ""])
    return table(rows, left=(0, 5))


def _effects(result: PopulationResult) -> str:
    rows = [["parameter", "covariate", "effect", "95 % interval", "p"]]
    for (name, term), row in result.effects.iterrows():
        figures = number(row.estimate, 10 * row.se), between(row.lower, row.upper, 10 * row.se)
        rows.append([name, term, *figures, f"{row.p_value:.2g}"])
    return "Effects of one unit of a covariate, on each parameter's scale:\n" + table(rows, (0, 1))


def render(result: PopulationResult) -> str:
    parts = [wrapped(result.headline()), _group(result)]
    parts += [_effects(result)] if len(result.effects) else []
    rows = [["parameters", "log-likelihood", "count", "BIC"]]
    for row in result.evidence.itertuples():
        rows.append([row.Index, f"{row.log_lik:.2f}", str(row.n_params), f"{row.bic:.1f}"])
    factor = result.log_bayes_factor
    strength = ("weakly", "clearly", "decisively")[int(np.searchsorted([3, 10], abs(factor)))]
    winner = "parameters that vary" if factor > 0 else "one chain for all"
    verdict = (
        f"The {result.n_obs:,} rows {strength} favour {winner} (log Bayes factor {factor:.1f})."
    )
    parts += [table(rows, left=(0,)), verdict]
    if result.findings:
        parts.append("\n".join(wrapped(f"- {finding}", "  ") for finding in result.findings))
    return Text("\n\n".join(parts))
