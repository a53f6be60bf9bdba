"""A symptom in plain words, with what to try."""

import re
from collections.abc import Sequence

from latentia.margins import Margin, MultivariateNormal
from latentia.pmc.model import PMCModel
from latentia.pmc.observations import Observations
from latentia.regimes.checks.symptoms import LAGS, Symptom

_STATE = "one more state"
_TAILS = "heavier-tailed margins (t; fisk for positive data)"
_SKEWED = "skewed margins (skewnorm; gamma or lognorm for positive data)"
# Copulas of positive dependence that are tight at low values, and at high ones.
_TIGHT = {"low": ("Clayton", "SGH"), "high": ("GH", "SClayton")}

# For a symptom below what the model makes, and above: what is seen, and what to try.
_SHAPES = {
    "location": (
        ("mostly lie lower than {law} say", f"{_SKEWED}, or {_STATE}"),
        ("mostly lie higher than {law} say", f"{_SKEWED}, or {_STATE}"),
    ),
    "dispersion": (
        (
            "crowd the middle more than {law} say, as when a few are far out",
            f"{_TAILS}, or {_STATE}",
        ),
        ("avoid the middle more than {law} say", _STATE),
    ),
    "asymmetry": (
        (
            "are more skewed to the left than {law} say",
            f"skewnorm or weibull_min margins, or {_STATE}",
        ),
        ("are more skewed to the right than {law} say", f"{_SKEWED}, or {_STATE}"),
    ),
    "tail weight": (
        ("have lighter tails or a flatter top than {law} say", f"{_STATE}, or gennorm margins"),
        ("have heavier tails or a sharper peak than {law} say", f"{_TAILS}, or {_STATE}"),
    ),
}
_SERIAL = {
    "extreme": (("", ""), ("{row} is far outside its forecast", f"outliers(), or {_TAILS}")),
    "carry": (
        ("a forecast's error tends to be reversed by the next", "{link}"),
        ("a forecast's error tends to be repeated by the next", "{link}"),
    ),
    "echo": (("", ""), (f"forecast errors are correlated, at lags up to {LAGS}", "{link}")),
    "bursts": (
        ("large forecast errors are spaced too evenly", _STATE),
        ("large forecast errors come in bursts", f"{_STATE}, for another level of spread"),
    ),
    "cycle": (
        ("", ""),
        ("forecast errors repeat about every {period} rows", "removing that cycle"),
    ),
    "drift": (("", ""), ("forecast errors drift slowly", f"removing the trend, or {_STATE}")),
    "strength": (
        ("a row follows the last less, or opposes it more, than under {law}", "{other}"),
        ("a row follows the last more closely than under {law}", "{other}"),
    ),
    "scatter": (
        ("steps scatter more after low values than under {law}", "{high}"),
        ("steps scatter more after high values than under {law}", "{low}"),
    ),
    "bend": (
        ("extreme values lead to lower ones than under {law}", "{low}"),
        ("extreme values lead to higher ones than under {law}", "{high}"),
    ),
    "corners": (
        (
            "extremes follow extremes less often than under {law}",
            "a copula with looser corners, such as Frank",
        ),
        ("extremes follow extremes more often than under {law}", f"a Student copula, or {_STATE}"),
    ),
    "skew": (
        ("falls are more sudden, and rises more gradual, than under {law}", _STATE),
        ("rises are more sudden, and falls more gradual, than under {law}", _STATE),
    ),
    "jumps": (
        (
            "steps are more alike in size than under {law}",
            "a copula with looser corners, such as Frank",
        ),
        ("steps mix tiny and large more than under {law}", f"a Student copula, or {_STATE}"),
    ),
}


def part_name(part: str, states: Sequence[int], model: PMCModel) -> str:
    return part + f"[{','.join(model.state_names[i] for i in states)}]" * bool(states)


def name_of(symptom: Symptom, model: PMCModel, columns: Sequence[str]) -> str:
    channel = f" of {columns[symptom.channel]}" * (len(columns) > 1)
    return part_name(symptom.part, symptom.states, model) + channel


def _family(margin: Margin, channel: int) -> str:
    return "norm" if isinstance(margin, MultivariateNormal) else margin.channels[channel].dist_name


def finding(
    symptom: Symptom, above: bool, model: PMCModel, data: Observations, columns: Sequence[str]
) -> str:
    states, name, kind = symptom.states, columns[symptom.channel], symptom.kind
    copula = model.copula(*states) if model.copulas and symptom.part == "copula" else None
    called = [model.state_names[i] for i in states]
    place = f"in state {called[0]}" if states else ""
    if len(set(states)) > 1:
        place = f"from state {called[0]} to state {called[1]}"
    if kind in _SHAPES:
        seen, remedy = _SHAPES[kind][above]
        law = "their forecasts"
        if states:
            law = f"{_family(model.margin(*states), symptom.channel)} margins"
        text = " ".join(filter(None, ["the values of", name, place, seen.format(law=law)]))
    else:
        drifts = kind == "cycle" and symptom.detail > len(data) / 3
        seen, remedy = _SERIAL["drift" if drifts else kind][above]
        linked = bool(copula and copula.n_params)
        link = f"{_STATE}, or removing any trend or cycle"
        fields = {
            "law": f"the {copula.name} copula" if copula and linked else "independence",
            "other": "another family of copulas" if linked else "a copula, such as Gauss",
            "link": link if model.copulas or model.d > 1 else f"copulas, or {_STATE}",
            "row": data.locate(int(symptom.detail)) if kind == "extreme" else "",
            "period": f"{symptom.detail:.3g}" if symptom.detail < 100 else f"{symptom.detail:,.0f}",
        }
        for side, families in _TIGHT.items():
            others = " or ".join(f for f in families if copula and f != copula.name)
            positive = copula and copula.tau_k > 0
            fields[side] = f"a {others} copula" if positive else "a rotation of Clayton or GH"
        text = f"{place or f'in {name}'}, {seen.format(**fields)}"
        remedy = remedy.format(**fields)
    tried = [copula.name] if copula else [_family(m, symptom.channel) for m in model.margins]
    fresh = [idea for idea in remedy.split(", or ") if not {*re.findall(r"\w+", idea)} & {*tried}]
    fresh = [idea for idea in fresh if model.d == 1 or idea != "outliers()"]
    remedy = ", or ".join(fresh) or _STATE
    return f"{text[0].upper()}{text[1:]}. Try {remedy}."
