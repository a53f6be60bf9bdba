"""A field for each of an estimator's settings, made from their schema."""

from collections.abc import Callable
from functools import partial
from typing import Any, get_args

from nicegui import ui

from latentia.copulas import FAMILIES
from latentia.gui.page.widgets import box, choice
from latentia.pmc.estimation.settings import IceSettings, MleSettings, SemSettings

SCHEMAS: dict[str, Any] = {"ice": IceSettings, "sem": SemSettings, "mle": MleSettings}
_USUAL = {
    "fit_margins": "Estimate the margins too",
    "candidates": "Copulas to choose among",
    "max_iter": "Most iterations",
    "selection_criterion": "Criterion for copulas",
    "init": "Start from",
    "n_starts": "Number of starts",
}
_RARE = {
    "return_best_iterate": "Return the likeliest iterate",
    "tol": "Tolerance",
    "patience": "Falls before stopping",
    "margin_selection_rule": "Criterion for margins",
    "copula_margins": "Margins under the copulas",
    "kmeans_seed": "Seed of k-means",
    "multistart_seed": "Seed of the starts",
    "multistart_jitter": "Jitter of the starts",
    "multistart_families": "Families of the starts",
    "multistart_workers": "Processes",
    "sem_seed": "Seed of SEM",
    "burn_in": "Burn-in",
    "missingness": "Mechanism of the gaps",
    "missing_strategy": "Treatment of gaps",
    "missing_draws": "Draws for gaps",
    "missing_seed": "Seed for gaps",
    "gap_nodes": "Nodes for gaps",
}
_IDLE = {"ice": {"sem_seed", "burn_in"}, "sem": {"tol", "patience"}, "mle": set()}


def settings_form(
    algorithm: str, given: dict[str, Any], change: Callable[[str, Any], None]
) -> None:
    fields = SCHEMAS[algorithm].model_fields

    def changed(key: str, event: Any) -> None:
        is_whole = isinstance(event.value, float) and event.value.is_integer()
        change(key, int(event.value) if is_whole else event.value)

    def add(key: str) -> None:
        label, default = (_USUAL | _RARE).get(key, key), fields[key].default
        value = given.get(key, default)
        field: Any
        if isinstance(default, bool):
            field = ui.checkbox(label, value=bool(value)).classes("wide")
        elif isinstance(default, list):
            known = [name for name in FAMILIES if isinstance(value, list) and name in value]
            field = choice(label, list(FAMILIES), known, multiple=True).classes("wide")
        elif isinstance(default, str):
            options = list(get_args(fields[key].annotation))
            field = choice(label, options, value if value in options else None)
        else:
            value = value if isinstance(value, int | float) else None
            field = ui.number(label, value=value, placeholder="auto").props("step=any")
        field.on_value_change(partial(changed, key))

    keys = [k for k in {**_USUAL, **_RARE, **fields} if k in fields and k not in _IDLE[algorithm]]
    with box("settings"):
        for key in (key for key in keys if key in _USUAL):
            add(key)
    with ui.expansion("More settings"), box("settings"):
        for key in (key for key in keys if key not in _USUAL):
            add(key)
