"""The application, and the server that runs it on loopback."""

import mimetypes
import secrets
import socket
from os import strerror

import uvicorn
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles

from backglance.api import Backglance
from backglance.errors import BackglanceError, InputError
from backglance.ui.problems import explain, status_of
from backglance.ui.web import library_routes, routes
from backglance.ui.web.guard import STATIC, Guard
from backglance.ui.web.open_sources import OpenSources

LARGEST_BODY = 2**20


def create_app(sources: OpenSources, token: str) -> FastAPI:
    mimetypes.add_type("text/javascript", ".js")  # Windows may have it down as plain text.
    app = FastAPI(
        title="Backglance",
        description="Times are seconds on the source's clock; requests also take M:SS and H:MM:SS.",
        openapi_url="/api/openapi.json",
        docs_url=None,  # Both of these pages load their scripts from the internet.
        redoc_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        max_body_size=LARGEST_BODY,
    )
    app.state.sources = sources
    app.add_middleware(Guard, token=token)
    app.include_router(routes.router)
    app.include_router(library_routes.router)
    app.mount("/static", StaticFiles(directory=STATIC))

    @app.get("/", include_in_schema=False)
    async def page() -> FileResponse:
        return FileResponse(STATIC / "index.html")

    @app.exception_handler(Exception)
    @app.exception_handler(BackglanceError)
    async def failed(_: Request, error: Exception) -> JSONResponse:
        return JSONResponse({"detail": explain(error)}, status_of(error))

    @app.exception_handler(RequestValidationError)
    async def malformed(_: Request, error: RequestValidationError) -> JSONResponse:
        """FastAPI's own reply repeats the input, which may hold a camera's password."""
        problem = error.errors()[0]
        return JSONResponse({"detail": f"{problem['loc'][-1]}: {problem['msg']}."}, 422)

    return app


class WebServer:
    """Listens from the moment it is made, so that `link` works before `run` is under way."""

    def __init__(self, library: Backglance, port: int) -> None:
        self.sources = OpenSources(library)
        try:
            self._socket = socket.create_server(("127.0.0.1", port))
        except OSError as error:
            reason = strerror(error.errno or 0).lower()
            raise InputError(f"Port {port} cannot be used: {reason}. Try --port 0.") from None
        self.address = f"http://127.0.0.1:{self._socket.getsockname()[1]}"
        self.token = secrets.token_urlsafe(24)
        self.link = f"{self.address}/?token={self.token}"
        config = uvicorn.Config(
            create_app(self.sources, self.token),
            log_config=None,
            log_level="critical",  # Its logs would hold the token, and errors as they were raised.
            access_log=False,
            lifespan="off",
            ws="none",
            timeout_graceful_shutdown=1,
        )
        self._uvicorn = uvicorn.Server(config)

    def run(self) -> None:
        self.sources.start()
        try:
            self._uvicorn.run([self._socket])
        finally:
            self.sources.close()

    def stop(self) -> None:
        self._uvicorn.should_exit = True
