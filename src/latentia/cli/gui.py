"""`latentia gui`."""

import importlib.util
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from latentia.exceptions import LatentiaError


def gui(
    model: Path | None = None,
    /,
    *,
    port: int = 0,
    browser: Annotated[bool, Parameter(negative="--no-browser")] = True,
    max_upload: int = 500,
) -> None:
    """Open the workbench in a browser. It runs on this computer alone.

    Args:
        model: A model file to edit; or a table or an image to open.
        port: The port on 127.0.0.1; by default, any free one.
        browser: Open the link as well as printing it.
        max_upload: The size of the largest file that can be opened, in MB.
    """
    from latentia._validation import whole_number  # it imports NumPy

    whole_number("--port", port, 0, 65535)
    whole_number("--max-upload", max_upload, 1)
    if not importlib.util.find_spec("nicegui"):
        raise LatentiaError(
            'the workbench needs the gui extra: run pip install ".[gui]" in latentia\'s folder'
        )
    if model:
        model.open("rb").close()  # an unreadable file is reported here, not in the page
    from latentia.gui.server import serve

    serve(model, port, browser, max_upload)
