"""JSON responses, file downloads, and errors as RFC 9457 problem details."""

import os
import tempfile
from collections.abc import Callable, Iterator, Mapping
from http import HTTPStatus
from typing import IO, Any
from urllib.parse import quote

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import StreamingResponse
from starlette.exceptions import HTTPException

from semindex.errors import SemindexError
from semindex.review.database import ConflictError, DatabaseError, NotFoundError
from semindex.utils.surrogates import encode_json

PROBLEM_MEDIA_TYPE = "application/problem+json"
HANDLED_EXCEPTIONS = HTTPException, RequestValidationError, SemindexError
_STATUS_CODES: dict[type[Exception], int] = {
    NotFoundError: 404,
    ConflictError: 409,
    DatabaseError: 503,
}
_DOWNLOAD_CHUNK_BYTES = 1 << 20


def build_json_response(content: Any) -> Response:
    """Encode `content`, which may contain structs and lone surrogates."""
    return Response(encode_json(content), media_type="application/json")


def build_problem_response(
    status_code: int, detail: str, headers: Mapping[str, str] | None = None
) -> Response:
    """Return an error response with a problem details body."""
    title = HTTPStatus(status_code).phrase
    content = {"type": "about:blank", "title": title, "status": status_code, "detail": detail}
    return Response(encode_json(content), status_code, headers, PROBLEM_MEDIA_TYPE)


def build_download_response(write_content: Callable[[Any], str]) -> Response:
    """Return an attachment. `write_content` writes to a binary file, and returns the file name.

    The content is complete before the response starts, so a failure never truncates a download.
    """
    file = tempfile.TemporaryFile()  # noqa: SIM115 (the response closes it)
    file_name = write_content(file)
    headers = {
        "Content-Length": str(file.seek(0, os.SEEK_END)),
        "Content-Disposition": f"attachment; filename*=utf-8''{quote(file_name)}",
    }
    return StreamingResponse(_read_chunks(file), 200, headers, "application/octet-stream")


async def handle_exception(_: Request, error: Exception) -> Response:
    """Convert one of `HANDLED_EXCEPTIONS`. As in Annif, invalid input has status 400, not 422."""
    if isinstance(error, HTTPException):
        return build_problem_response(error.status_code, error.detail, error.headers)
    if isinstance(error, RequestValidationError):
        first_error = error.errors()[0]
        location = ".".join(map(str, first_error["loc"]))
        return build_problem_response(400, f"{location}: {first_error['msg']}")
    return build_problem_response(_STATUS_CODES.get(type(error), 400), str(error))


def _read_chunks(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        file.seek(0)
        while chunk := file.read(_DOWNLOAD_CHUNK_BYTES):
            yield chunk
