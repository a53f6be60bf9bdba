"""The frame of the page, and what passes between its parts."""

import shutil
from functools import partial
from pathlib import Path
from typing import Any

from nicegui import background_tasks, run, ui
from PIL import Image

import latentia
from latentia.gui.examples import EXAMPLES, Example
from latentia.gui.page import forms, outputs, trials
from latentia.gui.page.analyses import analyses_form
from latentia.gui.page.editor import Editor
from latentia.gui.page.widgets import (
    Problem,
    action,
    box,
    confirmed,
    dialog,
    hint,
    picker,
    picking,
    reveal,
)
from latentia.gui.page.wording import READING, reworded
from latentia.gui.session import PATIENCE, Session
from latentia.gui.worker import Failure

_TABS = ("Data", "Result", "Figures", "Model", "Python", "Log")
_COMPLETE = ("report.html", "results.json")  # the downloads that count as saving the results
_UNFITTED = {"probs": None, "states": (), "colours": ()}
_HEAD = """<script>
addEventListener("beforeunload", event => {
  const work = document.querySelector(".busy, .fitted");
  if (window.unsaved || work) event.preventDefault();
});
addEventListener("dragover", event => event.preventDefault());
addEventListener("drop", event => {
  event.preventDefault();
  getElement(%d).$refs.qRef.addFiles([...event.dataTransfer.files].slice(0, 1));
});
</script>"""


def _is_model(path: Path) -> bool:
    return path.suffix.lower() == ".toml"


