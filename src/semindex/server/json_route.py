"""The route class that removes lone surrogates from JSON request bodies."""

from collections.abc import Callable, Coroutine
from typing import Any, override

from fastapi import Request, Response
from fastapi.routing import APIRoute

from semindex.utils.surrogates import replace_surrogates


class _JsonRequest(Request):
    @override
    async def json(self) -> Any:
        return replace_surrogates(await super().json())


class JsonRoute(APIRoute):
    """Replaces a lone surrogate with U+FFFD, as the URL and form parsers do with invalid UTF-8.

    JavaScript clients send one whenever they truncate a string inside a surrogate pair.
    """

    @override
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle_request = super().get_route_handler()

        async def handle_json_request(request: Request) -> Response:
            return await handle_request(_JsonRequest(request.scope, request.receive))

        return handle_json_request
