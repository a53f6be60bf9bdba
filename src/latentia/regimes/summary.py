"""A fit in words and small tables."""

import math
import re
import textwrap
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from latentia.margins import Categorical, Margin
from latentia.margins.layers import Layers
from latentia.pmc.model import PMCModel
from latentia.pmc.observing import name_of
from latentia.regimes.advice import contrasts
from latentia.regimes.covariates import FEATURES, columns_of


class Text(str):
    """A string that shows as it reads at the prompt and in a notebook."""

    def __repr__(self) -> str:
        return str(self)


def families(model: PMCModel) -> dict[str, str]:
    """The names of the margins and of the copulas, each once."""
    margins = dict.fromkeys(law.dist_name for margin in model.margins for law in margin.channels)
    copulas = sorted({copula.name for copula in model.copulas}, key=lambda n: (n == "Prod", n))
    return {"margins": "/".join(margins), "copulas": "/".join(copulas) or "none"}


def _law(law: Margin) -> str:
    if isinstance(law, Categorical):
        shares = sorted(
            zip(law.params["probs"], law.params["values"], strict=True), key=lambda pair: -pair[0]
        )
        return ", ".join(
            [*(f"{name_of(value)} {p:.0%}" for p, value in shares[:5]), *["…"] * (len(shares) > 5)]
        )
    atoms = [f"{value:g} with {p:.1%}, else " for value, p in Layers.of(law).atoms]
    params = ", ".join(f"{key}={value:.4g}" for key, value in law.params.items())
    return f"{''.join(atoms)}{law.dist_name}({params})"


def _effects(model: PMCModel) -> dict[str, list[str]]:
    """By feature, the columns of the design that act on it."""
    names = model.design.names
    return {f: [names[c] for c in columns_of(model, f)] for f in FEATURES} if names else {}


def _acting(effects: dict[str, list[str]], shared: bool) -> str:
    def words(names: list[str]) -> str:
        waves = Counter(
            name.split("@")[1] for name in names if re.fullmatch(r"cos\d+@[\d.e+]+", name)
        )
        others = [name for name in names if not re.fullmatch(r"(cos|sin)\d+@[\d.e+]+", name)]
        return ", ".join(
            others
            + [f"{n} harmonic{'s' * (n > 1)} of {period} rows" for period, n in waves.items()]
        )

    parts = [f"on the {feature}: {words(names)}" for feature, names in effects.items() if names]
    if not parts:
        return "No effect of the covariates or seasons was worth its parameters."
    text = f"Effects {'; '.join(parts)}. "
    text += "Those on the margins are the same in every state. " * bool(
        shared and (effects["location"] or effects["scale"])
    )
    return text + "The laws and transitions above hold at average covariates."


def describe(model: PMCModel, record: Any) -> dict[str, Any]:
    """Means and sds are those of each state's rows; the margins' own, if there were no data."""
    states = []
    for i, share in enumerate(record.shares or model.prior.initial):
        margin, leaving = model.margin(i, i), float(np.delete(model.prior.transition[i], i).sum())
        leaving = 1 - record.stays[i] if len(record.stays) == model.K else leaving
        state = {
            "state": i,
            "name": model.state_names[i],
            "share": float(share),
            "stay": 1 - leaving,
            "duration": 1 / leaving if leaving else None,
            "mean": record.means[i] if record.means else np.ravel(margin.centre).tolist(),
            "sd": record.sds[i] if record.sds else np.ravel(margin.spread).tolist(),
            "margin": margin.dist_name,
            "params": margin.params,
        }
        if model.d == 1 or model.joined:
            state["laws"] = [_law(law) for law in margin.channels]
        if model.phases:
            state["phases"] = model.phases[i]
        if model.copulas:
            state |= {"copula": model.copula(i, i).name, "tau": model.copula(i, i).tau_k}
        states.append(state)
    return {
        "variant": model.variant.value,
        "pair_margins": model.pair_margins,
        **families(model),
        "states": states,
        "transitions": model.transition_A.tolist(),
        "contrasts": contrasts(model)
        if model.K > 1
        and all(law.ordered for law in model.margins[0].channels)
        and not any(model.categories)
        else {},
        "effects": _effects(model),
        "shared_effects": model.shared_effects and model.K > 1,
        "named_channels": [bool(names) for names in model.categories],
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
    if not 1e-4 < scale < 1e9 or abs(value) > 1e15:
        return f"{value:.{3 + int(math.log10(min(max(1, abs(value) / scale), 1e12)))}g}"
    return f"{value:,.{max(0, 2 - math.floor(math.log10(scale)))}f}"


def _states(fit: dict[str, Any]) -> str:
    names, several = fit["columns"], len(fit["columns"]) > 1
    numeric = [c for c, named in enumerate(fit["named_channels"]) if not named]
    header = ["state", "share", "lasts"]
    header += (
        [f"{names[c]} mean ± sd" for c in numeric]
        if several
        else ["mean", "sd"] * len(numeric) + ["margin"]
    )
    rows, laws = [header + ["dependence"] * (fit["copulas"] != "none")], []
    sds = np.array([other["sd"] for other in fit["states"]])
    scales = np.nan_to_num(np.sort(sds, axis=0)[len(sds) // 2])
    for state in fit["states"]:
        duration = state["duration"]
        lasts = f"{duration:,.1f} rows" if duration and duration < 1e9 else "for ever"
        lasts += f" in {state['phases']} phases" if state.get("phases", 1) > 1 else ""
        row = [state["name"], f"{state['share']:.1%}", lasts]
        for c in numeric:
            mean, sd, scale = state["mean"][c], state["sd"][c], scales[c]
            cells = [number(value, min(scale, max(sd, scale / 100)) or 1.0) for value in (mean, sd)]
            row += [" ± ".join(cells)] if several else cells
        if several:
            laws += (
                [[state["name"], *pair] for pair in zip(names, state["laws"], strict=False)]
                if "laws" in state
                else []
            )
        else:
            row += state["laws"]
        if "tau" in state:
            row.append(f"{state['copula']} τ={state['tau']:.3f}")
        rows.append(row)
    return table(rows) + (
        f"\n\n{table([['state', 'channel', 'margin'], *laws], left=(1, 2))}" if laws else ""
    )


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
        names = [state["name"] for state in fit["states"]]
        rows = [["", *(f"to {name}" for name in names)]]
        rows += [
            [f"from {names[i]}", *(f"{p:.3f}" for p in fit["transitions"][i])] for i in range(k)
        ]
        parts += [table(rows), *([wrapped(_contrast(fit))] if fit["contrasts"] else [])]
    if fit["effects"]:
        parts.append(wrapped(_acting(fit["effects"], fit["shared_effects"])))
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
            f"{size}.\nLog-likelihood {fit['log_lik']:.2f}{' (approximate)' * (not fit['exact'])} "
            f"with {fit['n_params']} parameters; "
            f"BIC {fit['bic']:.1f}{choice}."
        )
    if fit["findings"]:
        parts.append("\n".join(wrapped(f"- {finding}", "  ") for finding in fit["findings"]))
    return Text("\n\n".join(parts))
