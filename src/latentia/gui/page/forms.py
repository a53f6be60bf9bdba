"""The left panel's first tab: what to fit, and the button that fits it."""

import math
import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from nicegui import ui

from latentia.cognitive import MODELS
from latentia.copulas import FAMILIES
from latentia.exceptions import InputError
from latentia.gui.page.laws import LAWS
from latentia.gui.page.widgets import (
    Problem,
    action,
    box,
    choice,
    entry,
    hint,
    numbers,
    picker,
    whole,
    words,
)

if TYPE_CHECKING:
    from latentia.gui.page.layout import Page

_SUBJECT = re.compile(r"(subj|participant).*", re.IGNORECASE)


def subject_column(names: list[str]) -> str | None:
    return next(filter(_SUBJECT.fullmatch, names), None)


def _fit_button(
    work: Callable[[], Any],
) -> Problem:
    """It stays in sight at the foot of the panel, under its errors."""
    with box("stack foot"):
        problem = Problem()
        action("Fit", work, lambda: problem)
    return problem


def _one_or_many(values: list[Any]) -> Any:
    return values[0] if len(values) == 1 else values


class SeriesForm:
    def __init__(self, page: "Page", file: dict[str, Any]) -> None:
        self._page, names, guess = page, file["names"], file["guess"]
        self._fields: dict[str, Any] = {}

        def column(key: str, label: str, empty: str = "none", multiple: bool = False) -> None:
            self._fields[key] = choice(label, names, guess.get(key), empty, multiple=multiple)

        column("columns", "Data columns", "choose one or more", multiple=True)
        column("time", "Time", "the order of the rows", multiple=True)
        column("by", "ID column, for several sequences")
        self._population = ui.checkbox("Each ID has its own parameters")
        self._population.bind_visibility_from(self._fields["by"], "value", bool)
        self._missing = entry("Codes for a missing value", "such as -200")
        self._missing.value = ", ".join(guess.get("missing", ()))
        self._problem = Problem()
        self._stale = hint("The results are still those of the earlier columns. Press Fit.")
        self._states = choice("Number of states", ["auto", *range(1, 13)], "auto")
        with ui.expansion("More columns"), box():
            column("covariates", "Covariates", multiple=True)
            column("labels", "Known states, to learn from")
            column("truth", "True states, to score against")
            orders = {True: "day first", False: "month first"}
            self._fields["dayfirst"] = choice("Dates", orders, guess.get("dayfirst"), "as found")
        with ui.expansion("More of the model"), box():
            self._margins = choice("Margins to try", LAWS, None, "auto", multiple=True)
            links = ["none", "VAR", *FAMILIES]
            self._copulas = choice("Copulas to try", links, None, "auto", multiple=True)
            self._season = ui.input("Seasons, in rows", placeholder="such as 24, 168")
            places = ["location", "scale", "transitions"]
            self._effects = choice(
                "Covariates and seasons act on", places, None, "auto", multiple=True
            )
            self._durations = ui.checkbox("Learn the shape of the states' durations")
            self._pairs = ui.checkbox("Margins depend on the next state too")
            self._seed = ui.number("Seed", value=0, min=0)
        page.reading_options(file)
        self._refusal = _fit_button(self._fit)
        for field in (*self._fields.values(), self._missing):
            field.on_value_change(self.read)

    def chosen(self) -> dict[str, Any]:
        values = {key: field.value for key, field in self._fields.items()}
        return values | {"missing": words(self._missing.value)}

    async def read(self) -> None:
        """Draw the chosen columns, or say what is wrong with them. A result stays until a fit."""
        session, self._refusal.text = self._page.session, ""
        chosen, has_result = self.chosen(), bool(session.shown.get("result"))
        self._stale.visible = has_result and chosen != session.shown.get("choice")
        with self._problem.catching():
            if chosen["columns"] and not has_result:
                await session.run("Reading the columns", "choose", choice=chosen)

    async def _fit(self) -> None:
        copulas = _one_or_many(self._copulas.value)
        options = {
            "states": None if self._states.value == "auto" else self._states.value,
            "margins": _one_or_many(self._margins.value),
            "copulas": [c.replace("none", "Prod") for c in copulas]
            if isinstance(copulas, list)
            else copulas,
            "season": _one_or_many(numbers(self._season)),
            "effects": self._effects.value,
            "durations": "auto" if self._durations.value else None,
            "pair_margins": self._pairs.value or None,
            "seed": whole(self._seed),
        }
        arguments = {"choice": self.chosen(), "population": self._population.value}
        await self._page.fit("Fitting", "fit", options=options, **arguments)
        await self.read()


def image_form(page: "Page", file: dict[str, Any], states: int = 2) -> None:
    async def take_labels(path: Any) -> None:
        await page.session.run("Reading the labels", "open_labels", path=path.as_posix())
        truth.text = f"Scored against {path.name}."

    async def segment() -> None:
        options = {"states": whole(count), "seed": whole(seed)}
        await page.fit("Segmenting", "segment", options=options)

    async def read_again(event: Any) -> None:
        with problem.catching():
            await page.read(file["path"], {}, gray=event.value)

    count = ui.number("Kinds of region", value=states, min=2, max=32)
    seed = ui.number("Seed", value=0, min=0)
    ui.checkbox("Ignore colour", value=file["gray"], on_change=read_again)
    picker(page.session, "Open true labels…", take_labels, lambda: problem)[0].props("outline")
    problem, truth = Problem(), hint("An image of the true regions gives an error rate.")
    _fit_button(segment)


