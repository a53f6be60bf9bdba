"""The Model tab: a chain's parts, and simulating, classifying and estimating with it."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nicegui import ui

from latentia._validation import validated, whole_number
from latentia.exceptions import InputError
from latentia.gui.draft import Draft, blank
from latentia.gui.page import laws
from latentia.gui.page.estimator import SCHEMAS, settings_form
from latentia.gui.page.widgets import Problem, action, box, choice, confirmed, heading, hint, whole
from latentia.pmc import Variant

if TYPE_CHECKING:
    from latentia.gui.page.layout import Page

_MOST_STATES = 12  # in grids; larger models are edited as text
_VARIANTS = {
    "HMC-IN": "HMC-IN: plain hidden chain",
    "HMC-IN2": "HMC-IN2: plain hidden chain",
    "HMC-DN": "HMC-DN: hidden chain, copulas",
    "PMC-IN": "PMC-IN: pairwise chain",
    "PMC": "PMC: pairwise chain, copulas",
}
_ALGORITHMS = {"ice": "ICE", "sem": "SEM", "mle": "Maximum likelihood"}


class Editor:
    def __init__(self, page: "Page") -> None:
        self._page, self.draft = page, Draft()
        self._algorithm = "ice"
        self._mle: dict[str, Any] = {}  # a model file has no table for these
        self._simulation: dict[str, Any] = {"n": None, "seed": 0}
        self._on_disk: bytes | None = None  # the start-up file, as it was last seen
        self._body = box()
        self._lay_out()

    async def may_replace(self) -> bool:
        text = "The model has edits that are not saved. This replaces it."
        return not self.draft.unsaved or await confirmed("Unsaved edits", text, "Replace the model")

    def take(self, raw: dict[str, Any]) -> None:
        self.draft.start(raw)
        self._lay_out()

    async def open(self, path: Path) -> None:
        if await self.may_replace():
            self.draft.open(path)
            if path == self._page.session.start:
                self._on_disk = path.read_bytes()
            self._lay_out()
            self._page.go_to("Model")

    async def new(self) -> None:
        if await self.may_replace():
            self.take(blank())
            self._page.go_to("Model")

    def _download(self) -> None:
        name = self.draft.origin.name if self.draft.origin else "model.toml"
        self.draft.save(path := self._page.session.place(name))
        ui.download.content(path.read_bytes(), name)
        self._check()

    async def _save(self, path: Path) -> None:
        text = f"{path.name} has changed since this tab read it."
        is_same = not path.exists() or path.read_bytes() == self._on_disk
        if is_same or await confirmed("A newer file", text, "Overwrite it"):
            self.draft.save(path)
            self._on_disk = path.read_bytes()
            self._check()

    def _reshape(self, change: Callable[[], object]) -> None:
        """Make a change after which the fields are laid out again. A refusal shows at the top."""
        refusal = ""
        try:
            change()
        except InputError as error:
            refusal = f"Not changed: {str(error).removeprefix('model: ')}"
        self._lay_out()
        self._problems["model"].text = refusal or self._problems["model"].text

    def _set(self, *place: Any) -> None:
        """Set the value that ends `place`, or remove it if it is None."""
        *path, key, value = place
        with self.draft.editing(checked=False) as node:
            for step in path:
                node = node.setdefault(step, {}) if isinstance(node, dict) else node[step]
            node[key] = value
            if value is None and isinstance(node, dict):
                del node[key]
        self._check()

    def _settings(self) -> dict[str, Any]:
        raw = self.draft.raw
        tables = {"ice": raw.get("ice", {}), "sem": raw.get("ice", {}) | raw.get("sem", {})}
        return tables.get(self._algorithm, self._mle)

    def _check(self) -> None:
        """Put each fault under the part that has it."""
        fault, warnings = self.draft.remarks()
        part = next((key for key in self._problems if f"[{key}]" in fault[:12]), "model")
        part = "prior" if fault.startswith("prior") and "prior" in self._problems else part
        for key, problem in self._problems.items():
            problem.text = (fault.partition("]: ")[2] or fault) * (key == part)
        self._warnings.text = " ".join(warnings)
        with self._problems["settings"].catching():
            validated(SCHEMAS[self._algorithm], self._settings(), "Settings")
        self._status.text = "Unsaved edits" * self.draft.unsaved
        self._undo.set_enabled(self.draft.can_undo)
        self._body.client.run_javascript(f"window.unsaved = {int(self.draft.unsaved)}")

    def _lay_out(self) -> None:
        self._problems: dict[str, Problem] = {}
        with self._body.clear():
            if not self.draft.raw:
                hint("Fit a series or open a model file to edit its model, or start from scratch.")
                with box("line"):
                    ui.button("New model", on_click=self.new)
                return
            self._header()
            with box("columns"):
                with box():
                    if self.draft.raw["model"]["K"] <= _MOST_STATES:
                        self._prior()
                        self._blocks("margins", "Margins: the law of a row in each state")
                        self._blocks("copulas", "Copulas: how a row depends on the one before")
                    else:
                        hint("This model has too many states for the grids; edit it as text.")
                self._runs()
        self._check()

    def _header(self) -> None:
        draft, start = self.draft, self._page.session.start
        header, paired = draft.raw["model"], "j" in draft.raw["margins"][0]
        variant = Variant(header["variant"])

        def convert(variant: Variant, paired: bool) -> None:
            self._reshape(lambda: draft.convert(variant, paired))

        def as_text() -> None:
            laws.edit_text("The model file", draft.tables(), partial(self._apply, draft.replace))

        def problem() -> Problem:
            return self._problems["model"]

        with box("line wrap"):
            if start and draft.origin == start:
                action(f"Save to {start.name}", partial(self._save, start), problem)
            action("Download the model", self._download, problem).props("outline")
            ui.button("Edit as text", on_click=as_text).props("flat")
            ui.button("New model", on_click=self.new).props("flat")
            self._undo = ui.button("Undo", on_click=lambda: self._reshape(draft.undo)).props("flat")
            self._status = ui.label().classes("unsaved")
        with box("line"):
            name = ui.input("Name", value=header.get("name", ""))
            name.on_value_change(lambda e: self._set("model", "name", e.value or None))
            kind = choice("Variant", _VARIANTS, variant.value)
            kind.on_value_change(lambda e: convert(Variant(e.value), paired))
            k = choice("States", sorted({*range(1, _MOST_STATES + 1), header["K"]}), header["K"])
            k.classes("narrow").on_value_change(
                lambda e: self._reshape(lambda: draft.resize(e.value))
            )
            if variant.allows_pair_margins:
                ui.checkbox(
                    "Pair margins", value=paired, on_change=lambda e: convert(variant, e.value)
                )
        self._problems["model"], self._warnings = Problem(), hint()

    def _apply(self, change: Callable[[dict[str, Any]], None], tables: dict[str, Any]) -> None:
        change(tables)
        self.draft.raw = self.draft.model().raw  # with its defaults, and in the usual form
        self._lay_out()

    def _grid(self, cell: Callable[[int, int], object], paired: bool = True) -> None:
        header = self.draft.raw["model"]
        names = header.get("state_names") or range(header["K"])
        style = (
            f"grid-template-columns: auto repeat({len(names) if paired else 1}, minmax(84px, 1fr))"
        )
        with box("matrix").style(style):
            for text in ["", *(f"to {name}" for name in names)] * paired:
                hint(text)
            for i, name in enumerate(names):
                hint(f"{'from' if paired else 'state'} {name}")
                for j in range(len(names) if paired else 1):
                    cell(i, j)

    def _prior(self) -> None:
        draft, key = self.draft, self.draft.prior_key

        def cell(i: int, j: int) -> None:
            field = ui.number(value=draft.raw["prior"][key][i][j], format="%.4g")
            field.props(f'step=any aria-label="Prior from {i} to {j}"')
            field.on_value_change(lambda e: self._set("prior", key, i, j, e.value or 0.0))

        with box("stack card"):
            with box("line"):
                what = "the chance of each move" if key == "A" else "the joint law of two states"
                heading(f"Prior: {what}").classes("grow")
                for label, symmetric in [("Normalise", False), ("Symmetrise", True)][
                    : 1 + (key == "p")
                ]:
                    tidy = partial(self._reshape, partial(draft.normalise, symmetric))
                    ui.button(label, on_click=lambda tidy=tidy: tidy()).props("flat dense")
            self._grid(cell)
            self._problems["prior"] = Problem()

    def _blocks(self, table: str, title: str) -> None:
        raw = self.draft.raw
        if table == "copulas" and not Variant(raw["model"]["variant"]).uses_copula:
            return
        places = {(b["i"], b.get("j", 0)): n for n, b in enumerate(raw[table])}
        paired, joined = "j" in raw[table][0], "channels" in raw["margins"][0]

        def cell(i: int, j: int) -> None:
            block = raw[table][place := places[i, j]]
            label = f"{table[:-1].title()} " + (f"from {i} to {j}" if paired else f"of state {i}")

            def change(new: dict[str, Any]) -> None:
                with self.draft.editing() as tables:
                    tables[table][place] = new

            edit: Any = (
                partial(laws.edit_copula, joined=joined) if table == "copulas" else laws.edit_margin
            )
            button = ui.element("button").classes("cell").props(f'aria-label="{label}"')
            with button.on("click", lambda: edit(label, block, partial(self._apply, change))):
                family, values = laws.describe(block)
                ui.label(family).classes("family")
                hint(values)

        with box("stack card"):
            heading(title)
            self._grid(cell, paired)
            self._problems[table] = Problem()

    def _runs(self) -> None:
        def set_setting(key: str, value: Any) -> None:
            if self._algorithm != "mle":
                return self._set(self._algorithm, key, value)
            self._mle = {k: v for k, v in (self._mle | {key: value}).items() if v is not None}
            self._check()

        def show_settings() -> None:
            self._algorithm = algorithm.value
            with settings.clear():
                settings_form(self._algorithm, self._settings(), set_setting)

        async def simulate() -> None:
            self._simulation = {"n": whole(rows), "seed": whole(seed)}
            if rows.value is not None:
                whole_number("Rows", self._simulation["n"], 1)
            await self._page.simulate(raw=self.draft.tables(), **self._simulation)

        with box():
            with box("stack card"):
                heading("Simulate a series")
                with box("line"):
                    default = str(self.draft.raw["model"].get("N_default", 5000))
                    rows = ui.number("Rows", value=self._simulation["n"], placeholder=default)
                    seed = ui.number("Seed", value=self._simulation["seed"], min=0)
                    action("Simulate", simulate, lambda: drawing).props("outline")
                drawing = Problem()
            with box("stack card"):
                heading("Use the model on the open data")
                with box("line"):
                    algorithm = choice("Estimator", _ALGORITHMS, self._algorithm)
                    action("Estimate", self._estimate, lambda: using)
                    action(
                        "Classify", partial(self._use, "Classifying", "classify"), lambda: using
                    ).props("outline")
                using, self._problems["settings"], settings = Problem(), Problem(), box()
                show_settings()
                algorithm.on_value_change(show_settings).on_value_change(self._check)

    async def _use(self, title: str, work: str, **more: Any) -> None:
        page = self._page
        scratch = page.session.place("workbench_model.toml").as_posix()
        arguments = {"raw": self.draft.tables(), "choice": page.chosen(), "scratch": scratch}
        if fitted := await page.session.run(title, work, **arguments, **more):
            self.draft.replace(fitted)
            self._lay_out()
        await page.show_outcome("probs" if page.session.shown["result"] == "pixels" else "result")

    async def _estimate(self) -> None:
        settings = self._mle if self._algorithm == "mle" else {}
        await self._use("Estimating", "estimate", algorithm=self._algorithm, settings=settings)
