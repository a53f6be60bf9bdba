"""A field for each of an estimator's settings, made from their schema."""

from collections.abc import Callable
from typing import Any, get_args

from nicegui import ui

from latentia.copulas import FAMILIES
from latentia.gui.page.widgets import box, choice, plain_number
from latentia.gui.page.wording import SETTINGS, USUAL_SETTINGS
from latentia.pmc.estimation.settings import IceSettings, MleSettings, SemSettings

SCHEMAS: dict[str, Any] = {"ice": IceSettings, "sem": SemSettings, "mle": MleSettings}
_IDLE = {"ice": {"sem_seed", "burn_in"}, "sem": {"tol", "patience"}, "mle": set()}


class SettingsForm:
    """It reports each edit to `change`."""

    def __init__(self, algorithm: str, change: Callable[[str, Any], None]) -> None:
        self._schema, self._change = SCHEMAS[algorithm].model_fields, change
        known = self._schema.keys() - _IDLE[algorithm]
        keys = [key for key in SETTINGS | self._schema if key in known]
        with box("settings"):
            self._fields = {key: self._field(key) for key in keys if key in USUAL_SETTINGS}
        with ui.expansion("More settings"), box("settings"):
            self._fields |= {key: self._field(key) for key in keys if key not in USUAL_SETTINGS}

    def _field(self, key: str) -> Any:
        label, default = SETTINGS.get(key, key), self._schema[key].default
        field: Any
        if isinstance(default, bool):
            field = ui.checkbox(label).classes("wide")
        elif isinstance(default, list):
            field = choice(label, list(FAMILIES), multiple=True).classes("wide")
        elif isinstance(default, str):
            field = choice(label, list(get_args(self._schema[key].annotation)))
        else:
            field = ui.number(label, placeholder="auto").props("step=any")
        return field.on_value_change(lambda event: self._change(key, plain_number(event.value)))

    def fill(self, given: dict[str, Any]) -> None:
        """A file's value of the wrong type leaves its field empty."""
        for key, field in self._fields.items():
            value = given.get(key, default := self._schema[key].default)
            if isinstance(default, bool):
                value = bool(value)
            elif isinstance(default, list):
                value = [n for n in value if n in field.options] if isinstance(value, list) else []
            elif not isinstance(value, str if isinstance(default, str) else int | float):
                value = None
            field.value = value
