"""Creating the application, and running it."""

import gc
import ipaddress
import logging
import socket
from pathlib import Path

import uvicorn
from fastapi import FastAPI, Response
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from prometheus_client import (
    CONTENT_TYPE_LATEST,
    CollectorRegistry,
    ProcessCollector,
    generate_latest,
)

from semindex._version import __version__
from semindex.errors import SemindexError
from semindex.indexing import predictor
from semindex.server.annif import create_annif_router
from semindex.server.middleware import RequestMiddleware
from semindex.server.responses import HANDLED_EXCEPTIONS, handle_exception
from semindex.server.review import create_batch_router, create_project_router
from semindex.server.state import ServerState

_STATIC_DIRECTORY = Path(__file__).parent / "static"


def create_app(state: ServerState, token: str | None = None) -> FastAPI:
    """Return the application. Each route's `name` is its `route` label in the metrics."""
    app = FastAPI(
        title="semindex",
        version=__version__,
        openapi_url="/v1/openapi.json",
        # FastAPI's documentation pages would load scripts from other hosts.
        docs_url=None,
        redoc_url=None,
        # OpenTelemetry exporters would receive URLs and exception messages, which hold user text.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        exception_handlers=dict.fromkeys(HANDLED_EXCEPTIONS, handle_exception),
    )
    registry = CollectorRegistry()
    ProcessCollector(registry=registry)
    app.add_middleware(RequestMiddleware, token=token, registry=registry)
    app.include_router(create_annif_router(state))
    app.include_router(create_project_router(state))
    app.include_router(create_batch_router(state))
    app.mount("/page", StaticFiles(directory=_STATIC_DIRECTORY))

    @app.get("/", name="page", include_in_schema=False)
    async def get_page() -> Response:
        return FileResponse(_STATIC_DIRECTORY / "index.html")

    @app.get("/health", name="health", operation_id="health_health_get")
    async def get_health() -> dict[str, str]:
        """Respond once the models are loaded. No token is required."""
        return {"status": "ok"}

    @app.get("/metrics", name="metrics", include_in_schema=False)
    def get_metrics() -> Response:
        return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)

    return app


def open_listener(host: str, port: int, token: str | None) -> socket.socket:
    """Return a listening socket. A `host` that is not a loopback address requires a `token`."""
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        if not token and not ipaddress.ip_address(address[0]).is_loopback:
            raise SemindexError(
                f"--host {host} is reachable from other machines; set SEMINDEX_TOKEN or --token"
            )
        listener = socket.create_server(address, family=family, backlog=2048)
    except (OSError, UnicodeError) as error:
        raise SemindexError(
            f"cannot listen on {host}, port {port} ({error}); specify another --port or --host"
        ) from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def run_server(state: ServerState, listener: socket.socket, token: str | None) -> None:
    """Serve until interrupted. There is no access log, because URLs contain user input."""
    predictor.logger.setLevel(logging.ERROR)  # it warns of each empty or foreign-language text
    gc.freeze()  # otherwise every full collection would traverse the vocabularies
    config = uvicorn.Config(
        create_app(state, token), log_level="warning", access_log=False, ws="none"
    )
    try:
        uvicorn.Server(config).run([listener])
    finally:
        state.stop_indexing()
