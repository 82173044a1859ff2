"""Who may talk to the server: this machine's own browser tab, or a client with the token."""

import re
from pathlib import Path
from secrets import compare_digest

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

STATIC = Path(__file__).parent / "static"
LOOPBACK = re.compile(r"(?:127\.0\.0\.1|localhost|\[::1\])(?::(\d+))?")
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "media-src 'self' blob:; connect-src 'self'; base-uri 'none'; form-action 'none'; "
        "frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


class Guard:
    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app, self._token = app, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        request = Request(scope)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in HEADERS.items():
                    headers.setdefault(name, value)
                if refusal is None and self._is_token(request.query_params.get("token")):
                    cookie = f"{_cookie_name(request)}={self._token}"
                    headers.append("Set-Cookie", f"{cookie}; Path=/; HttpOnly; SameSite=Strict")
            await send(message)

        refusal = self._refusal(request)
        return await (refusal or self._app)(scope, receive, send_with_headers)

    def _refusal(self, request: Request) -> Response | None:
        headers, path = request.headers, request.scope["path"]
        host = headers.get("host", "")
        if not LOOPBACK.fullmatch(host):
            return JSONResponse({"detail": "This server answers to localhost only."}, 403)
        # A page on another port of localhost is "same-site", so the cookie alone would let it in.
        embedded = path != "/" and headers.get("sec-fetch-site") in ("same-site", "cross-site")
        if embedded or headers.get("origin", f"http://{host}") != f"http://{host}":
            return JSONResponse({"detail": "Requests from other sites are refused."}, 403)
        offered = (
            request.query_params.get("token"),
            request.cookies.get(_cookie_name(request)),
            headers.get("authorization", "").removeprefix("Bearer "),
        )
        if path.startswith("/static/") or any(map(self._is_token, offered)):
            return None
        challenge = {"WWW-Authenticate": "Bearer"}
        if path == "/":
            return FileResponse(STATIC / "locked.html", 401, challenge)
        detail = "The token is missing or old. Open the link that `backglance serve` printed."
        return JSONResponse({"detail": detail}, 401, challenge)

    def _is_token(self, offered: str | None) -> bool:
        return compare_digest((offered or "").encode(), self._token.encode())


def _cookie_name(request: Request) -> str:
    """Cookies ignore ports, and two servers must not overwrite each other's."""
    return "backglance-" + request.headers["host"].rpartition(":")[2].strip("]")
