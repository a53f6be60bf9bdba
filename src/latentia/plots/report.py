"""A result as HTML: a page to share, or a card for a notebook. All text is escaped."""

import base64
import functools
from pathlib import Path
from typing import Any

import jinja2

from latentia import __version__
from latentia._files import PathLike, atomic_path, check_outputs
from latentia._shown import check_report_path
from latentia.plots.catalogue import View
from latentia.plots.contents import contents_of
from latentia.plots.style import png

_PAGE_DPI, _CARD_DPI, _PIXELS_PER_INCH = 150, 110, 96


def _image(view: View, dpi: int) -> dict[str, Any]:
    figure = view.draw()
    width, height = (round(_PIXELS_PER_INCH * side) for side in figure.get_size_inches())
    data = base64.b64encode(png(figure, dpi)).decode()
    return {"src": f"data:image/png;base64,{data}", "width": width, "height": height}


@functools.cache
def _templates() -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.PackageLoader("latentia.plots"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )


def card(result: Any) -> str:
    """What was found, with the main figure. Nothing slow is computed."""
    image = functools.partial(_image, dpi=_CARD_DPI)
    return _templates().get_template("card.html").render(page=contents_of(result), image=image)


def write(result: Any, path: PathLike, command: str | None = None, check: Any = None) -> Path:
    check_report_path(path)
    check_outputs([path], [])
    page = contents_of(result)
    text = (
        _templates()
        .get_template("page.html")
        .render(
            page=page,
            sections={title: blocks for title, blocks in page.sections(check).items() if blocks},
            command=command,
            version=__version__,
            image=functools.partial(_image, dpi=_PAGE_DPI),
        )
    )
    with atomic_path(path) as scratch:
        scratch.write_text(text, encoding="utf-8", errors="replace")
    return Path(path)
