"""What a request must show before the workbench sees it."""

import secrets
from typing import Any

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

_FORM_BYTES = 4096  # that wrap an uploaded file
# Vue compiles its templates in the page, which takes inline scripts and eval.
_POLICY = (
    "default-src 'self' 'unsafe-inline' 'unsafe-eval' data: blob:; "
    "form-action 'none'; frame-ancestors 'none'"
)


def _same(given: str, secret: str) -> bool:
    return secrets.compare_digest(given.encode(errors="replace"), secret.encode())


class Guard:
    """Admits requests to this host, from this origin, whose path starts with the token.

    The token is not kept in a cookie, which browsers would send to every other local port. The
    `ticket` leads to it once, so that it need not appear on a browser's command line.
    """

    def __init__(self, app: ASGIApp, port: int, token: str, max_bytes: int) -> None:
        self._app, self._token, self._max_bytes = app, token, max_bytes
        self._hosts = {name + f":{port}" * (port != 80) for name in ("127.0.0.1", "localhost")}
        self.ticket = secrets.token_urlsafe(24)

    def _answer(self, scope: Scope) -> Response | None:
        """The response to a request that goes no further."""
        headers, key = Headers(scope=scope), scope["path"][1:].partition("/")[0]
        if (host := headers.get("host")) not in self._hosts:
            return PlainTextResponse("This host name is refused.", 403)
        if headers.get("origin", f"http://{host}") != f"http://{host}":
            return PlainTextResponse("Requests from other sites are refused.", 403)
        if _same(key, self.ticket):
            self.ticket = secrets.token_urlsafe(24)
            return RedirectResponse(f"/{self._token}/", 303)
        if not _same(key, self._token):
            return PlainTextResponse("Open the link that latentia gui printed.", 403)
        if "transfer-encoding" in headers:
            return PlainTextResponse("An upload must state its size.", 411)
        if int(headers.get("content-length", 0)) > self._max_bytes + _FORM_BYTES:
            return PlainTextResponse("The upload is too large.", 413)
        return None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_policy(message: Any) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(
                    {"Content-Security-Policy": _POLICY, "Referrer-Policy": "same-origin"}
                )
            await send(message)

        if scope["type"] == "lifespan" or not (answer := self._answer(scope)):
            await self._app(scope, receive, with_policy)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close"})
        else:
            await answer(scope, receive, with_policy)
