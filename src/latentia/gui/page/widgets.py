"""The page's small parts. Users' text goes only into labels and values, which are never markup."""

import inspect
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from nicegui import ui

from latentia.exceptions import InputError, LatentiaError
from latentia.gui.page.wording import reworded
from latentia.gui.session import Session
from latentia.gui.worker import Failure

for _field in (ui.input, ui.number, ui.select, ui.textarea):
    _field.default_props("dense outlined stack-label")
ui.select.default_props("options-dense transition-duration=0")
ui.checkbox.default_props("dense")
ui.button.default_props("no-caps unelevated no-wrap")
ui.expansion.default_props("dense")


def box(classes: str = "stack") -> ui.element:
    return ui.element().classes(classes)


def heading(text: str) -> ui.label:
    return ui.label(text).classes("heading").props("role=heading aria-level=2")


def hint(text: str = "") -> ui.label:
    return ui.label(text).classes("hint")


def reveal(element: ui.element, block: str) -> None:
    """Scroll to an element. NiceGUI draws pending changes before it runs a script."""
    script = f"getHtmlElement({element.id})?.scrollIntoView({{block: '{block}'}})"
    element.client.run_javascript(script)


class Parts(ui.element):
    """Parts that come and go. One that stays is not drawn again, which would drop what is typed."""

    def __init__(self, classes: str = "stack") -> None:
        super().__init__()
        self.classes(classes)
        self._drawn: dict[Hashable, tuple[ui.element, Any]] = {}

    def show(self, parts: Mapping[Any, Callable[[], Any]]) -> list[Any]:
        """Draw each part whose key is new, and return what each one's function gave."""
        for key in self._drawn.keys() - parts.keys():
            self._drawn.pop(key)[0].delete()
        for place, (key, draw) in enumerate(parts.items()):
            if key not in self._drawn:
                with self, box("part") as holder:
                    self._drawn[key] = holder, draw()
                holder.move(target_index=place)
        return [self._drawn[key][1] for key in parts]


class Problem(ui.label):
    """The place for an error, beside its cause. It takes no room while it is empty."""

    def __init__(self) -> None:
        super().__init__()
        self.classes("problem").props("role=alert")

    @contextmanager
    def catching(self, plain: Callable[[str], str] = str) -> Iterator[None]:
        self.text = ""
        try:
            yield
        except (Failure, LatentiaError, OSError) as error:
            message = reworded(plain(str(error)))
            if self.is_deleted:  # its part of the page was laid out again meanwhile
                ui.notify(message, type="negative", multi_line=True)
            else:
                self.text = message
                reveal(self, "nearest")


def action(label: str, work: Callable[[], Any], problem: Callable[[], Problem]) -> ui.button:
    """A button that rests while its work runs, and shows a failure in `problem()`."""

    async def click() -> None:
        button.props("loading aria-disabled=true")
        try:
            with button.client, problem().catching():
                if inspect.isawaitable(outcome := work()):
                    await outcome
        finally:
            if not button.is_deleted:
                button.props(remove="loading aria-disabled")

    return (button := ui.button(label, on_click=click))


def choice(label: str, options: Any, value: Any = None, empty: str = "", **more: Any) -> ui.select:
    """A menu. One that may be left empty says with `empty` what that means."""
    several = more.get("multiple", False)
    select = ui.select(options, label=label, value=value or [] if several else value, **more)
    select.props("use-chips" * several)
    if empty:
        select.props("clearable" * (not several)).style["--empty"] = f"'{empty}'"
    return select


def entry(label: str, example: str = "") -> ui.input:
    return ui.input(label, placeholder=example).props("debounce=400")


def whole(field: ui.number) -> int | None:
    if field.value is not None and field.value % 1:
        raise InputError(f"{field.label} takes a whole number, not {field.value:g}.")
    return None if field.value is None else int(field.value)


def plain_number(value: Any) -> Any:
    """A field gives 3 as 3.0, which an option that counts would refuse."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


def words(text: str) -> list[str]:
    """The items of a list with commas."""
    return [word.strip() for word in text.split(",") if word.strip()]


def numbers(field: Any, text: str | None = None) -> list[float]:
    try:
        return [float(word) for word in words(field.value if text is None else text)]
    except ValueError:
        raise InputError(f"{field.label} takes numbers, not {field.value!r}.") from None


def picker(
    session: Session, label: str, take: Callable[[Path], Any], problem: Callable[[], Problem]
) -> tuple[ui.button, ui.upload]:
    """A button that asks for a file, and gives `take` the tab's copy of it."""

    async def receive(event: Any) -> None:
        with problem().catching(session.plain):
            await event.file.save(path := session.place(event.file.name))
            await take(path)

    limit = f"The file is over the limit of {session.max_upload:,} MB; see --max-upload."
    upload = ui.upload(
        auto_upload=True,
        max_file_size=session.max_upload << 20,
        on_upload=receive,
        on_rejected=lambda: problem().set_text(limit),
    )
    upload.classes("hidden").on("failed", lambda: problem().set_text("The upload failed."), [])
    forget = f"e => e.files.forEach(getElement({upload.id}).$refs.qRef.removeFile)"
    for event in ("uploaded", "failed"):  # or the same file would be refused as a duplicate
        upload.on(event, js_handler=forget)
    return picking(ui.button(label, icon="folder_open"), upload), upload


def picking(button: ui.button, upload: ui.upload) -> ui.button:
    """Browsers open their file dialog only from within a click."""
    return button.on("click", js_handler=f"() => getElement({upload.id}).$refs.qRef.pickFiles()")


@contextmanager
def dialog(title: str) -> Iterator[ui.dialog]:
    with ui.context.client.content, ui.dialog(value=True) as window, ui.card().classes("dialog"):
        heading(title)
        yield window
    window.on("hide", window.delete)


async def confirmed(title: str, text: str, verb: str) -> bool:
    with dialog(title) as window:
        ui.label(text)
        with box("line end"):
            ui.button("Go back", on_click=lambda: window.submit(False)).props("flat")
            ui.button(verb, on_click=lambda: window.submit(True), color="negative")
    return bool(await window)
