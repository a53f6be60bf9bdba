"""The right panel's tabs, but for the model's."""

import base64
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nicegui import ui

from latentia.gui.page.chart import Chart
from latentia.gui.page.widgets import Problem, action, box, choice, heading, hint

if TYPE_CHECKING:
    from latentia.gui.page.layout import Page

_IMPORTS = "import numpy as np\nimport pandas as pd\n\nimport latentia"


def picture(png: bytes, text: str) -> ui.element:
    element = ui.element("img").classes("picture")
    element.props.update(src=f"data:image/png;base64,{base64.b64encode(png).decode()}", alt=text)
    return element


def preview(file: dict[str, Any]) -> None:
    if file["kind"] == "image":
        picture(file["picture"], "The image").classes("pixels")
        return
    shown = file["preview"]
    columns = [{"name": f"c{n}", "field": f"c{n}", "label": c["name"]} for n, c in enumerate(shown)]
    lines = zip(*([column["about"], *column["cells"]] for column in shown), strict=True)
    rows = [{"id": n} | {f"c{c}": x for c, x in enumerate(line)} for n, line in enumerate(lines)]
    table = ui.table(columns=columns, rows=rows, column_defaults={"align": "right"})
    table.props("dense flat bordered").classes("preview")
    hint(f"{file['about']}. The first {len(rows) - 1} rows of {len(shown)} columns are shown.")


def series_card(series: dict[str, Any]) -> None:
    with box("stack card"):
        Chart(series)
        holes = f"{series['holes']:,} values are missing. " * bool(series["holes"])
        hint(f"{holes}Scroll to zoom, and drag to pan.")


def text_cards(cards: dict[str, str]) -> None:
    for title, text in cards.items():
        with box("stack card"):
            heading(title)
            ui.label(text).classes("text")


class Figures:
    """Every view that the library has for the objects at hand. It draws only while it is seen."""

    def __init__(self, page: "Page") -> None:
        self._page, self._is_current = page, False
        with box("line"):
            self.menu = choice("View", {}, on_change=self.outdate)
            for kind in ("png", "pdf", "svg"):
                save = lambda kind=kind: self._save(kind)  # noqa: E731
                action(kind.upper(), save, lambda: self._problem).props("outline icon=download")
        self._problem, self._frame = Problem(), box("figure")
        page.session.on("views", self._offer)

    def _offer(self, views: dict[str, str] | None) -> None:
        self._titles = views = views or {}
        kept = self.menu.value if self.menu.value in views else next(iter(views), None)
        self.menu.set_options(views, value=kept)

    async def _drawn(self, kind: str) -> Path:
        session, name = self._page.session, self.menu.value
        path = session.place(f"{self._page.stem}_{name}.{kind}")
        await session.run("Drawing", "draw", name=name, path=path.as_posix())
        return path

    async def _save(self, kind: str) -> None:
        if self.menu.value:
            self._page.deliver(await self._drawn(kind))

    async def outdate(self) -> None:
        self._is_current = False
        await self.refresh()

    async def refresh(self) -> None:
        if self._is_current or self._page.tabs.value != "Figures":
            return
        self._is_current = True
        with self._problem.catching():
            self._frame.clear()
            if name := self.menu.value:
                png = (await self._drawn("png")).read_bytes()
                with self._frame.clear():
                    picture(png, self._titles.get(name, name))
            else:
                with self._frame:
                    hint("Figures appear once there are data.")


def python_tab(page: "Page") -> None:
    def show(blocks: list[tuple[str, str]] | None) -> None:
        script = "\n\n".join([_IMPORTS, *(code for _, code in blocks or ())])
        text.text = page.session.plain(script) + "\n"

    with box("line"):
        hint("This is the code that ran. It works in a folder that holds the files.").classes(
            "grow"
        )
        ui.button("Copy", icon="content_copy").props("outline").on(
            "click", js_handler="() => navigator.clipboard.writeText(script.textContent)"
        )
        ui.button(
            "Download the script",
            icon="download",
            on_click=lambda: ui.download.content(text.text, "analysis.py"),
        ).props("outline")
    with box("card script"):  # it stays scrolled to its end
        text: ui.label = ui.label().classes("text").props("id=script")
    page.session.on("script", show)
    show(None)


def log_tab(page: "Page") -> None:
    log = ui.log(max_lines=1000).classes("log")
    page.session.on("log", lambda line: log.push(f"{time.strftime('%H:%M:%S')}  {line}"))
