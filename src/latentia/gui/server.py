"""Serving the workbench on loopback."""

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
    port, token = listener.getsockname()[1], secrets.token_urlsafe(24)
    for name in {"SIGTERM", "SIGHUP"} & signal.Signals.__members__.keys():
        signal.signal(signal.Signals[name], signal.default_int_handler)  # uploads get deleted
    with (
        listener,
        tempfile.TemporaryDirectory(prefix="latentia-") as folder,
        suppress(KeyboardInterrupt),
    ):
        os.environ["NICEGUI_STORAGE_PATH"] = folder  # or its import reads the current folder's
        from nicegui import app, ui

        from latentia.gui.page import build

        @ui.page("/", response_timeout=PATIENCE)
        async def page() -> None:
            await build(Session(Path(folder), start, max_upload))

        site = FastAPI(openapi_url=None)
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
        guard, address = Guard(site, port, token, max_upload << 20), f"http://127.0.0.1:{port}"
        app.on_shutdown(Session.close_all)
        print(f"The workbench is at {address}/{token}/\nPress Ctrl-C to stop it.", flush=True)
        if browser:
            link = f"{address}/{guard.ticket}"
            threading.Thread(target=webbrowser.open, args=[link], daemon=True).start()
        config = uvicorn.Config(guard, ws="wsproto", log_level="warning", proxy_headers=False)
        uvicorn.Server(config).run([listener])
