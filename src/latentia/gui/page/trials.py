"""The form that fits behavioural models to a table of trials."""

import inspect
import math
import re
from functools import partial
from typing import TYPE_CHECKING, Any

from nicegui import ui

from latentia.cognitive import MODELS
from latentia.cognitive.columns import Column
from latentia.cognitive.ranges import Range
from latentia.exceptions import InputError
from latentia.gui.page.forms import fit_button
from latentia.gui.page.widgets import (
    Parts,
    Problem,
    box,
    choice,
    entry,
    heading,
    numbers,
    plain_number,
    whole,
    words,
)
from latentia.subjects.api import built_model

if TYPE_CHECKING:
    from latentia.gui.page.layout import Page

_SUBJECT = re.compile(r"(subj|participant).*", re.IGNORECASE)


def subject_column(names: list[str]) -> str | None:
    return next(filter(_SUBJECT.fullmatch, names), None)


def _option_field(name: str, default: Any) -> Any:
    if isinstance(default, bool):
        return ui.checkbox(name, value=True)  # as `fit_subjects` has a temperature
    if isinstance(default, str):
        return entry(name, default)
    return ui.number(name, placeholder=str(default or "none")).props("step=any debounce=400")


class TrialsForm:
    def __init__(self, page: "Page", file: dict[str, Any], models: Any = None) -> None:
        self._page, self._names = page, file["names"]
        self._roles: dict[str, tuple[ui.select, ui.input | None]] = {}
        self._options: dict[str, Any] = {}
        self._ranges: dict[str, Range] = {}
        self._fields: dict[str, dict[str, Any]] = {}  # by parameter
        self._subject = choice("Subject", self._names, subject_column(self._names))
        titles = {name: f"{name}: {spec.desc.rstrip('.')}" for name, spec in MODELS.items()}
        self._models = choice("Models", titles, models, "choose one or more", multiple=True)
        self._models.props(remove="use-chips").on_value_change(self._lay_out)
        self._columns, self._own, self._problem = Parts(), Parts("settings"), Problem()
        self._missed = ui.input("Codes for a missed response", placeholder="such as -1")
        self._block = self._several("Blocks, in which learning starts afresh", "none", "block")
        with ui.expansion("More of the model"), box():
            self._order = self._several("Order of the trials", "the order of the rows")
            self._covariates = self._several("Covariates of the subjects", "none")
            self._shared = choice("Parameters that all share", [], None, "none", multiple=True)
            self._full = ui.checkbox("Fit correlations between parameters")
            self._seed = ui.number("Seed", value=0, min=0)
        with ui.expansion("Each parameter"):
            self._parameters = Parts()
        page.reading_options(file)
        fit_button(self._fit)
        self._lay_out()

    def _several(self, label: str, empty: str, like: str = "") -> ui.select:
        return choice(label, self._names, self._called(like), empty, multiple=True)

    def _called(self, role: str) -> list[str]:
        return [name for name in self._names if name.strip().casefold() == role.casefold()][:1]

    def _lay_out(self) -> None:
        """A field for each column and option of the chosen models."""
        self._models.props["display-value"] = ", ".join(self._models.value)
        fits = [MODELS[name].fit for name in self._models.value]
        roles = {r: c for fit in fits for r, c in fit.model().columns.items() if r[0] != "_"}
        self._needed = [role for role, column in roles.items() if column.default is None]
        parts = {
            (role, c.shape, c.n_codes, c.default is None): partial(self._role, role, c)
            for role, c in roles.items()
        }
        self._roles = dict(zip(roles, self._columns.show(parts), strict=True))
        own = [p for fit in fits for p in [*inspect.signature(fit.build).parameters.values()][1:]]
        defaults = {option.name: option.default for option in own}
        options = {item: partial(self._option, *item) for item in defaults.items()}
        self._options = dict(zip(defaults, self._own.show(options), strict=True))
        self._list_parameters()

    def _role(self, role: str, column: Column) -> tuple[ui.select, ui.input | None]:
        """A column's menu and its codes, with any values that they had for another model."""
        menu, codes = self._roles.get(role, (None, None))
        source = menu.value if menu and menu.multiple == bool(column.shape) else None
        empty = "choose a column" if column.default is None else "optional"
        spelling = None
        with box("line"):
            if column.shape:
                count = math.prod(column.shape)
                label = f"{role} ({count if count > 1 else 'any'} columns, or numbers)"
                known = list(dict.fromkeys([*self._names, *(source or ())]))
                menu = choice(label, known, source, empty, multiple=True, new_value_mode="add")
            else:
                source = source or next(iter(self._called(role)), None)
                # The library takes a column of the role's name, so its menu cannot be emptied.
                menu = choice(role, self._names, source, "" if self._called(role) else empty)
            if column.n_codes:
                usual, given = ", ".join(map(str, range(column.n_codes))), codes and codes.value
                spelling = ui.input(f"{role} codes", placeholder=usual, value=given or "")
                spelling.classes("narrow")
        return menu.on_value_change(self._list_parameters), spelling

    def _option(self, name: str, default: Any) -> Any:
        field = _option_field(name, default)
        field.value = self._options.get(name, field).value
        return field.on_value_change(self._list_parameters)

    def _list_parameters(self) -> None:
        """Options and predictors decide which parameters there are."""
        with self._problem.catching():
            columns, options = self._chosen_columns(), self._chosen_options()
            models = [
                built_model(MODELS[name].fit, columns, options) for name in self._models.value
            ]
            self._ranges = {name: span for m in models for name, span in m.parameters.items()}
        names = list(self._ranges)
        self._shared.set_options(names, value=[n for n in self._shared.value if n in names])
        parts = {
            (name, span.low, span.high): partial(self._parameter, name, span)
            for name, span in self._ranges.items()
        }
        self._fields = dict(zip(names, self._parameters.show(parts), strict=True))

    def _parameter(self, name: str, span: Range) -> dict[str, Any]:
        old = {key: field.value for key, field in self._fields.get(name, {}).items()}
        heading(name)
        with box("settings"):
            return {"by": choice("Differs by", self._names, old.get("by"), "none")} | {
                key: ui.number(label, value=old.get(key), placeholder=usual).props("step=any")
                for key, label, usual in (
                    ("fixed", "Fixed at", "fitted"),
                    ("low", "Lowest", f"{span.low:g}"),
                    ("high", "Highest", f"{span.high:g}"),
                )
            }

    def _given(self, key: str) -> dict[str, Any]:
        values = {name: fields[key].value for name, fields in self._fields.items()}
        return {name: value for name, value in values.items() if value is not None}

    def _chosen_ranges(self) -> dict[str, tuple[float | None, ...]]:
        """An end that is left empty stays the model's own."""
        low, high = self._given("low"), self._given("high")
        ends = {
            name: (low.get(name, self._ranges[name].low), high.get(name, self._ranges[name].high))
            for name in low | high
        }
        return {name: tuple(None if math.isinf(x) else x for x in ends[name]) for name in ends}

    def _chosen_options(self) -> dict[str, Any]:
        values = {name: field.value for name, field in self._options.items()}
        return {name: plain_number(x) for name, x in values.items() if x not in (None, "")}

    def _chosen_columns(self) -> dict[str, Any]:
        return {role: self._source(menu) for role, (menu, _) in self._roles.items() if menu.value}

    def _source(self, select: ui.select) -> Any:
        if not select.multiple:
            return select.value
        return [name if name in self._names else numbers(select, name)[0] for name in select.value]

    async def _fit(self) -> None:
        if not (self._subject.value and self._models.value):
            raise InputError("Choose the column of subjects, and a model.")
        roles, columns = self._roles.items(), self._chosen_columns()
        if lacking := [f"“{role}”" for role in self._needed if role not in columns]:
            raise InputError(f"Choose the columns for {', '.join(lacking)}.")
        if self._block.value or self._called("block"):  # left out, that column would be taken
            columns["block"] = self._block.value
        options = {
            "columns": columns,
            "codes": {
                role: words(codes.value) for role, (_, codes) in roles if codes and codes.value
            },
            "missed": words(self._missed.value),
            "order": self._order.value,
            "fixed": self._given("fixed"),
            "shared": self._shared.value,
            "by": self._given("by"),
            "ranges": self._chosen_ranges(),
            "options": self._chosen_options(),
            "covariates": self._covariates.value,
            "covariance": "full" if self._full.value else None,
            "seed": whole(self._seed),
        }
        arguments = {"models": self._models.value, "subject": self._subject.value}
        if await self._page.may_refit():
            await self._page.run("Fitting", "fit_subjects", "Result", options=options, **arguments)
            await self._page.illustrate()