class TrialsForm:
    def __init__(self, page: "Page", file: dict[str, Any], models: Any = None) -> None:
        self._page, self._names = page, file["names"]
        self._roles: dict[str, tuple[ui.select, ui.input | None]] = {}
        self._by: dict[str, ui.select] = {}
        self._fixed: dict[str, ui.number] = {}
        self._subject = choice("Subject", self._names, subject_column(self._names))
        titles = {name: f"{name}: {spec.desc.rstrip('.')}" for name, spec in MODELS.items()}
        self._models = choice("Models", titles, models, "choose one or more", multiple=True)
        self._models.props(remove="use-chips").on_value_change(self._lay_out)
        self._columns = box()
        self._missed = ui.input("Codes for a missed response", placeholder="such as -1")
        self._block = self._several("Blocks, in which learning starts afresh", "none", "block")
        with ui.expansion("More of the model"), box():
            self._order = self._several("Order of the trials", "the order of the rows")
            self._covariates = self._several("Covariates of the subjects", "none")
            self._shared = choice("Parameters that all share", [], None, "none", multiple=True)
            self._parameters = box()
            self._full = ui.checkbox("Fit correlations between parameters")
            self._seed = ui.number("Seed", value=0, min=0)
        page.reading_options(file)
        _fit_button(self._fit)
        self._lay_out()

    def _several(self, label: str, empty: str, like: str = "") -> ui.select:
        return choice(label, self._names, self._called(like), empty, multiple=True)

    def _called(self, role: str) -> list[str]:
        return [name for name in self._names if name.casefold() == role.casefold()][:1]

    def _lay_out(self) -> None:
        """A field for each column and parameter of the chosen models, with any earlier value."""
        self._models.props["display-value"] = ", ".join(self._models.value)
        models = [MODELS[name].fit.model() for name in self._models.value]
        roles = {r: column for m in models for r, column in m.columns.items() if r[0] != "_"}
        names = list(dict.fromkeys(name for m in models for name in m.parameters))
        old = {role: [f and f.value for f in fields] for role, fields in self._roles.items()}
        self._roles = {}
        with self._columns.clear():
            for role, column in roles.items():
                source, codes = old.get(role, (None, ""))
                source = source if isinstance(source, list) == bool(column.shape) else None
                empty = "choose a column" if column.default is None else "optional"
                with box("line"):
                    if column.shape:
                        count = math.prod(column.shape)
                        label = f"{role} ({count if count > 1 else 'any'} columns, or numbers)"
                        source = source or []
                        known = list(dict.fromkeys([*self._names, *source]))
                        select = choice(
                            label, known, source, empty, multiple=True, new_value_mode="add"
                        )
                    else:
                        source = source or next(iter(self._called(role)), None)
                        select = choice(role, self._names, source, empty)
                    spelling = None
                    if column.n_codes:
                        usual = ", ".join(map(str, range(column.n_codes)))
                        spelling = ui.input(f"{role} codes", placeholder=usual, value=codes or "")
                        spelling.classes("narrow")
                self._roles[role] = select, spelling
        self._shared.set_options(names, value=[n for n in self._shared.value if n in names])
        by, fixed = ({n: f.value for n, f in own.items()} for own in (self._by, self._fixed))
        self._by, self._fixed = {}, {}
        with self._parameters.clear():
            for name in names:
                with box("line"):
                    self._by[name] = choice(f"{name} differs by", self._names, by.get(name), "none")
                    self._fixed[name] = ui.number(f"Fix {name} at", value=fixed.get(name))
                    self._fixed[name].classes("narrow")

    def _source(self, select: ui.select) -> Any:
        if not select.multiple:
            return select.value
        return [name if name in self._names else numbers(select, name)[0] for name in select.value]

    async def _fit(self) -> None:
        if not (self._subject.value and self._models.value):
            raise InputError("Choose the column of subjects, and a model.")
        roles = self._roles.items()
        columns = {role: self._source(select) for role, (select, _) in roles if select.value}
        options = {
            "columns": columns | ({"block": self._block.value} if self._block.value else {}),
            "codes": {
                role: words(codes.value) for role, (_, codes) in roles if codes and codes.value
            },
            "missed": words(self._missed.value),
            "order": self._order.value,
            "fixed": {name: f.value for name, f in self._fixed.items() if f.value is not None},
            "shared": self._shared.value,
            "by": {name: field.value for name, field in self._by.items() if field.value},
            "covariates": self._covariates.value,
            "covariance": "full" if self._full.value else None,
            "seed": whole(self._seed),
        }
        arguments = {"models": self._models.value, "subject": self._subject.value}
        await self._page.session.run("Fitting", "fit_subjects", options=options, **arguments)
        await self._page.show_outcome()
