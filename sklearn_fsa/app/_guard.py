"""Refuses requests that do not come from the app's own page, and uploads that are too large."""

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from ._cells import MAX_MEGABYTES

MAX_BYTES = MAX_MEGABYTES * 10**6
TOO_LARGE = f"The file is larger than {MAX_MEGABYTES} MB, which is the most that the app takes."

_RESPONSE_HEADERS = {
    # Shiny needs inline styles, and evaluates the conditions of its panels.
    "Content-Security-Policy": "default-src 'self'; script-src 'self' 'unsafe-eval'; "
    "style-src 'self' 'unsafe-inline'; img-src 'self' data:; frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
}


class Guard:
    """Wraps the app. Without it, any site that the user has open could reach the server."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_RESPONSE_HEADERS)
            await send(message)

        refusal = None if scope["type"] == "lifespan" else _refusal(scope)
        await (refusal or self._app)(scope, receive, send_with_headers)


def _refusal(scope: Scope) -> ASGIApp | None:
    headers = Headers(scope=scope)
    host = headers.get("host", "")
    is_own = (
        host.partition(":")[0] in ("127.0.0.1", "localhost")
        and headers.get("origin", f"http://{host}") == f"http://{host}"
        and headers.get("sec-fetch-site", "none") in ("none", "same-origin")
    )
    if scope["type"] == "websocket":
        return None if is_own else WebSocketClose()
    if not is_own:
        return PlainTextResponse("Type the app's address into the browser to open it.", 403)
    if "transfer-encoding" in headers:
        return PlainTextResponse("An upload must state its length.", 411)
    if int(headers.get("content-length", 0)) > MAX_BYTES:
        return PlainTextResponse(TOO_LARGE, 413)
    return None
