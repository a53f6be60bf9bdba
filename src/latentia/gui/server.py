"""Serving the workbench on loopback."""

import asyncio
import os
import secrets
import signal
import socket
import tempfile
import threading
import webbrowser
from contextlib import suppress
from pathlib import Path

import uvicorn
from fastapi import FastAPI

from latentia.exceptions import InputError
from latentia.gui.guard import Guard
from latentia.gui.session import PATIENCE, Session
from latentia.gui.worker import Worker

_ICON = (
    '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 16 16" fill="none" stroke-width="3">'
    '<path d="M0 12h8" stroke="#0072B2"/><path d="M8 4h8" stroke="#E69F00"/></svg>'
)


def serve(start: Path | None, port: int, browser: bool, max_upload: int) -> None:
    """Run until Ctrl-C. Every tab opens on the file `start`; `max_upload` is in MB."""
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise InputError(f"cannot listen on port {port}: {os.strerror(error.errno or 0)}") from None
    with (
        listener,
        tempfile.TemporaryDirectory(prefix="latentia-") as folder,
        suppress(KeyboardInterrupt),
    ):
        asyncio.run(_serve(listener, Path(folder), start, browser, max_upload))


async def _serve(
    listener: socket.socket, folder: Path, start: Path | None, browser: bool, max_upload: int
) -> None:
    """The browser and the first tab's worker start while the page's libraries are imported."""
    for name in {"SIGINT", "SIGTERM", "SIGHUP"} & signal.Signals.__members__.keys():
        signal.signal(signal.Signals[name], signal.default_int_handler)  # uploads get deleted
    port, token = listener.getsockname()[1], secrets.token_urlsafe(24)
    site, address = FastAPI(openapi_url=None), f"http://127.0.0.1:{port}"
    guard = Guard(site, port, token, max_upload << 20)
    print(f"The workbench is at {address}/{token}/\nPress Ctrl-C to stop it.", flush=True)
    if browser:
        link = f"{address}/{guard.ticket}"
        threading.Thread(target=webbrowser.open, args=[link], daemon=True).start()
    spare = [Worker()]
    await spare[0].start()
    os.environ["NICEGUI_STORAGE_PATH"] = str(folder)  # or its import reads the current folder's
    from nicegui import app, ui

    from latentia.gui.page import build

    @ui.page("/", response_timeout=PATIENCE)
    async def page() -> None:
        await build(Session(folder, start, max_upload, spare.pop() if spare else Worker()))

    @app.on_shutdown
    def close() -> None:
        Session.close_all()
        for worker in spare:
            worker.stop()

    ui.run_with(
        site,
        mount_path=f"/{token}",
        title="latentia",
        favicon=_ICON,
        language="en-US",
        reconnect_timeout=PATIENCE,
        binding_refresh_interval=None,
        gzip_middleware_factory=None,
        tailwind=False,
        show_welcome_message=False,
    )
    config = uvicorn.Config(guard, ws="wsproto", log_level="warning", proxy_headers=False)
    await uvicorn.Server(config).serve([listener])
