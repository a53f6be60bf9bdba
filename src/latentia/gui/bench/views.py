"""The library's figures: whichever its catalogue lists for the tab's variables."""

import re
from pathlib import Path
from typing import Any

from latentia.exceptions import InputError
from latentia.gui.bench import files
from latentia.gui.bench.script import Script, literal
from latentia.plots.catalogue import OBJECTS, View, views

_OF_ANALYSES = OBJECTS[OBJECTS.index("imputation") :]


def _listed(script: Script) -> dict[str, View]:
    names = {key: key for key in ("result", "trace", "image", "truth")}
    if "image" in script and "result" not in script:
        names |= {"model": "fitted" if "fitted" in script else "model", "data": "y"}
        names |= {"probs": "probs"}
    elif "result" not in script:
        names["data"] = "data"
    if "data" in script and "truth" in script and files.joined(script["truth"]).hasnans:
        del names["truth"]

    def allowed(names: dict[str, str], prefix: str = "") -> dict[str, View]:
        objects = {key: script[variable] for key, variable in names.items()}
        return {prefix + view.name: view for view in views(names=names, **objects)}

    analyses = {key: key for key in _OF_ANALYSES}
    if "_individual" in script:
        return allowed(names) | allowed({"result": "chain"} | analyses, "individual_")
    return allowed(names | analyses)


def available(script: Script) -> dict[str, dict[str, Any]]:
    def title(name: str, view: View) -> str:
        return f"{view.group if name == view.name else script['_individual']}: {view.title}"

    return {
        name: {"title": title(name, view), "caption": view.caption, "frames": view.frames}
        for name, view in _listed(script).items()
    }


def draw(script: Script, name: str, path: str, frame: int | None = None) -> None:
    if not (view := _listed(script).get(name)):
        raise InputError("This view is no longer available.")
    code = view.code if frame is None else f"{view.code[:-1]}, frame={literal(frame)})"
    script.run(f"plots.save_figure({code}, {literal(path)})", replacing="figure")


def illustrate(script: Script, variable: str, folder: str) -> None:
    """Give the top card the first figure that shows this variable."""
    for name, view in _listed(script).items():
        if name == variable or re.search(rf"[(= ]{variable}\b", view.code):
            draw(script, name, (path := Path(folder, f"{name}.png")).as_posix())
            title, (text, _) = next(iter(script["_cards"].items()))
            return script.say(title, text, path.read_bytes())
