"""A fit in words and small tables."""

import math
import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np

from latentia.pmc.model import PMCModel
from latentia.regimes.advice import contrasts


class Text(str):
    """A string that shows as it reads at the prompt and in a notebook."""

    def __repr__(self) -> str:
        return str(self)


def families(model: PMCModel) -> dict[str, str]:
    """The names of the margins and of the copulas, each once."""
    margins = dict.fromkeys(margin.dist_name for margin in model.margins)
    copulas = dict.fromkeys(copula.name for copula in model.copulas)
    return {"margins": "/".join(margins), "copulas": "/".join(copulas) or "none"}


def describe(model: PMCModel, record: Any) -> dict[str, Any]:
    """Means and sds are those of each state's rows; the margins' own, if there were no data."""
    states = []
    for i, share in enumerate(record.shares or model.stationary_pi):
        margin, leaving = model.margin(i, i), float(np.delete(model.prior.transition[i], i).sum())
        state = {
            "state": i,
            "share": float(share),
            "stay": 1 - leaving,
            "duration": 1 / leaving if leaving else None,
            "mean": record.means[i] if record.means else np.ravel(margin.centre).tolist(),
            "sd": record.sds[i] if record.sds else np.ravel(margin.spread).tolist(),
            "margin": margin.dist_name,
            "params": margin.params,
        }
        if model.copulas:
            state |= {"copula": model.copula(i, i).name, "tau": model.copula(i, i).tau_k}
        states.append(state)
    return {
        "variant": model.variant.value,
        "pair_margins": model.pair_margins,
        **families(model),
        "states": states,
        "transitions": model.transition_A.tolist(),
        "contrasts": contrasts(model) if model.K > 1 else {},
    }


def headline(fit: dict[str, Any]) -> str:
    k = fit["n_states"]
    margins = f"{fit['margins']} {'pair ' * fit['pair_margins']}margins"
    copulas = "no copulas" if fit["copulas"] == "none" else f"{fit['copulas']} copulas"
    return f"{k} state{'s' * (k > 1)} in {', '.join(fit['columns'])}, with {margins} and {copulas}."


def table(rows: Sequence[Sequence[str]], left: Sequence[int] = ()) -> str:
    """Columns are set to the right, but for those numbered in `left`."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    line = "".join(f"  {{:{'<' if n in left else '>'}{width}}}" for n, width in enumerate(widths))
    return "\n".join(line.format(*row).rstrip() for row in rows)


def number(value: float, scale: float) -> str:
    """With the digits that matter beside `scale`."""
    if not math.isfinite(value):
        return "?"
    if not 1e-4 < scale < 1e9:
        return f"{value:.{max(3, 3 + int(math.log10(abs(value) / scale + 1e-300)))}g}"
    return f"{value:,.{max(0, 2 - math.floor(math.log10(scale)))}f}"


def _states(fit: dict[str, Any]) -> str:
    names, several = fit["columns"], len(fit["columns"]) > 1
    header = ["state", "share", "lasts"]
    header += [f"{name} mean ± sd" for name in names] if several else ["mean", "sd", "margin"]
    rows = [header + ["dependence"] * (fit["copulas"] != "none")]
    for state in fit["states"]:
        duration = state["duration"]
        lasts = f"{duration:,.1f} rows" if duration and duration < 1e9 else "for ever"
        row = [str(state["state"]), f"{state['share']:.1%}", lasts]
        sds = np.array([other["sd"] for other in fit["states"]])
        scales = np.nan_to_num(np.sort(sds, axis=0)[len(sds) // 2])
        for mean, sd, scale in zip(state["mean"], state["sd"], scales, strict=True):
            cells = [number(value, min(scale, max(sd, scale / 100)) or 1.0) for value in (mean, sd)]
            row += [" ± ".join(cells)] if several else cells
        if not several:
            values = (f"{key}={value:.4g}" for key, value in state["params"].items())
            row.append(f"{state['margin']}({', '.join(values)})")
        if "tau" in state:
            row.append(f"{state['copula']} τ={state['tau']:.3f}")
        rows.append(row)
    return table(rows)


def _contrast(fit: dict[str, Any]) -> str:
    shares = sorted(fit["contrasts"].items(), key=lambda item: -item[1])
    parts = [f"{name} ({share:.0%})" for name, share in shares if share >= 0.05]
    if not parts:
        return "The states do not differ in level, spread or dependence."
    text = f"The states differ mostly in {parts[0]}"
    text += f", then in {' and '.join(parts[1:])}." if parts[1:] else "."
    if shares[0][0] == "dependence":
        text += (
            " They are regimes of how closely a row follows the one before. For regimes of level, "
            "fit with copulas=None (--copulas none)."
        )
    return text


def _errors(errors: Sequence[dict[str, Any]]) -> str:
    rows = [["parameter", "estimate", "se", "95 % interval", ""]]
    for error in errors:
        estimate, se, lower, upper = (error[key] for key in ("estimate", "se", "lower", "upper"))
        scale = 10 * se if se else 2 * (upper - lower) if lower is not None else abs(estimate)
        scale = min(scale, max(abs(estimate), scale / 10)) or 1.0
        interval = "" if lower is None else f"{number(lower, scale)} to {number(upper, scale)}"
        figures = [number(estimate, scale), number(se, scale) if se else "", interval]
        rows.append([error["parameter"], *figures, error["note"]])
    return table(rows, left=(0, 4))


def wrapped(text: str, indent: str = "") -> str:
    return textwrap.fill(text, 96, subsequent_indent=indent, break_on_hyphens=False)


def render(fit: dict[str, Any]) -> str:
    parts = [wrapped(headline(fit)), _states(fit)]
    if (k := fit["n_states"]) > 1:
        rows = [["", *(f"to {j}" for j in range(k))]]
        rows += [[f"from {i}", *(f"{p:.3f}" for p in r)] for i, r in enumerate(fit["transitions"])]
        parts += [table(rows), wrapped(_contrast(fit))]
    if fit["errors"]:
        parts.append(_errors(fit["errors"]))
    elif fit["options"]:
        parts.append("Standard errors were left for later: standard_errors() computes them.")
    if fit["n_obs"]:
        size = f"{fit['n_obs']:,} rows observed, {fit['n_missing']:,} missing"
        size += f", in {fit['n_sequences']:,} sequences" * (fit["n_sequences"] > 1)
        tried = len(fit["candidates"])
        choice = f", the best of {tried} models" * (tried > 1)
        parts.append(
            f"{size}.\nLog-likelihood {fit['log_lik']:.2f} with {fit['n_params']} parameters; "
            f"BIC {fit['bic']:.1f}{choice}."
        )
    if fit["findings"]:
        parts.append("\n".join(wrapped(f"- {finding}", "  ") for finding in fit["findings"]))
    return Text("\n\n".join(parts))
