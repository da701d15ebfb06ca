"""Access control, body size limits, security headers and metrics for every request."""

import base64
import logging
import os
import re
import secrets
import time
import traceback

from fastapi import Response
from prometheus_client import CollectorRegistry, Histogram
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from semindex.server.responses import build_problem_response

logger = logging.getLogger(__name__)

MAX_UPLOAD_BYTES = 200_000_000
# The key is the last segment of the request's path.
_MAX_BODY_BYTES = {"batches": MAX_UPLOAD_BYTES, "learn": 32_000_000, "suggest-batch": 32_000_000}
_DEFAULT_MAX_BODY_BYTES = 2_000_000
_LOOPBACK_HOST_PATTERN = re.compile(r"(?i)(localhost|127(\.\d{1,3}){3}|\[::1\])(:\d+)?")
_UNAUTHENTICATED_PATH = "/health"
_SECURITY_HEADERS = [
    (
        b"content-security-policy",
        b"default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    ),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"x-content-type-options", b"nosniff"),
    (b"cache-control", b"no-store"),
]
_LATENCY_BUCKET_SECONDS = 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5, 30


class RequestMiddleware:
    """Without a `token`, the Host header must be a loopback name, which prevents DNS rebinding."""

    def __init__(self, app: ASGIApp, token: str | None, registry: CollectorRegistry) -> None:
        self._app = app
        self._token = token
        self._latency_histogram = Histogram(
            "semindex_request_seconds",
            "Request latency",
            ["route", "status"],
            registry=registry,
            buckets=_LATENCY_BUCKET_SECONDS,
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        start_time = time.perf_counter()
        status_code = 0  # until the response starts
        received_bytes = 0
        max_bytes = _MAX_BODY_BYTES.get(scope["path"].rpartition("/")[2], _DEFAULT_MAX_BODY_BYTES)

        async def receive_within_limit() -> Message:
            nonlocal received_bytes
            message = await receive()
            received_bytes += len(message.get("body", b""))
            if received_bytes > max_bytes:
                raise HTTPException(413, _format_size_error(max_bytes))
            return message

        async def send_with_headers(message: Message) -> None:
            nonlocal status_code
            if message["type"] == "http.response.start":
                status_code = message["status"]
                message["headers"] = [*message["headers"], *_SECURITY_HEADERS]
            await send(message)

        try:
            handle_request = self._check_request(scope, max_bytes) or self._app
            await handle_request(scope, receive_within_limit, send_with_headers)
        except Exception as error:  # the message is not logged, because it may quote a document
            frame = traceback.extract_tb(error.__traceback__)[-1]
            logger.error("%s at %s, line %s", type(error).__name__, frame.filename, frame.lineno)
            if not status_code:
                response = build_problem_response(
                    500, "internal server error; see the server's log"
                )
                await response(scope, receive, send_with_headers)
        route_name = getattr(scope.get("route"), "name", "other")
        elapsed_seconds = time.perf_counter() - start_time
        self._latency_histogram.labels(route_name, status_code).observe(elapsed_seconds)

    def _check_request(self, scope: Scope, max_bytes: int) -> Response | None:
        """Return the error response for a request that is rejected, or None."""
        headers = Headers(scope=scope)
        if self._token is None and not _LOOPBACK_HOST_PATTERN.fullmatch(headers.get("host", "")):
            detail = "the Host header must be localhost unless the server is started with --token"
            return build_problem_response(403, detail)
        if _is_cross_origin(headers, scope["path"]):
            return build_problem_response(403, "cross-origin requests are not allowed")
        is_protected = scope["path"] != _UNAUTHENTICATED_PATH
        if self._token and is_protected and not _has_token(headers, self._token):
            detail = "send the token as a bearer token, or as the Basic authentication password"
            challenge = {"WWW-Authenticate": 'Basic realm="semindex"'}
            return build_problem_response(401, detail, challenge)
        if int(headers.get("content-length", 0)) > max_bytes:
            return build_problem_response(413, _format_size_error(max_bytes))
        return None


def _is_cross_origin(headers: Headers, path: str) -> bool:
    is_from_other_site = headers.get("sec-fetch-site", "none") not in ("none", "same-origin")
    if is_from_other_site and path != "/":  # a link on another site may open the page itself
        return True
    origin = headers.get("origin")
    host = headers.get("host", "")
    return origin is not None and origin.partition("://")[2].lower() != host.lower()


def _has_token(headers: Headers, token: str) -> bool:
    scheme, _, credentials = headers.get("authorization", "").partition(" ")
    received_token = credentials.encode("latin-1")
    if scheme.lower() == "basic":
        try:
            received_token = base64.b64decode(received_token).partition(b":")[2]
        except ValueError:
            return False
    return secrets.compare_digest(received_token, os.fsencode(token))


def _format_size_error(max_bytes: int) -> str:
    return f"the request body exceeds the limit of {max_bytes // 10**6} MB; split the request"