class Page:
    def __init__(self, session: Session) -> None:
        self.session = session
        self._series_form: forms.SeriesForm | None = None
        self._presets: dict[Path, dict[str, Any]] = {}  # of the examples' forms
        self._unsaved = False  # there are results that no download holds
        self._header()
        with box("body"):
            self._left()
            self._right()
        self._footer()
        session.on("file", self._show_file)
        self._show_file(None)

    @property
    def stem(self) -> str:
        return Path((self.session.shown.get("file") or {}).get("path", "model")).stem

    def go_to(self, tab: str) -> None:
        self.tabs.value = tab

    def chosen(self) -> dict[str, Any] | None:
        return self._series_form.chosen() if self._series_form else None

    def deliver(self, path: Path) -> None:
        ui.download.content(path.read_bytes(), path.name)
        path.unlink()

    async def run(self, title: str, work: str, tab: str, **arguments: Any) -> Any:
        """Do a job and turn to `tab`, unless the user has turned to another meanwhile."""
        before = self.tabs.value
        answer = await self.session.run(title, work, **arguments)
        if self.tabs.value == before:
            self.go_to(tab)
        return answer

    async def _may_lose(self, cause: str, verb: str) -> bool:
        text = f"{cause} the results. To keep them, go back and download the report."
        return not self._unsaved or await confirmed("Unsaved results", text, f"{verb} the results")

    async def may_refit(self) -> bool:
        """Running work ends first, as its results would be lost too. Cancel stops this as well."""
        return await self.session.idle() and await self._may_lose("This replaces", "Replace")

    async def _may_clear(self) -> bool:
        await self.session.idle()
        return await self._may_lose("New data clear", "Clear")

    def _header(self) -> None:
        with box("line bar"):
            ui.label("latentia").classes("brand")
            self._title = ui.label().classes("grow title")
            button, self._upload = picker(self.session, "Open…", self.open, lambda: self._opening)
            button.props("flat")
            self._upload.props("data-role=open")
            with ui.dropdown_button("Examples", auto_close=True).props("flat no-caps"):
                for example in EXAMPLES:
                    ui.item(example.title, on_click=partial(self._open_example, example))
            self._recent = ui.dropdown_button("Recent", auto_close=True).props("flat no-caps")
            self._exports = ui.dropdown_button("Download", auto_close=True).props("flat no-caps")
            ui.button("Reset", on_click=self._reset).props("flat")
            ui.button("About", on_click=_about).props("flat")
        ui.add_head_html(_HEAD % self._upload.id)
        for topic, show in (("recent", self._list_recent), ("exports", self._list_exports)):
            self.session.on(topic, show)
            show(None)

    def _list_recent(self, paths: list[Path] | None) -> None:
        self._recent.set_enabled(bool(paths))
        with self._recent.clear():
            for path in paths or ():
                ui.item(path.name, on_click=partial(self._open_caught, path))

    def _list_exports(self, titles: dict[str, str] | None) -> None:
        async def export(name: str) -> None:
            with self._opening, self._opening.catching():
                path = self.session.place(f"{self.stem}_{name}")
                file = {"name": name, "path": path.as_posix(), "command": self._script.text}
                await self.session.run("Exporting", "export", **file)
                self.deliver(path)
                self._unsaved &= name not in _COMPLETE

        self._exports.set_enabled(bool(titles))
        with self._exports.clear():
            for name, title in (titles or {}).items():
                kind = name.rpartition(".")[2].upper()
                ui.item(f"{title} ({kind})", on_click=partial(export, name))

    def _left(self) -> None:
        with box("left"):
            with ui.tabs().props("dense no-caps align=justify") as self._steps:
                ui.tab("Fit")
                ui.tab("Analyse")
            with ui.tab_panels(self._steps, value="Fit", animated=False):
                self._form, analyses = ui.tab_panel("Fit"), ui.tab_panel("Analyse")

        def offer(_: Any) -> None:
            kind = self.session.shown.get("result")
            self._steps.classes(**{"add" if kind else "remove": "fitted"})
            with analyses.clear():
                analyses_form(self, kind)

        for topic in ("result", "choice"):  # a new fit may be of the same kind, on other columns
            self.session.on(topic, offer)
        offer(None)

    def _right(self) -> None:
        with box("right"):
            with ui.tabs().props("dense no-caps align=left") as self.tabs:
                for name in _TABS:
                    ui.tab(name)
            with box("stack banner"):
                self._opening, self._retry = Problem(), box()
                ui.button("Dismiss", on_click=lambda: self._opening.set_text("")).props(
                    "flat dense"
                )
            with ui.tab_panels(self.tabs, value="Data", animated=False):
                with ui.tab_panel("Data"):
                    self._chosen, self._preview = box(), box("stack preview-area")
                with ui.tab_panel("Result"):
                    self._result()
                with ui.tab_panel("Figures"):
                    self._figures = outputs.Figures(self)
                with ui.tab_panel("Model"):
                    self.editor = Editor(self)
                with ui.tab_panel("Python"):
                    self._script = outputs.python_tab(self)
                with ui.tab_panel("Log"):
                    outputs.log_tab(self)
        self.tabs.on_value_change(self._figures.refresh)

    def _result(self) -> None:
        findings, chart, self._cards = ui.label().classes("findings"), box(), box()

        def show_findings(found: list[str] | None) -> None:
            findings.text = reworded("\n".join(found or ()))

        def show_chosen(choice: dict[str, Any] | None) -> None:
            with self._chosen.clear():
                if choice:
                    outputs.series_card(self.session.shown["series"] | _UNFITTED)

        def show_series(series: dict[str, Any] | None) -> None:
            with chart.clear():
                if series and "probs" in series:
                    outputs.series_card(series)

        def show_cards(texts: dict[str, tuple[str, bytes]] | None) -> None:
            self._unsaved = bool(texts)
            with self._cards.clear():
                outputs.cards(texts or {})
                if not texts:
                    hint("Press Fit, and what was found appears here.")

        def outdate(_: Any) -> None:
            background_tasks.create(self._figures.outdate())

        self.session.on("choice", show_chosen)
        self.session.on("findings", show_findings)
        self.session.on("series", show_series)
        self.session.on("cards", show_cards)
        for topic in ("file", "choice", "cards"):
            self.session.on(topic, outdate)
        show_cards(None)

    def _footer(self) -> None:
        with box("line status") as footer:
            text = ui.label("Ready").classes("grow title").props("role=status")
            bar = ui.linear_progress(show_value=False, size="6px").classes("progress")
            cancel = ui.button("Cancel", on_click=self.session.cancel, color="negative")
            cancel.props("flat dense")

        def show(job: tuple[str, float | None] | None) -> None:
            text.text, share = job or ("Ready", None)
            bar.value, bar.props["indeterminate"] = share or 0, not share
            footer.classes(replace="line status" + " busy" * bool(job))
            bar.visible = cancel.visible = job is not None

        def warn(line: str) -> None:
            if line.startswith("Warning"):
                with text:
                    ui.notify(reworded(line), type="warning", multi_line=True)

        self.session.on("job", show)
        self.session.on("log", warn)
        show(None)

    def _welcome(self) -> None:
        with box("stack welcome"):
            ui.label("Find the hidden structure in your measurements").classes("lead")
            hint(
                "Open a table (CSV, Excel or Parquet), an image or a model file, or drop one here."
            )
            picking(ui.button("Open a file…", icon="folder_open"), self._upload)
            hint("Or try a simulated example:")
            with box("line"):
                for example in EXAMPLES:
                    card = ui.element("button").classes("cell")
                    with card.on("click", partial(self._open_example, example)):
                        ui.label(example.title).classes("family")
                        hint(example.about)
            hint("Your files never leave this computer.")

    def _show_file(self, file: dict[str, Any] | None) -> None:
        self._title.text = f"{Path(file['path']).name}  ·  {file['about']}" if file else ""
        self._series_form, self._steps.value = None, "Fit"
        with self._preview.clear():
            outputs.preview(file) if file else self._welcome()
        with self._form.clear():
            if not file:
                hint("Open a file or an example to begin.")
            elif file["kind"] == "image":
                forms.image_form(self, file, **self._presets.get(Path(file["path"]), {}))
            else:
                self._table_forms(file)

    def _table_forms(self, file: dict[str, Any]) -> None:
        def lay_out() -> None:
            self._series_form = None
            with form.clear():
                if kind.value == "A series":
                    self._series_form = forms.SeriesForm(self, file)
                    background_tasks.create(self._series_form.read(), context=form.client)
                else:
                    trials.TrialsForm(self, file, **self._presets.get(Path(file["path"]), {}))

        kinds = ["A series", "Subjects' trials"]
        kind = ui.toggle(kinds, value=kinds[bool(trials.subject_column(file["names"]))])
        kind.props("spread no-caps unelevated dense").on_value_change(lay_out)
        form = box("stack grow")
        lay_out()

    def reading_options(self, file: dict[str, Any]) -> None:
        async def again() -> None:
            await self.read(file["path"], {key: field.value for key, field in fields.items()})

        with ui.expansion("Reading the file"), box("settings"):
            fields = {
                key: ui.input(label, value=file["reading"].get(key, ""), placeholder="as found")
                for key, label in READING.items()
            }
            fields["encoding"].props("placeholder=utf-8")
            action("Read again", again, lambda: self._opening).props("outline").classes("wide")

    async def open(self, path: Path) -> None:
        """Open one of the tab's files: a model, a table or an image."""
        self._retry.clear()
        if _is_model(path):
            await self.editor.open(path)
            self.session.remember(path)
        else:
            await self.read(path.as_posix(), {})

    async def read(self, path: str, reading: dict[str, str], gray: bool = False) -> None:
        if not await self._may_clear():
            return
        if Image.registered_extensions().get(Path(path).suffix.lower()) in Image.MIME:
            await self.run("Opening", "open_image", "Data", path=path, gray=gray)
        else:
            saved = self.editor.draft.tables().get("fit", {})
            file = {"path": path, "reading": reading}
            try:
                await self.run("Opening", "open_table", "Data", **file, saved=saved)
            except Failure:
                with self._retry.clear():
                    self.reading_options(file)
                raise
        self._retry.clear()
        self.session.remember(Path(path))

    async def _open_caught(self, path: Path) -> None:
        with self._opening, self._opening.catching(self.session.plain):
            await self.open(path)

    async def _open_example(self, example: Example) -> None:
        await run.io_bound(example.write, path := self.session.place(example.file))
        self._presets[path] = example.presets
        await self._open_caught(path)

    async def begin(self) -> None:
        """Open the start-up file, and start the worker while the user looks around."""
        start = self.session.start
        if start and _is_model(start):
            await self._open_caught(start)  # before the page is sent, so that it never turns
        await self.tabs.client.connected(timeout=PATIENCE)
        await self.session.wake()
        if start and not _is_model(start):
            with self._opening.catching(self.session.plain):
                copy = self.session.place(start.name)
                await run.io_bound(shutil.copyfile, start, copy)
                await self.open(copy)

    async def _reset(self) -> None:
        text = "This clears the data and the results. The model stays."
        if not await confirmed("Reset", text, "Clear them"):
            return
        self.session.cancel()
        self._retry.clear()
        with self._opening.catching():
            await self.run("Resetting", "reset", "Data")

    async def fit(self, title: str, work: str, **arguments: Any) -> None:
        """Run a fit whose model then goes to the editor."""
        if await self.may_refit() and await self.editor.may_replace():
            before = self.editor.draft.raw
            raw = await self.run(title, work, "Result", **arguments)
            if self.editor.draft.raw is before or await self.editor.may_replace():
                self.editor.take(raw)
            await self.illustrate()

    async def simulate(self, **arguments: Any) -> None:
        if not await self._may_clear():
            return
        path = self.session.place("simulation.csv")
        await self.run("Simulating", "simulate", "Data", path=path.as_posix(), **arguments)
        self.session.remember(path)

    async def illustrate(self, variable: str = "result") -> None:
        """Give the newest card a figure, unless the chart is that."""
        if variable == "result" and self.session.shown["result"] == "chain":
            return
        folder = self.session.place("").parent.as_posix()
        await self.session.run("Drawing", "illustrate", variable=variable, folder=folder)
        if variable != "result":
            reveal(self._cards, "start")


def _about() -> None:
    with dialog(f"latentia {latentia.__version__}") as window:
        ui.label(
            "It finds regimes in series, regions in images, and the parameters of learning and "
            "decision in tables of trials. It is under the MIT licence."
        )
        ui.label(
            "The workbench runs on this computer alone. Its copies of your files are deleted when "
            "the tab is closed, so download what you want to keep."
        )
        with box("line end"):
            ui.button("Close", on_click=window.close).props("flat")


async def build(session: Session) -> None:
    ui.context.client.on_delete(session.close)
    ui.colors(primary="#0b6399", negative="#b3261e")
    ui.add_css(Path(__file__).with_name("style.css"))
    await Page(session).begin()
