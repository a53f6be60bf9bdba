"""The right panel's tabs, but for the model's."""

import base64
import time
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nicegui import ui

from latentia.gui.page.chart import Chart
from latentia.gui.page.widgets import Problem, action, box, choice, heading, hint
from latentia.gui.page.wording import reworded

if TYPE_CHECKING:
    from latentia.gui.page.layout import Page

_IMPORTS = """import numpy as np
import pandas as pd

import latentia
from latentia import plots"""


def picture(png: bytes, text: str) -> ui.element:
    element = ui.element("img").classes("picture")
    element.props.update(src=f"data:image/png;base64,{base64.b64encode(png).decode()}", alt=text)
    return element.on("click", js_handler="event => event.target.classList.toggle('large')")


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
        holes = f"Missing values: {series['holes']:,}. " * bool(series["holes"])
        hint(" ".join([*series["notes"], f"{holes}Scroll to zoom, and drag to pan."]))


def cards(contents: dict[str, tuple[str, bytes]]) -> None:
    for title, (text, png) in contents.items():
        with box("stack card"):
            heading(title)
            if png:
                picture(png, title)
            ui.label(reworded(text)).classes("text")


class Figures:
    """Every view that the library has for the objects at hand. It draws only while it is seen."""

    def __init__(self, page: "Page") -> None:
        self._page, self._views = page, dict[str, dict[str, Any]]()
        self._is_current = self._is_drawing = False
        with box("line"):
            self._menu = choice("View", {}, on_change=self._turn)
            for kind in ("png", "pdf", "svg"):
                button = action(kind.upper(), partial(self._save, kind), lambda: self._problem)
                button.props("outline icon=download")
        with box("line") as self._player:
            self._playing = ui.switch("Play", on_change=self._advance)
            self._frame = ui.slider(min=0, max=1, value=0, on_change=self.outdate).classes("grow")
            self._frame.props("aria-label=Iteration")
        self._problem, self._picture, self._caption = Problem(), box("figure"), hint()
        page.session.on("views", self._offer)
        page.session.on("result", lambda _: self._offer(page.session.shown["views"], afresh=True))
        self._offer(None)

    def _offer(self, views: dict[str, dict[str, Any]] | None, afresh: bool = False) -> None:
        self._views = views or {}
        kept = self._menu.value if self._menu.value in self._views and not afresh else None
        titles = {name: view["title"] for name, view in self._views.items()}
        self._menu.set_options(titles, value=kept or next(iter(titles), None))
        self._describe()

    def _describe(self) -> None:
        view = self._views.get(self._menu.value, {"frames": 1, "caption": "Open a file first."})
        self._caption.text, self._player.visible = view["caption"], view["frames"] > 1
        self._frame.props["max"], self._frame.value = view["frames"] - 1, 0

    async def _turn(self) -> None:
        self._playing.value = False
        self._describe()
        await self.outdate()

    def _advance(self) -> None:
        if self._playing.value:
            self._frame.value = (self._frame.value + 1) % (self._frame.props["max"] + 1)
            self._playing.value = self._frame.value < self._frame.props["max"]

    async def _drawn(self, kind: str) -> Path:
        session, name = self._page.session, self._menu.value
        path = session.place(f"{self._page.stem}_{name}.{kind}")
        frame = self._frame.value if self._player.visible else None
        await session.run("Drawing", "draw", name=name, path=path.as_posix(), frame=frame)
        return path

    async def _save(self, kind: str) -> None:
        if self._menu.value:
            self._page.deliver(await self._drawn(kind))

    async def outdate(self) -> None:
        self._is_current = False
        await self.refresh()

    async def refresh(self) -> None:
        """Draw the latest wish; those that came and went during a drawing are skipped."""
        while not (self._is_current or self._is_drawing) and self._page.tabs.value == "Figures":
            self._is_current = self._is_drawing = True
            png, name = b"", self._menu.value
            with self._problem.catching():
                png = (await self._drawn("png")).read_bytes() if name else b""
            self._is_drawing = False
            if self._picture.is_deleted:
                return
            with self._picture.clear():
                if png and name in self._views:
                    picture(png, self._views[name]["title"])
                    self._advance()


def script_text(blocks: list[tuple[str, str]]) -> str:
    return "\n\n".join([_IMPORTS, *(code for _, code in blocks)]) + "\n"


def python_tab(page: "Page") -> ui.label:
    def show(blocks: list[tuple[str, str]] | None) -> None:
        text.text = page.session.plain(script_text(blocks or []))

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
    return text


def log_tab(page: "Page") -> None:
    log = ui.log(max_lines=1000).classes("log")
    page.session.on("log", lambda line: log.push(f"{time.strftime('%X')}  {reworded(line)}"))
