"""The Model tab: a chain's parts, and simulating, classifying and estimating with it."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nicegui import ui

from latentia._validation import validated, whole_number
from latentia.exceptions import InputError
from latentia.gui.draft import Draft, blank
from latentia.gui.page import laws
from latentia.gui.page.estimator import SCHEMAS, SettingsForm
from latentia.gui.page.widgets import (
    Parts,
    Problem,
    action,
    box,
    choice,
    confirmed,
    heading,
    hint,
    whole,
)
from latentia.gui.page.wording import reworded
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
_BLOCKS = {
    "margins": "Margins: the law of a row in each state",
    "copulas": "Copulas: how a row depends on the one before",
}
_ALGORITHMS = {"mle": "Maximum likelihood", "ice": "ICE", "sem": "SEM"}


class Editor:
    """Its fields are drawn once, and then follow the draft, so that no typing is dropped."""

    def __init__(self, page: "Page") -> None:
        self._page, self.draft = page, Draft()
        self._mle: dict[str, Any] = {}  # a model file has no table for these
        self._on_disk: bytes | None = None  # the start-up file, as it was last seen
        self._problems: dict[str, Problem] = {}
        self._is_filling = False  # the fields' changes come from the draft, not from the user
        with box() as self._invitation:
            hint("Fit a series or open a model file to edit its model, or start from scratch.")
            with box("line"):
                ui.button("New model", on_click=self.new)
        with box() as self._body:
            self._header()
            with box("columns"):
                self._grids = Parts()
                self._runs()
        self._body.visible = False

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
        if self._is_filling:
            return
        refusal = ""
        try:
            change()
        except InputError as error:
            refusal = f"Not changed: {reworded(str(error))}"
        self._lay_out()
        self._problems["model"].text = refusal or self._problems["model"].text

    def _set(self, *place: Any) -> None:
        """Set the value that ends `place`, or remove it if it is None."""
        if self._is_filling:
            return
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
        return tables.get(self._algorithm.value, self._mle)

    def _check(self) -> None:
        """Put each fault under the part that has it."""
        fault, warnings = self.draft.remarks()
        part = next((key for key in self._problems if f"[{key}]" in fault[:12]), "model")
        part = "prior" if fault.startswith("prior") and "prior" in self._problems else part
        for key, problem in self._problems.items():
            problem.text = (fault.partition("]: ")[2] or fault) * (key == part)
        self._warnings.text = " ".join(warnings)
        with self._problems["settings"].catching():
            validated(SCHEMAS[self._algorithm.value], self._settings(), "Settings")
        self._status.text = "Unsaved edits" * self.draft.unsaved
        self._undo.set_enabled(self.draft.can_undo)
        self._body.client.run_javascript(f"window.unsaved = {int(self.draft.unsaved)}")

    def _lay_out(self) -> None:
        """Make the fields show the draft."""
        raw, start = self.draft.raw, self._page.session.start
        header, variant = raw["model"], Variant(raw["model"]["variant"])
        self._invitation.visible, self._body.visible = False, True
        self._saver.visible = bool(start and self.draft.origin == start)
        self._pairs.visible = variant.allows_pair_margins
        if (rows := str(header.get("N_default", 5000))) != self._rows.props.get("placeholder"):
            self._rows.props["placeholder"] = rows
        self._is_filling = True
        try:
            self._name.value, self._variant.value = header.get("name", ""), variant.value
            counts = sorted({*range(1, _MOST_STATES + 1), header["K"]})
            self._states.set_options(counts, value=header["K"])
            self._pairs.value = "j" in raw["margins"][0]
            self._show_grids(variant)
            algorithm = self._algorithm.value
            form = partial(SettingsForm, algorithm, self._set_setting)
            self._form.show({algorithm: form})[0].fill(self._settings())
        finally:
            self._is_filling = False
        self._problems = {key: own for key, own in self._problems.items() if not own.is_deleted}
        self._check()

    def _show_grids(self, variant: Variant) -> None:
        raw, key = self.draft.raw, self.draft.prior_key
        if raw["model"]["K"] > _MOST_STATES:
            text = "This model has too many states for the grids; edit it as text."
            self._grids.show({text: partial(hint, text)})
            return
        names = tuple(self._state_names())
        parts: dict[Any, Any] = {(key, names): self._prior}
        for table in ("margins", "copulas")[: 1 + variant.uses_copula]:
            parts[repr(raw[table]), names] = partial(self._blocks, table)
        for (i, j), field in self._grids.show(parts)[0].items():
            field.value = raw["prior"][key][i][j]

    def _header(self) -> None:
        draft, start = self.draft, self._page.session.start or Path()

        def convert() -> None:
            self._reshape(lambda: draft.convert(Variant(self._variant.value), self._pairs.value))

        def resize(event: Any) -> None:
            self._reshape(lambda: draft.resize(event.value))

        def as_text() -> None:
            laws.edit_text("The model file", draft.tables(), partial(self._apply, draft.replace))

        def problem() -> Problem:
            return self._problems["model"]

        with box("line wrap"):
            self._saver = action(f"Save to {start.name}", partial(self._save, start), problem)
            action("Download the model", self._download, problem).props("outline")
            ui.button("Edit as text", on_click=as_text).props("flat")
            ui.button("New model", on_click=self.new).props("flat")
            self._undo = ui.button("Undo", on_click=lambda: self._reshape(draft.undo)).props("flat")
            self._status = ui.label().classes("unsaved")
        with box("line"):
            self._name = ui.input("Name")
            self._name.on_value_change(lambda e: self._set("model", "name", e.value or None))
            self._variant = choice("Variant", _VARIANTS, on_change=convert)
            self._states = choice("States", [], on_change=resize).classes("narrow")
            self._pairs = ui.checkbox("Pair margins", on_change=convert)
        self._problems["model"], self._warnings = Problem(), hint()

    def _apply(self, change: Callable[[dict[str, Any]], None], tables: dict[str, Any]) -> None:
        change(tables)
        self.draft.raw = self.draft.model().raw  # with its defaults, and in the usual form
        self._lay_out()

    def _state_names(self) -> Sequence[Any]:
        return self.draft.raw["model"].get("state_names") or range(self.draft.raw["model"]["K"])

    def _grid(self, cell: Callable[[int, int], object], paired: bool = True) -> None:
        names = self._state_names()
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

    def _prior(self) -> dict[tuple[int, int], ui.number]:
        draft, key, fields = self.draft, self.draft.prior_key, {}

        def cell(i: int, j: int) -> None:
            fields[i, j] = field = ui.number(format="%.4g")
            field.props(f'step=any aria-label="Prior from {i} to {j}"')
            field.on_value_change(lambda e: self._set("prior", key, i, j, e.value or 0.0))

        def tidy(label: str, symmetric: bool) -> None:
            change = partial(draft.normalise, symmetric)
            ui.button(label, on_click=lambda: self._reshape(change)).props("flat dense")

        with box("stack card"):
            with box("line"):
                what = "the chance of each move" if key == "A" else "the joint law of two states"
                heading(f"Prior: {what}").classes("grow")
                tidy("Normalise", symmetric=False)
                if key == "p":
                    tidy("Symmetrise", symmetric=True)
            self._grid(cell)
            self._problems["prior"] = Problem()
        return fields

    def _blocks(self, table: str) -> None:
        raw = self.draft.raw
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
            heading(_BLOCKS[table])
            self._grid(cell, paired)
            self._problems[table] = Problem()

    def _set_setting(self, key: str, value: Any) -> None:
        if self._algorithm.value != "mle":
            self._set(self._algorithm.value, key, value)
        elif not self._is_filling:
            self._mle = {k: v for k, v in (self._mle | {key: value}).items() if v is not None}
            self._check()

    def _runs(self) -> None:
        async def simulate() -> None:
            if (n := whole(self._rows)) is not None:
                whole_number("Rows", n, 1)
            await self._page.simulate(raw=self.draft.tables(), n=n, seed=whole(seed))

        with box():
            with box("stack card"):
                heading("Simulate a series")
                with box("line"):
                    self._rows, seed = ui.number("Rows"), ui.number("Seed", value=0, min=0)
                    action("Simulate", simulate, lambda: drawing).props("outline")
                drawing = Problem()
            with box("stack card"):
                heading("Use the model on the open data")
                with box("line"):
                    self._algorithm = choice(
                        "Estimator", _ALGORITHMS, "mle", on_change=self._lay_out
                    )
                    action("Estimate", self._estimate, lambda: using)
                    classify = partial(self._use, "Classifying", "classify")
                    action("Classify", classify, lambda: using).props("outline")
                using, self._problems["settings"], self._form = Problem(), Problem(), Parts()

    async def _use(self, title: str, work: str, **more: Any) -> None:
        page = self._page
        if not await page.may_refit():
            return
        scratch = page.session.place("workbench_model.toml").as_posix()
        arguments = {"raw": self.draft.tables(), "choice": page.chosen(), "scratch": scratch}
        if fitted := await page.run(title, work, "Result", **arguments, **more):
            self.draft.replace(fitted)
            self._lay_out()
        await page.illustrate("probs" if page.session.shown["result"] == "pixels" else "result")

    async def _estimate(self) -> None:
        algorithm = self._algorithm.value
        settings = self._mle if algorithm == "mle" else {}
        await self._use("Estimating", "estimate", algorithm=algorithm, settings=settings)
