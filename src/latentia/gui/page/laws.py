"""The dialogs that edit one margin, one copula, or some of a model as text."""

import json
import tomllib
from collections.abc import Callable
from typing import Any

import tomlkit
from nicegui import ui
from scipy import stats

from latentia.copulas import FAMILIES
from latentia.exceptions import InputError
from latentia.gui.page.widgets import Problem, action, box, choice, dialog, hint
from latentia.margins import COMMON_LAWS, COUNT_LAWS

Apply = Callable[[dict[str, Any]], None]
_OTHERS = [name for name in dir(stats) if isinstance(getattr(stats, name), stats.rv_continuous)]
CONTINUOUS = list(dict.fromkeys([*COMMON_LAWS, *_OTHERS]))
LAWS = list(dict.fromkeys([*COMMON_LAWS, *COUNT_LAWS, "categorical", *_OTHERS]))


def describe(block: dict[str, Any]) -> tuple[str, str]:
    """A block's family, and its numbers."""
    if "channels" in block:
        return "joined", ", ".join(channel["dist"] for channel in block["channels"])
    values = block.get("params", {}) if "dist" in block else block
    numbers = [
        f"{'τ' if key == 'tau' else key} {value:.4g}"
        for key, value in values.items()
        if isinstance(value, int | float) and key not in ("i", "j", "held")
    ]
    for key in ("mean", "probs"):
        numbers += [f"{key} {' '.join(map('{:.3g}'.format, values[key]))}"] if key in values else []
    return block.get("dist") or block["name"], ", ".join(numbers)


def _buttons(window: ui.dialog, apply: Callable[[], None]) -> None:
    def finish() -> None:
        apply()
        window.close()

    problem = Problem()
    with box("line end"):
        ui.button("Cancel", on_click=window.close).props("flat")
        action("Apply", finish, lambda: problem)
    window.props("persistent")


def edit_text(title: str, tables: dict[str, Any], apply: Apply) -> None:
    def parsed() -> dict[str, Any]:
        try:
            return tomllib.loads(text.value)
        except tomllib.TOMLDecodeError as error:
            raise InputError(str(error)) from None

    with dialog(title) as window:
        text = ui.textarea("TOML", value=tomlkit.dumps(tables)).props("rows=20").classes("code")
        _buttons(window, lambda: apply(parsed()))


def _parameter(key: str, value: Any) -> Any:
    if isinstance(value, list):
        return ui.textarea(key, value=json.dumps(value, ensure_ascii=False)).props("autogrow")
    return ui.number(key, value=value, format="%.6g").props("step=any")


def _values(fields: dict[str, Any]) -> dict[str, Any]:
    values = {}
    for key, field in fields.items():
        try:
            values[key] = json.loads(field.value) if isinstance(field, ui.input) else field.value
        except ValueError:
            raise InputError(f"{key} takes a list in square brackets, such as [1, 2]") from None
    return {key: value for key, value in values.items() if value is not None}


def _starting_values(name: str, old: dict[str, Any]) -> dict[str, Any]:
    """A law's parameters, with the values of the old law where they mean the same."""
    if name == "categorical":
        return {"values": [0, 1], "probs": [0.5, 0.5]}
    shapes = (getattr(stats, name).shapes or "").replace(",", " ").split()
    values = {key: {"df": 5.0, "p": 0.5, "n": 10}.get(key, 1.0) for key in shapes}
    return values | ({} if name in COUNT_LAWS else {key: old.get(key) for key in ("loc", "scale")})


def edit_margin(title: str, block: dict[str, Any], apply: Apply) -> None:
    if "channels" in block:
        return edit_text(title, block, apply)
    fields: dict[str, Any] = {}

    def lay_out() -> None:
        own = block.get("params", {})
        values = _starting_values(family.value, own) if family.value in LAWS else {}
        values = values | own if family.value == block["dist"] else values
        fields.clear()
        with parameters.clear():
            fields.update({key: _parameter(key, value) for key, value in values.items()})

    def edited() -> dict[str, Any]:
        new = block | {"dist": family.value, "params": _values(fields), "candidates": tried.value}
        return {key: value for key, value in new.items() if value != []}

    with dialog(title) as window:
        names = LAWS if block["dist"] in LAWS else [block["dist"]]
        family = choice("Family", names, block["dist"], with_input=True, on_change=lay_out)
        parameters = box("line wrap")
        hint("The names are those of scipy.stats. A parameter that is left empty is not estimated.")
        label, given = "Families for ICE and SEM to choose among", block.get("candidates")
        tried = choice(label, CONTINUOUS, given, "keep this one", multiple=True, with_input=True)
        _buttons(window, lambda: apply(edited()))
    lay_out()


def edit_copula(title: str, block: dict[str, Any], apply: Apply, joined: bool) -> None:
    if joined:
        return edit_text(title, block, apply)
    fields: dict[str, Any] = {}

    def lay_out() -> None:
        chosen, is_same = FAMILIES[family.value], family.value == block["name"]
        low, high = chosen.tau_range
        tau = 0.0 if low == high else block.get("tau", 0.0)
        values = {"tau": tau} | {key: block.get(key) if is_same else None for key in chosen.extras}
        fields.clear()
        with parameters.clear():
            fields.update({key: _parameter(key, value) for key, value in values.items()})
        limits.text = f"Kendall's tau lies between {low:.3g} and {high:.3g}." * (low < high)
        limits.text += " Empty parameters take their defaults." * bool(chosen.extras)

    def edited() -> dict[str, Any]:
        stale = {"tau", *FAMILIES[block["name"]].extras}
        others = {key: value for key, value in block.items() if key not in stale}
        return others | {"name": family.value} | _values(fields)

    with dialog(title) as window:
        family = choice("Family", list(FAMILIES), block["name"], with_input=True, on_change=lay_out)
        parameters, limits = box("line wrap"), hint()
        _buttons(window, lambda: apply(edited()))
    lay_out()
