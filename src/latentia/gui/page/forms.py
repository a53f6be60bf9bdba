"""The left panel's first tab: what to fit, and the button that fits it."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from nicegui import ui

from latentia.copulas import FAMILIES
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


def fit_button(work: Callable[[], Any]) -> Problem:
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
        self._refusal = fit_button(self._fit)
        for field in (*self._fields.values(), self._missing):
            field.on_value_change(self.read)

    def chosen(self) -> dict[str, Any]:
        values = {key: field.value for key, field in self._fields.items()}
        return values | {"missing": words(self._missing.value)}

    async def read(self) -> None:
        """Draw the chosen columns, or say what is wrong with them. A result stays until a fit."""
        session, self._refusal.text = self._page.session, ""
        await session.idle()  # or new columns would clear a running fit's result
        if self._stale.is_deleted:
            return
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
        if page.session.shown.get("result"):
            await page.illustrate("truth")

    async def segment() -> None:
        options = {"states": whole(count), "seed": whole(seed)}
        await page.fit("Segmenting", "segment", options=options)

    async def read_again(event: Any) -> None:
        if event.value != file["gray"]:
            with problem.catching():
                await page.read(file["path"], {}, gray=event.value)
            if not event.sender.is_deleted:  # the image was not read again
                event.sender.value = file["gray"]

    count = ui.number("Kinds of region", value=states, min=2, max=32)
    seed = ui.number("Seed", value=0, min=0)
    ui.checkbox("Ignore colour", value=file["gray"], on_change=read_again)
    picker(page.session, "Open true labels…", take_labels, lambda: problem)[0].props("outline")
    problem, truth = Problem(), hint("An image of the true regions gives an error rate.")
    fit_button(segment)
